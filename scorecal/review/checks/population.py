"""How a card's population has moved: the stability of its scores, and its concentration in grades."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from scorecal.core.wording import phrase
from scorecal.results.checks import GradeConcentration, Stability, StabilityBin
from scorecal.results.lights import Light, Statistic
from scorecal.results.reference import effective_size
from scorecal.review.checks.case import Case, Verdict
from scorecal.review.measures import grade_weights, months_of
from scorecal.validation.stability import concentration


def _stability(case: Case) -> Stability | None:
    if case.today is None or (case.reference and not case.reference.mix.size):
        return None
    mix, score, cells = case.mix, case.tested.score, case.card.cohorts.cells
    found = mix.stability(case.today, score, case.config.policy.amber_level)
    names: list[tuple[float | str | None, float | str | None, str | None]] = [
        (low, high, None) for low, high in pairwise([None, *map(score.label, mix.edges), None])
    ]
    names += [(None, None, group) for group in mix.groups]
    shares = zip(names, found.reference_counts, found.current_counts, strict=True)
    earlier, current = case.populations
    return Stability(
        psi=found.value,
        critical=found.critical,
        p_value=found.p_value,
        sizes=(mix.size, effective_size(case.today)),
        bins=[
            StabilityBin(*name, then, now, at in found.empty_bins)
            for at, (name, then, now) in enumerate(shares)
            if then or now
        ],
        months=months_of(cells, current),
        reference_months=None if case.reference else months_of(cells, earlier),
        reference="approved" if case.reference else "earlier",
    )


def check_stability(case: Case) -> tuple[Stability | None, Verdict]:
    if not (found := _stability(case)):
        return None, Verdict(Light("grey", "no_reference"))
    policy, p_value = case.config.policy, found.p_value
    # Scores need no outcomes, so this test is as good on fitted rows as on any.
    light = replace(case.judge, fitted=False).alarm(
        p_value, found.psi > policy.psi_amber, "shifted", may_be_red=found.psi > policy.psi_red
    )
    if light.status == "green" and found.critical > policy.psi_red:
        light = Light("grey", "too_few", p_value)
    return found, Verdict(light, [phrase("decision.unstable", psi=found.psi)] if light.alarming else [])


def _concentration(case: Case) -> GradeConcentration:
    scale, before = case.config.scale.master, case.reference.grade_shares if case.reference else {}
    shares = grade_weights(case.today or case.card.cohorts.table, case.tested, scale)
    found = concentration(shares, list(before.values()) if tuple(before) == scale.names else None)
    return GradeConcentration(
        **vars(found), largest_grade=scale.names[int(shares.argmax())], largest_share=float(shares.max())
    )


def check_concentration(case: Case) -> tuple[GradeConcentration, Verdict]:
    found, judge = _concentration(case), replace(case.judge, fitted=False)
    note = phrase("backtests.about.hi", grade=found.largest_grade, share=found.largest_share)
    statistic = Statistic("hi", found.hi, found.hi_initial, found.p_value, note)
    if np.isnan(found.hi_initial):
        return found, Verdict(Light("grey", "no_reference"), statistic=statistic)
    material = found.hi - found.hi_initial > judge.policy.material_concentration
    light = judge.alarm(found.p_value, material, "concentrated")
    return found, Verdict(light, statistic=statistic)
