"""Months in which a card scored nobody, such as those before it existed, or had another version of its score.

Their rows are no accounts without a score. Kept, they would set the PD of a missing score, and pass for a change in
the population.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import groupby

import numpy as np

from scorecal.core.arrays import Integers, Mask
from scorecal.data.cells import Cells
from scorecal.data.portfolio import ScoreColumn, Unscored
from scorecal.data.row_status import Entries
from scorecal.data.strata import UNDATED, RowStatus, Strata
from scorecal.io.chunk import Chunk

# A stretch of months without a score must have so many rows, and be this unlikely at the other months' share of them.
_FEWEST_ROWS = 10
_BY_CHANCE = 1e-5


class ScoredMonths:
    """Counts, by card and month, the rows that a card covers with an ordinary score and without."""

    def __init__(self, columns: Mapping[str, ScoreColumn]) -> None:
        self._columns = columns
        self._rows: defaultdict[tuple[str, bool], Counter[int]] = defaultdict(Counter)
        self._overlaps: set[tuple[str, str]] = set()

    def add(self, chunk: Chunk, entries: Entries, month: Integers, cards: Collection[str]) -> None:
        """Count a chunk's rows. `month` is that of each stratum."""
        for name in cards:
            column, own, rows = self._columns[name], entries, entries.row
            covers = column.covers(chunk)
            if entries.kept is not None:
                covers &= entries.kept
            if column.where or entries.kept is not None:
                own, rows = entries.take(covers[rows]), entries.rows(covers[rows])
            ordinary = column.type.is_ordinary(column.scores(chunk, rows))
            count = np.bincount(own.stratum * 2 + ordinary, own.sums.get("count"), 2 * len(month))
            for has_score in (False, True):
                totals = np.bincount(month, count[int(has_score) :: 2])
                self._rows[name, has_score].update({at: totals[at] for at in np.flatnonzero(totals).tolist()})
            for earlier in column.use[: column.use.index(name)] if column.use else ():
                if (covers & self._columns[earlier].covers(chunk)).any():
                    self._overlaps.add((name, earlier))

    def left_out(self, name: str, *, latest: bool) -> set[int]:
        """The months that say nothing of the card.

        Where a card before it in `use` scored nobody, it took accounts that it no longer takes. Unless `latest`,
        the months after its last score stay: their accounts are today's, and the lights must show that they have none.
        """
        earlier = (self._unscored(other, latest=False) for card, other in self._overlaps if card == name)
        other_version = range(UNDATED + 1, self._columns[name].since or 0)
        return self._unscored(name, latest=latest).union(*earlier, other_version)

    def _unscored(self, name: str, *, latest: bool) -> set[int]:
        blank, scored = self._rows[name, False], self._rows[name, True]
        if not (months := scored.keys() - {UNDATED}):
            return set()
        missing = sum(blank[month] for month in months)
        share = (missing + 1) / (missing + sum(scored[month] for month in months) + 2)
        found: set[int] = set()
        for has_scores, group in groupby(sorted(months | blank.keys() - {UNDATED}), months.__contains__):
            months_alike = list(group)
            rows = sum(blank[month] for month in months_alike)
            is_no_chance = rows >= _FEWEST_ROWS and share**rows < _BY_CHANCE
            if not has_scores and is_no_chance and (latest or months_alike[0] < max(months)):
                found.update(months_alike)
        return found


def strata_of(strata: Strata, months: Collection[int]) -> Mask:
    """Rows after the as-of date are left out for that reason."""
    return np.isin(strata.month, list(months)) & ~strata.has(RowStatus.AFTER_AS_OF)


def unscored_rows(cells: Cells, chosen: Mask) -> Unscored:
    rows, strata = cells.by_stratum() * chosen, cells.strata
    months = np.unique(strata.month[rows > 0]).tolist()
    defaults = round(rows[strata.bad | strata.late].sum())
    return Unscored(months, round(rows.sum()), defaults, rows, cells.by_stratum("weight") * chosen)


def without_rows(cells: Cells, chosen: Mask) -> Cells:
    """The cells with these strata empty. The strata stay, since all cards share them."""
    if not cells.sizes[chosen].any():
        return cells
    layout, sizes = np.argsort(cells.starts, kind="stable"), cells.sizes * ~chosen
    kept = np.repeat(~chosen[layout], cells.sizes[layout])
    return replace(
        cells,
        starts=(np.cumsum(sizes[layout]) - sizes[layout])[np.argsort(layout)],
        sizes=sizes,
        position=cells.position[kept],
        sums={name: values[kept] for name, values in cells.sums.items()},
        obligor=None if cells.obligor is None else cells.obligor[kept],
    )
