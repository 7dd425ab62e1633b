"""The back-tests of one card's PDs under test: portfolio, grades, segments and years."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

from scorecal.core.arrays import Floats, Integers, dot, run_starts
from scorecal.core.intervals import log_odds_errors
from scorecal.core.ranking import ranking
from scorecal.core.scales import MasterScale
from scorecal.core.score import log_odds_of
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.results.checks import Backtests, Inversion, Losses, YearsTest
from scorecal.results.lights import Light
from scorecal.results.rates import GradeTest, GroupTest, SegmentTest
from scorecal.review.checks.card_review import BacktestSample, CardReview, CheckResult, FitError
from scorecal.review.level.segments import level_errors
from scorecal.review.lights import LightPolicy, overall
from scorecal.review.measures import by_row, months_of, pds_on
from scorecal.statistics.backtest import Groups, groups_of, tests
from scorecal.statistics.binomial import binomial_p, binomial_p_high, neighbours_z
from scorecal.statistics.goodness import HosmerLemeshow, hosmer_lemeshow, normal_test
from scorecal.statistics.scoring import Spiegelhalter, brier, log_loss, spiegelhalter

_FEWEST_YEARS = 3


def check(review: CardReview) -> tuple[Backtests, dict[str, CheckResult]]:
    test_sample = review.test_sample
    table = review.test_table
    light_policy = review.light_policy
    policy = review.config.policy
    scale = review.config.scale.master
    level_variance = test_sample.error.level if test_sample.error else 0.0
    shape = shape_variance(test_sample, scale)
    (graded, places, starts), draws = by_grade(table, scale), years_under_test(test_sample)
    limits = policy.material_gap, policy.least_expected
    [whole] = group_tests(
        groups_of(table), level_variance, light_policy.by_construction(review.is_level_given), draws, *limits
    )
    grades = grade_tests(table, graded, places, level_variance + shape, light_policy, draws, scale)
    pooled, segments = table.averaged(starts), _segment_tests(review, draws)
    inversions, order = _order(graded, [scale.names[at] for at in places], light_policy)
    found = Backtests(
        role=test_sample.role,
        months=months_of(test_sample.cells, test_sample.strata),
        correlation=light_policy.correlation,
        draws=draws,
        level_error=level_variance**0.5,
        portfolio=whole,
        grades=grades,
        grade_scores=Losses(brier(pooled), log_loss(pooled)),
        grade_ranking=ranking(pooled),
        segments=segments,
        hosmer_lemeshow=_hosmer_lemeshow(graded, test_sample, shape[places]),
        spiegelhalter=_spiegelhalter(table, test_sample.error),
        normal_test=_across_years(test_sample) or _across_years(review.everything),
        inversions=inversions,
    )
    red = [(row.grade, row) for row in grades if row.light.status == "red"]
    off = [(row.segment, row) for row in segments if row.light.alarming]
    ground = phrase("decision.portfolio", ratio=whole.observed_over_expected)
    return found, {
        "portfolio": CheckResult(whole.light, [ground] if whole.light.status == "red" else []),
        "grades": _of_groups(grades, "decision.grade", red),
        "segments": _of_groups(segments, "decision.segment", off),
        "order": CheckResult(order),
    }


def _of_groups(rows: Sequence[GroupTest], key: str, alarming: Sequence[tuple[str, GroupTest]]) -> CheckResult:
    gravest = sorted(alarming, key=lambda named: named[1].light.p_value)
    grounds = [phrase(key, name=name, ratio=row.observed_over_expected) for name, row in gravest]
    return CheckResult(overall([row.light for row in rows], [row.rows for row in rows]), grounds)


def by_grade(keyed: ScoreTable, scale: MasterScale) -> tuple[Groups, Integers, Integers]:
    """The grades that have rows, their places on the master scale, and their first table rows."""
    position = scale.positions(keyed.score)
    starts = run_starts(position)
    return groups_of(keyed, starts), position[starts], starts


def group_tests(
    groups: Groups,
    variance: Floats | float,
    light_policy: LightPolicy,
    draws: float,
    material: float,
    least: float,
) -> list[GroupTest]:
    """The binomial tests and the light of each group.

    `variance` is that of the fit behind the PDs, and `draws` the effective number of years.
    """
    # The mean of several years' factors varies as one factor would at a smaller correlation.
    light_policy = replace(light_policy, correlation=light_policy.correlation / draws)
    counts = groups.size, groups.events, groups.pds, light_policy.policy.asset_correlation / draws
    correlated = {"correlated_p": binomial_p(*counts), "correlated_p_high": binomial_p_high(*counts)}
    lights = light_policy.gaps(groups, variance, material=material, least_expected=least)
    figures = by_row(tests(groups) | correlated)
    return [GroupTest(**row, light=light) for row, light in zip(figures, lights, strict=True)]


def grade_tests(
    keyed: ScoreTable,
    graded: Groups,
    places: Integers,
    variance: Floats,
    light_policy: LightPolicy,
    draws: float,
    scale: MasterScale,
) -> list[GradeTest]:
    """The same for each grade. `variance` has an entry for each grade of the scale."""
    policy = light_policy.policy
    limits = policy.material_grade_gap, policy.least_expected_in_group
    found = group_tests(graded, variance[places], light_policy, draws, *limits)
    return [
        GradeTest(**vars(row), grade=scale.names[at], weighted_rows=weight * (keyed.rows / keyed.total))
        for at, weight, row in zip(places, graded.weight.tolist(), found, strict=True)
    ]


def _segment_tests(review: CardReview, draws: float) -> list[SegmentTest]:
    """The segments of the data, and those of the card's own `by`. One column is tested once."""
    test_sample, policy, by = review.test_sample, review.config.policy, review.card.settings.by
    rows = [(column, *one) for column, own in review.segment_tables().items() for one in own.items()]
    if not rows:
        return []
    columns, names, tables = zip(*rows, strict=True)
    is_own = np.array(columns) == by
    errors = is_own * level_errors(test_sample.parts[0][1], [name.removeprefix(f"{by} = ") for name in names])
    variance = test_sample.error.level + errors**2 if test_sample.error else 0.0
    light_policy = review.light_policy.by_construction(review.is_level_given and bool(is_own.all()))
    groups, limits = (
        Groups.join(list(map(groups_of, tables))),
        (policy.material_gap, policy.least_expected_in_group),
    )
    return [
        SegmentTest(**vars(row), column=column, segment=name, gini=ranking(table).gini)
        for (column, name, table), row in zip(
            rows, group_tests(groups, variance, light_policy, draws, *limits), strict=True
        )
    ]


