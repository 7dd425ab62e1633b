"""A run stops where the data contradict its config. Each stop's own lines mend it, and its twin runs."""

import datetime as dt
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks.extracts import TIMINGS, loans, panel, performing, undersampled
from benchmarks.false_stops import DATED, PANEL, stop
from scorecal.config.file import ConfigFile
from scorecal.data import engines, undeclared
from scorecal.runs.loading import read

YEAR_ON = DATED | {"as_of": "2027-12-31"}
WITH_ID = PANEL | {"id": "account"}


@pytest.fixture(scope="module")
def book():
    return loans(300, seed=1)


@pytest.fixture(scope="module")
def closed(book):
    return book[book["opened"] < "2026-01-01"].drop(columns=["truth", "defaulted_on"])


@pytest.fixture(scope="module")
def snapshots():
    return performing(panel(900, seed=2))


def lines(message):
    """The settings that a stop offers: those that mend, and the one that overrules it."""
    table = tomllib.loads("\n".join(re.findall(r"^  (\S+ = .*)$", message, re.MULTILINE)))
    confirmed = table.pop("confirmed")
    return table, {"confirmed": confirmed}


def rates(message):
    return [float(figure) / 100 for figure in re.findall(r"(\d+\.\d\d)%", message)]


def used(frame, data):
    """The rows and defaults that a run would calibrate on."""
    table = {"data": {"default": "bad"} | data, "cards": {"app": {"score": "score"}}}
    cells = read(frame, ConfigFile.read(table).resolve()).cards["app"]
    return cells.table(cells.strata.used)


@pytest.mark.parametrize("timing", TIMINGS)
def test_young_loans_need_their_date(timing):
    frame = loans(300, seed=3, timing=timing).rename(columns={"opened": "x7"})
    message = stop(frame)
    mend, know = lines(message)
    assert rates(message) == [approx(frame["bad"].mean(), abs=1e-4), approx(frame["truth"].mean(), rel=0.12)]
    assert (mend["date"], know) == ("x7", {"confirmed": {"unused_columns": ["x7"]}})
    assert stop(frame, mend) is stop(frame, know) is None
    assert used(frame, mend).rate == approx(frame["truth"].mean(), rel=0.06)


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days.dt.strftime("%b-%Y"),
        lambda days: days.dt.year * 100 + days.dt.month,
        lambda days: (days - pd.Timestamp("1960-01-01")).dt.days,
        lambda days: (days - pd.Timestamp("1899-12-30")).dt.days,
        lambda days: days.dt.strftime("%y%m%d"),
    ],
)
def test_an_undeclared_date_is_found_in_any_form(book, written, tmp_path):
    book[["score", "bad"]].assign(issue_date=written(book["opened"])).to_csv(tmp_path / "a.csv", index=False)
    mend, _ = lines(stop(tmp_path / "a.csv"))
    mend["as_of"] = "2026-12-31"
    assert used(tmp_path / "a.csv", mend).rows == (book["opened"] < "2026-01-01").sum()


def test_an_undeclared_date_is_found_though_it_needs_mending(book):
    frame = book[["score", "bad"]]
    assert stop(frame.assign(opened=book["opened"].dt.strftime("%m/01/%Y")))
    assert stop(frame.assign(opened=book["opened"].astype(str).mask(book.index % 900 == 500, "unknown")))


def test_other_dates_and_mature_loans_run(book, closed):
    random = np.random.default_rng(4)
    days = pd.to_timedelta(random.integers(0, 15_000, len(book)), "D")
    last_paid = book["defaulted_on"].fillna(book["opened"] + pd.Timedelta(days=1100))
    bystanders = book[["score", "truth"]].assign(
        dob=pd.Timestamp("1960-01-01") + days, last_pymnt_d=last_paid
    )
    assert stop(bystanders, {"default": "truth"}) is None
    assert stop(closed) is stop(closed, {"date": "opened", "all_mature": True}) is None
    assert stop(closed, DATED | {"as_of": "2031-03-31"}) is None


@pytest.mark.parametrize("extra", [{}, {"default_date": "defaulted_on"}])
def test_a_stale_extract_stops_and_its_confirmation_lapses(book, extra):
    mend, know = lines(stop(book, YEAR_ON | extra))
    assert dt.date(2026, 9, 30) <= mend["as_of"] <= dt.date(2027, 1, 31)
    assert know == {"confirmed": {"complete_as_of": dt.date(2027, 12, 31)}}
    assert stop(book, YEAR_ON | extra | mend) is stop(book, YEAR_ON | extra | know) is None
    assert "confirms this for 2027-12-31" in stop(book, YEAR_ON | extra | know | {"as_of": "2028-03-31"})


