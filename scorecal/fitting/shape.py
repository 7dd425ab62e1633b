"""What every fitting method takes and gives.

A method takes a table of ordinary scores on their axis, with both outcomes and two or more scores,
and the sign of the curve's slope. A probability's exact 0 and 1 arrive as infinite keys. `predict`
gives them the values of the curve's first and last knots.
"""

from dataclasses import dataclass

import numpy as np

from scorecal.calibration import Coefficients
from scorecal.curve import Band, Curve
from scorecal.table import ScoreTable
from scorecal.wording import Phrase


@dataclass(frozen=True)
class Shape:
    method: str
    curve: Curve
    band: Band | None
    why: Phrase
    coefficients: Coefficients | None = None
    cautions: tuple[Phrase, ...] = ()


def held(table: ScoreTable) -> ScoreTable:
    """The table with infinite keys held at the most extreme finite ones."""
    score = table.score
    if np.isfinite(score[0]) and np.isfinite(score[-1]):
        return table
    finite = score[np.isfinite(score)]
    return table.rekeyed(np.clip(score, finite[0], finite[-1]) if len(finite) else np.zeros(len(score)))
