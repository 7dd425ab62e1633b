"""Date columns, in the forms that people and exports write."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorecal.core.labels import label_key
from scorecal.io.columns import MISSING, as_label_text, distinct, first_row, narrow, plain, quoted
from scorecal.io.date_formats import EPOCHS, formatted, likely_formats, month_named, months_spanned
from scorecal.io.reader import CellError
from scorecal.io.totals import names_a_total

_TIME = (
    r"(?i)(?:t|,?\s+|:)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:z|utc|gmt)?(?:[+-]\d\d:?\d*)?\s*$"
)
# A weekday, and the words between the parts of a Spanish, Portuguese or Russian date.
_FILLERS = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | del?(?= )| ?г\.?$")
_YEAR, _ANY_YEAR = r"(?P<y>(?:19|20|21)\d\d)", r"(?P<y>\d{4}|\d\d)"
_DAY, _NAME = r"(?P<d>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<name>[^\W\d_]{3,12})"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})(?P<gap>[-/.]) ?(?P<m>\d\d?)(?P=gap) ?(?P<d>\d\d?)\.?",
        rf"{_YEAR}(?:(?P<m>\d\d)(?P<d>\d\d))?",
        # Not 190101 or 210101, which have the year in two digits.
        r"(?P<y>19[4-9]\d|20\d\d)(?P<m>\d\d)",
        r"(?P<y>9999)(?P<m>12)(?P<d>31)",
        # Not 2024.1, which a spreadsheet makes of October as well.
        rf"{_YEAR}(?:[-/]|-?m|\.(?=\d\d))(?P<m>\d\d?)",
        rf"(?P<m>\d\d?)[-/.]{_YEAR}",
        rf"{_YEAR}[-/ ]?q(?P<q>[1-4])",
        rf"q(?P<q>[1-4])[-/ ]?{_YEAR}",
        rf"(?P<q>[1-4])q[-/ ]?{_YEAR}",
        rf"{_DAY}[-/. ]*{_NAME}[-/., ]*{_ANY_YEAR}",
        rf"{_NAME}[-/. ]*{_DAY}[-/, ]+{_ANY_YEAR}",
        rf"{_NAME}[-/., ]*{_ANY_YEAR}",
        rf"{_YEAR}[-/ ]?{_NAME}(?:[-/ ]?{_DAY})?",
        rf"{_YEAR}[年년] ?(?P<m>\d\d?)[月월] ?(?:(?P<d>\d\d?)[日일])?",
    )
]
_EITHER = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")


class DateReadings(NamedTuple):
    """A text as a date with the day first and with the month first, and the order that it proves.

    `months` is the length of the month, quarter or year that the text names, and 0 for a day.
    """

    day_first: dt.date | None
    month_first: dt.date | None
    proves: bool | None = None
    dotted: bool = False
    months: int = 0


class ParsedDates(NamedTuple):
    """Each cell's first day, and the months that it spans. `periods` is None where every cell is a day."""

    days: NDArray[np.datetime64]
    periods: NDArray[np.int8] | None = None


def _date(year: str, month: int | str, day: int | str) -> dt.date | None:
    number = int(year) if len(year) == 4 else int(year) + (1900 if int(year) >= 69 else 2000)
    try:
        return dt.date(number, int(month), int(day)) if number >= 1800 else None
    except ValueError:
        return None


@lru_cache(maxsize=65_536)
def date_readings(value: str) -> DateReadings:
    text = _FILLERS.sub("", label_key(value))
    if either := _EITHER.fullmatch(text):
        first, gap, second, year = either.groups()
        day_first, month_first = _date(year, second, first), _date(year, first, second)
        proves = None if bool(day_first) == bool(month_first) else bool(day_first)
        # 24/01/31 may have the year first, so it does not prove that the day is.
        if proves and gap != "." and len(year) == 2 and _date(first, second, year):
            proves = None
        return DateReadings(day_first, month_first, proves, gap == ".")
    for form in _FORMS:
        if match := form.fullmatch(text):
            part = match.groupdict()
            month = month_named(part["name"]) if "name" in part else part.get("m") or 1
            date = _date(part["y"], 3 * int(part["q"]) - 2 if "q" in part else month, part.get("d") or 1)
            months = (
                0 if part.get("d") else 3 if "q" in part else 1 if part.get("m") or "name" in part else 12
            )
            return DateReadings(date, date, months=months)
    return DateReadings(None, None)


def days(column: pa.Array) -> tuple[NDArray[np.int32], list[str]]:
    """Codes and distinct texts, without the time of day."""
    codes, values = distinct(column)
    merged, texts = distinct(
        pc.replace_substring_regex(narrow(as_label_text(values)).fill_null(""), _TIME, "")
    )
    return codes if len(texts) == len(values) else merged[codes], texts.to_pylist()


def shown_order(columns: Iterable[pa.Array]) -> bool | None:
    """Whether the day is first, by the first date that proves it. No country writes month.day.year."""
    dotted = True
    for column in columns:
        for found in map(date_readings, days(column)[1]):
            if found.proves is not None:
                return found.proves
            dotted &= found.dotted or found.day_first == found.month_first
    return True if dotted else None


