"""The complete rule from a score to its PD. `predict`, the SQL, SAS and Excel all follow this one."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from scorecal.core.arrays import Floats, Integers, Mask, blocks
from scorecal.core.assignment import Assignment
from scorecal.core.curve import bounded
from scorecal.core.errors import listing
from scorecal.core.logistic import logit
from scorecal.core.score import MISSING, ScoreType

if TYPE_CHECKING:
    from scorecal.core.calibration import Calibration

SqlDialect = Literal[
    "ansi",
    "postgresql",
    "sqlserver",
    "oracle",
    "spark",
    "duckdb",
    "sqlite",
    "mysql",
    "bigquery",
    "snowflake",
    "hive",
]

FLAGS = ("", "out_of_range", "special", "missing")

# The cells of the grid that speeds up the search for a score's knot. It moves no PD.
_GRID = 4096
# Past the safe end, a score may be a code if it lies this share of the fitted range out, or if most of the
# rows out there have it and they are this many, and this share of all rows.
_GAP = 0.25
_PILE_ROWS, _PILE_SHARE = 10, 0.005
# A line that no outcomes were fitted to takes these for codes, where it would give them under 6 in a million.
_USUAL_CODES = np.array([-9999.0, -999.0, -99.0, -1.0, 0.0, 998.0, 999.0, 9998.0, 9999.0])
_SAFEST_PROMISE = -12.0


@dataclass(frozen=True, eq=False)
class Rule:
    """Final log-odds, after every shift and the floor. The first line that applies decides.

    - A missing score: `missing`.
    - A special code, declared or presumed: its entry in `codes` (keyed as `ScoreType.codes` is).
    - A score outside `valid`: `below` or `above`.
    - Otherwise: linear between `knots` on the score's axis, holding the end values beyond them.

    An `assignment` then puts the log-odds of their grade in place of those.

    `valid` and `fitted` are in the score's own units; `valid` may be infinite. `missing`, the codes
    and the safe one of `below` and `above` are NaN on a promised scale that has no portfolio PD to fall back on.
    Such a scale has no fitted range either, and `fitted` only stands in for one.
    """

    score: ScoreType
    knots: Floats
    log_odds: Floats
    missing: float
    codes: Mapping[float, float]
    valid: tuple[float, float]
    below: float
    above: float
    fitted: tuple[float, float]
    promised: bool = False
    assignment: Assignment | None = None

    def log_odds_at(self, score: NDArray[Any]) -> Floats:
        result = np.empty(len(score))
        for block in blocks(len(score)):
            result[block] = self._block(score[block].astype(float, copy=False))
        return self.assignment.applied(result) if self.assignment else result

    def pds(self, score: NDArray[Any]) -> Floats:
        result = self.log_odds_at(score)
        for block in blocks(len(result)):
            np.divide(1, 1 + np.exp(-result[block]), out=result[block])
        return result

    def is_far(self, score: NDArray[Any]) -> Mask:
        """Which scores are so far out that they are more likely an undeclared code."""
        far = (score < self.valid[0]) | (score > self.valid[1])
        return far & self.score.is_ordinary(score) if far.any() else far

    def possible_codes(self, score: NDArray[Any]) -> Counter[float]:
        """The rows at each score that may be an undeclared code: far out, or standing apart past the safe end."""
        low, high = self.fitted
        is_outside = (score < low) | (score > high)
        if presumed := [code for code in self.codes if code not in self.score.codes]:
            is_outside |= np.isin(score, presumed)
        outside = score[is_outside]
        if self.score.grades or not len(outside):
            return Counter()
        values, rows = np.unique(outside[self.score.is_ordinary(outside)], return_counts=True)
        suspect = self.is_far(values) | np.isin(values, presumed)
        if self.score.unit is None and low < high:
            gap = low - values if self.score.sign > 0 else values - high
            near = np.flatnonzero(~suspect & (gap > 0))
            pile = max(_PILE_ROWS, _PILE_SHARE * len(score), rows[near].sum() // 2 + 1)
            suspect[near] = (gap[near] > (np.inf if self.promised else _GAP * (high - low))) | (
                rows[near] >= pile
            )
            for i in near[values[near] % 1 == 0]:
                suspect[i] |= values[i] <= 0 < low or bool(re.fullmatch(r"-?9+[89]", f"{values[i]:.0f}"))
        return Counter(dict(zip(values[suspect].tolist(), rows[suspect].tolist(), strict=True)))

    def flag_codes(self, score: Floats) -> NDArray[np.int8]:
        """Each score's position in `FLAGS`. "out_of_range" is outside the fitted range."""
        flag = ((score < self.fitted[0]) | (score > self.fitted[1])).astype(np.int8)
        flag[np.isin(score, list(self.codes))] = 2
        flag[np.isnan(score)] = 3
        return flag

    def flags(self, score: Floats) -> NDArray[np.object_]:
        return np.array(FLAGS, dtype=object)[self.flag_codes(score)]

    def moved(self, shift: float, limits: tuple[float, float] = (-np.inf, np.inf)) -> "Rule":
        """This rule with `shift` added to all its fitted log-odds, which are then kept within `limits`."""
        listed = np.array([self.missing, self.below, self.above, *self.codes.values()])
        missing, below, above, *codes = np.clip(listed + shift, *limits).tolist()
        knots, log_odds = bounded(self.knots, self.log_odds + shift, *limits)
        return replace(
            self,
            knots=knots,
            log_odds=log_odds,
            missing=missing,
            codes=dict(zip(self.codes, codes, strict=True)),
            below=below,
            above=above,
        )

    def cut_offs(self, log_odds: Floats) -> Floats:
        """The riskiest score whose log-odds are no higher than those given; NaN if the curve never is there."""
        knots, heights = self.knots[:: self.score.sign], self.log_odds[:: self.score.sign]
        if len(knots) == 1:
            return np.full(len(log_odds), np.nan)
        if self.assignment:
            bounds = self.assignment.highest_fitted(log_odds, heights[[0, -1]])
            score = replace(self, assignment=None).cut_offs(bounds)
            # On a steep curve, the last bits of a score can take it into the next grade.
            for _ in range(8):
                over = self.log_odds_at(score) > log_odds + 1e-12
                score[over] = np.nextafter(score[over], -self.score.sign * np.inf)
            return score
        # A PD that came from this rule has been rounded on its way back to log-odds.
        left = np.clip(np.searchsorted(heights, log_odds + 1e-12, side="right") - 1, 0, len(knots) - 2)
        part = np.clip((log_odds - heights[left]) / (heights[left + 1] - heights[left]), 0, 1)
        score = self.score.from_axis(knots[left] + part * (knots[left + 1] - knots[left]))
        if self.score.grades:
            score = np.where(
                score > 1 - 1e-9, np.minimum(np.floor(score + 1e-9), len(self.score.grades)), np.nan
            )
        return np.where((log_odds >= heights[0] - 1e-12) & (log_odds <= heights[-1] + 1e-12), score, np.nan)

    def _block(self, score: Floats) -> Floats:
        result = self._on_curve(self.score.to_axis(score))
        low, high = score.min(), score.max()
        if not (self.valid[0] < low and high < self.valid[1]):
            result[score < self.valid[0]] = self.below
            result[score > self.valid[1]] = self.above
            result[np.isnan(score)] = self.missing
        for code, log_odds in self.codes.items():
            if not (code < low or code > high):
                result[score == code] = log_odds
        return result

    def _on_curve(self, position: Floats) -> Floats:
        if len(self.knots) == 1 or len(position) < _GRID:
            return np.interp(position, self.knots, self.log_odds)
        position = np.fmin(np.fmax(position, self.knots[0]), self.knots[-1])
        slopes = np.diff(self.log_odds) / np.diff(self.knots)
        left = 0 if len(slopes) == 1 else self._segments(position)
        return slopes[left] * (position - self.knots[left]) + self.log_odds[left]

    def _segments(self, position: Floats) -> Integers:
        """The segment of each position. An even grid answers nearly all of them without a binary search."""
        first, knot = self._grid
        cell = self._cell(position)
        left = first[cell] + (position >= knot[cell])
        unsure = np.flatnonzero(left < 0)
        left[unsure] = np.searchsorted(self.knots[1:-1], position[unsure], side="right")
        return left

    def _cell(self, position: Floats) -> Integers:
        inner = self.knots[1:-1]
        cell = (position - inner[0]) * (_GRID / (inner[-1] - inner[0] or 1.0))
        return np.clip(cell, 0, _GRID).astype(np.intp)

    @cached_property
    def _grid(self) -> tuple[Integers, Floats]:
        """For each cell, the segment in which it begins (negative if it holds several knots) and the next knot."""
        cells = self._cell(self.knots[1:-1])
        first = np.searchsorted(cells, np.arange(_GRID + 1))
        knot = np.append(self.knots[1:-1], np.inf)[first]
        first[np.bincount(cells, minlength=_GRID + 1) > 1] = -2
        return first, knot


