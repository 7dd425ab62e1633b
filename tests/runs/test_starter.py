import tomllib

import numpy as np
import pandas as pd
import pytest

import scorecal as sc
from scorecal.core.errors import ScorecalError
from scorecal.io import survey
from scorecal.io.source import ReadOptions
from scorecal.runs.starter import init

ROWS = 2000


@pytest.fixture
def book():
    """Points that are safer when higher, and outcomes drawn from them."""
    rng = np.random.default_rng(3)
    points = rng.normal(600, 40, ROWS).round()
    bad = rng.random(ROWS) < 1 / (1 + np.exp((points - 540) / 30))
    return pd.DataFrame({"app_score": points, "bad": bad.astype(int)})


@pytest.fixture
def guess(tmp_path):
    """The config written for a frame: as it is, and with its suggestions taken."""

    def config(frame, accept=(), **to_csv):
        frame.to_csv(tmp_path / "loans.csv", index=False, **to_csv)
        (tmp_path / "scorecal.toml").unlink(missing_ok=True)
        text = init(tmp_path / "loans.csv", to=tmp_path / "scorecal.toml").path.read_text(encoding="utf-8")
        for key in accept:
            text = text.replace(f"# {key} = ", f"{key} = ")
        return tomllib.loads(text)

    return config


def test_each_column_gets_its_role(book, guess):
    rng = np.random.default_rng(4)
    noisy = book["app_score"] + rng.normal(0, 30, ROWS)
    no_hit = rng.random(ROWS) < 0.1
    frame = book.assign(
        CustomerID=np.arange(ROWS),
        birth_date="1980-05-17",
        opened=rng.choice(["Jan-2022", "Jun-2023"], ROWS),
        product=rng.choice(["card", "loan"], ROWS),
        split=rng.choice(["train", "Holdout"], ROWS),
        BureauScore=np.where(
            no_hit, "9999", np.where(rng.random(ROWS) < 0.02, "NOHIT", noisy.round().astype(str))
        ),
        model_pd=(1 / (1 + np.exp((noisy - 540 + rng.normal(0, 30, ROWS)) / 30))).round(4),
        score_rank=book["app_score"].rank(method="dense") // 2,
        loan_amount=book["app_score"] * 10 + rng.integers(0, 500, ROWS),
        recoveries=book["bad"] * rng.random(ROWS),
        last_fico=700 - 150 * book["bad"] + rng.integers(0, 200, ROWS),
    )
    assert guess(frame) == {
        "data": {
            "path": "loans.csv",
            "default": "bad",
            "date": "opened",
            "id": "CustomerID",
            "segment": "product",
            "sample": "split",
            "test_value": "Holdout",
        },
        "cards": {
            "app_score": {"score": "app_score", "higher_is": "safer"},
            "bureau_score": {"score": "BureauScore", "higher_is": "safer", "special": [9999, "NOHIT"]},
            "model_pd": {"score": "model_pd", "higher_is": "riskier", "kind": "probability"},
        },
    }


@pytest.mark.parametrize(
    ("name", "good", "bad", "expected"),
    [
        ("Performance", "Good", "Bad", {"default": "Performance", "default_value": "Bad"}),
        ("status", "Non-default", "Default", {"default": "status", "default_value": "Default"}),
        ("defaulted", "N", "Y", {"default": "defaulted", "default_value": "Y"}),
        ("is_good", 1, 0, {}),
        ("not.fully.paid", 0, 1, {"default": "not.fully.paid"}),
        ("target", False, True, {"default": "target"}),
        ("target", 1, 2, {"default": "target"}),
        ("target", 1, 0, {}),
        ("x17", 0, 1, {}),
    ],
)
def test_an_outcome_is_settled_only_when_it_is_plain(book, guess, name, good, bad, expected):
    config = guess(book[["app_score"]].assign(**{name: np.where(book["bad"], bad, good)}))
    assert config["data"] == {"path": "loans.csv", **expected}
    assert config["cards"]["app_score"]["higher_is"] == "safer"


def test_business_facts_are_suggested_but_not_assumed(book, guess):
    status = np.where(book["bad"], "Charged Off", np.where(book.index % 3, "Current", "Fully Paid"))
    frame = book[["app_score"]].assign(
        loan_status=status, date=np.where(book.index % 2, "01/02/2024", "01/03/2024")
    )
    assert guess(frame)["data"] == {"path": "loans.csv", "default": "loan_status", "date": "date"}
    taken = guess(frame, ["default_value", "good_value", "day_first", "horizon_months", "as_of"])["data"]
    assert (taken["default_value"], taken["good_value"]) == (["Charged Off"], ["Current", "Fully Paid"])
    assert (taken["day_first"], taken["horizon_months"], str(taken["as_of"])) == (True, 12, "2024-03-01")


