"""Columns of segments: numbering their labels, and cells that tell segments apart at each score."""

from dataclasses import replace

import numpy as np

from scorecal.core.arrays import Integers
from scorecal.core.errors import ScorecalError
from scorecal.core.labels import Labels, label_key
from scorecal.data.cells import Cells

MOST_SEGMENTS = 100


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


def with_segments(cells: Cells, segment: Labels) -> Cells:
    """Cells with a position for each score and segment, given each entry's segment. The entries stay in place."""
    size = len(segment.values)
    pair = cells.position.astype(np.int64) * size + segment.codes
    filled = np.zeros(len(cells.score) * size, dtype=bool)
    filled[pair] = True
    pairs = np.flatnonzero(filled)
    return replace(
        cells,
        score=cells.score[pairs // size],
        position=(np.cumsum(filled, dtype=np.int32) - 1)[pair],
        segment=Labels(pairs % size, segment.values),
    )


def by_data_segment(cells: Cells, names: list[str]) -> Cells:
    """Cells as they would be if the card's `by` were the `segment` of the data."""
    order = np.argsort(cells.starts)
    return with_segments(cells, Labels(np.repeat(cells.strata.segment[order], cells.sizes[order]), names))
