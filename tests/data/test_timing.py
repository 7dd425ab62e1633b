"""Dates of default and of closing, excluded periods and the live book."""

import pandas as pd
import pytest

import scorecal as sc
from scorecal.config.file import ConfigFile
from scorecal.runs.loading import read
from tests.data.extracts import CLOSED, PANEL, closed_loans, confirmations, followed, lines, panel
from tests.support import analysed, card_of, config

SNAPSHOTS = PANEL | {"arrears": None, "default_date": "defaulted"}
HOLIDAY = {"from": "2023-03-01", "to": "2023-09-30", "reason": "Payment holidays"}
FLOOD = {"from": "2025-11-01", "to": "2025-12-31", "reason": "Flood"}


@pytest.fixture(scope="module")
def book():
    rows = closed_loans()
    early = rows["closed"] <= rows["opened"] + pd.DateOffset(months=12)
    return rows.assign(bad=early & (rows["status"] == "Written off"), mature=rows["opened"] < "2025")


@pytest.fixture(scope="module")
def snapshots():
    """Accounts never cure here: `defaulted` is the first month at 90 days."""
    rows = panel(seed=3, gaps=0)
    return rows.assign(
        defaulted=rows["month"].where(rows["dpd"] >= 90).groupby(rows["account"]).transform("min")
    )


def live_book(data, settings):
    cells = read(data, ConfigFile.read(config(settings)).resolve()).cards["app"]
    table = cells.table(cells.strata.open)
    return table.rows, pytest.approx(table.mean(table.score))


def size_and_score(rows):
    return len(rows), rows["points"].mean()


def test_a_closing_date_is_a_default_date_only_for_a_default(book):
    found, mature = lines(card_of(book, CLOSED)), book[book["mature"]]
    assert found["sample"] == (len(mature), mature["bad"].sum())
    assert found["late_default"] == (0, -((mature["status"] == "Written off") & ~mature["bad"]).sum())


def test_a_closing_date_given_as_default_date_is_pointed_to_closed_date(book):
    with pytest.raises(sc.ScorecalError, match='closed_date = "closed"'):
        analysed(book, CLOSED | {"closed_date": None, "default_date": "closed"})


def test_a_leaver_without_a_status_is_no_unknown_unless_declared(book):
    unmarked = book.assign(status=book["status"].replace("Repaid", None))
    assert lines(card_of(unmarked, CLOSED)) == lines(card_of(book, CLOSED))
    declared = lines(card_of(book, CLOSED | {"good_value": "Open", "unknown_value": "Repaid"}))
    assert declared["no_outcome"] == (-(book["status"] == "Repaid").sum(), 0)


def test_rows_that_closed_before_their_date_are_left_out(book):
    extra = {"opened": pd.Timestamp("2022-06-01"), "closed": pd.Timestamp("2022-01-01"), "points": 600}
    rows = pd.concat([book, pd.DataFrame(extra | {"status": ["Repaid", "Repaid", "Written off"]})])
    found = lines(card_of(rows, CLOSED))
    assert (found["closed"], found["in_default"]) == ((-2, 0), (-1, -1))


def test_many_defaults_without_a_date_stop_the_run(book):
    defaults = book.index[book["bad"] & book["mature"]]
    few, many = (book.assign(closed=book["closed"].drop(defaults[:size])) for size in (5, 150))
    assert card_of(few, CLOSED)["defaults"] == len(defaults)
    assert confirmations(few, CLOSED) == []
    with pytest.raises(sc.ScorecalError, match="150 mature defaults"):
        confirmations(many, CLOSED)


@pytest.mark.parametrize(("horizon", "every"), [(12, 1), (6, 1), (12, 3)])
def test_a_snapshot_in_the_month_of_default_is_left_out(snapshots, horizon, every):
    rows = snapshots[snapshots["month"].dt.month % every == 0]
    card = card_of(rows, SNAPSHOTS | {"horizon_months": horizon})
    ends = rows["month"] + pd.offsets.MonthEnd(horizon)
    kept = ~(rows["defaulted"] <= rows["month"]) & (ends <= "2025-12-31")
    assert lines(card)["sample"] == (kept.sum(), (rows["defaulted"] <= ends)[kept].sum())


