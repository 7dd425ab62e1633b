"""The cells of Excel's file formats, through calamine, or through openpyxl where an .xlsx sheet needs more."""

import io
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import python_calamine as calamine

from scorecal.core.errors import ScorecalError
from scorecal.io.reader import unreadable

MOST_ROWS, MOST_CELLS, MOST_BYTES = 1_048_576, 30_000_000, 1 << 30
# calamine holds a sheet's whole rectangle, so it is given none with more than this many places for each cell.
_MOST_SPARSE = 10
_DAMAGE = (OSError, KeyError, ValueError, TypeError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass
class SheetCells:
    """The rows of a sheet that are not empty, by their number, with None for an empty cell.

    Cells are (row number, position from 0). `percent` holds those shown as percentages, and is None where
    the format does not tell. `uncalculated` holds formulas without a value, and `merged` the first cell and
    the last row of each merged range.
    """

    rows: dict[int, list[Any]] = field(default_factory=dict)
    percent: set[tuple[int, int]] | None = None
    uncalculated: list[tuple[int, int]] = field(default_factory=list)
    merged: list[tuple[int, int, int]] = field(default_factory=list)


def too_large(name: str, found: str) -> ScorecalError:
    return ScorecalError(
        f"{name} is too large to read as a workbook: {found}. Save the table as CSV or Parquet."
    )


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if max((member.file_size for member in archive.infolist()), default=0) > MOST_BYTES:
            raise too_large(path.name, f"unpacked, a sheet is over the limit of {MOST_BYTES >> 30} GB")


class Xlsx:
    def __init__(self, path: Path) -> None:
        self.path = path
        # On loading, openpyxl goes through every sheet that does not state its size, so a book is loaded once.
        self._loaded: dict[bool, Any] = {}

    @contextmanager
    def _book(self, *, stored_values: bool) -> Iterator[Any]:
        import openpyxl

        try:
            _check_size(self.path)
            # openpyxl warns of styles and extensions that it would lose on saving.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")
                if stored_values not in self._loaded:
                    file = io.BytesIO(self.path.read_bytes())
                    self._loaded[stored_values] = openpyxl.load_workbook(
                        file, read_only=True, data_only=stored_values
                    )
                yield self._loaded[stored_values]
        except ScorecalError:
            raise
        except (*_DAMAGE, IndexError) as error:
            raise unreadable(self.path.name, "an Excel workbook without a password", error) from error

    def heads(self, rows: int) -> dict[str, list[list[Any]]]:
        with self._book(stored_values=True) as book:
            return {
                sheet.title: [[cell.value for cell in row] for row in islice(_rows(sheet), rows)]
                for sheet in book.worksheets
            }

    def grid(self, title: str, first: int, width: int) -> SheetCells:
        with self._book(stored_values=True) as book:
            if _is_plain(book[title]):
                return replace(Calamine(self.path).grid(title, first, width), percent=set())
        rows: dict[int, list[Any]] = {}
        percent, formulas, empty = set(), [], None
        with self._book(stored_values=False) as book:
            for number, cells in enumerate(_rows(book[title], first, width), first):
                if number > MOST_ROWS or len(rows) * width > MOST_CELLS:
                    limit = f"{MOST_ROWS:,} rows and {MOST_CELLS:,} cells"
                    raise too_large(self.path.name, f"the table is over the limit of {limit}")
                # For each row that the file leaves out, openpyxl gives the same object.
                if cells is empty or (values := [cell.value for cell in cells]).count(None) == width:
                    empty = cells
                    continue
                rows[number] = values
                for at, cell in enumerate(cells):
                    if cell.data_type == "f":
                        formulas.append((number, at))
                    if values[at] is not None and cell.has_style and _shows_percent(cell.number_format):
                        percent.add((number, at))
            grid = SheetCells(rows, percent, merged=_merged(book[title]))
        if formulas:
            self._fill_in_formulas(grid, formulas, title, width)
        return grid

    def _fill_in_formulas(
        self, grid: SheetCells, formulas: list[tuple[int, int]], title: str, width: int
    ) -> None:
        with self._book(stored_values=True) as book:
            stored = enumerate(_rows(book[title], formulas[0][0], width), formulas[0][0])
            reached, cells = next(stored)
            for number, at in formulas:
                while reached < number:
                    reached, cells = next(stored)
                grid.rows[number][at] = cells[at].value
                if cells[at].value is None and cells[at].data_type == "n":
                    grid.uncalculated.append((number, at))
            # Some programs store 0 for every formula, and ask Excel to calculate when it opens the file.
            if all(grid.rows[number][at] == 0 for number, at in formulas):
                with zipfile.ZipFile(self.path) as archive:
                    if re.search(rb'fullCalcOnLoad="(?:1|true)"', archive.read("xl/workbook.xml")):
                        grid.uncalculated = formulas


def _rows(sheet: Any, first: int = 1, width: int | None = None) -> Iterator[Any]:
    # The size that a sheet declares can be too small, and openpyxl would stop there.
    sheet.reset_dimensions()
    return sheet.iter_rows(min_row=first, max_col=width)


def _pieces(sheet: Any) -> Iterator[bytes]:
    """The sheet's XML in pieces, which overlap so that every tag is whole in one of them."""
    tail = b""
    with sheet._get_source() as xml:
        while piece := xml.read(1 << 20):
            yield tail + piece
            tail = piece[-64:]


def _is_plain(sheet: Any) -> bool:
    """Whether calamine, which is six times faster, can read all that matters in the sheet.

    It does not tell formulas or percentages, rounds integers of 16 digits, and decodes escapes such as _x000D_.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils import column_index_from_string

    columns, styles, cells, rows = set(), {b"0"}, 0, 0
    for piece in _pieces(sheet):
        if b"f>" in piece or b"_x0" in piece or re.search(rb"v>-?\d{16}", piece):
            return False
        columns.update(found := re.findall(rb'c r="([A-Z]+)', piece))
        styles.update(re.findall(rb' s="(\d+)"', piece))
        cells += len(found)
        rows = max([rows, *map(int, re.findall(rb'row r="(\d+)', piece))])
    places = rows * max((column_index_from_string(column.decode()) for column in columns), default=0)
    formats = (ReadOnlyCell(sheet, 1, 1, None, style_id=int(style)).number_format for style in styles)
    return (
        0 < places <= min(_MOST_SPARSE * cells, MOST_CELLS)
        and rows <= MOST_ROWS
        and not any(map(_shows_percent, formats))
        and not any("_x0" in text for text in sheet._shared_strings)
    )


def _merged(sheet: Any) -> list[tuple[int, int, int]]:
    """Merged cells, which openpyxl does not offer for a sheet that it streams."""
    from openpyxl.utils import range_boundaries

    found = {
        cells
        for piece in _pieces(sheet)
        for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', piece)
    }
    ranges: list[Any] = [range_boundaries(cells.decode()) for cells in found]
    return [(top, column - 1, bottom) for column, top, _, bottom in ranges]


def _shows_percent(number_format: str) -> bool:
    """A sign in quotes or after a backslash, underscore or star is mere decoration, and does not scale the number."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)


class Calamine:
    """The values of any workbook. calamine reads no number formats, so percentages cannot be told."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _book(self) -> Iterator[Any]:
        try:
            if self.path.suffix.lower() == ".xlsb":
                _check_size(self.path)
                self._check_extent()
            with calamine.CalamineWorkbook.from_path(self.path) as book:
                yield book
        except ScorecalError:
            raise
        except (*_DAMAGE, calamine.CalamineError) as error:
            raise unreadable(self.path.name, "an Excel workbook without a password", error) from error

    def _check_extent(self) -> None:
        """calamine holds every cell up to the last, and ends the process if they do not fit in memory."""
        with zipfile.ZipFile(self.path) as archive:
            for name in filter(re.compile(r"xl/worksheets/[^/]+\.bin").fullmatch, archive.namelist()):
                with archive.open(name) as sheet:
                    stated = re.search(rb"(?s)\x94\x01\x10(.{16})", sheet.read(1024))
                _, rows, _, columns = struct.unpack("<4I", stated[1] if stated else bytes(16))
                if (rows + 1) * (columns + 1) > MOST_CELLS:
                    raise too_large(
                        self.path.name, f"a sheet spans more than the limit of {MOST_CELLS:,} cells"
                    )

    def _values(self, sheet: Any, rows: int | None = None, width: int | None = None) -> list[list[Any]]:
        found = sheet.to_python(False, rows, preserve_errors=True, empty_as_none=True)
        error = calamine.CellError
        return [[cell.value if isinstance(cell, error) else cell for cell in row[:width]] for row in found]

    def heads(self, rows: int) -> dict[str, list[list[Any]]]:
        with self._book() as book:
            titles = [
                each.name for each in book.sheets_metadata if each.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            return {
                title: self._values(book.get_sheet_by_name(title, load_merged_cells=False), rows)
                for title in titles
            }

    def grid(self, title: str, first: int, width: int) -> SheetCells:
        with self._book() as book:
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            numbered = islice(enumerate(self._values(sheet, width=width), 1), first - 1, None)
            rows = {
                number: row + [None] * (width - len(row))
                for number, row in numbered
                if row.count(None) < len(row)
            }
            merged = [(top + 1, at, bottom + 1) for (top, at), (bottom, _) in sheet.merged_cell_ranges]
        return SheetCells(rows, merged=merged)
