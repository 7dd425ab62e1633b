"""Run history: the runs and approvals of the output folder, and this run."""

from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Chart,
    Charts,
    Row,
    Series,
    Sheet,
    Table,
    Value,
)
from scorecal.report.sheets.context import Report, in_groups, is_defined
from scorecal.report.sheets.paper.signoff import meanwhile, open_findings
from scorecal.results.history import Headline, PastApproval, PastRun

_MOST_LISTED = 40
_MOST_DRAWN = 10


def history(r: Report) -> Sheet:
    past = r.results.history
    run = r.results.run
    current = [
        PastRun(run.name, run.created, r.results.as_of, name, "this", Headline.of(card))
        for name, card in r.cards.items()
    ]
    names = list(dict.fromkeys(run.run for run in past.runs + current))
    runs = [run for run in past.runs + current if run.run in names[-_MOST_LISTED:]]
    by_card = {name: [run for run in runs if run.card == name][-_MOST_DRAWN:] for name in r.cards}
    charts = [_chart(r, name, own) for name, own in by_card.items() if len(own) > 2]
    most = max(map(len, by_card.values()))
    across = 3 if most <= 4 else 2
    blocks: list[Block] = [*meanwhile(r), *open_findings(r)]
    blocks += [Charts(row) for row in in_groups(charts, across)]
    blocks += [r.heading("history.runs"), _runs(r, runs), r.note("history.runs_note")]
    if len(names) > _MOST_LISTED:
        blocks.append(r.note("history.latest", shown=_MOST_LISTED, runs=len(names)))
    if past.unreadable:
        blocks.append(r.note("history.unreadable", runs=r.listed(past.unreadable)))
    blocks.append(r.heading("history.approvals"))
    blocks.append(_approvals(r, past.approvals) if past.approvals else r.text("history.no_approvals"))
    is_first = len(names) == 1 and not (past.approvals or past.unreadable or past.findings)
    return r.sheet("history", [*blocks, r.note("limit.approval")], landscape=True, hidden=is_first)


def _chart(r: Report, name: str, runs: list[PastRun]) -> Chart:
    labels = [
        f"{(run.as_of or run.created)[:7]} " + r.words(f"verdict.{run.figures.decision}") for run in runs
    ]
    series = [
        Series(
            r.words("series.observed"), [run.figures.recent_rate for run in runs], draw="bars", colour="muted"
        ),
        Series(
            r.words("series.proposed"), [run.figures.mean_pd for run in runs], draw="line+markers", colour=0
        ),
        Series(
            r.words("series.in_force"),
            [run.figures.approved_mean_pd for run in runs],
            draw="markers",
            colour=1,
        ),
    ]
    axis = Axis(r.words("axis.pd_or_rate"), "pd")
    return CategoryChart(r.label(name), r.words("history.axis"), axis, labels, series)


def _runs(r: Report, runs: list[PastRun]) -> Table:
    columns = r.columns(run="text", as_of="text", card="text", decision="text", status="text", method="text")
    columns += r.columns(rows="count", defaults="count", recent_rate="pd", mean_pd="pd")
    decided = {
        (one.run, card): pds.decided
        for one in r.results.history.approvals
        for card, pds in one.overrides.items()
    }
    columns += r.columns(decided="pd") if decided else []
    rows = []
    for run in runs:
        own = run.figures
        cells: list[Value] = [run.run, run.as_of, r.label(run.card), r.words(f"verdict.{own.decision}")]
        cells += [r.words(f"history.status.{run.status}"), r.words(f"method.{own.method}")]
        cells += [own.rows, own.defaults, own.recent_rate, own.mean_pd]
        if decided:
            cells.append(decided.get((run.run, run.card)))
        cells += [figure if is_defined(figure) else None for figure in (own.brier, own.log_loss, own.auc)]
        rows.append(Row(cells, "strong" if run.status == "this" else "plain"))
    return Table(columns + r.columns("held_out", brier="fine", log_loss="fine", auc="decimal"), rows)


def _story(r: Report, one: PastApproval) -> list[str]:
    """What was decided, where that is more than a plain approval, and on what grounds."""
    said = [r.words("history.revert")] if one.revert else []
    said += [r.words(f"record.action.{one.action}")] if one.action != "approve" else []
    said += [
        r.words("record.override", card=r.label(card), **vars(pds))
        for card, pds in one.overrides.items()
        if pds.decided is not None
    ]
    return [*said, r.words("word.semicolon").join(filter(None, [one.reference, one.reason]))]


def _approvals(r: Report, approvals: list[PastApproval]) -> Table:
    columns = r.columns(
        number="count", run="text", effective="text", by="text", recorded="text", cards="text"
    )
    columns += r.columns(paper="prose")
    rows: list[list[Value]] = [
        [
            one.number,
            one.run,
            one.effective,
            one.by,
            one.time[:10],
            r.named(one.cards),
            r.sentences(_story(r, one)) or None,
        ]
        for one in approvals
    ]
    return Table(columns, rows)
