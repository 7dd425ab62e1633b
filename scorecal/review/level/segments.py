"""The levels of a card's segments: shrunk over all mature cohorts, and then moved as each has lately moved."""

from collections.abc import Mapping

import numpy as np

from scorecal.config.policy import Policy
from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.labels import Labels
from scorecal.core.segments import SegmentLevel
from scorecal.core.table import ScoreTable
from scorecal.data.cohorts import Cohorts
from scorecal.fitting.segmented import levels_within, with_levels
from scorecal.fitting.shrinkage import Levels
from scorecal.results.checks import Criterion
from scorecal.review.level.current import SERIES_MONTHS
from scorecal.review.lights import gap_p_values
from scorecal.review.measures import at_rate, keyed_by_pd, pds_on, segment_tables
from scorecal.review.vintages import Vintages
from scorecal.statistics.backtest import Groups, groups_of
from scorecal.statistics.current import segment_moves
from scorecal.statistics.goodness import holm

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
    return with_levels(curve, by, *_measured(curve, cohorts, rows), window, moves)


def with_latest_moves(
    curve: Calibration, by: str, cohorts: Cohorts, rows: Mask, window: ScoreTable
) -> tuple[Calibration, dict[str, SegmentLevel]]:
    """The same, with the moves that the `rows` show, young ones included. It gives those moves too."""
    measured = _measured(curve, cohorts, rows)
    moves = _latest_moves(with_levels(curve, by, *measured), cohorts, rows)
    return with_levels(curve, by, *measured, window, moves), moves


def _measured(curve: Calibration, cohorts: Cohorts, rows: Mask) -> tuple[ScoreTable, Levels]:
    rows = rows & cohorts.mature
    period = np.searchsorted(_PERIODS, cohorts.last - cohorts.month, side="right")
    tables = [cohorts.rows_of(rows & (period == one)) for one in np.unique(period[rows])]
    whole = cohorts.rows_of(rows)
    return whole, levels_within(curve, whole, tables)


def _latest_moves(curve: Calibration, cohorts: Cohorts, rows: Mask) -> dict[str, SegmentLevel]:
    """How far each segment has moved from its level in the curve, by the model of the current level.

    It reads each cohort's defaults so far, against those that the segment would have at that cohort's own level.
    """
    cells = cohorts.cells
    rows = rows & cells.strata.dated & (cohorts.month > cohorts.month[rows].max() - SERIES_MONTHS)
    if cells.segment is None or len(np.unique(cohorts.month[rows])) < 2:
        return {}
    vintages, labels = Vintages.of(cohorts, rows, curve, by_segment=True), cells.segment.values

    def by_segment(values: Floats) -> Floats:
        return np.bincount(vintages.segment, values, len(labels)).astype(float)

    placed = vintages.months - vintages.months[0] == np.arange(np.ptp(vintages.months) + 1)[:, None]
    defaults, expected = (
        placed @ np.array([*map(by_segment, part)]) for part in (vintages.defaults, vintages.expected)
    )
    own_level = defaults.sum(axis=1) / np.maximum(expected.sum(axis=1), 1e-100)
    moves, errors = segment_moves(defaults.T, expected.T * own_level)
    # A move in the logarithm of a segment's mean PD is this much larger in log-odds.
    weight = vintages.rows.sum(axis=0) * vintages.pds
    to_log_odds = (by_segment(weight) + 1e-100) / (by_segment(weight * (1 - vintages.pds)) + 1e-100)
    return {
        label: SegmentLevel(0, 0, float(moves[at] * to_log_odds[at]), float(errors[at] * to_log_odds[at]))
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
    approved: Calibration, today: Calibration, window: ScoreTable, new: ScoreTable | None, policy: Policy
) -> tuple[str | None, Criterion]:
    """The segment whose level is most clearly not the approved one, and today's PD over that on the `window`.

    Each is set against the card's overall level, since a move of all segments together is the card's own. A gap must be
    significant on the `new` rows. A current level has none, since its estimate is already shrunk.
    """
    if approved.segments is None or not (len(window) and window.by_segment):
        return None, Criterion()
    segment = window.by_segment.segment
    present = np.flatnonzero(np.bincount(segment.codes))
    before, now = (
        np.bincount(segment.codes, window.detailed.weight * pds_on(window, at_rate(one, window)))[present]
        for one in (approved, today)
    )
    labels, ratios = [segment.values[at] for at in present], now / before
    material = np.abs(ratios - 1) > policy.material_gap
    p_values = np.full(len(labels), np.nan)
    significant = material
    if new is not None:
        tested, levelled = segment_tables(new), at_rate(approved, new)
        groups = Groups.join([groups_of(keyed_by_pd(table, levelled)) for table in tested.values()])
        found = holm(gap_p_values(groups, level_errors(approved, list(tested)) ** 2))
        by_label = dict(zip(tested, found.tolist(), strict=True))
        p_values = np.array([by_label.get(label, 1.0) for label in labels])
        significant = p_values < policy.decision_level
    at = int(np.argmax(np.abs(np.log(ratios)) + 100 * (material & significant)))
    return labels[at], Criterion(
        float(ratios[at]), float(p_values[at]), bool(material[at]), bool(significant[at])
    )
