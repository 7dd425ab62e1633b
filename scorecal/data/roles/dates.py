"""Which columns are dates, and which of them is when the score was given, the loan defaulted or it closed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from scorecal.core.labels import label_key
from scorecal.data.roles.outcome import BAD_NAME, Outcome
from scorecal.io.columns import as_text, distinct
from scorecal.io.dates import date_readings, days
from scorecal.io.survey import Profile

_DAY = r"(?<!to )\w*(?:date|datum)|dt|d|fecha|\w*日期"
_YEAR = r"year|yr|\w*jahr|a[nñ]o|anio|anno|ann[eé]e|jaar|rok|\w*年[份度]"
_PERIOD = rf"{_YEAR}|month|quarter|period|cohort|vintage|yyyymm|safra|monat|mes|\w*月份"
_START = (
    r"issue\w*|open\w*|orig\w*|appl\w*|approv\w*|disburs\w*|fund\w*|grant\w*|obs\w*|snapshot|as of|scor\w*|"
    r"report\w*|cohort|vintage|safra|book\w*|start|month end|(?:放款|申请|观察)\w*"
)
_CLOSED = r"clos\w*|exit\w*|end|ended|terminat\w*|settle\w*|paid|payoff|repaid|resol\w*|status"
# A life event, the credit file, the contract's future, or something that follows from the outcome.
_NOT_START = (
    rf"{_CLOSED}|{BAD_NAME}|last|next|first (?:credit|cr|trade)|earliest|oldest|since|birth\w*|dob|born|hire\w*|"
    r"employ\w*|found\w*|incorporat\w*|built|model year|matur\w*|expir\w*|due|extract\w*|load\w*|updated?|"
    r"modif\w*|recover\w*|(?<!first )p(?:a?y)me?nt|vehicle|car|manufact\w*|baujahr|"
    r"geburts?\w*|nacimiento|nascimento|naissance|nascita|letzte\w*|[uú]ltim[oa]|derni[eè]re?|end(?:e|datum)|fin|"
    r"cierre|cl[oô]ture|venc\w*|[eé]ch[eé]ance|f[aä]llig\w*|(?:出生|结清|到期|最后|最近)\w*"
)
# A mortgage is made on its closing or settlement date, while other loans end on theirs.
_EITHER_END = r"closing|settlement"
_ELAPSED = (
    r"days|months|years|age|term|num|count|amount|amnt|amt|balance|income|score|points|rate|id|no|number"
)
# Most columns of a wide file hold words, small whole numbers or decimals, and need no closer look.
_PLAINLY_NO_DATE = re.compile(r"\D*|-?\d{1,5}|(?!(?:19|20)\d\d\.\d\d$)-?\d*[.,]\d+(?:e-?\d+)?")
_LOOKS_LIKE_DATE = re.compile(r"\d{2,4}[-/. ][^\W\d]{3,9}\.?|[^\W\d]{3,9}\.?[-/. ]+\d{2,4}")
# Between these days an Excel count and a SAS count cannot be taken for each other.
_PLAUSIBLE = np.datetime64("1985-01-01"), np.datetime64("2044-12-31")


@dataclass(frozen=True, eq=False)
class DateColumn:
    """A column that holds dates.

    `days` is None where the cells cannot be read. `date_format` is the one that they need, if any.

    `sure` says that name and values both support the role, and `rivals` are other columns that could have it.
    """

    column: Profile
    days: NDArray[np.datetime64] | None
    date_format: str | None = None
    sure: bool = True
    rivals: tuple[Profile, ...] = ()


def as_dates(column: Profile) -> DateColumn | None:
    """The column as dates, if it is one. A number such as 2024 or 45322 is a date only by its name."""
    named = column.named(f"{_DAY}|{_PERIOD}|{_START}") and (column.named(_DAY) or not column.named(_ELAPSED))
    texts = [label_key(text) for text in as_text(column.cells.drop_null()[:20]).to_pylist()]
    if not named and all(map(_PLAINLY_NO_DATE.fullmatch, texts)):
        return None
    # No score is as large as 202401.
    if column.dates and (named or not column.numbers or np.nanmin(column.numbers.values) > 190_000):
        return DateColumn(column, column.dates.values)
    may_guess = (named or not column.numbers) and not column.options.date_format
    for pattern in column.date_formats if may_guess else ():
        dates = replace(column, options=replace(column.options, date_format=pattern)).dates
        if dates and _PLAUSIBLE[0] <= np.nanmin(dates.values) and np.nanmax(dates.values) <= _PLAUSIBLE[1]:
            return DateColumn(column, dates.values, pattern)
    if column.starts_with_dates and not column.numbers:
        return DateColumn(column, None)
    worded = 2 * sum(bool(_LOOKS_LIKE_DATE.fullmatch(text)) for text in texts) > len(texts)
    # A date column that cannot be read is still the date. Without it, a run would take every row as mature.
    return (
        DateColumn(column, None)
        if texts and (column.named(r"(?<!to )date|datum") or (named and worded))
        else None
    )


def rough_days(date: DateColumn) -> NDArray[np.datetime64] | None:
    """The days as well as they can be read, for a look at a column that nobody has vouched for.

    A cell that is no date is left empty. Where day and month could be either way round, more months are likelier.
    """
    if date.days is not None and not (date.column.dates and date.column.dates.ambiguous):
        return date.days
    if not date.column.starts_with_dates:
        return None
    codes, texts = days(date.column.cells)
    found = [date_readings(text) for text in texts]
    orders = [[each.day_first for each in found], [each.month_first for each in found]]
    best = max(orders, key=lambda order: (len(order) - order.count(None), len({d.month for d in order if d})))
    return np.array(best, dtype="datetime64[D]")[codes]


def possible_dates(columns: Sequence[Profile]) -> list[DateColumn]:
    """The columns that could say when the score was given, the likeliest first."""
    possible = [c for c in columns if c.named("month end") or not c.named(_NOT_START)]
    either = [c for c in columns if c.named(_EITHER_END) and not c.cells.null_count]
    dated = _all_dates(possible) or _all_dates(either)
    return sorted(dated, key=lambda date: (is_named_start(date.column), _likelihood_rank(date)), reverse=True)


def _all_dates(columns: Sequence[Profile]) -> list[DateColumn]:
    return [date for column in columns if (date := as_dates(column))]


def is_named_start(column: Profile) -> bool:
    return column.named(_START)


def varies(date: DateColumn) -> bool:
    """A column with one date in every row may only say when the extract was made."""
    return len(distinct(date.column.cells.drop_null())[1]) > 1


def start_dates(dated: Sequence[DateColumn]) -> list[DateColumn]:
    """Of the possible dates, those that vary, and of these the ones that are named as a start, if there are such."""
    dated = [date for date in dated if varies(date)] or dated
    return [date for date in dated if is_named_start(date.column)] or list(dated)


def _likelihood_rank(date: DateColumn) -> tuple[bool, ...]:
    column = date.column
    return column.words == ["date"], column.named(f"{_DAY}|{_PERIOD}|{_START}"), not column.named(_PERIOD)


def find_date(columns: Sequence[Profile]) -> DateColumn | None:
    """When the score was given, rather than when the loan ended or the borrower was born."""
    if not (dated := start_dates(possible := possible_dates(columns))):
        return None
    best, *others = dated
    # One date that is named as the start may be the extract's, or that of a single snapshot.
    if not is_named_start(best.column):
        others += [date for date in possible if is_named_start(date.column)]
    tied = any(
        _likelihood_rank(other)[:2] == _likelihood_rank(best)[:2] and not _restates(other, best)
        for other in others
    )
    tied = tied or any(not varies(other) for other in others if varies(best))
    sure = _likelihood_rank(best)[1] and not tied and not best.column.named(_EITHER_END)
    return replace(best, sure=sure, rivals=tuple(other.column for other in others))


def _restates(other: DateColumn, date: DateColumn) -> bool:
    """Whether one column is only the other's day, month, quarter or year."""
    if other.days is None or date.days is None:
        return False
    months = date.days.astype("datetime64[M]")
    quarters = months - (months.view(np.int64) % 3).astype("timedelta64[M]")
    forms = date.days, months, quarters, date.days.astype("datetime64[Y]")
    return any(np.array_equal(other.days, form.astype("datetime64[D]"), equal_nan=True) for form in forms)


