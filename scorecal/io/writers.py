"""Writing batches of columns as delimited text, Parquet or a sheet, each cell as it was."""

import codecs
import gzip
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import chain, groupby
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorecal.core.errors import ScorecalError
from scorecal.io.columns import MIXED, as_text, cell_text, distinct, matches, plain, text_bytes

Columns = Sequence[pa.Array]

SHEET_ROWS, SHEET_COLUMNS = 1_048_575, 16_384
_CELL_LENGTH = 32_767
_NOT_IN_CELLS = r"(?s).*[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}].*"
FORMULA = r"(?s)\s*[=+\-@＝＋－＠].*"
# Of those, the ones that can do more than show an error. A telephone number cannot.
ACTIVE_FORMULA = r"(?s)\s*(?:[=＝]|[+\-@＋－＠].*(?:\pL\s*\(|[|!])).*"
# Excel reads _x000D_ as the character with that code.
LOOKALIKE = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
# Before this day Excel's calendar is wrong, and before 1900 it shows ####.
FIRST_DAY = date(1900, 3, 1).toordinal()


def sheet_text(text: str) -> str:
    """Text as a workbook must hold it for Excel to read it back the same."""
    return LOOKALIKE.sub("_x005F_", text)


@dataclass(frozen=True)
class TextStyle:
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"


def write_text(
    file: IO[bytes], name: str, header: Sequence[str], batches: Iterable[Columns], style: TextStyle
) -> None:
    encoder = codecs.getincrementalencoder(style.encoding)()
    with ExitStack() as stack:
        out: Any = file
        if name.lower().endswith(".gz"):
            out = stack.enter_context(gzip.GzipFile(name, "wb", 3, file, mtime=0))
        for columns in chain([[pa.array([cell]) for cell in header]], batches):
            cells = [_joined(list(run), style) for _, run in groupby(columns, _codes_of)]
            cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "", null_handling="replace")
            lines = pc.binary_join_element_wise(*cells, style.separator, null_handling="replace")
            data = text_bytes(lines)[1]
            try:
                out.write(data if style.encoding == "utf-8" else encoder.encode(data.tobytes().decode()))
            except UnicodeEncodeError as error:
                raise ScorecalError(
                    f'{name}: "{error.object[error.start]}" cannot be written in the encoding of the data, '
                    f"{style.encoding}. Write to .xlsx or .parquet, or save the data as UTF-8."
                ) from None


def _codes_of(column: pa.Array) -> object:
    """Equal for columns that look their values up by the very same codes."""
    if (
        not pa.types.is_dictionary(column.type)
        or column.null_count
        or len(column.dictionary) > 2 * len(column)
    ):
        return object()
    return column.indices.buffers()[1].address, column.offset, len(column.dictionary), column.type.index_type


def _joined(columns: Columns, style: TextStyle) -> pa.Array:
    """Neighbours that share their codes are written once for each code, and not once for each row."""
    if len(columns) == 1:
        return _quoted(_text(columns[0], style.decimal), style.separator)
    cells = [_joined([column.dictionary], style) for column in columns]
    return pc.binary_join_element_wise(*cells, style.separator, null_handling="replace").take(
        columns[0].indices
    )


def _text(column: pa.Array, decimal: str) -> pa.Array:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        try:
            return column.cast(pa.string())
        except pa.ArrowInvalid as error:
            raise ScorecalError(
                f"A column's time zone, {kind.tz}, is not known on this machine. Write to .parquet, or drop the column."
            ) from error
    # The PDs of whole points repeat, and looking one up is faster than writing it.
    if pa.types.is_float64(kind) and len(column) > 8192 and len(column[:8192].unique()) < 2048:
        codes, values = distinct(column)
        return _with_mark(values, decimal).take(codes)
    return _with_mark(plain(column), decimal)


def no_formulas(column: pa.Array, pattern: str = FORMULA) -> pa.Array:
    """Text that a spreadsheet would take for a formula, behind the apostrophe that keeps it text."""
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    text = as_text(column)
    data = text_bytes(text)[1].tobytes()
    if not any(sign.encode() in data for sign in "=+-@＝＋－＠"):
        return column
    risky = matches(text, pattern) & ~matches(text, r"[+-]\d+(?:\.\d+)?")
    if not risky.any():
        return column
    text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
    if column.type == MIXED:
        return pa.StructArray.from_arrays([text, *column.flatten()[1:]], fields=list(MIXED))
    return text


def _with_mark(column: pa.Array, decimal: str) -> pa.Array:
    text = as_text(column)
    if decimal != "." and column.type == MIXED:
        return pc.if_else(column.field("number").is_valid(), pc.replace_substring(text, ".", decimal), text)
    if decimal != "." and (pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)):
        return pc.replace_substring(text, ".", decimal)
    return text


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    data = text_bytes(text)[1].tobytes()
    signs = [sign for sign in (separator, '"', "\r", "\n") if sign.encode() in data]
    if not signs:
        return text
    needed = pc.match_substring_regex(text, "|".join(rf"\x{ord(sign):02x}" for sign in signs))
    return pc.if_else(
        needed, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text
    )


