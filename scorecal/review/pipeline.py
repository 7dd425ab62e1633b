"""The pipeline, stage by stage. A run, its held-out figures, a validation and the replay all come through here.

    cohorts -> samples -> evidence -> curve -> level -> lights -> decision -> proposal

Each stage returns a frozen value, and reads only those of the stages before it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.core.segments import SegmentLevel
from scorecal.core.wording import phrase
from scorecal.data.cohorts import Cohorts
from scorecal.data.strata import month_from_text
from scorecal.fitting.methods import METHODS, Method
from scorecal.results.card import Action
from scorecal.results.checks import Evidence
from scorecal.results.level import LevelBasis, Margin
from scorecal.review.card import Card, CurveModel, about_card
from scorecal.review.decision import (
    Alarm,
    CardDecision,
    LevelFacts,
    decide,
    is_still_weak,
    redefined,
    shape_findings,
)
from scorecal.review.evidence import monitor
from scorecal.review.level.current import forecast
from scorecal.review.level.long_run import Member
from scorecal.review.level.margins import with_margins
from scorecal.review.level.segments import moved_segment, with_latest_moves, with_segment_levels
from scorecal.review.level.target import Level, families, gap_to_target, new_target, set_level
from scorecal.review.measures import at_rate, fingerprint, pds_on
from scorecal.review.months import monthly, restatement
from scorecal.review.samples import Samples, choose_samples
from scorecal.statistics.grades import grade_means

# An odd month is watched until this many later months have matured.
ODD_WATCH_MONTHS = 6


@dataclass(frozen=True, eq=False)
class Fitted:
    """A card before its level is set.

    `fresh` is its new curve, or the reason why there is none. `member.curve` is that or the approved one, whichever
    the evidence calls for, with today's segment levels. These include `moves`.
    """

    card: Card
    evidence: Evidence
    still_weak: bool
    fresh: Calibration | UnsuitableError | None
    moves: Mapping[str, SegmentLevel]
    member: Member

    @property
    def samples(self) -> Samples:
        return self.member.samples


@dataclass(frozen=True, eq=False)
class Levelled(Fitted):
    """A card with its level, and so with all that a decision and a proposal need."""

    level: Level


@dataclass(frozen=True, eq=False)
class Proposal:
    """The final calibration, what was done to the one in force to get it, and its margins."""

    action: Action
    final: Calibration
    margins: list[Margin]


def calibrate(
    cards: Sequence[Card], *, with_current: bool = True, beside: Mapping[str, Fitted] | None = None
) -> dict[str, Levelled]:
    """Take every card as far as its level. Without `with_current`, that is forecast only where it is the basis.

    `beside` has the same cards on the same rows under another target.
    """
    fitted = {}
    for card in cards:
        with about_card(card):
            fitted[card.name] = fit_card(
                card, with_current=with_current, beside=(beside or {}).get(card.name)
            )
    found = {}
    for name, family in families(cards).items():
        with about_card(fitted[name].card):
            found[name] = level_card(fitted[name], [fitted[card.name] for card in family])
    return found


def fit_card(card: Card, *, with_current: bool, beside: Fitted | None = None) -> Fitted:
    """The stages that need only the card's own rows: samples, evidence, curve and the forecast of its level."""
    cohorts, model, in_force, policy = card.cohorts, card.model, card.in_force, card.config.policy
    target = card.config.target_of(card.name)
    basis: LevelBasis = "curve" if card.keeps_its_level else target.basis
    may_stay = None if card.changes.need_refit else in_force
    kept = may_stay.best if may_stay else None
    if not len(cohorts.table):
        raise UnsuitableError("There are no rows with an outcome.", reason="no_defaults")

    twin = beside if beside and _fits_alike(card, beside) else None
    if twin:
        samples, fresh = twin.samples, twin.fresh
    else:
        samples = choose_samples(cohorts, _first_curve(card.pooled, kept), target.window_months)
        fresh = fit_curve(model, cohorts, samples, card.pooled)
    evidence, still_weak = Evidence(), False
    if in_force:
        auc, all_years = card.settings.initial_auc, basis in ("long_run", "curve")
        evidence = monitor(in_force, cohorts, samples, policy, initial_auc=auc, all_years=all_years)
        still_weak = is_still_weak(in_force.reference.redevelop, evidence, card.changes, policy)

    findings = shape_findings(
        evidence, card.changes, policy, straight=model.method.straight, still_weak=still_weak
    )
    curve = kept if kept and not any(findings) else _first_curve(fresh, kept)
    curve, moves = _with_segment_moves(curve, model.by, cohorts, samples, basis)
    current = None
    if with_current or basis == "current":
        # The forecast starts from the window's default rate, so a shift of the curve does not change it.
        if twin and twin.member.curve.curve is curve.curve and not curve.segments:
            current = twin.member.current
        current = current or forecast(cohorts, samples, at_rate(curve, samples.counted))
    member = Member(card.name, target, basis, cohorts, card.unscored, samples, curve, current, may_stay)
    return Fitted(card, evidence, still_weak, fresh, moves, member)


