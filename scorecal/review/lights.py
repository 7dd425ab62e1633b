"""How a policy turns tests into lights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from scorecal.config.policy import Policy
from scorecal.core.arrays import Floats
from scorecal.results.checks import Criterion
from scorecal.results.lights import Light, worst
from scorecal.statistics.backtest import Groups
from scorecal.statistics.binomial import binomial_p, binomial_p_high
from scorecal.statistics.goodness import holm


def gap_p_values(groups: Groups, fit_variance: Any, correlation: float = 0.0) -> Floats:
    """Two-sided binomial p-values that also count the error of the fit behind the PDs.

    A variance v in the PDs' log-odds widens the gap's variance by 1 + n·p·(1 − p)·v, which is the same
    as shrinking the sample by that factor.
    """
    size = groups.size / (1 + groups.size * groups.pds * (1 - groups.pds) * fit_variance)
    counts = size, np.minimum(groups.events * (size / groups.size), size), groups.pds
    return np.minimum(
        2 * np.minimum(binomial_p(*counts, correlation), binomial_p_high(*counts, correlation)), 1
    )


def criterion(value: float, p_value: float, material: bool, policy: Policy) -> Criterion:
    return Criterion(float(value), float(p_value), bool(material), bool(p_value < policy.decision_level))


@dataclass(frozen=True)
class LightPolicy:
    """Applies a policy to one card's tests.

    Tests on `fitted` rows never pass. PDs that are `prudent` on purpose are at worst amber for being high.
    """

    policy: Policy
    correlation: float = 0.0
    fitted: bool = False
    prudent: bool = False
    fitted_reason: str = "fitted"

    def by_construction(self, is_given: bool) -> "LightPolicy":
        """The policy for a level that cannot fail, if it `is_given`."""
        return replace(self, fitted=True, fitted_reason="given") if is_given else self

    def gaps(
        self, groups: Groups, fit_variance: Any, *, material: float, least_expected: float
    ) -> list[Light]:
        raw = gap_p_values(groups, fit_variance, self.correlation)
        pds, lights = groups.pds, []
        variance = (1 - pds) / (groups.size * pds) + (1 - pds) ** 2 * fit_variance + self.cycle_variance(pds)
        thin = self.is_blind(variance) | (groups.size * np.minimum(pds, 1 - pds) < least_expected)
        for p_value, gap, is_thin in zip(self.adjusted(raw), groups.rate / pds - 1, thin, strict=True):
            light = self.gap(gap, p_value, material)
            is_quiet = not light.alarming and light.reason != self.fitted_reason
            lights.append(Light("grey", "too_few", light.p_value) if is_thin and is_quiet else light)
        return lights

    def cycle_variance(self, pds: Any) -> Any:
        """The variance that one year's economy adds to a default rate, relative to its PD."""
        return self.correlation * (np.exp(-(ndtri(pds) ** 2) / 2) / pds) ** 2 / (2 * np.pi)

    def is_blind(self, variance: Any) -> Any:
        """Whether a test of a relative gap with this variance would have missed the policy's inconclusive one."""
        return ndtri(1 - self.policy.amber_level / 2) * np.sqrt(variance) > self.policy.inconclusive_gap

    def gap(self, gap: float, p_value: float, material: float) -> Light:
        """The light for a default rate that is above its PD by the share `gap`."""
        light = self.alarm(p_value, abs(gap) > material, "too_low" if gap > 0 else "too_high")
        return replace(light, status="amber") if light.status == "red" and gap < 0 and self.prudent else light

    def stability(self, psi: float, critical: float, p_value: float, *, moved: bool = False) -> Light:
        """The light for a PSI. A pass needs a test that could have seen a red one. `moved` is another material sign."""
        policy = self.policy
        light = self.alarm(
            p_value, psi > policy.psi_amber or moved, "shifted", may_be_red=psi > policy.psi_red
        )
        return (
            Light("grey", "too_few", light.p_value)
            if light.status == "green" and critical > policy.psi_red
            else light
        )

    def adjusted(self, p_values: Floats) -> Floats:
        return holm(p_values) if self.policy.adjust_p_values else p_values

    def alarm(self, p_value: float, material: bool, reason: str, *, may_be_red: bool = True) -> Light:
        """The light for an adjusted p-value. A material gap that is not proved is no alarm, but no pass either."""
        p_value = float(p_value)
        if np.isnan(p_value):
            return Light("grey", "too_few")
        if material and p_value < self.policy.amber_level:
            return Light(
                "red" if may_be_red and p_value < self.policy.red_level else "amber", reason, p_value
            )
        if self.fitted or material:
            return Light("grey", self.fitted_reason if self.fitted else "unsettled", p_value)
        return Light("green", "pass", p_value)


def overall(lights: Sequence[Light], sizes: Sequence[float] | None = None) -> Light:
    """One light for several groups: the gravest alarm, or green if the evidence covers most of them.

    `sizes` are the groups' rows. Groups with under a hundredth of the rows are not counted among those tested.
    """
    gravest = worst(lights)
    weight = np.ones(len(lights)) if sizes is None else np.array(sizes)
    if gravest.status != "green":
        return gravest
    counted = [light for light, size in zip(lights, weight, strict=True) if size >= weight.sum() / 100]
    if 2 * sum(light.reason == "too_few" for light in counted) > len(counted):
        return Light("grey", "too_few", gravest.p_value)
    passed, tested = (
        weight @ [light.reason in reasons for light in lights]
        for reasons in (("pass",), ("pass", "unsettled"))
    )
    return gravest if 2 * passed > tested else Light("grey", "unsettled", gravest.p_value)
