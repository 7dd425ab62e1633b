"""Runs after an adoption or an override, and the findings that stay open."""

from datetime import date, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import scorecal as sc
from scorecal.core.table import ScoreTable
from scorecal.results.history import Headline, PastRun
from scorecal.store.findings import open_findings
from scorecal.store.log import Approval
from scorecal.store.overrides import spread_of
from tests.support import DATED, config

BY = "Model committee"
quick = pytest.mark.usefixtures("no_workbook")


def truth(points):
    return expit(-3 - (np.asarray(points, dtype=float) - 600) / 28)


TABLE = pd.DataFrame({"score_from": range(400, 800, 10), "score_to": range(409, 800, 10)})
TABLE["pd"] = truth(TABLE["score_from"] + 4.5)


def book(drift=0.0, noise=0.0, rows=36_000):
    """Opened from 2023 to 2025. In 2025 risk is higher by `drift`, and a share `noise` of scores say nothing."""
    random = np.random.default_rng(14)
    points, month = random.normal(600, 32, rows).round(), random.integers(0, 36, rows)
    bad = random.random(rows) < expit(logit(truth(points)) + drift * (month >= 24))
    points = np.where((month >= 24) & (random.random(rows) < noise), random.permutation(points), points)
    opened = (np.datetime64("2023-01") + month.astype("timedelta64[M]")).astype("datetime64[s]")
    return pd.DataFrame({"opened": opened, "points": points, "bad": bad.astype(int)})


def adopted(tmp_path, form=None, **sections):
    settings = config(DATED, output={"folder": str(tmp_path)}, **sections)
    sc.adopt(settings, **(form or {"lookup": TABLE}), seen_until="2024-12-31", by=BY)
    return settings


def card(run):
    return run.results["cards"]["app"]


def summary(run):
    sheet = openpyxl.load_workbook(run.report)["Summary"]
    return " ".join(str(cell) for row in sheet.values for cell in row if cell)


