"""A calibration: a curve, the PDs of special values, and the level steps applied since the fit."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from scorecal.core.arguments import (
    SeriesLike,
    check_paired,
    numbers,
    probabilities,
    shaped_like,
    share,
    takes_weight,
    weights_of,
)
from scorecal.core.arrays import Floats, Integers
from scorecal.core.assignment import Assignment
from scorecal.core.curve import LOG_ODDS_LIMIT, Band, Curve
from scorecal.core.errors import ScorecalError, listing, warn
from scorecal.core.facts import Printed, Printout
from scorecal.core.intervals import log_odds_errors, log_odds_limits
from scorecal.core.logistic import logit, solve_shift
from scorecal.core.printout import calibration_printout, score_table
from scorecal.core.rule import Rule, SqlDialect, codes_warning, unmoved_rule
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.core.score import Direction, Kind, ScoreType, log_odds_of
from scorecal.core.segments import SegmentedRule, Segments
from scorecal.core.wording import Phrase, english

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from scorecal.config.tables import Grades

# A declared sample rate may differ from the fitted one by this much in log-odds: about a quarter.
_SAMPLE_RATE_TOLERANCE = 0.25


@dataclass(frozen=True)
class Group:
    """Rows that share one PD: a special code, the missing scores, or the whole fitted sample."""

    rows: int
    defaults: int
    log_odds: float
    error: float


@dataclass(frozen=True)
class Step:
    """One move of all log-odds, and the default rate that it aimed at."""

    kind: Literal["sampling", "target", "margin", "segment"]
    shift: float
    rate: float


@dataclass(frozen=True)
class Coefficients:
    """log-odds = intercept + slope · (the score, or the logit of a probability), before any step."""

    intercept: float
    slope: float
    intercept_se: float
    slope_se: float


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Printed):
    """The mapping from one card's score to a PD. It is immutable and always fitted.

    Make one with `fit`, `load` or `PointsScale.calibration`. `sample` and `band` are None where no
    outcomes stand behind it, and `observed` holds a few bands of them (score, rows, rate) for plots.
    With `segments`, whatever gives a PD needs to be told the segment. `points` and `grades` are the scales
    that it has been put on, if any. `assigned` has the PD of each of those grades, before the floor, if every
    account gets its grade's PD.
    """

    method: str
    score: ScoreType
    curve: Curve
    band: Band | None = None
    sample: Group | None = None
    special: Mapping[str, Group] = field(default_factory=dict)
    coefficients: Coefficients | None = None
    steps: tuple[Step, ...] = ()
    floor: float | None = None
    left_out: int = 0
    why: Phrase | None = None
    findings: tuple[Phrase, ...] = ()
    observed: Mapping[str, list[float]] = field(default_factory=dict)
    segments: Segments | None = None
    points: PointsScale | None = None
    grades: MasterScale | None = None
    assigned: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.assigned is None:
            return
        if self.grades is None:
            raise ScorecalError("This calibration has no master scale to assign from. Give one with grades=.")
        replace(self.grades, pds=self.assigned).checked_pds()

    @property
    def higher_is(self) -> Direction | None:
        return self.score.higher_is

    @property
    def kind(self) -> Kind | None:
        return self.score.kind

    @property
    def reason(self) -> str:
        """Why this method was used, in one sentence."""
        return english(self.why) if self.why else ""

    @property
    def notes(self) -> list[str]:
        """What the fit inferred or worked around."""
        return [english(finding) for finding in self.findings]

    @property
    def sample_rate(self) -> float | None:
        """The default rate of the rows that the curve was fitted to."""
        return float(expit(self.sample.log_odds)) if self.sample else None

    @property
    def shift(self) -> float:
        """The sum of the level steps, in log-odds."""
        return math.fsum(step.shift for step in self.steps)

    @overload
    def predict(self, score: float | str, *, segment: ArrayLike | None = None) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, score: SeriesLike, *, segment: ArrayLike | None = None) -> "pd.Series": ...
    @overload
    def predict(self, score: ArrayLike, *, segment: ArrayLike | None = None) -> Floats: ...
    def predict(self, score: ArrayLike, *, segment: ArrayLike | None = None) -> Any:
        """The PD of each score, after any level steps, margins and floor. After `assign`, it is that of its grade.

        Args:
            score: One score or many. Missing scores and special codes get their own PDs.
            segment: For a card with a level for each segment: one label, or one for each score.

        Returns:
            PDs strictly between 0 and 1: a number for a number, a Series for a Series, or else an array.

        Raises:
            ScorecalError: A score is not a number or a known grade, a promised scale has no PD for it, or
                the segment is needed and not given.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> cal.predict([550, 650]).round(3).tolist()
            [0.102, 0.023]
        """
        encoded = self.score.encode(score)
        positions = self._positions(segment, len(encoded), score=score)
        pds = self._rule.pds(encoded) if positions is None else self._segmented.pds(encoded, positions)
        self._check_reach(encoded, pds)
        return shaped_like(pds, score, "pd")

    @overload
    def interval(  # type: ignore[overload-overlap]
        self, score: float | str, level: float = 0.95, *, segment: ArrayLike | None = None
    ) -> tuple[float, float]: ...
    @overload
    def interval(
        self, score: SeriesLike, level: float = 0.95, *, segment: ArrayLike | None = None
    ) -> tuple["pd.Series", "pd.Series"]: ...
    @overload
    def interval(
        self, score: ArrayLike, level: float = 0.95, *, segment: ArrayLike | None = None
    ) -> tuple[Floats, Floats]: ...
    def interval(
        self, score: ArrayLike, level: float = 0.95, *, segment: ArrayLike | None = None
    ) -> tuple[Any, Any]:
        """Pointwise confidence limits for the PD. Level steps move them, and are taken as exact.

        After `assign` they are still those of the fitted PD, so a grade's PD may lie outside them.

        Args:
            score: One score or many.
            level: The two-sided confidence level.
            segment: For a card with a level for each segment: one label, or one for each score.

        Returns:
            The lower and the upper limits, each shaped as `predict` gives it.

        Raises:
            ScorecalError: The calibration is no estimate (a promised scale, or a low-default method), or a
                score cannot be read.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> [round(float(limit), 3) for limit in cal.interval(600)]
            [0.026, 0.092]
        """
        level = share(level, "level")
        if self.band is None:
            raise ScorecalError(
                f'A "{self.method}" calibration is not an estimate with an interval. Fit one first.'
            )
        encoded = self.score.encode(score)
        self._warn_of_codes(encoded)
        limits = np.empty((2, len(encoded)))
        for rows, part in self._parts(self._positions(segment, len(encoded), score=score)):
            limits[:, rows] = expit(np.clip(log_odds_limits(part, encoded[rows], level), *self._limits))
        return shaped_like(limits[0], score, "lower"), shaped_like(limits[1], score, "upper")

    @overload
    def errors(self, score: float | str, *, segment: ArrayLike | None = None) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def errors(self, score: SeriesLike, *, segment: ArrayLike | None = None) -> "pd.Series": ...
    @overload
    def errors(self, score: ArrayLike, *, segment: ArrayLike | None = None) -> Floats: ...
    def errors(self, score: ArrayLike, *, segment: ArrayLike | None = None) -> Any:
        """The standard error of the log-odds at each score.

        Args:
            score: One score or many.
            segment: For a card with a level for each segment: one label, or one for each score.

        Returns:
            Standard errors, shaped as `predict` gives PDs. They are 0 where nothing was estimated.

        Raises:
            ScorecalError: A score is not a number or a known grade.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> cal.errors([600]).round(2).tolist()
            [0.34]
        """
        encoded = self.score.encode(score).astype(float, copy=False)
        errors = np.empty(len(encoded))
        for rows, part in self._parts(self._positions(segment, len(encoded), score=score)):
            errors[rows] = log_odds_errors(part, encoded[rows])
        return shaped_like(errors, score, "error")

    @overload
    def score_at(self, pds: float, *, segment: ArrayLike | None = None) -> float | str: ...
    @overload
    def score_at(self, pds: SeriesLike, *, segment: ArrayLike | None = None) -> "pd.Series": ...
    @overload
    def score_at(self, pds: ArrayLike, *, segment: ArrayLike | None = None) -> NDArray[Any]: ...
    def score_at(self, pds: ArrayLike, *, segment: ArrayLike | None = None) -> Any:
        """The cut-off for a PD: the riskiest score (or grade) whose PD is no higher.

        Args:
            pds: One PD or many.
            segment: For a card with a level for each segment: one label, or one for each PD.

        Returns:
            Scores or grades, in the shape of `pds`.

        Raises:
            ScorecalError: No score has such a PD.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> round(cal.score_at(0.1))
            551
        """
        wanted = probabilities(pds)
        score = np.empty(len(wanted))
        for rows, part in self._parts(self._positions(segment, len(wanted), pds=pds)):
            score[rows] = found = part._rule.cut_offs(log_odds_of(wanted[rows]))
            if np.isnan(found).any():
                low, high = np.sort(part._rule.pds(np.array(part._rule.fitted)))
                raise ScorecalError(
                    f"No score has a PD of {wanted[rows][np.isnan(found)][0]:.4g}. "
                    f"Over the fitted range the PDs run from {low:.4g} to {high:.4g}."
                )
        if self.score.grades:
            return shaped_like(
                np.array([self.score.label(rank) for rank in score], dtype=object), pds, "score"
            )
        return shaped_like(score, pds, "score")

    @takes_weight
    def shift_to(
        self,
        target: float,
        *,
        on: ArrayLike,
        weight: ArrayLike | None = None,
        segment: ArrayLike | None = None,
    ) -> "Calibration":
        """Move all log-odds by one amount, so that the mean PD is exactly `target`. The ranking is kept.

        Args:
            target: The central tendency: the mean PD to reach.
            on: The scores of the population that is to have that mean.
            weight: Their sampling weights or counts.
            segment: For a card with a level for each segment: one label, or one for each score.

        Returns:
            A new calibration, with one more level step.

        Raises:
            ScorecalError: `target` is not between 0 and 1, `on` is empty, or margins, a floor or the PDs of
                grades already apply.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> round(float(cal.shift_to(0.03, on=[550, 650]).predict([550, 650]).mean()), 6)
            0.03
        """
        check_paired(on=on, weight=weight)
        encoded = self.score.encode(on, "on")
        if not len(encoded):
            raise ScorecalError(
                "on has no scores. Give the scores of the population that carries the target."
            )
        self._check_unpadded()
        positions = self._positions(segment, len(encoded), on=on)
        log_odds = (
            self._rule.log_odds_at(encoded)
            if positions is None
            else self._segmented.log_odds_at(encoded, positions)
        )
        self._check_reach(encoded, log_odds)
        weights = np.ones(len(encoded)) if weight is None else weights_of(weight)
        assert weights is not None
        target = share(target, "target")
        return self.stepped(Step("target", solve_shift(log_odds, weights, target), target))

    def undo_sampling(self, *, population_rate: float, sample_rate: float | None = None) -> "Calibration":
        """Correct for rows sampled on their outcome: add logit(population rate) − logit(sample rate).

        This prior correction (King and Zeng 2001) does not in general give a chosen mean PD; `shift_to` does.

        Args:
            population_rate: The default rate of the population that the sample was drawn from.
            sample_rate: The sample's default rate. By default it is the fitted one.

        Returns:
            A new calibration, with one level step.

        Raises:
            ScorecalError: The level has already been moved, or `sample_rate` is far from the fitted rate.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.PointsScale().calibration().undo_sampling(population_rate=0.02, sample_rate=0.5)
            >>> round(cal.shift, 3)
            -3.892
        """
        self._check_unpadded()
        if self.steps:
            done = "undone the sampling" if self.steps[0].kind == "sampling" else "been shifted to a target"
            raise ScorecalError(
                f"This calibration has already {done}, so undoing the sampling now would correct it twice."
            )
        if sample_rate is None and self.sample is None:
            raise ScorecalError(
                "Give sample_rate, the default rate of the sample that the card was built on."
            )
        start = logit(share(self.sample_rate if sample_rate is None else sample_rate, "sample_rate"))
        if self.sample and abs(start - self.sample.log_odds) > _SAMPLE_RATE_TOLERANCE:
            raise ScorecalError(
                f"sample_rate is {sample_rate:.2%}, but this calibration was fitted on a default rate of "
                f"{self.sample_rate:.2%}, and its PDs are already at that level. Leave sample_rate out, or "
                "use shift_to for a chosen mean PD."
            )
        population_rate = share(population_rate, "population_rate")
        return self.stepped(Step("sampling", logit(population_rate) - start, population_rate))

    def stepped(self, step: Step) -> "Calibration":
        """Add a level step whose size is already known. `shift_to` finds the size for you.

        Args:
            step: Its kind, its move in log-odds, and the default rate that it aimed at.

        Returns:
            A new calibration.

        Raises:
            ScorecalError: The PDs of grades are assigned, which is the last step.

        Examples:
            >>> import scorecal as sc
            >>> sc.PointsScale().calibration().stepped(Step("target", 0.25, 0.03)).shift
            0.25
        """
        self._check_unassigned()
        return replace(self, steps=(*self.steps, step))

    def on_scales(
        self, *, points: PointsScale | None = None, grades: "Grades | None" = None
    ) -> "Calibration":
        """Name the scales on which this calibration prints, gives its `table` and assigns PDs. No PD moves.

        Args:
            points: The scale of aligned points. By default it stays as it is.
            grades: The master scale, in any form that `master_scale` takes. By default it stays as it is.

        Returns:
            A new calibration.

        Raises:
            ScorecalError: The master scale cannot be read, or the PDs of another are assigned.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.PointsScale(600, 50, 20).calibration().on_scales(points=sc.PointsScale(700, 50, 40))
            >>> cal.table([620])["points"].round().tolist()
            [740.0]
        """
        from scorecal.config.tables import master_scale

        scale = self.grades if grades is None else master_scale(grades)
        if scale != self.grades:
            self._check_unassigned()
        return replace(self, points=points or self.points, grades=scale)

    def assign(
        self, pds: Literal["table"] | ArrayLike = "table", grades: "Grades | None" = None
    ) -> "Calibration":
        """Give every account the PD of its grade.

            final PD = max(floor, PD of the grade that holds the fitted PD after margins and floor)

        It is the last step: to move the level or change the master scale, start again from `unassigned`.

        Args:
            pds: "table" for the master scale's own PDs, or one PD for each grade, within that grade's bounds.
            grades: The master scale, in any form that `master_scale` takes. By default it is the calibration's own.

        Returns:
            A new calibration, in which these PDs replace any that were assigned before.

        Raises:
            ScorecalError: There is no master scale, or a grade has no PD or one outside its bounds.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> scale = sc.MasterScale.of({"A": 0.03, "B": 1}, pds=[0.015, 0.08])
            >>> cal.assign("table", grades=scale).predict([550, 650]).round(3).tolist()
            [0.08, 0.015]
        """
        fitted = self.unassigned().on_scales(grades=grades)
        if not isinstance(pds, str):
            return replace(fitted, assigned=tuple(numbers(pds, "pds").astype(float).tolist()))
        if pds != "table":
            raise ScorecalError(f'pds cannot be "{pds}". Give "table", or one PD for each grade.')
        return replace(fitted, assigned=fitted.grades.checked_pds() if fitted.grades else ())

    def unassigned(self) -> "Calibration":
        """The fitted calibration that picks the grades, with its margins and floor.

        Returns:
            This calibration without the PDs of its grades.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.PointsScale().calibration().assign([0.015, 0.08], grades={"A": 0.03, "B": 1})
            >>> round(1 / cal.unassigned().predict(620))
            101
        """
        return replace(self, assigned=None) if self.assigned else self

    def best_estimate(self) -> "Calibration":
        """This calibration without its margins of conservatism, its floor and the PDs of its grades.

        Returns:
            A calibration with only the sampling and target steps.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> cal.stepped(Step("margin", 0.1, 0.095)).best_estimate().steps
            ()
        """
        steps = tuple(step for step in self.steps if step.kind != "margin")
        if steps == self.steps and self.floor is None:
            return self.unassigned()
        return replace(self, steps=steps, floor=None, assigned=None)

    def table(
        self, score: ArrayLike | None = None, *, level: float = 0.95, segment: ArrayLike | None = None
    ) -> pd.DataFrame:
        """Scores with their final PD, its interval, their grade and their aligned points.

        The scales are those of `on_scales`, or else the defaults of `align`.

        Args:
            score: One score or many. By default they are round scores across the fitted range, or every grade, and
                then the special values that were fitted.
            level: The two-sided confidence level.
            segment: For a card with a level for each segment: one label, or one for each score.

        Returns:
            The columns `score`, `pd`, `lower`, `upper`, `grade` and `points`. A calibration that is no estimate has
            no limits. After `assign` there is also `fitted_pd`, to which the limits belong.

        Raises:
            ScorecalError: `predict` refuses a score, or needs the segment.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> cal.table([550, 650]).round(3)[["score", "pd", "grade"]].values.tolist()
            [[550, 0.102, '11'], [650, 0.023, '8']]
        """
        from scorecal.config.tables import master_scale

        return score_table(self, score, level, segment, master_scale(self.grades))

    def rule(self) -> Rule:
        """The complete rule from score to PD, which `predict` and every export follow.

        Returns:
            The final knots and log-odds, and what missing, special and outlying scores get.

        Raises:
            ScorecalError: The calibration has a level for each segment, and so no one rule.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> cal.rule().fitted
            (500.0, 700.0)
        """
        self._positions(None, 0)
        return self._rule

    def segmented_rule(self) -> SegmentedRule | None:
        """The rule of a card with a level for each segment.

        Returns:
            The shape, the levels and the floor, or None if the card has one level.

        Examples:
            >>> import scorecal as sc
            >>> sc.PointsScale().calibration().segmented_rule() is None
            True
        """
        return self._segmented if self.segments else None

    def overall(self) -> "Calibration":
        """This calibration at the card's overall level, without its segments' levels.

        Returns:
            The calibration that a new segment gets.

        Examples:
            >>> import scorecal as sc
            >>> sc.PointsScale().calibration().overall().segments is None
            True
        """
        return self._overall if self.segments else self

    def for_segment(self, segment: str | float) -> "Calibration":
        """This calibration at the level of one segment.

        Args:
            segment: The segment's label. One that has no level gets the overall level, with a warning.

        Returns:
            A calibration with one level, whose intervals include the error of that level.

        Raises:
            ScorecalError: The calibration has no segments.

        Examples:
            >>> import scorecal as sc
            >>> from dataclasses import replace
            >>> from scorecal.core.segments import SegmentLevel, Segments
            >>> terms = Segments("term", {"60": SegmentLevel(rows=900, defaults=40, shift=0.25, error=0.1)})
            >>> replace(sc.PointsScale().calibration(), segments=terms).for_segment(60).shift
            0.25
        """
        ((_, calibration),) = self._parts(self._positions([segment], 1))
        return calibration

    def save(self, path: str | Path) -> None:
        """Write readable, versioned JSON from which `load` reproduces the PDs exactly.

        Args:
            path: The file to write. An existing one is replaced, whole or not at all.

        Raises:
            ScorecalError: The file cannot be written.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> cal.save("app.json")
            >>> bool(sc.load("app.json").predict(600) == cal.predict(600))
            True
        """
        from scorecal.store.calibrations import save

        save(self, path)

    def to_sql(self, column: str, dialect: SqlDialect = "ansi", *, segment: str | None = None) -> str:
        """One SQL expression for the PD.

        Args:
            column: The name of the score's column.
            dialect: The database that will run it.
            segment: For a card with a level for each segment: the name of the segment's column.

        Returns:
            An expression for a SELECT list, which gives the PDs of `predict`.

        Raises:
            ScorecalError: The dialect is unknown, or cannot hold a column's name, or the segment's column
                is needed and not given.

        Examples:
            >>> import scorecal as sc
            >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
            >>> "CASE" in cal.to_sql("score", "postgresql")
            True
        """
        from scorecal.exporting.sql import pd_sql

        if self.segments and segment is not None:
            return pd_sql(self._segmented, column, dialect, segment)
        self._positions(segment, 0)
        return pd_sql(self._rule, column, dialect)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        level: float | None = 0.95,
        label: str | None = None,
        log: bool = True,
    ) -> "Axes":
        """Draw PD against score, with its interval and the observed default rates.

        Args:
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
            >>> cal.plot().get_ylabel()
            'PD'
        """
        from scorecal.report.plots import plot_calibration

        return plot_calibration(self, ax, level=level, label=label, log=log)

    @property
    def _limits(self) -> tuple[float, float]:
        # A hair above the floor, so that rounding never leaves a PD below it.
        return logit(self.floor) + 1e-13 if self.floor else -LOG_ODDS_LIMIT, LOG_ODDS_LIMIT

    @property
    def _assignment(self) -> Assignment | None:
        if not (self.assigned and self.grades):
            return None
        return Assignment(self.grades, np.clip(log_odds_of(np.array(self.assigned)), *self._limits))

    @cached_property
    def _rule(self) -> Rule:
        return replace(unmoved_rule(self).moved(self.shift, self._limits), assignment=self._assignment)

    @cached_property
    def _segmented(self) -> SegmentedRule:
        assert self.segments
        return SegmentedRule(
            unmoved_rule(self).moved(self.shift), self.segments, self._limits, self._assignment
        )

    @cached_property
    def _overall(self) -> "Calibration":
        return replace(self, segments=None)

    def _positions(self, segment: ArrayLike | None, size: int, **paired: ArrayLike) -> Integers | None:
        if self.segments is None:
            if segment is not None:
                raise ScorecalError("This calibration has one level for all segments. Leave segment out.")
            return None
        if np.size(segment) > 1:  # type: ignore[arg-type]
            check_paired(**paired, segment=segment)
        return self.segments.given(segment, size)

    def _parts(self, positions: Integers | None) -> Iterator[tuple[Any, "Calibration"]]:
        """The rows of each segment, with a calibration at its level."""
        if positions is None or self.segments is None:
            yield slice(None), self
            return
        for position in np.unique(positions):
            shift = float(self.segments.shifts[position])
            error = float(self.segments.errors[position])
            band = self.band and replace(
                self.band, variance=self.band.variance + error**2, covariance=self.band.covariance + error**2
            )
            special = {name: replace(g, error=math.hypot(g.error, error)) for name, g in self.special.items()}
            rate = float(expit((self.sample.log_odds if self.sample else 0) + shift))
            steps = (Step("segment", shift, rate), *self.steps)
            yield positions == position, replace(self, band=band, special=special, steps=steps, segments=None)

    def _check_unassigned(self) -> None:
        if self.assigned:
            raise ScorecalError(
                "This calibration gives each account its grade's PD, which is the last step. Start from "
                "unassigned(), and assign again afterwards."
            )

    def _check_unpadded(self) -> None:
        self._check_unassigned()
        if self.best_estimate() is not self:
            raise ScorecalError("The level comes before margins and the floor. Start from best_estimate().")

    def _check_reach(self, encoded: NDArray[Any], results: Floats) -> None:
        if self.sample is None and (unknown := np.isnan(results)).any():
            raise ScorecalError(
                f"The scale promises no PD for {listing(np.unique(encoded[unknown]))}. "
                "Leave out missing scores and special codes, or fit a calibration to outcomes. "
                "If a value such as 999 is a real score, give  special=[]."
            )
        self._warn_of_codes(encoded)

    def _warn_of_codes(self, encoded: NDArray[Any]) -> None:
        if found := self._rule.possible_codes(encoded):
            warn(codes_warning(found))

    def _printout(self) -> Printout:
        return calibration_printout(self)
