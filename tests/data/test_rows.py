"""What rows mean, and that every row is accounted for."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit, logit

import scorecal as sc
from scorecal.config.file import ConfigFile
from scorecal.data import accumulator, cells, pairs, rounding
from scorecal.review.analysis import analyse
from scorecal.runs.loading import read
from tests.support import DATED, analysed, as_json, assert_same_figures, card_of, config, loans


def lines(card):
    return {line["line"]: (line["rows"], line["defaults"]) for line in card["reconciliation"]}


def with_rows(frame, **columns):
    extra = pd.DataFrame({"points": 570, "product": "SME", "opened": "2024-01-01", "bad": 0} | columns)
    extra["opened"] = pd.to_datetime(extra["opened"]).astype(frame["opened"].dtype)
    return pd.concat([frame, extra], ignore_index=True)


def test_every_exclusion_is_counted_with_its_reason():
    base = loans().assign(w=1.0)
    frame = with_rows(
        base, opened=[None, "2027-03-01", "2024-01-01", "2024-01-01"], bad=[1, 0, None, 1], w=[1, 1, 1, 0]
    )
    found = lines(
        card_of(frame, DATED | {"weight": "w"}, {"sme": {"score": "points", "where": {"product": "sme"}}})
    )
    retail, young = base["product"] == "retail", base["opened"] >= "2026"

    def counted(rows, sign):
        return sign * rows.sum(), sign * base["bad"][rows].sum()

    assert found == {
        "data": (len(frame), frame["bad"].sum()),
        "other_cards": counted(retail, -1),
        "zero_weight": (-1, -1),
        "undated": (-1, -1),
        "after_as_of": (-1, 0),
        "immature": counted(~retail & young, -1),
        "no_outcome": (-1, 0),
        "sample": counted(~retail & ~young, 1),
    }


def test_a_row_is_mature_on_the_day_that_its_horizon_ends():
    base = loans().query("opened < '2025'")
    frame = with_rows(base, opened=["2025-08-28", "2025-08-31", "2025-09-01"], bad=[0, 0, 1])
    card = card_of(frame, DATED | {"horizon_months": 6, "as_of": "2026-02-28"})
    assert lines(card)["immature"] == (-1, -1) and card["rows"] == len(base) + 2


def test_undated_rows_count_when_all_are_mature():
    frame = with_rows(loans(), opened=[None, None])
    assert card_of(frame, {"date": "opened", "all_mature": True})["rows"] == len(frame)


def test_a_default_after_the_horizon_is_no_default():
    frame = loans().query("opened < '2025'")
    months = np.where(frame.index % 3, 12, 13)
    when = (frame["opened"].to_numpy().astype("datetime64[M]") + months.astype("timedelta64[M]")).astype(
        "datetime64[s]"
    )
    frame = frame.assign(when=pd.Series(when, frame.index).where(frame["bad"] == 1))
    for data in ({}, {"default": None}):
        card = card_of(frame, DATED | {"default_date": "when"} | data)
        assert (card["rows"], card["defaults"]) == (len(frame), frame["bad"][months == 12].sum())
        assert lines(card)["late_default"] == (0, -frame["bad"][months == 13].sum())
    with pytest.raises(sc.ScorecalError, match="says there was no default"):
        card_of(frame.assign(bad=0), DATED | {"default_date": "when"})


def test_codes_and_missing_scores_are_carried_through_the_shift():
    frame = loans().astype({"points": object})
    frame.loc[:399, "points"], frame.loc[400:599, "points"] = "NOHIT", None
    done = analysed(
        frame, cards={"app": {"score": "points", "special": {"no_hit": ["nohit"]}}}, target={"rate": 0.03}
    )
    special = {row["name"]: row for row in done.results["cards"]["app"]["special"]}
    assert (special["no_hit"]["rows"], special["missing"]["defaults"]) == (400, frame["bad"][400:600].sum())
    assert done.calibrations["app"].predict(frame["points"]).mean() == approx(0.03)
    assert done.calibrations["app"].predict(["NOHIT"])[0] == special["no_hit"]["pd"] < 0.05


@pytest.mark.parametrize(
    ("columns", "data", "card", "message"),
    [
        ({"w": [1, -2]}, {"weight": "w"}, {}, r'loans.csv, row 3, column "w": -2 is not a sampling weight'),
        ({"n": [5, 5], "bad": [0, 6]}, {"count": "n"}, {}, r'row 3, column "bad": 6 defaults are more'),
        (
            {"who": ["a", "a"], "opened": ["2024-01-01"] * 2},
            DATED | {"id": "who"},
            {},
            r"row 2 and loans.csv, row 3.*one id stands twice on 2024-01-01",
        ),
        (
            {"points": ["A", "Z"]},
            {},
            {"grades": ["A", "B"]},
            r'row 3, column "points": "Z" is not one of the grades',
        ),
        ({"bad": ["Good", "Bad"]}, {}, {}, r'column "bad": outcomes are .*\n.*default_value'),
        ({}, {}, {"score": "pionts"}, 'Did you mean "points"'),
        ({"kind": ["a", "b"]}, {}, {"where": {"kind": "c"}}, r'no row matches .*"a", "b"'),
        ({"part": ["dev", "val"]}, {"sample": "part"}, {}, "test_value"),
        ({"opened": ["2026-05-01"] * 2}, DATED, {}, "No row has a complete outcome .rows: 2 immature"),
        ({"bad": [0, 0]}, {}, {}, r"\[cards.app\].*0 defaults in 2"),
    ],
)
def test_bad_rows_are_named(tmp_path, columns, data, card, message):
    pd.DataFrame({"points": [500, 600], "bad": [1, 0]} | columns).to_csv(tmp_path / "loans.csv", index=False)
    with pytest.raises(sc.ScorecalError, match=message):
        analysed(tmp_path / "loans.csv", data, {"app": {"score": "points"} | card})


def test_an_id_is_refused_as_the_segment():
    with pytest.raises(sc.ScorecalError, match="more than 100 segments"):
        analysed(loans().assign(who=range(8000)), {"segment": "who"})


def in_files(frame, folder, parts):
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_csv(folder / f"part-{number}.csv", index=False)
    return str(folder / "part-*.csv")


CARDS = {"app": {"score": "points"}, "ml": {"score": "prob", "special": [-1]}}


@pytest.mark.parametrize("extra", [{}, {"weight": "amount", "exposure": "amount"}])
def test_chunks_add_up_to_the_whole(tmp_path, monkeypatch, extra):
    frame, data = loans(), DATED | {"segment": "product"} | extra
    frame.loc[::40, "prob"], frame.loc[7::90, "prob"] = -1, np.nan
    whole = analysed(frame, data, CARDS).results
    monkeypatch.setattr(accumulator, "_BUFFER", 500)
    assert_same_figures(whole, analysed(in_files(frame, tmp_path, 9), data, CARDS).results)


@pytest.mark.parametrize("data", [{}, DATED | {"weight": "amount"}])
def test_a_challengers_pairs_add_up_over_chunks(tmp_path, monkeypatch, data):
    frame = loans().assign(prob=lambda rows: rows["prob"].round(2))
    cards = {"app": {"score": "points"}, "ml": {"score": "prob", "replaces": "app", "by": "product"}}
    whole = analysed(frame, data, cards).results
    monkeypatch.setattr(pairs, "_BUFFER", 500)
    assert_same_figures(
        whole, analysed(in_files(frame.sort_values("prob"), tmp_path, 9), data, cards).results
    )


def test_rounding_does_not_depend_on_chunks_or_order_and_keeps_codes(tmp_path, monkeypatch):
    frame = loans(30_000)
    frame["prob"] = (frame["prob"] + np.random.default_rng(0).random(len(frame)) / 1e4).clip(0, 1)
    frame.loc[::40, "prob"] = -1
    exact = analysed(frame, DATED, CARDS).results["cards"]["ml"]
    monkeypatch.setattr(rounding, "MOST_EXACT", 10_000)
    monkeypatch.setattr(rounding, "MOST_ROUNDED", 8000)
    whole = analysed(frame, DATED, CARDS).results
    monkeypatch.setattr(accumulator, "_BUFFER", 500)
    assert_same_figures(
        whole, analysed(in_files(frame.sort_values("prob"), tmp_path, 9), DATED, CARDS).results
    )
    card, headline = whole["cards"]["ml"], ("mean_pd", "brier", "log_loss", "auc")
    assert (
        card["rounding"]
        and not exact["rounding"]
        and card["special"][0]["rows"] == exact["special"][0]["rows"]
    )
    assert [card[name] for name in headline] == approx([exact[name] for name in headline], rel=1e-4)
    assert analysed(frame, DATED | {"exact_scores": True}, CARDS).results["cards"]["ml"]["rounding"] is None


@pytest.mark.parametrize("extra", [{}, {"weight": "amount", "id": "who"}])
def test_a_few_rows_among_many_scores_give_the_same_tables(monkeypatch, extra):
    frame = loans().assign(who=lambda rows: rows.groupby("opened").cumcount())
    wide = analysed(frame, DATED | extra, CARDS).results
    monkeypatch.setattr(cells, "_FEW_SCORES", -(10**9))
    assert_same_figures(wide, analysed(frame, DATED | extra, CARDS).results)


def test_rounding_changes_no_light_decision_or_printed_pd(monkeypatch):
    """The grid is as fine as on the largest books; only the size from which it applies is lowered."""
    frame = loans(150_000, drift=0.3)
    frame["prob"] = expit(
        logit(frame["prob"].clip(1e-4, 1 - 1e-4)) + np.random.default_rng(0).normal(0, 0.1, len(frame))
    )
    cards, earlier = {"ml": {"score": "prob"}}, DATED | {"as_of": "2025-06-30"}
    monkeypatch.setattr(rounding, "MOST_EXACT", 100_000)

    def printed(exact):
        first = analysed(frame, earlier | {"exact_scores": exact}, cards)
        settings = ConfigFile.read(config(DATED | {"exact_scores": exact}, cards)).resolve()
        later = as_json(analyse(read(frame, settings), settings, first.approved))
        for card in (first.results["cards"]["ml"], later.results["cards"]["ml"]):
            assert (card["rounding"] is None) == exact
            pds = [card["mean_pd"], card["observed_rate"], *(row["final"] for row in card["mapping"])]
            pds += [row["pd"] for row in card["cohorts"]]
            lights = {name: light["status"] for name, light in card["lights"].items()}
            grades = [row["light"]["status"] for row in card["backtests"]["grades"]]
            yield card["decision"], card["method"], lights, grades, [f"{pd:.2%}" for pd in pds]

    exact = list(printed(True))
    assert list(printed(False)) == exact
    assert [decision for decision, *_ in exact] == ["initial", "shift"]


@pytest.mark.parametrize("extra", [{}, DATED | {"weight": "amount"}])
def test_obligors_with_one_row_may_be_summed_apart(monkeypatch, extra):
    frame = loans().sort_values("points", ignore_index=True)
    frame["who"] = np.where(frame.index % 10 < 4, frame.index // 2 * 2, frame.index)
    frame = frame.drop_duplicates(["who", "opened"])
    apart = analysed(frame, extra | {"id": "who"}, CARDS).results
    monkeypatch.setattr(accumulator, "lone_last", lambda obligor, hashes: (obligor, hashes, None))
    assert_same_figures(apart, analysed(frame, extra | {"id": "who"}, CARDS).results)
    assert apart["data"]["obligors_repeat"]


@pytest.mark.parametrize("distinct", [500, 300_000])
def test_obligors_are_numbered_alike_whether_few_or_most_ids_repeat(distinct):
    random = np.random.default_rng(0)
    ids = random.choice(random.integers(1, 2**64, distinct, dtype=np.uint64), 200_000)
    ids[:3] = 0
    obligor, hashes = cells.number_obligors(ids)
    assert (hashes[obligor[3:]] == ids[3:]).all()
    assert len(set(obligor.tolist())) == len(set(ids[3:].tolist())) + 3


@given(
    st.lists(
        st.lists(st.sampled_from([np.nan, -1, 0, 0.5, 2, 640, 640.5, 9999, 1e300]), min_size=1), min_size=1
    )
)
def test_scores_keep_their_positions_as_more_arrive(parts):
    scores, position = rounding.Scores(), np.empty(0, dtype=int)
    for part in parts:
        new, moved = scores.add(np.array(part, dtype=float))
        position = np.append(moved[position], new)
    np.testing.assert_array_equal(scores.values, np.unique(np.concatenate(parts)))
    np.testing.assert_array_equal(scores.values[position], np.concatenate(parts))
