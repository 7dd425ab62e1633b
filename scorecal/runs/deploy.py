"""Using calibrations: scoring a file, and exporting them for other systems."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

from scorecal.config.file import ConfigFile, ConfigLike, DataLike, Tabular
from scorecal.config.model import rows_taken_before
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, ScorecalWarning
from scorecal.core.facts import Printed, Printout
from scorecal.core.rule import SqlDialect
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.exporting.card import Deployed, Deployment
from scorecal.exporting.files import FormatName, export_files
from scorecal.io.annotate import annotate, annotated_frame
from scorecal.io.source import Progress, open_source
from scorecal.runs.scoring import Scorer
from scorecal.runs.selection import Folder, Selection, selected, write_export
from scorecal.store.destinations import as_inputs, check_destination, inputs_of
from scorecal.store.in_force import on_approved_scales
from scorecal.store.results import StoredDefinition

Frame = TypeVar("Frame", bound=Tabular)


@dataclass(frozen=True, repr=False)
class Applied(Printed):
    """What `apply` returns.

    `flags` counts each card's flagged rows. `unapproved` are the config's cards that were not scored.

    `uncovered` counts the rows that lie in no card's `where`, and so have no PD. With `[portfolio] use`,
    `used` counts the rows that took each of its cards, and `uncovered` those that took none.
    """

    path: Path
    rows: int
    flags: dict[str, dict[str, int]]
    unapproved: list[str]
    uncovered: int
    used: dict[str, int]

    def _printout(self) -> Printout:
        facts = {
            name: ", ".join(f"{rows:,} {flag.replace('_', ' ')}" for flag, rows in sorted(flags.items()))
            for name, flags in self.flags.items()
        }
        facts["portfolio PD"] = ", ".join(f"{rows:,} rows by {name}" for name, rows in self.used.items())
        facts["no PD"] = f"{self.uncovered:,} rows belong to no card" if self.uncovered else ""
        facts["not scored, for want of a calibration"] = ", ".join(self.unapproved)
        return Printout(f"Wrote {self.rows:,} rows to {self.path}.", facts)


def deployment_of(selection: Selection) -> Deployment:
    """Columns and scales are those of the run that was approved, whatever the config says today."""
    cards = selection.cards
    deployed = [
        Deployed(
            name,
            (known := StoredDefinition.model_validate(card.record.definition)).score,
            known.where,
            card.calibration.overall().rule(),
            PointsScale(known.points_scale.anchor, known.points_scale.good_bad_odds, known.points_scale.pdo),
            MasterScale.of(known.master_scale),
            card.calibration.segmented_rule(),
            selection.origins[name],
        )
        for name, card in cards.items()
    ]
    uses = {tuple(StoredDefinition.model_validate(card.record.definition).use) for card in cards.values()} - {
        ()
    }
    if len(uses) > 1:
        raise ScorecalError(
            "The cards in force were approved with different lists in [portfolio] use, so they do not say "
            "which card an account takes. Approve one run with all of them."
        )
    deployment = Deployment(deployed, *uses)
    _check_rows(selection, deployment.use)
    return deployment


def _check_rows(selection: Selection, use: tuple[str, ...]) -> None:
    """Cards may be approved from different runs, but each must take the accounts that it was calibrated on."""
    definitions = [selection.cards[name].record.definition for name in use]
    taking = [{key: known.get(key) for key in ("score", "where", "special")} for known in definitions]
    for at, (name, known) in enumerate(zip(use, definitions, strict=True)):
        if rows_taken_before(name, known) != taking[:at]:
            raise ScorecalError(
                f'The card "{name}" was calibrated on other accounts than [portfolio] use would give it: it was '
                "approved with other cards before it, or none. Approve one run with all the cards in use."
            )


def in_force(config: ConfigLike, *, out: Folder = None) -> dict[str, Calibration]:
    """The approved calibrations that are effective today.

    Args:
        config: A TOML file, or the same content as a dict.
        out: The folder of runs and approvals, in place of the config's.

    Returns:
        The calibrations, by card.

    Raises:
        ScorecalError: None of the config's cards has one, or the record is damaged.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.in_force("demo/scorecal.toml")["app"].higher_is
        'safer'
    """
    cards = selected(ConfigFile.read(config), out, None).cards
    return {name: on_approved_scales(card) for name, card in cards.items()}


@overload
def apply(
    config: ConfigLike,
    data: DataLike,
    *,
    to: str | Path,
    out: Folder = None,
    run: Folder = None,
    progress: Progress | None = None,
) -> Applied: ...
@overload
def apply(
    config: ConfigLike,
    data: Frame,
    *,
    out: Folder = None,
    run: Folder = None,
    progress: Progress | None = None,
) -> Frame: ...
def apply(
    config: ConfigLike,
    data: DataLike,
    *,
    to: str | Path | None = None,
    out: Folder = None,
    run: Folder = None,
    progress: Progress | None = None,
) -> Any:
    """Add each card's PD, grade, aligned points and flag to a copy of `data`.

    Args:
        config: A TOML file, or the same content as a dict.
        data: A file, a pattern, a list of files or a frame.
        to: The file to write: CSV, TSV, Parquet or Excel, by its suffix. A frame needs none.
        out: The folder of runs and approvals, in place of the config's.
        run: A run folder whose calibrations to use, approved or not, in place of those in force.
        progress: Called with the share of the data read, from 0 to 1.

    Returns:
        With `to`, the `path` and its number of `rows`, with counts of the rows that were flagged or not scored.
        Without it, the scored frame, of the kind that was given.

    Raises:
        ScorecalError: Nothing is in force, a score cannot be read, a card's scores are all blank, or `to` is
            part of the record or a file that runs read. Nothing is written.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.apply("demo/scorecal.toml", "demo/loans.csv", to="scored.csv").uncovered
        0
    """
    written = ConfigFile.read(config)
    selection = selected(written, out, run)
    deployment = deployment_of(selection)
    scorer, width = Scorer(deployment), len(deployment.endings())
    source = open_source(data, written.read_options())
    if to is None:
        if source.frame is None:
            raise ScorecalError(
                'Name the file to write:  to="scored.csv". Only a frame comes back as a frame.'
            )
        scored = annotated_frame(data, source, scorer.fields, scorer.columns, progress)
        scorer.check()
        for message in scorer.warnings():
            warnings.warn(message, ScorecalWarning, stacklevel=2)
        return scored
    check_destination(Path(to), [*as_inputs(source.files), *inputs_of(written, selection.record.log.out)])
    rows = annotate(
        source, scorer.fields, scorer.columns, Path(to), progress, width=width, check=scorer.check
    )
    skipped = [
        f"{name}: notes and headings were not copied ({len(lines):,} in all, the first in row {lines[0]})."
        for name, lines in source.notes.items()
    ]
    for message in [*scorer.warnings(), *skipped]:
        warnings.warn(message, ScorecalWarning, stacklevel=2)
    unapproved = [name for name in written.card_names if name not in scorer.flags]
    return Applied(Path(to), rows, scorer.flags, unapproved, scorer.uncovered, scorer.used)


def export(
    config: ConfigLike,
    format: FormatName | SqlDialect,
    *,
    dialect: SqlDialect = "ansi",
    to: Folder = None,
    out: Folder = None,
    run: Folder = None,
) -> list[Path]:
    """Write the calibrations for another system, with test cases.

    Args:
        config: A TOML file, or the same content as a dict.
        format: "lookup", "sql", "sas", "pmml", or the name of a SQL dialect.
        dialect: The dialect of "sql".
        to: The folder to write into; by default export/ beside the runs, or export-RUN/ for a run that is not
            in force.
        out: The folder of runs and approvals, in place of the config's.
        run: A run folder whose calibrations to use, approved or not, in place of those in force.

    Returns:
        The files that were written.

    Raises:
        ScorecalError: Nothing is in force, the target cannot hold a name, or a run that is not in force would
            replace an approved export.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> [path.name for path in sc.export("demo/scorecal.toml", "sql", dialect="duckdb")]
        ['scorecal-duckdb.sql', 'test-cases.csv']
    """
    written = ConfigFile.read(config)
    selection = selected(written, out, run)
    return write_export(
        written, selection, export_files(deployment_of(selection), format, dialect=dialect), to
    )
