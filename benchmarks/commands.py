"""Each command, start-up included, beside the analyst's script or the bare read of the same file.

python -m benchmarks.commands              # everything on 50,000 and 1 million rows; the main runs on 5 million
python -m benchmarks.commands ROWS ...     # everything on these sizes
python -m benchmarks.commands --main ROWS  # only the main runs: plain, with repeated ids, and a panel
python -m benchmarks.commands --streaming  # 5 million against 50 million rows; needs 4 GB of disk

One case in turn with its peer, as the median of five:

python -m benchmarks.commands --case large|ids|small                          # beside the analyst's script
python -m benchmarks.commands --case segments|scores|cards|sheet --against DIR  # beside another checkout
python -m benchmarks.commands --case pack                                     # 20 inputs, beside a run
"""

import argparse
import compileall
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import scorecal as sc
from benchmarks.books import GRADES, best_of, book, panel, show, timed_process, with_closing_dates

SCORECAL = (sys.executable, "-m", "scorecal")
COLUMNS = ["opened", "segment", "app", "bureau", "model", "bad"]
CARDS = {
    "app": 'score = "app"',
    "bureau": 'score = "bureau"',
    "model": 'score = "model"\nkind = "probability"',
}
UNDATED = 'default = "bad"'
DATED = f'{UNDATED}\ndate = "opened"\nhorizon_months = 12\nas_of = 2026-12-31\nsegment = "segment"'
CLOSED = DATED.replace("2026", "2025") + '\nclosed_date = "closed"'
PANEL = """id = "account"\ndate = "month"\narrears = { column = "dpd", default_at = 90 }
horizon_months = 12\nas_of = 2025-12-31\nsegment = "segment"
"""
ONE_THREAD = ("env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1")
_MOST_EXCEL_ROWS = 50_000
_MOST_WIDE_ROWS = 300_000
BASELINE = (sys.executable, Path(__file__).with_name("baseline.py"))
CASE_ROWS = {
    "large": 5_000_000,
    "ids": 5_000_000,
    "small": 50_000,
    "segments": 200_000,
    "scores": 1_000_000,
    "cards": 50_000,
    "sheet": 1000,
    "pack": 5_000_000,
}


def config(data, settings=DATED, cards=CARDS, sections=""):
    """A config beside its data."""
    text = f'[data]\npath = "{data.name}"\n{settings}\n{sections}\n'
    path = data.with_name("scorecal.toml")
    path.write_text(text + "".join(f"[cards.{name}]\n{card}\n" for name, card in cards.items()))
    return path


def write_csv(frames, path):
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            if not number:
                file.write(",".join(frame.columns).encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), file, options)
    return path


def bare_read(path):
    reader = {".csv": "read_csv", ".parquet": "read_parquet", ".xlsx": "read_excel"}[path.suffix]
    script = f"import pandas; pandas.{reader}({str(path)!r})"
    return reader, timed_process(sys.executable, "-c", script, repeats=1)[0]


def bare_copy(path, columns):
    """Read a file, add some columns of PDs and write it again."""
    added = f"{{f'pd{{n}}': d.model / (n + 3) for n in range({columns})}}"
    script = f"import pandas; d = pandas.read_csv({str(path)!r}); d.assign(**{added}).to_csv({str(path) + '.copy'!r})"
    return "read_csv, to_csv", timed_process(sys.executable, "-c", script, repeats=1)[0]