def test_outcomes_that_end_before_the_loans_do_are_stale(book):
    lagging = book.assign(bad=(book["defaulted_on"] < "2025-10-01").astype(int))
    assert lines(stop(lagging, DATED))[0]["as_of"] <= dt.date(2025, 11, 30)


def test_a_false_all_mature_stops(book):
    claim = {"date": "opened", "all_mature": True}
    mend, know = lines(stop(book, claim))
    assert know == {"confirmed": {"mature_until": dt.date(2026, 12, 31)}}
    assert stop(book, {"date": "opened"} | mend) is stop(book, claim | know) is None


@pytest.mark.parametrize("size", [200, 3000])
@pytest.mark.parametrize("fall", [-1.0 * (np.arange(48) >= 29), -np.clip(np.arange(48) - 20, 0, 15) / 12])
def test_a_real_fall_in_defaults_runs(size, fall):
    frame = loans(size, seed=5, shift=fall)[["opened", "score", "bad"]]
    mature = frame[frame["opened"] < "2026-01-01"]
    assert stop(frame, DATED) is stop(mature, DATED) is stop(mature) is None


@pytest.mark.parametrize("seed", range(5))
def test_a_tighter_cut_off_runs_since_the_scores_predict_the_fall(seed):
    frame = loans(1000, seed)[["opened", "score", "bad"]]
    frame = frame[(frame["opened"] < "2025-07-01") | (frame["score"] > frame["score"].median())]
    assert stop(frame, DATED) is stop(frame[frame["opened"] < "2026-01-01"]) is None


def test_the_checks_read_no_clock():
    frame = loans(1000, seed=7)[["opened", "score", "bad"]]
    by_year = [frame[["score", "bad"]].assign(year=frame["opened"].dt.year - back) for back in (0, 20)]
    assert len({stop(rows) is None for rows in by_year}) == 1


@pytest.mark.parametrize(
    ("written", "as_of", "period_end", "snapshot_end"),
    [
        (lambda days: days.dt.year, "2026-08-31", "2025-01-01", "2026-01-01"),
        (lambda days: days.dt.to_period("Y"), "2026-12-31", "2026-01-01", "2026-01-01"),
        (lambda days: days.dt.to_period("Q").astype(str), "2026-05-31", "2025-04-01", "2025-07-01"),
        (lambda days: days.dt.strftime("%Y-%m"), "2026-05-15", "2025-05-01", "2025-06-01"),
        (lambda days: days.dt.strftime("%Y-%m"), "2026-02-28", "2025-03-01", "2025-03-01"),
    ],
)
def test_a_period_is_mature_from_its_last_day(book, written, as_of, period_end, snapshot_end):
    frame, data = book.assign(opened=written(book["opened"])), DATED | {"as_of": as_of}
    assert used(frame, data).rows == (book["opened"] < period_end).sum()
    assert used(frame, data | {"snapshot": True}).rows == (book["opened"] < snapshot_end).sum()


def test_years_written_as_their_first_day_stop_if_the_last_is_incomplete():
    frame = loans(1000, seed=7)
    known = frame[frame["opened"] < "2026-02-01"].assign(bad=lambda f: (f["defaulted_on"] < "2026-02-01") * 1)
    known = known.assign(opened=known["opened"].dt.to_period("Y").dt.start_time)
    data = DATED | {"as_of": "2026-01-31"}
    assert used(known, data | lines(stop(known, data))[0]).rows == (known["opened"] < "2025").sum()
    assert stop(known, data | {"snapshot": True}) is stop(known, data | {"default": "truth"}) is None


def test_a_month_reaches_to_the_end_of_the_month_a_horizon_later(book):
    frame, data = (
        book.assign(opened=book["opened"].dt.strftime("%Y-%m")),
        DATED | {"default_date": "defaulted_on"},
    )
    defaults = book["bad"][book["opened"] < "2026-01-01"].sum()
    assert used(frame, data).defaults == used(frame, data | {"default": None}).defaults == defaults
    # In that last month the outcome column has the last word.
    rows = {
        "opened": "2024-03",
        "score": 600,
        "bad": [1, 0, 1],
        "defaulted_on": ["2025-03-20"] * 2 + ["2025-04-01"],
    }
    assert used(pd.DataFrame(rows), data).defaults == 1


def test_a_year_cannot_tell_which_dated_defaults_came_in_time(book):
    frame, data = book.assign(opened=book["opened"].dt.year), DATED | {"default_date": "defaulted_on"}
    with pytest.raises(ValueError, match="snapshot = true"):
        used(frame, data)


