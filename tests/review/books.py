"""Synthetic books of counts by month and score, whose true PDs are known."""

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

from scorecal.config.file import ConfigFile
from scorecal.review.analysis import analyse
from scorecal.runs.loading import read
from tests.support import as_json

SCORES = np.arange(470, 751, 4)
COUNTS = {"default": "bad", "count": "n", "date": "opened", "all_mature": True, "horizon_months": 12}
PLATT = {"app": {"score": "points", "method": "platt", "higher_is": "safer"}}


def truth(points, shift=0.0, slope=1.0):
    return expit(-3.2 - slope * (np.asarray(points) - 610) / 28 + shift)


def book(months, size=3000, shift=0.0, slope=1.0, mean=610.0, seed=0, first="2018-01"):
    """`shift`, `slope` and `mean` are numbers, or one value for each month."""
    random = np.random.default_rng(seed)
    shift, slope, mean = (np.broadcast_to(value, months)[:, None] for value in (shift, slope, mean))
    shares = norm.pdf(SCORES, mean, 32)
    rows = random.multinomial(size, shares / shares.sum(axis=1, keepdims=True))
    opened = (np.datetime64(first) + np.arange(months).astype("timedelta64[M]")).astype("datetime64[s]")
    bad = random.binomial(rows, truth(SCORES, shift, slope))
    columns = {"opened": np.repeat(opened, len(SCORES)), "points": np.tile(SCORES, months)}
    frame = pd.DataFrame(columns | {"n": rows.ravel(), "bad": bad.ravel()})
    return frame[frame["n"] > 0].assign(month=frame.index[frame["n"] > 0] // len(SCORES))


def steps(*parts):
    """A value for each month, from pairs of a value and its number of months."""
    return np.concatenate([np.full(months, float(value)) for value, months in parts])


def run(frame, before=None, cards=PLATT, data=COUNTS, **sections):
    """A run without its folder, after `before` was approved. `card` and `pd` are those of the first card."""
    config = ConfigFile.read({"data": data, "cards": cards} | sections).resolve()
    done = as_json(analyse(read(frame, config), config, before.approved if before else {}))
    name = next(iter(cards))
    done.card, done.pd = done.results["cards"][name], done.calibrations[name].predict
    return done


def until(frame, months):
    return frame[frame["month"] < months]


def rate(frame):
    return frame["bad"].sum() / frame["n"].sum()
