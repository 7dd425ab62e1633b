"""What leavers and excluded periods do to the default rate and the level."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.data.cohorts import Cohorts
from scorecal.data.strata import UNKNOWN_AGE
from scorecal.results.extract import ExcludedPeriod, Exclusions, Leavers, Leaving
from scorecal.review.card import Card
from scorecal.review.measures import keyed_by_pd, mean_pd
from scorecal.review.pipeline import Levelled, calibrate


def leavers(cohorts: Cohorts, calibration: Calibration, config: Config) -> Leavers | None:
    """By the grade that the calibration gives. None unless the data show exits."""
    data, scale, strata = config.data, config.scale.master, cohorts.cells.strata
    if not ((data.closed_date or data.arrears) and data.horizon_months):
        return None

    def by_grade(chosen: Mask | None) -> Floats:
        """The weight, and then the rows, of each grade and of all together."""
        table = cohorts.table if chosen is None else cohorts.cells.table(strata.used & chosen)
        if not len(table):
            return np.zeros((2, len(scale) + 1))
        keyed = keyed_by_pd(table, calibration)
        sums = [
            np.bincount(scale.positions(keyed.score), part, len(scale))
            for part in (keyed.weight, keyed.counts)
        ]
        return np.column_stack([sums, np.sum(sums, axis=1)])

    ages = np.unique(strata.age[strata.used & (strata.bad | strata.left)])
    weight, rows = by_grade(None)
    bad, left = (
        np.reshape([by_grade(side & (strata.age == age)) for age in ages], (len(ages), 2, len(weight)))
        for side in (strata.bad, strata.left)
    )
    censored = [
        censored_rate(size, _spread(bad[:, 0, at], ages == UNKNOWN_AGE), left[:, 0, at])
        for at, size in enumerate(weight[:-1])
    ]
    # Safe accounts leave sooner, so censoring in all grades pooled would overstate the rate.
    censored.append(float(weight[:-1] @ censored / weight[-1]))
    found = [
        Leaving(
            name,
            round(rows[at]),
            round(bad[:, 1, at].sum()),
            round(left[:, 1, at].sum()),
            float(left[:, 0, at].sum() / weight[at]),
            float(bad[:, 0, at].sum() / weight[at]),
            censored[at],
        )
        for at, name in enumerate([*scale.names, None])
        if weight[at]
    ]
    return Leavers(found[:-1], found[-1])


def _spread(defaults: Floats, undated: Mask) -> Floats:
    """Defaults without a date, put at the ages of those that have one."""
    dated = defaults * ~undated
    return dated * (defaults.sum() / dated.sum()) if dated.any() else defaults


def censored_rate(size: float, defaults: Floats, exits: Floats) -> float:
    """Kaplan and Meier's default rate, from defaults and exits by age. A leaver is at risk in its last month."""
    at_risk = size - np.cumsum(defaults + exits) + defaults + exits
    hazard = np.divide(defaults, at_risk, out=np.zeros(len(defaults)), where=defaults > 0)
    return float(1 - np.prod(1 - hazard.clip(0, 1)))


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
