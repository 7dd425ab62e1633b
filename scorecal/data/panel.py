"""Monthly panels: each snapshot's outcome, from the arrears that its account shows in the months after it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from scorecal.config.data import DataSettings
from scorecal.core.arrays import Integers, Mask
from scorecal.core.errors import ScorecalError, label_listing, listing
from scorecal.core.labels import label_key, word_code
from scorecal.core.outcomes import as_list
from scorecal.data.accounts import NEVER, Accounts, day_numbers
from scorecal.data.roles.outcome import reads_as_default
from scorecal.data.row_status import last_days
from scorecal.data.strata import RowStatus, month_end, month_number, month_of, month_text, pack
from scorecal.io.chunk import Chunk, Field

# A month is lost when it lacks over this share of the open accounts, and at least so many.
_LOST_SHARE = 0.5
_FEWEST_ACCOUNTS = 20
# A month later than any other.
_NEVER = 1 << 30
# The words of a flag that stands in for arrears.
FLAG_WORDS = {"true": 1, "y": 1, "yes": 1, "false": 0, "n": 0, "no": 0}
# The labels of a column that are searched for one that reads like a default.
_MOST_LABELS = 300
_ADVICE = (
    "If it means a write-off, a closed account or good standing, list it in arrears under default_value, closed_value "
    "or good_value, as in  default_value = [{cell}]. For named buckets, list them all and leave out default_at."
)
# The bits of a row's standing.
_BLANK, _REACHED, _CLOSED, _IDLE, _LIKE_DEFAULT = (np.uint8(1 << bit) for bit in range(5))


@dataclass(frozen=True)
class Panel:
    """What a panel holds up to its last month. `gaps` are months missing between an account's snapshots.

    `blanks` are snapshots without arrears, and `cures` the times that an account served its whole probation.
    Each of `lost` is a month that lacks most accounts, the number missing, and the number that were open.
    `defaulted` accounts were ever in default. `idle` snapshots are open, but have no exposure from then on.
    `written_off` is a declared column, a label of it that reads like a default, and the other accounts that end so.
    """

    accounts: int
    first: int
    last: int
    snapshots: int
    gaps: int
    accounts_with_gaps: int
    blanks: int
    cures: int
    lost: list[tuple[int, int, int]]
    defaulted: int
    idle: int = 0
    written_off: tuple[str, str, int] | None = None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Row i has the outcome `keys[code[i]]`, which holds those parts of a stratum's key that arrears settle."""

    code: Integers
    keys: Integers


