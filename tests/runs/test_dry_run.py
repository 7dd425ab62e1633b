"""A dry run, and what its workbook lets a validator repeat."""

import openpyxl
import pandas as pd
import pytest
from pytest import approx
from typer.testing import CliRunner

import scorecal as sc
from scorecal.cli import app


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dry_run_tests_what_is_in_force_and_records_nothing(project):
    sc.approve(sc.run(project, as_of="2025-12-31").folder, by="Committee")
    before = files(project.parent)
    dry = sc.run(project, dry_run=True)
    printed = CliRunner().invoke(app, ["run", str(project), "--dry-run"])
    assert printed.exit_code == 0 and "shift" in printed.output
    assert (dry.folder, dry.report, files(project.parent)) == (None, None, before)
    with pytest.raises(sc.ScorecalError, match="dry run"):
        sc.approve(dry.folder, by="Committee")
    assert dry.results["cards"] == sc.run(project).results["cards"]


def test_only_a_dry_run_takes_a_workbook_of_its_own(project):
    with pytest.raises(sc.ScorecalError, match="dry run"):
        sc.run(project, to=project.parent / "a.xlsx")


def test_both_levels_can_be_repeated_from_the_workbook(project):
    run = sc.run(project, dry_run=True, to=project.parent / "dry.xlsx")
    assert not (project.parent / "reports").exists()
    rows = [
        cells
        for row in openpyxl.load_workbook(run.report)["Months"].values
        if (cells := [c for c in row if c is not None])
    ]
    level = run.results["cards"]["app"]["level"]

    def table(first):
        at = next(at for at, row in enumerate(rows) if row[0] == first and len(row) > 2)
        end = next(end for end in range(at + 1, len(rows)) if not rows[end][0][:4].isdigit())
        return pd.DataFrame(rows[at + 1 : end])

    window = table("Cohort")[-12:]
    assert window[2].sum() / window[1].sum() == approx(level["observed"]["rate"])
    call, series = next(row[1] for row in rows if row[0] == "To repeat it"), table("Month")
    found = eval(call, {"sc": sc, "defaults": series[1], "expected": series[2]})
    assert found.ratio * level["observed"]["rate"] == approx(level["current"]["mean_pd"])
