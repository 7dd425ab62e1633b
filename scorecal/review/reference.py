"""What a proposal must remember, so that later outcomes can be judged against it."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from scorecal.core.calibration import Calibration
from scorecal.core.logistic import logit
from scorecal.core.ranking import ranking
from scorecal.data.strata import month_text
from scorecal.results.reference import Approved, ApprovedRecord, Mix, Reference
from scorecal.review.decision import CardDecision
from scorecal.review.level.long_run import year_pds
from scorecal.review.measures import (
    centre_of,
    fingerprint,
    grade_weights,
    implied_gini,
    information,
    keyed_by_pd,
    mean_pd,
)
from scorecal.review.months import monthly
from scorecal.review.pipeline import Levelled, Proposal
from scorecal.statistics.slope import recalibration


def reference_for(levelled: Levelled, decided: CardDecision, proposal: Proposal) -> Reference:
    """A kept calibration keeps its reference, so new cohorts go on adding up. A shift renews only the level."""
    card = levelled.card
    level = levelled.level
    samples = levelled.samples
    best = proposal.final.best_estimate()
    cohorts, in_force, is_weak = card.cohorts, card.in_force, decided.decision == "redevelop"
    history, by_year = (
        (level.history.months, _year_pds(levelled, best)) if level.basis == "long_run" else ({}, {})
    )
    if in_force and proposal.action == "keep":
        before = in_force.reference
        return replace(before, history=history or before.history, year_pds=by_year, redevelop=is_weak)
    shape, scale = samples.levelled.table(samples.shape), card.config.scale.master
    keyed = keyed_by_pd(shape, best)
    ranked = ranking(keyed_by_pd(cohorts.rows_of(samples.shape), best))
    if card.model.development:
        slope_variance, known = card.model.development.precision(best)
    else:
        line = recalibration(keyed_by_pd(best.score.split(shape)[0], best))
        slope_variance, known = float(np.nan_to_num(line.slope_se**2)), information(keyed)
    renewed = Reference(
        seen=monthly([cohorts.cells]),
        fingerprint=fingerprint(cohorts.table),
        accounts=card.accounts,
        basis=level.basis,
        target=level.rate,
        shared_with=level.shared_with,
        history=history,
        year_pds=by_year,
        level_variance=level.variance,
        centre=centre_of(keyed_by_pd(level.sample, best)),
        slope_variance=slope_variance,
        information=known,
        shape_until=month_text(cohorts.last) if len(cohorts.months) else None,
        auc=ranked.auc,
        auc_se=ranked.auc_se,
        implied_gini=implied_gini(keyed),
        ranking_defaults=cohorts.cells.distinct_defaults(samples.shape),
        mix=Mix.of(samples.counted, best.score),
        grade_shares=dict(
            zip(scale.names, grade_weights(samples.counted, proposal.final, scale).tolist(), strict=True)
        ),
        redevelop=is_weak,
    )
    if in_force is None or card.changes.are_another_card:
        return renewed
    before, gini = in_force.reference, levelled.evidence.gini
    kept_ranking = replace(
        renewed,
        auc=before.auc,
        auc_se=before.auc_se,
        implied_gini=before.implied_gini,
        ranking_defaults=before.ranking_defaults,
    )
    if proposal.action == "shift":
        return replace(
            kept_ranking,
            seen=before.seen | renewed.seen,
            slope_variance=before.slope_variance,
            information=before.information,
            shape_until=before.shape_until or renewed.shape_until,
        )
    has_weakened = (
        levelled.evidence.reference_counts and gini.significant and gini.value < card.config.policy.gini_amber
    )
    if not (is_weak or has_weakened):
        return renewed
    # A weaker ranking must not become its own yardstick. The flatter curve promises a lower Gini, so what it
    # promises is restated for the mix of the first reference.
    promised = implied_gini(keyed_by_pd(shape, in_force.best))
    implied = renewed.implied_gini * before.implied_gini / promised if promised > 0 else np.nan
    return replace(kept_ranking, implied_gini=implied)


def _year_pds(levelled: Levelled, best: Calibration) -> dict[str, float]:
    """Each year's mean PD under the proposal. Years that the extract lacks move as its own rows do."""
    sample, earlier = levelled.level.sample, {}
    if in_force := levelled.member.in_force:
        move = logit(mean_pd(sample, best)) - logit(mean_pd(sample, in_force.best))
        earlier = {year: float(expit(logit(pd) + move)) for year, pd in in_force.reference.year_pds.items()}
    return earlier | {str(year): pd for year, pd in year_pds(levelled.card.cohorts, best).items()}


def as_approved(levelled: Levelled, decided: CardDecision, proposal: Proposal) -> Approved:
    """The proposal as it would be once approved, without a record on disk."""
    reference = reference_for(levelled, decided, proposal)
    return Approved(
        proposal.final, ApprovedRecord(levelled.card.definition, reference, "", proposal.margins, None), b""
    )
