"""Proper scoring rules, and their decomposition by isotonic regression, for a table keyed by PD."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, xlog1py, xlogy

from scorecal.core.arrays import Integers, blocks, dot
from scorecal.core.facts import Printout
from scorecal.core.isotonic import isotonic_regression
from scorecal.core.table import ScoreTable
from scorecal.statistics.hypothesis import HypothesisTest, figure


def isotonic_steps(table: ScoreTable, sign: int = 1) -> tuple[ScoreTable, Integers]:
    """Adjacent violators pooled by weight: the table of the steps, and the row where each begins."""
    runs, starts = table.runs
    steps = isotonic_regression(runs.bad / runs.weight, weights=runs.weight, increasing=sign > 0).blocks[:-1]
    rates = np.add.reduceat(runs.bad, steps) / np.add.reduceat(runs.weight, steps)
    # Steps whose rates differ only by rounding are one step, whatever the unit of the weights.
    steps = steps[np.append(True, sign * np.diff(rates) > 1e-12 * rates[1:])]
    return runs.pooled(steps, runs.score[steps]), starts[steps]


def brier(table: ScoreTable) -> float:
    """Mean squared gap between PD and outcome."""
    pds = table.score
    total = sum(table.bad[b] @ (1 - pds[b]) ** 2 + table.good[b] @ pds[b] ** 2 for b in blocks(len(pds)))
    return float(total) / table.total


def log_loss(table: ScoreTable) -> float:
    """Mean of −ln(the probability given to what happened). Infinite after a default at PD 0: nothing is clipped."""
    pds, bad, good = table.score, table.bad, table.good
    inner = slice(int(pds[0] == 0), len(pds) - int(pds[-1] == 1))
    total = sum(
        xlogy(bad[end], pds[end]) + xlog1py(good[end], -pds[end]) for end in (0, -1) if pds[end] in (0, 1)
    )
    pds, bad, good = pds[inner], bad[inner], good[inner]
    total += sum(bad[b] @ np.log(pds[b]) + good[b] @ np.log1p(-pds[b]) for b in blocks(len(pds)))
    return abs(float(total)) / table.total


@dataclass(frozen=True)
class Decomposition:
    """score = miscalibration − discrimination + uncertainty (Dimitriadis, Gneiting and Jordan 2021)."""

    miscalibration: float
    discrimination: float
    uncertainty: float


def decompose(
    table: ScoreTable, brier_score: float, log_loss_score: float
) -> tuple[Decomposition, Decomposition]:
    """Both rules against the forecast's own isotonic fit and against a constant PD. It needs no bins."""
    steps, _ = isotonic_steps(table)
    recalibrated = ScoreTable(steps.bad / steps.weight, steps.sums)
    constant = steps.pooled(np.zeros(1, dtype=np.intp), np.array([table.rate]))
    parts = []
    for rule, score in ((brier, brier_score), (log_loss, log_loss_score)):
        best, reference = rule(recalibrated), rule(constant)
        parts.append(Decomposition(score - best, reference - best, reference))
    return parts[0], parts[1]


@dataclass(frozen=True, repr=False)
class Spiegelhalter(HypothesisTest):
    """z is positive when the Brier score is worse than the PDs themselves imply. The p-value is two-sided."""

    z: float
    p_value: float

    name = "Spiegelhalter test"
    hypothesis = "the PDs are right"
    alternative = "the Brier score is worse or better than the PDs imply"

    @property
    def statistic(self) -> float:
        return self.z

    def _printout(self) -> Printout:
        return self._shown(f"z = {figure(self.z)}", self.p_value)


def spiegelhalter(table: ScoreTable) -> Spiegelhalter:
    """z = Σ (y − p)(1 − 2p) / √Σ (1 − 2p)²·p·(1 − p), on the effective size of the sample."""
    pds = table.score
    lever = 1 - 2 * pds
    variance = dot(table.weight, lever**2 * pds * (1 - pds)) / table.efficiency(pds)
    z = dot(table.bad - table.weight * pds, lever) / math.sqrt(variance) if variance > 0 else np.nan
    return Spiegelhalter(z, float(2 * ndtr(-abs(z))))
