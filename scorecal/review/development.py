"""A shape that comes from a development sample, while the run's own rows give the level."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from scorecal.core.calibration import Calibration, Step
from scorecal.core.errors import ScorecalError
from scorecal.core.logistic import logit, solve_shift
from scorecal.core.score import ScoreType
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase
from scorecal.data.portfolio import Portfolio
from scorecal.fitting.fit import fit_table, resolve
from scorecal.fitting.methods import Method, method_named
from scorecal.fitting.segmented import fit_within_segments
from scorecal.results.extract import FileHash
from scorecal.review.measures import information, keyed_by_pd
from scorecal.statistics.slope import recalibration

# With under this share of the run's scores within the file's range, the two are not the same score.
_WITHIN_RANGE = 0.5


@dataclass(frozen=True, eq=False)
class Development:
    """A card's development sample.

    `table` holds the rows of the file that have an outcome and are the card's own.
    """

    name: str
    files: list[FileHash]
    rows_read: int
    table: ScoreTable

    @classmethod
    def of(cls, portfolio: Portfolio, card: str) -> "Development | None":
        if (sample := portfolio.development.get(card)) is None:
            return None
        cells, files = sample.cards[card], [FileHash(**file) for file in sample.fingerprints]
        rows = round(sample.everything.by_stratum().sum())
        return cls(sample.name, files, rows, cells.table(cells.strata.used))

    def resolve(self, declared: ScoreType) -> tuple[ScoreType, tuple[Phrase, ...]]:
        with self._named():
            return resolve(declared, self.table)

    def curve(self, score: ScoreType, method: Method, rows: ScoreTable) -> Calibration:
        """The sample's curve, with its sampling undone by the rows' default rate."""
        fit = partial(fit_table, score=score, method=method)
        with self._named():  # Segments must not bend the shape, but their levels are the run's to set.
            shape = fit_within_segments(self.table, fit, "") if self.table.by_segment else fit(self.table)
        self._check_range(score, rows)
        curve = _with_groups_of(rows, shape.overall())
        if (rate := self.population_rate(curve, rows)) is None:
            return curve
        return curve.stepped(Step("sampling", logit(rate) - logit(self.table.rate), rate))

    def population_rate(self, curve: Calibration, rows: ScoreTable) -> float | None:
        """The default rate that the sample's population would have, at the risk that the rows show for each score."""
        if not 0 < rows.rate < 1:
            return None
        return float(expit(logit(self.table.rate) + _shift(curve, rows) - _shift(curve, self.table)))

    def precision(self, curve: Calibration) -> tuple[float, float]:
        """The variance of the shape's slope, and the information behind it: about its effective defaults."""
        own = _shape(curve).stepped(Step("target", _shift(curve, self.table), self.table.rate))
        line = recalibration(keyed_by_pd(curve.score.split(self.table)[0], own))
        return float(np.nan_to_num(line.slope_se**2)), information(keyed_by_pd(self.table, own))

    def _check_range(self, score: ScoreType, rows: ScoreTable) -> None:
        own, ordinary = (score.split(table)[0] for table in (self.table, rows))
        low, high = own.score[[0, -1]]
        within = ordinary.weight[(ordinary.score >= low) & (ordinary.score <= high)].sum()
        if not score.grades and within < _WITHIN_RANGE * ordinary.total:
            raise ScorecalError(
                f"The scores of the development file {self.name} run from {low:g} to {high:g}, but only "
                f"{within / ordinary.total:.0%} of these lie in that range, so its shape says little of them. "
                "Check that both are the same card's scores, on the same scale."
            )

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except ScorecalError as error:
            raise type(error)(f"In the development file {self.name}: {error}") from error


def _with_groups_of(rows: ScoreTable, curve: Calibration) -> Calibration:
    """A special group that the sample lacks stands as far from the ordinary scores as it does in the rows.

    Accounts without a score are seldom in a development sample. At the portfolio's PD, their defaults would be laid
    on the other accounts.
    """
    ordinary, special = curve.score.split(rows)
    if not (special.keys() - curve.special.keys() and len(ordinary) and 0 < ordinary.rate < 1):
        return curve
    shift = _shift(curve, ordinary)
    own = fit_table(rows, curve.score, method_named("isotonic")).special
    moved = {name: replace(group, log_odds=group.log_odds - shift) for name, group in own.items()}
    return replace(curve, special=moved | dict(curve.special))


def _shape(curve: Calibration) -> Calibration:
    return replace(curve, steps=(), floor=None, segments=None)


def _shift(curve: Calibration, rows: ScoreTable) -> float:
    """What takes the bare shape to the rows' default rate."""
    return solve_shift(_shape(curve).rule().log_odds_at(rows.score), rows.weight, rows.rate)
