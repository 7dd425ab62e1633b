"""How a cell looks, and how much room its text takes. Lengths are in points."""

import math
import re
import unicodedata
from functools import lru_cache, partial
from typing import Literal, NamedTuple

from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.styles.cell_style import StyleArray

from scorecal.report.theme import Theme

Align = Literal["left", "center", "right"]

WHITE = "FFFFFF"
# The room that a cell keeps around its text: an indent on one side and a gap on the other.
PADDING = 12.0

# Calibri's widths in ems, rounded up by class. Other characters count as _USUAL.
_EMS = {
    character: width
    for characters, width in {
        " ijlI.,'": 0.25,
        "frtJ:;!()[]-": 0.34,
        'cszL/"': 0.42,
        "aegkvxyEFSTZ": 0.48,
        "0123456789+<>=_": 0.51,
        "ABCKRVXY": 0.57,
        "DGHNOQU": 0.66,
        "w%&…": 0.72,
        "mMW@—": 0.89,
    }.items()
    for character in characters
}
_USUAL = 0.53
# Chinese has no spaces, so a term of this many characters is taken to be one word.
_LONGEST_TERM = 5
_WORDS = re.compile(r"[^\s\u2e80-\uffff]+ *|.[，。、；：）？！]?")


class Style(NamedTuple):
    """A cell's whole look. It is a tuple so that each distinct one is built only once."""

    colour: str
    size: float
    fill: str = ""
    bold: bool = False
    italic: bool = False
    underline: bool = False
    align: Align = "left"
    indent: int = 0
    wrap: bool = False
    number: str = "General"
    border: Literal["", "rule", "total", "title", "box", "group"] = ""


@lru_cache(maxsize=256)
def tint(colour: str, strength: float) -> str:
    """The colour mixed with white, from white at 0 to itself at 1."""
    return "".join(f"{round(255 - (255 - part) * strength):02X}" for part in bytes.fromhex(colour))


@lru_cache(maxsize=4096)
def ems(text: str, east_asian: float = 1.0) -> float:
    """The width of one line in units of the font's size. An East Asian character is as wide as two digits."""
    return sum(_EMS.get(character) or _unlisted(character, east_asian) for character in text)


def _unlisted(character: str, east_asian: float) -> float:
    if character.isascii():
        return _USUAL
    return east_asian if unicodedata.east_asian_width(character) in "WF" else 0.65


class Ruler:
    """Estimates that err on the roomy side, since the reader's fonts and zoom are unknown."""

    def __init__(self, theme: Theme) -> None:
        narrow = theme.font in ("Calibri", "Carlito")
        self._stretch = 1.05 if narrow else 1.27
        # East Asian characters are square in every font, so a wide font does not stretch them.
        self._ems = partial(ems, east_asian=1.08 / self._stretch)
        self._leading = 1.3 if narrow else 1.5

    def _em(self, style: Style) -> float:
        return style.size * self._stretch * (1.05 if style.bold else 1)

    def width(self, text: str, style: Style) -> float:
        """The width of a cell that holds the text without wrapping."""
        widest = max(map(self._ems, text.split("\n"))) if "\n" in text else self._ems(text)
        return widest * self._em(style) + PADDING

    def narrowest(self, text: str, style: Style, lines: int) -> float:
        """The least width at which the text takes no more than `lines` lines and no word is split."""
        longest = max((word.rstrip() for word in _WORDS.findall(text)), key=self._ems, default="")
        whole = self.width(text, style)
        if len(text) <= _LONGEST_TERM:
            return whole
        width = max(self.width(longest, style), whole / lines)
        while width < whole and self.lines(text, style, width) > lines:
            width *= 1.08
        return min(width, whole)

    def lines(self, text: str, style: Style, width: float) -> int:
        room = max((width - PADDING) / self._em(style), 1) + 1e-6
        count = 0
        for paragraph in text.split("\n"):
            count, used = count + 1, 0.0
            for word in _WORDS.findall(paragraph):
                if used and used + self._ems(word.rstrip()) > room:
                    count, used = count + 1, 0.0
                # A word wider than the cell is broken wherever it meets the edge.
                broken = max(math.ceil(self._ems(word.rstrip()) / room) - 1, 0)
                count += broken
                used += self._ems(word) - broken * (room - 0.5)
        return count

    def height(self, text: str, style: Style, lines: float) -> float:
        # East Asian text falls back on a font with taller lines, whichever font was asked for.
        tall = not text.isascii() and max(text) >= "\u2e80"
        return lines * style.size * (1.5 if tall else self._leading) + 3.25


class CellStyles(dict[Style, StyleArray]):
    """Each style as a new cell takes it. Setting a font and the rest cell by cell is many times slower."""

    def __init__(self, book: Workbook, theme: Theme) -> None:
        self._book, self._font = book, theme.font
        rule = Side("thin", "FF" + theme.colours["rule"])
        dark = Side("thin", "FF" + theme.colours["muted"])
        white = Side("thin", "FF" + WHITE)
        self._borders = {
            "": Border(),
            "rule": Border(bottom=rule),
            "total": Border(top=dark, bottom=dark),
            "title": Border(bottom=Side("medium", "FF" + theme.colours["accent"])),
            "box": Border(left=dark, right=dark, top=dark, bottom=dark),
            "group": Border(left=white, right=white, bottom=white),
        }

    def __missing__(self, style: Style) -> StyleArray:
        line = "single" if style.underline else None
        native = NamedStyle(
            font=Font(self._font, style.size, style.bold, style.italic, color="FF" + style.colour, u=line),
            fill=PatternFill("solid", "FF" + style.fill) if style.fill else None,
            border=self._borders[style.border],
            alignment=Alignment(style.align, "center", wrap_text=style.wrap, indent=style.indent),
            number_format=style.number,
        )
        # Bound but not added, it stays out of Excel's gallery of styles.
        native.bind(self._book)
        self[style] = native.as_tuple()
        return self[style]
