"""Several cards on one PD scale, one points scale and one master scale."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from scorecal.core.arguments import SeriesLike, check_paired, table_of, takes_weight
from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.facts import Printed, Printout
from scorecal.core.printout import points_equation
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.core.score import log_odds_of
from scorecal.statistics.agreement import agreement, overlap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Printed):
    """Cards on common scales, from `align`.

    It equates the risk of groups. Two aligned cards still disagree about individuals.
    """

    cards: Mapping[str, Calibration]
    points: PointsScale
    grades: MasterScale

    def __post_init__(self) -> None:
        for name, card in self.cards.items():
            if card.segments:
                raise ScorecalError(
                    f'The card "{name}" has a level for each value of "{card.segments.by}", so its scores have no '
                    "one PD. Align its overall(), or its for_segment(label)."
                )
            if card.assigned and card.grades and card.grades.upper != self.grades.upper:
                raise ScorecalError(
                    f'The card "{name}" has the PDs of the grades of another master scale. Give that scale as '
                    "grades=, or align the card's unassigned()."
                )

    def apply(self, card: str, score: ArrayLike) -> pd.DataFrame:
        """The PD, grade and aligned points of one card's scores.

        Args:
            card: The card's name.
            score: Its scores.

        Returns:
            The columns `pd`, `grade` and `points`, with the index of a Series.

        Raises:
            ScorecalError: There is no such card, or a score cannot be read.

        Examples:
            >>> import scorecal as sc
            >>> app, bureau = sc.PointsScale(600, 50, 20), sc.PointsScale(700, 50, 40)
            >>> aligned = sc.align({"app": app.calibration(), "bureau": bureau.calibration()})
            >>> aligned.apply("bureau", [700, 740])["points"].round().tolist()
            [600.0, 620.0]
        """
        pds = np.atleast_1d(np.asarray(self._card(card).predict(score)))
        columns = {"pd": pds, "grade": self.grades.grade(pds), "points": self.points.points(pds)}
        return pd.DataFrame(columns, index=score.index if isinstance(score, pd.Series) else None)

    @overload
    def equivalent(self, score: float | str, *, card: str, on: str) -> float | str: ...  # type: ignore[overload-overlap]
    @overload
    def equivalent(self, score: SeriesLike, *, card: str, on: str) -> "pd.Series": ...
    @overload
    def equivalent(self, score: ArrayLike, *, card: str, on: str) -> NDArray[Any]: ...
    def equivalent(self, score: ArrayLike, *, card: str, on: str) -> Any:
        """The score on another card that has the same PD. Under `assign` it is the same fitted PD.

        Args:
            score: One score or many.
            card: The card that gave them.
            on: The card to translate them to.

        Returns:
            Scores or grades of the card `on`, in the shape of `score`.

        Raises:
            ScorecalError: There is no such card, or no score on it has that PD.

        Examples:
            >>> import scorecal as sc
            >>> app, bureau = sc.PointsScale(600, 50, 20), sc.PointsScale(700, 50, 40)
            >>> aligned = sc.align({"app": app.calibration(), "bureau": bureau.calibration()})
            >>> round(aligned.equivalent(620, card="app", on="bureau"))
            740
        """
        return self._card(on).unassigned().score_at(self._card(card).unassigned().predict(score))

    @property
    def crosswalk(self) -> pd.DataFrame:
        """For each grade, the riskiest score on each card that still earns it or a better one.

        A cell is empty where the boundary lies beyond every PD that the card gives.
        """
        upper = np.array(self.grades.upper)
        points = np.where(upper < 1, self.points.points(upper), np.nan)
        frame = pd.DataFrame({"grade": self.grades.names, "upper_pd": upper, "points": points})
        scores = pd.DataFrame({name: boundary_scores(card, self.grades) for name, card in self.cards.items()})
        return pd.concat([frame, scores], axis=1)

    @property
    def pdo(self) -> dict[str, float]:
        """Each card's realised points to double the odds."""
        return {name: realised_pdo(card) for name, card in self.cards.items()}

    @takes_weight
    def agreement(
        self,
        scores: Mapping[str, ArrayLike] | pd.DataFrame,
        default: ArrayLike,
        *,
        weight: ArrayLike | None = None,
        id: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Test, grade by grade, that cards which score the same rows see the same default rate.

        Args:
            scores: A column of scores for each card, by its name.
            default: Each row's outcome, as 0/1 or booleans.
            weight: Sampling weights.
            id: Obligors. Where they repeat, errors are clustered by them.

        Returns:
            A row for each grade, with each card's default rate, a `p_value` that is small when the rates
            differ, and Holm's `p_adjusted`. They are NaN where a grade has too few defaults.

        Raises:
            ScorecalError: A card has no column, or the columns differ in length or index.

        Examples:
            >>> import scorecal as sc
            >>> app, bureau = sc.PointsScale(600, 50, 20), sc.PointsScale(700, 50, 40)
            >>> aligned = sc.align({"app": app.calibration(), "bureau": bureau.calibration()})
            >>> found = aligned.agreement({"app": [560, 640], "bureau": [620, 780]}, [1, 0])
            >>> list(found)
            ['grade', 'p_value', 'p_adjusted', 'app', 'bureau']
        """
        if missing := [name for name in self.cards if name not in scores]:
            raise ScorecalError(f'scores has no column for the card "{missing[0]}".')
        check_paired(default=default, weight=weight, id=id, **{f"scores[{n}]": scores[n] for n in self.cards})
        grades = [
            self.grades.positions(np.asarray(card.predict(scores[name]))) for name, card in self.cards.items()
        ]
        tables = [table_of(grade, default, weight=weight, id=id)[0] for grade in grades]
        # A table keyed by row number says which rows defaulted, with their weights and obligors.
        rows, _ = table_of(np.arange(len(grades[0])), default, weight=weight, id=id)
        rows = rows.take(rows.bad > 0)
        obligor = rows.obligors.defaulters(len(rows)) if rows.obligors else None
        at = rows.score.astype(np.intp)
        shared = overlap([grade[at] for grade in grades], rows.bad, rows.bad**2, obligor, len(self.grades))
        found = agreement(tables, shared)
        frame = pd.DataFrame(
            {"grade": self.grades.names, "p_value": found.p_value, "p_adjusted": found.p_adjusted}
        )
        return pd.concat([frame, pd.DataFrame(found.rates.T, columns=list(self.cards))], axis=1)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw all cards on the common scale.

        Args:
            ax: The matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The axes.

        Raises:
            ScorecalError: matplotlib is not installed.

        Examples:
            >>> import scorecal as sc
            >>> app, bureau = sc.PointsScale(600, 50, 20), sc.PointsScale(700, 50, 40)
            >>> aligned = sc.align({"app": app.calibration(), "bureau": bureau.calibration()})
            >>> aligned.plot().get_ylabel()
            'PD'
        """
        from scorecal.report.plots import plot_alignment

        return plot_alignment(self, ax=ax)

    def _card(self, name: str) -> Calibration:
        if name not in self.cards:
            raise ScorecalError(f'There is no card "{name}".{suggestion(name, self.cards)}')
        return self.cards[name]

    def _printout(self) -> Printout:
        equations = {
            str(name): points_equation(card, self.points) or "no straight line in the score (see apply())"
            for name, card in self.cards.items()
        }
        return Printout(f"Alignment ({self.points})", equations, self.crosswalk)


def boundary_scores(card: Calibration, grades: MasterScale) -> list[float | str | None]:
    cut_offs = card.unassigned().rule().cut_offs(log_odds_of(np.array(grades.upper)))
    return [None if math.isnan(score) else card.score.label(score) for score in cut_offs]


def realised_pdo(card: Calibration) -> float:
    """ln 2 over the slope of the log-odds; for a bent curve, the mean slope over the bulk of the scores.

    It is in points, in grades, or in the log-odds of a probability. It is NaN for a flat curve or a single step.
    """
    ends: Floats = card.curve.knots[[0, -1]]
    if len(bands := card.observed.get("score", [])) > 1:
        ends = np.clip(card.score.to_axis(np.array([bands[0], bands[-1]])), *ends)
    heights = np.interp(ends, card.curve.knots, card.curve.log_odds)
    if card.method == "adopted" and not (card.curve.extends or card.score.grades):
        # A table's outer bands may have no end, so its slope runs from the middle of its first step to its last.
        if not len(steps := np.flatnonzero(np.diff(card.curve.log_odds))):
            return math.nan
        outer = steps[[0, -1]]
        ends = card.curve.knots[outer]
        heights = (card.curve.log_odds[outer] + card.curve.log_odds[outer + 1]) / 2
    rise = abs(float(heights[1] - heights[0]))
    return math.log(2) * float(ends[1] - ends[0]) / rise if rise else math.nan
