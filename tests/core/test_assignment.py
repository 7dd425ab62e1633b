"""A PD for each grade: in a calibration, in a master scale, and in their files."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit

import scorecal as sc
from scorecal.core.calibration import Step
from scorecal.core.curve import Curve
from scorecal.core.segments import SegmentLevel, Segments

UPPER = {"A": 0.005, "B": 0.02, "C": 0.08, "D": 1}
PDS = (0.002, 0.01, 0.08, 0.2)
SCALE = sc.MasterScale.of(UPPER, PDS)
# Its PD is 1 / (1 + 50 · 2^((score − 600)/20)).
PROMISED = sc.PointsScale(600, 50, 20).calibration()
FITTED = sc.fit(
    [500, 550, 600, 650, 700, -1], [300, 90, 20, 5, 1, 50], count=[1000] * 6, special=[-1], method="platt"
)


def by_hand(pds, floor=0.0):
    pds = np.maximum(pds, floor)
    return np.maximum(np.select([pds <= bound for bound in UPPER.values()], PDS), floor)


def test_each_score_gets_the_pd_of_its_grade():
    cal = PROMISED.assign("table", grades=SCALE)
    assert cal.predict([700, 640, 600, 599, 540]) == approx([0.002, 0.002, 0.01, 0.08, 0.2], rel=1e-14)
    assert cal.assigned == PDS and PROMISED.assigned is None
    assert cal.unassigned().predict(600) == cal.best_estimate().predict(600) == approx(1 / 51)


def test_a_pd_on_a_bound_takes_the_better_grade():
    cal = PROMISED.assign([0.01, 0.1], grades={"good": 1 / 51, "bad": 1})
    assert cal.predict([600, 599.999]) == approx([0.01, 0.1])


@pytest.mark.parametrize("floor", [None, 0.003, 0.005, 0.015])
def test_margins_and_floor_pick_the_grade_and_the_floor_applies_again(floor):
    levels = {"web": SegmentLevel(100, 5, 0.7, 0.1), "branch": SegmentLevel(100, 5, -0.6, 0.1)}
    final = replace(
        FITTED.stepped(Step("margin", 0.3, 0.1)), floor=floor, segments=Segments("channel", levels)
    )
    cal, scores = final.assign("table", grades=SCALE), [*range(480, 701), -1, None]
    for segment, level in levels.items():
        fitted = expit(logit(FITTED.predict(scores)) + 0.3 + level.shift)
        pds = cal.predict(scores, segment=segment)
        assert pds == approx(by_hand(fitted, floor or 0), rel=1e-12)
        assert cal.for_segment(segment).predict(scores) == approx(pds, rel=1e-12)
        assert (SCALE.grade(pds) == SCALE.grade(np.maximum(fitted, floor or 0))).all()


def test_a_cut_off_is_the_end_of_the_worst_grade_within_the_pd():
    cal = PROMISED.assign("table", grades=SCALE)
    ends = [600 + 20 * np.log2((1 / bound - 1) / 50) for bound in (0.005, 0.02, 0.02, 0.08)]
    assert cal.score_at([0.002, 0.01, 0.05, 0.08]) == approx(ends)
    assert cal.predict(cal.score_at(PDS)) == approx(PDS)
    for beyond in (0.001, 0.3):
        with pytest.raises(sc.ScorecalError, match=r"PDs run from 0\.002 to 0\.2"):
            cal.score_at(beyond)


def test_a_cut_off_within_a_step_of_the_curve_stays_in_its_grade():
    steps = replace(FITTED, curve=Curve(np.array([500, 600, 600 + 1e-9, 700]), np.array([-1.0, -1, -6, -6])))
    cal = steps.assign("table", grades=SCALE)
    assert cal.predict(cal.score_at(PDS)) == approx(PDS)


def test_intervals_stay_those_of_the_fitted_pd():
    assert FITTED.assign("table", grades=SCALE).interval(610) == FITTED.interval(610)


@pytest.mark.parametrize(
    "change",
    [
        lambda cal: cal.shift_to(0.03, on=[600]),
        lambda cal: cal.undo_sampling(population_rate=0.03),
        lambda cal: cal.stepped(Step("margin", 0.1, 0.05)),
        lambda cal: cal.on_scales(grades={"A": 0.01, "B": 1}),
    ],
)
def test_nothing_comes_after_the_assignment(change):
    cal = FITTED.assign("table", grades=SCALE)
    with pytest.raises(sc.ScorecalError, match=r"Start from unassigned\(\)"):
        change(cal)
    assert change(cal.unassigned()).assigned is None


def test_a_calibration_assigns_from_its_own_scale_and_may_assign_again():
    cal = PROMISED.on_scales(grades=SCALE).assign("table")
    assert cal.assign([0.001, 0.015, 0.05, 0.3]).predict(600) == approx(0.015)
    assert cal.assign([0.02, 0.5], grades={"A": 0.1, "B": 1}).predict(600) == approx(0.02)


@pytest.mark.parametrize(
    ("pds", "grades", "message"),
    [
        ("table", None, "no master scale"),
        (PDS, None, "no master scale"),
        ("table", UPPER, 'Add a column "pd"'),
        ("mean", SCALE, 'cannot be "mean"'),
        ([0.002, 0.01], SCALE, "2 PDs for 4 grades"),
        ([0.002, 0.005, 0.05, 0.2], SCALE, 'Grade "B" has a PD of 0.005'),
        ([0.01, 0.002, 0.05, 0.2], SCALE, 'Grade "A"'),
        ([0, 0.01, 0.05, 0.2], SCALE, 'Grade "A"'),
        ([0.002, 0.01, 0.05, 1], SCALE, 'Grade "D"'),
        ([0.002, 0.01, None, 0.2], SCALE, 'Grade "C"'),
        ([0.2, 1, 5, 20], SCALE, "Write 3.5% as 0.035"),
    ],
)
def test_pds_that_cannot_be_assigned_are_refused(pds, grades, message):
    with pytest.raises(sc.ScorecalError, match=message):
        FITTED.assign(pds, grades=grades)


def test_a_saved_calibration_keeps_its_scales_and_the_pds_of_its_grades(tmp_path):
    cal = replace(FITTED, floor=0.003).on_scales(points=sc.PointsScale(500, 20, 40)).assign("table", SCALE)
    cal.save(path := tmp_path / "app.json")
    scores, opened = [*range(480, 701), -1, None], sc.load(path)
    assert (opened.predict(scores) == cal.predict(scores)).all()
    assert (opened.points, opened.grades, opened.assigned) == (cal.points, SCALE, PDS)
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"assigned": stored["assigned"][::-1]}))
    with pytest.raises(sc.ScorecalError, match=r"app\.json is not whole"):
        sc.load(path)


def written(tmp_path, *lines):
    (path := tmp_path / "scale.csv").write_text("\n".join(lines) + "\n")
    return path


def test_a_scale_s_pds_are_read_as_its_bounds_are(tmp_path):
    path = written(tmp_path, "Grade;Upper_PD;PD", "D;100%;100%", "C;100%;12,5%", "B;5%;2%", "A;0,5%;0,2%")
    assert sc.master_scale(path).checked_pds() == (0.002, 0.02, 0.125)
    assert sc.master_scale().pds is None


@pytest.mark.parametrize(
    ("cell", "message"), [("", 'grades "B"\\.'), ("see note", "no PD that can be read"), ("2", "PD of 2")]
)
def test_an_unusable_pd_stops_only_those_who_assign_it(tmp_path, cell, message):
    scale = sc.master_scale(
        written(tmp_path, "grade,upper_pd,pd", "A,0.01,0.004", f"B,0.05,{cell}", "C,1,0.1")
    )
    assert scale.grade(0.03) == "B" and scale.pds is not None and "B" in repr(scale)
    with pytest.raises(sc.ScorecalError, match=message):
        scale.checked_pds()


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "names", [("1", "2", "3", "4"), ("007", "NA", "1.10", "1e3"), ("=1+1", "+B", 'a,"b"', "次级")]
)
def test_a_saved_scale_is_read_back_the_same(tmp_path, names, ending):
    for scale in (replace(SCALE, names=names), replace(SCALE, names=names, pds=None)):
        scale.save(path := tmp_path / f"scale.{ending}")
        assert sc.master_scale(path) == sc.master_scale(scale.table()) == scale
    if ending == "csv":
        assert not pd.read_csv(path, dtype=str)["grade"].str.match(r"[=+]", na=False).any()


def test_a_scale_is_saved_only_as_a_file_that_can_be_read(tmp_path):
    with pytest.raises(sc.ScorecalError, match=r"\.csv or \.xlsx"):
        SCALE.save(tmp_path / "scale.json")


def test_a_scale_prints_as_a_table():
    assert repr(SCALE).splitlines()[3].split() == ["B", "0.5%", "2%", "1%"]
    assert "&lt;b&gt;" in sc.MasterScale.of({"<b>": 0.1, "z": 1})._repr_html_()
