"""Configs that cross the features, on seeded synthetic books, and the figures of each that are kept in results.json.

After a change that is meant to move a figure, raise METHODS_REVISION and run:  python -m tests.frozen.cases
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from scorecal.config.file import ConfigFile
from scorecal.results.plain import plain
from scorecal.review.analysis import METHODS_REVISION, analyse
from scorecal.runs.loading import read

FROZEN = Path(__file__).with_name("results.json")
# The revision of the methods in the latest release.
RELEASED_REVISION = 2
FIRST = np.datetime64("2020-01")
EARLIER, TODAY = "2023-12-31", "2024-12-31"


@cache
def loans(kind, rows=36_000):
    """Five years of loans, of which `kind` says what happens from the fourth on."""
    random = np.random.default_rng(len(kind))
    month, risk = random.integers(0, 60, rows), random.normal(size=rows)
    channel, late = random.choice(["branch", "web", "broker"], rows, p=[0.5, 0.3, 0.2]), month >= 36
    log_odds = -3 + risk * {"steeper": 1 + 0.5 * late, "weaker": 1 - 0.6 * late}.get(kind, 1)
    log_odds += 0.4 * (channel == "broker") + {
        "drift": 0.4 * late,
        "odd month": 1.3 * (month == 46),
        "segment moves": 0.8 * late * (channel == "web"),
        "cycle": 0.4 * np.sin(month / 8),
    }.get(kind, 0)
    bad = random.random(rows) < expit(log_odds)

    def day(months):
        return (FIRST + months.astype("timedelta64[M]")).astype("datetime64[s]") + np.timedelta64(9, "D")

    defaulted = np.where(bad, day(month + random.integers(2, 12, rows)), np.datetime64("NaT", "s"))
    return pd.DataFrame(
        {
            "opened": day(month),
            "defaulted": defaulted,
            "bad": bad.astype(int),
            "channel": channel,
            "app": np.round(600 - 30 * risk),
            "bureau": np.where(
                random.random(rows) < 0.15, -1, np.round(700 - 40 * risk + 25 * random.normal(size=rows))
            ),
            "model": expit(1.4 * risk - 1 + random.normal(0, 0.4, rows)).round(4),
            "grade": np.array(list("ABCDE"))[np.digitize(risk, [-1, -0.3, 0.3, 1])],
            "amount": random.integers(1, 50, rows) * 100.0,
            "sampled": np.where(bad, 1.0, random.choice([1.0, 3.0], rows)),
            "customer": pd.Series(month).groupby(month).cumcount() + 1000 * random.integers(0, 30, 60)[month],
            "part": random.choice(["train", "test"], rows, p=[0.7, 0.3]),
        }
    )


FLAG = {"default": "bad", "date": "opened", "horizon_months": 12}
DATES = {"default_date": "defaulted", "date": "opened", "horizon_months": 12}
APP, BUREAU = {"score": "app"}, {"score": "bureau", "special": {"no_hit": [-1]}}
GRADE = {"score": "grade", "grades": list("ABCDE")}
SPLIT = {name: APP | {"where": {"channel": name}} for name in ("branch", "web", "broker")}
CURRENT, LONG_RUN = {"target": {"basis": "current"}}, {"target": {"basis": "long_run"}}
PADDED = {"margins": {"A": {"relative": 0.1, "reason": "Proxy"}, "C": True}, "scale": {"floor": 0.005}}
CAPITAL = {"impact": {"cut_offs": [0.1], "loss_rate": 0.45, "asset_class": "other_retail"}}

# The book, whether a run of a year before is approved first, [data], the cards and the other sections.
CASES = {
    "undated": ("still", False, {"default": "bad"}, {"app": APP}, {}),
    "undated, sample column": ("still", False, {"default": "bad", "sample": "part"}, {"app": APP}, PADDED),
    "undated, by": ("still", False, {"default": "bad"}, {"app": APP | {"by": "channel"}}, {}),
    "first run": ("still", False, FLAG, {"app": APP, "bureau": BUREAU}, {}),
    "first run, drift": ("drift", False, DATES, {"app": APP | {"method": "smooth"}}, {}),
    "first run, steeper": ("steeper", False, FLAG, {"app": APP}, {}),
    "first run, odd month": ("odd month", False, FLAG, {"app": APP}, {}),
    "probability": ("still", False, FLAG, {"model": {"score": "model", "kind": "probability"}}, {}),
    "grades": ("cycle", False, FLAG, {"grade": GRADE | {"method": "isotonic"}}, PADDED),
    "most prudent": ("still", False, FLAG, {"grade": GRADE | {"method": "most_prudent"}}, {}),
    "challenger": ("still", False, FLAG, {"old": BUREAU, "new": APP | {"replaces": "old"}}, {}),
    "still": ("still", True, DATES, {"app": APP}, {}),
    "drift": ("drift", True, FLAG | {"segment": "channel"}, {"app": APP}, {}),
    "drift, padded": ("drift", True, DATES | {"exposure": "amount"}, {"app": APP}, PADDED | CAPITAL),
    "drift, weights": ("drift", True, DATES | {"weight": "sampled"}, {"app": APP}, {}),
    "drift, customers": ("drift", True, FLAG | {"id": "customer"}, {"app": APP}, {}),
    "drift, window": ("drift", True, FLAG, {"app": APP}, {"target": {"window_months": 6}}),
    "drift, declared": ("drift", True, FLAG, {"app": APP}, {"target": {"rate": 0.08}}),
    "drift, current": ("drift", True, DATES, {"app": APP, "bureau": BUREAU}, CURRENT | PADDED),
    "still, current": ("still", True, DATES, {"app": APP}, CURRENT),
    "steeper": ("steeper", True, DATES, {"app": APP}, {}),
    "weaker": ("weaker", True, FLAG, {"app": APP}, {}),
    "odd month": ("odd month", True, FLAG, {"app": APP}, {}),
    "odd month, current": ("odd month", True, DATES, {"app": APP}, CURRENT),
    "odd month, excluded": (
        "odd month",
        False,
        FLAG | {"exclude": [{"from": "2023-11", "to": "2023-11", "reason": "Fraud"}]},
        {"app": APP},
        {},
    ),
    "segment moves": ("segment moves", True, FLAG, {"app": APP | {"by": "channel"}}, {}),
    "segment moves, current": ("segment moves", True, DATES, {"app": APP | {"by": "channel"}}, CURRENT),
    "cycle, long run": ("cycle", True, FLAG, {"app": APP}, LONG_RUN | PADDED),
    "cycle, history": (
        "cycle",
        False,
        FLAG,
        {"app": APP},
        {"target": {"basis": "long_run", "history": {2018: 0.11, 2020: 0.09, 2021: 0.1, 2022: 0.06}}},
    ),
    "split": ("segment moves", True, FLAG, SPLIT, {}),
    "split, declared": ("drift", False, FLAG, SPLIT, {"target": {"rate": 0.09}}),
    "split, long run": ("cycle", False, FLAG, SPLIT, LONG_RUN),
    "in use": (
        "drift",
        True,
        DATES,
        {"bureau": BUREAU, "app": APP},
        {"portfolio": {"use": ["bureau", "app"]}},
    ),
}


def analysis_of(case):
    kind, is_later, data, cards, sections = CASES[case]
    approved = {}
    for as_of in (EARLIER, TODAY) if is_later else (TODAY,):
        dated = {"as_of": as_of} if "date" in data else {}
        config = ConfigFile.read({"data": data | dated, "cards": cards} | sections).resolve()
        analysis = analyse(read(loans(kind), config), config, approved)
        approved = analysis.approved()
    return analysis


def _numbers(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers(item)
    elif isinstance(value, int | float):
        yield value


def _checksum(value):
    """One number that moves with any figure of a section, whether that is a count or a probability."""
    return float(np.arcsinh(100 * np.array([*_numbers(value)], dtype=float)).sum())


def figures(case):
    """By card: the headline figures as they are, and a checksum of each other section."""
    results, found = plain(analysis_of(case).findings), {}
    for name, card in results.pop("cards").items():
        headline = ("decision", "method", "mean_pd", "final_mean_pd", "brier", "log_loss", "auc")
        found[name] = {key: card[key] for key in headline}
        found[name]["window"] = " to ".join(card["level"]["months"] or ())
        found[name]["lights"] = " ".join(f"{key}:{light['status']}" for key, light in card["lights"].items())
        found[name] |= {
            key: _checksum(part)
            for key, part in card.items()
            if isinstance(part, dict | list) and key != "lights"
        }
    return found | {"": {key: _checksum(part) for key, part in results.items()}}


def freeze():
    """Keep today's figures. Under a released revision that would hide a move, so it is refused."""
    if METHODS_REVISION <= RELEASED_REVISION:
        raise SystemExit("Raise METHODS_REVISION first: stored runs were made under this one.")
    cases = ",\n".join(f" {json.dumps(case)}: {json.dumps(figures(case))}" for case in CASES)
    FROZEN.write_text(f'{{"methods": {METHODS_REVISION}, "cases": {{\n{cases}\n}}}}\n')


if __name__ == "__main__":
    freeze()
