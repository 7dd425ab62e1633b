"""How often a monthly pack raises a false alarm, and how often it finds a move. All loans are synthetic.

python -m benchmarks.monitoring [BOOKS]
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from scipy.special import expit

import scorecal as sc

INPUTS = [f"x{number}" for number in range(20)]
APPROVED_AT, MONTHS = 36, (37, 42, 48, 54)


def book(size, seed):
    """Loans of 54 months with dates of default, and inputs that are normal, skewed, counted, rare or labels."""
    random, rows = np.random.default_rng(seed), MONTHS[-1] * size
    month, risk = np.repeat(np.arange(MONTHS[-1]), size), random.normal(size=rows)
    opened = np.datetime64("2020-01") + month.astype("timedelta64[M]") + np.timedelta64(14, "D")
    after = random.integers(60, 360, rows).astype("timedelta64[D]")
    kinds = [
        lambda: 0.5 * risk + random.normal(size=rows),
        lambda: random.lognormal(0, 1.5, rows),
        lambda: random.poisson(0.7, rows).astype(float),
        lambda: (random.random(rows) < 0.05).astype(float),
        lambda: random.choice(list("abcdef"), rows, p=[0.4, 0.3, 0.15, 0.1, 0.04, 0.01]),
    ]
    columns = {
        "month": month,
        "opened": opened,
        "points": np.where(random.random(rows) < 0.03, np.nan, np.round(600 - 29 * risk)),
        "channel": random.choice(["branch", "online", "broker"], rows),
        "defaulted": np.where(random.random(rows) < expit(-3.4 + risk), opened + after, np.datetime64("NaT")),
    }
    return pd.DataFrame(columns | {name: kinds[at % 5]() for at, name in enumerate(INPUTS)})


def end_of(months):
    return str(np.datetime64("2020-01") + np.timedelta64(months, "M") - np.timedelta64(1, "D"))


def packs(size, seed):
    """Whether each still pack has an alarm, and whether a move in the score and in an input is found and named."""
    data = {"default_date": "defaulted", "date": "opened", "horizon_months": 12, "segment": "channel"}
    config = {"data": data, "cards": {"app": {"score": "points", "inputs": INPUTS}}}
    loans, name = book(size, seed), INPUTS[seed % 4]
    with tempfile.TemporaryDirectory() as out:
        sc.approve(sc.run(config, data=loans, as_of=end_of(APPROVED_AT), out=out).folder, by="Benchmark")

        def pack(rows, months):
            return sc.monitor(config, data=rows, as_of=end_of(months), out=out, to=None)

        still = [pack(loans, months).summary.loc["app", "light"] in ("amber", "red") for months in MONTHS]
        is_latest = loans["month"] == MONTHS[0] - 1
        moves = {column: loans[column] + is_latest * loans[column].std() / 2 for column in ("points", name)}
        moved = pack(loans.assign(**moves), MONTHS[0]).tables
    stability = moved["lights"].set_index("test").loc["stability", "status"]
    named = moved["inputs"].query("light in ('amber', 'red')")["input"].tolist()
    return np.mean(still), stability in ("amber", "red"), name in named


def main(books=100):
    for size in (150, 1000, 3000):
        false, score, named = np.mean([packs(size, seed) for seed in range(books)], axis=0)
        print(
            f"{size:>5} loans a month: false alarms {false:.1%}, score found {score:.0%}, input named {named:.0%}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
