"""A sheet past a stated limit is refused, and one at the limit is read."""

import datetime as dt
import re
import struct
import zipfile

import openpyxl
import pytest

from scorecal.core.errors import ScorecalError
from scorecal.io.formats.sheets import _shows_percent
from scorecal.io.source import open_source
from tests.io.reading import SCORE, read


def test_a_table_may_have_2000_columns(tmp_path):
    def saved(width):
        book = openpyxl.Workbook()
        book.active.append(["score", *(f"x{n}" for n in range(1, width))])
        book.active.append([615] * width)
        book.save(path := tmp_path / f"{width}.xlsx")
        return path

    assert read(saved(2000), SCORE) == [615]
    with pytest.raises(ScorecalError, match="limit of 2,000 columns"):
        read(saved(2001), SCORE)


def test_an_xlsb_sheet_that_spans_too_many_cells_is_refused(tmp_path):
    with pytest.importorskip("pyxlsbwriter").XlsbWriter(str(small := tmp_path / "small.xlsb")) as writer:
        writer.add_sheet("Loans")
        writer.write_sheet([["score", "bad"], [615, 0]])
    # The record BrtWsDim holds the first and last row and column, as Excel writes them for a cell at XFD1048576.
    extent = b"\x94\x01\x10" + struct.pack("<4I", 0, 1_048_575, 0, 16_383)
    with zipfile.ZipFile(small) as old, zipfile.ZipFile(large := tmp_path / "large.xlsb", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if re.fullmatch(r"xl/worksheets/[^/]+\.bin", name):
                content = re.sub(rb"(?s)\x94\x01\x10.{16}", lambda _: extent, content, count=1)
            new.writestr(name, content)
    assert read(small, SCORE) == [615]
    with pytest.raises(ScorecalError, match="spans more than the limit of 30,000,000 cells"):
        read(large, SCORE)


@pytest.mark.parametrize(
    "value",
    [
        615,
        0.1 + 0.7,
        1e-7,
        1234567890123457,
        True,
        "007",
        "#N/A",
        "a_x000D_b",
        "王伟",
        dt.datetime(2024, 1, 31, 9),
    ],
)
def test_a_formula_elsewhere_on_a_sheet_changes_no_cell(tmp_path, value):
    def cells(elsewhere):
        book = openpyxl.Workbook()
        for row in (["score", "other"], [600, elsewhere], [value, 1], [], [None, 1]):
            book.active.append(row)
        book.active.merge_cells("A3:A5")
        book.save(path := tmp_path / "loans.xlsx")
        return next(next(open_source(path).readers(["score"])).batches([0])).columns[0]

    assert cells(2) == cells("=1+1")


def test_a_stray_cell_beside_a_long_table_takes_no_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["score", "bad"])
    book.active["A2"], book.active["XFD1048576"] = 615, "x"
    book.save(path := tmp_path / "loans.xlsx")
    assert read(path, SCORE) == [615]


@pytest.mark.parametrize(
    ("number_format", "scales"),
    [("0.0%", True), ('0.0%" p.a."', True), ('0.0" % p.a."', False), ("0.0_%", False), ("0.0\\%", False)],
)
def test_only_a_bare_percent_sign_scales_a_number(number_format, scales):
    assert _shows_percent(number_format) is scales
