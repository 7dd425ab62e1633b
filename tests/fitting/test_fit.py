import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

import scorecal as sc


def sample(rows=4000, seed=3):
    random = np.random.default_rng(seed)
    score = random.normal(600, 40, rows)
    return score, (random.random(rows) < expit((520 - score) / 30)).astype(int)


def line(cal):
    found = cal.coefficients
    return [found.intercept, found.slope], [found.intercept_se, found.slope_se]


@pytest.mark.parametrize(("rows", "digits"), [(500, 0), (4000, 9), (60_000, 0), (60_000, 9), (400_000, 12)])
def test_platt_equals_statsmodels(rows, digits):
    score, default = sample(rows)
    score = score.round(digits)
    oracle = sm.Logit(default, sm.add_constant(score)).fit(disp=0, tol=1e-12)
    coefficients, errors = line(sc.fit(score, default, method="platt"))
    assert coefficients == approx(oracle.params, rel=1e-9)
    assert errors == approx(oracle.bse, rel=1e-7)


def test_sampling_weights_give_sandwich_errors():
    score, default = sample()
    weight, design = np.where(default, 1, 7.5), sm.add_constant(score)
    oracle = sm.GLM(default, design, sm.families.Binomial(), var_weights=weight).fit(tol=1e-13)
    pds = oracle.fittedvalues
    bread = np.linalg.inv((design.T * weight * pds * (1 - pds)) @ design)
    sandwich = bread @ (design.T * (weight * (default - pds)) ** 2) @ design @ bread
    coefficients, errors = line(sc.fit(score, default, weight=weight, method="platt"))
    assert coefficients == approx(oracle.params, rel=1e-8)
    assert errors == approx(np.sqrt(sandwich.diagonal()), rel=1e-6)


