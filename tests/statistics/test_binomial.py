from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, stats
from scipy.special import log_ndtr, ndtr, ndtri
from statsmodels.stats.proportion import proportion_confint

from scorecal.core.errors import ScorecalError
from scorecal.statistics import binomial as b

TESTS = [b.jeffreys_p, b.jeffreys_p_high, b.binomial_p, b.binomial_p_high]
CORRELATIONS = [1e-6, 0.01, 0.12, 0.5, 0.99]


def adaptive_tail(n, d, c, rho):
    """P(X ≥ d) by QUADPACK, over the d-th lowest of the obligors' own factors.

    The code under test integrates over the common factor instead, and uses the incomplete beta function.
    """

    def log_density(z):
        return (d - 1) * log_ndtr(z) + (n - d) * log_ndtr(-z) - z * z / 2

    def log_integrand(z):
        return log_density(z) + log_ndtr((c - np.sqrt(1 - rho) * z) / np.sqrt(rho))

    def area(f, breaks):
        mode = optimize.minimize_scalar(lambda z: -f(z), bracket=(-1, 1), tol=1e-12).x
        top = f(mode)
        ends = [
            optimize.brentq(lambda z, drop=drop: f(z) - top + drop, mode, mode + side)
            for side in (-1e4, 1e4)
            for drop in (1, 8, 45)
        ]
        edges = sorted([*ends, *(z for z in breaks if min(ends) < z < max(ends))])
        parts = (
            integrate.quad(lambda z: np.exp(f(z) - top), u, v, epsabs=0, epsrel=1e-10, full_output=1)[0]
            for u, v in pairwise(edges)
        )
        return top, sum(parts)

    top, part = area(log_integrand, (c + np.array([-8, -3, 0, 3, 8]) * np.sqrt(rho)) / np.sqrt(1 - rho))
    peak, whole = area(log_density, [])
    return np.exp(top - peak) * part / whole


@pytest.mark.parametrize("rho", CORRELATIONS)
@pytest.mark.parametrize("n", [3, 250.5, 10_000, 10_000_000])
def test_correlated_tails_match_adaptive_quadrature(n, rho):
    pds = np.repeat([1e-6, 0.003, 0.3], 3)
    defaults = np.clip(n * pds * np.tile([0.5, 1.001, 3], 3), 0.02, n)
    low = [adaptive_tail(n, d, ndtri(p), rho) for d, p in zip(defaults, pds, strict=True)]
    high = [adaptive_tail(n, n - d, -ndtri(p), rho) for d, p in zip(defaults, pds, strict=True)]
    for function, expected in ((b.binomial_p, low), (b.binomial_p_high, high)):
        found = function(n, defaults, pds, rho)
        assert_allclose(found, expected, rtol=0, atol=1e-9)
        assert_allclose(found, expected, rtol=1e-7, atol=1e-32)
        assert_allclose(found, expected, rtol=1e-2, atol=1e-250)


@pytest.mark.parametrize("n", [1, 7, 1000, 10_000_000])
def test_at_a_half_and_a_half_every_number_of_defaults_is_equally_likely(n):
    # With PD = ρ = ½ the conditional PD is Φ(Y), which is uniform.
    defaults = np.unique(np.linspace(0, n, 23).round())
    assert_allclose(b.binomial_p(n, defaults, 0.5, 0.5), (n + 1 - defaults) / (n + 1), rtol=1e-10)
    assert_allclose(b.binomial_p_high(n, defaults, 0.5, 0.5), (defaults + 1) / (n + 1), rtol=1e-10)


@given(st.floats(1e-6, 0.999), st.floats(1e-9, 0.99), st.integers(1, 30))
def test_correlation_leaves_the_expected_number_of_defaults_alone(pd, rho, n):
    assert b.binomial_p(n, np.arange(1, n + 1), pd, rho).sum() == pytest.approx(n * pd, rel=1e-10)