def test_the_first_run_keeps_an_adopted_table_on_a_still_book(tmp_path):
    data = book()
    settings = adopted(tmp_path)
    run, seen = sc.run(settings, data=data), data[data["opened"] < "2025"]
    assert (card(run)["decision"], card(run)["evidence"]["level"]["rows"]) == ("keep", len(data) - len(seen))
    pds = TABLE["pd"].to_numpy()[(data["points"].astype(int) - 400) // 10]
    reference = card(run)["reference"]
    assert reference["auc"] == approx(roc_auc_score(seen["bad"], pds[seen.index]))
    assert (reference["level_variance"], reference["slope_variance"]) == (0, 0)
    assert sc.verify(run.folder, data=data).ok
    sc.approve(run.folder, by=BY)
    scored = pd.read_parquet(sc.apply(settings, data, to=tmp_path / "scored.parquet").path)
    assert np.abs(scored["app_pd"] - pds).max() < 1e-12


@quick
@pytest.mark.parametrize("since", ["2023", "2025"], ids=["with its cohorts", "without them"])
def test_the_first_run_shifts_an_adopted_table_on_a_drifted_book(since, tmp_path):
    data = book(drift=0.4).query("opened >= @since")
    run = sc.run(adopted(tmp_path), data=data)
    assert card(run)["decision"] == "shift"
    assert run.calibrations["app"].predict(604) == approx(expit(logit(truth(604)) + 0.4), rel=0.1)
    assert (card(run)["lights"]["stability"]["reason"] == "no_reference") == (since == "2025")


@quick
def test_the_first_run_refits_an_adopted_line_that_is_too_steep(tmp_path):
    run = sc.run(adopted(tmp_path, {"intercept": -3 + 600 / 19, "slope": -1 / 19}), data=book())
    assert card(run)["decision"] == "refit"
    assert run.calibrations["app"].predict([540, 640]) == approx(truth([540, 640]), rel=0.15)


@quick
@pytest.mark.parametrize(("ratio", "action"), [(1.03, "keep"), (1.4, "shift")])
def test_an_adoption_moves_to_a_declared_target_only_if_it_is_materially_far(ratio, action, tmp_path):
    data = book()
    settings = adopted(tmp_path, target={"rate": ratio * truth(data["points"]).mean()})
    assert card(sc.run(settings, data=data))["action"] == action


@quick
@pytest.mark.filterwarnings("ignore::scorecal.ScorecalWarning")
@pytest.mark.parametrize(
    "form", [None, {"intercept": -3 + 600 / 28, "slope": -1 / 28}], ids=["table", "line"]
)
def test_rows_without_an_adopted_pd_are_tested_at_the_mean(form, tmp_path):
    data = book()
    data.loc[:499, "points"] = np.nan
    run = sc.run(adopted(tmp_path, form), data=data)
    assert card(run)["decision"] == "keep" and "500 rows when it was first tested" in " ".join(
        card(run)["notes"]
    )
    assert run.calibrations["app"].predict([None])[0] == approx(
        truth(data["points"].dropna()).mean(), rel=0.01
    )


def test_a_declined_proposal_changes_nothing_and_stays_open_until_one_is_approved(tmp_path):
    data, settings = book(drift=0.4), adopted(tmp_path)
    run = sc.run(settings, data=data)
    entry = sc.approve(run.folder, by=BY, keep=True, reason="A one-off strike")
    assert entry["overrides"]["app"] == approx(
        {
            "recommended": data.query("opened >= '2025'")["bad"].mean(),
            "decided": truth(data["points"]).mean(),
        },
        rel=0.03,
    )
    with pytest.raises(sc.ScorecalError, match="already been declined"):
        sc.approve(run.folder, by=BY)
    again = sc.run(settings, data=data)
    assert all(card(again)[key] == card(run)[key] for key in ("approved", "evidence", "decision"))
    assert "A one-off strike" in summary(again) and f"Raised on {date.today()}" in summary(again)
    history = sc.history(settings)
    assert history.runs["status"].tolist() == ["in_force", "declined", "proposed"]
    assert history.findings[["kind", "raised"]].values.tolist() == [["declined", str(date.today())]]
    sc.approve(again.folder, by=BY)
    assert sc.history(settings).findings.empty and sc.verify(run.folder).ok


@quick
def test_a_level_is_reached_before_margins_and_floor_and_later_runs_follow_the_outcomes(tmp_path):
    margins = {"A": {"relative": 0.1, "reason": "Data"}, "B": {"absolute": 0.004, "reason": "Policy"}}
    sections = {"margins": margins, "scale": {"floor": 1e-5}, "target": {"window_months": 12}}
    settings, data = config(DATED, output={"folder": str(tmp_path)}, **sections), book()
    data["points"] += np.random.default_rng(1).random(len(data)) - 0.5
    run = sc.run(settings, data=data, as_of="2025-12-31")
    sc.approve(run.folder, by=BY, level=0.038, reason="Tighter cut-off")
    final, window = sc.in_force(settings)["app"], data["points"][data["opened"].dt.year == 2024]
    assert final.best_estimate().predict(window).mean() == approx(0.038, rel=1e-7)
    assert (final.predict(window).mean(), final.floor) == (approx(0.038 * 1.1 + 0.004, rel=1e-7), 1e-5)
    assert (
        np.ptp(logit(final.predict([550, 650])) - logit(run.calibrations["app"].predict([550, 650]))) < 1e-12
    )
    assert (
        sc.verify(run.folder).ok
        and "NOT APPROVED" in sc.export(settings, "sql", run=run.folder)[0].read_text()
    )
    listed = sc.history(settings).runs.iloc[0]
    assert (listed["mean_pd"], listed["decided_mean_pd"]) == (card(run)["mean_pd"], 0.038)

    later = sc.run(settings, data=data)
    assert card(later)["decision"] == "shift" and "3.80%" in later.results["history"]["findings"][0]["text"]
    assert card(later)["mean_pd"] == approx(data["bad"][data["opened"].dt.year == 2025].mean())
    sc.approve(later.folder, by=BY, effective=date.today() + timedelta(20))
    assert sc.history(settings).findings["kind"].tolist() == ["level"]
    sc.approve(later.folder, by=BY, effective=date.today())
    assert sc.history(settings).findings.empty
    sc.approve(run.folder, by=BY, revert=True)
    assert sc.in_force(settings)["app"].predict(600) == final.predict(600)


@pytest.mark.parametrize("seed", range(3))
def test_the_spread_of_many_pds_gives_their_mean_at_any_level(seed):
    random = np.random.default_rng(seed)
    log_odds, weight = np.sort(random.standard_t(5, 20_000) - 4), random.random(20_000)
    spread = spread_of(ScoreTable.of_counts(expit(log_odds), weight, weight))
    for shift in (-3, 0, 2):
        found = np.dot(spread["shares"], expit(np.array(spread["log_odds"]) + shift))
        assert found == approx(np.average(expit(log_odds + shift), weights=weight), rel=1e-6)
    assert len(spread["shares"]) <= 1000


@quick
def test_a_redevelopment_needs_a_reason_and_stays_open_until_the_card_changes(tmp_path):
    data, settings = book(noise=0.7), adopted(tmp_path)
    run = sc.run(settings, data=data)
    with pytest.raises(sc.ScorecalError, match="stopgap"):
        sc.approve(run.folder, by=BY)
    sc.approve(run.folder, by=BY, reason="A new card is due in June")
    sc.run(settings, data=data)
    renewed = sc.run(settings | {"cards": {"app": {"score": "new"}}}, data=data.assign(new=book()["points"]))
    assert sc.history(settings).findings[["kind", "run"]].values.tolist() == [["redevelop", run.folder.name]]
    sc.approve(renewed.folder, by=BY)
    assert sc.history(settings).findings.empty


@pytest.mark.parametrize(
    ("story", "wanted"),
    [
        ("watch:1", []),
        ("watch:1 watch:1", []),
        ("watch:1 keep:2 watch:3", []),
        ("keep:1 watch:2 insufficient:3 watch:4", [("watch", 2)]),
        ("watch:1 watch:2+ shift:3", [("watch", 1)]),
        ("watch:1 watch:2 shift:3+", []),
        ("watch:2 watch:3 keep:1", [("watch", 1)]),
        ("redevelop:1+ insufficient:2+ redevelop:3", [("redevelop", 1)]),
        ("redevelop:2 keep:1", [("redevelop", 1)]),
        ("redevelop:1 keep:2 redevelop:3", [("redevelop", 3)]),
    ],
)
def test_a_finding_is_dated_from_its_first_run_and_cleared_only_by_a_later_one(story, wanted):
    """Each word is a run on the next day: its decision, the quarter of its as-of date, and + if it was approved."""
    runs, approvals = [], []
    for day, word in enumerate(story.split(), 1):
        decision, quarter = word.rstrip("+").split(":")
        figures = Headline(
            decision, "platt", 9, 1, 0.1, 0.1, None, None, None, 0.1, 0.1, decision == "keep", False
        )
        time = f"2027-03-{day:02}T12:00:00"
        runs.append(PastRun(f"run-{day}", time, f"2026-{3 * int(quarter):02}-30", "app", "", figures))
        entry = {
            "action": "approve",
            "run": f"run-{day}",
            "cards": {"app": ""},
            "revert": False,
            "time": time,
        }
        approvals += [Approval.model_construct(**entry)] * word.endswith("+")
    found = open_findings(runs, approvals)
    assert [(each.kind, each.raised) for each in found] == [
        (kind, f"2027-03-{day:02}") for kind, day in wanted
    ]


@quick
def test_a_saved_fit_with_segments_keeps_its_levels_and_its_error_through_an_override(tmp_path):
    data = book(rows=12_000).assign(term=lambda frame: np.where(frame.index % 3, "short", "long"))
    sections = {"cards": {"app": {"score": "points", "by": "term"}}, "target": {"window_months": 12}}
    saved = sc.run(
        config(DATED, **sections), data=data, as_of="2025-12-31", out=tmp_path / "old"
    ).calibrations["app"]
    settings = adopted(tmp_path / "new", {"calibration": saved}, **sections)
    run = sc.run(settings, data=data)
    assert card(run)["changes"] == [] and card(run)["approved"]["reference"]["level_variance"] > 0
    sc.approve(run.folder, by=BY, level=0.11, reason="A downturn is expected")
    window = data[data["opened"].dt.year == 2025]
    assert sc.in_force(settings)["app"].predict(window["points"], segment=window["term"]).mean() == approx(
        0.11
    )


def test_a_table_of_probabilities_is_tested_and_reported(tmp_path):
    data = book(rows=9000).assign(points=lambda frame: truth(frame["points"]))
    bands = pd.cut(data["points"], [0, 0.02, 0.05, 0.12, 1])
    lookup = {str(band): pd for band, pd in data["points"].groupby(bands, observed=False).mean().items()}
    run = sc.run(adopted(tmp_path, {"lookup": lookup}, cards={"app": {"score": "points"}}), data=data)
    assert card(run)["decision"] == "keep"
    assert run.calibrations["app"].predict([0, 1]).tolist() == approx(
        [min(lookup.values()), max(lookup.values())]
    )


@quick
@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"intercept": -18.4, "slope": 1 / 28}, "check its signs"),
        ({"lookup": {1: 0.2, 2: 0.05, 3: 0.01}}, "alike, or as out of its range"),
    ],
)
def test_an_adoption_that_cannot_rank_the_scores_stops_the_run_until_it_is_corrected(form, message, tmp_path):
    cards, data = {"app": {"score": "points"}}, book(rows=9000)
    with pytest.raises(sc.ScorecalError, match=message):
        sc.run(adopted(tmp_path, form, cards=cards), data=data)
    assert card(sc.run(adopted(tmp_path, cards=cards), data=data))["decision"] == "keep"


