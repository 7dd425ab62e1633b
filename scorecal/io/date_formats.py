"""The names of months, and dates that need `date_format`: counts of days, and patterns such as %y%m%d."""

import datetime as dt
import re
import unicodedata
from contextlib import suppress
from functools import cache

from scorecal.core.errors import ScorecalError

_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz/mrz/maerz april mai juni juli august september oktober november dezember",
    "jänner feber - - - - - - - - - -",
    "januari februari maart/mrt april mei juni juli augustus september oktober november december",
    "januar februar marts/mars april maj juni juli augusti september oktober november desember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre/setiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "styczeń luty marzec kwiecień maj czerwiec lipiec sierpień wrzesień październik listopad grudzień",
    "stycznia lutego marca kwietnia maja czerwca lipca sierpnia września października listopada grudnia",
    "январь февраль март апрель май июнь июль август сентябрь октябрь ноябрь декабрь",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "ocak şubat mart nisan mayıs/mayis haziran temmuz ağustos eylül ekim kasım/kasim aralık/aralik",
    "januari februari maret april mei juni juli agustus/agt september oktober november desember",
)
# Excel's is right from March 1900 on, since Excel takes 1900 for a leap year.
EPOCHS = {"excel": dt.date(1899, 12, 30), "sas": dt.date(1960, 1, 1)}
_COUNT = re.compile(r"(-?\d{1,7}|\d{9,12})(?:[.,]\d+)?")
_DIGITS = {"%y": 2, "%Y": 4, "%m": 2, "%d": 2, "%j": 3}
_OFFERED = ("excel", "sas", "%y%m%d", "%d%m%Y", "%m%d%Y", "%y-%b", "%y%b", "%y/%b", "%y %b")


def _plain(word: str) -> str:
    return "".join(sign for sign in unicodedata.normalize("NFKD", word.casefold()) if sign.isalpha())


@cache
def month_named(word: str) -> int:
    """The month of which a word is the name, or its first three letters or more. 0 if none, or several."""
    start = _plain(word)
    months = {
        month
        for language in _NAMES
        for month, names in enumerate(language.split(), 1)
        if any(_plain(name).startswith(start) for name in names.split("/"))
    }
    return months.pop() if len(months) == 1 and len(start) >= 3 else 0


def check_date_format(date_format: str) -> str:
    """The format as `formatted` takes it."""
    if date_format.casefold() in EPOCHS:
        return date_format.casefold()
    with suppress(ValueError, re.error):
        day = dt.datetime(2024, 11, 28, tzinfo=dt.UTC)
        if re.search("%[yY]", date_format):
            found = dt.datetime.strptime(day.strftime(date_format), date_format)
            if found.date() in (day.date(), dt.date(2024, 11, 1), dt.date(2024, 1, 1)):
                return date_format
    raise ScorecalError(
        f'date_format is "{date_format}", but it should be "excel", "sas" or a pattern such as "%y%m%d", '
        "in which %Y or %y is the year, %m or %b the month and %d the day."
    )


def months_spanned(date_format: str) -> int:
    """0 for a format of days, 1 for one of months and 12 for one of years."""
    if date_format in EPOCHS or re.search("%[dj]", date_format):
        return 0
    return 1 if re.search("%[mbB]", date_format) else 12


def formatted(text: str, date_format: str) -> dt.date | None:
    """The date of a text that has lost its time of day, or None if it does not have the format."""
    text = text.strip()
    if date_format in EPOCHS:
        if not (count := _COUNT.fullmatch(text)) or not (days := int(count[1])):
            return None
        # SAS counts a date with a time in seconds.
        days = days // 86_400 if date_format == "sas" and days >= 10**8 else days
        with suppress(OverflowError):
            return EPOCHS[date_format] + dt.timedelta(days)
        return None
    for pattern in dict.fromkeys([re.sub(r"[T ,:]*%[HI].*", "", date_format), date_format]):
        with suppress(ValueError):
            return _parsed(text, pattern)
    return None


def _parsed(text: str, pattern: str) -> dt.date:
    if re.fullmatch("(?:%[yYmdj])+", pattern):
        # A number has lost its leading zeros, and strptime would read 24011 as some date.
        size = sum(_DIGITS[part] for part in re.findall("%.", pattern))
        text = re.sub(r"[.,]0+$", "", text).zfill(size)
        if len(text) != size:
            raise ValueError(text)
    if re.search("%[bB]", pattern):
        text = re.sub(r"[^\W\d_]{3,}", lambda word: _numbered(word[0]), text)
        pattern = re.sub("%[bB]", "<%m>", pattern)
    return dt.datetime.strptime(text, pattern).date()


def _numbered(word: str) -> str:
    return f"<{month}>" if (month := month_named(word)) else word


def fits(texts: list[str], date_format: str) -> bool:
    """Whether all the texts have the format, and most are dates of a time when loans were scored."""
    usual = 0
    for text in texts:
        if not (date := formatted(text, date_format)):
            return False
        usual += 1985 <= date.year <= 2040 and (len(text.strip()) > 4 or not text.strip().isdigit())
    return 2 * usual > len(texts)


def likely_formats(texts: list[str]) -> tuple[str, ...]:
    return tuple(date_format for date_format in _OFFERED if fits(texts, date_format))
