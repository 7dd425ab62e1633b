"""All that a run found for one card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from scorecal.config.model import Definition
from scorecal.core.calibration import Coefficients, Step
from scorecal.core.wording import Phrase, Sentence, english
from scorecal.results.checks import (
    Backtests,
    Discrimination,
    EarlyRead,
    Evidence,
    GradeConcentration,
    GradeMigration,
    Stability,
)
from scorecal.results.extract import DevelopmentSample, Exclusions, Leavers
from scorecal.results.forecasts import HeldOut
from scorecal.results.impact import Impact
from scorecal.results.level import Attribution, LevelResult, Scenario, Span
from scorecal.results.lights import Light, Statistic
from scorecal.results.rates import Cohort, GainsBand, ObservedBand, Period
from scorecal.results.reference import ApprovedRecord, MeanPds, Reference
from scorecal.results.use import Assigned, Challenge, SegmentGain, SegmentLevels, Soundness, Swap

Decision = Literal["initial", "insufficient", "keep", "watch", "shift", "refit", "redevelop"]
Action = Literal["keep", "shift", "refit"]


@dataclass(frozen=True)
class ScoreFacts:
    column: str
    kind: str | None
    higher_is: str | None


@dataclass(frozen=True)
class Reconciled:
    """A line on the way from the data to a card's sample. What is left out is negative.

    An excluded period has its `reason`.
    """

    line: str
    rows: int
    defaults: int
    reason: str | None = None


@dataclass(frozen=True)
class CurvePoint:
    """The PDs at one score.

    `pd` and its interval are the best estimate. `before` is NaN where the card had no PD.
    """

    score: float
    label: float | str
    pd: float
    lower: float
    upper: float
    final: float
    before: float


@dataclass(frozen=True)
class CurveTable:
    """A card's curve beside its observed default rates.

    `levelled` is `observed` with its odds multiplied by `odds_ratio`, which takes it to the curve's level.
    """

    points: list[CurvePoint]
    observed: list[ObservedBand]
    levelled: list[ObservedBand]
    odds_ratio: float


@dataclass(frozen=True)
class SpecialGroup:
    """The rows and the PD of one special code, or of the missing scores.

    Without its `own_pd`, a group gets the portfolio PD.
    """

    name: str
    codes: list[float | str]
    rows: int
    defaults: int
    default_rate: float | None
    own_pd: bool
    pd: float
    final: float


@dataclass(frozen=True)
class MappedScore:
    """A line of the table from score to PD.

    `before` is the PD in force, or else the card's own. It is NaN, with no grade, where there is neither.
    """

    score: float | str | None
    special: str | None
    pd: float
    final: float
    grade: str
    points: float
    before: float
    grade_before: str | None


@dataclass(frozen=True, eq=False)
class CardResult:
    """All that a run found for one card.

    The counts are of the calibration sample, the mean PDs of the observation window, and `brier`,
    `log_loss` and `auc` of the held-out rows. `calibration` is the proposal's file in the run folder.
    """

    derived: ClassVar = ("reason", "notes")

    rows: int
    defaults: int
    observed_rate: float
    mean_pd: float
    final_mean_pd: float
    method: str
    brier: float
    log_loss: float
    auc: float
    decision: Decision
    why: Phrase
    action: Action
    findings: list[Phrase]
    calibration: str
    method_why: Phrase | None
    interval_method: str | None
    score: ScoreFacts
    rounding: float | None
    coefficients: Coefficients | None
    steps: tuple[Step, ...]
    reconciliation: list[Reconciled]
    months: Period
    held_out: HeldOut
    level: LevelResult
    means: MeanPds
    attribution: Attribution | None
    bridge: list[Span]
    what_if: list[Scenario]
    lights: Mapping[str, Light]
    statistics: Mapping[str, Statistic]
    backtests: Backtests
    ranking: Discrimination
    gains: list[GainsBand]
    stability: Stability | None
    concentration: GradeConcentration
    cohorts: list[Cohort]
    early: EarlyRead | None
    evidence: Evidence | None
    migration: GradeMigration | None
    impact: Impact
    assigned: Assigned | None
    soundness: Soundness
    segments: SegmentLevels | None
    segment_gain: SegmentGain | None
    challenge: Challenge | None
    swap_set: list[Swap] | None
    curve: CurveTable
    special: list[SpecialGroup]
    mapping: list[MappedScore]
    changes: list[str]
    approved: ApprovedRecord | None
    definition: Definition
    fingerprint: str
    reference: Reference
    leavers: Leavers | None = None
    exclusions: Exclusions | None = None
    development: DevelopmentSample | None = None

    @property
    def is_given(self) -> bool:
        """Whether the calibration was handed to `validate`."""
        return self.held_out.kind == "given"

    @property
    def reason(self) -> Sentence:
        return english(self.why, given=self.is_given)

    @property
    def notes(self) -> list[Sentence]:
        return [english(finding, given=self.is_given) for finding in self.findings]
