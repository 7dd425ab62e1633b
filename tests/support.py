"""Small synthetic books, and runs on them with and without a folder."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from pytest import approx
from scipy.special import expit

from benchmarks import verdicts
from scorecal.config.file import ConfigFile
from scorecal.results.plain import plain
from scorecal.review.analysis import analyse
from scorecal.runs.loading import read

DATED = {"date": "opened", "horizon_months": 12, "as_of": "2026-12-31"}
POINTS = {"anchor": 600, "good_bad_odds": 50, "pdo": 20}


def loans(rows=8000, seed=1, drift=0.0):
    """Opened from 2023 to 2026. Risk at the same score is higher by `drift` from 2025."""
    random = np.random.default_rng(seed)
    risk, month = random.normal(size=rows), random.integers(0, 48, rows)
    product = random.choice(["SME", "retail"], rows)
    log_odds = -2.7 + risk + 0.5 * (product == "SME") + drift * (month >= 24)
    return pd.DataFrame(
        {
            "opened": (np.datetime64("2023-01") + month.astype("timedelta64[M]")).astype("datetime64[s]"),
            "product": product,
            "points": np.round(570 - 29 * risk).astype(int),
            "prob": expit(1.5 * risk + random.normal(0, 0.5, rows)).round(4),
            "amount": random.integers(1, 50, rows) * 100,
            "bad": (random.random(rows) < expit(log_odds)).astype(int),
        }
    )


def config(data=None, cards=None, **sections):
    return {
        "data": {"default": "bad"} | (data or {}),
        "cards": cards or {"app": {"score": "points"}},
    } | sections


def analysed(frame, data=None, cards=None, **sections):
    settings = ConfigFile.read(config(data, cards, **sections)).resolve()
    return as_json(analyse(read(frame, settings), settings, {}))


def as_json(analysis):
    return SimpleNamespace(
        results=plain(analysis.findings), calibrations=analysis.calibrations, approved=analysis.approved()
    )


def reviewed(*arguments, **options):
    """One card called "card" on a book of `benchmarks.verdicts`."""
    return as_json(verdicts.analysed(*arguments, **options))


def in_window(frame, card):
    """The rows of the observation window that a card's results name."""
    return frame[frame["opened"].dt.strftime("%Y-%m").between(*card["level"]["months"])]


def card_of(frame, data=None, cards=None, **sections):
    return next(iter(analysed(frame, data, cards, **sections).results["cards"].values()))


def assert_same_figures(one, other, rel=1e-8):
    """Every figure and word of two runs' results, apart from those that name the data."""

    def leaves(value, path):
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(item, f"{path}.{key}")
        else:
            yield path, value

    ours, theirs = (dict(leaves([run["cards"], run["alignment"]], "")) for run in (one, other))
    wanted = {
        path: approx(v, rel=rel, abs=rel / 100) if isinstance(v, float) else v for path, v in ours.items()
    }
    assert len(ours) > 500 and ours.keys() == theirs.keys()
    assert {path: (value, theirs[path]) for path, value in wanted.items() if value != theirs[path]} == {}


TOML = """
[data]
path = "loans.csv"
default = "bad"
date = "opened"
horizon_months = 12
as_of = 2026-12-31

[cards.app]
score = "points"
special = [-1]

[cards.ml]
score = "prob"
"""
