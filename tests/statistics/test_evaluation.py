from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

import scorecal as sc
from scorecal.statistics.goodness import holm


def forecast(rows=5000, slope=1.0, intercept=0.0, digits=12):
    random = np.random.default_rng(8)
    pds = expit(random.normal(-2.5, 1, rows)).round(digits).clip(0.01 if digits < 12 else 0, 1)
    return pds, random.random(rows) < expit(intercept + slope * logit(pds))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("rows", "digits"), [(300, 12), (40_000, 12), (40_000, 2)])
def test_metrics_equal_scikit_learns(rows, digits, weighted):
    pds, default = forecast(rows, digits=digits)
    weight = np.random.default_rng(1).uniform(0.1, 5, rows) if weighted else None
    found, options = sc.evaluate(pds, default, weight=weight), {"sample_weight": weight}
    false_rate, true_rate, _ = metrics.roc_curve(default, pds, **options)
    constant = np.full(rows, np.average(default, weights=weight))
    assert found.brier == approx(metrics.brier_score_loss(default, pds, **options), abs=1e-12)
    assert found.log_loss == approx(metrics.log_loss(default, pds, **options), abs=1e-12)
    assert found.gini == approx(2 * metrics.roc_auc_score(default, pds, **options) - 1, abs=1e-12)
    assert found.ks == approx(np.abs(true_rate - false_rate).max(), abs=1e-12)
    assert found.log_loss_skill == approx(1 - found.log_loss / metrics.log_loss(default, constant, **options))
    if not weighted:
        assert found.log_loss_total == approx(metrics.log_loss(default, pds, normalize=False))


def test_slope_and_intercept_equal_statsmodels():
    pds, default = forecast(40_000, slope=0.8, intercept=-0.2)
    joint = sm.Logit(default, sm.add_constant(logit(pds))).fit(disp=0)
    level = sm.GLM(default, np.ones(len(pds)), sm.families.Binomial(), offset=logit(pds)).fit()
    found = sc.evaluate(pds, default)
    assert [found.joint_intercept, found.slope, found.slope_se] == approx(
        [*joint.params, joint.bse[1]], rel=1e-7
    )
    ratio = 2 * (joint.llf + metrics.log_loss(default, pds, normalize=False))
    assert sc.recalibration_test(pds, default).statistic == approx(ratio, rel=1e-4)
    assert [found.intercept, found.intercept_se] == approx([level.params[0], level.bse[0]], rel=1e-5)


@pytest.mark.parametrize(
    ("slope", "intercept", "reading"),
    [
        (1, 0, "no clear gap"),
        (0.6, -0.8, "over-confident"),
        (1.5, 0.8, "under-confident"),
        (1, 0.5, "level too low"),
        (1, -0.5, "level too high"),
    ],
)
def test_the_reading_is_plain(slope, intercept, reading):
    assert sc.evaluate(*forecast(30_000, slope, intercept)).reading.startswith(reading)


@given(st.lists(st.tuples(st.floats(1e-6, 1 - 1e-6), st.booleans()), min_size=1, max_size=40))
def test_the_decomposition_adds_up_from_parts_that_are_not_negative(rows):
    found = sc.evaluate(*zip(*rows, strict=True))
    for score, parts in ((found.brier, found.brier_parts), (found.log_loss, found.log_loss_parts)):
        assert parts.miscalibration - parts.discrimination + parts.uncertainty == approx(score, abs=1e-12)
        assert min(parts.miscalibration, parts.discrimination) > -1e-12


@pytest.mark.parametrize("pds", [[3.5, 0.1], [np.nan, 0.1], [-0.1, 0.1]])
def test_a_pd_must_be_a_probability(pds):
    with pytest.raises(sc.ScorecalError, match="position 0"):
        sc.evaluate(pds, [0, 1])


def test_reliability_bins_are_even_and_have_jeffreys_intervals():
    pds, default = forecast()
    table, worst = sc.reliability(pds, default), np.argsort(pds)[-500:]
    assert table["rows"].tolist() == [500] * 10
    bad = default[worst].sum()
    wanted = [pds[worst].mean(), bad / 500, *stats.beta.interval(0.95, bad + 0.5, 500 - bad + 0.5)]
    assert table.iloc[-1][["pd", "default_rate", "lower", "upper"]].tolist() == approx(wanted)


def test_copies_of_an_obligor_and_the_unit_of_weights_add_no_evidence():
    pds, default = forecast(2000, digits=1)
    once = sc.backtest(pds, default)["jeffreys_p"].tolist()
    copied = sc.backtest(np.tile(pds, 12), np.tile(default, 12), id=np.tile(np.arange(2000), 12))
    assert copied["jeffreys_p"].tolist() == approx(once)
    assert sc.backtest(pds, default, weight=np.full(2000, 250))["jeffreys_p"].tolist() == approx(once)


@pytest.mark.parametrize(
    "call",
    [
        lambda n, d: sc.psi(n, d),
        lambda n, d: sc.concentration(n, d),
        lambda n, d: sc.most_prudent(n, d),
        lambda n, d: sc.quasi_moment_matching(n, d),
        lambda n, d: sc.long_run_average(n, d),
        lambda n, d: sc.hosmer_lemeshow(n, d, [0.1, 0.2]),
        lambda n, d: sc.normal_test(n / 1000, d / 100),
        lambda n, d: sc.score_psi(n, n, current_weight=d),
        lambda n, d: sc.migration(pd.DataFrame({"A": n, "B": n}), d),
        lambda n, d: sc.backtest(n / 1000, [1, 2], count=n, by=d),
    ],
)
def test_no_function_pairs_series_with_different_indexes(call):
    with pytest.raises(sc.ScorecalError, match="different indexes"):
        call(pd.Series({"A": 100, "B": 200}), pd.Series({"B": 9, "A": 1}))


def test_groups_are_tested_at_their_mean_pd():
    found = sc.backtest([0.01, 0.03, 0.2], [3, 9, 1], count=[200, 200, 10], by=["x", "x", "y"])
    assert found.loc["x", "binomial_p"] == approx(stats.binom.sf(11, 400, 0.02))
    assert found.loc["x", "observed_over_expected"] == approx(1.5)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_equals_statsmodels(p_values):
    with patch(
        "gc.collect"
    ):  # statsmodels collects garbage at every call, which takes far longer than the test.
        expected = multipletests(p_values, method="holm")[1]
    assert holm(np.array([*p_values, np.nan]))[:-1] == approx(expected)
