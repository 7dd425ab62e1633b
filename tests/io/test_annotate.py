import datetime as dt
import gzip
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scorecal.core.errors import ScorecalError
from scorecal.core.labels import Labels
from scorecal.io import writers
from scorecal.io.annotate import annotate
from scorecal.io.chunk import Coded
from scorecal.io.source import ReadOptions, open_source
from tests.io.reading import SCORE


def compute(chunk):
    score = chunk.numbers[SCORE]
    return {
        "pd": score / 1000,
        "grade": np.where(np.isnan(score), None, np.where(score > 100, "A", "B, low")),
    }


def scored(data, to, **options):
    annotate(open_source(data, ReadOptions(**options)), [SCORE], compute, to)
    return to


def cells(path):
    return list(openpyxl.load_workbook(path).active.iter_rows())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'Title\nid,score,x,note\n007,500,1.50,"a ""b"",\nc"\n\nNA,,1e3, d \n8,25.0,,\n',
            'id,score,x,note,pd,grade\n007,500,1.50,"a ""b"",\nc",0.5,A\n'
            'NA,,1e3, d ,,\n8,25.0,,,0.025,"B, low"\n',
        ),
        ("\ufeffscore;x\r\n25;1,50\r\n", "\ufeffscore;x;pd;grade\n25;1,50;0,025;B, low\n"),
        ("score\n500\n", "score,pd,grade\n500,0.5,A\n"),
    ],
)
def test_text_keeps_its_cells_separator_and_mark(file, tmp_path, any_chunks, text, expected):
    assert scored(file(text), tmp_path / "out.csv").read_bytes().decode() == expected


def test_the_ending_gives_tabs_and_compression_and_the_encoding_stays(file, tmp_path):
    out = scored(file("score,x\n500,é\n".encode("cp1252")), tmp_path / "out.tsv.gz", encoding="cp1252")
    assert gzip.decompress(out.read_bytes()) == b"score\tx\tpd\tgrade\n500\t\xe9\t0.5\tA\n"


def test_pds_are_written_to_the_last_digit(tmp_path):
    rng = np.random.default_rng(0)
    for score in (rng.random(10_000), rng.integers(300, 850, 10_000)):
        out = scored(pd.DataFrame({"score": score}), tmp_path / "out.csv")
        assert (pd.read_csv(out, converters={"pd": float})["pd"] == score / 1000).all()