def find_end_date(
    columns: Sequence[Profile], date: DateColumn, outcome: Outcome | None
) -> tuple[str, DateColumn] | None:
    """The date of default or of closing, with its config key. The rows that have one tell which it is."""
    named = [c for c in columns if c.named(BAD_NAME)] + [c for c in columns if c.named(_CLOSED)]
    for end in filter(
        None, (as_dates(column) for column in named if not column.named("month end|contract\\w*"))
    ):
        if end.days is None:
            continue
        filled = end.days < _PLAUSIBLE[1]
        if date.days is not None and 2 * (end.days < date.days).sum() > filled.sum():
            continue
        of_default = end.column.named(BAD_NAME)
        if outcome is None:
            if of_default:
                return "default_date", end
        elif of_default and _only_defaults(end, date, outcome):
            return "default_date", end
        elif 2 * (filled & (outcome.defaults == 1)).sum() > (outcome.defaults == 1).sum():
            return "closed_date", replace(end, sure=False)
    return None


def _only_defaults(end: DateColumn, date: DateColumn, outcome: Outcome) -> bool:
    """Whether good rows have no such date, or only one that comes after the horizon."""
    assert end.days is not None
    good, bad = ((end.days < _PLAUSIBLE[1]) & (outcome.defaults == flag) for flag in (0, 1))
    if date.days is None or not good.any():
        return not good.any()
    waited = np.nan_to_num((end.days - date.days) / np.timedelta64(1, "D"), nan=0.0)
    return bool(np.quantile(waited[good], 0.01) > waited[bad].max(initial=0) - 31)
