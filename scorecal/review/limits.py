"""Cut-offs, and the figures of a population that need no outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.labels import Labels
from scorecal.core.rule import FLAGS
from scorecal.core.score import log_odds_of
from scorecal.core.segments import NEW
from scorecal.core.table import ScoreTable
from scorecal.data.portfolio import Portfolio
from scorecal.results.impact import Score
from scorecal.results.reference import Population
from scorecal.review.measures import mean_pd, pds_at


@dataclass(frozen=True)
class Limit:
    """The highest PD that is approved or, with `by_score`, the riskiest score."""

    value: float
    by_score: bool = False

    @property
    def name(self) -> str:
        return f"{'score' if self.by_score else 'pd'} {self.value:.12g}"

    def pd(self, calibration: Calibration) -> float:
        if not self.by_score:
            return self.value
        return float(calibration.overall().rule().pds(np.array([self.value]))[0])

    def score(self, calibration: Calibration) -> Score:
        """At the overall level. It is None where the curve never has the PD."""
        found = self.value
        if not self.by_score:
            found = float(calibration.overall().rule().cut_offs(log_odds_of(np.array([self.value])))[0])
        return None if np.isnan(found) else calibration.score.label(found)

    def approves(self, score: Floats, segment: Labels | None, calibration: Calibration) -> Mask:
        """A missing or special score passes if its PD is that good."""
        if not self.by_score:
            return pds_at(score, segment, calibration) <= self.value * (1 + 1e-12)
        kind, overall = calibration.score, calibration.overall()
        by_pd = Limit(self.pd(overall)).approves(score, None, overall)
        return np.where(kind.is_ordinary(score), kind.sign * score <= kind.sign * self.value, by_pd)

    def approves_of(self, table: ScoreTable, calibration: Calibration) -> Mask:
        """Which rows of `table.detailed` are approved."""
        return self.approves(
            table.detailed.score, table.by_segment.segment if table.by_segment else None, calibration
        )

    def approval_rate(self, table: ScoreTable, calibration: Calibration) -> float:
        return table.detailed.mean(self.approves_of(table, calibration).astype(float))


def configured_limits(name: str, config: Config) -> list[Limit]:
    card = config.cards[name]
    scores = card.score_type.encode(card.cut_offs).tolist()
    return [*(Limit(float(score), by_score=True) for score in scores), *map(Limit, config.impact.cut_offs)]


def population_of(table: ScoreTable, final: Calibration, limits: Sequence[Limit]) -> Population:
    flags = (
        np.bincount(final.overall().rule().flag_codes(table.score), table.weight, len(FLAGS)) / table.total
    )
    shares = dict(zip(FLAGS[1:], flags[1:].tolist(), strict=True))
    approvals = {limit.name: limit.approval_rate(table, final) for limit in limits}
    new = 0.0
    if final.segments and table.by_segment:
        new = table.detailed.mean(final.segments.positions(table.by_segment.segment) == NEW)
    return Population(mean_pd(table, final), approvals, **shares, new_segment=new)


def share_taken(portfolio: Portfolio, use: Sequence[str], name: str, rows: Mask) -> float | None:
    """Of the rows that get one PD from the cards in `use`, the share that gets it from this card."""
    weights = {card: float(portfolio.cards[card].by_stratum("weight")[rows].sum()) for card in use}
    return weights[name] / sum(weights.values()) if name in use and any(weights.values()) else None
