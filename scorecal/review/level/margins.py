"""Margins of conservatism and the floor, on top of a best estimate."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from scorecal.config.model import Margins
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.core.table import ScoreTable
from scorecal.results.level import Margin
from scorecal.review.level.target import Level
from scorecal.review.measures import mean_pd, sampling_margin, step_to


def with_margins(
    best: Calibration, level: Level, mature: ScoreTable, wanted: Margins, floor: float | None
) -> tuple[Calibration, list[Margin]]:
    """The final calibration, and each margin's size. Margins add up on the mean PD; the floor comes last."""
    mean = mean_pd(level.sample, best)
    margins = [
        Margin(name, declared.absolute or mean * (declared.relative or 0.0), declared.reason)
        for name, declared in (("A", wanted.A), ("B", wanted.B))
        if declared
    ]
    if wanted.C:
        size, basis = _estimation_error(mature, level, mean, wanted.C.confidence)
        margins.append(Margin("C", size * mean, basis=basis, confidence=wanted.C.confidence))
    final = best
    for margin in margins:
        if (mean := mean + margin.size) >= 1:
            raise ScorecalError("The margins take the mean PD to 100% or more. Write a margin of 10% as 0.1.")
        final = final.stepped(step_to(mean, [(final, level.sample)], "margin"))
    return replace(final, floor=floor), margins


def _estimation_error(mature: ScoreTable, level: Level, mean: float, confidence: float) -> tuple[float, str]:
    """Margin C as a share of the mean PD: the card's own sampling error or, if wider, that of its target."""
    table = mature if level.basis == "long_run" else level.sample
    bounds = [(sampling_margin(table, mean, confidence), "sampling")]
    if level.basis == "long_run":
        bounds.append((level.history.years.margin(confidence), "years"))
    if level.basis == "current" and level.error:
        bounds.append((float(np.expm1(ndtri(confidence) * level.error * (1 - level.mean))), "current"))
    return max(bounds)
