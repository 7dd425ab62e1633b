import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

import scorecal as sc
from scorecal.config.data import DataKeywords, DataSettings
from tests import support

PROMISED = sc.PointsScale(600, 50, 20).calibration()


def loans(rows=8000, odds=50, pdo=20, seed=3):
    random = np.random.default_rng(seed)
    points = random.normal(570, 35, rows).round()
    pds = 1 / (1 + odds * 2 ** ((points - 600) / pdo))
    return pd.DataFrame({"points": points, "bad": (random.random(rows) < pds).astype(int)})


def read(found):
    """Each sheet's rows, without their empty cells."""
    book = openpyxl.load_workbook(found.report, read_only=True)
    rows = {
        sheet.title: [[cell for cell in row if cell is not None] for row in sheet.values] for sheet in book
    }
    book.close()
    return {name: list(filter(None, lines)) for name, lines in rows.items()}


def headline(found):
    return next(line[1:] for line in read(found)["Summary"] if line[0] == "points")


def test_the_figures_are_those_of_the_given_pds_on_the_given_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = loans(odds=30)
    pds, bad = 1 / (1 + 50 * 2 ** ((frame["points"] - 600) / 20)), frame["bad"]
    finding, _, defaults, rate, mean, _, brier, loss = headline(
        sc.validate({"points": PROMISED}, frame, default="bad")
    )
    assert (finding, defaults) == ("Level is off", bad.sum())
    expected = bad.mean(), pds.mean(), ((pds - bad) ** 2).mean(), -np.log(pds.where(bad == 1, 1 - pds)).mean()
    assert (rate, mean, brier, loss) == pytest.approx(expected, rel=1e-9)
    assert [path.name for path in tmp_path.iterdir()] == ["validation.xlsx"]


@pytest.mark.parametrize(
    ("book", "finding"),
    [({}, "Holds"), ({"pdo": 32, "odds": 30}, "Curve is off"), ({"rows": 60}, "Unconfirmed")],
)
def test_the_finding_follows_the_truth_and_nothing_is_proposed_or_approved(book, finding, tmp_path):
    frame = loans(**book).assign(month=lambda frame: "2024-0" + (frame.index % 9 + 1).astype(str))
    settings = {"default": "bad", "date": "month", "all_mature": True}
    found = sc.validate({"points": PROMISED}, frame, to=tmp_path / "v.xlsx", **settings)
    said = " ".join(str(cell) for lines in read(found).values() for line in lines for cell in line)
    assert headline(found)[0] == finding
    assert re.findall(r".{20}(?:[Pp]ropos|[Aa]pprov|in force).{20}", said) == []


def test_the_rows_of_the_fit_cannot_confirm_it_but_its_test_sample_can(tmp_path):
    frame = loans().assign(part=["train", "test"] * 4000)
    train, test = (frame[frame["part"] == part] for part in ("train", "test"))
    cards, to = {"points": sc.fit(train["points"], train["bad"])}, tmp_path / "v.xlsx"
    assert headline(sc.validate(cards, train, default="bad", to=to))[0] == "Unconfirmed"
    found = headline(sc.validate(cards, frame, default="bad", sample="part", to=to))
    assert found[0] != "Unconfirmed" and found[2] == test["bad"].sum()


