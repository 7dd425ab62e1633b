"""Stack a sheet's blocks into rows of styled cells, with heights that hold their text."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice, pairwise

from scorecal.core.errors import ScorecalError
from scorecal.report.cells import one_line
from scorecal.report.content import (
    Beside,
    Block,
    Charts,
    Facts,
    Formula,
    Heading,
    Input,
    Link,
    Sheet,
    Table,
    Text,
)
from scorecal.report.theme import Look
from scorecal.report.xlsx.grid import Need, share_columns
from scorecal.report.xlsx.page import (
    END_MARGIN,
    SIDE_MARGIN,
    TALLEST_ROW,
    ChartBox,
    Page,
    Placement,
    SheetRow,
)
from scorecal.report.xlsx.pagination import paginate
from scorecal.report.xlsx.styles import Ruler, Style, tint
from scorecal.report.xlsx.tables import Styled, styled
from scorecal.report.xlsx.values import Shown, show

MOST_ROWS = 20_000
LOGO_WIDTH = 130.0
_SMALLEST_PORTRAIT_SCALE = 0.66
_MOST_FROZEN = 220.0
_GAP = 10.0
_CHART_ROWS = 14
_CHART_HEIGHTS = {1: 250.0, 2: 250.0, 3: 230.0}
_LOWEST_CHART = 210.0
_GUTTER = Need(_GAP, _GAP, False, False)
# The rows of a table that a page break leaves on either side, at least.
_FEWEST_ROWS = 4

# Tables that stand side by side, each with its title. Most are alone and have none.
_Abreast = list[tuple[Styled, str]]


def lay_out(sheet: Sheet, look: Look) -> Page:
    """The sheet as rows, on printed pages."""
    parts = [
        part for block in sheet.blocks for part in (block.tables if isinstance(block, Beside) else [block])
    ]
    count = sum(len(part.rows) for part in parts if isinstance(part, Table))
    if count > MOST_ROWS:
        raise ScorecalError(
            f'The sheet "{one_line(sheet.name, 60)}" would have {count:,} rows, and the limit is '
            f"{MOST_ROWS:,}. Use fewer segments, grades or periods."
        )
    ruler = Ruler(look.theme)
    contents = [
        _styled(block, look, ruler) for block in sheet.blocks if not isinstance(block, Facts) or block.pairs
    ]
    paper = look.theme.paper
    for landscape in (sheet.landscape, True):
        across, down = (paper.height, paper.width) if landscape else (paper.width, paper.height)
        width = across - 2 * SIDE_MARGIN
        blocks = [
            part
            for block in contents
            for part in (_wrapped(block, width) if isinstance(block, list) else [block])
        ]
        grid = share_columns([_needs(block) for block in blocks if isinstance(block, list)], width)
        if width / sum(grid.widths) >= _SMALLEST_PORTRAIT_SCALE:
            break
    stack = _Stack(Page(sheet, landscape, width, down - 2 * END_MARGIN, grid.widths), look, ruler)
    stack.titles()
    placed = iter(grid.spans)
    for block, following in pairwise([*blocks, None]):
        match block:
            case Heading():
                stack.heading(block)
            case Text():
                stack.text(block)
                stack.lines[-1].keep = block.style == "plain" and isinstance(following, list | Charts)
            case Charts():
                stack.charts(block)
            case list():
                stack.tables(block, next(placed))
            case _:
                raise TypeError(f"A sheet cannot hold a {type(block).__name__}. Put charts in Charts([...]).")
    stack.finish()
    paginate(stack.page)
    return stack.page


def _styled(block: Block, look: Look, ruler: Ruler) -> Block | _Abreast:
    if isinstance(block, Beside):
        titles = block.titles or [""] * len(block.tables)
        return [
            (styled(table, look, ruler), title) for table, title in zip(block.tables, titles, strict=True)
        ]
    return [(styled(block, look, ruler), "")] if isinstance(block, Table | Facts) else block


def _needs(tables: _Abreast) -> list[Need]:
    return [need for table, _ in tables for need in (_GUTTER, *table.needs)][1:]


def _wrapped(tables: _Abreast, width: float) -> Iterator[_Abreast]:
    """The tables in as few rows as the page's width allows. An empty table is alone, above its note."""
    row: _Abreast = []
    for table in tables:
        least = sum(need.least for need in _needs([*row, table]))
        if row and (0.9 * least > width or not table[0].body or not row[-1][0].body):
            yield row
            row = []
        row.append(table)
    if row:
        yield row


