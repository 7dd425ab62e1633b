"""The choice of card and of segment, which every target must make alike."""

import itertools
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import scorecal as sc
from scorecal.core.segments import SegmentLevel, Segments
from scorecal.exporting.card import Deployment
from scorecal.io.annotate import annotate
from scorecal.io.source import open_source
from scorecal.runs.scoring import Scorer
from tests.exporting.data_step import run_data_step
from tests.exporting.examples import (
    GRADE_PDS,
    POINTS,
    SCALE,
    calibration,
    deployed,
    exported,
    query,
    read_csv,
)

SHIFTS = {str(term): term / 20 for term in range(1, 13)} | {"36": -0.9, "60": 0.8, "": 0.3}
FLOOR = 0.004
USE = ("bureau", "app")

pytestmark = pytest.mark.parametrize("assigned", [False, True], ids=["fitted", "assigned"])


@cache
def by_term(assigned):
    levels = {label: SegmentLevel(1000, 50, shift, 0.1) for label, shift in SHIFTS.items()}
    fitted = replace(calibration("smooth-points"), segments=Segments("term", levels), floor=FLOOR)
    return fitted.assign(GRADE_PDS, grades=SCALE) if assigned else fitted


def cards(assigned):
    app = deployed("smooth-points", "app", "own", {"product": ["Loan", "Card"]})
    return [
        replace(app, rule=by_term(assigned).overall().rule(), segmented=by_term(assigned).segmented_rule()),
        deployed("platt-worded", "bureau", "file", {"product": ["Loan", "Lease"]}),
        deployed("platt-points", "shadow", "own"),
    ]


ROWS = [
    dict(zip(("product", "file", "own", "term"), row, strict=True))
    for row in itertools.product(
        ["loan", "Card", "Lease", "Other"],
        ["640", "No hit", "-1", None],
        [545.0, 720.0, 2000.0, -1.0, None],
        [36, 60, 84, None],
    )
]
TABLE = pa.Table.from_pylist(
    ROWS, pa.schema({"product": "string", "file": "string", "own": "float64", "term": "int32"})
)


def right(row, assigned):
    """The card, the PD and the flag of a new segment, in the words of the manual."""
    product = row["product"].title()
    covering = [
        card for card, products in (("bureau", "Loan Lease"), ("app", "Loan Card")) if product in products
    ]
    ordinary = {"bureau": row["file"] == "640", "app": row["own"] not in (-1, None)}
    card = next((card for card in covering if ordinary[card]), covering[0] if covering else None)
    with warnings.catch_warnings(action="ignore"):
        if card == "app":
            own = logit(calibration("smooth-points").predict([row["own"]])[0])
            pd = max(expit(own + SHIFTS.get(str(row["term"] or ""), 0)), FLOOR)
            if assigned:
                pd = max(GRADE_PDS[sum(pd > bound for bound in SCALE.upper)], FLOOR)
            return card, pd, row["term"] == 84
        return card, calibration("platt-worded").predict([row["file"]])[0] if card else np.nan, False


def assert_right(found, assigned):
    names, pds, new = map(np.array, zip(*(right(row, assigned) for row in ROWS), strict=True))
    assert (GRADE_PDS[1] if assigned else FLOOR) in pds
    assert [name or None for name in found["portfolio_card"]] == names.tolist()
    assert_allclose(np.array(found["portfolio_pd"], float), pds, rtol=1e-9)
    known = ~np.isnan(pds)
    assert [grade for grade in found["portfolio_grade"] if grade] == SCALE.grade(pds[known]).tolist()
    assert_allclose(np.array(found["portfolio_aligned_points"], float)[known], POINTS.points(pds[known]))
    for card in USE:
        assert_allclose(np.array(found[f"{card}_pd"], float), np.where(names == card, pds, np.nan), rtol=1e-9)
        assert [bool(grade) for grade in found[f"{card}_grade"]] == (names == card).tolist()
    assert [flag == "new_segment" for flag in found["app_flag"]] == new.tolist()
    assert None not in found["shadow_pd"]


