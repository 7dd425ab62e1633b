"""Each command, start-up included, beside the analyst's script or the bare read of the same file.

python -m benchmarks.commands [ROWS ...]     # 1,000, 50,000 and 5 million by default
python -m benchmarks.commands --streaming    # 5 million against 50 million rows; needs 4 GB of disk
"""

import compileall
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

import scorecal as sc
from benchmarks.books import GRADES, best_of, book, show, timed_process

SCORECAL = (sys.executable, "-m", "scorecal")
COLUMNS = ["opened", "segment", "app", "bureau", "model", "bad"]
CARDS = {
    "app": 'score = "app"',
    "bureau": 'score = "bureau"',
    "model": 'score = "model"\nkind = "probability"',
    "grade": f'score = "grade"\ngrades = {GRADES}',
}
THREE = ("app", "bureau", "model")
DATED = 'date = "opened"\nhorizon_months = 12\nas_of = 2026-12-31\nsegment = "segment"'
_MOST_EXCEL_ROWS = 50_000


def config(folder, data, cards=THREE, settings=DATED):
    text = f'[data]\npath = "{data.name}"\ndefault = "bad"\n{settings}\n'
    (folder / "scorecal.toml").write_text(
        text + "".join(f"[cards.{name}]\n{CARDS[name]}\n" for name in cards)
    )
    return folder / "scorecal.toml"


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
    return reader, timed_process(sys.executable, "-c", f"import pandas; pandas.{reader}({str(path)!r})")[0]


def time_size(folder, rows):
    frame = book(rows)
    csv = write_csv([frame[COLUMNS]], folder / "book.csv")

    def command(what, peer, *arguments, repeats=3):
        seconds, memory = timed_process(*SCORECAL, *arguments, repeats=repeats)
        show(what, rows, seconds, *peer, f"{memory:.2f} GB")

    # On two cores scikit-learn is faster on one thread, so the baseline gets the better of both ways.
    script = (sys.executable, Path(__file__).with_name("baseline.py"), csv, folder / "b.xlsx")
    seconds, memory = min(
        timed_process(*script, repeats=1),
        timed_process("env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1", *script),
    )
    baseline, read = (f"baseline, {memory:.2f} GB", seconds), bare_read(csv)
    command("run, CSV", baseline, "run", config(folder, csv))
    command("run, CSV, no dates or segments", baseline, "run", config(folder, csv, settings=""))
    frame["obligor"] = frame.groupby("opened", observed=True).cumcount()
    for name, column, settings in (
        ("weights", "weight", 'weight = "weight"'),
        ("unique ids", "account", 'id = "account"'),
        ("repeated ids", "obligor", 'id = "obligor"'),
    ):
        wide = write_csv([frame[[*COLUMNS, column]]], folder / "wide.csv")
        command(
            f"run, CSV, {name}",
            baseline,
            "run",
            config(folder, wide, settings=f"{DATED}\n{settings}"),
            repeats=2,
        )
    wide = write_csv([frame[[*COLUMNS, "grade"]]], folder / "wide.csv")
    command("run, CSV, one graded card", read, "run", config(folder, wide, ["grade"]))
    frame[COLUMNS].to_parquet(parquet := folder / "book.parquet")
    command("run, Parquet", bare_read(parquet), "run", config(folder, parquet))
    if rows <= _MOST_EXCEL_ROWS:
        frame[COLUMNS].to_excel(excel := folder / "book.xlsx", index=False)
        command("run, Excel", bare_read(excel), "run", config(folder, excel))

    settings = config(folder, csv)
    show("sc.run, DataFrame, no start-up", rows, best_of(lambda: sc.run(settings, data=frame)), *baseline)
    run = sc.run(settings, as_of="2025-12-31")
    command("approve", read, "approve", run.folder, "--by", "benchmark", repeats=1)
    command("run, CSV, against an approval", baseline, "run", settings)
    command("verify", baseline, "verify", run.folder)
    script = (
        f"import pandas; d = pandas.read_csv({str(csv)!r}); d.assign(pd=d.model / 3).to_csv({str(wide)!r})"
    )
    copy = "read_csv, to_csv", timed_process(sys.executable, "-c", script, repeats=1)[0]
    command("apply", copy, "apply", settings, csv, "--to", folder / "scored.csv", repeats=1)
    command("init", read, "init", csv, "--to", folder / "starter.toml", repeats=1)
    command("export", read, "export", settings, "--format", "sql")
    command("history", read, "history", settings)


def time_streaming(folder):
    found = {}
    for millions in (5, 50):
        csv = write_csv((book(1_000_000, seed)[COLUMNS] for seed in range(millions)), folder / "book.csv")
        for cards in (("app", "bureau"), THREE):
            seconds, memory = timed_process(*SCORECAL, "run", config(folder, csv, cards), repeats=2)
            first = found.setdefault(cards, seconds)
            print(
                f"{millions}M rows, {', '.join(cards)}: {seconds:.1f} s ({seconds / first:.1f}x), {memory:.2f} GB"
            )


def main():
    compileall.compile_dir(Path(sc.__file__).parent, quiet=1)  # As pip does on installing.
    if "--streaming" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            return time_streaming(Path(folder))
    print(f"--help: {timed_process(*SCORECAL, '--help', repeats=5)[0]:.2f} s")
    for rows in [int(float(size)) for size in sys.argv[1:]] or [1000, 50_000, 5_000_000]:
        with tempfile.TemporaryDirectory() as folder:
            time_size(Path(folder), rows)


if __name__ == "__main__":
    main()
