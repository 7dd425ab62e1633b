from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks.verdicts import CHANGES, DATED, LIGHTS, book, decision, is_red
from scorecal.runs.demo import synthetic_loans
from tests.support import in_window, reviewed


def cycle(first=None, later=None, rows=40_000, **change):
    """A calibration approved on 2024, and the run that adds 2025. `first` and `later` are config sections."""
    random = np.random.default_rng(7)
    old = book(random, 2024, 40_000)
    before = reviewed(old, **(first or {}))
    data = pd.concat([old, book(random, 2025, rows, **change)])
    after = reviewed(data, before.approved, **((first or {}) if later is None else later))
    return before, after, after.results["cards"]["card"], data


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({}, "keep"),
        ({"rows": 400}, "insufficient"),
        ({"rows": 400, "drift": 1.1}, "watch"),
        ({"rows": 1000, "drift": 0.8}, "shift"),
        ({"rows": 0}, "insufficient"),
        ({"drift": 0.3}, "shift"),
        ({"drift": -0.3}, "shift"),
        ({"drift": 0.25, "rows": 1500}, "watch"),
        ({"mix": 0.8}, "watch"),
        ({"slope": 1.4}, "refit"),
        ({"slope": 1.25, "bend": 1.1, "drift": -0.3}, "refit"),
        ({"slope": 0.5}, "redevelop"),
        ({"slope": -1}, "redevelop"),
    ],
)
def test_the_first_rule_that_applies_decides_and_the_proposal_follows(change, wanted):
    before, after, card, data = cycle(**change)
    old, new = before.calibrations["card"], after.calibrations["card"]
    assert card["decision"] == wanted
    if wanted in ("keep", "watch", "insufficient"):
        assert new is old and card["impact"]["regraded"] == 0
        assert card["reference"] == before.results["cards"]["card"]["reference"]
    elif change.get("rows") is None:
        latest = in_window(data, card)
        assert new.predict(latest["points"]).mean() == approx(latest["bad"].mean())
        assert (new.curve is old.curve) == (wanted == "shift") or wanted == "redevelop"


def test_a_calibration_made_on_few_defaults_does_not_outlive_plain_evidence():
    random = np.random.default_rng(2)
    old = book(random, 2024, 600)
    before = reviewed(old)
    promised = before.calibrations["card"].predict(old["points"]).mean()
    new = book(random, 2025, 60_000, drift=np.log(0.7 * promised / 0.043))
    card = reviewed(pd.concat([old, new]), before.approved).results["cards"]["card"]
    assert card["evidence"]["level"]["significant"] and card["decision"] in ("shift", "refit")


def test_too_few_defaults_say_what_could_be_detected():
    card = cycle(rows=900)[2]
    assert card["decision"] == "insufficient"
    assert (
        0.5 < card["evidence"]["level"]["detectable"] < 1
        and f"{card['evidence']['level']['detectable']:.0%}" in card["reason"]
    )
    assert "twice the PDs" in cycle(rows=400)[2]["reason"]


def test_rows_that_the_approved_curve_saw_never_earn_a_green_light():
    card = cycle(rows=0)[2]
    assert card["backtests"]["role"] == "fitted"
    assert {
        row["light"]["status"] for row in [card["backtests"]["portfolio"], *card["backtests"]["grades"]]
    } == {"grey"}


def test_a_material_gap_that_is_significant_alone_is_never_green():
    for drift in (0.2, 0.25, 0.3):
        for row in cycle(drift=drift)[2]["backtests"]["grades"]:
            if row["observed_over_expected"] > 1.2 and row["binomial_p"] < 0.001:
                assert row["light"]["status"] != "green"


def test_undated_rows_that_are_declared_new_are_tested_unless_they_are_the_same():
    random, settings = np.random.default_rng(1), {"default": "bad", "confirmed": {"new_rows": True}}
    old = book(random, 2024)
    approved = reviewed(old, data_settings=settings).approved
    for data, wanted in ((old[::-1], "insufficient"), (book(random, 2025, drift=0.4), "shift")):
        assert reviewed(data, approved, settings).results["cards"]["card"]["decision"] == wanted


