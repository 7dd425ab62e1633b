"""Bounds, ticks and tick labels for a chart's value axes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from scorecal.report.content import Axis
from scorecal.report.xlsx.values import CODES

_MOST_DECADES = 8


class Scale(NamedTuple):
    """A log scale has no `step`: its ticks are a factor of ten apart."""

    low: float
    high: float
    step: float | None
    code: str


def scale_for(axis: Axis, values: Sequence[float], from_zero: bool = False) -> Scale:
    """Round bounds that hold the values, which are finite, and positive on a log axis."""
    if axis.log:
        return _logarithmic(axis, values or [0.01, 1])
    values = [*values, 0] if from_zero else values or [0, 1]
    low = min(values) if axis.low is None else axis.low
    high = max(values) if axis.high is None else axis.high
    if high - low <= 1e-9 * abs(high):
        margin = abs(low) / 10 or 1
        low, high = low - margin if low and axis.low is None else low, low + margin
    step = _round_up((high - low) / 7)
    if axis.format in ("count", "integer"):
        step = max(step, 1)
    return Scale(
        math.floor(low / step + 1e-9) * step if axis.low is None else low,
        math.ceil(high / step - 1e-9) * step if axis.high is None else high,
        step,
        _code(axis, step),
    )


def _logarithmic(axis: Axis, values: Sequence[float]) -> Scale:
    # Excel counts ticks from one bound and LibreOffice from the other, so both are powers of ten.
    high = axis.high or 10.0 ** math.ceil(math.log10(max(values)) - 1e-9)
    least = min(max(min(values), high / 10**_MOST_DECADES), high / 10)
    low = axis.low or 10.0 ** math.floor(math.log10(least) + 1e-9)
    code = _code(axis, low)
    if code.endswith("%") and low < 0.01:
        code = f"[<0.001]{code};[<0.01]0.0%;0%" if low < 0.001 else "[<0.01]0.0%;0%"
    return Scale(low, high, None, code)


def _round_up(value: float) -> float:
    """The next of 1, 2 and 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value * (1 - 1e-9))


def _code(axis: Axis, step: float) -> str:
    """A format with just the decimals that tell ticks apart."""
    code = CODES[axis.format]
    if axis.format in ("date", "month") or code == "General":
        return code
    percent = "%" in code
    decimals = max(-math.floor(math.log10(step * (100 if percent else 1)) + 1e-9), 0)
    return (
        ("#,##0" if "," in code else "0")
        + ("." + "0" * decimals if decimals else "")
        + ("%" if percent else "")
    )
