"""A committee's decision on a run: to approve it, to decline it, or to approve its shape at another level."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from numbers import Real
from pathlib import Path

from scorecal.config.file import day_of
from scorecal.core.arguments import share
from scorecal.core.errors import ScorecalError, listing, suggestion, warn
from scorecal.core.labels import label_text
from scorecal.core.outcomes import as_list
from scorecal.results.plain import plain
from scorecal.store.decisions import write_decision
from scorecal.store.folder import RunFolder
from scorecal.store.in_force import Record, Source, cards_of, open_folder, proposed
from scorecal.store.log import Approval, Log, locked
from scorecal.store.overrides import at_level
from scorecal.store.schema import Json

# An effective date further from today than this is more likely a slip in the year.
_YEAR = timedelta(days=366)
# A decided level that is this many times the proposed one, or as far below, is more likely a slip of the decimal point.
_FAR_LEVEL = 3


@dataclass(frozen=True)
class Signature:
    """Who decided, on what paper, why, and from when. `effective` is None for today."""

    by: str
    reference: str
    reason: str
    effective: date | None

    @classmethod
    def of(cls, by: object, reference: object, reason: object, effective: str | date | None) -> "Signature":
        if not (name := _text(by, "by")):
            raise ScorecalError("Say who approves:  --by NAME.")
        day = None if effective is None else day_of(effective, "effective")
        return cls(name, _text(reference, "reference"), _text(reason, "reason"), day)

    def entry(self, log: Log, since: str | None, what: str) -> Json:
        """Its part of a line of the log. A calibration cannot take effect before the day `since`."""
        day = self.effective or log.today
        earliest = since or (log.today - _YEAR).isoformat()
        if day > log.today + _YEAR:
            raise ScorecalError(f"The effective date {day} is more than a year ahead. Check the year.")
        if day != log.today and day.isoformat() < earliest:
            limit = f"before {since}, {what}" if since else "more than a year ago"
            raise ScorecalError(f"The effective date {day} is {limit}. Check the year.")
        return {
            "by": self.by,
            "reference": self.reference,
            "reason": self.reason,
            "effective": day.isoformat(),
        }


def _text(given: object, name: str) -> str:
    """The number of a minute is as good as its name."""
    if isinstance(given, bool) or not isinstance(given, str | Real | None):
        raise ScorecalError(f"{name} is {given!r}, but it should be text.")
    return given.strip() if isinstance(given, str) else label_text(given)


def approve(
    run_folder: str | Path | None,
    *,
    by: str,
    card: str | Iterable[str] | None = None,
    reference: str | int | None = "",
    effective: str | date | None = None,
    revert: bool = False,
    keep: bool = False,
    level: float | None = None,
    force: bool = False,
    reason: str | None = "",
) -> Json:
    """Record a decision on a run. By default it puts the run's calibrations in force. The run is never changed.

    Args:
        run_folder: A folder written by `run` or, with `revert`, by `adopt`.
        by: Who approves. This records a name; it is not authentication.
        card: One card or several; by default all that have not been decided on.
        reference: Such as the minute of a committee.
        effective: The first day in force, from the run's as-of date to a year ahead; by default today.
        revert: Go back to what was approved of this folder before.
        keep: Decline the proposal, so that what is in force stays as it is.
        level: Approve one card's shape at this mean PD, before margins and floor, this once.
        force: Accept a `level` that is over three times the proposed mean PD, or under a third of it.
        reason: Why. `keep`, `level` and the approval of a `redevelop` need one.

    Returns:
        The entry that was added to the log.

    Raises:
        ScorecalError: The run's files have changed, it was compared with a calibration since replaced, or a
            reason is missing. Nothing is written.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.approve(later.folder, by="Model committee", card="bureau")["number"]
        2
        >>> entry = sc.approve(later.folder, by="Model committee", card="app", level=0.038, reason="Policy")
        >>> entry["overrides"]["app"]["decided"]
        0.038
    """
    signature = Signature.of(by, reference, reason, effective)
    if bool(revert) + bool(keep) + (level is not None) > 1:
        raise ScorecalError("Give only one of --keep, --level and --revert.")
    if (keep or level is not None) and not signature.reason:
        raise ScorecalError('An override needs its reason:  --reason "...".')
    source = open_folder(run_folder)
    cards, named = cards_of(source), list(dict.fromkeys(as_list(card)))
    for name in named:
        if name not in cards:
            raise ScorecalError(f'The run has no card "{name}".{suggestion(str(name), cards)}')
    with locked(source.path.parent) as log:
        if revert:
            return log.append(_reverted(log, source, named, signature))
        if not isinstance(source, RunFolder):
            raise ScorecalError(
                f"{source.path.name} is not a run. To go back to it, approve it with --revert."
            )
        if problems := source.problems():
            raise ScorecalError(
                f"{source.path} cannot be approved: {'; '.join(problems)}. Run again, and approve that run."
            )
        entry = _entry(log, source, signature)
        if level is not None:
            return log.append(entry | _levelled(log, source, named or cards, share(level, "level"), force))
        waiting = _waiting(log, source, named, keep, signature)
        return log.append(
            entry | (_declined(log, source, waiting) if keep else _accepted(log, source, waiting, signature))
        )


def _entry(log: Log, source: Source, signature: Signature) -> Json:
    since = source.manifest.summary.as_of if isinstance(source, RunFolder) else None
    entry = {"action": "approve"} | signature.entry(log, since, "the run's as-of date")
    return entry | {"run": source.path.name, "seal": source.seal}


def _decisions(log: Log, source: Source) -> dict[str, Approval]:
    """The last decision on each of the folder's cards."""
    return {card: a for a in log.entries if a.seal == source.seal for card in a.cards}


