"""The command line. Commands import what they need late, so that --help is quick."""

import atexit
import gc
import io
import os
import signal
import sys
import tomllib
import warnings
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import scorecal as sc

USER_ERROR, FOUND = 2, 3

app = typer.Typer(
    help="Calibrate credit-risk scorecards to one PD scale, with an Excel validation report.",
    epilog="To start, try  scorecal demo,  or  scorecal init FILE  on your own data.\n\n"
    "The exit code is 0 on success, 1 for a fault in scorecal, 2 for an error that you can mend, "
    "and 3 if --fail-on is reached or verify finds a difference.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class Decision(StrEnum):
    keep = "keep"
    watch = "watch"
    shift = "shift"
    refit = "refit"
    redevelop = "redevelop"
    initial = "initial"
    insufficient = "insufficient"

    def is_reached_by(self, decision: str) -> bool:
        """The first five are in order of gravity; the other two count only when named."""
        graded = list(Decision)[:5]
        return decision == self or (self in graded and decision in graded[graded.index(self) :])


class Colour(StrEnum):
    amber = "amber"
    red = "red"


ConfigPath = Annotated[Path, typer.Argument(metavar="CONFIG", help="The TOML config.")]
RunPath = Annotated[Path, typer.Argument(metavar="RUN_FOLDER", help="A folder written by run.")]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The folder of runs and approvals, in place of the config's."),
]
Data = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="A data file or pattern, in place of the config's. May be repeated."),
]
By = Annotated[
    str, typer.Option(metavar="NAME", help="Who decides. This records a name; it is not authentication.")
]
Reference = Annotated[str, typer.Option(help="A reference for the record, such as a committee's minute.")]
Effective = Annotated[
    str | None, typer.Option(metavar="DATE", help="The first day in force. By default, today.")
]
AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="The last day that the outcomes cover.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON, and nothing else.")]
NamedRun = Annotated[
    Path | None, typer.Option(metavar="RUN_FOLDER", help="Use this run's calibrations, not those in force.")
]


def _version(wanted: bool) -> None:
    if wanted:
        print(f"scorecal {sc.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("scorecal-demo"),
) -> None:
    """Try scorecal on synthetic loans. It needs no files."""
    from scorecal.terminal import show_run

    first, later = sc.demo(out)
    print(f"A first calibration of synthetic loans, as of {first.typed.as_of}, was approved: {first.report}")
    print(f"A year later, as of {later.typed.as_of}:\n")
    show_run(later.typed)
    print(f"\nReport: {later.report}")


@app.command()
def init(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A data file or pattern.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="The config to write.")] = Path("scorecal.toml"),
    encoding: Annotated[str, typer.Option(help="The text encoding.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    separator: Annotated[str | None, typer.Option(help='The character between fields, or "tab".')] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="The columns' names, if the file has no header.")
    ] = None,
    date_format: Annotated[
        str | None, typer.Option(help='"excel", "sas" or a pattern such as %y%m%d.')
    ] = None,
) -> None:
    """Draft a config from a data file. It never overwrites one."""
    from scorecal.io.reader import ReadOptions, SettingError

    names = tuple(name.strip() for name in columns.split(",")) if columns else None
    options = ReadOptions(encoding, sheet, separator=separator, columns=names, date_format=date_format)
    try:
        starter = sc.init(data, to=to, options=options)
    except SettingError as error:
        raise sc.ScorecalError(error.as_option()) from None
    print(starter)


@app.command()
def run(
    config: ConfigPath,
    data: Data = None,
    out: Out = None,
    as_of: AsOf = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Record nothing. Such a run cannot be approved.")
    ] = False,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A workbook for a dry run to write.")
    ] = None,
    set: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="For a dry run, a setting in place of the config's. May be repeated.",
        ),
    ] = None,
    json: Json = False,
    fail_on: Annotated[
        list[Decision] | None,
        typer.Option(
            case_sensitive=False, help="Exit with 3 at this decision or a worse one. May be repeated."
        ),
    ] = None,
) -> None:
    """Test the PDs in force, propose calibrations and write the report."""
    from scorecal.terminal import progress_bar, show_run

    with progress_bar() as progress:
        done = sc.run(
            config,
            data=data or None,
            out=out,
            as_of=as_of,
            dry_run=dry_run,
            to=to,
            set=dict(map(_setting, set or [])),
            progress=progress,
        )
    if json:
        sys.stdout.buffer.write(done.content)
    else:
        show_run(done.typed)
        if dry_run:
            print("\nThis was a dry run. Nothing is recorded, and it cannot be approved.")
        if done.report:
            print(f"\nReport: {done.report}")
    if any(
        limit.is_reached_by(card.decision) for limit in fail_on or [] for card in done.typed.cards.values()
    ):
        raise typer.Exit(FOUND)


