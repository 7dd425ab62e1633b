import re
import sqlite3
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
import sqlglot
from numpy.testing import assert_allclose
from sqlglot import exp

import scorecal as sc
from tests.exporting.examples import (
    FIGURES,
    LABELS,
    NAMES,
    SCALE,
    assert_figures,
    calibration,
    deployed,
    expected,
    exported,
    probes,
    query,
    read_csv,
    table_of,
    with_labels,
)

PARSED = {"ansi": None, "sqlserver": "tsql", "oracle": "oracle"}
PARSED |= {name: name for name in ("bigquery", "snowflake", "hive")}


def pd_query(cal, engine, table):
    return engine(f"SELECT {cal.to_sql('score', engine.dialect)} AS pd FROM scores", table)["pd"]


@pytest.mark.parametrize("name", NAMES)
def test_the_expression_equals_predict(engine, name):
    scores = probes(name)
    found = np.array(pd_query(calibration(name), engine, table_of(scores)), float)
    assert_allclose(found, expected(name, scores)["pd"], rtol=1e-9, atol=0)


@pytest.mark.parametrize("name", NAMES)
def test_the_query_gives_every_figure_and_passes_its_own_test_cases(engine, name):
    files = exported([deployed(name)], engine.dialect)
    scores = probes(name)
    read = str if isinstance(scores[0], str) else float
    scores += [read(row["score"]) for row in read_csv(files["test-cases.csv"]) if row["score"]]
    found = engine(files[f"scorecal-{engine.dialect}.sql"].decode(), table_of(scores))
    assert list(found) == ["score", "app_pd", "app_grade", "app_aligned_points", "app_flag"]
    assert_figures(found, expected(name, scores), "app_")


@pytest.mark.parametrize(
    ("name", "kind", "scores"),
    [
        ("platt-percent", pa.int32(), [0, 1, 7, 50, 99, 100, -1, None]),
        ("platt-points", pa.int32(), [-(2**31), 555, 601, 2**31 - 1]),
        (
            "platt-probability",
            pa.decimal128(9, 8),
            [Decimal("0.00000003"), Decimal("0.33333333"), Decimal(1)],
        ),
        ("isotonic-points", pa.decimal128(6, 2), [Decimal("555.55"), Decimal("-1.00")]),
        ("platt-probability", pa.float32(), [0.25, 2.0**-20, 1 - 2.0**-20]),
    ],
)
def test_the_type_of_the_column_does_not_matter(engine, name, kind, scores):
    found = pd_query(calibration(name), engine, pa.table({"score": pa.array(scores, kind)}))
    assert_allclose(found, expected(name, scores)["pd"], rtol=1e-9)


@pytest.mark.parametrize("kind", [pa.int32(), pa.float64(), pa.decimal128(4, 2)])
def test_numbered_grades_may_be_stored_as_numbers(engine, kind):
    cal = with_labels(["1", "2", "10"])
    scores = [10, 1, 2, float("nan") if kind == pa.float64() else None]
    found = pd_query(cal, engine, pa.table({"score": pa.array(scores, kind)}))
    assert_allclose(found, cal.predict(["10", "1", "2", None]), rtol=1e-9)


def test_an_unknown_grade_gets_nothing(engine):
    found = engine(query([deployed("platt-grades")], engine.dialect), table_of(["Z"]))
    assert list(found.values())[1:] == [[None]] * 4


def test_text_that_is_no_score_is_never_scored(engine):
    cal, table = calibration("platt-worded"), table_of(["6oo"])
    if engine.dialect == "postgresql":
        with pytest.raises(Exception, match="invalid input syntax"):
            pd_query(cal, engine, table)
    else:
        assert pd_query(cal, engine, table) == [None]


def test_cards_score_only_their_own_rows(engine):
    cards = [
        deployed("platt-points", "sme", where={"product": ["SME", "Micro"], "region": ["7"]}),
        deployed("isotonic-points", "rest", where={"product": ["Retail", ""]}),
    ]
    products, regions = (
        [" sme", "MICRO", "SME", "retail", None, "Other"],
        pa.array([7, 7, 8, 7, 7, None], pa.int32()),
    )
    found = engine(query(cards, engine.dialect), table_of([580] * 6, product=products, region=regions))
    assert found["product"] == products
    for figure in FIGURES:
        assert [value is not None for value in found[f"sme_{figure}"]] == [1, 1, 0, 0, 0, 0]
        assert [value is not None for value in found[f"rest_{figure}"]] == [0, 0, 0, 1, 1, 0]
    assert found["rest_pd"][3] == pytest.approx(calibration("isotonic-points").predict(580), rel=1e-9)


