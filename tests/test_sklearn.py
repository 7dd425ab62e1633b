import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
from scipy.special import expit
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import scorecal as sc
from scorecal.sklearn import CalibratedClassifier


def loans(rows=3000, seed=0):
    """Four noisy copies of one risk driver, which make naive Bayes over-confident."""
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((rows, 1)) + 0.3 * rng.standard_normal((rows, 4))
    pds = expit(-2.3 + 1.2 * features.mean(axis=1))
    return features, (rng.random(rows) < pds).astype(int), pds


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [None, GaussianNB()])
def test_it_passes_scikit_learns_estimator_checks(estimator):
    faulty = {}
    if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 8):
        reason = "the check recodes its two samples' labels differently for every binary-only classifier"
        faulty = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    check_estimator(CalibratedClassifier(estimator), expected_failed_checks=faulty)


@pytest.mark.parametrize("estimator", [GaussianNB(), LinearSVC(), None])
def test_probabilities_are_close_to_the_true_pds(estimator):
    features, default, _ = loans(8000)
    new, _, truth = loans(seed=1)
    pds = CalibratedClassifier(estimator).fit(features, default).predict_proba(new)[:, 1]
    # Twice the standard error of a PD from five coefficients.
    assert np.abs(pds - truth).mean() < 2 * np.sqrt(5 * default.var() / len(default))


def test_platt_is_a_logistic_regression_on_the_cross_fitted_margins():
    features, default, _ = loans()
    margins = cross_val_predict(LinearSVC(), features, default, method="decision_function")
    line = sm.Logit(default, sm.add_constant(margins)).fit(disp=0)
    pds = line.predict(sm.add_constant(LinearSVC().fit(features, default).decision_function(features)))
    expected = np.column_stack([1 - pds, pds])
    model = CalibratedClassifier(LinearSVC(), method="platt").fit(features, default)
    np.testing.assert_allclose(model.predict_proba(features), expected, atol=1e-6)


def test_a_forest_is_not_calibrated_on_rows_that_it_has_memorised():
    features, default, _ = loans(1500)
    new, _, truth = loans(seed=1)
    model = CalibratedClassifier(RandomForestClassifier(15, random_state=0), cv=3).fit(features, default)
    pds = model.predict_proba(new)[:, 1]
    riskiest = pds >= np.quantile(pds, 0.9)
    assert pds[riskiest].mean() == pytest.approx(truth[riskiest].mean(), rel=0.25)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_fitted_model_is_calibrated_as_it_is(frozen):
    fitted = LinearSVC().fit(*loans(seed=2)[:2])
    before = fitted.coef_.copy()
    features, default, _ = loans()
    options = {"estimator": FrozenEstimator(fitted)} if frozen else {"estimator": fitted, "cv": "prefit"}
    pds = CalibratedClassifier(method="platt", **options).fit(features, default).predict_proba(features)
    theirs = CalibratedClassifierCV(FrozenEstimator(fitted)).fit(features, default).predict_proba(features)
    np.testing.assert_array_equal(fitted.coef_, before)
    np.testing.assert_allclose(pds, theirs, atol=0.005)
    assert pds[:, 1].mean() == pytest.approx(default.mean())


@pytest.mark.parametrize("estimator", [GaussianNB(), LinearSVC()])
def test_the_target_rate_goes_to_the_named_class_with_its_weights(estimator):
    features, default, _ = loans()
    labels, weight = np.where(default, "bad", "good"), np.linspace(1, 3, len(default))
    frozen = FrozenEstimator(estimator.fit(features, labels))
    model = CalibratedClassifier(frozen, target_rate=0.02, default_value="bad").fit(features, labels, weight)
    pds = model.predict_proba(features)[:, 0]
    assert model.classes_.tolist() == ["bad", "good"]
    assert np.average(pds, weights=weight) == pytest.approx(0.02, abs=1e-12)
    assert pds[default == 1].mean() > 2 * pds[default == 0].mean()


