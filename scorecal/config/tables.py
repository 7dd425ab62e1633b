"""Master scales and yearly default rates in users' small tables."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from scorecal.core.errors import ScorecalError
from scorecal.core.labels import label_key
from scorecal.core.resources import TEMPLATES
from scorecal.core.scales import MasterScale
from scorecal.io import writers
from scorecal.io.atomic import atomic
from scorecal.io.chunk import Field
from scorecal.io.source import open_source

# A master scale as users give it.
Grades: TypeAlias = MasterScale | Mapping[str, float] | Mapping[int, float] | str | Path | pd.DataFrame

_MOST_ROWS = 1000
# The apostrophe that keeps a saved grade such as +B from running as a formula.
_ESCAPE = re.compile(r"^'(?=[=+\-@＝＋－＠])")


def read_pairs(data: str | Path | pd.DataFrame, label: str, number: str) -> list[tuple[str, float]]:
    """The rows of a table with a column of labels and a column of numbers."""
    labels, numbers = Field(label, "label"), Field(number, "number")
    source = open_source(data)
    pairs: list[tuple[str, float]] = []
    for chunk in source.chunks([labels, numbers]):
        if len(pairs) + chunk.size > _MOST_ROWS:
            raise ScorecalError(f"{source.name} has more than {_MOST_ROWS:,} rows. Is it the right file?")
        for row, value in enumerate(chunk.numbers[numbers].tolist()):
            if value != value:
                raise ScorecalError(f'{chunk.place(row)}, column "{number}": the cell is empty. Fill it in.')
            pairs.append((chunk.labels[labels].values[chunk.labels[labels].codes[row]], value))
    return pairs


def master_scale(grades: Grades | None = None) -> MasterScale:
    """Read a master scale.

    Args:
        grades: A mapping of grade to upper PD, or a file or frame with the columns `grade` and `upper_pd`,
            and perhaps `pd`, whose rows may run in either direction. None gives the shipped scale.

    Returns:
        The master scale.

    Raises:
        ScorecalError: The table cannot be read, or its upper PDs do not rise to 1.

    Examples:
        >>> import scorecal as sc
        >>> sc.master_scale({"A": 0.001, "B": 0.01, "C": 1}).grade(0.005)
        'B'
    """
    if isinstance(grades, MasterScale):
        return grades
    if isinstance(grades, Mapping):
        return MasterScale.of(grades)
    data = TEMPLATES / "master_scale.csv" if grades is None else grades
    pairs = [(_ESCAPE.sub("", name), upper) for name, upper in read_pairs(data, "grade", "upper_pd")]
    pds = _grade_pds(data, len(pairs))
    order = slice(None, None, 1 if pairs[0][1] <= pairs[-1][1] else -1)
    return MasterScale.of(pairs[order], pds and pds[order])


def _grade_pds(data: str | Path | pd.DataFrame, rows: int) -> list[float | None] | None:
    """A scale's column `pd`, if it has one. What cannot be read is None, and stops only those who assign it."""
    fields = [Field("grade", "label"), Field("upper_pd", "number"), column := Field("pd", "number")]
    source = open_source(data)
    if column.name not in map(label_key, next(source.readers(["grade", "upper_pd"])).header):
        return None
    try:
        cells = [cell for chunk in source.chunks(fields) for cell in chunk.numbers[column].tolist()]
    except ScorecalError:
        return [None] * rows
    return [None if cell != cell else cell for cell in cells]


def save_scale(scale: MasterScale, path: Path) -> None:
    """Write the file that `master_scale` reads."""
    ending, table = path.suffix.lower(), scale.table()
    if ending not in (".csv", ".xlsx"):
        raise ScorecalError(f'"{path}" cannot hold a master scale. Name a file that ends in .csv or .xlsx.')
    names, numbers = pa.array(scale.names), [pa.array(table[name]) for name in table.columns[1:]]
    with atomic(path) as scratch, scratch.open("wb") as file:
        if ending == ".xlsx":
            writers.write_sheet(file, path.name, list(table), [[names, *numbers]])
        else:
            # Excel reads UTF-8 only after a byte-order mark.
            style = writers.TextStyle(encoding="utf-8" if "".join(scale.names).isascii() else "utf-8-sig")
            writers.write_text(file, path.name, list(table), [[writers.no_formulas(names), *numbers]], style)
