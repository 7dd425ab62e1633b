"""A calibration as SQL: one expression for the PD, or a query that adds every card's figures."""

from collections.abc import Sequence

from scorecal.core.rule import Rule
from scorecal.core.segments import SegmentedRule
from scorecal.exporting.branches import Writer
from scorecal.exporting.card import Deployment
from scorecal.exporting.dialects import DIALECTS, dialect_name, dialect_of
from scorecal.exporting.language import Choice, Dialect, Value, comment_text
from scorecal.exporting.program import Program, segmented_log_odds, write

# Stands for a line break until the end, so that indenting never touches one inside a quoted name.
_BREAK = "\0"


class _Query(Program):
    """SQL has no variables, so a number is written out wherever it is used. Each stage is one SELECT."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.stages: list[list[str]] = [[]]
        self.heading = ""
        self.added: list[str] = []

    def column(self, name: str) -> str:
        return f"s.{self.dialect.name(name)}"

    def let(self, value: Value) -> str:
        return self.dialect.double.format(_expression(value))

    def add(self, name: str, value: Value, labels: Sequence[str] = ()) -> None:
        self.added.append(self.dialect.name(name))
        self.stages[-1].append(f"{self.heading}{_expression(value)} AS {self.dialect.name(name)}")
        self.heading = ""

    def begin(self, title: str, *, new_stage: bool = False) -> None:
        self.heading = f"-- {comment_text(title)}{_BREAK}"
        if new_stage:
            self.stages.append([])


def pd_sql(rule: Rule | SegmentedRule, column: str, dialect: str = "ansi", segment: str = "") -> str:
    """One expression for the PD of `column`, equal to `predict`. It is NULL where `predict` would refuse."""
    language = dialect_of(dialect)
    query, name = _Query(language), language.name(column)
    if isinstance(rule, SegmentedRule):
        log_odds = segmented_log_odds(query, rule, name, language.name(segment))
    else:
        log_odds = Writer(rule, name, language).log_odds()
    if language is DIALECTS["ansi"]:
        # MySQL, Hive and others read a name in double quotes as text, and would give every row one PD.
        # MySQL has no cast to VARCHAR, and stops here. An engine that has one gives NULL.
        is_text = f"CAST({name} AS VARCHAR(4000)) = {language.text(column)}"
        log_odds = Choice([(is_text, language.null)], log_odds)
    return f"({language.logistic.format(query.let(log_odds))})".replace(_BREAK, "\n")


def select_sql(deployment: Deployment, dialect: str = "ansi") -> str:
    """A query on the table `scores` that keeps its rows and columns, and adds those of `apply`."""
    query = _Query(dialect_of(dialect))
    notes = write(query, deployment)
    notes.append(
        "Put the name of your table after the last FROM, and check the results against test-cases.csv."
    )
    sql = "scores"
    for columns in query.stages:
        source = sql if sql == "scores" else f"({_BREAK}{_indented(sql)}{_BREAK})"
        sql = _BREAK.join(["SELECT", _indented(f",{_BREAK}".join(["s.*", *columns])), f"FROM {source} s"])
        if source == "scores" and len(query.stages) > 1 and query.dialect.hides_twins:
            sql += _without_old_columns(query.added)
    return "".join(f"-- {comment_text(note)}\n" for note in notes) + sql.replace(_BREAK, "\n") + "\n"


def _without_old_columns(added: list[str]) -> str:
    """A later stage would read an old column in place of the new one of its name. This makes that name ambiguous."""
    columns = ", ".join(f"1 AS {name}" for name in added)
    tests = " AND ".join(f"{name} = 1" for name in added)
    comment = (
        "-- Stops the query if the table has one of the added columns already. Drop or rename that column."
    )
    return _BREAK.join(["", comment, f"CROSS JOIN (SELECT {columns}) added", f"WHERE {tests}"])


def files(deployment: Deployment, dialect: str) -> dict[str, bytes]:
    return {
        f"scorecal-{dialect_name(dialect)}.sql": dialect_of(dialect).file(select_sql(deployment, dialect))
    }


def _expression(value: Value) -> str:
    if isinstance(value, str):
        return value
    rows = [f"WHEN {condition} THEN {_expression(result)}" for condition, result in value.branches]
    rows += [f"ELSE {_expression(value.otherwise)}"] if value.otherwise else []
    return _BREAK.join(["CASE", *map(_indented, rows), "END"])


def _indented(text: str) -> str:
    return "  " + text.replace(_BREAK, _BREAK + "  ")
