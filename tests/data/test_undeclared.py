"""Columns that the config does not name, as lenders in several countries have them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import scorecal as sc
from benchmarks.extracts import loans, panel, performing, undersampled
from benchmarks.false_stops import DATED, PANEL, stop
from scorecal.io.formats import text, typed
from tests.data.test_assumptions import lines, rates, used


@pytest.fixture(scope="module")
def book():
    return loans(250, seed=21, level=-2.9)


@pytest.fixture(scope="module")
def closed(book):
    return book[book["opened"] < "2026-01-01"][["opened", "score", "bad"]]


@pytest.mark.parametrize("name", ["orig_year", "Vertragsjahr", "año"])
def test_young_loans_are_found_by_their_year(book, name):
    frame = book[["score", "bad", "truth"]].assign(**{name: book["opened"].dt.year - 8})
    message = stop(frame)
    mend, know = lines(message)
    assert rates(message) == approx([book["bad"].mean(), book["truth"].mean()], rel=0.06)
    assert used(frame, mend).rate == approx(book["truth"].mean(), rel=0.06)
    assert stop(frame, mend) is stop(frame, know) is stop(frame, {"default": "truth"}) is None
    assert "mature_until" in stop(frame, {"date": name, "all_mature": True})
    assert "complete_as_of" in stop(frame, DATED | {"date": name, "as_of": "2019-12-31"})


@pytest.mark.parametrize("name", ["report_date", "as_of_date"])
def test_the_date_of_the_extract_does_not_hide_that_of_the_loans(book, name, tmp_path):
    frame = book[["score", "bad"]].assign(**{name: "2026-12-31", "contract_date": book["opened"]})
    assert lines(stop(frame))[0]["date"] == "contract_date"
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert (
        '\n# date = "contract_date"' in sc.init(tmp_path / "a.csv", to=tmp_path / "a.toml").path.read_text()
    )


@pytest.mark.parametrize("name", ["closing_date", "SettlementDate", "first_payment_date"])
def test_a_mortgage_may_start_on_its_closing_date(book, name, tmp_path):
    frame = book[["score", "bad"]].assign(**{name: book["opened"]})
    assert lines(stop(frame))[0]["date"] == name
    frame.to_csv(tmp_path / "a.csv", index=False)
    written = sc.init(tmp_path / "a.csv", to=tmp_path / "a.toml").path.read_text()
    assert f'date = "{name}"' in written and "closed_date = " not in written


@pytest.mark.parametrize("name", ["letzte_zahlung", "data_koncowa", "closing_date"])
@pytest.mark.parametrize("running", [0.0, 0.6])
def test_a_date_that_follows_the_outcome_is_no_start(closed, name, running):
    random, good = np.random.default_rng(23), closed["bad"] == 0
    days = np.where(good, random.integers(700, 1100, len(good)), random.integers(60, 360, len(good)))
    if running:
        days = random.integers(60, 360, len(good))
    last = closed["opened"] + pd.to_timedelta(days, "D")
    last = last.mask(good & (random.random(len(good)) < running), pd.Timestamp("2027-01-15"))
    assert stop(closed[["score", "bad"]].assign(**{name: last})) is None


@pytest.mark.parametrize("name", ["ponderacion", "peso_da_amostra", "Stichprobengewicht"])
def test_a_weight_with_several_strata_is_known_by_its_name(closed, name):
    sample = undersampled(closed, 24)
    sample["weight"] *= np.where(sample["bad"], 1, np.resize([0.5, 1.5], len(sample)))
    assert lines(stop(sample.rename(columns={"weight": name}), DATED))[0] == {"weight": name}


def test_a_status_code_is_no_weight():
    risky = loans(100, seed=25, level=-1.2)[["opened", "score", "bad"]]
    assert stop(risky.assign(estado=4 - 3 * risky["bad"]), DATED) is None


def test_a_row_number_does_not_hide_the_account():
    frame = performing(panel(600, seed=26)).rename(columns={"account": "k7"})
    assert lines(stop(frame.assign(id=np.arange(len(frame))), PANEL))[0] == {"id": "k7"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_id_is_judged_over_all_the_batches_of_a_file(closed, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr(typed, "BATCH_ROWS", 700)

    def saved(frame):
        path = tmp_path / f"a.{suffix}"
        frame.to_csv(path, index=False) if suffix == "csv" else frame.to_parquet(path, row_group_size=400)
        return path

    table = used(saved(closed.assign(loan_id=np.arange(len(closed)))), DATED)
    assert (table.rows, table.defaults) == (len(closed), closed["bad"].sum())
    halves = performing(panel(4000, seed=27, months=42)).query("month.dt.month % 4 == 0")
    assert lines(stop(saved(halves), PANEL))[0] == {"id": "account"}


def test_a_file_with_only_its_header_is_called_empty(closed, tmp_path):
    closed[:0].assign(loan_id=[]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(sc.ScorecalError, match="a header but no rows"):
        stop(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("column", "form", "card"),
    [
        ("opened", "{}-55-1234", {}),
        ("score", "{}-55-1234", {}),
        ("score", "Ann {} 1234", {"grades": ["A", "B"]}),
    ],
)
def test_a_wrong_column_puts_no_customer_in_the_message(closed, column, form, card):
    frame = closed[:200].assign(**{column: [form.format(700 + n) for n in range(200)]})
    with pytest.raises(sc.ScorecalError, match="row 1") as error:
        stop(frame, DATED, card)
    assert "1234" not in str(error.value)