def _fits_alike(card: Card, other: Fitted) -> bool:
    """Whether neither the target nor what is in force bears on the card's samples and its new curve."""
    return (
        isinstance(other.card.pooled, Calibration)
        and card.model.score == other.card.model.score
        and not card.model.method.takes_target
        and card.config.target_of(card.name).window_months == other.member.target.window_months
    )


def level_card(fitted: Fitted, family: Sequence[Fitted]) -> Levelled:
    """The level, and how far the PDs in force are from it. `family` are the cards that share a target with this one."""
    card, member, evidence = fitted.card, fitted.member, fitted.evidence
    level = set_level(member, [one.member for one in family], must_exist=not (card.approved or card.in_force))
    if in_force := card.in_force:
        policy = card.config.policy
        evidence = replace(evidence, move=gap_to_target(level, in_force.best, in_force.reference, policy))
        if level.basis == "current" or (level.basis in ("observed", "declared") and evidence.level.rows):
            tested = in_force.new & member.samples.window & member.samples.usual
            new = None if level.basis == "current" else card.cohorts.rows_of(tested)
            name, segment = moved_segment(in_force.best, member.curve, level.sample, new, policy)
            evidence = replace(evidence, segment=segment, segment_name=name)
    return Levelled(card, evidence, fitted.still_weak, fitted.fresh, fitted.moves, member, level)


def as_validated(card: Card, rows: Mask) -> Levelled:
    """The stages that test a calibration, without those that fit one. The mature `rows` are the window."""
    cohorts, in_force, policy = card.cohorts, card.in_force, card.config.policy
    assert in_force is not None
    best = in_force.best
    samples = replace(choose_samples(cohorts, best, None), window=rows, counted=cohorts.rows_of(rows))
    evidence = monitor(
        in_force, cohorts, samples, policy, initial_auc=card.settings.initial_auc, all_years=False
    )
    curve = with_segment_levels(best, best.segments.by, cohorts, rows) if best.segments else best
    is_bound = best.method in METHODS and METHODS[best.method].upper_bounds
    basis: LevelBasis = "curve" if is_bound else "observed"
    current = forecast(cohorts, samples, at_rate(curve, samples.counted))
    member = Member(
        card.name, card.config.target_of(card.name), basis, cohorts, None, samples, curve, current, in_force
    )
    fitted = Fitted(card, evidence, False, None, {}, member)
    found = level_card(fitted, [fitted])
    return replace(
        found, level=replace(found.level, window=rows, sample=samples.counted, why=phrase("window.given"))
    )


def decision_on(levelled: Levelled, alarms: Sequence[Alarm] = ()) -> CardDecision:
    """The decision. The lights' `alarms` can only make it `watch`, so they never change a PD."""
    card = levelled.card
    level = levelled.level
    in_force = card.in_force
    policy = card.config.policy
    if in_force is None:
        return (
            CardDecision("refit", "refit", redefined(card.changes))
            if card.approved
            else CardDecision("initial", "refit")
        )
    reference, cohorts = in_force.reference, card.cohorts
    is_dated = bool(reference.seen) and len(cohorts.months) > 0
    facts = LevelFacts(
        basis=level.basis,
        new_target=new_target(level, in_force.best, reference, policy),
        restated=restatement(reference.seen, monthly([cohorts.cells]), policy.material_gap),
        odd=[
            one
            for one in levelled.samples.odd
            if month_from_text(one.month) > cohorts.last - ODD_WATCH_MONTHS
        ],
        may_be_new=not is_dated and reference.fingerprint not in ("", fingerprint(cohorts.table)),
    )
    straight, still_weak = card.model.method.straight, levelled.still_weak
    return decide(
        levelled.evidence, card.changes, facts, alarms, policy, straight=straight, still_weak=still_weak
    )


