"""Leavers, excluded periods and development samples, through whole runs."""

import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit
from statsmodels.duration.survfunc import SurvfuncRight

import scorecal as sc
from scorecal.config.file import ConfigFile
from scorecal.results.plain import plain
from scorecal.review.analysis import analyse
from scorecal.runs.loading import read
from tests.data.extracts import CLOSED, PANEL, closed_loans, followed, panel
from tests.support import analysed, card_of, config

DATED = {"date": "opened", "horizon_months": 12, "as_of": "2025-12-31"}
HOLIDAY = {"from": "2024-03-01", "to": "2024-08-31", "reason": "Payment holidays"}


def kaplan_meier(age, bad):
    return 1 - SurvfuncRight(age, bad).surv_prob[-1]


def against(approved, rows, data, cards=None):
    settings = ConfigFile.read(config(data, cards)).resolve()
    return plain(analyse(read(rows, settings), settings, approved).findings)["cards"]["app"]


def sheet_text(run, name):
    rows = openpyxl.load_workbook(run.report, read_only=True)
    text = "\n".join(" | ".join(str(cell) for cell in row if cell is not None) for row in rows[name].values)
    rows.close()
    return text


def test_a_panels_leavers_by_grade_and_their_censored_rate():
    frame, grades = panel(), {"A": 0.06, "B": 0.15, "C": 1}
    done = analysed(frame, PANEL, scale={"grades": grades})
    rows = followed(frame).query("line == 'sample'")
    rows["grade"] = pd.cut(
        done.calibrations["app"].predict(rows["points"]), [0, *grades.values()], labels=[*grades]
    )
    found = done.results["cards"]["app"]["leavers"]
    assert [line["grade"] for line in found["grades"]] == list(grades)
    for line in (*found["grades"], found["total"]):
        own = rows[rows["grade"] == line["grade"]] if line["grade"] else rows
        assert (line["rows"], line["defaults"], line["leavers"]) == (
            len(own),
            own["bad"].sum(),
            own["left"].sum(),
        )
        assert line["default_rate"] == approx(own["bad"].mean())
        by_grade = own.groupby("grade", observed=True)
        censored = sum(
            len(part) * kaplan_meier(part["age"].clip(upper=12), part["bad"]) for _, part in by_grade
        )
        assert line["censored_rate"] == approx(censored / len(own))


def test_the_censored_rate_of_loans_is_near_that_of_a_book_that_nobody_leaves():
    book = closed_loans(60_000)
    total, mature = card_of(book, CLOSED)["leavers"]["total"], book[book["opened"] < "2025"]
    early = mature["closed"] <= mature["opened"] + pd.DateOffset(months=12)
    assert total["leavers"] == approx((early & (mature["status"] == "Repaid")).sum(), abs=1)
    stayed = np.mean(-np.expm1(-np.exp((600 - mature["points"]) / 30 - 2.9)))
    assert total["censored_rate"] == approx(stayed, rel=0.04) and total["default_rate"] < 0.9 * stayed


def test_without_closing_dates_there_are_no_leavers():
    assert card_of(holidays(), DATED)["leavers"] is None


def holidays(rows=30_000):
    """Loans of the payment holidays show a fifth of their defaults."""
    random = np.random.default_rng(4)
    opened = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 1461, rows), "D")
    points = random.normal(600, 30, rows).round()
    held = (opened >= HOLIDAY["from"]) & (opened <= HOLIDAY["to"])
    bad = random.random(rows) < expit(-3 - (points - 600) / 30) * np.where(held, 0.2, 1)
    return pd.DataFrame({"opened": opened, "points": points, "bad": bad.astype(int), "held": held})


@pytest.mark.parametrize("target", [{"window_months": 12}, {"basis": "long_run"}])
def test_excluding_a_period_is_like_deleting_its_rows(target):
    frame = holidays()
    kept = analysed(frame, DATED | {"exclude": [HOLIDAY]}, target=target)
    deleted, whole = (analysed(rows, DATED, target=target) for rows in (frame[~frame["held"]], frame))
    card, scores = kept.results["cards"]["app"], [540, 600, 660]
    assert kept.calibrations["app"].predict(scores) == approx(deleted.calibrations["app"].predict(scores))
    assert card["lights"] == {
        name: approx(one) for name, one in deleted.results["cards"]["app"]["lights"].items()
    }
    found, held = card["exclusions"], frame[frame["held"]]
    assert found["mean_pd"] == approx(card["mean_pd"])
    assert found["mean_pd_without"] == approx(whole.results["cards"]["app"]["mean_pd"])
    assert found["mean_pd_without"] < 0.9 * found["mean_pd"]
    [period] = found["periods"]
    assert (period["rows"], period["default_rate"]) == (len(held), approx(held["bad"].mean()))
    assert period["mean_pd"] == approx(kept.calibrations["app"].predict(held["points"]).mean())


