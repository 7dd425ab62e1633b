import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from scipy.stats import chi2_contingency
from statsmodels.stats.contingency_tables import StratifiedTable

import scorecal as sc
from scorecal.core.grouping import group_rows
from scorecal.statistics.agreement import agreement

SCALE = sc.PointsScale(600, 50, 20)
GRADES = {"A": 0.02, "B": 0.05, "C": 0.12, "D": 1}


def test_aligned_points_grades_and_crosswalk():
    other = sc.PointsScale(500, 25, 40)
    aligned = sc.align(
        {"ours": SCALE.calibration(), "theirs": other.calibration()},
        points=SCALE,
        grades={"A": 1 / 51, "B": 1},
    )
    assert aligned.crosswalk.loc[0, ["points", "ours", "theirs"]].tolist() == approx([600, 600, 540])
    assert aligned.pdo == approx({"ours": 20, "theirs": 40})
    found = aligned.apply("theirs", pd.Series([540, 500], index=["x", "y"]))
    assert found["points"].to_dict() == approx({"x": 600, "y": 580}) and found["grade"].tolist() == ["A", "B"]
    with pytest.raises(sc.ScorecalError, match='Did you mean "ours"'):
        aligned.apply("our", [600])


def test_an_alignments_cards_are_on_its_scales():
    aligned = sc.align({"ours": SCALE.calibration()}, points=sc.PointsScale(700, 50, 40), grades=GRADES)
    assert aligned.cards["ours"].table([620])[["grade", "points"]].values.tolist() == [["A", approx(740)]]


def test_cards_on_different_rows_get_the_chi_square_test():
    counts = [(30, 1000), (55, 1200), (20, 900)]
    tables = [group_rows(np.zeros(1), np.array([float(d)]), count=np.array([float(n)])) for d, n in counts]
    oracle = chi2_contingency([(d, n - d) for d, n in counts], correction=False)
    assert agreement(tables, np.eye(3)[None]).p_value[0] == approx(oracle.pvalue)


def test_across_grades_cards_on_different_rows_get_the_mantel_haenszel_test():
    defaults, rows = (
        np.array([[30, 110, 150], [41, 160, 95]]),
        np.array([[3000, 4000, 2000], [3500, 4500, 1000]]),
    )
    tables = [group_rows(np.arange(3.0), 1.0 * d, count=1.0 * n) for d, n in zip(defaults, rows, strict=True)]
    found = agreement(tables, np.array([np.eye(2)] * 3))
    oracle = StratifiedTable(np.stack([defaults, rows - defaults], axis=1)).test_null_odds()
    assert found.overall_p == approx(oracle.pvalue, rel=0.01)
    expected = rows @ (defaults.sum(axis=0) / rows.sum(axis=0))
    assert found.overall_gap == approx(np.ptp(defaults.sum(axis=1) / expected))


def twins(random, rows, error=0.0):
    """Two cards that see the same risk through small, equal noise."""
    risk = random.normal(-3, 1, rows)
    scores = {name: SCALE.points(expit(risk + random.normal(0, 0.15, rows))) for name in "ab"}
    scores["b"] = scores["b"] + error
    return scores, random.random(rows) < expit(risk)


def test_cards_on_the_same_rows_are_rejected_at_about_the_stated_rate():
    random, aligned = (
        np.random.default_rng(5),
        sc.align(dict.fromkeys("ab", SCALE.calibration()), grades=GRADES),
    )
    p_values = np.concatenate([aligned.agreement(*twins(random, 20_000))["p_value"] for _ in range(100)])
    # A test that ignored the shared rows would reject almost never.
    assert 0.06 < (p_values < 0.1).mean() < 0.14
    assert aligned.agreement(*twins(random, 20_000, error=12))["p_adjusted"].min() < 1e-6


def test_cards_with_the_pds_of_grades_are_aligned_by_their_fitted_curves():
    fitted = {"ours": SCALE.calibration(), "theirs": sc.PointsScale(700, 50, 40).calibration()}
    cards = {name: card.assign([0.01, 0.03, 0.08, 0.2], grades=GRADES) for name, card in fitted.items()}
    aligned = sc.align(cards, grades=GRADES)
    assert aligned.equivalent(620, card="ours", on="theirs") == approx(740)
    assert aligned.crosswalk.equals(sc.align(fitted, grades=GRADES).crosswalk)
    assert aligned.apply("theirs", 740).iloc[0].tolist() == approx([0.01, "A", 600 + 20 * np.log2(99 / 50)])
    with pytest.raises(sc.ScorecalError, match="another master scale"):
        sc.align(cards, grades={"A": 0.5, "B": 1})
