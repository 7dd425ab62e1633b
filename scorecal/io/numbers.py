"""Number columns: decimal marks, grouped digits, percentages, missing values and worded codes."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorecal.core.labels import label_key, word_code
from scorecal.io.chunk import Field
from scorecal.io.columns import (
    MISSING,
    MIXED,
    as_text,
    distinct,
    first_row,
    flags,
    matches,
    narrow,
    plain,
    quoted,
    text_bytes,
)
from scorecal.io.reader import CellError
from scorecal.io.totals import names_a_total

_OTHER = {".": ",", ",": "."}
_GAP = "[ '’\u00a0\u202f\u2009]"
_USUAL_MISSING = ["NA", "NULL", "null", "N/A", ".", "\\N"]
_MARKS = {".": "a decimal point", ",": "a decimal comma"}
# SAS's special missing values.
_SPECIAL_MISSING = [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"]
_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CNY|RMB|JPY|INR|BRL|MXN|CAD|AUD|NZD|HKD|SGD|ZAR|PLN|SEK|NOK|DKK|CZK|"
    r"RUB|TRY|KRW|IDR|元|円|원|zł|Kč|kr\.?|Rs\.?|Rp|руб\.?)"
)


def _pattern(mark: str) -> str:
    """Numbers with this decimal mark. Digits may be grouped in threes, or in the Indian way."""
    other = f"[{_OTHER[mark]}]"
    groups = (
        rf"[1-9]\d{{0,2}}(?:(?:{other}\d{{3}})+|(?:{_GAP}\d{{3}})+)|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"
    )
    return rf"[+−-]?(?:(?:\d+|{groups})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+|{_GAP}?%)?"


_NUMBER = {mark: _pattern(mark) for mark in _OTHER}


def _typed_text(column: pa.Array) -> pa.Array:
    """The cells of a column that were typed as text."""
    if column.type == MIXED:
        return pc.if_else(column.field("number").is_null(), column.field("text"), None)
    return as_text(column)


def _bare(values: pa.Array) -> pa.Array:
    """Cells without spaces around them or a currency, and with a minus in place of an accountant's brackets."""
    values = pc.utf8_trim_whitespace(narrow(values))
    data = text_bytes(values)[1]
    if not ((data > ord("9")) | (data == ord("$")) | (data == ord("("))).any():
        return values
    for old, new in (
        (rf"^([(+−-]?){_CURRENCY}{_GAP}*([(+−-]?[\d.,])", r"\1\2"),
        (rf"([\d)]){_GAP}*{_CURRENCY}(\)?)$", r"\1\2"),
        (r"^\(([\d.,][^()]*)\)$", r"-\1"),
    ):
        values = pc.replace_substring_regex(values, old, new)
    return values


def shown_mark(columns: Iterable[pa.Array], presumes_point: bool) -> str | None:
    """The decimal mark of the first value that can be read in only one way.

    With `presumes_point`, 1.234 is such a value.
    """
    for column in columns:
        text = _typed_text(plain(column))
        for start in range(0, len(text), 8192):
            values = _bare(text.slice(start, 8192).unique())
            point, comma = matches(values, _NUMBER["."]), matches(values, _NUMBER[","])
            if presumes_point:
                comma = comma & ~(point & matches(values, r"[^,]*\.[^,]*"))
            if (point != comma).any():
                return "." if point[(point != comma).argmax()] else ","
    return None


