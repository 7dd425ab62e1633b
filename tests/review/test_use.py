"""Cards in use, on synthetic books with known PDs: the one PD, segments, challengers, cut-offs and grades."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.formula.api import logit as logistic

import scorecal as sc
from scorecal.config.file import ConfigFile
from scorecal.review.analysis import analyse
from scorecal.runs.loading import read
from tests.support import analysed, as_json, assert_same_figures, config

TERMS = {"short": 0.0, "medium": 0.3, "long": 0.9}
PLAIN = {"app": {"score": "app"}}
BY_TERM = {"app": {"score": "app", "by": "term"}}
DATES = {"date": "opened", "horizon_months": 12, "as_of": "2026-12-31"}


@cache
def accounts(rows=30_000, seed=1, months=36, moved=0.0, everyone=0.0):
    """Those without a bureau record are riskier. From month 24, short loans or all loans may be riskier too."""
    random = np.random.default_rng(seed)
    term, month = random.choice(list(TERMS), rows, p=[0.3, 0.4, 0.3]), random.integers(0, months, rows)
    level = pd.Series(term).map(TERMS).to_numpy()
    risk, hidden, no_hit = (
        random.normal(size=rows) + level,
        random.normal(size=rows),
        random.random(rows) < 0.25,
    )
    log_odds = -3.6 + 0.8 * risk + level + (month >= 24) * (everyone + moved * (term == "short"))
    true = expit(log_odds)
    return pd.DataFrame(
        {
            "opened": (np.datetime64("2023-01") + month.astype("timedelta64[M]")).astype("datetime64[s]"),
            "term": term,
            "sample": random.choice(["train", "test"], rows),
            "product": random.choice(["loan", "lease"], rows, p=[0.9, 0.1]),
            "app": np.round(600 - 30 * risk),
            "weak": np.round(50 - 10 * (risk + hidden)),
            "bureau": np.where(no_hit, -1, np.round(700 - 50 * risk)),
            "amount": random.integers(1, 50, rows) * 100.0,
            "true": true,
            "bad": (random.random(rows) < true).astype(int),
            "true_by_hit": (by_hit := expit(-3.2 + 0.8 * risk + 0.8 * no_hit)),
            "bad_by_hit": (random.random(rows) < by_hit).astype(int),
        }
    )


def reviewed(frame, approved, cards=BY_TERM, data=DATES, **sections):
    settings = ConfigFile.read(config(data, cards, **sections)).resolve()
    return as_json(analyse(read(frame, settings), settings, approved))


def test_each_segment_gets_its_true_pds_and_an_interval_that_holds_them():
    frame = accounts()
    run = analysed(frame, DATES, BY_TERM)
    card, calibration = run.results["cards"]["app"], run.calibrations["app"]
    pds, window = calibration.predict(frame["app"], segment=frame["term"]), frame["opened"] >= "2025"
    regression = logistic("bad ~ term + app", frame).fit(disp=False)
    assert np.abs(logit(pds) - regression.fittedvalues).mean() < 0.02
    assert pds[window].mean() == approx(frame["bad"][window].mean()) == card["mean_pd"]
    for row in card["segments"]["levels"]:
        assert row["pd_lower"] < frame["true"][frame["term"] == row["segment"]].mean() < row["pd_upper"]
    assert calibration.overall().predict(frame["app"][window]).mean() == approx(pds[window].mean(), rel=1e-3)
    assert [row["segment"] for row in card["backtests"]["segments"]] == sorted(TERMS)
    assert card["lights"]["segments"]["status"] in ("green", "grey")
    with pytest.raises(sc.ScorecalError, match="term"):
        calibration.predict(600)


def test_a_red_segment_light_suggests_by_with_the_gain_that_it_then_brings():
    data = {"segment": "term", "sample": "sample"}
    plain, mended = (analysed(accounts(), data, cards).results["cards"]["app"] for cards in (PLAIN, BY_TERM))
    assert plain["lights"]["segments"]["status"] == "red" != mended["lights"]["segments"]["status"]
    assert plain["segment_gain"]["share"] == approx(1 - mended["log_loss"] / plain["log_loss"])
    assert (
        any('by = "term"' in note for note in plain["notes"])
        and mended["segment_gain"] == plain["segment_gain"]
    )
    assert plain["soundness"]["alike"]["status"] == "red" != mended["soundness"]["alike"]["status"]


@pytest.mark.parametrize(("moved", "everyone"), [(0.7, 0.0), (0.0, 0.4), (0.0, 0.0)])
def test_a_later_run_follows_a_segment_that_moved_and_only_that(moved, everyone):
    frame = accounts(60_000, 2, 36, moved, everyone)
    first = analysed(frame[frame["opened"] < "2025"], DATES, BY_TERM)
    later = reviewed(frame, first.approved)
    card, new = later.results["cards"]["app"], frame[frame["opened"] >= "2025"]
    assert card["action"] == ("shift" if moved or everyone else "keep")
    assert ('"short"' in card["reason"]) == bool(moved) and not card["soundness"]["unlike"]
    if card["action"] == "keep":
        assert later.calibrations["app"] is first.calibrations["app"]
        return
    pds = later.calibrations["app"].predict(new["app"], segment=new["term"])
    assert pds.groupby(new["term"]).mean().tolist() == approx(
        new.groupby("term")["true"].mean().tolist(), rel=0.12
    )


def test_changing_by_or_the_cards_in_use_refits():
    frame, cards = accounts(6000), {"bureau": {"score": "bureau", "special": [-1]}, "app": {"score": "app"}}
    approved = analysed(frame, DATES, BY_TERM).approved
    assert reviewed(frame, approved, PLAIN).results["cards"]["app"]["decision"] == "refit"
    use = {"portfolio": {"use": ["bureau", "app"]}}
    approved = analysed(frame, DATES, cards, **use).approved
    narrower = cards | {"bureau": cards["bureau"] | {"where": {"product": "loan"}}}
    actions = [
        reviewed(frame, approved, now, **use).results["cards"]["app"]["action"] for now in (cards, narrower)
    ]
    assert actions == ["keep", "refit"]


def in_use(**sections):
    where = {"where": {"product": "loan"}, "method": "platt"}
    cards = {"bureau": {"score": "bureau", "special": [-1], **where}, "app": {"score": "app", **where}}
    frame = accounts()
    run = analysed(
        frame, {"default": "bad_by_hit", "sample": "sample"}, cards, portfolio={"use": [*cards]}, **sections
    )
    covered = frame[frame["product"] == "loan"]
    bureau, app = (run.calibrations[name].predict(covered[name]) for name in cards)
    return run, covered, bureau.where(covered["bureau"] != -1, app)


def test_the_combined_pd_is_right_for_accounts_with_and_without_a_record():
    run, covered, pds = in_use()
    found, no_hit = run.results["portfolio"], covered[covered["bureau"] == -1]
    for name, rows in (("bureau", covered.drop(no_hit.index)), ("app", no_hit)):
        assert pds[rows.index].tolist() == approx(
            logistic(f"bad_by_hit ~ {name}", rows).fit(disp=False).predict()
        )
        assert rows["true_by_hit"].between(*run.calibrations[name].interval(rows[name], 0.99)).all()
    assert (found["uncovered_rows"], found["cards"]["app"]["rows"]) == (30_000 - len(covered), len(no_hit))
    test = covered[covered["sample"] == "test"]
    truth = sc.evaluate(test["true_by_hit"], test["bad_by_hit"])
    assert (found["portfolio"]["rows"], found["portfolio"]["defaults"]) == (
        len(test),
        test["bad_by_hit"].sum(),
    )
    assert found["performance"] == approx(
        {"gini": truth.gini, "brier": truth.brier, "log_loss": truth.log_loss}, rel=0.005
    )


def test_cards_in_use_share_a_declared_target_and_keep_their_gap():
    (_, _, free), (_, _, pds) = in_use(), in_use(target={"rate": 0.05})
    assert pds.mean() == approx(0.05) and np.ptp(logit(pds) - logit(free)) < 1e-6


def test_a_challenger_is_compared_and_its_swap_set_counted_on_the_held_out_rows():
    frame = accounts()
    cards = {
        "old": {"score": "weak", "cut_offs": [38]},
        "new": {"score": "app", "replaces": "old", "method": "platt"},
    }
    results = analysed(frame, {"sample": "sample"}, cards).results["cards"]
    test, found = frame[frame["sample"] == "test"], results["new"]["challenge"]
    ginis = [2 * roc_auc_score(test["bad"], -test[score]) - 1 for score in ("weak", "app")]
    assert (
        found["gini"]["mean"] == approx(ginis[1] - ginis[0], abs=1e-4)
        and found["gini"]["verdict"] == "better"
    )
    assert found["log_loss"]["mean"] == approx(results["new"]["log_loss"] - results["old"]["log_loss"])
    passed = test["weak"] >= 38
    same_approvals, same_defaults = results["new"]["swap_set"]
    for swap in (same_approvals, same_defaults):
        passes = test["app"] >= swap["new"]["score"]
        assert swap["new"]["approval_rate"] == approx(passes.mean())
        for side, rows in (("swapped_in", passes & ~passed), ("swapped_out", passed & ~passes)):
            assert (swap[side]["rows"], swap[side]["default_rate"]) == approx(
                (rows.sum(), test["bad"][rows].mean())
            )
    assert same_approvals["new"]["approval_rate"] == approx(passed.mean(), abs=0.005)
    rates = [test["bad"][test["app"] >= same_defaults["new"]["score"] - more].mean() for more in (0, 1)]
    assert rates[0] <= test["bad"][passed].mean() < rates[1]


def test_a_challenger_without_shared_rows_is_refused():
    cards = {
        "old": {"score": "weak", "where": {"product": "loan"}},
        "new": {"score": "app", "replaces": "old", "where": {"product": "lease"}},
    }
    with pytest.raises(sc.ScorecalError, match='shares no row with a complete outcome with "old"'):
        analysed(accounts(6000), cards=cards)


def test_a_first_run_has_cut_offs_expected_loss_and_capital():
    frame, cards = accounts(6000), {"app": BY_TERM["app"] | {"cut_offs": [570]}}
    impact = {"cut_offs": [0.1], "loss_rate": 0.4, "asset_class": "other_retail"}
    run = analysed(frame, {"exposure": "amount"}, cards, impact=impact)
    found, pds = (
        run.results["cards"]["app"]["impact"],
        run.calibrations["app"].predict(frame["app"], segment=frame["term"]),
    )
    for cut, rows in zip(found["cut_offs"], (frame["app"] >= 570, pds <= 0.1), strict=True):
        figures = [cut[key] for key in ("new_approval", "default_rate", "mean_pd", "expected_loss")]
        loss = 0.4 * frame["amount"][rows] @ pds[rows]
        assert figures == approx([rows.mean(), frame["bad"][rows].mean(), pds[rows].mean(), loss])
    assert run.calibrations["app"].predict(cut["segment_scores"]["long"], segment="long") == approx(0.1)
    assert found["capital"]["new"] == approx(frame["amount"] @ sc.risk_weight(pds, 0.4, "other_retail"))
    assert found["capital"]["old"] is found["regraded"] is None


def test_grades_that_cannot_be_told_apart_are_named_for_merging():
    grades = {"A": 0.02, "B1": 0.05, "B2": 0.052, "C": 0.15, "D": 1}
    found = analysed(accounts(), cards=PLAIN, scale={"grades": grades}).results["cards"]["app"]["soundness"]
    [merged] = found["merges"]
    assert "B2" in merged and len(merged) == 2 and found["grades_left"] == 4
    assert found["neighbours"][0]["differ"] and found["neighbours"][-1]["differ"]


def test_the_order_of_weighted_rows_with_repeated_accounts_changes_no_figure():
    data = {"id": "account", "weight": "amount", "sample": "sample"}
    frame = accounts(4000).assign(account=np.arange(4000) // 2)
    cards = {
        "bureau": {"score": "bureau", "special": [-1], "by": "term"},
        "app": {"score": "app"},
        "new": {"score": "weak", "by": "product", "replaces": "bureau"},
    }
    orders = frame, frame.sort_values(["term", "product"], ascending=False)
    assert_same_figures(
        *(analysed(rows, data, cards, portfolio={"use": ["bureau", "app"]}).results for rows in orders), 1e-6
    )


def test_segments_do_not_steepen_the_shape_of_a_development_file(tmp_path):
    accounts(60_000, 3).to_csv(tmp_path / "built_on.csv", columns=["app", "term", "bad"], index=False)
    card = BY_TERM["app"] | {"method": "platt", "development": {"path": str(tmp_path / "built_on.csv")}}
    calibration = analysed(accounts(), {"sample": "sample"}, {"app": card}).calibrations["app"]
    assert calibration.coefficients.slope == approx(-0.8 / 30, rel=0.04)
    assert np.diff(logit(calibration.predict([600, 600], segment=["short", "long"]))) == approx(0.9, abs=0.15)


def test_a_segment_that_a_later_extract_lacks_keeps_its_distance_from_the_others():
    frame = accounts()
    first = analysed(frame, DATES, BY_TERM, target={"rate": 0.08})
    later = reviewed(frame[frame["term"] != "long"], first.approved, target={"rate": 0.04})
    gaps = [
        np.diff(logit(run.calibrations["app"].predict([600] * 2, segment=["medium", "long"])))
        for run in (first, later)
    ]
    assert later.results["cards"]["app"]["action"] == "shift" and gaps[1] == approx(gaps[0], abs=0.05)


def test_a_segment_that_came_after_a_kept_calibration_is_listed_at_the_overall_level():
    frame = accounts()
    first = analysed(frame[frame["opened"] < "2025-07"], DATES, BY_TERM)
    is_new = (frame["opened"] >= "2025-07") & (frame.index % 50 == 0)
    card = reviewed(frame.assign(term=frame["term"].mask(is_new, "flexible")), first.approved).results[
        "cards"
    ]["app"]
    *known, new = card["segments"]["levels"]
    assert card["action"] == "keep" and (new["rows"], new["shift"], new["before"]) == (is_new.sum(), 0, None)
    assert sum(row["rows"] for row in known) + new["rows"] == card["level"]["rows"]
