"""What every format provides: a header, and batches of cells that are not yet interpreted."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorecal.core.errors import ScorecalError
from scorecal.core.labels import label_key

BATCH_ROWS = 500_000


@dataclass(frozen=True)
class ReadOptions:
    """The settings of the same names under [data]. None means: as the file itself shows.

    `counts` says that each row counts many obligors, as when [data] has `count`.
    """

    encoding: str = "utf-8"
    sheet: str | int | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    separator: str | None = None
    date_format: str | None = None
    columns: Sequence[str] | None = None
    counts: bool = False


@dataclass(frozen=True)
class Wanted:
    """The names by which the header is found, and by column the words that are a score's codes."""

    names: Sequence[str] = ()
    codes: Mapping[str, Collection[str]] = field(default_factory=dict)

    def codes_of(self, column: str) -> set[str]:
        own = (codes for name, codes in self.codes.items() if label_key(name) == label_key(column))
        return {label_key(code) for codes in own for code in codes}

    @property
    def all_codes(self) -> set[str]:
        return {label_key(code) for codes in self.codes.values() for code in codes}


@dataclass(frozen=True)
class Batch:
    """Data rows, by column position. `done` is the share of the file read so far."""

    size: int
    columns: dict[int, pa.Array]
    place: Callable[[int], str]
    done: float


def numbered(name: str, start: int) -> Callable[[int], str]:
    """The places of the rows that follow `start` others."""
    return lambda row: f"{name}, row {start + row + 1}"


def among(place: Callable[[int], str], rows: NDArray[np.intp]) -> Callable[[int], str]:
    """The places of some of the rows."""
    return lambda row: place(int(rows[row]))


class Reader(Protocol):
    """One file or frame whose header has been found.

    `presumes_point` says that 1.234 can only be a decimal, as where commas separate the fields.
    `notes` has the row numbers of the notes that have been skipped.
    """

    name: str
    header: list[str]
    presumes_point: bool

    @property
    def notes(self) -> Collection[int]: ...

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        """The rows in batches, each with the columns at these positions."""

    def head(self, rows: int) -> Batch:
        """Every column of up to so many of the first rows, at little cost. A bad row is left out."""


def first_batch(reader: Reader, batches: Iterator[Batch]) -> Batch:
    empty = dict.fromkeys(range(len(reader.header)), pa.nulls(0, pa.string()))
    return next(batches, Batch(0, empty, numbered(reader.name, 0), 0))


class EmptyError(ScorecalError):
    """A file without a header or rows, by its name."""

    def __str__(self) -> str:
        return f"{self.args[0]} is empty. Export it again, with a header row and data."


class SettingError(ScorecalError):
    """A file that a setting would make readable: in the config or, before there is one, as an option of init.

    The message is `problem`, then the setting with its `value` as TOML, then `more`.
    """

    def __init__(self, problem: str, key: str, value: str, more: str = "") -> None:
        super().__init__(problem, key, value, more)

    def __str__(self) -> str:
        problem, key, value, more = self.args
        return f"{problem}  {key} = {value}  under [data]. {more}".strip()

    def as_option(self) -> str:
        problem, key, value, more = self.args
        value = value[1:-1].replace('"', "").replace(" ", "") if value.startswith("[") else value
        return f"{problem}  --{key.replace('_', '-')} {value}  after scorecal init. {more}".strip()


class CellError(Exception):
    """A fault in one row of a batch. The source adds the file, the row and the column."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def unreadable(name: str, kind: str, error: Exception | str) -> ScorecalError:
    return ScorecalError(
        f"{name} cannot be read as {kind} ({error}). "
        "Check that the file is complete and that its name has the right ending, or export it again."
    )
