"""The smooth curve: the average of many shapes, made strictly monotone and set to the sample's rate."""

import numpy as np
from scipy.optimize import isotonic_regression

from scorecal.curve import Curve
from scorecal.errors import UnsuitableError
from scorecal.fitting.blend import Blend, blend_of
from scorecal.fitting.shape import Shape
from scorecal.logistic import solve_shift
from scorecal.table import Floats, ScoreTable
from scorecal.wording import phrase

# The flattest stretch keeps this share of the overall slope: enough to rank by, too little to bias a PD.
_LEAST_SLOPE = 0.01
_FLAT = 1e-6
# An end segment may be this much steeper than the outer tenth of the rows before it is tamed.
_STEEPEST_END = 1.5


def fit_smooth(table: ScoreTable, sign: int, blend: Blend | None = None) -> Shape:
    """Pass `blend_of(table, sign)` as `blend` to share the work with `fit_auto`."""
    blend = blend or blend_of(table, sign)
    knots, log_odds = blend.knots, _rising(blend)
    if len(knots) < len(table):
        normal = blend.sketch.normal[blend.sketch.knots]
        knots, log_odds = _tamed(knots, log_odds, int(np.searchsorted(normal, 1.28)) - 1)
        inner = int(np.searchsorted(normal, -1.28))
        knots, log_odds = (part[::-1] for part in _tamed(knots[::-1], log_odds[::-1], len(knots) - 1 - inner))
    knots, log_odds = knots[::sign].copy(), log_odds[::sign]
    log_odds = log_odds + solve_shift(np.interp(table.score, knots, log_odds), table.weight, table.rate)
    band = blend.band(np.interp(blend.knots, knots, log_odds))
    return Shape("smooth", Curve(knots, log_odds), band, phrase("fit.smooth"))


def _rising(blend: Blend) -> Floats:
    """The nearest curve to the average, by Fisher information, that never rises slower than a faint ramp."""
    sketch, average = blend.sketch, blend.log_odds
    weight = blend.information(average) @ sketch.spread
    ramp = _LEAST_SLOPE * blend.slope * sketch.normal[sketch.knots]
    rest = isotonic_regression(average - ramp, weights=weight + 1e-12 * weight.max()).x
    if blend.slope < _FLAT or rest[-1] - rest[0] < _FLAT:
        raise UnsuitableError(
            f"The default rate does not {'rise' if blend.sign > 0 else 'fall'} with the score, as the card's "
            "direction says it should. Check higher_is (or the order of grades); with very few defaults, "
            "see most_prudent."
        )
    return rest + ramp


def _tamed(knots: Floats, log_odds: Floats, inner: int) -> tuple[Floats, Floats]:
    """End on a sliver with the slope from knot `inner` onwards, if the last segment is far steeper.

    The curve runs on along its last segment, and at the top of a percentile rank that is a cliff.
    """
    inner = min(max(inner, 0), len(knots) - 2)
    own, wider = ((log_odds[-1] - log_odds[start]) / (knots[-1] - knots[start]) for start in (-2, inner))
    knot = knots[-1] - (knots[-1] - knots[-2]) / 64
    if abs(own) <= _STEEPEST_END * abs(wider) or knot == knots[-1]:
        return knots, log_odds
    return np.insert(knots, -1, knot), np.insert(log_odds, -1, log_odds[-1] - wider * (knots[-1] - knot))
