"""Charts for notebooks. Each takes matplotlib axes, or makes them, and returns them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from scorecal.alignment import Alignment
from scorecal.core.arguments import takes_weight
from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, require
from scorecal.report.theme import load_look
from scorecal.statistics.backtest import reliability

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINTS = 400
_GREY = "#66727F"
_MARKERS = "osD^vPX"
_MOST_LABELS = 25
# The logit of one in a million.
_WIDEST = 14.0


def plot_calibration(
    cal: Calibration,
    ax: "Axes | None" = None,
    *,
    level: float | None = 0.95,
    label: str | None = None,
    log: bool = True,
) -> "Axes":
    """PD against score, with its interval and the default rates that it was fitted to.

    Observed rates are those of the sample, so a calibration that has been shifted lies off them. After
    `undo_sampling` they get the same correction as the curve.

    Args:
        cal: The calibration to draw.
        ax: The matplotlib axes to draw on. By default a new figure is made.
        level: The confidence level of the interval, or None for no interval.
        label: The curve's name in the legend.
        log: Whether PDs are on a log axis, and a probability score on a logit axis.

    Returns:
        The axes.

    Raises:
        ScorecalError: matplotlib is not installed.

    Examples:
        >>> import scorecal as sc
        >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
        >>> sc.plot_calibration(cal, level=0.9).get_ylabel()
        'PD'
    """
    ax = _axes(ax)
    score, seen = _scores(cal), np.array(cal.observed.get("score", []))
    edges = score[0], score[-1]
    if log and cal.score.unit and len(cal.curve.knots) > 1:
        edges = _scale_probabilities(ax, cal)
        score = score[(score >= edges[0]) & (score <= edges[1]) | np.isin(score, seen)]
    given, across = _as_given(cal, score), np.clip(score, *edges)
    colour, marker = _colour(ax), "o" if cal.score.grades or len(score) == 1 else None
    method = f"{cal.method}, after level steps" if cal.steps else cal.method
    name = label or ("PD of the grade" if cal.assigned else method)
    line = ax.plot(across, cal.predict(given), color=colour, marker=marker, markersize=3)[0]
    drawn: dict[str, Any] = {name: line}
    if level is not None and cal.band is not None:
        band = ax.fill_between(across, *cal.interval(given, level), color=colour, alpha=0.18, linewidth=0)
        drawn[f"{level * 100:g}% interval"] = band
    _scale_pds(ax, "y", log)
    if len(seen):
        at, rate = np.clip(seen, *edges), np.array(cal.observed["rate"])
        name = "observed default rate"
        if sampling := [step.shift for step in cal.steps if step.kind == "sampling"]:
            rate, name = expit(logit(rate) + sum(sampling)), f"{name}, sampling undone"
        drawn[name] = ax.scatter(at[rate > 0], rate[rate > 0], s=22, color=colour, zorder=3)
        if (rate == 0).any():
            drawn["no defaults"] = _on_bottom_edge(ax, at[rate == 0], colour)
    if cal.score.grades:
        shown = score[:: 1 + (len(score) - 1) // _MOST_LABELS]
        ax.set_xticks(shown, _as_given(cal, shown), parse_math=False)
    ax.set_xlabel("Grade" if cal.score.grades else f"Score (higher is {cal.higher_is})")
    ax.set_ylabel("PD")
    return _finished(ax, drawn)


@takes_weight
def plot_reliability(
    pds: ArrayLike | Mapping[str, ArrayLike] | pd.DataFrame,
    default: ArrayLike,
    *,
    ax: "Axes | None" = None,
    bins: int = 10,
    log: bool = True,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> "Axes":
    """Default rate against mean PD, with 95% intervals. A calibrated forecast lies on the diagonal.

    Args:
        pds: One forecast, or several by name in a mapping or a frame.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        ax: The matplotlib axes to draw on. By default a new figure is made.
        bins: The most bins to make.
        log: Whether to use log axes. A bin without defaults is then marked on the bottom edge, and a mean
            PD below a hundredth of the lowest default rate on the left edge.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        The axes.

    Raises:
        ScorecalError: matplotlib is not installed, or `reliability` refuses the columns.

    Examples:
        >>> import scorecal as sc
        >>> sc.plot_reliability([0.01, 0.05], [6, 18], count=[500, 400]).get_xlabel()
        'Mean PD'
    """
    several = isinstance(pds, Mapping | pd.DataFrame)
    forecasts = dict(pds.items()) if isinstance(pds, Mapping | pd.DataFrame) else {"forecast": pds}
    if not forecasts:
        raise ScorecalError("There are no forecasts to plot.")
    options: dict[str, Any] = {"weight": weight, "count": count, "id": id, "default_value": default_value}
    options |= {"good_value": good_value, "unknown_value": unknown_value}
    tables = {str(name): reliability(each, default, bins=bins, **options) for name, each in forecasts.items()}
    every = pd.concat(tables.values())
    lowest_rate = every["default_rate"].where(every["default_rate"] > 0, every["upper"]).min()
    low = max(min(every["pd"].min(), lowest_rate) / 2, lowest_rate / 100) if log else 0.0
    high = min(1.0, 1.2 * max(every["pd"].max(), every["upper"].max()))

    ax, drawn = _axes(ax), {}
    for position, (name, table) in enumerate(tables.items()):
        colour, at = _colour(ax), np.maximum(table["pd"].to_numpy(), low)
        rate = table["default_rate"].to_numpy()
        shown = (rate > 0) | (not log)
        style: dict[str, Any] = {
            "marker": _MARKERS[position % len(_MARKERS)],
            "markersize": 4,
            "linewidth": 1,
        }
        drawn[name] = ax.plot(at[shown], rate[shown], color=colour, clip_on=False, **style)[0]
        ax.vlines(at, np.maximum(table["lower"], low), table["upper"], color=colour, alpha=0.4)
        if not shown.all():
            _on_bottom_edge(ax, at[~shown], colour)
    ax.add_collection(_dashes([[(low, low), (high, high)]]))
    for axis in "xy":
        _scale_pds(ax, axis, log)
    ax.set(xlim=(low, high), ylim=(low, high), xlabel="Mean PD", ylabel="Default rate")
    return _finished(ax, drawn if several else {})


def plot_alignment(alignment: Alignment, ax: "Axes | None" = None) -> "Axes":
    """Each card's PD across its own range, from riskiest to safest, against the common grades.

    A dot gives the card's own score at a grade boundary, so scores at one height are equivalent.

    Args:
        alignment: The cards to draw, from `align`.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes.

    Raises:
        ScorecalError: matplotlib is not installed.

    Examples:
        >>> import scorecal as sc
        >>> app, bureau = sc.PointsScale(600, 50, 20), sc.PointsScale(700, 50, 40)
        >>> aligned = sc.align({"app": app.calibration(), "bureau": bureau.calibration()})
        >>> sc.plot_alignment(aligned).get_ylabel()
        'PD'
    """
    ax, drawn = _axes(ax), {}
    upper = np.array(alignment.grades.upper)
    curves = {name: (_scores(card), card) for name, card in alignment.cards.items()}
    pds = {name: card.predict(_as_given(card, score)) for name, (score, card) in curves.items()}
    low = min(each.min() for each in pds.values())
    high = max(each.max() for each in pds.values())
    low, high = max(low, min(upper[0], high) / 10) / 1.3, min(1.0, high * 1.3)
    crosswalk = alignment.crosswalk
    for position, (name, (score, card)) in enumerate(curves.items()):
        colour = _colour(ax)
        across = 100 * (score - score[0]) / (score[-1] - score[0] or 1.0)
        across = across if card.higher_is == "safer" else 100 - across
        drawn[str(name)] = ax.plot(across, pds[name], color=colour)[0]
        last = 0.0
        for cut_off in crosswalk.iloc[:, 3 + position].dropna():
            at = float(card.score.encode([cut_off])[0])
            if score[0] <= at <= score[-1] and (pd_at := card.predict(cut_off)) > max(low, last):
                last, spot = pd_at * (high / low) ** 0.05, (np.interp(at, score, across), pd_at)
                ax.scatter(*spot, s=12, color=colour, zorder=3)
                side = 1 - 2 * (position % 2)
                ax.annotate(
                    cut_off if isinstance(cut_off, str) else f"{cut_off:.{4 if abs(cut_off) < 1e3 else 6}g}",
                    spot,
                    (4 * side, 2 * side),
                    textcoords="offset points",
                    color=colour,
                    fontsize=7,
                    ha="left" if side > 0 else "right",
                    va="bottom" if side > 0 else "top",
                    parse_math=False,
                )
    _scale_pds(ax, "y", True)
    ax.set(ylim=(low, high), xlim=(-6, 106), ylabel="PD")
    ax.set_xlabel("Position in the card's range of scores (0 is riskiest, 100 safest)")
    _show_grades(ax, alignment.grades.names, np.clip(np.append(0, upper), low, high))
    return _finished(ax, drawn, grid=False)


def _show_grades(ax: Any, names: Any, edges: Floats) -> None:
    heights = np.diff(np.log(edges)) / np.log(edges[-1] / edges[0])
    for position, name in enumerate(names):
        bottom, top = edges[position : position + 2]
        if position % 2 and top > bottom:
            ax.axhspan(bottom, top, color=_GREY, alpha=0.08, linewidth=0)
        if heights[position] > 0.025:
            style = {"color": _GREY, "fontsize": 8, "va": "center", "parse_math": False}
            ax.text(1.01, np.sqrt(bottom * top), name, transform=ax.get_yaxis_transform(), **style)


def _scores(cal: Calibration) -> Floats:
    """Ascending scores to draw through: every grade, or the fitted range less any wild tail."""
    if cal.score.grades:
        return np.arange(1.0, len(cal.score.grades) + 1)
    low, high = cal.rule().fitted
    if len(seen := cal.observed.get("score", [])) > 1 and not cal.score.unit:
        width = seen[-1] - seen[0]
        low, high = max(low, seen[0] - width), min(high, seen[-1] + width)
    score = [np.linspace(low, high, _POINTS), cal.score.from_axis(cal.curve.knots), np.array(seen)]
    if cal.score.unit:
        score.append(cal.score.unit * expit(np.linspace(-_WIDEST, _WIDEST, _POINTS)))
    drawn = np.unique(np.clip(np.concatenate(score), low, high))
    return drawn[cal.score.is_ordinary(drawn)]


def _as_given(cal: Calibration, score: Floats) -> Any:
    return [cal.score.label(rank) for rank in score] if cal.score.grades else score


def _axes(ax: "Axes | None") -> "Axes":
    return require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1] if ax is None else ax


def _colour(ax: Any) -> str:
    """The report's next colour, so that curves added to the same axes differ."""
    palette = load_look().theme.palette
    return f"#{palette[len(ax.lines) % len(palette)]}"


