"""The portfolio's one PD: the cards in `use`, each on the rows that it takes, tested together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scorecal.core.arrays import Mask
from scorecal.core.ranking import ranking
from scorecal.core.table import ScoreTable
from scorecal.portfolio.cells import Cells
from scorecal.portfolio.portfolio import Portfolio
from scorecal.portfolio.strata import RowStatus
from scorecal.results.rates import GroupTest
from scorecal.results.use import CardShare, Combined, Performance
from scorecal.review.checks.backtests import (
    by_grade,
    grade_tests,
    group_tests,
    shape_variance,
    years_under_test,
)
from scorecal.review.checks.case import Case
from scorecal.review.judge import Judge
from scorecal.review.measures import information, months_of
from scorecal.validation.backtest import groups_of
from scorecal.validation.scoring import brier, log_loss


def combined(cases: Sequence[Case], portfolio: Portfolio) -> Combined:
    """`cases` are those of the cards in `use`, in its order."""
    trials, chosen = [case.trial for case in cases], _common_strata(cases)
    policy, scale = cases[0].config.policy, cases[0].config.scale.master
    tables = [trial.table(rows) if rows.any() else None for trial, rows in zip(trials, chosen, strict=True)]
    whole, draws = ScoreTable.merge([table for table in tables if table]), max(map(years_under_test, trials))
    judge = replace(cases[0].judge, fitted=any(case.judge.fitted for case in cases))

    def test(table: ScoreTable, variance: float, judge: Judge, given: bool) -> GroupTest:
        limits = policy.material_gap, policy.least_expected
        return group_tests(groups_of(table), variance, judge.by_construction(given), draws, *limits)[0]

    variances = np.array([trial.error.level if trial.error else 0.0 for trial in trials])
    weights = np.array([information(table) if table else 0.0 for table in tables])
    weights /= weights.sum()
    counted = _counted(portfolio, [case.card.name for case in cases])
    uncovered, total = _size(portfolio.everything, counted, "population")
    left, cards = total, {}
    for case, table, variance in zip(cases, tables, variances.tolist(), strict=True):
        rows, weight = _size(case.card.cohorts.cells, counted, "weight")
        uncovered, left = uncovered - rows, left - weight
        own = (
            (test(table, variance, case.judge, case.is_level_given), _performance(table))
            if table
            else (None, None)
        )
        cards[case.card.name] = CardShare(rows, weight / total, *own)
    periods = [
        found for trial, rows in zip(trials, chosen, strict=True) if (found := months_of(trial.cells, rows))
    ]
    # One card may fill a grade alone, so there the cards' errors are not taken to offset each other.
    by_grade_variance = weights @ (variances[:, None] + [shape_variance(trial, scale) for trial in trials])
    graded, places, _ = by_grade(whole, scale)
    return Combined(
        cards=cards,
        uncovered_rows=uncovered,
        uncovered_share=max(left, 0) / total if uncovered else 0.0,
        roles=sorted({trial.role for trial in trials}),
        months=(min(periods)[0], max(last for _, last in periods)) if periods else None,
        portfolio=test(
            whole, float(weights**2 @ variances), judge, all(case.is_level_given for case in cases)
        ),
        grades=grade_tests(whole, graded, places, by_grade_variance, judge, draws, scale),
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


def _common_strata(cases: Sequence[Case]) -> list[Mask]:
    """Each card's strata under test, cut to the months and the sample that all have, so that the mix is the book's."""
    first = max(int(case.trial.cells.strata.month[case.trial.strata].min()) for case in cases)
    by_sample = any(case.trial.split == "sample" for case in cases)
    trials = [case.trial for case in cases]
    common = [
        t.strata & (t.cells.strata.month >= first) & (t.cells.strata.test | (not by_sample)) for t in trials
    ]
    return common if any(rows.any() for rows in common) else [trial.strata for trial in trials]


def _performance(keyed: ScoreTable) -> Performance:
    return Performance(ranking(keyed).gini, brier(keyed), log_loss(keyed))
