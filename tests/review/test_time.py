"""PDs on books that drift, break and cycle, against the truth that made them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import logit, xlogy

import scorecal as sc
from benchmarks import forward
from benchmarks.forward_peers import PEERS
from tests.review.books import COUNTS, PLATT, book, rate, run, steps, truth, until

LONG_RUN = {"basis": "long_run"}
PROBES = [540, 610, 660]


def test_a_long_run_level_leaves_the_pd_at_a_score_alone_when_only_the_mix_cycles():
    frame = book(72, mean=steps((615, 60), (585, 12)))
    done = run(frame, target=LONG_RUN)
    assert done.pd(PROBES) == approx(truth(PROBES), rel=0.05)
    years = (
        frame.assign(pd=done.pd(frame["points"]) * frame["n"])
        .groupby(frame["month"] // 12)
        .sum(numeric_only=True)
    )
    assert (years["pd"] / years["n"]).mean() == approx((years["bad"] / years["n"]).mean())
    cycle = done.card["level"]["cycle"]
    assert cycle["sensitivity"] == approx(1, abs=0.05)
    assert cycle["recent_mean"] == approx((years["bad"] / years["n"])[1:].mean())
    assert cycle["asset_correlation"] == approx(sc.asset_correlation(years["n"], years["bad"]))
    assert run(frame, run(until(frame, 60), target=LONG_RUN), target=LONG_RUN).card["action"] == "keep"


def test_years_without_scores_add_their_gap_in_log_odds_and_a_part_year_counts_by_its_months():
    frame = book(27, shift=steps((0, 24), (0.5, 3)))
    rates = [rate(frame[frame["month"] // 12 == year]) for year in range(3)]
    assert run(frame, target=LONG_RUN).card["level"]["target"] == approx(
        np.average(rates, weights=[12, 12, 3])
    )
    frame, history = until(frame, 24), {2018: rates[0], 2019: rates[1]}
    own, longer = (
        run(frame, target=LONG_RUN | {"history": years}) for years in (history, history | {2009: 0.15})
    )
    gap = logit(np.mean([*rates[:2], 0.15])) - logit(np.mean(rates[:2]))
    assert logit(longer.pd(PROBES)) - logit(own.pd(PROBES)) == approx([gap] * 3)


def test_one_month_of_a_new_year_does_not_move_a_long_run_level():
    frames = [book(37, 70, seed=seed) for seed in range(8)]
    runs = [run(frame, run(until(frame, 36), target=LONG_RUN), target=LONG_RUN) for frame in frames]
    assert {done.card["action"] for done in runs} == {"keep"}


def test_each_year_is_its_own_draw_of_the_economy():
    frame = book(96, shift=steps((0, 36), (0.52, 60)))
    before = run(until(frame, 36), target=LONG_RUN)
    one, five = (run(until(frame, months), before, target=LONG_RUN).card for months in (48, 96))
    assert one["lights"]["portfolio"]["status"] == "grey" and five["backtests"]["draws"] == approx(5)
    assert five["lights"]["portfolio"]["status"] in ("amber", "red")


def test_a_grade_that_is_wrong_year_after_year_is_found():
    frame = book(96)
    frame["bad"] = np.where(frame["points"] > 640, np.minimum(frame["bad"] * 3, frame["n"]), frame["bad"])
    card = run(frame, target=LONG_RUN).card
    assert card["lights"]["years"]["status"] == "red"
    assert run(book(96), target=LONG_RUN).card["lights"]["years"]["status"] == "grey"


@pytest.mark.parametrize("kept", [0, 48])
def test_one_refit_mends_a_slope_that_has_changed_however_long_it_was_right(kept):
    frame = book(72, slope=steps((1, 60), (1.35, 12)))
    refit = run(frame, run(until(frame, 60 - kept)))
    assert refit.card["decision"] == "refit"
    assert refit.pd(PROBES) == approx(truth(PROBES, slope=1.35), rel=0.13)
    later = pd.concat([frame, book(12, slope=1.35, seed=5, first="2024-01")])
    assert run(later, refit).card["action"] == "keep"


@pytest.mark.parametrize("method", ["platt", "auto", "isotonic"])
def test_a_level_that_rises_while_the_mix_improves_does_not_flatten_the_curve(method):
    frame = book(48, 6000, shift=np.linspace(0, 1, 48), mean=np.linspace(580, 635, 48))
    done = run(frame, cards={"app": PLATT["app"] | {"method": method}})
    slope = np.polyfit(points := np.arange(550, 660), logit(done.pd(points)), 1)[0]
    assert slope == approx(-1 / 28, rel=0.04)
    assert (done.card["rows"], done.calibrations["app"].sample.rows) == (288_000, 288_000)


def test_the_shape_within_periods_is_that_of_an_intercept_for_each():
    frame = book(36, shift=steps((0, 12), (0.8, 12), (0.3, 12)), mean=steps((590, 12), (625, 24)))
    design = pd.get_dummies(frame["month"], dtype=float).assign(points=frame["points"])
    counts = np.column_stack([frame["bad"], frame["n"] - frame["bad"]])
    oracle = sm.GLM(counts, design, sm.families.Binomial()).fit()
    line = run(frame).card["coefficients"]
    assert line["slope"] == approx(oracle.params["points"], abs=oracle.bse["points"] / 2)
    assert line["slope_se"] == approx(oracle.bse["points"], rel=0.15)


def test_a_level_that_was_approved_on_a_shorter_window_is_not_shifted_against_its_evidence():
    frame = book(42, 5000, shift=steps((0, 36), (0.6, 6)))
    before = run(until(frame, 39), target={"window_months": 3})
    card = run(frame, before).card
    assert card["evidence"]["window"]["value"] < 0.85 and card["evidence"]["window"]["significant"]
    assert (card["decision"], card["why"]["key"]) == ("watch", "decision.not_borne_out")


@pytest.mark.parametrize("size", [0.45, -0.6])
def test_the_observed_level_lags_a_move_and_says_so_while_the_current_one_follows(size):
    frame = book(42, 5000, shift=steps((0, 36), (size, 6)))
    counted, current = (run(frame, target=target) for target in ({}, {"basis": "current"}))
    assert counted.card["mean_pd"] == approx(rate(frame[frame["month"] >= 30]))
    assert current.pd(610) == approx(truth(610, size), rel=0.25)
    assert abs(current.pd(610) - truth(610, size)) < abs(counted.pd(610) - truth(610, size))


def test_seasons_are_not_changes():
    frame = book(48, 5000, shift=0.3 * np.sin(np.arange(48) * np.pi / 6))
    done = run(until(frame, 27))
    assert done.card["level"]["months"] == ["2019-04", "2020-03"]
    assert {run(until(frame, months), done).card["action"] for months in (30, 33, 36, 39, 42)} == {"keep"}


def split(small, large):
    frame = pd.concat([small.assign(product="SME"), large.assign(product="retail")])
    return frame, {name: PLATT["app"] | {"where": {"product": name}} for name in ("SME", "retail")}


def test_cards_that_split_a_portfolio_each_get_their_own_level():
    frame, cards = split(book(60, 600, shift=steps((0, 36), (0.6, 24)), seed=1), book(60, 6000))
    done = run(frame, cards=cards)
    assert done.pd(610) == approx(truth(610, 0.6), rel=0.1)
    assert done.calibrations["retail"].predict(610) == approx(truth(610), rel=0.03)
    declared = run(frame, cards=cards, target={"rate": 0.09})
    moves = [
        logit(declared.calibrations[n].predict(610)) - logit(done.calibrations[n].predict(610)) for n in cards
    ]
    assert moves[0] == approx(moves[1])
    assert run(frame, cards=cards, target=LONG_RUN).calibrations["retail"].predict(610) == approx(
        truth(610), rel=0.03
    )


def test_margin_c_of_a_small_card_is_its_own_bound():
    small = book(12, 35, seed=4)
    frame, cards = split(small, book(12, 6000))
    card, (rows, defaults) = run(frame, cards=cards, margins={"C": True}).card, small[["n", "bad"]].sum()
    assert card["final_mean_pd"] == approx(stats.beta.ppf(0.9, defaults + 0.5, rows - defaults + 0.5))


def test_after_is_what_would_be_deployed():
    frame = book(36)
    before = run(until(frame, 24))
    near, far = (run(frame, before, target={"rate": wanted}).card for wanted in (rate(frame), 0.2))
    held = frame[frame["opened"] >= far["held_out"]["months"][0]]
    pds = (
        before.calibrations["app"].shift_to(0.2, on=held["points"], weight=held["n"]).predict(held["points"])
    )
    wanted = -(xlogy(held["bad"], pds) + xlogy(held["n"] - held["bad"], 1 - pds)).sum() / held["n"].sum()
    assert far["log_loss"] == approx(wanted, rel=0.01) and far["log_loss"] > 1.2 * near["log_loss"]


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    drift=st.sampled_from([0, 0.6, -0.5]),
    method=st.sampled_from(["auto", "platt", "isotonic"]),
    target=st.sampled_from([{}, {"rate": 0.08}, LONG_RUN, {"window_months": 6}]),
    padded=st.booleans(),
)
def test_the_pds_that_are_tested_reported_and_stored_come_from_one_recipe(
    seed, drift, method, target, padded
):
    frame = book(40, 1500, shift=np.linspace(0, drift, 40), mean=np.linspace(600, 620, 40), seed=seed)
    sections = {"cards": {"app": PLATT["app"] | {"method": method}}, "target": target}
    if padded:
        sections |= {
            "margins": {"A": {"relative": 0.1, "reason": "Proxy"}, "C": True},
            "scale": {"floor": 0.01},
        }
    card = run(frame, **sections).card
    is_held = frame["opened"] >= card["held_out"]["months"][0]
    held = frame[is_held]
    # What a run on the other rows alone would store.
    found = sc.evaluate(run(frame[~is_held], **sections).pd(held["points"]), held["bad"], count=held["n"])
    assert (card["brier"], card["log_loss"]) == approx((found.brier, found.log_loss), rel=1e-9)
    assert card["backtests"]["portfolio"]["pd"] == approx(found.mean_pd, rel=1e-9)
    means = [card["held_out"]["forecasts"][name]["mean_pd"] for name in ("platt", "isotonic", "smooth")]
    assert means == approx([found.mean_pd] * 3, rel=0.03)


DATES = {"default_date": "defaulted", "date": "opened", "horizon_months": 12}


def young(seed, shift):
    """Loans whose level changes with the cohorts of 2021, as known at the end of that year."""
    random = np.random.default_rng(seed)
    month, points = random.integers(0, 48, 150_000), random.normal(610, 32, 150_000).round()
    opened = np.datetime64("2018-01") + month.astype("timedelta64[M]")
    defaulted = opened + random.integers(2, 12, len(month)).astype("timedelta64[M]")
    bad = random.random(len(month)) < truth(points, shift * (month >= 36))
    dates = {"opened": opened, "defaulted": np.where(bad, defaulted, np.datetime64("NaT", "M"))}
    return pd.DataFrame({name: days.astype("datetime64[s]") for name, days in dates.items()}).assign(
        points=points
    )


@pytest.mark.parametrize("shift", [0, 0.5])
def test_the_current_level_sees_a_change_that_has_not_matured_and_decisions_follow_it(shift):
    frame, current = young(1, shift), {"basis": "current"}
    before = run(frame, data=DATES | {"as_of": "2020-12-31"}, target=current)
    done = run(frame, before, data=DATES | {"as_of": "2021-12-31"}, target=current)
    level = done.card["level"]
    assert done.card["action"] == ("shift" if shift else "keep")
    assert done.pd(610) == approx(truth(610, shift), rel=0.12)
    assert level["current"]["lower"] < truth(frame["points"], shift).mean() < level["current"]["upper"]
    assert level["observed_rate"] == approx(truth(frame["points"]).mean(), rel=0.05)


def test_the_current_level_beats_a_quarterly_refit_in_a_recession():
    errors = forward.errors(("recession", 500, 0), peers={"refit": PEERS["refit"]})
    assert errors["current, dates"] < errors["refit"] / 1.3 and errors["current, dates"] < errors["default"]


def current_pd(frame, as_of="2021-12-31", **data):
    done = run(frame, data=DATES | {"as_of": as_of} | data, target={"basis": "current"})
    return done.pd(610), done.card["level"]


def test_defaults_that_are_not_recorded_do_not_lower_the_current_level():
    frame = young(3, 0)
    pd_at, level = current_pd(frame.assign(defaulted=frame["defaulted"].mask(frame["opened"] >= "2021")))
    assert pd_at == approx(truth(610), rel=0.06) and level["current"]["by"] == "mature"
    pd_at, level = current_pd(
        frame.assign(defaulted=frame["defaulted"].mask(frame["defaulted"] >= "2021-11"))
    )
    assert pd_at == approx(truth(610), rel=0.08) and level["current"]


def test_defaults_without_dates_or_dated_by_the_quarter_leave_the_current_level_right():
    frame = young(4, 0)
    flagged = frame.assign(
        bad=frame["defaulted"] <= "2021-12-31", defaulted=frame["defaulted"].mask(frame["opened"] < "2020-07")
    )
    assert current_pd(flagged, default="bad")[0] == approx(truth(610), rel=0.08)
    frame["defaulted"] = frame["defaulted"] + pd.offsets.QuarterEnd(0)
    frame["opened"] += pd.offsets.MonthEnd(0)
    for as_of in ("2021-10-31", "2021-12-31"):
        assert current_pd(frame, as_of, horizon_months=15)[0] == approx(truth(610), rel=0.08)


def test_a_special_group_that_moves_alone_is_refitted_and_the_scored_rows_stay():
    coded = book(48, 600, shift=steps((0, 36), (0.9, 12)), slope=0, seed=7).assign(points=-1)
    frame, cards = pd.concat([book(48), coded]), {"app": PLATT["app"] | {"special": [-1]}}
    later = run(frame, run(until(frame, 36), cards=cards), cards=cards)
    assert later.card["why"]["key"] == "decision.special"
    for done in (later, run(frame, cards=cards)):
        assert done.pd([610, -1]) == approx([truth(610), truth(610, 0.9)], rel=0.12)


def test_a_random_sample_tests_a_moved_level_only_on_the_cohorts_that_it_is_for():
    shift = steps((0, 48), (0.5, 12))
    frame = pd.concat(
        [book(60, 1500, shift=shift, seed=at).assign(part=part) for at, part in enumerate(["fit", "test"])]
    )
    card = run(frame, data=COUNTS | {"sample": "part"}).card
    assert card["backtests"]["months"][0] == "2022-01" and card["lights"]["portfolio"]["status"] != "red"


def test_a_rolling_extract_keeps_the_score_mix_of_the_years_that_it_has_dropped():
    frame = book(84, mean=steps((615, 60), (580, 24)))
    done = run(until(frame, 60), target=LONG_RUN)
    for months in (72, 84):
        done = run(frame[frame["month"].between(months - 12, months - 1)], done, target=LONG_RUN)
        assert done.card["action"] == "keep" and done.card["evidence"]["move"]["value"] == approx(1, abs=0.02)
    assert done.pd(PROBES) == approx(truth(PROBES), rel=0.05)


def test_older_new_cohorts_do_not_keep_a_light_green_over_a_gap_in_the_latest():
    frame = book(60, shift=steps((0, 24), (-0.35, 18), (0.28, 18)))
    card = run(frame, run(until(frame, 24))).card
    assert card["lights"]["portfolio"]["status"] == "red"
    assert card["lights"]["grades"]["status"] != "green"


def test_a_straight_line_is_not_refitted_for_a_bend_that_was_always_there():
    frame = book(36, 6000)
    frame["points"] = np.where(frame["points"] > 590, 590 + (frame["points"] - 590) * 4, frame["points"])
    card = run(frame, run(until(frame, 24))).card
    assert (card["action"], card["why"]["key"]) == ("keep", "decision.cannot_bend")


def test_a_yearly_pool_counts_as_a_year_beside_monthly_cohorts():
    frame = book(72, shift=steps((0, 48), (0.8, 24)))
    frame = frame[(frame["month"] >= 48) | (frame["month"] % 12 == 0)]
    wanted = np.mean([rate(rows) for _, rows in frame.groupby(frame["month"] // 12)])
    assert run(frame, target=LONG_RUN).card["level"]["target"] == approx(wanted)


def test_a_first_run_notices_a_ranking_that_was_lost_within_the_file():
    assert run(book(48, slope=steps((1, 36), (0.4, 12)))).card["lights"]["ranking"]["status"] == "red"
