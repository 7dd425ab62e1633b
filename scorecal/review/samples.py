"""Which rows give a card its level and its shape, and which months are too odd to decide anything."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, chdtrc, expit, ndtr

from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.score import log_odds_of
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.cohorts import WINDOW_DEFAULTS, Cohorts
from scorecal.data.strata import month_from_text, month_text
from scorecal.results.level import OddMonth
from scorecal.review.vintages import Vintages

# An odd month's level is this many times that of the six months on either side, or as far below, at this p-value.
ODD_RATIO, ODD_LEVEL, _AROUND = 4 / 3, 0.001, 6
# It must also stand apart from each side alone, at this p-value, or it is the start or the end of a step.
_SIDE_LEVEL = 0.005
# The latest months that may give the shape alone. Their curve must be this far from that of the months before, in
# root mean square log-odds, at this p-value: 1% over the four lengths.
SHAPE_MONTHS, SHAPE_GAP, SHAPE_LEVEL = (6, 12, 24, 36), 0.1, 0.0025
# Quarters are weighted to one level only if they differ at this p-value, so that a still book gets the plain fit.
PERIODS_LEVEL = 0.001
# The prior precision of a quarter's level in log-odds, which keeps that of a quarter without defaults finite.
_PERIOD_PRECISION = 2.0


@dataclass(frozen=True, eq=False)
class Samples:
    """The rows of each stage, as strata.

    Attributes:
        window: The observation window, whose rows are `counted`.
        usual: The mature and young strata outside the `odd` months.
        shape: The usual mature strata that give a new curve. They begin at `shape_since` if earlier ones differ.
        levelled: The cells with every quarter weighted to one level, if the quarters differ.
    """

    window: Mask
    counted: ScoreTable
    odd: list[OddMonth]
    usual: Mask
    shape: Mask
    shape_since: int | None
    levelled: Cells


def choose_samples(cohorts: Cohorts, pilot: Calibration, window_months: int | None) -> Samples:
    """The observation window, the odd months and the shape's sample.

    `pilot` is a first curve, by which a change in the mix of scores is told from one in risk.
    """
    window, everything = cohorts.window(window_months), cohorts.mature | cohorts.young
    counted, strata = cohorts.rows_of(window), cohorts.cells.strata
    if len(cohorts.months) < 2 or not 0 < cohorts.table.rate < 1:
        return Samples(window, counted, [], everything, cohorts.mature, None, cohorts.cells)
    vintages = Vintages.of(cohorts, everything & strata.dated, pilot)
    odd = _odd_months(vintages) if cohorts.period == 1 else []
    left_out = [month_from_text(one.month) for one in odd]
    usual = everything & ~np.isin(cohorts.month, left_out)
    quarters = _Quarters.of(vintages, vintages.mature & ~np.isin(vintages.months, left_out), cohorts.last)
    length = quarters.latest_shape()
    since = cohorts.last - length + 1 if length else None
    shape, levelled = usual & cohorts.mature & (cohorts.month >= (since or 0)), cohorts.cells
    if quarters.differ():
        # Non-defaults are weighted, since they are plentiful and weighting them loses next to no precision.
        moved = usual & cohorts.mature & strata.dated & ~strata.bad
        factor = np.ones(len(strata))
        factor[moved] = np.exp(quarters.levels)[(cohorts.last - cohorts.month[moved]) // 3]
        weight = cohorts.cells.by_stratum("weight") * (moved & shape)
        factor[moved] *= weight.sum() / (weight @ factor)
        levelled = cohorts.cells.reweighted(factor, as_counts=True)
    return Samples(window, counted, odd, usual, shape, since, levelled)


def _odd_months(vintages: Vintages) -> list[OddMonth]:
    """Runs of one or two cohorts that stand clearly and materially apart from the months before and from those after.

    A side with fewer expected defaults than the run is not asked. The months right beside the run must be nearer the
    level around it than its own, or it is part of something longer. A young cohort can only be too high, since its
    defaults may not yet be booked.
    """
    first = int(vintages.months[0]) - _AROUND
    size, place = int(vintages.months[-1]) + _AROUND + 2 - first, vintages.months - first
    sums = np.array(
        [np.bincount(place, part.sum(axis=1), size) for part in (vintages.defaults, vintages.expected)]
    )
    is_mature = np.bincount(place, vintages.mature, size) > 0
    starts = np.unique(place)[:, None]
    defaults, expected = sums
    found: dict[int, float] = {}
    for length in (1, 2):
        run = starts + np.arange(length)
        own, before, after = (
            sums[:, months].sum(axis=-1) + 1e-9
            for months in (run, starts - 1 - np.arange(_AROUND), starts + length + np.arange(_AROUND))
        )
        level = (before[0] + after[0] + 0.5) / (before[1] + after[1] + 0.5)
        ratio = (own[0] + 0.5) / (own[1] * level + 0.5)
        is_odd = (ratio > ODD_RATIO) | ((ratio < 1 / ODD_RATIO) & is_mature[run].all(axis=1))
        is_odd &= _p_apart(own, before + after, ratio > 1) < ODD_LEVEL
        for side in (before, after):
            is_odd &= (side[1] < own[1]) | (_p_apart(own, side, ratio > 1) < _SIDE_LEVEL)
        for at in np.flatnonzero(is_odd):
            months = starts[at] + np.arange(-1, length + 1)
            is_nearer = defaults[months] * np.log(ratio[at]) > expected[months] * level[at] * (ratio[at] - 1)
            if is_nearer[1:-1].all() and not is_nearer[[0, -1]].any():
                found |= {int(month): defaults[month] / (expected[month] * level[at]) for month in run[at]}
    return [OddMonth(month_text(first + at), float(found[at]), bool(is_mature[at])) for at in sorted(found)]


def _p_apart(own: Floats, others: Floats, is_above: Mask) -> Floats:
    """Twice the chance of a gap so far in that direction, between two rows each of defaults and those expected.

    Given all their defaults, the run's own are binomial if its level is that of the others.
    """
    share = own[1] / (own[1] + others[1])
    above = betainc(own[0], others[0] + 1, share)
    below = betainc(others[0], own[0] + 1, 1 - share)
    return 2 * np.where(is_above, above, below)


@dataclass(frozen=True, eq=False)
class _Quarters:
    """A logistic fit with one slope and an intercept for each quarter, counted back from the latest mature cohort.

    `rows`, `defaults` and the fitted `log_odds` are by quarter and band. `lever` is how far a change of slope moves
    each band: special groups, which `special` marks, have PDs of their own, so theirs is 0.
    """

    rows: Floats
    defaults: Floats
    log_odds: Floats
    levels: Floats
    lever: Floats
    special: Floats

    @classmethod
    def of(cls, vintages: Vintages, chosen: Mask, last: int) -> "_Quarters":
        back = (last - vintages.months[chosen]) // 3
        member = back == np.arange(back.max(initial=0) + 1)[:, None]
        rows, defaults, pds = member @ vintages.rows[chosen], member @ vintages.defaults[chosen], vintages.pds
        pilot = log_odds_of(pds) + np.log((defaults.sum() + 0.5) / (rows.sum(axis=0) @ pds + 0.5))
        centre = np.average(pilot, weights=rows.sum(axis=0) * pds * (1 - pds) * vintages.ordinary + 1e-100)
        lever, levels, slope = (pilot - centre) * vintages.ordinary, np.zeros(len(rows)), 0.0
        for _ in range(30):
            fitted = expit(pilot + slope * lever + levels[:, None])
            residual, spread = defaults - rows * fitted, rows * fitted * (1 - fitted)
            own = spread.sum(axis=1) + _PERIOD_PRECISION
            steps, means = (residual.sum(axis=1) - _PERIOD_PRECISION * levels) / own, spread @ lever / own
            # Newton's step, with the intercepts profiled out. A weak prior keeps the slope of a single band defined.
            step = ((residual @ lever).sum() - slope - own * means @ steps) / (
                (spread @ lever**2).sum() + 1 - own @ means**2
            )
            steps -= means * np.clip(step, -0.5, 0.5)
            levels = levels + np.clip(steps, -1, 1)
            slope = slope + float(np.clip(step, -0.5, 0.5))
            if max(abs(step), np.abs(steps).max()) < 1e-5:
                break
        return cls(
            rows,
            defaults,
            pilot + slope * lever + levels[:, None],
            levels,
            lever,
            (~vintages.ordinary).astype(float),
        )

    def differ(self) -> bool:
        """Whether the quarters differ in level, by Pearson's test."""
        pds = expit(self.log_odds - self.levels[:, None])
        held = self.rows.any(axis=1)
        residual = (self.defaults - self.rows * pds).sum(axis=1)[held]
        spread = (self.rows * pds * (1 - pds)).sum(axis=1)[held]
        statistic = (residual**2 / (spread + 1)).sum() - residual.sum() ** 2 / (spread.sum() + 1)
        return bool(chdtrc(held.sum() - 1, statistic) < PERIODS_LEVEL)

    def latest_shape(self) -> int | None:
        """The latest months whose slope, bend or special groups differ most clearly from those before, if any do."""
        pds = expit(self.log_odds)
        residual, spread = self.defaults - self.rows * pds, self.rows * pds * (1 - pds)
        found = []
        for lever in (self.lever, np.minimum(self.lever**2, 9), self.special):
            scores, information = _scores(residual, spread, lever)
            for months in SHAPE_MONTHS:
                parts = slice(months // 3), slice(months // 3, None)
                latest, before = (information[part].sum() + 1e-9 for part in parts)
                gap = scores[parts[0]].sum() / latest - scores[parts[1]].sum() / before
                z = abs(gap) / np.sqrt(1 / latest + 1 / before)
                size = abs(gap) * np.sqrt(latest / (spread[parts[0]].sum() + 1e-9))
                if (
                    2 * ndtr(-z) < SHAPE_LEVEL
                    and size > SHAPE_GAP
                    and self.defaults[parts[0]].sum() >= WINDOW_DEFAULTS
                ):
                    found.append((z, months))
        return max(found)[1] if found else None


def _scores(residual: Floats, spread: Floats, lever: Floats) -> tuple[Floats, Floats]:
    """Each quarter's score and information for a term `lever` in the log-odds, beside an intercept of its own."""
    centred = lever - (spread @ lever / (spread.sum(axis=1) + 1e-9))[:, None]
    return (residual * centred).sum(axis=1), (spread * centred**2).sum(axis=1)