class ArrearsColumn:
    """Gathers each row's standing, at 1 byte a row, and any date of default."""

    def __init__(self, settings: DataSettings, source: str, roles: Mapping[str, Field]) -> None:
        assert settings.arrears and settings.as_of and settings.horizon_months
        rule, self._as_of, self._horizon = settings.arrears, settings.as_of, settings.horizon_months
        self._rule, self._settings, self._source, self._roles = rule, settings, source, roles
        words = [*(FLAG_WORDS if rule.default_at == 1 else ()), *([] if rule.status_column else rule.labels)]
        self._number = (
            Field(rule.column, "number", codes=tuple(words), advice=_ADVICE) if rule.default_at else None
        )
        self._status = Field(rule.status_column or rule.column, "label") if rule.labels else None
        self.fields = [field for field in (self._number, self._status) if field]
        self._marks: list[NDArray[np.uint8]] = []
        self._defaulted_on: list[Integers] = []
        self._labels: Counter[str] = Counter()
        self._like_defaults: Counter[tuple[str, str]] = Counter()
        self._highest = 0.0

    def add(self, chunk: Chunk, kept: Mask | None) -> None:
        rule, marks = self._rule, np.zeros(chunk.size, dtype=np.uint8)
        if self._number and rule.default_at:
            arrears = chunk.numbers[self._number]
            for position, word in enumerate(self._number.codes):
                arrears = np.where(arrears == word_code(position), FLAG_WORDS.get(word, 0), arrears)
            marks |= (arrears >= rule.default_at) * _REACHED | np.isnan(arrears) * _BLANK
            self._highest = float(np.fmax.reduce(arrears, initial=self._highest))
        if self._status:
            labels = chunk.labels[self._status]
            if rule.status_column or not self._number:
                self._labels += labels.counts()
            if not self._number:
                marks |= labels.is_among([""]) * _BLANK
            if not rule.status_column:  # A label may look like a number, such as 9 for a closed account.
                marks[labels.is_among(rule.labels)] = 0
            marks |= (
                labels.is_among(rule.default_value) * _REACHED | labels.is_among(rule.closed_value) * _CLOSED
            )
            marks[marks > _BLANK] &= ~_BLANK
        for field, labels in chunk.labels.items():
            if field != self._status and (
                words := list(filter(reads_as_default, labels.values[:_MOST_LABELS]))
            ):
                self._like_defaults.update({(field.name, word): labels.counts()[word] for word in words})
                marks |= labels.is_among(words) * _LIKE_DEFAULT
        if exposure := self._roles.get("exposure"):
            marks |= ((chunk.numbers[exposure] == 0) & (True if kept is None else kept)) * _IDLE
        if dates := self._roles.get("default_date"):
            self._defaulted_on.append(day_numbers(last_days(chunk, dates, self._roles["date"]), NEVER))
        self._marks.append(marks)

    def outcomes(self, accounts: Accounts | None) -> tuple[Outcomes, Panel]:
        """Each snapshot's outcome. `accounts` is None where no id repeats."""
        if accounts is None:
            raise ScorecalError(
                f"{self._source}, column {listing(as_list(self._settings.id))}: no id occurs twice, so no account can "
                "be followed from month to month. With arrears, id names the account, and the data hold all months. "
                "For one row a loan with its worst arrears, give default and default_at in place of arrears."
            )
        self._check_labels()
        marks, months = np.concatenate(self._marks), self._known_months(accounts)
        reached, dated = marks & _REACHED > 0, self._default_months(accounts, max(months))
        if not (reached.any() or dated is not None):
            raise ScorecalError(f'{self._source}, column "{self._rule.column}": {self._no_default()}')
        if dated is not None:
            for month, rows in months.items():
                reached[rows] |= dated[rows] <= month
        closed = (marks & _CLOSED > 0) & ~reached
        running = {month: rows[~closed[rows]] for month, rows in months.items()} if closed.any() else months
        history = _History(accounts, running, reached, self._rule.probation_months)
        outcomes = history.outcomes(self._horizon, dated, closed)

        def count(rows: Mask) -> int:
            return sum(int(rows[own].sum()) for own in running.values())

        panel = history.summary(count(marks & _BLANK > 0))
        if (idle := (marks & _IDLE > 0) & ~reached).any():
            panel = replace(
                panel, idle=count(accounts.least_from_then_on((idle | closed).astype(np.int32)) > 0)
            )
        if self._like_defaults:
            [((column, label), _)] = self._like_defaults.most_common(1)
            panel = replace(panel, written_off=(column, label, history.ending_in(marks & _LIKE_DEFAULT > 0)))
        return outcomes, panel

    def _check_labels(self) -> None:
        """As with any outcome, one label may be left out as the good one, unless good ones are listed."""
        rule, listed = self._rule, {"", *map(label_key, self._rule.labels)}
        others = {label_key(label): label for label in self._labels if label_key(label) not in listed}
        if len(others) > (0 if rule.good_value else 1):
            raise ScorecalError(
                f'{self._source}, column "{rule.status_column or rule.column}": the meaning of '
                f"{label_listing(set(others.values()))} is not declared. List each in arrears, under default_value, "
                "closed_value or good_value."
            )

    def _no_default(self) -> str:
        if self._rule.default_at is None:
            return f"no row is {listing(self._rule.default_value)}. The labels are {label_listing(set(self._labels))}."
        return (
            f"no row reaches default_at = {self._rule.default_at:g}; the highest is {self._highest:g}. Give default_at "
            "in the column's own unit, such as 90 for days or 3 for months, and check that the extract keeps accounts "
            "until they default."
        )

    def _default_months(self, accounts: Accounts, last: int) -> Integers | None:
        """For each row, the month of the first default that it or a later row dates, up to the `last`."""
        if not self._defaulted_on:
            return None
        days = accounts.least_from_then_on(np.concatenate(self._defaulted_on))
        months, dated = np.full(len(days), _NEVER, dtype=np.int32), days != NEVER
        months[dated] = month_number(days[dated].astype("datetime64[D]"))
        return np.where(months <= last, months, _NEVER)

    def _known_months(self, accounts: Accounts) -> dict[int, Integers]:
        """The rows of each month whose snapshots were all taken by the as-of date."""
        assert accounts.day is not None
        limit = np.datetime64(self._as_of, "D").astype(int)
        months = {month: rows for month, rows in accounts.periods("M") if accounts.day[rows].max() <= limit}
        where = f'{self._source}, column "{self._settings.date}"'
        if len(months) < 2:
            raise ScorecalError(
                f"{where}: there are not two months of snapshots by the as-of date, {self._as_of}. "
                "Give the files of all months, and check as_of."
            )
        tomorrow, last = self._as_of + timedelta(days=1), max(months)
        if last < month_of(tomorrow) - 1:
            raise ScorecalError(
                f"{where}: the latest snapshot by the as-of date, {self._as_of}, is of {month_text(last)}. "
                f"Add the later months, or give  as_of = {month_end(last)}."
            )
        return months