def proposal_for(levelled: Levelled, action: Action) -> Proposal:
    """What a decision calls for. Where no new curve can be fitted, a shift stands in for a refit."""
    if action == "refit" and not isinstance(levelled.fresh, Calibration):
        action = "shift"
    return propose(levelled, "keep" if action == "shift" and levelled.level.basis == "curve" else action)


def propose(levelled: Levelled, action: Action, method: Method | None = None) -> Proposal:
    """Shape, then levels, then margins and floor. A refit uses the card's own method unless another is given."""
    card, samples, model = levelled.card, levelled.samples, levelled.card.model
    if action == "refit":
        fresh = fit_curve(replace(model, method=method), card.cohorts, samples) if method else levelled.fresh
        curve = _first_curve(fresh, None)
        curve = replace(curve, findings=curve.findings + model.findings)
    else:
        assert card.in_force is not None
        curve = card.in_force.best
        if action == "keep" and not card.changes.move_final_pds(card.config):
            return Proposal(action, card.in_force.calibration, card.approved.margins if card.approved else [])
    if action != "keep":
        curve = _by_segment(curve, model.by, card.cohorts, samples, levelled.moves)
    return finished(levelled, action, curve)


def finished(levelled: Levelled, action: Action, curve: Calibration) -> Proposal:
    """Any curve at the card's level, unless it is kept, with its margins, its floor and the PDs of its grades."""
    card, level = levelled.card, levelled.level
    best = curve if action == "keep" else level.reached(curve)
    if card.model.method.upper_bounds and best is not curve and curve.method == card.settings.method:
        best = replace(best, why=phrase("fit.prudent_scaled"))
    scale = card.config.scale
    final, margins = with_margins(best, level, card.cohorts.table, card.config.margins, scale.floor)
    final = final.on_scales(points=scale.points.scale(), grades=(master := scale.master))
    if scale.assign == "mean":
        final = final.assign(grade_means(master, pds_on(level.sample, final), level.sample.detailed.weight))
    return Proposal(action, final.assign("table") if scale.assign == "table" else final, margins)


def fit_curve(
    model: CurveModel, cohorts: Cohorts, samples: Samples, pooled: Calibration | UnsuitableError | None = None
) -> Calibration | UnsuitableError:
    """A new curve on the shape's sample. `pooled` is the fit to all mature rows, if that has been made."""
    if not uses_shape_sample(model, cohorts, samples):
        return pooled or model.fit(cohorts.table)
    if isinstance(curve := model.fit(samples.levelled.table(samples.shape)), UnsuitableError):
        return curve
    # The weights have changed the numbers of rows, which are facts.
    rows = cohorts.rows_of(samples.shape)
    groups = model.score.split(rows)[1]
    special = {name: replace(group, rows=groups[name].rows) for name, group in curve.special.items()}
    return replace(curve, special=special, sample=curve.sample and replace(curve.sample, rows=rows.rows))


def uses_shape_sample(model: CurveModel, cohorts: Cohorts, samples: Samples) -> bool:
    """Whether a new curve is other than the plain fit. A development file and the low-default methods ignore time."""
    is_plain = samples.levelled is cohorts.cells and (samples.shape == cohorts.mature).all()
    return model.method.needs_defaults and not model.development and not is_plain


def _first_curve(fitted: Calibration | UnsuitableError | None, approved: Calibration | None) -> Calibration:
    """The new curve or, failing that, the approved one."""
    if isinstance(fitted, Calibration):
        return fitted
    if approved is None:
        raise fitted or UnsuitableError("No curve was fitted.")
    return approved


def _with_segment_moves(
    curve: Calibration, by: str | None, cohorts: Cohorts, samples: Samples, basis: LevelBasis
) -> tuple[Calibration, dict[str, SegmentLevel]]:
    """A long-run level has no moves. Only the current level reads young cohorts."""
    if by is None or basis == "long_run":
        return _by_segment(curve, by, cohorts, samples, {}), {}
    rows = samples.usual if basis == "current" else samples.usual & cohorts.mature
    return with_latest_moves(curve, by, cohorts, rows, samples.counted)


def _by_segment(
    curve: Calibration, by: str | None, cohorts: Cohorts, samples: Samples, moves: Mapping[str, SegmentLevel]
) -> Calibration:
    return (
        curve
        if by is None
        else with_segment_levels(curve, by, cohorts, samples.usual, samples.counted, moves)
    )