def _setting(pair: str) -> tuple[str, object]:
    """A value is read as TOML or, failing that, as text. An empty one removes the setting."""
    key, equals, value = (part.strip() for part in pair.partition("="))
    if not equals:
        raise sc.ScorecalError("Write each --set as a key and its value, such as target.window_months=24.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value or None


@app.command()
def monitor(
    config: ConfigPath,
    data: Data = None,
    out: Out = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Look at the data as they stood on this day.")
    ] = None,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The pack to write.")] = Path("monitoring.xlsx"),
    json: Json = False,
    fail_on: Annotated[
        Colour | None,
        typer.Option(case_sensitive=False, help="Exit with 3 at a light of this colour or a worse one."),
    ] = None,
) -> None:
    """Test what is in force on the latest month, and write the monthly pack.

    It needs no outcomes, proposes nothing and leaves the record as it is.
    """
    from scorecal.terminal import progress_bar, show_pack

    with progress_bar() as progress:
        done = sc.monitor(config, data=data or None, out=out, as_of=as_of, to=to, progress=progress)
    if json:
        sys.stdout.buffer.write(done.content)
    else:
        show_pack(done.typed)
        print(f"\nReport: {done.report}")
    colours = {light.status for card in done.typed.cards.values() for light in card.lights.values()}
    if fail_on and colours & {fail_on.value, "red"}:
        raise typer.Exit(FOUND)


@app.command()
def approve(
    run_folder: RunPath,
    by: By,
    card: Annotated[list[str] | None, typer.Option(help="Decide on this card only. May be repeated.")] = None,
    reference: Reference = "",
    effective: Effective = None,
    revert: Annotated[bool, typer.Option("--revert", help="Go back to an earlier run or adoption.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Decline the proposal. What is in force stays.")
    ] = False,
    level: Annotated[
        float | None,
        typer.Option(metavar="PD", help="Approve the proposed curve at this mean PD, such as 0.038."),
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Accept a --level over three times the proposal, or under a third."),
    ] = False,
    reason: Annotated[
        str, typer.Option(help="Why. Needed with --keep or --level, and to approve a redevelop.")
    ] = "",
) -> None:
    """Put a run's proposal in force, decline it or change its level."""
    from scorecal.terminal import show_entry

    show_entry(
        sc.approve(
            run_folder,
            by=by,
            card=card,
            reference=reference,
            effective=effective,
            revert=revert,
            keep=keep,
            level=level,
            force=force,
            reason=reason,
        )
    )


@app.command()
def adopt(
    config: ConfigPath,
    by: By,
    card: Annotated[str | None, typer.Option(help="The card, if the config has several.")] = None,
    seen_until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="A day in the last cohort that it was built or checked on."),
    ] = None,
    intercept: Annotated[float | None, typer.Option(help="The log-odds of default at a score of 0.")] = None,
    slope: Annotated[float | None, typer.Option(help="The change in the log-odds for each point.")] = None,
    lookup: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV or Excel table of PDs by score, band or grade.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of that workbook.")] = None,
    calibration: Annotated[Path | None, typer.Option(metavar="FILE", help="A saved calibration.")] = None,
    promised: Annotated[
        bool, typer.Option("--promised", help="Adopt the PDs that the card's points or kind promise.")
    ] = False,
    with_margins: Annotated[
        bool | None,
        typer.Option(
            "--with-margins/--without-margins", help="Whether the PDs already hold the config's margins."
        ),
    ] = None,
    special: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE=PD", help="A special code's PD, such as missing=0.08. May be repeated."),
    ] = None,
    reference: Reference = "",
    reason: Annotated[str, typer.Option(help="A note for the record.")] = "",
    effective: Effective = None,
    out: Out = None,
) -> None:
    """Record the PDs already in production, so that runs test them."""
    from scorecal.terminal import show_entry

    try:
        pds = {code: float(pd) for code, pd in (pair.rsplit("=", 1) for pair in special or [])}
    except ValueError:
        raise sc.ScorecalError("Write each --special as a code and its PD, such as missing=0.08.") from None
    show_entry(
        sc.adopt(
            config,
            by=by,
            card=card,
            seen_until=seen_until,
            intercept=intercept,
            slope=slope,
            lookup=lookup,
            sheet=sheet,
            calibration=calibration,
            promised=promised,
            with_margins=with_margins,
            special=pds,
            reference=reference,
            reason=reason,
            effective=effective,
            out=out,
        )
    )


