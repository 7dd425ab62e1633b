"""A portfolio of cards with segment levels and a challenger, from the run to its report and into production."""

from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx

import scorecal as sc
from tests.review.test_use import accounts

CONFIG = """
[data]
path = "loans.csv"
default = "bad"
date = "opened"
horizon_months = 12
as_of = 2025-12-31
exposure = "amount"
segment = "term"

[cards.bureau]
score = "bureau"
special = [-1]
where = { product = "loan" }
by = "term"

[cards.app]
score = "app"
where = { product = "loan" }

[cards.new]
score = "weak"
replaces = "bureau"

[portfolio]
use = ["bureau", "app"]

[impact]
cut_offs = [0.1]
loss_rate = 0.4
asset_class = "other_retail"
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in_use")
    accounts(20_000, months=24).drop(columns=["true", "true_by_hit", "bad_by_hit", "sample"]).to_csv(
        folder / "loans.csv", index=False
    )
    (folder / "scorecal.toml").write_text(CONFIG)
    run = sc.run(folder / "scorecal.toml")
    sc.approve(run.folder, by="Committee")
    return folder, run


@cache
def opened(path):
    return openpyxl.load_workbook(path, read_only=True)


def words(run, sheet):
    rows = opened(run.report)[sheet].iter_rows(values_only=True)
    return " | ".join(str(cell) for row in rows for cell in row if cell is not None)


def test_the_report_has_each_feature_and_says_what_it_cannot_show(project):
    _, run = project
    uncovered = (accounts(20_000, months=24)["product"] == "lease").sum()
    assert f"No card covers {uncovered:,} rows" in words(run, "Portfolio")
    assert "bureau, by term" in words(run, "Segments")
    assert "only accounts that were accepted" in words(run, "Challenger")
    assert "The challenger new ranks worse than bureau" in words(run, "Summary")
    assert 'by = "term"' in words(run, "new")
    assert "not a regulatory return" in words(run, "Impact")
    assert sc.verify(run.folder).differences == []


def test_apply_gives_each_card_the_rows_and_mean_pd_of_its_run(project):
    folder, run = project
    sc.apply(folder / "scorecal.toml", folder / "loans.csv", to=folder / "scored.csv")
    scored = pd.read_csv(folder / "scored.csv")
    by_card = scored.groupby("portfolio_card")["portfolio_pd"]
    assert by_card.size().to_dict() == {
        name: one["rows"] for name, one in run.results["portfolio"]["cards"].items()
    }
    assert scored[scored["opened"] >= "2024"].groupby("portfolio_card")[
        "portfolio_pd"
    ].mean().to_dict() == approx({name: run.results["cards"][name]["mean_pd"] for name in ("bureau", "app")})
    assert np.array_equal(scored["portfolio_pd"].isna(), scored["product"] == "lease")


def test_a_saved_calibration_is_adopted_with_its_segment_levels(project, tmp_path):
    folder, run = project
    config, saved = folder / "scorecal.toml", run.calibrations["bureau"]
    sc.adopt(config, card="bureau", calibration=saved, seen_until="2024-12-31", by="Committee", out=tmp_path)
    assert sc.in_force(config, out=tmp_path)["bureau"].predict(700, segment="long") == saved.predict(
        700, segment="long"
    )
