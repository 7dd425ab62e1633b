"""The one kind of curve that every method yields, and its uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from scorecal.core.arrays import Floats

# Log-odds stop here, so that a PD is never rounded to 0 or 1.
LOG_ODDS_LIMIT = 35.0

# Quantiles by level of isotonic regression's pivot, |fit − truth| over the standard error of the step
# (Deng, Han and Zhang 2021). Simulated by `python -m benchmarks.accuracy critical`. Past the last
# level they grow as the normal quantile to the power 1.4, as they do between the last two.
_PIVOT = {0.0: 0.0, 0.5: 0.59, 0.8: 1.23, 0.9: 1.68, 0.95: 2.11, 0.98: 2.65, 0.99: 3.05, 0.999: 4.22}


@dataclass(frozen=True, eq=False)
class Curve:
    """Log-odds that are monotone, and linear between strictly increasing knots.

    The outer knots are the fitted range. Past them the curve holds its end values or, if it
    `extends`, may run on straight for one more width of that range.
    """

    knots: Floats
    log_odds: Floats
    extends: bool = True

    @property
    def reach(self) -> tuple[float, float]:
        """The fitted range, widened on each side by its own width. One knot reaches everywhere."""
        low, high = float(self.knots[0]), float(self.knots[-1])
        return (2 * low - high, 2 * high - low) if high > low else (-np.inf, np.inf)

    def span(self, sides: tuple[bool, bool]) -> Floats:
        """The positions beyond which the curve holds, if it runs on at its low and its high end as `sides` say."""
        return np.where(
            np.array(sides) & (self.extends and len(self.knots) > 1), self.reach, self.knots[[0, -1]]
        )

    def extended(self, sides: tuple[bool, bool]) -> tuple[Floats, Floats]:
        """Knots and log-odds over that span."""
        if len(self.knots) < 2:
            return self.knots, self.log_odds
        knots = self.knots.astype(float)
        log_odds = self.log_odds.astype(float)
        ends = [0, -1]
        knots[ends] = self.span(sides)
        log_odds[ends] += (
            np.diff(self.log_odds)[ends] / np.diff(self.knots)[ends] * (knots - self.knots)[ends]
        )
        return knots, log_odds


@dataclass(frozen=True, eq=False)
class Band:
    """The error of a curve's log-odds: its variance at knots, and its covariance between neighbours.

    An error that is linear between knots needs no more. `name` is a key under [band] in the wording.
    """

    name: str
    knots: Floats
    variance: Floats
    covariance: Floats

    def error(self, position: Floats) -> Floats:
        """The standard error at positions on the axis."""
        if len(self.knots) == 1:
            return np.full(len(position), np.sqrt(self.variance[0]))
        left = np.clip(np.searchsorted(self.knots, position) - 1, 0, len(self.knots) - 2)
        t = (position - self.knots[left]) / (self.knots[left + 1] - self.knots[left])
        variance = (1 - t) ** 2 * self.variance[left] + t**2 * self.variance[left + 1]
        return np.sqrt(np.maximum(variance + 2 * t * (1 - t) * self.covariance[left], 0))

    def lowest_peak(
        self, curve: Curve, sign: int, critical: float, sides: tuple[bool, bool]
    ) -> tuple[float, float] | None:
        """The position and height at which the lower limit stops rising past the curve's risky end, if it does.

        Out there the error may outgrow the curve. The truth is monotone, so the limit can hold its peak.
        """
        risky = -(sign > 0)
        beyond = np.linspace(curve.knots[risky], curve.span(sides)[risky], 257)
        lowest = np.interp(beyond, *curve.extended(sides)) - critical * self.error(beyond)
        if (peak := int(lowest.argmax())) == len(beyond) - 1:
            return None
        return float(beyond[max(peak - 1, 0)]), float(lowest[max(peak - 1, 0)])

    def critical(self, level: float) -> float:
        """How many standard errors each side of the curve hold the truth with probability `level`."""
        normal = float(ndtri(0.5 + level / 2))
        if self.name != "isotonic":
            return normal
        known, values = ndtri(0.5 + np.array(list(_PIVOT)) / 2), list(_PIVOT.values())
        return float(np.interp(normal, known, values)) * max(normal / float(known[-1]), 1) ** 1.4


def bounded(knots: Floats, log_odds: Floats, lowest: float, highest: float) -> tuple[Floats, Floats]:
    """A monotone broken line cut off at two heights, with a knot where it meets each."""
    for bound in (lowest, highest):
        gap = log_odds - bound
        for left in np.flatnonzero(gap[:-1] * gap[1:] < 0):
            # Measuring from the nearer knot keeps the precision when the other is very far away.
            near, far = (left, left + 1) if abs(gap[left]) < abs(gap[left + 1]) else (left + 1, left)
            meets = knots[near] + (knots[far] - knots[near]) * gap[near] / (gap[near] - gap[far])
            if knots[left] < meets < knots[left + 1]:
                knots = np.insert(knots, left + 1, meets)
                log_odds = np.insert(log_odds, left + 1, bound)
    log_odds = np.clip(log_odds, lowest, highest)
    moves = np.flatnonzero(np.diff(log_odds))
    kept = slice(moves[0], moves[-1] + 2) if len(moves) else slice(0, 1)
    return knots[kept], log_odds[kept]
