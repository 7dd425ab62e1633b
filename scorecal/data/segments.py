"""Columns of segments: numbering their labels, and cells that tell segments apart at each score."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scorecal.core.arrays import Integers, Mask
from scorecal.core.errors import ScorecalError
from scorecal.core.labels import Labels, label_key
from scorecal.data.cells import Cells
from scorecal.data.strata import Strata
from scorecal.io.chunk import Chunk, Field

MOST_SEGMENTS = 100
# The most combinations of the labels of several columns, which a stratum's ten bits can number.
MOST_COMBINATIONS = 1000


class SegmentNumbers:
    """Numbers labels in the order in which it meets them. `where` and `setting` are for the refusal of too many."""

    def __init__(self, where: str, setting: str) -> None:
        self._where, self._setting = where, setting
        self._names: dict[str, str] = {}

    def of(self, labels: Labels) -> Integers:
        for value in labels.counts():
            key = label_key(value)
            self._names[key] = min(self._names.get(key, value), value)
            if len(self._names) > MOST_SEGMENTS:
                raise ScorecalError(
                    f"{self._where}: there are more than {MOST_SEGMENTS} segments, the most that a report can "
                    f"show. Is it an id? Choose a coarser column for {self._setting}."
                )
        number = {key: position for position, key in enumerate(self._names)}
        return np.array([number.get(label_key(value), 0) for value in labels.values], np.int8)[labels.codes]

    def by_name(self, numbers: Integers) -> Labels:
        """The same segments numbered by name, so that row order does not matter."""
        order = sorted(self._names)
        place = np.array([order.index(key) for key in self._names] or [0])
        return Labels(place[numbers], [self._names[key] for key in order])


class SegmentColumns:
    """Numbers the combinations of the labels of the data's `segment` columns, in the order in which it meets them."""

    def __init__(self, columns: Sequence[str], source: str) -> None:
        self.fields, self._source = [Field(name, "label") for name in columns], source
        self._numbers = [SegmentNumbers(f'{source}, column "{name}"', "segment") for name in columns]
        self._met: dict[int, int] = {}

    def of(self, chunk: Chunk, rows: Mask | slice) -> Integers:
        combined: Any = 0
        for field, numbers in zip(self.fields, self._numbers, strict=True):
            combined = combined * MOST_SEGMENTS + numbers.of(chunk.labels[field].take(rows)).astype(np.int64)
        codes, found = pd.factorize(combined)
        numbered = [self._met.setdefault(key, len(self._met)) for key in found.tolist()]
        if len(self._met) > MOST_COMBINATIONS:
            raise ScorecalError(
                f"{self._source}: the columns of segment have more than {MOST_COMBINATIONS:,} combinations of "
                "labels. Choose fewer columns, or coarser ones."
            )
        return np.array(numbered, dtype=np.int16)[codes]

    def by_name(self, met: Integers) -> tuple[Integers, dict[str, Labels]]:
        """The same combinations numbered by their labels, so that row order does not matter, and those labels."""
        if not self._met:
            return met, {}
        parts = np.unravel_index(list(self._met), [MOST_SEGMENTS] * len(self.fields))
        labels = [numbers.by_name(part) for numbers, part in zip(self._numbers, parts, strict=True)]
        order = np.lexsort([one.codes for one in reversed(labels)])
        columns = {field.name: one.take(order) for field, one in zip(self.fields, labels, strict=True)}
        return np.argsort(order)[met], columns


def segment_strata(
    columns: Mapping[str, Labels], strata: Strata, *, named: bool = False
) -> dict[str, dict[str, Mask]]:
    """By column of segments, the strata of each label, which names its column if there are several, or if `named`."""
    return {
        column: {
            f"{column} = {label}" if named or len(columns) > 1 else label: labels.codes[strata.segment] == at
            for at, label in enumerate(labels.values)
        }
        for column, labels in columns.items()
    }


def with_segments(cells: Cells, segment: Labels) -> Cells:
    """Cells with a position for each score and segment, given each entry's segment. The entries stay in place."""
    size = len(segment.values)
    pair = cells.position.astype(np.int64) * size + segment.codes
    position: Integers
    if len(cells.score) * size > 4 * len(pair):  # Most pairs do not occur.
        pairs, position = np.unique(pair, return_inverse=True)
    else:
        filled = np.zeros(len(cells.score) * size, dtype=bool)
        filled[pair] = True
        pairs, position = np.flatnonzero(filled), (np.cumsum(filled, dtype=np.int32) - 1)[pair]
    return replace(
        cells,
        score=cells.score[pairs // size],
        position=position.astype(np.int32, copy=False),
        segment=Labels(pairs % size, segment.values),
    )


def by_data_segment(cells: Cells, labels: Labels) -> Cells:
    """Cells as they would be if the card's `by` were a `segment` of the data, with these labels."""
    order = np.argsort(cells.starts)
    return with_segments(cells, labels.take(np.repeat(cells.strata.segment[order], cells.sizes[order])))
