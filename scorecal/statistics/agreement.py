"""Whether a grade carries the same default rate on every card."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.special import chdtrc

from scorecal.core.arrays import Floats, Integers
from scorecal.core.table import ScoreTable
from scorecal.statistics.backtest import groups_of
from scorecal.statistics.goodness import holm

# A card takes part in a grade's test when it should have this many defaults there, and as many others.
_LEAST_EVENTS = 5


@dataclass(frozen=True, eq=False)
class Agreement:
    """Each grade's default rate on each card, and the test that they are equal.

    `rows` and `rates` are by card and grade. `gap` is the range of the rates over their mean. `overall_gap` is
    the range of the cards' defaults over those at each grade's pooled rate, and `overall_p` its test.
    """

    rows: Floats
    rates: Floats
    gap: Floats
    p_value: Floats
    p_adjusted: Floats
    overall_gap: float
    overall_p: float


def overlap(
    grades: Sequence[Integers], weight: Floats, squares: Floats, obligor: Integers | None, size: int
) -> Floats:
    """For each grade, the correlation between the cards' default rates, from the defaults that they share.

    `grades` holds each default's grade on each card, or -1. Nearly all of a default rate's variance comes
    from the defaults, so their overlap is enough, and the other rows need not be kept side by side.
    """
    cards = len(grades)
    owner, amount = (np.arange(len(weight)), np.sqrt(squares)) if obligor is None else (obligor, weight)
    grade = np.concatenate(grades)
    own = grade >= 0
    cell = grade * cards + np.repeat(np.arange(cards), len(weight))
    shape = (int(owner.max(initial=0)) + 1, size * cards)
    matrix = coo_array(
        (np.tile(amount, cards)[own], (np.tile(owner, cards)[own], cell[own])), shape=shape
    ).tocsc()
    # Each card is given one more default of its own, so that no two are ever taken to be identical.
    typical = float(squares.sum() / weight.sum()) ** 2 if len(weight) else 1.0
    correlations = np.empty((size, cards, cards))
    for position in range(size):
        part = matrix[:, position * cards : (position + 1) * cards]
        shared = (part.T @ part).toarray() + typical * np.eye(cards)
        correlations[position] = shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))
    return correlations


def agreement(tables: Sequence[ScoreTable], correlations: Floats) -> Agreement:
    """A Wald test for each grade and one across them, given each card's table keyed by the grade's position."""
    rows, sizes, rates = np.zeros((3, len(tables), len(correlations)))
    for card, table in enumerate(tables):
        groups, at = groups_of(table, np.arange(len(table))), table.score.astype(np.intp)
        rows[card, at], sizes[card, at], rates[card, at] = groups.rows, groups.size, groups.rate
    gap, p_value = np.full((2, len(correlations)), np.nan)
    for grade, correlation in enumerate(correlations):
        size, rate = sizes[:, grade], rates[:, grade]
        pooled = size @ rate / size.sum() if size.any() else 0.0
        tested = np.flatnonzero(size * min(pooled, 1 - pooled) >= _LEAST_EVENTS)
        if len(tested) < 2:
            continue
        error = np.sqrt(pooled * (1 - pooled) / size[tested])
        covariance = correlation[np.ix_(tested, tested)] * np.outer(error, error)
        contrast = np.diff(np.eye(len(tested)), axis=0)
        differences = contrast @ rate[tested]
        statistic = differences @ np.linalg.solve(contrast @ covariance @ contrast.T, differences)
        p_value[grade] = chdtrc(len(tested) - 1, statistic)
        gap[grade] = np.ptp(rate[tested]) / pooled
    # An obligor may pass through several grades, so a card's rows together can be worth less than their parts.
    whole = np.array([groups_of(table.rekeyed(np.zeros(len(table)))).size.sum() for table in tables])
    overall = _across_grades(sizes, rates, correlations, np.maximum(sizes.sum(axis=1) / whole, 1))
    return Agreement(rows, np.where(rows > 0, rates, np.nan), gap, p_value, holm(p_value), *overall)


def _across_grades(
    sizes: Floats, rates: Floats, correlations: Floats, inflation: Floats
) -> tuple[float, float]:
    """A small gap in every grade shows only in their sum, as in the Mantel-Haenszel test."""
    cards = len(sizes)
    (excess, expected), covariance = np.zeros((2, cards)), np.zeros((cards, cards))
    for size, rate, correlation in zip(sizes.T, rates.T, correlations, strict=True):
        if np.count_nonzero(size) < 2:
            continue
        pooled, centred = size @ rate / size.sum(), np.eye(cards) - size[:, None] / size.sum()
        error = np.sqrt(size * pooled * (1 - pooled) * inflation)
        excess += size * (rate - pooled)
        expected += size * pooled
        covariance += centred @ (correlation * np.outer(error, error)) @ centred.T
    if len(tested := np.flatnonzero(expected >= _LEAST_EVENTS)) < 2:
        return np.nan, np.nan
    excess, covariance = excess[tested], covariance[np.ix_(tested, tested)]
    statistic = excess @ np.linalg.pinv(covariance, 1e-9, hermitian=True) @ excess
    freedom = np.linalg.matrix_rank(covariance, rtol=1e-9, hermitian=True)
    return float(np.ptp(excess / expected[tested])), float(chdtrc(freedom, statistic))
