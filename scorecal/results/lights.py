"""Traffic lights: a test's result with a word, a direction and a colour."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from scorecal.core.wording import Phrase

Status = Literal["green", "amber", "red", "grey"]
_SEVERITY = ("grey", "green", "amber", "red")


@dataclass(frozen=True)
class Light:
    """A test's traffic light.

    `reason` is a key under [light] in the wording. `p_value` is adjusted for the number of tests.
    """

    status: Status
    reason: str
    p_value: float = np.nan

    @property
    def alarming(self) -> bool:
        return self.status in ("amber", "red")


def worst(lights: Iterable[Light]) -> Light:
    """The gravest light and, among equals, the one with the smallest p-value."""

    def gravity(light: Light) -> tuple[int, bool, float]:
        return _SEVERITY.index(light.status), light.reason == "fitted", -np.nan_to_num(light.p_value, nan=2)

    return max(lights, key=gravity, default=Light("grey", "no_test"))


@dataclass(frozen=True)
class Statistic:
    """The figure behind a light, for its line among the other tests. `name` is a key under [backtests.figure]."""

    name: str
    figure: float
    reference: float
    p_value: float
    note: Phrase
