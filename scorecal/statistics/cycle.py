"""PDs and the economic cycle in the one-factor Gaussian model (Vasicek)."""

from typing import Any, overload

import numpy as np
import pandas as pd
import scipy  # It loads scipy.optimize, which is slow, on first use.
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, owens_t

from scorecal.core.arguments import (
    SeriesLike,
    as_groups,
    need_list,
    per_row,
    probabilities,
    shaped_like,
    share,
)
from scorecal.core.arrays import Floats
from scorecal.core.errors import ScorecalError, UnsuitableError


def conditional_pds(pds: Floats, factor: Floats | float, correlation: Floats | float) -> Floats:
    return ndtr((ndtri(pds) - np.sqrt(correlation) * factor) / np.sqrt(1 - correlation))


@overload
def point_in_time(pds: float, factor: ArrayLike = -1.0, correlation: float = 0.03) -> float: ...
@overload
def point_in_time(pds: SeriesLike, factor: ArrayLike = -1.0, correlation: float = 0.03) -> "pd.Series": ...
@overload
def point_in_time(pds: ArrayLike, factor: ArrayLike = -1.0, correlation: float = 0.03) -> Floats: ...
def point_in_time(pds: ArrayLike, factor: ArrayLike = -1.0, correlation: float = 0.03) -> Any:
    """The PDs of one state of the economy, from through-the-cycle PDs.

        PD(z) = Φ((Φ⁻¹(PD) − √ρ·z) / √(1 − ρ))

    Their mean over all states is the through-the-cycle PD, so those of a median year lie a little below it.

    Args:
        pds: Through-the-cycle PDs.
        factor: The economy's state z, in standard deviations: one for all, or one for each PD. A bad year
            is below 0, and one year in six is worse than −1.
        correlation: The asset correlation ρ, from 0 to below 1.

    Returns:
        Point-in-time PDs, in the shape of `pds`.

    Raises:
        ScorecalError: A PD or the correlation is out of range, or a factor is missing.

    Examples:
        >>> import scorecal as sc
        >>> round(float(sc.point_in_time(0.02, factor=-1.0, correlation=0.03)), 4)
        0.0281
    """
    rho = share(correlation, "correlation", zero=True)
    return shaped_like(conditional_pds(probabilities(pds), per_row(factor, "factor", pds), rho), pds, "pd")


@overload
def through_the_cycle(pds: float, factor: ArrayLike = -1.0, correlation: float = 0.03) -> float: ...
@overload
def through_the_cycle(
    pds: SeriesLike, factor: ArrayLike = -1.0, correlation: float = 0.03
) -> "pd.Series": ...
@overload
def through_the_cycle(pds: ArrayLike, factor: ArrayLike = -1.0, correlation: float = 0.03) -> Floats: ...
def through_the_cycle(pds: ArrayLike, factor: ArrayLike = -1.0, correlation: float = 0.03) -> Any:
    """The inverse of `point_in_time`: Φ(√(1 − ρ)·Φ⁻¹(PD) + √ρ·z).

    Args:
        pds: Point-in-time PDs.
        factor: The state z of the economy in which they hold: one for all, or one for each PD. A bad year
            is below 0.
        correlation: The asset correlation ρ, from 0 to below 1.

    Returns:
        Through-the-cycle PDs, in the shape of `pds`.

    Raises:
        ScorecalError: A PD or the correlation is out of range, or a factor is missing.

    Examples:
        >>> import scorecal as sc
        >>> round(float(sc.through_the_cycle(0.0281, factor=-1.0, correlation=0.03)), 4)
        0.02
    """
    rho, z = share(correlation, "correlation", zero=True), per_row(factor, "factor", pds)
    return shaped_like(ndtr(np.sqrt(1 - rho) * ndtri(probabilities(pds)) + np.sqrt(rho) * z), pds, "pd")


def asset_correlation(obligors: ArrayLike, defaults: ArrayLike) -> float:
    """The asset correlation that the spread of yearly default rates implies, by the method of moments.

    With π = mean(D/N) and π₂ = mean(D(D − 1) / (N(N − 1))) over the years, it solves
    Φ₂(Φ⁻¹(π), Φ⁻¹(π); ρ) = π₂ (McNeil, Frey and Embrechts). A few years say little, and tend to give too
    low a figure. A change in the mix of obligors counts as correlation, so use one grade or a stable book.

    Args:
        obligors: The number of obligors at the start of each year.
        defaults: The defaults among them within that year.

    Returns:
        The correlation ρ. It is 0 where the rates vary no more than independent defaults would make them.

    Raises:
        ScorecalError: There is only one year, a year has under two obligors, or defaults exceed obligors.
        UnsuitableError: No year has both defaults and non-defaults.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.asset_correlation([2000] * 6, [30, 24, 71, 52, 33, 28]), 3)
        0.024
    """
    n, d = as_groups(obligors, defaults)
    need_list(n, "obligors")
    if len(n) < 2 or n.min() < 2:
        raise ScorecalError("An asset correlation needs two years or more, each with at least two obligors.")
    if not (d * (n - d)).any():
        raise UnsuitableError(
            "No year has both defaults and non-defaults, so no correlation can be measured."
        )
    single, joint = np.mean(d / n), np.mean(d * (d - 1) / (n * (n - 1)))

    def gap(rho: float) -> float:
        # Φ₂(c, c; ρ) = Φ(c) − 2·T(c, √((1 − ρ)/(1 + ρ))), where T is Owen's function.
        return single - 2 * owens_t(ndtri(single), np.sqrt((1 - rho) / (1 + rho))) - joint

    return 0.0 if gap(0) >= 0 else float(scipy.optimize.brentq(gap, 0, 1, xtol=1e-14))
