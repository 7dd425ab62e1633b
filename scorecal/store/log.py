"""The log of approvals. A run proposes; only an entry here changes what is in force.

Each line holds its own hash and that of the line before it. A chain cannot show that its end is gone, so a
copy is kept beside the log. The copy is written second, and the log must always begin with it.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from scorecal.core.errors import ScorecalError
from scorecal.io.atomic import write_whole
from scorecal.results.history import PastOverride
from scorecal.results.reference import ApprovalNote
from scorecal.store.folder import MANIFEST_FILE, RunFolder, digest, keep_line_ends, now
from scorecal.store.schema import FileKind, Json, LaterFormatError, Schema

LOG, COPY = "approvals.jsonl", "approvals.copy"
_LOCK_SECONDS = 60
_USUAL: Json = {"overrides": {}, "revert": False, "folder": None}
_START_AFRESH = (
    "Without one, start a new output folder, and adopt there the calibration files that were in force."
)


class Sealed(Schema):
    name: str
    seal: str


class Approval(Schema):
    """A line of the log.

    `run` is the folder of a run or an adoption, and `seal` the hash of its manifest. `cards` has the hashes of
    the calibrations that are put in force or, with the action "keep", of those that stay. Those of the action
    "level" are in a `folder` of their own. `previous` is the hash of the line before, and `check` of this one.
    """

    number: int
    time: str
    action: Literal["approve", "adopt", "keep", "level"]
    by: str
    reference: str
    reason: str
    effective: str
    run: str
    cards: dict[str, str | None]
    overrides: dict[str, PastOverride]
    revert: bool
    seal: str
    folder: Sealed | None
    previous: str | None
    check: str | None


def _with_action(stored: Json) -> Json:
    # Format 1 stored whatever it was given as the reference, such as a number.
    reference = "" if stored["reference"] is None else str(stored["reference"])
    added: Json = {"action": "approve", "reason": "", "overrides": {}, "folder": None, "check": None}
    return stored | added | {"reference": reference, "revert": bool(stored["revert"])}


APPROVAL = FileKind("an approval", Approval, (_with_action,))


@dataclass(frozen=True)
class Log:
    """The approvals of the folder `out`, oldest first, as they stood on the day `today`."""

    out: Path
    entries: list[Approval]
    lines: list[bytes]
    today: date

    @classmethod
    def read(cls, out: Path) -> "Log":
        # In this order, an approval that is made meanwhile cannot look like a lost line.
        copy, lines = _lines(out / COPY), _lines(out / LOG)
        entries = _whole(lines)
        if len(entries) < len(lines) or lines[: len(copy)] != copy:
            raise ScorecalError(_damage(out, lines, len(entries), copy))
        log = cls(out, entries, lines, date.today())
        log._check_against_last_run()
        return log

    @property
    def latest(self) -> dict[str, Approval]:
        """The approval of each card's newest calibration, even if its day is still to come."""
        return self.effective_by(date.max.isoformat())

    @property
    def in_force(self) -> dict[str, Approval]:
        return self.effective_by(self.today.isoformat())

    def is_pending(self, approval: Approval) -> bool:
        return approval.effective > self.today.isoformat()

    def effective_by(self, day: str) -> dict[str, Approval]:
        changes = (a for a in self.entries if a.action != "keep" and a.effective <= day)
        return {card: approval for approval in changes for card in approval.cards}

    def append(self, entry: Mapping[str, Any]) -> Json:
        """Add a line, inside `locked`. The log is replaced whole, so that a crash cannot leave half a line."""
        approval = {
            "number": len(self.lines) + 1,
            "time": now().isoformat(timespec="microseconds"),
            **entry,
            **{key: entry.get(key, usual) for key, usual in _USUAL.items()},
            "previous": digest(self.lines[-1]) if self.lines else None,
        }
        stamped: Json = json.loads(_encoded(APPROVAL.stamped(approval | {"check": None})))
        stamped["check"] = _check_of(stamped)
        lines = [*self.lines, _encoded(stamped)]
        keep_line_ends(self.out)
        _write(self.out / LOG, lines)
        # The approval now stands, whatever becomes of the copy. The next run writes one that is missing.
        with suppress(ScorecalError):
            _write(self.out / COPY, lines)
        return stamped

    def renew_copy(self) -> None:
        """Bring the copy up to date after an interruption, or make the first one of an older log."""
        with suppress(ScorecalError):
            if _lines(self.out / COPY) == self.lines:
                return
            with locked(self.out) as log:
                _write(self.out / COPY, log.lines)

    def _check_against_last_run(self) -> None:
        """It remembers the approvals that it tested, should the copy be missing or as old as the log."""
        runs = sorted(path.parent for path in self.out.glob(f"run-*/{MANIFEST_FILE}"))
        logged = {(a.number, a.by, a.effective, a.run) for a in self.entries}
        # Names put runs in order only to the second.
        for run in (run for run in runs if run.name.rpartition("-")[0] == runs[-1].name.rpartition("-")[0]):
            for note in _tested_by(run):
                # A run that was copied alone into another folder says nothing about that folder's log.
                is_logged = (note.number, note.by, note.effective, note.run) in logged
                if (self.out / note.run).is_dir() and not is_logged:
                    raise ScorecalError(
                        f"{self.out / LOG} has been edited: it lacks approval {note.number} by {note.by}, "
                        f"effective {note.effective}, which {run.name} tested. Restore it from a backup. "
                        + _START_AFRESH
                    )


