"""The current level: a multi-process dynamic model (Harrison and Stevens 1976) of monthly defaults.

    defaults ~ Poisson(expected · share booked · exp(base + move + episode + season))

The lasting level is base + move. Each hypothesis on how it moves has a Kalman filter for each of three regimes: calm,
a ramp and an episode. A month updates every branch from one regime to the next, and those that end in the same regime
are then merged (generalised pseudo-Bayes of order 2). The hypotheses are averaged by their marginal likelihood.
Sizes are standard deviations in log(defaults / expected).
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, ndtri, softmax

from scorecal.core.arguments import check_paired, numbers, share
from scorecal.core.arrays import Floats, Integers
from scorecal.core.errors import ScorecalError
from scorecal.core.facts import Printed, Printout


class Movement(NamedTuple):
    """One way for the level to move: a month's step of a walk and of a trend, and whether it breaks."""

    walk: float
    trend: float
    breaks: bool


# The hypotheses, each with its prior probability.
MOVEMENTS = {
    Movement(0, 0, breaks=False): 0.45,
    Movement(0, 0, breaks=True): 0.4,
    Movement(0, 0.015, breaks=True): 0.1,
    Movement(0.05, 0, breaks=True): 0.05,
}
# The size of a yearly wave, which most books lack, with its prior probability.
SEASONS = {0.0: 0.7, 0.12: 0.3}
# The mean months from a default to its booking.
BOOKING_LAGS = {0.0: 0.7, 1.0: 0.15, 2.5: 0.15}

# A break is a jump or a ramp. A change in new loans reaches the calendar months as a ramp, and so does a recession.
# Each has a chance of starting in a month and a size; a ramp and an episode also have a chance of going on.
JUMP_CHANCE, JUMP_SIZE = 0.015, 0.35
RAMP_CHANCE, RAMP_SIZE, RAMP_GOES_ON = 0.02, 0.14, 0.85
EPISODE_CHANCE, EPISODE_SIZE, EPISODE_GOES_ON = 0.015, 1.0, 0.65
# An episode may drift, or turn into another, as a payment holiday does into its catch-up.
EPISODE_DRIFT, EPISODE_TURNS = 0.1, 0.1
# The shares of a trend, and of a move from the base, that are left after a month.
TREND_LEFT, MOVE_LEFT = 0.92, 0.99
# By cohort, young ones included, an episode is a batch of fraud or bad lending, and soon over. A move comes from
# lending and not from the cycle, so it neither ramps nor fades.
COHORT_EPISODE_GOES_ON = 0.2
# A ramp is forecast to run for this many more months, and a month scatters this much beyond chance.
RAMP_MONTHS_LEFT, SCATTER = 2.0, 0.02
# A series of over a century is a list of rows, and is refused.
MOST_MONTHS = 1200

_BASE, _MOVE, _TREND, _RAMP, _EPISODE, _SEASON, _NEXT_SEASON = range(7)
# The parts of the state that add up to a month's log ratio.
_SEEN = np.array([1.0, 1, 0, 0, 1, 1, 0])
_CALM, _IN_RAMP, _IN_EPISODE = range(3)
_USUAL, _JUMP, _RAMP_STARTS, _RAMP_GOES_ON, _EPISODE_STARTS, _EPISODE_GOES_ON = range(6)
# The regime in which each of those six events leaves a month.
_LEADS_TO = np.array([_CALM, _CALM, _IN_RAMP, _IN_RAMP, _IN_EPISODE, _IN_EPISODE])


