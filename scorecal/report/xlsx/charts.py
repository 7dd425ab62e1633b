"""A chart of the content as a native chart: its series, colours and axes."""

import math
from collections.abc import Sequence

import numpy as np
from openpyxl.chart import BarChart, LineChart, ScatterChart
from openpyxl.chart.data_source import (
    AxDataSource,
    NumData,
    NumDataSource,
    NumRef,
    NumVal,
    StrData,
    StrRef,
    StrVal,
)
from openpyxl.chart.error_bar import ErrorBars
from openpyxl.chart.marker import Marker
from openpyxl.chart.series import SeriesLabel, XYSeries
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.worksheet.worksheet import Worksheet

from scorecal.io.writers import sheet_text
from scorecal.report.cells import on_sheet, one_line, put
from scorecal.report.content import Axis, CategoryChart, Chart, Numbers, Series, Waterfall, XYChart
from scorecal.report.theme import Look
from scorecal.report.xlsx.axes import Scale, scale_for
from scorecal.report.xlsx.chart_parts import NO_MARKER, UNSEEN, NativeChart, Parts, solid, stroke
from scorecal.report.xlsx.formulas import cells_at
from scorecal.report.xlsx.styles import ems, tint

Coordinates = list[float | None]

_MOST_SERIES = 255  # Excel's limit
# Shapes tell series apart in a black-and-white print.
_SYMBOLS = ("circle", "diamond", "square", "triangle")


class ChartData:
    """Sections one below another, each a title over columns with a header. Texts must be clean."""

    def __init__(self, sheet: Worksheet) -> None:
        self.sheet = sheet
        self.rows_used = self._top = self._column = 0

    def section(self, title: str) -> None:
        put(self.sheet.cell(self.rows_used + 2, 1), title)
        self._top, self._column = self.rows_used + 3, 0

    def column(self, header: str, values: Sequence[float | str | None]) -> str:
        """Store the values, and give their reference."""
        self._column += 1
        for row, value in enumerate([header, *values], self._top):
            if value is not None:
                put(self.sheet.cell(row, self._column), value)
        rows = range(self._top, self._top + max(len(values), 1))
        self.rows_used = max(self.rows_used, rows.stop)
        return on_sheet(self.sheet.title, cells_at(rows, range(self._column - 1, self._column), "$"))

    def numbers(self, header: str, values: Sequence[float | None]) -> NumRef:
        """Store the values, and give a chart's reference to them, which holds a copy for previews."""
        points = [NumVal(index, v=value) for index, value in enumerate(values) if value is not None]
        return NumRef(self.column(header, values), NumData("General", len(values), points))

    def labels(self, header: str, values: Sequence[str]) -> StrRef:
        """As `numbers`, for text."""
        points = [StrVal(index, sheet_text(text)) for index, text in enumerate(values)]
        return StrRef(self.column(header, values), StrData(len(values), points))


def native_chart(chart: Chart, width: float, height: float, data: ChartData, look: Look) -> NativeChart:
    """A chart of this size in points. Its numbers are added to `data`."""
    data.section(one_line(chart.title, 120))
    plot = _Plot(data, look, width)
    match chart:
        case XYChart():
            native = plot.xy(chart)
        case CategoryChart():
            native = plot.by_category(chart)
        case Waterfall():
            native = plot.waterfall(chart)
    plot.parts.frame(native, chart.title, plot.in_legend, width, height)
    return native


def _points(values: Numbers | None, axis: Axis) -> Coordinates:
    """Plain floats, with None for whatever the axis cannot show."""
    floor = 0 if axis.log else -math.inf
    numbers = np.asarray([] if values is None else values, dtype=float).tolist()
    return [number if floor < number < math.inf else None for number in numbers]


def _extent(axis: Axis, *arrays: Numbers | None) -> list[float]:
    return [point for values in arrays for point in _points(values, axis) if point is not None]


def _heights(axis: Axis, series: Sequence[Series]) -> list[float]:
    """The values that the y axis must hold. On a log axis a lower end near zero would flatten the rest."""
    return [y for one in series for y in _extent(axis, one.y, one.upper, None if axis.log else one.lower)]


