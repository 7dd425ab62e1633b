"""PDs for grades with few defaults or none: the public functions, and the same as fitting methods.

Grades run best first, and counts may be fractional.
"""

import warnings

import numpy as np
import scipy  # It loads scipy.optimize, which is slow, on first use.
from numpy.typing import ArrayLike
from scipy.special import betaincinv, expit, logit, ndtr, ndtri

from scorecal.core.arguments import as_groups, as_numbers, need_list, share
from scorecal.core.arrays import Floats
from scorecal.core.curve import LOG_ODDS_LIMIT, Curve
from scorecal.core.errors import ScorecalError, ScorecalWarning, UnsuitableError
from scorecal.core.table import ScoreTable, held
from scorecal.core.wording import phrase
from scorecal.fitting.shape import Shape
from scorecal.statistics import one_factor

# An accuracy ratio that needs a steeper curve than this is out of reach.
_STEEPEST = 64.0
# A score with more distinct values than a rating scale is cut into bands first.
_MOST_GRADES = 50
_PRUDENT_BANDS = 10


def most_prudent(
    obligors: ArrayLike,
    defaults: ArrayLike,
    confidence: float = 0.9,
    correlation: float = 0.0,
    *,
    target: float | None = None,
) -> Floats:
    """The most prudent estimate of each grade's PD (Pluto and Tasche 2011), best grade first.

    Each grade is pooled with all worse grades into N* obligors and D* defaults. Its PD is the upper
    confidence bound at which P(X ≤ D*) = 1 − confidence, at that asset correlation. For independent
    defaults that is BetaQuantile(confidence; D* + 1, N* − D*). It is 1 where the pool holds no
    non-default. With a `target`, one factor scales the bounds to that mean PD.

    The bounds need not rise from grade to grade, and a warning says when they do not.

    Args:
        obligors: The number of obligors in each grade, best grade first.
        defaults: The defaults among them.
        confidence: The one-sided level of the bounds.
        correlation: The asset correlation, from 0 to below 1.
        target: A mean PD to scale the bounds to. They are then no longer bounds.

    Returns:
        A PD for each grade.

    Raises:
        ScorecalError: A count is negative, defaults exceed obligors, or a rate is out of range.
        UnsuitableError: Scaling to `target` takes a PD above 1.

    Examples:
        >>> import scorecal as sc
        >>> sc.most_prudent([100, 400, 300], [0, 0, 0], confidence=0.9).round(4).tolist()
        [0.0029, 0.0033, 0.0076]
    """
    pds = prudent_bounds(obligors, defaults, confidence, correlation, target=target)
    falls = np.flatnonzero(pds[1:] < pds[:-1] * (1 - 1e-9))
    if falls.size:
        first = falls[0]
        warnings.warn(
            f"The most prudent PDs are not monotone: grade {first + 2} of {len(pds)} gets "
            f"{100 * pds[first + 1]:.3g}%, below the {100 * pds[first]:.3g}% of the better grade before it. "
            "Check that the best grade comes first, or merge those grades, or raise the confidence.",
            ScorecalWarning,
            stacklevel=2,
        )
    return pds


def prudent_bounds(
    obligors: ArrayLike,
    defaults: ArrayLike,
    confidence: float = 0.9,
    correlation: float = 0.0,
    *,
    target: float | None = None,
) -> Floats:
    """`most_prudent` without the warning, for a caller that reports the order of the bounds itself."""
    n, d = _grades(obligors, defaults)
    confidence = share(confidence, "confidence")
    correlation = share(correlation, "correlation", zero=True)
    bad, good = np.cumsum(d[::-1])[::-1], np.cumsum((n - d)[::-1])[::-1]
    pds, bounded = np.ones(len(n)), good > 0
    a, b = bad[bounded] + 1, good[bounded]
    if correlation:
        pds[bounded] = ndtr(one_factor.quantile(a, b, confidence, correlation))
    else:
        pds[bounded] = betaincinv(a, b, confidence)
    if target is None:
        return pds
    factor = share(target, "target") / np.average(pds, weights=n)
    if factor * pds.max() > 1:
        raise UnsuitableError(
            f"Scaling the most prudent PDs to a mean of {target:.3g} takes grade {pds.argmax() + 1} to a PD "
            f"of {factor * pds.max():.3g}. Lower the target, or merge that grade with its neighbour.",
            reason="out_of_reach",
        )
    return factor * pds