def _is_current(log: Log, source: Source, card: str) -> bool:
    return card in log.latest and log.latest[card].seal == source.seal


def _waiting(log: Log, run: RunFolder, named: list[str], keep: bool, signature: Signature) -> list[str]:
    """The cards to decide on. Deciding on the rest of a run, after some of its cards, need not name them."""
    names, decided = named or cards_of(run), _decisions(log, run)
    declined = [name for name in names if name in decided and decided[name].action == "keep"]
    # An approval whose day is still to come may be given again, with another date.
    redated = [
        name
        for name in names
        if _is_current(log, run, name) and decided[name].action == "approve" and log.is_pending(decided[name])
    ]
    waiting = [
        name
        for name in names
        if (name in redated and signature.effective and not keep)
        or not (_is_current(log, run, name) or (name in declined and (keep or not named)))
    ]
    if waiting:
        return waiting
    if declined:
        remedy = "" if keep else " To approve it after all, name each card with --card."
        raise ScorecalError(f"{run.path.name} has already been declined for {listing(declined)}.{remedy}")
    remedy = (
        " To change the day on which it takes effect, give --effective." if bool(redated) and not keep else ""
    )
    if not keep and any(decided[name].action == "level" and log.is_pending(decided[name]) for name in names):
        remedy = " To change the day on which its level takes effect, give --revert with --effective."
    raise ScorecalError(f"{run.path.name} is already approved for {listing(names)}.{remedy}")


def _keeps(run: RunFolder, card: str) -> bool:
    """Whether the run proposes no change to what it tested."""
    found = run.results.cards[card]
    if found.approved is None:
        return False
    is_quiet = (
        found.decision in ("keep", "watch", "insufficient")
        and found.definition.model_dump() == found.approved.definition
    )
    return is_quiet or found.approved.sha256 == run.hashes[found.calibration]


def _accepted(log: Log, run: RunFolder, names: list[str], signature: Signature) -> Json:
    cards = run.results.cards
    hashes = {name: run.hashes[cards[name].calibration] for name in names}
    for name in names:
        _check_in_force(log, run, name)
        if cards[name].decision == "redevelop" and not signature.reason:
            raise ScorecalError(
                f'The run found that "{name}" should be redeveloped, so its proposal is only a stopgap. '
                'Say why it is approved:  --reason "...".'
            )
        last = log.latest.get(name)
        if last and log.is_pending(last) and _keeps(run, name) and not signature.effective:
            raise ScorecalError(
                f'The run keeps the calibration of "{name}" that approval {last.number} puts in force on '
                f"{last.effective}. Give that day, or another, with --effective."
            )
    return {"cards": hashes}


