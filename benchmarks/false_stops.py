"""How often a run's checks stop sound data, how often they catch each fault, and what they cost.

python -m benchmarks.false_stops [--books 20] [--shared DIR] [--cost ROWS]
"""

import argparse
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import scorecal as sc
from benchmarks.books import book
from benchmarks.commands import write_csv
from benchmarks.extracts import AS_OF, TIMINGS, loans, panel, performing, undersampled
from scorecal.config.file import ConfigFile
from scorecal.data.assumptions import check_assumptions
from scorecal.data.undeclared import Sampler
from scorecal.runs.loading import read

DATED = {"date": "opened", "horizon_months": 12, "as_of": AS_OF}
PANEL = DATED | {"date": "month"}
SIZES = (40, 150, 1000)
MONTH = np.arange(48)
PATHS = {
    "still": lambda random: 0 * MONTH,
    "drift": lambda random: random.uniform(-1.2, 1.2) * np.clip((MONTH - random.integers(0, 24)) / 24, 0, 1),
    "step": lambda random: random.uniform(-1.2, 1.2) * (random.integers(12, 36) <= MONTH),
    "fall by half or more": lambda random: random.uniform(-1.2, -0.7) * (random.integers(24, 35) <= MONTH),
    "cycle": lambda random: 0.6 * np.sin(MONTH / random.uniform(4, 14) + random.uniform(0, 7)),
    "seasons": lambda random: 0.3 * np.sin(MONTH * np.pi / 6 + random.uniform(0, 7)),
    "random walk": lambda random: np.cumsum(random.normal(0, 0.1, 48)),
}


def stop(frame, data=None, card=None):
    """The message with which the checks stop, or None."""
    table = {"data": {"default": "bad"} | (data or {}), "cards": {"app": {"score": "score"} | (card or {})}}
    config = ConfigFile.read(table).resolve()
    portfolio = read(frame, config)
    try:
        check_assumptions(portfolio, config)
    except sc.ScorecalError as error:
        return str(error)
    return None


