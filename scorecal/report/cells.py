"""Any text made safe for a workbook. Every cell, sheet name and chart label passes through `clean`."""

import re
from collections.abc import Iterable

from openpyxl.cell import Cell

from scorecal.io.writers import LOOKALIKE, sheet_text

_CELL_LIMIT = 32_767
_NAME_LIMIT = 31
# Excel holds no number nearer to 0.
_SMALLEST = 1e-307
_ILLEGAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_NAMES = re.compile(r"[\\/?*:\[\]]")


def clean(text: str, limit: int = _CELL_LIMIT) -> str:
    """The text with a mark for each character that a workbook cannot hold, cut to `limit` with "…"."""
    if not text.isprintable():
        text = _ILLEGAL.sub("\ufffd", re.sub("\r\n?", "\n", text).replace("\t", " "))
    # Excel counts in UTF-16, where an emoji is two characters.
    if 2 * len(text) > limit and len(units := text.encode("utf-16-le")) > 2 * limit:
        return units[: 2 * limit - 2].decode("utf-16-le", "ignore") + "…"
    return text


def one_line(text: str, limit: int) -> str:
    """Clean text for a place that has little room, such as a tab, a legend or a page header."""
    return clean(" ".join(text.split()), limit)


def put(cell: Cell, value: float | str | None) -> None:
    """Store a value as it is. Left to itself, openpyxl takes =1+1 for a formula and #N/A for an error."""
    if isinstance(value, str):
        cell.value, cell.data_type = sheet_text(value), "s"
    elif isinstance(value, float):
        # openpyxl would round to 16 digits, which can move a score across a bound.
        cell.value, cell.data_type = str(value if abs(value) >= _SMALLEST else 0.0), "n"
    else:
        cell.value = value


def sheet_names(wanted: Iterable[str]) -> list[str]:
    """The nearest names that Excel accepts: short, distinct whatever their case, and never "History"."""
    taken = {"history"}
    names = []
    for text in wanted:
        stem = LOOKALIKE.sub("-", _NOT_IN_NAMES.sub("-", one_line(text, 200))).strip("' ") or "-"
        name, number = clean(stem, _NAME_LIMIT), 1
        while name.upper().casefold() in taken:
            number += 1
            suffix = f" ({number})"
            name = clean(stem, _NAME_LIMIT - len(suffix)) + suffix
        taken.add(name.upper().casefold())
        names.append(name)
    return names


def on_sheet(name: str, cells: str) -> str:
    """A reference to cells of the sheet with this final name."""
    return "'" + name.replace("'", "''") + "'!" + cells
