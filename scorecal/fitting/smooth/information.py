"""What weighted or clustered bands are worth in independent rows, so that a likelihood can judge them."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.core.table import ScoreTable
from scorecal.fitting.smooth.binning import Binning
from scorecal.fitting.smooth.candidates import Candidates
from scorecal.fitting.smooth.posterior import pilots

# Typical weights are measured over this distance in the normal score of the rank, and are drawn
# towards those of the whole sample by this many rows.
_NEIGHBOURHOOD = 0.5
_PRIOR_ROWS = 5.0


@dataclass(frozen=True, eq=False)
class Counts:
    """The rows that one unit of each band's weight is worth."""

    bands: ScoreTable
    worth: Floats

    @property
    def bad(self) -> Floats:
        return self.bands.bad * self.worth

    @property
    def good(self) -> Floats:
        return self.bands.good * self.worth

    def covariance(self, functions: Floats, pds: Floats) -> Floats:
        """The sandwich covariance of Σ function · (outcome − PD) over the counts."""
        return self.bands.covariance(functions * (self.worth * (1 - pds)), functions * (self.worth * -pds))

    def nominal(self, functions: Floats, pds: Floats) -> Floats:
        """What `covariance` would be if the counts really were independent rows."""
        return (functions * (self.bad * (1 - pds) ** 2 + self.good * pds**2)) @ functions.T


def counts_of(binning: Binning, candidates: Candidates) -> Counts:
    """Scale each band so that its defaults vary as a binomial count would.

    Where defaults typically weigh u and the others v, a unit of weight is worth 1 / (u·(1 − PD) + v·PD)
    rows. That changes along the curve when rows were sampled on their outcome or their score. A factor
    that depends on the score alone cannot bias the curve. Repeated obligors divide it by the design
    effect of the curve's slope and bends.
    """
    bands = binning.bands
    if bands.plain:
        return Counts(bands, np.ones(len(bands)))
    independent = ScoreTable(bands.score, bands.sums)
    worth = np.full(len(bands), independent.efficiency())
    # A first look at the curve, in the ranks, which no outlier can upset.
    pds = expit(
        binning.spread @ pilots(binning, candidates.on_ranks(), bands.bad * worth, bands.good * worth)[0]
    )
    if bands.weighted:
        near = np.exp(-0.5 * ((binning.normal[:, None] - binning.normal) / _NEIGHBOURHOOD) ** 2)
        bad = _typical_weight(bands.bad, bands.bad_squares, bands.bad_rows, near)
        good = _typical_weight(bands.good, bands.good_squares, bands.good_rows, near)
        worth = 1 / (bad * (1 - pds) + good * pds)
    if bands.obligors is not None:
        functions = rank_polynomials(bands.weight * worth * pds * (1 - pds))[1:]
        clustered, apart = (
            np.trace(Counts(rows, worth).covariance(functions, pds)) for rows in (bands, independent)
        )
        worth = worth * (apart / clustered if clustered > apart else 1)
    return Counts(bands, worth)


def _typical_weight(weights: Floats, squares: Floats, rows: Floats, near: Floats) -> Floats:
    prior = _PRIOR_ROWS / rows.sum()
    return (squares @ near + prior * squares.sum()) / (weights @ near + prior * weights.sum())


def rank_polynomials(information: Floats) -> Floats:
    """Legendre's polynomials of degree 0 to 3 in each band's rank by information, with a mean square of 1.

    They are bounded and spread over the defaults, so their sums are close to normal in small samples.
    """
    rank = (np.cumsum(information) - information / 2) / information.sum()
    return (legvander(2 * rank - 1, 3) * np.sqrt([1, 3, 5, 7])).T
