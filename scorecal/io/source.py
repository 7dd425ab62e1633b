"""Files or a frame as one stream of chunks."""

import dataclasses
import hashlib
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from scorecal.core.errors import ScorecalError
from scorecal.io.chunk import Chunk, Field
from scorecal.io.columns import as_text, plain, read_labels
from scorecal.io.date_formats import check_date_format
from scorecal.io.dates import read_dates, shown_order
from scorecal.io.files import find_files, open_file, partitions, sha256
from scorecal.io.formats.typed import FrameReader, in_memory
from scorecal.io.header import locate
from scorecal.io.ids import read_ids, text_hashes
from scorecal.io.numbers import NumberColumn, shown_mark
from scorecal.io.reader import Batch, CellError, Reader, ReadOptions, Wanted
from scorecal.io.totals import REPEATS, Totals, summands, total_words

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["ReadOptions", "Source", "open_source"]

Progress = Callable[[float], None]
# The batches that are read ahead. Rows are summed in bursts, during which the reading should go on.
_AHEAD = 4


@dataclass(frozen=True)
class Source:
    """One portfolio. Nothing is read until chunks are asked for, and they can be asked for again.

    `notes` has, for each file that has been read and has any, the row numbers of the notes that were skipped.
    """

    name: str
    files: list[Path]
    options: ReadOptions
    frame: FrameReader | None = None
    notes: dict[str, list[int]] = dataclasses.field(default_factory=dict)
    _stamps: dict[Path, tuple[int, ...] | None] = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self._stamps.update((path, self._stamps.get(path) or _stamp(path)) for path in self.files)

    def check_unchanged(self) -> None:
        """Rows and a hash that were read from a file while it changed belong to no version of it."""
        for path in self.files:
            if _stamp(path) != self._stamps[path]:
                raise ScorecalError(
                    f"{path.name} changed while it was being read, so rows may be missing. Nothing was written. "
                    "Let the export or the copy finish, and start again."
                )

    def readers(
        self, names: Sequence[str] = (), codes: Mapping[str, Collection[str]] | None = None
    ) -> Iterator[Reader]:
        """A reader for each file, whose header is found by the names, or guessed when there are none."""
        if self.frame:
            yield self.frame
        alike = Counter(path.name for path in self.files)
        for path in self.files:
            reader = open_file(path, self.options, Wanted(names, codes or {}))
            if alike[path.name] > 1:
                folders = path.absolute().parts[-1 - max(len(partitions(path)), 1) : -1]
                reader.name = "/".join([*folders, reader.name])
            yield reader

    def chunks(self, fields: Sequence[Field], progress: Progress | None = None) -> Iterator[Chunk]:
        """Every data row in order. `progress` is given the share read, from 0 to 1."""
        for _, _, chunk in self.scan(fields, progress):
            yield chunk

    def scan(
        self,
        fields: Sequence[Field],
        progress: Progress | None = None,
        *,
        also: Callable[[Reader], Sequence[int]] | None = None,
    ) -> Iterator[tuple[Reader, Batch, Chunk]]:
        """Each chunk with the cells that it was made from, and their reader.

        `also` gives the positions of further columns whose cells are wanted, unparsed.
        """
        sizes = [stamp[0] if stamp else 1 for stamp in self._stamps.values()] or [1]
        codes = {field.name: field.codes for field in fields if field.codes}
        before, total = 0, sum(sizes)
        try:
            for size, reader in zip(
                sizes, self.readers([field.name for field in fields], codes), strict=False
            ):
                for batch, chunk in _read_ahead(self._parsed(reader, fields, also(reader) if also else ())):
                    yield reader, batch, chunk
                    if progress:
                        progress((before + batch.done * size) / total)
                before += size
                if reader.notes:
                    self.notes[reader.name] = sorted(reader.notes)
        except (ScorecalError, OSError):
            # A row that was cut in two is only the symptom.
            self.check_unchanged()
            raise
        self.check_unchanged()
        if progress:
            progress(1.0)

    def _parsed(
        self, reader: Reader, fields: Sequence[Field], also: Sequence[int]
    ) -> Iterator[tuple[Batch, Chunk]]:
        parser, totals = Parser(reader, fields, self.options), Totals(reader.header)
        # A table of counts is small, and may name its totals in any column.
        whole_rows = self.options.counts
        needed = sorted(range(len(reader.header)) if whole_rows else {*parser.positions.values()}) or [0]
        for batch in reader.batches(sorted({*needed, *also})):
            chunk = parser.chunk(batch)
            numbers, words = summands(chunk, parser.positions)
            totals.add(
                batch,
                numbers,
                total_words(batch.columns) if whole_rows else words,
                chunk.numbers.get(REPEATS),
            )
            if batch.done >= 1:
                totals.check()
            yield batch, chunk
        if not totals.rows:
            raise ScorecalError(f"{reader.name} is empty: it has a header but no rows. Check the export.")
        totals.check()

    def fingerprints(self, fields: Sequence[Field]) -> list[dict[str, Any]]:
        """The name, SHA-256 and size of each file. For a frame they describe the columns in use."""
        if not self.frame:
            try:
                return [{"name": p.name, "sha256": sha256(p), "bytes": p.stat().st_size} for p in self.files]
            finally:
                self.check_unchanged()
        digest, size = hashlib.sha256(), 0
        for name in sorted({field.name for field in fields}):
            position = locate(name, self.frame.header, self.name)
            digest.update(name.encode() + b"\0")
            for batch in self.frame.batches([position]):
                digest.update(content := _content(batch.columns[position]).tobytes())
                size += len(content)
        return [{"name": self.name, "sha256": digest.hexdigest(), "bytes": size}]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


