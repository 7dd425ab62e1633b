"""Values from papers and supervisory documents. Each case names its source and its tolerance.

A check takes a case's inputs and returns every figure that the case expects, under the same names.
"""

import json
import warnings
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, ndtri

import scorecal as sc
from scorecal.core.logistic import firth
from scorecal.fitting.low_default import grade_accuracy_ratio
from scorecal.statistics import binomial
from scorecal.statistics.evaluation import forecast_table
from scorecal.statistics.scoring import isotonic_steps


def read_cases(folder):
    cases = json.loads((folder / "reference" / "published.json").read_text(encoding="utf-8"))
    return {case["name"]: case for case in cases}


CASES = read_cases(Path(__file__).parents[1])
# Their inputs are third-party data that may not be redistributed.
WITHHELD = {
    "tasche_qmm_2009",
    "tasche_2010_scaled_likelihood_ratio",
    "tasche_2010_invariant_accuracy_ratio",
    "corp_brier_niamey_Logistic",
    "firth_logistf",
}
# Approximations that the sources print beside the exact figures. scorecal does not offer them.
NOT_OFFERED = {"z_p", "portfolio_z_p", "k_approx", "default_correlation_pct"}
CHECKS = {}


def checks(*names):
    def register(check):
        CHECKS.update(dict.fromkeys(names, check))
        return check

    return register


def starting(prefix):
    return [name for name in CASES if name.startswith(prefix)]


@pytest.mark.parametrize("name", sorted({*CASES, *WITHHELD}))
def test_published_case(name, request):
    case = (read_cases(request.getfixturevalue("shared")) if name in WITHHELD else CASES)[name]
    found = CHECKS[name](**{key: value for key, value in case["inputs"].items() if key != "order"})
    tolerance = case["tolerance"]
    for figure, expected in case["expected"].items():
        if figure in NOT_OFFERED:
            continue
        absolute = tolerance["abs"][figure] if isinstance(tolerance["abs"], dict) else tolerance["abs"]
        actual, expected = np.array(found[figure], dtype=float), np.array(expected, dtype=float)
        assert actual.shape == expected.shape, figure
        assert_allclose(actual, expected, rtol=tolerance["rel"], atol=absolute, err_msg=figure)


def test_every_case_has_a_check():
    assert set(CHECKS) == {*CASES, *WITHHELD}


def test_the_copied_cases_are_complete_and_unchanged(shared):
    originals = read_cases(shared)
    assert set(originals) == set(CHECKS)
    assert {name for name, case in originals.items() if case.get("copy") is False} == WITHHELD
    assert not WITHHELD & set(CASES)
    for name, case in CASES.items():
        assert case | {"source": ""} == originals[name] | {"source": ""}


# Back-tests


@checks("grade_tests_pdtoolkit")
def grade_tests(n, defaults, pd):
    table = sc.backtest(pd, defaults, count=n)[::-1]
    return {
        "jeffreys_p": table["jeffreys_p"],
        "binomial_p": table["binomial_p"],
        "hosmer_lemeshow_p_df6": sc.hosmer_lemeshow(n, defaults, pd).p_value,
    }


@checks("jeffreys_edges")
def jeffreys_edges(n, defaults, pd):
    return {"p_value": sc.backtest(pd, defaults, count=n, by=np.arange(len(n))).sort_index()["jeffreys_p"]}


@checks(*starting("wp14_binomial_"))
def critical_values(pd, n, confidence, asset_correlation):
    """The fewest defaults that reject the PD."""
    rejects = [
        lambda defaults, rho=rho: binomial.binomial_p(n, defaults, pd, rho) <= 1 - confidence
        for rho in asset_correlation
    ]
    return {"k_exact": [bisect_left(range(n + 1), True, key=test) for test in rejects]}


@checks("correlated_binomial_p_value")
def correlated_binomial(n, defaults, pd, rho):
    return {
        "p_correlated": sc.backtest([pd], [defaults], count=[n], correlation=rho)["binomial_p"].item(),
        "p_independent": sc.backtest([pd], [defaults], count=[n])["binomial_p"].item(),
    }


