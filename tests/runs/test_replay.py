import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from typer.testing import CliRunner

import scorecal as sc
from scorecal.cli import app
from scorecal.runs.demo import synthetic_loans
from tests.review.books import book

DATA = {"default_date": "default_date", "date": "opened", "horizon_months": 12, "as_of": "2026-12-31"}
CONFIG = {"data": DATA, "cards": {"app": {"score": "app_points", "method": "platt"}}}


@pytest.fixture(scope="module")
def loans():
    return synthetic_loans(60_000)


def test_a_replay_gives_what_runs_and_approvals_would_have_given(loans, tmp_path):
    steps = sc.replay(CONFIG, loans, 6).steps
    assert steps["as_of"].tolist() == ["2024-12-31", "2025-06-30", "2025-12-31", "2026-06-30"]
    for step in steps.itertuples():
        run = sc.run(CONFIG, data=loans, out=tmp_path, as_of=step.as_of)
        sc.approve(run.folder, by="Model committee")
        card = run.results["cards"]["app"]
        assert (step.decision, step.mean_pd) == (card["decision"], approx(card["mean_pd"]))
        end = pd.Timestamp(step.as_of)
        later = loans[(loans["opened"] > end) & (loans["opened"] <= end + pd.offsets.MonthEnd(6))]
        if step.as_of >= "2025-12-31":
            assert step.rows == 0 and np.isnan(step.log_loss)
            continue
        assert step.log_loss == approx(
            log_loss(later["bad"], run.calibrations["app"].predict(later["app_points"]))
        )
        year = loans[
            (loans["opened"] > end - pd.offsets.MonthEnd(24))
            & (loans["opened"] <= end - pd.offsets.MonthEnd(12))
        ]
        plain = LogisticRegression(C=np.inf, solver="newton-cholesky").fit(year[["app_points"]], year["bad"])
        assert step.refit_log_loss == approx(
            log_loss(later["bad"], plain.predict_proba(later[["app_points"]])), rel=1e-4
        )


@pytest.mark.parametrize("card", [{}, {"by": "half"}, {"target": {"window_months": 6}}])
def test_the_other_policy_gives_what_it_would_as_the_configs_own(loans, card):
    rows, app = loans.assign(half=loans.index % 2), {"score": "app_points"} | card
    beside = sc.replay({"data": DATA, "cards": {"app": app}}, rows, 6).steps
    target = card.get("target", {}) | {"basis": "current"}
    own = sc.replay({"data": DATA, "cards": {"app": app | {"target": target}}}, rows, 6).steps
    for figure in ("forward_pd", "log_loss"):
        assert beside[f"current_{figure}"].to_numpy() == approx(own[figure].to_numpy(), rel=1e-9, nan_ok=True)


def test_no_step_sees_what_came_after_it(loans):
    changed = loans.assign(
        default_date=loans["default_date"].mask(
            (loans["default_date"] > "2025-06-30") & (loans.index % 4 == 0)
        )
    )
    one, other = (sc.replay(CONFIG, rows, 6).steps for rows in (loans, changed))
    known = ["decision", "mean_pd", "forward_pd", "current_forward_pd", "refit_forward_pd"]
    pd.testing.assert_frame_equal(one[known][:2], other[known][:2])
    assert one["defaults"][1] > other["defaults"][1]


def test_yearly_counts_are_replayed_once_a_year_and_a_year_matures_from_its_end():
    years = book(8).assign(year=lambda rows: 2000 + rows["month"])
    data = {"default": "bad", "count": "n", "date": "year", "all_mature": True, "horizon_months": 12}
    found = sc.replay({"data": data, "cards": {"app": {"score": "points"}}}, years)
    assert found.steps["as_of"].tolist() == [f"{year}-12-31" for year in range(2001, 2007)]
    assert found.summary["policy"].tolist() == ["config", "never", "refit", "current"]
    assert found.summary["defaults"][0] == years.loc[years["year"] >= 2002, "bad"].sum()


def test_the_command_prints_a_table_writes_a_workbook_and_leaves_no_record(project):
    done = CliRunner().invoke(app, ["replay", str(project), "--every-months", "6"])
    assert done.exit_code == 0 and "Never recalibrate" in done.output and "2024-12-31" in done.output
    assert sorted(path.name for path in project.parent.iterdir()) == [
        "loans.csv",
        "scorecal-replay.xlsx",
        "scorecal.toml",
    ]
    workbook = openpyxl.load_workbook(project.with_name("scorecal-replay.xlsx"))
    assert workbook.sheetnames[:2] == ["Replay", "Steps"] and len(workbook["Replay"]._charts) == 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"default": "bad"}, {}, "needs date"),
        (DATA | {"as_of": "2024-06-30"}, {}, "too short"),
        (DATA, {"every_months": 0}, "whole number"),
        (DATA, {"to": "replay.csv"}, "xlsx"),
    ],
)
def test_what_cannot_be_replayed_is_refused(loans, data, options, message):
    with pytest.raises(sc.ScorecalError, match=message):
        sc.replay(CONFIG | {"data": data}, loans, **options)


def test_a_replay_starts_where_it_is_told_and_keeps_each_steps_calibration(loans, tmp_path):
    found = sc.replay(CONFIG, loans, start="2025-03-31")
    assert list(found.calibrations["app"]) == found.steps["as_of"].tolist()
    first = sc.run(CONFIG, data=loans, out=tmp_path, as_of="2025-03-31", dry_run=True).calibrations["app"]
    assert found.calibrations["app"]["2025-03-31"].predict(600) == approx(first.predict(600))


def test_a_replay_with_few_later_defaults_names_no_winner():
    data = {"default": "bad", "count": "n", "date": "opened", "all_mature": True, "horizon_months": 12}
    found = sc.replay(
        {"data": data, "cards": {"app": {"score": "points"}}}, book(48, 40), start="2021-03-31"
    ).summary
    assert found["defaults"][0] < 30 and set(found["verdict"][1:]) == {"cannot tell"}
