import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, log_expit, logit, ndtr

import scorecal as sc
from scorecal.core.arguments import table_of
from scorecal.fitting.smooth import candidates
from scorecal.fitting.smooth.binning import binning_of
from scorecal.fitting.smooth.posterior import pilots, posterior

# A standard normal z gives a score, and the true log-odds.
SHAPES = {
    "straight": lambda z: (600 + 50 * z, 1.2 * z - 3),
    "floor": lambda z: (z, logit(0.02 + 0.98 * expit(2 * z - 4))),
    "kink": lambda z: (z, 0.3 * z + 1.5 * np.maximum(z - 0.5, 0) - 3),
    "step": lambda z: (z, 0.6 * z + 0.5 * np.tanh(6 * (z - 1)) - 2.5),
    "ceiling": lambda z: (z, logit(0.3 * expit(2 * z - 2))),
    "percentile": lambda z: (100 * ndtr(z), 1.2 * z - 3),
    "heavy tail": lambda z: (np.exp(3 * z), 1.2 * z - 3),
    "over-confident": lambda z: (expit(5 * np.sinh(z) - 5), 1.2 * z - 3),
}


def sample(shape, rows=5000, seed=0):
    rng = np.random.default_rng(seed)
    score, log_odds = SHAPES[shape](rng.standard_normal(rows))
    return score, rng.random(rows) < expit(log_odds), expit(log_odds)


def smooth(score, default, **options):
    return sc.fit(score, default, method="smooth", special=[], **options)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_finds_the_true_curve(shape):
    score, default, truth = sample(shape, 50_000)
    pds = smooth(score, default).predict(score)
    # Twice the excess log-likelihood is about chi-square in the number of coefficients.
    excess = stats.entropy([truth, 1 - truth], [pds, 1 - pds]).sum()
    assert 2 * excess < stats.chi2.ppf(0.99, 6)


@pytest.mark.parametrize("shape", SHAPES)
def test_it_keeps_the_ranking_and_the_default_rate_with_few_knots(shape):
    score, default, _ = sample(shape)
    cal = smooth(score, default)
    assert (np.diff(cal.predict(np.unique(score))) > 0).all()
    assert cal.predict(score).mean() == pytest.approx(default.mean(), rel=1e-10)
    assert len(cal.curve.knots) <= 48


def test_it_rises_strictly_where_the_data_fall():
    count, default = [2000] * 6, [60, 40, 20, 20, 100, 400]
    pds = smooth(range(6), default, count=count).predict(range(6))
    assert (np.diff(pds) > 0).all()
    assert pds[:4] == pytest.approx(140 / 8000, rel=0.1)


def test_it_shrinks_to_the_line_when_the_rates_lie_on_one():
    score = np.arange(-30, 31) / 10
    count = np.rint(1e6 * stats.norm.pdf(score))
    truth = expit(score - 2)
    pds = smooth(score, np.rint(count * truth), count=count).predict(score)
    np.testing.assert_allclose(pds, truth, rtol=0.005)


@pytest.mark.parametrize("shape", ["floor", "heavy tail"])
def test_the_unit_and_direction_of_the_score_do_not_matter(shape):
    score, default, _ = sample(shape)
    cal, other = smooth(score, default), smooth(7 - 1e6 * score, default)
    np.testing.assert_allclose(other.predict(7 - 1e6 * score), cal.predict(score), rtol=1e-8)
    np.testing.assert_allclose(other.interval(7 - 1e6 * score), cal.interval(score), rtol=1e-7)


def test_the_unit_of_the_weights_does_not_matter():
    score, default, _ = sample("kink")
    weight = np.where(default, 1, 7.0) * np.linspace(1, 2, len(score))
    cal, other = (smooth(score, default, weight=weight * unit) for unit in (1, 1e-7))
    np.testing.assert_allclose(other.interval(score), cal.interval(score), rtol=1e-8)
    assert np.average(cal.predict(score), weights=weight) == pytest.approx(
        np.average(default, weights=weight)
    )


def test_equal_weights_and_copied_obligors_add_no_information():
    score, default, _ = sample("kink", 2000)
    expected = smooth(score, default).interval(score)
    np.testing.assert_allclose(
        smooth(score, default, weight=[50] * 2000).interval(score), expected, rtol=1e-8
    )
    rows = np.tile(np.arange(2000), 4)
    inner = np.abs(score) < 2
    copied = np.array(smooth(score[rows], default[rows], id=rows).interval(score))
    np.testing.assert_allclose(copied[:, inner], np.array(expected)[:, inner], rtol=0.02)


def test_exact_zero_and_one_get_pds_of_their_own():
    score, rate = [0, 0.02, 0.1, 0.5, 0.9, 1], np.array([0.002, 0.02, 0.05, 0.1, 0.2, 0.6])
    cal = smooth(score, rate * 1e5, count=[1e5] * 6)
    np.testing.assert_allclose(cal.predict(score), rate, rtol=0.1)
    assert (np.diff(cal.predict([0, 1e-300, 1e-9, 0.02, 0.9, 1 - 1e-15, 1])) > 0).all()