@checks("hosmer_lemeshow_backtest")
def hosmer_lemeshow(n, defaults, pd):
    return {"p_df5": sc.hosmer_lemeshow(n, defaults, pd).p_value}


@checks("wp14_normal_test")
def normal_test(pd, default_rate):
    return vars(sc.normal_test(default_rate, pd))


@checks("spiegelhalter")
def spiegelhalter(y, pd):
    found = sc.spiegelhalter_test(pd, y)
    return {"z": found.z, "p_two_sided": found.p_value, "p_upper": stats.norm.sf(found.z)}


# Ranking and stability


@checks("auc_hanley_mcneil", "auc_delong_se_stata", "ecb_auc_vs_initial")
def auc(defaults, non_defaults, auc_initial=0.5):
    found = sc.evaluate(np.linspace(0.1, 0.9, len(defaults)), defaults, count=np.add(defaults, non_defaults))
    return {
        "auc": found.auc,
        "U": found.auc * sum(defaults) * sum(non_defaults),
        "se": found.auc_se,
        "variance": found.auc_se**2,
        "ci95": found.interval(0.95),
        "S": -ndtri(found.p_below(auc_initial)),
        "p_value": found.p_below(auc_initial),
    }


@checks(*starting("ecb_concentration"))
def concentration(initial, current):
    found = sc.concentration(current, initial)
    return vars(found) | {"cv_current": found.cv, "hi_current": found.hi}


@checks("ecb_migration_with_exits")
def migration(counts, exits_default_othermodel_terminated):
    return vars(sc.migration(counts, exits_default_othermodel_terminated))


@checks("psi_critical_values")
def psi_critical(bins, alpha, n_equals_m):
    return {
        "critical": [sc.psi([n / bins] * bins, [n / bins] * bins, alpha=alpha).critical for n in n_equals_m]
    }


@checks("psi")
def psi(base, current):
    found = sc.psi(base, current)
    return {"psi": found.value, "p_two_sample": found.p_value, "p_base_fixed": found.p_value_fixed_reference}


# Few defaults


@checks(*starting("pluto_tasche_"))
def most_prudent(n, defaults, rho, confidence, target=None):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The most prudent PDs are not monotone")
        bounds, scaled = (
            np.column_stack([sc.most_prudent(n, defaults, level, rho, target=mean) for level in confidence])
            for mean in (None, target)
        )
    return {"pd_pct": 100 * scaled, "K": scaled[0] / bounds[0]}


def curve_ratio(n, pds):
    return grade_accuracy_ratio(n * pds, n * (1 - pds))


@checks("tasche_qmm_2009")
def quasi_moment_matching(n_2009, defaults_2009):
    pds = sc.quasi_moment_matching(n_2009, defaults_2009)
    return {
        "pd_pct": 100 * pds,
        "default_rate_pct": 100 * np.average(pds, weights=n_2009),
        "accuracy_ratio_pct": 100 * curve_ratio(n_2009, pds),
    }


@checks("tasche_2010_invariant_accuracy_ratio")
def invariant_accuracy_ratio(n_2009, defaults_2009, n_2010, defaults_2010, **_):
    ratio = curve_ratio(n_2009, sc.quasi_moment_matching(n_2009, defaults_2009))
    # It is a forecast, so which obligors of 2010 will default is not known.
    pds = sc.quasi_moment_matching(n_2010, 0, target=sum(defaults_2010) / sum(n_2010), accuracy_ratio=ratio)
    return {"pd_pct": 100 * pds}


# Level


def promising(pds):
    """A calibration and the scores at which it gives these PDs."""
    scale = sc.PointsScale()
    return scale.calibration(), scale.points(pds)


@checks("tasche_2010_scaled_likelihood_ratio")
def scaled_likelihood_ratio(n_2009, defaults_2009, n_2010, defaults_2010, **_):
    start, scores = promising(sc.quasi_moment_matching(n_2009, defaults_2009))
    shifted = start.shift_to(sum(defaults_2010) / sum(n_2010), on=scores, weight=n_2010)
    return {"pd_pct": 100 * shifted.predict(scores)}


