"""The model of the current level, on series whose lasting level is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import scorecal as sc

MONTH = np.arange(48)
PATHS = {
    "still": (np.ones(48), 1),
    "a lasting jump": (np.where(MONTH >= 38, 1.6, 1), 1.55),
    "a lasting fall": (np.where(MONTH >= 38, 0.6, 1), 0.63),
    "fraud last month but one": (np.where(MONTH == 46, 3.0, 1), 1),
    "a payment holiday, still on": (np.where(MONTH >= 45, 0.2, 1), 1),
    "a holiday and its catch-up": (np.select([MONTH >= 46, MONTH >= 41], [2.2, 0.2], 1), 1),
    "late booking": (np.r_[np.ones(45), 0.92, 0.78, 0.39], 1),
    "a season at its peak": (np.exp(0.25 * np.cos((MONTH - 47) * np.pi / 6)), 1),
}


@pytest.mark.parametrize("name", PATHS)
def test_only_what_lasts_is_forecast(name):
    path, lasting = PATHS[name]
    random = np.random.default_rng(1)
    found = [sc.current_level(random.poisson(200 * path), np.full(48, 200)).ratio for _ in range(5)]
    assert np.median(found) == approx(lasting, rel=0.08)


def test_the_months_of_an_episode_are_named():
    passing = sc.current_level(
        100 * np.where((MONTH == 20) | (MONTH == 21), 2.5, 1), np.full(48, 100)
    ).passing
    assert np.flatnonzero(passing > 0.5).tolist() == [20, 21]


def test_intervals_cover_a_still_level():
    random = np.random.default_rng(2)
    limits = np.array(
        [sc.current_level(random.poisson(20, 36), np.full(36, 20)).interval() for _ in range(60)]
    )
    assert ((limits[:, 0] < 1) & (limits[:, 1] > 1)).mean() >= 0.93


@settings(max_examples=20)
@given(
    st.lists(st.tuples(st.integers(0, 5000), st.floats(0.01, 5000)), min_size=1, max_size=30),
    st.floats(0.01, 100),
)
def test_any_series_gives_a_finite_ratio_whatever_the_unit_of_expected(months, unit):
    defaults, expected = np.array(months).T
    one, other = sc.current_level(defaults, expected), sc.current_level(defaults, expected * unit)
    assert 0 < one.ratio < np.inf and one.error >= 0
    assert other.ratio * unit == approx(one.ratio, rel=1e-4)


@pytest.mark.parametrize(
    ("defaults", "expected", "options"),
    [
        ([1, 2], [1], {}),
        ([1, -1], [1, 1], {}),
        ([1, np.nan], [1, 1], {}),
        ([1], [0], {}),
        ([1], [1], {"ahead": -1}),
    ],
)
def test_a_series_that_makes_no_sense_is_refused(defaults, expected, options):
    with pytest.raises(sc.ScorecalError):
        sc.current_level(defaults, expected, **options)
