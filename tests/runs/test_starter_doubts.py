"""A guess runs only where name and values both support it. Any other is a TO DO, which stops the run."""

import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import scorecal as sc
from benchmarks.extracts import loans, panel, performing, undersampled
from scorecal.cli import app
from scorecal.config.file import ConfigFile
from scorecal.runs.loading import read
from scorecal.runs.starter import init

MATURITY = {"horizon_months", "as_of"}


@pytest.fixture(scope="module")
def book():
    return loans(60, seed=21, level=-2.5)


@pytest.fixture
def draft(tmp_path):
    def written(frame):
        frame.to_csv(tmp_path / "loans.csv", index=False)
        (tmp_path / "scorecal.toml").unlink(missing_ok=True)
        return init(tmp_path / "loans.csv", to=tmp_path).path

    return written


def active(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))["data"]


def settled(path, keys):
    """The rows and defaults that a run uses once these lines lose their #. Before that, it must stop."""
    if keys:
        with pytest.raises(sc.ScorecalError):
            sc.run(path)
    text = re.sub(r"# as_of = .*", "# as_of = 2026-12-31", path.read_text(encoding="utf-8"))
    for key in keys:
        assert f"\n# {key} = " in text
        text = text.replace(f"\n# {key} = ", f"\n{key} = ")
    written = ConfigFile.read(tomllib.loads(text))
    config = written.resolve()
    cells = read(path.parent / config.data.path, config).cards["score"]
    table = cells.table(cells.strata.used)
    return table.rows, table.defaults


def mature(frame, date="opened"):
    kept = frame[frame[date] < "2026-01-01"]
    return len(kept), kept["bad"].sum()


def test_a_serial_number_is_no_count(book, draft):
    rows = len(book)
    for serial, marker in (("TicketNumber", "defaulted_in_month"), ("number", "defaults")):
        frame = book[["score"]].assign(
            **{serial: 90_000 + np.arange(rows), marker: book["bad"] * (book.index % 9 + 1)}
        )
        path = draft(frame.assign(loan_status=np.where(book["bad"], "Written off", "Repaid")))
        assert "count" not in active(path)
        assert settled(path, []) == (rows, book["bad"].sum())


def test_a_borrowers_history_is_no_table_of_counts(book, draft):
    frame = book[["score", "bad"]].assign(num_accounts=3 + book.index % 5, num_defaults=book.index % 3)
    assert active(draft(frame)) == {"path": "loans.csv", "default": "bad"}


@pytest.mark.parametrize(
    ("name", "written", "keys"),
    [
        ("FundedDate", lambda days: (days - pd.Timestamp("1899-12-30")).dt.days, set()),
        ("orig_dt", lambda days: (days - pd.Timestamp("1960-01-01")).dt.days, set()),
        ("opened", lambda days: days.dt.strftime("%y%m%d"), {"date_format"}),
        ("vintage", lambda days: days.dt.strftime("%y-%b"), {"date_format"}),
        ("x4", lambda days: days, {"date", "default"}),
    ],
)
def test_the_date_of_the_score_is_found_beside_an_older_one(book, draft, name, written, keys):
    older = book["opened"] - pd.to_timedelta(900 + book.index % 4000, "D")
    frame = book[["score", "bad"]].assign(earliest_credit=older, **{name: written(book["opened"])})
    assert settled(draft(frame), MATURITY | keys) == mature(book)


def test_of_two_likely_dates_it_asks(book, draft):
    frame = book[["score", "bad"]].assign(
        date_a=book["opened"] - pd.Timedelta(days=700), date_b=book["opened"]
    )
    path = draft(frame)
    assert active(path) == {"path": "loans.csv"} and '"date_b"' in path.read_text()
    restated = book[["score", "bad", "opened"]].assign(open_year=book["opened"].dt.year)
    assert active(draft(restated))["date"] == "opened"


def test_dates_in_another_language_are_never_passed_over(book, draft):
    names = np.array(["sty", "lut", "mar", "kwi", "maj", "cze", "lip", "sie", "wrz", "paź", "lis", "gru"])
    months = names[book["opened"].dt.month - 1] + "/" + book["opened"].dt.year.astype(str)
    assert active(draft(book[["score", "bad"]].assign(vintage=months)))["date"] == "vintage"


