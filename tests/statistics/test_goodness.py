import numpy as np
import pytest
from scipy import stats

from scorecal.core.errors import ScorecalError
from scorecal.statistics.goodness import hosmer_lemeshow, normal_test

N, D, P = np.array([400, 300, 200, 100]), np.array([3, 9, 8, 14]), np.array([0.01, 0.02, 0.05, 0.1])


@pytest.mark.parametrize(("fitted", "df"), [(False, 4), (True, 2)])
def test_hosmer_lemeshow_is_pearsons_statistic_over_both_outcomes(fitted, df):
    expected = stats.chisquare([*D, *(N - D)], [*(N * P), *(N * (1 - P))], ddof=7 - df)
    found = hosmer_lemeshow(N, D, P, fitted=fitted)
    assert (found.statistic, found.p_value, found.df) == pytest.approx((*expected, df))


def test_grades_that_say_nothing_take_no_degree_of_freedom():
    assert hosmer_lemeshow([*N, 0, 5, 5], [*D, 0, 0, 5], [*P, 0.3, 0, 1]) == hosmer_lemeshow(N, D, P)


def test_a_default_at_a_pd_of_zero_rejects_outright():
    found = hosmer_lemeshow([10, 10], [1, 1], [0, 0.1])
    assert (found.statistic, found.p_value) == (np.inf, 0)


def test_too_few_grades_leave_no_test():
    assert np.isnan(hosmer_lemeshow(N[:2], D[:2], P[:2], fitted=True).p_value)
    assert np.isnan(hosmer_lemeshow([0], [0], [0.1]).statistic)


def test_right_pds_fail_one_time_in_twenty():
    draws = np.random.default_rng(1).binomial(10 * N, P, size=(2000, 4))
    failed = np.mean([hosmer_lemeshow(10 * N, d, P).p_value < 0.05 for d in draws])
    assert failed == pytest.approx(0.05, abs=0.015)


def test_normal_test_takes_students_statistic_to_the_normal_distribution():
    rates = np.array([0.012, 0.004, 0.009, 0.007])
    t = stats.ttest_1samp(rates, 0.01).statistic
    found = normal_test(rates, 0.01)
    assert (found.z, found.p_value, found.p_value_high) == pytest.approx(
        (t, stats.norm.sf(t), stats.norm.cdf(t))
    )


@pytest.mark.parametrize(("rates", "pds"), [([0.02], [0.01]), ([0.02, 0.03], [0.01, 0.02]), ([0, 0], 0)])
def test_normal_test_needs_a_spread(rates, pds):
    assert np.isnan(normal_test(rates, pds).p_value)


def test_bad_input_is_refused():
    with pytest.raises(ScorecalError, match=r"default_rates, position 0: 1\.2"):
        normal_test([1.2, 0.9], [0.01, 0.01])
    with pytest.raises(ScorecalError, match="flat list"):
        hosmer_lemeshow([], [], [])
