"""One card's rows, summed by stratum and score. Any choice of strata gives a score table."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scorecal.core.arrays import Floats, Integers, Mask, run_starts
from scorecal.core.grouping import without_empty_rows
from scorecal.core.labels import Labels
from scorecal.core.obligors import Obligors, Rows
from scorecal.core.table import ScoreTable
from scorecal.data.strata import RowStatus, Strata

Span = slice | Integers

_AT_ONCE = 1 << 16
_FEW, _FEW_SCORES = 6, 10_000
_MOST_VIEWS = 3
# Stretches of entries that are shorter than this on average are picked by number, and not as slices.
_SHORT_SPAN = 64
_SEED = 20_240_131


@dataclass(frozen=True, eq=False)
class Cells:
    """Stratum s owns the `sizes[s]` entries from `starts[s]`; an entry's score is `score[position]`.

    Where obligors repeat, an entry is a row, `obligor` numbers its owner and `hashes` holds the owners' ids.
    Obligors numbered from `first_lone` on have one entry each.
    With `segment`, a position stands for a score and a segment, so scores repeat.
    """

    strata: Strata
    score: Floats
    starts: Integers
    sizes: Integers
    position: Integers
    sums: dict[str, Floats]
    obligor: Integers | None = None
    hashes: NDArray[np.uint64] | None = None
    segment: Labels | None = None
    first_lone: int | None = None
    _tables: dict[bytes, ScoreTable] | None = field(default=None, init=False, repr=False)

    @property
    def weighted(self) -> bool:
        return "weight" in self.sums

    def by_stratum(self, name: str = "count") -> Floats:
        """The sum of "count" or "weight" in each stratum."""
        return self._totals[name if name in self.sums else "count"].copy()

    @cached_property
    def _filled(self) -> Integers:
        """The strata that have entries, in the order of those."""
        filled = np.flatnonzero(self.sizes)
        return filled[np.argsort(self.starts[filled])]

    @cached_property
    def _totals(self) -> dict[str, Floats]:
        filled = self._filled
        totals = {name: np.zeros(len(self.strata)) for name in self.sums}
        for name, values in self.sums.items() if len(filled) else ():
            totals[name][filled] = np.add.reduceat(values, self.starts[filled])
        return totals

    def entries(self, chosen: Mask) -> Integers:
        """The entries of the chosen strata, in the order of the strata."""
        return _ranges(self.starts[chosen], self.sizes[chosen])

    def table(self, chosen: Mask) -> ScoreTable:
        """The table of the chosen strata."""
        chosen = chosen & (self.sizes > 0)
        if self._tables is None:
            return self._narrowed(chosen)._table(chosen)
        if (key := np.packbits(chosen).tobytes()) not in self._tables:
            self._tables[key] = self._narrowed(chosen)._table(chosen)
        return self._tables[key]

    def remembering(self, strata: Strata) -> "Cells":
        """The cells under other strata, which keep every table that they make. Cells made from them do not."""
        cells = replace(self, strata=strata)
        object.__setattr__(cells, "_tables", {})
        return cells

    def distinct_defaults(self, chosen: Mask) -> float:
        """The defaults of the chosen strata, in which an obligor counts once, whatever its snapshots or weight."""
        bad = chosen & self.strata.bad
        if self.obligor is None:
            return float(self.by_stratum() @ bad)
        return float(len(pd.unique(self.obligor[self.entries(bad)])))

    def copies(self, chosen: Mask) -> float:
        """How many of the chosen rows stand for one independent default, as snapshots repeat it (Kish)."""
        if self.obligor is None or not len(picked := self.entries(chosen & self.strata.bad)):
            return 1.0
        repeats = np.bincount(pd.factorize(self.obligor[picked])[0])
        return float(repeats @ repeats / repeats.sum())

    def _narrowed(self, chosen: Mask) -> "Cells":
        """Where the chosen entries are far fewer than the scores, only those entries and their own scores."""
        sizes = self.sizes * chosen
        if not 0 < _FEW * sizes.sum() < len(self.score) - _FEW_SCORES:
            return self
        picked = self.entries(chosen)
        present, position = np.unique(self.position[picked], return_inverse=True)
        return replace(
            self,
            score=self.score[present],
            starts=np.cumsum(sizes) - sizes,
            sizes=sizes,
            position=position,
            sums={name: values[picked] for name, values in self.sums.items()},
            obligor=None if self.obligor is None else self.obligor[picked],
            segment=self.segment and Labels(self.segment.codes[present], self.segment.values),
        )

    def _table(self, chosen: Mask) -> ScoreTable:
        sides = (chosen & self.strata.bad, chosen & ~self.strata.bad)
        names = ("weight", "squares", "count") if self.weighted else ("count",)
        sums = np.zeros((2 * len(names), len(self.score)))
        for at, side in enumerate(sides):
            self._add_by_score(sums[at::2], side, names)
        obligors = None
        if self.obligor is not None:
            obligors = Obligors.in_place([*self._rows(sides[0], bad=True), *self._rows(sides[1], bad=False)])
        whole = ScoreTable(self.score, sums, obligors)
        table = without_empty_rows(whole)
        if self.segment:
            table = table.over_segments(Labels(self.segment.codes[whole.weight > 0], self.segment.values))
        return table

    def exposure(self, chosen: Mask) -> Floats:
        """The summed exposure at each row of `table(chosen).detailed`."""
        count, exposure = totals = np.zeros((2, len(self.score)))
        self._add_by_score(totals, chosen, ("count", "exposure"))
        return exposure[count > 0]

    def by_score(self, chosen: Mask) -> Floats:
        """The weight of the chosen strata at each position."""
        totals = np.zeros((1, len(self.score)))
        self._add_by_score(totals, chosen, ("weight" if self.weighted else "count",))
        return totals[0]

    def by_group_and_band(self, group: Integers, groups: int, band: Integers, bands: int) -> Floats:
        """The weight of each group of strata in each band, given each score's band. Group -1 is left out."""
        totals, weight = np.zeros(groups * bands), self.sums["weight" if self.weighted else "count"]
        chosen = self._in_order(group >= 0)
        sizes = self.sizes[chosen]
        for part in np.split(chosen, run_starts(np.cumsum(sizes) // _AT_ONCE)[1:]) if len(chosen) else ():
            spans = self._spans(part)
            slot = np.repeat(group[part] * bands, self.sizes[part])
            slot += band.take(_gathered(self.position, spans))
            np.add.at(totals, slot, _gathered(weight, spans))
        return totals.reshape(groups, bands)

    def reweighted(self, factor: Floats, *, as_counts: bool = False) -> "Cells":
        """The cells with each stratum's weights times its factor.

        `as_counts` scales the counts of unweighted rows instead, so that textbook variances still apply.
        """
        order = np.argsort(self.starts, kind="stable")
        each, sums = np.repeat(factor[order], self.sizes[order]), self.sums
        if as_counts and not self.weighted:
            return replace(self, sums=sums | {"count": sums["count"] * each})
        weight, squares = (sums.get(name, sums["count"]) for name in ("weight", "squares"))
        return replace(self, sums=sums | {"weight": weight * each, "squares": squares * each**2})

    def without(self, left_out: Mask) -> "Cells":
        """The cells as if the rows of these strata had not come yet."""
        status = np.where(left_out, RowStatus.AFTER_AS_OF, self.strata.status)
        return replace(self, strata=replace(self.strata, status=status))

    def folded(self, folds: int) -> "Cells":
        """The used rows dealt at random into folds. Each stratum becomes one for each fold, in the order of the folds.

        The draw is made on sorted counts, or from a hash of the id, so row order does not matter and an
        obligor stays in one fold.
        """
        used = self.strata.used
        picked = self.entries(used)
        stratum = np.repeat(np.flatnonzero(used), self.sizes[used])
        part: Any = 1.0
        if self.obligor is None or self.hashes is None:
            count = self.sums["count"][picked]
            dealt = np.random.default_rng(_SEED).multinomial(count.astype(np.int64), [1 / folds] * folds)
            entry, fold = np.nonzero(dealt)
            picked, stratum, part = picked[entry], stratum[entry], dealt[entry, fold] / count[entry]
        else:
            fold = (self.hashes[self.obligor[picked]] % np.uint64(folds)).astype(np.intp)
        stratum = stratum * folds + fold
        folds_of = np.tile(np.arange(folds), len(self.strata))
        strata = self.strata.repeated(folds)
        # Each fold's rows of either outcome lie together, so that a table can view them.
        layout = np.lexsort((folds_of, strata.bad))
        order = np.argsort(np.argsort(layout).astype(np.min_scalar_type(len(layout)))[stratum], kind="stable")
        sums = {name: (values[picked] * part)[order] for name, values in self.sums.items()}
        sums["count"] = sums["count"].round()
        sizes = np.bincount(stratum, minlength=len(self.strata) * folds)
        obligor = None if self.obligor is None else self.obligor[picked[order]]
        starts = (np.cumsum(sizes[layout]) - sizes[layout])[np.argsort(layout)]
        position = self.position[picked[order]]
        return replace(
            self,
            strata=strata,
            starts=starts,
            sizes=sizes,
            position=position,
            sums=sums,
            obligor=obligor,
        )

    def _rows(self, chosen: Mask, *, bad: bool) -> Iterator[Rows]:
        """The chosen entries as views or, if they lie in many places, as one copy."""
        assert self.obligor is not None and self.hashes is not None
        spans = self._spans(self._in_order(chosen))
        columns = self.obligor, self.position, self.sums.get("weight", self.sums["count"])
        for part in [spans] if len(spans) > _MOST_VIEWS else [[span] for span in spans]:
            obligor, position, weight = (_gathered(column, part) for column in columns)
            rows = Rows(bad, obligor, position, weight, len(self.hashes), len(self.score))
            yield rows if self.first_lone is None else rows.without_lone(self.first_lone)

    def _add_by_score(self, totals: Floats, chosen: Mask, names: tuple[str, ...]) -> None:
        for spans in _bounded(self._spans(self._in_order(chosen))):
            position = _gathered(self.position, spans).astype(np.intp)
            for total, name in zip(totals, names, strict=True):
                np.add.at(total, position, _gathered(self.sums[name], spans))

    def _in_order(self, chosen: Mask) -> Integers:
        return self._filled[chosen[self._filled]]

    def _spans(self, strata: Integers) -> list[Span]:
        """The entries of some strata `_in_order`, as the fewest slices or, if those are short, as their numbers."""
        starts = self.starts[strata]
        ends = starts + self.sizes[strata]
        apart = np.flatnonzero(starts[1:] != ends[:-1])
        starts = np.append(starts[:1], starts[apart + 1])
        ends = np.append(ends[apart], ends[-1:])
        if len(starts) > max(_MOST_VIEWS, (ends - starts).sum() // _SHORT_SPAN):
            return [_ranges(starts, ends - starts)]
        return list(map(slice, starts.tolist(), ends.tolist()))


def _bounded(spans: list[Span]) -> Iterator[list[Span]]:
    """The same entries, a bounded number at a time."""
    taken: list[Span] = []
    held = 0
    for span in spans:
        if not isinstance(span, slice):
            taken.append(span)
            continue
        for start in range(span.start, span.stop, _AT_ONCE):
            taken.append(slice(start, stop := min(start + _AT_ONCE, span.stop)))
            if (held := held + stop - start) >= _AT_ONCE:
                yield taken
                taken, held = [], 0
    if taken:
        yield taken


def _gathered(column: NDArray[Any], spans: list[Span]) -> NDArray[Any]:
    return column[spans[0]] if len(spans) == 1 else np.concatenate([column[span] for span in spans])


def number_obligors(ids: NDArray[np.uint64]) -> tuple[Integers, NDArray[np.uint64]]:
    """Each row's obligor from 0, and each obligor's id. A row without an id is an obligor of its own."""
    expected = len(np.unique(ids[ids < np.uint64(1 << 54)])) << 10
    if expected < max(len(ids) // 3, _AT_ONCE):
        # A table that grows as needed stays in the cache.
        codes, hashes = pd.factorize(ids, size_hint=_AT_ONCE)
    else:  # Most ids occur once, and a sort finds the others far faster than a table of all.
        ordered = np.sort(ids)
        repeated = pd.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        codes = pd.Index(repeated).get_indexer(pd.Index(ids))
        lone = np.flatnonzero(codes < 0)
        codes[lone] = np.arange(len(repeated), len(repeated) + len(lone))
        hashes = np.concatenate([repeated, ids[lone]])
    obligor = codes.astype(np.int32)
    without_id = np.flatnonzero(ids == 0)
    obligor[without_id] = len(hashes) + np.arange(len(without_id))
    return obligor, np.concatenate([hashes, np.arange(len(without_id), dtype=np.uint64)])


def lone_last(
    obligor: Integers, hashes: NDArray[np.uint64]
) -> tuple[Integers, NDArray[np.uint64], int | None]:
    """Number the obligors so that those with one entry come last, if they are many.

    It gives each entry's obligor, each obligor's id, and the number of the first with one entry.
    """
    if len(hashes) < len(obligor) // 3:
        return obligor, hashes, None
    repeats = np.bincount(obligor, minlength=len(hashes)) > 1
    order = np.concatenate([np.flatnonzero(repeats), np.flatnonzero(~repeats)])
    number = np.empty(len(hashes), dtype=np.int32)
    number[order] = np.arange(len(hashes), dtype=np.int32)
    return number[obligor], hashes[order], max(int(repeats.sum()), 1)


def _ranges(starts: Integers, sizes: Integers) -> Integers:
    return np.repeat(starts - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
