"""One shape with a level for each segment, from tables that have `by_segment`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats, Integers, run_starts
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.core.labels import label_key
from scorecal.core.logistic import solve_shift
from scorecal.core.obligors import Obligors
from scorecal.core.score import ScoreType
from scorecal.core.segments import SegmentLevel, Segments
from scorecal.core.table import BySegment, ScoreTable
from scorecal.fitting.fit import fit_table
from scorecal.fitting.methods import method_named
from scorecal.fitting.shrinkage import GroupOutcomes, Levels, shrunk_levels
from scorecal.statistics.backtest import groups_of

# Log-odds are pooled in bands this wide, within these limits.
_BAND, _FURTHEST = 0.05, 15.0
# Levels that lie this close together cannot bend a shape, so the plain fit stands.
_NEGLIGIBLE = 0.03
# Levels are fitted on at most this many groups of scores, which is finer than the bands.
_MOST_SCORES = 4096


def fit_within_segments(table: ScoreTable, fit: Callable[[ScoreTable], Calibration], by: str) -> Calibration:
    """The shape that holds within segments, and their levels about it.

    Pooled, risky segments with low scores would steepen the curve. Weighting each segment's non-defaults by
    its odds ratio puts all at one level, and serves every method. The levels are first measured about a line, since a
    flexible curve would take those of segments that divide along the score for a jump of its own.
    """
    parts, curve, applied = _parts(table), fit(table), np.zeros(1)
    about = curve
    if curve.method in ("smooth", "isotonic"):
        with suppress(UnsuitableError):
            about = fit_table(table, curve.score, method_named("platt"))
    for _ in range(3):
        levels = shrunk_levels(_outcomes(about, table, [table]), free_slope=True)
        if np.ptp((levels.mean - applied)[parts.segment.codes]) < _NEGLIGIBLE:
            break
        applied = levels.mean
        within = fit(_at_one_level(table, np.exp(applied)[parts.segment.codes]))
        curve = about = replace(_at_rate_of(within, table), observed=curve.observed)
    return with_levels(curve, by, table, levels_within(curve, table, [table]))


def levels_within(curve: Calibration, whole: ScoreTable, periods: Sequence[ScoreTable]) -> Levels:
    """The segments' levels about the curve, measured within `periods`, which make up `whole`."""
    return shrunk_levels(_outcomes(curve, whole, periods))


def with_levels(
    curve: Calibration,
    by: str,
    whole: ScoreTable,
    levels: Levels,
    window: ScoreTable | None = None,
    moves: Mapping[str, SegmentLevel] | None = None,
) -> Calibration:
    """The curve with the `levels` that were measured on `whole`, plus each segment's latest move.

    They leave the mean PD of the `window`, or of the whole, as it is at the curve's overall level.
    """
    moves = moves or {}
    moved = [moves.get(label, SegmentLevel(0, 0, 0.0, 0.0)) for label in _parts(whole).segment.values]
    # A segment without mature rows has only its move, from the overall level.
    has_rows = np.bincount(_parts(whole).segment.codes, minlength=len(moved)) > 0
    mean = np.where(
        has_rows,
        levels.mean,
        np.average(levels.mean[_parts(whole).segment.codes], weights=whole.detailed.weight),
    )
    levels = replace(levels, mean=mean + [move.shift for move in moved])
    shifts, errors = _centred(levels, curve, whole if window is None else window)
    errors = np.hypot(errors * has_rows, [move.error for move in moved])
    parts = _parts(whole)
    counts = (
        np.bincount(parts.segment.codes, rows, len(shifts))
        for rows in (parts.rows.counts, parts.rows.bad_rows)
    )
    found = {
        label: SegmentLevel(round(rows), round(defaults), float(shift), float(error))
        for label, rows, defaults, shift, error in zip(
            parts.segment.values, *counts, shifts, errors, strict=True
        )
        if rows or label in moves
    }
    return replace(curve, segments=Segments(by, found | _absent(curve.segments, found)))


def _absent(before: Segments | None, found: dict[str, SegmentLevel]) -> dict[str, SegmentLevel]:
    """The earlier levels of segments that now have no rows, kept at their distance from the others."""
    now = {label_key(label): level for label, level in found.items()}
    earlier = before.levels if before else {}
    both = [(now[label_key(label)], level) for label, level in earlier.items() if label_key(label) in now]
    moved = sum(new.rows * (new.shift - old.shift) for new, old in both) / (
        sum(new.rows for new, _ in both) or 1
    )
    return {
        label: replace(level, shift=level.shift + moved)
        for label, level in earlier.items()
        if label_key(label) not in now
    }


def _parts(table: ScoreTable) -> BySegment:
    assert table.by_segment
    return table.by_segment


