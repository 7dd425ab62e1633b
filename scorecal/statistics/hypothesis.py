"""The one shape of every test's result."""

import math
from typing import ClassVar

from scorecal.core.facts import Printed, Printout


class HypothesisTest(Printed):
    """A test's result. Each has a `statistic`, and a `p_value` that is small when the `alternative` holds.

    Attributes:
        name: What the test is called.
        hypothesis: The null hypothesis, in words.
        alternative: What a small p-value points to.
    """

    name: ClassVar[str]
    hypothesis: ClassVar[str]
    alternative: ClassVar[str]

    def _shown(self, statistic: str, p_value: float, **others: str) -> Printout:
        facts = {"null hypothesis": self.hypothesis, "alternative": self.alternative}
        facts |= {"statistic": statistic, "p-value": _in_words(p_value)}
        return Printout(self.name, facts | {name.replace("_", " "): text for name, text in others.items()})


def figure(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4g}"


def _in_words(p_value: float) -> str:
    if math.isnan(p_value):
        return "undefined, since these data allow no test"
    shown = "below 0.0001" if p_value < 1e-4 else f"{p_value:.3g}"
    return f"{shown}, so the null hypothesis is {'rejected' if p_value < 0.05 else 'not rejected'} at the 5% level"
