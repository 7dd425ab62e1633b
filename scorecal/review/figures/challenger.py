"""A challenger against the card that it would replace, on the held-out rows that both cover."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import expit, ndtri

from scorecal.config.model import Target
from scorecal.core.arrays import Floats, Integers, Mask, distinct
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, UnsuitableError
from scorecal.core.ranking import paired_aucs
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.cohorts import Cohorts
from scorecal.data.pairs import Pair
from scorecal.results.forecasts import Difference
from scorecal.results.use import Approvals, Challenge, Performance, Swap, Swapped
from scorecal.review.card import Card
from scorecal.review.figures.comparison import differences
from scorecal.review.figures.impact import illustrative_limits
from scorecal.review.holdout import Split, split_of
from scorecal.review.limits import Limit, configured_limits
from scorecal.review.measures import by_row, log_odds_at, months_of
from scorecal.statistics.backtest import groups_of, rates
from scorecal.statistics.scoring import brier, log_loss

_Z = float(ndtri(0.975))


@dataclass(frozen=True, eq=False)
class _Side:
    """One card on some shared rows. `entries` are those of its cells, in the order of a table by entry."""

    cells: Cells
    entries: Integers
    calibration: Calibration

    @cached_property
    def score(self) -> Floats:
        return self.cells.score[self.cells.position[self.entries]]

    @cached_property
    def log_odds(self) -> Floats:
        cells = self.cells
        return log_odds_at(cells.score, cells.segment, self.calibration)[cells.position[self.entries]]

    @cached_property
    def ranks(self) -> Integers:
        """From the safest. Where a curve is flat, a cut-off can still part its scores, unless it must be a PD."""
        cells, kind = self.cells, self.calibration.score
        position = cells.position[self.entries]
        present = np.bincount(position, minlength=len(cells.score)) > 0
        rank = distinct(log_odds_at(cells.score, cells.segment, self.calibration)[present])[1]
        if not self.calibration.segments:
            score = cells.score[present]
            by_score = distinct(np.where(kind.is_ordinary(score), kind.sign * score, -np.inf))[1]
            rank = np.unique(rank.astype(np.int64) * len(rank) + by_score, return_inverse=True)[1]
        return rank[np.cumsum(present) - 1][position]

    def approves(self, limit: Limit) -> Mask:
        cells = self.cells
        return limit.approves(cells.score, cells.segment, self.calibration)[cells.position[self.entries]]


def challenge(
    old: Card, new: Card, deployed: tuple[Calibration, Calibration], pair: Pair
) -> tuple[Challenge, list[Swap]]:
    """Both cards are fitted afresh to the same rows, at their observed level, so that only the cards differ."""
    if not (pair.old.strata.used & (pair.old.sizes > 0)).any():
        raise ScorecalError(
            f'It shares no row with a complete outcome with "{old.name}", which it replaces, so the two '
            "cannot be compared. Check the where of both."
        )
    splits = [_split(old, pair.old), _split(new, pair.new)]
    split, by_entry = splits[0], _by_entry(splits[0].cells)
    held_out = np.logical_or.reduce(split.tests)
    table = by_entry.table(held_out)
    before, after = (
        _Side(s.cells, table.score.astype(int), one) for s, one in zip(splits, deployed, strict=True)
    )
    config = old.config
    limits = configured_limits(old.name, config) or illustrative_limits(
        split.cells.table(held_out), deployed[0], config
    )
    found = Challenge(
        old.name,
        split.kind,
        len(split.tests),
        months_of(split.cells, held_out),
        table.rows,
        table.defaults,
        *_compared(splits, [by_entry.table(test) for test in split.tests]),
    )
    return found, [swap for limit in limits for swap in _swaps(table, before, after, limit)]


def _split(card: Card, cells: Cells) -> Split:
    config = card.config.with_card(card.name, target=Target())
    alone = replace(card, config=config, cohorts=Cohorts.of(cells, config.data), approved=None, in_force=None)
    return split_of(alone, [alone])


def _by_entry(cells: Cells) -> Cells:
    """Cells whose tables have a row for each entry, keyed by its number."""
    entry = np.arange(len(cells.position), dtype=np.int32)
    return replace(cells, score=entry.astype(float), position=entry, segment=None)


def _compared(
    splits: list[Split], tables: list[ScoreTable]
) -> tuple[Performance, Performance, Difference, Difference, Difference]:
    pds = []
    for split in splits:
        finals = split.refits
        if isinstance(finals, UnsuitableError):
            unknown = Performance(np.nan, np.nan, np.nan)
            unmeasured = Difference(np.nan, np.nan, np.nan, "tied")
            return unknown, unknown, unmeasured, unmeasured, unmeasured
        sides = (
            _Side(split.cells, t.score.astype(int), f.best_estimate())
            for t, f in zip(tables, finals, strict=True)
        )
        pds.append([expit(side.log_odds) for side in sides])
    # Ranks are compared within a fold: across folds, each fit's noise would count against it.
    folds = [
        (t.total_bad, *paired_aucs(t, *keys)) for t, *keys in zip(tables, *pds, strict=True) if 0 < t.rate < 1
    ]
    defaults, old_auc, new_auc, variance = np.array(
        folds or [(np.nan, np.nan, np.nan, np.nan)], dtype=float
    ).T
    weight = defaults / defaults.sum()
    ginis = [2 * float(weight @ auc) - 1 for auc in (old_auc, new_auc)]
    gap, margin = ginis[1] - ginis[0], 2 * _Z * float(np.sqrt(weight**2 @ variance))
    keyed = [ScoreTable.merge([t.rekeyed(own) for t, own in zip(tables, side, strict=True)]) for side in pds]
    old, new = (Performance(gini, brier(one), log_loss(one)) for gini, one in zip(ginis, keyed, strict=True))
    losses = differences(tables, pds[1], pds[0])
    gini = Difference(
        gap, gap - margin, gap + margin, "better" if gap > margin else "worse" if gap < -margin else "tied"
    )
    return old, new, gini, losses.brier, losses.log_loss


def _swaps(table: ScoreTable, old: _Side, new: _Side, limit: Limit) -> list[Swap]:
    """The challenger's cut-offs that come nearest to the old approval rate, and that do not raise the default rate."""
    passed = old.approves(limit)
    if passed.all() or not passed.any():
        return []
    before = _approvals(table, passed, limit.pd(old.calibration), limit.score(old.calibration))
    rank, calibration = new.ranks, new.calibration
    weight, bad = (np.cumsum(np.bincount(rank, sums)) for sums in (table.weight, table.bad))
    ends: dict[Literal["approval_rate", "default_rate"], int] = {
        "approval_rate": int(np.abs(weight / table.total - before.approval_rate).argmin())
    }
    if len(allowed := np.flatnonzero(bad <= weight * before.default_rate * (1 + 1e-12))):
        ends["default_rate"] = int(allowed[-1])
    found = []
    for keeps, last in ends.items():
        passes = rank <= last
        pd = float(expit(new.log_odds[passes].max()))
        scores = new.score[passes & calibration.score.is_ordinary(new.score)]
        cut_off = Limit(pd)
        if len(scores) and not calibration.segments:
            cut_off = Limit(float(scores[(scores * calibration.score.sign).argmax()]), by_score=True)
        after = _approvals(table, passes, pd, cut_off.score(calibration))
        found.append(
            Swap(keeps, before, after, _swapped(table, passes & ~passed), _swapped(table, passed & ~passes))
        )
    return found


def _approvals(table: ScoreTable, passes: Mask, pd: float, score: float | str | None) -> Approvals:
    weight = float(table.weight[passes].sum())
    return Approvals(pd, score, weight / table.total, float(table.bad[passes].sum()) / weight)


def _swapped(table: ScoreTable, rows: Mask) -> Swapped:
    if not rows.any():
        return Swapped(0, 0, np.nan, np.nan, np.nan)
    [found] = by_row(rates(groups_of(table.take(rows))))
    return Swapped(*(found[name] for name in ("rows", "defaults", "default_rate", "lower", "upper")))