@dataclass(frozen=True, eq=False)
class _Pooled:
    """A table's sums by segment and group of neighbouring scores. `score[group]` is each entry's score."""

    score: Floats
    group: Integers
    segment: Integers
    weight: Floats
    bad: Floats

    def log_odds(self, curve: Calibration) -> Floats:
        return curve.overall().rule().log_odds_at(self.score)[self.group]


def _pooled(table: ScoreTable, kind: ScoreType) -> _Pooled:
    """Levels need no more than a few thousand scores. Special scores stay apart."""
    parts, special = _parts(table), ~kind.is_ordinary(table.score)
    begins = special | np.roll(special, 1)
    begins[:: len(table) // _MOST_SCORES + 1] = True
    starts, size = np.flatnonzero(begins), len(parts.segment.values)
    cell = (np.cumsum(begins) - 1)[parts.position] * size + parts.segment.codes
    weight, bad = (np.bincount(cell, sums).astype(float) for sums in (parts.rows.weight, parts.rows.bad))
    filled = np.flatnonzero(weight > 0)
    middles = (starts + np.append(starts[1:], len(table))) // 2
    return _Pooled(table.score[middles], filled // size, filled % size, weight[filled], bad[filled])


def _worth(table: ScoreTable) -> Floats:
    """For each segment, the independent accounts that a unit of weight is worth."""
    segment = _parts(table).segment
    worth = np.ones(len(segment.values))
    if not table.plain:
        pooled = table.detailed.rekeyed(segment.codes.astype(float))
        groups = groups_of(pooled, np.arange(len(pooled)))
        worth[pooled.score.astype(int)] = groups.size / groups.weight
    return worth


def _outcomes(curve: Calibration, whole: ScoreTable, periods: Sequence[ScoreTable]) -> GroupOutcomes:
    worth, bands = _worth(whole), round(2 * _FURTHEST / _BAND) + 1
    sums = np.zeros((3, len(periods), len(worth) * bands))
    for at, table in enumerate(periods):
        rows = _pooled(table, curve.score)
        log_odds = np.clip(rows.log_odds(curve), -_FURTHEST, _FURTHEST)
        cell = rows.segment * bands + np.rint((log_odds + _FURTHEST) / _BAND).astype(int)
        parts = rows.weight, rows.bad, rows.weight * log_odds
        sums[:, at] = [np.bincount(cell, part, sums.shape[2]) for part in parts]
    period, cell = np.nonzero(sums[0] > 0)
    (weight, bad, total), own = sums[:, period, cell], cell // bands
    return GroupOutcomes(
        period, own, total / weight, bad * worth[own], weight * worth[own], len(periods), len(worth)
    )


def _centred(levels: Levels, curve: Calibration, table: ScoreTable) -> tuple[Floats, Floats]:
    rows = _pooled(table, curve.score)
    log_odds = rows.log_odds(curve)
    overall = float(np.average(expit(log_odds), weights=rows.weight))
    shifts = levels.mean + solve_shift(log_odds + levels.mean[rows.segment], rows.weight, overall)
    pds = expit(log_odds + shifts[rows.segment])
    information = np.bincount(rows.segment, rows.weight * pds * (1 - pds), len(shifts))
    return shifts, levels.errors(information / information.sum())


def _at_rate_of(fitted: Calibration, table: ScoreTable) -> Calibration:
    """The fit moved so that its mean PD is the table's default rate, which makes it the card's overall level."""
    shift = solve_shift(fitted.rule().log_odds_at(table.score), table.weight, table.rate)
    line = fitted.coefficients
    return replace(
        fitted,
        curve=replace(fitted.curve, log_odds=fitted.curve.log_odds + shift),
        special={name: replace(one, log_odds=one.log_odds + shift) for name, one in fitted.special.items()},
        coefficients=line and replace(line, intercept=line.intercept + shift),
    )


def _at_one_level(table: ScoreTable, factor: Floats) -> ScoreTable:
    """The table with the non-defaults of each score and segment weighted by `factor`, to the same total."""
    parts = _parts(table)
    rows = parts.rows
    factor = factor * (rows.total_good / float(rows.good @ factor))
    sums = [
        rows.bad,
        rows.good * factor,
        rows.bad_squares,
        rows.good_squares * factor**2,
        rows.bad_rows,
        rows.good_rows,
    ]
    obligors = rows.obligors and Obligors(
        tuple(
            (one if one.bad else replace(one, weight=one.weight * factor[places[one.position]]), places)
            for one, places in rows.obligors.parts
        )
    )
    return ScoreTable(rows.score, np.array(sums), obligors).pooled(run_starts(parts.position), table.score)