def awkward_card(name):
    grades = sc.MasterScale(tuple(LABELS), (*np.linspace(0.1, 0.4, len(LABELS) - 1), 1))
    card = deployed("platt-grades", name, f"{name} in", {"select": LABELS})
    return replace(card, rule=with_labels(LABELS).rule(), grades=grades)


def test_names_and_labels_stay_names_and_labels(engine):
    name = "a'b\"c`d]e\\ $x.y\n*/ --; 卡"
    card = awkward_card(name)
    found = engine(query([card], engine.dialect), pa.table({card.column: LABELS, "select": LABELS}))
    pds = with_labels(LABELS).predict(LABELS)
    assert_allclose(found[f"{name}_pd"], pds, rtol=1e-9)
    assert found[f"{name}_grade"] == card.grades.grade(pds).tolist()
    every_label = replace(card, grades=sc.MasterScale(tuple(LABELS), (*pds[:-1], 1)))
    found = engine(query([every_label], engine.dialect), pa.table({card.column: LABELS, "select": LABELS}))
    assert found[f"{name}_grade"] == LABELS


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_sqlite_takes_neither_a_wrong_name_nor_empty_text_for_zero(engine):
    cal = calibration("platt-points")
    assert pd_query(cal, engine, table_of(["", "612"])) == pytest.approx(cal.predict([None, 612]))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        pd_query(cal, engine, pa.table({"points": [600.0]}))


@pytest.mark.parametrize("engine", ["duckdb"], indirect=True)
@pytest.mark.parametrize("dialect", PARSED)
@pytest.mark.parametrize("name", ["isotonic-percent", "platt-grades", "platt-worded", "tiny"])
def test_other_dialects_parse_and_agree_once_translated(engine, dialect, name):
    tree = sqlglot.parse_one(query([deployed(name)], dialect), read=PARSED[dialect])
    # Where the translation differs: NaN's name, TO_CHAR, the 8 bytes of FLOAT, and Oracle's empty text.
    sql = tree.sql("duckdb").replace("BINARY_DOUBLE_NAN", "'NaN'::DOUBLE").replace("AS REAL", "AS DOUBLE")
    sql = re.sub(r"LENGTH\((s.\"score\")\)", r"LENGTH(\1::TEXT)", sql)
    scores = [s for s in probes(name) if s == s and s not in ("", " ")]
    assert_figures(engine(sql, table_of(scores)), expected(name, scores), "app_")


@pytest.mark.parametrize("dialect", PARSED)
def test_other_dialects_quote_names_and_labels(dialect):
    name = "a'b -- 卡" if dialect in ("bigquery", "hive") else "a'b`d]e\\\n*/ --; 卡"
    (tree,) = sqlglot.parse(query([awkward_card(name)], dialect), read=PARSED[dialect])
    assert tree.named_selects == ["*", *(f"{name}_{figure}" for figure in FIGURES)]
    assert {column.name for column in tree.find_all(exp.Column)} == {"*", f"{name} in", "select"}


def test_clients_find_nothing_to_substitute():
    for dialect, marker in (
        ("oracle", "&"),
        ("sqlserver", "$("),
        ("spark", "${"),
        ("hive", ";"),
        ("snowflake", "&"),
    ):
        assert marker not in query([awkward_card("app")], dialect)


def test_oracle_never_compares_with_empty_text():
    assert "= ''" not in query([deployed("platt-worded", where={"product": [""]})], "oracle")


def test_sql_server_nests_case_within_its_limit():
    rule = replace(
        calibration("knots").rule(), knots=np.arange(5000.0), log_odds=np.linspace(-3, 0, 5000) ** 3
    )
    card = replace(deployed("knots", where={"a": ["b"]}), rule=replace(rule, valid=(-5e3, 1e4)), grades=SCALE)
    words = re.findall(r"\b(CASE|END)\b", query([card], "sqlserver"))
    assert 4 < np.cumsum([1 if word == "CASE" else -1 for word in words]).max() <= 10


@pytest.mark.parametrize(("alias", "dialect"), [("Postgres", "postgresql"), ("SQL Server", "sqlserver")])
def test_dialects_go_by_their_usual_names(alias, dialect):
    assert calibration("floored").to_sql("x", alias) == calibration("floored").to_sql("x", dialect)


