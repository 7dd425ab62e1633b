"""What a sheet says, with nothing of how it is drawn. `workbook.write_workbook` draws it.

    grades = Table(
        [Column("Grade"), Column("Accounts", "count", key="n"), Column("Defaults", "count", key="d"),
         Column("Default rate", "pd")],
        [["A", 900, 9, Formula("{d}/{n}")], ["B", 0, 0, Undefined("no accounts")]],
        name="grades",
    )
    Sheet("Grades", "Default rates by grade", "Held-out rows", [Heading("Counts"), grades])

Every text is final: it is already in the report's language. Any text is safe, users' labels included.
Widths, heights, colours and page breaks are the renderer's business. Content that contradicts itself,
such as a row of the wrong length, raises a plain ValueError, since the user cannot mend it.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from scorecal.results.lights import Status

Format = Literal[
    "text",  # a label; wraps only when long
    "prose",  # sentences; as a table's last column it reaches the page's edge
    "count",  # 12,345
    "tally",  # 12,345, with a dot for nought so that a matrix shows its shape
    "integer",  # 2026
    "money",  # 1,234,567
    "percent",  # 0.123 as 12.3%
    "change",  # 0.123 as +12.3%
    "pd",  # 0.0123 as 1.23%; a column with PDs under 0.1% gets a third decimal
    "score",  # 640, 12.75 or 0.0312, as the column's values need
    "points",  # 612.4
    "ratio",  # 1.26
    "decimal",  # 0.712
    "precise",  # 0.0312
    "fine",  # 0.03125, for Brier and log-loss
    "exact",  # 0.03124567, for figures that are recomputed
    "p_value",  # 0.032 or <0.001
    "bp",  # basis points, signed: 12.5 as +12.5
    "general",  # as the spreadsheet sees fit
    "date",  # 2026-12-31
    "month",  # 2026-12
]
Numbers = Sequence[float | None] | NDArray[Any]


@dataclass(frozen=True)
class Number:
    """A number with its own format: for `Facts`, and tables whose rows are different measures."""

    value: float
    format: Format
    muted: bool = False


@dataclass(frozen=True)
class Undefined:
    """A figure that does not exist, shown as its reason. Two or three words fit a column best."""

    reason: str


@dataclass(frozen=True)
class Lamp:
    """A traffic light. The words must carry the verdict for a reader who cannot see the colour."""

    status: Status
    words: str


@dataclass(frozen=True)
class Link:
    """A link to the sheet whose `Sheet.name` is `sheet`: to its top, or to the first `Heading` with this text.

    A contents list is a table with a column of links and a "prose" column that says what each sheet holds.
    """

    sheet: str
    words: str
    heading: str = ""


@dataclass(frozen=True)
class Input:
    """A box to type in. `Input()` is an empty one for a form, and `lines` makes it taller.

    `choices` give a drop-down list, and the box then holds text.
    """

    value: float | str | None = None
    _: KW_ONLY
    choices: Sequence[str] = ()
    lines: int = 1


@dataclass(frozen=True)
class Formula:
    """A live formula, without the "=", in which braces refer to cells by `Table.name` and `Column.key`:

        {pd}              this row's cell in column "pd"
        {grades.pd}       all of that column of table "grades", on any sheet, without its total rows
        {grades.pd[0]}    its first cell; [-1] is the last
        {grades.pd[@]}    its cell in the same position as this row
        {PASS}            the word that a `match` gives when it holds, for counting them

    Write functions as Excel shows them (BETA.DIST): the file format's prefix is added. Never put a user's
    label in the text; refer to a cell that holds it. `format` replaces the column's.

    A formula stores no value, so Protected View shows it as empty or as 0: never let 0 mean that all is well.
    With `match` the text is a condition, and the cell holds a word: a green "Pass" if it is TRUE, and a red
    "Fail" for anything else, errors included. Where 0 would show, it reads "Not calculated", with no colour.
    """

    text: str
    _: KW_ONLY
    match: bool = False
    format: Format | None = None


# None is a dash, for "does not apply"; "" is an empty cell. NaN and infinity are spelt out in words.
Value = float | str | date | np.generic | None | Number | Undefined | Lamp | Link | Input | Formula


@dataclass(frozen=True)
class Column:
    """A column of a table.

    `key` names the column for formulas. Neighbours with the same `group` share a header above their own.

    `heat` shades numbers by size, on one scale for the table. `undefined` is the reason shown for a NaN.
    """

    header: str
    format: Format = "text"
    _: KW_ONLY
    key: str = ""
    group: str = ""
    heat: bool = False
    undefined: str = ""


@dataclass(frozen=True)
class Row:
    """A row that stands out: a total, a "strong" one such as the chosen method, or a grey "muted" one."""

    cells: Sequence[Value]
    style: Literal["plain", "total", "strong", "muted"] = "plain"


@dataclass(frozen=True)
class Table:
    """Rows are lists of values, or `Row`s. `name` is for formulas: letters, digits and "_", once a workbook.

    About 9 columns of figures fit a portrait page and 14 a landscape one; more shrink the print.
    A table of 8 rows or more may break across pages, with its header repeated, where that saves paper.
    The header of a long table is frozen if it is the sheet's only one. A sheet holds at most 20,000 rows
    of tables. On a sheet with formulas or named tables, only a long last table can repeat its header.
    """

    columns: Sequence[Column]
    rows: Sequence[Sequence[Value] | Row]
    _: KW_ONLY
    name: str = ""

    def __post_init__(self) -> None:
        headers = [column.header for column in self.columns]
        for row in self.rows:
            cells = row.cells if isinstance(row, Row) else row
            if len(cells) != len(headers):
                raise ValueError(f"A row has {len(cells)} cells for the {len(headers)} columns {headers}.")


@dataclass(frozen=True)
class Beside:
    """Narrow tables side by side, each under its own of `titles`, if there are any.

    They may differ in length. Those that the page's width cannot hold go below the others. Two tables of
    four columns of figures fit a portrait page, and three a landscape one. All tables of a sheet share its
    columns, so these look best where the others have figures in most of theirs.
    """

    tables: Sequence[Table]
    titles: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.titles and len(self.titles) != len(self.tables):
            raise ValueError(f"There are {len(self.titles)} titles for {len(self.tables)} tables.")


@dataclass(frozen=True)
class Facts:
    """Labels and their values, one pair a line. Wrap a fraction in `Number` to give it a format."""

    pairs: Sequence[tuple[str, Value]]


@dataclass(frozen=True)
class Heading:
    """Starts a section, and stays on the page of whatever follows it.

    An `optional` section, and all below it, is left to the screen where printing it would take another page.
    """

    text: str
    optional: bool = False


@dataclass(frozen=True)
class Text:
    """A paragraph across the page. A "note" is small and grey, and stays with the block above it.

    A "lead" is the sheet's main message, in a tinted box.
    """

    text: str
    style: Literal["plain", "note", "lead"] = "plain"


@dataclass(frozen=True)
class Axis:
    """A value axis. Bounds that are not given are chosen to hold the data.

    A log axis cannot show zero, so such points are left out: say so in a note.
    """

    title: str
    format: Format = "general"
    _: KW_ONLY
    log: bool = False
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Series:
    """Points to draw; None, NaN and infinity leave a gap. Only a series of an `XYChart` has `x`.

    `lower` and `upper` are the ends of an interval: thin lines around a "line", error bars on markers.
    `colour` is a place in the theme's palette (by default the series' own place), "muted" or "text".
    A series named "" stays out of the legend. A few hundred points are plenty for a curve.
    """

    name: str
    y: Numbers
    _: KW_ONLY
    x: Numbers | None = None
    draw: Literal["line", "dashed", "markers", "line+markers", "bars"] = "line"
    colour: int | Literal["muted", "text"] | None = None
    lower: Numbers | None = None
    upper: Numbers | None = None

    def __post_init__(self) -> None:
        if (self.lower is None) != (self.upper is None):
            raise ValueError(f'Series "{self.name}" needs both lower and upper, or neither.')
        if self.lower is not None and self.draw == "bars":
            raise ValueError(f'The bars of series "{self.name}" cannot have an interval.')
        if any(other is not None and len(other) != len(self.y) for other in (self.x, self.lower, self.upper)):
            raise ValueError(f'The arrays of series "{self.name}" differ in length.')


@dataclass(frozen=True)
class XYChart:
    """Numbers against numbers. `diagonal` names a line y = x, and gives both axes the same bounds."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    _: KW_ONLY
    diagonal: str = ""

    def __post_init__(self) -> None:
        if any(series.x is None or series.draw == "bars" for series in self.series):
            raise ValueError(f'Each series of "{self.title}" needs x, and cannot be bars.')


