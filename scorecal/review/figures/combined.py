"""The portfolio's one PD: the cards in `use`, each on the rows that it takes, tested together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scorecal.core.arrays import Mask
from scorecal.core.ranking import ranking
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.portfolio import Portfolio
from scorecal.data.strata import RowStatus
from scorecal.results.rates import GroupTest
from scorecal.results.use import CardShare, Combined, Performance
from scorecal.review.checks.backtests import (
    by_grade,
    grade_tests,
    group_tests,
    shape_variance,
    years_under_test,
)
from scorecal.review.checks.card_review import CardReview, common_strata
from scorecal.review.lights import LightPolicy
from scorecal.review.measures import information, months_of
from scorecal.statistics.backtest import groups_of
from scorecal.statistics.scoring import brier, log_loss


def combined(reviews: Sequence[CardReview], portfolio: Portfolio) -> Combined:
    """The back-tests of the portfolio's one PD. `reviews` are those of the cards in `use`, in its order."""
    samples, chosen = [review.test_sample for review in reviews], common_strata(reviews)
    policy, scale = reviews[0].config.policy, reviews[0].config.scale.master
    tables = [
        sample.table(rows) if rows.any() else None for sample, rows in zip(samples, chosen, strict=True)
    ]
    whole = ScoreTable.merge([table for table in tables if table])
    draws = max(map(years_under_test, samples))
    light_policy = replace(
        reviews[0].light_policy, fitted=any(review.light_policy.fitted for review in reviews)
    )

    def test(table: ScoreTable, variance: float, light_policy: LightPolicy, given: bool) -> GroupTest:
        limits = policy.material_gap, policy.least_expected
        return group_tests(groups_of(table), variance, light_policy.by_construction(given), draws, *limits)[0]

    variances = np.array([sample.error.level if sample.error else 0.0 for sample in samples])
    weights = np.array([information(table) if table else 0.0 for table in tables])
    weights /= weights.sum()
    counted = _counted(portfolio, [review.card.name for review in reviews])
    uncovered, total = _size(portfolio.everything, counted, "population")
    left, cards = total, {}
    for review, table, variance in zip(reviews, tables, variances.tolist(), strict=True):
        rows, weight = _size(review.card.cohorts.cells, counted, "weight")
        uncovered, left = uncovered - rows, left - weight
        own = (
            (test(table, variance, review.light_policy, review.is_level_given), _performance(table))
            if table
            else (None, None)
        )
        cards[review.card.name] = CardShare(rows, weight / total, *own)
    periods = [
        found
        for sample, rows in zip(samples, chosen, strict=True)
        if (found := months_of(sample.cells, rows))
    ]
    # One card may fill a grade alone, so there the cards' errors are not taken to offset each other.
    by_grade_variance = weights @ (variances[:, None] + [shape_variance(sample, scale) for sample in samples])
    graded, places, _ = by_grade(whole, scale)
    return Combined(
        cards=cards,
        uncovered_rows=uncovered,
        uncovered_share=max(left, 0) / total if uncovered else 0.0,
        roles=sorted({sample.role for sample in samples}),
        months=(min(periods)[0], max(last for _, last in periods)) if periods else None,
        portfolio=test(
            whole,
            float(weights**2 @ variances),
            light_policy,
            all(review.is_level_given for review in reviews),
        ),
        grades=grade_tests(whole, graded, places, by_grade_variance, light_policy, draws, scale),
        performance=_performance(whole),
    )


def _counted(portfolio: Portfolio, use: list[str]) -> Mask:
    """The strata that the cards share out: those up to the as-of date, in months that none leaves out as unscored."""
    strata = portfolio.everything.strata
    months = [
        month for name in use if name in portfolio.unscored for month in portfolio.unscored[name].months
    ]

    return ~strata.has(RowStatus.AFTER_AS_OF) & ~np.isin(strata.month, months)


def _size(cells: Cells, chosen: Mask, weight: str) -> tuple[int, float]:
    return round(cells.by_stratum()[chosen].sum()), float(cells.by_stratum(weight)[chosen].sum())


def _performance(keyed: ScoreTable) -> Performance:
    return Performance(ranking(keyed).gini, brier(keyed), log_loss(keyed))
