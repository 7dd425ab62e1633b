"""What the report says of segment levels: each segment's, and what they gain on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtri

from scorecal.config.section import REFIT
from scorecal.core.calibration import Calibration
from scorecal.core.labels import label_key
from scorecal.core.segments import NEW, SegmentLevel
from scorecal.core.wording import Phrase, phrase
from scorecal.data.cohorts import Cohorts
from scorecal.data.segments import by_data_segment
from scorecal.results.checks import Backtests
from scorecal.results.use import SegmentGain, SegmentLevels, SegmentRow
from scorecal.review.card import Card, Changes
from scorecal.review.figures.comparison import differences
from scorecal.review.holdout import Split, split_of
from scorecal.review.level.target import Level
from scorecal.review.measures import mean_pd, pds_on, segment_tables
from scorecal.statistics.scoring import log_loss

_Z = float(ndtri(0.975))


def segment_levels(best: Calibration, before: Calibration | None, card_level: Level) -> SegmentLevels | None:
    if best.segments is None:
        return None
    earlier = before.segments.levels if before and before.segments else {}
    shifts = {label_key(label): level.shift for label, level in earlier.items()}
    present = segment_tables(card_level.sample)
    tables = {label_key(label): table for label, table in present.items()}
    # A kept calibration gives its overall level to the segments that have come since.
    known = set(map(label_key, best.segments.levels))
    overall = SegmentLevel(0, 0, 0.0, float(best.segments.errors[NEW]))
    new = {label: overall for label in present if label_key(label) not in known}
    variance, rows = card_level.variance, []
    for label, level in {**best.segments.levels, **new}.items():
        table = tables.get(label_key(label))
        pooled, pd = (mean_pd(table, one) if table else np.nan for one in (best.overall(), best))
        margin, shift = _Z * np.sqrt(variance + level.error**2), level.shift
        rows.append(
            SegmentRow(
                label,
                *((table.rows, table.defaults, table.rate) if table else (0, 0, np.nan)),
                pooled_pd=pooled,
                pd=pd,
                pd_lower=float(expit(logit(pd) - margin)),
                pd_upper=float(expit(logit(pd) + margin)),
                shift=shift,
                lower=shift - _Z * level.error,
                upper=shift + _Z * level.error,
                before=shifts.get(label_key(label)),
            )
        )
    return SegmentLevels(best.segments.by, rows)


def segment_gain(card: Card, family: Sequence[Card], split: Split, tests: Backtests) -> SegmentGain | None:
    """What segment levels gain on the held-out rows.

    For a card with `by`; and for one without, whose segment light is red, as if `by` were that segment.
    """
    if (by := card.settings.by) is None:
        # Where the whole level is off, every segment is red, and levels by segment would mend nothing more.
        whole = tests.portfolio.observed_over_expected
        apart = [row for row in tests.segments if not row.ratio_lower < whole < row.ratio_upper]
        red = sorted((row for row in apart if row.light.status == "red"), key=lambda row: row.light.p_value)
        if not (red and card.model.method.needs_defaults):
            return None
        by = red[0].column
    other = _with_by(card, None if card.settings.by else by)
    other_split = split_of(other, [other if member is card else member for member in family])
    with_by, without = (split, other_split) if card.settings.by else (other_split, split)
    if not (isinstance(with_by.refits, list) and isinstance(without.refits, list)):
        return None
    own, pooled = (
        [pds_on(table, final.best_estimate()) for table, final in zip(with_by.tables, finals, strict=True)]
        for finals in (with_by.refits, without.refits)
    )
    tables = [table.detailed for table in with_by.tables]
    losses = [log_loss(table.rekeyed(pds)) for table, pds in zip(tables, pooled, strict=True)]
    found = differences(tables, own, pooled)
    return SegmentGain(
        by, found, -found.log_loss.mean / np.average(losses, weights=[t.total for t in tables])
    )


def _with_by(card: Card, by: str | None) -> Card:
    cohorts = card.cohorts
    if by:
        cohorts = Cohorts.of(by_data_segment(cohorts.cells, card.segments[by]), card.config.data)
    # The curve in force has other segments, so only its new rows are kept.
    changes = Changes({"by": REFIT})
    return replace(card, cohorts=cohorts, model=replace(card.model, by=by), changes=changes)


def suggestion(gain: SegmentGain) -> Phrase:
    """What `by` would do for a card whose segment light is red."""
    key = (
        "proved"
        if gain.differences.log_loss.verdict == "better"
        else "unproved"
        if gain.share > 0
        else "none"
    )
    return phrase(f"segments.suggested.{key}", by=gain.by, share=gain.share)
