"""Account ids: whether they repeat, how regularly, and how far they overlap with those of an earlier run."""

import base64
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from scorecal.core.arrays import Integers, Mask, run_starts
from scorecal.core.errors import ScorecalError, listing
from scorecal.data.cells import number_obligors
from scorecal.data.strata import month_number
from scorecal.io.chunk import Chunk, Field
from scorecal.io.ids import combined
from scorecal.io.totals import REPEATS

NO_DAY, NEVER = np.iinfo(np.int32).min, np.iinfo(np.int32).max
# Rows are snapshots when at least this share of them repeat an id, mostly after one and the same interval.
_REPEATING = 1 / 3
# The counters of a sketch of ids. Its error is about 1.6% of the ids, for two sets of one size.
_BUCKETS = 4096
# Rows count as new when at most this share of them was seen before, beyond the error of the estimate.
_MOST_SEEN = 0.05


@dataclass(frozen=True, eq=False)
class Accounts:
    """Row i belongs to account `number[i]`, whose id has the hash `hashes[number[i]]`.

    A row without an id is an account of its own, and is not `named`. `day` counts days from 1970.
    """

    number: Integers
    hashes: NDArray[np.uint64]
    named: Mask
    day: Integers | None
    _by_period: dict[str, list[tuple[int, Integers]]] = field(default_factory=dict, init=False)

    def periods(self, unit: str) -> list[tuple[int, Integers]]:
        """Each day ("D") or month ("M") from the first, as its month's number and its rows with an id."""
        if unit not in self._by_period:
            self._by_period[unit] = list(self._sorted(unit))
        return self._by_period[unit]

    def _sorted(self, unit: str) -> Iterator[tuple[int, Integers]]:
        assert self.day is not None
        usable = self.named & (self.day != NO_DAY)
        if not usable.any():
            return
        low = self.day.min(where=usable, initial=np.iinfo(np.int32).max)
        offset = np.where(usable, self.day, low - 1)
        offset -= low - 1
        found = np.flatnonzero(np.bincount(offset)[1:])
        periods, rank = np.unique(
            (found + low).astype("datetime64[D]").astype(f"datetime64[{unit}]"), False, True
        )
        # Few bits let the sort count instead of compare. Rank 0 gathers the rows that are of no use.
        ranks = np.zeros(found[-1] + 2, dtype=np.min_scalar_type(len(periods)))
        ranks[found + 1] = rank + 1
        period = ranks[offset]
        order = np.argsort(period, kind="stable")
        ends = np.cumsum(np.bincount(period))
        for month, start, end in zip(month_number(periods).tolist(), ends, ends[1:], strict=False):
            yield month, order[start:end]

    def among(self, chosen: Mask) -> "Accounts":
        return replace(self, named=self.named & chosen)

    def interval(self) -> int | None:
        """The months between an account's snapshots, or None if the rows are not snapshots."""
        if self.day is None:
            return None
        latest = np.full(len(self.hashes), -1, dtype=np.int32)
        months: list[int] = []
        steps: list[Integers] = []
        for month, rows in self.periods("D"):
            if month not in months[-1:]:
                months.append(month)
            owner = self.number[rows]
            before, latest[owner] = latest[owner], len(months) - 1
            steps.append(np.bincount(len(months) - 1 - before[before >= 0]))
        repeats = np.zeros(len(months) + 1)
        for counts in steps:
            repeats[: len(counts)] += counts
        if repeats.sum() < _REPEATING * self.named.sum() or 2 * repeats.max() <= repeats.sum():
            return None
        return months[-1] - months[-1 - int(repeats.argmax())] or 1

    def least_from_then_on(self, values: Integers) -> Integers:
        """For each row, the least of its own value and those of its account's later rows."""
        found, least = values.copy(), np.full(len(self.hashes), NEVER, dtype=values.dtype)
        for _, rows in reversed(self.periods("D")):
            np.minimum.at(least, self.number[rows], values[rows])
            found[rows] = least[self.number[rows]]
        return found


def day_numbers(dates: NDArray[np.datetime64], empty: int) -> Integers:
    return np.where(np.isnat(dates), empty, dates.view(np.int64)).astype(np.int32)


