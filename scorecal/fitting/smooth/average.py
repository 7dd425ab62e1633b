"""The average of all candidates by their posterior probability, and the error of any curve against it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.core.curve import LOG_ODDS_LIMIT, Band
from scorecal.core.isotonic import isotonic_regression
from scorecal.core.table import ScoreTable
from scorecal.fitting.smooth.binning import Binning, binning_of
from scorecal.fitting.smooth.candidates import PLATT, candidates_of
from scorecal.fitting.smooth.information import Counts, counts_of
from scorecal.fitting.smooth.jumps import find_jumps
from scorecal.fitting.smooth.posterior import pilots, posterior

# Log-odds are eased towards these limits, beyond which float64 could not keep PDs apart.
_EASED_FROM = (-20.0, 10.0)
_EASED_OVER = 8.0
# One candidate's error at a wild score may be astronomical, and would swamp the others however unlikely it is.
_LARGEST_ERROR = 5.0
# Doubt about the log-odds moves the mean PD towards a half. The formula for that holds up to this variance.
_LARGEST_VARIANCE = 2.0
# Exact 0 and 1 sit beyond the logit of every other float64, so that no score can pass them.
_ZERO_AND_ONE = (-746.0, 38.0)
# Each costs a pass over clustered rows, and the data decide few more than this.
_ROBUST_DIRECTIONS = 5
# Posterior intervals are right on average along a curve but too short where it bends most. Widening the
# errors by this factor evens that out on the development curves.
_WIDER = 1.05
# The rule of three: rows without a default may have been expected to hold this many, at 95% confidence.
_UNSEEN_DEFAULTS = 3.0
_Z = 1.96


@dataclass(frozen=True, eq=False)
class Average:
    """The posterior at the knots of a binning, safest first: a mixture of normal `curves` with these `shares`.

    `straight` is the probability of Platt's line, and `prior_straight` what it was before the data.
    `jump_chance` is the chance that the truth has jumps, whether or not the binning has any.
    """

    binning: Binning
    sign: int
    counts: Counts
    shares: Floats
    curves: Floats
    covariances: Floats
    straight: float
    prior_straight: float
    jump_chance: float

    @property
    def knots(self) -> Floats:
        """The knots on the score's own axis, safest first."""
        knots = self.sign * self.binning.bands.score[self.binning.knots]
        return np.nan_to_num(knots, neginf=_ZERO_AND_ONE[0], posinf=_ZERO_AND_ONE[1])

    @cached_property
    def log_odds(self) -> Floats:
        """Those of the mean PD, which is the forecast with the least expected log-loss."""
        variances = np.minimum(self.covariances.diagonal(0, 1, 2), _LARGEST_VARIANCE)
        means = self.curves + variances * (0.5 - expit(self.curves))
        return np.log(self.shares @ expit(means)) - np.log(self.shares @ expit(-means))

    @property
    def bayes_factor(self) -> float:
        """How much likelier the data are under all other candidates together than under Platt's line."""
        odds = (1 - self.straight) / max(self.straight, 1e-300)
        return odds * self.prior_straight / (1 - self.prior_straight)

    def band(self, log_odds: Floats) -> Band:
        """The posterior mean square of (true curve − `log_odds`): noise and possible bias together."""
        errors = np.sqrt(np.maximum(self.covariances.diagonal(0, 1, 2), _LARGEST_ERROR**2))
        scales = _WIDER * _LARGEST_ERROR / errors
        square = np.einsum("ci,cij,cj->ij", scales * self.shares[:, None], self.covariances, scales)
        if not self.binning.bands.plain:
            square = self._robust(square)
        gaps = self.curves - np.clip(log_odds, _EASED_FROM[0] - _EASED_OVER, _EASED_FROM[1] + _EASED_OVER)
        square = square + (gaps.T * self.shares) @ gaps
        variance = square.diagonal()
        wider = variance + self.jump_chance * np.maximum(self._isotonic_variance() - variance, 0)
        scale = self._with_safe_tail(log_odds, np.sqrt(wider)) / np.sqrt(variance)
        square = (square * np.outer(scale, scale))[:: self.sign, :: self.sign]
        name = "averaged" if self.binning.bands.plain else "averaged_robust"
        return Band(name, self.knots[:: self.sign], square.diagonal().copy(), square.diagonal(1).copy())

    def _isotonic_variance(self) -> Floats:
        """That of the isotonic step at each knot. Where there are jumps, some may be too small to find."""
        bad, good = self.counts.bad, self.counts.good
        edges = isotonic_regression(bad / (bad + good), weights=bad + good).blocks
        variance = (1 / (np.add.reduceat([bad, good], edges[:-1], axis=1) + 0.5)).sum(axis=0)
        return np.repeat(variance, np.diff(edges))[self.binning.knots]

    def _with_safe_tail(self, log_odds: Floats, errors: Floats) -> Floats:
        """Wider errors on the safe side of every default, where only the shape of the curve says that PDs fall.

        With n rows there, the upper 95% limit is at least 3/n, or the limit at the next knot if that is lower.
        """
        if not (first := int((self.counts.bad > 0).argmax())):
            return errors
        tail = self.binning.knots < first
        log_odds = np.maximum(log_odds, -LOG_ODDS_LIMIT)
        unseen = np.log(_UNSEEN_DEFAULTS / self.counts.good[:first].sum())
        least = min(unseen, (log_odds + _Z * errors)[~tail][0])
        return np.maximum(errors, tail * (least - log_odds) / _Z)

    def _robust(self, covariance: Floats) -> Floats:
        """Scale the variances by the sandwich, taken in the directions where the data count most."""
        values, vectors = np.linalg.eigh(covariance)
        root = vectors * np.sqrt(np.maximum(values, 0))
        spread = self.binning.spread
        pds, at_bands = expit(spread @ self.log_odds), spread @ root
        information = (self.counts.bad + self.counts.good) * pds * (1 - pds)
        _, turn = np.linalg.eigh((at_bands.T * information) @ at_bands)
        directions = root @ turn[:, -_ROBUST_DIRECTIONS:]
        functions = (spread @ directions).T
        extra = self.counts.covariance(functions, pds) - self.counts.nominal(functions, pds)
        ratio = 1 + ((directions @ extra) * directions).sum(axis=1) / covariance.diagonal()
        # The sandwich is noisy where defaults are few, so it may at most halve a variance.
        scale = np.sqrt(np.maximum(ratio, 0.5))
        return covariance * np.outer(scale, scale)


def average_of(table: ScoreTable, sign: int) -> Average:
    """Fit every candidate. This is nearly all the work of both `fit_smooth` and `fit_auto`."""
    binning = binning_of(table, sign)
    candidates = candidates_of(binning)
    counts = counts_of(binning, candidates)
    jumps, jump_chance = find_jumps(table, sign, binning, counts.worth)
    if jumps:
        binning = binning_of(table, sign, jumps)
        candidates = candidates_of(binning)
        counts = counts_of(binning, candidates)
    around = pilots(binning, candidates, counts.bad, counts.good)
    found = posterior(binning, candidates, counts.bad, counts.good, around)
    return Average(
        binning,
        sign,
        counts,
        shares=found.shares.sum(axis=2).ravel(),
        curves=_eased(np.concatenate(found.curves)),
        covariances=np.concatenate(found.covariances),
        straight=float(found.shares[PLATT]),
        prior_straight=float(candidates.prior[PLATT]),
        jump_chance=jump_chance,
    )


def _eased(log_odds: Floats) -> Floats:
    within = np.clip(log_odds, *_EASED_FROM)
    return within + (log_odds - within) / (1 + np.abs(log_odds - within) / _EASED_OVER)
