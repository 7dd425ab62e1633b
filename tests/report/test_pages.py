"""How sheets fall onto printed pages. An A4 portrait page holds about 45 rows of a table."""

import itertools
import random
import re
import shutil
import subprocess

import openpyxl
import pytest

from scorecal.report.content import (
    Bar,
    Beside,
    Charts,
    Column,
    Formula,
    Heading,
    Link,
    Sheet,
    Table,
    Text,
    Waterfall,
)
from scorecal.report.theme import load_look
from scorecal.report.xlsx.layout import lay_out
from scorecal.report.xlsx.workbook import write_workbook

LOOK = load_look()
CHART = Charts([Waterfall("Bridge", "Step", "Basis points", [Bar("Start", 1, True)])])


def table(rows, header="N", width=1, **options):
    return Table([Column(header, "count", key="n")] * width, [[n] * width for n in range(rows)], **options)


def sheet_of(*blocks, name="One", **options):
    return Sheet(name, "Title", "Subtitle", blocks, **options)


@pytest.fixture
def written(tmp_path):
    def write(*sheets):
        write_workbook(sheets, LOOK, tmp_path / "book.xlsx")
        return openpyxl.load_workbook(tmp_path / "book.xlsx").active

    return write


def pages(sheet):
    """The values of column A on each page."""
    values = [cell.value for cell in sheet["A"]]
    ends = [0, *(after.id for after in sheet.row_breaks.brk), len(values)]
    return [[v for v in values[start:stop] if v is not None] for start, stop in itertools.pairwise(ends)]


def test_a_few_lines_over_shrink_the_print_and_many_take_another_page(written):
    assert written(sheet_of(table(30))).page_margins.left == 0.5
    few = written(sheet_of(table(47)))
    assert (len(pages(few)), few.page_setup.fitToHeight) == (1, 1)
    assert few.page_margins.left > 0.5
    many = written(sheet_of(table(70)))
    assert (len(pages(many)), many.page_margins.left) == (2, 0.5)


def test_a_table_among_others_breaks_under_its_own_header(written):
    sheet = written(sheet_of(table(20, "A"), table(50, "B"), Heading("End"), CHART))
    first, second = pages(sheet)
    assert (sheet.print_title_rows, second[0]) == (None, "B")
    assert first[2:] + second[1:] == ["A", *range(20), "B", *range(50), "End"]
    assert sheet.cell(sheet._charts[0].anchor._from.row, 1).value == "End"


def test_no_header_is_copied_among_cells_that_formulas_read(written):
    total = Table([Column("Sum")], [[Formula("SUM({t.n})")]])
    sheet = written(sheet_of(table(70, name="t"), total))
    assert [cell.value for cell in sheet["A"][5:75]] == list(range(70))
    assert pages(sheet)[-1][-1] == "=SUM($A$6:$A$75)"


def mixed(seed):
    draw = random.Random(seed)
    blocks = []
    for _ in range(draw.randint(5, 9)):
        blocks += [Heading("Section"), draw.choice([CHART, table(draw.randint(8, 60))]), Text("Note", "note")]
    return sheet_of(*blocks, name=f"Sheet {seed}")


@pytest.mark.parametrize("seed", range(20))
def test_no_page_is_mostly_blank_or_overfull_or_parts_what_belongs_together(seed):
    page = lay_out(mixed(seed), LOOK)
    for start, stop in itertools.pairwise([0, *page.breaks, len(page.lines)]):
        assert 0.5 < page.height_of(range(start, stop)) * page.shrink / page.room <= 1
        texts = [line.cells[0].text for line in page.lines[start:stop] if line.cells]
        assert texts[0] != "Note" and texts[-1] not in ("Section", "N")
        assert not any(start in frame.rows[1:] for frame in page.frames)