def test_repeated_obligors_give_clustered_errors():
    score, default = (np.repeat(column, 3) for column in sample(1500))
    score, obligor = score + np.tile([-3, 0, 3], 1500), np.repeat(np.arange(1500), 3)
    options = {"groups": obligor, "use_correction": False}
    oracle = sm.Logit(default, sm.add_constant(score)).fit(disp=0, cov_type="cluster", cov_kwds=options)
    assert line(sc.fit(score, default, id=obligor, method="platt"))[1] == approx(oracle.bse, rel=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
def test_isotonic_equals_scikit_learn_away_from_the_pooled_ends(weighted):
    score, default = sample()
    weight = 1 + np.arange(len(score)) % 4 if weighted else None
    plain = IsotonicRegression(increasing=False).fit(score, default, sample_weight=weight).predict(score)
    levels = np.unique(plain)
    inner = (plain > levels[1]) & (plain < levels[-2])
    assert inner.mean() > 0.5
    assert sc.fit(score, default, method="isotonic", weight=weight).predict(score)[inner] == approx(
        plain[inner], rel=1e-12
    )


def test_platt_holds_exact_zero_and_one_at_the_most_extreme_other_scores():
    score, default = sample()
    pds = expit((560 - score) / 6).round(3)
    held = logit(np.clip(pds, pds[pds > 0].min(), pds[pds < 1].max()))
    oracle = sm.Logit(default, sm.add_constant(held)).fit(disp=0)
    assert (pds == 0).any() and (pds == 1).any()
    for given, kind in ((pds, None), (pds * 100, "percent")):
        assert sc.fit(given, default, method="platt", kind=kind).predict(given) == approx(
            oracle.predict(), rel=1e-7
        )


def test_series_are_never_paired_by_position():
    score, default = map(pd.Series, sample())
    with pytest.raises(sc.ScorecalError, match="different indexes"):
        sc.fit(score.sort_values(), default)
    cal = sc.fit(score, default)
    with pytest.raises(sc.ScorecalError, match="different indexes"):
        cal.shift_to(0.1, on=score, weight=default[::-1])
    assert cal.predict(score[::-2]).index.equals(score.index[::-2])


def test_nullable_and_categorical_columns_are_read():
    score, default = sample()
    plain = np.where(np.arange(4000) % 50, score.round(), np.nan)
    cal = sc.fit(pd.Series(plain).astype("Int64"), pd.Series(default).astype("boolean").astype("category"))
    assert cal.predict(plain) == approx(sc.fit(plain, default).predict(plain))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, y: {"default": y + 1}, r'"1" .*"2" .*not 0 and 1'),
        (lambda s, y: {"default": y + 1}, 'default_value = "2"'),
        (lambda s, y: {"default": ["#REF!", *y[1:]]}, 'default_value = "1"'),
        (lambda s, y: {"default": y[:-1]}, "differ in length"),
        (lambda s, y: {"default": y * 0 + 1}, "4,000 defaults in 4,000"),
        (lambda s, y: {"default": np.where(y, "Bad", "Good"), "default_value": "Baad"}, 'Did you mean "Bad"'),
        (
            lambda s, y: {
                "default": np.where(y, "Bad", np.where(s > 600, "Paid", "Open")),
                "default_value": "bad",
            },
            "not declared",
        ),
        (lambda s, y: {"default": y * 3, "count": y * 0 + 2}, "more than the row's obligors"),
        (lambda s, y: {"default": y / 2, "count": y * 0 + 2}, "not as rates"),
        (lambda s, y: {"score": np.where(y, np.inf, s)}, "not a finite number"),
        (lambda s, y: {"score": np.where(s > 600, "A", "B")}, "grades="),
        (
            lambda s, y: {"score": np.where(s > 600, "A", "B"), "grades": ["A", "C"]},
            '"B" is not one of the grades',
        ),
        (lambda s, y: {"score": np.where(s > 600, "A", "B"), "grades": ["B", "A"]}, "best first"),
        (lambda s, y: {"score": np.column_stack([s, s])}, "predict_proba"),
        (lambda s, y: {"score": np.arange(4000) % 2 * 7}, "which way"),
        (lambda s, y: {"score": s * np.nan}, "Every score is missing"),
        (lambda s, y: {"kind": "probability"}, "between 0 and 1"),
        (lambda s, y: {"method": "plat"}, 'Did you mean "platt"'),
        (lambda s, y: {"score": np.where(np.arange(4000) % 99, expit(-s / 99), -1)}, r"special = \[-1\]"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(change, message):
    score, default = sample()
    with pytest.raises(sc.ScorecalError, match=message):
        sc.fit(**{"score": score, "default": default} | change(score, default))


def test_many_labels_are_each_given_their_declared_meaning():
    score, default = sample()
    labels = np.where(default, " charged off", np.where(score > 600, "Fully Paid", "CURRENT"))
    labels[:100] = "Late"
    meanings = {
        "default_value": "Charged Off",
        "good_value": ["fully paid", "Current"],
        "unknown_value": "Late",
    }
    cal = sc.fit(score, labels, **meanings)
    assert (cal.left_out, cal.sample.defaults) == (100, default[100:].sum())


def test_worded_codes_and_unseen_values_get_a_pd():
    score, default = sample()
    default[:100] = 1
    mixed = np.where(np.arange(4000) < 400, "NOHIT", score.round().astype(str))
    cal = sc.fit(mixed, default, special={"no_hit": ["nohit"], "thin": [9003]})
    assert cal.predict(["NoHit"])[0] == approx(default[:400].mean(), rel=0.02)
    assert cal.predict([9003, None]) == approx([default.mean()] * 2)


@pytest.mark.parametrize("seed", range(5))
def test_a_heavy_tail_and_a_banded_table_are_not_codes(seed):
    random = np.random.default_rng(seed)
    risk = random.normal(size=5000)
    default = random.random(5000) < expit(risk - 2)
    tailed = np.round(np.sinh(3 * risk), 1)
    banded = np.array([0.5, 1, 2, 3, 5, 50, 500])[np.clip(risk * 1.5 + 3.5, 0, 6).astype(int)]
    clustered = np.round(10 * risk.clip(max=2.6) + 40 * (risk > 1.8))
    for score in (tailed, banded, clustered):
        assert sc.evaluate(sc.fit(score, default).predict(score), default).log_loss_skill > 0.08


@pytest.mark.parametrize("code", [-9, 0, 999, 9999])
def test_an_undeclared_code_stops_the_fit(code):
    score, default = sample(8000)
    score = score.round()
    score[:200] = code
    with pytest.raises(sc.ScorecalError, match=rf"special = \[{code}\]"):
        sc.fit(score, default)
    assert sc.fit(score, default, special=[], method="smooth").method == "smooth"


def test_platt_refuses_when_outliers_flatten_it():
    score, default = sample()
    score[:4], default[:4] = [1e7, 2e7, -1e7, -3e7], [1, 0, 1, 0]
    with pytest.raises(sc.ScorecalError, match="smooth"):
        sc.fit(score, default, method="platt")


def test_heloc_has_a_sensible_curve_with_its_code_apart(shared):
    data = pd.read_csv(shared / "data/heloc.csv")
    with pytest.raises(sc.ScorecalError, match=r"special = \[-9\]"):
        sc.fit(data["external_risk_estimate"], data["default"])
    cal = sc.fit(data["external_risk_estimate"], data["default"], special=[-9])
    observed = data.groupby("external_risk_estimate")["default"].mean()
    assert cal.predict([-9, 60, 72, 85]) == approx(observed[[-9, 60, 72, 85]].to_numpy(), abs=0.07)


def test_a_fractional_code_is_found_in_single_precision():
    score, default = sample()
    score[:400], default[:100] = -99.9, 1
    cal = sc.fit(score.astype(np.float32), default, special=[-99.9])
    assert cal.special["-99.9"].rows == 400
    assert cal.predict(np.float32([-99.9]))[0] == cal.predict(-99.9) == approx(default[:400].mean(), rel=0.02)


@pytest.mark.parametrize(("kind", "unit"), [("probability", 1), ("percent", 100)])
def test_a_declared_probability_is_not_said_to_be_inferred_riskier(kind, unit):
    score, rows = unit * np.array([0.02, 0.1, 0.3]), {"default": [20, 100, 300], "count": [1000] * 3}
    assert "inferred" not in repr(sc.fit(score, **rows, kind=kind))
    assert "inferred to be riskier" in repr(sc.fit(score, **rows, kind="points"))
    assert "inferred to be safer" in repr(sc.fit(score[::-1], **rows, kind=kind))