def test_a_declared_target_is_followed_only_when_it_changes():
    declared = {"target": {"rate": 0.043}}
    assert cycle(declared, drift=0.4)[2]["decision"] == "watch"
    card = cycle(declared, {"target": {"rate": 0.045}}, rows=100)[2]
    assert (card["decision"], card["mean_pd"]) == ("shift", approx(0.045))


def test_a_long_run_target_is_followed_when_the_average_has_moved_by_a_tenth():
    long_run = {"target": {"basis": "long_run"}}
    assert [cycle(long_run, drift=drift)[2]["decision"] for drift in (0.17, 0.5)] == ["watch", "shift"]


def test_changed_settings_are_never_ignored():
    card = cycle({}, {"scale": {"grades": {"A": 0.03, "B": 1}}})[2]
    assert (card["decision"], card["changes"]) == ("watch", ["master_scale"]) and "master_scale" in card[
        "reason"
    ]
    card = cycle({}, {"card": {"method": "isotonic"}})[2]
    assert (card["decision"], card["method"]) == ("refit", "isotonic")
    before, after, card, _ = cycle({}, {"scale": {"floor": 0.01}})
    assert card["decision"] == "watch" and after.calibrations["card"].floor == 0.01
    assert after.calibrations["card"].steps == before.calibrations["card"].steps


def test_decisions_use_the_best_estimate_and_back_tests_the_final_pd():
    card = cycle({"margins": {"A": {"relative": 0.5, "reason": "Short history"}}})[2]
    assert card["evidence"]["level"]["value"] == approx(1, abs=0.08) and card["action"] == "keep"
    assert card["backtests"]["portfolio"]["observed_over_expected"] == approx(1 / 1.5, abs=0.06)
    assert card["lights"]["portfolio"]["status"] == "amber"


def test_the_impact_is_that_of_scoring_the_book_twice():
    sections = {
        "impact": {"cut_offs": [0.05], "loss_rate": 0.5},
        "data_settings": DATED | {"exposure": "points"},
    }
    sections["scale"] = {"grades": {"A": 0.02, "B": 0.05, "C": 1}}
    before, after, card, data = cycle(sections, drift=0.3)
    points = data.loc[data["opened"] >= "2025", "points"]
    old, new = (run.calibrations["card"].predict(points) for run in (before, after))
    impact, cut_off = card["impact"], card["impact"]["cut_offs"][0]
    assert impact["regraded"] == approx(
        (np.digitize(old, [0.02, 0.05]) != np.digitize(new, [0.02, 0.05])).mean()
    )
    assert cut_off["new_approval"] == approx((points >= cut_off["new_score"]).mean()) == (new <= 0.05).mean()
    assert (cut_off["swapped_in"], cut_off["swapped_out"]) == approx(
        (0, ((old <= 0.05) & (new > 0.05)).sum())
    )
    assert impact["expected_loss"]["new"] == approx(0.5 * points @ new)


@pytest.mark.parametrize(("as_of", "wanted"), [("2024-12-31", False), ("2026-03-31", True)])
def test_the_early_read_sees_a_drift_before_it_matures_and_only_watches(as_of, wanted):
    loans = synthetic_loans(150_000).rename(columns={"app_points": "points"})
    settings = {"default": "bad", "date": "opened", "default_date": "default_date", "horizon_months": 12}
    approved = reviewed(loans, data_settings=settings | {"as_of": "2024-06-30"}).approved
    card = reviewed(loans, approved, settings | {"as_of": as_of}).results["cards"]["card"]
    assert (card["lights"]["early"]["reason"] == "too_low") == wanted
    assert card["decision"] == ("watch" if wanted else "keep")


# The full simulations are in benchmarks/verdicts.py. These short ones catch a rate that is far out.
@pytest.mark.parametrize("name", LIGHTS)
def test_red_lights_come_when_they_should(name):
    random, runs = np.random.default_rng(3), 8 if "snapshots" in name else 20
    reds = sum(is_red(random, **LIGHTS[name]) for _ in range(runs))
    assert reds <= 2 if name.startswith("right") else reds >= 16


@pytest.mark.parametrize("name", ["stable", "riskier mix", "narrower mix", "drift of +0.3"])
def test_action_comes_when_it_should(name):
    random = np.random.default_rng(4)
    found = Counter(decision(random, **CHANGES[name]) for _ in range(20))
    assert found["shift"] >= 18 if "drift" in name else found["keep"] + found["watch"] >= 18
