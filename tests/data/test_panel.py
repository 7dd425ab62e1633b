"""Monthly panels, against outcomes worked out in plain pandas."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scorecal as sc
from scorecal.config.file import ConfigFile
from scorecal.data.strata import RowStatus
from scorecal.runs.loading import read
from tests.data.extracts import PANEL, confirmations, followed, lines, panel
from tests.support import analysed, assert_same_figures, card_of, config

LINES = {RowStatus.USED: "sample"} | {
    one: one.name.lower() for one in (RowStatus.IMMATURE, RowStatus.PROBATION, RowStatus.IN_DEFAULT)
}


@pytest.fixture(scope="module")
def frame():
    return panel()


def portfolio_of(data, **changes):
    return read(data, ConfigFile.read(config(PANEL | changes)).resolve())


def tally(portfolio):
    """The rows with each month, score, line and outcome."""
    cells = portfolio.cards["app"]
    strata, every = cells.strata, np.ones(len(cells.strata), dtype=bool)
    columns = [strata.month + 1, strata.status, strata.bad, strata.left, strata.age]
    rows = zip(
        *(np.repeat(c, cells.sizes) for c in columns),
        cells.score[cells.position[cells.entries(every)]],
        strict=True,
    )
    return Counter((month, LINES[status], *rest) for month, status, *rest in rows)


def expected_tally(rows):
    counted, in_default = rows["line"].isin(["sample", "immature"]), rows["line"] == "in_default"
    bad, left = (rows["bad"] == 1) & counted | in_default, rows["left"] & counted
    age = rows["age"].where(bad | left, 0)
    return Counter(zip(rows["m"], rows["line"], bad, left, age, rows["points"], strict=True))


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 14), st.integers(0, 5), st.sampled_from([30, 90, 120]))
def test_every_snapshot_gets_the_outcome_that_pandas_gives_it(seed, horizon, probation, default_at):
    rows = panel(80, 16, seed, gaps=0.015, hazard=-2.5).sample(frac=1, random_state=seed)
    arrears = {"column": "dpd", "default_at": default_at, "probation_months": probation}
    found = portfolio_of(rows, arrears=arrears, horizon_months=horizon)
    assert tally(found) == expected_tally(followed(rows, horizon, probation, default_at))


def test_one_account_by_hand():
    dpd = [0, 0, 30, 60, 90, 120, 0, 0, 0, 0, 0, 0, 0, 0]
    months = pd.date_range(end="2025-12-31", periods=len(dpd), freq="ME")
    rows = pd.DataFrame({"account": "a", "month": months, "dpd": dpd, "points": range(len(dpd))})
    found = sorted(tally(portfolio_of(rows, horizon_months=3)))
    assert [(line, bad, age) for _, line, bad, _, age, _ in found] == [
        ("sample", False, 0),
        *(("sample", True, age) for age in (3, 2, 1)),
        *[("in_default", True, 0)] * 2,
        *[("probation", False, 0)] * 3,
        *[("sample", False, 0)] * 2,
        *[("immature", False, 0)] * 3,
    ]
    assert portfolio_of(rows, horizon_months=3).panel.cures == 1


def test_every_row_is_accounted_for(frame):
    stray = pd.DataFrame(
        {"account": [None, 1, 2], "month": pd.to_datetime(["2024-01-31", None, "2026-01-31"])}
    )
    card = card_of(pd.concat([frame, stray.assign(points=600, dpd=0)], ignore_index=True), PANEL)
    by_line = followed(frame).groupby("line")["bad"].agg(["size", "sum"])
    by_line.loc["probation", "sum"] = 0
    assert lines(card) == {
        "data": (len(frame) + 3, by_line["sum"].sum()),
        **{line: tuple(row if line == "sample" else -row) for line, row in by_line.iterrows()},
        **dict.fromkeys(["no_outcome", "undated", "after_as_of"], (-1, 0)),
    }


def test_files_of_any_form_and_order_give_the_same_figures(frame, tmp_path):
    shuffled = frame.sample(frac=1, random_state=1)
    shuffled.to_parquet(tmp_path / "panel.parquet")
    for month, rows in shuffled.groupby("month"):
        rows.assign(month=f"{month:%Y%m}").to_csv(tmp_path / f"{month:%b-%Y}.csv", index=False)
    whole = analysed(frame, PANEL).results
    for data in (tmp_path / "panel.parquet", str(tmp_path / "*.csv")):
        assert_same_figures(whole, analysed(data, PANEL).results)


@pytest.mark.parametrize("words", [(1, 0), (True, False), ("Y", "N")])
def test_a_status_column_works_as_arrears(frame, tmp_path, words):
    frame.assign(dpd=np.where(frame["dpd"] >= 90, *words)).to_csv(tmp_path / "panel.csv", index=False)
    found = portfolio_of(tmp_path / "panel.csv", arrears={"column": "dpd", "default_at": 1})
    assert tally(found) == expected_tally(followed(frame))


def test_probation_may_stand_beside_arrears(frame):
    assert tally(portfolio_of(frame, probation_months=0)) == expected_tally(followed(frame, probation=0))


@pytest.mark.parametrize(("as_of", "last"), [("2025-03-31", "2025-03-31"), ("2025-03-30", "2025-02-28")])
def test_an_earlier_as_of_date_sees_nothing_later(frame, as_of, last):
    then, now = (card_of(rows, PANEL | {"as_of": as_of}) for rows in (frame[frame["month"] <= last], frame))
    assert lines(now).pop("after_as_of") == (-(frame["month"] > last).sum(), 0)
    known = followed(frame[frame["month"] <= last]).query("line == 'sample'")
    assert lines(then)["sample"] == lines(now)["sample"] == (len(known), known["bad"].sum())


def test_an_outcome_follows_the_account_out_of_a_cards_rows(frame):
    rows = frame.assign(stage=np.where(frame["dpd"] > 0, "collections", "up to date"))
    card = card_of(rows, PANEL, {"app": {"score": "points", "where": {"stage": "up to date"}}})
    own = followed(frame).query("line == 'sample' and dpd == 0")
    assert lines(card)["sample"] == (len(own), own["bad"].sum())


def test_rare_gaps_are_counted(frame):
    rows = frame.astype({"dpd": float})
    rows.loc[::500, "dpd"] = np.nan
    spans = followed(frame).groupby("account")["m"].agg(lambda m: m.max() - m.min() + 1 - len(m))
    found = portfolio_of(rows).panel
    assert (found.accounts, found.gaps, found.accounts_with_gaps) == (
        len(spans),
        spans.sum(),
        (spans > 0).sum(),
    )
    assert found.gaps > 100 and found.blanks == rows["dpd"].isna().sum()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.sample(frac=0.8, random_state=0), r"months \(\d\d%\) are missing between"),
        (lambda rows: rows[rows["month"].dt.is_quarter_end], "quarterly or yearly, give default_date"),
        (lambda rows: rows[rows["month"] != "2024-05-31"], "2024-05 has no snapshot for"),
        (lambda rows: rows[(rows["month"] < "2025-12") | (rows["account"] < 100)], "2025-12 has no snapshot"),
        (lambda rows: rows.assign(dpd=rows["dpd"].where(rows["dpd"] > 0)), "export it as 0"),
        (lambda rows: rows[rows["month"] < "2025-10"], "as_of = 2025-09-30"),
        (lambda rows: rows.assign(dpd=rows["dpd"] // 30), "no row reaches default_at = 90; the highest is"),
        (lambda rows: rows.assign(account=range(len(rows))), "no id occurs twice"),
        (
            lambda rows: pd.concat([rows, rows[:1].assign(month=pd.Timestamp("2023-01-15"))]),
            r"row 1 .*and .*one id stands twice in 2023-01",
        ),
    ],
)
def test_a_panel_that_cannot_show_its_defaults_stops_the_run(frame, change, message, tmp_path):
    with pytest.raises(sc.ScorecalError, match=message):
        sc.run(config(PANEL), data=change(frame), out=tmp_path)


def test_rare_gaps_and_confirmed_ones_do_not_stop_it(frame):
    assert confirmations(frame, PANEL) == []
    [gaps] = confirmations(frame.sample(frac=0.8, random_state=0), PANEL | {"confirmed": {"gaps": True}})
    assert gaps.found["values"]["share"] == pytest.approx(0.2, abs=0.02)
    data = PANEL | {"confirmed": {"missing_months": "2024-05"}}
    assert confirmations(frame[frame["month"] != "2024-05-31"], data)[0].found
    with pytest.raises(sc.ScorecalError, match="2024-06 has no snapshot"):
        confirmations(frame[frame["month"] != "2024-06-30"], data)
