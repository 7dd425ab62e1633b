"""Id columns as 64-bit hashes that are the same in every format, process and release."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorecal.io.columns import MIXED, as_label_text, flags, matches, plain, text_bytes
from scorecal.io.reader import CellError

_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
_BLOCK = 32_768


def read_ids(column: pa.Array) -> NDArray[np.uint64]:
    """A hash of each cell's `label_text`, worked out on whole arrays, and 0 for an empty cell."""
    return text_hashes(_id_text(plain(column)))


def combined(columns: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """One hash for each row of a key of several columns, and 0 where any of them is empty."""
    key = columns[0]
    for column in columns[1:]:
        key = np.where((key != 0) & (column != 0), _mix(_mix(key) + column), np.uint64(0))
    return key


def text_hashes(text: pa.Array) -> NDArray[np.uint64]:
    text = text.fill_null("")
    # Blocks that fit the processor's cache halve the time.
    return np.concatenate([_hashes(text.slice(start, _BLOCK)) for start in range(0, len(text), _BLOCK)])


def _id_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        numbers = column.to_numpy(zero_copy_only=False)
        _refuse_rounded(np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1))
    if column.type == MIXED:
        # Excel keeps 15 digits.
        _refuse_rounded(flags(pc.greater_equal(column.field("number"), 1e15)))
    text = as_label_text(column)
    _, data = text_bytes(text)
    # This is label_text for whole arrays, skipped when no byte calls for it.
    # Spaces, commas and points sort before the digits, and other scripts after the letters.
    if len(data) and (data.min() <= ord(",") or data.max() > 127 or (data == ord(".")).any()):
        text = pc.utf8_trim_whitespace(text)
        _refuse_rounded(matches(text, r"\d[.,]\d{1,5}[eE]\+\d\d"))
        if flags(pc.ends_with(text, "0")).any():
            text = pc.replace_substring_regex(text, r"^([+-]?\d+)(?:[.,]0{1,2}|\.0{4,})$", r"\1")
    return text


def _refuse_rounded(rounded: NDArray[np.bool_]) -> None:
    if rounded.any():
        row = int(rounded.argmax())
        raise CellError(
            row,
            "the id was stored as a rounded number, so different ids may have become one. "
            "Export the column again as text.",
        )


def _hashes(text: pa.Array) -> NDArray[np.uint64]:
    offsets, data = text_bytes(text)
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    sizes = np.diff(offsets)
    hashes = sizes.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for done in range(0, int(sizes.max()), 8):
        rows = slice(None) if sizes.min() > done else np.flatnonzero(sizes > done)
        words = word_at[offsets[:-1][rows] + done] & _MASKS[np.minimum(sizes[rows] - done, 8)]
        hashes[rows] = _mix(hashes[rows] ^ words)
    return hashes


def _mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finishing step of SplitMix64: one to one, and each bit affects all others."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