@dataclass(frozen=True)
class CategoryChart:
    """Lines, bars or both over labels. Bars stand side by side unless `stacked`.

    The categories in `marked`, such as excluded periods, get a grey band behind the lines, or a cross
    above them in a chart with bars. `mark` says in the legend what that means.
    """

    title: str
    x_title: str
    y: Axis
    categories: Sequence[str]
    series: Sequence[Series]
    _: KW_ONLY
    stacked: bool = False
    marked: Sequence[str] = ()
    mark: str = ""

    def __post_init__(self) -> None:
        if self.marked and not (self.mark and set(self.marked) <= set(self.categories)):
            raise ValueError(f'The marks of "{self.title}" need a name, and must be among its categories.')
        if any(series.x is not None or len(series.y) != len(self.categories) for series in self.series):
            raise ValueError(f'Each series of "{self.title}" needs one value for each category, and no x.')


@dataclass(frozen=True)
class Bar:
    """A bar of a waterfall: a change, or with `total` a level that stands on the axis."""

    label: str
    value: float
    total: bool = False


@dataclass(frozen=True)
class Waterfall:
    """A bridge in basis points between levels that are never negative. Each bar shows its value."""

    title: str
    x_title: str
    y_title: str
    steps: Sequence[Bar]


Chart = XYChart | CategoryChart | Waterfall


