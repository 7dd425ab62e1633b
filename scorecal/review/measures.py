"""Figures of a table under a calibration, which every part of a review needs."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from scorecal.core.arrays import Floats, Mask, dot
from scorecal.core.calibration import Calibration, Step
from scorecal.core.labels import Labels
from scorecal.core.logistic import solve_shift
from scorecal.core.ranking import ranking
from scorecal.core.scales import MasterScale
from scorecal.core.score import ScoreType
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.strata import month_text
from scorecal.results.rates import Period
from scorecal.statistics.backtest import groups_of
from scorecal.statistics.binomial import jeffreys_interval


def log_odds_at(score: Floats, segment: Labels | None, calibration: Calibration) -> Floats:
    """The log-odds of some scores, each at the level of its segment."""
    if segment and (rule := calibration.segmented_rule()):
        return rule.log_odds_at(score, rule.segments.positions(segment))
    return calibration.rule().log_odds_at(score)


def pds_at(score: Floats, segment: Labels | None, calibration: Calibration) -> Floats:
    return 1 / (1 + np.exp(-log_odds_at(score, segment, calibration)))


def log_odds_on(table: ScoreTable, calibration: Calibration) -> Floats:
    """The log-odds of each row of `table.detailed`."""
    return log_odds_at(
        table.detailed.score, table.by_segment.segment if table.by_segment else None, calibration
    )


def pds_on(table: ScoreTable, calibration: Calibration) -> Floats:
    """The PD of each row of `table.detailed`."""
    return 1 / (1 + np.exp(-log_odds_on(table, calibration)))


def keyed_by_pd(table: ScoreTable, calibration: Calibration) -> ScoreTable:
    return table.detailed.rekeyed(pds_on(table, calibration))


def mean_pd(table: ScoreTable, calibration: Calibration) -> float:
    return table.detailed.mean(pds_on(table, calibration))


def segment_tables(table: ScoreTable) -> dict[str, ScoreTable]:
    """The rows of each value of the card's `by` that has any."""
    if not (parts := table.by_segment):
        return {}
    codes, labels = parts.segment.codes, parts.segment.values
    return {
        labels[at]: parts.rows.take(codes == at).over_segments(Labels(codes[codes == at], labels))
        for at in np.unique(codes).tolist()
    }


def is_padded(calibration: Calibration) -> bool:
    """Whether margins or a floor make the PDs prudent on purpose."""
    return bool(calibration.floor) or any(step.kind == "margin" for step in calibration.steps)


def information(keyed: ScoreTable) -> float:
    """The inverse variance of the level of a table keyed by PD: about its effective number of defaults."""
    return dot(keyed.weight, keyed.score * (1 - keyed.score)) * keyed.efficiency(keyed.score)


def centre_of(keyed: ScoreTable) -> float:
    pds = keyed.score
    return float(np.average(np.log(pds / (1 - pds)), weights=keyed.weight * pds * (1 - pds)))


def implied_gini(keyed: ScoreTable) -> float:
    return ranking(ScoreTable(keyed.score, keyed.weight * np.array([keyed.score, 1 - keyed.score]))).gini


def fingerprint(table: ScoreTable) -> str:
    """A hash of the scores and counts, which is the same from a file, a frame or an engine."""
    scores = np.nan_to_num(table.score, nan=np.inf) + 0.0
    return hashlib.sha256(
        scores.astype("<f8").tobytes() + np.array([table.bad_rows, table.good_rows], "<f8").tobytes()
    ).hexdigest()


def months_of(cells: Cells, chosen: Mask) -> Period:
    """The first and last month of the chosen rows."""
    months = cells.strata.month[chosen & cells.strata.dated & (cells.sizes > 0)]
    return (month_text(int(months.min())), month_text(int(months.max()))) if len(months) else None


def given_scores(cells: Cells, score: ScoreType) -> Floats:
    """The card's grades, or else the ordinary scores that it has given, in order."""
    return (
        np.arange(1.0, len(score.grades) + 1) if score.grades else cells.score[score.is_ordinary(cells.score)]
    )


def grade_weights(table: ScoreTable, calibration: Calibration, scale: MasterScale) -> Floats:
    positions = scale.positions(pds_on(table, calibration))
    return np.bincount(positions, table.detailed.weight, len(scale)) / table.total


def by_row(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Arrays of equal length as the keywords of a result for each row."""
    lists = [column.tolist() for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def step_to(
    rate: float, pairs: Sequence[tuple[Calibration, ScoreTable]], kind: Literal["target", "margin"] = "target"
) -> Step:
    """The one shift that gives the curves this mean PD over their tables."""
    log_odds = np.concatenate([log_odds_on(table, curve) for curve, table in pairs])
    weight = np.concatenate([table.detailed.weight for _, table in pairs])
    return Step(kind, solve_shift(log_odds, weight, rate), rate)


def at_rate(curve: Calibration, table: ScoreTable) -> Calibration:
    """The curve shifted to a table's default rate, if that has both outcomes."""
    return curve.stepped(step_to(table.rate, [(curve, table)])) if 0 < table.rate < 1 else curve


def sampling_margin(table: ScoreTable, mean: float, confidence: float) -> float:
    """The one-sided Jeffreys bound of a default rate, as a share above it. Without defaults, `mean` is the rate."""
    size, rate = groups_of(table.rekeyed(np.zeros(len(table)))).size, table.rate or mean
    return float(jeffreys_interval(size, size * rate, 2 * confidence - 1)[1][0]) / rate - 1
