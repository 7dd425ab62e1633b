"""How well a score ranks: functions of a table whose key rises with risk."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from scorecal.core.arguments import share
from scorecal.core.arrays import Floats, distinct, dot
from scorecal.core.table import ScoreTable


@dataclass(frozen=True)
class Ranking:
    """AUC (ties count a half), its standard error, and the Kolmogorov-Smirnov distance.

    All are NaN without both a default and a non-default.
    """

    auc: float
    auc_se: float
    ks: float

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """A normal confidence interval for the AUC.

        Args:
            level: The two-sided confidence level.

        Returns:
            The lower and upper limits, within 0 and 1.

        Raises:
            ScorecalError: `level` is not between 0 and 1.

        Examples:
            >>> import scorecal as sc
            >>> found = sc.evaluate([0.01, 0.05, 0.2], [5, 20, 40], count=[500, 400, 200])
            >>> [round(limit, 2) for limit in found.interval()]
            [0.74, 0.84]
        """
        margin = float(ndtri(0.5 + share(level, "level") / 2)) * self.auc_se
        return float(np.maximum(self.auc - margin, 0)), float(np.minimum(self.auc + margin, 1))

    def p_below(self, initial_auc: float, initial_se: float = 0.0) -> float:
        """Test whether the AUC has fallen.

        Args:
            initial_auc: The AUC at development, or at the initial validation.
            initial_se: Its standard error. The ECB's test takes the initial AUC as exact.

        Returns:
            The one-sided p-value, which is small when the AUC has fallen. It is NaN without a standard error.

        Examples:
            >>> import scorecal as sc
            >>> found = sc.evaluate([0.01, 0.05, 0.2], [5, 20, 40], count=[500, 400, 200])
            >>> found.p_below(0.9) < 0.01
            True
        """
        error = math.hypot(self.auc_se, initial_se)
        return float(ndtr((self.auc - initial_auc) / error)) if error > 0 else np.nan


def ranking(table: ScoreTable) -> Ranking:
    """DeLong's variance, as in Annex 3.1 of the ECB's instructions for reporting validation results."""
    bad, good = table.total_bad, table.total_good
    if not (bad > 0 and good > 0):
        return Ranking(np.nan, np.nan, np.nan)
    runs, _ = table.runs
    bad_below, good_below = np.cumsum(runs.bad) / bad, np.cumsum(runs.good) / good
    outranked = good_below - runs.good / (2 * good)
    outranking = 1 - bad_below + runs.bad / (2 * bad)
    auc = dot(runs.bad, outranked) / bad
    defaults, others = table.defaults, table.rows - table.defaults
    variance = np.nan
    if min(defaults, others) > 1:
        variance = runs.covariance(
            (outranked - auc) / bad * math.sqrt(defaults / (defaults - 1)),
            (outranking - auc) / good * math.sqrt(others / (others - 1)),
        )[0, 0]
    return Ranking(auc, math.sqrt(variance), float(np.abs(good_below - bad_below).max()))


def rank_z(table: ScoreTable) -> float:
    """The rank-sum z for "defaults have higher scores", for a table with both outcomes."""
    table = table.coarse()
    rate = table.rate
    rank = (np.cumsum(table.weight) - table.weight / 2) / table.total - 0.5
    if table.plain:
        variance = rate * (1 - rate) * dot(table.weight, rank**2)
    else:
        variance = table.covariance(rank * (1 - rate), rank * -rate)[0, 0]
    return dot(table.bad, rank) / math.sqrt(variance) if variance > 0 else 0.0


def paired_aucs(table: ScoreTable, one: Floats, other: Floats) -> tuple[float, float, float]:
    """Each ranking has a value for each row of the table, higher for riskier. The table needs both outcomes."""
    (auc, bad, good), (other_auc, other_bad, other_good) = (_terms(table, key) for key in (one, other))
    return auc, other_auc, float(table.covariance(bad - other_bad, good - other_good)[0, 0])


def _terms(table: ScoreTable, key: Floats) -> tuple[float, Floats, Floats]:
    """The AUC, and what a default and a non-default at each row add to its error."""
    position = distinct(key)[1]
    bad, good = (np.bincount(position, sums) / sums.sum() for sums in (table.bad, table.good))
    outranked, outranking = np.cumsum(good) - good / 2, 1 - np.cumsum(bad) + bad / 2
    auc = dot(bad, outranked)
    return auc, (outranked - auc)[position] / table.total_bad, (outranking - auc)[position] / table.total_good
