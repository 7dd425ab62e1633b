"""Default rates against PDs in groups: the reliability table and the back-test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scorecal.core.arguments import check_paired, takes_weight, vector
from scorecal.core.arrays import Floats, Integers
from scorecal.core.errors import ScorecalError
from scorecal.core.outcomes import OutcomeCoding
from scorecal.core.table import ScoreTable
from scorecal.statistics.binomial import (
    binomial_p,
    binomial_p_high,
    jeffreys_interval,
    jeffreys_p,
    jeffreys_p_high,
)
from scorecal.statistics.evaluation import forecast_table

MOST_GROUPS = 1000


@dataclass(frozen=True, eq=False)
class Groups:
    """Groups of rows, each with its mean PD and default rate.

    `size` is the number of independent, unweighted obligors that would be as informative as the
    group: its rows, unless there are sampling weights or obligors repeat.
    """

    rows: Floats
    defaults: Floats
    weight: Floats
    size: Floats
    pds: Floats
    rate: Floats

    @property
    def events(self) -> Floats:
        """The defaults that go with `size`."""
        events = self.rate * self.size
        return np.where(
            self.size == self.rows,
            np.where(abs(events - self.defaults) < 1e-6, self.defaults, events),
            events,
        )

    @classmethod
    def join(cls, parts: list["Groups"]) -> "Groups":
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


def groups_of(table: ScoreTable, starts: Integers | None = None) -> Groups:
    """Pool a table keyed by PD into groups that begin at `starts`, or into one."""
    starts = np.zeros(1, dtype=np.intp) if starts is None else starts
    pooled = table.averaged(starts)
    rate, rows = pooled.bad / pooled.weight, pooled.counts
    size = pooled.weight / _typical_weight(pooled, rate) if pooled.weighted else rows
    size = size / _design_effect(pooled, rate)
    return Groups(rows, pooled.bad_rows, pooled.weight, size, pooled.score, rate)


def _typical_weight(pooled: ScoreTable, rate: Floats) -> Floats:
    """The weight per row that gives the rate's true variance: mostly that of the rarer outcome.

    A few defaults may have missed the heavy rows, so each outcome's weight is at least that which the group's rows
    imply for it. That is their own, scaled as the outcome's is over all groups.
    """
    weights = np.array([pooled.bad, pooled.good])
    squares = np.array([pooled.bad_squares, pooled.good_squares])
    of_rows = squares.sum(axis=0) / weights.sum(axis=0)
    due = weights @ of_rows
    scale = np.where(due > 0, squares.sum(axis=1) / np.where(due > 0, due, 1), 1)
    bad, good = np.maximum(squares / np.where(weights > 0, weights, 1), scale[:, None] * of_rows)
    return (1 - rate) * bad + rate * good


def _design_effect(pooled: ScoreTable, rate: Floats) -> Floats | float:
    """How much repeated obligors widen the variance of each group's rate.

    Residuals are taken from the group's own rate, so that a wrong PD does not pass for dependence.
    """
    if pooled.obligors is None:
        return 1.0
    centre = np.where((rate > 0) & (rate < 1), rate, 0.5)
    independent, clustered = pooled.variances(1 - centre, -centre)
    return clustered / independent


def rates(groups: Groups, level: float = 0.95) -> dict[str, Floats]:
    """Each group's counts, mean PD and default rate, with a Jeffreys interval for the rate."""
    lower, upper = jeffreys_interval(groups.size, groups.events, level)
    return {
        "pd": groups.pds,
        "rows": groups.rows.round().astype(np.int64),
        "defaults": groups.defaults.round().astype(np.int64),
        "default_rate": groups.rate,
        "lower": lower,
        "upper": upper,
    }


