"""Each function beside its peer, input checks included, and how many times faster scorecal is.

python -m benchmarks.functions [ROWS ...]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import scorecal as sc
from benchmarks.books import GRADES, best_of, book, show


def logistic(axis, default, solver, weight):
    """Standardising is timed too: it is what makes scikit-learn's solvers quick on points."""
    column = ((axis() - axis.centre) / axis.spread)[:, None]
    return LogisticRegression(C=np.inf, solver=solver).fit(column, default, sample_weight=weight)


class Axis:
    """The numbers that scikit-learn needs for a kind of score."""

    def __init__(self, score, kind):
        self.score, self.kind = score, kind
        self.centre, self.spread = self().mean(), self().std()

    def __call__(self):
        if self.kind == "grades":
            return pd.Categorical(self.score, GRADES).codes
        return logit(self.score) if self.kind == "continuous" else self.score


def time_kind(rows, kind, score, default, weight):
    name = kind if weight is None else f"{kind}, weighted"
    options = {"weight": weight} | ({"grades": GRADES} if kind == "grades" else {})
    axis = Axis(score, kind)
    solvers = {s: best_of(partial(logistic, axis, default, s, weight)) for s in ("lbfgs", "newton-cholesky")}
    solver = min(solvers, key=solvers.get)
    steps = IsotonicRegression(increasing=kind != "points", out_of_bounds="clip")
    raw = axis if kind == "grades" else lambda: score
    peers = dict.fromkeys(("platt", "auto", "smooth"), (f"logistic, {solver}", solvers[solver]))
    peers["isotonic"] = "isotonic", best_of(lambda: steps.fit(raw(), default, sample_weight=weight))
    for method, peer in peers.items():
        show(
            f"fit {method}, {name}",
            rows,
            best_of(partial(sc.fit, score, default, method=method, **options)),
            *peer,
        )

    model = logistic(axis, default, solver, weight)
    if weight is None:
        linear = (
            "predict_proba",
            best_of(lambda: model.predict_proba(((axis() - axis.centre) / axis.spread)[:, None])),
        )
        stepped = "isotonic predict", best_of(lambda: steps.predict(raw()))
        for method, peer in (("platt", linear), ("smooth", linear), ("isotonic", stepped)):
            seconds = best_of(partial(sc.fit(score, default, method=method, **options).predict, score))
            show(f"predict {method}, {name}", rows, seconds, *peer, f"{rows / seconds / 1e6:.0f}M a second")

    pds = sc.fit(score, default, method="platt", **options).predict(np.asarray(score))
    rules = (metrics.brier_score_loss, metrics.log_loss, metrics.roc_auc_score)
    peer = best_of(lambda: [rule(default, pds, sample_weight=weight) for rule in rules])
    show(
        f"evaluate, {name}",
        rows,
        best_of(partial(sc.evaluate, pds, default, weight=weight)),
        "Brier, log-loss, AUC",
        peer,
    )
    return pds


def time_others(rows, frame, default, pds):
    score = frame["app"].to_numpy()
    cal = sc.fit(score, default)

    def by_hand():
        counts = pd.Series(default).groupby(pds).agg(["size", "sum"])
        n, d, p = counts["size"], counts["sum"], counts.index
        return stats.beta.cdf(p, d + 0.5, n - d + 0.5), stats.binom.sf(d - 1, n, p)

    def shifted():
        log_odds = logit(cal.predict(score))
        return optimize.brentq(lambda shift: expit(log_odds + shift).mean() - 0.05, -10, 10, xtol=1e-12)

    obligor = frame["account"].to_numpy() // 12
    curve = partial(calibration_curve, default, pds, n_bins=10, strategy="quantile")
    for name, ours, peer, theirs in (
        ("backtest, points", partial(sc.backtest, pds, default), "groupby, scipy.stats", by_hand),
        ("reliability, points", partial(sc.reliability, pds, default), "calibration_curve", curve),
        ("shift_to, points", partial(cal.shift_to, 0.05, on=score), "brentq", shifted),
        ("interval, points", partial(cal.interval, score), "its own predict", partial(cal.predict, score)),
        ("score_psi, points", partial(sc.score_psi, score[::2], score[1::2]), "qcut", partial(pd.qcut, score, 10)),
        ("fit auto, points, repeated ids", partial(sc.fit, score, default, id=obligor), "logistic",
         partial(logistic, Axis(score, "points"), default, "lbfgs", None)),
    ):  # fmt: skip
        show(name, rows, best_of(ours), peer, best_of(theirs))


def main():
    warnings.simplefilter("ignore")
    for rows in [int(float(size)) for size in sys.argv[1:]] or [1000, 50_000, 3_000_000, 5_000_000]:
        frame = book(rows).sample(frac=1, random_state=0).reset_index(drop=True)
        default, weight = frame["bad"].to_numpy(), frame["weight"].to_numpy()
        scores = {
            "points": frame["app"].to_numpy(),
            "continuous": frame["model"].to_numpy(),
            "grades": frame["grade"],
        }
        pds = {kind: time_kind(rows, kind, score, default, None) for kind, score in scores.items()}
        for kind in ("points", "continuous"):
            time_kind(rows, kind, scores[kind], default, weight)
        time_others(rows, frame, default, pds["points"])


if __name__ == "__main__":
    main()
