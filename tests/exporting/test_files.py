import re
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

import scorecal as sc
from scorecal.core.curve import Curve
from scorecal.core.labels import label_key
from scorecal.core.rule import SqlDialect
from scorecal.exporting.dialects import DIALECTS
from scorecal.exporting.files import FORMATS, FormatName
from tests.exporting.examples import (
    NAMES,
    assert_figures,
    calibration,
    deployed,
    expected,
    exported,
    figures_of,
    probes,
    read_csv,
)

WHOLE = [name for name in NAMES if name.endswith(("points", "worded")) or name in ("floored", "constant")]
GRADED = [name for name in NAMES if name.endswith("grades")]


def look_up(name, scores):
    """Read the table as the manual says: a score's own row if it has one, else its range."""
    rows = read_csv(exported([deployed(name)], "lookup")["lookup-app.csv"])
    own = {label_key(row["score"]): row for row in rows if row["kind"] not in ("range", "far")}
    ranges = [row for row in rows if row["kind"] in ("range", "far")]
    assert [row["score_from"] for row in ranges] == ["", *(row["score_below"] for row in ranges)][:-1]
    starts = [float(row["score_from"]) for row in ranges[1:]]
    assert (np.diff(starts) > 0).all()
    found = [own.get(label_key(s)) or ranges[np.searchsorted(starts, float(s), side="right")] for s in scores]
    return figures_of(found)


@pytest.mark.parametrize("name", [*WHOLE, "promised", "knots", "platt-margin"])
def test_the_lookup_table_is_exact_for_every_whole_score(name):
    scores = [None, -(10**9), *range(-500, 1700), 9999]
    assert_figures(look_up(name, scores), expected(name, scores))


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("assigned")])
def test_the_lookup_table_of_assigned_pds_is_exact_for_every_score(name):
    cases = read_csv(exported([deployed(name)], "lookup")["test-cases.csv"])
    scores = probes(name) + [row["score"] for row in cases if "boundary" in row["case"]]
    assert_figures(look_up(name, scores), expected(name, scores))


@pytest.mark.parametrize("name", GRADED)
def test_the_lookup_table_is_exact_for_every_grade(name):
    assert_figures(look_up(name, probes(name)), expected(name, probes(name)))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in WHOLE + GRADED])
def test_other_scores_get_the_exact_grade_and_flag_and_a_close_pd(name):
    cases = read_csv(exported([deployed(name)], "lookup")["test-cases.csv"])
    scores = probes(name) + [float(row["score"]) for row in cases if row["score"]]
    found, wanted = look_up(name, scores), expected(name, scores)
    assert (found["grade"], found["flag"]) == (wanted["grade"], wanted["flag"])
    assert_allclose(np.array(found["pd"], float), wanted["pd"], rtol=0.0203)


@pytest.mark.parametrize("name", NAMES)
def test_the_test_cases_hold_what_predict_gives(name):
    rows = read_csv(exported([deployed(name)], "sas")["test-cases.csv"])
    assert_figures(figures_of(rows), expected(name, [row["score"] for row in rows]))


def test_the_test_cases_straddle_every_boundary_and_hold_every_code():
    rows = read_csv(exported([deployed("platt-points")], "sql")["test-cases.csv"])
    by_case = {row["case"]: row for row in rows}
    for better, worse, bound in zip("ABCDE", "BCDEF", deployed("floored").grades.upper, strict=False):
        below, at, above, whole_below, whole_above = (
            by_case[f"{side} the boundary of {worse} and {better}"]
            for side in ("below", "at", "above", "whole score below", "whole score above")
        )
        assert [row["grade"] for row in (whole_below, below, at, above, whole_above)] == [worse] * 2 + [
            better
        ] * 3
        assert float(at["pd"]) == pytest.approx(bound, rel=1e-9)
    assert [row["score"] for row in rows if row["flag"] in ("missing", "special")] == [
        "",
        "-1",
        "601",
        "9999",
    ]
    assert {"far below", "far above", "lowest fitted score", "highest fitted score"} <= set(by_case)


