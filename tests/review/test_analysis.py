import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

import scorecal as sc
from tests.support import DATED, POINTS, analysed, assert_same_figures, card_of, in_window, loans

TWO = {"app": {"score": "points", "points": POINTS}, "ml": {"score": "prob", "kind": "probability"}}
SPLIT = {name: {"score": "points", "where": {"product": name}} for name in ("sme", "retail")}


@pytest.fixture(scope="module")
def frame():
    return loans(drift=0.3)


def test_on_a_still_book_the_result_is_plain_platt_on_all_mature_rows_at_the_latest_years_rate():
    frame = loans()
    done = analysed(frame, DATED, {"app": {"score": "points", "method": "platt"}})
    card, mature = done.results["cards"]["app"], frame[frame["opened"] < "2026"]
    assert (card["rows"], card["defaults"], card["decision"]) == (len(mature), mature["bad"].sum(), "initial")
    assert card["level"]["months"] == ["2025-01", "2025-12"] and card["level"]["shape_why"] is None
    assert card["mean_pd"] == approx(mature.loc[mature["opened"] >= "2025", "bad"].mean(), abs=1e-12)
    oracle = sm.Logit(mature["bad"], sm.add_constant(mature["points"])).fit(disp=0)
    assert np.ptp(logit(done.calibrations["app"].predict(mature["points"])) - oracle.fittedvalues) < 1e-7


def test_on_a_moving_book_the_mean_pd_is_the_default_rate_of_the_named_window():
    frame = loans(20_000, drift=0.5)
    done = analysed(frame, DATED)
    card = done.results["cards"]["app"]
    window = in_window(frame, card)
    assert card["level"]["months"][0] >= "2024-11" and card["level"]["months"][1] == "2025-12"
    assert done.calibrations["app"].predict(window["points"]).mean() == approx(
        window["bad"].mean(), abs=1e-12
    )
    assert card["mean_pd"] == approx(window["bad"].mean(), abs=1e-12)


def test_the_mix_of_a_declared_rate_widens_to_fifty_defaults_and_a_declared_window_wins():
    thin = loans(1200)
    by_month = thin[thin["opened"] < "2026"].groupby("opened")["bad"].sum()[::-1].cumsum()
    first = by_month.index[by_month >= 50][0]
    assert first.year < 2025
    assert card_of(thin, DATED, target={"rate": 0.1})["level"]["months"] == [f"{first:%Y}-01", "2025-12"]
    assert card_of(thin, DATED, target={"window_months": 6})["level"]["months"] == ["2025-07", "2025-12"]


def test_held_out_figures_are_those_of_a_fit_to_the_other_rows(frame):
    frame = frame.assign(part=np.where(frame.index % 3, "dev", "OOS"))
    cards = {"app": {"score": "points", "method": "platt", "points": POINTS}}
    card = card_of(frame, {"sample": "part", "test_value": "oos"}, cards)
    train, test = frame[frame["part"] == "dev"], frame[frame["part"] == "OOS"]
    pds = (
        sm.Logit(train["bad"], sm.add_constant(train["points"]))
        .fit(disp=0)
        .predict(sm.add_constant(test["points"].clip(upper=train["points"].max())))
    )
    wanted = [rule(test["bad"], pds) for rule in (brier_score_loss, log_loss, roc_auc_score)]
    assert [card["brier"], card["log_loss"], card["auc"]] == approx(wanted, rel=1e-9)
    assert card["rows"] == len(frame)
    promised = 1 / (1 + 50 * 2 ** ((test["points"] - 600) / 20))
    gap = (promised - test["bad"]) ** 2 - (pds - test["bad"]) ** 2
    found = card["held_out"]["forecasts"]["as_came"]["differences"]["brier"]
    assert [found["mean"], found["upper"]] == approx([gap.mean(), gap.mean() + 1.96 * gap.sem()], rel=1e-3)


def test_without_a_sample_column_the_latest_quarter_of_defaults_is_held_out(frame):
    held = card_of(frame, DATED)["held_out"]
    by_month = frame[frame["opened"] < "2026"].groupby("opened")["bad"].sum()[::-1].cumsum()
    assert held["kind"] == "time" and held["defaults"] == by_month[by_month >= by_month.max() / 4].iloc[0]


