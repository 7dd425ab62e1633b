"""Forecasts side by side on held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from scorecal.core.wording import Sentence
from scorecal.results.rates import Period, Rates
from scorecal.statistics.evaluation import Evaluation

SplitKind = Literal["sample", "time", "folds", "given"]


@dataclass(frozen=True)
class Difference:
    """The mean of one forecast's loss less another's on the same rows, with a 95% interval."""

    mean: float
    lower: float
    upper: float
    verdict: Literal["better", "worse", "tied", "same"]


@dataclass(frozen=True)
class Differences:
    brier: Difference
    log_loss: Difference


@dataclass(frozen=True, kw_only=True, repr=False)
class Forecast(Evaluation):
    """One forecast's figures on the held-out rows.

    `differences` are from the proposed forecast, which has none itself.
    """

    derived: ClassVar = ("gini", "brier_total", "log_loss_total", "brier_skill", "log_loss_skill", "readings")

    reliability: list[Rates]
    differences: Differences | None


@dataclass(frozen=True)
class Unsuitable:
    """Why a method could not be fitted without the held-out rows. `reason` is a key under [unsuitable]."""

    unsuitable: Sentence
    reason: str = "other"


@dataclass(frozen=True)
class HeldOut:
    """The held-out rows, and each forecast's figures on them.

    `kind` is "sample", "time", "folds" or, in a validation, "given". `before` and `after` name forecasts.

    `seen` says that the approved calibration was made with these rows, which flatters it.
    """

    kind: SplitKind
    folds: int
    months: Period
    rows: int
    defaults: int
    score_auc: float
    seen: bool
    before: str | None
    after: str
    forecasts: Mapping[str, Forecast | Unsuitable]

    def fitted(self, name: str | None) -> Forecast | None:
        found = self.forecasts.get(name or "")
        return found if isinstance(found, Forecast) else None
