"""Levels of segments about one curve, shrunk by empirical Bayes.

    log-odds = the period's level + slope · curve + the segment's level

Segments lie τ apart. That is not known, and may be 0, so the levels are averaged over a grid of τ by marginal
likelihood. Segments that differ only by chance then get nearly one level, and their errors allow for the doubt about τ.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from scorecal.core.arrays import Floats, Integers, run_starts

# Half of the prior is on 0, and the rest is spread evenly over these.
_SPREADS = np.geomspace(0.04, 1.6, 9)
# Where segments differ, those that score worse are often worse at the same score too. Without room for such a
# trend (Mundlak 1978), shrinking the levels would leave part of it in the slope.
_WITH_SCORES = 1.0
# A segment that stands this many standard errors apart is not held to the others' τ.
_APART = 3.5
# The likelihood is taken as quadratic about levels that are shrunk only this lightly.
_LOOSE = 1.0


@dataclass(frozen=True, eq=False)
class GroupOutcomes:
    """Counts of independent accounts by period, segment and the curve's log-odds, and how many there are of each."""

    period: Integers
    segment: Integers
    log_odds: Floats
    defaults: Floats
    accounts: Floats
    periods: int
    segments: int


@dataclass(frozen=True, eq=False)
class Levels:
    """The posterior mean and covariance of the segments' levels. In log-odds, and known only up to a constant."""

    mean: Floats
    covariance: Floats

    def errors(self, shares: Floats) -> Floats:
        """The standard error of each level's gap to the average with these shares."""
        with_mean = self.covariance @ shares
        return np.sqrt(np.maximum(np.diag(self.covariance) - 2 * with_mean + shares @ with_mean, 0))


def shrunk_levels(outcomes: GroupOutcomes, *, free_slope: bool = False) -> Levels:
    """The levels of all periods together."""
    size = outcomes.segments
    slope_variance = float(free_slope)
    state = np.zeros(size + 1)
    loose = np.diag([*[_LOOSE**2] * size, slope_variance])
    for _ in range(8):
        information, evidence = _quadratic(outcomes, state)
        step = np.linalg.solve(np.eye(size + 1) + loose @ information, loose @ evidence) - state
        state += step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 0.01:
            break
    apart = _apart(information[:size, :size], (evidence - information[:, size] * state[size])[:size])
    starts = np.array([np.diag([*(spread**2 + apart), slope_variance]) for spread in (0.0, *_SPREADS)])
    starts[1:, :size, :size] += _WITH_SCORES**2 * np.outer(*[_mean_curve(outcomes)] * 2)
    for _ in range(2):
        ratio, mean, weight = _posteriors(starts, *_quadratic(outcomes, state))
        state = weight @ mean
    # Most spreads are ruled out where there are many segments, and their covariances are slow to find.
    likely, gaps = weight > 1e-12, mean - state
    covariance = np.tensordot(weight[likely], np.linalg.solve(ratio[likely], starts[likely]), 1)
    return Levels(state[:size], (covariance + (gaps.T * weight) @ gaps)[:size, :size])


def _mean_curve(outcomes: GroupOutcomes) -> Floats:
    """How far each segment's accounts lie along the curve, from the mean of all."""
    gap = outcomes.log_odds - np.average(outcomes.log_odds, weights=outcomes.accounts)
    total, accounts = (
        np.bincount(outcomes.segment, part, outcomes.segments)
        for part in (outcomes.accounts * gap, outcomes.accounts)
    )
    return total / (accounts + 1)


def _quadratic(outcomes: GroupOutcomes, state: Floats) -> tuple[Floats, Floats]:
    """J and h of the log-likelihood hᵀθ − ½θᵀJθ, with each period's own level profiled out.

    θ is the segments' levels and then the slope less 1. The expansion is about `state`.
    """
    periods, size, period = outcomes.periods, outcomes.segments, outcomes.period
    curve = outcomes.log_odds - np.average(outcomes.log_odds, weights=outcomes.defaults + 1e-9)
    own = state[outcomes.segment] + state[size] * curve
    level, good_odds = np.zeros(periods), np.exp(-outcomes.log_odds - own)
    cell = period * size + outcomes.segment
    starts = run_starts(cell)

    def by_cell(values: Floats) -> Floats:
        sums = np.bincount(cell[starts], np.add.reduceat(values, starts), periods * size)
        return sums.astype(float).reshape(periods, size)

    def design_sums(values: Floats) -> Floats:
        return np.column_stack([by_cell(values), by_cell(values * curve).sum(axis=1)])

    for _ in range(30):
        pds = 1 / (1 + good_odds * np.exp(-level)[period])
        residual, weight = outcomes.defaults - outcomes.accounts * pds, outcomes.accounts * pds * (1 - pds)
        # The slight pull keeps a period without defaults finite.
        step = (by_cell(residual).sum(axis=1) - level / 100) / (by_cell(weight).sum(axis=1) + 0.01)
        level += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-6:
            break
    working = residual + weight * own
    totals, evidence = design_sums(weight), design_sums(working)
    information = np.diag(totals.sum(axis=0))
    information[size] = information[:, size] = design_sums(weight * curve).sum(axis=0)
    shares = totals / np.maximum(totals[:, :size].sum(axis=1, keepdims=True), 1e-300)
    evidence -= shares * evidence[:, :size].sum(axis=1, keepdims=True)
    return information - totals.T @ shares, evidence.sum(axis=0)


def _apart(information: Floats, evidence: Floats) -> Floats:
    """Extra prior variance for a segment far from the bulk, which one normal prior would drag back to it."""
    variance = 1 / (np.maximum(np.diag(information), 0) + 1e-9)
    gap = evidence * variance
    gap -= np.median(gap)
    spread = max((1.4826 * np.median(np.abs(gap))) ** 2 - np.median(variance), 0)
    return np.where(gap**2 > _APART**2 * (spread + variance), gap**2, 0)


def _posteriors(priors: Floats, information: Floats, evidence: Floats) -> tuple[Floats, Floats, Floats]:
    """For each prior covariance P: I + PJ, the posterior mean, and its probability by marginal likelihood."""
    ratio = np.eye(len(evidence)) + priors @ information
    mean = np.linalg.solve(ratio, priors @ evidence[:, None])[..., 0].astype(float)
    log_prior = np.log([0.5, *[0.5 / len(_SPREADS)] * len(_SPREADS)])
    return ratio, mean, softmax(log_prior + (mean @ evidence - np.linalg.slogdet(ratio)[1]) / 2)
