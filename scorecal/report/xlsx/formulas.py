"""Turn the names in a formula into cell references, once every sheet is laid out."""

import re
from collections.abc import Iterable

from openpyxl.utils import get_column_letter

from scorecal.core.errors import suggestion
from scorecal.core.wording import Wording
from scorecal.report.cells import on_sheet, one_line
from scorecal.report.content import Formula
from scorecal.report.xlsx.page import Page, Placement

# Quoted text is matched only so that it is passed over. The functions with a dot in their name, and IFNA,
# date from Excel 2010 or later, which the file format marks with a prefix.
_PARTS = re.compile(r'"[^"]*"|\{(?P<name>[^{}]*)\}|(?<![\w.])(?P<function>[A-Z]+(?:\.[A-Z0-9]+)+|IFNA)(?=\()')
_NAME = re.compile(r"(?:(\w+)\.)?(\w+)(?:\[(-?\d+|@)\])?")


def cells_at(rows: range, columns: range, fixed: str = "") -> str:
    """A1 or A1:B2 for positions that count from 0. With `fixed` as "$" the reference is absolute."""
    first, last = (f"{fixed}{get_column_letter(columns[end] + 1)}{fixed}{rows[end] + 1}" for end in (0, -1))
    return first if first == last else f"{first}:{last}"


def cell_at(row: int, column: int, fixed: str = "") -> str:
    return f"{fixed}{get_column_letter(column + 1)}{fixed}{row + 1}"


class References:
    """The named tables of a workbook, from its pages by their final names."""

    def __init__(self, pages: Iterable[tuple[str, Page]], wording: Wording) -> None:
        words = (one_line(wording(f"layout.{key}"), 60) for key in ("pass", "fail"))
        self.passed, self.failed = ('"' + word.replace('"', '""') + '"' for word in words)
        self._tables: dict[str, tuple[str, Placement]] = {}
        for sheet, page in pages:
            for name, placement in page.tables:
                if name in self._tables:
                    raise ValueError(f'Two tables are named "{name}".')
                self._tables[name] = sheet, placement

    def resolve(self, formula: Formula, sheet: str, row: int, own: Placement) -> str:
        """The formula as the file stores it, for a cell in this row of the table `own`."""

        def replaced(part: re.Match[str]) -> str:
            if part["function"]:
                return "_xlfn." + part["function"]
            if part["name"] == "PASS":
                return self.passed
            return part[0] if part["name"] is None else self._cells(part["name"], sheet, row, own)

        text = _PARTS.sub(replaced, formula.text.removeprefix("="))
        return f"IF(IFERROR(({text})=TRUE,FALSE),{self.passed},{self.failed})" if formula.match else text

    def _cells(self, name: str, sheet: str, row: int, own: Placement) -> str:
        parts = _NAME.fullmatch(name)
        if not parts or (parts[3] and not parts[1]):
            raise ValueError(f"{{{name}}} is none of {{key}}, {{table.key}} and {{table.key[0]}}.")
        table, key, index = parts.groups()
        if table and table not in self._tables:
            raise ValueError(f"{{{name}}} names no table.{suggestion(table, self._tables)}")
        home, (rows, columns) = self._tables[table] if table else (sheet, own)
        if key not in columns:
            raise ValueError(f"{{{name}}} names no column.{suggestion(key, columns)}")
        if not table:
            return cell_at(row, columns[key])
        position = row - own.rows.start if index == "@" else int(index or 0)
        if not -len(rows) <= position < len(rows):
            raise ValueError(f"{{{name}}} is outside its table of {len(rows)} rows.")
        column = range(columns[key], columns[key] + 1)
        cells = cell_at(rows[position], column[0], "$") if index else cells_at(rows, column, "$")
        return cells if home == sheet else on_sheet(home, cells)
