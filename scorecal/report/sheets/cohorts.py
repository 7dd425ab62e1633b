"""Time: each card by cohort, and the early read of cohorts that are not yet mature."""

from typing import Any

from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Charts,
    Heading,
    Row,
    Series,
    Sheet,
    Table,
    Value,
)
from scorecal.report.sheets.context import Record, Report, short


def cohorts(r: Report) -> Sheet:
    blocks: list[Block] = []
    for name, card in r.cards.items():
        if card["cohorts"]:
            pds = "approved" if card["approved"] and card["level"]["approved_mean_pd"] else "proposed"
            blocks += [Heading(short(name)), _charts(r, card["cohorts"]), r.note(f"time.pds.{pds}")]
            blocks.append(_table(r, card["cohorts"]))
        if card["early"]:
            blocks += [r.heading("time.early", card=short(name)), _early(r, card), r.note("time.early_note")]
    return r.sheet("time", blocks or [r.text("time.undated")], landscape=bool(blocks))


def _charts(r: Report, rows: list[Record]) -> Charts:
    def column(key: str, mature: bool = True) -> list[Any]:
        return [row[key] if (row["role"] != "immature") == mature else None for row in rows]

    def chart(key: str, axis: Axis, series: list[Series]) -> CategoryChart:
        labels = [row["cohort"] for row in rows]
        drawn = [one for one in series if any(y is not None for y in one.y)]
        return CategoryChart(r.words(f"time.{key}_chart"), r.words("column.cohort"), axis, labels, drawn)

    young, limits = r.words("time.role.immature"), {end: column(end) for end in ("lower", "upper")}
    rates = [
        Series(r.words("column.default_rate"), column("default_rate"), draw="markers", colour=6, **limits),  # type: ignore[arg-type]
        Series(r.words("column.mean_pd"), column("pd"), colour=0),
        Series(r.words("time.immature_pd"), column("pd", False), draw="line+markers", colour="muted"),
    ]
    psi = [
        Series(r.words("time.mature"), column("psi"), draw="line+markers", colour=0),
        Series(young, column("psi", False), draw="line+markers", colour="muted"),
    ]
    gini = [Series("", column("gini"), draw="line+markers", colour=0)]
    # From nought to at least the amber band, so that noise does not look like a trend.
    amber = r.config["policy"]["psi_amber"]
    psi.append(Series(r.words("time.psi_amber"), [amber] * len(rows), draw="dashed", colour=4))
    lowest = 0 if all((row["gini"] or 0) >= 0 for row in rows) else None
    return Charts(
        [
            chart("rate", Axis(r.words("axis.pd_or_rate"), "pd", low=0), rates),
            chart("gini", Axis(r.words("column.gini"), "decimal", low=lowest), gini),
            chart("psi", Axis(r.words("column.psi"), "decimal", low=0), psi),
        ]
    )


def _table(r: Report, rows: list[Record]) -> Table:
    columns = r.columns(cohort="text", role="text", rows="count", defaults="count", mean_pd="pd")
    columns += r.columns("observed", default_rate="pd", lower="pd", upper="pd")
    shown = []
    for row in rows:
        is_young = row["role"] == "immature"
        outcomes: list[Value] = [
            r.undefined("immature") if is_young else r.figure(row[key], "one_outcome")
            for key in ("defaults", "default_rate", "lower", "upper", "gini")
        ]
        head = [row["cohort"], r.words(f"time.role.{row['role']}"), row["rows"], outcomes[0], row["pd"]]
        shown.append(
            Row([*head, *outcomes[1:], r.figure(row["psi"], "one_bin")], "muted" if is_young else "plain")
        )
    return Table(columns + r.columns(gini="decimal", psi="precise"), shown)


def _early(r: Report, card: Record) -> Table:
    early, light = card["early"], card["lights"]["early"]
    columns = r.columns(
        cohort="text", age="count", rows="count", defaults="count", mean_pd="pd", shown="percent"
    )
    columns += r.columns("so_far", expected="pd", observed="pd", ratio="ratio")
    keys = ("cohort", "age", "rows", "defaults", "pd", "share", "expected_rate", "rate")
    rows = [Row([*(row[key] for key in keys), None, None, None]) for row in early["cohorts"]]
    total = [r.words("word.total"), *(early.get(key) for key in keys[1:]), early["ratio"]]
    rows.append(Row([*total, r.figure(light["p_value"], "too_few"), r.light(light)], "total"))
    return Table(columns + r.columns(adjusted_p="p_value", light="text"), rows)
