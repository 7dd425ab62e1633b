"""Other ways to set next quarter's PDs. Each takes the loans known at a step, and gives a function of the points."""

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from benchmarks.histories import HORIZON


def _mature(known, step, months):
    rows = known[(known["month"] <= step - HORIZON) & (known["month"] > step - HORIZON - months)]
    rows = rows.assign(bad=rows["came"] - rows["month"] <= HORIZON)
    return rows.groupby(["month", "points", "bad"], as_index=False).size()


def _design(points):
    return np.column_stack([np.ones(len(points)), (np.asarray(points) - 570) / 30])


def _line(cells):
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", fit_intercept=False)
    return model.fit(_design(cells["points"]), cells["bad"], sample_weight=cells["size"]).coef_[0]


def refit(known, step):
    """A logistic regression on the latest 12 mature months."""
    line = _line(_mature(known, step, 12))
    return lambda points: expit(_design(points) @ line)


def dynamic(known, step):
    """A dynamic logistic regression on mature cohorts, whose intercept and slope follow random walks.

    Each month is a Laplace update. Walks of several sizes are averaged by how well they predicted the next month.
    """
    cells = _mature(known, step, 1000)
    walks = np.array([np.diag([level**2, slope**2]) for level in (0, 0.02, 0.05, 0.1) for slope in (0, 0.02)])
    mean = np.tile(_line(cells[cells["month"] < 12]), (len(walks), 1))
    covariance, log_weight = np.tile(np.eye(2) / 4, (len(walks), 1, 1)), np.zeros(len(walks))
    for _, rows in cells.groupby("month"):
        design, bad, size = _design(rows["points"]), rows["bad"].to_numpy(), rows["size"].to_numpy()
        prior, precision = mean, np.linalg.inv(covariance + walks)
        for _ in range(3):
            pds = expit(mean @ design.T)
            covariance = np.linalg.inv(precision + (design.T * (size * pds * (1 - pds))[:, None]) @ design)
            gradient = (size * (bad - pds)) @ design - np.einsum("hab,hb->ha", precision, mean - prior)
            mean = mean + np.einsum("hab,hb->ha", covariance, gradient)
        log_odds, move = mean @ design.T, mean - prior
        log_weight += (bad * log_odds - np.logaddexp(0, log_odds)) @ size
        log_weight += (
            np.linalg.slogdet(covariance @ precision)[1] - np.einsum("ha,hab,hb->h", move, precision, move)
        ) / 2
    weight = np.exp(log_weight - log_weight.max())
    return lambda points: expit(_design(points) @ (weight @ mean / weight.sum()))


def chain_ladder(known, step):
    """A line on all mature cohorts, times observed over expected defaults in the last six calendar months."""
    line = _line(_mature(known, step, 1000))
    pds, age = expit(_design(known["points"]) @ line), known["came"] - known["month"]
    timing = np.bincount(
        age[(age <= HORIZON) & (known["month"] <= step - HORIZON)].astype(int), minlength=HORIZON + 1
    )
    shown = np.cumsum(timing) / timing.sum()
    due = (
        shown[(step - known["month"]).clip(0, HORIZON)] - shown[(step - 6 - known["month"]).clip(0, HORIZON)]
    )
    latest = pds[known["month"] > step - 6].mean()
    level = latest * (((known["came"] > step - 6) & (age <= HORIZON)).sum() + 0.5) / (pds @ due + 0.5)
    return lambda points: expit(_design(points) @ line + logit(level) - logit(latest))


PEERS = {"refit": refit, "dynamic": dynamic, "chain ladder": chain_ladder}
