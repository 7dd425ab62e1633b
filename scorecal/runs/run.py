"""A run: read, analyse, and write one new folder."""

import platform
from collections.abc import Callable, Mapping
from datetime import date, datetime
from functools import partial
from importlib import import_module
from pathlib import Path

import scorecal
from scorecal.config.file import ConfigFile, ConfigLike, DataLike
from scorecal.config.model import Config
from scorecal.core.errors import ScorecalError
from scorecal.data.portfolio import Joined, Portfolio
from scorecal.io.atomic import json_bytes
from scorecal.report.report import write_report
from scorecal.results.extract import FileHash
from scorecal.results.history import Headline, PastRun
from scorecal.results.plain import plain
from scorecal.results.run import Results, RunFacts
from scorecal.review.analysis import METHODS_REVISION, analyse
from scorecal.runs.loading import load_inputs, write_beside
from scorecal.runs.result import Run
from scorecal.store.calibrations import to_bytes
from scorecal.store.destinations import check_destination, inputs_of, workbook_path
from scorecal.store.folder import (
    CONFIG_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    digest,
    new_name,
    now,
    whereabouts,
    write_folder,
)
from scorecal.store.history import past_of
from scorecal.store.in_force import Record, config_places, on_approved_scales
from scorecal.store.log import LOG
from scorecal.store.overrides import SPREAD, SPREAD_FILE, spread_of
from scorecal.store.results import RESULTS
from scorecal.store.schema import Json

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "openpyxl")


def run(
    config: ConfigLike,
    *,
    data: DataLike | None = None,
    out: str | Path | None = None,
    as_of: str | date | None = None,
    dry_run: bool = False,
    to: str | Path | None = None,
    set: Mapping[str, object] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Run[Results]:
    """Calibrate every card of a config, compare with what is approved, and write a new run folder.

    Args:
        config: A TOML file, or the same content as a dict.
        data: In place of the config's path: a path, a pattern, a list of paths, a pandas, Polars or Spark
            frame, or a DuckDB relation.
        out: The folder of runs and approvals. By default `[output] folder`, else reports/ beside the config.
        as_of: In place of the config's as_of.
        dry_run: Test what is in force and propose as usual, but record nothing. Such a run cannot be approved.
        to: A workbook for a dry run to write. Without it, a dry run writes no file.
        set: For a dry run, settings in place of the config's, such as `{"target.window_months": 24}`.
        progress: Called with the share of the data read, from 0 to 1.

    Returns:
        The run's folder, report, results and proposed calibrations. Nothing is in force until it is approved.

    Raises:
        ScorecalError: The config or the data need mending. Nothing is written.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.run("demo/scorecal.toml", out="fresh").results["cards"]["app"]["decision"]
        'initial'
    """
    if to is not None and not dry_run:
        raise ScorecalError("A run keeps its workbook in its own folder. Only a dry run takes  to  (--to).")
    if set and not dry_run:
        raise ScorecalError(
            "A recorded run takes its settings from the config alone. Use  set  (--set) with a dry run."
        )
    written = ConfigFile.read(config).with_settings(set or {})
    settings, home = written.resolve(as_of), written.out(out)
    check_destination(home / LOG)
    report = None if to is None else workbook_path(to, inputs_of(written, home))
    record = Record.read(home)
    approved = record.calibrations(record.own(written, out, record.log.latest))
    inputs = load_inputs(written, settings, data, report, progress)
    portfolio, look = inputs.portfolio, inputs.look
    analysis = analyse(portfolio, settings, approved)

    created = now()
    folder = home / new_name(created)
    files = {CONFIG_FILE: written.content} if written.content else {}
    for name, card in analysis.findings.cards.items():
        calibration, before = analysis.calibrations[name], approved.get(name)
        kept = before is not None and calibration is before.calibration
        files[card.calibration] = before.content if before and kept else to_bytes(calibration)
        if before:
            files[compared_with(card.calibration)] = before.content
    spreads = {name: spread_of(window) for name, window in analysis.windows.items()}
    files[SPREAD_FILE] = SPREAD.to_bytes({"cards": spreads})
    source = FileHash(written.name, digest(text), len(text)) if (text := written.content) else None
    hashes = {name: digest(files[card.calibration]) for name, card in analysis.findings.cards.items()}
    facts = facts_of("" if dry_run else folder.name, created, settings, source, hashes)
    time, found = created.isoformat(timespec="microseconds"), analysis.findings
    own = [
        PastRun(facts.name, time, found.as_of, name, "proposed", Headline.of(card))
        for name, card in found.cards.items()
    ]
    past = past_of(record.log, settings.cards, own)
    results = Results(
        **vars(analysis.findings), run=facts, config=settings, history=past, confirmed=inputs.confirmed
    )
    files[RESULTS_FILE] = RESULTS.to_bytes(plain(results))
    calibrations = {name: on_approved_scales(card) for name, card in analysis.approved().items()}
    if dry_run:
        if report:
            write_beside(report, partial(write_report, results, analysis.calibrations, look))
        return Run(None, report, calibrations, results, files[RESULTS_FILE])
    manifest = {
        "created": time,
        "summary": {"as_of": results.as_of, "cards": _headlines(results)},
        "data": [whereabouts(path, folder) for path in portfolio.paths],
        "config": config_places(written, home),
        "development": {name: _located(sample, folder) for name, sample in portfolio.development.items()},
        "joined": [_located(join, folder) for join in portfolio.joins],
    }
    write_folder(folder, files, partial(write_report, results, analysis.calibrations, look), manifest)
    record.log.renew_copy()
    return Run(folder, folder / REPORT_FILE, calibrations, results, files[RESULTS_FILE])


def _located(read: Portfolio | Joined, folder: Path) -> list[Json]:
    return [
        {"name": file["name"], "sha256": file["sha256"], "places": whereabouts(path, folder)}
        for path, file in zip(read.paths, read.fingerprints, strict=True)
    ]


def facts_of(
    name: str, created: datetime, config: Config, source: FileHash | None, calibrations: Mapping[str, str]
) -> RunFacts:
    versions = {"scorecal": scorecal.__version__, "python": platform.python_version()}
    return RunFacts(
        name=name,
        created=created.isoformat(timespec="seconds"),
        methods=METHODS_REVISION,
        versions=versions | {library: import_module(library).__version__ for library in _LIBRARIES},
        config_file=source,
        config_sha256=digest(json_bytes(plain(config))),
        calibrations=calibrations,
    )


def _headlines(results: Results) -> Json:
    return {name: plain(Headline.of(card)) for name, card in results.cards.items()}


def compared_with(calibration: str) -> str:
    """Where a run keeps its copy of the card's approved calibration, so that the folder stands alone."""
    return "approved/" + calibration.partition("/")[2]