@dataclass(frozen=True, eq=False, repr=False)
class CurrentLevel(Printed):
    """What `current_level` returns.

    Attributes:
        ratio: The lasting level, as a multiple of the expected defaults.
        error: The standard error of its logarithm.
        passing: For each month, the probability that it was part of a passing episode.
        movements: The probability of each of the model's ways for the level to move.
        unbooked: The share of the last month's defaults that is taken to be not yet booked.
        log_evidence: The log marginal likelihood, less the terms that depend only on how the defaults were grouped.
    """

    ratio: float
    error: float
    passing: Floats
    movements: Floats
    unbooked: float
    log_evidence: float

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Limits for the ratio. They cover the error of the estimate, and not moves that are still to come.

        Args:
            level: The two-sided probability.

        Returns:
            The lower and the upper limit.

        Examples:
            >>> import scorecal as sc
            >>> lower, upper = sc.current_level([50] * 24, [50] * 24).interval()
            >>> lower < 1 < upper
            True
        """
        margin = math.exp(ndtri(0.5 + share(level, "level") / 2) * self.error)
        return self.ratio / margin, self.ratio * margin

    def _printout(self) -> Printout:
        lower, upper = self.interval()
        ratio = f"{self.ratio:.3f} times the expected defaults (95% interval {lower:.3f} to {upper:.3f})"
        return Printout("Current level", {"ratio": ratio})


def current_level(
    defaults: ArrayLike,
    expected: ArrayLike,
    *,
    ahead: int = 6,
    booked_late: bool = True,
    by_cohort: bool = False,
) -> CurrentLevel:
    """Forecast the lasting ratio of defaults to expected defaults, leaving out seasons and passing episodes.

    It is the model behind `basis = "current"`. A run's workbook has the series and the settings that it used.

    Args:
        defaults: The defaults of each month, oldest first, with no month skipped. They need not be whole numbers.
        expected: The defaults that the PDs expect in those months. A month that expects 0 says nothing.
        ahead: How many months after the last one the forecast is for.
        booked_late: Whether the last months may lack defaults that are not yet booked. Give False for mature cohorts.
        by_cohort: Whether the months are cohorts, young ones included, each with its defaults so far.

    Returns:
        The `ratio`, with `interval()`.

    Raises:
        ScorecalError: The series differ in length, have a blank or negative figure, or expect no defaults.

    Examples:
        >>> import scorecal as sc
        >>> with_fraud = [50] * 22 + [150, 50]
        >>> round(sc.current_level(with_fraud, [50] * 24).ratio, 1)
        1.0
        >>> 1.4 < sc.current_level([50] * 12 + [75] * 12, [50] * 24).ratio < 1.5
        True
    """
    check_paired(defaults=defaults, expected=expected)
    counts = numbers(defaults, "defaults").astype(float)
    due = numbers(expected, "expected").astype(float)
    both = np.concatenate([counts, due])
    if not (np.isfinite(both).all() and (both >= 0).all() and due.any()):
        raise ScorecalError(
            "defaults and expected need a figure of 0 or more for every month, and some month must expect defaults."
        )
    if len(due) > MOST_MONTHS:
        raise ScorecalError(
            f"There are {len(due):,} months, and at most {MOST_MONTHS:,} are read. Sum rows by month."
        )
    if isinstance(ahead, bool) or not isinstance(ahead, int | np.integer) or not 0 <= ahead <= MOST_MONTHS:
        raise ScorecalError(f"ahead is {ahead!r}, but must be a whole number of months, such as 6.")
    # The base starts from the whole series' own ratio, so the unit of `expected` does not matter.
    start = (counts[due > 0].sum() + 0.5) / due.sum()
    model = _Models.of(SEASONS, BOOKING_LAGS if booked_late else {0.0: 1.0}, by_cohort=by_cohort)
    found = _filtered(model, counts[None], start * due[None], base_error=1.0)
    weight = softmax(np.log(model.prior) + found.log_likelihood[0])
    level, error = found.lasting(model, weight, ahead)
    return CurrentLevel(
        ratio=float(start * np.exp(level[0])),
        error=float(error[0]),
        passing=found.passing(model.chances)[:, 0] @ weight,
        movements=weight.reshape(len(MOVEMENTS), -1).sum(axis=1),
        unbooked=float(weight @ model.unbooked(0)),
        log_evidence=float(
            logsumexp(found.log_likelihood[0], b=model.prior) - counts[due > 0] @ np.log(due[due > 0])
        ),
    )


def segment_moves(defaults: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """How far each segment's lasting level has moved from that of its expected defaults, and the standard errors.

    There is a row of cohorts for each segment. They weigh the hypotheses together, so chance moves none of them.
    """
    model = _Models.of({0.0: 1.0}, {0.0: 1.0}, by_cohort=True)
    found = _filtered(model, defaults, expected, base_error=0.0)
    return found.lasting(model, softmax(np.log(model.prior) + found.log_likelihood.sum(axis=0)), ahead=0)


@dataclass(frozen=True, eq=False)
class _Models:
    """Every combination of a movement, a season and a booking lag. Each array has an entry for each."""

    walk: Floats
    trend: Floats
    breaks: Floats
    season: Floats
    lag: Floats
    prior: Floats
    move_left: float
    ramp: float
    chances: Floats

    @classmethod
    def of(cls, seasons: dict[float, float], lags: dict[float, float], *, by_cohort: bool) -> "_Models":
        rows = [
            (*movement, season, lag, MOVEMENTS[movement] * seasons[season] * lags[lag])
            for movement, season, lag in product(MOVEMENTS, seasons, lags)
        ]
        walk, trend, breaks, season, lag, prior = np.array(rows, dtype=float).T
        if by_cohort:
            return cls(walk, trend, breaks, season, lag, prior, 1.0, 0.0, _chances(COHORT_EPISODE_GOES_ON))
        return cls(walk, trend, breaks, season, lag, prior, MOVE_LEFT, RAMP_SIZE, _chances(EPISODE_GOES_ON))

    def unbooked(self, months_ago: int) -> Floats:
        """The share of a month's defaults that is still to be booked, where the lag is exponential."""
        return np.exp(-(months_ago + 0.5) / np.maximum(self.lag, 1e-9))

    def transition(self) -> tuple[Floats, Floats]:
        """By event: the matrix that takes the state a month on, and the covariance that it gains, by hypothesis."""
        step = np.zeros((len(_LEADS_TO), len(_SEEN), len(_SEEN)))
        step[:, _BASE, _BASE] = step[:, _MOVE, _TREND] = 1
        step[:, _MOVE, _MOVE] = self.move_left
        step[:, _TREND, _TREND] = TREND_LEFT
        step[_RAMP_GOES_ON, [_MOVE, _RAMP], _RAMP] = step[_EPISODE_GOES_ON, _EPISODE, _EPISODE] = 1
        cos, sin = math.cos(math.pi / 6), math.sin(math.pi / 6)
        step[:, _SEASON:, _SEASON:] = [[cos, sin], [-sin, cos]]

        noise = np.zeros((*step.shape, len(self.prior)))
        noise[:, _MOVE, _MOVE] = self.walk**2
        noise[:, _TREND, _TREND] = self.trend**2 * (1 - TREND_LEFT**2)
        noise[_JUMP, _MOVE, _MOVE] += self.breaks * JUMP_SIZE**2
        for row, column in product((_MOVE, _RAMP), repeat=2):
            noise[_RAMP_STARTS, row, column] += self.breaks * self.ramp**2
        noise[_EPISODE_STARTS, _EPISODE, _EPISODE] = EPISODE_SIZE**2
        noise[_EPISODE_GOES_ON, _EPISODE, _EPISODE] = EPISODE_DRIFT**2
        return step, noise


