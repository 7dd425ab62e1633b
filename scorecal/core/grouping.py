"""From checked rows to a score table, by the fastest route that the scores allow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorecal.core.arrays import Floats, Integers, Mask, blocks, distinct, repeats_often, sorted_runs
from scorecal.core.obligors import Obligors
from scorecal.core.table import ScoreTable

_WIDEST_COUNTED_RANGE = 1 << 13


def group_rows(
    score: NDArray[Any],
    default: NDArray[Any],
    weight: Floats | None = None,
    count: Floats | None = None,
    obligor: Integers | None = None,
) -> ScoreTable:
    """The score table of some rows. `default` is a mask of the rows or, with `count`, their number of defaults."""
    if weight is None and count is None and obligor is None:
        return _by_counting(score, default) or _by_sorting(score, default)
    if repeats_often(score):
        values, position = distinct(score)
        rows = _row_sums(default, weight, count)
        sums = np.array([np.bincount(position, row, len(values)) for row in rows], dtype=float)
        obligors = None if obligor is None else Obligors.of(obligor, position, rows[0], rows[1], len(values))
        return without_empty_rows(ScoreTable(values, sums, obligors))
    order = np.argsort(score)
    score = score[order].astype(float, copy=False)
    rows = _row_sums(
        default[order], *(None if column is None else column[order] for column in (weight, count))
    )
    obligors = (
        None
        if obligor is None
        else Obligors.of(obligor[order], np.arange(len(order)), rows[0], rows[1], len(order))
    )
    values, starts = sorted_runs(score)
    table = ScoreTable(score, rows, obligors)
    return without_empty_rows(table if len(values) == len(score) else table.pooled(starts, values))


def _row_sums(default: NDArray[Any], weight: Floats | None, count: Floats | None) -> Floats:
    """What each row adds to a table's sums. Rows that weigh nothing add nothing."""
    rows = np.empty((2 if weight is None else 6, len(default)))
    rows[-2] = default
    np.subtract(1.0 if count is None else count, rows[-2], out=rows[-1])
    if weight is not None:
        np.multiply(rows[4:], weight, out=rows[:2])
        np.multiply(rows[:2], weight, out=rows[2:4])
        rows[4:, weight == 0] = 0
    return rows


def without_empty_rows(table: ScoreTable) -> ScoreTable:
    used = table.weight > 0
    return table if used.all() else table.take(used)


def _by_counting(score: NDArray[Any], default: Mask) -> ScoreTable | None:
    """Whole points in a modest range need no sort."""
    head = score[:32]
    if len(score) < 4096 or not (head == np.floor(head)).all():
        return None
    low, high = float(score.min()), float(score.max())
    if not (high - low < _WIDEST_COUNTED_RANGE and abs(low) < 2**52):
        return None
    counts = np.zeros(2 * (int(high) - int(low) + 1), dtype=np.intp)
    for block in blocks(len(score)):
        cell = score[block].astype(np.intp)
        if score.dtype.kind == "f" and (cell != score[block]).any():
            return None
        cell -= int(low)
        cell *= 2
        cell += default[block]
        counts += np.bincount(cell, minlength=len(counts))
    sums = np.array([counts[1::2], counts[::2]], dtype=float)
    return without_empty_rows(ScoreTable(np.arange(low, high + 1, dtype=float), sums))


def _by_sorting(score: NDArray[Any], default: Mask) -> ScoreTable:
    """Two plain sorts, of all scores and of the defaults' scores, are far faster than one argsort."""
    values = np.sort(score).astype(float, copy=False)
    rows: Any = 1.0
    if not (values[1:] > values[:-1]).all():
        values, starts = sorted_runs(values)
        rows = np.diff(starts, append=len(score))
    sums = np.zeros((2, len(values)))
    np.add.at(sums[0], np.searchsorted(values, np.sort(score[default])), 1.0)
    np.subtract(rows, sums[0], out=sums[1])
    return ScoreTable(values, sums)
