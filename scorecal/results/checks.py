"""The figures behind a card's lights and its decision. An undefined figure is NaN."""

from dataclasses import dataclass
from math import nan
from typing import Literal

from scorecal.core.arrays import Integers
from scorecal.core.ranking import Ranking
from scorecal.results.rates import GradeTest, GroupTest, Period, SegmentTest
from scorecal.statistics.goodness import HosmerLemeshow, NormalTest
from scorecal.statistics.scoring import Spiegelhalter
from scorecal.statistics.stability import Concentration, Migration

Role = Literal["held_out", "new", "fitted"]


@dataclass(frozen=True)
class Losses:
    brier: float
    log_loss: float


@dataclass(frozen=True)
class YearsTest(NormalTest):
    role: Role
    years: int


@dataclass(frozen=True)
class Inversion:
    """Neighbouring grades of which the worse has the lower default rate."""

    better: str
    worse: str
    rates: tuple[float, float]
    p_value: float


@dataclass(frozen=True)
class Backtests:
    """The tests of PDs against default rates.

    `role` names the rows: "held_out", "new" (unseen by the approved calibration) or "fitted".

    `draws` is the number of years, and so of draws of the economy, that the correlated test counts.
    """

    role: Role
    months: Period
    correlation: float
    draws: float
    level_error: float
    portfolio: GroupTest
    grades: list[GradeTest]
    grade_scores: Losses
    grade_ranking: Ranking
    segments: list[SegmentTest]
    hosmer_lemeshow: HosmerLemeshow
    spiegelhalter: Spiegelhalter
    normal_test: YearsTest | None
    inversions: list[Inversion]


@dataclass(frozen=True)
class Discrimination:
    """How well a card ranks, against its reference.

    `share` is the Gini over its reference, and `ecb_p_value` tests the AUC against an exact reference.
    `levelled` says that the segments' levels were set afresh on these rows.
    """

    months: Period
    defaults: int
    auc: float
    auc_se: float
    lower: float
    upper: float
    gini: float
    ks: float
    reference_auc: float = nan
    reference_gini: float = nan
    share: float = nan
    p_value: float = nan
    ecb_p_value: float = nan
    levelled: bool = False


@dataclass(frozen=True)
class StabilityBin:
    """The shares of the scores from `start` to under `below`, or of a special `group`."""

    start: float | str | None
    below: float | str | None
    group: str | None
    reference: float
    current: float
    empty: bool


@dataclass(frozen=True)
class Stability:
    """The population stability index of a card's scores.

    `reference` is "approved" or "earlier". `sizes` are the effective rows then and now.
    """

    psi: float
    critical: float
    p_value: float
    sizes: tuple[float, float]
    bins: list[StabilityBin]
    months: Period
    reference_months: Period
    reference: str


@dataclass(frozen=True)
class GradeConcentration(Concentration):
    largest_grade: str
    largest_share: float
    hi_exposure: float


@dataclass(frozen=True, eq=False)
class GradeMigration(Migration):
    months: tuple[str, str]
    counts: Integers
    defaulted: Integers
    left: Integers


@dataclass(frozen=True)
class YoungCohort:
    """An immature cohort's defaults so far, beside those that its PDs expect by this `age`, in months."""

    cohort: str
    age: int
    rows: int
    defaults: int
    rate: float
    expected_rate: float


@dataclass(frozen=True)
class EarlyRead:
    """The `current` level over the mean `pd` under test, both on the observation window."""

    current: float
    pd: float
    ratio: float
    cohorts: list[YoungCohort]


@dataclass(frozen=True)
class Criterion:
    """One figure of the new outcomes, and whether it is material and significant."""

    value: float = nan
    p_value: float = nan
    material: bool = False
    significant: bool = False

    @property
    def fails(self) -> bool:
        return self.material and self.significant


@dataclass(frozen=True)
class LevelTest(Criterion):
    """Observed over expected defaults, each counted once.

    `fit_error` is the allowance for the approved fit, in log-odds. A gap of `detectable` is found 4 times in 5.
    """

    months: Period = None
    rows: int = 0
    observed: float = 0.0
    expected: float = 0.0
    fit_error: float = nan
    detectable: float = nan


@dataclass(frozen=True)
class Evidence:
    """The approved best estimate against the outcomes, outside any odd months.

    Attributes:
        level: On the new cohorts of the observation window.
        window: On that whole window, odd months too.
        usual_window: On the window without its odd months, if it has any.
        move: What a shift to a current or long-run level would multiply the mean PD by.
        segment: Today's PD over the approved one, in the segment of `by` that has moved most against the others.
        special: Observed over expected in the special group that has moved most, as a multiple of the scored rows'.
        shape_months: The cohorts since the shape was fitted, which give the tests of ranking and shape.
        shape_counts: Whether those cohorts and their `shape_defaults` are enough for a finding.
        reference_counts: Whether the reference Gini rests on enough defaults for a finding.
    """

    level: LevelTest = LevelTest()
    window: LevelTest = LevelTest()
    usual_window: LevelTest | None = None
    move: Criterion = Criterion()
    segment: Criterion = Criterion()
    segment_name: str | None = None
    ranking: Discrimination | None = None
    gini: Criterion = Criterion()
    slope: Criterion = Criterion()
    bend: Criterion = Criterion()
    special: Criterion = Criterion()
    special_name: str | None = None
    shape_months: Period = None
    shape_defaults: float = 0.0
    shape_counts: bool = False
    reference_counts: bool = False
