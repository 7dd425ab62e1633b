"""Level: the target, the bridge to the final PD, and the cards on one scale."""

from scorecal.report.content import (
    Bar,
    Block,
    Chart,
    Charts,
    Column,
    Number,
    Row,
    Sheet,
    Table,
    Text,
    Value,
    Waterfall,
)
from scorecal.report.sheets.context import CARDS_ON_THE_PAPER, Report, in_groups, short
from scorecal.report.sheets.evidence.alignment import (
    CARDS_IN_A_CHART,
    common_scale_chart,
    crosswalk,
    cut_off,
    occupied_grades,
)
from scorecal.report.sheets.paper.what_if import carriers
from scorecal.report.sheets.screen.current import both_levels, odd_months
from scorecal.results.card import CardResult
from scorecal.results.level import Span

_BRIDGES_ABREAST = 5
_MOST_GRADES = 7
_ORDER = (
    *(
        "approved",
        "moved_mix",
        "in_force",
        "moved_risk",
        "development",
        "sampling",
        "mix",
        "promised",
        "risk",
        "mix_and_risk",
        "observed",
    ),
    *(
        "target",
        "best_estimate",
        "margin_A",
        "margin_B",
        "margin_C",
        "margin_held",
        "floor",
        "assigned",
        "final",
    ),
)


def level(r: Report) -> Sheet:
    blocks: list[Block] = [_targets(r), *both_levels(r), Text(_windows(r)), Text(_notes(r), "note")]
    if r.changes_pds:
        blocks += [r.heading("level.bridges"), *_bridges(r), Text(_padding(r), "note")]
        blocks += [Text("\n".join(said))] if (said := r.by_card(lambda card: carriers(r, card))) else []
    blocks += _charts(r)
    blocks.append(r.heading("level.scale"))
    # With one card there is nothing to align, and this page has room for its whole scale.
    blocks += crosswalk(r) if len(r.cards) == 1 else [_scale(r), r.note("level.scale_note")]
    if any(card.segments for card in r.cards.values()):
        blocks.append(r.note("level.overall"))
    return r.sheet("level", blocks, one_page=len(r.cards) <= CARDS_ON_THE_PAPER)


def _targets(r: Report) -> Table:
    is_dated = any(card.level.months for card in r.cards.values())
    columns = r.columns(card="text") + (r.columns("carrier", period="text") if is_dated else [])
    columns += r.columns("carrier", rows="count", defaults="count", default_rate="pd") + r.columns(
        target="pd"
    )
    rows = []
    for name, card in r.cards.items():
        own = card.level
        row: list[Value] = [
            r.link(name),
            *([r.period(own.months)] if is_dated else []),
            own.rows,
            own.defaults,
        ]
        rows.append([*row, own.observed_rate, own.target, r.words(f"level.basis.{own.basis}")])
    return Table(columns + r.columns(basis="prose"), rows)


def _windows(r: Report) -> str:
    def history(card: CardResult) -> str:
        return (
            r.words("level.short_history", years=card.level.history_years) if card.level.short_history else ""
        )

    said = r.by_card(lambda card: r.words.say(card.level.why))
    return "\n".join(said + r.by_card(history) + r.by_card(lambda card: odd_months(r, card)))


def _notes(r: Report) -> str:
    levels = [card.level for card in r.cards.values()]
    said = [r.words("level.carrier")]
    if any(level.basis == "long_run" for level in levels):
        said.append(r.words("level.over_years"))
    if any(level.current for level in levels):
        said.append(r.words("level.current_note"))
    if r.results.data.obligors_repeat:
        said.append(r.words("level.once"))
    if r.config.data.weight:
        said.append(r.words("data.weighted"))
    for name, card in r.cards.items():
        if card.level.shared_with:
            family = [other for other in r.cards if other == name or other in card.level.shared_with]
            said.append(r.words("level.shared", cards=r.named(family)))
    return r.sentences(said)


def _steps(r: Report, card: CardResult) -> dict[str, Bar]:
    """The steps of the bridge.

    In basis points. Moves are differences of the levels as printed, so that the printed figures add up too.
    """
    steps, reached = {}, 0.0
    for span in card.bridge:
        points = round((span.level or 0) * 10_000, 1)
        value = points if span.move is None else round(points - reached, 1)
        steps[span.name], reached = Bar(r.words(f"level.span.{span.name}"), value, span.move is None), points
    return steps


