import math
import zipfile
from datetime import date, datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.utils.escape import unescape

from scorecal.core.errors import ScorecalError
from scorecal.report.cells import sheet_names
from scorecal.report.content import (
    Bar,
    Charts,
    Column,
    Facts,
    Formula,
    Heading,
    Input,
    Lamp,
    Link,
    Number,
    Row,
    Sheet,
    Table,
    Text,
    Undefined,
    Waterfall,
)
from scorecal.report.theme import load_look
from scorecal.report.xlsx.grid import Need, share_columns
from scorecal.report.xlsx.workbook import write_workbook

LOOK = load_look()
CHART = Charts([Waterfall("Bridge", "Step", "Basis points", [Bar("Start", 1, True)])])


@pytest.fixture
def written(tmp_path):
    def write(*sheets):
        write_workbook(sheets, LOOK, tmp_path / "book.xlsx")
        return openpyxl.load_workbook(tmp_path / "book.xlsx")

    return write


def sheet_of(*blocks, name="One", **options):
    return Sheet(name, "Title", "Subtitle", blocks, **options)


def column_of(values, format="text", **options):
    """A table whose header is in A5, and whose values start in A6."""
    return Table([Column("Header", format, key="x", **options)], [[value] for value in values])


def body(sheet):
    return [row[0] for row in sheet.iter_rows(min_row=6)]


def test_labels_stay_text(written):
    same = ["=1+1", "#N/A", "+x", "@x", "007", " a ", "<&>\"'", "_x000D_", "_x005F_x000D_", "评分", "w" * 200]
    changed = {
        "a\x00\x1b": "a��",
        "\ufffe\ud800": "��",
        "a\r\nb\tc": "a\nb c",
        "x" * 40_000: "x" * 32_766 + "…",
    }
    changed["😀" * 20_000] = "😀" * 16_383 + "…"
    cells = body(written(sheet_of(column_of([*same, *changed]))).active)
    assert [unescape(cell.value) for cell in cells] == [*same, *changed.values()]
    assert {cell.data_type for cell in cells} == {"s"}


def test_sheet_names_are_mended_and_links_follow_them(written):
    wanted = ["app", "APP", "History", "'it's, 1!'", "a/b[1]", "x" * 40, "x" * 41, "", "Chart data"]
    mended = ["app", "APP (2)", "History (2)", "it's, 1!", "a-b-1-", "x" * 30 + "…", "x" * 26 + "… (2)", "-"]
    contents = column_of([Link(name, "Go") for name in wanted[1:]])
    book = written(*(sheet_of(contents, CHART, name=name) for name in wanted))
    assert book.sheetnames == [*mended, "Chart data", "Chart data (2)"]
    assert [sheet.sheet_state for sheet in book][-2:] == ["visible", "hidden"]
    links = [cell.hyperlink.location for row in book["app"] for cell in row if cell.hyperlink]
    assert (len(links), links[:3]) == (8, ["'APP (2)'!A1", "'History (2)'!A1", "'it''s, 1!'!A1"])


@given(st.lists(st.text(st.characters() | st.sampled_from("aA' :\ud800😀"), max_size=40), max_size=4))
def test_any_names_become_legal(wanted):
    names = sheet_names(wanted * 2)
    assert len({name.lower() for name in names}) == 2 * len(wanted)
    for name in names:
        assert 0 < len(name.encode("utf-16-le")) <= 62
        assert name == name.strip("'") and not set(name) & set("\\/?*:[]\n")


def test_a_missing_figure_is_never_blank(written):
    values = [np.float64("nan"), math.inf, -math.inf, Undefined("no PD"), None, Number(math.nan, "pd")]
    cells = body(written(sheet_of(column_of(values, "pd", undefined="no defaults"))).active)
    expected = ["no defaults", "infinite", "minus infinite", "no PD", "–", "no defaults"]
    assert [cell.value for cell in cells] == expected


