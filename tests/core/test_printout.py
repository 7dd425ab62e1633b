"""A calibration's equation and its table of scores."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit

import scorecal as sc
from scorecal.core.segments import SegmentLevel, Segments

POINTS = sc.PointsScale(500, 20, 40)
SCALE = sc.MasterScale.of({"A": 0.01, "B": 0.05, "C": 1}, [0.004, 0.02, 0.12])


def fitted(scores=(500, 550, 600, 650), method="platt", **options):
    return sc.fit(scores, [80, 60, 40, 20], count=[100] * 4, method=method, **options)


def line_in(text, left):
    intercept, sign, slope = re.search(rf"{re.escape(left)} = (\S+) ([+-]) (\S+) × ", text).groups()
    return float(intercept), float(sign + slope)


def test_the_first_line_is_the_equation_after_every_shift():
    cal = fitted().undo_sampling(population_rate=0.03).shift_to(0.05, on=[520, 600])
    a, b = line_in(repr(cal).splitlines()[1], "logit(PD)")
    assert expit(a + b * np.array([520, 600])).mean() == approx(0.05, rel=1e-6)
    assert expit(a + b * 640) == approx(cal.predict(640), rel=1e-6)


def test_the_equation_of_a_probability_is_in_its_logit():
    cal = fitted([100, 40, 20, 5], kind="percent")
    a, b = line_in(repr(cal), "logit(PD)")
    assert "× logit(score / 100)" in repr(cal) and expit(a + b * logit(0.3)) == approx(cal.predict(30))


def test_aligned_points_are_a_line_in_the_score():
    # 600 at 50:1 is 500 + 40·log2(50/20) on the other scale, where each point counts twice.
    wanted = approx((500 + 40 * np.log2(2.5) - 1200, 2))
    promised = sc.PointsScale(600, 50, 20).calibration()
    assert line_in(repr(promised.on_scales(points=POINTS)), "aligned points") == wanted
    assert line_in(sc.align({"app": promised}, points=POINTS)._repr_html_(), "aligned points") == wanted


def test_a_line_is_printed_only_where_it_holds():
    bent = sc.fit([1, 2, 3], [5, 8, 60], count=[100] * 3, method="isotonic")
    assert "×" not in repr(bent)
    assigned = repr(fitted().assign("table", grades=SCALE))
    assert "aligned points" not in assigned and "A = 0.4%, B = 2%, C = 12%" in assigned
    assert "floor of 3%" in repr(replace(fitted(), floor=0.03)).splitlines()[1]


def test_the_table_has_each_score_s_figures_on_the_calibration_s_scales():
    cal = fitted().shift_to(0.04, on=[575]).on_scales(points=POINTS, grades=SCALE)
    table = cal.table(pd.Series([575, 500], index=["x", "y"]), level=0.8)
    assert list(table) == ["score", "pd", "lower", "upper", "grade", "points"]
    assert table.loc["x"].tolist() == approx(
        [575, 0.04, *cal.interval(575, 0.8), "B", 500 + 40 * np.log2(1.2)]
    )
    assigned = cal.assign("table").table(575).iloc[0]
    assert assigned[["pd", "fitted_pd", "points"]].tolist() == approx(
        [0.02, 0.04, 500 + 40 * np.log2(49 / 20)]
    )


def test_a_promise_has_no_limits_and_the_scales_default_to_those_of_align():
    table = sc.PointsScale().calibration().table([600])
    assert table.to_dict("records") == [approx({"score": 600, "pd": 1 / 51, "grade": "7", "points": 600})]


@pytest.mark.parametrize(
    ("cal", "scores"),
    [
        (fitted([493, 550, 600, 651]), list(range(500, 641, 20))),
        (
            fitted([0.4, 0.5, 0.7, "none"], special=["none"], kind="points"),
            [*np.arange(40, 71, 2) / 100, "none"],
        ),
        (fitted([0.35, 0.2, 0.1, 0.04], kind="probability"), [0.05, 0.1, 0.2, 0.3]),
        (fitted(list("DCBA"), grades=list("ABCD")), list("ABCD")),
    ],
)
def test_without_scores_the_table_has_round_ones_and_the_special_values(cal, scores):
    assert cal.table()["score"].tolist() == scores


def test_the_table_of_a_card_with_segments_needs_the_segment():
    cal = replace(fitted(), segments=Segments("term", {"36": SegmentLevel(90, 9, 0.5, 0.1)}))
    found = cal.table([550, 600], segment=pd.Series([36, 36], index=[7, 8]))["pd"]
    assert logit(found).tolist() == approx(logit(fitted().predict([550, 600])) + 0.5)
    with pytest.raises(sc.ScorecalError, match="segment="):
        cal.table()
