"""A scikit-learn classifier whose probabilities are calibrated PDs."""

import warnings
from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorecal.core.arguments import check_paired, share, table_of, vector, weights_of
from scorecal.core.arrays import Floats, Integers
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, ScorecalWarning, UnsuitableError, listing, require
from scorecal.core.logistic import is_separated
from scorecal.core.outcomes import ZERO_OR_ONE
from scorecal.core.score import ScoreType
from scorecal.core.table import ScoreTable
from scorecal.core.wording import english, phrase
from scorecal.fitting.fit import fit_table
from scorecal.fitting.methods import METHODS, MethodName, method_named

# ruff: noqa: E402
require("sklearn.frozen", "sklearn")

from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    BaseCrossValidator,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_validate,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, has_fit_parameter


class CalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit a binary classifier, and calibrate its scores on rows that it has not seen.

    One calibration is fitted to the cross-fitted scores, and one classifier to all rows. The score is
    `decision_function` where there is one, else `predict_proba`.

    Args:
        estimator: Any binary classifier or pipeline; logistic regression if None. A `FrozenEstimator`
            is not refitted, and all rows calibrate it.
        method: As in `scorecal.fit`. If it is unsuitable, "auto" or else one PD for all takes its place,
            with a warning.
        cv: A number of stratified folds, a splitter, a list of splits, or "prefit" for a fitted estimator.
            Every row that a split holds out calibrates, and counts once however often it is held out.
        target_rate: Shift the mean PD of the calibration rows to this default rate.
        default_value: The class that is a default; the later in sorted order if None. With `target_rate`
            it must be given, unless the classes are 0 and 1 or booleans.
        n_jobs: How many folds are fitted at once.

    Attributes:
        estimator_: The fitted classifier.
        calibration_: The `Calibration` from its score for the default class to the PD.
        classes_: The two classes, in the order of the columns of `predict_proba`.

    Examples:
        >>> from scorecal.sklearn import CalibratedClassifier
        >>> X = np.random.default_rng(0).normal(size=(1000, 2))
        >>> model = CalibratedClassifier().fit(X[:, :1], X.sum(axis=1) > 1.5)
        >>> model.calibration_.higher_is
        'riskier'
    """

    # Groups that are meant for the splitter of a search reach it only on request.
    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        method: MethodName = "auto",
        cv: int | Literal["prefit"] | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None = 5,
        target_rate: float | None = None,
        default_value: str | float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.target_rate = target_rate
        self.default_value = default_value
        self.n_jobs = n_jobs

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **fit_params: object,
    ) -> Self:
        """Fit the classifier and its calibration.

        Args:
            X: The features, in any form that the estimator takes.
            y: The class of each row.
            sample_weight: Sampling weights, which the classifier gets too.
            groups: Obligors. Each is kept within one fold, and errors are clustered by them.
            **fit_params: Passed to the estimator's `fit`. Those with a value for each row are split with the rows.

        Returns:
            This classifier, fitted.

        Raises:
            ScorecalError: `y` does not have two classes, an option or weight is out of range, or
                `target_rate` needs a `default_value`.

        Examples:
            >>> from scorecal.sklearn import CalibratedClassifier
            >>> X = np.random.default_rng(0).normal(size=(1000, 2))
            >>> model = CalibratedClassifier().fit(X[:, :1], X.sum(axis=1) > 1.5)
            >>> model.classes_.tolist()
            [False, True]
        """
        # A fit that fails must leave the earlier classifier with its own curve.
        fitted = copy(self)
        fitted._fit(X, y, sample_weight, groups, fit_params)
        self.__dict__ = fitted.__dict__
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, fit_params: dict[str, Any]) -> None:
        method_named(self.method)
        target = None if self.target_rate is None else share(self.target_rate, "target_rate")
        y = self._read_classes(y)
        weight = _weights(sample_weight)
        check_paired(y=y, sample_weight=weight, groups=groups)
        estimator = self._estimator()
        rows: Integers = np.arange(len(y))
        if isinstance(estimator, FrozenEstimator) or (isinstance(self.cv, str) and self.cv == "prefit"):
            check_is_fitted(estimator)
            if not np.array_equal(getattr(estimator, "classes_", self.classes_), self.classes_):
                raise ScorecalError(
                    f"The estimator's classes are {listing(estimator.classes_)}, but y has {listing(self.classes_)}."
                )
            self.estimator_ = estimator
            score = self._score(estimator, X)
            check_paired(X=score, y=y)
        else:
            options, routed = self._options(weight, fit_params)
            self.estimator_ = clone(estimator).fit(X, y, **options)
            rows, score = self._cross_fitted(X, y, self._folds(X, y, groups), routed)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
            elif hasattr(self, name):
                delattr(self, name)

        weight = None if weight is None else weight[rows]
        obligors = rows if groups is None else vector(groups, "groups")[rows]
        table = _table(score, y[rows] == self.classes_[self._default], weight, obligors)
        # A tree's scores may be nearly all 0 or 1, which leaves no logits to fit.
        probability = _response(self.estimator_) == "predict_proba" and np.sum(table.score % 1 > 0) > 1
        calibration = _calibrate(
            table, ScoreType("probability" if probability else "points", "riskier"), self.method
        )
        for caution in calibration.findings:
            warnings.warn(english(caution), ScorecalWarning, stacklevel=2)
        if target is not None:
            calibration = calibration.shift_to(target, on=_within_reach(score, calibration), weight=weight)
        self.calibration_ = calibration

    def get_metadata_routing(self) -> MetadataRouter:
        """What the classifier itself, its estimator and its splitter ask for, where metadata routing is enabled.

        Returns:
            The router, as scikit-learn expects it.

        Examples:
            >>> from scorecal.sklearn import CalibratedClassifier
            >>> type(CalibratedClassifier().get_metadata_routing()).__name__
            'MetadataRouter'
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        router.add(
            estimator=self._estimator(), method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        return router.add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))

    def _options(
        self, weight: Floats | None, fit_params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The estimator's keywords by its own names, and by those that `cross_validate` routes to it."""
        if not get_config()["enable_metadata_routing"]:
            options = fit_params | _weight_option(self._estimator(), weight)
            return options, options
        given = fit_params | ({} if weight is None else {"sample_weight": weight})
        wanted = get_routing_for_object(self._estimator()).consumes("fit", given)
        return process_routing(self, "fit", **given).estimator.fit, {name: given[name] for name in wanted}

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The calibrated probability of each class.

        Args:
            X: The features.

        Returns:
            A column for each of `classes_`. That of the default class holds the PDs.

        Raises:
            NotFittedError: `fit` has not been called.

        Examples:
            >>> from scorecal.sklearn import CalibratedClassifier
            >>> X = np.random.default_rng(0).normal(size=(1000, 2))
            >>> model = CalibratedClassifier().fit(X[:, :1], X.sum(axis=1) > 1.5)
            >>> model.predict_proba([[0.0], [2.0]]).shape
            (2, 2)
        """
        check_is_fitted(self, "calibration_")
        score = self._score(self.estimator_, X)
        pds = self.calibration_.predict(_within_reach(score, self.calibration_))
        return np.column_stack([1 - pds, pds] if self._default else [pds, 1 - pds])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likelier class. A lender's cut-off is rarely a PD of 50%: apply it to `predict_proba`.

        Args:
            X: The features.

        Returns:
            One of `classes_` for each row.

        Raises:
            NotFittedError: `fit` has not been called.

        Examples:
            >>> from scorecal.sklearn import CalibratedClassifier
            >>> X = np.random.default_rng(0).normal(size=(1000, 2))
            >>> model = CalibratedClassifier().fit(X[:, :1], X.sum(axis=1) > 1.5)
            >>> model.predict([[0.0], [3.0]]).tolist()
            [False, True]
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags = replace(get_tags(self._estimator()).input_tags)
        return tags

    def _estimator(self) -> Any:
        if self.estimator is not None:
            return self.estimator
        is_routed = get_config()["enable_metadata_routing"]
        return LogisticRegression().set_fit_request(sample_weight=True) if is_routed else LogisticRegression()

    def _read_classes(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise ScorecalError("CalibratedClassifier requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            found = "1 class" if len(self.classes_) == 1 else f"{len(self.classes_)} classes"
            raise ScorecalError(
                f"Only binary classification is supported. y has {found}: {listing(self.classes_)}."
            )
        classes = self.classes_.tolist()
        if self.default_value is not None and self.default_value not in classes:
            raise ScorecalError(f'default_value is "{self.default_value}", but y has {listing(classes)}.')
        if self.default_value is None and self.target_rate is not None:
            # Without a target the two classes are treated alike, so a wrong guess would change no probability.
            ZERO_OR_ONE.check(Counter(y.tolist()), "y")
        self._default = 1 if self.default_value is None else classes.index(self.default_value)
        return y

    def _folds(self, X: Any, y: NDArray[Any], groups: Any) -> list[Any]:
        splitter = self.cv
        if isinstance(splitter, str):
            raise ScorecalError(f'cv cannot be "{splitter}". Give a number of folds, a splitter or "prefit".')
        if splitter is None or isinstance(splitter, int | np.integer):
            rarer = int(np.unique(y, return_counts=True)[1].min())
            if rarer < 2:
                raise ScorecalError("One class has only 1 sample, so it cannot be both fitted and held out.")
            kind = StratifiedKFold if groups is None else StratifiedGroupKFold
            splitter = kind(min(5 if splitter is None else splitter, rarer))
        splits: Any = splitter.split(X, y, groups) if hasattr(splitter, "split") else splitter
        rows = np.arange(len(y))
        # The first splits of a time series may come before any default.
        folds = [(rows[train], rows[test]) for train, test in splits if len(np.unique(y[train])) == 2]
        if not folds:
            raise ScorecalError("No split of cv has both classes among its training rows.")
        return folds

    def _cross_fitted(
        self, X: Any, y: NDArray[Any], folds: list[Any], options: dict[str, Any]
    ) -> tuple[Integers, Floats]:
        """The rows that the folds hold out, and their scores. A row may come up several times, or never."""
        estimator = self._estimator()
        fitted = cross_validate(
            estimator,
            X,
            y,
            cv=folds,
            scoring=_unscored,
            n_jobs=self.n_jobs,
            params=options,
            return_estimator=True,
            error_score="raise",
        )["estimator"]
        scores = []
        for model, (train, test) in zip(fitted, folds, strict=True):
            held_out = _safe_indexing(indexable(X)[0], test)
            if get_tags(estimator).input_tags.pairwise:
                held_out = _safe_indexing(held_out, train, axis=1)
            scores.append(self._score(model, held_out))
        return np.concatenate([test for _, test in folds]), np.concatenate(scores)

    def _score(self, estimator: Any, X: Any) -> Floats:
        """The classifier's output as a score that rises with the risk of the default class."""
        output = np.asarray(getattr(estimator, _response(estimator))(X), dtype=float)
        if output.ndim == 2 and output.shape[1] == 2:
            return output[:, self._default]
        return output.ravel() if self._default else -output.ravel()


def _unscored(estimator: Any, X: Any, y: Any) -> float:
    return 0.0


def _response(estimator: Any) -> str:
    for name in ("decision_function", "predict_proba"):
        if hasattr(estimator, name):
            return name
    raise ScorecalError(f"{type(estimator).__name__} has neither decision_function nor predict_proba.")


def _weights(sample_weight: Any) -> Floats | None:
    if sample_weight is not None and not np.asarray(sample_weight).any():
        raise ScorecalError("Every sample weight is zero, so no row counts.")
    return weights_of(sample_weight)


def _weight_option(estimator: Any, weight: Floats | None) -> dict[str, Floats]:
    """The weights under the name by which the estimator's `fit` takes them."""
    if weight is None:
        return {}
    name = ""
    while isinstance(estimator, Pipeline):
        step, estimator = estimator.steps[-1]
        name += f"{step}__"
    if has_fit_parameter(estimator, "sample_weight"):
        return {f"{name}sample_weight": weight}
    warnings.warn(
        f"{type(estimator).__name__} takes no sample_weight, so the weights apply to the calibration alone.",
        ScorecalWarning,
        stacklevel=3,
    )
    return {}


def _table(score: Floats, default: NDArray[Any], weight: Floats | None, groups: Any) -> ScoreTable:
    """Weights are sampling weights, as everywhere in scorecal, although scikit-learn's are repeats.

    Platt and isotonic curves are the same under both readings unless the scores separate the classes.
    Then no residual is left to measure a weight's worth by, so whole numbers are read as repeats.
    """
    table, _ = table_of(score, default, weight=weight, id=groups)
    if not 0 < table.rate < 1:
        raise ScorecalError("Only one class has any weight, so there is nothing to calibrate.")
    if weight is not None and is_separated(table) and not (weight % 1).any():
        return replace(table, sums=np.array([table.bad, table.good]))
    return table


def _calibrate(table: ScoreTable, score: ScoreType, method: str) -> Calibration:
    """A search over models has to survive a useless one, so each refusal gives way to a plainer curve."""
    for tried in dict.fromkeys([method, "auto"]):
        try:
            calibration = fit_table(table, score, METHODS[tried])
        except UnsuitableError:
            continue
        if tried == method:
            return calibration
        why = phrase("fit.fell_back", method=method, used=calibration.method)
        return replace(calibration, findings=(why, *calibration.findings))
    flat = fit_table(table.rekeyed(np.full(len(table), 0.5)), score, METHODS["platt"])
    return replace(flat, why=phrase("fit.unranked"), findings=(phrase("fit.unranked"),))


def _within_reach(score: Floats, calibration: Calibration) -> Floats:
    """A classifier has no special codes, so a far-out margin is simply the safest or the riskiest."""
    rule = calibration.rule()
    (low, high), rises = rule.valid, rule.score.sign > 0
    return np.clip(score, rule.fitted[0] if rises else low, high if rises else rule.fitted[1])
