"""Open findings, which follow from the runs and approvals in order. Nothing else is stored about them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from scorecal.results.history import OpenFinding, PastRun
from scorecal.store.log import Approval

# Approving one of these takes no view on the level, so it clears nothing.
_UNSETTLED = ("watch", "insufficient")
# After an adoption, the Gini must be this many times the weak one to close a finding to redevelop.
_BETTER = 1.1


def open_findings(runs: Sequence[PastRun], approvals: Sequence[Approval]) -> list[OpenFinding]:
    """The findings that are still open. Oldest first. `runs` are in the order in which they were made."""
    found: list[OpenFinding] = []
    for card in dict.fromkeys([*(run.card for run in runs), *(card for a in approvals for card in a.cards)]):
        own, decided = [run for run in runs if run.card == card], [a for a in approvals if card in a.cards]
        for finding in (_redevelopment, _override, _repeated_watch):
            found += finding(card, own, decided)
    return sorted(found, key=lambda finding: finding.raised)


def _day(time: str) -> str:
    return datetime.fromisoformat(time).astimezone().date().isoformat()


def _is_earlier(run: PastRun, other: PastRun) -> bool:
    """A run that looks back at an earlier date says nothing about a later finding."""
    return (run.as_of or "") < (other.as_of or "")


def _accepted(approvals: Sequence[Approval]) -> set[str]:
    return {a.run for a in approvals if a.action in ("approve", "level")}


def _gini(run: PastRun) -> float:
    return 2 * (run.figures.auc or 0.5) - 1


def _redevelopment(
    card: str, runs: Sequence[PastRun], approvals: Sequence[Approval]
) -> Iterator[OpenFinding]:
    """Open until the ranking recovers, or a run on another score is approved."""
    first, last, accepted = None, None, _accepted(approvals)
    for run in runs:
        if run.figures.decision == "redevelop":
            first, last = first or run, last if last and _is_earlier(run, last) else run
        elif last and not _is_earlier(run, last):
            is_replaced = run.figures.new_score and run.run in accepted
            # An adoption brings a reference of its own, which a card that is as weak as before may well meet.
            is_adopted = any(a.action == "adopt" and last.created < a.time < run.created for a in approvals)
            holds = run.figures.ranking_holds and (not is_adopted or _gini(run) > _BETTER * _gini(last))
            if is_replaced or (holds and not run.figures.new_score):
                first = last = None
    if first:
        yield OpenFinding(card, "redevelop", _day(first.created), first.as_of, first.run)


def _override(card: str, runs: Sequence[PastRun], approvals: Sequence[Approval]) -> Iterator[OpenFinding]:
    """Open until another calibration is put in force, or a run that bears the override out is approved."""
    by_name = {run.run: run for run in runs}
    in_force: list[Approval] = []
    for approval in approvals:
        if approval.action == "keep":
            if card in approval.overrides:
                in_force.append(approval)
        elif approval.action == "level":
            in_force = [approval]
        elif (
            approval.revert
            or approval.run not in by_name
            or by_name[approval.run].figures.decision not in _UNSETTLED
        ):
            in_force = []
    for approval in in_force:
        figures, run = approval.overrides[card], by_name.get(approval.run)
        yield OpenFinding(
            card,
            "declined" if approval.action == "keep" else "level",
            _day(approval.time),
            run.as_of if run else None,
            approval.run,
            approval.by,
            approval.reason,
            figures.recommended,
            figures.decided,
        )


def _repeated_watch(
    card: str, runs: Sequence[PastRun], approvals: Sequence[Approval]
) -> Iterator[OpenFinding]:
    """Two `watch` decisions on different outcomes, with no `keep` or new calibration between or since."""
    accepted = _accepted(approvals)
    replaced = max((a.time for a in approvals if a.action == "adopt" or a.revert), default="")
    watched: dict[object, PastRun] = {}
    for run in runs:
        figures = run.figures
        if run.created < replaced or any(_is_earlier(run, other) for other in watched.values()):
            continue
        if figures.decision == "watch":
            watched.setdefault(run.as_of or (figures.rows, figures.defaults), run)
        elif figures.decision == "keep" or (figures.decision != "insufficient" and run.run in accepted):
            watched = {}
    if len(watched) > 1:
        first = next(iter(watched.values()))
        yield OpenFinding(card, "watch", _day(first.created), first.as_of, first.run, runs=len(watched))
