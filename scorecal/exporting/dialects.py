"""The SQL dialects. A new one is an entry here, and its name in `SqlDialect`."""

import re

from scorecal.core.errors import ScorecalError, suggestion
from scorecal.exporting.language import Dialect

_CONTROL = r"\x01-\x1f\x7f"
# Engines read more than decimal numbers from text, such as 600d, 0x258 and inf.
_NUMBER = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'"

DIALECTS = {
    "ansi": Dialect("ANSI SQL"),
    "postgresql": Dialect(
        "PostgreSQL",
        key="UPPER(TRIM(CAST({0} AS TEXT)))",
        is_nan="{0} = CAST('NaN' AS DOUBLE PRECISION)",
        is_text="CAST({0} AS TEXT) !~ " + _NUMBER,
        active=_CONTROL + r"\\",
        longest_name=63,
    ),
    "sqlserver": Dialect(
        "SQL Server",
        quotes="[]",
        double="CAST({0} AS FLOAT)",
        parse="TRY_CAST({0} AS FLOAT)",
        key="UPPER(LTRIM(RTRIM(CAST({0} AS NVARCHAR(4000)))))",
        is_blank="LEN({0}) = 0",
        logit="LOG({0} / (1 - {0}))",
        prefix="N",
        active=_CONTROL + "$",
        character="NCHAR({0})",
        join=" + ",
        needs_mark=True,
        never_in_names=r"\x00|\$\(",
    ),
    "oracle": Dialect(
        "Oracle",
        double="CAST({0} AS BINARY_DOUBLE)",
        key="UPPER(TRIM(TO_CHAR({0})))",
        is_empty="{0} IS NULL",
        is_nan="{0} = BINARY_DOUBLE_NAN",
        active=_CONTROL + "&",
        never_in_names=r'[\x00"]',
        exponents=120,
    ),
    "spark": Dialect(
        "Spark SQL",
        quotes="``",
        double="CAST({0} AS DOUBLE)",
        parse="TRY_CAST({0} AS DOUBLE)",
        key="UPPER(TRIM(CAST({0} AS STRING)))",
        is_nan="ISNAN({0})",
        is_text="CAST({0} AS STRING) NOT RLIKE " + _NUMBER,
        active=_CONTROL + r"\\'$",
        never_in_names=r"\x00|\$\{",
        longest_name=255,
    ),
    "duckdb": Dialect(
        "DuckDB",
        double="CAST({0} AS DOUBLE)",
        parse="TRY_CAST({0} AS DOUBLE)",
        key="UPPER(TRIM(CAST({0} AS VARCHAR)))",
        is_nan="ISNAN({0})",
        is_text="NOT REGEXP_MATCHES(CAST({0} AS VARCHAR), " + _NUMBER + ")",
        hides_twins=True,
        active=_CONTROL,
        longest_name=1000,
    ),
    "sqlite": Dialect(
        "SQLite",
        # In double quotes, a misspelt column would be taken for text and scored as 0.
        quotes="``",
        double="CAST({0} AS REAL)",
        key="UPPER(TRIM({0}))",
        is_blank="TRIM({0}) = ''",
        is_text="CAST({0} AS NUMERIC) <> {0}",
        hides_twins=True,
        active=_CONTROL,
        character="CHAR({0})",
        longest_name=1000,
    ),
    "mysql": Dialect(
        "MySQL",
        quotes="``",
        double="CAST({0} AS DOUBLE)",
        # The usual collations take "é" for "e", so keys are compared as bytes.
        key="CAST(UPPER(TRIM(CONVERT({0} USING utf8mb4))) AS BINARY)",
        is_blank="TRIM({0}) = ''",
        is_text="CONVERT({0} USING utf8mb4) NOT REGEXP " + _NUMBER,
        prefix="_utf8mb4",
        # Whether a backslash escapes, and whether || joins or means OR, depends on the server's sql_mode.
        active=_CONTROL + r"\\",
        character="CHAR({0} USING utf8mb4)",
        join=None,
        never_in_names=r"[\x00\U00010000-\U0010ffff]",
        longest_name=64,
    ),
    "bigquery": Dialect(
        "BigQuery",
        quotes="``",
        double="CAST({0} AS FLOAT64)",
        parse="SAFE_CAST({0} AS FLOAT64)",
        key="UPPER(TRIM(CAST({0} AS STRING)))",
        is_nan="IS_NAN({0})",
        # A doubled quote would be two strings side by side.
        active=_CONTROL + r"\\'",
        never_in_names=r'[\x00-\x1f!"$()*,./;?@\[\\\]^`{}~]',
        longest_name=300,
    ),
    "snowflake": Dialect(
        "Snowflake",
        double="CAST({0} AS DOUBLE)",
        parse="TRY_TO_DOUBLE(TRIM({0}))",
        key="UPPER(TRIM(CAST({0} AS VARCHAR)))",
        is_nan="{0} = CAST('NaN' AS DOUBLE)",
        # Snowflake's clients substitute variables after & and <%.
        active=_CONTROL + r"\\&%",
        longest_name=255,
        # A literal may be read as a NUMBER, which has at most 37 decimals.
        exponents=-1,
    ),
    "hive": Dialect(
        "Hive",
        quotes="``",
        double="CAST({0} AS DOUBLE)",
        parse="CAST({0} AS DOUBLE)",
        key="UPPER(TRIM(CAST({0} AS STRING)))",
        is_nan="CAST({0} AS STRING) = 'NaN'",
        is_text="CAST({0} AS STRING) NOT RLIKE " + _NUMBER,
        # The clients end a statement at any semicolon.
        active=_CONTROL + r"\\'$;",
        join=None,
        never_in_names=r"[\x00-\x1f.:;]|\$\{",
        # Hive's manual promises no literals with an exponent.
        exponents=-1,
    ),
}

_ALIASES = {
    "ansisql": "ansi",
    "standard": "ansi",
    "postgres": "postgresql",
    "pg": "postgresql",
    "mssql": "sqlserver",
    "tsql": "sqlserver",
    "sparksql": "spark",
    "pyspark": "spark",
    "databricks": "spark",
    "sqlite3": "sqlite",
    "mariadb": "mysql",
    "googlesql": "bigquery",
    "hiveql": "hive",
}


def dialect_name(name: str) -> str | None:
    """The key in `DIALECTS` for a name as people write it, such as "SQL Server" or "postgres"."""
    plain = re.sub(r"[\s_-]", "", str(name)).lower()
    return plain if plain in DIALECTS else _ALIASES.get(plain)


def dialect_of(name: str) -> Dialect:
    if (known := dialect_name(name)) is None:
        raise ScorecalError(f'There is no SQL dialect "{name}".{suggestion(str(name), DIALECTS)}')
    return DIALECTS[known]
