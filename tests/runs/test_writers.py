"""What a command may write over, and what it leaves when it fails."""

import csv
import datetime as dt
import errno
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import scorecal as sc
from scorecal.report.cells import put
from tests.support import DATED, config, loans


@pytest.fixture(scope="module")
def approved(tmp_path_factory):
    settings = config(DATED, output={"folder": str(tmp_path_factory.mktemp("record"))})
    settings |= {
        "portfolio": {"use": ["app"]},
        "margins": {"A": {"relative": 0.1, "reason": "A short history"}},
    }
    run = sc.run(settings, data=loans())
    sc.approve(run.folder, by="Committee")
    return settings, run


def test_no_writer_enters_a_sealed_folder(approved):
    settings, run = approved
    cards, inside = {"points": run.calibrations["app"]}, run.folder / "calibrations"
    for write in (
        lambda: sc.validate(cards, loans(), default="bad", to=run.report),
        lambda: sc.replay(settings, loans(), to=inside / "replay.xlsx"),
        lambda: sc.run(settings, data=loans(), dry_run=True, to=inside / "dry.xlsx"),
        lambda: sc.run(settings, data=loans(), out=inside),
        lambda: sc.apply(settings, loans(), to=inside / "scored.csv"),
        lambda: sc.export(settings, "sql", to=inside),
    ):
        with pytest.raises(sc.ScorecalError, match="sealed"):
            write()
    assert sc.verify(run.folder).ok


def test_apply_never_replaces_the_file_that_it_scores(approved, tmp_path):
    loans(50).to_csv(path := tmp_path / "new.csv", index=False)
    with pytest.raises(sc.ScorecalError, match="the data"):
        sc.apply(approved[0], path, to=path)


def test_verify_recomputes_every_section(approved):
    moved = loans()
    moved.loc[moved["opened"].idxmax(), "opened"] = pd.Timestamp("2030-01-01")
    found = sc.verify(approved[1].folder, data=moved).differences
    assert any(line.startswith("data.live_rows") for line in found)
    flipped = loans().assign(bad=lambda rows: rows["bad"].mask(rows.index % 50 == 0, 1))
    assert any(
        line.startswith("portfolio.") for line in sc.verify(approved[1].folder, data=flipped).differences
    )


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
@pytest.mark.parametrize("calls", [0, 1, 2])
def test_an_export_that_fails_leaves_the_old_files(approved, tmp_path, monkeypatch, method, calls):
    for path in sc.export(approved[0], "sql", to=tmp_path):
        path.write_text("old")
    left, real = iter(range(calls, -99, -1)), getattr(Path, method)

    def failing(*arguments):
        if next(left) == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(sc.ScorecalError, match="No space"):
        sc.export(approved[0], "sql", to=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3


def test_a_scored_sheet_keeps_early_dates_and_text_that_looks_escaped(approved, tmp_path):
    rows = pd.DataFrame({"points": [600], "born": [dt.date(1753, 1, 1)], "note": ["A_x0031_B"]})
    path = sc.apply(approved[0], rows, to=tmp_path / "scored.xlsx").path
    assert openpyxl.load_workbook(path).active["B2"].value == "1753-01-01"
    with zipfile.ZipFile(path) as parts:
        assert any(b"A_x005F_x0031_B" in parts.read(name) for name in parts.namelist())


def test_a_calibration_with_a_margin_or_with_one_grade_is_validated(approved, tmp_path):
    assert sc.validate(
        {"points": approved[1].calibrations["app"]}, loans(seed=2), default="bad", to=tmp_path / "a.xlsx"
    )
    frame = loans().assign(grade="A")
    with pytest.warns(sc.ScorecalWarning):
        flat = sc.fit(frame["grade"], frame["bad"], grades=["A"])
    assert sc.validate({"grade": flat}, frame[::2], default="bad", to=tmp_path / "b.xlsx")
    assert sc.run(
        config(cards={"one": {"score": "grade", "grades": ["A"]}}), data=frame, out=tmp_path
    ).report.is_file()


def test_a_card_without_defaults_has_no_empty_chart_and_no_cell_is_too_small_for_excel(tmp_path):
    frame = pd.DataFrame({"grade": np.repeat(["A", "B", "C"], 200), "bad": 0})
    cards = {"low": {"score": "grade", "grades": ["A", "B", "C"], "method": "most_prudent"}}
    book = openpyxl.load_workbook(sc.run(config(cards=cards), data=frame, out=tmp_path).report)
    assert all(any(plot.series for plot in chart._charts) for sheet in book for chart in sheet._charts)
    put(cell := book.active["A1"], 9e-320)
    assert float(cell.value) == 0


def test_reading_a_footnote_leaves_the_csv_module_as_it_was(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        loans(500)[["points", "bad"]].to_csv(index=False) + "Source: the bank\n"
    )
    before = csv.field_size_limit()
    assert sc.run(config(), data=path, dry_run=True, out=tmp_path).results["data"]["skipped_notes"] == 1
    assert csv.field_size_limit() == before
