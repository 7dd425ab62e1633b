import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import scorecal as sc


def test_the_worst_year_in_a_thousand_is_hulls():
    """Hull, Options, Futures, and Other Derivatives, Example 24.8."""
    assert sc.point_in_time(0.02, factor=-3.090232, correlation=0.1) == pytest.approx(0.128, abs=5e-4)


def test_the_mean_over_the_cycle_is_the_through_the_cycle_pd():
    mean, _ = integrate.quad(lambda z: sc.point_in_time(0.013, z, 0.2) * stats.norm.pdf(z), -9, 9)
    assert mean == pytest.approx(0.013, rel=1e-8)


@given(st.floats(1e-9, 0.9), st.floats(-3, 3), st.floats(0, 0.4))
def test_each_direction_undoes_the_other(pds, factor, correlation):
    moved = sc.point_in_time(pds, factor, correlation)
    assert sc.through_the_cycle(moved, factor, correlation) == pytest.approx(pds, rel=1e-8)


def test_a_series_keeps_its_index_and_certainty_stays_certain():
    found = sc.point_in_time(pd.Series([0, 0.02, 0.02, 1], index=list("abcd")), factor=[-1, -1, 2, 2])
    assert (found["a"], found["d"]) == (0, 1)
    assert found["c"] < 0.02 < found["b"]


def test_the_correlation_reproduces_the_published_moments(shared):
    """McNeil, Frey and Embrechts, Quantitative Risk Management, Table 8.6."""
    years = pd.read_csv(shared / "data/sp_grade_year_1981_2000.csv").query("grade == 'B'")
    rho = sc.asset_correlation(years["obligors"], years["defaults"])
    both = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).cdf(stats.norm.ppf([0.0489603] * 2))
    assert both == pytest.approx(0.003126529, rel=1e-5)


def test_the_correlation_of_many_simulated_years_is_the_true_one():
    rng = np.random.default_rng(0)
    rates = stats.norm.cdf((stats.norm.ppf(0.03) - 0.08**0.5 * rng.standard_normal(20_000)) / 0.92**0.5)
    assert sc.asset_correlation(300, rng.binomial(300, rates)) == pytest.approx(0.08, abs=0.004)
    assert sc.asset_correlation([1000] * 4, [20, 21, 19, 20]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sc.point_in_time([2.5]), "not a PD"),
        (lambda: sc.point_in_time(0.02, correlation=1), "correlation is 1"),
        (lambda: sc.through_the_cycle([0.02, 0.03], factor=[1, 2, 3]), "differ in length"),
        (lambda: sc.through_the_cycle(0.02, factor=np.nan), "factor, position 0: an empty cell"),
        (lambda: sc.asset_correlation([500], [4]), "two years"),
        (lambda: sc.asset_correlation([500, 400], [0, 0]), "No year has both"),
        (lambda: sc.asset_correlation([4, 5], [500, 400]), "more than its obligors"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(sc.ScorecalError, match=message):
        call()
