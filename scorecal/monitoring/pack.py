"""From a portfolio and what is in force to each card's part of a monthly pack. Nothing is fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration
from scorecal.data.cohorts import Cohorts
from scorecal.data.inputs import InputBins, Inputs
from scorecal.data.portfolio import Portfolio
from scorecal.monitoring.inputs import groups_of_strata, input_results
from scorecal.monitoring.population import Periods, coverage, month_of_rows, taken_by, with_population
from scorecal.results.lights import Light
from scorecal.results.monitoring import Against, MonitoredCard, Outcomes, VintagePoint
from scorecal.results.reference import Approved, Reference, effective_size
from scorecal.review.adopted import completed
from scorecal.review.card import about, card_of
from scorecal.review.checks import run_checks
from scorecal.review.checks.card_review import CardReview, review_of
from scorecal.review.checks.population import stability_of
from scorecal.review.lights import overall
from scorecal.review.measures import fingerprint, pds_at
from scorecal.review.pipeline import as_validated
from scorecal.review.vintages import Vintages
from scorecal.statistics.scoring import brier, log_loss

# A pack is read every month, so its lights use the policy's levels divided by the packs of a year.
PACKS_A_YEAR = 12

_OF_OUTCOMES = ("portfolio", "grades", "segments", "ranking", "early")


@dataclass(frozen=True, eq=False)
class _Watched:
    """A card before its inputs are read. `tested` are the strata of its back-tests, of effective `tested_size`."""

    found: MonitoredCard
    config: Config
    final: Calibration
    reference: Reference
    periods: Periods
    tested: Mask
    tested_size: float


def monitored(
    portfolio: Portfolio, book: Periods, configs: Mapping[str, Config], approved: Mapping[str, Approved]
) -> dict[str, MonitoredCard]:
    """`book` has the months of all rows. Each card has a config of its own, with its approved master scale."""
    cards = {}
    for name, config in configs.items():
        levels = {key: getattr(config.policy, key) / PACKS_A_YEAR for key in ("amber_level", "red_level")}
        config = config.model_copy(update={"policy": config.policy.model_copy(update=levels)})
        cards[name] = _watched(name, portfolio, book, config, approved[name])
    found = {name: card.found for name, card in cards.items()}
    return found | _with_inputs(cards, portfolio, portfolio.inputs) if portfolio.inputs else found


def _watched(name: str, portfolio: Portfolio, book: Periods, config: Config, approved: Approved) -> _Watched:
    cells = portfolio.cards[name]
    review = _review(name, portfolio, config, approved) if cells.sizes[cells.strata.used].any() else None
    cohorts = review.card.cohorts if review else Cohorts.of(cells, config.data)
    with about(name, config, portfolio.name, cohorts):
        if review and (in_force := review.card.in_force):
            final, reference = in_force.calibration, in_force.reference
        else:
            final, reference = completed(
                approved.calibration, approved.reference, cohorts, config.scale.master
            )
        periods = Periods.of(cells, reference.seen)
        against: Against = (
            "approved" if approved.reference.mix.size else "seen" if reference.mix.size else periods.against
        )
        reference = with_population(reference, cells.table(periods.earlier), final, name, config)
        trend = [
            month_of_rows(month, cells.table(rows), final, reference, name, config)
            for month, rows in periods.months.items()
        ]
        latest, stability = cells.table(periods.latest), None
        taken = taken_by(portfolio, config.portfolio.use, name, reference, periods.earlier, book.latest)
        lights = {
            "stability": Light("grey", "no_reference"),
            "coverage": coverage(reference, trend[-1], latest, taken, config),
        }
        if reference.mix.size:
            stability, lights["stability"] = stability_of(reference.mix, latest, final.score, config.policy)
        if fingerprint(latest) == reference.fingerprint:  # The approved run's own file has come again.
            lights = dict.fromkeys(lights, Light("grey", "fitted"))
        outcomes, of_outcomes = _outcomes(review) if review else (None, {})
    found = MonitoredCard(
        approval=approved.record.approval,
        changes=[],
        lights=lights | of_outcomes,
        against=against if stability else None,
        reference=reference.population,
        reference_grades=reference.grade_shares,
        trend=trend,
        taken=taken,
        stability=stability,
        inputs=[],
        outcomes=outcomes,
    )
    tested = review.test_sample.strata if review else np.zeros_like(periods.earlier)
    size = outcomes.backtests.portfolio.effective_rows if outcomes else 0.0
    return _Watched(found, config, final, reference, periods, tested, size)


def _review(name: str, portfolio: Portfolio, config: Config, approved: Approved) -> CardReview:
    """The tests of a run, on the window that a run would take."""
    # The config was made from the approval, so only its margins are still wanted from that.
    definition = {**config.definition(name), "margins": approved.record.definition.get("margins")}
    card = card_of(
        name, portfolio, config, replace(approved, record=replace(approved.record, definition=definition))
    )
    assert card.in_force is not None
    rows = card.cohorts.window(config.target_of(name).window_months)
    with about(name, config, portfolio.name, card.cohorts):
        levelled = as_validated(
            card, card.cohorts.mature if approved.reference.basis in ("long_run", "curve") else rows
        )
        return review_of(levelled, card.in_force.calibration, None)


def _outcomes(review: CardReview) -> tuple[Outcomes, dict[str, Light]]:
    checked, table = run_checks(review), review.test_table
    lights = {key: checked.check_results[key].light for key in _OF_OUTCOMES}
    if review.test_sample.role == "fitted" and lights["ranking"].status == "green":
        lights["ranking"] = Light("grey", "fitted")
    found = Outcomes(
        brier(table), log_loss(table), checked.backtests, checked.ranking, checked.early, _vintages(review)
    )
    return found, {key: light for key, light in lights.items() if light.reason != "no_test"}


def _vintages(review: CardReview) -> list[VintagePoint]:
    """By quarter, up to the age that all of its months have reached."""
    cohorts = review.card.cohorts
    if cohorts.until is None:
        return []
    rows = (cohorts.mature | cohorts.young) & cohorts.cells.strata.dated
    vintages, found = Vintages.of(cohorts, rows, review.tested.best_estimate()), []
    assert vintages.by_age
    for quarter in np.unique(vintages.months // 3).tolist():
        own = vintages.months // 3 == quarter
        reached = cohorts.until - int(vintages.months[own].max())
        rates, expected = (
            np.cumsum(part[own].sum(axis=0))[: reached + 1] / vintages.rows[own].sum()
            for part in vintages.by_age
        )
        label = f"{quarter // 4} Q{quarter % 4 + 1}"
        found += [
            VintagePoint(label, age, *pair)
            for age, pair in enumerate(zip(rates.tolist(), expected.tolist(), strict=True))
        ]
    return found


def _with_inputs(
    cards: Mapping[str, _Watched], portfolio: Portfolio, inputs: Inputs
) -> dict[str, MonitoredCard]:
    """Bins that the approval lacks are made on the earlier rows. Without those, an input cannot be compared."""
    cards = {name: card for name, card in cards.items() if name in inputs.cards}
    wanted = {}
    for name, card in cards.items():
        lacking = [column for column in card.config.cards[name].inputs if column not in card.reference.inputs]
        if lacking and card.periods.earlier.any():
            wanted[name] = (
                lacking,
                card.periods.earlier,
                effective_size(portfolio.cards[name].table(card.periods.earlier)),
            )
    made, bins = inputs.freeze(wanted), dict[str, dict[str, InputBins]]()
    groups, pds = {}, {}
    for name, card in cards.items():
        known, entries = {**card.reference.inputs, **made.get(name, {})}, inputs.cards[name]
        bins[name] = {column: known[column] for column in card.config.cards[name].inputs if column in known}
        groups[name] = groups_of_strata(card.periods.latest, card.tested, portfolio.cards[name].strata.bad)
        pds[name] = pds_at(entries.score, entries.segment, card.final.best_estimate())
    sums, found = inputs.tally(bins, groups, pds), {}
    for name, card in cards.items():
        against: dict[str, Against] = {
            column: "approved" if column in card.reference.inputs else card.periods.against
            for column in bins[name]
        }
        size = effective_size(portfolio.cards[name].table(card.periods.latest))
        results = input_results(bins[name], against, sums[name], size, card.tested_size, card.config.policy)
        light = overall([one.light for one in results]) if results else Light("grey", "no_reference")
        lights = list(card.found.lights.items())
        found[name] = replace(
            card.found, inputs=results, lights=dict([*lights[:2], ("inputs", light), *lights[2:]])
        )
    return found
