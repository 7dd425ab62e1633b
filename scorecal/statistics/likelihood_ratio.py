"""The joint test that a forecast's calibration intercept is 0 and its slope 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit

from scorecal.core.arguments import takes_weight
from scorecal.core.errors import UnsuitableError
from scorecal.core.facts import Printout
from scorecal.core.logistic import is_separated
from scorecal.core.outcomes import OutcomeCoding
from scorecal.core.score import log_odds_of
from scorecal.core.table import held
from scorecal.statistics.evaluation import forecast_table
from scorecal.statistics.hypothesis import HypothesisTest, figure

_BANDS = 20_000


@dataclass(frozen=True, repr=False)
class RecalibrationTest(HypothesisTest):
    """A small `p_value` says that a Platt refit would do better than the PDs as they are."""

    statistic: float
    p_value: float

    name = "Recalibration test (likelihood ratio)"
    hypothesis = "the calibration intercept is 0 and the slope is 1"
    alternative = "a logistic refit would do better than the PDs"

    def _printout(self) -> Printout:
        return self._shown(f"chi-squared = {figure(self.statistic)}, on 2 degrees of freedom", self.p_value)


@takes_weight
def recalibration_test(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> RecalibrationTest:
    """The deviance that a logistic refit on logit(PD) removes, against χ² with 2 degrees of freedom.

    Weighted and clustered rows count at their effective size.

    Args:
        pds: A PD from 0 to 1 for each row, fixed before the outcomes were known.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        The `statistic`, and a `p_value` that is small when a refit would do better than the PDs.

    Raises:
        ScorecalError: A PD, weight or count is out of range, an outcome label has no declared meaning, or
            the columns differ in length or index.
        UnsuitableError: There are under three distinct PDs, or they separate the outcomes.

    Examples:
        >>> import scorecal as sc
        >>> sc.recalibration_test([0.01, 0.05, 0.2], [12, 41, 70], count=[500, 400, 200]).p_value < 0.01
        True
    """
    # Importing statsmodels takes longer than a small run does, so only this function loads it.
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    table, _ = forecast_table(pds, default, weight, count, id, coding)
    bands = held(table.rekeyed(log_odds_of(table.score))).banded(_BANDS)
    if len(bands) < 3 or not 0 < bands.rate < 1 or is_separated(bands):
        raise UnsuitableError("This test needs three or more distinct PDs that do not separate the outcomes.")
    forecast, rates = expit(bands.score), bands.bad / bands.weight
    size = bands.weight * bands.efficiency(forecast)
    model = GLM(rates, np.column_stack([np.ones(len(bands)), bands.score]), Binomial(), var_weights=size)
    refitted = model.fit(start_params=[0.0, 1.0], method="newton", disp=False).deviance
    statistic = max(float(model.family.deviance(rates, forecast, size) - refitted), 0.0)
    return RecalibrationTest(statistic, float(chdtrc(2, statistic)))
