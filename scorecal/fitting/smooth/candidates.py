"""The curves that the smooth method considers, and how likely each is before the data are seen.

A candidate is an axis, a shape and a roughness. Its log-odds rise along the axis at a slope that the shape
scales by rank, and the roughness lets that slope wander. The prior shares were chosen on the development
curves of `benchmarks.accuracy`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.fitting.smooth.binning import Binning

# The overall slope, in log-odds per standard deviation, has a prior of two normal parts. The first spans
# AUCs of about 0.55 to 0.9, and matters with a few dozen defaults. The second leaves any other to the data.
SLOPE_SHARES, SLOPE_MEANS, SLOPE_SPREADS = np.array([[0.85, 0.15], [1.1, 1.0], [0.45, 2.5]])
# The slope wanders as a sum of cosines with amplitudes roughness / k. That is a random walk, which is the
# prior of a cubic smoothing spline.
ROUGHNESS = np.array([0.0, 0.15, 0.5, 1.5])
_WAVES = np.arange(1, 33)[:, None]
# The slope wanders between these normal scores of the rank.
_WAVY = (-3.0, 3.5)
# The prior standard deviation of a spline's level, which is so wide as to say nothing.
LEVEL_SPREAD = 30.0
# The prior standard deviation of a jump's height in log-odds. It keeps a jump from no defaults at all finite.
JUMP_SPREAD = 2.0

# The score itself, the normal score of its rank, and the score with its tails drawn in.
_AXIS_SHARES = np.array([0.46, 0.46, 0.08])
_LINE_SHARES = np.array([0.5, 0.3, 0.35])
# A line is often exactly right, and any other shape is seldom more than close.
_ROUGHNESS_OF_LINES = np.array([0.83, 0.09, 0.06, 0.02])
_ROUGHNESS_OF_OTHERS = np.array([0.28, 0.53, 0.16, 0.03])
# The position of Platt's line by axis, roughness and shape.
PLATT = (0, 0, 0)

# The shapes are tabulated at normal scores this far apart.
_STEP = 0.02
_RANKS = np.arange(-6.1, 6.1, _STEP)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Rises of the log-odds from knot to knot. A shape's rises on an axis are the product of the two.

    Attributes:
        axes: By axis and gap.
        shapes: By shape and gap.
        spreads: By axis and shape, the standard deviation of the log-odds that this product gives.
        waves: By axis, wave and gap, at a roughness of 1.
        prior: By axis, roughness and shape.
    """

    axes: Floats
    shapes: Floats
    spreads: Floats
    waves: Floats
    prior: Floats

    def on_ranks(self) -> "Candidates":
        return Candidates(self.axes[1:2], self.shapes, self.spreads[1:2], self.waves[1:2], self.prior[1:2])


def candidates_of(binning: Binning) -> Candidates:
    normal = binning.normal[binning.knots]
    ranks, plain = np.diff(normal), np.diff(binning.axis[binning.knots])
    # Platt holds exact 0 and 1 at their neighbours. Here they are set apart, by their ranks.
    gaps = np.where(plain > 0, plain, ranks)
    score = np.append(0, np.cumsum(gaps))
    axes = np.array([gaps, ranks, np.diff(np.arcsinh((score - np.interp(0, normal, score)) / 0.7))])

    heights, prior = _tabulated()
    part, row = np.modf((normal - _RANKS[0]) / _STEP)
    below, above = heights[row.astype(np.intp)], heights[row.astype(np.intp) + 1]
    shapes = np.diff((below + part[:, None] * (above - below)).T) / ranks
    spreads = _spreads(axes, shapes, binning)
    axes, spreads = axes / spreads[:, :1], spreads / spreads[:, :1]
    waves = np.cos(_WAVES * _phase(normal[1:] - ranks / 2)) / _WAVES
    return Candidates(axes, shapes, spreads, axes[:, None] * waves, prior)