class Bench:
    """One synthetic book. Its baseline runs in each of the `ways` of threading, and gets the better time."""

    def __init__(self, folder, rows, ways):
        self.folder, self.rows, self.frame = folder, rows, book(rows)
        self.frame["obligor"] = self.frame.groupby("opened", observed=True).cumcount()
        self.csv = write_csv([self.frame[COLUMNS]], folder / "book.csv")
        self.baseline, self.way = min(
            ((self.script(self.csv, way), way) for way in ways), key=lambda b: b[0][1]
        )

    def script(self, csv, way):
        seconds, memory, processor = timed_process(*way, *BASELINE, csv, self.folder / "b.xlsx", repeats=1)
        return f"baseline, {memory:.2f} GB, {processor:.1f} s", seconds

    def command(self, what, peer, *arguments, repeats=1, rows=None):
        seconds, memory, processor = timed_process(*SCORECAL, *arguments, repeats=repeats)
        show(what, rows or self.rows, seconds, *peer, f"{memory:.2f} GB, {processor:.1f} s of processor")
        return seconds

    def wide(self, column):
        return write_csv([self.frame[[*COLUMNS, column]]], self.folder / "wide.csv")

    def main_runs(self):
        self.command("run, CSV", self.baseline, "run", config(self.csv), repeats=2)
        repeated = config(self.wide("obligor"), f'{DATED}\nid = "obligor"')
        self.command("run, CSV, repeated ids", self.baseline, "run", repeated, repeats=2)
        snapshots = panel(self.rows)
        csv = write_csv([snapshots], self.folder / "wide.csv")
        peer = self.script(csv, self.way)
        self.command("run, CSV, monthly panel", peer, "run", config(csv, PANEL), rows=len(snapshots))

    def other_runs(self):
        def run(what, *settings, peer=self.baseline, **options):
            return self.command(f"run, {what}", peer, "run", config(*settings, **options))

        run("CSV, no dates or segments", self.csv, UNDATED)
        run("CSV, weights", self.wide("weight"), f'{DATED}\nweight = "weight"')
        run("CSV, unique ids", self.wide("account"), f'{DATED}\nid = "account"')
        run(
            "CSV, one graded card", self.wide("grade"), cards={"grade": f'score = "grade"\ngrades = {GRADES}'}
        )
        run("CSV, levels by segment", self.csv, cards={n: f'{c}\nby = "segment"' for n, c in CARDS.items()})
        run("CSV, a challenger", self.csv, cards=CARDS | {"model": CARDS["model"] + '\nreplaces = "app"'})
        thin = self.frame[COLUMNS].assign(bureau=self.frame["bureau"].where(self.frame.index % 4 > 0, -1))
        cards = CARDS | {"bureau": CARDS["bureau"] + "\nspecial = [-1]"}
        csv = write_csv([thin], self.folder / "wide.csv")
        run("CSV, one PD an account", csv, cards=cards, sections='[portfolio]\nuse = ["bureau", "app"]')
        csv = write_csv([with_closing_dates(self.frame[COLUMNS])], self.folder / "wide.csv")
        once = run("CSV, closing dates", csv, CLOSED)
        self.command("replay, each quarter", ("one run", once), "replay", config(csv, CLOSED))
        self.joined()
        csv = write_csv([with_closing_dates(self.frame[COLUMNS])], self.folder / "wide.csv")
        run("CSV, current level", csv, CLOSED, sections='[target]\nbasis = "current"')
        self.frame[COLUMNS].to_parquet(parquet := self.folder / "book.parquet")
        run("Parquet", parquet)
        if self.rows <= _MOST_EXCEL_ROWS:
            self.frame[COLUMNS].to_excel(excel := self.folder / "book.xlsx", index=False)
            run("Excel", excel, peer=bare_read(excel))
        settings, frame = config(self.csv), self.frame[COLUMNS]
        seconds = best_of(lambda: sc.run(settings, data=frame), budget=0)
        show("sc.run, DataFrame, no start-up", self.rows, seconds, *self.baseline)

    def joined(self):
        """The outcome as a list of defaults, beside the same run with it in the data. One loan in 20 defaults."""
        frame = self.frame[[*COLUMNS, "account"]].assign(
            bad=lambda rows: rows["bad"].mask(rows.index % 80 == 0, 1)
        )
        whole = self.command(
            "run, CSV, outcome in the file",
            self.baseline,
            "run",
            config(write_csv([frame], self.folder / "wide.csv")),
            repeats=2,
        )
        write_csv([frame.loc[frame["bad"] == 1, ["account", "bad"]]], self.folder / "defaults.csv")
        join = 'join = [{ path = "defaults.csv", on = "account" }]\ndefault_value = 1\ngood_value = [""]'
        settings = config(
            write_csv([frame.drop(columns="bad")], self.folder / "wide.csv"), f"{DATED}\n{join}"
        )
        self.command(
            f"run, CSV, {frame['bad'].sum():,} defaults joined",
            ("no join", whole),
            "run",
            settings,
            repeats=2,
        )

    def cycle(self):
        settings, read, scored = config(self.csv), bare_read(self.csv), self.folder / "scored.csv"
        line = ("--intercept", "11.2", "--slope", "-0.025", "--seen-until", "2021-12-31")
        elsewhere = ("--out", self.folder / "adopted")
        self.command(
            "adopt", read, "adopt", settings, "--card", "app", "--by", "benchmark", *line, *elsewhere
        )
        run = sc.run(settings, as_of="2025-12-31")
        self.command("approve", read, "approve", run.folder, "--by", "benchmark")
        self.command("run, CSV, against an approval", self.baseline, "run", settings)
        self.command("verify", self.baseline, "verify", run.folder)
        self.command("apply", bare_copy(self.csv, 1), "apply", settings, self.csv, "--to", scored)
        self.command("init", read, "init", self.csv, "--to", self.folder / "starter.toml")
        self.command("export", read, "export", settings, "--format", "sql")
        self.command("history", read, "history", settings)

        many = self.folder / "many"
        many.mkdir()
        csv = write_csv(
            [self.frame[COLUMNS].sample(min(self.rows, _MOST_WIDE_ROWS), random_state=0)], many / "b.csv"
        )
        settings = config(csv, UNDATED, {f"card{number}": CARDS["app"] for number in range(50)})
        for number in range(50):
            sc.adopt(settings, card=f"card{number}", intercept=11.2, slope=-0.025, by="benchmark")
        rows = min(self.rows, _MOST_WIDE_ROWS)
        self.command("apply, 50 cards", bare_copy(csv, 50), "apply", settings, csv, "--to", scored, rows=rows)


