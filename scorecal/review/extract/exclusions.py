"""Excluded periods: what their rows show, and what leaving them out does to the mean PD."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.portfolio.cohorts import Cohorts
from scorecal.results.extract import ExcludedPeriod, Exclusions
from scorecal.review.card import Card
from scorecal.review.measures import mean_pd
from scorecal.review.pipeline import Levelled, calibrate


def exclusions(levelled: Levelled, family: Sequence[Card], best: Calibration) -> Exclusions | None:
    card, cells = levelled.card, levelled.card.cohorts.cells
    if not card.config.data.exclude:
        return None
    periods = []
    for number, period in enumerate(card.config.data.exclude, 1):
        table = cells.table(cells.strata.without_exclusions().used & (cells.strata.exclusion == number))
        dates = period.first.isoformat(), period.last.isoformat()
        pd = mean_pd(table, best) if len(table) else np.nan
        periods.append(ExcludedPeriod(*dates, period.reason, table.rows, table.defaults, table.rate, pd))
    if not isinstance(levelled.fresh, Calibration):
        return Exclusions(periods, np.nan, np.nan)
    try:
        without = _fresh_mean(calibrate(list(map(_with_every_period, family)), with_current=False)[card.name])
    except UnsuitableError:
        without = np.nan
    return Exclusions(periods, _fresh_mean(levelled), without)


def _with_every_period(card: Card) -> Card:
    cells, data = card.cohorts.cells, card.config.data.model_copy(update={"exclude": []})
    return card.on(Cohorts.of(replace(cells, strata=cells.strata.without_exclusions()), data))


def _fresh_mean(levelled: Levelled) -> float:
    level, fresh = levelled.level, levelled.fresh
    return (
        mean_pd(level.sample, fresh)
        if level.basis == "curve" and isinstance(fresh, Calibration)
        else level.mean
    )
