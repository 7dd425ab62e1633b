"""How often the lights and decisions are right, on seeded synthetic books.

python -m benchmarks.verdicts [--runs 400]
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

from scorecal.config.file import ConfigFile
from scorecal.review.analysis import analyse
from scorecal.review.card import card_of
from scorecal.review.checks import run_checks
from scorecal.review.checks.card_review import review_of
from scorecal.review.holdout import split_of
from scorecal.review.pipeline import calibrate, decision_on, proposal_for
from scorecal.review.reference import as_approved
from scorecal.runs.loading import read

DATED = {"default": "bad", "date": "opened", "all_mature": True}
THIRTY_GRADES = {f"G{n}": upper for n, upper in enumerate([*np.geomspace(0.002, 0.4, 29).tolist(), 1.0], 1)}


def book(random, year, rows=15_000, drift=0.0, mix=0.0, slope=1.0, spread=1.0, bend=0.0):
    """A year of loans: about 650 defaults when nothing has moved. `drift` is in log-odds."""
    points = np.round(random.normal(600 - 30 * mix, 30 * spread, rows))
    risk = (600 - points) / 30
    pds = expit(-3.53 + slope * risk + bend * np.maximum(-risk, 0) + drift)
    opened = (np.datetime64(f"{year}-01") + random.integers(0, 12, rows).astype("timedelta64[M]")).astype(
        "datetime64[s]"
    )
    return pd.DataFrame({"opened": opened, "points": points, "bad": random.random(rows) < pds, "pd": pds})


def prepared(data, data_settings=DATED, card=None, **sections):
    cards = {"card": {"score": "points", "higher_is": "safer"} | (card or {})}
    config = ConfigFile.read({"data": data_settings, "cards": cards} | sections).resolve()
    return read(data, config), config


def analysed(data, approved=None, *arguments, **options):
    """A run without its folder and workbook."""
    return analyse(*prepared(data, *arguments, **options), approved or {})


def levelled(data, approved=None, **options):
    """Only as much of a run as comes before its lights."""
    return calibrate([card_of("card", *prepared(data, **options), approved)])["card"]


def approval(first):
    ruling = decision_on(first)
    return as_approved(first, ruling, proposal_for(first, ruling.action))


def decision(random, card=None, **change):
    """Approve on one year, then decide on the next, which has the given change."""
    first = book(random, 2024)
    later = levelled(
        pd.concat([first, book(random, 2025, **change)]), approval(levelled(first, card=card)), card=card
    )
    return decision_on(
        later, run_checks(review_of(later, later.card.in_force.calibration, None)).alarms
    ).decision


def snapshots(random, obligors=12_000, months=24):
    """Each obligor every month until it defaults, with the outcome over the next twelve."""
    frame = book(random, 2024, obligors)
    month = np.arange(months)
    default_month = np.floor(random.exponential(-12 / np.log1p(-frame["pd"].to_numpy())))
    who, when = np.nonzero(month <= default_month[:, None])
    opened = (np.datetime64("2024-01") + when.astype("timedelta64[M]")).astype("datetime64[s]")
    bad = default_month[who] < when + 12
    return pd.DataFrame({"id": who, "opened": opened, "points": frame["points"].to_numpy()[who], "bad": bad})


def is_red(random, design, low=0.0):
    """Whether a first run shows a red portfolio or grade light. Held-out PDs are too low by the share `low`."""
    settings, sections = dict(DATED), {}
    if design == "snapshots":
        data, settings["id"] = snapshots(random), "id"
    else:
        data = pd.concat([book(random, year, 11_500) for year in range(2022, 2026)], ignore_index=True)
        settings["sample"] = "sample"
        data["sample"] = np.where(data["opened"].dt.year == 2025, "test", "train")
        if low:
            test = data["sample"] == "test"
            data.loc[test, "bad"] = random.random(test.sum()) < data.loc[test, "pd"] * (1 + low)
            data = data[~test | (random.random(len(data)) < 1 / (1 + low))]
    if design == "30 grades":
        sections["scale"] = {"grades": THIRTY_GRADES}
    if design == "sampling weights":
        chance = np.where(data["bad"], 0.8, np.where(data["points"] > 600, 0.05, 0.15))
        data, settings["weight"] = data.assign(weight=1 / chance)[random.random(len(data)) < chance], "weight"
    first = levelled(data, data_settings=settings, **sections)
    case = review_of(first, proposal_for(first, "refit").final, split_of(first.card, [first.card]))
    verdicts = run_checks(case).check_results
    return any(verdicts[name].light.status == "red" for name in ("portfolio", "grades"))


LIGHTS = {
    "right model": {"design": "plain"},
    "right model, 30 grades": {"design": "30 grades"},
    "right model, sampling weights": {"design": "sampling weights"},
    "right model, monthly snapshots": {"design": "snapshots"},
    "defaults 30% above the PDs, 500 held-out defaults": {"design": "plain", "low": 0.3},
}
CHANGES = {
    "stable": {},
    "stable, smooth curve approved": {"card": {"method": "smooth"}},
    "riskier mix": {"mix": 0.5, "rows": 10_000},
    "narrower mix": {"spread": 0.6, "rows": 19_000},
    "drift of +0.3": {"drift": 0.3, "rows": 11_700},
    "drift of -0.3": {"drift": -0.3, "rows": 19_500},
    "slope of 1.4": {"slope": 1.4, "drift": -0.35},
    "ranking halved": {"slope": 0.5, "drift": 0.3},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs = parser.parse_args().runs
    for seed, (name, options) in enumerate(LIGHTS.items()):
        random = np.random.default_rng([2027, seed])
        print(f"{name}: red in {np.mean([is_red(random, **options) for _ in range(runs)]):.1%}", flush=True)
    for seed, (name, change) in enumerate(CHANGES.items(), len(LIGHTS)):
        random = np.random.default_rng([2027, seed])
        found = Counter(decision(random, **change) for _ in range(runs))
        print(
            f"{name}: " + ", ".join(f"{key} {count / runs:.1%}" for key, count in found.most_common()),
            flush=True,
        )


if __name__ == "__main__":
    main()