def test_grades_get_one_knot_each():
    grades = list("ABCDE")
    cal = smooth(grades, [0, 3, 2, 20, 45], count=[300] * 5, grades=grades)
    assert cal.curve.knots.tolist() == [1, 2, 3, 4, 5]
    assert (np.diff(cal.predict(grades)) > 0).all()


def test_two_scores_get_their_own_rates():
    cal = smooth([500, 700], [800, 100], count=[10_000, 10_000])
    assert cal.predict([500, 700]) == pytest.approx([0.08, 0.01], rel=0.01)


def test_wild_scores_leave_the_rest_alone():
    score, default, _ = sample("straight")
    wild = np.where(np.arange(len(score)) % 200 == 0, (score - 600) * 1e25, score)
    cal = smooth(wild, default)
    assert cal.predict([550, 600, 650]) == pytest.approx(expit([-4.2, -3, -1.8]), rel=0.25)
    assert (np.diff(cal.predict(np.unique(wild))) > 0).all()


def test_it_runs_on_gently_past_the_top_of_a_percentile_rank():
    score, default, _ = sample("percentile", 50_000)
    top, beyond = logit(smooth(score, default).predict([score.max(), 101]))
    assert 0 < beyond - top < 0.5


@pytest.mark.parametrize("default", [np.arange(200) >= 150, np.isin(np.arange(200), [120, 180, 195])])
@pytest.mark.filterwarnings("ignore:The curve rests")
def test_separation_and_a_handful_of_defaults_give_a_sound_curve(default):
    pds = smooth(np.arange(200), default, higher_is="riskier").predict(np.arange(200))
    assert (np.diff(pds) > 0).all()
    assert 0 < pds[0] < 0.01 and pds[-1] < 1
    assert pds.mean() == pytest.approx(default.mean())


@pytest.mark.parametrize("default", [[30, 30, 30], [33, 30, 28]])
def test_it_refuses_a_flat_or_inverted_curve(default):
    with pytest.raises(sc.UnsuitableError, match="does not rise"):
        smooth([1, 2, 3], default, count=[1000] * 3, higher_is="riskier")


def test_the_closed_form_is_the_integral_of_likelihood_over_prior():
    """Against sums over a grid of level and slope, for every shape without roughness."""
    score, default, _ = sample("floor", 3000)
    binning = binning_of(table_of(np.clip(score, -2, 2).round(), default)[0], 1)
    bad, good, every = binning.bands.bad, binning.bands.good, candidates.candidates_of(binning)
    found = posterior(binning, every, bad, good, pilots(binning, every, bad, good))

    level, slope = np.meshgrid(np.linspace(-4, -1.5, 61), np.linspace(0.2, 2.4, 61))
    prior = (
        stats.norm.pdf(slope[..., None], candidates.SLOPE_MEANS, candidates.SLOPE_SPREADS)
        @ candidates.SLOPE_SHARES
    )
    shapes = (every.shapes * every.axes[0] / every.spreads[0][:, None]) @ binning.steps
    log_odds = level[..., None] + slope[..., None] * shapes[:, None, None]
    height = log_expit(log_odds) @ bad + log_expit(-log_odds) @ good
    mass = np.exp(height - height.max()) * prior * every.prior[0, 0][:, None, None]
    mass /= mass.sum()
    assert np.abs(found.shares[0, 0] / found.shares[0, 0].sum() - mass.sum(axis=(1, 2))).sum() / 2 < 0.1
    mean = np.tensordot(mass, log_odds, 3)
    error = np.sqrt(np.tensordot(mass, (log_odds - mean) ** 2, 3))
    assert (np.abs(found.curves[0, 0] - mean) < 0.3 * error).all()
    np.testing.assert_allclose(np.sqrt(found.covariances[0, 0].diagonal()), error, rtol=0.1)


def test_the_prior_shares_add_up_to_one():
    score, default, _ = sample("straight", 500)
    assert candidates.candidates_of(binning_of(table_of(score, default)[0], 1)).prior.sum() == pytest.approx(
        1
    )


@pytest.mark.parametrize("slope", [0.1, 4])
def test_enough_defaults_outweigh_the_prior_on_the_slope(slope):
    score = np.arange(-30, 31) / 10
    count = np.rint(4000 * stats.norm.pdf(score))
    pds = smooth(score, np.rint(count * expit(slope * score - 2)), count=count).predict([0, 1])
    assert np.diff(logit(pds))[0] == pytest.approx(slope, abs=0.03)


def test_it_follows_a_large_step_in_a_huge_sample():
    score = np.arange(-12, 13) / 5
    count, truth = np.rint(1e7 * stats.norm.pdf(score)), expit(0.5 * score + 3 * (score > 0.9) - 5)
    pds = smooth(score, np.rint(count * truth), count=count).predict(score)
    np.testing.assert_allclose(pds, truth, rtol=0.1)


def test_a_saturated_classifier_gets_no_pd_beyond_those_that_were_seen():
    score, default, _ = sample("over-confident")
    seen = score < 1 - 1e-9
    cal = smooth(score[seen], default[seen])
    assert cal.predict(1.0) == pytest.approx(cal.predict(score[seen].max()))
    modest = smooth(score[score < 0.5], default[score < 0.5])
    assert modest.predict(0.9) > modest.predict(0.5)