def tests(groups: Groups, correlation: float = 0.0) -> dict[str, Floats]:
    """`rates`, with observed over expected and the tests. A p-value is against "PD too low" unless named `_high`."""
    columns = rates(groups)
    counts = groups.size, groups.events, groups.pds
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio, lower, upper = (columns[name] / groups.pds for name in ("default_rate", "lower", "upper"))
    return columns | {
        "effective_rows": groups.size,
        "effective_defaults": groups.events,
        "expected": groups.pds * groups.size,
        "observed_over_expected": ratio,
        "ratio_lower": lower,
        "ratio_upper": upper,
        "jeffreys_p": jeffreys_p(*counts),
        "jeffreys_p_high": jeffreys_p_high(*counts),
        "binomial_p": binomial_p(*counts, correlation),
        "binomial_p_high": binomial_p_high(*counts, correlation),
    }


def reliability_bins(table: ScoreTable, bins: int = 10) -> dict[str, Floats]:
    return rates(groups_of(table, table.band_starts(bins)))


@takes_weight
def reliability(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    bins: int = 10,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> pd.DataFrame:
    """Mean PD against default rate, with 95% Jeffreys intervals, in bins of about equal size.

    Args:
        pds: A PD from 0 to 1 for each row, fixed before the outcomes were known.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        bins: The most bins to make. Ties are never split, so there may be fewer.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        A row for each bin, safest first: `pd`, `rows`, `defaults`, `default_rate`, `lower` and `upper`.

    Raises:
        ScorecalError: A PD, weight or count is out of range, an outcome label has no declared meaning, or
            the columns differ in length or index.

    Examples:
        >>> import scorecal as sc
        >>> sc.reliability([0.01, 0.05], [6, 18], count=[500, 400])["default_rate"].tolist()
        [0.012, 0.045]
    """
    if not isinstance(bins, int | np.integer) or bins < 1:
        raise ScorecalError(f"bins is {bins!r}, but must be a whole number of 1 or more.")
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    table, _ = forecast_table(pds, default, weight, count, id, coding)
    return pd.DataFrame(reliability_bins(table, bins))


@takes_weight
def backtest(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    correlation: float = 0.0,
    by: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> pd.DataFrame:
    """Test each distinct PD, or each group's mean PD, against its defaults.

    Args:
        pds: A PD from 0 to 1 for each row, fixed before the outcomes were known.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        correlation: The asset correlation of the binomial test, from 0 to below 1.
        by: Each row's group, such as its grade or segment. At most 1,000 groups.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        A row for each PD or group, safest first, with the columns of `reliability`, `observed_over_expected`
        and its interval, and the tests. `jeffreys_p` and `binomial_p` are small when the PD is too low, and
        `jeffreys_p_high` and `binomial_p_high` when it is too high.

    Raises:
        ScorecalError: A PD, weight or count is out of range, an outcome label has no declared meaning, or
            the columns differ in length or index.

    Examples:
        >>> import scorecal as sc
        >>> sc.backtest([0.01], [9], count=[400])["binomial_p"].round(4).tolist()
        [0.0208]
    """
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    if by is None:
        table, _ = forecast_table(pds, default, weight, count, id, coding)
        return pd.DataFrame(tests(groups_of(table, np.arange(len(table))), correlation))
    groups, names = groups_by(by, coding, pds=pds, default=default, weight=weight, count=count, id=id)
    return pd.DataFrame(tests(groups, correlation), index=names)


def groups_by(by: ArrayLike, coding: OutcomeCoding, **given: ArrayLike | None) -> tuple[Groups, "pd.Index"]:
    """The groups of a user's columns and their labels, in rising order of mean PD."""
    forecast_table(**given, coding=coding)
    check_paired(**given, by=by)
    codes, names = pd.factorize(vector(by, "by"), use_na_sentinel=False)
    if len(names) > MOST_GROUPS:
        raise ScorecalError(f"by has {len(names):,} groups; at most {MOST_GROUPS:,} can be tested.")
    columns = {key: vector(column, key) for key, column in given.items() if column is not None}
    parts = []
    for code, name in enumerate(names):
        own = {key: column[codes == code] for key, column in columns.items()}
        try:
            table, _ = forecast_table(**own, coding=coding)
        except ScorecalError as error:
            raise ScorecalError(f'Group "{name}": {error}') from error
        parts.append(groups_of(table))
    order = np.argsort([part.pds[0] for part in parts], kind="stable")
    return Groups.join([parts[at] for at in order]), pd.Index(names, name="group")[order]
