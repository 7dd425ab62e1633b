"""A card's level: its target, the years behind it, the margins and the bridge."""

from dataclasses import dataclass
from typing import Literal

from scorecal.config.model import Basis
from scorecal.core.wording import Phrase, phrase
from scorecal.results.lights import Light
from scorecal.results.rates import Months, Period

# The basis of a target or, for a curve that is left at its own level, "curve".
LevelBasis = Basis | Literal["curve"]
SeriesKind = Literal["calendar", "cohort", "mature"]


@dataclass(frozen=True)
class Year:
    """A year of a supplied history has no counts. `share` is the part of a year that its cohorts cover."""

    year: int
    default_rate: float
    months: int | None = None
    rows: int | None = None
    defaults: int | None = None
    share: float = 1.0


@dataclass(frozen=True)
class Margin:
    """An addition to the mean PD. A and B have a `reason`; C has a `basis` and a `confidence`."""

    name: str
    size: float
    reason: str | None = None
    basis: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Span:
    """A level that the bridge stands on (`move` is None), or a move in basis points to the next level.

    A move that the config lacks the facts for has no `level` either, and a note that says so.
    """

    name: str
    level: float | None
    move: float | None = None
    note: Phrase | None = None


@dataclass(frozen=True)
class Counted:
    """The default rate of the observation window, with its 95% interval. Each of the `defaults` counts once."""

    months: Period
    rows: int
    defaults: int
    rate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class OddMonth:
    """A cohort with `ratio` times the defaults that the months around it imply."""

    month: str
    ratio: float
    mature: bool


@dataclass(frozen=True)
class SeriesMonth:
    """A month of the current level's series, with the probability that it was part of a passing episode."""

    month: str
    defaults: float
    expected: float
    passing: float


@dataclass(frozen=True)
class Current:
    """The current level with its 95% interval, as mean PDs of the observation window: `ratio` times its default rate.

    The counts are of young cohorts. The `series` is `by` "calendar" month, by "cohort", or by "mature" cohort alone.
    The other fields are the settings and the results of `current_level`.
    """

    mean_pd: float
    lower: float
    upper: float
    ratio: float
    error: float
    rows: int
    defaults: int
    by: SeriesKind
    ahead: int
    booked_late: bool
    unbooked: float
    movements: list[float]
    series: list[SeriesMonth]


@dataclass(frozen=True)
class CycleYear:
    year: int
    default_rate: float
    mean_pd: float


@dataclass(frozen=True)
class CycleGrade:
    """A grade's PD and default rate, each a mean over the years in which it has rows."""

    grade: str
    years: int
    rows: int
    defaults: int
    pd: float
    default_rate: float
    p_value: float
    light: Light


@dataclass(frozen=True)
class Cycle:
    """How a card's PDs and default rates have moved over the years.

    `sensitivity` is the rise in a year's mean PD for each unit of rise in its default rate.
    """

    years: list[CycleYear]
    whole_mean: float
    recent_mean: float
    recent_years: int
    sensitivity: float
    asset_correlation: float
    grades: list[CycleGrade]


@dataclass(frozen=True)
class SegmentMove:
    """A segment's parts of the moves in the mean PD. `gap` is its part of the default rate less the PDs in force."""

    column: str
    segment: str
    share: float
    mix: float
    risk: float
    gap: float


@dataclass(frozen=True)
class Attribution:
    """Why the mean final PD has moved since approval. The three causes add up to that move.

    `approved` is the mean best estimate then. Where that is not known, it and `mix` are NaN.
    """

    approved: float
    mix: float
    risk: float
    margins: float
    segments: list[SegmentMove]


@dataclass(frozen=True)
class Scenario:
    """The mean best estimate at another level, and what the final PDs would then give on the live book."""

    scenario: str
    mean_pd: float
    expected_loss: float | None
    approval_rate: float | None


@dataclass(frozen=True)
class LevelResult:
    """A card's level, and the figures behind it.

    The counts, the rate and the mean PDs are those of the observation window, chosen for the reason `why`.

    For a long-run target they are means over the years. `shape_why` says how a new curve allowed for time.
    `observed` and `current` are those two levels, whatever the basis, and `cohorts` the mature rows by month.
    """

    basis: LevelBasis
    target: float | None
    shared_with: list[str]
    months: Period
    why: Phrase
    shape_why: Phrase | None
    observed: Counted
    current: Current | None
    odd_months: list[OddMonth]
    cohorts: Months
    cycle: Cycle | None
    rows: int
    defaults: int
    observed_rate: float
    promised: float | None
    approved_mean_pd: float | None
    years: list[Year]
    years_supplied: bool
    history_years: float
    short_history: bool
    margins: list[Margin]
    floor: float | None
    bridge: list[Span]

    def lag(self, material: float) -> Phrase | None:
        """A finding, where the current level is further than that share from the counted rate."""
        observed, current = self.observed, self.current
        if current is None or abs(current.ratio - 1) <= material:
            return None
        key = "level.may_lag" if current.lower <= observed.rate <= current.upper else "level.lags"
        if observed.months and any(one.mature and one.month >= observed.months[0] for one in self.odd_months):
            key = "level.holds_odd"
        return phrase(
            key, rate=observed.rate, current=current.mean_pd, lower=current.lower, upper=current.upper
        )
