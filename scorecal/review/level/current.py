"""A card's current level: its monthly series of defaults, and what `current_level` forecasts from it."""

import numpy as np

from scorecal.core.arrays import Floats, Integers
from scorecal.core.calibration import Calibration
from scorecal.portfolio.cohorts import Cohorts
from scorecal.portfolio.strata import month_text
from scorecal.results.level import Current, SeriesMonth
from scorecal.review.samples import Samples
from scorecal.review.vintages import Vintages
from scorecal.validation.current import current_level

SERIES_MONTHS = 48
# How far past the series next quarter's loans are forecast: from the as-of date, or from the last mature cohort.
AHEAD_OF_TODAY, AHEAD_OF_MATURE = 6, 10
_HIGHEST = 0.999


def forecast(cohorts: Cohorts, samples: Samples, curve: Calibration) -> Current | None:
    """The current level as a mean PD of the observation window. `curve` is at that window's default rate."""
    rows, rate = samples.usual & cohorts.cells.strata.dated, samples.counted.rate
    if not (rows & cohorts.mature).any() or not 0 < rate < 1:
        return None
    vintages = Vintages.of(cohorts, rows, curve)
    defaults, expected = (
        _by_calendar(*vintages.by_age, vintages.months, cohorts.default_period)
        if vintages.by_age
        else _by_cohort(vintages, cohorts)
    )
    held = np.flatnonzero(expected)
    months = np.arange(held[0], held[-1] + 1)[-SERIES_MONTHS:]
    ahead = AHEAD_OF_TODAY if vintages.by_age else AHEAD_OF_MATURE
    booked_late = bool(months[-1] == cohorts.until)
    found = current_level(defaults[months], expected[months], ahead=ahead, booked_late=booked_late)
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
        by="calendar" if vintages.by_age else "cohort",
        ahead=ahead,
        booked_late=booked_late,
        unbooked=found.unbooked,
        movements=found.movements.tolist(),
        series=[
            SeriesMonth(month_text(month), float(defaults[month]), float(expected[month]), passing)
            for month, passing in zip(months.tolist(), found.passing.tolist(), strict=True)
        ],
    )


def _by_calendar(defaults: Floats, expected: Floats, opened: Integers, period: int) -> tuple[Floats, Floats]:
    """Defaults and those expected, from cohort and age to the month in which they came, counted from year 0."""
    came = (opened[:, None] + np.arange(defaults.shape[1])).ravel()
    return _spread(came - period + 1, np.full(len(came), period), defaults.ravel()), np.bincount(
        came, expected.ravel()
    ).astype(float)


def _by_cohort(vintages: Vintages, cohorts: Cohorts) -> tuple[Floats, Floats]:
    """The same by the month of the mature cohorts. A quarter's or a year's are shared among its months."""
    spans = cohorts.spans[np.searchsorted(cohorts.months, vintages.months)]
    defaults, expected = (
        _spread(vintages.months, spans, part.sum(axis=1)) for part in (vintages.defaults, vintages.expected)
    )
    return defaults, expected


def _spread(first: Integers, spans: Integers, counts: Floats) -> Floats:
    """By month, counts that are each known only for `spans` months from `first`, spread evenly over those."""
    totals = np.zeros(int((first + spans).max()))
    for later in range(int(spans.max())):
        np.add.at(totals, (first + later)[later < spans], (counts / spans)[later < spans])
    return totals
