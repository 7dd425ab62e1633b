"""Population: the latest month's scores by bin and by grade, and the trend of volume, approvals and flagged scores."""

from scorecal.report.content import (
    Axis,
    Beside,
    Block,
    CategoryChart,
    Chart,
    Charts,
    Heading,
    Series,
    Sheet,
    Table,
    Value,
)
from scorecal.report.sheets.context import Pack, in_groups, short
from scorecal.report.sheets.pack.summary import CARDS_ON_A_PAGE, trends


def population(r: Pack) -> Sheet:
    cards, blocks = r.results.cards, list[Block]()
    if tables := {name: table for name in cards if (table := _bins(r, name))}:
        blocks += [r.heading("pack.bins"), Beside(list(tables.values()), list(map(r.label, tables)))]
        blocks.append(r.note("pack.bins_note"))
    charts = [*(_grades(r, name) for name in cards), *trends(r, "rows", "approval_rate", "flagged")]
    blocks += [Heading(r.words("pack.mix")), *map(Charts, in_groups(charts, 2))]
    return r.sheet("population", blocks, one_page=len(cards) <= CARDS_ON_A_PAGE)


def _bins(r: Pack, name: str) -> Table | None:
    if not (stability := r.results.cards[name].stability):
        return None
    grades = r.config.cards[name].grades
    rows: list[list[Value]] = []
    for one in stability.bins:
        start = (
            r.bin_name(one, grades)
            if one.group or grades
            else f"{one.start:.5g}"
            if one.start is not None
            else None
        )
        rows.append([start or r.words("pack.lowest"), one.reference, one.current])
    return Table(r.columns(from_score="text", reference="percent", latest="percent"), rows)


def _grades(r: Pack, name: str) -> Chart:
    before, now = r.results.cards[name].reference_grades, r.results.cards[name].trend[-1].grades
    held = [at for at, grade in enumerate(now) if now[grade] or before.get(grade)]
    grades = list(now)[held[0] : held[-1] + 1]
    series = [Series(r.words("column.latest"), [now[grade] for grade in grades], draw="bars", colour=0)]
    if before.keys() == now.keys():
        series.insert(
            0,
            Series(
                r.words("column.reference"), [before[grade] for grade in grades], draw="bars", colour="muted"
            ),
        )
    title, axis = (
        r.words("impact.chart", card=r.label(name, 30)),
        Axis(r.words("axis.share"), "percent", low=0),
    )
    return CategoryChart(title, r.words("axis.grade"), axis, [short(grade, 12) for grade in grades], series)
