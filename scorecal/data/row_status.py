"""What each row means: its cohort, segment and outcome, and whether that outcome is complete."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scorecal.config.data import DataSettings
from scorecal.core.arguments import Place, check_counts, check_defaults, check_weights
from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.errors import ScorecalError, label_listing, listing
from scorecal.core.labels import Labels, label_key
from scorecal.core.outcomes import BAD, UNKNOWN, as_list
from scorecal.data.segments import SegmentColumns
from scorecal.data.selection import RowFilter
from scorecal.data.strata import RowStatus, Strata, joined, pack
from scorecal.data.timing import Calendar, Days, Events, at_mid_period, is_month_end
from scorecal.io.chunk import Chunk, Field
from scorecal.io.totals import REPEATS

_MOST_LABELS = 1000
_ADVICE = "Correct or empty the cell, or list {cell} under default_value, good_value or unknown_value."


class OutcomeColumn:
    """Reads each row's outcome, and keeps count of the labels, which can be judged only once all have been seen."""

    def __init__(self, settings: DataSettings, source: str) -> None:
        assert settings.default
        self._settings, self._coding = settings, settings.coding
        self._where = f'{source}, column "{settings.default}"'
        self._labels = self._numbers = None
        if settings.counts_defaults:
            self._numbers = Field(settings.default, "number")
        elif settings.default_at is not None:
            self._numbers = Field(
                settings.default, "number", codes=tuple(self._coding.declared), advice=_ADVICE
            )
        if self._numbers is None or self._numbers.codes:
            self._labels = Field(settings.default, "label")
        self.fields = [field for field in (self._numbers, self._labels) if field]
        self.counts: Counter[str] = Counter()

    def read(self, chunk: Chunk) -> tuple[Mask, NDArray[np.int8]]:
        """Which rows have a default, and the status of each: used, blank or declared unknown."""
        settings = self._settings
        labels = chunk.labels[self._labels] if self._labels else None
        if self._numbers:
            numbers = chunk.numbers[self._numbers]
            bad = numbers > 0 if settings.default_at is None else numbers >= settings.default_at
            blank = np.isnan(numbers)
            if labels:
                is_listed = labels.is_among(self._coding.declared)
                bad = np.where(is_listed, labels.is_among(settings.default_value), bad)
                blank = blank & ~is_listed
        else:
            assert labels
            meaning = self._coding.read(labels)
            bad, blank = meaning == BAD, meaning == UNKNOWN
        status = blank.astype(np.int8) * np.int8(RowStatus.NO_OUTCOME)
        if labels and settings.unknown_value:
            status[labels.is_among(settings.unknown_value)] = RowStatus.DECLARED_UNKNOWN
        return bad, status

    def note(self, chunk: Chunk, rows: Mask | slice) -> None:
        if self._labels and not self._numbers:
            repeats = chunk.numbers.get(REPEATS)
            self.counts += (
                chunk.labels[self._labels].take(rows).counts(None if repeats is None else repeats[rows])
            )
            if len(self.counts) > _MOST_LABELS:
                self.check()

    def check(self) -> None:
        self._coding.check(self.counts, self._where, "  under [data]")


@dataclass(frozen=True, eq=False)
class Entries:
    """A chunk's rows by stratum. A row of counts makes two entries: its defaults and the rest.

    `row` picks the entries' rows from the chunk's columns. `sums` holds whichever of "count", "weight",
    "squares" and "exposure" the data have. `obligor` numbers the entries' owners, where ids repeat.
    `kept` marks the chunk's rows that the data's `where` keeps, if it has one.
    """

    row: Integers | slice
    stratum: Integers
    sums: dict[str, Floats]
    obligor: Integers | None = None
    kept: Mask | None = None

    def rows(self, chosen: Mask) -> Integers:
        """The chunk's rows of the chosen entries."""
        return np.flatnonzero(chosen) if isinstance(self.row, slice) else self.row[chosen]

    def take(self, chosen: Mask) -> "Entries":
        """The chosen entries, no longer tied to a chunk."""
        picked = np.flatnonzero(chosen)
        return Entries(
            slice(None),
            self.stratum[picked],
            {name: values[picked] for name, values in self.sums.items()},
            None if self.obligor is None else self.obligor[picked],
        )


