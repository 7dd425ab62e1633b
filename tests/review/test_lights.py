"""A light is about the PDs that it names, and green needs evidence, a small gap and a test that could fail."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import scorecal as sc
from scorecal.results.lights import Light
from scorecal.review.lights import overall
from tests.review.books import COUNTS, PLATT, book, run, steps, until
from tests.review.test_time import DATES, young

UNDATED = {"default": "bad", "count": "n"}


def test_a_red_early_read_is_watched_even_with_few_mature_defaults():
    frame = young(2, 1.0)
    frame = frame[~frame["opened"].between("2020-07-01", "2020-12-31") | (frame.index % 100 == 0)]
    before = run(frame, data=DATES | {"as_of": "2021-06-30"})
    card = run(frame, before, data=DATES | {"as_of": "2021-10-31"}).card
    assert card["evidence"]["level"]["observed"] < 50 and card["lights"]["early"]["status"] == "red"
    assert card["decision"] == "watch" and "an early read" in card["reason"]


def test_a_finding_to_redevelop_stays_open_against_its_first_reference_until_the_ranking_recovers():
    frame = book(60, slope=steps((1, 24), (0.4, 24), (1, 12)), shift=steps((0, 24), (0.5, 24), (0, 12)))
    first = run(until(frame, 24))

    def rolling(months, before, **options):
        return run(frame[frame["month"].between(months - 12, months - 1)], before, **options)

    stopgap = rolling(36, first)
    for later in (rolling(36, stopgap), rolling(48, stopgap)):
        assert (stopgap.card["decision"], later.card["decision"]) == ("redevelop", "redevelop")
        assert later.card["ranking"]["reference_gini"] == approx(
            2 * first.card["reference"]["auc"] - 1, rel=0.03
        )
        assert later.card["lights"]["ranking"]["status"] == "red" and later.card["action"] == "keep"
    recovered = rolling(60, later).card
    assert (recovered["decision"], recovered["lights"]["ranking"]["status"]) == ("refit", "green")
    assert not recovered["reference"]["redevelop"]
    frame["new"] = frame["points"]
    assert rolling(48, stopgap, cards={"app": PLATT["app"] | {"score": "new"}}).card["decision"] == "refit"


def test_a_score_of_pure_noise_gets_a_red_ranking_light_or_a_stop():
    lights = []
    for seed in range(8):
        try:
            done = run(
                book(24, 500, slope=0, seed=seed), cards={"app": {"score": "points", "higher_is": "safer"}}
            )
        except sc.ScorecalError:
            continue
        lights.append(done.card["lights"]["ranking"]["status"])
    assert set(lights) == {"red"}
    assert run(book(24, 500, slope=0.4)).card["lights"]["ranking"]["status"] == "grey"


@pytest.mark.parametrize("data", [COUNTS, COUNTS | {"all_mature": False, "as_of": "2020-12-31"}])
def test_a_retired_score_gets_a_red_ranking_light(data):
    frame = book(36)
    frame["points"] = frame["points"].where(frame["month"] < 24)
    assert run(frame, data=data).card["lights"]["ranking"]["status"] == "red"


def test_a_material_gap_that_the_fit_s_error_excuses_is_not_green():
    old, new = book(12, 150, seed=1), book(12, 600, seed=2, first="2019-01")
    before = run(old)
    expected = (before.pd(new["points"]) * new["n"]).sum()
    new["bad"] = np.random.default_rng(0).binomial(new["bad"], 0.86 * expected / new["bad"].sum())
    whole = run(pd.concat([old, new]), before).card["backtests"]["portfolio"]
    assert whole["ratio_upper"] < 1 and whole["light"]["status"] == "grey"


def test_grades_that_mostly_lack_evidence_are_not_green_together():
    passed, thin = Light("green", "pass", 0.5), Light("grey", "too_few")
    assert overall([thin] * 4 + [passed], [10, 10, 10, 10, 60]).status == "grey"
    assert overall([thin] + [passed] * 4, [60, 10, 10, 10, 10]).status == "green"
    scale = {"grades": {"A": 0.003, "B": 0.005, "C": 0.008, "D": 0.012, "E": 1}}
    assert run(book(12, 900), scale=scale).card["lights"]["grades"]["status"] == "grey"
    lights = run(book(48, 6000)).card["lights"]
    assert (lights["grades"]["status"], lights["portfolio"]["status"]) == ("green", "green")


def test_a_level_that_is_right_by_construction_is_not_green():
    frame = book(12)
    assert run(frame, data=UNDATED).card["lights"]["portfolio"]["reason"] == "given"
    assert run(frame, data=UNDATED, target={"rate": 0.06}).card["lights"]["portfolio"]["status"] == "green"


def test_tests_of_all_pds_count_the_error_of_the_fit():
    """With a fit on a quarter as many rows as test it, ignoring its error would reject nearly half the time."""
    rejected = np.zeros(2)
    for seed in range(30):
        frame = book(5, 6000, seed=seed).assign(part=lambda rows: np.where(rows["month"], "test", "fit"))
        tests = run(frame, data=UNDATED | {"sample": "part"}).card["backtests"]
        rejected += [tests[name]["p_value"] < 0.05 for name in ("hosmer_lemeshow", "spiegelhalter")]
    assert rejected.max() <= 4


def test_a_run_and_score_psi_bin_coarse_scores_alike():
    frame = book(24, 400, mean=steps((610, 12), (595, 12)))
    frame["points"] = frame["points"] // 22 * 22
    found = run(frame, run(until(frame, 12))).card["stability"]["psi"]
    then, now = (
        np.repeat(rows["points"], rows["n"]).to_numpy() for _, rows in frame.groupby(frame["month"] // 12)
    )
    assert found == approx(sc.score_psi(then, now).value)