def _chances(episode_goes_on: float) -> Floats:
    """The chance of each event (column), given last month's regime (row). What is left over goes to a usual month."""
    chances = np.array(
        [
            [0, JUMP_CHANCE, RAMP_CHANCE, 0, EPISODE_CHANCE, 0],
            [0, 0, 0, RAMP_GOES_ON, EPISODE_CHANCE, 0],
            [0, JUMP_CHANCE, 0, 0, EPISODE_TURNS, episode_goes_on],
        ]
    )
    chances[:, _USUAL] = 1 - chances.sum(axis=1)
    return chances


@dataclass(frozen=True, eq=False)
class _Posterior:
    """Some `parts` of the state after the last month, by series, hypothesis and regime.

    `regimes` has each month's probabilities.
    """

    parts: Integers
    mean: Floats
    covariance: Floats
    regimes: Floats
    log_likelihood: Floats

    def lasting(self, model: _Models, weight: Floats, ahead: int) -> tuple[Floats, Floats]:
        """Each series' lasting level `ahead` months on, and its standard error, given the hypotheses' weights."""
        carried = np.zeros((len(weight), len(_SEEN)))
        carried[:, _BASE], carried[:, _MOVE] = 1, model.move_left**ahead
        carried[:, _TREND] = (1 - TREND_LEFT**ahead) / (1 - TREND_LEFT)
        carried[:, _RAMP] = min(ahead, RAMP_MONTHS_LEFT)
        carried = carried[:, self.parts]
        levels = np.einsum("shra,ha->shr", self.mean, carried)
        variances = np.einsum("shrab,ha,hb->shr", self.covariance, carried, carried)
        shares = self.regimes[-1] * weight[:, None]
        level = (shares * levels).sum(axis=(1, 2))
        spread = np.maximum(variances, 0) + (levels - level[:, None, None]) ** 2
        return level, np.sqrt((shares * spread).sum(axis=(1, 2)))

    def passing(self, chances: Floats) -> Floats:
        """By month, series and hypothesis: the probability of an episode, given all months (Kim's smoother)."""
        switch, smoothed = chances @ np.eye(len(chances))[_LEADS_TO], [self.regimes[-1]]
        for then in self.regimes[-2::-1]:
            smoothed.append(then * ((smoothed[-1] / (then @ switch)) @ switch.T))
        return np.array(smoothed[::-1])[..., _IN_EPISODE]


