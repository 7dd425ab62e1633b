"""Write sheets of content as an Excel workbook."""

import io
from collections.abc import Sequence
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.drawing.image import Image
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, OneCellAnchor, TwoCellAnchor
from openpyxl.drawing.xdr import XDRPositiveSize2D
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import MultiCellRange
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.page import PageMargins
from openpyxl.worksheet.pagebreak import Break
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from scorecal.report.cells import clean, on_sheet, one_line, put, sheet_names
from scorecal.report.content import Formula, Input, Link, Sheet
from scorecal.report.theme import Look
from scorecal.report.xlsx.chart_parts import EMU
from scorecal.report.xlsx.charts import ChartData, native_chart
from scorecal.report.xlsx.formulas import References, cell_at, cells_at
from scorecal.report.xlsx.layout import LOGO_WIDTH, lay_out
from scorecal.report.xlsx.page import END_MARGIN, SIDE_MARGIN, Page
from scorecal.report.xlsx.styles import CellStyles, tint

_LOGO_HEIGHT = 36.0
# Column widths count digits of the workbook's default font, Calibri 11, which are 7 pixels wide.
_POINTS_IN_A_DIGIT = 5.25
# The height, in points, of the rows that Excel shows on a 1080-line screen.
_SCREEN = 570
_SMALLEST_ZOOM = 70


def write_workbook(sheets: Sequence[Sheet], look: Look, path: Path) -> None:
    """Write the sheets in order. Faulty content gives no file."""
    *names, data_name = sheet_names([*(sheet.name for sheet in sheets), look.wording("layout.chart_data")])
    pages = {name: lay_out(sheet, look) for sheet, name in zip(sheets, names, strict=True)}
    book = _Book(pages, data_name, look)
    path.write_bytes(book.file())


class _Book:
    def __init__(self, pages: dict[str, Page], data_name: str, look: Look) -> None:
        self.pages, self.look = pages, look
        self.references = References(pages.items(), look.wording)
        self.final_names = {page.sheet.name: name for name, page in reversed(pages.items())}
        self.book = Workbook()
        self.book.remove(self.book.active)
        for name in pages:
            self.book.create_sheet(name)
        self.data = ChartData(self.book.create_sheet(data_name))
        self.data.sheet.sheet_state = "hidden"
        self.styles = CellStyles(self.book, look.theme)

    def file(self) -> bytes:
        for name, page in self.pages.items():
            sheet = self.book[name]
            self.draw(sheet, page)
            self.fill(sheet, page)
            set_up_screen(sheet, page, self.look)
            if not page.sheet.hidden:  # LibreOffice prints even a hidden sheet that has a print area.
                set_up_print(sheet, page, self.look)
        if not self.data.rows_used:
            self.book.remove(self.data.sheet)
        self.book.properties.title = one_line(self.look.theme.title, 255)
        self.book.properties.creator = one_line(self.look.theme.organisation, 255) or "scorecal"
        file = io.BytesIO()
        self.book.save(file)
        return file.getvalue()

    def draw(self, sheet: Worksheet, page: Page) -> None:
        for chart, rows, left, right in page.frames:
            drawn = native_chart(chart, right - left, page.height_of(rows), self.data, self.look)
            corner = _marker(page, right, rows[-1], page.lines[rows[-1]].height - 1)
            sheet.add_chart(drawn, TwoCellAnchor(_from=_marker(page, left, rows[0], 1), to=corner))
        if self.look.theme.logo:
            logo = Image(io.BytesIO(self.look.theme.logo))
            scale = min(_LOGO_HEIGHT / logo.height, (LOGO_WIDTH - 6) / logo.width)
            width, height = logo.width * scale, logo.height * scale
            corner = _marker(page, sum(page.widths) - width - 3, 0, 3 + (_LOGO_HEIGHT - height) / 2)
            sheet.add_image(
                logo, OneCellAnchor(corner, XDRPositiveSize2D(int(width * EMU), int(height * EMU)))
            )

    def fill(self, sheet: Worksheet, page: Page) -> None:
        matches, merges = [], []
        for row, line in enumerate(page.lines):
            cells: list[Cell | None] = [None] * (max(line.cells, default=-1) + 1)
            for column, (value, style, text) in line.cells.items():
                cell = Cell(sheet, row + 1, column + 1, style_array=self.styles[style])
                if isinstance(value, Formula):
                    formula = self.references.resolve(value, sheet.title, row, line.tables[column])
                    cell.value = "=" + clean(formula)
                    matches += [cell.coordinate] if value.match else []
                elif isinstance(value, Link):
                    put(cell, text)
                    cell.hyperlink = self.link(cell.coordinate, value)
                elif isinstance(value, Input):
                    put(cell, value.value)
                    self.offer(sheet, cell.coordinate, value.choices)
                else:
                    put(cell, value)
                cells[column] = cell
            sheet.append(cells)
            merges += [cells_at(range(row, row + 1), span) for span in line.merges]
            sheet.row_dimensions[row + 1].height = round(line.height, 2)
        # The merged cells have their styles already, which `merge_cells` would slowly work out again.
        sheet.merged_cells = MultiCellRange(merges)
        if matches:
            self.colour_matches(sheet, matches)

    def link(self, at: str, link: Link) -> Hyperlink:
        if link.sheet not in self.final_names:
            raise ValueError(f'A link leads to "{link.sheet}", and no sheet has that name.')
        name = self.final_names[link.sheet]
        headings = [line.heading for line in self.pages[name].lines]
        if link.heading not in headings:
            raise ValueError(f'A link leads to "{link.heading}", and "{link.sheet}" has no such heading.')
        return Hyperlink(ref=at, location=on_sheet(name, cell_at(headings.index(link.heading), 0)))

    def offer(self, sheet: Worksheet, at: str, choices: Sequence[str]) -> None:
        """A drop-down list. Its choices go in cells, since a list written out cannot hold commas."""
        if choices:
            self.data.section(f"{sheet.title} {at}")
            cells = self.data.column("", [clean(choice) for choice in choices])
            rule = DataValidation("list", cells, sqref=at, allow_blank=True, showErrorMessage=True)
            sheet.add_data_validation(rule)

    def colour_matches(self, sheet: Worksheet, cells: list[str]) -> None:
        for status, word in (("green", self.references.passed), ("red", self.references.failed)):
            colour = self.look.theme.colours[status]
            font = Font(color="FF" + colour, b=True)
            fill = PatternFill(bgColor="FF" + tint(colour, 0.15))
            sheet.conditional_formatting.add(
                " ".join(cells), CellIsRule("equal", [word], font=font, fill=fill)
            )


