"""Approved calibrations across years in which the data, the cards or the extract change."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import scorecal as sc
from benchmarks.verdicts import DATED, book
from scorecal.runs.demo import synthetic_loans
from tests.support import config, in_window, loans, reviewed

LONG_RUN = {"target": {"basis": "long_run"}}


def years(*drifts, first=2020, rows=20_000):
    return [
        book(np.random.default_rng(first + at), first + at, rows, drift) for at, drift in enumerate(drifts)
    ]


def decided(approved_on, data, first=None, later=None):
    approved = reviewed(pd.concat(approved_on), **(first or {})).approved
    return reviewed(pd.concat(data), approved, **((first or {}) if later is None else later)).results[
        "cards"
    ]["card"]


def test_stable_years_do_not_hide_a_drift_in_the_latest():
    data = years(*[0] * 10, 0.35, first=2014)
    card = decided(data[:1], data)
    assert (card["decision"], card["mean_pd"]) == ("shift", approx(data[-1]["bad"].mean()))


@pytest.mark.parametrize(("latest", "action"), [(0, "keep"), (-0.4, "shift")])
def test_a_spike_that_has_passed_does_not_call_for_a_shift(latest, action):
    data = years(0, 0.9, latest)
    card = decided(data[:1], data)
    assert card["action"] == action and card["mean_pd"] == approx(data[-1]["bad"].mean(), rel=0.1)


@pytest.mark.parametrize(
    "change",
    [
        {"card": {"score": "other"}},
        {"card": {"where": {"half": "True"}}},
        {"data_settings": DATED | {"weight": "w"}},
        {"data_settings": DATED | {"default": "worse"}},
    ],
)
def test_a_new_definition_is_refitted_even_without_new_outcomes(change):
    (data,) = years(0)
    data = data.assign(other=data["points"] * 2, half=data.index % 2 == 0, w=np.where(data["bad"], 1, 5))
    data["worse"] = data["bad"] | (data.index % 10 == 0)
    card = decided([data], [data], {}, change)
    assert (card["decision"], card["action"]) == ("refit", "refit") and card["changes"][0] in card["reason"]


def test_restated_outcomes_are_noticed():
    (data,) = years(0)
    restated = data.assign(bad=data["bad"] & (data.index % 2 == 0))
    card = decided([data], [restated])
    assert (card["decision"], card["mean_pd"]) == ("shift", approx(restated["bad"].mean()))


def test_a_long_run_average_remembers_years_that_an_extract_lacks():
    data = years(0, 0.1, -0.1, 0, 0.1, -0.4)
    card = decided(data[:-1], data[-1:], LONG_RUN)
    assert card["level"]["target"] == approx(np.mean([year["bad"].mean() for year in data]))
    assert card["decision"] == "watch"


def stray(day, bad):
    return pd.DataFrame(
        {
            "opened": pd.to_datetime([day] * len(bad)).astype("datetime64[s]"),
            "points": 600.0,
            "bad": bad,
            "pd": 0.0,
        }
    )


def test_stray_dates_neither_make_a_year_nor_end_the_monitoring():
    data = years(0, 0, 0.5)
    card = reviewed(pd.concat([stray("2012-12-01", [True, False]), *data[:2]]), **LONG_RUN).results["cards"][
        "card"
    ]
    assert (
        card["mean_pd"] == approx(np.mean([year["bad"].mean() for year in data[:2]]))
        and "2012" in card["notes"][-1]
    )
    typo = stray("2032-05-01", [False])
    card = decided([typo, *data[:2]], [typo, *data])
    assert card["level"]["months"][0].startswith("2022")
    assert (card["decision"], card["mean_pd"]) == (
        "shift",
        approx(in_window(data[-1], card)["bad"].mean(), rel=1e-3),
    )


def test_a_stale_extract_is_refused_where_default_dates_show_it(tmp_path):
    settings = {"default": None, "date": "opened", "default_date": "default_date", "horizon_months": 12}
    settings = config(settings, {"app": {"score": "app_points"}})
    assert sc.run(settings, data=synthetic_loans(), out=tmp_path, as_of="2026-12-31").report.is_file()
    with pytest.raises(sc.ScorecalError, match="No default is dated after 2026-12"):
        sc.run(settings, data=synthetic_loans(), out=tmp_path, as_of="2027-12-31")


def test_cards_reach_a_shared_target_however_they_are_approved(tmp_path):
    cards, data = (
        {name: {"score": "points", "where": {"product": name}} for name in ("sme", "retail")},
        loans(),
    )

    def run(rate, names=tuple(cards)):
        return sc.run(
            config(cards={name: cards[name] for name in names}, target={"rate": rate}),
            data=data,
            out=tmp_path,
        )

    def mean_in_force():
        approved = sc.in_force(config(cards=cards), out=tmp_path)
        return sum(
            approved[name.lower()].predict(rows["points"]).sum() for name, rows in data.groupby("product")
        ) / len(data)

    sc.approve(run(0.05, ["sme"]).folder, by="Model committee")
    added = run(0.05)
    assert [card["decision"] for card in added.results["cards"].values()] == ["shift", "initial"]
    sc.approve(added.folder, by="Model committee")
    assert mean_in_force() == approx(0.05)
    sc.approve(run(0.08).folder, by="Model committee", card="sme")
    sc.approve(run(0.08).folder, by="Model committee")
    assert mean_in_force() == approx(0.08)