def test_weights_undo_sampling_through_a_pipeline():
    features, default, _ = loans(20_000)
    kept = (default == 1) | (np.arange(len(default)) % 5 == 0)
    frame = pd.DataFrame(features, columns=list("abcd"))
    model = CalibratedClassifier(make_pipeline(StandardScaler(), LogisticRegression()))
    model.fit(frame[kept], default[kept], sample_weight=np.where(default[kept], 1, 5))
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx(default.mean(), rel=0.05)
    assert model.estimator_.predict_proba(frame)[:, 1].mean() == pytest.approx(default.mean(), rel=0.05)
    assert model.feature_names_in_.tolist() == list("abcd")


def test_it_can_end_a_pipeline():
    features, default, truth = loans()
    pipeline = make_pipeline(StandardScaler(), CalibratedClassifier(GaussianNB())).fit(features, default)
    assert np.abs(pipeline.predict_proba(features)[:, 1] - truth).mean() < 0.02


def test_groups_keep_an_obligor_out_of_its_own_training_rows():
    features, default, _ = loans(600)
    obligor = np.tile(np.arange(600), 3)
    model = CalibratedClassifier(DecisionTreeClassifier(random_state=0))
    model.fit(features[obligor], default[obligor], groups=obligor)
    assert model.predict_proba(features)[:, 1].max() < 0.6


def test_a_far_out_margin_keeps_its_rank():
    features, default, _ = loans()
    pds = (
        CalibratedClassifier().fit(features, default).predict_proba(np.outer([-1e3, -3, 3, 1e3], np.ones(4)))
    )
    assert (np.diff(pds[:, 1]) > 0).all()


def test_a_useless_classifier_gives_the_default_rate_and_says_so():
    features, default, _ = loans()
    inverted = FrozenEstimator(LogisticRegression().fit(features, 1 - default))
    with pytest.warns(sc.ScorecalWarning, match="does not rank risk"):
        model = CalibratedClassifier(inverted).fit(features, default)
    np.testing.assert_allclose(model.predict_proba(features)[:, 1], default.mean())


def test_an_unsuitable_method_gives_way_and_says_so():
    features = np.arange(100.0)[:, None]
    frozen = FrozenEstimator(LogisticRegression().fit(features, features[:, 0] > 60))
    with pytest.warns(sc.ScorecalWarning) as warned:
        model = CalibratedClassifier(frozen, method="isotonic").fit(features, features[:, 0] > 60)
    assert model.calibration_.method == "platt"
    assert '"isotonic" cannot' in str(warned[0].message)


def test_weights_that_the_estimator_cannot_take_are_reported():
    features, default, _ = loans(600)
    with pytest.warns(sc.ScorecalWarning, match="calibration alone"):
        CalibratedClassifier(KNeighborsClassifier(40)).fit(features, default, np.ones(600))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sigmoid"}, "method cannot be"),
        ({"target_rate": 3.5}, "0.035"),
        ({"default_value": "bad"}, "default_value"),
        ({"cv": "frozen"}, "prefit"),
        ({"estimator": LinearRegression()}, "neither"),
        ({"estimator": FrozenEstimator(GaussianNB().fit([[0] * 4, [1] * 4], [1, 2]))}, "classes are"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(sc.ScorecalError, match=message):
        CalibratedClassifier(**options).fit(*loans(300)[:2])


def test_the_module_loads_on_first_use():
    code = "import sys, scorecal as sc; assert 'sklearn' not in sys.modules; sc.sklearn.CalibratedClassifier"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("labels", [("good", "bad"), (1, 2), ("paid", "written off")])
def test_a_target_rate_asks_which_class_is_a_default(labels):
    features, default, _ = loans(1500)
    named = np.array(labels)[default]
    with pytest.raises(sc.ScorecalError, match=f'default_value = "{labels[1]}"'):
        CalibratedClassifier(target_rate=0.04).fit(features, named)
    model = CalibratedClassifier(target_rate=0.04, default_value=labels[1]).fit(features, named)
    column = model.classes_.tolist().index(labels[1])
    assert model.predict_proba(features)[:, column].mean() == pytest.approx(0.04, rel=0.05)
    unshifted = CalibratedClassifier().fit(features, named).predict_proba(features)
    assert unshifted[:, column].mean() == pytest.approx(default.mean(), rel=0.05)


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(3),
        ShuffleSplit(4, test_size=0.3, random_state=0),
        RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
)
def test_splits_may_skip_rows_or_repeat_them(cv):
    features, default, _ = loans(1500)
    weight = np.linspace(1, 3, len(default))
    margins, rows = [], []
    for train, test in cv.split(features, default):
        fitted = LogisticRegression().fit(features[train], default[train], weight[train])
        margins += list(fitted.decision_function(features[test]))
        rows += list(test)
    line = sm.GLM(
        default[rows], sm.add_constant(margins), sm.families.Binomial(), var_weights=weight[rows]
    ).fit()
    model = CalibratedClassifier(cv=cv, method="platt").fit(pd.DataFrame(features), default, weight)
    found = model.calibration_.coefficients
    assert [found.intercept, found.slope] == pytest.approx(line.params, abs=1e-5)


