"""Accounts that leave in good standing within the horizon, and what counting them as non-defaults is worth."""

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.portfolio.cohorts import Cohorts
from scorecal.portfolio.strata import UNKNOWN_AGE
from scorecal.results.extract import Leavers, Leaving
from scorecal.review.measures import keyed_by_pd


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
