"""Whether a card ranks at all, and still as well as it did."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from scorecal.core.ranking import ranking
from scorecal.core.wording import phrase
from scorecal.results.checks import Discrimination
from scorecal.results.lights import Light
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.evidence import against_reference
from scorecal.review.measures import keyed_by_pd, months_of

# Under this share of today's rows with a score, against most of the sample's, a score has been retired.
_RETIRED = 0.05


def check(review: CardReview) -> tuple[Discrimination, CheckResult]:
    """The card's Gini against its reference. On best estimates, since a floor or grades would tie PDs."""
    if (found := review.levelled.evidence.ranking) is None:
        test_sample = replace(
            review.test_sample, parts=[(rows, pds.best_estimate()) for rows, pds in review.test_sample.parts]
        )
        keyed = test_sample.table() if review.tested.floor or review.tested.assigned else review.test_table
        found = against_reference(
            keyed,
            months_of(test_sample.cells, test_sample.strata),
            review.reference,
            review.card.settings.initial_auc,
        )
    return found, _result(review, found)


def _result(review: CardReview, found: Discrimination) -> CheckResult:
    light_policy, policy, reference = review.light_policy, review.config.policy, review.reference
    if _is_retired(review):
        return CheckResult(Light("red", "unscored"), [phrase("decision.unscored")])
    if light := _unranked(review, found):
        return CheckResult(light, [phrase("decision.unranked")])
    if np.isnan(found.reference_gini):
        return CheckResult(_against_earlier_cohorts(review) or Light("grey", "no_reference"))
    # A Gini that rests on a few defaults has next to no error by DeLong's formula, and so proves nothing.
    defaults = (
        found.defaults,
        np.inf if review.card.settings.initial_auc or not reference else reference.ranking_defaults,
    )
    p_value = found.p_value if min(defaults) >= policy.least_expected else np.nan
    light = light_policy.alarm(
        p_value, found.share < policy.gini_amber, "weaker", may_be_red=found.share < policy.gini_red
    )
    if review.levelled.still_weak and not light.alarming:
        return CheckResult(Light("amber", "still_open", light.p_value))
    return CheckResult(light)


def _against_earlier_cohorts(review: CardReview) -> Light | None:
    """Without a reference, an alarm if the card has ranked much worse since a clear change of shape."""
    cells, policy = review.card.cohorts.cells, review.config.policy
    if not (change := review.levelled.samples.shape_since):
        return None
    then, now = (
        ranking(review.everything.table((cells.strata.month >= change) == later)) for later in (False, True)
    )
    share = now.gini / then.gini if then.gini > 0 else np.nan
    light = review.light_policy.alarm(now.p_below(then.auc, then.auc_se), share < policy.gini_red, "weaker")
    return light if light.alarming else None


def _is_retired(review: CardReview) -> bool:
    score, sample, today = review.card.model.score, review.card.cohorts.table, review.today
    if today is None or today.rows < 1 / _RETIRED:
        return False
    then, now = (score.split(table)[0].total / table.total for table in (sample, today))
    return now < _RETIRED * then


def _unranked(review: CardReview, tested: Discrimination) -> Light | None:
    """A score that the whole sample does not show to rank, or that has clearly ceased to on the rows under test."""
    policy, whole = (
        review.config.policy,
        ranking(keyed_by_pd(review.card.cohorts.table, review.tested.unassigned())),
    )
    if review.card.cohorts.table.defaults < policy.least_expected or np.isnan(whole.auc):
        return None
    p_value = float(ndtr((0.5 - whole.auc) / whole.auc_se)) if whole.auc_se > 0 else float(whole.auc <= 0.5)
    has_ceased = tested.defaults >= policy.least_expected and 2 * tested.upper - 1 < policy.least_gini
    is_unproved = p_value > policy.red_level or whole.gini < policy.least_gini
    return Light("red", "unranked") if is_unproved or has_ceased else None
