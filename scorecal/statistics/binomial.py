"""Tests of default rates: one PD against one group, and two groups against each other.

N counts obligors and D defaults. Both may be fractional, as effective counts are. A small p-value is
always the adverse result: the plain functions test for a PD that is too low, and those that end in
`_high` for one that is too high. A group with no obligors gets NaN.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc, betainccinv, betaincinv, ndtr, ndtri

from scorecal.core.arguments import as_groups, share
from scorecal.core.arrays import Floats, Integers
from scorecal.statistics import one_factor

# The normal approximation needs this many defaults expected on each side.
_FEWEST_EXPECTED = 5


def jeffreys_p(obligors: ArrayLike, defaults: ArrayLike, pds: ArrayLike) -> Floats:
    """BetaCDF(PD; D + ½, N − D + ½). ECB, instructions for reporting validation results (2019)."""
    n, d, p = as_groups(obligors, defaults, pds=pds)
    return _where_observed(n, betainc(d + 0.5, n - d + 0.5, p))


def jeffreys_p_high(obligors: ArrayLike, defaults: ArrayLike, pds: ArrayLike) -> Floats:
    """One minus `jeffreys_p`, exact however small it is."""
    n, d, p = as_groups(obligors, defaults, pds=pds)
    return _where_observed(n, betaincc(d + 0.5, n - d + 0.5, p))


def jeffreys_interval(obligors: ArrayLike, defaults: ArrayLike, level: float = 0.95) -> tuple[Floats, Floats]:
    """Equal-tailed quantiles of Beta(D + ½, N − D + ½), as bounds for the default rate.

    The lower bound is 0 with no defaults, and the upper is 1 with nothing else, so that the interval
    holds the observed rate.
    """
    n, d = as_groups(obligors, defaults)
    tail = (1 - share(level, "level")) / 2
    lower = betaincinv(d + 0.5, n - d + 0.5, tail)
    upper = betainccinv(d + 0.5, n - d + 0.5, tail)
    rate = d / np.where(n > 0, n, 1)
    return _where_observed(n, np.minimum(lower, rate)), _where_observed(n, np.maximum(upper, rate))


def binomial_p(obligors: ArrayLike, defaults: ArrayLike, pds: ArrayLike, correlation: float = 0.0) -> Floats:
    """P(X ≥ D), at that asset correlation (BCBS Working Paper 14).

    For independent defaults it is BetaCDF(PD; D, N − D + 1). Otherwise that is averaged over the
    common factor: see `scorecal.statistics.one_factor`.
    """
    n, d, p = as_groups(obligors, defaults, pds=pds)
    return _where_observed(n, _tail(n, d, p, correlation, at_least=True))


def binomial_p_high(
    obligors: ArrayLike, defaults: ArrayLike, pds: ArrayLike, correlation: float = 0.0
) -> Floats:
    """P(X ≤ D), at that asset correlation: the other tail of `binomial_p`."""
    n, d, p = as_groups(obligors, defaults, pds=pds)
    return _where_observed(n, _tail(n, d, p, correlation, at_least=False))


def _tail(n: Floats, d: Floats, p: Floats, correlation: float, *, at_least: bool) -> Floats:
    """P(X ≥ D) or P(X ≤ D). The second is the first for the obligors who did not default."""
    correlation = share(correlation, "correlation", zero=True)
    events = d if at_least else n - d
    result = np.ones(n.shape)
    open_ = np.asarray(events > 0)
    a, b, p = events[open_], (n - d if at_least else d)[open_] + 1, p[open_]
    if correlation:
        result[open_] = one_factor.cdf(a, b, ndtri(p) if at_least else -ndtri(p), correlation)
        result[open_] = np.where((p == 0) | (p == 1), p if at_least else 1 - p, result[open_])
    else:
        result[open_] = betainc(a, b, p) if at_least else betaincc(b, a, p)
    return result


def _where_observed(n: Floats, values: Floats) -> Floats:
    return np.where(n > 0, values, np.nan)[()]


def two_rates_z(size: Floats, events: Floats, other_size: Floats, other_events: Floats) -> Floats:
    """z = (r₂ − r₁) / √(r̄(1 − r̄)(1/n₁ + 1/n₂)), with r̄ the pooled rate. It is NaN for too few defaults."""
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (events + other_events) / (size + other_size)
        z = (other_events / other_size - events / size) / np.sqrt(
            pooled * (1 - pooled) * (1 / size + 1 / other_size)
        )
    enough = np.minimum(size, other_size) * np.minimum(pooled, 1 - pooled) >= _FEWEST_EXPECTED
    return np.where(enough, z, np.nan)


def neighbours_z(size: Floats, events: Floats) -> Floats:
    return two_rates_z(size[:-1], events[:-1], size[1:], events[1:])


def merged_starts(size: Floats, events: Floats, level: float) -> Integers:
    """Where the groups begin once each defaults more than the last, at a one-sided `level`.

    The least distinct neighbours are merged first, and before them those with the fewest defaults to test.
    """
    starts = np.arange(len(size))
    while len(starts) > 1:
        sizes, defaults = np.add.reduceat(size, starts), np.add.reduceat(events, starts)
        thinness = 1 + 1 / (1 + defaults[:-1] + defaults[1:])
        p_values = np.where(np.isnan(z := neighbours_z(sizes, defaults)), thinness, ndtr(-z))
        if p_values.max() < level:
            break
        starts = np.delete(starts, p_values.argmax() + 1)
    return starts
