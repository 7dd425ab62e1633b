"""The number of defaults in the one-factor Gaussian model (BCBS Working Paper 14).

Given the common factor Y, obligors default independently at the rate Φ((c + √ρ·Y) / √(1 − ρ)), where
c = Φ⁻¹(PD). At least D of N default when that rate exceeds a Beta(D, N − D + 1) variable B. So every tail
probability is a value of the distribution function of

    W = √(1 − ρ)·Φ⁻¹(B) − √ρ·Y

and every confidence bound is one of its quantiles. These kernels take flat arrays of positive Beta
parameters and 0 < ρ < 1, and check nothing.
"""

import numpy as np
from scipy.special import betainc, betaincc, betaincinv, betaln, log_ndtr, ndtr, ndtri, ndtri_exp

from scorecal.core.arrays import Floats

# Panel edges as normal scores. Those of B lie closer, because a fraction of a default skews it sharply.
_FACTOR_EDGES = np.concatenate([[-38.0, -28, -21, -16], np.arange(-12, 13, 2), [16, 21, 28, 38]])
_BETA_EDGES = np.concatenate([[-12.0, -10, -8, -6], np.arange(-5, 6), [6, 8, 10, 12]])
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_UNDERFLOW = -36.0  # Φ of this is near the smallest float
_BLOCK = 512


def cdf(a: Floats, b: Floats, c: Floats, correlation: float) -> Floats:
    """P(W ≤ c) = ∫ BetaCDF(Φ((c + √ρ·y) / √(1 − ρ)); a, b) φ(y) dy.

    The Beta term steepens to a step as N grows, which defeats any fixed rule. Here the Gauss-Legendre
    panels end at quantiles of both Y and B, so that neither term changes much within a panel.
    """
    return _integral(a, b, c, correlation, _probit_quantile(a[:, None], b[:, None], _BETA_EDGES))


def quantile(a: Floats, b: Floats, level: float, correlation: float) -> Floats:
    """The c at which P(W ≤ c) = level, by false position on the probit scale, where W is nearly linear."""
    if level > 0.5:
        return -quantile(b, a, 1 - level, correlation)
    steps = _probit_quantile(a[:, None], b[:, None], _BETA_EDGES)

    def gap(c: Floats) -> Floats:
        return ndtri(np.clip(_integral(a, b, c, correlation, steps), 1e-300, 1 - 1e-16)) - ndtri(level)

    # A sum passes a limit only if one of its terms does, which brackets the root.
    older, newer = (
        np.sqrt(1 - correlation) * _probit_quantile(a, b, t) + np.sqrt(correlation) * t
        for t in ndtri(np.array([[level / 2], [(1 + level) / 2]]))
    )
    older_gap, newer_gap = gap(older), gap(newer)
    for _ in range(100):
        moving = (np.abs(newer_gap) > 1e-11) & (np.abs(newer - older) > 1e-14)
        if not moving.any():
            break
        c = newer - moving * newer_gap * (newer - older) / np.where(moving, newer_gap - older_gap, 1)
        c_gap = gap(c)
        crossed = c_gap * newer_gap < 0
        older = np.where(crossed, newer, older)
        older_gap = np.where(crossed, newer_gap, older_gap / 2)
        newer, newer_gap = c, c_gap
    return newer


def _integral(a: Floats, b: Floats, c: Floats, correlation: float, steps: Floats) -> Floats:
    common, own = np.sqrt(correlation), np.sqrt(1 - correlation)
    total = np.empty(len(c))
    for start in range(0, len(c), _BLOCK):
        rows = slice(start, start + _BLOCK)
        moving = np.clip((own * steps[rows] - c[rows, None]) / common, _FACTOR_EDGES[0], _FACTOR_EDGES[-1])
        edges = np.sort(np.hstack([moving, np.tile(_FACTOR_EDGES, (len(moving), 1))]))
        half = np.diff(edges)[..., None] / 2
        y = edges[:, :-1, None] + half * (1 + _NODES)
        z = (c[rows, None, None] + common * y) / own
        terms = _probit_cdf(a[rows, None, None], b[rows, None, None], z) * np.exp(-y * y / 2)
        total[rows] = (terms * half * _WEIGHTS).sum(axis=(1, 2))
    return np.minimum(total / np.sqrt(2 * np.pi), 1.0)


def _probit_cdf(a: Floats, b: Floats, z: Floats) -> Floats:
    """P(Φ⁻¹(B) ≤ z), worked from whichever of B and 1 − B is small, so that no digits are lost."""
    a, b, z = np.broadcast_arrays(a, b, z)
    upper = z > 0
    near, far, z = np.where(upper, b, a), np.where(upper, a, b), -np.abs(z)
    x = ndtr(z)
    tail = betainc(near, far, x)
    # With a fraction of a default, x^a is far from 0 long after x has underflowed.
    tiny = z < _UNDERFLOW
    tail[tiny] = np.exp(near[tiny] * log_ndtr(z[tiny]) - np.log(near[tiny]) - betaln(near[tiny], far[tiny]))
    result = np.where(upper, 1 - tail, tail)
    # betaincc is slow, so it serves only where the subtraction cancels.
    cancelled = upper & ~tiny & (result < 1e-4)
    result[cancelled] = betaincc(near[cancelled], far[cancelled], x[cancelled])
    return result


def _probit_quantile(a: Floats, b: Floats, t: Floats) -> Floats:
    """The quantile of Φ⁻¹(B) at the level Φ(t)."""
    upper = t > 0
    near, far, level = np.where(upper, b, a), np.where(upper, a, b), ndtr(-np.abs(t))
    # For a tiny quantile the first term of BetaCDF's series is enough, and betaincinv can give 0 or NaN.
    log_x = (np.log(level * near) + betaln(near, far)) / near
    tiny = log_x + np.log1p(far) < -20
    x = betaincinv(near, far, np.where(tiny, 0.0, level))
    z = np.where(tiny | np.isnan(x), ndtri_exp(np.minimum(log_x, -1e-16)), ndtri(np.minimum(x, 1 - 1e-16)))
    return np.where(upper, -z, z)
