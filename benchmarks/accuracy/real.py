"""Held-out log-loss on real scores, which are third-party data in a folder beside the checkout."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.peers import predictions
from benchmarks.accuracy.simulated import generator

FOLDER = Path(__file__).parents[3] / "shared" / "data"
SCORES = {
    "scorecard_points": ("safer", "points"),
    "gbm_balanced_prob": ("riskier", "probability"),
    "nb_prob": ("riskier", "probability"),
    "svm_margin": ("riskier", "points"),
    "rf_prob": ("riskier", "probability"),
    "altman_z_prime": ("safer", "points"),
    "external_risk_estimate": ("safer", "points"),
    "fico": ("safer", "points"),
    "sub_grade_rank": ("riskier", "points"),
    "int_rate": ("riskier", "points"),
}
METHODS = ("auto", "sigmoid", "isotonic")
NO_BUREAU_RECORD = -9


def held_out_losses(name, frame, column):
    """Fit on the file's calibration rows, or on a seeded half where it has no split, and test on the rest."""
    frame = frame[frame[column].notna()]
    if column == "external_risk_estimate":
        frame = frame[frame[column] != NO_BUREAU_RECORD]
    test = (
        (frame["sample"] == "test").to_numpy()
        if "sample" in frame
        else generator(name).random(len(frame)) < 0.5
    )
    score, default = frame[column].to_numpy(float), frame["default"].to_numpy()
    for method in METHODS:
        pds, _ = predictions(method, score[~test], default[~test], score[test], *SCORES[column])
        yield -np.mean(np.log(np.where(default[test], pds, 1 - pds)))


def report():
    if not FOLDER.is_dir():
        print(f"Skipped: the real scores are not in {FOLDER}.")
        return
    found = {}
    for path in sorted(FOLDER.glob("*.csv*")):
        frame, name = pd.read_csv(path), path.name.partition(".")[0]
        for column in SCORES.keys() & set(frame):
            found[name, column] = list(held_out_losses(name, frame, column))
    losses = pd.DataFrame(found.values(), pd.MultiIndex.from_tuples(found), METHODS).sort_index()
    losses["better"] = losses[["sigmoid", "isotonic"]].min(axis=1)
    gain = 100 * (1 - losses["auto"] / losses["better"])
    print("Held-out log-loss, and the default's gain in percent over scikit-learn's better method")
    print(losses.round(5).assign(gain=gain.round(2)).to_string(), end="\n\n")
    print(losses.mean().round(5).to_string())
    print(f"Mean gain {gain.mean():.2f}%; better on {(gain > 0).sum()} of {len(gain)} scores.")
