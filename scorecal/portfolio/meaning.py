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
from scorecal.core.outcomes import BAD, UNKNOWN, OutcomeCoding
from scorecal.io.chunk import Chunk, Field
from scorecal.io.totals import REPEATS
from scorecal.portfolio.segments import SegmentNumbers
from scorecal.portfolio.strata import RowStatus, Strata, joined, pack
from scorecal.portfolio.timing import Calendar, Days, Events, at_mid_period, is_month_end

_MOST_OUTCOME_LABELS = 1000


@dataclass(frozen=True, eq=False)
class Entries:
    """A chunk's rows by stratum. A row of counts makes two entries: its defaults and the rest.

    `row` picks the entries' rows from the chunk's columns. `sums` holds whichever of "count", "weight",
    "squares" and "exposure" the data have. `obligor` numbers the entries' owners, where ids repeat.
    """

    row: Integers | slice
    stratum: Integers
    sums: dict[str, Floats]
    obligor: Integers | None = None

    def rows(self, kept: Mask) -> Integers:
        """The chunk's rows of the kept entries."""
        return np.flatnonzero(kept) if isinstance(self.row, slice) else self.row[kept]

    def take(self, kept: Mask) -> "Entries":
        """The kept entries, no longer tied to a chunk."""
        picked = np.flatnonzero(kept)
        return Entries(
            slice(None),
            self.stratum[picked],
            {name: values[picked] for name, values in self.sums.items()},
            None if self.obligor is None else self.obligor[picked],
        )


def column_place(chunk: Chunk, field: Field) -> Place:
    return lambda row: f'{chunk.place(row)}, column "{field.name}"'


def is_among(labels: Labels, wanted: list[str]) -> Mask:
    keys = set(map(label_key, wanted))
    return np.array([label_key(value) in keys for value in labels.values])[labels.codes]


