"""The runs, approvals and open findings of an output folder."""

from collections.abc import Collection, Sequence

from scorecal.core.errors import ScorecalError
from scorecal.results.history import Past, PastApproval, PastRun
from scorecal.store.findings import open_findings
from scorecal.store.folder import MANIFEST_FILE, RunFolder
from scorecal.store.log import Approval, Log


def past_of(log: Log, cards: Collection[str], current: Sequence[PastRun] = ()) -> Past:
    """The findings are those of `cards`, and take in the `current` run, which is not yet in the folder."""
    decided = statuses(log)
    runs, unreadable = [], []
    for path in log.out.glob(f"[!.]*/{MANIFEST_FILE}"):
        name = path.parent.name
        try:
            manifest = RunFolder(path.parent).manifest
        except ScorecalError:
            unreadable.append(name)
            continue
        for card, figures in manifest.summary.cards.items():
            status = decided.get((name, card), "proposed")
            runs.append(PastRun(name, manifest.created, manifest.summary.as_of, card, status, figures))
    runs.sort(key=lambda run: run.created)
    # An approval whose day is still to come clears nothing yet. An override counts from the day it was made.
    counted = [a for a in log.entries if not log.is_pending(a) or (a.overrides and not a.revert)]
    findings = [found for found in open_findings([*runs, *current], counted) if found.card in cards]
    in_force = {card: approval.number for card, approval in log.in_force.items()}
    pending = {card: approval.number for card, approval in log.latest.items() if log.is_pending(approval)}
    return Past(runs, [_past(a) for a in log.entries], sorted(unreadable), findings, in_force, pending)


def statuses(log: Log) -> dict[tuple[str, str], str]:
    """The status of each run or adoption that was decided on, by its name and card."""
    found = {}
    for approval in log.entries:
        for card in approval.cards:
            found[approval.run, card] = "declined" if approval.action == "keep" else "approved"
    # A pending approval counts if no later one takes effect before it, and so would be in force on its day.
    for approval in filter(log.is_pending, log.entries):
        for card in approval.cards:
            if log.effective_by(approval.effective).get(card) is approval:
                found[approval.run, card] = "pending"
    return found | {(approval.run, card): "in_force" for card, approval in log.in_force.items()}


def _past(a: Approval) -> PastApproval:
    return PastApproval(
        a.number,
        a.time,
        a.by,
        a.reference,
        a.effective,
        a.run,
        a.revert,
        list(a.cards),
        a.action,
        a.reason,
        a.overrides,
    )
