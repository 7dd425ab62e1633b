"""Ranking: the CAP, the gains table, the Gini by segment, and the ECB's figures on grades."""

from collections.abc import Sequence

from scorecal.report.content import (
    Axis,
    Block,
    Chart,
    Charts,
    Column,
    Heading,
    Series,
    Sheet,
    Table,
    Text,
    Value,
    XYChart,
)
from scorecal.report.sheets.context import Report, in_groups, is_defined, short
from scorecal.report.sheets.evidence.alignment import CARDS_IN_A_CHART
from scorecal.report.sheets.evidence.segments import segment_name


def ranking(r: Report) -> Sheet:
    said = r.by_card(lambda card: r.words("ranking.rows", period=r.period(card.backtests.months)))
    said = said if r.results.data.months else []
    blocks: list[Block] = [_on_grades(r), Text(r.sentences([*said, r.words("ranking.note")]), "note")]
    if drawn := [name for name, card in r.cards.items() if is_defined(card.gains[0].captured)]:
        blocks += map(Charts, in_groups([_cap(r, names) for names in in_groups(drawn, CARDS_IN_A_CHART)], 2))
    for names in in_groups(list(r.cards), CARDS_IN_A_CHART):
        blocks += _by_segment(r, names)
    for place, name in enumerate(r.cards):
        blocks += [Heading(r.words("ranking.gains", card=r.label(name)), optional=place > 0), _gains(r, name)]
        blocks += [] if place else [r.note("ranking.gains_note")]
    return r.sheet("ranking", blocks)


def _on_grades(r: Report) -> Table:
    has_exposure = bool(r.config.data.exposure)
    columns = r.columns(card="text", rows="count", defaults="count")
    columns += r.columns("on_grades", auc="decimal", standard_error="decimal", gini="decimal")
    columns += r.columns("concentration", by_number="decimal")
    columns += r.columns("concentration", by_exposure="decimal") if has_exposure else []
    rows: list[list[Value]] = []
    for name, card in r.cards.items():
        tested, graded = card.backtests.portfolio, card.backtests.grade_ranking
        rows.append([r.link(name), tested.rows, tested.defaults])
        rows[-1] += [r.figure(figure, "too_few") for figure in (graded.auc, graded.auc_se, graded.gini)]
        rows[-1].append(r.figure(card.concentration.hi, "no_rows"))
        rows[-1] += [r.figure(card.concentration.hi_exposure, "no_exposure")] if has_exposure else []
    return Table(columns, rows)


def _cap(r: Report, names: Sequence[str]) -> Chart:
    series = []
    for name in names:
        bands = r.cards[name].gains
        captured, shares = [0, *(band.captured for band in bands)], [0, *(band.rows_share for band in bands)]
        series.append(Series(r.label(name, 30), captured, x=shares, draw="line+markers"))
    x, y = (Axis(r.words(f"axis.{key}"), "percent", low=0, high=1) for key in ("riskiest_rows", "captured"))
    return XYChart(r.words("ranking.cap"), x, y, series, diagonal=r.words("series.no_ranking"))


def _by_segment(r: Report, names: Sequence[str]) -> list[Block]:
    found = [{row.segment: row for row in r.cards[name].backtests.segments} for name in names]
    columns = r.columns(segment="text")
    for name in names:
        columns.append(Column(r.words("column.defaults"), "count", group=r.label(name, 30)))
        columns.append(Column(r.words("column.gini"), "decimal", group=r.label(name, 30)))
    rows: list[list[Value]] = []
    for label in dict.fromkeys(label for own in found for label in own):
        rows.append([segment_name(r, label)])
        for row in (own.get(label) for own in found):
            rows[-1] += [row.defaults, r.figure(row.gini, "one_outcome")] if row else [None, None]
    return [r.heading("ranking.segments"), Table(columns, rows)] if rows else []


def _gains(r: Report, name: str) -> Table:
    columns = r.columns("scores", riskiest="score", safest="score")
    columns += r.columns(rows="count", defaults="count", mean_pd="pd", default_rate="pd")
    columns += r.columns("cumulative", rows_share="percent", captured="percent", lift="ratio")
    rows: list[list[Value]] = [
        [
            *(short(score) if isinstance(score, str) else score for score in (band.riskiest, band.safest)),
            *(band.rows, band.defaults, band.pd, band.default_rate, band.rows_share),
            *(r.figure(figure, "none") for figure in (band.captured, band.lift)),
        ]
        for band in r.cards[name].gains
    ]
    return Table(columns, rows)
