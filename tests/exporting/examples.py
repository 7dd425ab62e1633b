"""Calibrations of every method and kind of score, with scores that probe them."""

import csv
import io
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
from numpy.testing import assert_allclose
from scipy.special import expit

import scorecal as sc
from scorecal.core.calibration import Step
from scorecal.core.curve import Curve
from scorecal.exporting.card import Deployed, Deployment
from scorecal.exporting.files import export_files
from scorecal.exporting.sql import select_sql
from scorecal.fitting.methods import METHODS

POINTS = sc.PointsScale(anchor=500, good_bad_odds=20, pdo=40)
SCALE = sc.MasterScale.of({"A": 0.003, "B": 0.01, "C": 0.04, "D": 0.15, "E": 0.5, "F": 1})
GRADE_PDS = (0.001, 0.006, 0.04, 0.09, 0.3, 0.6)
GRADES = ["AA", "A", "B+", "B", "b-", "Ça", "次级"]
KINDS = ["points", "margin", "probability", "percent", "grades", "worded"]
NAMES = [f"{method}-{kind}" for method in METHODS if METHODS[method].compared for kind in KINDS]
NAMES += ["floored", "promised", "constant", "knots", "cliff", "huge", "tiny"]
NAMES += [
    f"assigned {name}" for name in ("promised", "isotonic-probability", "smooth-worded", "platt-grades")
]
FIGURES = ["pd", "grade", "aligned_points", "flag"]
LABELS = [
    "it's",
    'say "hi"',
    "back\\",
    "\\'",
    "${java.version}",
    "a&b",
    "x\ny",
    "--",
    "/*",
    "%s ?",
    "]`;",
    "$(x)",
]


def with_labels(labels):
    return sc.fit(
        labels, np.arange(len(labels)) * 3 + 9, count=[100] * len(labels), grades=labels, method="platt"
    )


def fitted(method, kind):
    rng = np.random.default_rng(7)
    risk = rng.normal(size=4000)
    default = rng.random(4000) < expit(-2.8 + 1.1 * risk + 0.15 * risk**2)
    points, probability = np.round(600 - 40 * risk), expit(2 * risk - 1)
    probability[[risk.argmin(), risk.argmax()]] = 0, 1
    score, options = {
        "points": (points, {"special": {"no_hit": [-1, 601], "unseen": [9999]}}),
        "margin": (risk, {"special": []}),
        "probability": (probability, {"kind": "probability", "special": [-1]}),
        "percent": (100 * probability, {"kind": "percent", "special": [-1]}),
        "grades": (
            np.array(GRADES)[np.clip(1.3 * risk + 3, 0, 5).astype(int)],
            {"grades": GRADES, "special": ["NR"]},
        ),
        "worded": (points, {"special": ["No hit", -1]}),
    }[kind]
    score = score.astype(object)
    score[:40] = None
    if kind != "margin":
        score[40:90] = {"grades": "NR", "worded": "No hit"}.get(kind, -1)
    return sc.fit(score, default, method=method, **options)


def drawn(kind, knots, log_odds):
    return replace(
        calibration(f"platt-{kind}"), curve=Curve(np.array(knots, float), np.array(log_odds, float))
    )


@cache
def calibration(name):
    if name.startswith("assigned "):
        fitted_pds = calibration(name.removeprefix("assigned ")).stepped(Step("margin", 0.1, 0.08))
        return replace(fitted_pds, floor=0.002).assign(GRADE_PDS, grades=SCALE)
    if "-" in name:
        return fitted(*name.split("-"))
    if name == "floored":
        return replace(calibration("platt-points").shift_to(0.02, on=[550, 600, 650]), floor=0.003)
    if name == "promised":
        return sc.PointsScale().calibration()
    if name == "constant":
        return drawn("points", [600], [-3])
    if name == "knots":
        steps = np.random.default_rng(8).random((2, 300))
        return drawn("margin", steps[0].cumsum() / 10, steps[1].cumsum() / 20 - 7)
    if name == "cliff":
        return drawn("probability", [-4, -1, -1 + 1e-13, -1 + 2e-13, 3], [-6, -6, -4, -2, -2])
    if name == "huge":
        return drawn("margin", [3e11, 9e11], [-30, 5])
    return drawn("probability", [-400, 30], [-9, 1])


def deployed(name, card="app", column="score", where=None):
    return Deployed(card, column, where or {}, calibration(name).rule(), POINTS, SCALE)


def exported(cards, format, use=(), **options):
    return export_files(Deployment(cards, use), format, **options)


def query(cards, dialect, use=()):
    return select_sql(Deployment(cards, use), dialect)


def probes(name):
    """Scores on, beside and between the knots, at the ends, far out, special and missing."""
    rule = calibration(name).rule()
    if rule.score.grades:
        return [*GRADES, " aa ", "B-", "çA", "ça", "nr", "", " ", None]
    marks = np.concatenate([rule.score.from_axis(rule.knots), rule.fitted, rule.valid])
    marks = marks[np.isfinite(marks)]
    spread = rule.score.from_axis(np.linspace(*rule.knots[[0, -1]], 41))
    scores = [
        *marks,
        *(marks * (1 - 1e-11)),
        *(marks * (1 + 1e-11)),
        *spread,
        0,
        1,
        100,
        -1,
        601,
        9999,
        1e300,
        -1e300,
    ]
    scores = [float(score) for score in scores]
    if name == "cliff":  # Within a cliff, a PD rests on the last bits of a logarithm.
        scores = [
            score
            for score in scores
            if not rule.knots[0] < rule.score.to_axis(np.array([score]))[0] < rule.knots[-1]
        ]
    if rule.score.words:
        return [*map(repr, scores), " NO HIT", " 612 ", "-1", "", None]
    return [*scores, float("nan"), None]


def table_of(scores, **others):
    kind = pa.string() if any(isinstance(score, str) for score in scores) else pa.float64()
    return pa.table({"score": pa.array(scores, kind), **others})


def expected(name, scores):
    """The four figures by `predict` and the scales. A score that `predict` refuses has only a flag."""
    cal = calibration(name)
    encoded = cal.score.encode(np.array(scores, dtype=object)).astype(float)
    known = ~np.isnan(cal.rule().pds(encoded))
    pds, points, grades = (
        np.full(len(scores), np.nan),
        np.full(len(scores), np.nan),
        np.full(len(scores), None),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sc.ScorecalWarning)
        pds[known] = cal.predict(np.array(scores, dtype=object)[known])
    points[known], grades[known] = POINTS.points(pds[known]), SCALE.grade(pds[known])
    return {
        "pd": pds,
        "grade": grades.tolist(),
        "aligned_points": points,
        "flag": cal.rule().flags(encoded).tolist(),
    }


def assert_figures(found, wanted, prefix=""):
    pds = np.array(found[f"{prefix}pd"], float)
    assert_allclose(pds, np.array(wanted["pd"], float), rtol=1e-9, atol=0)
    # Points by way of a PD near 1 have lost digits; the exports work from the log-odds.
    sound = ~(pds > 1 - 1e-6)
    points = (
        np.array(values, float)[sound]
        for values in (found[f"{prefix}aligned_points"], wanted["aligned_points"])
    )
    assert_allclose(*points, rtol=0, atol=1e-7)
    assert (found[f"{prefix}grade"], found[f"{prefix}flag"]) == (wanted["grade"], wanted["flag"])


def read_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def figures_of(rows):
    """The four figures of CSV rows, by column."""
    return {name: [row[name] if name == "flag" else row[name] or None for row in rows] for name in FIGURES}