class NumberColumn:
    """Reads one column of one file, batch by batch.

    `find_mark` gives the decimal mark of the whole column, and is called only when a value has a mark.
    """

    def __init__(self, field: Field, find_mark: Callable[[], str | None]) -> None:
        self.field, self.find_mark = field, find_mark
        self.words = dict.fromkeys([*MISSING, *_SPECIAL_MISSING], np.nan)
        self.words |= {label_key(code): word_code(index) for index, code in enumerate(field.codes)}
        # A declared code may be a word, such as NaN or NA, that the fast ways would take as missing.
        self.failures = 2 if field.codes else 0
        self.currency: str | None = None

    def __call__(self, column: pa.Array) -> NDArray[np.float64]:
        column = plain(column)
        kind = column.type
        if kind == MIXED:
            numbers = self._from_mixed(column)
        elif pa.types.is_decimal(kind):
            # By way of text, because Arrow's own conversion does not give the nearest float.
            numbers = _floats(as_text(column))
        elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            numbers = _floats(column)
        else:
            numbers = self._from_text(as_text(column))
        if (infinite := np.isinf(numbers)).any():
            row = int(infinite.argmax())
            raise CellError(
                row, f'"{as_text(column)[row]}" is not a finite number. Correct or empty the cell.'
            )
        return numbers

    def _from_mixed(self, column: pa.Array) -> NDArray[np.float64]:
        numbers = np.array(_floats(column.field("number")))
        if self.field.percent:
            if column.field("percent").null_count and 0 < np.nanmax(numbers, initial=0) <= 1:
                raise CellError(
                    int(np.nanargmax(numbers)),
                    "no value is above 1, so they may be shown as percentages, which cannot be told in this "
                    "kind of workbook. Save it as .xlsx.",
                )
            shown = flags(column.field("percent"))
            numbers[shown] = [float(f"{100 * number:.15g}") for number in numbers[shown]]
        return np.where(np.isnan(numbers), self._from_text(_typed_text(column)), numbers)

    def _from_text(self, text: pa.Array) -> NDArray[np.float64]:
        _, data = text_bytes(text)
        present = {mark for mark in _OTHER if (data == ord(mark)).any()}
        mark = self.find_mark() if present or data.max(initial=0) >= 0xEF else "."
        if mark is None or _OTHER[mark] in present:
            return self._from_any_text(text, mark)
        pointed = pc.replace_substring(text, ",", ".") if "," in present else text
        # Arrow's own conversion is fastest, first of all cells and then of all but the usual words for none.
        while self.failures < 2:
            if self.failures:
                pointed = pc.if_else(pc.is_in(text, pa.array(_USUAL_MISSING)), None, pointed)
            try:
                return _floats(pointed)
            except pa.ArrowInvalid:
                self.failures += 1
        # Most cells are plain even so. Only the others need the slower reading.
        pointed = pc.ascii_trim_whitespace(pointed)
        simple = matches(pointed, r"-?\d+(?:\.\d+)?")
        numbers = np.array(_floats(pc.if_else(simple, pointed, None)))
        others = np.flatnonzero(~simple)
        try:
            numbers[others] = self._from_any_text(text.take(others), mark)
        except CellError as error:
            error.row = int(others[error.row])
            raise
        return numbers

    def _from_any_text(self, text: pa.Array, mark: str | None) -> NDArray[np.float64]:
        codes, written = distinct(text)
        values = _bare(written := written.fill_null(""))
        valid = matches(values, _NUMBER[mark or "."])
        if mark is None:
            valid = valid & matches(values, "[^.,]*")
        digits = pc.if_else(valid, values, None)
        digits = pc.replace_substring_regex(digits, f"{_GAP}|[+{_OTHER[mark or '.']}]", "")
        # An exponent is exact, where dividing by 100 is not.
        for old, new in ((",", "."), ("−", "-"), ("%", "" if self.field.percent else "e-2")):
            digits = pc.replace_substring(digits, old, new)
        numbers = np.array(_floats(digits))
        others = np.flatnonzero(~valid)
        for index in others:
            value = written[index].as_py().strip()
            if (key := label_key(value)) not in self.words:
                known = pc.is_in(pc.utf8_lower(values.take(others)), pa.array(list(self.words)))
                shown = quoted(value, len(others) - int(flags(known).sum()))
                raise CellError(
                    first_row(codes, np.arange(len(values)) == index),
                    _fault(value, shown, mark, self.field.advice),
                )
            numbers[index] = self.words[key]
        if not values.equals(written):
            self._check_currency(pc.if_else(valid, written, None), codes)
        return numbers[codes]

    def _check_currency(self, values: pa.Array, codes: NDArray[np.int32]) -> None:
        signs = pc.struct_field(pc.extract_regex(narrow(values), f"(?P<sign>{_CURRENCY})"), "sign")
        for sign in signs.drop_null().unique().to_pylist():
            self.currency = self.currency or sign
            if sign != self.currency:
                raise CellError(
                    first_row(codes, flags(pc.equal(signs, sign))),
                    f"the amount is in {sign}, and others are in {self.currency}. Convert them to one currency.",
                )


def _floats(column: pa.Array) -> NDArray[np.float64]:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _fault(value: str, shown: str, mark: str | None, advice: str) -> str:
    bare = _bare(pa.array([value]))[0].as_py()
    readable = any(re.fullmatch(pattern, bare, re.ASCII) for pattern in _NUMBER.values())
    if readable and mark is None:
        return (
            f"in {shown} the separator could mark decimals or thousands. "
            'Say which mark is the decimal one:  decimal = "."  or  decimal = ","  under [data].'
        )
    if readable and mark:
        return (
            f"{shown} does not fit a column of numbers with {_MARKS[mark]}. Write them all in one way, "
            f'or set  decimal = "{_OTHER[mark]}"  under [data] if that is the decimal mark.'
        )
    if value.startswith(("#", "Err:")):
        return f"{shown} is a spreadsheet error, not a number. Mend the formula or empty the cell."
    if label_key(value).lstrip("+-") in ("inf", "infinity", "∞"):
        return f"{shown} is not a finite number. Correct or empty the cell."
    if names_a_total(value):
        return f"{shown} is not a number, and marks a totals row. Delete the row."
    if not shown.startswith('"'):
        return (
            "the cell holds text, as do many others, and not a number. Check that this is the right column."
        )
    return f"{shown} is not a number. {advice.replace('{cell}', shown)}"