@pytest.mark.parametrize(
    ("value", "format", "stored", "code"),
    [
        (np.int64(1200), "count", 1200, "#,##0"),
        (0.1 + 0.2, "pd", 0.30000000000000004, "0.00%"),
        (0.0003, "pd", 0.0003, "0.000%"),
        (1e-9, "pd", 1e-9, "0.0E+00"),
        (640.0, "score", 640, "0"),
        (0.0312, "score", 0.0312, "0.0000"),
        (Number(0.5, "percent"), "count", 0.5, "0.0%"),
        (date(2026, 12, 31), "text", datetime(2026, 12, 31), "yyyy\\-mm\\-dd"),
        (np.datetime64("2026-03"), "month", datetime(2026, 3, 1), "yyyy\\-mm"),
        (date(1850, 1, 1), "date", "1850-01-01", "General"),
        (np.True_, "general", True, "General"),
        (Lamp("red", "Too low"), "text", "Too low", '"■ "@'),
    ],
)
def test_values_are_stored_whole_with_a_format(written, value, format, stored, code):
    [cell] = body(written(sheet_of(column_of([value], format))).active)
    assert (cell.value, cell.number_format) == (stored, code)


def test_formulas_refer_to_cells_by_name(written):
    grades = Table(
        [Column("A"), Column("N", "count", key="n")], [["a", 1], ["b", 2], Row(["", 3], "total")], name="g"
    )
    texts = ["SUM({g.n})", "{g.n[@]}+{g.n[0]}+{g.n[-1]}", 'BETA.DIST({x},1,1,TRUE)&"{x} T.DIST("']
    rows = [[0.5, Formula(text)] for text in texts]
    own = Table([Column("X", "pd", key="x"), Column("F", "decimal")], rows, name="own")
    sheet = written(sheet_of(own), sheet_of(grades, name="It's")).active
    assert [cell.value for cell in sheet["B"][5:]] == [
        "=SUM('It''s'!$B$6:$B$7)",
        "='It''s'!$B$7+'It''s'!$B$6+'It''s'!$B$7",
        '=_xlfn.BETA.DIST(A8,1,1,TRUE)&"{x} T.DIST("',
    ]