def test_a_score_promised_at_a_bound_is_in_the_better_grade():
    card = replace(deployed("promised"), grades=sc.MasterScale.of({"good": 1 / 51, "bad": 1}))
    (row,) = (r for r in read_csv(exported([card], "sql")["test-cases.csv"]) if r["case"].startswith("at "))
    assert (row["score"], row["grade"]) == ("600", "good")


def test_text_never_runs_as_a_formula():
    grades = sc.MasterScale(("=1+1", "@x", "-A", "+B", "-1"), (0.01, 0.02, 0.05, 0.1, 1))
    card = replace(deployed("platt-points", "=A1", "\t=B1", {"+C1": ["x"]}), grades=grades)
    for content in exported([card], "lookup").values():
        rows = read_csv(content)
        assert {row["grade"] for row in rows if row["pd"]} == {"'=1+1", "'@x", "'-A", "'+B", "-1"}
        assert not [cell for row in rows for cell in row.values() if re.match(r"[=+@\t]|-\D", cell)]


def test_file_names_are_safe_and_distinct():
    cards = [deployed("platt-grades", name) for name in ("../a", "App", "app", "申请", "x" * 300)]
    assert list(exported(cards, "lookup")) == [
        "lookup-_._a.csv",
        "lookup-App.csv",
        "lookup-app-2.csv",
        "lookup-申请.csv",
        f"lookup-{'x' * 50}.csv",
        "test-cases.csv",
    ]


def test_every_format_has_the_same_test_cases():
    assert len({exported([deployed("floored")], name)["test-cases.csv"] for name in FORMATS}) == 1


def test_a_dialect_serves_as_a_format():
    cards = [deployed("floored")]
    assert exported(cards, "Postgres") == exported(cards, "sql", dialect="postgresql")


@pytest.mark.parametrize(
    ("names", "format", "dialect", "message"),
    [
        ([], "sql", "ansi", "no calibration"),
        (["a"], "lokup", "ansi", 'Did you mean "lookup"'),
        (["a"], "sql", "db2", "no SQL dialect"),
        (["a"], "oracle", "spark", "only one"),
        (["a", "A"], "sql", "ansi", 'clashes with "a_pd"'),
    ],
)
def test_what_cannot_be_exported_is_refused(names, format, dialect, message):
    with pytest.raises(sc.ScorecalError, match=message):
        exported([deployed("floored", name, "ml_pd") for name in names], format, dialect=dialect)


def test_a_score_column_keeps_its_name_when_the_card_would_take_it():
    assert deployed("floored", "ml", "ML_pd").outputs == [
        "ml_pd_new",
        "ml_grade",
        "ml_aligned_points",
        "ml_flag",
    ]


def test_the_literals_name_every_format():
    assert set(get_args(FormatName)) == set(FORMATS)
    assert set(get_args(SqlDialect)) == set(DIALECTS)


def test_every_file_names_where_its_calibration_comes_from():
    card = replace(deployed("floored"), origin="run-7, approved by <Risk & Co>")
    for format in FORMATS:
        assert all(b"run-7, approved by" in content for content in exported([card], format).values())


def test_a_table_of_steps_is_exact_between_whole_scores_too():
    knots = np.array([500, np.nextafter(600.5, 0), 600.5, np.nextafter(650, 0), 650, 700])
    steps = replace(
        calibration("isotonic-points"), curve=Curve(knots, logit([0.2, 0.2, 0.05, 0.05, 0.01, 0.01]), False)
    )
    rows = read_csv(exported([replace(deployed("floored"), rule=steps.rule())], "lookup")["lookup-app.csv"])
    starts = {float(row["score_from"]): float(row["pd"]) for row in rows if row["kind"] == "range"}
    assert [starts[score] for score in (500, 600.5, 650)] == pytest.approx([0.2, 0.05, 0.01], rel=1e-14)
