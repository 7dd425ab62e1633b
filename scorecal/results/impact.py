"""What a proposal does to the live book. Without earlier PDs, every figure of "before" is None."""

from collections.abc import Mapping
from dataclasses import dataclass

from scorecal.core.arrays import Floats
from scorecal.results.rates import Period

Score = float | str | None


@dataclass(frozen=True)
class CutOff:
    """A limit that was given as a PD or, with `by_score`, as a score.

    With segment levels, the scores and a score's `pd` are at the card's overall level. `mean_pd` and
    `expected_loss` are those of the book's approved rows, and `window_pd` and `default_rate` those of the rows of
    the observation window that would be approved. A score is None where all of the card's scores pass, or none.
    """

    pd: float
    by_score: bool
    old_score: Score
    new_score: Score
    segment_scores: Mapping[str, Score]
    old_approval: float | None
    new_approval: float
    swapped_in: float | None
    swapped_out: float | None
    mean_pd: float
    window_pd: float
    default_rate: float
    expected_loss: float | None


@dataclass(frozen=True)
class Amount:
    old: float | None
    new: float
    change: float | None


@dataclass(frozen=True)
class ExpectedLoss(Amount):
    exposure: float
    loss_rate: float


@dataclass(frozen=True)
class Capital(Amount):
    """Risk-weighted assets, and the mean risk weight after."""

    asset_class: str
    risk_weight: float


@dataclass(frozen=True, eq=False)
class Regrading:
    """How a proposal moves accounts between grades.

    `against` is "approved" or "as_came". `moves[i, j]` counts the accounts that go from grade i to j.
    """

    against: str | None = None
    old_mean_pd: float | None = None
    regraded: float | None = None
    upgraded: float | None = None
    downgraded: float | None = None
    moves: Floats | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Impact(Regrading):
    book: str
    months: Period
    rows: int
    new_mean_pd: float
    illustrative: bool
    cut_offs: list[CutOff]
    expected_loss: ExpectedLoss | None
    capital: Capital | None
