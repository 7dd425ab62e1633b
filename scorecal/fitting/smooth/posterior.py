"""The posterior over all candidates, in closed form.

One flexible curve on each axis is fitted exactly. Around it the log-likelihood is nearly quadratic, and
there every candidate is a linear model with normal priors, whose fit and evidence need no iteration.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.fitting.smooth.binning import Binning
from scorecal.fitting.smooth.candidates import (
    JUMP_SPREAD,
    LEVEL_SPREAD,
    ROUGHNESS,
    SLOPE_MEANS,
    SLOPE_SHARES,
    SLOPE_SPREADS,
    Candidates,
)

# The prior standard deviations of a pilot curve's slope and first waves.
_PILOT_SLOPE, _PILOT_ROUGHNESS = 2.0, 0.8
_PILOT_WAVES = 8
# Where the quadratic misses the log-likelihood of an axis's curve by more than this, it is taken afresh.
_MISS = 0.5
# The quadratic is taken afresh at most this often.
_PASSES = 6
# An axis this far behind the best in log evidence has no say.
_HOPELESS = 7.0


@dataclass(frozen=True, eq=False)
class Posterior:
    """The candidates' probabilities, and the log-odds at the knots given the axis and the roughness.

    Attributes:
        shares: By axis, roughness and shape.
        curves: The mean log-odds, by axis, roughness and knot.
        covariances: Their covariance, which includes the doubt about the shape.
    """

    shares: Floats
    curves: Floats
    covariances: Floats


def pilots(binning: Binning, candidates: Candidates, bad: Floats, good: Floats) -> Floats:
    """The log-odds at the knots of one moderate spline on each axis."""
    rises = [_PILOT_SLOPE * candidates.axes[:, None], _PILOT_ROUGHNESS * candidates.waves[:, :_PILOT_WAVES]]
    level = np.full((len(candidates.axes), 1, len(binning.knots)), LEVEL_SPREAD)
    jumps = np.tile(JUMP_SPREAD * binning.steps[binning.jump_gaps], (len(level), 1, 1))
    basis = np.concatenate([level, np.concatenate(rises, axis=1) @ binning.steps, jumps], axis=1)
    mode, _ = posterior_mode(basis @ binning.spread.T, bad, good)
    return (mode[:, None] @ basis)[:, 0]


def posterior_mode(
    design: Floats, bad: Floats, good: Floats, start: Floats | None = None
) -> tuple[Floats, Floats]:
    """Logistic regressions with standard normal priors, by Newton's method.

    `design` is by model, term and band, with the level first. Each model gets its mode, and the curvature there.
    """
    rows, identity = bad + good, np.eye(design.shape[1])

    def climb(mode: Floats) -> tuple[Floats, Floats]:
        log_odds = (mode[:, None] @ design)[:, 0]
        return _log_likelihood(log_odds, bad, rows) - (mode**2).sum(axis=1) / 2, expit(log_odds)

    flat = identity[[0] * len(design)] * np.log(bad.sum() / good.sum()) / LEVEL_SPREAD
    mode = flat if start is None else start
    log_density, pds = climb(mode)
    for _ in range(100):
        expected = rows * pds
        curvature = (design * (expected * (1 - pds))[:, None]) @ design.transpose(0, 2, 1) + identity
        gradient = design @ (bad - expected)[..., None] - mode[..., None]
        step = np.linalg.solve(curvature, gradient)[..., 0]
        if (step * gradient[..., 0]).sum(axis=1).max() < _MISS / 10:
            break
        reached, pds = climb(mode + step)
        for _ in range(60):
            if not (fell := reached < log_density - 1e-6).any():
                break
            step[fell] /= 4
            reached, pds = climb(mode + step)
        mode, log_density = mode + step, reached
    return mode, curvature


def posterior(
    binning: Binning, candidates: Candidates, bad: Floats, good: Floats, around: Floats
) -> Posterior:
    """Start from the quadratic `around` a curve on each axis, and move it until it holds where it matters."""
    rows = bad + good
    for _ in range(_PASSES):
        log_odds = around @ binning.spread.T
        pds = expit(log_odds)
        residual, information = bad - rows * pds, rows * pds * expit(-log_odds)
        curvature = (binning.spread.T * information[:, None]) @ binning.spread
        pull = (residual + information * log_odds) @ binning.spread
        log_density = _log_likelihood(log_odds, bad, rows)
        at_zero = log_density - (log_odds * (residual + information * log_odds / 2)).sum(axis=1)
        evidence, within = _linear_models(binning, candidates, curvature, pull)
        evidence += at_zero[:, None]

        by_axis = np.logaddexp.reduce(evidence, axis=1)
        move = (np.exp(evidence - by_axis[:, None])[:, None] @ within.curves)[:, 0] - around
        gap = move @ binning.spread.T
        quadratic = log_density + (gap * (residual - information * gap / 2)).sum(axis=1)
        miss = np.abs(_log_likelihood(log_odds + gap, bad, rows) - quadratic)
        if not ((miss > _MISS) & (by_axis + miss > by_axis.max() - _HOPELESS)).any():
            break
        # Newton's step overshoots where it raises a rare outcome's odds, so it is trusted only so far.
        reach = np.where(move * around > 0, np.inf, np.maximum(np.abs(around) - 12, 1.5))
        around = around + np.clip(move, -reach, reach)
    shares = np.exp(evidence - evidence.max())
    return Posterior(within.shares * (shares / shares.sum())[..., None], within.curves, within.covariances)


def _linear_models(
    binning: Binning, candidates: Candidates, curvature: Floats, pull: Floats
) -> tuple[Floats, Posterior]:
    """For each axis and roughness, ln(prior · evidence) and the posterior given those two.

    The log-likelihood of the log-odds η at the knots is taken as pull·η − ½ ηᵀ·curvature·η. Every candidate
    has the level, with a flat prior, and the jumps. The other terms are made independent of these.
    """
    rises = np.diff(np.eye(pull.shape[1]), axis=0)[binning.jump_gaps]
    curvature = curvature + rises.T @ rises / JUMP_SPREAD**2
    shared = np.vstack([np.ones(pull.shape[1]), binning.steps[binning.jump_gaps]])
    precision = shared @ curvature @ shared.T
    shared_covariance = shared.T @ np.linalg.inv(precision) @ shared
    level = (shared_covariance @ pull[..., None])[..., 0]
    steps = binning.steps - binning.steps @ curvature @ shared_covariance

    # Waves are turned so as to be independent of each other, and then one division serves each roughness.
    waves = candidates.waves @ steps
    known, turn = np.linalg.eigh(waves @ curvature @ _flipped(waves))
    waves = _flipped(turn) @ waves
    widening = 1 + ROUGHNESS[:, None] ** 2 * np.maximum(known, 0)[:, None]
    wave_variance = ROUGHNESS[:, None] ** 2 / widening
    wave_pull = _flipped(waves @ pull[..., None])
    wave_mean = wave_variance * wave_pull
    evidence = ((level * pull).sum(axis=1) - np.linalg.slogdet(precision)[1])[:, None] / 2
    evidence = evidence + (wave_mean * wave_pull - np.log(widening)).sum(axis=2) / 2

    # What the data say of each shape's slope, once the waves have taken their part.
    shapes = candidates.shapes @ (candidates.axes[..., None] * steps) / candidates.spreads[..., None]
    pressed = shapes @ curvature
    overlap = pressed @ _flipped(waves)
    information = np.einsum("ask,ask->as", pressed, shapes)[:, None] - wave_variance @ _flipped(overlap**2)
    slope_pull = _flipped(shapes @ pull[..., None]) - wave_mean @ _flipped(overlap)
    by_shape, shares, slope, square = _slopes(np.maximum(information, 0), slope_pull, candidates.prior)

    # Given its slope, a shape adds to the waves' own fit what they do not take back.
    kept = np.eye(pull.shape[1]) - (curvature @ _flipped(waves))[:, None] @ (
        wave_variance[..., None] * waves[:, None]
    )
    mean = (shares * slope) @ shapes
    spread = _flipped(shapes)[:, None] @ ((shares * square)[..., None] * shapes[:, None])
    spread -= mean[..., None] * mean[:, :, None]
    curves = level[:, None] + wave_mean @ waves + (mean[:, :, None] @ kept)[:, :, 0]
    covariances = _flipped(kept) @ spread @ kept + _flipped(waves)[:, None] @ (
        wave_variance[..., None] * waves[:, None]
    )
    return evidence + by_shape, Posterior(shares, curves, covariances + shared_covariance[:, None])


def _slopes(information: Floats, pull: Floats, prior: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """ln Σ prior · evidence over the shapes, their shares of it, and the mean and mean square of their slopes."""
    share, mean, spread = (part[:, None, None, None] for part in (SLOPE_SHARES, SLOPE_MEANS, SLOPE_SPREADS))
    variance = 1 / (information + spread**-2)
    pull = pull + mean / spread**2
    slope = pull * variance
    log_density = (pull * slope - (mean / spread) ** 2) / 2
    top = log_density.max(axis=(0, 3))
    parts = (
        np.exp(np.maximum(log_density - top[..., None], -200)) * np.sqrt(variance) * (share / spread * prior)
    )
    shares = parts.sum(axis=0)
    total = shares.sum(axis=2)
    first, second = ((parts * moment).sum(axis=0) / shares for moment in (slope, slope**2 + variance))
    return top + np.log(total), shares / total[..., None], first, second


def _log_likelihood(log_odds: Floats, bad: Floats, rows: Floats) -> Floats:
    return log_odds @ bad - np.logaddexp(0, log_odds) @ rows


def _flipped(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)
