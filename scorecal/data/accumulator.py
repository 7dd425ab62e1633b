"""Adding up a stream of rows by stratum and score, in memory that does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorecal.core.arrays import Floats, Integers, Mask, run_starts
from scorecal.core.labels import Labels
from scorecal.data.cells import Cells, lone_last
from scorecal.data.rounding import Scores
from scorecal.data.row_status import Entries
from scorecal.data.segments import MOST_SEGMENTS, SegmentNumbers, with_segments
from scorecal.data.strata import Strata

_BUFFER = 1 << 21
_SCORE_BITS = 32
_SCORE_MASK = (1 << _SCORE_BITS) - 1


class KeptRows:
    """The rows of a portfolio in which obligors repeat.

    Where obligors repeat, rows are not summed but kept, for clustered errors. All cards share one order.

    It is by status, outcome and month, so that most choices of strata are one stretch of each outcome.
    `rank` gives each stratum's place in `strata`, and `hashes` the id of each obligor.
    """

    def __init__(
        self, parts: Sequence[Entries], strata: Strata, rank: Integers, hashes: NDArray[np.uint64]
    ) -> None:
        self._strata = strata
        self._place = np.argsort(np.lexsort((strata.bad, strata.status)))
        place = self._place[rank].astype(np.min_scalar_type(len(rank)))
        group = np.concatenate([place[part.stratum] for part in parts])
        self._order = np.argsort(group, kind="stable")
        self._group = group[self._order]
        obligor = np.concatenate([part.obligor for part in parts if part.obligor is not None])
        obligor, self._hashes, self._first_lone = lone_last(obligor, hashes)
        self._obligor = obligor[self._order]
        self._sums = {
            name: np.concatenate([p.sums[name] for p in parts])[self._order] for name in parts[0].sums
        }
        if "count" not in self._sums:
            self._sums["count"] = np.ones(len(group))

    def cells(self, scores: Scores, score: Floats, own: Mask | None, segment: Labels | None) -> Cells:
        """A card's cells, from the scores and segments of its `own` rows or of all."""
        kept: Mask | slice = slice(None)
        order: NDArray[np.integer[Any]] = self._order
        if own is not None:
            kept = own[self._order]
            order = (np.cumsum(own, dtype=np.int32) - 1)[self._order[kept]]
        position = scores.add(score)[0][order]
        edges = np.searchsorted(self._group[kept], np.arange(len(self._strata) + 1, dtype=self._group.dtype))
        starts, sizes = edges[:-1][self._place], np.diff(edges)[self._place]
        sums = {name: values[kept] for name, values in self._sums.items()}
        cells = Cells(
            self._strata,
            scores.values,
            starts,
            sizes,
            position,
            sums,
            self._obligor[kept],
            self._hashes,
            first_lone=self._first_lone,
        )
        return with_segments(cells, Labels(segment.codes[order], segment.values)) if segment else cells