def _dashes(segments: Any) -> Any:
    lines = require("matplotlib.collections", "plot").LineCollection
    return lines(segments, color=_GREY, linestyle="--", linewidth=0.8)


def _on_bottom_edge(ax: Any, at: Floats, colour: str) -> Any:
    style = {"marker": "v", "s": 22, "facecolors": "white", "edgecolors": colour, "zorder": 3}
    return ax.scatter(at, np.zeros(len(at)), transform=ax.get_xaxis_transform(), clip_on=False, **style)


def _scale_pds(ax: Any, axis: str, log: bool) -> None:
    ticker, ticks = require("matplotlib.ticker", "plot"), getattr(ax, f"{axis}axis")
    percent = ticker.FuncFormatter(lambda value, _: f"{100 * value:g}%")
    if log:
        ax.set(**{f"{axis}scale": "log"})

        def minor(value: float, position: int) -> str:
            low, high = sorted(ticks.get_view_interval())
            return percent(value, position) if high < 100 * low and f"{value:.0e}"[0] in "25" else ""

        ticks.set_minor_formatter(ticker.FuncFormatter(minor))
    ticks.set_major_formatter(percent)


def _scale_probabilities(ax: Any, cal: Calibration) -> tuple[float, float]:
    """Put the score on a logit axis, and return its edges: a little beyond the observed bands."""
    ticker, unit = require("matplotlib.ticker", "plot"), cal.score.unit or 1.0
    seen = cal.score.to_axis(np.array(cal.observed.get("score", [])))
    seen = seen[np.isfinite(seen)] if np.isfinite(seen).any() else np.array([-6.0, 0.0])
    ends = np.clip([seen[0] - 2, seen[-1] + 2], *cal.curve.knots[[0, -1]])
    low, high = cal.score.from_axis(np.clip(ends, -_WIDEST, _WIDEST))
    forward = lambda score: logit(np.clip(score / unit, 1e-12, 1 - 1e-12))  # noqa: E731
    ax.set_xscale("function", functions=(forward, cal.score.from_axis))
    if np.ptp(ends) > 3:
        tails = 10.0 ** -np.arange(1, 7) if np.ptp(ends) < 15 else 10.0 ** -np.arange(2, 7, 2)
        ax.xaxis.set_major_locator(ticker.FixedLocator(unit * np.sort([*tails, 0.5, *(1 - tails)])))
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.6g}"))
    return low, high


def _finished(ax: Any, drawn: Mapping[str, Any], grid: bool = True) -> Any:
    """Add to the legend. Names are shown as they are: matplotlib reads "$" as maths and hides "_a"."""
    if grid:
        ax.grid(color=_GREY, alpha=0.2, linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)
    entries = dict(drawn)
    if (legend := ax.get_legend()) is not None:
        names = [text.get_text() for text in legend.get_texts()]
        earlier = dict(zip(names, legend.legend_handles, strict=True))
        entries = earlier | {name: artist for name, artist in drawn.items() if name not in earlier}
    if entries:
        legend = ax.legend(list(entries.values()), ["name"] * len(entries), frameon=False, fontsize="small")
        for text, name in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, parse_math=False)
    return ax