def _declined(log: Log, run: RunFolder, names: list[str]) -> Json:
    staying = {name: log.latest[name].cards[name] if name in log.latest else None for name in names}
    if not any(staying.values()):
        raise ScorecalError(
            f"Nothing is approved for {listing(names)}, so there is nothing to keep. "
            "scorecal adopt puts the calibration that is in production in force."
        )
    overrides = {}
    for name in names:
        _check_in_force(log, run, name)
        figures = run.manifest.summary.cards[name]
        if not _keeps(run, name):
            overrides[name] = {"recommended": figures.mean_pd, "decided": figures.approved_mean_pd}
    return {"action": "keep", "cards": staying, "overrides": overrides}


def _levelled(log: Log, run: RunFolder, names: list[str], level: float, force: bool) -> Json:
    if len(names) > 1:
        raise ScorecalError(f"A level is that of one card. Name one of {listing(names)} with --card.")
    [name] = names
    _check_in_force(log, run, name)
    proposal, recommended = proposed(run, name), run.manifest.summary.cards[name].mean_pd
    if not (force or 1 / _FAR_LEVEL <= level / recommended <= _FAR_LEVEL):
        raise ScorecalError(
            f"A level of {level:g} is a mean PD of {level:.2%}, where the run proposes {recommended:.2%}. Check the "
            "decimal point. If that level is meant, add --force."
        )
    moved = at_level(run, name, proposal, level)
    if proposal.calibration.assigned and proposal.record.definition["assign"] == "table":
        warn(
            f"A level only moves accounts between fixed grades. The mean final PD is {moved.means.final:.2%}."
        )
    facts = {
        "definition": proposal.record.definition,
        "margins": plain(moved.margins),
        "grade_shares": moved.grade_shares,
        "means": plain(moved.means),
    }
    folder = write_decision(log.out, "override", name, moved.calibration, facts, {}, [])
    return {
        "action": "level",
        "cards": {name: folder.hashes[folder.manifest.cards[name].calibration]},
        "overrides": {name: {"recommended": recommended, "decided": level}},
        "folder": {"name": folder.path.name, "seal": folder.seal},
    }


def _reverted(log: Log, source: Source, named: list[str], signature: Signature) -> Json:
    """The earlier approval once more, with its override if it had one."""
    name = source.path.name
    before = {
        card: a
        for a in log.entries
        if a.action != "keep" and source.seal in (a.seal, a.folder and a.folder.seal)
        for card in a.cards
    }
    if never := [card for card in named or cards_of(source) if card not in before and (named or not before)]:
        raise ScorecalError(
            f"{name} was never approved for {listing(never)}, so there is nothing to go back to."
        )
    waiting = {
        card: before[card]
        for card in named or before
        if log.latest[card] is not before[card] or (log.is_pending(before[card]) and signature.effective)
    }
    if not waiting:
        raise ScorecalError(f"{name} is already approved for {listing(named or before)}.")
    if len(waiting) > 1 and any(approval.folder for approval in waiting.values()):
        raise ScorecalError(
            f"{name} was approved with an override. Go back one card at a time, with --card: {listing(waiting)}."
        )
    Record(log).calibrations(waiting)  # Nothing that cannot be read is put in force.
    first = next(iter(waiting.values()))
    same = first.model_dump(include={"action", "run", "overrides", "seal", "folder"})
    hashes = {card: approval.cards[card] for card, approval in waiting.items()}
    entry = _entry(log, source, signature) | same | {"cards": hashes, "revert": True}
    # An override is never without its reason.
    return entry | {"reason": signature.reason or (first.reason if first.action == "level" else "")}


def _check_in_force(log: Log, run: RunFolder, card: str) -> None:
    """A run can be decided on while what it was compared with stands, or while it stands itself."""
    if _is_current(log, run, card):
        return
    approved_before = any(a.seal == run.seal and a.action != "keep" and card in a.cards for a in log.entries)
    current, compared = log.latest.get(card), run.results.cards[card].approved
    if approved_before or (current and current.cards[card]) != (compared and compared.sha256):
        state = (
            f"the one approved is now that of {current.run}" if current else "this folder has none in force"
        )
        remedy = (
            "To go back to it, approve it with --revert."
            if approved_before
            else "Run again, and approve that run."
        )
        raise ScorecalError(
            f"{run.path.name} was compared with {'another calibration' if compared else 'no calibration'} of "
            f'"{card}", but {state}. {remedy}'
        )
