"""From a portfolio to plain results and a proposed calibration for each card. Nothing is written here."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from scorecal.calibration import Calibration
from scorecal.data.portfolio import Portfolio
from scorecal.data.strata import Status
from scorecal.errors import ScorecalError
from scorecal.level.bridge import bridge
from scorecal.runs import describe
from scorecal.runs.card import Card, prepare
from scorecal.runs.comparison import compare
from scorecal.runs.config import Config
from scorecal.runs.drift import grade_weights, migrations, months_of
from scorecal.runs.holdout import split_of
from scorecal.runs.impact import impact
from scorecal.runs.levels import Level, families, level_of, step_to, with_margins
from scorecal.runs.reference import (
    Approved,
    Mix,
    Reference,
    centre_of,
    implied_gini,
    information,
    keyed_by_pd,
)
from scorecal.runs.review import review
from scorecal.table import ScoreTable
from scorecal.validation.ranking import ranking
from scorecal.validation.slope import recalibration
from scorecal.wording import Phrase, english, phrase

_SHORT_HISTORY_YEARS = 5


@dataclass(frozen=True, eq=False)
class Analysis:
    results: dict[str, Any]
    calibrations: dict[str, Calibration]


@dataclass(frozen=True, eq=False)
class _Proposal:
    """`action` is what was done to get it: "keep", "shift" or "refit". `margins` is None if they were kept."""

    action: str
    final: Calibration
    margins: list[dict[str, Any]] | None


@contextmanager
def _about(portfolio: Portfolio, config: Config, name: str) -> Iterator[None]:
    try:
        yield
    except ScorecalError as error:
        where = f'{portfolio.name}, column "{config.cards[name].score}" ([cards.{name}])'
        raise type(error)(f"{where}: {error}") from error


def analyse(portfolio: Portfolio, config: Config, approved: Mapping[str, Approved]) -> Analysis:
    cards = []
    for name, cells in portfolio.cards.items():
        with _about(portfolio, config, name):
            cards.append(prepare(name, config, cells, approved.get(name)))
    family = families(cards, config)
    old = {card.name: card.in_force.best_estimate() for card in cards if card.in_force}
    fresh = {card.name: card.fresh for card in cards if card.fresh}
    records, finals = {}, {}
    for card in cards:
        with _about(portfolio, config, card.name):
            level = level_of(card, family[card.name], config)
            records[card.name], finals[card.name] = _card(card, level, old, fresh, portfolio, config)

    everything, strata = portfolio.everything, portfolio.everything.strata
    rows = everything.by_stratum()
    covered = everything.table(np.ones(len(strata), dtype=bool))
    data = describe.totals(everything) | {
        "name": portfolio.name,
        "files": portfolio.fingerprints,
        "months": months_of(everything, strata.status != Status.AFTER_AS_OF),
        "live_rows": round(rows[strata.live].sum()),
        "uncovered_rows": covered.take(covered.score == 0).rows,
        "segments": portfolio.segments,
        "obligors_repeat": any(cells.obligor is not None for cells in portfolio.cards.values()),
    }
    results = {
        "as_of": config.data.as_of and config.data.as_of.isoformat(),
        "data": data,
        "cards": records,
        "alignment": describe.common_scale(portfolio, cards, finals, config),
        "dropped_cards": [name for name in approved if name not in records],
    }
    return Analysis(plain(results), finals)


def _card(
    card: Card,
    level: Level,
    old: dict[str, Calibration],
    fresh: dict[str, Calibration],
    portfolio: Portfolio,
    config: Config,
) -> tuple[dict[str, Any], Calibration]:
    refitted = None
    if card.fresh:
        refitted = _Proposal("refit", *with_margins(level.shifted(card, old | fresh), card, level, config))
    comparison = compare(card, split_of(card), level)
    reviewed = review(
        card, refitted.final if refitted else None, level, comparison, config, portfolio.segments
    )
    proposal = refitted
    if card.in_force and not (refitted and reviewed.decision in ("refit", "redevelop")):
        proposal = _from_approved(card, reviewed.decision, level, fresh | old, config)
    assert proposal is not None
    final = proposal.final
    if proposal.action == "refit":
        final = replace(final, findings=final.findings + card.findings)
    best, carrier = final.best_estimate(), level.table(card)

    after = proposal.action if proposal.action in comparison.forecasts else "chosen"
    before = next((name for name in ("keep", "as_came") if name in comparison.forecasts), None)
    forecasts = comparison.rows(after)
    split = comparison.split
    held_out = ScoreTable.merge(split.test_tables)
    ordinary = card.score.split(held_out)[0]
    level_record = _level(card, level, proposal, config)
    mean_pd = carrier.mean(best.rule().pds(carrier.score))
    why = reviewed.why or _first_calibration(mean_pd, level_record["promised"], forecasts.get("as_came"))
    findings = final.findings + (() if card.fresh else card.findings)
    record = {
        "rows": card.table.rows,
        "defaults": card.table.defaults,
        "observed_rate": card.table.rate,
        "mean_pd": mean_pd,
        "final_mean_pd": carrier.mean(final.rule().pds(carrier.score)),
        "method": final.method,
        **{figure: forecasts[after].get(figure) for figure in ("brier", "log_loss", "auc")},
        "decision": reviewed.decision,
        "reason": english(why),
        "why": why,
        "action": proposal.action,
        "method_why": final.why,
        "interval_method": final.band and final.band.name,
        "findings": findings,
        "notes": [english(finding) for finding in findings],
        "score": {"column": card.settings.score, "kind": final.kind, "higher_is": final.higher_is},
        "rounding": portfolio.rounding[card.name] or None,
        "coefficients": final.coefficients,
        "steps": final.steps,
        "reconciliation": describe.reconciliation(portfolio, card),
        "months": months_of(card.cells, card.cells.strata.used),
        "held_out": {
            "kind": split.kind,
            "folds": len(split.tests),
            "months": months_of(split.cells, np.logical_or.reduce(split.tests)),
            "rows": held_out.rows,
            "defaults": held_out.defaults,
            "score_auc": ranking(ordinary if card.score.sign > 0 else ordinary.reversed()).auc,
            "before": before,
            "after": after,
            "forecasts": forecasts,
        },
        "level": level_record,
        **reviewed.record,
        "migration": migrations(card, card.in_force or final, config.scale.master),
        "impact": impact(card, card.in_force or card.promise, final, level, config),
        "curve": describe.curve(card, best, final),
        "special": describe.specials(card, final),
        "mapping": describe.mapping(card, final, config),
        "changes": card.changes,
        "approved": card.approved and card.approved.record,
        "definition": card.definition,
        "fingerprint": card.fingerprint,
        "reference": _reference(card, level, proposal, config),
    }
    return record, final


def _from_approved(
    card: Card, decision: str, level: Level, curves: dict[str, Calibration], config: Config
) -> _Proposal:
    """The approved calibration, unchanged or shifted. A shift also stands in for a refit that has no fit."""
    assert card.in_force is not None
    best, carrier = curves[card.name], level.table(card)
    if decision in ("shift", "refit", "redevelop") and level.basis != "curve":
        if level.basis == "observed" and 0 < carrier.rate < 1:
            # Each card was tested on its own outcomes, so it moves to its own rate, not to the portfolio's.
            best = best.stepped(step_to(carrier.rate, [(best, carrier)]))
        else:
            best = level.shifted(card, curves)
        return _Proposal("shift", *with_margins(best, card, level, config))
    if {"margins", "floor"} & set(card.changes):
        return _Proposal("keep", *with_margins(best, card, level, config))
    return _Proposal("keep", card.in_force, None)


def _first_calibration(mean_pd: float, promised: float | None, as_came: dict[str, Any] | None) -> Phrase:
    if promised is None or as_came is None:
        return phrase("decision.initial", mean_pd=mean_pd)
    readings = [phrase(f"reading.{key}") for key in as_came["readings"]]
    reading = (
        readings[0] if len(readings) == 1 else phrase("reading.both", first=readings[0], second=readings[1])
    )
    return phrase("decision.initial_promised", mean_pd=mean_pd, promised=promised, reading=reading)


def _level(card: Card, level: Level, proposal: _Proposal, config: Config) -> dict[str, Any]:
    table, final = level.table(card), proposal.final

    def mean(calibration: Calibration) -> float:
        return table.mean(calibration.rule().pds(table.score))

    margins = proposal.margins
    if margins is None:
        assert card.approved is not None
        margins = card.approved.record["margins"]
    reached = final.best_estimate()
    additions = []
    for margin, step in zip(margins, final.steps[len(reached.steps) :], strict=True):
        additions.append((f"margin_{margin['name']}", mean(reached := reached.stepped(step))))
    if final.floor:
        additions.append(("floor", mean(final)))
    promised = mean(card.promise) if card.promise else None
    development = card.settings.development
    spans = bridge(
        sample_rate=development.sample_rate,
        population_rate=development.population_rate,
        promised=promised,
        observed=table.rate,
        proposed=mean(final.best_estimate()),
        additions=additions,
    )
    months = [year["months"] or 1 for year in level.years]
    length = sum(months) / max(months) if months else 0.0
    return {
        "basis": level.basis,
        "target": level.rate if level.basis != "curve" else None,
        "shared_with": [member.name for member in level.members if member is not card],
        "months": months_of(card.cells, level.carrier),
        "rows": table.rows,
        "defaults": table.defaults,
        "observed_rate": table.rate,
        "promised": promised,
        "approved_mean_pd": mean(card.in_force.best_estimate()) if card.in_force else None,
        "years": level.years,
        "years_supplied": bool(config.target_of(card.name).history),
        "history_years": length,
        "short_history": level.basis == "long_run" and length < _SHORT_HISTORY_YEARS,
        "margins": margins,
        "floor": final.floor,
        "bridge": spans,
    }


def _reference(card: Card, level: Level, proposal: _Proposal, config: Config) -> Reference:
    """A kept calibration keeps its reference, so new cohorts go on adding up. A shift renews only the level."""
    if card.approved and proposal.action == "keep":
        return card.approved.reference
    best, scale = proposal.final.best_estimate(), config.scale.master
    months = months_of(card.cells, card.cells.strata.used)
    renewed: dict[str, Any] = {
        "seen_until": months and months[1],
        "fingerprint": card.fingerprint,
        "basis": level.basis,
        "target": level.rate,
        "level_variance": level.variance(card, best),
        "centre": centre_of(keyed_by_pd(level.table(card), best)),
        "mix": Mix.of(level.table(card), best.score),
        "grade_shares": dict(
            zip(scale.names, grade_weights(level.table(card), proposal.final, scale), strict=True)
        ),
    }
    if card.approved and proposal.action == "shift":
        return replace(card.approved.reference, **renewed)
    keyed = keyed_by_pd(card.table, best)
    ranked, line = ranking(keyed), recalibration(keyed_by_pd(card.score.split(card.table)[0], best))
    return Reference(
        **renewed,
        slope_variance=float(np.nan_to_num(line.slope_se**2)),
        information=information(keyed),
        auc=ranked.auc,
        auc_se=ranked.auc_se,
        implied_gini=implied_gini(keyed),
    )


def plain(value: Any) -> Any:
    """The same content as strict JSON: an undefined or infinite figure is None."""
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return plain(vars(value)) if is_dataclass(value) else value
