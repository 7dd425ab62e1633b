"""The calibration slope and intercept, and what they mean in words."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import dot
from scorecal.core.errors import UnsuitableError
from scorecal.core.logistic import fit_line, is_separated, solve_shift
from scorecal.core.score import log_odds_of
from scorecal.core.table import ScoreTable, held

# A reading needs a gap that is both significant at 5% and at least this large.
_MATERIAL = 0.1


@dataclass(frozen=True)
class Recalibration:
    """logit P(default) = joint_intercept + slope · logit(PD). `intercept` is fitted apart, with the slope at 1.

    Figures are NaN where the outcomes do not determine them.
    """

    slope: float = np.nan
    slope_se: float = np.nan
    joint_intercept: float = np.nan
    joint_intercept_se: float = np.nan
    intercept: float = np.nan
    intercept_se: float = np.nan

    @property
    def readings(self) -> list[str]:
        """Keys under [reading] in the wording."""
        found = []
        if abs(self.slope - 1) > max(1.96 * self.slope_se, _MATERIAL):
            found.append("under_confident" if self.slope > 1 else "over_confident")
        if abs(self.intercept) > max(1.96 * self.intercept_se, _MATERIAL):
            found.append("level_low" if self.intercept > 0 else "level_high")
        return found or ["undefined" if math.isnan(self.intercept) else "no_gap"]


def recalibration(table: ScoreTable) -> Recalibration:
    """The calibration slope and intercept of a table keyed by PD.

    PDs of exactly 0 and 1 are held at the most extreme other PD.
    """
    if not 0 < table.rate < 1 or not ((table.score > 0) & (table.score < 1)).any():
        return Recalibration()
    on_logit = held(table.rekeyed(log_odds_of(table.score)))
    bands, intercept = on_logit.coarse(), 0.0
    for view in (bands, on_logit) if bands is not on_logit else (bands,):
        intercept = solve_shift(view.score, view.weight, table.rate, intercept)
    pds = expit(bands.score + intercept)
    intercept_se = 1 / math.sqrt(dot(bands.weight, pds * (1 - pds)) * bands.efficiency(pds))
    try:
        if len(on_logit) > 1 and not is_separated(on_logit):
            line = fit_line(on_logit)
            return Recalibration(
                line.slope, line.slope_se, line.intercept, line.intercept_se, intercept, intercept_se
            )
    except UnsuitableError:
        pass
    return Recalibration(intercept=intercept, intercept_se=intercept_se)