@pytest.mark.parametrize(
    ("column", "dialect", "message"),
    [
        ("x", "orcale", 'Did you mean "oracle"'),
        ("", "ansi", "not a column name"),
        ("a\0", "duckdb", "cannot be quoted"),
        ('a"b', "oracle", "cannot be quoted in Oracle"),
        ("${x}", "spark", "cannot be quoted in Spark"),
        ("a.b", "hive", "cannot be quoted in Hive"),
        ("a`b", "bigquery", "cannot be quoted in BigQuery"),
    ],
)
def test_what_cannot_be_written_is_refused(column, dialect, message):
    with pytest.raises(sc.ScorecalError, match=message):
        calibration("floored").to_sql(column, dialect)


@pytest.mark.parametrize("engine", ["mysql"], indirect=True)
def test_mysql_s_modes_change_nothing(engine):
    sql = query([awkward_card("app")], "mysql")
    table = pa.table({"app in": LABELS, "select": LABELS})
    modes = "SET STATEMENT sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES' FOR "
    assert_allclose(engine(modes + sql, table)["app_pd"], with_labels(LABELS).predict(LABELS), rtol=1e-9)


def test_long_names_stay_apart_and_keep_their_endings(engine):
    cards = [deployed(name, "x" * 70 + name) for name in ("floored", "constant")]
    found = engine(query(cards, engine.dialect), table_of([600.0]))
    pds = [values[0] for name, values in found.items() if name.endswith("_pd")]
    assert len(found) == 9
    assert pds == pytest.approx([calibration(name).predict(600) for name in ("floored", "constant")])


@pytest.mark.parametrize(
    ("kind", "label", "values"),
    [
        (pa.decimal128(18, 3), "12", ["12", "120", "1.2", "12.001"]),
        (pa.decimal128(30, 11), "300", ["300", "3", "30", "3000"]),
        (pa.decimal128(30, 11), "0", ["0", "10", "0.1"]),
        (pa.decimal128(9, 5), "-2.05", ["-2.05", "2.05", "-2.5"]),
        (pa.decimal128(3, 3), "0.25", ["0.25", "0.025"]),
        (pa.float64(), "20240100", ["20240100", "202401"]),
        (pa.int32(), "50", ["50", "5", "500"]),
        (pa.string(), "7", ["7.0", "007", "70"]),
        (pa.bool_(), "True", ["true", "false"]),
    ],
)
def test_where_finds_a_label_in_a_column_of_any_type(engine, kind, label, values):
    table = table_of([580] * len(values), product=pa.array(values).cast(kind))
    found = engine(query([deployed("floored", where={"product": [label]})], engine.dialect), table)
    assert [pd is not None for pd in found["app_pd"]] == [True] + [False] * (len(values) - 1)


def test_labels_that_differ_in_an_accent_or_a_last_zero_stay_apart(engine):
    labels = ["1.1", "1.10", "ete", "été"]
    found = pd_query(with_labels(labels), engine, table_of(labels))
    assert_allclose(found, with_labels(labels).predict(labels), rtol=1e-9)


@pytest.mark.parametrize("name", ["platt-points", "smooth-probability"])
def test_the_default_dialect_gives_the_right_pd_or_none_on_any_engine(engine, name):
    cal, scores = calibration(name), [0.25, 0.5] if "probability" in name else [560.0, 640.0]
    sql = f"SELECT {cal.to_sql('score')} AS pd FROM scores"
    if engine.dialect in ("mysql", "spark"):
        with pytest.raises(Exception, match=r"(?i)syntax"):
            engine(sql, table_of(scores))
    else:
        assert_allclose(engine(sql, table_of(scores))["pd"], cal.predict(scores), rtol=1e-9)


@pytest.mark.parametrize("engine", ["sqlite"], indirect=True)
def test_a_name_that_the_engine_reads_as_text_gives_no_pd(engine):
    sql = calibration("platt-points").to_sql("score").replace('"score"', "'score'")
    assert engine(f"SELECT {sql} AS pd FROM scores", table_of([560.0]))["pd"] == [None]


@pytest.mark.parametrize("engine", ["mysql"], indirect=True)
def test_mysql_takes_no_text_for_a_number(engine):
    cal = calibration("platt-points")
    assert pd_query(cal, engine, table_of(["", " 612", "6oo"])) == pytest.approx(
        [*cal.predict([None, 612]), None]
    )


def test_exports_do_not_import_calibrations():
    code = "import sys, scorecal.exporting.files; sys.exit('scorecal.core.calibration' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", ["platt-points", "platt-worded"])
def test_text_that_only_the_engine_takes_for_a_number_gets_no_pd(engine, name):
    for text in ("600d", "0x258", "inf"):
        try:
            found = pd_query(calibration(name), engine, pa.table({"score": [text]}))
        except Exception as error:
            assert re.search(r"(?i)convert|cast|syntax", str(error))
        else:
            assert found == [None]
