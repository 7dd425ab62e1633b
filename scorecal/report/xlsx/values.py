"""A value of the content as a cell shows it: what is stored, its style and the text that needs room."""

import math
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import numpy as np

from scorecal.io.writers import FIRST_DAY
from scorecal.report.cells import clean, one_line
from scorecal.report.content import Format, Formula, Input, Lamp, Link, Number, Undefined, Value
from scorecal.report.theme import Look
from scorecal.report.xlsx.styles import Style, tint

CODES: dict[Format, str] = {
    "text": "General",
    "prose": "General",
    "count": "#,##0",
    "tally": '[=0]"·";#,##0',
    "integer": "0",
    "money": "#,##0",
    "percent": "0.0%",
    "change": "+0.0%;-0.0%;0.0%",
    "pd": "0.00%",
    "score": "General",
    "points": "0.0",
    "ratio": "0.00",
    "decimal": "0.000",
    "precise": "0.0000",
    "fine": "0.00000",
    "exact": "0.00000000",
    "p_value": '[<0.001]"<0.001";0.000',
    "bp": "+#,##0.0;-#,##0.0;0.0",
    "general": "General",
    "date": "yyyy\\-mm\\-dd",
    "month": "yyyy\\-mm",
}
# Amber and red can have the same words, so their shapes tell them apart in a black-and-white print.
_SHAPES = {"green": "●", "amber": "▲", "red": "■", "grey": "○"}
_SCIENTIFIC = "0.0E+00"
_EXCEL_EPOCH = date(1899, 12, 30).toordinal()


class Shown(NamedTuple):
    """A value as one cell holds and shows it.

    `text` is as wide as what the reader sees. Only a `value` that is text can wrap.
    """

    value: float | str | Formula | Input | Link | None
    style: Style
    text: str = ""


def number_code(format: Format, values: Iterable[Value]) -> str:
    """The number format for a column, with the decimals that its values need."""
    if format not in ("pd", "score"):
        return CODES[format]
    numbers = [
        float(value)
        for value in values
        if isinstance(value, int | float | np.integer | np.floating) and math.isfinite(value)
    ]
    if format == "pd":
        return "0.000%" if any(0 < number < 0.001 for number in numbers) else CODES[format]
    if not numbers:
        return CODES[format]
    if all(number.is_integer() for number in numbers):
        return "0"
    return "0.0000" if all(abs(number) <= 1 for number in numbers if not number.is_integer()) else "0.00"


def show(value: Value, style: Style, look: Look, undefined: str = "") -> Shown:
    """The value in the style of its column and row. `undefined` is the reason to give for a NaN."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[D]").item() or math.nan
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return Shown(value, style._replace(number="General"), "FALSE")
    if isinstance(value, float | int) and math.isfinite(value):
        return _number(value, style)
    if isinstance(value, str):
        text = clean(value)
        # Excel shows long text as #### in some number formats.
        return Shown(text, style if style.number == "General" else style._replace(number="General"), text)
    if isinstance(value, date) and value == value:
        if value.toordinal() < FIRST_DAY:
            return show(value.isoformat()[:10], style, look)
        code = style.number if style.number == CODES["month"] else CODES["date"]
        return Shown(value.toordinal() - _EXCEL_EPOCH, style._replace(number=code), "0000-00-00")
    return _special(value, style, look, undefined)


def _number(value: float, style: Style) -> Shown:
    # A tiny PD must not read as zero, nor a huge number widen its column.
    if abs(value) >= 1e15 or (0 < value < 5e-6 and style.number == "0.000%"):
        return Shown(value, style._replace(number=_SCIENTIFIC), "-0.0E+000")
    if style.number == CODES["fine"] and 1e-12 < abs(value) < 5e-6:
        return Shown(value, style._replace(number=_SCIENTIFIC), "-0.0E+00")
    if style.number == CODES["precise"] and 0.99995 <= value < 1:
        style = style._replace(number="General")
    elif style.number == CODES["pd"] and abs(value * 1e5 % 10 - 5) < 1e-8:
        value = round(value, 5)  # A rate of 4.175%, and a mean PD solved to equal it, must round alike.
    return Shown(value, style, _sample(value, style.number))


def _sample(value: float, code: str) -> str:
    """Text as wide as the number in this format, with zeros for digits so that few need measuring."""
    if code == "General":
        return "0" * len(f"{value:.11g}")
    last = code.rpartition(";")[2]
    digits = len(str(round(abs(value) * (100 if "%" in last else 1))))
    commas = (digits - 1) // 3 if "," in code else 0
    sign = value < 0 or ";" in code
    return "0" * (digits + sign) + "," * commas + last.lstrip("#,0")


def _special(value: object, style: Style, look: Look, undefined: str) -> Shown:
    colours = look.theme.colours
    match value:
        case None:
            return show("–", style._replace(colour=colours["muted"]), look)
        case float() | date():
            key = "infinite" if value == math.inf else "minus_infinite" if value == -math.inf else "undefined"
            reason = undefined if undefined and key == "undefined" else look.wording(f"layout.{key}")
            return show(Undefined(reason), style, look)
        case Undefined(reason):
            grey = style._replace(colour=colours["muted"], italic=True, bold=False)
            return show(reason or look.wording("layout.undefined"), grey, look)
        case Number(number, format, muted):
            style = style._replace(colour=colours["muted"], italic=True) if muted else style
            return show(number, style._replace(number=number_code(format, [number])), look, undefined)
        case Lamp(status, words):
            colour, text = colours[status], clean(words, 200)
            lit = style._replace(colour=colour, fill=tint(colour, 0.15), bold=True, align="left")
            return Shown(text, lit._replace(number=f'"{_SHAPES[status]} "@'), f"M {text}")
        case Link(words=words):
            return Shown(value, style._replace(colour=colours["accent"], underline=True), clean(words))
        case Input():
            return _box(value, style._replace(fill=colours["input"], border="box"), look)
        case Formula(match=True):
            # The result is a word, so any number here stands for a formula that has not been calculated.
            waiting, *verdicts = (
                one_line(look.wording(f"layout.{key}"), 60) for key in ("uncalculated", "pass", "fail")
            )
            code = ('"' + waiting.replace('"', "") + '";') * 3 + "@"
            return Shown(value, style._replace(number=code), max(waiting, *verdicts, key=len))
        case Formula():
            code = CODES[value.format] if value.format else style.number
            # The result is unknown here, so leave room for any likely one.
            text = _sample(1e6 if "," in code else 10, code).ljust(9, "0")
            return Shown(value, style._replace(number=code), text)
    raise TypeError(f"A cell cannot hold {value!r}.")


def _box(box: Input, style: Style, look: Look) -> Shown:
    filled = show("" if box.value is None else box.value, style, look)
    if box.choices:
        # In a cell formatted as text, a choice such as 007 or =1+1 stays what it is.
        style = style._replace(number="@")
    text = max([filled.text, "0" * 14, *(clean(choice, 40) + "000" for choice in box.choices)], key=len)
    value = filled.value if isinstance(filled.value, int | float | str) else None
    return Shown(Input(value, choices=box.choices, lines=box.lines), style, text)