@pytest.mark.parametrize("loans_each", [1, 3])
def test_a_loan_that_defaults_on_its_opening_date_is_a_default(book, loans_each):
    rows = book.assign(defaulted=book["opened"].where(book["bad"]), customer=book.index // loans_each)
    rows = rows.drop_duplicates(["customer", "opened"])
    data = CLOSED | {"default": None, "default_value": [], "good_value": [], "closed_date": None}
    card = card_of(rows, data | {"default_date": "defaulted", "id": "customer"})
    assert lines(card)["sample"] == (rows["mature"].sum(), rows["bad"][rows["mature"]].sum())


def test_excluded_cohorts_are_neither_used_nor_young(book):
    found = lines(card_of(book, CLOSED | {"exclude": [HOLIDAY, FLOOD]}))
    out = book["opened"].between("2023-03-01", "2023-09-30") | (book["opened"] >= "2025-11-01")
    assert found["excluded"][0] == -out.sum()
    assert found["immature"][0] == -(~out & ~book["mature"]).sum()
    assert found["sample"] == ((~out & book["mature"]).sum(), book["bad"][~out & book["mature"]].sum())


def test_the_live_book_is_the_loans_that_are_open(book):
    assert live_book(book, CLOSED | {"exclude": FLOOD}) == size_and_score(book[book["status"] == "Open"])
    then = book[(book["opened"] <= "2024-06-30") & ~(book["closed"] <= "2024-06-30")]
    assert live_book(book, CLOSED | {"as_of": "2024-06-30"}) == size_and_score(then)
    forever = book.assign(closed=book["closed"].dt.strftime("%Y-%m-%d").fillna("9999-12-31"))
    assert live_book(forever, CLOSED) == size_and_score(book[book["status"] == "Open"])


def test_without_closing_dates_the_live_book_is_the_young_loans_that_have_not_defaulted(book):
    data = {"date": "opened", "horizon_months": 12, "as_of": "2025-12-31"}
    assert live_book(book, data) == size_and_score(book[~book["mature"] & ~book["bad"]])


def test_the_live_book_of_snapshots_is_the_latest_less_those_in_default(snapshots):
    latest = followed(snapshots).query("m == m.max()")
    assert live_book(snapshots, PANEL) == size_and_score(latest[latest["line"] == "immature"])
    assert live_book(snapshots, SNAPSHOTS) == size_and_score(latest[latest["defaulted"].isna()])


def test_of_yearly_reviews_in_differing_months_the_live_book_is_the_last_year(snapshots):
    rows = snapshots[snapshots["month"].dt.month == snapshots["account"] % 12 + 1]
    latest = rows[(rows["month"] > "2025") & ~(rows["defaulted"] <= rows["month"])]
    assert live_book(rows, SNAPSHOTS) == size_and_score(latest)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (PANEL | {"default": "bad"}, "defined twice, by arrears and by default"),
        (PANEL | {"closed_date": "closed"}, "defined twice, by arrears and by closed_date"),
        (CLOSED | {"default_date": "closed"}, "defined twice, by default_date and by closed_date"),
        (PANEL | {"arrears": None}, "Name the outcome column(.|\n)*arrears ="),
        (CLOSED | {"default": None}, "which closings were defaults"),
        (CLOSED | {"date": None}, "closed_date needs date"),
        (PANEL | {"id": None}, "arrears needs id"),
        (PANEL | {"count": "n"}, "With count"),
        (PANEL | {"arrears": {"column": "dpd"}}, "default_at is missing"),
        (PANEL | {"arrears": {"column": "dpd", "defaultat": 90}}, 'Did you mean "default_at"'),
        (CLOSED | {"probation_months": 3}, "with arrears"),
        (CLOSED | {"exclude": [HOLIDAY | {"reason": " "}]}, "reason"),
        (CLOSED | {"exclude": [HOLIDAY | {"to": "2023-01-01"}]}, "later than to"),
        (CLOSED | {"exclude": [HOLIDAY | {"fro": "2023-01-01"}]}, 'Did you mean "from"'),
        (CLOSED | {"exclude": [HOLIDAY, HOLIDAY | {"from": "2023-09-30"}]}, "overlap"),
        ({"exclude": [HOLIDAY]}, "exclude needs a date"),
    ],
)
def test_an_outcome_is_defined_once_and_whole(data, message):
    with pytest.raises(sc.ScorecalError, match=message):
        ConfigFile.read(config(data)).resolve()
