"""The default method on cliffs and stairs: its excess log-loss against isotonic's, and its coverage."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import ndtri

import scorecal as sc
from benchmarks.accuracy.coverage import DESIGNS, independent
from benchmarks.accuracy.shapes import STEPS
from benchmarks.accuracy.simulated import RATES, excess, generator, geometric_mean

CELLS = [(independent, 10_000, 30), (independent, 100_000, 18), (independent, 1_000_000, 6)]
CELLS += [(design, 30_000, 12) for design in DESIGNS[1:]]
# Evenly spaced ranks: so many for the loss that a jump misplaced by a few rows counts, and fewer for coverage.
TEST_ROWS, COVERAGE_EVERY = 300_000, 1_000


def measured(truth, design, rows, rate, rng):
    score, default, options = design(truth, rng, rows, rate)
    options |= {"higher_is": truth.higher_is, "kind": truth.kind, "special": []}
    auto, isotonic = (sc.fit(score, default, method=method, **options) for method in ("auto", "isotonic"))
    new, true_pds = truth.at(ndtri((np.arange(TEST_ROWS) + rng.random()) / TEST_ROWS), rate, rng)
    some = slice(COVERAGE_EVERY // 2, None, COVERAGE_EVERY)
    lower, upper = auto.interval(new[some])
    return {
        "auto": excess(true_pds, auto.predict(new)),
        "isotonic": excess(true_pds, isotonic.predict(new)),
        "covered": 100 * np.mean((lower <= true_pds[some]) & (true_pds[some] <= upper)),
    }


def report(which):
    warnings.simplefilter("ignore", sc.ScorecalWarning)
    found = []
    for design, rows, samples in CELLS:
        for truth in STEPS[which]:
            cell = {"shape": truth.name, "rows": f"{design.__name__} {rows:,}"}
            for sample in range(samples):
                rng = generator("steps", which, *cell.values(), sample)
                found.append(cell | measured(truth, design, rows, RATES[sample % len(RATES)], rng))
    cells = pd.DataFrame(found).groupby(["shape", "rows"], sort=False).mean()
    cells["ratio"] = cells["auto"] / cells["isotonic"]
    for title, column, mean in (
        ("Excess log-loss of the default over that of isotonic", "ratio", geometric_mean),
        ("Coverage of the default's 95% intervals, in percent", "covered", np.mean),
    ):
        table = cells[column].unstack(sort=False)
        table.loc["all"] = table.apply(mean)
        print(title, table.round(2).to_string(), sep="\n", end="\n\n")