@quick
def test_a_level_that_is_put_back_keeps_its_reason(tmp_path):
    settings = adopted(tmp_path)
    run = sc.run(settings, data=book(drift=0.4, rows=9000))
    sc.approve(run.folder, by=BY, level=0.09, reason="Collections have improved")
    sc.approve(next(tmp_path.glob("adoption-*")), by=BY, revert=True)
    sc.approve(run.folder, by=BY, revert=True)
    assert sc.history(settings).findings["reason"].tolist() == ["Collections have improved"]


@quick
@pytest.mark.parametrize("form", [{"lookup": TABLE}, {"intercept": 600 / 28 - 3, "slope": -1 / 28}])
def test_missing_scores_that_an_adoption_leaves_out_get_their_own_default_rate(form, tmp_path):
    data = book(rows=18_000)
    data.loc[:599, "points"], data.loc[:599, "bad"] = np.nan, [1, 0, 0, 0] * 150
    run = sc.run(adopted(tmp_path, form), data=data)
    assert card(run)["decision"] == "keep"
    assert run.calibrations["app"].predict([None])[0] == approx(0.25, rel=0.05)
    assert run.calibrations["app"].predict([604.5])[0] == approx(truth(604.5))


@quick
def test_adopting_a_weak_card_again_leaves_its_redevelopment_open(tmp_path):
    data, settings = book(noise=0.7, rows=18_000), adopted(tmp_path)
    assert card(sc.run(settings, data=data))["decision"] == "redevelop"
    recent = data[data["opened"] >= "2025"]
    weak = sc.fit(recent["points"], recent["bad"], method="platt")
    sc.adopt(settings, calibration=weak, seen_until="2025-04-30", by=BY)
    assert card(sc.run(settings, data=recent))["lights"]["ranking"]["status"] == "green"
    assert sc.history(settings).findings["kind"].tolist() == ["redevelop"]
    sc.run(adopted(tmp_path), data=book(rows=18_000))
    assert sc.history(settings).findings.empty


