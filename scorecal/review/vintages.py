"""Defaults by cohort and age, beside those that a curve expects: all that the analysis of time reads."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scorecal.core.arrays import Floats, Integers, Mask, blocks, run_starts
from scorecal.core.calibration import Calibration
from scorecal.data.cohorts import Cohorts
from scorecal.review.measures import log_odds_at

# Scores are pooled in bands this wide in log-odds, within these limits.
_BAND_WIDTH, _FURTHEST = 0.1, 12.0
# A slight pull keeps the tilt of the timing finite where risk settles the age of default.
_RIDGE = 1e-4


@dataclass(frozen=True, eq=False)
class Vintages:
    """Sums by cohort (row) and band of PD (column), as effective counts in which each default counts once.

    Attributes:
        months: Each cohort's month. One that is partly mature stands twice, with the mature part first.
        mature: Which cohorts are mature.
        pds: Each band's mean PD under the curve.
        ordinary: Which bands hold ordinary scores, and not special ones.
        segment: Each band's segment, if the bands were cut by segment.
        defaults: Those of mature cohorts, and of young ones so far.
        expected: Those that the curve expects by the same age.
        by_age: The defaults that have a date, and those expected, by cohort and month of age. None without dates.
    """

    months: Integers
    mature: Mask
    pds: Floats
    ordinary: Mask
    segment: Integers
    rows: Floats
    defaults: Floats
    expected: Floats
    by_age: tuple[Floats, Floats] | None

    @classmethod
    def of(
        cls, cohorts: Cohorts, chosen: Mask, curve: Calibration, *, by_segment: bool = False
    ) -> "Vintages":
        """From some of the dated strata, mature or young."""
        cells, strata = cohorts.cells, cohorts.cells.strata
        keys, cohort = np.unique(
            np.where(chosen, 2 * cohorts.month + ~cohorts.mature, -1), return_inverse=True
        )
        cohort, keys = cohort - (keys[0] < 0), keys[keys >= 0]
        months, mature = keys // 2, keys % 2 == 0
        band, pds, ordinary, segment = _bands(cohorts, chosen, curve, by_segment)

        def summed(picked: Mask, group: Integers, groups: int) -> Floats:
            return cells.by_group_and_band(np.where(picked, group, -1), groups, band, len(pds))

        until, rows = cohorts.until, summed(chosen, cohort, len(keys))
        by_band = rows.sum(axis=0) * pds
        worth = _worth(cohorts, chosen, cohort, float(by_band @ pds / by_band.sum()))[:, None]
        timed = chosen & strata.timed & (strata.month + strata.age <= (until or 0))
        counted = timed | (chosen & strata.bad & cohorts.mature)
        rows, defaults = rows * worth, summed(counted, cohort, len(keys)) * worth
        if until is None:
            return cls(months, mature, pds, ordinary, segment, rows, defaults, rows * pds, None)

        ages = max(cohorts.horizon, int(strata.age[timed].max(initial=0))) + 1
        timing = _timing(summed(timed & cohorts.mature, strata.age, ages), pds, cohorts.default_period)
        weight, dated = cells.by_stratum("weight"), np.zeros((len(keys), ages))
        np.add.at(dated, (cohort[timed], strata.age[timed]), weight[timed])
        # A default without a date is in no month, so a cohort counts by the share of its defaults that have one.
        marked, undated = (
            np.bincount(cohort[chosen], (weight * part)[chosen])
            for part in (strata.bad, strata.bad & ~strata.timed)
        )
        due = rows * pds * (1 - undated / np.where(marked > 0, marked, 1))[:, None]
        is_past = months[:, None] + np.arange(ages) <= until
        expected = np.where(mature[:, None], rows * pds, due * (is_past @ timing))
        by_age = dated * worth, due @ timing.T * is_past
        return cls(months, mature, pds, ordinary, segment, rows, defaults, expected, by_age)


def _bands(
    cohorts: Cohorts, chosen: Mask, curve: Calibration, by_segment: bool
) -> tuple[Integers, Floats, Mask, Integers]:
    """Each score's band, and each band's mean PD, whether it is ordinary, and its segment."""
    cells = cohorts.cells
    log_odds, weight = log_odds_at(cells.score, cells.segment, curve), cells.by_score(chosen)
    key, expected = curve.score.is_ordinary(cells.score).astype(np.int32), np.empty(len(weight))
    for block in blocks(len(key)):
        held = np.clip(log_odds[block], -_FURTHEST, _FURTHEST)
        key[block] += 2 * np.rint((held + _FURTHEST) / _BAND_WIDTH).astype(np.int32)
        weight[block] += 1e-100
        expected[block] = weight[block] / (1 + np.exp(-held))
    width = int(key.max()) // 2 * 2 + 2
    if by_segment and cells.segment:
        key += width * cells.segment.codes
    # Neighbouring scores mostly share a band, and are summed first.
    starts = run_starts(key)
    is_met = np.bincount(key[starts]) > 0
    band, keys = (np.cumsum(is_met) - 1)[key[starts]], np.flatnonzero(is_met)
    total, size = (np.bincount(band, np.add.reduceat(sums, starts)) for sums in (expected, weight))
    of_score = np.repeat(band.astype(np.min_scalar_type(-len(keys))), np.diff(starts, append=len(key)))
    return of_score, total / size, keys % 2 == 1, keys // width


def _worth(cohorts: Cohorts, chosen: Mask, cohort: Integers, risk: float) -> Floats:
    """For each cohort, the independent defaults that a unit of weight is worth (Kish's effective size).

    Sampled non-defaults make the expected defaults uncertain too, by as much as the defaults' mean PD, `risk`.
    """
    cells, bad = cohorts.cells, cohorts.cells.strata.bad[chosen]
    weight, squares = (cells.by_stratum(name)[chosen] for name in ("weight", "squares"))
    of_rows, of_defaults = (
        np.array([np.bincount(cohort[chosen], sums * part) for sums in (weight, squares)])
        for part in (1, bad)
    )
    # One typical default is added, so that a cohort without any has a worth too.
    typical = of_rows[1] / of_rows[0]
    if bad.any():
        typical *= of_defaults[1].sum() / (of_defaults[0] @ typical)
    of_bad = (of_defaults[1] + typical**2) / (of_defaults[0] + typical)
    of_good = (of_rows[1] - of_defaults[1] + typical**2) / (of_rows[0] - of_defaults[0] + typical)
    return 1 / ((1 - risk) * of_bad + risk * of_good) / cohorts.copies


def _timing(defaults: Floats, pds: Floats, period: int) -> Floats:
    """The share of each band's defaults (column) that comes at each age (row), from those of mature cohorts.

    Risky loans default sooner, so a share is that of all loans at the age, times exp(tilt · age · log-odds).
    A default that is dated by its quarter or year is first spread over the months up to that date.
    """
    spread = np.zeros_like(defaults)
    for earlier in range(period):
        np.add.at(spread, np.maximum(np.arange(len(defaults)) - earlier, 0), defaults / period)
    spread = spread / max(spread.sum(), 1e-100) + 1e-9 / spread.size
    by_age, by_band = spread.sum(axis=1), spread.sum(axis=0)
    age, risk = np.linspace(0, 1, len(spread)), np.log(pds / (1 - pds))
    lever = np.outer(age - by_age @ age, risk - by_band @ risk)
    base, tilt = np.log(by_age)[:, None], 0.0
    for _ in range(20):
        fitted = softmax(base + tilt * lever, axis=0) * by_band
        base = base + (moved := np.log(by_age / fitted.sum(axis=1)))[:, None]
        step = (np.vdot(spread - fitted, lever) - tilt * _RIDGE) / (np.vdot(fitted * lever, lever) + _RIDGE)
        tilt += step
        if max(abs(step), np.abs(moved).max()) < 1e-9:
            break
    return softmax(base + tilt * lever, axis=0)