def test_repeating_the_splits_adds_no_evidence():
    features, default, _ = loans(1500)
    folds = list(StratifiedKFold(3).split(features, default))
    once, often = (
        CalibratedClassifier(cv=folds * times, method="platt")
        .fit(features, default)
        .calibration_.coefficients
        for times in (1, 4)
    )
    assert often.slope_se == pytest.approx(once.slope_se, rel=0.1)


def test_a_split_that_comes_before_any_default_is_left_out():
    features, default, _ = loans(1600)
    default[:400] = 0
    model = CalibratedClassifier(cv=TimeSeriesSplit(3)).fit(features, default)
    assert model.calibration_.sample.rows == 800


def test_fit_arguments_reach_every_fit_and_are_split_with_the_rows():
    seen = []

    class Watched(LogisticRegression):
        def fit(self, X, y, eval_set=None, offset=None):
            seen.append((len(y), len(offset), len(eval_set[0][1])))
            return super().fit(X, y)

    features, default, _ = loans(900)
    arguments = {"eval_set": [(features[:50], default[:50])], "offset": np.zeros(900)}
    CalibratedClassifier(Watched(), cv=3).fit(features, default, **arguments)
    assert seen == [(900, 900, 50), *[(600, 600, 50)] * 3]


def test_a_precomputed_kernel_is_split_both_ways():
    features, default, _ = loans(300)
    kernel = features @ features.T
    found = CalibratedClassifier(SVC(kernel="precomputed", class_weight="balanced")).fit(kernel, default)
    wanted = CalibratedClassifier(SVC(kernel="linear", class_weight="balanced")).fit(features, default)
    np.testing.assert_allclose(found.predict_proba(kernel), wanted.predict_proba(features), atol=2e-3)


def sample():
    random = np.random.default_rng(8)
    X = random.normal(size=(600, 2))
    return X, X[:, 0] + random.normal(size=600) > 1, random.uniform(0.5, 2, 600), np.arange(600) // 3


def test_a_refit_that_fails_leaves_the_earlier_model():
    X, y, *_ = sample()
    model = CalibratedClassifier().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="No split"):
        model.set_params(cv=[]).fit(-X, y)
    assert (model.predict_proba(X) == before).all()


def test_metadata_are_routed_to_the_estimator_and_the_splitter():
    X, y, weight, groups = sample()
    plain = (
        CalibratedClassifier(LogisticRegression(), cv=GroupKFold(3))
        .fit(X, y, weight, groups)
        .predict_proba(X)
    )
    with config_context(enable_metadata_routing=True):
        estimator = LogisticRegression().set_fit_request(sample_weight=True)
        model = CalibratedClassifier(estimator, cv=GroupKFold(3)).set_fit_request(sample_weight=True)
        inside = make_pipeline(model).fit(X, y, sample_weight=weight, groups=groups)
        assert np.allclose(inside.predict_proba(X), plain)
        aliased = CalibratedClassifier(LogisticRegression().set_fit_request(sample_weight="own")).fit(
            X, y, own=weight
        )
        assert np.allclose(aliased.estimator_.coef_, inside[0].estimator_.coef_)
        unweighted = CalibratedClassifier(LogisticRegression().set_fit_request(sample_weight=False)).fit(
            X, y, weight
        )
        assert np.allclose(unweighted.estimator_.coef_, LogisticRegression().fit(X, y).coef_)
        search = GridSearchCV(CalibratedClassifier(), {"method": ["platt"]}, cv=GroupKFold(3))
        assert search.fit(X, y, groups=groups).best_score_ > 0.7
