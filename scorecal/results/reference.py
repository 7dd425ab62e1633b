"""What an approved calibration must remember, so that later outcomes can be judged against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import nan
from typing import Annotated

import numpy as np
from pydantic import AllowInfNan, BeforeValidator
from scipy.special import ndtri

from scorecal.config.model import Definition
from scorecal.config.policy import Policy
from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration
from scorecal.core.score import MISSING, ScoreType
from scorecal.core.table import ScoreTable
from scorecal.data.inputs import InputBins
from scorecal.results.level import Margin
from scorecal.results.rates import Months
from scorecal.statistics.stability import Psi, even_edges, psi

# What stands for the infinite information of an exact calibration in strict JSON.
_EXACT = 1e12
# A figure that may be undefined, which a stored file holds as null.
_MaybeNan = Annotated[float, AllowInfNan(), BeforeValidator(lambda stored: nan if stored is None else stored)]


@dataclass(frozen=True)
class Mix:
    """A population's weight in bins of the score, with open ends, and in each special group."""

    edges: list[float]
    groups: list[str]
    shares: list[float]
    size: float

    @classmethod
    def of(cls, table: ScoreTable, score: ScoreType) -> "Mix":
        ordinary, _ = score.split(table)
        edges = even_edges(ordinary.score, ordinary.weight).tolist()
        groups = list(dict.fromkeys([*(score.special or {}), MISSING]))
        return cls(edges, groups, _shares(table, score, edges, groups).tolist(), effective_size(table))

    def stability(self, table: ScoreTable, score: ScoreType, alpha: float) -> Psi:
        current = _shares(table, score, self.edges, self.groups)
        return psi(self.shares, current, alpha=alpha, sizes=(self.size, effective_size(table)))


def _shares(table: ScoreTable, score: ScoreType, edges: list[float], groups: list[str]) -> Floats:
    ordinary, special = score.split(table)
    bins = np.bincount(np.searchsorted(edges, ordinary.score, side="right"), ordinary.weight, len(edges) + 1)
    return np.append(bins, [special[name].total if name in special else 0.0 for name in groups]) / table.total


def effective_size(table: ScoreTable) -> float:
    """Kish's effective size, taking an obligor's rows as one: its score changes little between dates."""
    ones = np.ones(len(table))
    return table.total**2 / float(table.covariance(ones, ones)[0, 0])


@dataclass(frozen=True)
class Population:
    """The mean final PD of some rows, the share approved at each cut-off, and the shares of flagged scores."""

    mean_pd: float
    approvals: dict[str, float]
    missing: float
    special: float
    out_of_range: float
    new_segment: float


@dataclass(frozen=True, kw_only=True)
class Reference:
    """The evidence behind a calibration, as it stood when its shape or level was last set.

    `seen` is the card's outcomes by month, and `history` the months behind a long-run target,
    whose years' mean PDs are `year_pds`.
    Variances are in log-odds, and `centre` is the log-odds at which the level was measured. `implied_gini`
    is the Gini that the PDs themselves promise on that population. `redevelop` marks an open finding that the
    card should be redeveloped; the ranking is then still that of before the finding. `accounts` is a sketch
    of the ids of undated rows. `shape_until` is the last cohort that the shape was fitted on, and
    `ranking_defaults` are the defaults behind the AUC. `population` and `inputs` are of the rows behind `mix`,
    and `taken` is the card's share of the rows of that time among the cards in `use`.
    """

    seen: Months
    fingerprint: str
    basis: str
    target: float
    shared_with: list[str]
    history: Months
    level_variance: float
    centre: float
    slope_variance: float
    information: float
    auc: _MaybeNan
    auc_se: _MaybeNan
    implied_gini: _MaybeNan
    mix: Mix
    grade_shares: dict[str, float]
    year_pds: Mapping[str, float] = field(default_factory=dict)
    redevelop: bool = False
    shape_until: str | None
    ranking_defaults: float
    accounts: str | None = None
    population: Population | None = None
    taken: float | None = None
    inputs: Mapping[str, InputBins] = field(default_factory=dict)

    def capped(self, policy: Policy) -> "Reference":
        """The reference with its variances capped, so that a gap of twice the material size is significant.

        Without this limit, a calibration made on a handful of defaults would survive any amount of evidence.
        """
        z = float(ndtri(1 - policy.decision_level / 2))
        level, slope = ((2 * size / z) ** 2 for size in (policy.material_gap, 1 - policy.slope_low))
        return replace(
            self,
            level_variance=min(self.level_variance, level),
            slope_variance=min(self.slope_variance, slope),
            information=max(self.information, 1 / level) if level else self.information,
        )


@dataclass(frozen=True)
class ApprovalNote:
    number: int
    by: str
    effective: str
    run: str


@dataclass(frozen=True)
class MeanPds:
    """The mean best estimate and final PD of an observation window.

    `segments` has, by column and label, a segment's share of the rows times its mean best estimate.
    """

    best: float
    final: float
    segments: dict[str, dict[str, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class ApprovedRecord:
    """What a run's results keep of the calibration that it was compared with. A proposal has no `approval`."""

    definition: Definition
    reference: Reference
    sha256: str
    margins: list[Margin]
    approval: ApprovalNote | None
    means: MeanPds | None = None


@dataclass(frozen=True, eq=False)
class Approved:
    """A card's calibration in force, with the `content` of its file."""

    calibration: Calibration
    record: ApprovedRecord
    content: bytes

    @property
    def reference(self) -> Reference:
        return self.record.reference


def unobserved(calibration: Calibration, seen_until: str | None) -> Reference:
    """The reference of an adopted calibration, before a run has seen the cohorts behind it.

    It has seen the month `seen_until` and all before it. With no fit behind it, it has no error.
    """
    sample = calibration.sample if calibration.band else None
    information = sample.defaults * (1 - sample.defaults / sample.rows) if sample and sample.rows else 0
    return Reference(
        seen={seen_until: [0.0] * 4} if seen_until else {},
        fingerprint="",
        basis="",
        target=0.0,
        shared_with=[],
        history={},
        level_variance=1 / information if information else 0.0,
        centre=sample.log_odds + calibration.best_estimate().shift if sample else 0.0,
        slope_variance=_slope_variance(calibration, information) if information else 0.0,
        information=information or _EXACT,
        auc=nan,
        auc_se=nan,
        implied_gini=nan,
        mix=Mix([], [], [], 0.0),
        grade_shares={},
        shape_until=seen_until,
        ranking_defaults=0.0,
    )


def _slope_variance(calibration: Calibration, information: float) -> float:
    """A line has it from its fit. For a curve it follows from the spread of the log-odds over the fitted bands."""
    if line := calibration.coefficients:
        return (line.slope_se / line.slope) ** 2 if line.slope else 0.0
    score, rows, rate = (np.array(calibration.observed.get(key, [])) for key in ("score", "rows", "rate"))
    if not (weight := rows * rate * (1 - rate)).any():
        return 0.0
    log_odds = np.interp(
        calibration.score.to_axis(score), calibration.curve.knots, calibration.curve.log_odds
    )
    spread = float(np.cov(log_odds, aweights=weight, bias=True))
    return 1 / (information * spread) if spread > 0 else 0.0


def is_unobserved(reference: Reference) -> bool:
    return not reference.fingerprint
