"""Why the mean PD has moved since approval: the score mix, the risk at the same score, and the margins."""

import numpy as np

from scorecal.core.calibration import Calibration
from scorecal.core.table import ScoreTable
from scorecal.results.level import Attribution, SegmentMove
from scorecal.results.reference import MeanPds
from scorecal.review.adopted import seen_by
from scorecal.review.card import Card
from scorecal.review.measures import mean_pd
from scorecal.review.pipeline import Levelled

BySegment = dict[str, dict[str, ScoreTable]]


def attribution(levelled: Levelled, final: Calibration) -> tuple[MeanPds, Attribution | None]:
    """The proposal's mean PDs, which a later run starts from, and their move from those that were approved."""
    card, level = levelled.card, levelled.level
    # A long-run mean weights the years, so the segments' shares of the rows would not add up to it.
    segments = (
        {}
        if level.basis == "long_run"
        else card.by_segment(card.cohorts.cells, level.window & card.cohorts.mature)
    )
    now = _means(level.sample, segments, final)
    if not (card.in_force and card.approved):
        return now, None
    held, then = (
        _means(level.sample, segments, card.in_force.calibration),
        card.approved.means or _adopted(card),
    )
    moves = []
    for column, tables in segments.items():
        before = then.segments.get(column, {}) if then else {}
        before = before if before.keys() & tables.keys() else {}
        for label in {**tables, **before}:
            table, part = tables.get(label), held.segments[column].get(label, 0.0)
            share, rate = (table.total / level.sample.total, table.rate) if table else (0.0, 0.0)
            mix = part - before.get(label, 0.0) if before else np.nan
            risk = now.segments[column].get(label, 0.0) - part
            moves.append(SegmentMove(column, label, share, mix, risk, share * rate - part))
    approved, padded = then.best if then else np.nan, then or held
    margins = (now.final - now.best) - (padded.final - padded.best)
    return now, Attribution(approved, held.best - approved, now.best - held.best, margins, moves)


def _means(window: ScoreTable, segments: BySegment, final: Calibration) -> MeanPds:
    best = final.best_estimate()
    parts = {
        column: {label: table.total / window.total * mean_pd(table, best) for label, table in tables.items()}
        for column, tables in segments.items()
    }
    return MeanPds(mean_pd(window, best), mean_pd(window, final), parts)


def _adopted(card: Card) -> MeanPds | None:
    """An adoption had no window, so it gets that of the cohorts which it has seen."""
    assert card.in_force
    then = seen_by(card.in_force.reference, card.cohorts)
    if not (window := then.window()).any():
        return None
    return _means(then.rows_of(window), card.by_segment(then.cells, window), card.in_force.calibration)
