"""What a ranking gains: the cumulative accuracy profile (CAP), and what an input adds to the PDs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, expit, xlogy

from scorecal.core.arguments import takes_weight
from scorecal.core.arrays import Floats
from scorecal.core.facts import Printout
from scorecal.core.logistic import solve_shift
from scorecal.core.outcomes import OutcomeCoding
from scorecal.core.score import log_odds_of
from scorecal.statistics.backtest import Groups, groups_by, groups_of
from scorecal.statistics.evaluation import forecast_table
from scorecal.statistics.hypothesis import HypothesisTest, figure

GAINS_BANDS = 10

# The usual threshold, over which an input says more than the PDs do (Scallan 2011).
MARGINAL_INFORMATION = 0.02


def gains_of(groups: Groups) -> dict[str, Floats]:
    """The columns of a gains table, from groups in rising order of risk."""
    rows, bad = (np.cumsum(part[::-1]) for part in (groups.weight, groups.weight * groups.rate))
    share, captured = rows / rows[-1], bad / (bad[-1] or np.nan)
    return {
        "pd": groups.pds[::-1],
        "rows": groups.rows[::-1].round().astype(int),
        "defaults": groups.defaults[::-1].round().astype(int),
        "default_rate": groups.rate[::-1],
        "rows_share": share,
        "captured": captured,
        "lift": captured / share,
    }


@takes_weight
def gains(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    by: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> pd.DataFrame:
    """The gains table, whose `captured` against `rows_share` is the cumulative accuracy profile (CAP).

    Args:
        pds: A PD from 0 to 1 for each row.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        by: Each row's group, such as its grade. Without it there are ten bands of PDs, which never split ties.
        weight: Sampling weights.
        count: The number of obligors in each row of aggregated data.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        A row for each band or group, riskiest first by mean `pd`. `rows_share` and `captured` are the shares of the
        rows and of the defaults down to that row, and `lift` is their ratio.

    Raises:
        ScorecalError: A PD, weight or count is out of range, or the columns differ in length or index.

    Examples:
        >>> import scorecal as sc
        >>> sc.gains([0.01, 0.1], [2, 8], count=[300, 100])["captured"].tolist()
        [0.8, 1.0]
    """
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    if by is None:
        table, _ = forecast_table(pds, default, weight, count, None, coding)
        return pd.DataFrame(gains_of(groups_of(table, table.band_starts(GAINS_BANDS))))
    groups, names = groups_by(by, coding, pds=pds, default=default, weight=weight, count=count)
    return pd.DataFrame(gains_of(groups), index=names[::-1])


@dataclass(frozen=True, repr=False)
class MarginalInformation(HypothesisTest):
    """The marginal information `value` of an input, each bin's `delta`, and the likelihood-ratio test."""

    value: float
    statistic: float
    df: int
    p_value: float
    delta: dict[object, float]

    name = "Marginal information"
    hypothesis = "the input says no more about default than the PDs do"
    alternative = "its bins differ from their PDs by more than one common shift"

    def _printout(self) -> Printout:
        statistic = f"chi-squared = {figure(self.statistic)}, on {self.df} degrees of freedom"
        value = f"{figure(self.value)}, against the usual threshold of {MARGINAL_INFORMATION}"
        table = pd.DataFrame(self.delta.items(), columns=["bin", "delta"])
        return replace(self._shown(statistic, self.p_value, value=value), table=table)


def information_of(groups: Groups, names: list[object]) -> MarginalInformation:
    """Of groups by an input's bins. The PDs are first shifted to the default rate, so that its level is no finding."""
    weight, rate = groups.weight, float(np.average(groups.rate, weights=groups.weight))
    if len(weight) < 2 or not 0 < rate < 1:
        return MarginalInformation(np.nan, np.nan, len(weight) - 1, np.nan, dict.fromkeys(names, np.nan))
    log_odds = log_odds_of(groups.pds)
    pds = expit(log_odds + solve_shift(log_odds, weight, rate))
    observed, expected = (np.array([1 - share, share]) for share in (groups.rate, pds))
    statistic = 2 * float((groups.size * xlogy(observed, observed / expected)).sum())
    # A bin with one outcome has no weight of evidence, so it gets half a count of each, as do its PDs.
    half = np.where(observed.all(axis=0), 0, 0.5 / groups.size)
    delta = np.log((observed + half) / (expected + half)).T @ [1, -1]
    good, bad = observed * weight
    value, df = float(delta @ (good / good.sum() - bad / bad.sum())), len(weight) - 1
    deltas = dict(zip(names, delta.tolist(), strict=True))
    return MarginalInformation(value, statistic, df, float(chdtrc(df, max(statistic, 0))), deltas)


@takes_weight
def marginal_information(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    by: ArrayLike,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> MarginalInformation:
    """Whether an input says more about default than the PDs do (Scallan 2011). The usual threshold is 0.02.

        delta = observed weight of evidence − that of the counts which the PDs predict
        value = Σ delta · (share of non-defaults − share of defaults)

    Args:
        pds: A PD from 0 to 1 for each row. They are shifted to the observed default rate first.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        by: Each row's bin or category of the input.
        weight: Sampling weights.
        count: The number of obligors in each row of aggregated data.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        The `value`, each bin's `delta`, and the test 2·Σ O·ln(O/E) on one degree of freedom fewer than the bins.

    Raises:
        ScorecalError: A PD, weight or count is out of range, or the columns differ in length or index.

    Examples:
        >>> import scorecal as sc
        >>> found = sc.marginal_information([0.1, 0.1], [50, 150], count=[1000, 1000], by=["own", "rent"])
        >>> round(found.value, 3)
        0.336
    """
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    groups, names = groups_by(by, coding, pds=pds, default=default, weight=weight, count=count)
    return information_of(groups, list(names))
