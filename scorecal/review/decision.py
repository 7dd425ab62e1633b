"""The table of decisions: whether the PDs in force still hold and, if not, the smallest change that is enough."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scorecal.config.policy import Policy
from scorecal.core.wording import Phrase, phrase
from scorecal.results.card import Action, Decision
from scorecal.results.checks import Criterion, Evidence, LevelTest
from scorecal.results.level import LevelBasis, OddMonth
from scorecal.review.card import Changes

_ACTIONS: dict[Decision, Action] = {"redevelop": "refit", "refit": "refit", "shift": "shift"}
# New cohorts bear a window's gap out if they show over this share of it, and so lie nearer to it than to the PDs.
_BORNE_OUT = 0.5


@dataclass(frozen=True)
class CardDecision:
    """A decision, what it does to the calibration, and its reason. A first calibration has none yet."""

    decision: Decision
    action: Action
    why: Phrase | None = None


@dataclass(frozen=True)
class Alarm:
    """A light's reason to watch. An `urgent` one counts even where new defaults are too few."""

    why: Phrase
    urgent: bool


@dataclass(frozen=True)
class LevelFacts:
    """What the level adds to the evidence: its basis, what has changed, and the odd months still to be watched.

    `may_be_new` says that the rows are not the approved ones, though no dates show which of them are new.
    """

    basis: LevelBasis
    new_target: Phrase | None
    restated: Phrase | None
    odd: Sequence[OddMonth]
    may_be_new: bool


def decide(
    evidence: Evidence,
    changes: Changes,
    level: LevelFacts,
    alarms: Sequence[Alarm],
    policy: Policy,
    *,
    straight: bool,
    still_weak: bool,
) -> CardDecision:
    """The decision for one card: the first row of the table that applies.

    An open finding to redevelop stays the decision, whatever that is.
    """
    shape = shape_findings(evidence, changes, policy, straight=straight, still_weak=still_weak)
    rows = (
        *shape,
        *_level_findings(evidence, level),
        *_grounds_to_watch(evidence, changes, level, alarms, policy),
    )
    decision, why = rows[0]
    action = _ACTIONS.get(decision, "keep")
    if not still_weak:
        return CardDecision(decision, action, why)
    share = float(np.nan_to_num(evidence.gini.value))
    stopgap = phrase(f"decision.stopgap.{action}")
    key = "decision.still_weak" if evidence.gini.value < policy.gini_amber else "decision.still_open"
    return CardDecision("redevelop", action, phrase(key, share=share, action=stopgap))


def is_still_weak(was_weak: bool, evidence: Evidence, changes: Changes, policy: Policy) -> bool:
    """Whether an earlier finding that the card should be redeveloped stands: it has neither changed nor recovered."""
    has_recovered = evidence.shape_counts and evidence.gini.value >= policy.gini_amber
    return was_weak and not (changes.are_another_card or has_recovered)


def shape_findings(
    evidence: Evidence, changes: Changes, policy: Policy, *, straight: bool, still_weak: bool
) -> Iterator[tuple[Decision, Phrase]]:
    """The first rows of the table, each of which calls for a new curve. Refitting a `straight` one mends no bend."""
    gini, slope, bend, special = evidence.gini, evidence.slope, evidence.bend, evidence.special
    if evidence.shape_counts:
        if gini.fails and evidence.reference_counts and not still_weak:
            yield "redevelop", phrase("decision.redevelop", share=gini.value)
        if slope.fails:
            yield (
                "refit",
                phrase("decision.slope", slope=slope.value, low=policy.slope_low, high=policy.slope_high),
            )
        if bend.fails and not straight:
            yield "refit", phrase("decision.bend", size=bend.value)
        if special.fails:
            yield "refit", phrase("decision.special", name=evidence.special_name, ratio=special.value)
    if changes.need_refit:
        yield "refit", redefined(changes)


def redefined(changes: Changes) -> Phrase:
    return phrase("decision.redefined", settings=", ".join(changes.effects))


