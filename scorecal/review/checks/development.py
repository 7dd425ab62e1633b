"""Whether the run's outcomes agree with the shape that a development sample gives."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from scorecal.core.calibration import Calibration
from scorecal.core.wording import phrase
from scorecal.results.checks import Criterion
from scorecal.results.extract import DevelopmentSample
from scorecal.results.lights import Light, worst
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.evidence import bend_from_line
from scorecal.review.measures import keyed_by_pd
from scorecal.statistics.slope import recalibration


def check(review: CardReview) -> tuple[DevelopmentSample | None, CheckResult]:
    found = _agreement(review)
    return found, _result(review, found) if found else CheckResult(Light("grey", "no_test"))


def _agreement(review: CardReview) -> DevelopmentSample | None:
    """The slope and bend of the outcomes against the development shape.

    They are measured on the usual mature rows, with every period at one level.
    """
    card, sample, samples = review.card, review.card.model.development, review.levelled.samples
    if sample is None:
        return None
    slope, error, bend = np.nan, np.nan, Criterion()
    ordinary = card.model.score.split(samples.levelled.table(samples.usual & card.cohorts.mature))[0]
    if isinstance(curve := review.levelled.fresh, Calibration) and len(ordinary):
        keyed = keyed_by_pd(ordinary, curve)
        slope_variance, information = sample.precision(curve)
        line = recalibration(keyed)
        slope, error = line.slope, math.sqrt(line.slope_se**2 + slope_variance)
        bend = bend_from_line(keyed, information, review.config.policy) if slope > 0 else bend
    return DevelopmentSample(
        files=sample.files,
        rows_read=sample.rows_read,
        rows=sample.table.rows,
        defaults=sample.table.defaults,
        default_rate=sample.table.rate,
        slope=slope,
        slope_se=error,
        slope_p=float(2 * ndtr(-abs(slope - 1) / error)),
        bend=bend.value,
        bend_p=bend.p_value,
    )


def _result(review: CardReview, found: DevelopmentSample) -> CheckResult:
    policy, light_policy = review.config.policy, replace(review.light_policy, fitted=False)
    slope_p, bend_p = light_policy.adjusted(np.array([found.slope_p, found.bend_p]))
    tilted = not policy.slope_low <= found.slope <= policy.slope_high
    light = light_policy.alarm(slope_p, tilted, "other_slope")
    if (bent := light_policy.alarm(bend_p, found.bend > policy.material_bend, "bent")).alarming:
        light = worst([light, bent])
    if light.alarming:
        ground = phrase("decision.development", slope=found.slope, bend=np.nan_to_num(found.bend).item())
        return CheckResult(light, [ground])
    # A pass needs a test that could have seen a slope twice as far from 1 as the policy allows.
    if light.status == "green" and found.slope_se > 1 - policy.slope_low:
        return CheckResult(Light("grey", "too_few", light.p_value))
    return CheckResult(
        Light("grey", "unsettled", light.p_value) if light.status == "green" and tilted else light
    )