def years_under_test(test_sample: BacktestSample) -> float:
    """The effective number of years under test, counted in twelve months back from the latest."""
    strata = test_sample.cells.strata
    if not (dated := test_sample.strata & strata.dated).any():
        return 1.0
    weight = np.bincount(
        (strata.month[dated].max() - strata.month[dated]) // 12, test_sample.cells.by_stratum("weight")[dated]
    )
    return float(weight.sum() ** 2 / (weight @ weight))


def _hosmer_lemeshow(grades: Groups, test_sample: BacktestSample, shape: Floats) -> HosmerLemeshow:
    """The grades' gaps share the error of the fit, so they are weighed by their whole covariance."""
    plain = hosmer_lemeshow(grades.size, grades.events, grades.pds, fitted=test_sample.role == "fitted")
    if (error := test_sample.error) is None or not np.isfinite(plain.p_value):
        return plain
    spread, lever = grades.size * grades.pds * (1 - grades.pds), log_odds_of(grades.pds) - error.centre
    bends = np.maximum(shape - error.slope * lever**2, 0) if error.slope else 0 * shape
    shared = error.level + error.slope * np.outer(lever, lever) + np.diag(bends)
    gaps = grades.events - grades.size * grades.pds
    statistic = float(gaps @ np.linalg.solve(np.diag(spread) + np.outer(spread, spread) * shared, gaps))
    return HosmerLemeshow(statistic, plain.df, float(chdtrc(plain.df, statistic)))


def _spiegelhalter(table: ScoreTable, error: FitError | None) -> Spiegelhalter:
    plain, pds = spiegelhalter(table), table.score
    if error is None or np.isnan(plain.z):
        return plain
    moved = table.weight * (1 - 2 * pds) * pds * (1 - pds)
    fit = error.level * moved.sum() ** 2 + error.slope * dot(moved, log_odds_of(pds) - error.centre) ** 2
    z = plain.z / float(np.sqrt(1 + fit * table.efficiency(pds) / dot(moved, 1 - 2 * pds)))
    return Spiegelhalter(z, float(2 * ndtr(-abs(z))))


def shape_variance(test_sample: BacktestSample, scale: MasterScale) -> Floats:
    """For each grade, the variance that the curve's shape adds to that of its level."""
    rows, calibration = test_sample.parts[0]
    if test_sample.error is None or calibration.sample is None:
        return np.zeros(len(scale))
    whole = test_sample.cells.table(rows)
    table, pds = whole.detailed, pds_on(whole, calibration)
    position: Integers = scale.positions(pds)
    expected = np.bincount(position, table.weight * pds, len(scale))
    errors = np.bincount(position, table.weight * pds * log_odds_errors(calibration, table.score), len(scale))
    return np.maximum((errors / np.where(expected > 0, expected, 1)) ** 2 - calibration.sample.error**2, 0)


def _order(graded: Groups, names: list[str], light_policy: LightPolicy) -> tuple[list[Inversion], Light]:
    """Neighbouring grades whose default rate falls, by a one-sided test of two proportions."""
    rate, p_values = graded.rate, ndtr(neighbours_z(graded.size, graded.events))
    material = rate[1:] < rate[:-1] * (1 - light_policy.policy.material_gap)
    lights = [
        light_policy.alarm(p, bool(m), "inverted")
        for p, m in zip(light_policy.adjusted(p_values), material, strict=True)
    ]
    inversions = [
        Inversion(names[at], names[at + 1], (rate[at], rate[at + 1]), p_values[at])
        for at in np.flatnonzero(np.diff(rate) < 0)
    ]
    return inversions, overall(lights, (graded.rows[1:] + graded.rows[:-1]).tolist())


def _across_years(test_sample: BacktestSample) -> YearsTest | None:
    strata = test_sample.cells.strata
    years = np.unique(strata.month[test_sample.strata & strata.dated] // 12)
    if len(years) < _FEWEST_YEARS:
        return None
    tables = (test_sample.table(strata.month // 12 == year) for year in years)
    rates, pds = zip(*((table.rate, table.mean(table.score)) for table in tables), strict=True)
    return YearsTest(**vars(normal_test(rates, pds)), role=test_sample.role, years=len(years))
