import numpy as np
import pytest
from pytest import approx
from scipy import stats

from scorecal.review.figures.bridge import bridge
from scorecal.statistics.long_run import long_run_margin, window_overlap


def test_the_bridge_has_each_step_in_basis_points():
    rates = {
        "sample_rate": 0.5,
        "population_rate": 0.03,
        "promised": 0.036,
        "observed": 0.04,
        "proposed": 0.035,
    }
    spans = bridge(**rates, additions=[("margin_A", 0.037), ("floor", 0.0371)])
    moves = {span.name: span.move for span in spans if span.move is not None}
    assert moves == approx(
        {"sampling": -4700, "mix": 60, "risk": 40, "target": -50, "margin_A": 20, "floor": 1}
    )
    assert (spans[0].level, spans[-1].level) == (0.5, 0.0371)


@pytest.mark.parametrize("promised", [None, 0.036])
@pytest.mark.parametrize("population_rate", [None, 0.03])
def test_the_bridge_adds_up_and_says_what_it_lacks(population_rate, promised):
    spans = bridge(
        sample_rate=None, population_rate=population_rate, promised=promised, observed=0.04, proposed=0.035
    )
    start = next(span.level for span in spans if span.level)
    assert start + sum(span.move or 0 for span in spans) / 10_000 == approx(0.035)
    assert all(span.note for span in spans if span.level is None) and any(span.note for span in spans)


def test_the_margin_for_separate_years_is_students_bound():
    rates = np.array([0.02, 0.035, 0.01, 0.025, 0.04])
    snapshots = [(np.array([12 * year]), np.ones(1)) for year in range(5)]
    wanted = stats.t.ppf(0.9, 4) * stats.sem(rates)
    assert long_run_margin(rates, 0.9, window_overlap(snapshots, 12)) == approx(wanted)


@pytest.mark.parametrize("horizon", [12, 24])
def test_the_margin_covers_the_true_rate_when_windows_overlap(horizon):
    random = np.random.default_rng(4)
    overlap = window_overlap([(np.arange(12) + 12 * year, np.ones(12)) for year in range(8)], horizon)
    covered = []
    for _ in range(2000):
        monthly = np.convolve(random.normal(0.002, 0.001, 95 + horizon), np.ones(horizon), "valid")
        yearly = monthly.reshape(8, 12).mean(axis=1)
        covered.append(yearly.mean() + long_run_margin(yearly, 0.95, overlap) >= 0.002 * horizon)
    assert 0.935 < np.mean(covered) < 0.975
