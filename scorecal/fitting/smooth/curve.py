"""The smooth curve: the average of many candidates, made strictly monotone and set to the sample's rate."""

import numpy as np
from scipy.special import expit, logit

from scorecal.core.arrays import Floats
from scorecal.core.curve import Curve
from scorecal.core.errors import UnsuitableError
from scorecal.core.isotonic import isotonic_regression
from scorecal.core.logistic import solve_shift
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.fitting.shape import Shape
from scorecal.fitting.smooth.average import Average, average_of

# The flattest stretch keeps this share of the overall slope (or of a weak one, if that is more):
# enough to rank by, too little to bias a PD.
_LEAST_SLOPE = 0.01
_WEAK = 0.1
# A curve that rises by less than this in all is refused as flat.
_FLAT = 1e-6
# An end segment may be this much steeper than the rest of the outer tenth of the rows before it is tamed.
_STEEPEST_END = 1.5


def fit_smooth(table: ScoreTable, sign: int, average: Average | None = None) -> Shape:
    """Pass `average_of(table, sign)` as `average` to share the work with `fit_auto`."""
    average = average or average_of(table, sign)
    knots, log_odds = average.knots, _rising(average)
    if len(knots) > 2:
        normal = average.binning.normal[average.binning.knots]
        knots, log_odds = _tamed(knots, log_odds, int(np.searchsorted(normal, 1.28)) - 1)
        inner = int(np.searchsorted(normal, -1.28))
        knots, log_odds = (part[::-1] for part in _tamed(knots[::-1], log_odds[::-1], len(knots) - 1 - inner))
    knots, log_odds = knots[::sign].copy(), log_odds[::sign]
    log_odds = log_odds + solve_shift(np.interp(table.score, knots, log_odds), table.weight, table.rate)
    band = average.band(np.interp(average.knots, knots, log_odds))
    return Shape("smooth", Curve(knots, log_odds), band, phrase("fit.smooth"))


def _rising(average: Average) -> Floats:
    """The average with every dip pooled, which keeps its mean PD, on top of a faint ramp."""
    binning, bands = average.binning, average.binning.bands
    weight = (average.counts.bad + average.counts.good) @ binning.spread
    normal = binning.normal[binning.knots]
    centred = weight * (normal - weight @ normal / weight.sum())
    ramp = _LEAST_SLOPE * max(centred @ average.log_odds / (centred @ normal), _WEAK) * normal
    rest = logit(isotonic_regression(expit(average.log_odds - ramp), weights=weight).x)
    # How much higher the defaults rank than the other rows.
    lead = binning.normal @ (bands.bad / bands.total_bad - bands.good / bands.total_good)
    if lead < _FLAT or rest[-1] - rest[0] < _FLAT:
        raise UnsuitableError(
            f"The default rate does not {'rise' if average.sign > 0 else 'fall'} with the score, as the card's "
            "direction says it should. Check higher_is (or the order of grades); with very few defaults, "
            "see most_prudent.",
            reason="direction",
        )
    return rest + ramp


def _tamed(knots: Floats, log_odds: Floats, inner: int) -> tuple[Floats, Floats]:
    """End on a sliver with the slope from knot `inner` up to the last segment, if that segment is far steeper.

    The curve runs on along its last segment, which may be a jump, or the cliff at the top of a percentile rank.
    """
    inner = min(max(inner, 0), len(knots) - 3)
    wider, own = np.diff(log_odds[[inner, -2, -1]]) / np.diff(knots[[inner, -2, -1]])
    knot = knots[-1] - (knots[-1] - knots[-2]) / 64
    if abs(own) <= _STEEPEST_END * abs(wider) or knot == knots[-1]:
        return knots, log_odds
    return np.insert(knots, -1, knot), np.insert(log_odds, -1, log_odds[-1] - wider * (knots[-1] - knot))
