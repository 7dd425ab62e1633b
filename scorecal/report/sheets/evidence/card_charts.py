"""A card's two charts: PD against score, and reliability."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scorecal.report.content import Axis, CategoryChart, Chart, Series, XYChart
from scorecal.report.sheets.context import Report, differ, is_defined
from scorecal.results.card import CardResult
from scorecal.results.rates import Rates

# A log axis runs between powers of ten, which would squeeze a narrower range of PDs into a strip.
_LOG_FROM = 20


def _axis(r: Report, key: str, pds: Iterable[float]) -> Axis:
    positive = [pd for pd in pds if pd]
    if positive and max(positive) > _LOG_FROM * min(positive):
        return Axis(r.words("axis.log", title=r.words(key)), "pd", log=True)
    return Axis(r.words(key), "pd", low=0)


def _observed(name: str, rows: Sequence[Rates | None], **options: Any) -> Series:
    figures = [(row.default_rate, row.lower, row.upper) if row else (None, None, None) for row in rows]
    rates, lower, upper = zip(*figures, strict=True)
    return Series(name, rates, lower=lower, upper=upper, draw="markers", **options)


def curve_chart(r: Report, name: str) -> XYChart | CategoryChart:
    score = r.calibrations[name].score
    points = r.cards[name].curve.points
    bands = r.cards[name].curve.levelled
    x, x_observed = (
        None if score.grades else score.to_axis(np.array([row.score for row in rows]))
        for rows in (points, bands)
    )
    pds = [point.pd for point in points]
    series = [Series(r.words("series.proposed"), pds, x=x, colour=0)]
    if any(is_defined(point.lower) for point in points):
        series = [replace(series[0], lower=[p.lower for p in points], upper=[p.upper for p in points])]
    if any(differ(point.final, point.pd) for point in points):
        series.append(
            Series(r.words("series.final"), [p.final for p in points], x=x, draw="dashed", colour=2)
        )
    if any(differ(point.before, point.final) for point in points):
        series.append(
            Series(r.words("series.before"), [p.before for p in points], x=x, draw="dashed", colour=1)
        )
    by_grade = {band.label: band for band in bands}
    observed = [by_grade.get(point.label) for point in points] if score.grades else bands
    legend = r.words(
        "series.observed" if round(r.cards[name].curve.odds_ratio, 2) == 1 else "series.levelled"
    )
    series.append(_observed(legend, observed, x=x_observed, colour="text"))
    y, title = _axis(r, "axis.pd_or_rate", pds), r.words("card.curve_chart")
    if score.grades:
        return CategoryChart(title, r.words("axis.card_grade"), y, [str(p.label) for p in points], series)
    return XYChart(title, Axis(r.words("axis.logit" if score.unit else "axis.score")), y, series)


def reliability_of(card: CardResult) -> tuple[list[Rates], list[Rates]]:
    """The bins before and after. A calibration that is kept has no other before it."""
    held = card.held_out
    before, after = (one.reliability if one else [] for one in map(held.fitted, (held.before, held.after)))
    return [] if held.before == held.after else before, after


def reliability_chart(r: Report, card: CardResult, title: str = "") -> Chart | None:
    before, after = reliability_of(card)
    if not after:
        return None
    pds = [row.pd for row in after]
    series = [_observed(r.words("column.after" if before else "series.observed"), after, x=pds)]
    if before and before != after:
        rates = [row.default_rate for row in before]
        series.append(Series(r.words("column.before"), rates, x=[row.pd for row in before], draw="markers"))
    x, y = _axis(r, "column.mean_pd", pds), _axis(r, "series.observed", pds)
    return XYChart(
        title or r.words("card.reliability_chart"), x, y, series, diagonal=r.words("series.perfect")
    )
