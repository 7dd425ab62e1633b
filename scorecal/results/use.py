"""Cards in use: segment levels, a challenger, the portfolio's one PD, and whether the grades are sound."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from scorecal.core.wording import Phrase
from scorecal.results.forecasts import Difference, Differences
from scorecal.results.impact import Score
from scorecal.results.lights import Light
from scorecal.results.rates import GradeTest, GroupTest, Period


@dataclass(frozen=True)
class Performance:
    gini: float
    brier: float
    log_loss: float


@dataclass(frozen=True)
class SegmentRow:
    """A segment's rows in the observation window, with its best estimate and that mean PD's 95% interval.

    `pooled_pd` is its mean PD at the card's overall level. `shift` is its level in log-odds above that, with a
    95% interval, and `before` the shift in force.
    """

    segment: str
    rows: int
    defaults: int
    default_rate: float
    pooled_pd: float
    pd: float
    pd_lower: float
    pd_upper: float
    shift: float
    lower: float
    upper: float
    before: float | None


@dataclass(frozen=True)
class SegmentGain:
    """The held-out losses with levels by the column `by`, less those without. `share` of the log-loss is saved."""

    by: str
    differences: Differences
    share: float


@dataclass(frozen=True)
class SegmentLevels:
    by: str
    levels: list[SegmentRow]


@dataclass(frozen=True)
class Challenge:
    """Two cards on the same held-out rows. The differences are the challenger's figures less the other's."""

    replaces: str
    kind: str
    folds: int
    months: Period
    rows: int
    defaults: int
    old: Performance
    new: Performance
    gini: Difference
    brier: Difference
    log_loss: Difference


@dataclass(frozen=True)
class Swapped:
    """Accounts that one card approves and the other does not, with a 95% interval for their default rate."""

    rows: int
    defaults: int
    default_rate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Approvals:
    pd: float
    score: Score
    approval_rate: float
    default_rate: float


@dataclass(frozen=True)
class Swap:
    """A cut-off of the old card, and the challenger's cut-off that `keeps` one of its two rates."""

    keeps: Literal["approval_rate", "default_rate"]
    old: Approvals
    new: Approvals
    swapped_in: Swapped
    swapped_out: Swapped


@dataclass(frozen=True)
class CardShare:
    """One card's part of the portfolio.

    `share` is of the data up to the as-of date, by any sampling weights.

    `test` is of the card's rows under test, if it has any.
    """

    rows: int
    share: float
    test: GroupTest | None
    performance: Performance | None


@dataclass(frozen=True)
class Combined:
    """One PD for each account, from the first card in `use` that can score it, on each card's rows under test."""

    cards: Mapping[str, CardShare]
    uncovered_rows: int
    uncovered_share: float
    roles: list[str]
    months: Period
    portfolio: GroupTest
    grades: list[GradeTest]
    performance: Performance


@dataclass(frozen=True)
class Neighbours:
    """The one-sided test that the worse grade defaults more. The p-value is NaN where defaults are too few."""

    better: str
    worse: str
    rates: tuple[float, float]
    z: float
    p_value: float
    differ: bool


@dataclass(frozen=True)
class Unlike:
    """A segment whose default rate differs from that of the rest of its grade."""

    grade: str
    segment: str
    rates: tuple[float, float]
    z: float
    light: Light


@dataclass(frozen=True)
class AssignedGrade:
    """A grade's PD, the mean fitted PD of its rows, and how far the first is above the second."""

    grade: str
    rows: int
    share: float
    fitted: float
    assigned: float
    gap: float
    material: bool


@dataclass(frozen=True)
class Assigned:
    """The assigned PDs against the fitted ones, on the rows that set the level. `flags` say what stands out."""

    fitted: float
    assigned: float
    gap: float
    material: bool
    grades: list[AssignedGrade]
    flags: list[Phrase]


@dataclass(frozen=True)
class SuggestedGrade:
    grade: str
    upper_pd: float
    pd: float
    share: float
    default_rate: float


@dataclass(frozen=True)
class Soundness:
    """Whether neighbouring grades differ, and segments within a grade are alike.

    `merges` are the runs of grades that, each made one grade, would leave only neighbours that differ.
    Where there are any, `suggested` is a scale whose grades all differ, if the defaults support one.
    """

    neighbours: list[Neighbours]
    merges: list[list[str]]
    grades_left: int
    alike: Light
    unlike: list[Unlike]
    suggested: list[SuggestedGrade]