def _last_days(chunk: Chunk, field: Field, start: Field) -> Days:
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
        self.coding = OutcomeCoding.of(settings.default_value, settings.good_value, settings.unknown_value)
        kinds: dict[str, Any] = {"default": "number" if settings.count else "label", "id": "id"}
        kinds |= {"date": "date", "default_date": "date", "closed_date": "date"}
        kinds |= {"segment": "label", "sample": "label"}
        kinds |= {"weight": "number", "count": "number", "exposure": "number"}
        self.fields = {
            role: Field(name, kind) for role, kind in kinds.items() if (name := getattr(settings, role))
        }
        self.snapshots = False
        self._keys = pd.Index([], dtype=np.int64)
        self._segments = SegmentNumbers(f'{source}, column "{settings.segment}"', "segment")
        self._outcomes: Counter[str] = Counter()
        self._samples: set[str] = set()
        self._at_month_end: set[bool] = set()

    def note_labels(self, chunk: Chunk) -> None:
        """Count the outcome and sample labels, which can be judged only once all rows have been seen."""
        if "default" in self.fields and not self.settings.count:
            self._outcomes += chunk.labels[self.fields["default"]].counts(chunk.numbers.get(REPEATS))
            if len(self._outcomes) > _MOST_OUTCOME_LABELS:
                self.check_outcomes()
        if "sample" in self.fields and len(self._samples) < 1000:
            self._samples |= set(chunk.labels[self.fields["sample"]].counts())

    def check_outcomes(self) -> None:
        where = f'{self.source}, column "{self.settings.default}"'
        self.coding.check(self._outcomes, where, "  under [data]")

    def check_sample(self) -> None:
        wanted = self.settings.test_value
        if self._samples and not set(map(label_key, wanted)) & set(map(label_key, self._samples)):
            raise ScorecalError(
                f'{self.source}, column "{self.settings.sample}": no row is {listing(wanted)}. The values are '
                f"{label_listing(self._samples)}. Say which marks the held-out rows with test_value under [data]."
            )

    def strata(self) -> tuple[Strata, Integers, list[str]]:
        """The strata in a fixed order, the place there of each one met, and the segments.

        Segments are numbered by name, so that row order does not matter.
        """
        met = Strata.of(self._keys.to_numpy())
        segment = self._segments.by_name(met.segment)
        keys = replace(met, segment=segment.codes).keys
        strata = Strata.of(np.sort(keys)).settled(snapshots=self.snapshots)
        if self._at_month_end == {True}:
            strata = at_mid_period(strata, self.settings.horizon_months or 0)
        return strata, np.argsort(np.argsort(keys)), segment.values

    @property
    def met(self) -> Strata:
        """The strata so far, as the entries number them."""
        return Strata.of(self._keys.to_numpy()).settled(snapshots=self.snapshots)

    @property
    def outcome_labels(self) -> list[str]:
        return sorted(self._outcomes)

    def is_used_default(self, stratum: Integers) -> Mask:
        strata = self.met
        return (strata.used & strata.bad)[stratum]

    def complete(self, parts: Sequence[Integers], code: Integers, outcomes: Integers) -> None:
        """Number the strata afresh, in place, once row i is known to have the outcome `outcomes[code[i]]`."""
        known, self._keys, start = self._keys.to_numpy(), self._keys[:0], 0
        for stratum in parts:
            pair = np.multiply(stratum, len(outcomes), dtype=np.int64)
            pair += code[start : (start := start + len(stratum))]
            codes, found = pd.factorize(pair)
            stratum[:] = self._numbered(
                joined(known[found // len(outcomes)], outcomes[found % len(outcomes)])
            )[codes]

    def entries(self, chunk: Chunk) -> Entries:
        numbers = {
            role: chunk.numbers[field] for role, field in self.fields.items() if field.kind == "number"
        }
        row: Any = slice(None)
        count = chunk.numbers.get(REPEATS)
        share = None
        if "count" in numbers:
            obligors, defaults = numbers["count"], numbers["default"]
            check_counts(obligors, column_place(chunk, self.fields["count"]))
            check_defaults(defaults, obligors, column_place(chunk, self.fields["default"]))
            sizes = np.concatenate([np.nan_to_num(defaults), obligors - np.nan_to_num(defaults)])
            filled = np.flatnonzero(sizes)
            row, bad = filled % chunk.size, filled < chunk.size
            unknown, share = np.isnan(defaults)[row], sizes[filled] / obligors[row]
            count = sizes[filled] * (1 if count is None else count[row])
        elif "default" in self.fields:
            meaning = self.coding.read(chunk.labels[self.fields["default"]])
            bad, unknown = meaning == BAD, meaning == UNKNOWN
        else:
            bad, unknown = np.zeros(chunk.size, dtype=bool), np.zeros(chunk.size, dtype=bool)

        status = unknown.astype(np.int8) * np.int8(RowStatus.NO_OUTCOME)
        parts: dict[str, Any] = {"bad": bad, "blank": unknown}
        if self.settings.unknown_value and self.settings.default and not self.settings.count:
            parts["blank"] = unknown & ~is_among(
                chunk.labels[self.fields["default"]], self.settings.unknown_value
            )
        if "date" in self.fields:
            calendar = Calendar.of(
                chunk.dates[self.fields["date"]][row], self.settings, self._periods(chunk, row)
            )
            parts |= self._timed(chunk, calendar, bad, parts["blank"], status)
            status = np.maximum(parts.get("status", status), calendar.status[calendar.day])
            parts["month"] = calendar.month[calendar.day]
            if self.settings.exclude:
                parts["exclusion"] = calendar.exclusion[calendar.day]

        sums = {} if count is None else {"count": count}
        if "weight" in numbers:
            check_weights(numbers["weight"], column_place(chunk, self.fields["weight"]))
            weight = numbers["weight"][row]
            status[weight == 0] = RowStatus.ZERO_WEIGHT
            sums["weight"] = weight if count is None else weight * count
            sums["squares"] = sums["weight"] * weight
        if "exposure" in numbers:
            exposure = np.nan_to_num(numbers["exposure"]) * chunk.numbers.get(REPEATS, 1)
            sums["exposure"] = exposure[row] * (1 if share is None else share)
            if "weight" in numbers:
                sums["exposure"] *= weight
        if "segment" in self.fields:
            parts["segment"] = self._segments.of(chunk.labels[self.fields["segment"]])[row]
        if "sample" in self.fields:
            parts["test"] = is_among(chunk.labels[self.fields["sample"]], self.settings.test_value)[row]
        return Entries(row, self._numbered(pack(**parts | {"status": status})), sums)

    def _periods(self, chunk: Chunk, row: Integers | slice) -> NDArray[np.int8] | None:
        """The months that each date stands for, unless it means its first day."""
        field = self.fields["date"]
        if self.settings.snapshot or field not in chunk.periods:
            return None
        periods = chunk.periods[field]
        if (
            ending := self.fields.get("default_date") or self.fields.get("closed_date")
        ) and periods.max() > 1:
            raise ScorecalError(
                f"{column_place(chunk, field)(int(periods.argmax()))}: the date is a whole "
                f'{"quarter" if periods.max() < 12 else "year"}, so "{ending.name}" cannot tell which defaults came '
                "within the horizon. Give the day or the month or, if every row was scored on the first day of its "
                "period,  snapshot = true  under [data]."
            )
        return periods[row]

    def _numbered(self, keys: Integers) -> Integers:
        codes, found = pd.factorize(keys, size_hint=1024)
        if (new := self._keys.get_indexer(found) < 0).any():
            self._keys = self._keys.append(pd.Index(found[new]))
        return self._keys.get_indexer(found).astype(np.int32)[codes]

    def _timed(
        self, chunk: Chunk, calendar: Calendar, flagged: Mask, blank: Mask, status: Any
    ) -> dict[str, Any]:
        """The parts of the strata that a date of default or of closing settles."""
        field = self.fields.get("default_date") or self.fields.get("closed_date")
        if field is None:
            return {}
        when = _last_days(chunk, field, self.fields["date"])
        events = Events.of(when, chunk.dates[self.fields["date"]], calendar, self.settings, flagged)
        of_defaults = events.known & (flagged | ("closed_date" not in self.fields))
        self._at_month_end.update(np.unique(is_month_end(when[of_defaults])).tolist())
        if "default" not in self.fields:
            return events.as_defaults(None, status)
        if "closed_date" in self.fields:
            return events.as_closings(flagged, blank, status)
        if (clash := events.in_time & ~events.before & ~flagged & (status == RowStatus.USED)).any():
            raise ScorecalError(
                f"{column_place(chunk, field)(int(clash.argmax()))}: the default date lies within the horizon, but "
                f'"{self.settings.default}" says there was no default. If the column also dates loans that were '
                f'repaid, give it as  closed_date = "{field.name}"  in place of default_date. If it dates only '
                "defaults, correct the row."
            )
        return events.as_defaults(flagged, status)
