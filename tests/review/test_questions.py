"""What a committee asks: why the PD moved, what if, whether the card ranks, and whether the cards are aligned."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import scorecal as sc
from scorecal.cli import app
from tests.support import DATED, TOML, config, loans

BOOK = loans(60_000, drift=0.7)
BOOK["points"] -= 8 * (BOOK["opened"] >= "2025")
LIVE = BOOK.query("opened >= '2026' and bad == 0")
SETTINGS = config(
    DATED | {"segment": "product", "exposure": "amount"},
    margins={"A": {"relative": 0.1, "reason": "Data"}},
    impact={"cut_offs": [0.1], "loss_rate": 0.5},
)


def year(number):
    return BOOK[BOOK["opened"].dt.year == number]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    out = tmp_path_factory.mktemp("questions")
    first = sc.run(SETTINGS, data=BOOK, as_of="2025-12-31", out=out)
    sc.approve(first.folder, by="Committee")
    return first, sc.run(SETTINGS, data=BOOK, out=out, dry_run=True), out


def test_the_move_is_split_into_mix_risk_and_margins(runs):
    first, later, _ = runs
    old, new = (run.calibrations["app"] for run in (first, later))
    then, held = (old.best_estimate().predict(year(number)["points"]) for number in (2024, 2025))
    change = later.tables["attribution"].set_index("cause")["change"]
    assert change["mix"] == approx(held.mean() - then.mean())
    assert change["risk"] == approx(year(2025)["bad"].mean() - held.mean())
    assert change.sum() == approx(
        new.predict(year(2025)["points"]).mean() - old.predict(year(2024)["points"]).mean()
    )
    segments = later.tables["attribution_segments"].set_index("segment")
    assert segments[["mix", "risk"]].sum().tolist() == approx(change[["mix", "risk"]].tolist())
    part_then, part_now = (
        (pds * (year(n)["product"] == "SME")).mean() for pds, n in ((then, 2024), (held, 2025))
    )
    assert segments.loc["SME", "mix"] == approx(part_now - part_then)


def test_the_mix_is_measured_from_the_level_that_an_override_decided(tmp_path):
    first = sc.run(SETTINGS, data=BOOK, as_of="2025-12-31", out=tmp_path)
    sc.approve(first.folder, by="Committee", level=0.15, reason="Outlook")
    again = sc.run(SETTINGS, data=BOOK, as_of="2025-12-31", out=tmp_path, dry_run=True)
    assert again.tables["attribution"]["change"].tolist() == approx([0, 0, 0], abs=1e-9)


@pytest.mark.parametrize(
    ("scenario", "setting"),
    [
        ("window_24", {"target.window_months": 24}),
        ("current", {"target.basis": "current"}),
        ("long_run", {"target.basis": "long_run"}),
    ],
)
def test_what_if_gives_what_a_run_with_that_setting_would(tmp_path, scenario, setting):
    row = (
        sc.run(SETTINGS, data=BOOK, out=tmp_path, dry_run=True)
        .tables["what_if"]
        .set_index("scenario")
        .loc[scenario]
    )
    other = sc.run(SETTINGS, data=BOOK, out=tmp_path, dry_run=True, set=setting)
    pds, live = other.calibrations["app"].predict(LIVE["points"]), LIVE
    assert row["mean_pd"] == approx(other.summary.loc["app", "mean_pd"], rel=1e-3)
    assert row["expected_loss"] == approx((pds * live["amount"]).sum() / 2, rel=2e-3)
    assert row["approval_rate"] == approx((pds <= 0.1).mean(), abs=0.015)


def test_a_bad_year_is_the_worst_in_twenty(runs):
    pds = runs[1].calibrations["app"].best_estimate().predict(year(2025)["points"])
    stressed = norm.cdf((norm.ppf(pds) + 0.03**0.5 * norm.ppf(0.95)) / 0.97**0.5).mean()
    assert runs[1].tables["what_if"].set_index("scenario").loc["bad_year", "mean_pd"] == approx(stressed)


def test_the_gains_and_the_figures_on_grades_are_those_of_the_rows_under_test(runs):
    first, later, _ = runs
    rows, old = year(2025), first.calibrations["app"]
    for band in later.tables["gains"].itertuples():
        assert rows["points"].between(band.riskiest, band.safest).sum() == band.rows
        assert rows.loc[rows["points"] <= band.safest, "bad"].sum() / rows["bad"].sum() == approx(
            band.captured
        )
    scale, card = sc.master_scale(), later.results["cards"]["app"]
    assert card["backtests"]["grade_ranking"]["auc"] == approx(
        roc_auc_score(rows["bad"], scale.positions(old.predict(rows["points"])))
    )
    sme = rows[rows["product"] == "SME"]
    gini = later.tables["backtests"].set_index("group").loc["SME", "gini"]
    assert gini == approx(2 * roc_auc_score(sme["bad"], old.predict(sme["points"])) - 1)
    shares = (
        year(2026).groupby(scale.positions(old.predict(year(2026)["points"])))["amount"].sum()
        / year(2026)["amount"].sum()
    )
    assert card["concentration"]["hi_exposure"] == approx(1 + np.log((shares**2).sum()) / np.log(len(scale)))


def test_concentration_by_exposure_has_the_ecbs_formula():
    assert sc.concentration([2065, 10152, 21180, 34890, 50700]).hi == approx(0.26586688813357673)


@pytest.mark.parametrize(("moved", "status"), [(0, "green"), (15, "red")])
def test_alignment_is_tested_on_rows_that_can_pass_or_fail_it(tmp_path, moved, status):
    data = loans(150_000)
    data["other"] = (data["points"] + np.random.default_rng(0).normal(0, 10, len(data))).round()
    data["other"] += moved * (data["opened"] >= "2025")
    settings = config(DATED, {"app": {"score": "points"}, "other": {"score": "other"}})
    sc.approve(sc.run(settings, data=data, as_of="2025-12-31", out=tmp_path).folder, by="Committee")
    assert (
        sc.run(settings, data=data, out=tmp_path, dry_run=True).results["alignment"]["light"]["status"]
        == status
    )


def test_a_run_that_changes_nothing_has_no_bridge_and_no_impact(tmp_path):
    data = loans(30_000)
    data.loc[data["opened"] >= "2025", "points"] = data["points"].where(data["points"] < 580)
    settings, data = config(DATED, {"app": {"score": "points", "label": "Retail card"}}), data.dropna()
    sc.approve(sc.run(settings, data=data, as_of="2025-12-31", out=tmp_path).folder, by="Committee")
    workbook = openpyxl.load_workbook(sc.run(settings, data=data, out=tmp_path).report)
    said = {
        name: " ".join(str(cell.value) for row in workbook[name] for cell in row)
        for name in workbook.sheetnames
    }
    assert "Impact" not in said and "Retail card" in said
    assert "bridge" not in said["Level"]
    assert "at approval, and only the mix of scores has changed" in said["Summary"]


def test_set_changes_a_dry_run_and_no_other(tmp_path):
    BOOK.to_csv(tmp_path / "loans.csv", index=False)
    (path := tmp_path / "scorecal.toml").write_text(TOML)
    arguments = ["run", str(path), "--set", "target.rate=0.2", "--set", "cards.ml.method=isotonic"]
    shown = CliRunner().invoke(app, [*arguments, "--dry-run"]).stdout
    assert shown.count("20.00%") >= 2 and "isotonic" in shown
    with pytest.raises(sc.ScorecalError, match="dry run"):
        sc.run(path, set={"target.rate": 0.2})
    with pytest.raises(sc.ScorecalError, match="window_months"):
        sc.run(path, dry_run=True, set={"target.window_month": 24})
    assert not (tmp_path / "reports").exists()


def test_every_table_is_tidy(runs):
    for name, table in runs[1].tables.items():
        assert isinstance(table, pd.DataFrame) and not table.map(
            lambda cell: isinstance(cell, list | dict)
        ).any(axis=None), name
    assert {"backtests", "lights", "cohorts", "methods", "mapping"} <= {
        name for name, table in runs[1].tables.items() if len(table)
    }
