import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, ndtr

import scorecal as sc
from scorecal.core.arguments import table_of
from scorecal.fitting.choice import bend_p_value, fit_auto
from scorecal.fitting.smooth.average import average_of
from scorecal.fitting.smooth.curve import fit_smooth


def sample(seed, bend=0.0, rows=3000, design="plain"):
    rng = np.random.default_rng(seed)
    score, luck, options = rng.standard_normal(rows), rng.standard_normal(rows), {}
    if design == "clustered":
        options["id"] = obligor = np.arange(rows) // 3
        score = 0.98 * score[obligor] + 0.2 * rng.standard_normal(rows)
        luck = luck[obligor]
    default = ndtr(luck) < expit(score + bend * np.abs(score - 0.5) - 2.5)
    if design == "weighted":
        kept = default | (rng.random(rows) < 0.2)
        return score[kept], default[kept], {"weight": np.where(default[kept], 1.0, 5.0)}
    return score, default, options


def table(*args, **kwargs):
    score, default, options = sample(*args, **kwargs)
    return table_of(score, default, **options)[0]


def test_a_straight_curve_gets_exactly_platt():
    score, default, _ = sample(0)
    cal, platt = sc.fit(score, default), sc.fit(score, default, method="platt")
    assert (cal.method, cal.coefficients) == ("platt", platt.coefficients)
    np.testing.assert_array_equal(cal.predict(score), platt.predict(score))
    assert "no clear bend" in cal.reason


def test_a_bent_curve_gets_exactly_smooth():
    score, default, _ = sample(0, bend=0.9)
    cal = sc.fit(score, default)
    assert cal.method == "smooth"
    np.testing.assert_array_equal(cal.predict(score), sc.fit(score, default, method="smooth").predict(score))
    assert "over 1,000 times as likely" in cal.reason


@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
def test_chance_seldom_passes_for_a_bend(design):
    assert np.mean([fit_auto(table(seed, design=design), 1).method == "smooth" for seed in range(100)]) <= 0.1


def test_outliers_that_flatten_platt_get_smooth():
    score, default, _ = sample(1)
    score[np.flatnonzero(~default)[:3]] = 1e4, 2e4, 5e4
    with pytest.raises(sc.UnsuitableError):
        sc.fit(score, default, method="platt", special=[])
    assert sc.fit(score, default, special=[]).predict([-1, 1]) == pytest.approx(expit([-3.5, -1.5]), rel=0.3)


def test_two_scores_and_separated_outcomes_show_no_bend():
    assert sc.fit([1, 2], [1, 99_000], count=[100_000] * 2).method == "platt"
    with pytest.warns(sc.ScorecalWarning, match="Firth"):
        assert sc.fit(np.exp(np.arange(100) / 10), np.arange(100) > 50, special=[]).method == "platt"


def test_a_score_that_does_not_rank_is_refused():
    with pytest.raises(sc.UnsuitableError, match="does not rise"):
        sc.fit([1, 2, 3], [33, 30, 28], count=[1000] * 3, higher_is="riskier")


def test_one_average_serves_both_methods():
    bent = table(0, bend=0.9)
    average = average_of(bent, 1)
    for method in (fit_auto, fit_smooth):
        np.testing.assert_array_equal(method(bent, 1, average).curve.log_odds, method(bent, 1).curve.log_odds)


@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
def test_the_bend_test_is_uniform_when_straight_and_small_when_bent(design):
    found = np.array([bend_p_value(table(seed, design=design), 1) for seed in range(400)])
    assert stats.kstest(found, "uniform").pvalue > 0.01
    assert (found < 0.01).sum() <= stats.binom.ppf(0.99, 400, 0.01)
    assert bend_p_value(table(0, bend=0.9, rows=10_000, design=design), 1) < 1e-4


def test_on_three_scores_the_bend_test_is_pearsons():
    import statsmodels.api as sm

    score, default, count = np.array([1.0, 2, 4]), np.array([10, 45, 80]), np.array([900, 1000, 700])
    line = sm.GLM(np.column_stack([default, count - default]), sm.add_constant(score), sm.families.Binomial())
    expected = stats.chi2.sf(line.fit().pearson_chi2, 1)
    for sign in (1, -1):
        assert bend_p_value(table_of(sign * score, default, count=count)[0], sign) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("score", "default"),
    [([1, 2], [3, 9]), ([1, 2, 3], [0, 0, 0]), ([1, 2, 3], [0, 0, 50]), ([-np.inf, 0, np.inf], [1, 5, 9])],
)
def test_the_bend_test_passes_where_no_bend_could_show(score, default):
    assert bend_p_value(table_of(np.array(score, float), default, count=[50] * len(score))[0], 1) == 1


@pytest.mark.parametrize(
    ("name", "column"),
    [("polish_bankruptcy_1y_horizon.csv", "altman_z_prime"), ("taiwan_cards.csv.gz", "nb_prob")],
)
def test_awkward_real_scores_fit_with_no_options(shared, name, column):
    frame = pd.read_csv(shared / "data" / name).dropna(subset=column)
    cal = sc.fit(frame[column], frame["default"])
    fifths = frame.assign(pds=cal.predict(frame[column])).groupby(
        pd.qcut(frame[column].rank(method="first"), 5, False)
    )
    rates = fifths[["pds", "default"]].mean()
    assert cal.method == "smooth"
    assert (abs(rates["pds"] - rates["default"]) < 3 * fifths["default"].sem()).all()


def test_on_a_few_dozen_defaults_the_default_costs_no_more_than_platt_on_a_straight_curve():
    excess = {"auto": 0, "platt": 0}
    for seed in range(200):
        score, default, _ = sample(seed, rows=400)
        truth = expit(score - 2.5)
        for method in excess:
            pds = sc.fit(score, default, method=method, higher_is="riskier").predict(score)
            excess[method] += stats.entropy([truth, 1 - truth], [pds, 1 - pds]).sum()
    assert excess["auto"] < 1.05 * excess["platt"]
