"""A bounded random sample of those columns that the config does not name, but that could change the result."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scorecal.config.data import DataSettings
from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.labels import label_key
from scorecal.data.roles.accounts import is_owner, possible_ids
from scorecal.data.roles.dates import DateColumn, as_dates, possible_dates, start_dates
from scorecal.data.roles.others import find_ages, find_weight
from scorecal.data.roles.outcome import is_tally
from scorecal.data.row_status import Entries, Interpreter
from scorecal.io.chunk import Chunk
from scorecal.io.columns import as_text, distinct, plain
from scorecal.io.join import JoinedFile
from scorecal.io.reader import Batch, Reader, ReadOptions
from scorecal.io.survey import Profile

if TYPE_CHECKING:
    from scorecal.data.portfolio import ScoreColumn

HEAD_ROWS = 1_000
# Of the defaults, and again of the other rows.
MOST_ROWS = 20_000
_MOST_PER_ROLE = 3
_STATUS = r"status|state|stage|code|flag|class|estado|situa\w*|statut|stato|状态"


@dataclass(frozen=True, eq=False)
class UndeclaredColumns:
    """Some used rows, with the columns that could be a date, a weight, an id or the months on book.

    Each stands for `rows` of the data, or for `weight` by the declared weights, and holds `count` obligors itself.
    `days` are the declared dates, and `score` is the first card's.
    """

    dates: list[Profile]
    weights: list[Profile]
    ids: list[Profile]
    ages: list[Profile]
    bad: Mask
    rows: Floats
    weight: Floats
    count: Floats
    score: Floats
    days: NDArray[np.datetime64] | None

    @cached_property
    def start_dates(self) -> list[DateColumn]:
        """The likeliest dates. Only all the rows can show which vary, since a file may be sorted by them."""
        return start_dates([date for column in self.dates if (date := as_dates(column))])


class Sampler:
    """Draws the sample as the chunks go by.

    The first rows choose the columns. Every row then has its chance, so the order of a file does not matter.

    Defaults are drawn apart from the other rows, since they are few and say the most.
    """

    def __init__(
        self, settings: DataSettings, named: Iterable[str], *, joins: Sequence[JoinedFile] = ()
    ) -> None:
        """Start with the columns that the config has `named`."""
        self._joins = joins
        self._joined: dict[str, JoinedFile] = {}
        self._settings, self._named = settings, set(map(label_key, named))
        self._roles: list[list[Profile]] | None = None
        self._random = np.random.default_rng(0)
        self._seen = np.zeros(2)
        self._cells: dict[str, list[pa.Array]] = {}
        self._positions: dict[str, int] = {}
        self._parts: list[tuple[NDArray[Any], ...]] = []

    @property
    def is_wanted(self) -> bool:
        """Whether the config leaves any of the three roles open."""
        settings = self._settings
        return not (
            settings.date and (settings.weight or settings.arrears) and (settings.id or settings.count)
        )

    @property
    def names(self) -> list[str]:
        return list(self._cells)

    def positions(self, reader: Reader) -> list[int]:
        """Where the chosen columns are in the file that is read next. The first file chooses them."""
        options = self._settings.read_options
        if self._roles is None and self.is_wanted and (head := first_rows(reader, options)):
            for file in self._joins:
                known = {label_key(column.name) for column in head}
                added = [one for one in first_rows(file.reader, options) if label_key(one.name) not in known]
                self._joined |= {column.name: file for column in added}
                head += added
            self._choose(head)
        keys = list(map(label_key, reader.header))
        self._positions = {
            name: keys.index(label_key(name)) for name in self._cells if label_key(name) in keys
        }
        return list(self._positions.values())

    def _choose(self, head: list[Profile]) -> None:
        settings, keys = self._settings, [label_key(column.name) for column in head]
        free = [
            column
            for column, key in zip(head, keys, strict=True)
            if key and key not in self._named and keys.count(key) == 1 and _is_plain(column.cells)
        ]
        outcome = next((c for c in head if label_key(c.name) == label_key(settings.default)), None)
        dates = [] if settings.date else [date.column for date in possible_dates(free)]
        weights = [] if settings.weight or settings.arrears else _possible_weights(free, outcome, settings)
        ids = [] if settings.id or settings.count else possible_ids([c for c in free if c not in dates])
        # Without a date only a name can tell an id, and a column so named leaves no need to guess at others.
        # A bare "id" does, since it may only number the rows.
        owners = [column for column in ids if is_owner(column)]
        if not (settings.date or dates) or any(column.words != ["id"] for column in owners):
            ids = owners
        self._roles = [columns[:_MOST_PER_ROLE] for columns in (dates, weights, ids, find_ages(free))]
        self._cells = {column.name: [] for columns in self._roles for column in columns}

    def add(
        self, batch: Batch, chunk: Chunk, entries: Entries, interpreter: Interpreter, card: "ScoreColumn"
    ) -> None:
        if not self._cells:
            return
        strata, date = interpreter.met, interpreter.roles.get("date")
        size = len(entries.stratum)
        defaults = np.flatnonzero((strata.used & strata.bad).take(entries.stratum))
        self._seen += size, len(defaults)
        # A row is kept while its ticket is below the chance, which falls as more rows come.
        chance = self._chance()
        others = self._drawn(size, chance[0])
        others = others[(strata.used & ~strata.bad)[entries.stratum[others]]]
        picked = np.concatenate([others, defaults[self._drawn(len(defaults), chance[1])]])
        bad = np.arange(len(picked)) >= len(others)
        ticket = self._random.random(len(picked)) * chance[bad.astype(int)]
        rows = picked if isinstance(entries.row, slice) else entries.row[picked]
        count = entries.sums["count"][picked] if "count" in entries.sums else np.ones(len(picked))
        weight = entries.sums["weight"][picked] if "weight" in entries.sums else count
        score, covered = np.full(len(rows), np.nan), card.covers(chunk)[rows]
        score[covered] = card.scores(chunk, rows[covered])
        self._parts.append((ticket, bad, count, weight, chunk.dates[date][rows] if date else rows, score))
        for name, parts in self._cells.items():
            if name in self._joined:
                parts.append(self._joined[name].cells(name, rows))
            elif (at := self._positions.get(name)) is not None:
                parts.append(plain(batch.columns[at].take(rows)))
            else:
                parts.append(pa.nulls(len(rows)))

    def finish(self, share: float = 1.0) -> UndeclaredColumns | None:
        """The sample, or None if there is nothing to look at.

        `share` is the part of the data that was added, where an engine has drawn that already.
        """
        if not (self._roles and self._parts):
            return None
        ticket, bad, count, weight, days, score = (
            np.concatenate(part) for part in zip(*self._parts, strict=True)
        )
        chance = self._chance()[bad.astype(int)]
        kept = np.flatnonzero(ticket < chance)
        if bad[kept].all() or not bad[kept].any():
            return None
        cells = {name: joined(parts).take(kept) for name, parts in self._cells.items()}
        dates, weights, ids, ages = ([replace(c, cells=cells[c.name]) for c in role] for role in self._roles)
        rows, weight = ((part / chance / share)[kept] for part in (count, weight))
        return UndeclaredColumns(
            dates,
            weights,
            ids,
            ages,
            bad[kept],
            rows,
            weight,
            count[kept],
            score[kept],
            days[kept] if self._settings.date else None,
        )

    def _chance(self) -> Floats:
        return np.minimum(MOST_ROWS / np.maximum(self._seen, 1), 1.0)

    def _drawn(self, size: int, chance: float) -> Integers:
        """Each position with that chance, at a cost that grows only with the number drawn."""
        steps = self._random.geometric(chance, int(size * chance + 6 * (size * chance) ** 0.5) + 6)
        positions = np.cumsum(steps) - 1
        return positions[positions < size]


def first_rows(reader: Reader, options: ReadOptions) -> list[Profile]:
    first = reader.head(HEAD_ROWS)
    columns = first.columns.items() if first.size else ()
    return [
        Profile(reader.header[at].strip(), cells, options, reader.presumes_point) for at, cells in columns
    ]


def _is_plain(cells: pa.Array) -> bool:
    """A column that the run does not use must never stop it, whatever it holds."""
    with suppress(pa.ArrowException, ValueError, OverflowError):
        as_text(cells).validate(full=True)
        return cells.null_count < len(cells)
    return False


def joined(parts: list[pa.Array]) -> pa.Array:
    return pa.concat_arrays(parts if len({part.type for part in parts}) == 1 else list(map(as_text, parts)))


def _possible_weights(
    columns: list[Profile], outcome: Profile | None, settings: DataSettings
) -> list[Profile]:
    """By name, or because each outcome has one number in a file with so many defaults that it may be a sample."""
    found = [weight[0]] if (weight := find_weight(columns)) else []
    if settings.count:
        return found
    # Of many counts some are equal, so a column "account" in which none are is an id.
    tallies = (column for column in columns if is_tally(column) and column.numbers)
    found += [c for c in tallies if len(c.cells) < HEAD_ROWS / 2 or len(distinct(c.cells)[1]) < len(c.cells)]
    if outcome is None:
        return found
    codes, labels = distinct(outcome.cells)
    if len(labels) > 2 or np.bincount(codes).min() < 0.15 * len(codes):
        return found
    for column in columns:
        own, values = distinct(column.cells)
        follows = len(own) == len(codes) and len(values) == len(labels) == len(pd.unique(own * 2 + codes))
        follows = follows and not column.named(_STATUS)
        if follows and column not in found and column.numbers and (column.numbers.values > 0).all():
            found.append(column)
    return found
