"""Which calibrations `in_force`, `apply` and `export` use, and where they may write."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scorecal.config.file import ConfigFile
from scorecal.core.errors import ScorecalError
from scorecal.io.atomic import file_stems, make_folder, write_together
from scorecal.results.reference import Approved
from scorecal.store.destinations import check_destination, inputs_of
from scorecal.store.in_force import Record, cards_of, open_folder, proposed
from scorecal.store.log import Approval

Folder = str | Path | None

_UNAPPROVED, _NOT_IN_FORCE = "NOT APPROVED", "NOT IN FORCE"
_TEST_CASES = "test-cases.csv"


@dataclass(frozen=True)
class Selection:
    """By card, the calibrations and where each comes from. `home` is the folder for their export."""

    cards: dict[str, Approved]
    origins: dict[str, str]
    record: Record
    home: Path
    is_in_force: bool
    withdrawn: list[str]


def selected(written: ConfigFile, out: Folder, run: Folder) -> Selection:
    """What is in force for the config's cards or, with `run`, what that folder proposes."""
    if run is not None:
        if out is not None:
            raise ScorecalError("Give either the output folder, for what is in force, or one run. Not both.")
        return _of_run(run)
    record = Record.read(written.out(out))
    log = record.log
    own = record.own(written, out, log.in_force)
    approvals = {name: own[name] for name in written.card_names if name in own}
    if not approvals:
        days = [a.effective for name, a in log.latest.items() if name in written.card_names]
        remedy = f"The first takes effect on {min(days)}" if days else "Approve a run, or adopt a calibration"
        raise ScorecalError(
            f"None of this config's cards has a calibration in force in {log.out}. {remedy}; or name a run with --run."
        )
    origins = {name: _origin(name, approval) for name, approval in approvals.items()}
    # Configs that share a folder, with cards of other names, must not share an export.
    home = log.out / ("export" if len(own) == len(log.in_force) else f"export-{Path(written.name).stem}")
    withdrawn = [name for name in own if name not in approvals]
    return Selection(record.calibrations(approvals), origins, record, home, True, withdrawn)


def _of_run(run: str | Path) -> Selection:
    source = open_folder(run)
    record = Record.read(source.path.parent)
    cards = {name: proposed(source, name) for name in cards_of(source)}
    origins, is_in_force = {}, True
    for name, card in cards.items():
        approvals = [
            a
            for a in record.log.entries
            if a.action != "keep"
            and source.seal in (a.seal, a.folder and a.folder.seal)
            and a.cards.get(name) == card.record.sha256
        ]
        stands = record.log.in_force.get(name) in approvals
        is_in_force &= stands
        if not approvals:
            origins[name] = f"{source.path.name}, {_UNAPPROVED}"
        else:
            origins[name] = _origin(name, approvals[-1]) + (
                f", {_NOT_IN_FORCE} when exported" if not stands else ""
            )
    is_all = is_in_force and cards.keys() == record.log.in_force.keys()
    home = source.path.parent / ("export" if is_all else f"export-{source.path.name}")
    return Selection(cards, origins, record, home, is_in_force, [])


def _origin(card: str, approval: Approval) -> str:
    level = f" at a mean PD of {approval.overrides[card].decided}" if approval.action == "level" else ""
    return (
        f"{approval.run}{level}, approval {approval.number} by {approval.by}, effective {approval.effective}"
    )


def write_export(
    written: ConfigFile, selection: Selection, files: Mapping[str, bytes], to: Folder
) -> list[Path]:
    """What is not in force never replaces an export of what is, and a withdrawn card's table does not stay."""
    folder = selection.home if to is None else Path(to)
    inputs = list(inputs_of(written, selection.record.log.out))
    for name in files:
        check_destination(folder / name, inputs)
    if not selection.is_in_force and (cases := folder / _TEST_CASES).is_file() and folder != selection.home:
        content = cases.read_bytes()
        if not any(mark.encode() in content for mark in (_UNAPPROVED, _NOT_IN_FORCE)):
            raise ScorecalError(
                f"{folder} holds an export of approved calibrations, and this run is not in force. "
                "Export it to another folder."
            )
    make_folder(folder)
    withdrawn = file_stems([*selection.cards, *selection.withdrawn])[len(selection.cards) :]
    write_together(folder, files, [f"lookup-{stem}.csv" for stem in withdrawn])
    return [folder / name for name in files]
