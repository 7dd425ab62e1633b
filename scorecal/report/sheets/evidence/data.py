"""Data: how each card's sample comes from the rows that were read, and what the data cannot show."""

from scorecal.core.wording import phrase
from scorecal.report.content import Block, Facts, Number, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report, is_defined, short, source_name
from scorecal.report.sheets.evidence.extract import extract, leavers
from scorecal.results.card import Reconciled


def data(r: Report) -> Sheet:
    blocks: list[Block] = [Facts(_facts(r)), *_confirmed(r), r.heading("data.samples")]
    is_dated = bool(r.results.data.months)
    columns = r.columns(card="text", score_column="text") + (r.columns(period="text") if is_dated else [])
    rows: list[list[Value]] = [
        [
            r.link(name),
            short(card.score.column),
            *([r.period(card.months)] if is_dated else []),
            card.rows,
            card.defaults,
            card.observed_rate,
        ]
        for name, card in r.cards.items()
    ]
    blocks.append(Table(columns + r.columns(rows="count", defaults="count", default_rate="pd"), rows))
    blocks += [r.note("data.weighted")] if r.config.data.weight else []
    for names, lines in _reconciliations(r):
        blocks += [r.heading("data.reconciliation", cards=r.named(names)), _reconciliation(r, lines)]
    blocks += extract(r)
    specials: list[list[Value]] = [
        [r.label(name), r.group_name(group.name), group.rows, group.defaults, group.default_rate]
        for name, card in r.cards.items()
        for group in card.special
        if group.rows
    ]
    if specials:
        columns = r.columns(card="text", special="text", rows="count", defaults="count", default_rate="pd")
        blocks += [r.heading("data.specials"), Table(columns, specials), r.note("data.specials_note")]
    if rounded := {name: card.rounding for name, card in r.cards.items() if card.rounding}:
        blocks.append(r.heading("data.rounding"))
        blocks += [r.text("data.rounded", card=r.label(name), step=step) for name, step in rounded.items()]
    blocks += missing(r)
    limits = [key for key in r.keys("limit") if not (r.given and key == "approval")]
    blocks += [r.heading("policy.limitations"), Text(r.sentences(r.words(f"limit.{key}") for key in limits))]
    return r.sheet("data", blocks + leavers(r))


def _confirmed(r: Report) -> list[Block]:
    blocks: list[Block] = []
    for each in r.results.confirmed:
        said = each.found or phrase("confirmed.nothing")
        blocks.append(r.text("confirmed.line", line=each.line, found=said))
    return [r.heading("confirmed.title"), *blocks, r.note("confirmed.note")] if blocks else []


def _facts(r: Report) -> list[tuple[str, Value]]:
    read, settings = r.results.data, r.config.data
    facts: dict[str, Value] = {
        "source": source_name(read.name),
        "rows": Number(read.rows, "count"),
        "notes": Number(read.skipped_notes, "count") if read.skipped_notes else None,
        "period": r.period(read.months) if read.months else None,
        "as_of": r.results.as_of,
        "horizon": settings.horizon_months and Number(settings.horizon_months, "integer"),
        "outcome": _outcome(r),
        "where": _kept(r),
        "weight": settings.weight,
        "count": settings.count,
        "repeats": r.words("data.clustered") if read.obligors_repeat else None,
        "live": Number(read.live_rows, "count") if read.live_rows else None,
        "uncovered": Number(read.uncovered_rows, "count") if read.uncovered_rows else None,
    }
    return [(r.words(f"data.fact.{key}"), value) for key, value in facts.items() if value]


def _outcome(r: Report) -> str:
    settings = r.config.data
    if rule := settings.arrears:
        signs = []
        if rule.default_at:
            signs.append(r.words("data.reaches", column=short(rule.column), threshold=rule.default_at))
        if rule.default_value:
            column = short(rule.status_column or rule.column)
            signs.append(r.words("data.is_labelled", column=column, labels=r.listed(rule.default_value)))
        if settings.default_date:
            signs.append(r.words("data.is_dated", column=short(settings.default_date)))
        return r.words(
            "data.outcome_arrears", signs=r.words("data.or").join(signs), probation=rule.probation_months
        )
    column = short(settings.default or settings.default_date or "")
    if settings.closed_date:
        said = [r.words("data.outcome_closed", column=column, closed=short(settings.closed_date))]
    else:
        said = [
            r.words("data.outcome_dated" if settings.default_date else "data.outcome_assumed", column=column)
        ]
    if settings.default_at is not None:
        said.append(r.words("data.outcome_threshold", threshold=settings.default_at))
    return r.sentences(said)


def _kept(r: Report) -> str:
    """The conditions of the data's where."""
    said = []
    for column, condition in r.config.data.model_dump()["where"].items():
        if isinstance(condition, dict):
            limits = {
                key: f"{limit:.15g}" if isinstance(limit, float) else limit
                for key, limit in condition.items()
            }
            values = " ".join(r.words(f"data.range.{key}", limit=limit) for key, limit in limits.items())
        else:
            values = r.listed(condition)
        said.append(f"{short(column)}: {values}")
    return "; ".join(said)


def _reconciliations(r: Report) -> list[tuple[list[str], list[Reconciled]]]:
    """Cards that use the same rows share a table."""
    found: dict[str, tuple[list[str], list[Reconciled]]] = {}
    for name, card in r.cards.items():
        found.setdefault(repr(card.reconciliation), ([], card.reconciliation))[0].append(name)
    return list(found.values())


def _reconciliation(r: Report, lines: list[Reconciled]) -> Table:
    rows = [
        Row(
            [r.words(f"data.line.{line.line}", reason=line.reason), line.rows, line.defaults],
            "total" if line.line == "sample" else "plain",
        )
        for line in lines
    ]
    return Table(r.columns(line="prose", rows="count", defaults="count"), rows)


def missing(r: Report) -> list[Block]:
    rows = _rows(r)
    return (
        [r.heading("contents.missing"), Table(r.columns(missing="prose", supply="prose"), rows)]
        if rows
        else []
    )


def _rows(r: Report) -> list[list[Value]]:
    data, impact = r.config.data, r.config.impact

    def lacking(name: str) -> dict[str, object]:
        card = r.cards[name]
        unmeasured = {span.name for span in card.level.bridge if span.level is None}
        is_first = not card.approved
        of_tests: dict[str, object] = {
            "dates": not data.date,
            "early": data.date and not data.has_default_dates and not data.all_mature,
            "years": card.months and not card.backtests.normal_test,
            "stability": not card.stability,
            "gini": not is_defined(card.ranking.reference_gini),
            "segments": not (data.segment or card.segments),
            "migration": data.date and not card.migration,
        }
        of_proposals: dict[str, object] = {
            "before": is_first and card.level.promised is None,
            "development": is_first and "mix" in unmeasured,
            "cut_offs": card.impact.illustrative,
            "loss": not impact.loss_rate,
            "capital": not impact.asset_class,
        }
        return of_tests if r.given else of_proposals | of_tests

    found: dict[str, list[str]] = {}
    for name in r.cards:
        for key, lacks in lacking(name).items():
            found.setdefault(key, []).extend([name] if lacks else [])
    return [
        [r.of_cards(names, r.words(f"missing.{key}.what")), r.words(f"missing.{key}.supply")]
        for key, names in found.items()
        if names
    ]