def _level_findings(evidence: Evidence, level: LevelFacts) -> Iterator[tuple[Decision, Phrase]]:
    move, segment = evidence.move, evidence.segment
    if level.new_target:
        yield "shift", level.new_target
    if level.restated and level.basis in ("observed", "current"):
        yield "shift", level.restated
    if segment.fails:
        yield "shift", phrase("decision.segment_moved", name=evidence.segment_name, ratio=segment.value)
    if level.basis == "observed" and _window_fails(evidence) and _is_borne_out(evidence):
        yield "shift", phrase("decision.shift", gap=_gap(evidence.window, "window"))
    if level.basis == "current" and move.material:
        yield "shift", phrase("decision.shift", gap=_move(move, "current"))
    if level.basis == "long_run" and move.fails:
        yield "shift", phrase("decision.shift", gap=_move(move, "long_run"))
    if level.basis == "curve" and evidence.level.fails:
        yield "refit", phrase("decision.bounds_broken", gap=_gap(evidence.level, "defaults"))


def _window_fails(evidence: Evidence) -> bool:
    """Whether the window's gap is material and significant, with and without its odd months."""
    window, usual = evidence.window, evidence.usual_window or evidence.window
    return window.fails and usual.fails and (usual.value > 1) == (window.value > 1)


def _is_borne_out(evidence: Evidence) -> bool:
    """Whether the new cohorts point the same way: they are nearer the window's level than the approved PDs."""
    return (evidence.level.value - 1) / (evidence.window.value - 1) > _BORNE_OUT


def _grounds_to_watch(
    evidence: Evidence, changes: Changes, level: LevelFacts, alarms: Sequence[Alarm], policy: Policy
) -> Iterator[tuple[Decision, Phrase]]:
    new, window, slope, gini = evidence.level, evidence.window, evidence.slope, evidence.gini
    if level.odd:
        oddest = max(level.odd, key=lambda one: abs(one.ratio - 1))
        months = ", ".join(one.month for one in level.odd)
        yield "watch", phrase("decision.odd", months=months, ratio=oddest.ratio)
    if level.restated:
        yield "watch", level.restated
    if evidence.shape_counts and evidence.bend.fails:
        yield "watch", phrase("decision.cannot_bend", size=evidence.bend.value)
    if level.basis == "observed" and window.fails:
        key = "not_borne_out" if _window_fails(evidence) else "not_without_odd"
        yield "watch", phrase(f"decision.{key}", gap=_gap(window, "window"))
    if new.fails:
        key = {"observed": "not_the_window", "current": "passed_current"}.get(level.basis, "gap_to_target")
        yield "watch", phrase(f"decision.{key}", gap=_gap(new, "defaults"))
    yield from (("watch", alarm.why) for alarm in alarms if alarm.urgent)

    counts = {"observed": new.observed, "expected": new.expected}
    if not new.rows:
        yield (
            "insufficient",
            phrase("confirmed.not_shown_new" if level.may_be_new else "decision.nothing_new"),
        )
    if max(new.observed, new.expected) < policy.least_new_defaults:
        key = "insufficient" if new.detectable < 1 else "undetectable"
        yield "insufficient", phrase(f"decision.{key}", detectable=new.detectable, **counts)

    if level.basis == "observed" and window.material:
        yield "watch", phrase("decision.unsure_level", gap=_gap(window, "window"))
    if level.basis == "long_run" and evidence.move.material:
        yield "watch", phrase("decision.unsure_level", gap=_move(evidence.move, "long_run"))
    if new.material:
        yield "watch", phrase("decision.unsure_level", gap=_gap(new, "defaults"))
    if slope.material:
        yield "watch", phrase("decision.unsure_slope", slope=slope.value)
    if gini.material:
        yield "watch", phrase("decision.unsure_gini", share=gini.value)
    yield from (("watch", alarm.why) for alarm in alarms)
    if changes.effects:
        yield "watch", phrase("decision.changed", settings=", ".join(changes.effects))
    yield "keep", phrase("decision.keep", **counts)


def _gap(test: LevelTest, rows: str) -> Phrase:
    key = f"decision.{'more' if test.value > 1 else 'fewer'}_{rows}"
    return phrase(key, observed=test.observed, expected=test.expected, gap=abs(test.value - 1))


def _move(move: Criterion, basis: str) -> Phrase:
    return phrase(f"decision.{'more' if move.value > 1 else 'fewer'}_{basis}", gap=abs(move.value - 1))
