"""From checked rows to a score table, by the fastest route that the scores allow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorecal.table import Floats, Integers, Mask, Obligors, ScoreTable, blocks, distinct, run_starts

_WIDEST_COUNTED_RANGE = 1 << 13


def tabulate(
    score: NDArray[Any],
    default: NDArray[Any],
    weight: Floats | None = None,
    count: Floats | None = None,
    obligor: Integers | None = None,
) -> ScoreTable:
    """`default` is a mask of the rows or, with `count`, their number of defaults."""
    if weight is None and count is None and obligor is None:
        return _by_counting(score, default) or _by_sorting(score, default)
    return accumulate(*distinct(score), default, weight, count, obligor)


def accumulate(
    values: Floats,
    position: Integers,
    default: NDArray[Any],
    weight: Floats | None,
    count: Floats | None,
    obligor: Integers | None,
) -> ScoreTable:
    """The table of rows whose scores are `values[position]`. Rows that weigh nothing change nothing."""
    bad = default.astype(float)
    good = (1.0 if count is None else count) - bad
    columns = [bad, good]
    if weight is not None:
        bad, good, present = bad * weight, good * weight, weight > 0
        columns = [bad, good, bad * weight, good * weight, columns[0] * present, columns[1] * present]
    sums = np.array([np.bincount(position, column, len(values)) for column in columns], dtype=float)
    table = ScoreTable(values, sums, None if obligor is None else Obligors(obligor, position, bad, good))
    return without_empty_rows(table)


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
    ordered = np.sort(score).astype(float, copy=False)
    scored = len(ordered)
    if scored and np.isnan(ordered[-1]):
        scored = int(np.searchsorted(ordered, np.nan))
    values, rows = ordered, np.ones(1)
    if scored < len(ordered) or (ordered[1:] == ordered[:-1]).any():
        starts = run_starts(ordered[: scored + 1])
        values, rows = ordered[starts], np.diff(starts, append=len(ordered))
    sums = np.zeros((2, len(values)))
    np.add.at(sums[0], np.searchsorted(values, np.sort(score[default])), 1.0)
    np.subtract(rows, sums[0], out=sums[1])
    return ScoreTable(values, sums)