def column_place(chunk: Chunk, field: Field) -> Place:
    return lambda row: f'{chunk.place(row)}, column "{field.name}"'


def last_days(chunk: Chunk, field: Field, start: Field) -> Days:
    """A column's dates, in which a period is its last day. A month stays as it is where the `start` is one too."""
    days, shortest = chunk.dates[field], 3 if start in chunk.periods else 1
    if (months := chunk.periods.get(field)) is None:
        return days
    following = days.astype("datetime64[M]") + months.astype("timedelta64[M]")
    return np.where(months >= shortest, following - np.timedelta64(1, "D"), days)


class Interpreter:
    """Reads the meaning of chunks, and numbers their strata in the order in which it meets them."""

    def __init__(self, settings: DataSettings, source: str) -> None:
        self.settings, self.source = settings, source
        kinds: dict[str, Any] = {"date": "date", "default_date": "date", "closed_date": "date"}
        kinds |= {"sample": "label", "weight": "number", "count": "number", "exposure": "number"}
        self.roles = {
            role: Field(name, kind) for role, kind in kinds.items() if (name := getattr(settings, role))
        }
        self.ids = [Field(name, "id") for name in as_list(settings.id)]
        self.outcome = OutcomeColumn(settings, source) if settings.default else None
        self.filter = RowFilter(settings.where)
        self.snapshots = False
        self._keys = pd.Index([], dtype=np.int64)
        self._segments = SegmentColumns(as_list(settings.segment), source)
        self._samples: set[str] = set()
        self._at_month_end: set[bool] = set()
        self._by_month = False

    @property
    def fields(self) -> list[Field]:
        outcome = self.outcome.fields if self.outcome else []
        return [*outcome, *self.ids, *self.roles.values(), *self._segments.fields, *self.filter.fields]

    def note(self, chunk: Chunk, entries: Entries) -> None:
        """Keep count of what can be judged only once all rows have been seen."""
        rows = slice(None) if entries.kept is None else entries.kept
        if self.outcome:
            self.outcome.note(chunk, rows)
        if "sample" in self.roles and len(self._samples) < 1000:
            self._samples |= set(chunk.labels[self.roles["sample"]].take(rows).counts())
        if entries.kept is not None:
            unfiltered = Strata.of(self._keys.to_numpy())
            mature = np.where(unfiltered.used[entries.stratum], entries.sums.get("count", 1.0), 0.0)
            self.filter.note(chunk, entries.row, mature, unfiltered.bad[entries.stratum])

    def check_outcomes(self) -> None:
        if self.outcome:
            self.outcome.check()

    def check_sample(self) -> None:
        wanted = self.settings.test_value
        if self._samples and not set(map(label_key, wanted)) & set(map(label_key, self._samples)):
            raise ScorecalError(
                f'{self.source}, column "{self.settings.sample}": no row is {listing(wanted)}. The values are '
                f"{label_listing(self._samples)}. Say which marks the held-out rows with test_value under [data]."
            )

    def strata(self) -> tuple[Strata, Integers, dict[str, Labels]]:
        """The strata in a fixed order, the place there of each one met, and the segments.

        Segments are numbered by name, so that row order does not matter.
        """
        met = Strata.of(self._keys.to_numpy())
        segment, labels = self._segments.by_name(met.segment)
        keys = replace(met, segment=segment).keys
        strata = Strata.of(np.sort(keys)).settled(snapshots=self.snapshots)
        if self._at_month_end == {True}:
            strata = at_mid_period(strata, self.settings.horizon_months or 0)
        return strata, np.argsort(np.argsort(keys)), labels

    @property
    def met(self) -> Strata:
        """The strata so far, as the entries number them."""
        return Strata.of(self._keys.to_numpy()).settled(snapshots=self.snapshots)

    @property
    def outcome_labels(self) -> list[str]:
        return sorted(self.outcome.counts) if self.outcome else []

    def is_used_default(self, stratum: Integers) -> Mask:
        strata = self.met
        return (strata.used & strata.bad)[stratum]

    def complete(self, parts: Sequence[tuple[Integers, Integers]], outcomes: Integers) -> None:
        """Number strata afresh, in place, once each entry is known to have the outcome `outcomes[code]`.

        Each of the `parts` is some entries' strata and their codes.
        """
        known, self._keys = self._keys.to_numpy(), self._keys[:0]
        for stratum, code in parts:
            codes, found = pd.factorize(np.multiply(stratum, len(outcomes), dtype=np.int64) + code)
            stratum[:] = self._numbered(
                joined(known[found // len(outcomes)], outcomes[found % len(outcomes)])
            )[codes]

    def outcomes_of(self, dates: Days, defaults: Days) -> Integers:
        """The parts of a stratum's key that a date of default settles, for rows whose own cell was empty."""
        calendar = Calendar.of(dates, self.settings, np.ones(len(dates), np.int8) if self._by_month else None)
        events = Events.of(defaults, dates, calendar, self.settings, np.zeros(len(dates), dtype=bool))
        return pack(**events.as_defaults(None, np.zeros(len(dates), dtype=np.int8)))

    def entries(self, chunk: Chunk, unmatched: Mask | None = None) -> Entries:
        """A chunk's rows by stratum. `unmatched` marks the rows for which a joined file has none."""
        kept = self.filter.keeps(chunk) if self.settings.where else None
        bad, status = (
            self.outcome.read(chunk)
            if self.outcome
            else (np.zeros(chunk.size, bool), np.zeros(chunk.size, np.int8))
        )
        if not self.settings.has_outcomes:
            status[:] = RowStatus.NO_OUTCOME
        parts: dict[str, Any] = {"bad": bad, "status": status}
        if "date" in self.roles:
            calendar = Calendar.of(chunk.dates[self.roles["date"]], self.settings, self._periods(chunk))
            parts |= self._timed(chunk, calendar, bad, status, kept)
            parts["status"] = np.maximum(parts["status"], calendar.status[calendar.day])
            parts["month"] = calendar.month[calendar.day]
            if self.settings.exclude:
                parts["exclusion"] = calendar.exclusion[calendar.day]
        if self._segments.fields:
            rows = slice(None) if kept is None else kept
            parts["segment"] = np.zeros(chunk.size, dtype=np.int16)
            parts["segment"][rows] = self._segments.of(chunk, rows)
        if "sample" in self.roles:
            parts["test"] = chunk.labels[self.roles["sample"]].is_among(self.settings.test_value)
        if kept is not None:
            parts["filtered"] = ~kept
        if unmatched is not None:
            parts["unmatched"] = unmatched

        row: Any = slice(None)
        sums = {"count": chunk.numbers[REPEATS]} if REPEATS in chunk.numbers else {}
        if "exposure" in self.roles:
            sums["exposure"] = np.nan_to_num(chunk.numbers[self.roles["exposure"]]) * sums.get("count", 1)
        if "count" in self.roles:
            row, is_default, accounts, share = self._counted(chunk, parts["bad"], kept)
            parts = {name: part[row] for name, part in parts.items()} | {"bad": is_default}
            sums = {
                name: found[row] * (share if name == "exposure" else accounts) for name, found in sums.items()
            }
            sums.setdefault("count", accounts)
        if "weight" in self.roles:
            weight = _in_kept_rows(chunk.numbers[self.roles["weight"]], kept, 1)
            check_weights(weight, column_place(chunk, self.roles["weight"]))
            weight = weight[row]
            parts["status"][weight == 0] = RowStatus.ZERO_WEIGHT
            sums["weight"] = weight * sums["count"] if "count" in sums else weight
            sums["squares"] = sums["weight"] * weight
            if "exposure" in sums:
                sums["exposure"] = sums["exposure"] * weight
        return Entries(row, self._numbered(pack(**parts)), sums, kept=kept)

    def _counted(self, chunk: Chunk, bad: Mask, kept: Mask | None) -> tuple[Integers, Mask, Floats, Floats]:
        """Rows of counts as entries: each one's row, whether it is of defaults, its accounts, and their share."""
        obligors = _in_kept_rows(chunk.numbers[self.roles["count"]], kept, 0)
        check_counts(obligors, column_place(chunk, self.roles["count"]))
        defaults = obligors * bad
        if self.outcome and self.settings.counts_defaults:
            defaults = chunk.numbers[field := self.outcome.fields[0]]
            check_defaults(
                defaults if kept is None else defaults * kept, obligors, column_place(chunk, field)
            )
            defaults = np.clip(np.nan_to_num(defaults), 0, obligors)
        sizes = np.concatenate([defaults, obligors - defaults])
        filled = np.flatnonzero(sizes)
        row = filled % chunk.size
        return row, filled < chunk.size, sizes[filled], sizes[filled] / obligors[row]

    def _periods(self, chunk: Chunk) -> NDArray[np.int8] | None:
        """The months that each date stands for, unless it means its first day."""
        field = self.roles["date"]
        if self.settings.snapshot or field not in chunk.periods:
            return None
        periods = chunk.periods[field]
        if (ending := self.roles.get("default_date") or self.roles.get("closed_date")) and periods.max() > 1:
            raise ScorecalError(
                f"{column_place(chunk, field)(int(periods.argmax()))}: the date is a whole "
                f'{"quarter" if periods.max() < 12 else "year"}, so "{ending.name}" cannot tell which defaults came '
                "within the horizon. Give the day or the month or, if every row was scored on the first day of its "
                "period,  snapshot = true  under [data]."
            )
        self._by_month = True
        return periods

    def _numbered(self, keys: Integers) -> Integers:
        codes, found = pd.factorize(keys, size_hint=1024)
        if (new := self._keys.get_indexer(found) < 0).any():
            self._keys = self._keys.append(pd.Index(found[new]))
        return self._keys.get_indexer(found).astype(np.int32)[codes]

    def _timed(
        self, chunk: Chunk, calendar: Calendar, flagged: Mask, status: Any, kept: Mask | None
    ) -> dict[str, Any]:
        """The parts of the strata that a date of default or of closing settles. In a panel, the arrears do."""
        field = self.roles.get("default_date") or self.roles.get("closed_date")
        if field is None or self.settings.arrears:
            return {}
        when = last_days(chunk, field, self.roles["date"])
        events = Events.of(when, chunk.dates[self.roles["date"]], calendar, self.settings, flagged)
        of_defaults = events.known & (flagged | ("closed_date" not in self.roles))
        self._at_month_end.update(np.unique(is_month_end(when[of_defaults])).tolist())
        if not self.outcome:
            return events.as_defaults(None, status)
        if "closed_date" in self.roles:
            return events.as_closings(flagged, status)
        good = ~flagged & (status == RowStatus.USED) & (True if kept is None else kept)
        if (clash := good & events.in_time & ~events.before).any():
            # Where a column dates every closing, it has far more dates of good loans than of defaults.
            if (good & events.known).sum() > (flagged & events.known).sum():
                remedy = (
                    "The column seems to date loans that were repaid too. If so, give it as  closed_date = "
                    f'"{field.name}"'
                    "  in place of default_date. If it dates only defaults, remove default."
                )
            else:
                remedy = (
                    "If such loans defaulted and were later cured or repaid, they are defaults all the same: remove "
                    "default and its labels, and keep default_date alone. If not, correct the row."
                )
            raise ScorecalError(
                f"{column_place(chunk, field)(int(clash.argmax()))}: the default date lies within the horizon, but "
                f'"{self.settings.default}" says there was no default. {remedy}'
            )
        return events.as_defaults(flagged, status)


def _in_kept_rows(numbers: Floats, kept: Mask | None, otherwise: float) -> Floats:
    """Numbers that must be 0 or more. A row that is dropped may have none, and then has `otherwise`."""
    return numbers if kept is None else np.where(kept | (numbers >= 0), numbers, otherwise)
