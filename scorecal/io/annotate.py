"""A copy of the data with computed columns added."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scorecal.core.errors import ScorecalError, listing
from scorecal.core.labels import Labels, label_key
from scorecal.io import writers
from scorecal.io.atomic import atomic
from scorecal.io.chunk import Chunk, Coded, Field
from scorecal.io.columns import MIXED, as_text, whole
from scorecal.io.files import Partitioned
from scorecal.io.formats.delimited import Delimited
from scorecal.io.header import locate
from scorecal.io.numbers import shown_mark
from scorecal.io.reader import Batch, Reader
from scorecal.io.source import Progress, Source
from scorecal.io.writers import ACTIVE_FORMULA, no_formulas

_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
# Cells are computed and written about this many at a time, however many columns are added.
_CELLS = 2_000_000


def annotate(
    source: Source,
    fields: Sequence[Field],
    compute: Callable[[Chunk], Mapping[str, np.ndarray | Coded]],
    to: Path,
    progress: Progress | None = None,
    *,
    width: int = 4,
    check: Callable[[], None] | None = None,
) -> int:
    """Write every data row with its own columns as they were, then the computed ones. Returns the rows.

    The ending of `to` gives the format, and the file appears whole or not at all. `width` is the
    number of computed columns. `check` is called after the last row, and may still stop the writing.
    """
    ending = _ending(to := Path(to))
    scan = source.scan(fields, progress, also=lambda reader: range(len(reader.header)))
    first, batch, chunk = next(scan)
    step = max(_CELLS // (width + len(first.header)), 1)
    added = compute(chunk.part(slice(step)))
    _check_free(first, added)
    header, rows, is_text = [*first.header, *added], 0, ending not in (".parquet", ".xlsx")

    def batches() -> Iterator[writers.Columns]:
        nonlocal rows
        for reader, cells, parsed in chain([(first, batch, chunk)], scan):
            columns = cells.columns
            if ending == ".xlsx" and _from_text(reader):
                columns = columns | _as_sheet_numbers(reader, cells, parsed)
            elif is_text and not _from_text(reader):
                # A text file's cells are copied as they are. Those of other sources were never formulas.
                columns = {at: no_formulas(column, ACTIVE_FORMULA) for at, column in columns.items()}
            for start in range(0, cells.size, step):
                part = parsed.part(slice(start, start + step))
                computed = compute(part) if rows else added
                rows += part.size
                yield [
                    *(columns[at].slice(start, step) for at in _order(reader, first)),
                    *(_column(computed[name], is_text) for name in header[len(first.header) :]),
                ]
        if check:
            check()

    with atomic(to) as scratch, scratch.open("wb") as file:
        if ending == ".parquet":
            writers.write_parquet(file, to.name, header, batches())
        elif ending == ".xlsx":
            writers.write_sheet(file, to.name, header, batches())
        else:
            names = no_formulas(pa.array(header), ACTIVE_FORMULA).to_pylist()
            writers.write_text(file, to.name, names, batches(), _style(source, first, batch, fields, ending))
    return rows


def annotated_frame(
    data: Any,
    source: Source,
    fields: Sequence[Field],
    compute: Callable[[Chunk], Mapping[str, np.ndarray | Coded]],
    progress: Progress | None = None,
) -> Any:
    """A copy of a pandas or Polars frame, or of an Arrow table, with the computed columns after its own."""
    assert source.frame
    parts = (compute(chunk) for chunk in source.chunks(fields, progress))
    added = pa.concat_tables(
        pa.table({name: _column(values, False) for name, values in part.items()}) for part in parts
    )
    _check_free(source.frame, added.column_names)
    if isinstance(data, pd.DataFrame):
        return pd.concat([data, added.to_pandas().set_axis(data.index)], axis=1)
    own = source.frame.frame
    table = pa.table([*own.columns, *added.columns], [*own.column_names, *added.column_names])
    return type(data)(table) if hasattr(data, "hstack") else table


def _check_free(reader: Reader, added: Iterable[str]) -> None:
    own = {label_key(name) for name in reader.header}
    if taken := [name for name in added if label_key(name) in own]:
        raise ScorecalError(
            f"{reader.name} already has a column {listing(taken)}, which would be added. "
            "Rename or remove it, or start from the data that have not been scored."
        )


def _ending(to: Path) -> str:
    ending = next((ending for ending in _ENDINGS if to.name.lower().endswith(ending)), None)
    if ending is None:
        raise ScorecalError(f"The format of {to} is not known. End its name with one of {listing(_ENDINGS)}.")
    if not to.parent.is_dir():
        raise ScorecalError(f"{to} cannot be written: there is no folder {to.parent}. Create it first.")
    return ending


def _order(reader: Reader, first: Reader) -> Sequence[int]:
    """Where this file has each column of the first file."""
    if reader.header == first.header:
        return range(len(first.header))
    keys, wanted = ([label_key(name) for name in each.header] for each in (reader, first))
    if sorted(keys) != sorted(wanted):
        odd = sorted({*keys} ^ {*wanted}) or [key for key in keys if keys.count(key) != wanted.count(key)]
        raise ScorecalError(
            f"{reader.name} and {first.name} differ in the columns {listing(odd)}, so they cannot be written "
            "as one file. Apply to one file at a time."
        )
    return [locate(name, reader.header, reader.name) for name in first.header]


def _column(values: np.ndarray | Labels | Coded, is_text: bool) -> pa.Array:
    if isinstance(values, Coded):
        column = pa.DictionaryArray.from_arrays(values.codes, _column(values.values, is_text), safe=False)
        return column if is_text else column.dictionary_decode()
    cells = values.values if isinstance(values, Labels) else values
    kind = pa.string() if isinstance(cells, list) or cells.dtype.kind in "OU" else None
    column = whole(pa.array(cells, kind, from_pandas=True))
    if is_text:
        column = no_formulas(column)
    return column.take(values.codes) if isinstance(values, Labels) else column


def _from_text(reader: Reader) -> Delimited | None:
    inner = reader.inner if isinstance(reader, Partitioned) else reader
    return inner if isinstance(inner, Delimited) else None


def _style(
    source: Source, reader: Reader, batch: Batch, fields: Sequence[Field], ending: str
) -> writers.TextStyle:
    """The separator, decimal mark and encoding of the input, so that whatever read it reads the output."""
    tabs = ending.startswith(".tsv")
    if not (text := _from_text(reader)):
        decimal = source.options.decimal or "."
        return writers.TextStyle("\t" if tabs else ";" if decimal == "," else ",", decimal)
    separator = (
        "\t" if tabs else "," if ".tsv" in reader.name.lower() or text.separator == " " else text.separator
    )
    commas = text.separator == ","
    numbers = [locate(field.name, reader.header, reader.name) for field in fields if field.kind == "number"]
    # Whole points show no mark, but an amount beside them may.
    telling = (batch.columns[at][:8192] for at in [*numbers, *([] if commas else batch.columns)])
    mark = source.options.decimal or shown_mark(telling, reader.presumes_point) or "."
    return writers.TextStyle(separator, mark, "utf-8-sig" if text.has_bom else text.encoding)


def _as_sheet_numbers(reader: Reader, batch: Batch, chunk: Chunk) -> dict[int, pa.Array]:
    """A text file's number columns with a number in each cell that a sheet would show unchanged."""
    columns = {}
    for field, values in chunk.numbers.items():
        position = locate(field.name, reader.header, reader.name)
        text, numbers = batch.columns[position], pa.array(values)
        same = pc.equal(pc.replace_substring(text, ",", "."), as_text(numbers))
        unchanged = pc.if_else(pc.and_(same, pc.less_equal(pc.utf8_length(text), 16)), numbers, None)
        parts = [text, unchanged, pa.repeat(False, len(text)), pa.nulls(len(text), MIXED["moment"].type)]
        columns[position] = pa.StructArray.from_arrays(parts, fields=list(MIXED))
    return columns