class IdColumn:
    """Gathers the ids and dates of all rows, at 12 bytes a row."""

    def __init__(self, id: Sequence[Field], date: Field | None) -> None:
        self._id, self._date = id, date
        self._ids: list[NDArray[np.uint64]] = []
        self._days: list[Integers] = []
        self._copies: list[Mask] = []

    def add(self, chunk: Chunk) -> NDArray[np.uint64]:
        """Returns the chunk's ids."""
        self._ids.append(combined([chunk.ids[column] for column in self._id]))
        if self._date:
            self._days.append(day_numbers(chunk.dates[self._date], NO_DAY))
        if REPEATS in chunk.numbers:
            self._copies.append((chunk.numbers[REPEATS] > 1) & (self._ids[-1] != 0))
        return self._ids[-1]

    def accounts(self) -> Accounts | None:
        """The account of every row. None if no id repeats."""
        ids, self._ids = np.concatenate(self._ids), []
        named = ids != 0
        if not (any(copies.any() for copies in self._copies) or _repeats(ids, named)):
            return None
        day, self._days = np.concatenate(self._days) if self._days else None, []
        return Accounts(*number_obligors(ids), named, day)

    def refuse_duplicates(
        self, accounts: Accounts, place: Callable[[list[int]], str], *, monthly: bool
    ) -> None:
        """Stop if an id stands twice on a day or, with `monthly`, in a month. `place` names rows."""
        if accounts.day is None:
            return
        copies = np.zeros(1, dtype=bool)
        if self._copies:
            copies = np.concatenate(self._copies) & accounts.named & (accounts.day != NO_DAY)
        twice, example = int(copies.sum()), [int(copies.argmax())]
        marker = np.zeros(len(accounts.hashes), dtype=np.intp)
        for _, rows in accounts.periods("M" if monthly else "D"):
            owner = accounts.number[rows]
            marker[owner] = rows
            again = rows[marker[owner] != rows]
            if len(again) and not twice:
                example = sorted([int(again[0]), int(marker[accounts.number[again[0]]])])
            twice += len(again)
        if twice:
            day = np.datetime64(int(accounts.day[example[0]]), "D")
            when = f"in {day.astype('datetime64[M]')}" if monthly else f"on {day}"
            raise ScorecalError(
                f"{place(example)}, column {listing([column.name for column in self._id])}: one id stands twice {when} "
                f"({twice:,} such repeats in all), so it would count double. Remove the duplicates or, if these are "
                'separate accounts of one obligor, use the account as id, or several columns:  id = ["bank", "loan"]. '
                "If the rows are of several kinds, such as two models, keep one with where under [data]."
            )


def _repeats(ids: NDArray[np.uint64], named: Mask) -> bool:
    """Whether any id occurs twice."""
    ordered = ids[named]
    ordered.sort()
    return len(run_starts(ordered)) < len(ordered)


def count_sketch(ids: NDArray[np.uint64]) -> str | None:
    """A count sketch (Charikar et al. 2002), which gives two sets' overlap but none of their ids. 0 is no id."""
    ids = ids[ids != 0]
    if not len(ids):
        return None
    counts = np.bincount((ids % np.uint64(2 * _BUCKETS)).astype(np.intp), minlength=2 * _BUCKETS)
    totals = np.append(counts[:_BUCKETS] - counts[_BUCKETS:], len(ids))
    return base64.b64encode(zlib.compress(totals.astype("<i4").tobytes())).decode()


def are_new(now: str | None, before: str | None) -> bool:
    """Whether the ids of one sketch are, nearly all, absent from the other. Without both, nothing shows it."""
    if not (now and before):
        return False
    ours, theirs = (
        np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4").astype(float) for text in (now, before)
    )
    # An id in both sets adds 1 to the product, and all other pairs cancel on average.
    seen, error = ours[:-1] @ theirs[:-1] / ours[-1], np.sqrt(theirs[-1] / ours[-1] / _BUCKETS)
    return bool(seen < min(_MOST_SEEN + 3 * error, 1 - 3 * error))