def test_the_chart_of_a_short_sheet_grows():
    alone, among = (lay_out(sheet_of(CHART, *more), LOOK) for more in ([], [table(20)]))
    assert among.height_of(among.frames[0].rows) == pytest.approx(250)
    assert alone.height_of(alone.frames[0].rows) == pytest.approx(337.5)


def test_an_optional_section_prints_only_where_it_takes_no_further_page(written):
    short, long = (
        written(sheet_of(table(30), Heading("More", optional=True), table(rows))) for rows in (5, 80)
    )
    assert short.print_area.endswith(f"${short.max_row}") and not short.oddFooter.center.text
    assert long.print_area.endswith("$35") and len(long.row_breaks) == 0
    assert long.oddFooter.center.text == "The rest of this sheet is on screen"


def test_a_hidden_sheet_has_no_print_area(tmp_path):
    write_workbook(
        [sheet_of(table(3)), Sheet("Two", "", "", [table(3)], hidden=True)], LOOK, tmp_path / "b.xlsx"
    )
    hidden = openpyxl.load_workbook(tmp_path / "b.xlsx")["Two"]
    assert hidden.sheet_state == "hidden" and not hidden.print_area


def test_a_screen_sheet_prints_its_top_and_says_so(written):
    sheet = written(sheet_of(table(500), screen=True))
    assert 45 < int(sheet.print_area.rpartition("$")[2]) < 66  # 742 points at 75%, in rows of 15 or more
    assert (sheet.page_setup.fitToHeight, len(sheet.row_breaks), sheet.max_row) == (1, 0, 505)
    assert sheet.oddFooter.center.text == "The rest of this sheet is on screen"
    short = written(sheet_of(table(10), screen=True))
    assert short.print_area.endswith("$15") and not short.oddFooter.center.text


@pytest.mark.external
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_prints_the_pages_that_were_planned(tmp_path):
    long = sheet_of(table(500), screen=True)
    sheets = [long, sheet_of(table(47), name="Shrunk"), *map(mixed, range(3))]
    write_workbook(sheets, LOOK, tmp_path / "book.xlsx")
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run(
        [*command, "--convert-to", "pdf", "book.xlsx"], cwd=tmp_path, check=True, capture_output=True
    )
    printed = len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "book.pdf").read_bytes()))
    assert printed == 2 + sum(len(lay_out(sheet, LOOK).breaks) + 1 for sheet in sheets[2:])


def test_narrow_tables_stand_side_by_side_and_keep_their_own_formulas(written):
    right = Table([Column("B", "count", key="n"), Column("F", "count")], [[7, Formula("{n}+SUM({t.n})")]])
    sheet = written(sheet_of(Beside([table(2, "A", name="t"), right], ["Left", "Right"])))
    assert list(sheet.iter_rows(min_row=5, max_col=4, values_only=True)) == [
        ("Left", None, "Right", None),
        ("A", None, "B", "F"),
        (0, None, 7, "=C7+SUM($A$7:$A$8)"),
        (1, None, None, None),
    ]


def test_tables_that_are_too_wide_or_empty_go_below(written):
    sheet = written(sheet_of(Beside([table(1, "A", 9), table(1, "B", 9), table(0, "C")])))
    assert pages(sheet) == [["Title", "Subtitle", "A", 0, "B", 0, "C", "Nothing to show."]]
    assert sheet.page_setup.orientation == "portrait"
    with pytest.raises(ValueError, match="1 titles for 2 tables"):
        Beside([table(1), table(1)], ["Left"])


def test_a_link_finds_its_heading_below_a_repeated_header(written):
    target = sheet_of(table(20), table(50), Heading("End"), table(3), name="Other")
    sheet = written(sheet_of(Table([Column("Go")], [[Link("Other", "There", "End")]])), target)
    name, _, at = sheet["A6"].hyperlink.location.partition("!")
    assert (name, sheet.parent["Other"][at].value) == ("'Other'", "End")
    with pytest.raises(ValueError, match="no such heading"):
        written(sheet_of(Table([Column("Go")], [[Link("One", "There", "End")]])))
