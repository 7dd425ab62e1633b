"""A sheet once it is laid out. Positions count from 0."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scorecal.report.content import Chart, Sheet
from scorecal.report.xlsx.values import Shown

# In points. The top and bottom margins hold the page's header and footer.
SIDE_MARGIN = 36.0
END_MARGIN = 50.0
TALLEST_ROW = 409.0  # Excel's limit


class Placement(NamedTuple):
    """Where a table's cells are, for formulas: its rows without the totals, and its columns by key."""

    rows: range
    columns: Mapping[str, int]


@dataclass(slots=True)
class SheetRow:
    """A row of the sheet. With `keep` it stays on the page of the next one.

    In a table's body, `header` is the table's header, and `tables` gives the table that each column is in.
    """

    height: float
    cells: dict[int, Shown] = field(default_factory=dict)
    keep: bool = False
    merges: list[range] = field(default_factory=list)
    heading: str = ""
    header: Sequence["SheetRow"] = ()
    tables: Mapping[int, Placement] = field(default_factory=dict)


class ChartBox(NamedTuple):
    """A chart's rows, and its edges in points from the sheet's left."""

    chart: Chart
    rows: range
    left: float
    right: float


@dataclass
class Page:
    """A sheet's rows and charts, laid out for paper.

    `width` and `height` are what the paper holds at full size. `repeated` rows head every printed page.

    The first `printed` rows print, at `shrink` times the size that fits the paper's width. Each of `breaks`
    starts a page. The print may end before any of the rows `optional`.
    """

    sheet: Sheet
    landscape: bool
    width: float
    height: float
    widths: list[float]
    lines: list[SheetRow] = field(default_factory=list)
    frames: list[ChartBox] = field(default_factory=list)
    tables: list[tuple[str, Placement]] = field(default_factory=list)
    frozen: int = 0
    optional: list[int] = field(default_factory=list)
    repeated: range = range(0)
    has_formulas: bool = False
    printed: int = 0
    shrink: float = 1.0
    breaks: list[int] = field(default_factory=list)

    @property
    def fit(self) -> float:
        """The scale at which the columns fit the paper's width."""
        return min(self.width / sum(self.widths), 1)

    @property
    def room(self) -> float:
        """The height of rows that a page holds once it is shrunk to fit the paper's width."""
        return self.height / self.fit

    def height_of(self, rows: range) -> float:
        return sum(self.lines[row].height for row in rows)
