"""How close the PDs come to the truth, and how often their intervals hold it. Needs the benchmark extra."""

import argparse
import time
from pathlib import Path

import scorecal as sc
from benchmarks.accuracy import classifiers, coverage, real, simulated, steps
from benchmarks.accuracy.shapes import REPORTING, SETS


def time_of_choosing():
    """What the default method costs beside Platt alone: the best of seven fits, in processor time."""
    print("rows       curve       score       platt ms  auto ms")
    for rows in (10_000, 3_000_000):
        for truth in (REPORTING[0], REPORTING[4]):
            rng = simulated.generator("time", rows)
            score, pds = truth.draw(rng, rows, 0.03)
            default = rng.random(rows) < pds
            for kind, values in (("whole", score.round()), ("continuous", score)):
                times = {"platt": [], "auto": []}
                for method in [*times] * 7:
                    start = time.process_time()
                    sc.fit(values, default, method=method)
                    times[method].append(1000 * (time.process_time() - start))
                print(
                    f"{rows:<10,} {truth.name:11} {kind:11} {min(times['platt']):8.1f} {min(times['auto']):8.1f}"
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "study", choices=["simulated", "steps", "real", "coverage", "bend", "time", "critical", "classifiers"]
    )
    parser.add_argument("--shapes", choices=list(SETS), default="reporting", help="tune on development only")
    parser.add_argument(
        "--cache", type=Path, help="a file that keeps the other libraries' results between runs"
    )
    options = parser.parse_args()
    {
        "simulated": lambda: simulated.report(options.shapes, options.cache),
        "steps": lambda: steps.report(options.shapes),
        "real": real.report,
        "coverage": lambda: coverage.report(options.shapes),
        "bend": lambda: coverage.bend_test_size(options.shapes),
        "classifiers": classifiers.report,
        "time": time_of_choosing,
        "critical": coverage.critical_values,
    }[options.study]()


if __name__ == "__main__":
    main()
