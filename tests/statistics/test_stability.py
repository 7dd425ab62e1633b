import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from scorecal.core.errors import ScorecalError
from scorecal.statistics.stability import concentration, migration, psi, score_psi

SCORES, EDGES = [450, 550, 650, 750], [500, 600, 700]
bins = st.lists(st.tuples(st.integers(1, 10_000), st.integers(1, 10_000)), min_size=2, max_size=12)


def test_an_empty_bin_is_named_and_half_a_count_added_to_every_bin():
    found = score_psi(
        np.repeat(SCORES, [20, 280, 500, 200]), np.repeat(SCORES[1:], [300, 500, 200]), edges=EDGES
    )
    assert found.value == pytest.approx(0.07549792606221195, abs=1e-12)
    assert [found.labels[i] for i in found.empty_bins] == ["[-inf, 500)"]
    assert psi([20, 280, 500, 200], [0, 300, 500, 200]).value == pytest.approx(0.07549792606221195, abs=1e-12)


def test_weights_that_are_counts_equal_repeated_rows_given_the_sizes():
    reference = np.repeat(SCORES, [20, 280, 500, 200])
    found = score_psi(reference, SCORES[1:], edges=EDGES, current_weight=[300, 500, 200], sizes=(1000, 1000))
    assert found.value == pytest.approx(0.07549792606221195, abs=1e-12)


def test_scores_outside_the_reference_range_are_kept():
    reference = np.repeat(SCORES, [100, 300, 400, 200])
    found = score_psi(reference, [350, *SCORES], edges=EDGES, current_weight=[300, 70, 210, 280, 140])
    assert found.value == pytest.approx(0.449552096169006, abs=1e-12)
    assert found.current_counts == (370, 210, 280, 140, 0)


@given(bins)
def test_psi_is_the_sum_of_the_two_divergences(counts):
    reference, current = np.array(counts).T
    expected = stats.entropy(reference, current) + stats.entropy(current, reference)
    assert psi(reference, current).value == pytest.approx(expected, abs=1e-12)


def test_bins_empty_in_both_samples_change_nothing():
    plain, padded = psi([10, 20, 30], [5, 0, 40]), psi([0, 10, 20, 0, 30], [0, 5, 0, 0, 40])
    assert (padded.value, padded.critical, padded.empty_bins) == (plain.value, plain.critical, (2,))


def test_an_unchanged_population_fails_one_time_in_twenty():
    rng, shares = np.random.default_rng(2), [0.1, 0.2, 0.4, 0.2, 0.1]
    results = [psi(rng.multinomial(3000, shares), rng.multinomial(800, shares)) for _ in range(2000)]
    assert np.mean([r.value > r.critical for r in results]) == pytest.approx(0.05, abs=0.015)
    assert all((r.value > r.critical) == (r.p_value < 0.05) for r in results)


def test_the_unit_of_the_weights_changes_nothing():
    rng = np.random.default_rng(3)
    reference, current, weight = rng.normal(size=500), rng.normal(3, size=300), rng.uniform(1, 9, 500)
    small, large = (score_psi(reference, current, reference_weight=weight * unit) for unit in (1e-3, 1e3))
    assert small.empty_bins
    assert (small.value, small.critical) == pytest.approx((large.value, large.critical))
    effective = weight.sum() ** 2 / (weight**2).sum()
    assert small.critical == pytest.approx((1 / effective + 1 / 300) * stats.chi2.ppf(0.95, 9))


def test_bins_are_the_reference_deciles_with_codes_and_missing_apart():
    reference = [*range(100), -1, -1, 9999, None]
    found = score_psi(reference, [-np.inf, 10, 1e9, -1, np.nan, np.nan], special=[9999, -1])
    assert found.reference_counts == (*[10] * 10, 2, 1, 1)
    assert found.current_counts == (1, 1, *[0] * 7, 1, 1, 0, 2)
    assert found.labels[-4:] == ("[90, inf)", "-1", "9999", "missing")


@pytest.mark.parametrize("counts", [(97, 3), (3, 97)])
def test_a_dominant_score_does_not_swallow_the_other(counts):
    assert score_psi(np.repeat([1, 2], counts), [1, 2]).reference_counts == (*counts, 0)


def test_psi_is_undefined_without_a_sample_and_untested_with_one_bin():
    assert np.isnan(psi([1, 2], [0, 0]).value)
    assert psi([5], [9]).value == 0
    assert np.isnan(psi([5], [9]).p_value)