class _Plot:
    """Builds one plot area. Series are numbered in the order in which they are added."""

    def __init__(self, data: ChartData, look: Look, width: float) -> None:
        self.data, self.look, self.width = data, look, width
        self.parts = Parts(look.theme)
        self.in_legend: list[str] = []

    def xy(self, chart: XYChart) -> NativeChart:
        across = _extent(chart.x, *(series.x for series in chart.series))
        up = _heights(chart.y, chart.series)
        if chart.diagonal:
            across = up = [value for value in across + up if value > 0 or not (chart.x.log or chart.y.log)]
        x_scale, y_scale = scale_for(chart.x, across), scale_for(chart.y, up)
        drawn = []
        for place, series in enumerate(chart.series):
            xs = _points(series.x, chart.x)
            # One empty x would make Excel plot the whole series against 1, 2, 3.
            kept = [index for index, x in enumerate(xs) if x is not None]
            x = AxDataSource(self.data.numbers(one_line(chart.x.title, 120), [xs[i] for i in kept]))
            drawn += self.drawn(series, place, x, kept, chart.y, y_scale)
        if chart.diagonal:
            ends = [max(x_scale.low, y_scale.low), min(x_scale.high, y_scale.high)]
            x = AxDataSource(self.data.numbers("", ends))
            line = stroke(self.look.theme.colours["muted"], 1, "dash")
            drawn.append(self.series(chart.diagonal, line, x, ends))
        native = ScatterChart("lineMarker", varyColors=False, ser=drawn)
        native.x_axis = self.parts.value_axis(chart.x.title, x_scale, upright=False)
        native.y_axis = self.parts.value_axis(chart.y.title, y_scale, upright=True)
        return native

    def by_category(self, chart: CategoryChart) -> NativeChart:
        bars = [series for series in chart.series if series.draw == "bars"]
        up = _heights(chart.y, chart.series)
        if chart.stacked and bars:
            stack = np.nan_to_num(np.array([_points(series.y, chart.y) for series in bars], dtype=float))
            up += _extent(chart.y, stack.clip(min=0).sum(axis=0), stack.clip(max=0).sum(axis=0))
        if bars and not chart.y.log:  # A bar that touches the frame looks cut off.
            up = [1.03 * y for y in up]
        scale = scale_for(chart.y, up, from_zero=bool(bars))
        labels = [one_line(label, 24) for label in chart.categories]
        x = AxDataSource(strRef=self.data.labels(one_line(chart.x_title, 120), labels))
        # Excel lists bars before lines, and the legend's entries are counted in that order.
        ordered = sorted(enumerate(chart.series), key=lambda pair: pair[1].draw != "bars")
        is_banded = bool(chart.marked) and not bars
        top = scale.high if is_banded else scale.high - 0.04 * (scale.high - scale.low)
        tops = [top if label in chart.marked else None for label in chart.categories]
        drawn = (
            [self.series(chart.mark, solid(tint(self.colour("muted"), 0.35)), x, tops)] if is_banded else []
        )
        for place, series in ordered:
            drawn += self.drawn(series, place, x, range(len(labels)), chart.y, scale)
        if chart.marked and bars:  # A band would take a place among the bars.
            drawn.append(self.series(chart.mark, UNSEEN, x, tops))
            drawn[-1].marker = Marker("x", 7, stroke(self.colour("text"), 1.25))
        needed = sum(ems(label) + 1 for label in labels) * (self.look.theme.size - 1.5)
        every = math.ceil(needed / (self.width - 70)) if len(labels) > (8 if not bars else 24) else 1
        split = len(bars) + is_banded
        native = _bars_and_lines(drawn[:split], drawn[split:], chart.stacked, gap=0 if is_banded else 60)
        native.x_axis = self.parts.category_axis(chart.x_title, bool(bars) and not chart.y.log, every)
        native.y_axis = self.parts.value_axis(chart.y.title, scale, upright=True, between=True)
        return native

    def waterfall(self, chart: Waterfall) -> NativeChart:
        theme, count = self.look.theme, len(chart.steps)
        colours = {"level": theme.colours["primary"], "increase": self.colour(1), "decrease": self.colour(2)}
        bars: dict[str, Coordinates] = {kind: [None] * count for kind in colours}
        bases, tops, texts, level = [], [], [], 0.0
        for index, step in enumerate(chart.steps):
            value = float(step.value)
            start = 0.0 if step.total else level
            level = start + value
            if not -1e-6 <= level < math.inf:
                raise ValueError(f'The waterfall "{chart.title}" reaches {level} at "{step.label}".')
            bars["level" if step.total else "increase" if value >= 0 else "decrease"][index] = abs(value)
            bases.append(min(start, level))
            tops.append(max(start, level))
            texts.append(f"{value:,.1f}" if step.total else f"{value:+z,.1f}")
        labels = [one_line(step.label, 60) for step in chart.steps]
        x = AxDataSource(strRef=self.data.labels(one_line(chart.x_title, 120), labels))
        drawn = [self.series("", UNSEEN, x, bases)]
        for kind, heights in bars.items():
            if any(height is not None for height in heights):
                name = self.look.wording(f"layout.{kind}")
                drawn.append(self.series(name, solid(colours[kind]), x, heights))
        # A stacked bar cannot have a label above it, so an unseen point on each top shows its series' name.
        points = []
        for index, text in enumerate(texts):
            point = self.series(
                text, UNSEEN, x, [top if at == index else None for at, top in enumerate(tops)], listed=False
            )
            point.dLbls = self.parts.name_above()
            points.append(point)
        scale = scale_for(Axis(chart.y_title, "bp"), [top * 1.1 for top in tops], from_zero=True)
        native = _bars_and_lines(drawn, points, stacked=True)
        native.x_axis = self.parts.category_axis(chart.x_title, from_zero=True, label_every=1)
        native.y_axis = self.parts.value_axis(chart.y_title, scale, upright=True, between=True)
        return native

    def colour(self, place: int | str) -> str:
        theme = self.look.theme
        if isinstance(place, str):
            return tint(theme.colours[place], 0.6 if place == "muted" else 1)
        return theme.palette[place % len(theme.palette)]

    def drawn(
        self, series: Series, place: int, x: AxDataSource, kept: Sequence[int], axis: Axis, scale: Scale
    ) -> list[XYSeries]:
        """The `kept` points of a series, with their interval."""
        colour = self.colour(place if series.colour is None else series.colour)
        points = _points(series.y, axis)
        ys = [points[index] for index in kept]
        is_line = series.draw in ("line", "dashed")
        interval, rise = [], None
        if series.lower is not None and series.upper is not None:
            lower, upper = (
                _points(np.clip(np.asarray(end, dtype=float)[list(kept)], scale.low, scale.high), axis)
                for end in (series.lower, series.upper)
            )
            below, above = (
                f"{series.name}: {self.look.wording(f'layout.{end}')}" for end in ("lower", "upper")
            )
            if is_line:
                thin = stroke(tint(colour, 0.55), 0.75, "sysDash")
                interval.append(self.series(below, thin, x, lower, listed=False))
                interval.append(self.series(above, thin, x, upper, listed=False))
            else:
                # openpyxl writes "minus" before "plus", against the schema, so an unseen twin has one half.
                interval.append(self.series(below, UNSEEN, x, ys, listed=False))
                plus = NumDataSource(self.data.numbers(above, _gaps(ys, upper)))
                minus = NumDataSource(self.data.numbers(below, _gaps(lower, ys)))
                thin = stroke(tint(colour, 0.6), 0.75)
                interval[0].errBars = ErrorBars("y", "minus", "cust", noEndCap=True, minus=minus, spPr=thin)
                rise = ErrorBars("y", "plus", "cust", noEndCap=True, plus=plus, spPr=thin)
        line = stroke(colour, 1.75, "dash" if series.draw == "dashed" else "solid")
        shape = {"bars": solid(colour), "markers": UNSEEN}.get(series.draw, line)
        main = self.series(series.name, shape, x, ys)
        main.errBars = rise
        # A line through a single point would be invisible.
        if not is_line or len(ys) <= 1:
            main.marker = Marker(_SYMBOLS[place % len(_SYMBOLS)], 5, stroke(colour, 0.5, fill=colour))
        return [*interval, main]

    def series(
        self,
        name: str,
        shape: GraphicalProperties,
        x: AxDataSource,
        ys: Sequence[float | None],
        listed: bool = True,
    ) -> XYSeries:
        """A series for any kind of chart, each of which takes the settings that apply to it."""
        number, name = len(self.in_legend), one_line(name, 60)
        if number == _MOST_SERIES:
            raise ValueError(f"A chart holds at most {_MOST_SERIES} series.")
        self.in_legend.append(name if listed else "")
        y = NumDataSource(self.data.numbers(name, ys))
        native = XYSeries(
            number, number, SeriesLabel(v=sheet_text(name)), shape, cat=x, val=y, xVal=x, yVal=y
        )
        native.marker, native.smooth, native.invertIfNegative = NO_MARKER, False, False
        return native


def _gaps(lower: Coordinates, upper: Coordinates) -> Coordinates:
    pairs = zip(lower, upper, strict=True)
    return [0.0 if low is None or high is None else max(high - low, 0.0) for low, high in pairs]


def _bars_and_lines(bars: list[XYSeries], lines: list[XYSeries], stacked: bool, gap: int = 60) -> NativeChart:
    line_chart = LineChart(varyColors=False, ser=lines, marker=True)
    if not bars:
        return line_chart
    grouping, overlap = ("stacked", 100) if stacked else ("clustered", 0)
    chart = BarChart(gapWidth=gap, overlap=overlap, grouping=grouping, varyColors=False, ser=bars)
    if lines:
        chart += line_chart
    return chart
