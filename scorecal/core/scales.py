"""The common scales: points, and the master scale of grades."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from scorecal.core.arguments import SeriesLike, numbers, probabilities, shaped_like
from scorecal.core.arrays import Floats, Integers
from scorecal.core.curve import Curve
from scorecal.core.errors import ScorecalError, listing
from scorecal.core.facts import Printed, Printout, percent
from scorecal.core.labels import label_key, label_text
from scorecal.core.score import MOST_GRADES, ScoreType, Special, log_odds_of
from scorecal.core.wording import phrase

if TYPE_CHECKING:
    from scorecal.core.calibration import Calibration

# A promise has no fitted range. These log-odds (PDs of 6 in a million and 98%) stand in for one.
_PROMISED_RANGE = np.array([-12.0, 4.0])


@dataclass(frozen=True)
class PointsScale:
    """A scale of points that is straight in the log-odds.

    Args:
        anchor: The points that stand for `good_bad_odds`.
        good_bad_odds: Non-defaults to each default at the anchor. 50 is a PD of 1/51.
        pdo: The points that double those odds. It is negative where higher points are riskier.

    Raises:
        ScorecalError: The odds are not above 0, or `pdo` is 0.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.PointsScale(anchor=600, good_bad_odds=50, pdo=20).factor, 2)
        28.85
    """

    anchor: float = 600
    good_bad_odds: float = 50
    pdo: float = 20

    def __post_init__(self) -> None:
        if not (
            math.isfinite(self.anchor) and 0 < self.good_bad_odds < math.inf and 0 < abs(self.pdo) < math.inf
        ):
            raise ScorecalError(f"{self!r} needs good_bad_odds above 0 and a pdo other than 0.")

    def __str__(self) -> str:
        return (
            f"{self.anchor:g} points at odds of {self.good_bad_odds:g}:1, and {self.pdo:g} to double the odds"
        )

    @property
    def factor(self) -> float:
        return self.pdo / math.log(2)

    @property
    def offset(self) -> float:
        return self.anchor - self.factor * math.log(self.good_bad_odds)

    @overload
    def points(self, pds: float) -> float: ...
    @overload
    def points(self, pds: SeriesLike) -> "pd.Series": ...
    @overload
    def points(self, pds: ArrayLike) -> Floats: ...
    def points(self, pds: ArrayLike) -> Any:
        """offset − factor · logit(PD).

        Args:
            pds: One PD or many.

        Returns:
            Unrounded points, in the shape of `pds`.

        Raises:
            ScorecalError: A PD is not from 0 to 1.

        Examples:
            >>> import scorecal as sc
            >>> round(sc.PointsScale().points(1 / 101))
            620
        """
        return shaped_like(self.offset - self.factor * log_odds_of(probabilities(pds)), pds, "points")

    @overload
    def pds(self, points: float) -> float: ...
    @overload
    def pds(self, points: SeriesLike) -> "pd.Series": ...
    @overload
    def pds(self, points: ArrayLike) -> Floats: ...
    def pds(self, points: ArrayLike) -> Any:
        """The PDs that points stand for.

        Args:
            points: One score or many.

        Returns:
            PDs, in the shape of `points`.

        Raises:
            ScorecalError: A score is not a number.

        Examples:
            >>> import scorecal as sc
            >>> round(1 / sc.PointsScale().pds(620))
            101
        """
        return shaped_like(expit((self.offset - numbers(points, "points")) / self.factor), points, "pd")

    def calibration(self, *, special: Special | None = None) -> "Calibration":
        """What these points promise, with no outcome data.

        Args:
            special: Codes that are not scores. They get a PD once a level step has named a default rate.

        Returns:
            A calibration without an interval, to be moved by `shift_to` or `undo_sampling`.

        Raises:
            ScorecalError: A code is listed twice.

        Examples:
            >>> import scorecal as sc
            >>> round(1 / sc.PointsScale().calibration().predict(600))
            51
        """
        from scorecal.core.calibration import Calibration

        score = ScoreType.of("points", "safer" if self.pdo > 0 else "riskier", special=special)
        log_odds = _PROMISED_RANGE[:: score.sign]
        curve = Curve(self.offset - self.factor * log_odds, log_odds)
        return Calibration("promised", score, curve, why=phrase("fit.promised"))


@dataclass(frozen=True, repr=False)
class MasterScale(Printed):
    """Grades, best first, each with the highest PD that it holds.

    Args:
        names: The grades.
        upper: Their upper PDs, which rise to 1.
        pds: The PD of each grade, if the scale has them, with None for one that could not be read. They are checked
            only when they are assigned.

    Raises:
        ScorecalError: Two grades share a name, or the upper PDs do not rise to 1.

    Examples:
        >>> import scorecal as sc
        >>> sc.MasterScale(("A", "B"), (0.01, 1.0)).lower
        (0.0, 0.01)
    """

    names: tuple[str, ...]
    upper: tuple[float, ...]
    pds: tuple[float | None, ...] | None = None

    def __post_init__(self) -> None:
        if not 2 <= len(self.names) <= MOST_GRADES or len(self.upper) != len(self.names):
            raise ScorecalError(
                f"A master scale needs from 2 to {MOST_GRADES} grades, each with an upper PD."
            )
        if self.pds is not None and len(self.pds) != len(self.names):
            raise ScorecalError(
                f"There are {len(self.pds)} PDs for {len(self)} grades. Give one for each grade."
            )
        if len({label_key(name) for name in self.names} - {""}) < len(self.names):
            raise ScorecalError("Each grade of a master scale needs a name of its own.")
        for name, lower, upper in zip(self.names, self.lower, self.upper, strict=True):
            if not lower < upper <= 1:
                raise ScorecalError(
                    f'Grade "{name}" has an upper PD of {upper:g}. Upper PDs must rise from the best grade to '
                    "the worst, from above 0 to 1. Write 3.5% as 0.035, or with its % sign."
                )
        if self.upper[-1] != 1:
            raise ScorecalError(
                f'The worst grade, "{self.names[-1]}", needs an upper PD of 1, so that every PD has a grade.'
            )

    @classmethod
    def of(
        cls,
        upper: Mapping[str, float] | Mapping[int, float] | Sequence[tuple[str, float]],
        pds: Sequence[float | None] | None = None,
    ) -> "MasterScale":
        """A master scale from pairs.

        Args:
            upper: Each grade with its upper PD, best first. Those after the first that ends at 1, such as the grade of
                accounts in default, are skipped.
            pds: The PD of each of those grades, in the same order.

        Returns:
            The master scale.

        Raises:
            ScorecalError: Two grades share a name, or the upper PDs do not rise to 1.

        Examples:
            >>> import scorecal as sc
            >>> sc.MasterScale.of({"A": 0.001, "B": 0.01, "C": 1}).names
            ('A', 'B', 'C')
        """
        pairs: list[tuple[object, float]] = list(upper.items() if isinstance(upper, Mapping) else upper)
        while len(pairs) > 2 and pairs[-2][1] == pairs[-1][1] == 1:
            pairs.pop()
            pds = None if pds is None else pds[: len(pairs)]
        names, bounds = (
            tuple(label_text(name) for name, _ in pairs),
            tuple(float(bound) for _, bound in pairs),
        )
        return cls(names, bounds, None if pds is None else tuple(pds))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def lower(self) -> tuple[float, ...]:
        return (0.0, *self.upper[:-1])

    @property
    def limits(self) -> Floats:
        """The upper PDs plus a rounding error: a PD floored or promised at a bound is in that grade."""
        return np.array(self.upper) * (1 + 1e-12)

    def positions(self, pds: ArrayLike) -> Integers:
        """The position of each PD's grade.

        Args:
            pds: PDs, which are not checked.

        Returns:
            Positions in `names`, from 0.

        Examples:
            >>> import scorecal as sc
            >>> sc.MasterScale.of({"A": 0.01, "B": 1}).positions([0.01, 0.02]).tolist()
            [0, 1]
        """
        return np.searchsorted(self.limits, np.asarray(pds))

    @overload
    def grade(self, pds: float) -> str: ...
    @overload
    def grade(self, pds: SeriesLike) -> "pd.Series": ...
    @overload
    def grade(self, pds: ArrayLike) -> NDArray[np.object_]: ...
    def grade(self, pds: ArrayLike) -> Any:
        """The grade of each PD. Upper bounds are inclusive.

        Args:
            pds: One PD or many.

        Returns:
            The names of the grades, in the shape of `pds`.

        Raises:
            ScorecalError: A PD is not from 0 to 1.

        Examples:
            >>> import scorecal as sc
            >>> sc.MasterScale.of({"A": 0.01, "B": 1}).grade(0.01)
            'A'
        """
        return shaped_like(
            np.array(self.names, dtype=object)[self.positions(probabilities(pds))], pds, "grade"
        )

    def checked_pds(self) -> tuple[float, ...]:
        """The PD of each grade, once it is known that they can be assigned.

        Returns:
            PDs that are each within their grade's bounds and below 1, and so rise from the best grade to the worst.

        Raises:
            ScorecalError: The scale has no PDs, or one is missing or outside its grade.

        Examples:
            >>> import scorecal as sc
            >>> sc.MasterScale.of({"A": 0.01, "B": 1}, pds=[0.004, 0.05]).checked_pds()
            (0.004, 0.05)
        """
        if self.pds is None:
            raise ScorecalError('The master scale has no PDs to assign. Add a column "pd" to its table.')
        if unread := [name for name, pd in zip(self.names, self.pds, strict=True) if pd is None]:
            raise ScorecalError(
                f"The master scale has no PD that can be read for the grades {listing(unread)}. Give every cell "
                'of its column "pd" a number, such as 0.035 or 3.5%.'
            )
        pds = np.array(self.pds, dtype=float)
        if (outside := (self.positions(pds) != np.arange(len(self))) | (pds <= 0) | (pds >= 1)).any():
            at = int(outside.argmax())
            raise ScorecalError(
                f'Grade "{self.names[at]}" has a PD of {pds[at]:g}, but holds the PDs above {self.lower[at]:g} and '
                f"up to {self.upper[at]:g}. A grade's PD must lie within its bounds and below 1, so that PDs rise "
                "from the best grade to the worst. Write 3.5% as 0.035, or with its % sign."
            )
        return tuple(pds.tolist())

    def table(self) -> pd.DataFrame:
        """The scale as a frame, which `master_scale` reads back.

        Returns:
            A row for each grade, best first: `grade`, `lower_pd`, `upper_pd` and, if the scale has them, `pd`.

        Examples:
            >>> import scorecal as sc
            >>> sc.MasterScale.of({"A": 0.01, "B": 1}).table()["lower_pd"].tolist()
            [0.0, 0.01]
        """
        table = pd.DataFrame({"grade": self.names, "lower_pd": self.lower, "upper_pd": self.upper})
        return table if self.pds is None else table.assign(pd=np.array(self.pds, dtype=float))

    def save(self, path: str | Path) -> None:
        """Write the file that `master_scale`, and `grades` under `[scale]` in a config, read.

        Args:
            path: A .csv or .xlsx file. An existing one is replaced, whole or not at all.

        Raises:
            ScorecalError: The file has another ending, or cannot be written.

        Examples:
            >>> import scorecal as sc
            >>> scale = sc.MasterScale.of({"01": 0.01, "02": 1}, pds=[0.004, 0.05])
            >>> scale.save("scale.csv")
            >>> sc.master_scale("scale.csv") == scale
            True
        """
        from scorecal.config.tables import save_scale

        save_scale(self, Path(path))

    def _printout(self) -> Printout:
        table = self.table().set_index("grade").map(percent).reset_index()
        return Printout(f"Master scale of {len(self)} grades", {}, table)