@dataclass(frozen=True)
class Charts:
    """One to three charts side by side. Three need a landscape sheet."""

    charts: Sequence[Chart]

    def __post_init__(self) -> None:
        if not 1 <= len(self.charts) <= 3:
            raise ValueError(f"A row holds one to three charts, not {len(self.charts)}.")


Block = Heading | Text | Facts | Table | Beside | Charts


@dataclass(frozen=True)
class Sheet:
    """Blocks from top to bottom. A sheet too wide for a portrait page turns to landscape by itself.

    `name` goes on the tab, mended where Excel would refuse it: a name that is taken, and "History",
    which Excel reserves, get a number. `one_page` shrinks charts, print and zoom to fit one page and
    one screen; it stays legible up to about 20 lines and a row of charts. `tab` is the tab's colour.

    Pages break where they leave none mostly blank, and never after a heading or inside a chart. The print
    shrinks by up to a quarter to save a page, and the charts and rows of a short sheet grow by up to a third.

    A `screen` sheet prints exactly one page: as much of its top as fits, with a footer that says that the
    rest is on screen. So put its verdict first. The file format has no way to keep a visible sheet out of
    a print of the whole workbook. A `hidden` sheet is neither shown nor printed, but programs still find it.
    """

    name: str
    title: str
    subtitle: str
    blocks: Sequence[Block]
    _: KW_ONLY
    landscape: bool = False
    one_page: bool = False
    screen: bool = False
    hidden: bool = False
    tab: Literal["primary", "accent", "muted"] = "primary"