def spline_terms(binning: Binning) -> Floats:
    """By term and band, the spline that a jump must beat: a level, lines in the rank and the score, and waves.

    It is as rough as any candidate, so that a mere bend does not pass for a jump.
    """
    first = _WAVES[: len(_WAVES) // 2]
    # These are the integrals of the slope's cosines. The line in the score is cut off before wild ones.
    waves = np.sin(first * _phase(binning.normal)) / first**2 * np.ptp(_WAVY) / np.pi
    level = np.full(len(binning.bands), LEVEL_SPREAD)
    return np.vstack([level, binning.normal, np.clip(binning.axis, -6, 6), ROUGHNESS[-1] * waves])


def _phase(normal: Floats) -> Floats:
    return np.interp(normal, _WAVY, [0, np.pi])


def _slopes(z: Floats) -> list[tuple[float, list[Floats]]]:
    """Each kind of shape: its prior share, and its relative slopes by the normal score z of the rank."""

    def over(low: float, high: float, step: float) -> Floats:
        return z - np.arange(low, high + step / 2, step)[:, None]

    def bump(distance: Floats) -> Floats:
        return 4 * expit(2 * distance) * expit(-2 * distance)

    return [
        # A slope that steadily grows, or fades.
        (
            0.19,
            [
                np.exp(np.outer([side * 0.15, side * 0.3, side * 0.45, side * 0.6], np.clip(z, -3, 3)))
                for side in (1, -1)
            ],
        ),
        # A floor under the PDs, a ceiling over them, and both.
        (0.19, [0.005 + expit(turn * over(-1, 1.4, 0.4)) for turn in (1.3, 2.2, 3.5)]),
        (0.07, [0.005 + expit(-turn * over(0.2, 2.6, 0.4)) for turn in (1.3, 2.2, 3.5)]),
        (
            0.06,
            [
                0.002 + expit(2.2 * over(-0.6, 0.6, 0.6)) * expit(2.2 * (width - over(-0.6, 0.6, 0.6)))
                for width in (1.2, 2, 2.8)
            ],
        ),
        # A kink, past which the slope is this many times as steep.
        (
            0.13,
            [
                1 + (ratio - 1) * expit(over(-1, 2, 0.25) / 0.06)
                for ratio in (0.18, 0.32, 0.55, 1.8, 3.1, 5.5)
            ],
        ),
        # An S, and an inverted S.
        (0.07, [(1 + (bend * over(-0.5, 1, 0.5)) ** 2) ** -1.5 for bend in (0.3, 0.5, 0.8)]),
        (0.13, [1 + bend * np.minimum(over(-0.5, 1, 0.5) ** 2, 12) for bend in (0.15, 0.45)]),
        # A sharp step, a soft one, and a plateau.
        (0.045, [1 + height / 0.16 * bump(over(-0.8, 2.2, 0.2) / 0.08) for height in (0.6, 1.6, 4)]),
        (0.045, [1 + height / 0.5 * bump(over(-0.8, 2.2, 0.3) / 0.25) for height in (0.6, 1.6)]),
        (0.07, [1 - 0.85 * bump(over(-0.5, 1.9, 0.4) / 0.55)]),
    ]


@cache
def _tabulated() -> tuple[Floats, Floats]:
    """The height of the line and of each other shape at `_RANKS`, and the prior share of each candidate."""
    kinds = [(share, np.vstack(slopes)) for share, slopes in _slopes(_RANKS - _STEP / 2)]
    slopes = np.vstack([np.ones(len(_RANKS)), *(slopes for _, slopes in kinds)])
    shares = np.concatenate([np.full(len(slopes), share / len(slopes)) for share, slopes in kinds])
    lines = np.multiply.outer(_AXIS_SHARES * _LINE_SHARES, _ROUGHNESS_OF_LINES[:, None])
    others = np.multiply.outer(_AXIS_SHARES * (1 - _LINE_SHARES), np.outer(_ROUGHNESS_OF_OTHERS, shares))
    return np.cumsum(slopes.T.copy(), axis=0) * _STEP, np.concatenate([lines, others], axis=2)


def _spreads(axes: Floats, shapes: Floats, binning: Binning) -> Floats:
    """Standard deviations over the rows, with the outer 0.6% held so that no wild score counts."""
    normal = binning.normal[binning.knots]
    within = axes * (np.diff(np.clip(normal, -2.5, 2.5)) / np.diff(normal) + 1e-12)
    # The small addition keeps the spread above 0 when one score has nearly all the weight.
    share = binning.bands.weight @ binning.spread / binning.bands.total + 1e-6
    share /= share.sum()
    steps = binning.steps - (binning.steps @ share)[:, None]
    values = shapes @ (within[..., None] * steps)
    return np.sqrt(values**2 @ share)
