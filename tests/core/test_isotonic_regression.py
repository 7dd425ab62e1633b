"""The package's isotonic regression, against scipy's."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize

from scorecal.core.isotonic import isotonic_regression

RANDOM = np.random.default_rng(0)
VALUES = {
    "one": np.array([0.3]),
    "flat": np.zeros(9),
    "rising": np.arange(50.0),
    "rising, then one fall that undoes it all": np.append(np.arange(5000.0), -1e9),
    "noise": RANDOM.normal(size=1000),
    "a noisy trend": RANDOM.normal(np.linspace(0, 20, 20_000)),
    "outcomes": (RANDOM.random(20_000) < np.linspace(0, 0.3, 20_000)).astype(float),
}


@pytest.mark.parametrize("increasing", [True, False])
@pytest.mark.parametrize("shape", VALUES)
def test_the_steps_and_their_values_are_those_of_scipy(shape, increasing):
    values = VALUES[shape]
    weights = np.random.default_rng(1).lognormal(0, 2, len(values))
    found = isotonic_regression(values, weights=weights, increasing=increasing)
    wanted = optimize.isotonic_regression(values, weights=weights, increasing=increasing)
    assert found.x == approx(wanted.x, rel=1e-11, abs=1e-13)
    assert found.blocks.tolist() == wanted.blocks.tolist()