@app.command()
def replay(
    config: ConfigPath,
    data: Data = None,
    every_months: Annotated[int, typer.Option(metavar="N", help="The months between steps.")] = 3,
    start: Annotated[
        str | None, typer.Option("--from", metavar="DATE", help="The date of the first step.")
    ] = None,
    as_of: AsOf = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The workbook. By default, NAME-replay.xlsx beside the config."),
    ] = None,
) -> None:
    """Show how the config would have done on the data's own history.

    Each quarter's PDs are scored on the loans that came next. The record is neither read nor changed.
    """
    from scorecal.terminal import progress_bar, show_replay

    to = to or config.with_name(f"{config.stem}-replay.xlsx")
    with progress_bar() as progress:
        done = sc.replay(
            config, data or None, every_months, start=start, as_of=as_of, to=to, progress=progress
        )
    show_replay(done.typed)
    print(f"\nReport: {done.report}")


@app.command()
def verify(run_folder: RunPath, data: Data = None) -> None:
    """Check that a run is unchanged, and recompute it from its data."""
    from scorecal.terminal import progress_bar

    with progress_bar() as progress:
        found = sc.verify(run_folder, data=data or None, progress=progress)
    print(found)
    if not found.ok:
        raise typer.Exit(FOUND)


@app.command()
def history(config: ConfigPath, out: Out = None) -> None:
    """List the runs, approvals and open findings."""
    from scorecal.terminal import show_history

    show_history(sc.history(config, out=out))


@app.command()
def apply(
    config: ConfigPath,
    data: Annotated[str, typer.Argument(metavar="DATA", help="The file or pattern to score.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="The file to write: CSV, TSV, Parquet or Excel.")],
    out: Out = None,
    run: NamedRun = None,
) -> None:
    """Add a PD, grade, aligned points and flag to each row of a file."""
    from scorecal.terminal import progress_bar

    with progress_bar() as progress, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", sc.ScorecalWarning)
        done = sc.apply(config, data, to=to, out=out, run=run, progress=progress)
    print(done)
    for warning in caught:
        print(f"Warning: {warning.message}", file=sys.stderr)


@app.command()
def export(
    config: ConfigPath,
    format: Annotated[
        str, typer.Option("--format", help="lookup, sql, sas, pmml, or the name of a SQL dialect.")
    ],
    dialect: Annotated[
        str,
        typer.Option(
            help="ansi, bigquery, duckdb, hive, mysql, oracle, postgresql, snowflake, spark, sqlite or sqlserver."
        ),
    ] = "ansi",
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write. By default, export/ beside the runs.")
    ] = None,
    out: Out = None,
    run: NamedRun = None,
) -> None:
    """Write the calibrations as SQL, SAS, PMML or lookup tables.

    Test cases come with them, for you to run on the target system.
    """
    print(
        *(
            f"Wrote {path}"
            for path in sc.export(
                config, cast(Any, format), dialect=cast(Any, dialect), to=to, out=out, run=run
            )
        ),
        sep="\n",
    )


def main() -> None:
    # No matrix here is large enough for threads to help, and idle ones spin on the cores that read the data.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A command is short-lived, and collecting garbage among its imports would take a fifth of a small run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would redirect output in a local code page. A console that cannot show a name must not fail a run.
            is_chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="replace")
    # A scheduler ends a job with this signal. As an exit, it removes what was half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        # On Windows, the files of a pattern would each become an argument of their own.
        app(prog_name="scorecal", windows_expand_args=False)
    except (sc.ScorecalError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(USER_ERROR)
