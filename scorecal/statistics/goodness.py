"""Tests of many PDs at once, across grades and years, and the allowance for the number of tests."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr

from scorecal.core.arguments import as_groups, as_rates, check_indexes, need_list, same_shape
from scorecal.core.arrays import Floats
from scorecal.core.facts import Printout
from scorecal.statistics.hypothesis import HypothesisTest, figure


@dataclass(frozen=True, repr=False)
class HosmerLemeshow(HypothesisTest):
    """A small `p_value` says that the PDs are wrong, in either direction. It is NaN when `df` is 0."""

    statistic: float
    df: int
    p_value: float

    name = "Hosmer-Lemeshow test"
    hypothesis = "every grade's PD is right"
    alternative = "some PDs are too low or too high"

    def _printout(self) -> Printout:
        return self._shown(
            f"chi-squared = {figure(self.statistic)}, on {self.df} degrees of freedom", self.p_value
        )


@dataclass(frozen=True, repr=False)
class NormalTest(HypothesisTest):
    """A small `p_value` says that the PDs are too low, and a small `p_value_high` too high."""

    z: float
    p_value: float
    p_value_high: float

    name = "Normal test"
    hypothesis = "the PDs are no lower than the default rates, over the years"
    alternative = "the PDs are too low"

    @property
    def statistic(self) -> float:
        return self.z

    def _printout(self) -> Printout:
        high = f"p = {figure(self.p_value_high)} for PDs that are too high"
        return self._shown(f"z = {figure(self.z)}", self.p_value, the_other_side=high)


def hosmer_lemeshow(
    obligors: ArrayLike, defaults: ArrayLike, pds: ArrayLike, *, fitted: bool = False
) -> HosmerLemeshow:
    """Σ (D − N·PD)² / (N·PD·(1 − PD)) over grades, against χ² (BCBS Working Paper 14).

    An empty grade is not counted. Nor is one with a PD of 0 or 1, unless its outcomes contradict that PD,
    which makes the statistic infinite.

    Args:
        obligors: The number of obligors in each grade.
        defaults: The defaults among them.
        pds: Each grade's PD.
        fitted: Whether the PDs were fitted to these same rows. PDs fixed in advance leave a degree of
            freedom for each grade, and fitted ones two fewer.

    Returns:
        The `statistic`, its `df`, and a `p_value` that is small when the PDs are wrong in either direction.

    Raises:
        ScorecalError: A count or PD is out of range, or the lists differ in length.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.hosmer_lemeshow([100, 100], [16, 20], [0.1, 0.2]).statistic, 2)
        4.0
    """
    n, d, p = as_groups(obligors, defaults, pds=pds)
    need_list(n, "obligors")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        terms = (d - n * p) ** 2 / (n * p * (1 - p))
    terms = terms[~np.isnan(terms)]
    statistic = float(terms.sum()) if terms.size else math.nan
    df = max(terms.size - (2 if fitted else 0), 0)
    return HosmerLemeshow(statistic, df, float(chdtrc(df, statistic)) if df else math.nan)


def normal_test(default_rates: ArrayLike, pds: ArrayLike) -> NormalTest:
    """z = Σe / (√T·sd(e)), with e = default rate − PD in each of T years (BCBS Working Paper 14).

    Args:
        default_rates: The default rate of each year. The years must not overlap.
        pds: The PD forecast for each year, or one for all.

    Returns:
        `z`, a `p_value` that is small when the PDs are too low, and `p_value_high` for too high. With one
        year, or the same error in every year, there is no spread to judge by and they are NaN.

    Raises:
        ScorecalError: A rate is not from 0 to 1, or the lists differ in length.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.normal_test([0.02, 0.03, 0.04], 0.02).z, 3)
        1.732
    """
    check_indexes(default_rates=default_rates, pds=pds)
    rates, p = same_shape(default_rates=as_rates(default_rates, "default_rates"), pds=as_rates(pds, "pds"))
    need_list(rates, "default_rates")
    errors = rates - p
    # 0.02 − 0.01 and 0.03 − 0.02 differ by rounding alone.
    if np.ptp(errors) <= 1e-14 * max(rates.max(), p.max()):
        return NormalTest(math.nan, math.nan, math.nan)
    z = float(errors.sum() / (np.sqrt(errors.size) * errors.std(ddof=1)))
    return NormalTest(z, float(ndtr(-z)), float(ndtr(z)))


def holm(p_values: Floats) -> Floats:
    """Holm's adjusted p-values. A NaN is no test, and stays NaN.

    statsmodels has this too, but importing it would add a fifth to the time of a small run.
    """
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
