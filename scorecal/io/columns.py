"""Arrow columns of any type as text, distinct values and labels."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorecal.core.labels import Labels, label_text

# Words that mean an empty cell in a number or date column, in lower case.
MISSING = ("", ".", "na", "n/a", "nan", "nat", "null", "none", "<na>", "\\n")

# A column whose cells each have a type of their own, as in a sheet. Every filled cell has its text.
MIXED = pa.struct(
    [("text", pa.string()), ("number", pa.float64()), ("percent", pa.bool_()), ("moment", pa.timestamp("us"))]
)
_NUMBERS = (int, float, Decimal, np.integer, np.floating)
_MOST_SHOWN = 5


def cell_text(value: object) -> str:
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        return value.date().isoformat()
    if isinstance(value, float | np.floating):
        return label_text(value)
    return "" if value is None else str(value)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except OverflowError:
        return None


def _moment(value: dt.date) -> dt.datetime:
    return (
        value.replace(tzinfo=None)
        if isinstance(value, dt.datetime)
        else dt.datetime.combine(value, dt.time())
    )


def mixed(values: Sequence[Any], percent: Sequence[bool | None] | None = None) -> pa.Array:
    """Python values, with None for empty, as a MIXED column. `percent` marks numbers shown as such, if known."""
    if set(map(type, values)) <= {
        float,
        NoneType,
    }:  # Most columns of a sheet, which need no look at each cell.
        numbers, moments = values, pa.nulls(len(values), MIXED.field("moment").type)
        texts = [
            None if v is None else str(int(v)) if v.is_integer() else label_text(v) or None for v in values
        ]
    else:
        numbers = [
            _number(v) if isinstance(v, _NUMBERS) and not isinstance(v, bool) else None for v in values
        ]
        moments = [_moment(v) if isinstance(v, dt.date) else None for v in values]
        texts = [cell_text(v) or None for v in values]
    parts = [texts, numbers, percent or [False] * len(values), moments]
    arrays = [pa.array(part, field.type) for part, field in zip(parts, MIXED, strict=True)]
    return pa.StructArray.from_arrays(arrays, fields=list(MIXED))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def plain(column: pa.Array) -> pa.Array:
    """The values of a column without a dictionary, a time zone or an extension type around them."""
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    if isinstance(column.type, pa.BaseExtensionType):
        if column.type.extension_name == "pandas.period":
            return pa.array(column.to_pandas().dt.start_time)
        if column.type.extension_name == "pandas.interval":
            return mixed([None if value != value else value for value in column.to_pandas()])
        return mixed(column.to_pylist())
    if pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if pa.types.is_timestamp(column.type) and column.type.tz:
        # Arrow may find no database of time zones on Windows, where pandas brings its own.
        return pa.array(column.to_pandas().dt.tz_localize(None))
    return column


def as_text(column: pa.Array) -> pa.Array:
    """Any column as strings, with null for an empty cell."""
    column = plain(column)
    kind = column.type
    if kind == MIXED:
        return column.field("text")
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"( 00:00:00)?(\.0+)?$", "")
    if pa.types.is_decimal(kind):
        return pc.replace_substring_regex(column.cast(pa.string()), r"^0\.?E-\d+$", "0")
    if pa.types.is_floating(kind):
        # Arrow would write 123456789012.0 with an exponent.
        numbers = column.to_numpy(zero_copy_only=False)
        integral = (numbers == np.floor(numbers)) & (np.abs(numbers) < np.float64(2**63))
        integers = pa.array(np.where(integral, numbers, 0).astype(np.int64), mask=~integral)
        others = pa.array(numbers, mask=integral | np.isnan(numbers))
        return pc.coalesce(others.cast(pa.string()), integers.cast(pa.string()))
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return mixed(column.to_pylist()).field("text")


def as_label_text(column: pa.Array) -> pa.Array:
    """Like `as_text`, without the zeros that a database's decimal type pads a number with."""
    text = as_text(column)
    return (
        pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
        if pa.types.is_decimal(column.type)
        else text
    )


def distinct(column: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    """Codes and values such that row i holds `values[codes[i]]`. Every value occurs; one may be null."""
    if pa.types.is_dictionary(column.type):
        codes, used = distinct(column.indices)
        return codes, plain(column.dictionary).take(used)
    column = plain(column)
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        column = as_text(column)
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    return encoded.indices.to_numpy(), encoded.dictionary


def first_row(codes: NDArray[np.int32], marked: NDArray[np.bool_]) -> int:
    """The first row that holds one of the marked distinct values."""
    return int(marked[codes].argmax())


def narrow(text: pa.Array) -> pa.Array:
    """Full-width digits and signs, as typed on East Asian keyboards, as the usual ones."""
    if text_bytes(text)[1].max(initial=0) < 0xE3:
        return text
    # Only these, since the same normal form makes 102 of 10 squared.
    wide = matches(text, r"[ -~\x{3000}\x{ff01}-\x{ff5e}\x{ffe0}-\x{ffe6}\p{Sc}\p{Han}]*")
    return pc.if_else(wide, pc.utf8_normalize(text, "NFKC"), text)


def quoted(value: str, unreadable: int) -> str:
    """A cell for a message, unless so many different ones cannot be read that they may be customers' own.

    Of more digits than a date has, as in a tax or telephone number, only the form is shown.
    """
    if unreadable > _MOST_SHOWN and any(map(str.isalpha, value)):
        return "the text"
    if unreadable > _MOST_SHOWN and sum(map(str.isdigit, value)) > 8:
        return 'a value of the form "' + "".join("#" if c.isdigit() else c for c in value[:60]) + '"'
    return f'"{value[:60]}"'


def flags(mask: pa.Array) -> NDArray[np.bool_]:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Which strings match the whole of an RE2 pattern."""
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def text_bytes(text: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """A string array as offsets from 0 and the bytes that they index."""
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    return starts - starts[0], np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]


def read_labels(column: pa.Array) -> Labels:
    codes, values = distinct(column)
    cells = values if pa.types.is_float64(values.type) else as_label_text(values)
    if pa.types.is_string(cells.type):
        cells = pc.utf8_trim(cells, "\0 ")  # Exports of fixed width pad with either.
    return Labels(codes, [label_text(cell) for cell in cells.to_pylist()])
