"""A PD for each grade, and the design of a master scale."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri, xlog1py, xlogy

from scorecal.core.arguments import check_paired, probabilities, takes_weight
from scorecal.core.arrays import Floats, Integers
from scorecal.core.curve import LOG_ODDS_LIMIT
from scorecal.core.errors import ScorecalError, UnsuitableError, warn
from scorecal.core.outcomes import OutcomeCoding
from scorecal.core.ranking import rank_z
from scorecal.core.scales import MasterScale
from scorecal.core.score import MOST_GRADES
from scorecal.core.table import ScoreTable
from scorecal.statistics.backtest import groups_of
from scorecal.statistics.binomial import neighbours_z, two_rates_z
from scorecal.statistics.evaluation import forecast_table

# Designed grades are made of this many bands of equal size, so the smallest holds about 0.5% of the book.
_BANDS = 200

# No designed grade should hold more than this share of the book.
MAX_SHARE = 0.25
# Neighbouring grades must differ at this one-sided level, which is that of a run's amber light.
_LEVEL = 0.05
# The cost of a share of the book beyond `max_share`. It outweighs any gain in log-loss, which is below 1.
_EXCESS_COST = 1e6


def grade_means(scale: MasterScale, pds: Floats, weights: Floats) -> tuple[float, ...]:
    """The weighted mean of the PDs in each grade. Rows without a PD are left out.

    An empty grade takes the geometric mean of its bounds, or half its upper bound if it is the first.
    """
    positions, size = scale.positions(pds), len(scale)
    # NaN sorts after the last grade.
    weight, expected = (np.bincount(positions, each, size)[:size] for each in (weights, weights * pds))
    means = np.sqrt(np.multiply(scale.lower, scale.upper))
    means[0] = scale.upper[0] / 2
    np.divide(expected, weight, out=means, where=weight > 0)
    # Rounding must not take a mean out of its grade, or to 0 or 1.
    lowest = np.append(expit(-LOG_ODDS_LIMIT), scale.limits[:-1] * (1 + 1e-12))
    return tuple(np.clip(means, lowest, np.minimum(scale.upper, expit(LOG_ODDS_LIMIT))).tolist())


@takes_weight
def design_scale(
    pds: ArrayLike,
    default: ArrayLike | None = None,
    grades: int = 10,
    max_share: float = MAX_SHARE,
    *,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> MasterScale:
    """Propose a master scale, with a PD for each grade.

    With outcomes, each grade defaults significantly more than the one before, at a one-sided 5%:

        z = (r₂ − r₁) / √(r̄(1 − r̄)(1/n₁ + 1/n₂)) > 1.645

    Of the scales that pass, it is the one that exceeds `max_share` least, and then the one whose grades lose least
    of the PDs' information, in expected log-loss. A grade's PD is the mean of its PDs, so their level is kept.
    The bounds are chosen on these outcomes, so test the scale on later ones.

    Without outcomes the scale is geometric, from the lowest PD to the highest, whatever the grades' shares:

        PD_k = PD_1 · (PD_K / PD_1)^((k − 1)/(K − 1))        upper_k = √(PD_k · PD_k+1)

    Args:
        pds: A calibrated PD for each row. For a geometric scale, its first and last PD are enough.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        grades: The most grades to make. There are fewer if the defaults cannot tell so many apart.
        max_share: The largest share of the book in one grade. Where tied PDs, too few defaults or too few
            `grades` force a larger one, there is a warning.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        A master scale whose grades are numbered from 1, best first.

    Raises:
        ScorecalError: `grades` or `max_share` is out of range, or `evaluate` would refuse the columns.
        UnsuitableError: The PDs do not differ, or the defaults cannot tell even two grades apart.

    Examples:
        >>> import scorecal as sc
        >>> pds, defaults = [0.01, 0.011, 0.04, 0.1], [10, 11, 40, 100]
        >>> scale = sc.design_scale(pds, defaults, count=[1000] * 4, max_share=0.5)
        >>> scale.upper, [round(pd, 4) for pd in scale.pds]
        ((0.021, 0.063, 1.0), [0.0105, 0.04, 0.1])
        >>> [round(pd, 4) for pd in sc.design_scale([0.001, 0.1], grades=3).pds]
        [0.001, 0.01, 0.1]
    """
    if not isinstance(grades, int | np.integer) or not 2 <= grades <= MOST_GRADES:
        raise ScorecalError(f"grades is {grades!r}, but must be a whole number from 2 to {MOST_GRADES}.")
    if not isinstance(max_share, int | float | np.number) or not 0 < max_share <= 1:
        raise ScorecalError(
            f"max_share is {max_share!r}, but must be above 0 and at most 1. Write 25% as 0.25."
        )
    if default is None:
        check_paired(pds=pds, weight=weight, count=count)
        table, _ = forecast_table(pds, np.zeros(len(probabilities(pds))), weight, count)
        return _geometric(table.score[(table.score > 0) & (table.score < 1)], grades)

    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    table, _ = forecast_table(pds, default, weight, count, id, coding)
    scale = designed(table, grades, max_share)
    if scale is None:
        raise UnsuitableError(
            f"With {table.defaults:,} defaults in {table.rows:,} rows, no two grades of these PDs differ in their "
            "default rates. Leave out default for a geometric scale."
        )
    shares = np.bincount(scale.positions(table.score), table.weight) / table.total
    if shares.max() > max_share + 1e-9:
        warn(
            f'Grade "{scale.names[shares.argmax()]}" holds {shares.max():.1%} of the book, and max_share is '
            f"{max_share:.1%}. To split it would take more distinct PDs, more defaults or more grades."
        )
    return scale


def _geometric(pds: Floats, grades: int) -> MasterScale:
    if len(pds) < 2 or math.isclose(pds[0], pds[-1], rel_tol=1e-6):
        raise UnsuitableError("A geometric scale needs a lowest and a highest PD, strictly between 0 and 1.")
    middles = np.geomspace(pds[0], pds[-1], grades)
    return _numbered(np.sqrt(middles[:-1] * middles[1:]).tolist(), tuple(middles.tolist()))


def _numbered(bounds: list[float], pds: tuple[float, ...] | None = None) -> MasterScale:
    return MasterScale(tuple(str(number + 1) for number in range(len(bounds) + 1)), (*bounds, 1.0), pds)


def designed(
    table: ScoreTable, grades: int, max_share: float, level: float = _LEVEL, most_bands: int = _BANDS
) -> MasterScale | None:
    """The scale of `design_scale` for a table keyed by PD, or None if no two grades differ at the one-sided `level`."""
    # Among so many possible bounds, one would pass by chance even if the PDs did not rank at all.
    if not 0 < table.rate < 1 or rank_z(table) <= -ndtri(level):
        return None
    bands = table.band_starts(most_bands)
    # PDs that differ only by rounding are tied.
    bands = bands[(bands == 0) | (table.score[bands] > table.score[bands - 1] * (1 + 1e-9))]
    starts = bands[_best_starts(table.averaged(bands), grades, max_share, level)]
    # The search only approximates the effective counts of weighted or repeated rows.
    while (z := _neighbours_z(table, starts)).min(initial=np.inf) <= -ndtri(level):
        starts = np.delete(starts, z.argmin() + 1)
    if len(starts) < 2:
        return None
    bounds = _round_bounds(table, starts, max_share, level)
    return _numbered(bounds, grade_means(_numbered(bounds), table.score, table.weight))


def _neighbours_z(table: ScoreTable, starts: Integers) -> Floats:
    """Each grade against the one before. With too few defaults for a test, they do not differ."""
    groups = groups_of(table, starts)
    return np.nan_to_num(neighbours_z(groups.size, groups.events))


def _best_starts(bands: ScoreTable, grades: int, max_share: float, level: float) -> Integers:
    """The band at which each grade begins, by dynamic programming over the last grade so far."""
    size, events, cost = _candidates(bands, max_share)
    end, critical = len(bands), -ndtri(level)
    # best[g, i, j] is the least cost of g + 1 grades, the last of which runs from band i to before band j.
    best = np.full((min(grades, end), end + 1, end + 1), np.inf)
    best[0, 0] = cost[0]

    def barred(cut: int) -> Floats:
        """By the start of a grade that ends at `cut`, and the end of the next: infinite unless the two differ."""
        before, after = np.s_[:cut, cut, None], np.s_[cut, cut + 1 :]
        z = two_rates_z(size[before], events[before], size[after], events[after])
        return np.where(z > critical, 0.0, np.inf)

    for cut in range(1, end):
        earlier = (best[:-1, :cut, cut, None] + barred(cut)).min(axis=1)
        best[1:, cut, cut + 1 :] = earlier + cost[cut, cut + 1 :]
    last, start = np.unravel_index(best[:, :, end].argmin(), best.shape[:2])
    cuts = [end, int(start)]
    for g in range(last, 0, -1):
        after, cut = cuts[-2:]
        cuts.append(int((best[g - 1, :cut, cut] + barred(cut)[:, after - cut - 1]).argmin()))
    return np.array(cuts[:0:-1])


def _candidates(bands: ScoreTable, max_share: float) -> Floats:
    """The effective accounts, the effective defaults and the cost of a grade from band i to before band j."""
    i, j = np.triu_indices(len(bands) + 1, 1)
    running = np.pad(np.vstack([bands.sums, bands.weight * bands.score]).cumsum(axis=1), ((0, 0), (1, 0)))
    totals = running[:, j] - running[:, i]
    pooled = ScoreTable(np.zeros(len(i)), totals[:-1])
    groups = groups_of(pooled, np.arange(len(i)))
    design_effect = ScoreTable(bands.score, bands.sums).efficiency() / bands.efficiency()
    share, mean = pooled.weight / bands.total, np.clip(totals[-1] / pooled.weight, 0, 1)
    log_loss = -share * (xlogy(mean, mean) + xlog1py(1 - mean, -mean))
    cost = log_loss + _EXCESS_COST * np.maximum(share - max_share, 0)
    found = np.full((3, len(bands) + 1, len(bands) + 1), np.inf)
    found[:, i, j] = groups.size / design_effect, groups.events / design_effect, cost
    return found


def _round_bounds(table: ScoreTable, starts: Integers, max_share: float, level: float) -> list[float]:
    """The bounds between grades that begin at `starts`, each in the fewest digits that keep the grades as sound.

    So slight a move hardly changes what repeated obligors are worth, which is slow to find, so that is held.
    """
    largest = np.maximum(np.add.reduceat(table.weight, starts), max_share * table.total) * (1 + 1e-12)
    rows = ScoreTable(table.score, table.sums)
    worth = groups_of(table, starts).size / groups_of(rows, starts).size

    def is_sound(moved: Integers) -> bool:
        if (np.diff(moved, append=len(table)) <= 0).any():
            return False
        groups = groups_of(rows, moved)
        differ = neighbours_z(groups.size * worth, groups.events * worth) > -ndtri(level)
        return bool(differ.all() and (np.add.reduceat(table.weight, moved) <= largest).all())

    bounds, moved = [], starts.copy()
    for grade, start in enumerate(starts[1:], 1):
        below, above = table.score[start - 1 : start + 1]
        middle = math.sqrt(below * above) or above / 2
        for digits in range(2, 18):
            bound = float(f"{middle:.{digits}g}")
            moved[grade] = np.searchsorted(table.score, bound * (1 + 1e-12), side="right")
            if bound < 1 and (moved[grade] == start or is_sound(moved)):
                break
        bounds.append(bound)
    return bounds