@given(bins)
def test_concentration_is_the_normalised_herfindahl_index(counts):
    counts = np.array(counts)[:, 0]
    found = concentration(counts)
    assert found.hi == pytest.approx(1 + np.log(((counts / counts.sum()) ** 2).sum()) / np.log(len(counts)))
    assert found.cv == pytest.approx(stats.variation(counts))
    assert np.isnan([found.cv_initial, found.hi_initial, found.p_value]).all()


def test_concentration_at_its_limits():
    assert concentration([5, 5, 5], [1, 2, 9]).p_value == 1
    assert concentration([0, 9, 0]).hi == pytest.approx(1)
    assert np.isnan([concentration([7]).hi, concentration([0, 0]).hi]).all()


def test_reversing_the_grades_swaps_the_bandwidths():
    moves = np.random.default_rng(4).integers(0, 50, (5, 5))
    forward, backward = migration(moves, [1, 2, 3, 4, 5]), migration(moves[::-1, ::-1], [5, 4, 3, 2, 1])
    assert (forward.mwb_upper, forward.mwb_lower) == pytest.approx((backward.mwb_lower, backward.mwb_upper))
    assert_allclose(forward.z, backward.z[::-1, ::-1])


def test_no_moves_and_empty_grades_are_undefined():
    found = migration([[5, 0, 0], [0, 0, 0], [0, 0, 5]])
    assert np.isnan([found.mwb_upper, found.mwb_lower]).all()
    assert np.isnan(found.p_value).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: psi([1, 2], [1, 2, 3]), "reference_counts has 2, current_counts has 3"),
        (lambda: psi([1, 2], [1, -2]), "current_counts, position 1: -2"),
        (lambda: psi([1, 2], [1, 2], alpha=5), "alpha is 5"),
        (lambda: psi([1, 2], [1, 2], sizes=(1, 2, 3)), "two numbers"),
        (lambda: score_psi([1, 2], [1, 2], edges=[2, 1]), "rising order"),
        (lambda: score_psi([500, 510], ["520", "B"]), "only numbers"),
        (lambda: score_psi([1, 2], [1, 2], current_weight=[1]), "current_weight has 1"),
        (lambda: concentration([1, 2], [1, 2, 3]), "initial has 3"),
        (lambda: migration([[1, 2, 3], [1, 2, 3]]), "a row and a column"),
        (lambda: migration([[1, 2], [1, 2]], [1]), "each of the 2 grades"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ScorecalError, match=message):
        call()


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical, pa.array])
def test_grades_have_a_bin_each(form):
    reference, current = ["B"] * 50 + ["A"] * 50, [" a"] * 60 + ["B"] * 40
    found = score_psi(form(reference), form(current))
    assert found.labels == ("A", "B", "missing")
    assert found.value == pytest.approx(0.1 * np.log(0.6 / 0.5) - 0.1 * np.log(0.4 / 0.5))


def test_listed_grades_keep_their_order_and_may_be_numbers():
    found = score_psi([10, 2, "2b", None], [2, 2, 10], grades=[2, "2b", 10], current_weight=[1, 2, 4])
    assert found.labels == ("2", "2b", "10", "missing")
    assert (found.reference_counts, found.current_counts) == ((1, 1, 1, 1), (3, 0, 4, 0))


@pytest.mark.parametrize(
    ("current", "options", "message"),
    [
        (["A", "C"], {"grades": ["A", "B"]}, '"C" is not one of the grades'),
        (["A", "B"], {"edges": [1]}, "a bin each"),
        (["500", "510", "520"], {}, "only numbers"),
    ],
)
def test_labels_that_are_no_grades_are_refused(current, options, message):
    with pytest.raises(ScorecalError, match=message):
        score_psi(["A", "B"], current, **options)


def test_an_inputs_stability_is_the_sum_of_the_published_terms():
    # The first five bins of ExternalRiskEstimate in OptBinning's tutorial on monitoring, and the rest as one.
    found = psi([1185, 771, 488, 447, 736, 3694], [494, 326, 193, 205, 302, 1618])
    rest = (1618 / 3138 - 3694 / 7321) * np.log(1618 / 3138 / (3694 / 7321))
    assert found.value - rest == pytest.approx(
        sum([0.000123, 0.000019, 0.000415, 0.000289, 0.000187]), abs=2.5e-6
    )
