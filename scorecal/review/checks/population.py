"""How a card's population has moved: the stability of its scores, and its concentration in grades."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from scorecal.config.policy import Policy
from scorecal.core.score import ScoreType
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.results.checks import GradeConcentration, Stability, StabilityBin
from scorecal.results.lights import Light, Statistic
from scorecal.results.reference import Mix, effective_size
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.lights import LightPolicy
from scorecal.review.measures import grade_weights, months_of, pds_on
from scorecal.statistics.stability import concentration


def stability_of(mix: Mix, today: ScoreTable, score: ScoreType, policy: Policy) -> tuple[Stability, Light]:
    """The PSI of some rows against an approved mix. The caller names their months."""
    found = mix.stability(today, score, policy.amber_level)
    names: list[tuple[float | str | None, float | str | None, str | None]] = [
        (low, high, None) for low, high in pairwise([None, *map(score.label, mix.edges), None])
    ]
    names += [(None, None, group) for group in mix.groups]
    shares = zip(names, found.reference_counts, found.current_counts, strict=True)
    bins = [
        StabilityBin(*name, then, now, at in found.empty_bins)
        for at, (name, then, now) in enumerate(shares)
        if then or now
    ]
    sizes = mix.size, effective_size(today)
    stability = Stability(found.value, found.critical, found.p_value, sizes, bins, None, None, "approved")
    return stability, LightPolicy(policy).stability(found.value, found.critical, found.p_value)


def check_stability(review: CardReview) -> tuple[Stability | None, CheckResult]:
    """Scores need no outcomes, so this test is as good on fitted rows as on any."""
    if review.today is None or (review.reference and not review.reference.mix.size):
        return None, CheckResult(Light("grey", "no_reference"))
    found, light = stability_of(review.mix, review.today, review.tested.score, review.config.policy)
    earlier, current = (months_of(review.card.cohorts.cells, rows) for rows in review.populations)
    found = replace(found, months=current)
    if not review.reference:
        found = replace(found, reference="earlier", reference_months=earlier)
    return found, CheckResult(light, [phrase("decision.unstable", psi=found.psi)] if light.alarming else [])


def _concentration(review: CardReview) -> GradeConcentration:
    scale, before = review.config.scale.master, review.reference.grade_shares if review.reference else {}
    cohorts, table = review.card.cohorts, review.today or review.card.cohorts.table
    shares, by_exposure = grade_weights(table, review.tested, scale), np.nan
    found = concentration(shares, list(before.values()) if tuple(before) == scale.names else None)
    if review.config.data.exposure:
        exposure = cohorts.cells.exposure(review.populations[1] if review.today else cohorts.mature)
        amounts = np.bincount(scale.positions(pds_on(table, review.tested)), exposure, len(scale))
        by_exposure = concentration(amounts.clip(0)).hi
    return GradeConcentration(
        **vars(found),
        largest_grade=scale.names[int(shares.argmax())],
        largest_share=float(shares.max()),
        hi_exposure=by_exposure,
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