def running_sides(cal: "Calibration") -> tuple[bool, bool]:
    """Whether the curve runs on past its low and its high end.

    A promise holds for any score. A fit runs on only towards risk, since no outcome vouches for a lower PD,
    and not even there if it has seen the end of a probability's scale.
    """
    if cal.sample is None:
        return True, True
    rises, unit = cal.score.sign > 0, cal.score.unit
    seen = [cal.score.from_axis(cal.curve.knots[-rises]), *cal.observed.get("score", [])]
    runs_on = unit is None or unit * rises not in seen
    return runs_on and not rises, runs_on and rises


def unmoved_rule(cal: "Calibration") -> Rule:
    """The rule before the level steps and the floor."""
    if cal.sample:
        portfolio = cal.sample.log_odds
    else:  # A promised scale has a portfolio PD only once a step has named a rate.
        rates = [step.rate for step in cal.steps if step.kind != "segment"]
        shift = math.fsum(step.shift for step in cal.steps if step.kind != "segment")
        portfolio = logit(rates[-1]) - shift if rates else np.nan
    groups = {name: group.log_odds for name, group in cal.special.items()}
    knots, log_odds = cal.curve.extended(running_sides(cal))
    # Far out a score is probably a code. It gets the portfolio PD, unless the curve ends higher.
    safe, risky = log_odds[[0, -1]][:: cal.score.sign]
    below, above = [float(np.maximum(safe, portfolio)), float(np.fmax(risky, portfolio))][:: cal.score.sign]
    low, high = cal.score.from_axis(cal.curve.knots[[0, -1]]).tolist()
    # Grades, and a table that was adopted as it stands, have no far scores.
    is_table = cal.score.grades or not (cal.sample or cal.curve.extends)
    valid = (-np.inf, np.inf) if is_table else cal.curve.reach
    if unit := cal.score.unit:  # The round trip through the logit must leave fitted scores in range.
        valid, low, high = (0.0, unit), low * (1 - 1e-12), min(high * (1 + 1e-12), unit)
    codes = {code: groups.get(name, portfolio) for code, name in cal.score.codes.items()}
    codes |= {code: portfolio for code in _presumed_codes(cal, valid) if code not in codes}
    missing = groups.get(MISSING, portfolio)
    return Rule(
        cal.score, knots, log_odds, missing, codes, valid, below, above, (low, high), cal.sample is None
    )


def _presumed_codes(cal: "Calibration", valid: tuple[float, float]) -> list[float]:
    """A line that was only promised has no safest fitted score to hold at. `special=[]` says that it has no codes."""
    score = cal.score
    is_line = cal.method in ("promised", "adopted") and cal.curve.extends and not (score.grades or score.unit)
    if not is_line or (score.special is not None and not score.special):
        return []
    codes = _USUAL_CODES[(valid[0] <= _USUAL_CODES) & (valid[1] >= _USUAL_CODES)]
    tiny = np.interp(codes, *cal.curve.extended((True, True))) < _SAFEST_PROMISE
    return [float(code) for code in codes[tiny]]


def codes_warning(found: Counter[float]) -> str:
    """What to say of `Rule.possible_codes`."""
    return (
        f"{found.total():,} scores lie far outside the fitted range ({listing(sorted(found))}) and may be special "
        "codes. If they are, declare them as special and fit again."
    )
