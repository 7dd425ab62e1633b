"""A lookup table as a curve that jumps exactly where the table does."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from math import inf, isclose, isfinite, nextafter

import numpy as np

from scorecal.core.arrays import Floats, Mask
from scorecal.core.curve import Curve
from scorecal.core.errors import ScorecalError, listing, suggestion
from scorecal.core.labels import label_key
from scorecal.core.score import MISSING, ScoreType, log_odds_of
from scorecal.runs.adoption.bands import ScoreBand
from scorecal.runs.adoption.rows import LookupRow

# Engines round logarithms differently, so a probability's step stands this far before its limit on the logit axis.
_LOGIT_SLACK = 1e-13
# The logits of the smallest and the largest probabilities that are neither 0 nor 1, or nearly.
_LOGIT_RANGE = (-700.0, 37.0)
_OPEN_LOGITS = 25.0
# The number just below 0 is too small for SQL engines, and for the slope of a step.
_NARROWEST_STEP = 1e-100
_DECLARE = "If it is a special code, declare it under the card, as in  special = [-1]."


def group_of(key: object, score: ScoreType) -> str | None:
    """The special group that a score, a code or a group's name stands for, if any."""
    if isinstance(key, ScoreBand):
        key = key.low if key.high == key.low or (key.open_high and key.high == key.low + 1) else None
    if isinstance(key, float) and key in score.codes:
        return score.codes[key]
    named = {
        label_key(code): name
        for name, codes in (score.special or {}).items()
        for code in (name.replace("_", " "), name, *codes)
    }
    return (named | {MISSING: MISSING}).get(label_key(key)) if isinstance(key, str) else None


def stepped(rows: Sequence[LookupRow], score: ScoreType, name: str) -> tuple[ScoreType, Curve]:
    """From the rows for ordinary scores. What the card does not declare of its score follows from them."""
    if score.grades:
        ordered = _by_grade(rows, score, name)
        knots = np.arange(1.0, len(ordered) + 1)
        pds = np.array([row.pd for row in ordered])
        return _directed(score, ordered), Curve(knots, log_odds_of(pds), extends=False)
    if word := next((row for row in rows if isinstance(row.key, str)), None):
        raise ScorecalError(
            f'{word.place}: "{word.key}" is neither a score nor a band, such as 500-549, <500 or 700+. Missing scores '
            f'are called "missing", and limits in % need the card\'s  kind. {_DECLARE}'
        )
    if len(rows) < 2:
        raise ScorecalError(f"{name} needs at least two rows for ordinary scores.")
    starts, top = _starts(rows)
    limits = np.array([*(start for start, _ in starts), top])
    finite = limits[np.isfinite(limits)]
    is_probability = finite.min() >= 0 and finite.max() <= 1
    score = replace(score, kind=score.kind or ("probability" if is_probability else "points"))
    if score.unit and not (finite.min() >= 0 and finite.max() <= score.unit * 1.01):
        raise ScorecalError(
            f"{name} has scores outside 0 to {score.unit:g}, but the card's kind is {score.kind}."
        )
    score = _directed(score, [row for _, row in starts])
    is_named = np.isin(limits, [row.key.low if isinstance(row.key, ScoreBand) else row.key for row in rows])
    return score, _curve(limits, is_named, np.array([row.pd for _, row in starts]), score)


def _by_grade(rows: Sequence[LookupRow], score: ScoreType, name: str) -> list[LookupRow]:
    known = {label_key(grade): grade for grade in score.grades}
    found = dict[str, LookupRow]()
    for row in rows:
        if (key := label_key(row.key)) not in known:
            hint = suggestion(str(row.key), score.grades)
            raise ScorecalError(f'{row.place}: "{row.key}" is not one of the card\'s grades or codes.{hint}')
        if found.setdefault(key, row) is not row:
            raise ScorecalError(
                f'{row.place}: grade "{row.key}" stands twice, so two rows overlap. Keep one.'
            )
    if absent := [grade for key, grade in known.items() if key not in found]:
        raise ScorecalError(
            f"{name} has a gap: it gives no PD for the grades {listing(absent)}. Add their rows."
        )
    return [found[key] for key in known]


def _starts(rows: Sequence[LookupRow]) -> tuple[list[tuple[float, LookupRow]], float]:
    """The first score of each step, rising, and the last score of the table."""
    singles = sorted(((row.key, row) for row in rows if isinstance(row.key, float)), key=lambda pair: pair[0])
    bands = sorted(
        ((row.key, row) for row in rows if isinstance(row.key, ScoreBand)), key=lambda pair: _first(pair[0])
    )
    for (one, _), (other, row) in pairwise(singles):
        if one == other:
            raise ScorecalError(
                f"{row.place}: the score {one:g} stands twice, so two rows overlap. Keep one."
            )
    if not bands:
        _check_even(singles)
        return singles, singles[-1][0]
    _check_joined(bands)
    starts = {_first(band): row for band, row in bands}
    firsts, last = list(starts), bands[-1][0]
    top = inf if last.high is None else last.high
    for single, row in singles:  # A row for one score takes precedence over the band that holds it.
        if not firsts[0] <= single <= top:
            raise ScorecalError(f"{row.place}: the score {single:g} lies outside the bands. {_DECLARE}")
        around = bands[int(np.searchsorted(firsts, single, side="right")) - 1][1]
        starts[single] = row
        if single < top:
            starts.setdefault(nextafter(single, inf), around)
    return sorted(starts.items(), key=lambda pair: pair[0]), top