def test_apply_takes_the_right_card_and_segment(tmp_path, monkeypatch, assigned):
    monkeypatch.setattr("scorecal.io.annotate._CELLS", 900)
    deployment = Deployment(cards(assigned), USE)
    scorer = Scorer(deployment)
    annotate(open_source(TABLE), scorer.fields, scorer.columns, tmp_path / "scored.parquet", width=16)
    found = pq.read_table(tmp_path / "scored.parquet").to_pydict()
    assert list(found) == [*TABLE.column_names, *deployment.endings()]
    assert_right(found, assigned)
    assert (scorer.uncovered, scorer.used) == (80, {"bureau": 124, "app": 116})


def test_sql_takes_the_right_card_and_segment(engine, assigned):
    found = engine(query(cards(assigned), engine.dialect, USE), TABLE)
    assert list(found) == [*TABLE.column_names, *Deployment(cards(assigned), USE).endings()]
    assert_right(found, assigned)


@pytest.mark.xdist_group("pmml")
def test_pmml_takes_the_right_card_and_segment(run_pmml, assigned):
    assert_right(run_pmml(exported(cards(assigned), "pmml", USE)["scorecal.pmml"], TABLE), assigned)


def test_sas_takes_the_right_card_and_segment(assigned):
    assert_right(
        run_data_step(
            exported(cards(assigned), "sas", USE)["scorecal.sas"].decode(), [dict(r) for r in ROWS]
        ),
        assigned,
    )


def test_lookup_tables_give_the_right_card_and_segment(assigned):
    tables = {name: read_csv(content) for name, content in exported(cards(assigned), "lookup", USE).items()}

    def look_up(step, row):
        lines, score = tables[step["table"]], row[step["column"]]
        if "by" in lines[0]:
            label = str(row[lines[0]["by"]] or "")
            lines = [
                line for line in lines if line["segment"] == (label if label in SHIFTS else "(any other)")
            ]
        text = "" if score is None else str(score).removesuffix(".0")
        own = (line for line in lines if line["kind"] in ("missing", "special") and line["score"] == text)
        ranges = (line for line in lines if line["kind"] in ("range", "far"))
        return next(own, None) or next(r for r in ranges if float(score) < float(r["score_below"] or "inf"))

    for row in ROWS[::7]:
        steps = [step for step in tables["portfolio.csv"] if row["product"].title() in step["where"]]
        found = ((step, look_up(step, row)) for step in steps)
        taken = [
            (s["card"], float(r["pd"])) for s, r in found if not s["needs"] or r["kind"] in ("range", "far")
        ]
        card, pd, _ = right(row, assigned)
        assert taken[:1] == ([(card, pytest.approx(pd, rel=1e-9))] if card else [])


def test_the_test_cases_reach_every_card_and_segment(assigned):
    files = exported(cards(assigned), "sql", USE)
    rows = read_csv(files["test-cases-portfolio.csv"])
    assert {row["portfolio_card"] for row in rows} == {"", *USE}
    assert any(row["product"] == "Loan" and row["portfolio_card"] == "app" for row in rows)
    own = [row for row in read_csv(files["test-cases.csv"]) if row["card"] == "app"]
    assert {row["segment"] for row in own} == {*SHIFTS, "(any other)"}


def test_a_query_passes_the_test_cases_of_every_segment(engine, assigned):
    files = exported(cards(assigned)[:1], engine.dialect)
    rows = [row for row in read_csv(files["test-cases.csv"]) if row["case"] != "outside where"]
    scores = pa.array([float(row["score"]) if row["score"] else None for row in rows])
    table = pa.table(
        {"own": scores, "term": [row["segment"] for row in rows], "product": ["Loan"] * len(rows)}
    )
    found = engine(files[f"scorecal-{engine.dialect}.sql"].decode(), table)
    assert_allclose(found["app_pd"], [float(row["pd"]) for row in rows], rtol=1e-9)
    assert [found["app_grade"], found["app_flag"]] == [
        [row[name] for row in rows] for name in ("grade", "flag")
    ]


def test_one_expression_takes_the_segment_s_column(engine, assigned):
    sql = by_term(assigned).to_sql("own", engine.dialect, segment="term")
    found = engine(f"SELECT {sql} AS pd FROM scores", TABLE.slice(80, 20))["pd"]
    assert_allclose(found, [right(row, assigned)[1] for row in ROWS[80:100]], rtol=1e-9)


def test_a_portfolio_with_a_card_that_is_not_in_force_is_refused(assigned):
    with pytest.raises(sc.ScorecalError, match='"bureau", which has no calibration'):
        Deployment(cards(assigned)[:1], USE)
