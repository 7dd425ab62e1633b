"""From lines of the log to calibrations. Every command learns here what is in force, and whose it is."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from scorecal.config.file import ConfigFile
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.core.scales import PointsScale
from scorecal.results.reference import ApprovalNote, Approved, ApprovedRecord, unobserved
from scorecal.store.calibrations import CALIBRATION
from scorecal.store.decisions import DECISION_FILE, DecisionFolder
from scorecal.store.folder import CONFIG_FILE, RunFolder, digest, whereabouts
from scorecal.store.log import LOG, Approval, Log
from scorecal.store.results import StoredDefinition

Source = RunFolder | DecisionFolder


def open_folder(path: str | Path | None) -> Source:
    """The folder of a run, an adoption or an override. None is that of a dry run."""
    if path is None:
        raise ScorecalError("A dry run is not recorded, so it has no folder. Run again without dry_run.")
    is_decision = (Path(path) / DECISION_FILE).is_file()
    return DecisionFolder(Path(path).resolve()) if is_decision else RunFolder.open(path)


def cards_of(source: Source) -> list[str]:
    return list(source.results.cards if isinstance(source, RunFolder) else source.manifest.cards)


def proposed(source: Source, card: str, approval: ApprovalNote | None = None) -> Approved:
    """A folder's calibration of one card, with what a later run needs to know about it."""
    stored = source.results.cards[card] if isinstance(source, RunFolder) else source.manifest.cards[card]
    content = source.content(stored.calibration)
    calibration = CALIBRATION.parse(content, source.path / stored.calibration).opened()
    if isinstance(source, RunFolder):
        return Approved(calibration, source.results.cards[card].as_record(digest(content), approval), content)
    decided = source.manifest.cards[card]
    reference = unobserved(calibration, decided.seen_until)
    record = ApprovedRecord(
        decided.definition.model_dump(), reference, digest(content), decided.margins, approval, decided.means
    )
    return Approved(calibration, record, content)


@dataclass(frozen=True)
class Record:
    """An output folder: its log, and the sealed folders that the log names."""

    log: Log
    _opened: dict[str, Source] = field(default_factory=dict)

    @classmethod
    def read(cls, out: Path) -> "Record":
        return cls(Log.read(out))

    def calibrations(self, approvals: Mapping[str, Approval]) -> dict[str, Approved]:
        return {card: self.approved(card, approval) for card, approval in approvals.items()}

    def approved(self, card: str, approval: Approval) -> Approved:
        note = ApprovalNote(approval.number, approval.by, approval.effective, approval.run)
        try:
            found = proposed(self._folder(approval.run, approval.seal), card, note)
            if approval.folder is None:
                return found
            folder = self._folder(approval.folder.name, approval.folder.seal)
            assert isinstance(folder, DecisionFolder)
            levelled, shares = proposed(folder, card, note), folder.manifest.cards[card].grade_shares or {}
        except ScorecalError as error:
            raise ScorecalError(f"{error} {self._way_out(card, approval)}") from error
        # A level that was chosen rests on no basis, and has no sampling error for a later test to allow for.
        reference = replace(
            found.reference,
            basis="",
            level_variance=0.0,
            centre=found.reference.centre
            + levelled.calibration.best_estimate().shift
            - found.calibration.best_estimate().shift,
            grade_shares=shares,
            population=None,
        )
        return replace(levelled, record=replace(levelled.record, reference=reference))

    def differences(self, source: Source) -> list[str]:
        """How the folder, and any override of it, differ from what the log says was decided on."""
        name, found = source.path.name, []
        for approval in self.log.entries:
            override = approval.folder
            seals = {approval.run: approval.seal} | ({override.name: override.seal} if override else {})
            if seals.get(name, source.seal) != source.seal:
                found.append("the run has changed since it was approved")
            elif override and approval.run == name:
                found += [
                    f"{override.name}: {each}"
                    for each in self._folder(override.name, override.seal).problems()
                ]
        return list(dict.fromkeys(found))

    def _folder(self, name: str, seal: str) -> Source:
        if name not in self._opened:
            path = self.log.out / name
            folder = DecisionFolder(path) if name.startswith(("adoption-", "override-")) else RunFolder(path)
            if not (folder.path / folder.manifest_file).is_file():
                raise ScorecalError(
                    f"{self.log.out / LOG} approves {name}, which is not in that folder, or has no "
                    f"{folder.manifest_file}. Put it back."
                )
            if folder.seal != seal:
                raise ScorecalError(
                    f"{folder.path} has changed since it was approved. Restore it from a copy."
                )
            self._opened[name] = folder
        return self._opened[name]

    def _way_out(self, card: str, approval: Approval) -> str:
        """A new run cannot help, since it too must read what is in force. An adoption need not."""
        for path in sorted(self.log.out.glob("[!.]*/*/*.json")):
            with suppress(OSError):
                if digest(path.read_bytes()) == approval.cards[card]:
                    return (
                        "If there is no copy, the approved calibration itself is still whole. Put it in force again:"
                        f'  scorecal adopt CONFIG --card "{card}" --calibration "{path}" --seen-until DATE --by NAME'
                    )
        return (
            f'If there is no copy, give "{card}" another calibration: approve an earlier run with --revert, '
            "or use scorecal adopt."
        )

    def own(
        self, written: ConfigFile, out: str | Path | None, approvals: Mapping[str, Approval]
    ) -> dict[str, Approval]:
        """Those of the approvals that are this config's. A card of its own name that is another's is a stop."""
        found = {}
        for card, approval in approvals.items():
            if (other := self._other_config(written, out, card)) is None:
                found[card] = approval
            elif card in written.card_names:
                raise ScorecalError(_not_yours(written, self.log.out, card, other))
        return found

    def _other_config(self, written: ConfigFile, out: str | Path | None, card: str) -> Path | None:
        """The config file for which the card was last approved, unless it is this one."""
        if written.content is None and (out is not None or "folder" in _output(written)):
            return None
        for approval in reversed([each for each in self.log.entries if card in each.cards]):
            with suppress(ScorecalError):
                source = self._folder(approval.run, approval.seal)
                if paths := _config_of(source, written):
                    present = [path for path in paths if path.exists()]
                    is_renamed = not present and digest(written.content or b"") == source.hashes.get(
                        CONFIG_FILE
                    )
                    return None if is_renamed or _identity(written) in paths else (present or paths)[0]
        return None