@pytest.mark.parametrize("name", ["tenure", "risk_weight", "bureau_inquiries", "score_version"])
def test_a_column_that_only_ranks_is_no_score(book, draft, name):
    path = draft(book[["bad"]].assign(**{name: 800 - book["score"]}))
    assert "cards" not in tomllib.loads(path.read_text())
    with pytest.raises(sc.ScorecalError, match="cards"):
        sc.run(path)


def test_a_score_that_does_not_rank_is_not_run(book, draft):
    path = draft(book[["bad"]].assign(score=book.index % 50))
    assert "cards" not in tomllib.loads(path.read_text()) and "# [cards.score]" in path.read_text()


def test_an_outcome_needs_its_name_and_its_values(book, draft):
    worded = np.where(book["bad"], "Bad", "Good")
    assert "default" not in active(draft(book[["score"]].assign(x2=worded)))
    assert "default" not in active(draft(book[["score"]].assign(default=1 - book["bad"])))
    assert "default" not in active(draft(book[["score", "bad"]].assign(default=book["truth"])))


def test_a_weight_with_many_values_is_asked_about(book, draft):
    assert active(draft(undersampled(book[["score", "bad"]], 1)))["weight"] == "weight"
    path = draft(book[["score", "bad"]].assign(weight=50 + book.index / 100))
    assert settled(path, {"default"}) == (len(book), book["bad"].sum())


def test_a_status_with_a_closing_date_is_a_to_do(book, draft):
    ended = book["defaulted_on"].fillna(book["opened"] + pd.to_timedelta(100 + book.index % 900, "D"))
    ended = ended.where(ended <= "2026-12-31")
    status = np.where(book["bad"], "Charged Off", np.where(ended.isna(), "Current", "Fully Paid"))
    for name in ("closed", "default_date"):
        path = draft(book[["opened", "score"]].assign(status=status, **{name: ended}))
        assert settled(path, MATURITY | {"default", "default_value", "good_value", "closed_date"}) == mature(
            book
        )
    assert active(draft(book.drop(columns="truth")))["default_date"] == "defaulted_on"


def test_a_panel_gets_arrears_as_a_to_do(draft, tmp_path):
    frame = panel(500, seed=22)
    expected = mature(performing(frame), "month")
    states = frame.drop(columns="bad")
    in_days = states.assign(in_default=states["in_default"] * 120).rename(columns={"in_default": "dpd"})
    for extract in (states, in_days, in_days.assign(default=states["in_default"])):
        path = draft(extract)
        assert active(path) == {"path": "loans.csv", "date": "month", "id": "account"}
        assert settled(path, MATURITY | {"arrears"}) == expected
    assert active(draft(performing(frame)))["default"] == "bad"

    (tmp_path / "months").mkdir()
    for month, rows in in_days.groupby("month"):
        rows.to_csv(tmp_path / "months" / f"{month:%Y%m}.csv", index=False)
    path = init(tmp_path / "months" / "*.csv", to=tmp_path / "months.toml").path
    assert settled(path, MATURITY | {"arrears"}) == expected


def test_the_command_takes_each_way_of_reading(book, tmp_path):
    frame = book[["score", "bad"]].assign(opened=book["opened"].dt.strftime("%d%m%y"))
    frame.to_csv(tmp_path / "loans.csv", index=False, header=False, sep="|")
    command = ["init", str(tmp_path / "loans.csv"), "--to", str(tmp_path / "a.toml"), "--separator", "|"]
    options = ["--columns", "score, bad, opened", "--date-format", "%d%m%y"]
    assert CliRunner().invoke(app, command + options).exit_code == 0
    assert settled(tmp_path / "a.toml", MATURITY) == mature(book)


@pytest.mark.parametrize(
    ("dates", "as_of"),
    [([2011], "2012-12-31"), ([2011, 2012], "2012-12-31"), (["2019-06-30"], "2020-06-30")],
)
def test_the_as_of_date_that_is_suggested_for_pools_leaves_one_mature(dates, as_of, tmp_path):
    rows = "".join(f"{date},A,900,3\n{date},B,400,20\n" for date in dates)
    (tmp_path / "pools.csv").write_text("cohort,grade,obligors,defaults\n" + rows)
    written = sc.init(tmp_path / "pools.csv", to=tmp_path / "pools.toml").path.read_text()
    assert f"# as_of = {as_of}" in written and "only if the outcomes reach that far" in written