def write_parquet(file: IO[bytes], name: str, header: Sequence[str], batches: Iterable[Columns]) -> None:
    import pyarrow.parquet as pq

    if twice := [cell for cell in header if header.count(cell) > 1]:
        raise ScorecalError(
            f'{name} cannot hold two columns called "{twice[0]}". Rename one, or write to .csv.'
        )
    typed = ([_one_type(column) for column in columns] for columns in batches)
    first = next(typed)
    schema = pa.schema([(cell, column.type) for cell, column in zip(header, first, strict=True)])
    with pq.ParquetWriter(file, schema) as writer:
        for columns in chain([first], typed):
            alike = [_as_type(column, field, name) for column, field in zip(columns, schema, strict=True)]
            writer.write_batch(pa.record_batch(alike, schema=schema))


def _one_type(column: pa.Array) -> pa.Array:
    """A sheet's column as numbers or dates if every cell is one, and otherwise as text."""
    if pa.types.is_dictionary(column.type) and isinstance(column.type.value_type, pa.BaseExtensionType):
        return as_text(column)  # Such as the bands of pd.cut, which Parquet cannot hold.
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        return as_text(column)
    if column.type != MIXED:
        return column
    text = column.field("text")
    for part in (column.field("number"), column.field("moment")):
        if part.null_count == text.null_count < len(text):
            integral = matches(text.drop_null(), r"-?\d{1,15}").all()
            return part.cast(pa.int64()) if integral else part
    return text


def _as_type(column: pa.Array, field: pa.Field, name: str) -> pa.Array:
    if column.type == field.type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), field.type)
    if pa.types.is_string(field.type) or pa.types.is_large_string(field.type):
        return as_text(column).cast(field.type)
    # Text is never cast, which would turn 007 into 7.
    if pa.types.is_primitive(column.type) and pa.types.is_temporal(column.type) == pa.types.is_temporal(
        field.type
    ):
        try:
            return column.cast(field.type)
        except pa.ArrowException:
            pass
    raise ScorecalError(
        f'{name}: the column "{field.name}" holds {field.type} at first and {column.type} later, and '
        "Parquet allows one type. Write to .csv, or apply to one file at a time."
    )


def write_sheet(file: IO[bytes], name: str, header: Sequence[str], batches: Iterable[Columns]) -> None:
    from openpyxl import Workbook

    # Writing a sheet is slow, so everything that could stop it is checked first.
    kept: list[Columns] = [[pa.array([cell]) for cell in header]]
    rows = 0
    for columns in batches:
        rows += len(columns[0])
        if rows > SHEET_ROWS or len(header) > SHEET_COLUMNS:
            raise ScorecalError(
                f"{name}: an Excel sheet holds at most {SHEET_ROWS:,} rows of data and {SHEET_COLUMNS:,} "
                "columns. Write to .csv or .parquet."
            )
        kept.append([plain(column) for column in columns])
    for columns in kept:
        for title, column in zip(header, columns, strict=True):
            if not pa.types.is_primitive(column.type):
                _check_cells(as_text(column), f'{name}: the column "{title}"')
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Scored")
    sheet.freeze_panes = "A2"
    for columns in kept:
        for start in range(0, len(columns[0]), 10_000):
            for row in zip(
                *(_cells(sheet, column[start : start + 10_000]) for column in columns), strict=True
            ):
                sheet.append(row)
    book.save(file)


def _check_cells(text: pa.Array, where: str) -> None:
    if matches(text, _NOT_IN_CELLS).any() or (pc.max(pc.utf8_length(text)).as_py() or 0) > _CELL_LENGTH:
        raise ScorecalError(
            f"{where} has a control character, or more than {_CELL_LENGTH:,} characters in a cell, "
            "which Excel cannot hold. Write to .csv or .parquet."
        )


def _cells(sheet: Any, column: pa.Array) -> list[Any]:
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any, percent: bool = False) -> Any:
        if isinstance(value, float) and not np.isfinite(value):
            return None if value != value else str(value)
        if isinstance(value, int | Decimal) and len(Decimal(value).normalize().as_tuple().digits) > 15:
            return str(value)  # Excel would round it.
        if isinstance(value, date) and value.toordinal() < FIRST_DAY:
            return cell_text(value)
        if isinstance(value, str) and "_x" in value:
            value = sheet_text(value)
        if not percent and not (isinstance(value, str) and value.startswith(("=", "#"))):
            return value
        special = WriteOnlyCell(sheet, value)
        if percent:
            special.number_format = "0.00%"
        else:
            special.data_type = "s"
        return special

    kind = column.type
    if kind == MIXED:
        parts = zip(*(part.to_pylist() for part in column.flatten()), strict=True)
        return [
            cell(moment or text) if number is None else cell(number, percent)
            for text, number, percent, moment in parts
        ]
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us"), safe=False)
    elif not (pa.types.is_primitive(kind) or pa.types.is_decimal(kind)):
        column = as_text(column)
    return [cell(value) for value in column.to_pylist()]
