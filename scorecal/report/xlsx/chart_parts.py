"""The parts of a native chart, as openpyxl's objects.

Whatever Excel would otherwise switch on or off by itself is stated: axes, overlays, markers and fills.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

from openpyxl.chart import BarChart, LineChart, ScatterChart
from openpyxl.chart.axis import ChartLines, NumericAxis, Scaling, TextAxis
from openpyxl.chart.data_source import NumFmt
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.layout import Layout, ManualLayout
from openpyxl.chart.legend import Legend, LegendEntry
from openpyxl.chart.marker import Marker
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText, Text
from openpyxl.chart.title import Title
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import (
    CharacterProperties,
    Font,
    Paragraph,
    ParagraphProperties,
    RegularTextRun,
    RichTextProperties,
)

from scorecal.report.cells import one_line
from scorecal.report.theme import Theme
from scorecal.report.xlsx.axes import Scale
from scorecal.report.xlsx.styles import WHITE, ems, tint

NativeChart: TypeAlias = BarChart | LineChart | ScatterChart

EMU = 12_700  # in a point
UNSEEN = GraphicalProperties(noFill=True, ln=LineProperties(noFill=True))
NO_MARKER = Marker("none")
# The numbers of the axes of openpyxl's bar and line charts, which share them when they are combined.
_ACROSS, _UP = 10, 100


def stroke(colour: str, width: float, dash: str = "solid", fill: str | None = None) -> GraphicalProperties:
    line = LineProperties(round(width * EMU), solidFill=colour, prstDash=dash, round=True)
    return GraphicalProperties(solidFill=fill, ln=line)


def solid(colour: str) -> GraphicalProperties:
    return GraphicalProperties(solidFill=colour, ln=UNSEEN.ln)


class Parts:
    """The parts that carry text, in the theme's font and colours."""

    def __init__(self, theme: Theme) -> None:
        self._font, self._size, self._colours = Font(theme.font), theme.size, theme.colours
        self._small = self._text(-1.5, "text")

    def _text(self, larger: float, colour: str, bold: bool = False, words: str | None = None) -> RichText:
        """Without `words`, the style of text that the chart supplies."""
        size, ink = round((self._size + larger) * 100), self._colours[colour]
        style = CharacterProperties(sz=size, b=bold, solidFill=ink, latin=self._font, ea=self._font)
        runs = [] if words is None else [RegularTextRun(style, one_line(words, 120))]
        return RichText(p=[Paragraph(ParagraphProperties(defRPr=style), r=runs)])

    def _dress(self, axis: NumericAxis | TextAxis, title: str, code: str, upright: bool) -> None:
        words = self._text(-1, "muted", words=title)
        if upright:
            words.bodyPr = RichTextProperties(rot=-5_400_000, vert="horz")
        axis.axId, axis.crossAx, axis.axPos = (_UP, _ACROSS, "l") if upright else (_ACROSS, _UP, "b")
        axis.title = Title(Text(rich=words), overlay=False)
        axis.delete = False
        axis.numFmt = NumFmt(code)
        axis.tickLblPos = "low"  # At the edge, labels never sit among the data.
        axis.spPr = stroke(tint(self._colours["muted"], 0.6), 0.75)
        axis.txPr = self._small

    def value_axis(self, title: str, scale: Scale, upright: bool, between: bool = False) -> NumericAxis:
        high, low = float(f"{scale.high:.12g}"), float(f"{scale.low:.12g}")
        axis = NumericAxis(
            scaling=Scaling(10 if scale.step is None else None, max=high, min=low),
            majorUnit=scale.step,
            majorGridlines=ChartLines(stroke(tint(self._colours["rule"], 0.8), 0.5)),
            crosses="min",
            crossBetween="between" if between else "midCat",
        )
        self._dress(axis, title, scale.code, upright)
        return axis

    def category_axis(self, title: str, from_zero: bool, label_every: int) -> TextAxis:
        crosses = "autoZero" if from_zero else "min"
        axis = TextAxis(
            auto=False, lblAlgn="ctr", tickLblSkip=label_every, noMultiLvlLbl=True, crosses=crosses
        )
        self._dress(axis, title, "General", upright=False)
        return axis

    def name_above(self) -> DataLabelList:
        """Labels that show the series' name above each of its points."""
        return DataLabelList(
            txPr=self._text(-1, "text", bold=True),
            dLblPos="t",
            showSerName=True,
            showLegendKey=False,
            showVal=False,
            showCatName=False,
            showPercent=False,
            showBubbleSize=False,
        )

    def _layout(self, title: str, names: Sequence[str], width: float, height: float) -> Layout:
        """The room for the plot and its tick labels. Left to itself, it gets under half of a small chart."""
        line = 1.45 * self._size
        entry = 38 + max(map(ems, names), default=0) * (self._size - 1.5)
        legend_rows = math.ceil(len(names) / max((width - 16) // entry, 1))
        title_rows = math.ceil(ems(title) * (self._size + 1.5) / (0.8 * width))
        left, top, bottom = 12 + line, 14 + line * title_rows, 18 + line * (1 + legend_rows)
        if top + bottom > 0.6 * height:
            return Layout()
        place = ManualLayout("outer", xMode="edge", yMode="edge", x=left / width, y=top / height)
        place.w, place.h = 1 - (left + 12) / width, 1 - (top + bottom) / height
        return Layout(place)

    def frame(
        self, chart: NativeChart, title: str, in_legend: Sequence[str], width: float, height: float
    ) -> None:
        """Add all that surrounds the plot. `in_legend` has each series' name, or "" for one that is left out."""
        hidden = [LegendEntry(index, delete=True) for index, name in enumerate(in_legend) if not name]
        chart.legend = Legend("b", hidden, overlay=False, txPr=self._small) if any(in_legend) else None
        chart.title = Title(Text(rich=self._text(0.5, "primary", bold=True, words=title)), overlay=False)
        chart.layout = self._layout(title[:120], [name for name in in_legend if name], width, height)
        chart.plot_area.spPr = UNSEEN
        chart.graphical_properties = stroke(self._colours["rule"], 0.75, fill=WHITE)
        chart.roundedCorners = False
        chart.visible_cells_only = False