@pytest.mark.parametrize("name", ["weight", "SampleWgt", "x9"])
def test_a_sample_needs_its_weight(closed, name):
    sample = undersampled(closed, 8).rename(columns={"weight": name})
    message = stop(sample, DATED)
    mend, know = lines(message)
    assert rates(message) == approx([0.5, closed["bad"].mean()], abs=1e-4)
    assert used(sample, DATED | mend).rate == approx(closed["bad"].mean())
    assert stop(sample, DATED | mend) is stop(sample, DATED | know) is None


def test_a_frequency_column_is_a_weight_too(closed):
    table = closed.groupby([closed["score"] // 10, "bad"]).size().reset_index(name="freq")
    assert used(table, lines(stop(table))[0]).rate == approx(closed["bad"].mean())


def test_other_weights_run(closed):
    random = np.random.default_rng(9)
    frame = closed.assign(
        weight=random.normal(75, 12, len(closed)).clip(40),
        risk_weight=np.exp((620 - closed["score"]) / 60),
        accounts=1 + random.poisson(2 + closed["bad"]),
        status_code=5 - 4 * closed["bad"],
    )
    assert stop(frame, DATED) is None


def test_the_development_sample_gives_no_level(closed):
    card = {"development": {"sample_rate": 0.5, "population_rate": 0.06}}
    sample = undersampled(closed, 10)
    bare = sample.drop(columns="weight")
    message = stop(bare, DATED, card)
    assert "15.67 for any other row" in message  # 0.94 / 0.06
    assert stop(bare, DATED | lines(message)[1], card) is None
    assert stop(closed, DATED, card) is stop(sample, DATED | {"weight": "weight"}, card) is None
    assert stop(bare, DATED, card | {"target": {"rate": 0.06}}) is None


@pytest.mark.parametrize("name", ["account", "k3"])
@pytest.mark.parametrize("order", [["month", "account"], ["account", "month"], ["bad"]])
def test_snapshots_need_their_id(snapshots, name, order):
    frame = snapshots.sort_values(order).rename(columns={"account": name})
    mend, know = lines(stop(frame, PANEL))
    assert mend == {"id": name}
    assert stop(frame, PANEL | mend) is stop(frame, PANEL | know) is None


def test_undated_snapshots_need_their_id_too(snapshots):
    assert lines(stop(snapshots[snapshots["month"] < "2026-01-01"].drop(columns="month")))[0] == {
        "id": "account"
    }


def test_ids_that_share_no_default_run(closed, snapshots):
    random = np.random.default_rng(11)
    rows = len(closed)
    frame = closed.assign(loan_id=np.arange(rows), customer_id=random.integers(0, rows // 3, rows))
    assert stop(frame, DATED) is stop(frame) is None
    assert stop(closed.assign(dealer_id=random.integers(0, 400, rows)), DATED) is None
    assert stop(snapshots[snapshots["month"].dt.month == 9], PANEL) is None


@pytest.mark.parametrize(("labels", "coding"), [([0, 1], {}), (["Paid", "Lost"], {"default_value": "Lost"})])
def test_many_blank_outcomes_stop(closed, labels, coding):
    outcome = pd.Series(np.array(labels, dtype=object)[closed["bad"]])
    frame = closed.assign(bad=outcome.mask((closed["bad"] == 0) & (closed.index % 5 == 0)))
    message = stop(frame, DATED | coding)
    mend, know = lines(message)
    assert rates(message)[1] == approx(closed["bad"].mean(), abs=1e-4)
    assert used(frame, DATED | mend).rate == approx(closed["bad"].mean())
    assert stop(frame, DATED | mend) is stop(frame, DATED | coding | know) is None


def test_few_young_or_declared_unknowns_run(book):
    outcome, young = book["bad"].astype(object), book["opened"] >= "2026-01-01"
    declared = DATED | {"unknown_value": "indeterminate"}
    assert stop(book.assign(bad=outcome.mask(book.index % 10 == 0)), DATED) is None
    assert stop(book.assign(bad=outcome.mask(young)), DATED) is None
    assert stop(book.assign(bad=outcome.mask(young)), YEAR_ON) is None
    assert (
        stop(book.assign(bad=outcome.mask(book.index % 3 == 0, "indeterminate").mask(young)), declared)
        is None
    )
    assert stop(book.assign(bad=outcome.mask(book.index % 4 == 0).mask(young, "indeterminate")), declared)


def test_blanks_in_the_months_that_set_the_level_stop(closed):
    blank = (closed["opened"] >= "2025-01-01") & (closed.index % 3 == 0) & (closed["bad"] == 0)
    assert "latest mature months" in stop(closed.assign(bad=closed["bad"].mask(blank)), DATED)


@pytest.mark.parametrize(("cure", "stay"), [(0, 1), (0, 5), (0.25, 99), (0, 99)])
def test_a_state_is_no_outcome(cure, stay):
    frame = panel(1200, seed=12, cure=cure, stay=stay)
    message = stop(frame, WITH_ID | {"default": "in_default"})
    mend, know = lines(message)
    mature = performing(frame).query("month < '2026-01-01'")
    assert mend == {"arrears": {"column": "in_default", "default_at": 1}}
    assert rates(message)[-1] == approx(mature["bad"].mean(), rel=0.3)
    assert stop(frame, WITH_ID | mend | {"default": None}) is None
    assert stop(frame, WITH_ID | {"default": "in_default"} | know) is None
    assert stop(performing(frame), WITH_ID) is None


def test_flags_drawn_afresh_for_each_row_are_no_state(snapshots):
    drawn = np.random.default_rng(13).random(len(snapshots)) < 0.1
    assert stop(snapshots.assign(bad=drawn), WITH_ID) is None


@pytest.mark.parametrize("order", ["opened", "bad"])
def test_a_sample_of_a_sorted_file_speaks_for_all_of_it(book, order, tmp_path, monkeypatch):
    monkeypatch.setattr(undeclared, "MOST_ROWS", 2000)
    frame = book.sort_values(order, kind="stable")
    for number, start in enumerate(range(0, len(frame), 4000)):
        frame[start : start + 4000].to_parquet(tmp_path / f"{number}.parquet")
    message = stop(str(tmp_path / "*.parquet"))
    assert rates(message) == approx([book["bad"].mean(), book["truth"].mean()], rel=0.12)


def test_a_column_that_the_run_does_not_use_cannot_stop_it(closed, tmp_path):
    rows = len(closed)
    odd = closed.assign(id=[[1, 2]] * rows, date=[b"\xff\xfe"] * rows, weight=[{"a": 1}] * rows, w=None)
    odd.to_parquet(tmp_path / "odd.parquet")
    assert stop(odd) is stop(tmp_path / "odd.parquet") is None
    closed.assign(loan_id=np.arange(rows))[:5000].to_csv(tmp_path / "1.csv", index=False)
    closed[5000:].to_csv(tmp_path / "2.csv", index=False)
    assert stop(str(tmp_path / "*.csv"), DATED) is None


def engine_frame(engine, frame):
    module = pytest.importorskip(engine)
    return module.from_pandas(frame) if engine == "polars" else module.from_df(frame)


@pytest.mark.parametrize("engine", ["polars", "duckdb"])
def test_engines_stop_as_frames_do(engine, book, closed):
    for frame, data in ((book[["opened", "score", "bad"]], {}), (undersampled(closed, 14), DATED)):
        assert (
            stop(engine_frame(engine, frame), data).partition(":")[2] == stop(frame, data).partition(":")[2]
        )


@pytest.mark.parametrize(
    "engine", ["polars", "duckdb", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]
)
def test_an_engine_draws_a_sample_that_speaks_for_all_rows(engine, snapshots, request, monkeypatch, tmp_path):
    monkeypatch.setattr(engines, "_SAMPLE_ROWS", len(snapshots) // 3)
    snapshots.assign(month=snapshots["month"].dt.date).to_parquet(path := tmp_path / "panel.parquet")
    if engine == "spark":
        message = stop(request.getfixturevalue("spark").read.parquet(str(path)), PANEL)
    else:
        message = stop(engine_frame(engine, snapshots), PANEL)
    assert lines(message)[0] == {"id": "account"}
    rows = snapshots[snapshots["month"] < "2026-01-01"].groupby("account")["score"].transform("size").mean()
    assert int(re.search(r"about (\d+) rows", message)[1]) == approx(rows, abs=2)


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles"])
def test_a_spark_timestamp_is_the_date_that_spark_shows(spark, zone):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        frame = spark.sql("""SELECT CAST(at AS TIMESTAMP) AS opened, 600 AS score, bad FROM VALUES
            ('2025-12-31 23:30:00', 1), ('2026-01-01 00:00:00', 0), ('2026-01-01 00:30:00', 0) AS t(at, bad)""")
        table = used(frame, DATED)
        assert (table.rows, table.defaults) == (1, 1)
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)