def time_streaming(folder):
    found = {}
    for millions in (5, 50):
        csv = write_csv((book(1_000_000, seed)[COLUMNS] for seed in range(millions)), folder / "book.csv")
        for names in (("app", "bureau"), tuple(CARDS)):
            settings = config(csv, cards={name: CARDS[name] for name in names})
            seconds, memory, _ = timed_process(*SCORECAL, "run", settings, repeats=1)
            first = found.setdefault(names, seconds)
            print(
                f"{millions}M rows, {', '.join(names)}: {seconds:.1f} s ({seconds / first:.1f}x), {memory:.2f} GB"
            )


def write_case(name, folder, rows, seed):
    """Write the data and config of one of `CASE_ROWS`, and give the command's arguments."""
    frame, csv, random = book(rows, seed)[COLUMNS], folder / "book.csv", np.random.default_rng(seed + 1)
    if name == "ids":
        frame["obligor"] = frame.groupby("opened", observed=True).cumcount()
        return "run", config(write_csv([frame], csv), f'{DATED}\nid = "obligor"')
    if name == "segments":
        frame["segment"] = [f"branch {number}" for number in random.integers(0, 100, rows)]
        cards = {card: f'{settings}\nby = "segment"' for card, settings in CARDS.items()}
        return "replay", config(write_csv([with_closing_dates(frame)], csv), CLOSED, cards)
    if name == "scores":
        return "replay", config(write_csv([with_closing_dates(frame)], csv), CLOSED)
    if name == "cards":
        scores = {f"card{number}": frame["app"] + random.integers(-20, 21, rows) for number in range(50)}
        cards = {card: f'score = "{card}"' for card in scores}
        return "run", config(write_csv([frame.assign(**scores)], csv), cards=cards)
    if name == "pack":
        inputs = {f"x{number}": random.integers(0, 1000, rows) for number in range(16)}
        labels = list("abcd")
        inputs |= {
            f"c{number}": pd.Categorical.from_codes(random.integers(0, 4, rows), labels)
            for number in range(4)
        }
        cards = CARDS | {"app": f"{CARDS['app']}\ninputs = {list(inputs)}"}
        settings = config(write_csv([frame.assign(**inputs)], csv), cards=cards)
        sc.approve(sc.run(settings, as_of="2024-12-31", out=folder / "record").folder, by="benchmark")
        return "monitor", settings, "--out", folder / "record", "--to", folder / "pack.xlsx"
    if name == "sheet":
        others = pd.DataFrame(random.integers(0, 1000, (rows, 2000 - len(COLUMNS)))).add_prefix("x")
        frame.join(others).to_excel(excel := folder / "book.xlsx", index=False)
        return "run", config(excel)
    return "run", config(write_csv([frame], csv))


