"""Default rates against PDs, a row for each group."""

from dataclasses import dataclass

from scorecal.results.lights import Light

# The first and last month, such as "2025-03". Rows without dates have None.
Period = tuple[str, str] | None
# By month: rows, defaults, and the same two by weight, scaled so that its unit drops out.
Months = dict[str, list[float]]


@dataclass(frozen=True)
class Rates:
    """A group's mean PD and default rate, with a 95% Jeffreys interval for the rate."""

    pd: float
    rows: int
    defaults: int
    default_rate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class GroupTest(Rates):
    """A p-value is against "PD too low" unless it is named `_high`."""

    effective_rows: float
    effective_defaults: float
    expected: float
    observed_over_expected: float
    ratio_lower: float
    ratio_upper: float
    jeffreys_p: float
    jeffreys_p_high: float
    binomial_p: float
    binomial_p_high: float
    correlated_p: float
    correlated_p_high: float
    light: Light


@dataclass(frozen=True)
class GradeTest(GroupTest):
    grade: str
    weighted_rows: float


@dataclass(frozen=True)
class SegmentTest(GroupTest):
    column: str
    segment: str
    gini: float


@dataclass(frozen=True)
class Cohort(Rates):
    """The default rate and the PDs of one month, quarter or year.

    `role` is "fitted", "new" (unseen by the approved calibration), "excluded" or "immature".

    Rows of an `excluded` period, mature or not, stand apart from the rest of their cohort.
    """

    cohort: str
    role: str
    gini: float
    psi: float
    excluded: bool


@dataclass(frozen=True)
class ObservedBand(Rates):
    """A band of scores, drawn at its median."""

    score: float
    label: float | str


@dataclass(frozen=True)
class GainsBand:
    """A band of PDs, with its riskiest and its safest ordinary score. The shares run up from the riskiest band."""

    riskiest: float | str | None
    safest: float | str | None
    pd: float
    rows: int
    defaults: int
    default_rate: float
    rows_share: float
    captured: float
    lift: float