def test_a_match_is_a_word_and_an_uncalculated_one_is_no_pass(written):
    rows = [[1, Formula("{x}<2", match=True)], [1, Formula("COUNTIF({t.m[0]},{PASS})")]]
    sheet = written(
        sheet_of(Table([Column("X", "count", key="x"), Column("M", key="m")], rows, name="t"))
    ).active
    assert sheet["B6"].value == '=IF(IFERROR((A6<2)=TRUE,FALSE),"Pass","Fail")'
    assert sheet["B6"].number_format == '"Not calculated";"Not calculated";"Not calculated";@'
    assert sheet["B7"].value == '=COUNTIF($B$6,"Pass")'
    [colouring] = sheet.conditional_formatting
    assert str(colouring.sqref) == "B6"
    assert [(rule.operator, *rule.formula) for rule in colouring.rules] == [
        ("equal", '"Pass"'),
        ("equal", '"Fail"'),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("{y}", "no column"), ("{u.x}", "no table"), ("{t.x[1]}", "outside its table"), ("{1,2}", "is none of")],
)
def test_a_wrong_reference_writes_no_file(written, tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        written(sheet_of(Table([Column("X", key="x")], [[Formula(text)]], name="t")))
    assert not list(tmp_path.iterdir())


def test_a_drop_down_takes_its_choices_from_cells(written):
    book = written(sheet_of(column_of([Input("007", choices=["007", "a, b"])])))
    [rule] = book.active.data_validations.dataValidation
    assert (str(rule.sqref), rule.formula1) == ("A6", "'Chart data'!$A$4:$A$5")
    assert [cell.value for cell in book["Chart data"]["A"][3:]] == ["007", "a, b"]
    assert (book.active["A6"].value, book.active["A6"].number_format) == ("007", "@")


def test_a_long_label_spans_columns_and_leaves_the_figures_narrow():
    figures = [Need(50, 50, False, False)] * 6
    facts = [Need(140, 140, True, False), Need(120, 300, True, True)]
    grid = share_columns([facts, figures], 300)
    assert grid.widths == [50] * 6
    assert grid.spans[0] == [range(3), range(3, 6)]


@given(
    st.lists(st.lists(st.tuples(st.integers(30, 200), st.booleans(), st.booleans()), min_size=1), max_size=4)
)
def test_every_column_gets_the_width_that_it_needs(drawn):
    tables = [[Need(w, 1.5 * w, text, text and prose) for w, text, prose in table] for table in drawn]
    grid = share_columns(tables, 500)
    assert sum(grid.widths) > 498
    for table, spans in zip(tables, grid.spans, strict=True):
        for need, span in zip(table, spans, strict=True):
            assert sum(grid.widths[column] for column in span) > need.least - 1e-6
            assert need.is_text or len(span) == 1


def test_rows_grow_with_wrapped_text_and_chinese_counts_double(written):
    sheet = written(sheet_of(Text("0" * 50), Text("0" * 400), Text("评" * 200))).active
    short, digits, chinese = (sheet.row_dimensions[row].height for row in (5, 7, 9))
    # 400 digits of 5.07 points take 4 lines of a page 523 points wide.
    assert short < 18 and 4 * 12.75 < digits <= chinese < 85
    assert sheet["A7"].alignment.wrap_text


def test_a_wide_table_turns_the_page_and_shows_every_digit(written):
    sheet = written(sheet_of(Table([Column("N", "money")] * 12, [[-1_234_567_890] * 12]))).active
    assert sheet.page_setup.orientation == "landscape"
    assert sheet.column_dimensions["A"].width > len("-1,234,567,890")


def test_a_long_table_freezes_and_repeats_its_header(written):
    sheet = written(sheet_of(column_of(range(200), "count"))).active
    assert (sheet.freeze_panes, sheet.print_title_rows, len(sheet.row_breaks)) == ("A6", "$5:$5", 3)
    assert (sheet.sheet_view.showGridLines, sheet.page_setup.fitToHeight) == (False, 0)


def test_a_page_starts_at_the_heading_of_a_chart_that_would_be_cut(written):
    sheet = written(sheet_of(*[Heading("Section"), CHART] * 8)).active
    assert [sheet.cell(after.id + 1, 1).value for after in sheet.row_breaks.brk] == ["Section"] * 2


def test_one_page_has_no_breaks_and_shrinks_to_the_screen(written):
    sheet = written(sheet_of(Facts([("a", 1)] * 25), CHART, one_page=True, landscape=True)).active
    assert (sheet.page_setup.fitToHeight, len(sheet.row_breaks)) == (1, 0)
    assert 70 < sheet.sheet_view.zoomScale < 100


def test_heat_darkens_with_size(written):
    cells = body(written(sheet_of(column_of([0, 0.1, 0.9], "percent", heat=True))).active)
    assert cells[0].fill.fill_type is None
    assert cells[1].fill.fgColor.rgb > cells[2].fill.fgColor.rgb


def test_too_many_rows_and_ragged_rows_are_refused(written):
    with pytest.raises(ScorecalError, match="would have 20,001 rows, and the limit is 20,000"):
        written(sheet_of(column_of(range(20_001))))
    with pytest.raises(ValueError, match="2 cells for the 1 columns"):
        Table([Column("A")], [[1, 2]])


def test_the_same_content_gives_the_same_file_but_for_its_time(tmp_path):
    def parts(name):
        write_workbook([sheet_of(CHART, column_of([]), Facts([]))], LOOK, tmp_path / name)
        with zipfile.ZipFile(tmp_path / name) as archive:
            return {part: archive.read(part) for part in archive.namelist() if part != "docProps/core.xml"}

    assert parts("a") == parts("b")
