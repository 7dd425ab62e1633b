"""A file whose columns are added to the chunks of another by key: a left join, held in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scorecal.core.arrays import Integers, Mask
from scorecal.core.errors import ScorecalError, listing
from scorecal.core.labels import Labels, label_key
from scorecal.io.chunk import Chunk, Field
from scorecal.io.columns import as_text
from scorecal.io.header import locate
from scorecal.io.ids import combined
from scorecal.io.reader import Reader
from scorecal.io.source import Source

MOST_JOINED_ROWS = 20_000_000


class JoinedFile:
    """Of the `wanted` fields, it reads those that it has as its `fields`. `matched` marks its rows that were met."""

    def __init__(self, source: Source, on: Sequence[str], wanted: Sequence[Field]) -> None:
        self.source, self.keys = source, [Field(name, "id") for name in on]
        self.reader = next(source.readers(on))
        header = set(map(label_key, self.reader.header)) - set(map(label_key, on))
        self.fields = [field for field in wanted if label_key(field.name) in header]
        chunks, size = [], 0
        for chunk in source.chunks([*self.keys, *self.fields]):
            if (size := size + chunk.size) > MOST_JOINED_ROWS:
                raise ScorecalError(
                    f"{source.name} has more than {MOST_JOINED_ROWS:,} rows, the most that can be joined. Join it in "
                    "your database, or make it the data and join the smaller file."
                )
            chunks.append(chunk)
        self._rows = _with_empty_row(chunks)
        self.matched = np.zeros(size, dtype=bool)
        self._latest = np.empty(0, dtype=np.intp)
        self._cells: dict[str, pa.Array] = {}
        key = combined([self._rows.ids[field] for field in self.keys])
        # An empty key matches nothing, so it leads to the empty row like any other that is not found.
        self._positions = np.append(np.flatnonzero(key), size)
        self._index = pd.Index(key[key != 0])
        if not self._index.is_unique:
            repeats = self._positions[:-1][self._index.duplicated()]
            first, again = (self._rows.place(row) for row in np.flatnonzero(key == key[repeats[0]])[:2])
            raise ScorecalError(
                f"{first} and {again} have the same {listing(on)} ({len(repeats):,} such repeats in all). A joined "
                "file needs at most one row for each key. Keep one, such as the first default, or join on more columns."
            )

    @property
    def rows(self) -> Chunk:
        return self._rows.part(slice(len(self.matched)))

    def check_apart(self, reader: Reader) -> None:
        """Refuse a column that is wanted and that the data have too."""
        header = set(map(label_key, reader.header))
        if both := [field.name for field in self.fields if label_key(field.name) in header]:
            raise ScorecalError(
                f'{reader.name} and {self.source.name} both have a column "{both[0]}", so it is not clear which is '
                "meant. Rename one, or add it to the join's  on."
            )

    def add_to(self, chunk: Chunk) -> Mask:
        """Give the chunk this file's columns, which are empty in the rows without a match. Returns those rows."""
        rows = self._positions[self._index.get_indexer(combined([chunk.ids[field] for field in self.keys]))]
        self._latest = rows
        is_unmatched = rows == len(self.matched)
        self.matched[rows[~is_unmatched]] = True
        for kind in ("numbers", "labels", "dates", "ids", "periods"):
            columns = getattr(self._rows, kind)
            getattr(chunk, kind).update(
                {field: _taken(columns[field], rows) for field in self.fields if field in columns}
            )
        return is_unmatched

    def cells(self, name: str, rows: Integers) -> pa.Array:
        """Any of this file's columns as text, for some rows of the chunk that it was last added to."""
        if name not in self._cells:
            parts = []
            for reader, batch, _ in self.source.scan(
                self.keys, also=lambda one: [locate(name, one.header, one.name)]
            ):
                parts.append(as_text(batch.columns[locate(name, reader.header, reader.name)]))
            self._cells[name] = pa.concat_arrays([*parts, pa.nulls(1, pa.string())])
        return self._cells[name].take(self._latest[rows])


def _taken(column: Any, rows: Integers) -> Any:
    return column.take(rows) if isinstance(column, Labels) else column[rows]


def _with_empty_row(chunks: list[Chunk]) -> Chunk:
    """All the chunks as one, followed by a row of empty cells."""
    first = chunks[0]
    starts = np.cumsum([0, *(one.size for one in chunks)])
    places = [one.place for one in chunks]

    def place(row: int) -> str:
        at = int(np.searchsorted(starts, row, side="right")) - 1
        return places[at](int(row - starts[at]))

    def labels(field: Field) -> Labels:
        values, codes = [""], []
        for column in (one.labels[field] for one in chunks):
            codes.append(column.codes + len(values))
            values += column.values
        return Labels(np.concatenate([*codes, [0]]), values)

    def stacked(kind: str, empty: np.generic) -> dict[Field, Any]:
        columns = [getattr(one, kind) for one in chunks]
        return {
            field: np.concatenate(
                [
                    *(
                        own.get(field, np.full(one.size, empty))
                        for own, one in zip(columns, chunks, strict=True)
                    ),
                    [empty],
                ]
            )
            for field in set().union(*columns)
        }

    return Chunk(
        int(starts[-1]) + 1,
        place,
        stacked("numbers", np.float64("nan")),
        {field: labels(field) for field in first.labels},
        stacked("dates", np.datetime64("NaT", "D")),
        stacked("ids", np.uint64(0)),
        stacked("periods", np.int8(0)),
    )
