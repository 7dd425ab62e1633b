"""The calibrators under comparison. Each takes scores and outcomes and returns a function for the PDs."""

import contextlib
import io
import warnings

import numpy as np
from scipy.special import expit, logit

import scorecal as sc


def best_input(train, higher_is, kind):
    """A function that makes scores rise with risk, takes a probability's logit, and standardises."""
    inner = train[(train > 0) & (train < 1)]

    def axis(score):
        if kind == "probability":
            score = logit(np.clip(score, inner.min(), inner.max()))
        return -score if higher_is == "safer" else score

    centre, spread = axis(train).mean(), axis(train).std()
    return lambda score: (axis(score) - centre) / spread


def sigmoid(score, default, higher_is, kind):
    from sklearn.calibration import _SigmoidCalibration

    axis = best_input(score, higher_is, kind)
    model = _SigmoidCalibration().fit(axis(score), default)
    return lambda new: model.predict(axis(new))


def isotonic(score, default, higher_is, kind):
    """Its PDs of 0 and 1 would make the loss infinite, so they are moved in by half a row."""
    from sklearn.isotonic import IsotonicRegression

    sign, least = -1 if higher_is == "safer" else 1, 0.5 / len(score)
    model = IsotonicRegression(y_min=least, y_max=1 - least, out_of_bounds="clip").fit(sign * score, default)
    return lambda new: model.predict(sign * new)


def betacal(score, default, higher_is, kind):
    """It needs a probability. Points become one through their Platt fit, so it holds Platt as a case."""
    from betacal import BetaCalibration

    if kind == "probability":
        inner = score[(score > 0) & (score < 1)]

        def axis(new):
            return np.clip(new, inner.min(), inner.max())
    else:
        axis = sigmoid(score, default, higher_is, kind)
    model = BetaCalibration(parameters="abm").fit(axis(score).reshape(-1, 1), default)
    return lambda new: model.predict(axis(new).reshape(-1, 1))


def pygam(score, default, higher_is, kind):
    """The default spline, with its penalty chosen by the default grid search."""
    from pygam import LogisticGAM, s

    axis = best_input(score, higher_is, kind)
    model = LogisticGAM(s(0)).gridsearch(axis(score)[:, None], default, progress=False)
    return lambda new: expit(model._linear_predictor(axis(new)[:, None]))


def ours(method):
    def fit(score, default, higher_is, kind):
        return sc.fit(score, default, method=method, higher_is=higher_is, kind=kind, special=[]).predict

    return fit


PEERS = {"sigmoid": sigmoid, "isotonic": isotonic, "betacal": betacal, "pygam": pygam}
OURS = {method: ours(method) for method in ("auto", "smooth", "platt")}


def predictions(name, score, default, new, higher_is, kind):
    """PDs for `new`, and whether the method refused; one that does is scored on the default rate."""
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        try:
            pds = (PEERS | OURS)[name](score, default, higher_is, kind)(new)
        except (ValueError, AttributeError):  # pyGAM raises the second when no fit in its grid converged.
            return np.full(len(new), max(default.mean(), 0.5 / len(default))), True
    return np.clip(pds, 1e-9, 1 - 1e-9), False
