"""From a portfolio to typed results and a proposed calibration for each card. Nothing is written here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scorecal.config.model import Config
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase, phrase
from scorecal.data.portfolio import Portfolio
from scorecal.data.strata import month_text
from scorecal.io.atomic import file_stems
from scorecal.results.card import CardResult, ScoreFacts
from scorecal.results.forecasts import Forecast
from scorecal.results.level import Counted, Cycle, LevelResult
from scorecal.results.reference import Approved, ApprovedRecord, Reference, effective_size, is_unobserved
from scorecal.results.run import Findings
from scorecal.review.card import Card, about_card, card_of, card_to_validate, promise_of
from scorecal.review.checks import Checked, run_checks
from scorecal.review.checks.card_review import CardReview, review_of
from scorecal.review.decision import CardDecision
from scorecal.review.figures import describe
from scorecal.review.figures.alignment import common_scale
from scorecal.review.figures.attribution import attribution
from scorecal.review.figures.bridge import bridge, shown_bridge
from scorecal.review.figures.challenger import challenge
from scorecal.review.figures.cohorts import cohorts, migrations
from scorecal.review.figures.combined import combined
from scorecal.review.figures.comparison import compare
from scorecal.review.figures.extract import exclusions, leavers
from scorecal.review.figures.grades import assigned_against_fitted, soundness
from scorecal.review.figures.impact import impact
from scorecal.review.figures.segments import segment_gain, segment_levels, suggestion
from scorecal.review.figures.what_if import what_if
from scorecal.review.holdout import Split, split_of
from scorecal.review.level.target import families
from scorecal.review.limits import configured_limits, population_of, share_taken
from scorecal.review.measures import fingerprint, keyed_by_pd, mean_pd, months_of
from scorecal.review.months import monthly
from scorecal.review.pipeline import (
    Levelled,
    Proposal,
    as_validated,
    calibrate,
    decision_on,
    proposal_for,
    uses_shape_sample,
)
from scorecal.review.reference import reference_for
from scorecal.statistics.backtest import groups_of, rates

# Raise this with any change that moves a figure of a run. `verify` recomputes only runs of the same revision.
METHODS_REVISION = 3

_SHORT_HISTORY_YEARS = 5


@dataclass(frozen=True, eq=False)
class Analysis:
    """A run's findings and proposed calibrations.

    `windows` has the rows that carry each card's target, keyed by the proposal's best-estimate PD.
    """

    findings: Findings
    calibrations: dict[str, Calibration]
    windows: dict[str, ScoreTable]

    def approved(self) -> dict[str, Approved]:
        """The proposals as if they had been approved, without a record on disk."""
        return {
            name: Approved(
                self.calibrations[name],
                ApprovedRecord(card.definition, card.reference, "", card.level.margins, None, card.means),
                b"",
            )
            for name, card in self.findings.cards.items()
        }


@dataclass(frozen=True, eq=False)
class _Stages:
    """A card at the end of the pipeline. `family` are the cards that share its target, and itself."""

    family: Sequence[Card]
    split: Split
    review: CardReview
    checked: Checked
    decided: CardDecision
    proposal: Proposal


def analyse(portfolio: Portfolio, config: Config, approved: Mapping[str, Approved]) -> Analysis:
    """Test what is approved, and propose a calibration for each card."""
    cards = [card_of(name, portfolio, config, approved.get(name)) for name in portfolio.cards]
    by_card, family = {}, families(cards)
    for name, levelled in calibrate(cards).items():
        with about_card(card := levelled.card):
            split = split_of(card, family[name])
            tested = card.in_force.calibration if card.in_force else proposal_for(levelled, "refit").final
            review = review_of(levelled, tested, split)
            checked = run_checks(review)
            decided = decision_on(levelled, checked.alarms)
            by_card[name] = _Stages(
                family[name], split, review, checked, decided, proposal_for(levelled, decided.action)
            )
    return _analysis(portfolio, config, by_card, [name for name in approved if name not in by_card])


def analyse_validation(
    portfolio: Portfolio,
    config: Config,
    calibrations: Mapping[str, Calibration],
    earlier: Portfolio | None = None,
) -> Analysis:
    """Test calibrations as they are. Each is kept, whatever the evidence says. `earlier` rows are the reference."""
    by_card = {}
    for name, calibration in calibrations.items():
        card = card_to_validate(name, portfolio, config, calibration, earlier)
        assert card.in_force is not None
        with about_card(card):
            rows = card.in_force.new if card.in_force.new.any() else card.cohorts.mature
            levelled, tested = as_validated(card, rows), card.in_force.calibration
            split = Split(
                "given", card.cohorts.cells, [levelled.level.window], [levelled.level.sample], [], []
            )
            review = review_of(levelled, tested, None)
            checked = run_checks(review)
            decided = replace(decision_on(levelled, checked.alarms), action="keep")
        by_card[name] = _Stages([card], split, review, checked, decided, Proposal("keep", tested, []))
    return _analysis(portfolio, config, by_card, [])


def _analysis(
    portfolio: Portfolio, config: Config, by_card: Mapping[str, _Stages], dropped: list[str]
) -> Analysis:
    results, finals = {}, {name: stages.proposal.final for name, stages in by_card.items()}
    references = _references(portfolio, by_card)
    for (name, stages), stem in zip(by_card.items(), file_stems(by_card), strict=True):
        with about_card(card := stages.review.card):
            result = _card(stages, portfolio, stem, references[name])
            results[name] = replace(result, findings=result.findings + _shared_mean(stages, by_card))
            if old := card.settings.replaces:
                deployed = by_card[old].review.tested, finals[name]
                found, swaps = challenge(by_card[old].review.card, card, deployed, portfolio.pairs[name])
                results[name] = replace(results[name], challenge=found, swap_set=swaps)
    in_use = [by_card[name].review for name in config.portfolio.use]
    findings = Findings(
        as_of=config.data.as_of.isoformat() if config.data.as_of else None,
        data=describe.data(portfolio),
        cards=results,
        alignment=common_scale(portfolio, [r.review for r in by_card.values()], finals, config),
        portfolio=combined(in_use, portfolio) if in_use else None,
        dropped_cards=dropped,
    )
    windows = {
        name: keyed_by_pd(r.review.levelled.level.sample, finals[name].best_estimate())
        for name, r in by_card.items()
    }
    return Analysis(findings, finals, windows)


def _references(portfolio: Portfolio, by_card: Mapping[str, _Stages]) -> dict[str, Reference]:
    """What each proposal remembers, with what a monthly pack compares: its population and the bins of its inputs."""
    found, wanted = {}, {}
    for name, stages in by_card.items():
        card, samples, proposal = stages.review.card, stages.review.levelled.samples, stages.proposal
        found[name] = reference = reference_for(stages.review.levelled, stages.decided, proposal)
        if proposal.action != "keep":
            population = population_of(samples.counted, proposal.final, configured_limits(name, card.config))
            taken = share_taken(portfolio, card.config.portfolio.use, name, samples.window)
            found[name] = replace(reference, population=population, taken=taken)
        elif card.in_force and proposal.final is not card.in_force.calibration:
            found[name] = replace(reference, population=None)
        if lacking := [column for column in card.settings.inputs if column not in reference.inputs]:
            wanted[name] = lacking, samples.window, effective_size(samples.counted)
    for name, bins in portfolio.inputs.freeze(wanted).items() if portfolio.inputs else ():
        found[name] = replace(found[name], inputs={**found[name].inputs, **bins})
    return found


def _card(stages: _Stages, portfolio: Portfolio, stem: str, reference: Reference) -> CardResult:
    review, checked, decided = stages.review, stages.checked, stages.decided
    proposal, split = stages.proposal, stages.split
    levelled, card, config, final = review.levelled, review.card, review.config, proposal.final
    best = final.best_estimate()
    window = levelled.level.sample
    mature = card.cohorts.table
    cells = card.cohorts.cells
    is_given, promise = split.kind == "given", promise_of(card)
    in_force = card.in_force.calibration if card.in_force else None
    earlier = in_force.overall() if in_force else promise
    held_out = compare(card, promise, proposal, split).held_out(card, proposal.action)
    after = held_out.fitted(held_out.after)
    level = _level(levelled, proposal, promise, checked.cycle)
    gain = None if is_given else segment_gain(card, stages.family, split, checked.backtests)
    means, moves = attribution(levelled, final)
    suggested = [suggestion(gain)] if gain and not card.settings.by else []
    assigned = assigned_against_fitted(window, final, config.policy)
    return CardResult(
        rows=mature.rows,
        defaults=mature.defaults,
        observed_rate=mature.rate,
        mean_pd=means.best,
        final_mean_pd=means.final,
        method=final.method,
        brier=after.brier if after else np.nan,
        log_loss=after.log_loss if after else np.nan,
        auc=after.auc if after else np.nan,
        decision=decided.decision,
        why=decided.why
        or _first_calibration(keyed_by_pd(window, best), level.promised, held_out.fitted("as_came")),
        action=proposal.action,
        findings=[*final.findings, *_notes(stages), *suggested, *(assigned.flags if assigned else ())],
        calibration=f"calibrations/{stem}.json",
        method_why=final.why,
        interval_method=final.band.name if final.band else None,
        score=ScoreFacts(card.settings.score, final.kind, final.higher_is),
        rounding=portfolio.rounding[card.name] or None,
        coefficients=final.coefficients,
        steps=final.steps,
        reconciliation=describe.reconciliation(portfolio, card),
        months=months_of(cells, card.cohorts.mature),
        held_out=held_out,
        level=level,
        means=means,
        attribution=moves,
        bridge=shown_bridge(level, moves, means.best),
        what_if=[] if is_given else what_if(levelled, final, level),
        lights={name: result.light for name, result in checked.check_results.items()},
        statistics={
            name: result.statistic for name, result in checked.check_results.items() if result.statistic
        },
        backtests=checked.backtests,
        ranking=checked.ranking,
        gains=describe.gains(review),
        stability=checked.stability,
        concentration=checked.concentration,
        cohorts=cohorts(review),
        early=checked.early,
        evidence=levelled.evidence if in_force else None,
        migration=migrations(cells, review.tested, config.scale.master),
        impact=impact(levelled, in_force or promise, final),
        assigned=assigned,
        soundness=soundness(card, final),
        segments=segment_levels(best, in_force, levelled.level),
        segment_gain=gain,
        challenge=None,
        swap_set=None,
        curve=describe.curve(card, final, earlier, not is_given and level.basis != "curve"),
        special=describe.specials(card, final),
        mapping=describe.mapping(card, final, earlier, config),
        changes=list(card.changes.effects),
        approved=card.approved,
        definition=card.definition,
        fingerprint=fingerprint(mature),
        reference=reference,
        leavers=leavers(card.cohorts, final, config),
        exclusions=exclusions(levelled, stages.family, best),
        development=checked.development,
    )


def _notes(stages: _Stages) -> list[Phrase]:
    levelled, card, level = stages.review.levelled, stages.review.card, stages.review.levelled.level
    notes = [*stages.checked.check_results["development"].grounds, *level.notes]
    if stages.decided.action == "refit" and isinstance(levelled.fresh, UnsuitableError):
        notes.append(phrase("run.no_refit", problem=phrase(f"unsuitable.{levelled.fresh.reason}")))
    if card.approved and card.in_force and is_unobserved(card.in_force.reference):
        notes.append(phrase("adopted.no_cohorts"))
    if level.basis == "long_run" and level.history.years.strays:
        notes.append(phrase("run.stray_years", years=", ".join(map(str, level.history.years.strays))))
    if card.config.scale.pds and card.config.scale.assign != "table":
        notes.append(phrase("run.pds_unused"))
    if odd := levelled.samples.odd:
        notes.append(phrase("run.odd_months", months=", ".join(one.month for one in odd)))
    if unscored := card.unscored:
        first, last = map(month_text, (unscored.months[0], unscored.months[-1]))
        key = "unscored.since" if card.settings.since else "unscored.own"
        notes.append(phrase(key, months=len(unscored.months), first=first, last=last, rows=unscored.rows))
    return notes


def _shared_mean(stages: _Stages, by_card: Mapping[str, _Stages]) -> list[Phrase]:
    """A note, where calibrations that are kept leave the cards that share a target short of it."""
    own, sharing = stages.review.levelled.level, [by_card[member.name] for member in stages.family]
    levels = [
        (one.review.levelled.level, one.proposal.final)
        for one in sharing
        if (one.review.card.cohorts.mature & own.window).any()
    ]
    if len(sharing) < 2 or not levels:
        return []
    means = [(mean_pd(level.sample, final.best_estimate()), level.mean) for level, final in levels]
    reached, wanted = np.average(means, axis=0, weights=[level.sample.total for level, _ in levels]).tolist()
    return (
        [phrase("run.shared_mean", mean_pd=reached, target=own.rate)]
        if abs(reached / wanted - 1) > 0.01
        else []
    )


def _first_calibration(keyed: ScoreTable, promised: float | None, as_came: Forecast | None) -> Phrase:
    mean = keyed.mean(keyed.score)
    if promised is None or as_came is None:
        ends = np.searchsorted(np.cumsum(keyed.weight), np.array([0.05, 0.95]) * keyed.total * (1 - 1e-9))
        return phrase("decision.initial", mean_pd=mean, low=keyed.score[ends[0]], high=keyed.score[ends[1]])
    readings = [phrase(f"reading.{key}") for key in as_came.readings]
    reading = (
        readings[0] if len(readings) == 1 else phrase("reading.both", first=readings[0], second=readings[1])
    )
    return phrase("decision.initial_promised", mean_pd=mean, promised=promised, reading=reading)


def _level(
    levelled: Levelled, proposal: Proposal, promise: Calibration | None, cycle: Cycle | None
) -> LevelResult:
    card, level, samples, cells = levelled.card, levelled.level, levelled.samples, levelled.card.cohorts.cells
    table, final = level.sample, proposal.final
    mean = partial(mean_pd, table)
    reached = final.best_estimate()
    additions = []
    for margin, step in zip(proposal.margins, final.steps[len(reached.steps) :], strict=False):
        additions.append((f"margin_{margin.name}", mean(reached := reached.stepped(step))))
    if len(reached.steps) < len(final.steps):  # The margins came with an adopted or a given calibration.
        additions.append(("margin_held", mean(replace(final, floor=None, assigned=None))))
    if final.floor:
        additions.append(("floor", mean(final.unassigned())))
    if final.assigned:
        additions.append(("assigned", mean(final)))
    promised = mean(promise) if promise else None
    population_rate, implied_rate = card.settings.development.population_rate, None
    if card.model.development and not population_rate:
        implied_rate = card.model.development.population_rate(final, table)
    spans = bridge(
        sample_rate=card.sample_rate,
        population_rate=population_rate,
        implied_rate=implied_rate,
        promised=promised,
        observed=table.rate,
        proposed=mean(final.best_estimate()),
        additions=additions,
    )
    length, counted = float(level.history.years.shares.sum()), samples.counted
    limits = rates(groups_of(counted.rekeyed(np.zeros(len(counted)))))
    observed = Counted(
        months_of(cells, samples.window),
        counted.rows,
        round(cells.distinct_defaults(samples.window)),
        counted.rate,
        float(limits["lower"][0]),
        float(limits["upper"][0]),
    )
    return LevelResult(
        basis=level.basis,
        target=level.rate if level.basis != "curve" else None,
        shared_with=level.shared_with,
        why=level.why,
        shape_why=_shape_why(levelled) if proposal.action == "refit" else None,
        observed=observed,
        current=levelled.member.current,
        odd_months=samples.odd,
        cohorts=monthly([cells]),
        cycle=cycle,
        # A card without rows in a shared window has its level set on all of its own.
        months=months_of(cells, level.window) or months_of(cells, card.cohorts.mature),
        rows=table.rows,
        defaults=table.defaults,
        observed_rate=table.rate,
        promised=promised,
        approved_mean_pd=mean(card.in_force.best) if card.in_force else None,
        years=level.history.years.rows,
        years_supplied=level.history.supplied,
        history_years=length,
        short_history=level.basis == "long_run" and length < _SHORT_HISTORY_YEARS,
        margins=proposal.margins,
        floor=final.floor,
        bridge=spans,
    )


def _shape_why(levelled: Levelled) -> Phrase | None:
    card, samples = levelled.card, levelled.samples
    if card.model.development:
        return phrase("shape.development", file=card.model.development.name)
    if not uses_shape_sample(card.model, card.cohorts, samples):
        return None
    is_weighted = samples.levelled is not card.cohorts.cells
    if samples.shape_since:
        return phrase(
            "shape.since_within" if is_weighted else "shape.since", month=month_text(samples.shape_since)
        )
    return phrase("shape.within_periods") if is_weighted else None