def _first(band: ScoreBand) -> float:
    return nextafter(band.low, inf) if band.open_low and isfinite(band.low) else band.low


def _check_even(singles: Sequence[tuple[float, LookupRow]]) -> None:
    usual = float(np.median(np.diff([single for single, _ in singles])))
    for (one, _), (other, row) in pairwise(singles):
        if not isclose(other - one, usual, rel_tol=1e-6):
            raise ScorecalError(
                f"{row.place}: there is a gap between the scores {one:g} and {other:g}, where other rows are "
                f"{usual:g} apart. Add the rows between them or, if each row holds up to the next, call the "
                f'column "score_from". {_DECLARE}'
            )


def _check_joined(bands: Sequence[tuple[ScoreBand, LookupRow]]) -> None:
    """Bands that own both limits, such as 500-549 and 550-599, meet if they are one last digit apart."""
    limits = [
        limit for band, _ in bands for limit in (band.low, band.high) if limit is not None and isfinite(limit)
    ]
    decimals = max(-int(Decimal(f"{limit:.12g}").normalize().as_tuple().exponent) for limit in limits or [0])
    digit = 1.0 if decimals <= 0 else 10.0 ** -max(decimals, 2)
    for band, row in bands:
        if band.high is not None and (
            band.high < band.low or (band.high == band.low and (band.open_low or band.open_high))
        ):
            raise ScorecalError(f"{row.place}: the band from {band.low:g} to {band.high:g} holds no score.")
    for (one, _), (other, row) in pairwise(bands):
        if one.high is None and one.low < other.low:
            continue
        high = inf if one.high is None else one.high
        owners = (not one.open_high) + (not other.open_low)
        if (high == other.low and owners == 1) or (
            owners == 2 and isclose(other.low - high, digit, rel_tol=1e-6)
        ):
            continue
        if high == other.low and owners == 2:
            raise ScorecalError(
                f"{row.place}: two bands overlap at {high:g}, and the table does not say which of them has that "
                'score. Call the columns "score_from" and "score_below" if it is the higher band, or "score_above" '
                'and "score_to" if it is the lower. In one cell, write [500, 550) or (500, 550].'
            )
        if high > other.low:
            raise ScorecalError(
                f"{row.place}: the band from {other.low:g} overlaps the one from {one.low:g}."
            )
        raise ScorecalError(
            f"{row.place}: there is a gap between {high:g} and {other.low:g}, where scores have no PD."
            + (f" {_DECLARE}" if one.low == one.high or other.low == other.high else "")
        )


def _directed(score: ScoreType, rows: Sequence[LookupRow]) -> ScoreType:
    """The rows rise in score."""
    rises = rows[-1].pd > rows[0].pd or (rows[-1].pd == rows[0].pd and bool(score.unit))
    score = replace(score, higher_is=score.higher_is or ("riskier" if rises else "safer"))
    for one, other in pairwise(rows):
        if (other.pd - one.pd) * score.sign < 0:
            order = "from the best grade to the worst" if score.grades else "as the score rises"
            raise ScorecalError(
                f"{other.place}: the PD goes from {one.pd:.4g} to {other.pd:.4g}, but this card's PDs may only "
                f"{'rise' if score.sign > 0 else 'fall'} {order}. Check that row and the one before."
                + (f" {_DECLARE}" if not score.grades and (one is rows[0] or other is rows[-1]) else "")
            )
    return score


def _curve(limits: Floats, is_named: Mask, pds: Floats, score: ScoreType) -> Curve:
    """Each step is a pair of knots with no number between them. `limits` has one entry more than `pds`.

    A step starts at a limit that the table names, or else just above one.
    """
    jumps, log_odds = np.flatnonzero(np.diff(pds)) + 1, log_odds_of(pds)
    axis = score.to_axis(np.clip(limits, 0, score.unit) if score.unit else limits)
    edges = axis[jumps]
    if score.unit:
        edges = np.clip(edges, *_LOGIT_RANGE)
        edges += np.where(is_named[jumps], -_LOGIT_SLACK, _LOGIT_SLACK) * np.maximum(1, abs(edges))
    edges = np.where((edges > 0) & (edges < _NARROWEST_STEP), _NARROWEST_STEP, edges)
    before = np.minimum(np.nextafter(edges, -inf), edges - _NARROWEST_STEP)
    known = axis[np.isfinite(axis)]
    # An open end has no last score. One well beyond any real score stands in, so that only codes are flagged.
    width = max(np.ptp(known), abs(known).max() / 2, 1.0) if not score.unit else _OPEN_LOGITS
    low = axis[0] if np.isfinite(axis[0]) else known.min() - width
    high = axis[-1] if np.isfinite(axis[-1]) else known.max() + width
    inner = np.column_stack([before, edges]).ravel()
    knots = np.array([inner.min(initial=low), *inner, inner.max(initial=high)])
    heights = np.array(
        [log_odds[0], *np.column_stack([log_odds[jumps - 1], log_odds[jumps]]).ravel(), log_odds[-1]]
    )
    rising = np.append(True, knots[1:] > np.maximum.accumulate(knots[:-1]))
    return Curve(knots[rising], heights[rising], extends=False)
