"""A run's shape at another mean PD. It needs no data, because each run keeps the spread of its PDs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration, Step
from scorecal.core.errors import ScorecalError
from scorecal.core.logistic import solve_shift
from scorecal.core.scales import MasterScale
from scorecal.core.score import log_odds_of
from scorecal.core.table import ScoreTable
from scorecal.results.level import Margin
from scorecal.results.reference import Approved, MeanPds
from scorecal.statistics.grades import grade_means
from scorecal.store.folder import RunFolder
from scorecal.store.results import StoredDefinition
from scorecal.store.schema import FileKind, Schema

SPREAD_FILE = "spread.json"
_MOST_POINTS = 1000


class _Spread(Schema):
    log_odds: list[float]
    shares: list[float]


class StoredSpread(Schema):
    """By card, the log-odds of the proposed best estimate over the rows that carry the target."""

    cards: dict[str, _Spread]


SPREAD = FileKind("the spread of a run's PDs", StoredSpread)


def spread_of(keyed: ScoreTable) -> dict[str, list[float]]:
    """From a table keyed by PD. Many distinct PDs become two points a bin, which keep its mean and variance."""
    log_odds, shares = log_odds_of(keyed.score), keyed.weight / keyed.total
    if len(keyed) > _MOST_POINTS:
        edges = np.linspace(log_odds[0], log_odds[-1], _MOST_POINTS // 2, endpoint=False)
        bins = np.searchsorted(edges, log_odds, side="right") - 1
        offset = log_odds - edges[bins]
        total, first, second = (np.bincount(bins, shares * offset**power, len(edges)) for power in range(3))
        used = total > 0
        mean = first[used] / total[used]
        deviation = np.sqrt(np.maximum(second[used] / total[used] - mean**2, 0))
        log_odds = (edges[used] + mean + np.outer([-1, 1], deviation)).T.ravel()
        shares = np.repeat(total[used] / 2, 2)
    return {"log_odds": log_odds.tolist(), "shares": shares.tolist()}


@dataclass(frozen=True, eq=False)
class Override:
    calibration: Calibration
    margins: list[Margin]
    grade_shares: dict[str, float]
    means: MeanPds


def at_level(run: RunFolder, card: str, proposal: Approved, level: float) -> Override:
    """The margins are set again on top: an absolute one keeps its size, and any other its share of the mean."""
    if SPREAD_FILE not in run.hashes:
        raise ScorecalError(
            f"{run.path.name} was made by a release that did not keep the spread of its PDs, so its level cannot "
            "be moved. Run again, and approve that run with --level."
        )
    spread = SPREAD.parse(run.content(SPREAD_FILE), run.path / SPREAD_FILE).cards[card]
    log_odds: Floats = np.array(spread.log_odds)
    shares = np.array(spread.shares)
    known = StoredDefinition.model_validate(proposal.record.definition)
    ratio = level / float(shares @ expit(log_odds))
    declared = (known.model_extra or {}).get("margins", {})
    margins = [
        margin if declared.get(margin.name, {}).get("absolute") else replace(margin, size=margin.size * ratio)
        for margin in proposal.record.margins
    ]
    means = np.cumsum([level, *(margin.size for margin in margins)]).tolist()
    if means[-1] >= 1:
        raise ScorecalError(f"With its margins, a level of {level:.2%} gives a mean PD of 100% or more.")
    moved = proposal.calibration.best_estimate()
    for position, mean in enumerate(means):
        shift = solve_shift(log_odds, shares, mean)
        moved = moved.stepped(Step("margin" if position else "target", shift, mean))
        log_odds = log_odds + shift
    floor, scale = proposal.calibration.floor, MasterScale.of(known.master_scale)
    final, pds = replace(moved, floor=floor), np.maximum(expit(log_odds), floor or 0)
    if assigned := proposal.calibration.assigned:
        final = final.assign(
            grade_means(scale, pds, shares) if proposal.record.definition["assign"] == "mean" else assigned
        )
        pds = np.maximum(final.assigned or (), floor or 0)[scale.positions(pds)]
    by_grade = dict(
        zip(scale.names, np.bincount(scale.positions(pds), shares, len(scale)).tolist(), strict=True)
    )
    return Override(final, margins, by_grade, MeanPds(level, float(shares @ pds)))
