"""Which column says whose a row is, and whether the rows are snapshots of the same accounts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scorecal.core.arrays import Floats, Integers, Mask, dot, run_starts
from scorecal.io.columns import distinct
from scorecal.io.ids import read_ids
from scorecal.io.reader import CellError
from scorecal.io.survey import Profile

_OBLIGOR = r"obligor|customer|cust|client|borrower|member|counterparty|company|firm|客户\w*"
_ACCOUNT = r"loan|account|acct|acc|contract|application|app|facility|agreement|card|[账帐]\w*|合同\w*"
_ABROAD = r"kunden?|konto|vertrags?|cliente|cuenta|conta|contrato?|compte"
_OWNER = rf"(?:{_OBLIGOR}|{_ACCOUNT}|{_ABROAD})(?:id|no|nr|nummer|$| id| key| no| nr| num| number| ref| code)"
ID = rf"id|uuid|key|{_OWNER}"
AMOUNT = r"amount|amnt|amt|balance|bal|limit|exposure|ead|income|inc|salary|instal+ment|principal|weight|lgd"
_ARREARS = r"dpd|arrears?|past due|overdue|delinq\w*|dlq\w*|days late|bucket|逾期\w*"
_NOT_NOW = (
    r"max|worst|ever|num|times|last|prior|prev\w*|since|hist\w*|amount|amnt|amt|balance|date|next|\d+ ?y\w*"
)
_MONTH_DAYS = 30.44


def _ids(column: Profile) -> NDArray[np.uint64] | None:
    try:
        return read_ids(column.cells)
    except CellError:
        return None


def find_id(columns: Sequence[Profile], days: NDArray[np.datetime64] | None) -> Profile | None:
    """The obligor if possible, else the account; but only one that is never twice on a date."""
    named = [column for column in columns if column.named(ID) and not column.named("row|index")]
    found = []
    for column in named:
        if (ids := _ids(column)) is not None:
            keys = (ids if days is None else ids + days.view(np.uint64))[ids != 0]
            if 2 * len(keys) > len(ids) and len(pd.unique(keys)) == len(keys):
                # Beside an account that recurs, an id that never does only numbers the rows.
                found.append(
                    (len(pd.unique(ids)) == len(ids), not column.named(rf"(?:{_OBLIGOR})(?:id)?"), column)
                )
    return min(found, key=lambda entry: entry[:2])[2] if found else None


def possible_ids(columns: Sequence[Profile]) -> list[Profile]:
    """The columns that could be an id, judged on a few rows in any order, the likeliest first."""
    varied = [
        column for column in columns if not column.named(f"row|index|{AMOUNT}") and _varies_like_id(column)
    ]
    return sorted(varied, key=lambda column: (not is_owner(column), not column.named(ID)))


def is_owner(column: Profile) -> bool:
    """Whether the name is that of an account's or an obligor's id, and not of a branch's or a product's."""
    return column.words == ["id"] or column.named(_OWNER)


def _varies_like_id(column: Profile) -> bool:
    if pa.types.is_temporal(column.cells.type) or (
        pa.types.is_nested(column.cells.type) and not column.named(ID)
    ):
        return False
    codes, values = distinct(column.cells)
    # In a file sorted by account, a few rows hold few accounts, each in one run.
    if len(values) < 8 or (5 * len(values) < len(codes) and len(run_starts(codes)) > len(values)):
        return column.named(ID) and len(values) > 100
    if column.named(ID):
        return True
    texts = map(str, values[:8].to_pylist())
    return not (
        any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e-\d+)?", text) for text in texts) or column.starts_with_dates
    )


@dataclass(frozen=True)
class Recurrence:
    """How a column's values recur. The first three figures are means over the rows, or over the defaults.

    `others` is the number of other rows with a row's value, and `overlapping` that of those within a horizon
    of it. `copies` is the number of default rows that stand for one default. `once_a_date` says that a value is
    hardly ever twice on a date, and `telling` that chance would have put it there often.
    """

    others: float
    overlapping: float
    copies: float
    once_a_date: bool = False
    telling: bool = False

    @property
    def snapshots(self) -> bool:
        return self.once_a_date and self.overlapping >= 1 and (self.telling or self.copies >= 2)


def recurrence(
    column: Profile, days: NDArray[np.datetime64] | None, bad: Mask, rows: Floats, horizon: int
) -> Recurrence | None:
    """From a random sample in which each row stands for `rows`, by counting pairs. None if too few recur."""
    if (ids := _ids(column)) is None:
        return None
    kept = (ids != 0) if days is None else (ids != 0) & ~np.isnat(days)
    owner, bad, rows = pd.factorize(ids[kept])[0], bad[kept], rows[kept]
    if _pairs(owner, np.ones(len(owner))) < 40:
        return None
    total, defaults = rows.sum(), rows[bad].sum()
    others, copies = _pairs(owner, rows) / total, 1.0
    if _pairs(owner[bad], np.ones(bad.sum())) >= 40 and defaults < total:
        beyond_chance = _pairs(owner[bad], rows[bad]) / defaults - others * defaults / total
        copies = max(1 + beyond_chance / (1 - defaults / total), 1.0)
    if days is None:
        return Recurrence(others, 0.0, copies)
    day, reach = days[kept].view(np.int64), max(round((horizon - 0.5) * _MONTH_DAYS), 1)
    dated, ones = (owner << 32) + day - day.min(), np.ones(len(day))
    by_chance = _pairs(dated, ones, reach) * _pairs(day, ones) / max(_pairs(day, ones, reach), 1)
    overlapping = _pairs(dated, rows, reach) / total
    return Recurrence(others, overlapping, copies, _pairs(dated, ones) <= 0.1 * by_chance, by_chance >= 20)


def _pairs(key: Integers, rows: Floats, reach: int = 0) -> float:
    """The weight of the ordered pairs of different rows whose keys are at most `reach` apart."""
    order = np.argsort(key)
    key, rows = key[order], rows[order]
    running = np.cumsum(rows)
    return 2 * dot(rows, running[np.searchsorted(key, key + reach, "right") - 1] - running)


def find_arrears(columns: Sequence[Profile]) -> tuple[Profile, int] | None:
    """How far behind an account is on the row's date, and the usual threshold of default in that unit."""
    for column in columns:
        if column.named(_ARREARS) and not column.named(_NOT_NOW) and column.numbers:
            values = column.numbers.values[column.numbers.values >= 0]
            if len(values) and values.max() > 0 and np.median(values) == 0:
                in_days = column.named("dpd|days") or values[values > 0].mean() > 15
                return column, 1 if values.max() == 1 else 90 if in_days and values.max() > 12 else 3
    return None


def find_buckets(columns: Sequence[Profile]) -> Profile | None:
    """Arrears that are kept as named buckets."""
    named = (column for column in columns if column.named(_ARREARS) and not column.named(_NOT_NOW))
    return next((column for column in named if not column.numbers and 2 <= len(column.counts) <= 15), None)


def find_worst_arrears(columns: Sequence[Profile]) -> tuple[Profile, int] | None:
    """The furthest that a loan fell behind, and the usual threshold of default in that unit."""
    for column in columns:
        if (
            column.named(_ARREARS)
            and column.named("max|worst")
            and column.numbers
            and not column.named("prior|prev\\w*|last")
        ):
            return column, 90 if np.nanmax(column.numbers.values) > 30 else 3
    return None
