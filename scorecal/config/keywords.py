"""The [data] section as the keywords of a function, for editors and type checkers."""

from collections.abc import Mapping, Sequence
from datetime import date as Date
from typing import Literal, TypedDict

_Labels = str | float | Sequence[str | float]


class DataKeywords(TypedDict, total=False):
    """Every setting of `DataSettings` but its path."""

    encoding: str
    sheet: str | int
    separator: str
    decimal: Literal[".", ","]
    day_first: bool
    date_format: str
    columns: Sequence[str]
    join: Sequence[Mapping[str, object]]
    where: Mapping[str, object]
    default: str
    default_at: float
    default_value: _Labels
    good_value: _Labels
    unknown_value: _Labels
    default_date: str
    closed_date: str
    arrears: Mapping[str, _Labels]
    probation_months: int
    weight: str
    count: str
    id: str | Sequence[str]
    segment: str
    exposure: str
    sample: str
    test_value: _Labels
    date: str
    horizon_months: int
    as_of: str | Date
    all_mature: bool
    snapshot: bool
    exclude: Sequence[Mapping[str, str | Date]]
    exact_scores: bool
    confirmed: Mapping[str, object]
