"""How a card's population has moved: the stability of its scores, and its concentration in grades."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from scorecal.core.wording import phrase
from scorecal.results.checks import GradeConcentration, Stability, StabilityBin
from scorecal.results.lights import Light, Statistic
from scorecal.results.reference import effective_size
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.measures import grade_weights, months_of
from scorecal.statistics.stability import concentration


def _stability(review: CardReview) -> Stability | None:
    if review.today is None or (review.reference and not review.reference.mix.size):
        return None
    mix, score, cells = review.mix, review.tested.score, review.card.cohorts.cells
    found = mix.stability(review.today, score, review.config.policy.amber_level)
    names: list[tuple[float | str | None, float | str | None, str | None]] = [
        (low, high, None) for low, high in pairwise([None, *map(score.label, mix.edges), None])
    ]
    names += [(None, None, group) for group in mix.groups]
    shares = zip(names, found.reference_counts, found.current_counts, strict=True)
    earlier, current = review.populations
    return Stability(
        psi=found.value,
        critical=found.critical,
        p_value=found.p_value,
        sizes=(mix.size, effective_size(review.today)),
        bins=[
            StabilityBin(*name, then, now, at in found.empty_bins)
            for at, (name, then, now) in enumerate(shares)
            if then or now
        ],
        months=months_of(cells, current),
        reference_months=None if review.reference else months_of(cells, earlier),
        reference="approved" if review.reference else "earlier",
    )


def check_stability(review: CardReview) -> tuple[Stability | None, CheckResult]:
    if not (found := _stability(review)):
        return None, CheckResult(Light("grey", "no_reference"))
    policy, p_value = review.config.policy, found.p_value
    # Scores need no outcomes, so this test is as good on fitted rows as on any.
    light = replace(review.light_policy, fitted=False).alarm(
        p_value, found.psi > policy.psi_amber, "shifted", may_be_red=found.psi > policy.psi_red
    )
    if light.status == "green" and found.critical > policy.psi_red:
        light = Light("grey", "too_few", p_value)
    return found, CheckResult(light, [phrase("decision.unstable", psi=found.psi)] if light.alarming else [])


def _concentration(review: CardReview) -> GradeConcentration:
    scale, before = review.config.scale.master, review.reference.grade_shares if review.reference else {}
    shares = grade_weights(review.today or review.card.cohorts.table, review.tested, scale)
    found = concentration(shares, list(before.values()) if tuple(before) == scale.names else None)
    return GradeConcentration(
        **vars(found), largest_grade=scale.names[int(shares.argmax())], largest_share=float(shares.max())
    )


def check_concentration(review: CardReview) -> tuple[GradeConcentration, CheckResult]:
    found = _concentration(review)
    light_policy = replace(review.light_policy, fitted=False)
    note = phrase("backtests.about.hi", grade=found.largest_grade, share=found.largest_share)
    statistic = Statistic("hi", found.hi, found.hi_initial, found.p_value, note)
    if np.isnan(found.hi_initial):
        return found, CheckResult(Light("grey", "no_reference"), statistic=statistic)
    material = found.hi - found.hi_initial > light_policy.policy.material_concentration
    light = light_policy.alarm(found.p_value, material, "concentrated")
    return found, CheckResult(light, statistic=statistic)
