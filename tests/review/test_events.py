"""Passing events, thin evidence and unlike cards, on loans with dates of default whose true PDs are known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

import scorecal as sc
from benchmarks import histories
from benchmarks.extracts import panel
from tests.review.books import run

FIRST = np.datetime64("2018-01")
POINTS = np.random.default_rng(0).normal(600, 35, 4000).round()
CARD = {"score": "points", "higher_is": "safer"}
CURRENT, LONG_RUN = {"basis": "current"}, {"basis": "long_run"}


def truth(points, shift=0.0):
    return expit(-3.5 - (points - 600) / 30 + shift)


def loans(months, size, shift=lambda month: 0.0, first=0, seed=0):
    random = np.random.default_rng([seed, months, size])
    month = np.repeat(np.arange(first, months), size)
    points = random.normal(600, 35, len(month)).round()
    is_bad = random.random(len(month)) < truth(points, shift(month))
    came = np.where(is_bad, month + random.integers(1, 13, len(month)), np.nan)
    return pd.DataFrame({"month": month, "points": points, "came": came})


def as_of(frame, month, before=None, cards=None, data=None, **sections):
    """A run at the end of a month, on what was then known."""

    def day(months):
        return (FIRST + months.to_numpy().astype("timedelta64[M]")).astype("datetime64[s]") + np.timedelta64(
            9, "D"
        )

    known = frame[frame["month"] <= month]
    known = known.assign(
        opened=day(known["month"]), defaulted=day(known["came"].where(known["came"] <= month))
    )
    end = str((FIRST + month + 1).astype("datetime64[D]") - 1)
    dates = {"date": "opened", "default_date": "defaulted", "horizon_months": 12, "as_of": end}
    return run(known, before, cards or {"app": CARD}, dates | (data or {}), **sections)


def over_truth(calibration, shift=0.0, **segment):
    return calibration.predict(POINTS, **segment).mean() / truth(POINTS, shift).mean()


@pytest.mark.parametrize("odd", [45, 47])
@pytest.mark.parametrize("kind", ["fraud", "bad month"])
def test_an_odd_month_is_named_and_watched_and_changes_no_pd(kind, odd):
    frame = loans(60, 3000, lambda month: (kind == "bad month") * (month == odd))
    if kind == "fraud":
        frame.loc[(frame["month"] == odd) & (frame.index % 20 == 0), "came"] = odd + 3
    before = as_of(frame, 44)
    done = as_of(frame, 59, before)
    assert done.card["decision"] == "watch" and str(FIRST + odd) in done.card["reason"]
    assert done.calibrations["app"] is before.calibrations["app"]
    # A first calibration counts the month in its level, but takes no shape from it.
    fresh = as_of(frame, 59)
    assert fresh.pd(680) / fresh.pd(600) == approx(truth(680) / truth(600), rel=0.12)


@pytest.mark.parametrize("kind", histories.PASSING)
def test_the_current_level_is_not_fooled_by_a_passing_event(kind):
    book = histories.book(kind, 3000, seed=11)
    for step in range(35, 75, 3):
        known, ahead = histories.known_at(book, step), book[book["month"] == step + 1]
        done = as_of(known, step, target=CURRENT)
        assert 1 / 1.25 < done.pd(ahead["points"]).mean() / ahead["pd"].mean() < 1.25


def test_a_cluster_of_connected_defaults_does_not_multiply_a_low_default_books_pds():
    frame = loans(84, 70, lambda month: -1.5)
    connected = frame.index[frame["month"].between(69, 71) & frame["came"].isna() & (frame["points"] < 600)][
        ::12
    ][:8]
    frame.loc[connected, "came"] = frame["month"] + 6
    before = as_of(frame, 80)
    done = as_of(frame, 83, before)
    assert done.card["action"] == "keep" and done.card["level"]["defaults"] >= 50
    assert over_truth(as_of(frame, 83).calibrations["app"], -1.5) < 1.4


def test_three_defaults_decide_nothing():
    frame = loans(48, 20).assign(came=np.nan)
    picked = [
        frame[frame["month"] == 5]["points"].idxmin(),
        *(frame[frame["month"] == at]["points"].sort_values().index[12] for at in (26, 33)),
    ]
    frame.loc[picked, "came"] = frame["month"] + 6
    card = as_of(frame, 47, as_of(frame, 35)).card
    assert card["action"] == "keep" and card["decision"] == "insufficient"


def test_a_sample_of_the_latest_years_gives_their_weighted_rate_and_no_alarm():
    frame = loans(72, 3000)
    frame["weight"] = np.where(frame["month"] >= 48, 20.0, 1.0)
    frame = frame[(frame["month"] < 48) | (frame.index % 20 == 0)]
    card = as_of(frame, 71, data={"weight": "weight"}).card
    assert card["mean_pd"] == approx(frame["came"][frame["month"].between(48, 59)].notna().mean())
    assert "red" not in (card["lights"]["portfolio"]["status"], card["lights"]["grades"]["status"])


def test_the_current_level_of_a_still_panel_is_left_alone():
    data = {"id": "account", "date": "month", "arrears": {"column": "in_default", "default_at": 1}}
    config = {
        "data": data | {"horizon_months": 12, "as_of": "2026-12-31"},
        "cards": {"app": {"score": "score"}},
    }
    replays = [
        sc.replay(config | {"target": CURRENT}, panel(4000, seed, months=72)).steps[1:] for seed in range(3)
    ]
    steps = pd.concat(replays)
    assert len(steps) >= 36 and steps["decision"].isin(["shift", "refit", "redevelop"]).mean() <= 0.07


def test_an_interval_holds_the_error_of_the_level():
    done = as_of(loans(96, 300), 95)
    (lower,), (upper,) = done.calibrations["app"].interval([570.0])
    observed = done.card["level"]["observed"]
    assert (upper - lower) / 2 / done.pd(570) > 0.9 * 1.96 / observed["defaults"] ** 0.5
    assert (observed["upper"] - observed["lower"]) / 2 / observed["rate"] == approx(
        1.96 / observed["defaults"] ** 0.5, rel=0.06
    )


def test_cards_on_the_same_loans_share_a_window_and_a_level():
    frame = loans(60, 5, lambda month: 2.5 + 1.0 * (month > 36))
    frame["other"] = frame["points"] + np.random.default_rng(1).normal(0, 40, len(frame)) + frame["month"]
    one, other = (
        as_of(frame, 59, cards={"app": CARD, "other": CARD | {"score": "other"}}).results["cards"].values()
    )
    assert one["level"]["months"] == other["level"]["months"] and one["mean_pd"] == approx(other["mean_pd"])


def split(old, young):
    frame = pd.concat([old.assign(product="old"), young.assign(product="young")])
    return frame, {name: CARD | {"where": {"product": name}} for name in ("young", "old")}


def test_a_thin_card_has_its_own_rate():
    young = loans(108, 60, lambda month: -0.8, first=72)
    frame, cards = split(loans(108, 1500, lambda month: -0.8 * (month >= 72)), young)
    assert as_of(frame, 107, cards=cards).card["mean_pd"] == approx(
        young["came"][young["month"] < 96].notna().mean()
    )


def test_a_young_card_gets_the_cycle_that_it_has_not_lived_through():
    def cycle(month):
        return np.where((month >= 12) & (month < 48), 0.7, -0.3)

    frame, cards = split(loans(108, 1000, cycle), loans(108, 1000, cycle, first=72, seed=1))
    done, wanted = (
        as_of(frame, 107, cards=cards, target=LONG_RUN),
        truth(POINTS[:, None], cycle(np.arange(96))).mean(),
    )
    assert [one.predict(POINTS).mean() for one in done.calibrations.values()] == approx(
        [wanted] * 2, rel=0.12
    )
    assert "2024" in " ".join(done.card["notes"])


def test_a_new_version_of_the_score_stops_a_long_run_level_until_it_is_declared(tmp_path):
    frame = loans(60, 1500)
    rows = pd.DataFrame(
        {
            "opened": (FIRST + frame["month"].to_numpy().astype("timedelta64[M]")).astype("datetime64[s]"),
            "points": frame["points"] + 30 * (frame["month"] >= 40),
            "bad": frame["came"].notna(),
        }
    )
    config = {"data": {"default": "bad", "date": "opened", "all_mature": True}, "target": LONG_RUN}
    with pytest.raises(sc.ScorecalError, match="since = 2021-05-01"):
        sc.run(config | {"cards": {"app": CARD}}, data=rows, out=tmp_path, dry_run=True)
    done = sc.run(
        config | {"cards": {"app": CARD | {"since": "2021-05-01"}}}, data=rows, out=tmp_path, dry_run=True
    )
    assert done.calibrations["app"].predict(POINTS + 30).mean() == approx(truth(POINTS).mean(), rel=0.05)


@pytest.mark.parametrize("first", [0, 48])
def test_a_segment_that_is_riskier_only_in_young_cohorts_gets_its_current_level(first):
    found = []
    for seed in range(3):
        risky = loans(60, 1500, lambda month: 0.9 * (month >= (first or 50)), first, seed + 10)
        frame = pd.concat([loans(60, 1500, seed=seed).assign(channel="a"), risky.assign(channel="b")])
        made = as_of(frame, 59, cards={"app": CARD | {"by": "channel"}}, target=CURRENT).calibrations["app"]
        found.append(
            [over_truth(made, shift, segment=[name] * len(POINTS)) for name, shift in (("a", 0), ("b", 0.9))]
        )
    assert np.median(found, axis=0) == approx([1, 1], abs=0.15)


def test_defaults_dated_at_the_end_of_their_quarter_give_the_true_level():
    frame = loans(60, 3000)
    opened = (FIRST + frame["month"].to_numpy().astype("timedelta64[M]")).astype("datetime64[s]")
    came = (FIRST + frame["came"].to_numpy().astype("timedelta64[M]")).astype("datetime64[s]")
    rows = frame.assign(
        opened=opened + np.timedelta64(9, "D"), defaulted=pd.Series(came) + pd.offsets.QuarterEnd(0)
    )
    data = {"date": "opened", "default_date": "defaulted", "horizon_months": 12, "as_of": "2022-12-31"}
    assert over_truth(run(rows, cards={"app": CARD}, data=data).calibrations["app"]) == approx(1, abs=0.07)


@settings(max_examples=6)
@given(
    seed=st.integers(0, 1000),
    by=st.sampled_from([{}, {"by": "channel"}]),
    target=st.sampled_from([{}, CURRENT, LONG_RUN]),
)
def test_a_refit_equals_a_fresh_fit_on_the_same_rows(seed, by, target):
    random, frame = np.random.default_rng(seed), loans(48, 400, lambda month: month / 100, seed=seed)
    frame["channel"] = random.choice(["a", "b", "c"], len(frame))
    frame["points"] = (frame["points"] + random.random(len(frame))).mask(frame.index % 15 == 0, 555)
    before = as_of(frame, 44, cards={"app": CARD | by}, target=target)
    cards = {"app": CARD | by | {"special": [555]}}
    refit, fresh = (as_of(frame, 47, approved, cards, target=target) for approved in (before, None))
    probes = {"score": [520, 555, 600, 680]} | ({"segment": list("abca")} if by else {})
    assert refit.card["decision"] == "refit"
    assert refit.pd(**probes) == approx(fresh.pd(**probes), rel=1e-9)


@settings(max_examples=6)
@given(seed=st.integers(0, 1000), splits=st.booleans(), target=st.sampled_from([{}, CURRENT]))
def test_another_card_changes_neither_pds_nor_lights(seed, splits, target):
    random, frame = np.random.default_rng(seed), loans(48, 400, lambda month: 0.5 * (month > 28), seed=seed)
    frame = frame.assign(
        product=random.choice(["a", "b"], len(frame)),
        other=frame["points"] + random.normal(0, 30, len(frame)),
    )
    own, other = ({"where": {"product": name}} if splits else {} for name in "ab")
    alone, found = {"app": CARD | own}, []
    for cards in (alone, alone | {"other": CARD | other | {"score": "other"}}):
        first = as_of(frame, 35, cards=cards, target=target)
        found.append([first, as_of(frame, 47, first, cards, target=target)])
    for one, beside in zip(*found, strict=True):
        assert one.pd(POINTS[:20]) == approx(beside.pd(POINTS[:20]), rel=1e-9)
        assert one.card["lights"] == {name: approx(light) for name, light in beside.card["lights"].items()}
        assert one.card["decision"] == beside.card["decision"]


def test_lights_can_use_raw_p_values():
    frame = loans(48, 1000)
    frame = frame.assign(came=frame["came"].mask((frame["month"] >= 24) & (frame.index % 3 == 0)))
    before = as_of(frame, 35)
    adjusted, raw = (
        [
            row["light"]["p_value"]
            for row in as_of(frame, 47, before, policy={"adjust_p_values": flag}).card["backtests"]["grades"]
        ]
        for flag in (True, False)
    )
    assert min(adjusted) == approx(min(raw) * len(raw))


def test_the_start_of_a_step_is_no_odd_month():
    runs = [
        as_of(loans(57, 900, lambda month: 0.5 * (month >= 48), seed=seed), 56).card for seed in range(12)
    ]
    assert sum(any(one["month"] >= "2022" for one in card["level"]["odd_months"]) for card in runs) <= 1


def test_sampled_non_defaults_make_no_odd_months():
    found = []
    for seed in range(12):
        frame = loans(60, 1000, seed=seed)
        frame = frame[frame["came"].notna() | (frame.index % 10 == 0)]
        frame = frame.assign(weight=np.where(frame["came"].notna(), 1, 10))
        found += as_of(frame, 59, data={"weight": "weight"}).card["level"]["odd_months"]
    assert len(found) <= 1


@pytest.mark.parametrize("since", [("2020-01-01", "2022-01-01"), ("2022-01-01", None)])
def test_cards_whose_versions_began_apart_keep_their_long_run_levels(since):
    young, old = loans(84, 400, lambda month: 1.2), loans(84, 1000, seed=1)
    frame, cards = split(old, young)
    cards = {name: card | {"since": day} for (name, card), day in zip(cards.items(), since, strict=True)}
    done = as_of(frame, 83, cards=cards, target=LONG_RUN)
    assert done.card["level"]["target"] == approx(frame["came"][frame["month"] < 72].notna().mean())
    found = [over_truth(done.calibrations[name], shift) for name, shift in (("young", 1.2), ("old", 0))]
    assert found == approx([1, 1], abs=0.06)


def test_a_default_dated_by_its_month_counts_in_the_month_of_opening():
    rows = pd.DataFrame(
        {"opened": "2020-03-15", "points": np.arange(40), "defaulted": ["2020-03", "2020-07", "", ""] * 10}
    )
    data = {"date": "opened", "default_date": "defaulted", "horizon_months": 12, "as_of": "2022-12-31"}
    assert run(rows, cards={"app": CARD}, data=data).card["defaults"] == 20
