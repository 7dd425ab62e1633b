"""Polars, DuckDB and Spark: the grouping runs in the engine, and only the groups come back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from scorecal.core.errors import ScorecalError, require
from scorecal.io.chunk import Chunk, Field
from scorecal.io.header import locate
from scorecal.io.source import ReadOptions, Source, open_source
from scorecal.io.totals import REPEATS, TOTAL

_NAMES = {"polars": "the Polars frame", "duckdb": "the DuckDB relation", "pyspark": "the Spark DataFrame"}
_SAMPLE_ROWS = 200_000


def engine_name(data: Any) -> str | None:
    return _NAMES.get(type(data).__module__.partition(".")[0].lstrip("_"))


class Engine:
    """The groups pass through the same parser as a file's rows, so a bad value gets the same message."""

    def __init__(self, data: Any, options: ReadOptions) -> None:
        self._nw = require("narwhals", "engines")
        self.name = engine_name(data) or "the frame"
        self._options, self._rows = options, 0
        frame = self._nw.from_native(data).lazy()
        self._schema = frame.collect_schema()
        # Spark and DuckDB read a dot in a name as a path, so columns are renamed by position.
        self._plain = {name: f"column{position}" for position, name in enumerate(self._schema.names(), 1)}
        if frame.implementation.is_spark_like():
            # Spark would hand timestamps over in UTC, so it takes their dates itself, in its session's time zone.
            picked = [
                f"CAST({name} AS DATE) AS {name}" if kind == "timestamp" else name
                for name, (_, kind) in zip(self._plain.values(), data.dtypes, strict=True)
            ]
            self._frame = self._nw.from_native(data.toDF(*self._plain.values()).selectExpr(*picked))
        elif frame.implementation.is_duckdb():
            renamed = (f"#{position} AS {name}" for position, name in enumerate(self._plain.values(), 1))
            self._frame = self._nw.from_native(data.project(", ".join(renamed)))
        else:
            # Arrow has no whole numbers of 128 bits.
            wide = [name for name, kind in self._schema.items() if str(kind).endswith("Int128")]
            frame = (
                frame.with_columns(self._nw.col(name).cast(self._nw.String) for name in wide)
                if wide
                else frame
            )
            self._frame, self._schema = frame.rename(self._plain), frame.collect_schema()

    def groups(
        self,
        fields: Sequence[Field],
        averaged: Field | None = None,
        only: tuple[Field, list[Any]] | None = None,
        collapsed: Mapping[Field, list[float]] | None = None,
    ) -> Iterator[Chunk]:
        """Distinct rows, with their number under `REPEATS` and their mean of `averaged`.

        `only` keeps the rows with certain values. In a `collapsed` column, all numbers but the listed ones
        count as one.
        """
        frame = self._frame
        for field, kept in (collapsed or {}).items():
            if field.kind == "number" and self._schema[name := self._column(field)].is_numeric():
                number = self._col(name).cast(self._nw.Float64).fill_nan(None)
                other = max([0.0, *kept]) + 1
                is_kept = number.is_null() | number.is_in(kept) if kept else number.is_null()
                frame = frame.with_columns(
                    self._nw.when(is_kept).then(number).otherwise(other).alias(self._plain[name])
                )
        if only is not None:
            if not only[1]:
                return
            frame = frame.filter(self._col(self._column(only[0])).is_in(only[1]))
        columns = list(dict.fromkeys(self._column(field) for field in fields))
        mean = self._column(averaged) if averaged else None
        # Text must come back as it is, to be parsed.
        mean = mean if mean and self._schema[mean].is_numeric() else None
        columns = [column for column in columns if column != mean]
        if self._options.counts and only is None:
            marks = {name: self._mark(name) for name in self._schema.names() if name not in (*columns, mean)}
            frame = frame.with_columns(*marks.values()) if marks else frame
            columns += marks
        table = self._grouped(frame, columns, mean)
        if not table.num_rows:
            if only is None:
                raise ScorecalError(f"{self.name} is empty: it has no rows. Check the query.")
            return
        if only is None:
            self._rows = int(table[REPEATS.name].to_numpy().sum())
        yield from open_source(table, self._options, name=self.name).chunks([*fields, REPEATS])

    def _mark(self, name: str) -> Any:
        """An unused column as no more than shows a totals row: whether a cell names a total, or is empty."""
        nw, column = self._nw, self._col(name)
        mark = nw.when(~column.is_null()).then(nw.lit("filled"))
        if self._schema[name] in (nw.String, nw.Categorical, nw.Enum):
            mark = nw.when(column.cast(nw.String).str.contains(TOTAL)).then(nw.lit("Total")).otherwise(mark)
        return mark.alias(self._plain[name])

    def values_where(self, fields: Sequence[Field], holds: Callable[[Chunk], Any]) -> list[Any]:
        """A column's distinct values, as the engine holds them, for which `holds` is true of its `fields`."""
        table = self._grouped(self._frame, [self._column(fields[0])], None)
        chunks = open_source(table, self._options, name=self.name).chunks(fields)
        kept = [bool(flag) for chunk in chunks for flag in holds(chunk)]
        return [value for value, flag in zip(table.column(0).to_pylist(), kept, strict=True) if flag]

    def head(self, rows: int) -> Any:
        """The first rows, as an Arrow table of the columns that hold text, numbers or dates."""
        nw = self._nw
        simple = nw.String, nw.Categorical, nw.Enum, nw.Boolean, nw.Date, nw.Datetime
        names = [
            name
            for name, kind in self._schema.items()
            if kind in simple or (kind.is_numeric() and kind not in (nw.Int128, nw.UInt128))
        ]
        return self._table(self._frame.select(map(self._plain.get, names)).head(rows), names)

    def rows(self, names: Sequence[str]) -> Source:
        """Every row of some columns."""
        names = list(dict.fromkeys(self._column(Field(name, "label")) for name in names))
        table = self._table(self._frame.select(map(self._plain.get, names)), names)
        return open_source(table, self._options, name=self.name)

    def sample(self, names: Sequence[str]) -> tuple[Any, float]:
        """A seeded random sample of some columns, and its share of the rows that `groups` has counted."""
        names = list(dict.fromkeys(self._column(Field(name, "label")) for name in names))
        frame = self._frame.select(map(self._plain.get, names))
        share = min(_SAMPLE_ROWS / self._rows, 1.0)
        native, below = frame.to_native(), int(share * (2**64 - 1) * (1 - 1e-9))
        if share < 1 and frame.implementation.is_spark_like():
            native = native.sample(fraction=share, seed=0)
        elif share < 1 and frame.implementation.is_duckdb():
            numbered = native.project("*, hash(row_number() OVER ()) AS ticket")
            native = numbered.filter(f"ticket < {below}::UBIGINT").project("* EXCLUDE (ticket)")
        elif share < 1:
            polars = require("polars", "engines")
            native = native.filter(polars.int_range(polars.len()).hash(0) < polars.lit(below, polars.UInt64))
        return self._table(self._nw.from_native(native), names), share

    def _table(self, frame: Any, names: list[str]) -> Any:
        return frame.collect(backend="pyarrow").to_native().rename_columns(names)

    def _col(self, name: str) -> Any:
        return self._nw.col(self._plain[name])

    def _column(self, field: Field) -> str:
        names = self._schema.names()
        return str(names[locate(field.name, names, self.name)])

    def _grouped(self, frame: Any, columns: list[str], mean: str | None) -> Any:
        nw = self._nw
        keys = [self._plain[name] for name in columns]
        picked = [*keys]
        sums = [nw.len().alias(REPEATS.name)]
        if mean:
            picked.append(self._col(mean).cast(nw.Float64).fill_nan(None).fill_null(0.0).alias("value"))
            sums.append(nw.col("value").mean())
        table = frame.select(picked).group_by(keys).agg(sums).collect(backend="pyarrow").to_native()
        return table.rename_columns([*columns, REPEATS.name, *([mean] if mean else [])])