def test_an_exclusion_reaches_the_years_that_an_approval_remembers():
    frame, long_run = holidays(), {"app": {"score": "points", "target": {"basis": "long_run"}}}
    later = DATED | {"as_of": "2026-12-31"}
    approved = analysed(frame, later, long_run).approved
    card = against(approved, frame[frame["opened"] >= "2025"], later | {"exclude": [HOLIDAY]}, long_run)
    [year] = [year for year in card["level"]["years"] if year["year"] == 2024]
    assert year["default_rate"] == approx(
        frame[~frame["held"] & (frame["opened"].dt.year == 2024)]["bad"].mean()
    )


def test_the_report_gives_an_exclusion_a_line_and_a_mark(tmp_path):
    frame = holidays(8000)
    run = sc.run(config(DATED | {"exclude": [HOLIDAY]}), data=frame.drop(columns="held"), out=tmp_path)
    assert f"Less: excluded period (Payment holidays) | -{frame['held'].sum()}" in sheet_text(run, "Data")
    marked = re.findall(r"^(.*)\* \| Excluded", sheet_text(run, "Time"), re.MULTILINE)
    assert marked == ["2024 Q1", "2024 Q2", "2024 Q3"]
    assert sc.verify(run.folder, data=frame).differences == []


@pytest.mark.parametrize(
    ("change", "named", "refit"),
    [
        ({"arrears": {"column": "dpd", "default_at": 120}}, "arrears", True),
        ({"probation_months": 6}, "arrears", True),
        (
            {"exclude": [{"from": "2023-01-01", "to": "2023-01-31", "reason": "A migration"}]},
            "exclude",
            False,
        ),
    ],
)
def test_a_change_since_approval_is_named_and_a_new_default_calls_for_a_refit(change, named, refit):
    frame = panel(800)
    approved = analysed(frame, PANEL | {"as_of": "2025-06-30"}).approved
    card = against(approved, frame, PANEL | change)
    assert (card["changes"], card["decision"] == "refit") == ([named], refit)
    assert against(approved, frame, PANEL | {"probation_months": 3})["changes"] == []


def book(rows, seed, level=-3.5, slope=1.0):
    random = np.random.default_rng(seed)
    points = random.normal(600, 35, rows).round()
    bad = random.random(rows) < expit(level - slope * (points - 600) / 30)
    return pd.DataFrame({"points": points, "bad": bad.astype(int)})


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """As many defaults as others, from a population with a default rate of 5%."""
    path = tmp_path_factory.mktemp("development") / "development.csv"
    book(70_000, 1).groupby("bad").head(3000).to_csv(path, index=False)
    return path


def developed(path, **more):
    return {"app": {"score": "points", "method": "platt", "development": {"path": path} | more}}


def test_the_development_file_gives_the_shape_and_the_runs_data_the_level(sample):
    recent = book(400, 2, level=-3)
    done = analysed(recent, cards=developed(sample))
    rows = pd.read_csv(sample)
    own = sc.fit(rows["points"], rows["bad"], method="platt")
    final, card, scores = done.calibrations["app"], done.results["cards"]["app"], np.array([540, 600, 660])
    assert np.diff(logit(final.predict(scores))) == approx(np.diff(logit(own.predict(scores))))
    assert np.diff(logit(final.predict(scores))) == approx([-2, -2], rel=0.05)
    assert final.predict(recent["points"]).mean() == approx(recent["bad"].mean())
    assert (card["rows"], card["development"]["rows"], card["development"]["default_rate"]) == (
        400,
        6000,
        0.5,
    )
    # So few defaults leave the level in doubt, however well the shape is known.
    assert final.errors(np.array([600.0]))[0] == approx(recent["bad"].sum() ** -0.5, rel=0.25)
    assert card["lights"]["development"]["status"] == "grey"