def test_only_a_declared_promise_has_before_figures(frame):
    assert card_of(frame, cards={"rate": {"score": "prob"}})["held_out"]["before"] is None
    development = {"sample_rate": 0.5, "population_rate": 0.04}
    level = card_of(frame, cards={"ml": TWO["ml"] | {"development": development}})["level"]
    promised = expit(logit(frame["prob"]) + logit(0.04)).mean()
    moves = {span["name"]: span["move"] for span in level["bridge"] if span["move"] is not None}
    wanted = {"sampling": -0.46, "mix": promised - 0.04, "risk": frame["bad"].mean() - promised, "target": 0}
    assert moves == approx({name: 10_000 * move for name, move in wanted.items()}, abs=1e-6)


@pytest.mark.parametrize("data", [{}, DATED | {"segment": "product", "exposure": "amount"}, {"id": "who"}])
def test_row_order_does_not_matter(frame, data):
    frame = frame.assign(who=frame.index // 3)
    one, other = (analysed(rows, data, TWO).results for rows in (frame, frame.sample(frac=1, random_state=0)))
    assert_same_figures(one, other)


@pytest.mark.parametrize("data", [{}, DATED])
def test_counts_equal_rows(frame, data):
    frame = frame.assign(points=frame["points"] // 20 * 20)
    counts = frame.groupby(["opened", "points"], as_index=False)["bad"].agg(bad="sum", n="size")
    one, other = analysed(frame, data).results, analysed(counts, data | {"count": "n"}).results
    assert_same_figures(one, other)


def test_the_unit_of_the_weights_does_not_matter(frame):
    weight = np.where(frame["bad"], 1, 4.0)
    one, other = (
        analysed(frame.assign(w=weight * unit), DATED | {"weight": "w"}, TWO).results for unit in (1, 1e3)
    )
    assert_same_figures(one, other, rel=1e-6)


def test_cards_that_split_a_portfolio_share_one_shift(frame):
    done = analysed(frame, cards=SPLIT | {"second": SPLIT["sme"] | {"score": "prob"}}, target={"rate": 0.05})
    cards = done.results["cards"]
    assert done.calibrations["sme"].shift == approx(done.calibrations["retail"].shift)
    halves = [cards["sme"], cards["retail"]]
    assert np.average([c["mean_pd"] for c in halves], weights=[c["rows"] for c in halves]) == approx(
        0.05, abs=1e-12
    )
    assert cards["sme"]["mean_pd"] > 1.3 * cards["retail"]["mean_pd"]
    assert cards["second"]["mean_pd"] == approx(cards["sme"]["mean_pd"], rel=0.03)


def test_a_card_may_have_its_own_target(frame):
    cards = SPLIT | {"sme": SPLIT["sme"] | {"target": {"rate": 0.2}}}
    found = analysed(frame, cards=cards, target={"rate": 0.05}).results["cards"]
    assert (found["sme"]["mean_pd"], found["retail"]["mean_pd"]) == approx((0.2, 0.05))


def test_the_long_run_target_is_the_mean_of_yearly_rates(frame, tmp_path):
    card = card_of(frame, DATED, target={"basis": "long_run"})
    mature = frame[frame["opened"] < "2026"]
    assert card["mean_pd"] == approx(mature.groupby(mature["opened"].dt.year)["bad"].mean().mean())
    assert card["level"]["short_history"]
    (tmp_path / "years.csv").write_text(
        "Year;Default_Rate\n2019;2,0%\n2020;6,0%\n2021;3,0%\n2022;2,5%\n2023;1,5%\n"
    )
    target = {"basis": "long_run", "history": str(tmp_path / "years.csv")}
    card = card_of(frame, target=target, margins={"C": {"confidence": 0.95}})
    assert card["mean_pd"] == approx(0.03) and not card["level"]["short_history"]
    assert card["final_mean_pd"] == approx(
        0.03 + stats.t.ppf(0.95, 4) * stats.sem([0.02, 0.06, 0.03, 0.025, 0.015])
    )


def test_margins_add_up_and_the_floor_comes_last(frame):
    margins = {
        "A": {"relative": 0.1, "reason": "Proxy defaults"},
        "b": {"absolute": 0.002, "reason": "New policy"},
    }
    done = analysed(frame, target={"rate": 0.04}, margins=margins, scale={"floor": 0.01})
    card, final = done.results["cards"]["app"], done.calibrations["app"]
    levels = {span["name"]: span["level"] for span in card["level"]["bridge"]}
    assert [card["mean_pd"], levels["margin_A"], levels["margin_B"]] == approx([0.04, 0.044, 0.046])
    pds = final.predict(frame["points"])
    assert 0.01 <= pds.min() < 0.01 + 1e-12 and pds.mean() == approx(card["final_mean_pd"]) == levels["final"]
    assert final.best_estimate().predict(frame["points"]).mean() == approx(0.04)
    with pytest.raises(sc.ScorecalError, match="best_estimate"):
        final.shift_to(0.03, on=frame["points"])


def test_nothing_is_added_unless_configured(frame):
    card = card_of(frame)
    assert card["final_mean_pd"] == card["mean_pd"] and card["level"]["margins"] == []


@pytest.mark.parametrize("defaults", [[0, 0, 0], [0, 2, 1]])
def test_a_card_can_take_the_most_prudent_estimate(defaults):
    counts = pd.DataFrame({"grade": list("ABC"), "n": [100, 400, 300], "bad": defaults})
    card = {"score": "grade", "grades": list("ABC"), "method": "most_prudent"}
    pds = analysed(counts, {"count": "n"}, {"ldp": card}).calibrations["ldp"].predict(list("ABC"))
    worse = np.cumsum(defaults[::-1])[::-1]
    assert pds == approx(stats.beta.ppf(0.9, worse + 1, np.array([800, 700, 300]) - worse))
    for target in ({}, {"rate": 0.004}, {"basis": "observed"}):
        again = analysed(counts, {"count": "n"}, {"ldp": card}, target=target).calibrations["ldp"]
        assert again.predict(list("ABC")) == approx(pds) and "upper bound" in again.reason
    moved = analysed(counts, {"count": "n"}, {"ldp": card | {"target": {"rate": 0.004}}}).calibrations["ldp"]
    assert np.average(moved.predict(list("ABC")), weights=counts["n"]) == approx(0.004)
    assert "bound" not in moved.reason


def test_a_missing_grade_does_not_undercut_the_prudent_bounds():
    counts = pd.DataFrame({"grade": ["A", "B", None], "n": [500, 500, 2000], "bad": [0, 1, 0]})
    card = {"score": "grade", "grades": ["A", "B"], "method": "most_prudent"}
    pds = analysed(counts, {"count": "n"}, {"ldp": card}).calibrations["ldp"].predict(["A", "B", None])
    assert pds[2] == approx(pds[:2].mean())


def test_a_card_can_match_moments():
    counts = pd.DataFrame({"grade": list("ABCD"), "n": [300, 400, 300, 50], "bad": [0, 1, 3, 2]})
    card = {
        "score": "grade",
        "grades": list("ABCD"),
        "method": "quasi_moment_matching",
        "accuracy_ratio": 0.6,
    }
    pds = analysed(counts, {"count": "n"}, {"ldp": card}).calibrations["ldp"].predict(list("ABCD"))
    implied = roc_auc_score(
        [1] * 4 + [0] * 4, [*pds, *pds], sample_weight=[*counts["n"] * pds, *counts["n"] * (1 - pds)]
    )
    assert (np.average(pds, weights=counts["n"]), 2 * implied - 1) == approx((6 / 1050, 0.6))


def test_a_wrong_card_is_found_by_the_agreement_test():
    frame = loans(40_000)
    right = analysed(frame, cards=TWO).results["alignment"]["light"]
    assert right["status"] == "green"
    cards = TWO | {"ml": TWO["ml"] | {"target": {"rate": 0.06}}}
    assert analysed(frame, cards=cards).results["alignment"]["light"]["status"] == "red"


def test_migration_counts_moves_defaults_and_exits():
    first = pd.DataFrame({"who": range(3000), "opened": "2024-12-31"}).join(loans(3000)[["points", "bad"]])
    second = first[(first["bad"] == 0) & (first["who"] >= 100)].assign(opened="2025-12-31")
    second = second.assign(
        points=second["points"] - 300 * (second["who"] < 300),
        bad=loans(3000, 2)["bad"] * (second["points"] < 570),
    )
    cards = {"app": {"score": "points", "special": [], "method": "isotonic"}}
    done = analysed(
        pd.concat([first, second]), DATED | {"id": "who"}, cards, scale={"grades": {"A": 0.08, "B": 1}}
    )
    found, pd_of = done.results["cards"]["app"]["migration"], done.calibrations["app"].rule().pds
    before, after = (pd_of(rows["points"].to_numpy()) > 0.08 for rows in (first.loc[second.index], second))
    assert found["counts"] == [[int(((before == i) & (after == j)).sum()) for j in (0, 1)] for i in (0, 1)]
    assert (sum(found["defaulted"]), sum(found["left"])) == (
        first["bad"].sum(),
        (first["bad"][:100] == 0).sum(),
    )


def test_the_bands_of_the_curve_add_up_to_its_expected_defaults():
    frame = loans()
    bands = card_of(frame)["curve"]["observed"]
    assert sum(band["pd"] * band["rows"] for band in bands) == approx(frame["bad"].sum())
