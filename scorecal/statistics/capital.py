"""Risk weights by the Basel formulas for the internal ratings-based approach (CRE31)."""

from typing import Any, Literal, get_args, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from scorecal.core.arguments import SeriesLike, per_row, position_in, probabilities, refuse, shaped_like
from scorecal.core.arrays import Floats
from scorecal.core.errors import ScorecalError
from scorecal.core.score import choice
from scorecal.statistics.cycle import conditional_pds

AssetClass = Literal["corporate", "mortgage", "revolving", "other_retail"]

_WORST_YEAR = float(ndtri(0.001))
# Below this PD the maturity adjustment runs into a pole, and would make safer obligors weigh more.
_LEAST_ADJUSTED_PD = 1e-5


@overload
def risk_weight(
    pds: float,
    loss_rate: ArrayLike = 0.45,
    asset_class: AssetClass = "corporate",
    maturity: ArrayLike = 2.5,
    sales: ArrayLike | None = None,
) -> float: ...
@overload
def risk_weight(
    pds: SeriesLike,
    loss_rate: ArrayLike = 0.45,
    asset_class: AssetClass = "corporate",
    maturity: ArrayLike = 2.5,
    sales: ArrayLike | None = None,
) -> "pd.Series": ...
@overload
def risk_weight(
    pds: ArrayLike,
    loss_rate: ArrayLike = 0.45,
    asset_class: AssetClass = "corporate",
    maturity: ArrayLike = 2.5,
    sales: ArrayLike | None = None,
) -> Floats: ...
def risk_weight(
    pds: ArrayLike,
    loss_rate: ArrayLike = 0.45,
    asset_class: AssetClass = "corporate",
    maturity: ArrayLike = 2.5,
    sales: ArrayLike | None = None,
) -> Any:
    """The risk weight of exposures that are not in default. It is an indication, not a regulatory return.

        RW = 12.5 · LGD · [Φ((Φ⁻¹(PD) + √R·Φ⁻¹(0.999)) / √(1 − R)) − PD] · maturity adjustment

    No floor is put on the PD or the loss rate, and Basel II's factor of 1.06 is left out. `loss_rate`,
    `maturity` and `sales` are each one number for all, or one for each PD.

    Args:
        pds: One-year PDs.
        loss_rate: The loss given default, from 0 to 1.
        asset_class: It sets the asset correlation R. Only "corporate" has a maturity adjustment.
        maturity: The effective maturity in years, which is held within 1 and 5.
        sales: A firm's annual sales in millions, which are held within 5 and 50. Smaller firms have a
            lower R. Where they are missing, R is not lowered.

    Returns:
        Risk weights in the shape of `pds`, where 1.0 is 100%.

    Raises:
        ScorecalError: A value is out of range, the asset class is unknown, or a retail class has `sales`.

    Examples:
        >>> import scorecal as sc
        >>> sc.risk_weight([0.001, 0.01], loss_rate=0.45, asset_class="corporate").round(4).tolist()
        [0.2965, 0.9232]
    """
    choice(asset_class or "", "asset_class", get_args(AssetClass))
    p = probabilities(pds)
    loss = per_row(loss_rate, "loss_rate", pds)
    years = per_row(maturity, "maturity", pds)
    advice = "is not a loss rate from 0 to 1. Write 45% as 0.45."
    refuse((loss < 0) | (loss > 1), loss, position_in("loss_rate"), advice)
    refuse(years < 0, years, position_in("maturity"), "is not a number of years.")
    correlation = _correlation(p, asset_class)
    if sales is not None:
        if asset_class != "corporate":
            raise ScorecalError(f'sales applies only to  asset_class = "corporate", not "{asset_class}".')
        size = per_row(sales, "sales", pds, missing=50)
        refuse(size < 0, size, position_in("sales"), "is not a firm's annual sales in millions.")
        correlation = correlation - 0.04 * (1 - (np.clip(size, 5, 50) - 5) / 45)
    weight = 12.5 * loss * np.maximum(conditional_pds(p, _WORST_YEAR, correlation) - p, 0)
    if asset_class == "corporate":
        b = (0.11852 - 0.05478 * np.log(np.maximum(p, _LEAST_ADJUSTED_PD))) ** 2
        weight *= (1 + (np.clip(years, 1, 5) - 2.5) * b) / (1 - 1.5 * b)
    return shaped_like(weight, pds, "risk_weight")


def _correlation(pds: Floats, asset_class: AssetClass) -> Floats | float:
    if asset_class in ("mortgage", "revolving"):
        return 0.15 if asset_class == "mortgage" else 0.04
    riskiest, safest, decay = (0.12, 0.24, 50) if asset_class == "corporate" else (0.03, 0.16, 35)
    return safest + (riskiest - safest) * np.expm1(-decay * pds) / np.expm1(-decay)
