"""The rows that `where` under [data] keeps, and a tally of the outcomes of those that it drops."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from scorecal.config.rows import Range
from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.errors import label_listing
from scorecal.core.labels import Labels
from scorecal.io.chunk import Chunk, Field

_MOST_LABELS = 100


@dataclass
class Dropped:
    """Mature rows that fail one condition and no other: those with one `label` or, without one, outside a range."""

    column: str
    label: str | None
    rows: float = 0
    defaults: float = 0


class RowFilter:
    def __init__(self, where: Mapping[str, Range | list[str]]) -> None:
        self._conditions = {_field(name, condition): condition for name, condition in where.items()}
        self._seen: dict[str, set[str]] = {
            field.name: set() for field in self.fields if field.kind == "label"
        }
        self._dropped: dict[tuple[str, str | None], Dropped] = {}

    @property
    def fields(self) -> list[Field]:
        return list(self._conditions)

    @property
    def dropped(self) -> list[Dropped]:
        return list(self._dropped.values())

    @property
    def labels_seen(self) -> str:
        return " ".join(f'Column "{name}" has {label_listing(seen)}.' for name, seen in self._seen.items())

    def keeps(self, chunk: Chunk) -> Mask:
        return np.logical_and.reduce([self._holds(chunk, field) for field in self.fields])

    def note(self, chunk: Chunk, row: Integers | slice, mature: Floats, bad: Mask) -> None:
        """Count the dropped rows of a chunk and their defaults.

        `row` picks the entries' rows, which count `mature` accounts each.
        """
        fails = np.array([~self._holds(chunk, field)[row] for field in self.fields])
        for field, accounts in zip(self.fields, mature * fails * (fails.sum(axis=0) == 1), strict=True):
            is_range = field.kind != "label"
            labels = (
                Labels(np.zeros(len(bad), dtype=int), [""]) if is_range else chunk.labels[field].take(row)
            )
            if not is_range and len(self._seen[field.name]) < _MOST_LABELS:
                self._seen[field.name].update(labels.values[:_MOST_LABELS])
            defaults = labels.counts(accounts * bad)
            for value, rows in labels.counts(accounts).most_common(_MOST_LABELS):
                key = field.name, None if is_range else value
                found = self._dropped.setdefault(key, Dropped(*key))
                found.rows += rows
                found.defaults += defaults[value]

    def _holds(self, chunk: Chunk, field: Field) -> Mask:
        """An empty cell lies in no range."""
        condition = self._conditions[field]
        if not isinstance(condition, Range):
            return chunk.labels[field].is_among(condition)
        values = chunk.dates[field] if condition.is_dated else chunk.numbers[field]
        holds = np.ones(chunk.size, dtype=bool)
        for limit, is_within in ((condition.low, np.greater_equal), (condition.high, np.less_equal)):
            if isinstance(limit, float):  # A 4-byte float holds 0.7 as a number a little off it.
                holds &= is_within(values, limit) | (values == float(np.float32(limit)))
            elif limit is not None:
                holds &= is_within(values, np.datetime64(limit))
        return holds


def _field(name: str, condition: Range | list[str]) -> Field:
    if not isinstance(condition, Range):
        return Field(name, "label")
    return Field(name, "date" if condition.is_dated else "number")