LINE = {"intercept": -3 + 600 / 28, "slope": -1 / 28}
MARGINS = {"margins": {"A": {"relative": 0.08, "reason": "As in production"}}}


@quick
def test_an_adoption_must_say_whether_its_pds_hold_the_margins(tmp_path):
    with pytest.raises(sc.ScorecalError, match="with_margins"):
        adopted(tmp_path, LINE, **MARGINS)
    for holds, wanted in ((True, 1.0), (False, 1.08)):
        settings, data = adopted(tmp_path / str(holds), LINE | {"with_margins": holds}, **MARGINS), book()
        final = sc.run(settings, data=data).calibrations["app"].predict(data["points"])
        assert final.mean() / truth(data["points"]).mean() == approx(wanted, abs=0.005)


@quick
def test_pds_that_are_far_off_are_watched_even_without_new_rows(tmp_path):
    data = book()
    settings = adopted(tmp_path, LINE | {"intercept": LINE["intercept"] - 0.8})
    assert card(sc.run(settings, data=data[data["opened"] < "2025"]))["decision"] == "watch"


@quick
@pytest.mark.parametrize("slip", [10, 0.1])
def test_a_level_far_from_the_proposal_needs_force(tmp_path, slip):
    run = sc.run(config(DATED), data=book(), out=tmp_path)
    decided = {"by": BY, "level": card(run)["mean_pd"] * slip, "reason": "A new policy"}
    with pytest.raises(sc.ScorecalError, match="--force"):
        sc.approve(run.folder, **decided)
    assert sc.approve(run.folder, **decided, force=True)["action"] == "level"
