"""Months in which a card scored nobody, and the rows that count towards each card's share."""

import duckdb
import numpy as np
import pytest
from scipy.special import expit

from scorecal import ScorecalError
from tests.data.extracts import PANEL, followed, lines, panel
from tests.support import analysed, assert_same_figures, card_of, loans

DATED = {"date": "opened", "horizon_months": 12, "as_of": "2026-12-31"}
CARDS = {"bureau": {"score": "prob"}, "app": {"score": "points", "by": "product"}}
USE = {"use": ["bureau", "app"]}


@pytest.fixture(scope="module")
def book():
    """One account in four has no bureau record, and 2.7 times the odds at the same points."""
    frame, random = loans(16_000).drop(columns="amount"), np.random.default_rng(3)
    thin = frame.index % 4 == 0
    frame["true"] = expit(-2.7 + (570 - frame["points"]) / 29 + thin)
    return frame.assign(bad=(random.random(len(frame)) < frame["true"]) * 1, prob=frame["prob"].mask(thin))


def test_a_panel_s_unscored_history_gives_outcomes_but_not_the_pd_of_a_missing_score():
    frame = panel()
    frame["points"] = frame["points"].mask((frame["points"] < 570) & (frame["account"] % 2 == 0))
    rows = followed(frame).query("line == 'sample' and month >= '2023-10'")
    early = frame["month"] < "2023-10"
    card = card_of(frame.assign(points=frame["points"].mask(early)), PANEL)
    assert (card["rows"], card["defaults"]) == (len(rows), rows["bad"].sum())
    assert lines(card)["unscored"][0] == -early.sum()
    assert card["special"][0]["pd"] == pytest.approx(rows["bad"][rows["points"].isna()].mean(), rel=0.05)
    assert card["lights"]["stability"]["status"] != "red"
    assert any("9 from 2023-01 to 2023-09" in note for note in card["notes"])


def test_a_fallback_card_is_calibrated_only_since_the_first_card_exists(book):
    early = book["opened"] < "2024-07"
    frame = book.assign(prob=book["prob"].mask(early)).drop(columns="true")
    found = analysed(frame, DATED, CARDS, portfolio=USE)
    own = book[~early & book["prob"].isna() & (book["opened"] < "2026")]
    card, combined = found.results["cards"]["app"], found.results["portfolio"]
    assert card["rows"] == len(own) and lines(card)["unscored"][0] == -early.sum()
    assert lines(card)["not_in_use"][0] == -frame["prob"].notna().sum()
    pds = found.calibrations["app"].predict(own["points"], segment=own["product"])
    assert pds.mean() == pytest.approx(own["true"].mean(), rel=0.1)
    assert combined["uncovered_rows"] == 0
    assert combined["cards"]["app"]["share"] == pytest.approx(book["prob"][~early].isna().mean())
    assert_same_figures(found.results, analysed(duckdb.from_df(frame), DATED, CARDS, portfolio=USE).results)


def test_a_card_that_ceased_to_score_is_red_and_challenged_on_the_months_that_it_scored(book):
    frame = book.assign(points=book["points"].mask(book["opened"] >= "2025")).drop(columns="true")
    cards = {"old": {"score": "points"}, "new": {"score": "prob", "replaces": "old"}}
    old, new = analysed(frame, DATED, cards).results["cards"].values()
    assert old["lights"]["ranking"]["reason"] == "unscored"
    assert new["challenge"]["months"][1] == "2024-12" and new["challenge"]["gini"]["mean"] < 0


def test_a_small_month_whose_scores_are_missing_by_chance_stays(book):
    frame = book.assign(points=book["points"].mask(book.index % 5 > 1))[:600].drop(columns="true")
    frame.loc[frame["opened"] == "2024-05", "points"] = np.nan
    card = card_of(frame, DATED, {"app": {"score": "points"}})
    assert "unscored" not in lines(card) and card["rows"] == (frame["opened"] < "2026").sum()


def test_the_shares_of_the_cards_in_use_are_weighted_and_end_at_the_as_of_date(book):
    frame = book.assign(weight=np.where(book["prob"].isna(), 5.0, 1.0), region=book.index % 7)
    cards = {name: card | {"where": {"region": [1, 2, 3, 4, 5]}} for name, card in CARDS.items()}
    data = DATED | {"as_of": "2025-12-31", "weight": "weight"}
    found = analysed(frame.drop(columns="true"), data, cards, portfolio=USE).results["portfolio"]
    then = frame[frame["opened"] < "2026"]
    covered, weight = then["region"].between(1, 5), then["weight"] / then["weight"].sum()
    assert found["cards"]["app"]["share"] == pytest.approx(weight[covered & then["prob"].isna()].sum())
    assert found["uncovered_rows"] == (~covered).sum()
    assert found["uncovered_share"] == pytest.approx(weight[~covered].sum())


def test_an_excluded_period_may_be_given_in_months(book):
    frame = book.assign(opened=book["opened"] + np.timedelta64(27, "D")).drop(columns="true")
    card = card_of(frame, DATED | {"exclude": [{"from": "2024-01", "to": "2024-02", "reason": "Holidays"}]})
    assert card["exclusions"]["periods"][0]["last"] == "2024-02-29"
    assert lines(card)["excluded"][0] == -frame["opened"].between("2024-01-01", "2024-02-29").sum()


def test_a_fallback_card_with_too_few_rows_says_that_it_has_only_those(book):
    frame = book[book["prob"].notna() | ((book.index < 100) & (book["bad"] == 0))].drop(columns="true")
    with pytest.raises(ScorecalError, match=f"only on the {frame['prob'].isna().sum()} rows"):
        analysed(frame, {"date": "opened", "all_mature": True}, CARDS, portfolio=USE)