class _Stack:
    """Adds blocks to the foot of a page."""

    def __init__(self, page: Page, look: Look, ruler: Ruler) -> None:
        self.page, self.look, self.ruler = page, look, ruler
        self.lines = page.lines
        self.colours = look.theme.colours
        self.body = Style(self.colours["text"], look.theme.size)
        self.across = range(len(page.widths))
        self.gap_due = 0.0

    def line(self, cells: Sequence[Shown], spans: Sequence[range], keep: bool = False) -> SheetRow:
        line = SheetRow(self.ruler.height("", self.body, 1), keep=keep)
        for shown, span in zip(cells, spans, strict=True):
            value, style, text = shown
            spills = False
            if isinstance(value, str | Input | Link):
                width = sum(self.page.widths[span.start : span.stop])
                fits = "\n" not in text and self.ruler.width(text, style) <= width + 0.01
                lines: float = 1 if fits else self.ruler.lines(text, style, width)
                if isinstance(value, Input):
                    lines = max(lines, value.lines, 1.4)
                line.height = min(max(line.height, self.ruler.height(text, style, lines)), TALLEST_ROW)
                if lines > 1:
                    shown = Shown(value, style._replace(wrap=True), text)
                # One line of text runs on over the empty cells beside it, and so needs no merging.
                spills = lines == 1 and style.align == "left" and isinstance(value, str)
            line.cells[span.start] = shown
            if style.fill or style.border:
                line.cells |= dict.fromkeys(span[1:], Shown(None, style))
            if len(span) > 1 and not spills:
                line.merges.append(span)
        self.lines.append(line)
        return line

    def paragraph(self, text: str, style: Style, keep: bool = False) -> SheetRow:
        return self.line([show(text, style, self.look)], [self.across], keep)

    def gap(self, height: float, then: float = _GAP) -> None:
        """Leave room above a block, and note what is due below it."""
        if height:
            self.lines.append(SheetRow(height, keep=self.lines[-1].keep))
        self.gap_due = then

    def titles(self) -> None:
        sheet, span = self.page.sheet, self.across
        while self.look.theme.logo and len(span) > 1 and sum(self.page.widths[span.stop :]) < LOGO_WIDTH:
            span = span[:-1]
        title = self.body._replace(colour=self.colours["primary"], size=self.body.size + 8, bold=True)
        subtitle = self.body._replace(colour=self.colours["muted"])
        self.line([show(one_line(sheet.title, 120), title, self.look)], [span], keep=True).height += 2
        self.line([show(one_line(sheet.subtitle, 400), subtitle, self.look)], [span], keep=True)
        self.paragraph("", self.body._replace(border="title"), keep=True).height = 3
        self.gap(6, then=0)
        self.page.frozen = len(self.lines)

    def heading(self, block: Heading) -> None:
        if block.optional:
            self.page.optional.append(len(self.lines))
        self.gap(self.gap_due * 1.3, then=0)
        style = self.body._replace(colour=self.colours["primary"], size=self.body.size + 2, bold=True)
        line = self.paragraph(block.text, style, keep=True)
        line.height, line.heading = line.height + 2, block.text

    def text(self, block: Text) -> None:
        style = self.body
        if block.style == "note":
            style = style._replace(colour=self.colours["muted"], size=style.size - 1)
            self.lines[-1].keep = True
            self.gap(min(self.gap_due, 2))
        elif block.style == "lead":
            style = style._replace(size=style.size + 1, fill=tint(self.colours["accent"], 0.1), indent=1)
            self.gap(self.gap_due)
        else:
            self.gap(min(self.gap_due, 6), then=6)
        # A row has a greatest height, so each line of a long text gets its own.
        for part in block.text.splitlines():
            line = self.paragraph(part, style)
            line.height = min(line.height + (8 if block.style == "lead" else 0), TALLEST_ROW)

    def charts(self, block: Charts) -> None:
        self.gap(self.gap_due)
        count, whole = len(block.charts), sum(self.page.widths)
        height = _CHART_HEIGHTS[count] * max(whole / self.page.width, 1)
        rows = range(len(self.lines), len(self.lines) + _CHART_ROWS)
        self.lines += [SheetRow(height / _CHART_ROWS, keep=row != rows[-1]) for row in rows]
        step = (whole + _GAP) / count
        for position, chart in enumerate(block.charts):
            self.page.frames.append(ChartBox(chart, rows, position * step, (position + 1) * step - _GAP))

    def tables(self, abreast: _Abreast, spans: Sequence[range]) -> None:
        self.gap(self.gap_due)
        unused = iter([range(0), *spans])
        # Each table takes a gutter, which it leaves empty, and then its own columns.
        placed = [(table, list(islice(unused, 1, len(table.needs) + 1))) for table, _ in abreast]
        top = len(self.lines)
        if any(title for _, title in abreast):
            style = self.body._replace(colour=self.colours["primary"], bold=True)
            wide = [range(own[0].start, own[-1].stop) for _, own in placed]
            self.line([show(title, style, self.look) for _, title in abreast], wide, keep=True)
        self.header(placed)
        header, first = self.lines[top:], len(self.lines)
        placements: dict[int, Placement] = {}
        for table, own in placed:
            placements |= dict.fromkeys((span.start for span in own), self.placement(table, own))
        for row in range(max(len(table.body) for table, _ in placed)):
            reaching = [(table.body[row], own) for table, own in placed if row < len(table.body)]
            cells = [cell for cells, _ in reaching for cell in cells]
            line = self.line(cells, [span for _, own in reaching for span in own])
            line.tables, line.header = placements, header if row else ()
            self.page.has_formulas |= any(isinstance(cell.value, Formula) for cell in cells)
        body = self.lines[first:]
        if not body:
            self.text(Text(self.look.wording("layout.no_rows"), "note"))
            return
        for line in body[: _FEWEST_ROWS - 1][: len(body) - 1] + body[-_FEWEST_ROWS:-1]:
            line.keep = True
        is_long = self.page.height_of(range(top, len(self.lines))) > 0.8 * self.page.room
        self.page.repeated = range(top, first) if is_long else range(0)

    def placement(self, table: Styled, spans: Sequence[range]) -> Placement:
        """Where the table's cells will be, if its body comes next."""
        counted = [len(self.lines) + row for row, total in enumerate(table.totals) if not total]
        keys = {column.key: span.start for column, span in zip(table.table.columns, spans, strict=True)}
        keys.pop("", None)
        placement = Placement(range(counted[0], counted[-1] + 1) if counted else range(0), keys)
        if table.table.name:
            self.page.tables.append((table.table.name, placement))
            self.page.has_formulas = True
        return placement

    def header(self, placed: Sequence[tuple[Styled, list[range]]]) -> None:
        if any(column.group for table, _ in placed for column in table.table.columns):
            groups = [group for table, own in placed for group in self.groups(table, own)]
            self.line([cell for cell, _ in groups], [span for _, span in groups], keep=True)
        if cells := [cell for table, _ in placed for cell in table.header]:
            line = self.line(cells, [span for _, own in placed for span in own], keep=True)
            line.height = min(line.height + 3, TALLEST_ROW)

    def groups(self, table: Styled, spans: Sequence[range]) -> Iterator[tuple[Shown, range]]:
        for group, members in groupby(zip(table.table.columns, spans, strict=True), lambda m: m[0].group):
            under = [span for _, span in members]
            style = table.header[0].style._replace(align="left")
            if group:
                style = style._replace(align="center", indent=0, border="group")
            yield show(group, style, self.look), range(under[0].start, under[-1].stop)

    def finish(self) -> None:
        page = self.page
        # Excel's repeated rows head every later page, so they suit only a table that nothing follows.
        below = self.lines[page.repeated.stop :]
        if any(line.heading for line in below) or any(
            frame.rows.start > page.repeated.start for frame in page.frames
        ):
            page.repeated = range(0)
        alone = sum(isinstance(block, Table | Beside) for block in page.sheet.blocks) == 1
        if page.repeated and alone and page.height_of(range(page.repeated.stop)) <= _MOST_FROZEN:
            page.frozen = page.repeated.stop
        if page.sheet.one_page and page.frames:
            charts = {frame.rows for frame in page.frames}
            excess = max(page.height_of(range(len(self.lines))) - page.room, 0) / len(charts)
            for rows in charts:
                height = max(page.height_of(rows) - excess, _LOWEST_CHART)
                for row in rows:
                    self.lines[row].height = height / _CHART_ROWS
