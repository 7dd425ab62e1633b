import os
import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ENGINES = ["sqlite", "duckdb", "postgresql", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]
TYPES = {"double": "DOUBLE PRECISION", "float": "REAL", "int32": "INTEGER", "string": "TEXT"}


def run_in_database(connection, mark, sql, table):
    names = ('"' + name.replace('"', '""') + '"' for name in table.column_names)
    types = (
        TYPES.get(str(kind)) or f"DECIMAL({kind.precision}, {kind.scale})" for kind in table.schema.types
    )
    cursor = connection.cursor()
    cursor.execute(f"CREATE TEMP TABLE scores ({', '.join(map(' '.join, zip(names, types, strict=True)))})")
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
    if request.param == "postgresql" and not os.environ.get("SCORECAL_TEST_POSTGRES"):
        pytest.skip("SCORECAL_TEST_POSTGRES does not name a server")
    return Engine(request.param, request)