def quasi_moment_matching(
    obligors: ArrayLike,
    defaults: ArrayLike,
    *,
    target: float | None = None,
    accuracy_ratio: float | None = None,
) -> Floats:
    """The PD curve that has a given mean and accuracy ratio (Tasche 2013), best grade first.

        PD(x) = 1 / (1 + exp(α + β·Φ⁻¹(F(x))))

    F(x) is the share of non-defaults in worse grades plus half the share in grade x. Grades beyond the last
    non-default at either end, where F is 0 or 1, are placed half an obligor from that end.

    Args:
        obligors: The number of obligors in each grade, best grade first.
        defaults: The defaults among them. Give 0 for a portfolio whose outcomes are not yet known.
        target: The mean PD. By default it is the default rate.
        accuracy_ratio: The curve's accuracy ratio. By default it is that of the outcomes.

    Returns:
        A PD for each grade.

    Raises:
        ScorecalError: A count is negative, defaults exceed obligors, or a rate is out of range.
        UnsuitableError: There are no defaults to take a missing moment from, or no curve reaches the ratio.

    Examples:
        >>> import scorecal as sc
        >>> pds = sc.quasi_moment_matching([100, 100, 100], 0, target=0.01, accuracy_ratio=0.4)
        >>> round(float(pds.mean()), 6)
        0.01
    """
    n, d = _grades(obligors, defaults)
    if not (n - d).any():
        raise UnsuitableError(
            "Every obligor defaulted, so the grades cannot be placed. Check the outcomes.",
            reason="no_defaults",
        )
    if not d.any() and (target is None or accuracy_ratio is None):
        raise UnsuitableError(
            "There are no defaults to measure a default rate or an accuracy ratio on. "
            "Give both target and accuracy_ratio, or use most_prudent.",
            reason="no_defaults",
        )
    mean = float(d.sum() / n.sum()) if target is None else share(target, "target")
    ratio = _own_ratio(n, d) if accuracy_ratio is None else share(accuracy_ratio, "accuracy_ratio", zero=True)
    mix, x = n / n.sum(), _positions(n - d)

    def curve(beta: float) -> Floats:
        # At these two ends every PD lies on one side of the mean.
        low, high = -logit(mean) - beta * x.max() - 1, -logit(mean) - beta * x.min() + 1
        slope = beta * x
        alpha = scipy.optimize.brentq(
            lambda a: np.log((mix * expit(-a - slope)).sum() / mean), low, high, xtol=1e-13
        )
        return expit(-alpha - slope)

    def reached(beta: float) -> float:
        pds = curve(beta)
        return grade_accuracy_ratio(mix * pds, mix * (1 - pds))

    if ratio <= 1e-12:
        return np.full(len(n), mean)
    beta = 2.0
    # The margin keeps out a ratio that only an infinitely steep curve attains.
    while (most := reached(beta)) < ratio + 1e-9:
        if beta >= _STEEPEST:
            raise UnsuitableError(
                f"An accuracy ratio of {ratio:.4g} is out of reach: on these grades, a curve with a mean PD "
                f"of {mean:.4g} stays below {most:.4g}. Give a lower accuracy_ratio, or use most_prudent.",
                reason="out_of_reach",
            )
        beta *= 2
    return curve(scipy.optimize.brentq(lambda b: reached(b) - ratio, 0, beta, xtol=1e-12))


def grade_accuracy_ratio(bad: Floats, good: Floats) -> float:
    """2·AUC − 1 for the weights of defaults and non-defaults in each grade. Ties count a half."""
    return float(1 - 2 * (bad * _share_worse(good)).sum() / bad.sum())


def _share_worse(good: Floats) -> Floats:
    return (np.cumsum(good[::-1])[::-1] - good / 2) / good.sum()


def _positions(good: Floats) -> Floats:
    """Φ⁻¹(F) for each grade, from the nearer end so that a share near 1 keeps its digits."""
    worse, better = _share_worse(good), _share_worse(good[::-1])[::-1]
    tail = np.minimum(worse, better)
    least = min(0.5 / good.sum(), tail[tail > 0].min() / 2)
    return np.sign(better - worse) * ndtri(np.maximum(tail, least))


def _own_ratio(n: Floats, d: Floats) -> float:
    ratio = grade_accuracy_ratio(d, n - d)
    if ratio < -1e-12:
        raise UnsuitableError(
            f"The accuracy ratio is {ratio:.3g}: the better grades default more than the worse ones. "
            "Put the best grade first, or give accuracy_ratio.",
            reason="direction",
        )
    return ratio


def _grades(obligors: ArrayLike, defaults: ArrayLike) -> tuple[Floats, Floats]:
    need_list(as_numbers(obligors, "obligors"), "obligors")
    n, d = as_groups(obligors, defaults)
    if not n.any():
        raise ScorecalError("Every grade is empty. Give the number of obligors in each grade.")
    return n, d


def fit_most_prudent(
    table: ScoreTable, sign: int, *, confidence: float = 0.9, correlation: float = 0.0
) -> Shape:
    grades, obligors, defaults = _as_grades(table, sign, _PRUDENT_BANDS)
    bounds = prudent_bounds(obligors, defaults, confidence, correlation)
    pds = np.maximum.accumulate(bounds)
    why = phrase("fit.most_prudent", confidence=confidence, correlation=correlation)
    cautions = (phrase("fit.bounds_raised"),) if (pds > bounds).any() else ()
    return Shape("most_prudent", _curve(grades, pds, sign), None, why, cautions=cautions)


def fit_quasi_moments(
    table: ScoreTable, sign: int, *, accuracy_ratio: float | None = None, target: float | None = None
) -> Shape:
    if not table.rate and not (accuracy_ratio and target):
        raise UnsuitableError(
            "There are no defaults to take the moments from. Give the card an accuracy_ratio and a target "
            'rate, or use method = "most_prudent".',
            reason="no_defaults",
        )
    grades, obligors, defaults = _as_grades(table, sign, _MOST_GRADES)
    pds = quasi_moment_matching(obligors, defaults, target=target, accuracy_ratio=accuracy_ratio)
    why = (
        phrase("fit.quasi_moments_declared", ratio=accuracy_ratio)
        if accuracy_ratio
        else phrase("fit.quasi_moments")
    )
    return Shape("quasi_moment_matching", _curve(grades, pds, sign), None, why)


def _as_grades(table: ScoreTable, sign: int, bands: int) -> tuple[Floats, Floats, Floats]:
    """Scores in rising order, and their effective obligors and defaults, best grade first."""
    table = held(table)
    efficiency = table.efficiency()
    table = table if len(table) <= _MOST_GRADES else table.banded(bands)
    return table.score, (table.weight * efficiency)[::sign], (table.bad * efficiency)[::sign]


def _curve(grades: Floats, pds: Floats, sign: int) -> Curve:
    return Curve(grades, np.clip(logit(pds), -LOG_ODDS_LIMIT, LOG_ODDS_LIMIT)[::sign], extends=False)