def test_parquet_keeps_types(tmp_path, any_chunks):
    table = pa.table(
        {
            "score": pa.array([None, None, 500], pa.int16()),
            "id": [2**60 + 1, None, 3],
            "money": [Decimal("1.50"), None, Decimal("2.00")],
            "at": pa.array([dt.datetime(2024, 1, 1)] * 3, pa.timestamp("ms", "Asia/Tokyo")),
            "kind": pa.array(["a", "b", "c"]).dictionary_encode(),
            "tags": [["x"], [], None],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    before, after = (
        pq.read_table(tmp_path / "in.parquet"),
        pq.read_table(scored(tmp_path / "in.parquet", tmp_path / "o.parquet")),
    )
    assert after.schema.types == [*before.schema.types, pa.float64(), pa.string()]
    assert after.to_pydict() == table.to_pydict() | {"pd": [None, None, 0.5], "grade": [None, None, "A"]}
    line = scored(tmp_path / "in.parquet", tmp_path / "o.csv").read_text().splitlines()[1]
    assert line.startswith(",1152921504606846977,1.50,2024-01-01 09:00:00.000+0900,a,")
    assert [cell.value for cell in cells(scored(tmp_path / "in.parquet", tmp_path / "o.xlsx"))[1][1:4]] == [
        "1152921504606846977",
        1.5,
        dt.datetime(2024, 1, 1, 9),
    ]


def test_text_in_a_sheet_stays_text(file, tmp_path):
    rows = cells(scored(file("id,score,x\n007,500,=1+1\n8,25.0,#N/A\n"), tmp_path / "out.xlsx"))
    assert [[cell.value for cell in row] for row in rows[1:]] == [
        ["007", 500, "=1+1", 0.5, "A"],
        ["8", "25.0", "#N/A", 0.025, "B, low"],
    ]
    assert [row[2].data_type for row in rows] == ["s"] * 3


def test_a_sheets_cells_keep_their_types(tmp_path):
    day = dt.datetime(2024, 1, 31)
    pd.DataFrame({"id": ["007", 8], "day": [day, None], "score": [500, 250]}).to_excel(
        tmp_path / "in.xlsx", index=False
    )
    rows = cells(scored(tmp_path / "in.xlsx", tmp_path / "out.xlsx"))
    assert [[cell.value for cell in row[:3]] for row in rows[1:]] == [["007", day, 500], [8, None, 250]]
    table = pq.read_table(scored(tmp_path / "in.xlsx", tmp_path / "out.parquet"))
    assert table.schema.types[:3] == [pa.string(), pa.timestamp("us"), pa.int64()]
    assert (
        scored(tmp_path / "in.xlsx", tmp_path / "out.csv").read_text().splitlines()[1]
        == "007,2024-01-31,500,0.5,A"
    )


def test_several_files_follow_the_first_ones_columns(file, tmp_path):
    paths = [file("id,score\n1,500\n", "a.csv"), file("Score,id\n250,2\n", "b.csv")]
    assert annotate(open_source(paths), [SCORE], compute, tmp_path / "out.csv") == 2
    assert (tmp_path / "out.csv").read_text() == "id,score,pd,grade\n1,500,0.5,A\n2,250,0.25,A\n"
    with pytest.raises(ScorecalError, match='differ in the columns "x"'):
        scored([*paths, file("id,score,x\n3,1,1\n", "c.csv")], tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("score\n1\n2\n3\n4\n5\n6\n7\n8\n9\nx\n", "old.csv", "row 11"),
        ("score\n1\n2\n3\n4\n5\n6\n7\n8\n9\nx\n", "new.parquet", "row 11"),
        ("score,PD\n1,2\n", "old.csv", 'already has a column "pd"'),
        ("score\n1\n", "new.json", "format"),
        ("score\n1\n", "nowhere/new.csv", "no folder"),
        ("score\n1\n2\n3\n4\n", "new.xlsx", "at most 3 rows"),
        ("score,x\n1,a\x07\n", "new.xlsx", "control character"),
        ("score,x,x\n1,2,3\n", "new.parquet", "two columns"),
    ],
)
def test_a_refusal_changes_nothing(file, tmp_path, any_chunks, monkeypatch, text, name, message):
    monkeypatch.setattr(writers, "SHEET_ROWS", 3)
    data, _ = file(text), file("kept", "old.csv")
    with pytest.raises(ScorecalError, match=message):
        scored(data, tmp_path / name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "loans.csv": text,
        "old.csv": "kept",
    }


def test_columns_that_share_their_codes_are_written_like_any_others(tmp_path, monkeypatch):
    def coded(chunk):
        codes = chunk.numbers[SCORE].astype(int)
        grades = Labels(np.arange(3), ["A;1", "=B", ""])
        return {"pd": Coded(codes, np.array([0.5, 0.25, np.nan])), "grade": Coded(codes, grades)}

    monkeypatch.setattr("scorecal.io.annotate._CELLS", 12)
    (tmp_path / "in.csv").write_text("score;x\n1;1,5\n0;2\n2;3\n1;4\n")
    annotate(open_source(tmp_path / "in.csv"), [SCORE], coded, tmp_path / "out.csv", width=2)
    lines = ["score;x;pd;grade", "1;1,5;0,25;'=B", '0;2;0,5;"A;1"', "2;3;;", "1;4;0,25;'=B"]
    assert (tmp_path / "out.csv").read_text().splitlines() == lines
