"""Alignment: every card on one PD scale, one points scale and one master scale."""

from collections.abc import Sequence

import numpy as np

from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Chart,
    Charts,
    Column,
    Heading,
    Number,
    Series,
    Sheet,
    Table,
    Text,
    Value,
    XYChart,
)
from scorecal.report.sheets.context import Report, in_groups, is_defined, short
from scorecal.report.sheets.evidence.card_charts import reliability_of

CARDS_IN_A_CHART = 6
_CARDS_IN_A_TABLE = 8
# A default rate from fewer rows says nothing, and would stretch the chart's axis.
_FEWEST_DRAWN = 30


def alignment(r: Report) -> Sheet:
    """A run's one card has its scale on the Level sheet."""
    names, is_shown = list(r.cards), len(r.cards) > 1 or r.given
    blocks: list[Block] = []
    if len(names) > 1:
        blocks.append(Text(_verdict(r), "lead"))
        blocks += [
            Charts(charts) for group in in_groups(names, CARDS_IN_A_CHART) if (charts := _aligned(r, group))
        ]
        blocks += [Text(_aligned_note(r), "note"), r.heading("alignment.agreement")]
        blocks += [_agreement(r, group) for group in in_groups(names, _CARDS_IN_A_TABLE // 2)]
        said = r.by_card(lambda card: r.words(f"summary.tested.{card.backtests.role}"))
        blocks.append(Text(r.sentences([*said, r.words("alignment.agreement_note")]), "note"))
    blocks += [Heading(r.words("alignment.crosswalk"), optional=r.is_routine), *crosswalk(r)]
    if len(names) > 1:
        blocks += [Heading(r.words("alignment.pdo"), optional=True), _pdo(r), r.note("alignment.pdo_note")]
    if r.given or len(names) > CARDS_IN_A_CHART:  # Otherwise the committee's paper has the chart.
        blocks += [
            Charts([common_scale_chart(r, group), share_chart(r, group)])
            for group in in_groups(names, CARDS_IN_A_CHART)
        ]
        blocks.append(r.note("alignment.chart_note", rows=_FEWEST_DRAWN))
    return r.sheet("alignment", blocks, hidden=not is_shown)


def _verdict(r: Report) -> str:
    aligned = r.results.alignment
    differing = r.listed(grade.grade for grade in aligned.grades if grade.light.alarming)
    key = "differ" if differing else {"green": "pass", "grey": "open"}.get(aligned.light.status, "level")
    return r.words(f"alignment.verdict.{key}", grades=differing, gap=aligned.gap)


def _aligned(r: Report, names: Sequence[str]) -> list[Chart]:
    """Each card's default rate against its aligned points, by its earlier PDs and by the proposed ones."""
    scale, bins = r.config.scale.points.scale(), {name: reliability_of(r.cards[name]) for name in names}
    pds = [row.pd for sides in bins.values() for side in sides for row in side if 0 < row.pd < 1]
    if not pds:
        return []
    line = np.geomspace(min(pds), max(pds), 20)
    points, rates = (
        scale.points(line),
        [row.default_rate for sides in bins.values() for side in sides for row in side],
    )
    x = Axis(
        r.words("column.points"), "integer", low=points.min() // 20 * 20, high=-(-points.max() // 20) * 20
    )
    drawn = [rate for rate in (*rates, *pds) if rate]
    low, high = 10 ** np.floor(np.log10(min(drawn))), 10 ** np.ceil(np.log10(max(drawn)))
    y, charts = Axis(r.words("axis.rate_log"), "pd", log=True, low=low, high=high), list[Chart]()
    for side, key in enumerate(("before", "after")):
        series = []
        for place, name in enumerate(names):
            if rows := [row for row in bins[name][side] if 0 < row.pd < 1]:
                at = scale.points([row.pd for row in rows])
                series.append(
                    Series(
                        r.label(name, 30),
                        [row.default_rate for row in rows],
                        x=at,
                        draw="markers",
                        colour=place,
                    )
                )
        if series:
            series.append(Series(r.words("series.scale"), line, x=points, draw="dashed", colour="muted"))
            charts.append(
                XYChart(r.words(f"alignment.{key if charts or not side else 'alone'}"), x, y, series)
            )
    return charts


def _aligned_note(r: Report) -> str:
    said = r.by_card(lambda card: r.words("alignment.aligned_note", held_out=r.held_out(card)))
    if any(reliability_of(card)[0] for card in r.cards.values()):
        said += r.by_card(lambda card: r.words(f"summary.before.{card.held_out.before or 'none'}"))
    return r.sentences(said)


def occupied_grades(r: Report, names: Sequence[str], fewest: int = 1) -> range:
    """The grades from the best to the worst in which any of the cards has rows."""
    cards = [r.results.alignment.cards[name] for name in names]
    held = [at for card in cards for at, rows in enumerate(card.rows) if rows >= fewest]
    return range(min(held), max(held) + 1) if held else range(len(r.grades))


def common_scale_chart(r: Report, names: Sequence[str]) -> CategoryChart:
    aligned, shown = r.results.alignment, occupied_grades(r, names, _FEWEST_DRAWN)
    series = []
    for place, name in enumerate(names):
        card = aligned.cards[name]
        rates = [card.default_rates[at] if card.rows[at] >= _FEWEST_DRAWN else None for at in shown]
        series.append(Series(r.label(name, 30), rates, draw="markers", colour=place))
    grades = [aligned.grades[at] for at in shown]
    for ends, legend in (
        ([g.upper_pd for g in grades], r.words("series.bounds")),
        ([g.lower_pd for g in grades], ""),
    ):
        series.append(Series(legend, ends, draw="dashed", colour="muted"))
    return CategoryChart(
        r.words("alignment.chart"),
        r.words("axis.grade"),
        Axis(r.words("axis.rate_log"), "pd", log=True),
        [r.grades[at] for at in shown],
        series,
    )


def share_chart(r: Report, names: Sequence[str]) -> CategoryChart:
    cards, shown = r.results.alignment.cards, occupied_grades(r, names)
    return CategoryChart(
        r.words("alignment.share_chart"),
        r.words("axis.grade"),
        Axis(r.words("axis.share"), "percent", low=0),
        [r.grades[at] for at in shown],
        [Series(r.label(name, 30), [cards[name].shares[at] for at in shown], draw="bars") for name in names],
    )


def _pdo(r: Report) -> Table:
    cards = r.results.alignment.cards
    promised = any(card.promised_pdo for card in cards.values())
    rows: list[list[Value]] = [
        [
            r.link(name),
            *([card.promised_pdo] if promised else []),
            r.figure(card.pdo, "flat", "ratio" if card.pdo >= 0.5 else "precise"),
            r.words(f"unit.{r.cards[name].score.kind}"),
        ]
        for name, card in cards.items()
    ]
    columns = r.columns(card="text") + (r.columns(promised_pdo="ratio") if promised else [])
    return Table(columns + r.columns(pdo="ratio", unit="prose"), rows)


def cut_off(r: Report, name: str, at: int) -> Value:
    """The card's riskiest score in this grade or a better one."""
    card = r.results.alignment.cards[name]
    if (score := card.scores[at]) is None:
        return r.undefined("every_score" if card.reached[at] else "no_score")
    if isinstance(score, str):
        return short(score)
    return Number(score, "general" if score == round(score) else "precise" if abs(score) < 10 else "points")


def crosswalk(r: Report) -> list[Block]:
    """The grades that any card reaches. One card's table has its rows and default rates too."""
    aligned, names = r.results.alignment, list(r.cards)
    cards = aligned.cards.values()
    held = [at for at in range(len(r.grades)) if any(c.rows[at] or c.scores[at] is not None for c in cards)]
    alone = aligned.cards[names[0]] if len(names) == 1 else None
    blocks: list[Block] = []
    for group in in_groups(names, _CARDS_IN_A_TABLE):
        columns = r.columns(grade="text", upper_pd="pd", lowest_points="points")
        if alone:
            columns += [Column(r.words("group.riskiest_score"), "score")]
            columns += r.columns("all_mature", rows="count", default_rate="pd")
        else:
            columns += [
                Column(r.label(name), "score", group=r.words("group.riskiest_score")) for name in group
            ]
        rows: list[list[Value]] = []
        for at in range(min(held, default=0), max(held, default=0) + 1):
            grade = aligned.grades[at]
            rows.append([short(grade.grade), grade.upper_pd, r.figure(grade.points, "no_limit")])
            rows[-1] += [cut_off(r, name, at) for name in group]
            rows[-1] += [alone.rows[at], alone.default_rates[at] if alone.rows[at] else None] if alone else []
        blocks.append(Table(columns, rows))
    said = [
        r.words("alignment.scale", **r.config.scale.points.model_dump()),
        r.words("alignment.crosswalk_note"),
    ]
    if alone is None:
        said.append(r.words("alignment.equivalent"))
    elif is_defined(alone.pdo):
        unit = r.words(f"unit.{r.cards[names[0]].score.kind}")
        said.append(r.words("alignment.one_pdo", pdo=alone.pdo, unit=unit))
        said += [r.words("alignment.promised_pdo", pdo=alone.promised_pdo)] if alone.promised_pdo else []
    return [*blocks, Text(r.sentences(said), "note")]


def _agreement(r: Report, names: Sequence[str]) -> Table:
    aligned, columns = r.results.alignment, r.columns(grade="text")
    for name in names:
        columns.append(Column(r.words("column.rows"), "count", group=r.label(name)))
        columns.append(Column(r.words("column.default_rate"), "pd", group=r.label(name)))
    columns += r.columns("agreement", deciding_p="p_value", light="text")
    rows = []
    for at, grade in enumerate(aligned.grades):
        cards = [aligned.cards[name] for name in names]
        if any(card.tested_rows[at] for card in cards):
            row: list[Value] = [short(grade.grade)]
            for card in cards:
                row += [card.tested_rows[at], card.tested_rates[at] if card.tested_rows[at] else None]
            rows.append(
                [*row, grade.light.p_value if is_defined(grade.light.p_value) else None, r.light(grade.light)]
            )
    return Table(columns, rows)
