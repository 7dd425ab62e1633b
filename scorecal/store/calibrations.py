"""The stored form of a calibration."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from scorecal.core.calibration import Calibration, Coefficients, Group, Step
from scorecal.core.curve import Band, Curve
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.core.score import ScoreType
from scorecal.core.segments import Segments
from scorecal.core.wording import Phrase, phrase
from scorecal.io.atomic import write_whole
from scorecal.results.plain import plain
from scorecal.store.schema import FileKind, Schema


class _Score(Schema):
    kind: Literal["points", "probability", "percent", "grades"] | None
    higher_is: Literal["safer", "riskier"] | None
    grades: list[str]
    special: dict[str, list[float | str]] | None


class _Phrase(Schema):
    key: str
    values: dict[str, Any]

    def opened(self) -> Phrase:
        return phrase(self.key, **self.values)


class _Curve(Schema):
    knots: list[float]
    log_odds: list[float]
    extends: bool


class _Band(Schema):
    name: str
    knots: list[float]
    variance: list[float]
    covariance: list[float]


class StoredCalibration(Schema):
    method: str
    score: _Score
    coefficients: Coefficients | None
    steps: list[Step]
    floor: Annotated[float, Field(gt=0, lt=1)] | None
    sample: Group | None
    left_out: int
    special: dict[str, Group]
    why: _Phrase | None
    findings: list[_Phrase]
    curve: _Curve
    band: _Band | None
    observed: dict[str, list[float]]
    segments: Segments | None
    points: PointsScale | None
    grades: MasterScale | None
    assigned: tuple[float, ...] | None

    @model_validator(mode="after")
    def _monotone(self) -> Self:
        knots, log_odds, sign = self.curve.knots, self.curve.log_odds, self._score_type().sign
        if not (
            len(knots) == len(log_odds) > 0 and all(np.diff(knots) > 0) and all(np.diff(log_odds) * sign >= 0)
        ):
            raise ValueError("its curve is not a monotone line through its knots")
        return self

    @model_validator(mode="after")
    def _within_grades(self) -> Self:
        if self.assigned is not None:
            self.opened()
        return self

    def _score_type(self) -> ScoreType:
        return ScoreType.of(self.score.kind, self.score.higher_is, self.score.grades, self.score.special)

    def opened(self) -> Calibration:
        curve, band = self.curve, self.band
        opened: dict[str, Any] = {
            "score": self._score_type(),
            "curve": Curve(np.array(curve.knots), np.array(curve.log_odds), curve.extends),
            "band": band and Band(band.name, *map(np.array, (band.knots, band.variance, band.covariance))),
            "steps": tuple(self.steps),
            "why": self.why and self.why.opened(),
            "findings": tuple(finding.opened() for finding in self.findings),
        }
        return Calibration(**(dict(self) | opened))


# Format 2 may have segments, and format 3 the PDs of grades. An earlier release would score without them, and
# refuses the file by its number.
CALIBRATION = FileKind(
    "a saved calibration",
    StoredCalibration,
    (
        lambda stored: stored | {"segments": None},
        lambda stored: stored | {"points": None, "grades": None, "assigned": None},
    ),
)


def to_bytes(calibration: Calibration) -> bytes:
    return CALIBRATION.to_bytes(plain(calibration))


def save(calibration: Calibration, path: str | Path) -> None:
    write_whole(Path(path), to_bytes(calibration))


def load(path: str | Path) -> Calibration:
    """Read a calibration written by `Calibration.save` or by a run, of this release or an earlier one.

    Args:
        path: The JSON file.

    Returns:
        The calibration, which gives the PDs that it gave when it was saved.

    Raises:
        ScorecalError: The file cannot be read, is damaged, or comes from a later release.

    Examples:
        >>> import scorecal as sc
        >>> sc.PointsScale().calibration().save("promised.json")
        >>> round(1 / sc.load("promised.json").predict(600))
        51
    """
    return CALIBRATION.read(Path(path)).opened()
