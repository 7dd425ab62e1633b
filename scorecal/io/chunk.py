"""What is asked of a source, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scorecal.core.labels import Labels


@dataclass(frozen=True)
class Field:
    """A column and the way to read it. One column may be asked for in several ways.

    With `percent` the column is in percent units, so "3.5%" is 3.5; otherwise it is 0.035.
    `codes` are words that may stand in a number column; `codes[i]` is read as `word_code(i)`.
    `advice` says what to do about any other text there, which it may quote as {cell}.
    """

    name: str
    kind: Literal["number", "label", "date", "id"]
    percent: bool = False
    codes: tuple[str, ...] = ()
    advice: str = "Correct or empty the cell."


@dataclass(frozen=True)
class Coded:
    """A computed column whose row i holds `values[codes[i]]`. Columns that share `codes` are written faster."""

    codes: NDArray[np.integer[Any]]
    values: NDArray[np.float64] | Labels


@dataclass
class Chunk:
    """Consecutive rows of a source, with at least one row. Its arrays may be read-only.

    An empty cell is NaN, "", NaT or 0. A month, quarter or year is its first day. An id is a hash of
    its `label_text`. `place(i)` names row i as the user sees it; it is slow, and meant for errors.
    `periods` has the months that each date spans, 0 for a day, and lacks a field whose dates are all days.
    """

    size: int
    place: Callable[[int], str]
    numbers: dict[Field, NDArray[np.float64]]
    labels: dict[Field, Labels]
    dates: dict[Field, NDArray[np.datetime64]]
    ids: dict[Field, NDArray[np.uint64]]
    periods: dict[Field, NDArray[np.int8]] = field(default_factory=dict)

    def part(self, rows: slice) -> "Chunk":
        """Some consecutive rows, which share this chunk's memory."""
        kept = range(self.size)[rows]

        def sliced(columns: dict[Field, Any]) -> dict[Field, Any]:
            return {name: values[rows] for name, values in columns.items()}

        labels = {name: column.take(rows) for name, column in self.labels.items()}
        others = sliced(self.dates), sliced(self.ids), sliced(self.periods)
        return Chunk(len(kept), lambda row: self.place(kept[row]), sliced(self.numbers), labels, *others)