def _tested_by(run: Path) -> list[ApprovalNote]:
    try:
        cards = RunFolder(run).results.cards.values()
    except ScorecalError:
        return []
    return [note for card in cards if card.approved and (note := card.approved.approval)]


@contextmanager
def locked(out: Path) -> Iterator[Log]:
    """The log, which nobody else can add to until the block ends."""
    try:
        with FileLock(out / f".{LOG}.lock", timeout=_LOCK_SECONDS):
            yield Log.read(out)
    except Timeout as error:
        raise ScorecalError(
            f"Another approval in {out} has not finished after {_LOCK_SECONDS} s. Try again."
        ) from error
    except OSError as error:
        raise ScorecalError(f"The approval cannot be written to {out}: {error.strerror}.") from error


def _lines(path: Path) -> list[bytes]:
    try:
        return [line for line in path.read_bytes().splitlines() if line.strip()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise ScorecalError(f"{path} cannot be read: {error.strerror}.") from error


def _write(path: Path, lines: list[bytes]) -> None:
    write_whole(path, b"".join(line + b"\n" for line in lines))


def _encoded(stored: Json) -> bytes:
    return json.dumps(stored, ensure_ascii=False, allow_nan=False).encode(errors="replace")


def _check_of(stored: Json) -> str:
    return digest(_encoded(stored | {"check": None}))


def _whole(lines: list[bytes]) -> list[Approval]:
    """The approvals up to the first line that is not as it was written."""
    entries: list[Approval] = []
    for line, before in zip(lines, [None, *lines], strict=False):
        try:
            approval = APPROVAL.parse(line, f"Line {len(entries) + 1} of {LOG}")
        except LaterFormatError:
            raise
        except ScorecalError:
            break
        is_intact = approval.check is None or approval.check == _check_of(json.loads(line))
        if not is_intact or approval.previous != (before and digest(before)):
            break
        entries.append(approval)
    return entries


def _damage(out: Path, lines: list[bytes], whole: int, copy: list[bytes]) -> str:
    """Which of the two files is at fault, and the remedy."""
    if not copy or len(_whole(copy)) < len(copy):
        if whole == len(lines) >= len(copy):
            return (
                f"{out / COPY} is damaged, but {LOG} is whole. Delete {COPY}: the next run writes it again."
            )
        return (
            f"{out / LOG} has been edited or damaged at or before line {whole + 1}. Restore it from a backup. "
            + _START_AFRESH
        )
    same = next((n for n, (one, other) in enumerate(zip(lines, copy, strict=False)) if one != other), None)
    if same is None and len(lines) < len(copy):
        found = f"has lost approval {len(lines) + 1}" + (
            " and those after it" if len(copy) > len(lines) + 1 else ""
        )
    else:
        found = f"has been edited or damaged at line {(len(copy) if same is None else same) + 1}"
    return f"{out / LOG} {found}. {COPY}, beside it, is whole: copy that file over it."
