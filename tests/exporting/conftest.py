import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

ENGINES = [
    "sqlite",
    "duckdb",
    pytest.param("postgresql", marks=pytest.mark.external),
    pytest.param("mysql", marks=pytest.mark.external),
    pytest.param("spark", marks=pytest.mark.xdist_group("spark")),
]
TYPES = {
    "double": "DOUBLE PRECISION",
    "float": "REAL",
    "int32": "INTEGER",
    "string": "TEXT",
    "bool": "BOOLEAN",
}
SERVERS = {"postgresql": "SCORECAL_TEST_POSTGRES", "mysql": "SCORECAL_TEST_MYSQL"}


def run_in_database(connection, mark, sql, table, quote='"'):
    names = (quote + name.replace(quote, 2 * quote) + quote for name in table.column_names)
    types = (
        TYPES.get(str(kind)) or f"DECIMAL({kind.precision}, {kind.scale})" for kind in table.schema.types
    )
    cursor = connection.cursor()
    cursor.execute(
        f"CREATE TEMPORARY TABLE scores ({', '.join(map(' '.join, zip(names, types, strict=True)))})"
    )
    # Decimals go in as text, which the column's type converts.
    columns = (
        column.cast("string") if pa.types.is_decimal(column.type) else column for column in table.columns
    )
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    cursor.executemany(f"INSERT INTO scores VALUES ({', '.join([mark] * table.num_columns)})", rows)
    cursor.execute(sql)
    return [column[0] for column in cursor.description], cursor.fetchall()


class Engine:
    """Runs a query on an Arrow table called `scores`, and gives the result's columns as lists."""

    def __init__(self, dialect, request):
        self.dialect, self.request = dialect, request

    def __call__(self, sql, table):
        names, rows = getattr(self, self.dialect)(sql, table)
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))

    def sqlite(self, sql, table):
        with closing(sqlite3.connect(":memory:")) as connection:
            return run_in_database(connection, "?", sql, table)

    def postgresql(self, sql, table):
        with closing(
            pytest.importorskip("psycopg").connect(os.environ["SCORECAL_TEST_POSTGRES"])
        ) as connection:
            return run_in_database(connection, "%s", sql, table)

    def mysql(self, sql, table):
        options = dict(option.split("=") for option in os.environ["SCORECAL_TEST_MYSQL"].split())
        options |= {"port": int(options["port"]), "ssl_disabled": True}
        # MySQL has no NaN, and what loads one stores NULL.
        floats = (
            pc.if_else(pc.is_nan(c), None, c) if pa.types.is_floating(c.type) else c for c in table.columns
        )
        with closing(pytest.importorskip("pymysql").connect(**options)) as connection:
            return run_in_database(connection, "%s", sql, pa.table(list(floats), table.column_names), "`")

    def duckdb(self, sql, table):
        with duckdb.connect(config={"threads": 1}) as connection:
            result = connection.register("scores", table).execute(sql)
            return [column[0] for column in result.description], result.fetchall()

    def spark(self, sql, table):
        spark, path = (
            self.request.getfixturevalue("spark"),
            self.request.getfixturevalue("tmp_path") / "t.parquet",
        )
        pq.write_table(table, path)
        spark.read.parquet(str(path)).createOrReplaceTempView("scores")
        result = spark.sql(sql)
        return result.columns, result.collect()


@pytest.fixture(params=ENGINES)
def engine(request):
    if request.param in SERVERS and not os.environ.get(SERVERS[request.param]):
        pytest.skip(f"{SERVERS[request.param]} does not name a server")
    return Engine(request.param, request)


@pytest.fixture(scope="session")
def run_pmml():
    """Scores an Arrow table in JPMML, and gives the output fields as lists. Mark its tests `xdist_group("pmml")`."""
    jpmml = pytest.importorskip("jpmml_evaluator")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("JPMML needs Java")
    from jpmml_evaluator.py4j import Py4JBackend
    from py4j.java_gateway import GatewayParameters, JavaGateway, launch_gateway

    jars = os.pathsep.join(map(str, Path(jpmml.__file__).parent.glob("*/*.jar")))
    port, token, java = launch_gateway(
        classpath=jars,
        javaopts=["-XX:TieredStopAtLevel=1"],
        die_on_exit=True,
        enable_auth=True,
        return_proc=True,
    )
    gateway = JavaGateway(gateway_parameters=GatewayParameters(port=port, auth_token=token))
    backend = Py4JBackend(gateway)

    def run(document, table):
        evaluator = jpmml.make_evaluator(document, backend).verify()
        arguments = {"columns": table.column_names, "data": list(table.to_pydict().values())}
        found = jpmml.PythonEvaluatorUtil.evaluateAll(backend, evaluator.javaEvaluator, arguments, None, 1)
        if found["errors"]:
            raise ValueError(next(filter(None, found["errors"])))
        return {name: values for name, values in zip(found["columns"], found["data"], strict=True) if name}

    yield run
    gateway.shutdown()
    java.stdin.close()
    java.wait()
    java.stdout.close()
