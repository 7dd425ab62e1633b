"""Isotonic regression: the best-fitting monotone steps."""

import numpy as np

from scorecal.core.arrays import Floats
from scorecal.core.curve import Band, Curve
from scorecal.core.errors import UnsuitableError
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.fitting.shape import Shape
from scorecal.statistics.scoring import isotonic_steps


def fit_isotonic(table: ScoreTable, sign: int) -> Shape:
    steps, starts = isotonic_steps(table, sign)
    # An end step with one class has a PD of 0 or 1. Pooling it into its neighbour keeps the mean.
    kept = np.ones(len(steps), dtype=bool)
    if len(steps) > 1:
        mixed = (steps.bad > 0) & (steps.good > 0)
        kept[1] &= mixed[0]
        kept[-1] &= mixed[-1]
    if kept.sum() < 2:
        raise UnsuitableError(
            "Isotonic regression finds a single step here, once steps with a PD of 0 or 1 are pooled, so "
            'everyone would get one PD. Use method = "platt".',
            reason="one_step",
        )
    steps, starts = steps.pooled(np.flatnonzero(kept), steps.score[kept]), starts[kept]
    log_odds = np.log(steps.bad / steps.good)

    rows = np.column_stack([starts, np.append(starts[1:], len(table)) - 1]).ravel()
    distinct = np.append(True, rows[1:] > rows[:-1])
    step = np.repeat(np.arange(len(steps)), 2)[distinct]
    knots = table.score[rows[distinct]]
    # Exact 0 and 1 get knots of their own, one unit of log-odds beyond the other scores.
    if np.isinf(knots[0]):
        knots[0] = table.score[1] - 1
    if np.isinf(knots[-1]):
        knots[-1] = table.score[-2] + 1
    variance = _variances(steps)[step]
    band = Band("isotonic", knots, variance, np.sqrt(variance[1:] * variance[:-1]))
    return Shape("isotonic", Curve(knots, log_odds[step], extends=False), band, phrase("fit.isotonic"))


def _variances(steps: ScoreTable) -> Floats:
    """The sandwich variance of each step's log-odds, as if its ends had been fixed in advance.

    That the data chose them is allowed for by `Band.critical`.
    """
    return steps.variances(1 / steps.bad, -1 / steps.good)[1]
