"""The levels of a card's segments: shrunk over all mature cohorts, and then moved as each has lately moved."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit, ndtr

from scorecal.config.policy import Policy
from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.labels import Labels
from scorecal.core.logistic import logit
from scorecal.core.segments import SegmentLevel
from scorecal.core.table import ScoreTable
from scorecal.fitting.segmented import with_levels
from scorecal.portfolio.cohorts import Cohorts
from scorecal.results.checks import Criterion
from scorecal.review.level.current import SERIES_MONTHS
from scorecal.review.measures import mean_pd
from scorecal.review.vintages import Vintages
from scorecal.validation.current import segment_moves
from scorecal.validation.multiple import holm

# Levels are measured within periods that begin this many months before the latest cohort.
_PERIODS = np.array([6, 12, 18, 24, 36, 48, 60, 84])


def with_segment_levels(
    curve: Calibration,
    by: str,
    cohorts: Cohorts,
    rows: Mask,
    window: ScoreTable | None = None,
    moves: Mapping[str, SegmentLevel] | None = None,
) -> Calibration:
    """The curve with a level for each segment, measured within periods so that a change of mix cannot pass for one.

    They are those of the mature `rows`, plus any `moves`, about the overall level of the `window`.
    """
    rows = rows & cohorts.mature
    period = np.searchsorted(_PERIODS, cohorts.last - cohorts.month, side="right")
    tables = [cohorts.rows_of(rows & (period == one)) for one in np.unique(period[rows])]
    return with_levels(curve, by, cohorts.rows_of(rows), tables, window, moves)


def latest_moves(curve: Calibration, cohorts: Cohorts, rows: Mask) -> dict[str, SegmentLevel]:
    """How far each segment has moved from its level in the curve, by the model of the current level.

    It reads each cohort's defaults so far, against those that the segment would have at that cohort's own level.
    """
    cells = cohorts.cells
    rows = rows & cells.strata.dated & (cohorts.month > cohorts.month[rows].max() - SERIES_MONTHS)
    if cells.segment is None or len(np.unique(cohorts.month[rows])) < 2:
        return {}
    vintages, labels = Vintages.of(cohorts, rows, curve, by_segment=True), cells.segment.values
    member = vintages.segment[:, None] == np.arange(len(labels))
    placed = vintages.months - vintages.months[0] == np.arange(np.ptp(vintages.months) + 1)[:, None]
    defaults, expected = (placed @ part @ member for part in (vintages.defaults, vintages.expected))
    own_level = defaults.sum(axis=1) / np.maximum(expected.sum(axis=1), 1e-100)
    moves, errors = segment_moves(defaults.T, expected.T * own_level)
    # A move in the logarithm of a segment's mean PD is this much larger in log-odds.
    weight = vintages.rows.sum(axis=0) * vintages.pds
    stretch = (weight @ member + 1e-100) / (weight * (1 - vintages.pds) @ member + 1e-100)
    return {
        label: SegmentLevel(0, 0, float(moves[at] * stretch[at]), float(errors[at] * stretch[at]))
        for at, label in enumerate(labels)
        if expected[:, at].any()
    }


def level_errors(calibration: Calibration, labels: list[str]) -> Floats:
    """The standard error of each segment's level, which is 0 for one that has none."""
    if not (segments := calibration.segments):
        return np.zeros(len(labels))
    errors = np.array([*(level.error for level in segments.levels.values()), 0.0])
    return errors[segments.positions(Labels(np.arange(len(labels)), labels))]


def moved_segment(
    approved: Calibration, today: Calibration, window: ScoreTable, policy: Policy
) -> tuple[str | None, Criterion]:
    """The segment whose level is most clearly not the approved one, and today's PD over that.

    Each is tested against the card's overall level, since a move of all segments together is the card's own.
    """
    if approved.segments is None or today.segments is None:
        return None, Criterion()
    labels = list(today.segments.levels)
    old = approved.segments.shifts[approved.segments.positions(Labels(np.arange(len(labels)), labels))]
    new = today.segments.shifts[:-1]
    before, now = (logit(mean_pd(window, one.overall())) for one in (approved, today))
    # Today's levels leave the window's mean PD as it is, so the approved ones are first restated to do the same.
    gaps = new - old + logit(mean_pd(window, approved)) - before
    errors = np.hypot(level_errors(today, labels), level_errors(approved, labels)) + 1e-9
    p_values, ratios = 2 * ndtr(-np.abs(gaps) / errors), expit(now + new) / expit(before + old)
    p_values = holm(p_values)
    material, significant = np.abs(np.expm1(gaps)) > policy.material_gap, p_values < policy.decision_level
    at = int(np.argmax(np.where(material & significant, 2 + np.abs(np.log(ratios)), material - p_values)))
    return labels[at], Criterion(
        float(ratios[at]), float(p_values[at]), bool(material[at]), bool(significant[at])
    )