def test_a_development_shape_serves_a_book_whose_level_moves_and_a_card_with_segments(sample):
    frame = holidays().assign(branch=lambda rows: np.where(rows.index % 2, "north", "south"))
    frame.loc[::50, "points"] = np.nan
    cards = developed(sample)
    cards["app"]["by"] = "branch"
    card = card_of(frame, DATED, cards)
    assert card["coefficients"] == card_of(book(400, 2), cards=developed(sample))["coefficients"]
    assert card["level"]["shape_why"]["values"] == {"file": "development.csv"}
    assert card["mean_pd"] == approx(card["level"]["target"])
    assert card["lights"]["development"]["status"] == "green"


def test_the_bridge_takes_its_sampling_step_from_the_file(sample):
    for more, reached in (({"population_rate": 0.04}, 0.04), ({}, approx(0.051, rel=0.08))):
        spans = card_of(book(20_000, 2), cards=developed(sample, **more))["level"]["bridge"]
        assert [(span["name"], span["level"]) for span in spans[:2]] == [
            ("development", 0.5),
            ("sampling", reached),
        ]
        assert 0.5 + sum(span["move"] or 0 for span in spans) / 10_000 == approx(spans[-1]["level"])


@pytest.mark.parametrize(("slope", "status"), [(1.0, "green"), (0.55, "red")])
def test_recent_outcomes_are_tested_against_the_development_shape(sample, slope, status):
    card = card_of(book(12_000, 3, level=-2.8, slope=slope), cards=developed(sample))
    assert card["lights"]["development"]["status"] == status
    assert card["development"]["slope"] == approx(slope, abs=0.1)
    assert any("development" in note for note in card["notes"]) == (status == "red")


def test_the_development_file_may_name_its_columns_and_outcomes_otherwise(sample, tmp_path):
    rows = pd.read_csv(sample)
    other = pd.DataFrame({"Score": rows["points"], "GB": rows["bad"].map({1: "B", 0: "G"})})
    other.to_parquet(path := tmp_path / "other.parquet")
    frame = panel(600)
    one = card_of(frame, PANEL, developed(sample, default="bad"))
    two = card_of(frame, PANEL, developed(path, score="Score", default="GB", default_value="B"))
    assert one["coefficients"] == approx(two["coefficients"])
    for cards, message in (
        (developed(sample), "No column is named"),
        (developed(path, default="GB"), "points"),
    ):
        with pytest.raises(sc.ScorecalError, match=f"{message}(.|\n)*development file of .cards.app"):
            analysed(frame, PANEL, cards)


def test_a_development_file_is_hashed_found_again_and_missed_when_it_changes(sample, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    shutil.copy(sample, home)
    book(3000, 2).to_csv(home / "recent.csv", index=False)
    text = '[data]\npath = "recent.csv"\ndefault = "bad"\n[cards.app]\nscore = "points"\n'
    (home / "scorecal.toml").write_text(text + 'development = { path = "development.csv" }')
    run = sc.run(home / "scorecal.toml")
    sc.approve(run.folder, by="Committee")
    assert run.results["cards"]["app"]["development"]["files"][0]["sha256"] in sheet_text(run, "Audit")

    moved = home.rename(tmp_path / "moved")
    folder = moved / "reports" / run.folder.name
    assert sc.verify(folder).recomputed and sc.verify(folder).ok
    assert sc.run(moved / "scorecal.toml").results["cards"]["app"]["changes"] == []
    pd.read_csv(sample)[500:].to_csv(moved / "development.csv", index=False)
    assert "development.csv is no longer" in sc.verify(folder).differences[0]
    card = sc.run(moved / "scorecal.toml").results["cards"]["app"]
    assert (card["changes"], card["decision"]) == (["development.rows"], "refit")


def test_each_config_in_the_manual_runs_on_its_files(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/extracts.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    blocks = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    configs = [text for text in blocks if "[cards." in text]
    runs = [sc.run(tomllib.loads(text), out=str(at)) for at, text in enumerate(configs)]
    headings = ["The monthly panel", "Leavers: app", "Excluded periods", "Development samples"]
    assert [heading in sheet_text(run, "Data") for heading, run in zip(headings, runs, strict=True)] == [
        True
    ] * 4
    assert all(0.05 < run.summary["mean_pd"].item() < 0.11 for run in runs)
