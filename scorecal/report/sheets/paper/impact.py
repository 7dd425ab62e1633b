"""Impact: what the proposal does to approvals, grades, expected loss and capital."""

from scorecal.report.content import Block, Chart, Charts, Column, Sheet, Table, Text, Value
from scorecal.report.sheets.context import CARDS_ON_THE_PAPER, Report
from scorecal.report.sheets.evidence.alignment import CARDS_IN_A_CHART, share_chart
from scorecal.report.sheets.evidence.regrading import moved, moves_chart
from scorecal.results.card import CardResult
from scorecal.results.impact import Amount, Impact, Score

_MOST_IN_THE_LEAD = 4
_MOST_CUT_OFFS_ON_A_PAGE = 24


def impact(r: Report) -> Sheet:
    impacts = {name: card.impact for name, card in r.cards.items()}
    compared = any(one.against for one in impacts.values())
    said = r.by_card(lambda card: _effect(r, card))
    blocks: list[Block] = [Text("\n".join(said), "lead")] if len(said) <= _MOST_IN_THE_LEAD else []
    notes = r.by_card(lambda card: _book(r, card.impact))
    notes += [r.words(f"impact.book_is.{one.book}") for one in impacts.values()] + (
        [r.words("impact.book_note")] if compared else []
    )
    blocks += [
        r.heading("impact.book_heading"),
        _overview(r, impacts, compared),
        Text(r.sentences(notes), "note"),
    ]
    cut_offs = [cut for one in impacts.values() for cut in one.cut_offs]
    notes = r.by_card(lambda card: r.words("impact.illustrative") if card.impact.illustrative else "")
    if any(not cut.by_score for cut in cut_offs):
        notes.append(r.words("impact.cut_offs_note"))
    notes += ([r.words("impact.by_score")] if any(cut.by_score for cut in cut_offs) else []) + [
        r.words("impact.approved_note")
    ]
    if any(card.by for card in r.config.cards.values()):
        notes.append(r.words("impact.overall"))
    blocks += [*_money(r, impacts, compared), r.heading("impact.cut_offs"), _cut_offs(r, impacts, compared)]
    blocks += [Text(r.sentences(notes), "note"), *_grades(r)]
    fits = len(r.cards) <= CARDS_ON_THE_PAPER and len(cut_offs) <= _MOST_CUT_OFFS_ON_A_PAGE
    return r.sheet("impact", blocks, one_page=fits)


def _effect(r: Report, card: CardResult) -> str:
    one = card.impact
    if not one.against:
        return r.words("effect.first", mean_pd=one.new_mean_pd)
    if not one.regraded and one.old_mean_pd == one.new_mean_pd:
        return r.words("effect.none")
    key = (
        "both"
        if one.downgraded and one.upgraded
        else "worse"
        if one.downgraded
        else "better"
        if one.upgraded
        else "same"
    )
    said = [r.words(f"effect.{key}", worse=one.downgraded, better=one.upgraded)]
    if (loss := one.expected_loss) and loss.change is not None:
        said.append(r.words("effect.loss", change=loss.change))
    return r.sentences(said)


def _book(r: Report, one: Impact) -> str:
    book = r.words(
        f"impact.book.{one.book}" if one.months else f"impact.undated.{one.book}", period=r.period(one.months)
    )
    return r.words(
        "impact.measured", book=r.words(f"impact.against.{one.against}", book=book) if one.against else book
    )


def _grades(r: Report) -> list[Block]:
    """The grades before and after, for the two cards that move most."""
    moves = moved(r)
    most = sorted(moves, key=lambda name: -(r.cards[name].impact.regraded or 0))[:2]
    charts: list[Chart] = [moves_chart(r, name, moves[name]) for name in moves if name in most]
    if not charts and len(r.cards) <= CARDS_IN_A_CHART:
        charts.append(share_chart(r, list(r.cards)))
    return (
        [Charts(charts), *([r.note("word.matrix_on_screen")] if r.is_brief and moves else [])]
        if charts
        else []
    )


def _score(r: Report, score: Score, approval: float) -> Value:
    return r.figure(score, "every_score" if approval > 0.5 else "no_score", "score")


def _overview(r: Report, impacts: dict[str, Impact], compared: bool) -> Table:
    columns = r.columns(card="text", rows="count")
    columns += r.columns("mean_pd", before="pd", after="pd") if compared else r.columns(mean_pd="pd")
    columns += (
        r.columns("regrading", regraded="percent", upgraded="percent", downgraded="percent")
        if compared
        else []
    )
    rows: list[list[Value]] = []
    for name, one in impacts.items():
        figures = [*([one.old_mean_pd] if compared else []), one.new_mean_pd]
        if compared:
            figures += [one.regraded, one.upgraded, one.downgraded]
        rows.append([r.link(name), one.rows, *figures])
    return Table(columns, rows)


def _cut_offs(r: Report, impacts: dict[str, Impact], compared: bool) -> Table:
    has_loss = bool(r.config.impact.loss_rate)
    columns = r.columns(card="text", highest_pd="pd")
    if compared:
        columns += r.columns("cut_off", before="score", after="score")
        columns += r.columns("approval", before="percent", after="percent")
        columns += r.columns("swapped", swapped_in="count", swapped_out="count")
    else:
        columns += r.columns(cut_off="score", approval_rate="percent")
    columns += r.columns(expected_loss="money") if has_loss else []
    columns += r.columns("approved", mean_pd="pd", default_rate="pd")
    rows = []
    for name, one in impacts.items():
        for cut in one.cut_offs:
            old = None if cut.old_approval is None else _score(r, cut.old_score, cut.old_approval)
            row: list[Value] = [r.label(name), cut.pd, *([old] if compared else [])]
            row += [_score(r, cut.new_score, cut.new_approval), *([cut.old_approval] if compared else [])]
            row += [cut.new_approval, *([cut.swapped_in, cut.swapped_out] if compared else [])]
            row += [cut.expected_loss] if has_loss else []
            rows.append([*row, r.figure(cut.window_pd, "no_rows"), r.figure(cut.default_rate, "no_rows")])
    return Table(columns, rows)


def _money(r: Report, impacts: dict[str, Impact], compared: bool) -> list[Block]:
    settings = r.config.impact
    if not settings.loss_rate:
        return []
    columns = r.columns(card="text", exposure="money", loss_rate="percent")
    for key in ("expected_loss", "rwa")[: 1 + bool(settings.asset_class)]:
        columns += (
            r.columns(key, before="money", after="money", change="change")
            if compared
            else [Column(r.words(f"group.{key}"), "money")]
        )
    columns += r.columns(risk_weight="percent") if settings.asset_class else []

    def cells(amount: Amount) -> list[Value]:
        change = None if amount.old is None else r.figure(amount.change, "no_exposure")
        return [amount.old, amount.new, change] if compared else [amount.new]

    rows: list[list[Value]] = []
    for name, one in impacts.items():
        if loss := one.expected_loss:
            capital = (
                [*cells(one.capital), r.figure(one.capital.risk_weight, "no_exposure")] if one.capital else []
            )
            rows.append([r.label(name), loss.exposure, loss.loss_rate, *cells(loss), *capital])
    notes = [r.words("impact.loss_note")]
    if settings.asset_class:
        notes.append(
            r.words("impact.capital_note", asset_class=r.words(f"asset_class.{settings.asset_class}"))
        )
    heading = r.heading("impact.capital" if settings.asset_class else "group.expected_loss")
    return [heading, Table(columns, rows), Text(r.sentences(notes), "note")]
