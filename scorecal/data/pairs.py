"""The rows that a challenger shares with the card that it would replace, with both scores side by side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorecal.core.arrays import Floats, Integers
from scorecal.core.labels import Labels
from scorecal.data.cells import Cells, lone_last
from scorecal.data.rounding import Scores
from scorecal.data.row_status import Entries
from scorecal.data.segments import SegmentNumbers, with_segments
from scorecal.data.strata import Strata

_BUFFER = 1 << 21
_KEYS = ("stratum", "score0", "segment0", "score1", "segment1")

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Pair:
    """Two cells with the same entries: entry i of each is the same rows. So they are also folded alike."""

    old: Cells
    new: Cells


class PairTally:
    """Sums by stratum and both cards' scores and segments. It grows with the distinct pairs of scores."""

    def __init__(self, scores: Sequence[Scores], numbers: Sequence[SegmentNumbers | None]) -> None:
        self._scores, self._numbers = scores, numbers
        self._waiting: list[Columns] = []
        self._held: Columns = {}
        self._limit = _BUFFER

    def add(self, entries: Entries, sides: Sequence[tuple[Floats, Integers | None]]) -> None:
        """Take in some rows. `sides` has the score and segment of each entry, on the old card and on the new."""
        columns: Columns = {"stratum": entries.stratum, **entries.sums}
        columns.pop("exposure", None)
        for side, (score, segment) in enumerate(sides):
            columns[f"score{side}"] = score
            if segment is not None:
                columns[f"segment{side}"] = segment
        if entries.obligor is not None:
            columns["obligor"] = entries.obligor
        self._waiting.append(columns)
        if sum(len(part["stratum"]) for part in self._waiting) > _BUFFER:
            self._hold()
            if entries.obligor is None and len(self._held["stratum"]) > self._limit:
                self._pool()
                self._limit = max(_BUFFER, 4 * len(self._held["stratum"]))

    def finish(self, strata: Strata, rank: Integers, hashes: NDArray[np.uint64] | None) -> Pair:
        """The two cards' cells.

        `rank` gives each stratum's place in `strata`, and `hashes` the id of each obligor.
        """
        self._hold()
        rows, names, first_lone = self._held, {}, None
        rows["stratum"] = rank.astype(np.min_scalar_type(len(rank)))[rows["stratum"]]
        for side, numbers in enumerate(self._numbers):
            if numbers:
                found = numbers.by_name(rows[f"segment{side}"])
                rows[f"segment{side}"], names[side] = found.codes, found.values
        if hashes is None:
            self._pool()
        else:
            rows["obligor"], hashes, first_lone = lone_last(rows["obligor"], hashes)
            _reorder(rows, np.argsort(rows["stratum"], kind="stable"))
            rows.setdefault("count", np.ones(len(rows["stratum"])))
        self._held = {}
        sizes = np.bincount(rows["stratum"], minlength=len(strata))
        starts = np.cumsum(sizes) - sizes
        sums = {name: column for name, column in rows.items() if name in ("count", "weight", "squares")}
        sides = []
        for side, scores in enumerate(self._scores):
            position = rows[f"score{side}"]
            cells = Cells(
                strata,
                scores.values,
                starts,
                sizes,
                position,
                sums,
                rows.get("obligor"),
                hashes,
                first_lone=first_lone,
            )
            if side in names:
                cells = with_segments(cells, Labels(rows[f"segment{side}"], names[side]))
            sides.append(cells)
        return Pair(*sides)

    def _hold(self) -> None:
        """Put the waiting rows with the others, each score as its position among its card's."""
        waiting, self._waiting, held = self._waiting, [], self._held
        if not waiting:
            return
        if "count" in held and "count" not in waiting[0]:
            held["count"] = np.append(held["count"], np.ones(sum(len(part["stratum"]) for part in waiting)))
        for name in list(waiting[0]):
            column = np.concatenate([part.pop(name) for part in waiting])
            if name.startswith("score"):
                column, moved = self._scores[int(name[-1])].add(column)
                if name in held:
                    held[name] = moved.astype(np.int32)[held[name]]
            held[name] = np.concatenate([held[name], column]) if name in held else column

    def _pool(self) -> None:
        rows = self._held
        names = [name for name in _KEYS if name in rows]
        if not len(rows["stratum"]):
            rows.setdefault("count", np.empty(0))
            return
        widths = [int(rows[name].max()) + 1 for name in names]
        if math.prod(widths) < 1 << 63:  # One number sorts many times faster than several.
            key = np.zeros(len(rows["stratum"]), dtype=np.int64)
            for name, width in zip(names, widths, strict=True):
                key *= width
                key += rows[name]
            order = np.argsort(key)
            del key
        else:
            order = np.lexsort([rows[name] for name in reversed(names)])
        _reorder(rows, order)
        begins = np.zeros(len(order), dtype=bool)
        begins[0] = True
        for name in names:
            begins[1:] |= rows[name][1:] != rows[name][:-1]
        starts = np.flatnonzero(begins)
        for name, column in rows.items():
            rows[name] = column[starts] if name in names else np.add.reduceat(column, starts)
        if "count" not in rows:
            rows["count"] = np.diff(starts, append=len(begins)).astype(float)


def _reorder(rows: Columns, order: Integers) -> None:
    """One column at a time, so that there are never two copies of all."""
    for name, column in rows.items():
        rows[name] = column[order]
