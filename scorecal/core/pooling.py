"""A table of very many distinct scores without sorting them, for a fit to one score.

The bulk of the rows are pooled on a fine grid, defaults and non-defaults apart, each at their mean score.
That keeps the sum of the defaults' scores, so a likelihood moves only by the square of a cell's width, and
Platt's line by about 1 part in a billion. The tails, where codes and outliers lie, stay exact, and so do
heavy ties.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from scorecal.core.arrays import Floats, Integers, Mask, blocks, repeats_often, sorted_runs
from scorecal.core.grouping import group_rows
from scorecal.core.isotonic import isotonic_regression
from scorecal.core.logistic import is_separated
from scorecal.core.table import ScoreTable

FEWEST_ROWS = 200_000
_FEWEST_CELLS = 1 << 15
_SAMPLE = 1 << 13
# Of the sample's distinct scores: how many lie beyond each end of the grid, and how many may share a cell.
_TAIL, _MOST_IN_A_CELL = 16, 24
# How much of the normal score of the rank a pooled cell may span. A band of the smooth curve spans 0.08.
_WIDEST_RANKS = 0.001
_BLOCK = 1 << 17


@dataclass(frozen=True)
class _Grid:
    """Cells of one width, on the logit of a score within 0 and `unit` or else on the score itself.

    The first cell and the last take all the scores beyond the others, and missing scores.
    """

    unit: float | None
    width: float
    first: int
    size: int

    def cells(self, score: Floats) -> Integers:
        position = _on_axis(score, self.unit) / self.width - self.first
        return np.fmin(np.fmax(position, 0, out=position), self.size - 1, out=position).astype(np.intp)


@dataclass(frozen=True)
class Pooling:
    """What a pooled table must keep exact.

    Attributes:
        codes: Special codes.
        unit: The top of a score that is declared a probability.
        steps: Whether isotonic regression must find the very steps that it would in all the rows.
    """

    codes: Collection[float] = ()
    unit: float | None = None
    steps: bool = False

    def table(self, score: NDArray[Any], default: Mask, weight: Floats | None) -> ScoreTable | None:
        """The pooled table of some rows.

        None where the scores are few, repeat, crowd into too few cells, or separate the outcomes.
        """
        if len(score) < FEWEST_ROWS or repeats_often(score):
            return None
        if weight is not None and not weight.all():
            return self.table(score[weight > 0], default[weight > 0], weight[weight > 0])
        score = score.astype(float, copy=False)
        if (grid := self._grid(score)) is None:
            return None
        cell, sums, means = _summed(grid, score, default, weight)
        exact = np.ones(grid.size, dtype=bool)
        exact[1:-1] = _is_heavy(sums[0, 1:-1] + sums[1, 1:-1])
        if self.steps:
            exact[1:-1] |= _may_hold_a_step(sums[0, 1:-1], sums[1, 1:-1])
        rows = np.flatnonzero(exact[cell])
        apart = group_rows(score[rows], default[rows], None if weight is None else weight[rows])
        # Each cell becomes two rows of the table, one for each outcome.
        outcomes = np.tile(np.eye(2), (len(sums) // 2, 1))
        sums = (sums[..., None] * outcomes[:, None]).reshape(len(sums), -1)
        kept = np.flatnonzero(np.repeat(~exact, 2) & ~np.isnan(means))
        keys = np.concatenate([means[kept], apart.score])
        order = np.argsort(keys, kind="stable")  # This kind is quick on two parts that are nearly in order.
        keys, sums = keys[order], np.hstack([sums.take(kept, axis=1), apart.sums]).take(order, axis=1)
        values, starts = sorted_runs(keys)
        table = ScoreTable(keys, sums)
        table = table if len(values) == len(keys) else table.pooled(starts, values)
        # A fit to separated outcomes turns on the few scores at the divide.
        scored = ~np.isnan(values) & ~np.isin(values, list(self.codes))
        return None if is_separated(table.take(scored)) else table

    def _grid(self, score: Floats) -> _Grid | None:
        # A code counts once among distinct scores, so it falls in a tail however many rows have it.
        sample = np.unique(score[:: len(score) // _SAMPLE])[_TAIL:-_TAIL]
        if len(sample) < _SAMPLE // 2:
            return None
        top = self.unit or 1.0
        unit = top if sample[0] > 0 and sample[-1] < top else None
        low, high = _on_axis(sample[[0, -1]], unit).tolist()
        if not 1e-9 * abs(high) < high - low < np.inf:
            return None
        # Widths are powers of two, so that the order of the rows hardly ever moves the grid.
        width = 2.0 ** int(np.floor(np.log2((high - low) / _FEWEST_CELLS)))
        grid = _Grid(unit, width, int(low // width), int((high - low) / width) + 2)
        codes = grid.cells(np.array(list(self.codes), dtype=float))
        if np.bincount(grid.cells(sample)).max() > _MOST_IN_A_CELL or (codes % (grid.size - 1)).any():
            return None
        return grid


def _on_axis(score: Floats, unit: float | None) -> NDArray[Any]:
    if unit is None:
        return score
    # Single precision is twice as quick, and only has to tell the cells apart.
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.log((score / (unit - score)).astype(np.float32))


def _summed(
    grid: _Grid, score: Floats, default: Mask, weight: Floats | None
) -> tuple[Integers, Floats, Floats]:
    """Each row's cell, the cells' sums as a table holds them, and the mean score by cell and outcome."""
    cell = np.empty(len(score), dtype=np.int32)
    totals = np.zeros((2 if weight is None else 4, 2 * grid.size))
    for block in blocks(len(score), _BLOCK):
        cell[block] = slot = grid.cells(score[block])
        slot *= 2
        slot += ~default[block]
        amounts = [None, score[block]]
        if weight is not None:
            amounts = [weight[block], weight[block] ** 2, None, weight[block] * score[block]]
        for total, amount in zip(totals, amounts, strict=True):
            total += np.bincount(slot, amount, len(total))
    sums = totals[:-1].reshape(-1, grid.size, 2).transpose(0, 2, 1).reshape(-1, grid.size)
    with np.errstate(invalid="ignore"):
        return cell, sums, totals[-1] / totals[0]


def _is_heavy(weight: Floats) -> Mask:
    """The cells that hold so much weight that, with their outcomes apart, they would pass for a step in risk."""
    below = np.append(0, np.cumsum(weight))
    return np.diff(ndtri(np.clip(below / below[-1], 1e-12, 1 - 1e-12))) > _WIDEST_RANKS


def _may_hold_a_step(bad: Floats, good: Floats) -> Mask:
    """The cells in which some order of the rows would end a step of an isotonic fit, rising or falling.

    Steps end where the defaults so far touch those that the fit expects. Within a cell they come nearest
    to it when the non-defaults are first.
    """
    found = np.zeros(len(bad), dtype=bool)
    for cells in (np.flatnonzero(bad + good), np.flatnonzero(bad + good)[::-1]):
        weight = bad[cells] + good[cells]
        rates = isotonic_regression(bad[cells] / weight, weights=weight).x
        lead = np.cumsum(bad[cells] - rates * weight)
        found[cells] |= lead - (1 - rates) * bad[cells] <= 1e-6 * weight.mean()
    return found
