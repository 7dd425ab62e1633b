"""The score table: rows reduced once, so that every fit, metric and test shares one code path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from scorecal.core.arrays import Floats, Integers, Mask, distinct, dot, run_starts
from scorecal.core.labels import Labels
from scorecal.core.obligors import Obligors

# A very long table has a coarse view of about this many groups, and this many single rows at each end.
_GRID = 1 << 15
_ENDS = 4096


@dataclass(frozen=True, eq=False)
class BySegment:
    """The same rows by score and segment, so that a score may repeat. `position` is its row in the whole."""

    rows: "ScoreTable"
    segment: Labels
    position: Integers

    def moved(self, positions: Integers) -> "BySegment":
        position = positions[self.position]
        kept = position >= 0
        segment = Labels(self.segment.codes[kept], self.segment.values)
        return BySegment(self.rows.take(kept), segment, position[kept])


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Sorted distinct scores (a missing one last), each with the sums of its defaults and non-defaults.

    `sums` has two rows, the counts of defaults and non-defaults. Under sampling weights it has six:
    their summed weights, summed squared weights and counts. Read them by the names below.
    The table of a card with segment levels has `by_segment`, for as long as it is keyed by the score.
    """

    score: Floats
    sums: Floats
    obligors: Obligors | None = None
    by_segment: BySegment | None = None

    def __len__(self) -> int:
        return len(self.score)

    @property
    def weighted(self) -> bool:
        return len(self.sums) > 2

    @property
    def plain(self) -> bool:
        """Whether the rows are independent and unweighted, so that textbook variances hold."""
        return not self.weighted and self.obligors is None

    @property
    def bad(self) -> Floats:
        return self.sums[0]

    @property
    def good(self) -> Floats:
        return self.sums[1]

    @property
    def bad_squares(self) -> Floats:
        return self.sums[2 if self.weighted else 0]

    @property
    def good_squares(self) -> Floats:
        return self.sums[3 if self.weighted else 1]

    @property
    def bad_rows(self) -> Floats:
        return self.sums[-2]

    @property
    def good_rows(self) -> Floats:
        return self.sums[-1]

    @property
    def counts(self) -> Floats:
        """The number of rows at each score, whatever their weights."""
        return self.bad_rows + self.good_rows

    @cached_property
    def weight(self) -> Floats:
        return self.bad + self.good

    @cached_property
    def totals(self) -> list[float]:
        return self._grid[1].sum(axis=1).tolist()

    @property
    def total_bad(self) -> float:
        return self.totals[0]

    @property
    def total_good(self) -> float:
        return self.totals[1]

    @property
    def total(self) -> float:
        return self.total_bad + self.total_good

    @property
    def rate(self) -> float:
        return self.total_bad / self.total if self.total else np.nan

    @property
    def rows(self) -> int:
        return round(self.totals[-2] + self.totals[-1])

    @property
    def defaults(self) -> int:
        return round(self.totals[-2])

    @classmethod
    def of_counts(cls, score: Floats, bad: Floats, good: Floats) -> "ScoreTable":
        """A table of independent, unweighted rows."""
        return cls(score, np.array([bad, good]))

    def mean(self, values: Floats) -> float:
        """The weighted mean over rows of one value per score."""
        return dot(self.weight, values) / self.total if self.total else np.nan

    def take(self, kept: Mask | slice) -> "ScoreTable":
        obligors, by_segment = self.obligors, self.by_segment
        if obligors or by_segment:
            positions = np.full(len(self), -1)
            positions[kept] = np.arange(len(positions[kept]))
            obligors = obligors and obligors.moved(positions)
            by_segment = by_segment and by_segment.moved(positions)
        if isinstance(kept, slice):
            return ScoreTable(self.score[kept], self.sums[:, kept], obligors, by_segment)
        rows = np.flatnonzero(kept)  # A scattered mask is several times slower to apply.
        return ScoreTable(self.score[rows], self.sums.take(rows, axis=1), obligors, by_segment)

    @property
    def detailed(self) -> "ScoreTable":
        """The table with a row for each PD that can differ: each score or, with segments, each pair."""
        return self.by_segment.rows if self.by_segment else self

    def over_segments(self, segment: Labels) -> "ScoreTable":
        """From a row for each score and `segment`, sorted by score, to a table that remembers those rows."""
        scores, position = distinct(self.score)
        whole = self.pooled(run_starts(position), scores) if len(self) else self
        return replace(whole, by_segment=BySegment(self, segment, position))

    def pooled(self, starts: Integers, score: Floats) -> "ScoreTable":
        """Neighbouring rows merged into groups that begin at `starts` and are keyed by `score`."""
        obligors = self.obligors
        if obligors is not None:
            obligors = obligors.moved(np.repeat(np.arange(len(starts)), np.diff(starts, append=len(self))))
        return ScoreTable(score, np.array([np.add.reduceat(row, starts) for row in self.sums]), obligors)

    def rekeyed(self, score: Floats) -> "ScoreTable":
        """The same rows under new scores, such as their PDs or grades. Equal scores merge."""
        if (score[1:] > score[:-1]).all():
            table = ScoreTable(score, self.sums, self.obligors)
            vars(table).update({name: vars(self)[name] for name in ("totals", "_grid") if name in vars(self)})
            return table
        if (score[1:] >= score[:-1]).all():
            starts = run_starts(score)
            return self.pooled(starts, score[starts])
        if (score[1:] <= score[:-1]).all():
            return self.reversed().rekeyed(np.ascontiguousarray(score[::-1]))
        values, positions = distinct(score)
        sums = np.array([np.bincount(positions, row, len(values)) for row in self.sums], dtype=float)
        return ScoreTable(values, sums, self.obligors.moved(positions) if self.obligors else None)

    def reversed(self) -> "ScoreTable":
        """The same rows with every score negated."""
        obligors = self.obligors and self.obligors.moved(np.arange(len(self))[::-1])
        return ScoreTable(-self.score[::-1], np.ascontiguousarray(self.sums[:, ::-1]), obligors)

    @cached_property
    def _grid(self) -> tuple[Integers, Floats]:
        size, step = len(self), len(self) // _GRID
        starts = np.arange(size if step < 2 else 0)
        if step >= 2:  # Scores thin out towards the ends, so rows are not grouped there.
            starts = np.concatenate(
                [np.arange(_ENDS), np.arange(_ENDS, size - _ENDS, step), np.arange(size - _ENDS, size)]
            )
        whole = len(starts) == len(self)
        return starts, self.sums if whole else np.array([np.add.reduceat(row, starts) for row in self.sums])

    def coarse(self) -> "ScoreTable":
        """A stand-in for a very long table, for starting values and screening: even groups of its rows."""
        starts, sums = self._grid
        if len(starts) == len(self) or self.obligors:
            return self
        return ScoreTable(self.score[(starts + np.append(starts[1:], len(self))) // 2], sums)

    def band_starts(self, most: int) -> Integers:
        """Where at most `most` bands of about equal weight begin. Ties are never split."""
        if len(self) <= most:
            return np.arange(len(self))
        starts, sums = self._grid
        weight = sums[0] + sums[1]
        middle = (np.cumsum(weight) - weight / 2) * (most / self.total)
        return starts[run_starts(np.floor(middle + 1e-9))]

    def banded(self, most: int) -> "ScoreTable":
        """At most `most` bands of about equal weight, each keyed by its mean score."""
        return self if len(self) <= most else self.averaged(self.band_starts(most))

    def medians(self, starts: Integers) -> Floats:
        """The score of the middle row of each group that begins at `starts`."""
        weight = np.add.reduceat(self.weight, starts)
        middle = np.searchsorted(np.cumsum(self.weight), np.cumsum(weight) - weight * (0.5 + 1e-9))
        return self.score[np.minimum(middle, len(self) - 1)]

    def averaged(self, starts: Integers) -> "ScoreTable":
        """Like `pooled`, with each group keyed by its mean score."""
        bands = self.pooled(starts, self.score[starts])
        mean = np.add.reduceat(self.weight * self.score, starts) / bands.weight
        ends = bands.score, self.score[np.append(starts[1:], len(self)) - 1]
        return replace(bands, score=np.clip(mean, np.minimum(*ends), np.maximum(*ends)))

    @cached_property
    def runs(self) -> tuple["ScoreTable", Integers]:
        """The table with each stretch of default-free scores merged, and where its rows begin.

        No rank statistic and no isotonic fit can tell the two apart, and this one is far shorter.
        """
        begins = self.bad > 0
        begins[1:] |= begins[:-1].copy()
        begins[:1] = True
        starts = np.flatnonzero(begins)
        return self.pooled(starts, self.score[starts]), starts

    def covariance(self, if_bad: Floats, if_good: Floats) -> Floats:
        """Covariance of weighted sums over rows, respecting sampling weights and repeated obligors.

        A default at score j adds `if_bad[..., j]` to the sums and a non-default `if_good[..., j]`.
        The caller centres the terms. This is the filling of every sandwich estimator in scorecal.
        """
        if_bad, if_good = np.atleast_2d(if_bad), np.atleast_2d(if_good)
        if (rows := self.obligors) is None:
            bad, good = self.bad_squares, self.good_squares
            if len(if_bad) == 1:
                return np.array([[dot(bad, if_bad[0] ** 2) + dot(good, if_good[0] ** 2)]])
            return (if_bad * bad) @ if_bad.T + (if_good * good) @ if_good.T
        return rows.covariance(if_bad, if_good)

    def variances(self, if_bad: Floats, if_good: Floats) -> tuple[Floats, Floats]:
        """For each score apart, the variance of a sum as in `covariance`: of independent rows, and of obligors.

        Repeating an obligor never adds information, so the second is at least the first.
        """
        independent = self.bad_squares * if_bad**2 + self.good_squares * if_good**2
        if (rows := self.obligors) is None:
            return independent, independent
        return independent, np.maximum(independent, rows.variances(if_bad, if_good))

    def efficiency(self, pds: Floats | None = None) -> float:
        """How many independent, unweighted rows one unit of weight is worth: 1 for a plain table.

        It is measured on the residuals from `pds` (by default, from the default rate). Sums multiplied
        by it can be used as counts, whatever the unit of the weights.
        """
        if self.plain or not len(self):
            return 1.0
        if pds is None:
            if len(self) > 1:
                return self.pooled(np.zeros(1, dtype=np.intp), self.score[:1]).efficiency()
            pds = np.array([self.rate if 0 < self.rate < 1 else 0.5])
        nominal = dot(self.bad, (1 - pds) ** 2) + dot(self.good, pds**2)
        actual = float(self.covariance(1 - pds, -pds)[0, 0])
        if self.obligors is not None:  # Repeating an obligor never adds information.
            actual = max(actual, float(ScoreTable(self.score, self.sums).covariance(1 - pds, -pds)[0, 0]))
        return nominal / actual if actual > 0 else self.rows / self.total

    @classmethod
    def merge(cls, tables: Sequence[Self]) -> "ScoreTable":
        """The table of all the tables' rows."""
        if len(tables) == 1:
            return tables[0]
        ends = np.cumsum([len(table) for table in tables])
        parts = [
            table.obligors.moved(np.arange(end - len(table), end))
            for table, end in zip(tables, ends, strict=True)
            if table.obligors
        ]
        obligors = Obligors.merge(parts) if parts else None
        score = np.concatenate([table.score for table in tables])
        return cls(score, np.hstack([table.sums for table in tables]), obligors).rekeyed(score)


def held(table: ScoreTable) -> ScoreTable:
    """The table with infinite keys held at the most extreme finite ones."""
    score = table.score
    if np.isfinite(score[0]) and np.isfinite(score[-1]):
        return table
    finite = score[np.isfinite(score)]
    return table.rekeyed(np.clip(score, finite[0], finite[-1]) if len(finite) else np.zeros(len(score)))
