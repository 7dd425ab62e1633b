"""Rounding for scores with more distinct values than are worth keeping apart."""

import bisect
from collections.abc import Sequence

import numpy as np

from scorecal.core.arrays import Floats, Integers, blocks, distinct, repeats_often

# Past the first number of distinct scores they are rounded to at most the second, which bounds the memory.
MOST_EXACT = 1_000_000
MOST_ROUNDED = 1 << 16
# The widest ranges that are counted off instead of sorted. They move no PD.
_WIDEST_GRID = 1 << 22
_WIDEST_POINTS = 1 << 15


class Scores:
    """The sorted distinct scores of a card so far, rounded to `step` once there are too many."""

    def __init__(self, codes: Sequence[float] = (), *, may_round: bool = True) -> None:
        self.values: Floats = np.empty(0)
        self.step = 0.0
        self._codes, self._may_round = list(codes), may_round

    def add(self, score: Floats) -> tuple[Integers, Integers]:
        """The position among `values` of each new score, and that of each of the former values."""
        known, before, codes = self.values, self.step, self._codes
        if (
            self._may_round
            and not before
            and len(known) + len(score) > MOST_EXACT
            and not repeats_often(score)
        ):
            every = np.unique(np.concatenate([known, score[: MOST_EXACT + MOST_EXACT // 8]]))
            # A part of the scores gives a step that is fine enough to start from.
            if len(every) > MOST_EXACT:
                self.step = finest_step(every[:: max(2 * len(every) // (3 * MOST_ROUNDED), 1)], codes, 0.0)
        new, number = _distinct_rounded(score, self.step, codes) if self.step else _distinct(score)
        known = known if self.step == before else rounded(known, self.step, codes)
        values = np.union1d(known, new)
        if self._may_round and len(values) > (MOST_ROUNDED if self.step else MOST_EXACT):
            self.step = finest_step(values, codes, self.step)
            known, new = rounded(known, self.step, codes), rounded(new, self.step, codes)
            values = np.union1d(known, new)
        self.values = values
        return np.searchsorted(values, new).astype(np.int32)[number], np.searchsorted(values, known)


def _distinct(score: Floats) -> tuple[Floats, Integers]:
    """Scores, and each row's place among them. Whole points in a modest range are counted off, missing ones too."""
    low = np.fmin.reduce(score, initial=np.inf)
    high = np.fmax.reduce(score, initial=-np.inf)
    if not (0 <= high - low < _WIDEST_POINTS - 1 and low == np.floor(low) and abs(low) < 2**40):
        return distinct(score)
    number = np.empty(len(score), dtype=np.int16)
    filled = np.zeros(int(high - low) + 2, dtype=bool)
    for start in range(0, len(score), _WIDEST_POINTS):
        part = np.fmin(score[start : start + _WIDEST_POINTS], np.floor(high) + 1)
        whole = part.astype(np.intp)
        if (whole != part).any():
            return distinct(score)
        whole -= int(low)
        number[start : start + _WIDEST_POINTS], filled[whole] = whole, True
    values = np.append(low + np.arange(len(filled) - 1), np.nan)
    # A place that no row has takes the score of one that some row has.
    return np.where(filled, values, low), number


def _distinct_rounded(score: Floats, step: float, codes: Sequence[float]) -> tuple[Floats, Integers]:
    """Rounded scores, and each row's place among them. Probabilities are counted off by their cell."""
    inner = (score > 0) & (score < 1)
    cell = np.empty(len(score), dtype=np.int64)
    with np.errstate(invalid="ignore", divide="ignore"):
        for block in blocks(len(score)):
            cell[block] = _cell(score[block], step)
    low, high = (int(end(cell, where=inner, initial=cell[inner.argmax()])) for end in (np.min, np.max))
    if not inner.any() or high - low > _WIDEST_GRID:
        return distinct(rounded(score, step, codes))
    cell -= low
    others, number = distinct(rounded(score[~inner], step, codes))
    cell[~inner] = high - low + 1 + number
    filled = np.zeros(high - low + 1 + len(others), dtype=bool)
    filled[cell] = True
    middles = _middle(np.flatnonzero(filled[: high - low + 1]) + low, step)
    return np.concatenate([middles, others]), (np.cumsum(filled, dtype=np.int32) - 1)[cell]


def _cell(probability: Floats, step: float) -> Floats:
    return np.floor(np.log(probability / (1 - probability)) / step)


def _middle(cell: Floats | Integers, step: float) -> Floats:
    return 1 / (1 + np.exp(-(cell + 0.5) * step))


def rounded(score: Floats, step: float, codes: Sequence[float]) -> Floats:
    """Each score at the middle of its cell, on a grid of logits within (0, 1) and of points elsewhere.

    Steps are powers of two, so that grids nest: rounding finely and then coarsely equals rounding
    coarsely at once, and neither chunk size nor row order matters. Codes and whole numbers stay exact.
    """
    result = np.empty(len(score))
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for block in blocks(len(score)):
            part = score[block]
            inner = (part > 0) & (part < 1)
            if inner.any():
                result[block] = _middle(_cell(part, step), step)
            if not inner.all():
                exact = np.isin(part, codes) | (part == np.floor(part) if step < 1 else False)
                outer = np.where(exact, part, (np.floor(part / step) + 0.5) * step)
                np.copyto(result[block], outer, where=~inner)
    return result


def finest_step(values: Floats, codes: Sequence[float], above: float) -> float:
    """The smallest step, larger than `above`, at which sorted scores have few enough distinct values."""

    def is_enough(power: int) -> bool:
        cells = rounded(values, 2.0**power, codes)
        return bool(np.count_nonzero(cells[1:] != cells[:-1]) < MOST_ROUNDED)

    powers = range(int(np.log2(above)) + 1 if above else -40, 88)
    if above and is_enough(powers[0]):
        return 2.0 ** powers[0]
    return 2.0 ** powers[min(bisect.bisect_left(powers, True, key=is_enough), len(powers) - 1)]
