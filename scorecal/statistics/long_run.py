"""The long-run average default rate, and the margin for its estimation error."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from scorecal.core.arguments import check_counts, check_defaults, check_paired, numbers, position_in
from scorecal.core.arrays import Floats, Integers
from scorecal.core.errors import ScorecalError


def long_run_average(obligors: ArrayLike, defaults: ArrayLike) -> float:
    """The arithmetic mean of yearly default rates (EBA/GL/2017/16), which is not the pooled rate.

    Args:
        obligors: The number of obligors at the start of each year.
        defaults: The defaults among them within that year.

    Returns:
        The long-run average default rate.

    Raises:
        ScorecalError: A year has no obligors, a count is not whole, or defaults exceed obligors.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.long_run_average([100, 400], [4, 4]), 4)
        0.025
    """
    check_paired(obligors=obligors, defaults=defaults)
    count = numbers(obligors, "obligors").astype(float)
    bad = numbers(defaults, "defaults").astype(float)
    check_counts(count, position_in("obligors"))
    check_defaults(bad, count, position_in("defaults"))
    if not len(count) or not count.all() or np.isnan(bad).any():
        raise ScorecalError("Each year needs at least one obligor, and its number of defaults.")
    return float(np.mean(bad / count))


def window_overlap(years: Sequence[tuple[Integers, Floats]], horizon: int) -> Floats:
    """The correlation that yearly rates owe to outcome windows that share months.

    Each year is given as its cohorts' months and weights. Two cohorts k months apart share
    1 − k/horizon of their windows. Years of one cohort each, a horizon apart, are uncorrelated.
    """
    months = np.concatenate([month for month, _ in years])
    shares = np.zeros((len(years), len(months)))
    start = 0
    for row, (month, weight) in zip(shares, years, strict=True):
        row[start : start + len(month)] = weight / weight.sum()
        start += len(month)
    covariance = shares @ np.maximum(1 - np.abs(months[:, None] - months) / horizon, 0) @ shares.T
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def long_run_margin(rates: Floats, confidence: float, correlation: Floats | None = None) -> float:
    """How far the one-sided t-bound for the mean of the yearly rates lies above that mean.

    With correlation R between T years, the mean's variance is σ²·ΣR/T², the sum of squared deviations
    has expectation σ²·tr(CR) for the centring matrix C, and its degrees of freedom are Satterthwaite's.
    """
    years = len(rates)
    if years < 2:
        return 0.0
    correlation = np.eye(years) if correlation is None else correlation
    centred = correlation - correlation.mean(axis=0)
    trace = float(np.trace(centred))
    variance = float(((rates - rates.mean()) ** 2).sum()) / trace * float(correlation.mean())
    return float(stdtrit(trace**2 / np.trace(centred @ centred), confidence)) * math.sqrt(variance)
