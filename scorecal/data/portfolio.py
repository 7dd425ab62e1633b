"""What a pass over the data is asked for, and what it leaves: each card's cells and little else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scorecal.config.data import DataSettings
from scorecal.config.use import covered
from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.labels import Labels
from scorecal.core.score import ScoreType
from scorecal.data.cells import Cells
from scorecal.data.inputs import Inputs
from scorecal.data.pairs import Pair
from scorecal.data.panel import Panel
from scorecal.data.row_status import column_place
from scorecal.data.selection import Dropped
from scorecal.data.undeclared import UndeclaredColumns
from scorecal.io.chunk import Chunk, Field

_ADVICE = (
    "Correct or empty the cell, or declare it on its card as a code, with  special = [{cell}]. If the column holds "
    "grades or bands, list them all under the card's  grades,  best first."
)


@dataclass(frozen=True)
class ScoreColumn:
    """Where a card finds its scores, and which rows are its own.

    `use` names the cards, this one among them, that take each row in order of preference. `since` is the first
    month whose scores are all of today's version.
    """

    name: str
    type: ScoreType
    where: Mapping[str, list[str]] = field(default_factory=dict)
    by: str | None = None
    replaces: str | None = None
    use: tuple[str, ...] = ()
    since: int | None = None
    inputs: tuple[str, ...] = ()

    @property
    def field(self) -> Field:
        if self.type.grades:
            return Field(self.name, "label")
        return Field(
            self.name, "number", percent=self.type.kind == "percent", codes=self.type.words, advice=_ADVICE
        )

    @property
    def where_fields(self) -> list[Field]:
        return [Field(name, "label") for name in self.where]

    @property
    def by_fields(self) -> list[Field]:
        return [Field(self.by, "label")] if self.by else []

    def covers(self, chunk: Chunk) -> Mask:
        return covered(self.where, lambda name: chunk.labels[Field(name, "label")], chunk.size)

    def scores(self, chunk: Chunk, rows: Integers | slice) -> Floats:
        if not self.type.grades:
            return chunk.numbers[self.field][rows]
        labels, place = chunk.labels[self.field], column_place(chunk, self.field)
        own = labels.take(rows)
        return self.type.encode_grades(own, lambda row: place(int(np.arange(chunk.size)[rows][row])))


@dataclass(frozen=True, eq=False)
class SharedDefaults:
    """The used defaults with every card's score side by side, from which the cards' overlap follows.

    A default outside a card's `where` has an infinite score there, and no entry in its `segments`.
    `weight` and `squares` are per entry.
    """

    scores: dict[str, Floats]
    segments: dict[str, Labels]
    weight: Floats
    squares: Floats
    obligor: Integers | None


@dataclass(frozen=True, eq=False)
class Unscored:
    """The rows that are left out of a card's cells because it, or a card before it in `use`, scored nobody then.

    Months before its `since` are such months too. `count` and `weight` are the rows' sums by stratum.
    """

    months: list[int]
    rows: int
    defaults: int
    count: Floats
    weight: Floats


@dataclass(frozen=True, eq=False)
class Joined:
    """A joined file's rows, and those that no row of the data has the key of. It has `defaults` if it gives them."""

    name: str
    paths: list[Path]
    fingerprints: list[dict[str, Any]]
    rows: int
    unmatched_rows: int
    defaults: int | None
    unmatched_defaults: int | None


@dataclass(frozen=True, eq=False)
class Portfolio:
    """The data of a run, reduced to cells.

    `segments` has, for each column of segments, the label of each `Strata.segment`.
    `everything` is all rows, with a score of 1 where some card covers them and 0 where none does.

    Its tables count rows. Under sampling weights, it has their sums as "population".

    `snapshots` says that the same accounts recur at a regular interval. `panel` is there with `arrears`.
    `accounts` is a sketch of the ids of undated rows, and `undeclared` a sample of columns that the config leaves out.
    `pairs` has, by challenger, the rows that it shares with the card that it would replace.
    `development` has, by card, the development sample that was read from a file of its own.
    `dropped` are the mature rows that the data's `where` leaves out.
    """

    name: str
    settings: DataSettings
    paths: list[Path]
    fingerprints: list[dict[str, Any]]
    segments: dict[str, Labels]
    everything: Cells
    cards: dict[str, Cells]
    rounding: dict[str, float]
    shared_defaults: SharedDefaults | None
    snapshots: bool
    panel: Panel | None
    outcome_labels: list[str]
    accounts: str | None
    pairs: dict[str, Pair]
    unscored: dict[str, Unscored] = field(default_factory=dict)
    dropped: list[Dropped] = field(default_factory=list)
    joins: list[Joined] = field(default_factory=list)
    undeclared: UndeclaredColumns | None = None
    skipped_notes: int = 0
    inputs: Inputs | None = None
    development: dict[str, "Portfolio"] = field(default_factory=dict)

    @property
    def all_paths(self) -> list[Path]:
        """Every file that was read."""
        joined = [path for join in self.joins for path in join.paths]
        return [
            *self.paths,
            *joined,
            *(path for sample in self.development.values() for path in sample.paths),
        ]