def read_dates(
    column: pa.Array, find_order: Callable[[], bool | None], date_format: str | None = None
) -> ParsedDates:
    """A time of day and its zone are dropped: the date is the one written.

    `find_order` says whether the whole column has the day first, and is called only when that matters.
    """
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return ParsedDates(plain(column).to_numpy(zero_copy_only=False).astype("datetime64[D]"))
    if getattr(column.type, "extension_name", None) == "pandas.period":
        first, last = (getattr(column.to_pandas().dt, end).to_numpy() for end in ("start_time", "end_time"))
        months = np.where(np.isnat(first), 0, np.round((last - first) / np.timedelta64(30, "D")))
        return ParsedDates(first.astype("datetime64[D]"), months.astype(np.int8) if months.any() else None)
    codes, texts = days(column)
    found = [_declared(text, date_format) if date_format else date_readings(text) for text in texts]
    dates: list[dt.date | None] = []
    for index, (text, each) in enumerate(zip(texts, found, strict=True)):
        order = True if each.day_first == each.month_first else find_order()
        date = None if order is None else each.day_first if order else each.month_first
        if date is None and label_key(text) not in MISSING:
            unread = sum(not (other.day_first or other.month_first) for other in found)
            message = _fault(text.strip(), quoted(text.strip(), unread), each, order, date_format)
            raise CellError(first_row(codes, np.arange(len(texts)) == index), message)
        dates.append(date)
    if swapped := _half_swapped(texts, found):
        raise CellError(
            first_row(codes, np.isin(np.arange(len(texts)), swapped)),
            "some dates seem to have day and month swapped. Every one that Excel took for a date has a day up "
            "to 12, and every one that it left as text a later day, as happens when it opens a file from "
            "another country. Use the original file, or import it again with this column as text.",
        )
    if date_format in EPOCHS:
        _check_epoch([date for date in dates if date and date.year < 2200], date_format)
    spans = np.array([each.months for each in found], np.int8)
    first_days = pa.array(dates, pa.date32()).to_numpy(zero_copy_only=False)[codes]
    return ParsedDates(first_days, spans[codes] if spans.any() else None)


def _declared(text: str, date_format: str) -> DateReadings:
    """A cell that lacks the format may still be a date that speaks for itself, as in another column."""
    if date := formatted(text, date_format):
        return DateReadings(date, date, months=months_spanned(date_format))
    found = date_readings(text)
    # Where the format is digits, other digits are a mistake, and not a date of another form.
    is_number = text.strip().isdigit() and not (len(text.strip()) == 8 and date_format in EPOCHS)
    in_doubt = date_format not in EPOCHS and found.day_first != found.month_first
    return DateReadings(None, None) if is_number or in_doubt else found


def _half_swapped(texts: Sequence[str], found: Sequence[DateReadings]) -> list[int]:
    """The dates that Excel may have read in the wrong order, if it left all the others as text."""
    typed = {at for at, text in enumerate(texts) if _EITHER.fullmatch(text.strip())}
    left = [found[at].day_first or found[at].month_first for at in typed]
    if not typed or any(found[at].day_first and found[at].month_first for at in typed):
        return []
    real = {
        at: each.day_first
        for at, each in enumerate(found)
        if each.day_first and not each.months and at not in typed
    }
    real = {at: date for at, date in real.items() if date.year < 9999}
    real_days = {date.day for date in real.values()}
    # Dates that are all the first of a month say nothing, unless the others are all in January.
    telling = len(real_days) > 1 or real_days == {date.month for date in left if date}
    by_chance = (12 / 31) ** len(real) * (19 / 31) ** len(left)
    if not real or max(real_days) > 12 or not telling or by_chance > 0.02:
        return []
    return [at for at, date in real.items() if date.day != date.month]


def _check_epoch(dates: Sequence[dt.date], date_format: str) -> None:
    """Stop if Excel's day counts were read as SAS's, or the reverse.

    The two counts lie 60 years apart, so the wrong one puts a whole book in the wrong century.
    """
    if dates and (max(dates).year < 1985 if date_format == "excel" else min(dates).year > 2045):
        other = "sas" if date_format == "excel" else "excel"
        raise CellError(
            0,
            f'with  date_format = "{date_format}"  the dates run from {min(dates)} to {max(dates)}. '
            f'Set  date_format = "{other}"  under [data].',
        )


def _fault(text: str, shown: str, found: DateReadings, order: bool | None, date_format: str | None) -> str:
    if order is None:
        doubt = "day-first or month-first" if found.month_first else "day-first or year-first"
        return (
            f'the date "{text}" could be {doubt}, and no other date in the column settles it. Set  '
            'day_first = true  or  day_first = false  under [data], or a pattern such as  date_format = "%y/%m/%d".'
        )
    if found.day_first or found.month_first:
        return (
            f'"{text}" does not fit a column of dates with the {"day" if order else "month"} first. '
            "Write them all in one way, and check  day_first  under [data]."
        )
    if names_a_total(text):
        return f"{shown} is not a date, and marks a totals row. Delete the row."
    if date_format:
        return f'{shown} is not a date of the form  date_format = "{date_format}". Correct the cell or the setting.'
    if offered := likely_formats([text]):
        choices = "; or ".join(
            f' date_format = "{each}"  if it is {formatted(text, each)}' for each in offered
        )
        return f'"{text}" is not a date that can be read without its format. Under [data], set {choices}.'
    return (
        f"{shown} is not a date. Correct or empty the cell; 2024-01-31 and 2024-01 are safe forms. "
        'For another form, give its pattern, such as  date_format = "%y%m%d"  under [data].'
    )