def _marker(page: Page, across: float, row: int, down: float) -> AnchorMarker:
    """The spot `across` points from the sheet's left edge and `down` points into a row."""
    column = 0
    while column < len(page.widths) and across >= page.widths[column] - 0.01:
        across = max(across - page.widths[column], 0)
        column += 1
    return AnchorMarker(column, int(across * EMU), row, int(down * EMU))


def set_up_screen(sheet: Worksheet, page: Page, look: Look) -> None:
    sheet.sheet_view.showGridLines = False
    sheet.sheet_state = "hidden" if page.sheet.hidden else "visible"
    sheet.sheet_properties.tabColor = "FF" + look.theme.colours[page.sheet.tab]
    sheet.freeze_panes = cell_at(page.frozen, 0)
    for column, width in enumerate(page.widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = round(width / _POINTS_IN_A_DIGIT, 2)
    if page.sheet.one_page:
        zoom = int(100 * _SCREEN / page.height_of(range(len(page.lines))))
        sheet.sheet_view.zoomScale = min(max(zoom, _SMALLEST_ZOOM), 100)


def set_up_print(sheet: Worksheet, page: Page, look: Look) -> None:
    theme = look.theme
    sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    sheet.page_setup.orientation = "landscape" if page.landscape else "portrait"
    sheet.page_setup.paperSize = theme.paper.code
    is_single = not page.breaks
    sheet.page_setup.fitToWidth, sheet.page_setup.fitToHeight = 1, int(is_single)
    sheet.print_area = cells_at(range(page.printed), range(len(page.widths)))
    sheet.print_options.horizontalCentered = True
    # Wider margins shrink the print. A fixed scale could push a column onto a page of its own.
    side = round((SIDE_MARGIN + page.width * (1 - page.shrink) / 2) / 72, 3)
    end = round(END_MARGIN / 72, 3)
    sheet.page_margins = PageMargins(side, side, end, end, header=0.35, footer=0.35)
    if not is_single:
        sheet.row_breaks.brk = [Break(row) for row in page.breaks]
        if page.repeated:
            sheet.print_title_rows = f"{page.repeated.start + 1}:{page.repeated.stop}"
    sheet.HeaderFooter.scaleWithDoc = False
    numbers = _literal(look.wording("layout.page", page="\ue000", pages="\ue001"), 60)
    rest = look.wording("layout.on_screen") if page.printed < len(page.lines) else ""
    for part, text in (
        (sheet.oddHeader.left, _literal(theme.title, 90)),
        (sheet.oddHeader.right, _literal(theme.organisation, 50)),
        (sheet.oddFooter.left, "&A"),
        (sheet.oddFooter.center, _literal(rest, 50)),
        (sheet.oddFooter.right, numbers.replace("\ue000", "&P").replace("\ue001", "&N")),
    ):
        if text:
            part.text, part.size, part.color = text, 8, theme.colours["muted"]
            part.font = theme.font.replace('"', "") + ",Regular"


def _literal(text: str, limit: int) -> str:
    """Text for a header, where "&" starts a code and the whole may have 255 characters."""
    return one_line(text, max(limit - text.count("&"), limit // 2)).replace("&", "&&")