def moving(size, seed, path):
    """A book with bystanders: a unique id, a birth date, an amount and repeat customers."""
    random = np.random.default_rng([seed, size, list(PATHS).index(path)])
    frame = loans(size, random, shift=PATHS[path](random), timing=list(TIMINGS)[seed % len(TIMINGS)])
    rows = len(frame)
    return frame.drop(columns="truth").assign(
        loan_id=np.arange(rows),
        customer=random.integers(0, rows // 2, rows),
        birth_date=np.datetime64("1955-01-01") + random.integers(0, 17_000, rows).astype("timedelta64[D]"),
        amount=random.integers(5, 400, rows) * 100,
    )


def by_year(frame):
    return frame[["score", "bad"]].assign(year=frame["opened"].dt.year - 5)


def sound(size, seed, path):
    frame = moving(size, seed, path)
    closed = frame[frame["opened"] < "2026-01-01"]
    yield "dated", stop(frame, DATED)
    yield "dated, with dates of default", stop(frame, DATED | {"default_date": "defaulted_on"})
    yield "lending stopped six months ago", stop(frame[frame["opened"] < "2026-07-01"], DATED)
    yield "closed book, late as-of date", stop(closed, DATED | {"as_of": "2029-06-30"})
    yield "closed book, all_mature", stop(closed, {"date": "opened", "all_mature": True})
    yield "closed book, date not declared", stop(closed)
    yield "closed book, only a year, not declared", stop(by_year(closed))


def sound_panels(size, seed):
    snapshots = performing(panel(5 * size, seed, cure=(0, 0.15, 0.4)[seed % 3]))
    yield "panel with its id", stop(snapshots, PANEL | {"id": "account"})
    yield "yearly snapshots, id not declared", stop(snapshots[snapshots["month"].dt.month == 12], PANEL)


def faulty(size, seed, path):
    frame = moving(size, seed, path)
    closed = frame[frame["opened"] < "2026-01-01"]
    year_on = DATED | {"as_of": "2027-12-31"}
    yield "date not declared", stop(frame)
    yield "only a year, not declared", stop(by_year(frame))
    yield "false all_mature", stop(frame, {"date": "opened", "all_mature": True})
    yield "extract a year old", stop(frame, year_on)
    yield "extract half a year old", stop(frame, DATED | {"as_of": "2027-06-30"})
    yield "a year old, with dates of default", stop(frame, year_on | {"default_date": "defaulted_on"})
    sample = undersampled(closed, seed)
    yield "weight not declared", stop(sample, DATED)
    development = {"development": {"sample_rate": 0.5, "population_rate": 0.05}}
    yield "the development sample", stop(sample.drop(columns="weight"), DATED, development)
    blank = (closed["bad"] == 0) & (closed["loan_id"] % 4 == 0)
    yield "a quarter of the good loans blank", stop(closed.assign(bad=closed["bad"].mask(blank)), DATED)


def faulty_panels(size, seed):
    cure, stay = [(0, 1), (0, 4), (0.2, 99), (0, 99)][seed % 4]
    snapshots = panel(5 * size, seed, cure=cure, stay=stay)
    yield "id not declared", stop(performing(snapshots), PANEL)
    yield "a state as the outcome", stop(snapshots, PANEL | {"id": "account", "default": "in_default"})


def public(folder):
    """Each public file as it is and, where it has dates, as of each quarter or year and with only earlier loans."""
    for path in sorted(folder.glob("*.csv*")):
        frame = pd.read_csv(path)
        score = {"score": next(c for c in ("scorecard_points", "sub_grade_rank", "grade_rank") if c in frame)}
        counts = "obligors" in frame
        for outcome in frame.columns.intersection(["default", "default_12m_proxy", "defaults"]):
            data = {"default": outcome} | ({"count": "obligors"} if counts else {})
            yield path.name, stop(frame, data, score)
            if not (column := "year" if counts else "date" if "date" in frame else None):
                continue
            dates = pd.to_datetime(frame[column].astype(str), errors="coerce")
            data |= {"snapshot": counts}
            for end in pd.date_range(dates.min(), dates.max(), freq="YE" if counts else "QE")[2:]:
                part = frame[dates <= end]
                dated = {
                    "date": column,
                    "horizon_months": 12,
                    "as_of": (end + pd.DateOffset(months=12)).date(),
                }
                yield path.name, stop(part, data, score)
                yield path.name, stop(part, data | {"date": column, "all_mature": True}, score)
                yield path.name, stop(part, data | dated, score)
                yield path.name, stop(frame, data | dated, score)


def tally(title, by_book, by_panel, books):
    found = [
        (name, size, message is not None)
        for size, seed in product(SIZES, range(books))
        for name, message in [
            *(x for path in PATHS for x in by_book(size, seed, path)),
            *by_panel(size, seed),
        ]
    ]
    frame = pd.DataFrame(found, columns=["case", "loans a month", "stopped"])
    table = frame.pivot_table("stopped", "case", "loans a month", sort=False)
    print(
        f"\n{title}: {frame['stopped'].sum():,} of {len(frame):,}\n{table.to_string(float_format='{:.1%}'.format)}"
    )


def cost(rows):
    """CPU time of a run with and without the checks, as more of the file's columns look like an open role."""
    frame = book(rows)
    dated = {"default": "bad", "date": "opened", "horizon_months": 12, "as_of": AS_OF, "segment": "segment"}
    three = {name: {"score": name} for name in ("app", "bureau", "model")}
    cases = {
        "3 cards, an id not declared": (frame.drop(columns="weight"), dated, three),
        "1 card, an id not declared": (frame.drop(columns="weight"), dated, {"app": three["app"]}),
        "1 card; id, weight and date not declared": (frame, {"default": "bad"}, {"app": three["app"]}),
    }
    with tempfile.TemporaryDirectory() as folder:
        for case, (columns, data, cards) in cases.items():
            columns.to_parquet(parquet := Path(folder, "book.parquet"))
            for name, source in (
                ("CSV", write_csv([columns], Path(folder, "book.csv"))),
                ("Parquet", parquet),
            ):
                run = partial(
                    sc.run, {"data": data, "cards": cards}, data=source, out=Path(folder, "reports")
                )
                without, checked = np.min([(_unchecked(run), _timed(run)) for _ in range(3)], axis=0)
                print(f"{case:42} {name:8} {without:5.2f} s, {checked:5.2f} s: {checked / without - 1:+.0%}")


def _timed(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def _unchecked(run):
    with (
        patch("scorecal.runs.loading.check_assumptions", lambda *_: []),
        patch.object(Sampler, "is_wanted", False),
    ):
        return _timed(run)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--books", type=int, default=20, help="books of each size and path")
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--cost", type=int, metavar="ROWS", help="time the checks instead")
    given = parser.parse_args()
    if given.cost:
        return cost(given.cost)
    if given.shared.is_dir():
        found = list(public(given.shared))
        stops = [(name, message) for name, message in found if message]
        print(f"False stops on public data: {len(stops)} of {len(found)}")
        print(*(f"{name}: {message.splitlines()[0]}" for name, message in stops), sep="\n")
    tally("False stops on sound books", sound, sound_panels, given.books)
    return tally("Stops on faulty books", faulty, faulty_panels, given.books)


if __name__ == "__main__":
    main()