def _filtered(model: _Models, defaults: Floats, expected: Floats, base_error: float) -> _Posterior:
    """Run the filters over series of months, a row each.

    Arrays are by regime or branch, then by part of the state, and last by filter: each series under each hypothesis.
    """
    start, event = np.nonzero(model.chances)
    chance, ends_in = model.chances[start, event, None], np.eye(len(model.chances))[:, _LEADS_TO[event]]
    step, noise = (part[event] for part in model.transition())
    (series, months), hypotheses = defaults.shape, len(model.prior)
    first = np.zeros((len(_SEEN), hypotheses))
    first[_BASE], first[_TREND], first[_SEASON:] = base_error**2, model.trend**2, model.season**2
    # A part of the state that never gets any variance stays 0, and is left out.
    parts = np.flatnonzero(first.any(axis=1) | noise.any(axis=(0, 1, 3)))
    step, noise = step[:, parts][:, :, parts], np.tile(noise[:, parts][:, :, parts], series)
    # It takes a flattened covariance P to step · P · stepᵀ.
    both_sides = np.einsum("eac,ebd->eabcd", step, step).reshape(len(step), len(parts) ** 2, -1)
    mean = np.zeros((len(model.chances), len(parts), series * hypotheses))
    covariance = np.array([np.eye(len(parts))[..., None] * np.tile(first[parts], series)] * len(mean))
    probability, regimes = np.array([[1], [1e-12], [1e-12]]), []
    log_likelihood = np.zeros(series * hypotheses)
    for month in range(months):
        mean = step @ mean[start]
        covariance = (both_sides @ covariance[start].reshape(len(step), len(parts) ** 2, -1)).reshape(
            noise.shape
        )
        count = np.repeat(defaults[:, month], hypotheses)
        due = np.outer(expected[:, month], 1 - model.unbooked(months - 1 - month)).ravel()
        mean, covariance, fit = _updated(mean, covariance + noise, _SEEN[parts], count, due)
        best = fit.max(axis=0)
        branches = probability[start] * chance * np.exp(fit - best) + 1e-200
        total = branches.sum(axis=0)
        log_likelihood += best + np.log(total)
        probability, mean, covariance = _merged(branches / total, ends_in, mean, covariance)
        regimes.append(probability)

    def by_series(values: Floats) -> Floats:
        return np.moveaxis(values, -1, 0).reshape(series, hypotheses, *values.shape[:-1])

    by_month = np.moveaxis(by_series(np.array(regimes)), 2, 0)
    return _Posterior(parts, by_series(mean), by_series(covariance), by_month, by_series(log_likelihood))


def _merged(
    branches: Floats, ends_in: Floats, mean: Floats, covariance: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each regime's probability and moments, from the probabilities of the `branches` that end in it."""
    probability = ends_in @ branches
    shares = branches / (ends_in.T @ probability)

    def averaged(values: Floats) -> Floats:
        weighted = values.reshape(len(values), -1, values.shape[-1]) * shares[:, None]
        return (ends_in @ weighted.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    merged, squares = averaged(mean), averaged(covariance + mean[:, :, None] * mean[:, None])
    return probability, merged, squares - merged[:, :, None] * merged[:, None]


def _updated(
    mean: Floats, covariance: Floats, seen: Floats, count: Floats, due: Floats
) -> tuple[Floats, Floats, Floats]:
    """Laplace's approximation to the state after one Poisson count, and that count's log-likelihood."""
    count, due = np.where(due > 0, count, 0), np.maximum(due, 1e-100)
    gain, before = seen @ covariance, seen @ mean
    variance = seen @ gain + SCATTER**2
    # Newton's method starts between the prior and the count's own log ratio, which has a floor where there is none.
    own = np.log(np.maximum(count, np.minimum(due, 1)) / due)
    mode = (before / variance + (count + 0.1) * own) / (1 / variance + count + 0.1)
    for _ in range(4):
        fitted = due * np.exp(mode)
        mode = mode + (count - fitted - (mode - before) / variance) / (fitted + 1 / variance)
    fitted = due * np.exp(mode)
    fit = (
        count * np.log(fitted) - fitted - ((mode - before) ** 2 / variance + np.log1p(variance * fitted)) / 2
    )
    shrunk = gain * (fitted / (1 + variance * fitted))[:, None]
    mean = mean + gain * ((mode - before) / variance)[:, None]
    return mean, covariance - gain[:, :, None] * shrunk[:, None], fit