class _History:
    """Two walks through the months, each with one number for each account: no rows are sorted by account.

    Forwards, the latest month in default gives each row's standing. Backwards, the next one gives its outcome.
    """

    def __init__(
        self, accounts: Accounts, months: dict[int, Integers], reached: Mask, probation: int
    ) -> None:
        self._accounts, self._months, self._reached = accounts, months, reached
        self._first, self._last = min(months), max(months)
        size, span = len(accounts.hashes), self._last - self._first + 1
        self._probation = np.zeros(len(reached), dtype=bool)
        self._latest = np.full(size, -1, dtype=np.int32)
        self._has_gap = np.zeros(size, dtype=bool)
        self._cures = 0
        self._present = np.zeros(span, dtype=np.int64)
        change = np.zeros(span + 1, dtype=np.int64)
        defaulted = np.full(size, -_NEVER, dtype=np.int32)
        for month, rows in months.items():
            owner, now = accounts.number[rows], reached[rows]
            before, self._latest[owner] = self._latest[owner], month
            back = (before >= 0) & (before < month - 1)
            self._has_gap[owner[back]] = True
            change += np.bincount(before[back] + 1 - self._first, minlength=span + 1)
            change[month - self._first] -= back.sum()
            self._present[month - self._first] = len(rows)
            defaulted[owner[now]] = month
            served = defaulted[owner] + probation
            self._probation[rows] = month <= served
            self._cures += int(((before >= 0) & (before <= served) & (served < month)).sum())
        self._missing, self._has_defaulted = np.cumsum(change)[:-1], defaulted > -_NEVER

    def ending_in(self, marked: Mask) -> int:
        """The accounts that were never in default, and whose last row is marked though their first is not."""
        first, last = np.zeros((2, len(self._latest)), dtype=bool)
        for early, late in zip(reversed(self._months.values()), self._months.values(), strict=True):
            first[self._accounts.number[early]], last[self._accounts.number[late]] = (
                marked[early],
                marked[late],
            )
        return int((last & ~first & ~self._has_defaulted).sum())

    def summary(self, blanks: int) -> Panel:
        # In the last month, an account that is missing cannot be told from one that has left.
        missing = np.append(self._missing[:-1], (self._latest == list(self._months)[-2]).sum())
        accounts = self._present + missing
        lost = np.flatnonzero((missing > _LOST_SHARE * accounts) & (missing >= _FEWEST_ACCOUNTS))
        return Panel(
            accounts=int((self._latest >= 0).sum()),
            first=self._first,
            last=self._last,
            snapshots=int(self._present.sum()),
            gaps=int(self._missing.sum()),
            accounts_with_gaps=int(self._has_gap.sum()),
            blanks=blanks,
            cures=self._cures,
            defaulted=int(self._has_defaulted.sum()),
            lost=[(self._first + at, int(missing[at]), int(accounts[at])) for at in lost.tolist()],
        )

    def outcomes(self, horizon: int, dated: Integers | None, closed: Mask) -> Outcomes:
        """An outcome is a status, and then nothing, a default at some age, or an exit at some age.

        `dated` is the month of any default that a date gives, and `closed` rows are those after an exit.
        """
        ages = np.arange(horizon + 1)
        kinds = 1 + 2 * len(ages)
        unfollowed = np.where(self._accounts.named, RowStatus.AFTER_AS_OF, RowStatus.NO_OUTCOME)
        unfollowed[closed] = RowStatus.CLOSED
        code = unfollowed.astype(np.int16) * np.int16(kinds)
        coming = np.full(len(self._latest), _NEVER, dtype=np.int32)
        for month, rows in reversed(self._months.items()):
            owner, now = self._accounts.number[rows], self._reached[rows]
            coming[owner[now]] = month
            to_default, to_exit = coming[owner] - month, self._latest[owner] - month
            if dated is not None:
                to_default = np.minimum(to_default, np.maximum(dated[rows] - month, 0))
            left = to_exit < min(horizon, self._last - month)
            kind = np.where(to_default <= horizon, 1 + to_default, left * (1 + len(ages) + to_exit))
            young = RowStatus.IMMATURE if month + horizon > self._last else RowStatus.USED
            kind += young * kinds
            kind[self._probation[rows]] = RowStatus.PROBATION * kinds
            kind[now] = RowStatus.IN_DEFAULT * kinds + 1
            code[rows] = kind
        status, kind = np.divmod(np.arange(len(RowStatus) * kinds), kinds)
        bad, left = (kind >= 1) & (kind <= len(ages)), kind > len(ages)
        return Outcomes(
            code, pack(status=status, bad=bad, left=left, age=np.maximum(kind - 1, 0) % len(ages))
        )
