"""Forward error: how near the PDs in force are to the true PDs of the next quarter's loans, on synthetic books.

Each book is run and approved every quarter for five years. The error is the excess log-loss over the true PDs.
Each figure is the error of a logistic regression, refitted each quarter on the latest 12 mature months, divided by
that of another policy.

python -m benchmarks.forward [--books reported|development] [--seeds 6]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from benchmarks.forward_peers import PEERS
from benchmarks.histories import (
    BOOKS,
    HORIZON,
    KINDS,
    MONTHS,
    MOVING,
    PASSING,
    SIZES,
    STEPS,
    STILL,
    book,
    extract,
    known_at,
)
from scorecal.config.file import ConfigFile
from scorecal.data.strata import month_end
from scorecal.review.replay import walk
from scorecal.runs.loading import read

START = 2017 * 12
# The basis, and how the data give the outcome.
POLICIES = {
    "default": ("observed", {"default_date": "defaulted"}),
    "current, mature": ("current", {"default": "bad"}),
    "current, dates": ("current", {"default_date": "defaulted"}),
}


def excess(loans, step, predict):
    """The mean excess log-loss on the loans of the three months after a step."""
    ahead = loans[(loans["month"] > step) & (loans["month"] <= step + 3)]
    true, given = ahead["pd"].to_numpy(), predict(ahead["points"].to_numpy())
    return np.mean(rel_entr(true, given) + rel_entr(1 - true, 1 - given))


def proposals(loans, basis, outcome):
    """The proposal of each step. Where defaults are booked late, each step has an extract of its own."""
    data = outcome | {
        "date": "opened",
        "horizon_months": HORIZON,
        "as_of": month_end(START + MONTHS + 2 * HORIZON),
    }
    config = ConfigFile.read(
        {"data": data, "cards": {"app": {"score": "points"}}, "target": {"basis": basis}}
    ).resolve()
    if not (loans["booked"] > loans["came"]).any():
        steps = walk(read(extract(loans), config), config, [START + step for step in STEPS], lights=False)
        return [step["app"].proposal for step in steps]
    approved, found = {}, []
    for step in STEPS:
        [made] = walk(
            read(extract(known_at(loans, step)), config), config, [START + step], approved, lights=False
        )
        found.append(made["app"].proposal)
    return found


def errors(case, books="development", peers=PEERS):
    """One book's mean error under each policy, and the share of scorecal's runs after the first that act."""
    loans, found = book(*case, books), {"kind": case[0], "size": case[1]}
    for name, peer in peers.items():
        found[name] = np.mean([excess(loans, step, peer(known_at(loans, step), step)) for step in STEPS])
    for name, policy in POLICIES.items():
        made = proposals(loans, *policy)
        found[name] = np.mean(
            [excess(loans, step, one.final.rule().pds) for step, one in zip(STEPS, made, strict=True)]
        )
        found[f"acts: {name}"] = np.mean([one.action != "keep" for one in made[1:]])
    return found


def ratios(rows):
    means = rows.drop(columns=["kind", "size"]).mean()
    others = [*list(PEERS)[1:], *POLICIES]
    return pd.concat(
        [
            pd.Series({"refit, in 0.0001": 1e4 * means["refit"]}),
            means["refit"] / means[others],
            means.filter(like="acts"),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--books", choices=BOOKS, default="reported")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        cases = product(options.kinds, SIZES, range(options.seeds))
        found = pd.DataFrame(pool.map(partial(errors, books=options.books), cases))
    groups = {kind: [kind] for kind in options.kinds} | {
        "STILL": STILL,
        "MOVING": MOVING,
        "PASSING": PASSING,
        "ALL": KINDS,
    }
    table = {name: ratios(found[found["kind"].isin(kinds)]) for name, kinds in groups.items()}
    table |= {f"{size} a month": ratios(found[found["size"] == size]) for size in SIZES}
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
