"""A card's current level: its monthly series of defaults, and what `current_level` forecasts from it."""

import math
from dataclasses import dataclass

import numpy as np

from scorecal.core.arrays import Floats, Integers
from scorecal.core.calibration import Calibration
from scorecal.data.cohorts import Cohorts
from scorecal.data.strata import month_text
from scorecal.results.level import Current, SeriesKind, SeriesMonth
from scorecal.review.samples import Samples
from scorecal.review.vintages import Vintages
from scorecal.statistics.current import CurrentLevel, current_level

# The months that the current level reads: enough to tell a season from a move.
SERIES_MONTHS = 48
# How far past a series next quarter's loans are forecast. The latest young cohorts have shown few defaults, so their
# level is itself a forecast.
AHEAD = {"calendar": 6, "cohort": 0, "mature": 10}
# The same defaults are summed by cohort, and not by calendar month, where that makes them this many times as likely.
COHORT_ODDS = 100.0
# A forecast mean PD is held below 1.
_HIGHEST = 0.999


@dataclass(frozen=True, eq=False)
class _Series:
    """A series of defaults and of those expected, summed `by` one kind of month, and what the model makes of it."""

    by: SeriesKind
    months: Integers
    defaults: Floats
    expected: Floats
    booked_late: bool
    level: CurrentLevel

    @classmethod
    def of(
        cls, by: SeriesKind, defaults: Floats, expected: Floats, *, booked_late: bool = False
    ) -> "_Series":
        """From sums for each month since year 0."""
        held = np.flatnonzero(expected)
        months = np.arange(held[0], held[-1] + 1)[-SERIES_MONTHS if by == "mature" else 0 :]
        level = current_level(
            defaults[months],
            expected[months],
            ahead=AHEAD[by],
            booked_late=booked_late,
            by_cohort=by == "cohort",
        )
        return cls(by, months, defaults[months], expected[months], booked_late, level)


def forecast(cohorts: Cohorts, samples: Samples, curve: Calibration) -> Current | None:
    """The current level as a mean PD of the observation window. `curve` is at that window's default rate."""
    # A young cohort that looks odd may be the start of a step, which the model can tell better.
    rows, rate = (samples.usual | cohorts.young) & cohorts.cells.strata.dated, samples.counted.rate
    if not (rows & cohorts.mature).any() or not 0 < rate < 1:
        return None
    vintages = Vintages.of(cohorts, rows, curve)
    read = _dated(vintages, cohorts) if vintages.by_age else _mature(vintages, cohorts)
    found = read.level
    lower, upper = (min(rate * limit, _HIGHEST) for limit in found.interval())
    young = cohorts.cells.by_stratum() * (rows & cohorts.young)
    return Current(
        mean_pd=min(rate * found.ratio, _HIGHEST),
        lower=lower,
        upper=upper,
        ratio=found.ratio,
        error=found.error,
        rows=round(young.sum()),
        defaults=round(young[cohorts.cells.strata.bad].sum()),
        by=read.by,
        ahead=AHEAD[read.by],
        booked_late=read.booked_late,
        unbooked=found.unbooked,
        movements=found.movements.tolist(),
        series=[
            SeriesMonth(month_text(int(month)), float(defaults), float(expected), float(passing))
            for month, defaults, expected, passing in zip(
                read.months, read.defaults, read.expected, found.passing, strict=True
            )
        ],
    )


def _dated(vintages: Vintages, cohorts: Cohorts) -> _Series:
    """The defaults of the latest calendar months, summed in the way that explains them best.

    A move in the economy hits loans of every age at once, and so is plainest by calendar month. A change in new loans
    is plainest by cohort. Snapshots of one account share its default, so they cannot show that.
    """
    assert vintages.by_age
    (defaults, expected), period = vintages.by_age, cohorts.default_period
    opened = np.broadcast_to(vintages.months[:, None], defaults.shape)
    came = opened + np.arange(defaults.shape[1])
    last = int(came[expected > 0].max(initial=0))
    latest = (came > last - SERIES_MONTHS) & (came <= last)
    opened, came, defaults, expected = opened[latest], came[latest], defaults[latest], expected[latest]
    by_month = _spread(came - period + 1, np.full(len(came), period), defaults)
    calendar = _Series.of("calendar", by_month, _summed(came, expected), booked_late=last == cohorts.until)
    if period > 1 or cohorts.period > 1 or cohorts.copies > 1:
        return calendar
    cohort = _Series.of("cohort", _summed(opened, defaults), _summed(opened, expected))
    is_plainer = cohort.level.log_evidence - calendar.level.log_evidence > math.log(COHORT_ODDS)
    return cohort if is_plainer else calendar


def _mature(vintages: Vintages, cohorts: Cohorts) -> _Series:
    """The mature cohorts. The defaults of a quarter's or a year's cohort are shared among its months."""
    spans = cohorts.spans[np.searchsorted(cohorts.months, vintages.months)]
    defaults, expected = (
        _spread(vintages.months, spans, part.sum(axis=1)) for part in (vintages.defaults, vintages.expected)
    )
    return _Series.of("mature", defaults, expected)


def _summed(months: Integers, counts: Floats) -> Floats:
    return np.bincount(months, counts).astype(float)


def _spread(first: Integers, spans: Integers, counts: Floats) -> Floats:
    """By month, counts that are each known only for `spans` months from `first`, spread evenly over those."""
    totals = np.zeros(int((first + spans).max()))
    for later in range(int(spans.max())):
        np.add.at(totals, (first + later)[later < spans], (counts / spans)[later < spans])
    return totals