def _meaning(r: Report, card: CardResult, span: Span) -> str:
    own = card.level
    for margin in own.margins:
        if span.name == f"margin_{margin.name}":
            why = margin.reason or r.words(f"level.estimated.{margin.basis}", confidence=margin.confidence)
            return r.sentences([r.words(f"level.meaning.{span.name}"), why])
    if span.name == "moved_risk":
        return r.words(
            "level.kept" if card.action == "keep" else "level.meaning.moved_risk",
            basis=r.words(f"basis.{own.basis}"),
        )
    if span.name == "target" and own.basis == "current":
        return r.words("level.to_current")
    if span.name == "target" and own.basis == "curve":
        return r.words("level.bound")
    return r.words.say(span.note) if span.note else r.words(f"level.meaning.{span.name}")


def _bridges(r: Report) -> list[Table]:
    tables = []
    for names in in_groups(list(r.cards), _BRIDGES_ABREAST):
        steps, rows = [_steps(r, r.cards[name]) for name in names], []
        spans = {name: {span.name: span for span in r.cards[name].bridge} for name in names}
        for key in _ORDER:
            if not (found := [own[key] for own in steps if key in own]):
                continue
            said = {name: _meaning(r, r.cards[name], own[key]) for name, own in spans.items() if key in own}
            cells = [
                Number(own[key].value, "points" if own[key].total else "bp") if key in own else None
                for own in steps
            ]
            rows.append(
                Row(
                    [found[0].label, *cells, r.sentences(r.attributed(said))],
                    "strong" if found[0].total else "plain",
                )
            )
        figures = [Column(r.label(name, 30), "points", group=r.words("axis.bp")) for name in names]
        tables.append(Table([*r.columns(step="text"), *figures, *r.columns(meaning="prose")], rows))
    return tables


def _has_margins(card: CardResult) -> bool:
    return any(step.kind == "margin" for step in card.steps)


def _padding(r: Report) -> str:
    def floor(card: CardResult) -> str:
        return (
            r.words("level.floor", floor=card.level.floor) if card.level.floor else r.words("level.no_floor")
        )

    has_margins = any(map(_has_margins, r.cards.values()))

    def since(card: CardResult) -> str:
        change = card.attribution.margins * 10_000 if card.attribution else 0
        return r.words("level.margins_since", change=change) if abs(change) >= 0.05 else ""

    return r.sentences(
        [
            r.words("level.bp"),
            *r.by_card(since),
            (r.words("level.no_margins") if not has_margins else ""),
            *r.by_card(floor),
        ]
    )


def _charts(r: Report) -> list[Block]:
    """The bridge of the card that moves most, beside the cards on the master scale."""
    steps = {name: list(_steps(r, card).values()) for name, card in r.cards.items()}
    name = max(steps, key=lambda name: abs(steps[name][-1].value - steps[name][0].value))
    charts: list[Chart] = []
    if r.changes_pds and any(step.value and not step.total for step in steps[name]):
        title, bars = (
            r.words("level.bridge", card=r.label(name)),
            [step for step in steps[name] if step.value],
        )
        charts.append(Waterfall(title, r.words("column.step"), r.words("axis.bp"), bars))
    charts += [common_scale_chart(r, list(r.cards))] if len(r.cards) <= CARDS_IN_A_CHART else []
    is_off = any(round(card.curve.odds_ratio, 1) != 1 for card in r.cards.values()) or r.is_padded
    notes = [r.note("level.off_bounds")] if is_off and len(r.cards) <= CARDS_IN_A_CHART else []
    return [Charts(charts), *notes] if charts else []


def _scale(r: Report) -> Table:
    """The crosswalk on its side, at a few of the grades that hold most rows."""
    aligned = r.results.alignment
    held = [at for at in occupied_grades(r, list(r.cards)) if at < len(aligned.grades) - 1]
    shares = {at: sum(card.shares[at] for card in aligned.cards.values()) for at in held}
    shown = sorted(sorted(held, key=shares.__getitem__)[-_MOST_GRADES:])
    above = r.words("group.riskiest_score")
    columns = r.columns(grade="text") + [
        Column(short(r.grades[at], 12), "score", group=above) for at in shown
    ]
    rows = [
        Row(
            [r.words("column.upper_pd"), *(Number(aligned.grades[at].upper_pd, "pd") for at in shown)],
            "strong",
        )
    ]
    rows += [Row([r.label(name), *(cut_off(r, name, at) for at in shown)]) for name in r.cards]
    return Table(columns, rows)
