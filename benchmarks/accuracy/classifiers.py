"""The figures and pictures of docs/scikit-learn.md: four classifiers on synthetic loans."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import scorecal as sc
from benchmarks.accuracy.peers import predictions
from benchmarks.accuracy.simulated import excess, generator

IMAGES = Path(__file__).parents[2] / "docs" / "images"
CLASSIFIERS = {
    "Logistic regression": LogisticRegression(),
    "Naive Bayes": GaussianNB(),
    "Random forest": RandomForestClassifier(50, min_samples_leaf=3, random_state=0),
    "Linear SVM": LinearSVC(),
}
SIZES = (300, 1_000, 3_000, 10_000, 30_000, 100_000)
METHODS = {"platt": "Platt", "isotonic": "isotonic", "auto": "auto"}
SAMPLES = 40


def loans(rng, rows):
    """Eight correlated features, outcomes and true PDs. No loan's PD is below 1%."""
    features = rng.standard_normal((rows, 1)) + 0.8 * rng.standard_normal((rows, 8))
    pds = 0.01 + 0.99 * expit(1.6 * features[:, :5].mean(axis=1) - 3.6)
    return features, (rng.random(rows) < pds).astype(int), pds


def raw(classifier, features):
    """The SVM has no probability, so its margin is read as log-odds."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(features)[:, 1]
    return expit(classifier.decision_function(features))


def save(figure, name):
    IMAGES.mkdir(exist_ok=True)
    figure.savefig(IMAGES / name, dpi=90)
    Image.open(IMAGES / name).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(IMAGES / name)


def report():
    rng = generator("classifiers")
    (features, default, _), (new, outcome, truth) = loans(rng, 10_000), loans(rng, 100_000)
    pool, pool_default, _ = loans(rng, 1_000_000)
    curves, sizes = (Figure((8, 6.4), layout="constrained") for _ in range(2))
    found = {}
    for position, (name, classifier) in enumerate(CLASSIFIERS.items(), 1):
        model = sc.sklearn.CalibratedClassifier(classifier).fit(features, default)
        forecasts = {"before": raw(model.estimator_, new), "after": model.predict_proba(new)[:, 1]}
        sc.plot_reliability(forecasts, outcome, ax=curves.add_subplot(2, 2, position, title=name))
        losses = (f"{when} {sc.evaluate(pds, outcome).log_loss:.4f}" for when, pds in forecasts.items())
        print(name, model.calibration_.method, *losses)

        score, ax = raw(model.estimator_, pool), sizes.add_subplot(2, 2, position, title=name)
        by_size = pd.DataFrame(0.0, SIZES, list(METHODS))
        for rows in SIZES * SAMPLES:
            drawn = rng.integers(len(score), size=rows)
            for method in METHODS:
                given = score[drawn], pool_default[drawn], forecasts["before"], "riskier", "probability"
                by_size.loc[rows, method] += 1000 * excess(truth, predictions(method, *given)[0]) / SAMPLES
        for method, label in METHODS.items():
            ax.loglog(SIZES, by_size[method], marker="o", markersize=3, label=label)
        ax.set(xlabel="Calibration rows", ylabel="Excess log-loss × 1,000")
        ax.legend(frameon=False)
        found[name] = by_size.T
    print("Log-loss over that of the true PDs, times 1,000")
    print(pd.concat(found).round(2).to_string())
    save(curves, "classifiers.png")
    save(sizes, "sample-size.png")
