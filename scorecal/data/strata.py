"""Strata: everything about a row except its scores, packed in one number."""

import calendar
from dataclasses import dataclass, replace
from datetime import date
from enum import IntEnum
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorecal.core.arrays import Integers, Mask

UNDATED = 0
UNKNOWN_AGE = 1023


class RowStatus(IntEnum):
    """Whether a row is calibrated on and, if not, why. Of several reasons, the highest holds."""

    USED = 0
    NO_OUTCOME = 1
    IMMATURE = 2
    EXCLUDED = 3
    EXCLUDED_IMMATURE = 4
    DECLARED_UNKNOWN = 5
    CLOSED = 6
    PROBATION = 7
    IN_DEFAULT = 8
    AFTER_AS_OF = 9
    UNDATED = 10
    ZERO_WEIGHT = 11
    FILTERED = 12


# The bits of each part of a key, from the least significant: sorting by key sorts by month first.
_BITS = {
    "open": 1,
    "filtered": 1,
    "unmatched": 1,
    "same_day": 1,
    "exclusion": 5,
    "left": 1,
    "age": 10,
    "bad": 1,
    "late": 1,
}
_BITS |= {"late_by": 6, "status": 4, "test": 1, "segment": 10, "month": 17}
_SHIFTS = dict(zip(_BITS, accumulate(_BITS.values(), initial=0), strict=False))


def month_number(days: NDArray[np.datetime64]) -> Integers:
    """Months since January of year 0, so that `// 12` is the year."""
    return days.astype("datetime64[M]").astype(np.int64) + 1970 * 12


def month_of(day: date) -> int:
    return day.year * 12 + day.month - 1


def month_end(month: int) -> date:
    year, number = min(month // 12, date.max.year), month % 12 + 1
    return date(year, number, calendar.monthrange(year, number)[1])


def month_text(month: int) -> str:
    return f"{month // 12:04d}-{month % 12 + 1:02d}"


def month_from_text(text: str) -> int:
    return int(text[:4]) * 12 + int(text[5:7]) - 1


def pack(**parts: Any) -> Integers:
    """The keys of rows, from arrays named as the fields of `Strata`. A part that is not given is 0."""
    (name, first), *others = parts.items()
    key = np.left_shift(first, _SHIFTS[name], dtype=np.int64)
    for name, part in others:
        if part.itemsize > 1 or part.any():
            key |= np.left_shift(part, _SHIFTS[name], dtype=np.int64)
    return key


def joined(one: Integers, other: Integers) -> Integers:
    """Keys that each hold some parts of a stratum, put together. Of their two statuses, the higher holds."""
    status = (1 << _BITS["status"]) - 1 << _SHIFTS["status"]
    return (one | other) & ~status | np.maximum(one & status, other & status)


@dataclass(frozen=True, eq=False)
class Strata:
    """One entry per stratum.

    `bad` marks a default within the horizon, `late` one after it, and `same_day` one on the row's own date.
    `left` marks an exit in good standing within the horizon. `age` is in calendar months, at default or at
    that exit. `exclusion` numbers the excluded period from 1. `filtered` marks rows outside the data's `where`,
    and `unmatched` those that a joined file has no row for. `open` marks the live book. `late_by` is the half months
    from the end of the horizon to a late default that is dated at a month's end.
    """

    month: Integers
    segment: Integers
    test: Mask
    status: Integers
    late: Mask
    late_by: Integers
    bad: Mask
    age: Integers
    left: Mask
    exclusion: Integers
    same_day: Mask
    filtered: Mask
    unmatched: Mask
    open: Mask

    @classmethod
    def of(cls, keys: Integers) -> "Strata":
        parts: dict[str, Any] = {
            name: keys >> _SHIFTS[name] & (1 << bits) - 1 for name, bits in _BITS.items()
        }
        return cls(**{name: part.astype(bool) if _BITS[name] == 1 else part for name, part in parts.items()})

    def __len__(self) -> int:
        return len(self.month)

    @property
    def keys(self) -> Integers:
        return pack(**vars(self))

    def repeated(self, times: int) -> "Strata":
        return Strata(*(np.repeat(column, times) for column in vars(self).values()))

    def has(self, *statuses: RowStatus) -> Mask:
        return np.isin(self.status, statuses)

    @property
    def used(self) -> Mask:
        return self.status == RowStatus.USED

    @property
    def excluded(self) -> Mask:
        return self.has(RowStatus.EXCLUDED, RowStatus.EXCLUDED_IMMATURE)

    @property
    def live(self) -> Mask:
        """The rows that have a score but no outcome yet, and so show today's population."""
        return (self.status == RowStatus.IMMATURE) | (self.status == RowStatus.NO_OUTCOME)

    @property
    def scored(self) -> Mask:
        """The accounts that were in good standing on their own date, whatever is known of them since."""
        return self.status < RowStatus.DECLARED_UNKNOWN

    @property
    def dated(self) -> Mask:
        return self.month != UNDATED

    @property
    def timed(self) -> Mask:
        """The defaults whose month is known, in data that have dates of default."""
        return self.bad & (self.age != UNKNOWN_AGE)

    def settled(self, *, snapshots: bool) -> "Strata":
        """With the statuses that other parts imply. A snapshot taken on the day of default is in default."""
        status, within = self.status.copy(), self.exclusion > 0
        status[within & self.used] = RowStatus.EXCLUDED
        status[within & self.has(RowStatus.IMMATURE)] = RowStatus.EXCLUDED_IMMATURE
        status[self.same_day & self.scored & snapshots] = RowStatus.IN_DEFAULT
        status[self.filtered] = RowStatus.FILTERED
        return replace(self, status=status)

    def without_exclusions(self) -> "Strata":
        """The strata as they would be if no period were excluded."""
        status = self.status.copy()
        status[self.has(RowStatus.EXCLUDED)] = RowStatus.USED
        status[self.has(RowStatus.EXCLUDED_IMMATURE)] = RowStatus.IMMATURE
        return replace(self, status=status, exclusion=np.zeros_like(self.exclusion))
