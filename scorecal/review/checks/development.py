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
from scorecal.review.checks.case import Case, Verdict
from scorecal.review.evidence import bend_from_line
from scorecal.review.measures import keyed_by_pd
from scorecal.validation.slope import recalibration


def check(case: Case) -> tuple[DevelopmentSample | None, Verdict]:
    found = _agreement(case)
    return found, _verdict(case, found) if found else Verdict(Light("grey", "no_test"))


def _agreement(case: Case) -> DevelopmentSample | None:
    """On the usual mature rows, with every period at one level."""
    card, sample, samples = case.card, case.card.model.development, case.levelled.samples
    if sample is None:
        return None
    slope, error, bend = np.nan, np.nan, Criterion()
    ordinary = card.model.score.split(samples.levelled.table(samples.usual & card.cohorts.mature))[0]
    if isinstance(curve := case.levelled.fresh, Calibration) and len(ordinary):
        keyed, (slope_variance, information) = keyed_by_pd(ordinary, curve), sample.precision(curve)
        line = recalibration(keyed)
        slope, error = line.slope, math.sqrt(line.slope_se**2 + slope_variance)
        bend = bend_from_line(keyed, information, case.config.policy) if slope > 0 else bend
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


def _verdict(case: Case, found: DevelopmentSample) -> Verdict:
    policy, judge = case.config.policy, replace(case.judge, fitted=False)
    slope_p, bend_p = judge.adjusted(np.array([found.slope_p, found.bend_p]))
    tilted = not policy.slope_low <= found.slope <= policy.slope_high
    light = judge.alarm(slope_p, tilted, "other_slope")
    if (bent := judge.alarm(bend_p, found.bend > policy.material_bend, "bent")).alarming:
        light = worst([light, bent])
    if light.alarming:
        ground = phrase("decision.development", slope=found.slope, bend=np.nan_to_num(found.bend).item())
        return Verdict(light, [ground])
    # A pass needs a test that could have seen a slope twice as far from 1 as the policy allows.
    if light.status == "green" and found.slope_se > 1 - policy.slope_low:
        return Verdict(Light("grey", "too_few", light.p_value))
    return Verdict(Light("grey", "unsettled", light.p_value) if light.status == "green" and tilted else light)