def config_places(written: ConfigFile, out: Path) -> list[str]:
    """What a new folder in `out` records of the config that it belongs to."""
    return whereabouts(path, out / "new") if (path := _identity(written)) else []


def _output(written: ConfigFile) -> dict[str, object]:
    output = written.table.get("output")
    return output if isinstance(output, dict) else {}


def _identity(written: ConfigFile) -> Path | None:
    """The config whose record this one keeps: itself, unless it says otherwise. A dict has no name."""
    name = _output(written).get("record_of") or (written.content and written.name)
    return (written.folder / str(name)).resolve() if name else None


def _config_of(source: Source, written: ConfigFile) -> list[Path]:
    if source.manifest.config is not None:
        paths = [(source.path / place).resolve() for place in source.manifest.config]
        # In a copy of the whole project, the original's config is no rival.
        return paths[:1] if paths and paths[0].parent == written.folder.resolve() else paths
    # Format 1 kept only the name of a config.
    assert isinstance(source, RunFolder)
    file = source.results.run.config_file
    return [(written.folder / file.name).resolve()] if file else []


def _not_yours(written: ConfigFile, out: Path, card: str, other: Path) -> str:
    name = Path(written.name).stem if written.content else card
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        other = Path(os.path.relpath(other, written.folder.resolve()))
    return (
        f'The card "{card}" in {out} was approved for {other}, and not for {written.name}. '
        "Add one line under [output]:\n"
        f'  folder = "reports-{name}"  if this is another portfolio, or\n'
        f'  record_of = "{other.as_posix()}"  if it is the same one, and the config was renamed, moved or copied.'
    )


def on_approved_scales(card: Approved) -> Calibration:
    """The calibration, on the scales of its approval. Its file may be older than those."""
    known = StoredDefinition.model_validate(card.record.definition)
    points = PointsScale(**known.points_scale.model_dump())
    return card.calibration.on_scales(
        points=points, grades=None if card.calibration.assigned else known.master_scale
    )