class Accumulator:
    """Sums by a sorted key: the stratum's number in the high bits, the score's position in the low.

    With `segments`, each stratum has a number for every segment that there may be.
    """

    def __init__(self, scores: Scores, segments: SegmentNumbers | None = None) -> None:
        self._scores, self._segments = scores, segments
        self._width = MOST_SEGMENTS if segments else 1
        self._keys: Integers = np.empty(0, dtype=np.int64)
        self._sums: dict[str, Floats] = {}
        self._waiting: list[tuple[Entries, Floats]] = []

    def add(self, entries: Entries, score: Floats, segment: Integers | None = None) -> None:
        if segment is not None:
            entries = replace(entries, stratum=entries.stratum.astype(np.int64) * self._width + segment)
        if len(score):
            self._waiting.append((entries, score))
        # Merging costs a pass over the keys, so a long tally takes more rows at a time.
        if sum(len(s) for _, s in self._waiting) > max(_BUFFER, len(self._keys) // 4):
            self._merge(*self._drain())

    def finish(self, strata: Strata, rank: Integers) -> Cells:
        """The card's cells. `rank` gives each stratum's place in `strata`."""
        if self._waiting:
            self._merge(*self._drain())
        edges = np.searchsorted(self._keys, np.arange(len(rank) + 1) * self._width << _SCORE_BITS)
        order = np.argsort(rank)
        position, sums = self._keys.astype(np.int32), self._sums or {"count": np.empty(0)}
        cells = Cells(strata, self._scores.values, edges[:-1][order], np.diff(edges)[order], position, sums)
        if self._segments:
            stratum, segment = np.divmod(self._keys >> _SCORE_BITS, self._width)
            cells = with_segments(cells, self._segments.by_name(segment))
            # Segments were numbered as they came, and the order of entries must not follow that of the rows.
            at = np.argsort(stratum << _SCORE_BITS | cells.position, kind="stable")
            cells = replace(cells, position=cells.position[at], sums={n: s[at] for n, s in sums.items()})
        self._keys, self._sums = self._keys[:0].copy(), {}
        return cells

    def _drain(self) -> tuple[Integers, dict[str, Floats]]:
        """The waiting rows, summed by key."""
        waiting, self._waiting = self._waiting, []
        position, moved = self._scores.add(np.concatenate([score for _, score in waiting]))
        self._move(moved)
        sums = {name: np.concatenate([e.sums[name] for e, _ in waiting]) for name in waiting[0][0].sums}
        width = len(self._scores.values)
        cells = (max(int(entries.stratum.max()) for entries, _ in waiting) + 1) * width
        # Short keys sort faster.
        keys: Integers = np.concatenate(
            [e.stratum for e, _ in waiting], dtype="int32" if cells < 1 << 31 else "int64"
        )
        keys *= width
        keys += position
        if cells <= len(keys):  # Each cell can have a slot, which beats sorting.
            rows = np.bincount(keys := keys.astype(np.intp))
            filled = np.flatnonzero(rows)
            sums = {name: np.bincount(keys, values)[filled] for name, values in sums.items()}
            keys, sums = filled, {"count": rows[filled].astype(float)} | sums
        elif sums:
            order = _ordering(keys, cells)
            keys, sums = _pooled(keys[order], {name: values[order] for name, values in sums.items()})
        else:
            keys.sort()
            keys, sums = _pooled(keys, sums)
        # From stratum · width + position to the stratum in the high bits.
        wide = np.multiply(keys // width, (1 << _SCORE_BITS) - width, dtype=np.int64)
        wide += keys
        return wide, sums

    def _move(self, positions: Integers) -> None:
        """Renumber the keys' scores. Rounding may have made one score of several."""
        if (shift := positions - np.arange(len(positions))).any():
            for start in range(0, len(self._keys), _BUFFER):
                part = self._keys[start : start + _BUFFER]
                part += shift[part & _SCORE_MASK]
            if (positions[1:] == positions[:-1]).any():
                self._keys, self._sums = _pooled(self._keys, self._sums)

    def _merge(self, keys: Integers, sums: dict[str, Floats]) -> None:
        if not len(self._keys):
            self._keys, self._sums = keys, sums
            return
        at = np.searchsorted(self._keys, keys)
        met = self._keys[np.minimum(at, len(self._keys) - 1)] == keys
        new = np.flatnonzero(~met)
        kept = np.ones(len(self._keys) + len(new), dtype=bool)
        kept[at[new] + np.arange(len(new))] = False
        for name, values in sums.items():
            self._sums[name][at[met]] += values[met]
            self._sums[name] = _interleaved(self._sums[name], values[new], kept)
        self._keys = _interleaved(self._keys, keys[new], kept)


def _ordering(keys: Integers, limit: int) -> Integers:
    """`argsort` of keys below the limit. If each has room for its row's number, a plain sort is far faster."""
    shift = len(keys).bit_length()
    if limit << shift >= 1 << 63:
        return np.argsort(keys)
    order = np.left_shift(keys, shift, dtype=np.int64)
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << shift) - 1
    return order


def _interleaved(old: np.ndarray, new: np.ndarray, is_old: np.ndarray) -> np.ndarray:
    merged = np.empty(len(is_old), dtype=old.dtype)
    merged[is_old], merged[~is_old] = old, new
    return merged


def _pooled(keys: Integers, sums: dict[str, Floats]) -> tuple[Integers, dict[str, Floats]]:
    starts = run_starts(keys)
    pooled = {name: np.add.reduceat(values, starts) for name, values in sums.items()}
    if "count" not in pooled:
        pooled["count"] = np.diff(starts, append=len(keys)).astype(float)
    return keys[starts], pooled
