"""A card's two charts: PD against score, and reliability."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from scorecal.report.content import Axis, CategoryChart, Chart, Series, XYChart
from scorecal.report.sheets.context import Record, Report, differ

# A log axis runs between powers of ten, which would squeeze a narrower range of PDs into a strip.
_LOG_FROM = 20


def _column(rows: Sequence[Record], key: str) -> list[Any]:
    return [row.get(key) for row in rows]


def _axis(r: Report, key: str, pds: Iterable[float]) -> Axis:
    positive = [pd for pd in pds if pd]
    if positive and max(positive) > _LOG_FROM * min(positive):
        return Axis(r.words("axis.log", title=r.words(key)), "pd", log=True)
    return Axis(r.words(key), "pd", low=0)


def _with_interval(name: str, rows: Sequence[Record], key: str, **options: Any) -> Series:
    if any(row.get("lower") is not None for row in rows):
        options |= {"lower": _column(rows, "lower"), "upper": _column(rows, "upper")}
    return Series(name, _column(rows, key), **options)


def curve_chart(r: Report, name: str) -> XYChart | CategoryChart:
    card, score = r.cards[name], r.calibrations[name].score
    points, observed = card["curve"]["points"], card["curve"]["observed"]

    def across(rows: Sequence[Record]) -> Any:
        return None if score.grades else score.to_axis(np.array(_column(rows, "score"), dtype=float))

    if score.grades:
        by_grade = {band["label"]: band for band in observed}
        observed = [by_grade.get(point["label"], {}) for point in points]
    x = across(points)
    series = [_with_interval(r.words("series.proposed"), points, "pd", x=x, colour=0)]
    if any(differ(point["final"], point["pd"]) for point in points):
        series.append(Series(r.words("series.final"), _column(points, "final"), x=x, draw="dashed", colour=2))
    if any(point["before"] and differ(point["before"], point["final"]) for point in points):
        series.append(
            Series(r.words("series.before"), _column(points, "before"), x=x, draw="dashed", colour=1)
        )
    legend = r.words("series.observed")
    series.append(
        _with_interval(legend, observed, "default_rate", x=across(observed), draw="markers", colour="text")
    )
    y, title = _axis(r, "axis.pd_or_rate", _column(points, "pd")), r.words("card.curve_chart")
    if score.grades:
        return CategoryChart(title, r.words("axis.card_grade"), y, _column(points, "label"), series)
    return XYChart(title, Axis(r.words("axis.logit" if score.unit else "axis.score")), y, series)


def reliability_chart(r: Report, before: list[Record] | None, after: list[Record]) -> Chart:
    series = [
        _with_interval(
            r.words("column.after" if before else "series.observed"),
            after,
            "default_rate",
            x=_column(after, "pd"),
            draw="markers",
        )
    ]
    if before and before != after:
        rates, pds = _column(before, "default_rate"), _column(before, "pd")
        series.append(Series(r.words("column.before"), rates, x=pds, draw="markers"))
    pds = _column(after, "pd")
    x, y = _axis(r, "column.mean_pd", pds), _axis(r, "series.observed", pds)
    return XYChart(r.words("card.reliability_chart"), x, y, series, diagonal=r.words("series.perfect"))