def test_grades_special_codes_and_counts_are_read_as_the_calibration_reads_them(tmp_path):
    old = pd.DataFrame({"points": ["A", "B", "C", "NR"], "n": [900, 800, 500, 100], "bad": [9, 32, 60, 5]})
    card = sc.fit(old["points"], old["bad"], count=old["n"], grades=["A", "B", "C"], special=["NR"])
    new = old.assign(n=[1000, 700, 400, 300], bad=[0, 0, 0, 0])
    found = headline(sc.validate({"points": card}, new, default="bad", count="n", to=tmp_path / "v.xlsx"))
    assert found[4] == pytest.approx(np.average(card.predict(new["points"]), weights=new["n"]))
    assert found[0] != "Holds"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cards": PROMISED}, "calibrations by name"),
        ({"cards": {"pints": PROMISED}}, "pints"),
        ({"wieght": "w"}, 'no setting "wieght". Did you mean "weight"'),
        ({"to": "v.csv"}, "cannot be the workbook"),
        ({"default": None}, "Name the outcome column"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(change, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sc.ScorecalError, match=message):
        sc.validate(**{"cards": {"points": PROMISED}, "data": loans(300), "default": "bad"} | change)
    assert list(tmp_path.iterdir()) == []


def test_the_workbook_never_replaces_the_data(tmp_path):
    loans(300).to_excel(path := tmp_path / "loans.xlsx", index=False)
    before = path.read_bytes()
    with pytest.raises(sc.ScorecalError, match="be read as, the data"):
        sc.validate({"points": PROMISED}, path, default="bad", to=path)
    assert path.read_bytes() == before


def test_every_data_setting_is_a_keyword():
    assert set(DataKeywords.__annotations__) == set(DataSettings.model_fields) - {"path"} | {
        "probation_months"
    }


def test_old_and_new_are_compared_on_one_score_against_reference_rows(tmp_path):
    earlier, rows = support.loans(20_000, seed=2)[["points", "bad"]], support.loans(20_000, seed=3)
    rows["points"] = (
        (rows["points"] + np.random.default_rng(0).normal(20, 40, len(rows))).round().clip(470, 670)
    )
    cards = {
        "old": sc.fit(earlier["points"], earlier["bad"]),
        "new": sc.fit(rows["points"][:9000], rows["bad"][:9000]),
    }
    found = sc.validate(cards, rows, score="points", default="bad", reference=earlier, to=tmp_path / "v.xlsx")
    for name, card in cards.items():
        assert found.summary.loc[name, "brier"] == approx(
            ((card.predict(rows["points"]) - rows["bad"]) ** 2).mean()
        )
    lights = found.tables["lights"].set_index(["card", "test"])["status"]
    assert lights["old", "stability"] == lights["old", "ranking"] == "red"
    declared = sc.validate(
        cards, rows, score={"old": "points", "new": "points"}, default="bad", initial_auc=0.6, to=None
    )
    assert declared.report is None and set(
        declared.tables["lights"].query("test == 'ranking'")["status"]
    ) == {"green"}


def test_the_reference_rows_pass_the_same_where():
    rows = support.loans(20_000, seed=2)[["points", "bad"]].assign(product="loan")
    mixed = pd.concat([rows, rows.assign(product="card", points=rows["points"] - 60)])
    cards = {"app": sc.fit(rows["points"], rows["bad"])}
    found = sc.validate(
        cards, mixed[1:], score="points", default="bad", where={"product": ["loan"]}, reference=mixed, to=None
    )
    assert found.results["cards"]["app"]["stability"]["psi"] == approx(0, abs=1e-5)


def test_cards_that_differ_a_little_in_every_grade_are_not_called_aligned(tmp_path):
    random, scale = np.random.default_rng(0), sc.PointsScale(600, 50, 20)
    points = random.normal(590, 25, 40_000).round()
    rows = pd.DataFrame({"a": points, "b": points + 4})
    rows["bad"] = (random.random(len(rows)) < scale.calibration().predict(points)).astype(int)
    found = sc.validate(dict.fromkeys("ab", scale.calibration()), rows, default="bad", to=None)
    aligned = found.results["alignment"]
    assert aligned["light"]["status"] == "red"
    assert aligned["gap"] == approx(2 ** (4 / 20) - 1, abs=0.03)


def test_the_slope_of_a_curve_is_allowed_the_error_that_a_line_has():
    earlier, rows = support.loans(2000, seed=2), support.loans(20_000, seed=3)
    cards = {name: sc.fit(earlier["points"], earlier["bad"], method=name) for name in ("platt", "smooth")}
    found = sc.validate(cards, rows, score="points", default="bad", to=None).results["cards"]
    line = sm.Logit(earlier["bad"], sm.add_constant(earlier["points"])).fit(disp=False)
    for card in found.values():
        assert card["reference"]["slope_variance"] == approx(line.tvalues["points"] ** -2, rel=0.25)


def test_the_summary_counts_the_rows_under_test_and_speaks_of_no_approval():
    rows = support.loans(20_000, seed=2).assign(part=["train", "test"] * 10_000)
    train, test = rows[::2], rows[1::2]
    cards = {"app": sc.fit(train["points"], train["bad"])}
    found = sc.validate(cards, rows, score="points", default="bad", sample="part", to=None)
    assert found.summary.loc["app", ["rows", "defaults"]].tolist() == [10_000, test["bad"].sum()]
    assert "approved" not in found.results["cards"]["app"]["reason"]
