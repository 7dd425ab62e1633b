"""Whether the approved calibration still holds and, if not, the smallest change that is enough."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from scorecal.calibration import Calibration
from scorecal.errors import UnsuitableError
from scorecal.fitting.choice import bend_p_value
from scorecal.fitting.platt import fit_platt
from scorecal.fitting.smooth import fit_smooth
from scorecal.runs.card import Card
from scorecal.runs.levels import Level
from scorecal.runs.reference import Reference, centre_of, information, keyed_by_pd
from scorecal.score import log_odds_of
from scorecal.table import ScoreTable
from scorecal.validation.backtest import groups_of
from scorecal.validation.lights import gap_p_values
from scorecal.validation.policy import Policy
from scorecal.validation.slope import recalibration
from scorecal.wording import Phrase, phrase

_POWER = 0.8


@dataclass(frozen=True)
class Check:
    """One figure of the new outcomes, and whether it is material and significant."""

    value: float = np.nan
    p_value: float = np.nan
    material: bool = False
    significant: bool = False

    @classmethod
    def of(cls, value: float | None, p_value: float | None, material: bool, policy: Policy) -> "Check":
        if value is None or p_value is None:
            return cls()
        return cls(float(value), float(p_value), bool(material), bool(p_value < policy.decision_level))

    @property
    def fails(self) -> bool:
        return self.material and self.significant


@dataclass(frozen=True)
class Evidence:
    """The approved best estimate on the outcomes that it never saw. `detectable` is an error in level."""

    rows: int = 0
    observed: float = 0.0
    expected: float = 0.0
    detectable: float = np.nan
    gini: Check = Check()
    slope: Check = Check()
    bend: Check = Check()
    level: Check = Check()


def gather(
    table: ScoreTable, best: Calibration, reference: Reference, ranking: dict[str, Any], policy: Policy
) -> Evidence:
    """Every test counts the error of the approved fit as well as that of the new outcomes."""
    if not len(table):
        return Evidence()
    keyed = keyed_by_pd(table, best)
    whole = groups_of(keyed)
    # On another score mix, an error in the approved slope shows as an error in level.
    variance = (
        reference.level_variance + reference.slope_variance * (centre_of(keyed) - reference.centre) ** 2
    )
    ratio = float(whole.rate[0] / whole.pds[0])
    level = Check.of(ratio, gap_p_values(whole, variance)[0], abs(ratio - 1) > policy.material_gap, policy)
    z = float(ndtri(1 - policy.decision_level / 2) + ndtri(_POWER))
    detectable = math.expm1(min(z * math.sqrt(1 / information(keyed) + variance), 20))

    ordinary = keyed_by_pd(best.score.split(table)[0], best)
    line = recalibration(ordinary)
    p_value = 2 * ndtr(-abs(line.slope - 1) / math.sqrt(line.slope_se**2 + reference.slope_variance))
    slope = Check.of(
        line.slope, p_value, line.slope < policy.slope_low or line.slope > policy.slope_high, policy
    )
    share = ranking["share"]
    gini = Check.of(share, ranking["p_value"], share is not None and share < policy.gini_red, policy)
    # Monthly snapshots repeat a default, so defaults are counted as independent events.
    events = keyed.defaults * (
        1 if keyed.obligors is None else min(1.0, whole.events[0] / (keyed.defaults or 1))
    )
    expected = events / ratio if ratio else float(whole.size[0] * whole.pds[0])
    bend = _bend(ordinary, reference, policy) if line.slope > 0 else Check()
    return Evidence(keyed.rows, events, expected, detectable, gini, slope, bend, level)


def _bend(keyed: ScoreTable, reference: Reference, policy: Policy) -> Check:
    """How far the outcomes' log-odds are from any straight line in the approved ones."""
    table = keyed.rekeyed(log_odds_of(keyed.score))
    if len(table) < 3:
        return Check()
    # The approved shape was chosen on noisy outcomes too, so the new ones are worth less against it.
    worth = keyed.efficiency(keyed.score) / (1 + information(keyed) / reference.information)
    table = ScoreTable(table.score, table.sums[:2] * worth)
    try:
        curves = [method(table, 1).curve for method in (fit_platt, fit_smooth)]
    except UnsuitableError:
        return Check()
    straight, bent = (np.interp(table.score, curve.knots, curve.log_odds) for curve in curves)
    size = math.sqrt(np.average((bent - straight) ** 2, weights=table.weight / (2 + 2 * np.cosh(bent))))
    return Check.of(size, bend_p_value(table, 1), size > policy.material_bend, policy)


def decide(
    card: Card, evidence: Evidence, level: Level, alarms: list[Phrase], policy: Policy
) -> tuple[str, Phrase]:
    """The first rule that applies, and the reason in one sentence. `alarms` are grounds to watch."""
    assert card.approved is not None
    changed = phrase("decision.changed", settings=", ".join(card.changes))
    if card.in_force is None:
        return "refit", phrase("decision.redefined", settings=", ".join(card.changes))
    gini, slope, bend, gap = evidence.gini, evidence.slope, evidence.bend, evidence.level
    counts = {"observed": evidence.observed, "expected": evidence.expected, "gap": abs(gap.value - 1)}
    gap_text = phrase("decision.more_defaults" if gap.value > 1 else "decision.fewer_defaults", **counts)
    moved = _target_moved(level, card.approved.reference, policy)
    few = max(evidence.observed, evidence.expected) < policy.least_new_defaults

    if few and not (moved or card.reshaped or any(check.significant for check in (gini, slope, bend, gap))):
        if not evidence.rows:
            return "insufficient", phrase("decision.nothing_new")
        return "insufficient", phrase("decision.insufficient", detectable=evidence.detectable, **counts)
    if gini.fails:
        return "redevelop", phrase("decision.redevelop", share=gini.value)
    if slope.fails:
        return "refit", phrase(
            "decision.slope", slope=slope.value, low=policy.slope_low, high=policy.slope_high
        )
    if bend.fails:
        return "refit", phrase("decision.bend", size=bend.value)
    if card.reshaped:
        return "refit", phrase("decision.redefined", settings=", ".join(card.changes))
    if moved:
        return "shift", moved
    if gap.fails and level.basis == "observed":
        return "shift", phrase("decision.shift", gap=gap_text)
    if gap.fails and level.basis == "curve" and gap.value > 1:
        return "refit", phrase("decision.bounds_broken", gap=gap_text)

    grounds = [
        (gap.fails, phrase("decision.gap_to_target", gap=gap_text)),
        (gap.material, phrase("decision.unsure_level", gap=gap_text)),
        (slope.material, phrase("decision.unsure_slope", slope=slope.value)),
        (gini.material, phrase("decision.unsure_gini", share=gini.value)),
        *((True, alarm) for alarm in alarms),
        (bool(card.changes), changed),
    ]
    if found := [reason for applies, reason in grounds if applies]:
        return "watch", found[0]
    return "keep", phrase("decision.keep", **counts)


def _target_moved(level: Level, reference: Reference, policy: Policy) -> Phrase | None:
    rates = {"old": reference.target, "new": level.rate}
    if level.basis == "curve":
        return None
    if level.basis != reference.basis:
        return phrase("decision.new_basis", basis=phrase(f"basis.{level.basis}"), **rates)
    if level.basis == "declared" and level.rate != reference.target:
        return phrase("decision.new_rate", **rates)
    if level.basis == "long_run" and abs(level.rate / reference.target - 1) > policy.material_long_run_move:
        return phrase("decision.long_run_moved", **rates)
    return None
