"""Outcomes in time: when a row is mature, and what a date of default or of closing makes of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scorecal.config.data import DataSettings
from scorecal.core.arrays import Integers, Mask
from scorecal.data.strata import UNDATED, UNKNOWN_AGE, RowStatus, Strata, month_number

Days = NDArray[np.datetime64]
Statuses = NDArray[np.int8]

# The units of dates.
_DAY, _MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
# Warehouses give an open account the closing date 9999-12-31, or a like one.
OPEN_END = np.datetime64("2200-01-01")
# The most that a stratum's six bits can hold.
_MOST_HALF_MONTHS = 63
# Defaults in fewer months than this could fall a quarter apart by chance.
_FEWEST_PERIODS = 4


@dataclass(frozen=True, eq=False)
class Calendar:
    """What a date alone says of a row. Date arithmetic is slow, so it is done once for each distinct day.

    Row i has the day numbered `day[i]`. `horizon` is the last day on which a default counts. Where a date is a
    whole month, a default after that but by `reach` may have been in time too.
    """

    day: Integers
    month: Integers
    horizon: Days
    reach: Days | None
    status: Statuses
    exclusion: Integers

    @classmethod
    def of(cls, dates: Days, settings: DataSettings, periods: Statuses | None = None) -> "Calendar":
        """Work it out from the rows' dates.

        `periods` is the months that each date stands for, or 0 for a day. A period is mature from its last day.
        """
        day, found = pd.factorize(dates.view(np.int64))
        span: Any = 0
        if periods is not None:
            day, pair = pd.factorize(day * 16 + periods)
            found, span = found[pair // 16], pair % 16
        days = found.view("datetime64[D]")
        undated, months = np.isnat(days), days.astype("datetime64[M]")
        final = months + np.timedelta64(settings.horizon_months or 0, "M")
        month_end = final + _MONTH - _DAY
        mature_on = np.minimum(final.astype("datetime64[D]") + (days - months), month_end)
        # From 30 April, six months reach to the snapshot of 31 October.
        horizon = np.where(days == months + _MONTH - _DAY, month_end, mature_on)
        mature_on = np.where(span > 0, final + span * _MONTH - _DAY, mature_on)
        reach = None if periods is None else np.maximum(horizon, mature_on)
        status = np.zeros(len(days), dtype=np.int8)
        if settings.as_of:
            # A panel's rows mature in whole months, which only all its dates together can tell.
            if not (settings.all_mature or settings.arrears):
                status[mature_on > np.datetime64(settings.as_of)] = RowStatus.IMMATURE
            later = RowStatus.IMMATURE if settings.keeps_later_rows else RowStatus.AFTER_AS_OF
            status[days > np.datetime64(settings.as_of)] = later
        if not settings.all_mature:
            status[undated] = RowStatus.UNDATED
        exclusion = np.zeros(len(days), dtype=np.int8)
        for number, period in enumerate(settings.exclude, 1):
            exclusion[(days >= np.datetime64(period.first)) & (days <= np.datetime64(period.last))] = number
        return cls(day, np.where(undated, UNDATED, month_number(days)), horizon, reach, status, exclusion)


@dataclass(frozen=True, eq=False)
class Events:
    """Each row's date of default or of closing, if it has one, set against its own date and horizon.

    `known` events had happened by the as-of date. Those `in_time` came by the horizon too, and those `before`
    even before the row's date. `by_month` says that the rows are dated by their month.
    """

    when: Days
    dates: Days
    horizon: Days
    month: Integers
    known: Mask
    in_time: Mask
    late: Mask
    before: Mask
    by_month: bool

    @classmethod
    def of(
        cls, when: Days, dates: Days, calendar: Calendar, settings: DataSettings, flagged: Mask
    ) -> "Events":
        """An event that may have been in time was so, unless an outcome column has not `flagged` its row."""
        horizon = calendar.horizon[calendar.day]
        if calendar.reach is not None:
            horizon = np.where(flagged | (not settings.default), calendar.reach[calendar.day], horizon)
        last = np.datetime64(settings.as_of) if settings.as_of and not settings.all_mature else OPEN_END
        known = when <= last
        in_time, late = known & (when <= horizon), (when > horizon) | (when > last)
        return cls(
            when,
            dates,
            horizon,
            calendar.month[calendar.day],
            known,
            in_time,
            late,
            when < dates,
            calendar.reach is not None,
        )

    def as_defaults(self, flagged: Mask | None, status: Statuses) -> dict[str, Any]:
        """The parts of the rows' strata, where every event is a default. `flagged` is the outcome column's word."""
        status[self.in_time | self.late] = RowStatus.USED
        status[self.before] = RowStatus.IN_DEFAULT
        if flagged is None:
            return self._parts(self.in_time, self.late, status)
        return self._parts((flagged | self.in_time) & ~self.late, flagged & self.late, status)

    def as_closings(self, flagged: Mask, status: Statuses) -> dict[str, Any]:
        """The same, where an event is a default in a `flagged` row and an exit in any other."""
        status[(status == RowStatus.NO_OUTCOME) & self.known] = RowStatus.USED
        status[self.before] = np.where(flagged[self.before], RowStatus.IN_DEFAULT, RowStatus.CLOSED)
        bad = flagged & ~self.late
        return self._parts(bad, flagged & self.late, status, self.in_time & ~flagged) | {
            "open": ~self.known & ~bad
        }

    def _parts(self, bad: Mask, late: Mask, status: Statuses, left: Mask | None = None) -> dict[str, Any]:
        age = np.where(bad, UNKNOWN_AGE, 0)
        aged = np.flatnonzero(self.in_time & ~self.before)
        age[aged] = month_number(self.when[aged]) - self.month[aged]
        parts = {"bad": bad, "late": late, "age": age, "status": status, "late_by": self._late_by(late)}
        parts["same_day"] = bad & ((age == 0) if self.by_month else (self.when == self.dates))
        return parts if left is None else parts | {"left": left & ~self.before}

    def _late_by(self, late: Mask) -> Statuses:
        """The half months from the horizon's end to each late default that is dated at a month's end, and else 0."""
        rows = np.flatnonzero(late & self.known & ~self.before)
        rows = rows[is_month_end(self.when[rows])]
        horizon, halves = self.horizon[rows], np.zeros(len(late), dtype=np.int8)
        in_first_half = horizon - horizon.astype("datetime64[M]") < 15 * _DAY
        months = month_number(self.when[rows]) - month_number(horizon)
        halves[rows] = np.minimum(2 * months + 1 + in_first_half, _MOST_HALF_MONTHS)
        return halves


def is_month_end(days: Days) -> Mask:
    return (days + _DAY).astype("datetime64[M]") == days + _DAY


def default_period(strata: Strata, present: Mask) -> int:
    """The months for which a date of default stands: 3 if all fall in the same month of their quarter, and so on."""
    came = np.unique((strata.month + strata.age)[present & strata.timed & strata.scored])
    if len(came) < _FEWEST_PERIODS:
        return 1
    return next(size for size in (12, 6, 3, 1) if np.ptp(came % size) == 0)


def at_mid_period(strata: Strata, horizon: int) -> Strata:
    """The strata of data in which each default is dated at the end of its month, quarter or year.

    Such a default is taken to come in the middle of that period, and so may be within the horizon after all. A file
    that has next to no later defaults records only those within the horizon, so all of that period then count.
    """
    period, late_by = default_period(strata, strata.bad), strata.late_by
    straddling, beyond = (late_by > 0) & (late_by <= 2 * period), late_by > 2 * period
    stops_at_horizon = 4 * len(np.unique(strata.month[beyond])) < len(np.unique(strata.month[straddling]))
    in_time = straddling & (stops_at_horizon | (late_by <= period))
    age = np.where(in_time, horizon + (late_by - 1) // 2, strata.age)
    return replace(strata, bad=strata.bad | in_time, late=strata.late & ~in_time, age=age)


def with_live_book(strata: Strata, settings: DataSettings, interval: int | None) -> Strata:
    """The strata with `open` marking the live book. `interval` is the months between snapshots, if they are such.

    Without closing dates, nothing shows that a mature loan is still open, so only the young ones count.
    """
    running = strata.scored | strata.has(RowStatus.UNDATED)
    if interval and (dated := strata.scored & strata.dated).any():
        running = dated & (strata.month > strata.month[dated].max() - interval)
    elif not settings.closed_date:
        running = (strata.live | strata.has(RowStatus.EXCLUDED_IMMATURE)) & ~strata.bad
    return replace(strata, open=running & strata.open if settings.closed_date else running)