def from_checkout(folder):
    compileall.compile_dir(folder / "scorecal", quiet=1)  # As pip does on installing.
    return "env", f"PYTHONPATH={folder.resolve()}", sys.executable, "-P", "-m", "scorecal"


def time_case(name, folder, asked):
    """Each command once in every round, so that a busy spell on the machine slows all alike."""
    rows = asked.rows[0] if asked.rows else CASE_ROWS[name]
    arguments = write_case(name, folder, rows, asked.seed)
    commands = {"scorecal": (*SCORECAL, *arguments)}
    if asked.against:
        commands[str(asked.against)] = (*from_checkout(asked.against), *arguments)
    elif name == "pack":
        commands["run"] = (*SCORECAL, "run", *arguments[1:4])
    elif name in ("large", "ids", "small"):
        script = (*BASELINE, folder / "book.csv", folder / "b.xlsx")
        commands |= {"baseline": script, "baseline, one thread": (*ONE_THREAD, *script)}
    found = {who: [] for who in commands}
    for _ in range(asked.rounds):
        for who, command in commands.items():
            found[who].append(timed_process(*command, repeats=1))
            shutil.rmtree(folder / "reports", ignore_errors=True)
    ours = np.median(found["scorecal"], axis=0)[0]
    for who, figures in found.items():
        seconds, memory, processor = np.transpose(figures)
        print(
            f"{name}, {rows:,} rows, {who:22} {np.median(seconds):6.2f} s ({min(seconds):.2f} to {max(seconds):.2f}), "
            f"{max(memory):.2f} GB, {np.median(processor):.2f} s of processor, {np.median(seconds) / ours:.2f}x"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", type=lambda size: int(float(size)))
    parser.add_argument("--main", action="store_true")
    parser.add_argument("--streaming", action="store_true")
    parser.add_argument("--case", choices=CASE_ROWS)
    parser.add_argument("--against", type=Path, metavar="DIR", help="a checkout to time as the case's peer")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0, help="for a case, other data of the same kind")
    asked = parser.parse_args()
    compileall.compile_dir(Path(sc.__file__).parent, quiet=1)  # As pip does on installing.
    if asked.case:
        with tempfile.TemporaryDirectory() as folder:
            return time_case(asked.case, Path(folder), asked)
    if asked.streaming:
        with tempfile.TemporaryDirectory() as folder:
            return time_streaming(Path(folder))
    print(f"--help: {timed_process(*SCORECAL, '--help')[0]:.2f} s")
    sizes = [(rows, not asked.main) for rows in asked.rows]
    # On two cores scikit-learn is faster on one thread. The largest book keeps the way that won on the one before.
    ways = [(), ONE_THREAD]
    for rows, everything in sizes or [
        (50_000, not asked.main),
        (1_000_000, not asked.main),
        (5_000_000, False),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), rows, ways)
            ways = [bench.way] if rows >= 1_000_000 else ways
            bench.main_runs()
            if everything:
                bench.other_runs()
                bench.cycle()


if __name__ == "__main__":
    main()
