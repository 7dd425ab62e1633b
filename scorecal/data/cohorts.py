"""A card's rows in time: the cohorts, which of them are mature, and how far their defaults are known.

The length of a cohort, stray dates and the use of default dates are decided here and nowhere else.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from scorecal.config.data import DataSettings
from scorecal.core.arrays import Floats, Integers, Mask, last_reaching
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.strata import UNDATED, RowStatus, Strata, month_of
from scorecal.data.timing import default_period

# The observation window is the latest year, widened by whole years until it holds this many defaults.
WINDOW_MONTHS, WINDOW_DEFAULTS = 12, 50
# A month with less than this share of the usual rows is a stray, such as a mistyped date.
STRAY_SHARE = 0.05
# The horizon in months where a config gives none: that of a one-year PD.
USUAL_HORIZON = 12
# With fewer dated defaults in mature cohorts, nothing can be said of how soon defaults come.
_FEWEST_TIMED = 20
# Young cohorts with under this share of the defaults due by their age do not have their defaults recorded yet.
_RECORDED_SHARE = 0.1


def is_stray(rows: Floats) -> Mask:
    """Which of some cohorts, with these rows, are too small to be one."""
    return rows < STRAY_SHARE * np.median(rows)


def latest_cohort(months: Integers, rows: Floats) -> int:
    """The latest of these months, in order. A few rows with a far later date do not count."""
    return int(months[last_reaching(rows, STRAY_SHARE * float(np.median(rows)))])


def spans_of(months: Integers, rows: Floats) -> Integers:
    """The months that each cohort stands for: those up to its nearest neighbour, and at most a year."""
    real, spans = ~is_stray(rows), np.ones(len(months), dtype=int)
    gaps = np.concatenate([[12], np.diff(months[real]), [12]])
    spans[real] = np.minimum(np.minimum(gaps[:-1], gaps[1:]), 12)
    return spans


def calendar_period(months: Integers) -> int:
    """12 if all these months begin a year, 3 if they all begin a quarter, and otherwise 1."""
    return next(size for size in (12, 3, 1) if not (months % size).any())


@dataclass(frozen=True, eq=False)
class Cohorts:
    """One card's cells by the month of the score.

    Attributes:
        mature: The strata with a complete outcome, dated or not.
        table: Their rows.
        month: Each stratum's month. Mature strays after the latest cohort count as part of it.
        months: The months of the mature cohorts, in order.
        spans: How many months each of those stands for.
        young: The immature strata whose defaults so far can be read. Without `until` there are none.
        until: The last calendar month whose defaults are known, or None if their dates cannot be used.
        default_period: The months for which a date of default stands.
        copies: How many rows stand for one default, as snapshots repeat it.
    """

    cells: Cells
    data: DataSettings
    mature: Mask
    table: ScoreTable
    month: Integers
    months: Integers
    spans: Integers
    young: Mask
    until: int | None
    default_period: int
    copies: float

    @classmethod
    def of(cls, cells: Cells, data: DataSettings) -> "Cohorts":
        strata, rows = cells.strata, cells.by_stratum()
        mature, month = strata.used & (rows > 0), strata.month
        months = spans = np.empty(0, dtype=int)
        if (dated := mature & strata.dated).any():
            volume = np.bincount(month[dated], rows[dated]).astype(float)
            last = latest_cohort(np.flatnonzero(volume), volume[volume > 0])
            month = np.where(mature, np.minimum(month, last), month)
            months = np.unique(month[dated])
            spans = spans_of(months, volume[months])
        period = default_period(strata, rows > 0) if data.has_default_dates else 1
        until = _known_until(cells, data, period)
        young = strata.has(RowStatus.IMMATURE) & (rows > 0) & (strata.month <= (until or UNDATED))
        copies = cells.copies(mature | young)
        return cls(
            cells, data, mature, cells.table(mature), month, months, spans, young, until, period, copies
        )

    @property
    def horizon(self) -> int:
        return self.data.horizon_months or USUAL_HORIZON

    @property
    def last(self) -> int:
        """The month of the latest mature cohort, or `UNDATED`."""
        return int(self.months.max(initial=UNDATED))

    @property
    def period(self) -> int:
        """The months from one of the latest cohorts to the next: 1 for monthly data, 3 for quarterly."""
        return int(np.median(self.spans[-12:])) if len(self.spans) else 1

    def without(self, left_out: Mask) -> "Cohorts":
        """The cohorts as if the rows of these strata had not come yet."""
        return Cohorts.of(self.cells.without(left_out), self.data)

    def rows_of(self, chosen: Mask) -> ScoreTable:
        """The table of some strata."""
        is_all = np.array_equal(chosen & (self.cells.sizes > 0), self.mature)
        return self.table if is_all else self.cells.table(chosen)

    def length(self, chosen: Mask) -> int:
        """The months that the mature cohorts among some strata stand for."""
        return int(self.spans[np.isin(self.months, self.month[chosen & self.mature])].sum())

    def window(self, months: int | None = None) -> Mask:
        """The strata of the observation window."""
        return window_of([self], months) & self.mature


def window_of(cards: Sequence[Cohorts], months: int | None) -> Mask:
    """The latest mature months of some cards together. Unless given, they are as many years as hold enough defaults."""
    strata, last = cards[0].cells.strata, max(card.last for card in cards)
    first = min(int(card.months.min(initial=last)) for card in cards)
    length = months or WINDOW_MONTHS
    while last - length >= first:
        window = strata.used & (strata.month > last - length)
        if months or sum(card.cells.distinct_defaults(window) for card in cards) >= WINDOW_DEFAULTS:
            return window
        length += WINDOW_MONTHS
    return strata.used


def _known_until(cells: Cells, data: DataSettings, period: int) -> int | None:
    """The last month of the last whole period before the as-of date, if the dates of default can be used."""
    strata, rows = cells.strata, cells.by_stratum()
    timed = strata.used & strata.timed & (rows > 0)
    if not (data.has_default_dates and data.as_of) or data.all_mature or rows[timed].sum() < _FEWEST_TIMED:
        return None
    until = month_of(data.as_of + timedelta(days=1)) - 1
    until -= (until - int((strata.month + strata.age)[timed][0])) % period
    return until if _are_recorded(strata, rows, until) else None


def _are_recorded(strata: Strata, rows: Floats, until: int) -> bool:
    """Whether young cohorts show their defaults as they come. Some extracts mark them only once the horizon is over."""
    timed, young = strata.used & strata.timed, strata.has(RowStatus.IMMATURE) & (strata.month <= until)
    rate_by_age = np.cumsum(np.bincount(strata.age[timed], rows[timed])) / rows[strata.used].sum()
    due = rows[young] @ rate_by_age[np.minimum(until - strata.month[young], len(rate_by_age) - 1)]
    # One default is added, so that a thin book cannot fail by luck.
    return bool(rows[young & strata.bad].sum() + 1 > _RECORDED_SHARE * due)