@given(st.floats(1, 1e7), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0, *CORRELATIONS]))
def test_the_two_tails_sum_to_one(n, share, pd, rho):
    d = share * (n - 1)
    total = b.binomial_p_high(n, d, pd, rho) + b.binomial_p(n, min(d + 1, n), pd, rho)
    assert total == pytest.approx(1, abs=1e-9)


def test_beta_parameters_near_one_give_a_number():
    expected = adaptive_tail(1.0015, 0.9984, -ndtri(0.2), 0.12)
    assert b.binomial_p_high(1.0015, 0.0031, 0.2, 0.12) == pytest.approx(expected, abs=1e-10)


def test_independent_tests_match_scipy_far_into_the_tails():
    n, d, p = np.array([[10, 0, 0.2], [10, 10, 0.2], [1000, 90, 0.01], [1000, 3, 0.1], [1e7, 150, 1e-5]]).T
    assert_allclose(b.binomial_p(n, d, p), stats.binom.sf(d - 1, n, p), rtol=1e-9)
    assert_allclose(b.binomial_p_high(n, d, p), stats.binom.cdf(d, n, p), rtol=1e-9)
    assert_allclose(b.jeffreys_p(n, d, p), stats.beta.cdf(p, d + 0.5, n - d + 0.5), rtol=1e-9)
    assert_allclose(b.jeffreys_p_high(n, d, p), stats.beta.cdf(1 - p, n - d + 0.5, d + 0.5), rtol=1e-7)
    assert 0 < b.jeffreys_p_high(1000, 3, 0.1) < 1e-39


@pytest.mark.parametrize("rho", [0, 0.12, 0.99])
def test_pds_of_zero_and_one_are_certain(rho):
    defaults, pds = [0, 1, 4, 5], [0, 0, 1, 1]
    assert_array_equal(b.binomial_p(5, defaults, pds, rho), [1, 0, 1, 1])
    assert_array_equal(b.binomial_p_high(5, defaults, pds, rho), [1, 1, 0, 1])


def test_jeffreys_interval_matches_statsmodels_and_holds_the_observed_rate():
    lower, upper = b.jeffreys_interval([50, 1000, 50, 50, 0], [3, 17, 0, 50, 0], level=0.9)
    expected = proportion_confint([3, 17, 0, 50], [50, 1000, 50, 50], alpha=0.1, method="jeffreys")
    assert_allclose(lower, [*expected[0][:2], 0, expected[0][3], np.nan])
    assert_allclose(upper, [*expected[1][:3], 1, np.nan])


def test_many_groups_give_what_each_gives_alone():
    pds = ndtr(np.linspace(-4, 0, 600))
    together = b.binomial_p(200, 5, pds.reshape(2, -1), 0.2)
    assert together.shape == (2, 300)
    assert_allclose(
        together.ravel()[[0, 511, 599]], [b.binomial_p(200, 5, pds[i], 0.2) for i in (0, 511, 599)]
    )


@pytest.mark.parametrize("function", TESTS)
def test_an_empty_group_has_no_p_value(function):
    assert np.isnan(function([0, 10], [0, 1], 0.1)).tolist() == [True, False]
    assert function([], [], []).shape == (0,)


@pytest.mark.parametrize("function", TESTS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([10, 10], [1, 11], 0.1), "defaults, position 1: 11"),
        ((-1, 0, 0.1), "obligors, position 0: -1"),
        ((10, np.nan, 0.1), "defaults, position 0: an empty cell"),
        ((10, 1, 2), "3.5% as 0.035"),
        (([10, 10], [1], 0.1), "obligors has 2, defaults has 1"),
        ((["ten"], 1, 0.1), "only numbers"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(ScorecalError, match=message):
        function(*arguments)


@pytest.mark.parametrize("rho", [-0.1, 1, 12, np.nan, [0.1, 0.2]])
def test_a_correlation_outside_its_range_is_refused(rho):
    with pytest.raises(ScorecalError, match="correlation is"):
        b.binomial_p(10, 1, 0.1, rho)
