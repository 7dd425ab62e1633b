"""The cells behind charts and drop-down lists, on a sheet that is hidden so that it does not print."""

from collections.abc import Sequence

from openpyxl.chart.data_source import NumData, NumRef, NumVal, StrData, StrRef, StrVal
from openpyxl.worksheet.worksheet import Worksheet

from scorecal.io.writers import sheet_text
from scorecal.report.xlsx.cells import on_sheet, put
from scorecal.report.xlsx.formulas import cells_at


class ChartData:
    """Sections one below another, each a title over columns with a header. Texts must be clean."""

    def __init__(self, sheet: Worksheet) -> None:
        self.sheet = sheet
        self.rows_used = self._top = self._column = 0

    def section(self, title: str) -> None:
        put(self.sheet.cell(self.rows_used + 2, 1), title)
        self._top, self._column = self.rows_used + 3, 0

    def column(self, header: str, values: Sequence[float | str | None]) -> str:
        """Store the values, and give their reference."""
        self._column += 1
        for row, value in enumerate([header, *values], self._top):
            if value is not None:
                put(self.sheet.cell(row, self._column), value)
        rows = range(self._top, self._top + max(len(values), 1))
        self.rows_used = max(self.rows_used, rows.stop)
        return on_sheet(self.sheet.title, cells_at(rows, range(self._column - 1, self._column), "$"))

    def numbers(self, header: str, values: Sequence[float | None]) -> NumRef:
        """Store the values, and give a chart's reference to them, which holds a copy for previews."""
        points = [NumVal(index, v=value) for index, value in enumerate(values) if value is not None]
        return NumRef(self.column(header, values), NumData("General", len(values), points))

    def labels(self, header: str, values: Sequence[str]) -> StrRef:
        """As `numbers`, for text."""
        points = [StrVal(index, sheet_text(text)) for index, text in enumerate(values)]
        return StrRef(self.column(header, values), StrData(len(values), points))