def open_source(
    data: "str | Path | Sequence[str | Path] | pd.DataFrame | pa.Table",
    options: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    name: str | None = None,
) -> Source:
    """A file, a folder of parts, a pattern, a list of these, or a table in memory. `name` is for messages."""
    if options.date_format is not None:
        options = replace(options, date_format=check_date_format(options.date_format))
    if isinstance(data, str | Path):
        data = [data]
    if isinstance(data, list | tuple) and all(isinstance(item, str | Path) for item in data):
        files = find_files(data, options)
        more = f" and {len(files) - 1} more" if len(files) > 1 else ""
        return Source(name or files[0].name + more, files, options)
    name = name or "the DataFrame"
    return Source(name, [], options, FrameReader(in_memory(data), name))


class Parser:
    """Turns the batches of one reader into chunks.

    A column's decimal mark or date order comes from its first telling value, wherever in the file that
    is, and then holds for every row. Where batches break therefore makes no difference.
    """

    def __init__(self, reader: Reader, fields: Sequence[Field], options: ReadOptions) -> None:
        self.reader, self.options = reader, options
        self.positions = {field: locate(field.name, reader.header, reader.name) for field in fields}
        self.parsers = {field: self._parser(field) for field in fields}
        self.first: Batch | None = None

    def _parser(self, field: Field) -> Callable[[pa.Array], Any]:
        decimal, day_first, point = self.options.decimal, self.options.day_first, self.reader.presumes_point
        if field.kind == "number":
            return NumberColumn(field, cache(lambda: decimal or shown_mark(self._whole_column(field), point)))
        if field.kind == "date":
            order = cache(lambda: shown_order(self._whole_column(field)) if day_first is None else day_first)
            return partial(read_dates, find_order=order, date_format=self.options.date_format)
        return read_labels if field.kind == "label" else read_ids

    def _whole_column(self, field: Field) -> Iterator[pa.Array]:
        """A column's cells, batch by batch, starting with the batch in hand.

        The first batch nearly always settles a doubt, and saves reading the file twice.
        """
        position = self.positions[field]
        if self.first:
            yield self.first.columns[position]
        for batch in self.reader.batches([position]):
            yield batch.columns[position]

    def chunk(self, batch: Batch) -> Chunk:
        self.first = self.first or batch
        found: dict[str, dict[Field, Any]] = {"number": {}, "label": {}, "date": {}, "id": {}}
        for field, position in self.positions.items():
            try:
                found[field.kind][field] = self.parsers[field](batch.columns[position])
            except CellError as error:
                column = self.reader.header[position].strip()
                raise ScorecalError(f'{batch.place(error.row)}, column "{column}": {error}') from None
        dates = {field: column.days for field, column in found["date"].items()}
        periods = {field: each.periods for field, each in found["date"].items() if each.periods is not None}
        return Chunk(batch.size, batch.place, found["number"], found["label"], dates, found["id"], periods)


def _read_ahead(batches: Iterator[tuple[Batch, Chunk]]) -> Iterator[tuple[Batch, Chunk]]:
    """Read and parse the next batches in a thread while the caller works on this one."""
    batch = next(batches, None)
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, batches, None) for _ in range(_AHEAD))
        while batch:
            yield batch
            batch = coming.popleft().result()
            coming.append(pool.submit(next, batches, None))


def _content(column: pa.Array) -> np.ndarray:
    """Eight bytes a cell that depend on its value alone, not on how pandas holds it."""
    column = plain(column)
    if pa.types.is_floating(column.type):
        return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if pa.types.is_timestamp(column.type):
        return column.to_numpy(zero_copy_only=False).astype("datetime64[us]").view(np.int64)
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.cast(pa.int64(), safe=False).fill_null(-(2**63)).to_numpy()
    return text_hashes(as_text(column))
