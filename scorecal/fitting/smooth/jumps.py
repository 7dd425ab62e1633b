"""Where the default rate jumps between two neighbouring scores, as at a policy rule or a rating step.

It is a forward search for change points in a penalised logistic spline, among the steps of the isotonic fit.
"""

import math

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.core.curve import LOG_ODDS_LIMIT
from scorecal.core.isotonic import isotonic_regression
from scorecal.core.table import ScoreTable
from scorecal.fitting.smooth.binning import Binning, binning_of
from scorecal.fitting.smooth.candidates import JUMP_SPREAD, spline_terms
from scorecal.fitting.smooth.posterior import posterior_mode
from scorecal.statistics.scoring import isotonic_steps

# Jumps are added, the clearest first, while each makes the data this many times as likely.
_EACH_JUMP = 10.0
# They are kept if, beyond that, they make the data this many times as likely together, so a lone jump needs 10,000.
# The bar is high because the best of many places is tried, and a steep bend may pass for a jump.
_ALL_JUMPS = 1000.0


def find_jumps(table: ScoreTable, sign: int, binning: Binning, worth: Floats) -> tuple[list[int], float]:
    """The table's rows at which clear jumps lie, and the chance that there are any, clear or not.

    That chance is 1 − 1/K, where K is how much likelier the jumps make the data than `_EACH_JUMP` asks.
    `worth` is the rows that a unit of weight is worth in each band of `binning`.
    """
    if len(table) < 3:
        return [], 0.0
    places = isotonic_steps(table, sign)[1][1:]
    fine = binning_of(table, sign, places.tolist())
    bad, good = fine.bands.sums[:2] * np.interp(fine.normal, binning.normal, worth)
    jumps = np.where(np.arange(len(bad)) >= fine.jumps[:, None], JUMP_SPREAD, 0.0)

    chosen: list[int] = []
    design, surplus = spline_terms(fine), 0.0
    mode, curvature = posterior_mode(design[None], bad, good)
    before = _evidence(mode[0], design, curvature[0], bad, good)
    while len(chosen) < len(places):
        z = _score_tests(jumps, design, curvature[0], bad, good, expit(mode[0] @ design))
        z[chosen] = -np.inf
        best = int(z.argmax())
        design = np.vstack([design, jumps[best]])
        mode, curvature = posterior_mode(design[None], bad, good, np.append(mode, 0)[None])
        after = _evidence(mode[0], design, curvature[0], bad, good)
        gain = after - before - math.log(_EACH_JUMP)
        if gain < 0 or z[best] < 0:
            break
        chosen.append(best)
        before, surplus = after, surplus + gain
    is_clear = surplus >= math.log(_ALL_JUMPS)
    return places[chosen].tolist() if is_clear else [], 1 - math.exp(-surplus)


def _score_tests(
    terms: Floats, design: Floats, curvature: Floats, bad: Floats, good: Floats, pds: Floats
) -> Floats:
    """Rao's z for adding each of `terms`, with a standard normal prior, to a model that gives `pds`."""
    information = (bad + good) * pds * (1 - pds)
    overlap = (design * information) @ terms.T
    explained = (overlap * np.linalg.solve(curvature, overlap)).sum(axis=0)
    return terms @ (bad - (bad + good) * pds) / np.sqrt(1 + np.maximum(terms**2 @ information - explained, 0))


def _evidence(mode: Floats, design: Floats, curvature: Floats, bad: Floats, good: Floats) -> float:
    """Laplace's log marginal likelihood. Dips are pooled, so that a jump gains nothing from a fall beside it."""
    pds = isotonic_regression(expit(mode @ design), weights=bad + good).x
    pds = np.clip(pds, expit(-LOG_ODDS_LIMIT), expit(LOG_ODDS_LIMIT))
    likelihood = bad @ np.log(pds) + good @ np.log1p(-pds)
    return float(likelihood - (mode @ mode + np.linalg.slogdet(curvature)[1]) / 2)