def test_a_run_stops_until_the_business_facts_are_given(book, tmp_path):
    status = np.where(book["bad"], "Charged Off", np.where(book.index % 3, "Current", "Fully Paid"))
    book[["app_score"]].assign(status=status, opened="Jan-2020").to_csv(tmp_path / "loans.csv", index=False)
    path = init(tmp_path / "loans.csv", to=tmp_path).path
    for asked, keys in (("all_mature", ["all_mature"]), ("default_value", ["default_value", "good_value"])):
        with pytest.raises(ScorecalError, match=asked):
            sc.run(path)
        for key in keys:
            path.write_text(path.read_text().replace(f"# {key} = ", f"{key} = "))
    card = sc.run(path).results["cards"]["app_score"]
    assert (card["rows"], card["defaults"]) == (ROWS, book["bad"].sum())


def test_a_date_column_with_a_fault_is_still_the_date(book, guess):
    dates = [f"2024-01-{day % 28 + 1:02}" for day in range(ROWS - 1)]
    assert guess(book.assign(opened=[*dates, "soon"]))["data"]["date"] == "opened"
    assert guess(book.assign(open_date=45322))["data"]["date"] == "open_date"


@pytest.mark.parametrize(
    "grades",
    [
        ["AAA", "AA+", "AA", "A-", "BBB", "BB+", "B", "CCC"],
        ["Aaa", "Aa1", "Aa3", "A2", "Baa1", "Ba2", "B1", "Caa"],
        ["R1", "R2", "R9", "R10", "R11"],
        ["E", "D", "C", "B", "A"],
        ["Low", "Medium", "High"],
    ],
)
def test_counts_by_grade_are_put_best_first(guess, grades):
    rows = [(grade, rank, 1000, 2**rank) for rank, grade in enumerate(grades)] + [("NR", None, 50, 1)]
    config = guess(pd.DataFrame(sorted(rows), columns=["rating", "rating_rank", "obligors", "defaults"]))
    assert config["data"] == {"path": "loans.csv", "default": "defaults", "count": "obligors"}
    assert config["cards"] == {"rating": {"score": "rating", "grades": grades, "special": ["NR"]}}


def test_at_most_six_cards_are_active_the_best_first(book, guess):
    rng = np.random.default_rng(5)
    more = {f"score{n}": book["app_score"] + rng.normal(0, 12 * n, ROWS) for n in range(1, 9)}
    cards = list(guess(book.assign(**more))["cards"])
    assert (len(cards), cards[0]) == (6, "app_score")


def test_any_name_survives_as_toml(book, guess):
    names = ['Score "A"\\\x7f\nnew = {x}', "score A new x", "评分 score", "балл score"]
    rng = np.random.default_rng(6)
    frame = book[["bad"]].assign(**{name: book["app_score"] + rng.normal(0, 9, ROWS) for name in names})
    assert {card["score"] for card in guess(frame, sep=";", decimal=",")["cards"].values()} == set(names)


def test_a_file_with_nothing_to_go_by_still_gets_a_config(guess):
    assert guess(pd.DataFrame({"a": ["x", "y", "z"], "b": [None] * 3})) == {"data": {"path": "loans.csv"}}


def test_the_path_is_relative_and_nothing_is_overwritten(book, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").mkdir()
    book.assign(name="é").to_csv("loans.csv", index=False, encoding="cp1252")
    starter = init("loans.csv", to="configs/a.toml", options=ReadOptions(encoding="cp1252"))
    data = tomllib.loads(starter.path.read_text())["data"]
    assert (data["path"], data["encoding"]) == ("../loans.csv", "cp1252")
    assert 'Outcome: "bad", taken to mean default within the horizon.' in starter.guesses
    (tmp_path / "scorecal.toml").write_text("mine")
    with pytest.raises(ScorecalError, match="exists already"):
        init("loans.csv")
    assert (tmp_path / "scorecal.toml").read_text() == "mine"


def test_the_fullest_sheet_is_named_and_a_long_one_is_read_in_part(book, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MOST_ROWS", 200)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        pd.DataFrame({"Notes": ["none"]}).to_excel(writer, sheet_name="About")
        book[:300].to_excel(writer, sheet_name="Loans", startrow=2)
    starter = init(tmp_path / "a.xlsx", to=tmp_path)
    assert tomllib.loads(starter.path.read_text())["data"] == {
        "path": "a.xlsx",
        "sheet": "Loans",
        "default": "bad",
    }
    assert starter.guesses[0] == "Looked at the first 200 rows."


@pytest.mark.parametrize(
    ("name", "outcome", "score", "special"),
    [
        ("heloc_dataset_v1.csv", "RiskPerformance", "ExternalRiskEstimate", [-9]),
        ("lendingclub_9578_loans.csv", "not.fully.paid", "fico", None),
        ("lendingclub_2015_excerpt.csv", "loan_status", "sub_grade", None),
    ],
)
def test_public_files_as_published(shared, tmp_path, name, outcome, score, special):
    config = tomllib.loads(init(shared / "data" / "raw" / name, to=tmp_path).path.read_text())
    (card,) = config["cards"].values()
    assert (config["data"]["default"], card["score"], card.get("special")) == (outcome, score, special)
