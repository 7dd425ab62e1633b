"""The early read: the current level against the PDs under test, and the young cohorts' defaults so far."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from scorecal.core.wording import phrase
from scorecal.data.strata import month_text
from scorecal.results.checks import EarlyRead, YoungCohort
from scorecal.results.lights import Light
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.measures import mean_pd
from scorecal.review.vintages import Vintages


def check(review: CardReview) -> tuple[EarlyRead | None, CheckResult]:
    if (current := review.levelled.member.current) is None:
        return None, CheckResult(Light("grey", "no_test"))
    pd, policy = mean_pd(review.levelled.samples.counted, review.tested.best_estimate()), review.config.policy
    found = EarlyRead(current.mean_pd, pd, current.mean_pd / pd, _young_cohorts(review))
    if review.reference is None and review.levelled.level.basis == "current":
        return found, CheckResult(Light("grey", "given"))
    # Without young or new cohorts, the forecast rests on the very rows that the PDs were made on.
    light_policy = replace(review.light_policy, fitted=not current.rows and review.test_sample.role != "new")
    variance = (
        current.error**2
        + light_policy.cycle_variance(pd)
        + (review.reference.level_variance if review.reference else 0)
    )
    light = light_policy.gap(
        found.ratio - 1, 2 * ndtr(-abs(np.log(found.ratio)) / np.sqrt(variance)), policy.material_gap
    )
    if light.status == "green" and light_policy.is_blind(variance):
        light = Light("grey", "too_few", light.p_value)
    return found, CheckResult(light, [phrase("decision.early", ratio=found.ratio)] if light.alarming else [])


def _young_cohorts(review: CardReview) -> list[YoungCohort]:
    cohorts, strata = review.card.cohorts, review.card.cohorts.cells.strata
    if cohorts.until is None or not cohorts.young.any():
        return []
    vintages = Vintages.of(
        cohorts, (cohorts.mature & strata.dated) | cohorts.young, review.tested.best_estimate()
    )
    counts, found = cohorts.cells.by_stratum() * cohorts.young, []
    so_far = strata.timed & (strata.month + strata.age <= cohorts.until)
    for at in np.flatnonzero(~vintages.mature):
        month, size = int(vintages.months[at]), vintages.rows[at].sum()
        rate, due, pd = (
            part.sum() / size
            for part in (vintages.defaults[at], vintages.expected[at], vintages.rows[at] * vintages.pds)
        )
        own = counts * (strata.month == month)
        if due > 1e-6 * pd:
            found.append(
                YoungCohort(
                    month_text(month), cohorts.until - month, round(own.sum()), round(own @ so_far), rate, due
                )
            )
    return found