@checks("intercept_shift_to_target")
def shift_to_target(n, pd, target):
    start, scores = promising(pd)
    shifted = start.shift_to(target, on=scores, weight=n)
    pds = shifted.predict(scores)
    return {"shift": shifted.shift, "pd": pds, "linear_factor": np.dot(n, pds) / np.dot(n, pd)}


@checks("prior_correction_misses_target")
def prior_correction(n, pd, sample_rate, population_rate):
    start, scores = promising(pd)
    undone = start.undo_sampling(sample_rate=sample_rate, population_rate=population_rate)
    return {
        "shift": undone.shift,
        "pd": undone.predict(scores),
        "mean_pd": np.average(undone.predict(scores), weights=n),
        "solved_shift": start.shift_to(population_rate, on=scores, weight=n).shift,
    }


@checks("long_run_average")
def long_run_average(n, defaults):
    pds = [0.02] * len(n)
    return {
        "arithmetic_mean": sc.long_run_average(n, defaults),
        "pooled_rate": sc.evaluate(pds, defaults, count=n).observed_rate,
    }


# Scoring rules and curves


def parts(prefix, score, found):
    names = (f"{prefix}{name}" for name in ("score", "mcb", "dsc", "unc"))
    return dict(
        zip(names, (score, found.miscalibration, found.discrimination, found.uncertainty), strict=True)
    )


@checks("corp_brier_niamey_Logistic")
def decomposition_niamey(y, forecast):
    found = sc.evaluate(forecast, y)
    return parts("", found.brier, found.brier_parts)


@checks("corp_small")
def decomposition(y, pd):
    found = sc.evaluate(pd, y)
    steps, starts = isotonic_steps(forecast_table(pd, y, None, None, None)[0])
    return {
        "isotonic": np.repeat(steps.bad / steps.weight, np.diff(starts, append=len(y))),
        **parts("brier_", found.brier, found.brier_parts),
        **parts("logloss_", found.log_loss, found.log_loss_parts),
    }


@checks("firth_logistf")
def firth_logistf(X, y, count, **_):
    design = np.column_stack([np.ones(len(y)), X])
    return {"intercept_then_coefficients": firth(design, np.array(count, float), np.multiply(count, y))}


@checks("firth_two_by_two")
def firth_two_by_two(x, n, defaults):
    design = np.column_stack([np.ones(len(x)), x])
    coefficients = firth(design, np.array(n, float), np.array(defaults, float))
    with pytest.warns(sc.ScorecalWarning):
        fit = sc.fit(x, defaults, count=n, method="platt", higher_is="riskier")
    # A fit keeps Firth's slope and refits the intercept; the case holds the one from before.
    return {
        "intercept": coefficients[0],
        "slope": fit.coefficients.slope,
        "mean_pd": np.average(expit(design @ coefficients), weights=n),
    }


@checks("calibration_intercept_slope")
def intercept_and_slope(pd, n, defaults):
    found = sc.evaluate(pd, defaults, count=n)
    joint = sc.recalibration_test(pd, defaults, count=n)
    return {
        "intercept_slope_fixed": found.intercept,
        "joint_intercept": found.joint_intercept,
        "slope": found.slope,
        "joint_se": [found.joint_intercept_se, found.slope_se],
        "lr_statistic": joint.statistic,
        "lr_p_df2": joint.p_value,
    }


# Scales


def points_scale(base_score, base_odds_good_to_bad, pdo):
    return sc.PointsScale(anchor=base_score, good_bad_odds=base_odds_good_to_bad, pdo=pdo)


@checks("scaling_600_50_20")
def scaling(**scale):
    return {"factor": points_scale(**scale).factor, "offset": points_scale(**scale).offset}


@checks("score_to_pd_and_rescale")
def rescaling(score, scale, other_scale):
    pds = points_scale(**scale).calibration().predict(score)
    return {"pd": pds, "other_score": points_scale(**other_scale).points(pds)}
