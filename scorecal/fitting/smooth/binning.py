"""A table of any length cut down to what a smooth curve can see: about 100 bands and 35 knots.

Everything here rises with risk and is cut by rank, so that neither the direction of the score nor its
unit can change a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from scorecal.core.arrays import Floats, Integers
from scorecal.core.table import ScoreTable

# Bands and knots are evenly spaced in the normal score of the rank, so they are finest in the tails.
# Within a band the log-odds move by about 0.1, which makes the error of pooling about 0.0004.
_CUTS = ndtr(0.08 * (np.arange(-60, 60) + 0.5))
_KNOTS = np.concatenate([[-4.0, -3.5, -3.1], 0.2 * np.arange(-14, 15), [3.1, 3.5, 4.0]])
# Fewer rows than this beyond a knot would make the curve follow the gaps between single scores.
_TAIL_ROWS = 3
# Distances from the outer deciles, in units of the gap between them.
_WILD = np.pi * 1000.0 ** np.arange(1, 5)
# The normal score of the ninth decile.
_DECILE = 1.2816
# Further out than this many standard deviations, every curve has long reached a PD of 0 or 1.
_FARTHEST = 1e5


@dataclass(frozen=True, eq=False)
class Binning:
    """Bands, safest first, keyed by sign · score.

    `normal` is the normal score of each band's middle rank. `held` is its key, with an infinite one
    held at the nearest finite one. The curve may jump at each of the bands `jumps`, from the band before.
    """

    bands: ScoreTable
    normal: Floats
    held: Floats
    jumps: Integers

    @cached_property
    def axis(self) -> Floats:
        """`held`, centred and scaled by its deciles, so that a normal score would be standard."""
        low, middle, high = np.interp([-_DECILE, 0, _DECILE], self.normal, self.held)
        scale = (high - low) / (2 * _DECILE) or self.held[-1] - self.held[0]
        return np.clip(self.held - middle, -_FARTHEST * scale, _FARTHEST * scale) / scale

    @cached_property
    def knots(self) -> Integers:
        """The bands at which the curve may bend."""
        every = np.arange(len(self.bands))
        if len(every) <= len(_KNOTS):
            return every
        rows = self.bands.counts
        inside = np.minimum(np.cumsum(rows), np.cumsum(rows[::-1])[::-1]) - rows >= _TAIL_ROWS
        even = np.rint(np.interp(_KNOTS, self.normal, every)).astype(int)
        # The score before a wild one is a knot too, or its neighbours would share one PD.
        size = np.abs(self.held - np.interp(0, self.normal, self.held))
        beyond = np.maximum(np.append(size[1:], 0), np.append(0, size[:-1]))
        bulk = np.ptp(np.interp([-_DECILE, _DECILE], self.normal, self.held))
        before_gap = beyond / 10 > np.maximum(size, bulk)
        finite = every[np.isfinite(self.bands.score)]
        ends = [0, finite[0], finite[-1], every[-1]]
        return np.unique([*ends, *even[inside[even]], *every[before_gap], *self.jumps - 1, *self.jumps])

    @cached_property
    def spread(self) -> Floats:
        """The matrix that turns log-odds at the knots into log-odds at the bands."""
        rows = np.arange(len(self.bands))
        left = np.searchsorted(self.knots[1:-1], rows, side="right")
        low, high = self.held[self.knots[left]], self.held[self.knots[left + 1]]
        part = np.divide(self.held - low, high - low, out=np.zeros(len(rows)), where=high > low)
        part[-1] = 1
        matrix = np.zeros((len(rows), len(self.knots)))
        matrix[rows, left], matrix[rows, left + 1] = 1 - part, part
        return matrix

    @cached_property
    def steps(self) -> Floats:
        """The matrix that turns rises from knot to knot into log-odds, with 0 near the middle defaults."""
        steps = np.triu(np.ones((len(self.knots) - 1, len(self.knots))), 1)
        return steps - steps[:, [np.abs(self.normal[self.knots] - 0.5).argmin()]]

    @cached_property
    def jump_gaps(self) -> Integers:
        """The gaps between knots that hold a jump."""
        return np.searchsorted(self.knots, self.jumps) - 1


def binning_of(table: ScoreTable, sign: int, jumps: Sequence[int] = ()) -> Binning:
    """The curve may jump between each of the table's rows `jumps` and the row before it."""
    starts = _band_starts(table, np.array(jumps, dtype=np.intp))
    bands = table if len(starts) == len(table) else table.averaged(starts)
    at = np.searchsorted(starts, jumps)
    if sign < 0:
        bands, at = bands.reversed(), len(bands) - at
    # The slight ramp keeps ranks apart where a weight is lost in rounding.
    normal = np.clip(ndtri(np.minimum(_middles(bands), 1)), -6, 6) + 1e-9 * np.arange(len(bands))
    finite = bands.score[np.isfinite(bands.score)]
    # Of 0, 1 and a single other probability, only the order is known.
    held = np.clip(bands.score, finite[0], finite[-1]) if len(finite) > 1 else normal
    return Binning(bands, normal, held, at)


def _middles(table: ScoreTable) -> Floats:
    """The share of the weight that lies below the middle of each row."""
    middles = np.cumsum(table.weight)
    middles -= table.weight / 2
    middles /= table.total
    return middles


def _band_starts(table: ScoreTable, jumps: Integers) -> Integers:
    """The end scores, the finite ones next to infinite keys, and those beside a jump are bands of their own."""
    last = len(table) - 1
    if last < len(_KNOTS):
        return np.arange(len(table))
    low, high = np.isinf(table.score[[0, -1]]).tolist()
    cuts = np.searchsorted(_middles(table), _CUTS)
    # So is the last score before each of several wild distances, lest a band straddle a gulf.
    deciles = np.clip(cuts[np.searchsorted(_CUTS, [0.1, 0.9]) - [0, 1]], 1 + low, last - high)
    first, ninth = (table.score[deciles] + table.score[deciles - 1]) / 2
    wild = np.searchsorted(table.score, [first - _WILD * (ninth - first), ninth + _WILD * (ninth - first)])
    below, above = wild[0][wild[0] > 0], wild[1][wild[1] <= last]
    alone = np.concatenate([[0, low, last - high, last], below, above - 1, jumps - 1, jumps])
    starts = np.unique(np.concatenate([cuts, alone, alone + 1]))
    return starts[starts <= last]
