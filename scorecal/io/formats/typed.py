"""Tables whose columns have names and types already: Parquet, Feather and frames."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from scorecal.core.errors import ScorecalError
from scorecal.io.columns import cell_text, mixed, whole
from scorecal.io.reader import BATCH_ROWS, Batch, first_batch, numbered, unreadable
from scorecal.io.totals import REPEATS


def _from_series(series: Any) -> pa.Array:
    if isinstance(series.dtype, np.dtype) and not series.dtype.isnative:
        series = series.astype(series.dtype.newbyteorder("="))
    try:
        return whole(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError):
        cells = [None if absent else cell for cell, absent in zip(series, series.isna(), strict=True)]
    # Whole numbers that are too large for Arrow are ids, and must keep every digit.
    if all(cell is None or isinstance(cell, Integral) for cell in cells):
        return pa.array([cell_text(cell) or None for cell in cells], pa.string())
    return mixed(cells)


def in_memory(data: Any) -> Any:
    """A pandas DataFrame as it is, and any other table as Arrow."""
    import pandas as pd

    if isinstance(data, pd.DataFrame | pa.Table):
        return data
    library = type(data).__module__.partition(".")[0].lstrip("_")
    if library == "polars" and hasattr(data, "lazy"):
        # Arrow has no whole numbers of 128 bits.
        wide = {name: str for name, kind in data.collect_schema().items() if str(kind).endswith("Int128")}
        return data.lazy().cast(wide).collect().to_arrow()
    if library == "pyspark":
        raise ScorecalError(
            "Every row of a Spark DataFrame would have to fit in this process. Write it to a Parquet folder and "
            "give that folder or, to score it in Spark, use the export  scorecal export --dialect spark."
        )
    if hasattr(data, "__arrow_c_stream__"):
        with suppress(pa.ArrowException):
            return pa.table(data)
    raise ScorecalError(f"The data are a {type(data).__name__}. Give a path, a list of paths or a DataFrame.")


class FrameReader:
    """A pandas DataFrame or an Arrow table. The named levels of an index count as columns."""

    presumes_point = False
    notes: frozenset[int] = frozenset()

    def __init__(self, frame: Any, name: str) -> None:
        self.name, self.frame = name, frame
        if isinstance(frame, pa.Table):
            self.header = list(frame.column_names)
        else:
            self.levels = [level for level in frame.index.names if level is not None and level not in frame]
            self.header = [cell_text(column) for column in [*frame.columns, *self.levels]]

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        total = len(self.frame)
        for start in range(0, total, BATCH_ROWS):
            stop = min(start + BATCH_ROWS, total)
            columns = {position: self._column(position, slice(start, stop)) for position in positions}
            # An engine's group has no row number that the user could look up.
            place = (lambda _: self.name) if REPEATS.name in self.header else numbered(self.name, start)
            yield Batch(stop - start, columns, place, stop / total)

    def head(self, rows: int) -> Batch:
        columns = {at: self._column(at, slice(0, rows)) for at in range(len(self.header))}
        return Batch(min(rows, len(self.frame)), columns, numbered(self.name, 0), 0)

    def _column(self, position: int, rows: slice) -> pa.Array:
        if isinstance(self.frame, pa.Table):
            return whole(self.frame.column(position)[rows])
        if (level := position - self.frame.shape[1]) >= 0:
            return _from_series(self.frame.index[rows].get_level_values(self.levels[level]))
        return _from_series(self.frame.iloc[rows, position])


class Parquet:
    presumes_point = False
    notes: frozenset[int] = frozenset()

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self.path, self.name = path, path.name
        try:
            self.header = list(pq.read_schema(path).names)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(self.name, "Parquet", error) from error

    def head(self, rows: int) -> Batch:
        return first_batch(self, self.batches(range(len(self.header)), rows))

    def batches(self, positions: Sequence[int], rows: int | None = None) -> Iterator[Batch]:
        import pyarrow.parquet as pq

        start = 0
        try:
            # Buffering ahead would keep every row group that has been read in memory.
            # The timestamps of Spark and Hive would by default be nanoseconds, which end in the year 2262.
            with pq.ParquetFile(self.path, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
                names = [self.header[position] for position in positions]
                for part in file.iter_batches(rows or BATCH_ROWS, columns=names):
                    columns = {position: part.column(self.header[position]) for position in positions}
                    done = (start + len(part)) / file.metadata.num_rows
                    yield Batch(len(part), columns, numbered(self.name, start), done)
                    start += len(part)
        except (pa.ArrowException, OSError, KeyError) as error:
            raise unreadable(self.name, "Parquet", error) from error


class Feather:
    presumes_point = False
    notes: frozenset[int] = frozenset()

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        try:
            with pa.OSFile(str(path)) as file:
                self.header = list(pa.ipc.open_file(file).schema.names)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(self.name, "Feather, version 2", error) from error

    def head(self, rows: int) -> Batch:
        return first_batch(self, self.batches(range(len(self.header)), rows))

    def batches(self, positions: Sequence[int], rows: int | None = None) -> Iterator[Batch]:
        ordered, start, rows = sorted(positions), 0, rows or BATCH_ROWS
        try:
            with pa.OSFile(str(self.path)) as file:
                parts = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=ordered))
                for number in range(parts.num_record_batches):
                    part = parts.get_batch(number)
                    for first in range(0, len(part), rows):
                        piece = part[first : first + rows]
                        done = (number + (first + len(piece)) / len(part)) / parts.num_record_batches
                        yield Batch(
                            len(piece),
                            dict(zip(ordered, piece.columns, strict=True)),
                            numbered(self.name, start),
                            done,
                        )
                        start += len(piece)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(self.name, "Feather", error) from error
