"""The line of numeric scores cut into intervals, within each of which one formula or one label holds.

Cuts are found to the last bit and in the score's own units. An engine then picks the same interval as
`predict` by comparison alone, however its logarithm rounds and however steep the curve is there.
Special codes are ignored here: every export looks them up first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from scorecal.core.arrays import Floats, Mask
from scorecal.core.rule import Rule

T = TypeVar("T")

# Beyond this slope, the last bit of a logarithm could show in the PD at a knot.
_STEEP = 1e3


@dataclass(frozen=True)
class Interval(Generic[T]):
    """An interval of scores with one value.

    `value` holds from just after the previous interval up to `last`, which is infinite at the end.
    """

    last: float
    value: T

    @property
    def limit(self) -> tuple[str, float]:
        """The upper end as a comparison, in the shorter of its two spellings: < 600, not <= 599.99…"""
        following = float(after(self.last))
        return ("<=", self.last) if len(repr(self.last)) <= len(repr(following)) else ("<", following)


@dataclass(frozen=True)
class Linear:
    """log-odds = level + slope · (position on the score's axis − start)."""

    level: float
    slope: float = 0.0
    start: float = 0.0


def after(score: Floats | float) -> Floats:
    return np.nextafter(score, np.inf)


def before(score: Floats | float) -> Floats:
    return np.nextafter(score, -np.inf)


def without_codes(rule: Rule) -> Rule:
    return replace(rule, codes={})


def intervals(cuts: Floats, values: Callable[[Floats], Sequence[T]]) -> list[Interval[T]]:
    """An interval that ends at each sorted cut, and a final one. Neighbours with one value are merged."""
    found = values(np.append(cuts, after(cuts[-1])))
    lasts = [*cuts.tolist(), np.inf]
    return [
        Interval(last, found[i]) for i, last in enumerate(lasts) if last == np.inf or found[i] != found[i + 1]
    ]


def rule_cuts(rule: Rule) -> Floats:
    """The last score before each change of formula or of flag. Log-odds are monotone between two cuts."""
    unit, knots = rule.score.unit, rule.knots
    if unit is None:
        on_knots = [before(knots), knots]
    else:
        ends = np.zeros(len(knots)), np.full(len(knots), unit)
        on_knots = [
            _last_where(lambda score: rule.score.to_axis(score) < knots, *ends),
            _last_where(lambda score: rule.score.to_axis(score) <= knots, *ends),
            np.array([0.0, before(unit)]),
        ]
    lows, highs = np.array([rule.valid, rule.fitted]).T
    cuts = np.concatenate([*on_knots, before(lows), highs])
    return np.unique(cuts[np.isfinite(cuts)]) + 0.0


def crossing_cuts(rule: Rule, pds: Floats) -> Floats:
    """`rule_cuts`, and the last score before the PD passes each of `pds`, in either direction."""
    rule, cuts = without_codes(rule), rule_cuts(rule)
    firsts, lasts = after(cuts[:-1]), cuts[1:]
    starts_within = rule.pds(firsts)[:, None] <= pds
    interval, level = np.nonzero(starts_within != (rule.pds(lasts)[:, None] <= pds))
    crossings = _last_where(
        lambda score: (rule.pds(score) <= pds[level]) == starts_within[interval, level],
        firsts[interval],
        lasts[interval],
    )
    return np.union1d(cuts, crossings)


def constants(log_odds: Floats) -> list[Linear | None]:
    return [None if np.isnan(value) else Linear(value) for value in log_odds.tolist()]


def lines(rule: Rule) -> list[Interval[Linear | None]]:
    """The formula of the log-odds in each interval; None where the rule gives no PD."""
    if rule.assignment:
        log_odds_at = without_codes(rule).log_odds_at
        return intervals(
            crossing_cuts(rule, rule.assignment.scale.limits), lambda scores: constants(log_odds_at(scores))
        )
    rule, knots = without_codes(rule), rule.knots
    # Slope i is that to the left of knot i. The curve is flat beyond both ends.
    slopes = np.concatenate([[0], np.diff(rule.log_odds) / np.diff(knots), [0]])

    def line(score: float, position: float, log_odds: float) -> Linear | None:
        if np.isnan(log_odds):
            return None
        i = int(np.searchsorted(knots, position, side="right"))
        if not slopes[i] or not rule.valid[0] <= score <= rule.valid[1]:
            return Linear(log_odds)
        if position == knots[i - 1] and (not slopes[i - 1] or np.abs(slopes[i - 1 : i + 1]).max() > _STEEP):
            return Linear(log_odds)
        return Linear(float(rule.log_odds[i - 1]), float(slopes[i]), float(knots[i - 1]))

    def values(scores: Floats) -> list[Linear | None]:
        return list(map(line, scores, rule.score.to_axis(scores), rule.log_odds_at(scores).tolist()))

    return intervals(rule_cuts(rule), values)


def _last_where(holds: Callable[[Floats], Mask], low: Floats, high: Floats) -> Floats:
    """The last float for which `holds`, given that it holds at `low` and not at `high`."""

    def in_order(bits: np.ndarray) -> np.ndarray:
        # Read as integers, negative floats run backwards. Flipping them is its own inverse.
        return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)

    yes, no = in_order(low.view(np.int64)), in_order(high.view(np.int64))
    for _ in range(64):
        middle = (yes >> 1) + (no >> 1) + (yes & no & 1)
        held = holds(in_order(middle).view(np.float64))
        yes, no = np.where(held, middle, yes), np.where(held, no, middle)
    return in_order(yes).view(np.float64)
