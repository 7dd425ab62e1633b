"""The columns that cards name as their `inputs`, in bins.

They are read in a pass of their own, once it is known which rows are wanted, so their values are never all in memory.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.errors import ScorecalError
from scorecal.core.labels import Labels, label_key
from scorecal.io.chunk import Chunk, Field
from scorecal.statistics.stability import even_edges

# No bin is made for fewer accounts than this, and no figure is shown of fewer, so that none can reveal an account.
FEWEST_ROWS = 10
# The commonest categories get a bin each, and the rest share one.
MOST_CATEGORY_BINS = 20
# A column with more categories is refused, as more likely an id or a date.
MOST_CATEGORIES = 1000

# Edges have four significant digits. A number this close below one is on it: 4-byte floats hold 0.7 as 0.69999999.
_DIGITS, _HAIR = 10_000, 2e-7
_POWERS = np.arange(-12, 16)
_SCALES = _DIGITS / 10.0 ** (_POWERS + 1)
# A word in a column of numbers is read as a number below this.
_WORDS_BELOW = -1e300
_ADVICE = "An input holds either numbers or labels, as its first rows show. Correct or empty the cell."


@dataclass(frozen=True)
class InputBins:
    """An input in its reference rows, of effective `size`. It has `edges` if it holds numbers, or else `categories`.

    `shares` are those of the ranges or categories, then of any other text, and last of empty cells.
    """

    edges: list[float] | None
    categories: list[str]
    shares: list[float]
    size: float
    mean: float | None = None
    deviation: float | None = None

    def positions(self, values: Floats | Labels) -> Integers:
        other, missing = len(self.shares) - 2, len(self.shares) - 1
        if isinstance(values, Labels):
            known = {label_key(name): at for at, name in enumerate(self.categories)} | {"": missing}
            return np.array([known.get(label_key(value), other) for value in values.values])[values.codes]
        found = np.zeros(len(values), dtype=np.int8)
        for edge in self.edges or ():
            found += values >= edge - abs(edge) * _HAIR
        found[values < _WORDS_BELOW] = other
        found[np.isnan(values)] = missing
        return found


@dataclass(frozen=True, eq=False)
class CardEntries:
    """A card's entries in the order of the data: each one's row, stratum, score and segment.

    `count` and `weight` are None where each entry is one row of weight 1, and `obligor` where none repeats.
    """

    row: Integers
    stratum: Integers
    count: Floats | None
    weight: Floats | None
    score: Floats
    segment: Labels | None
    obligor: Integers | None

    def accounts(self, chosen: Mask) -> Floats | None:
        """Like `count`, but an obligor's chosen entries add up to one."""
        if self.obligor is None:
            return self.count
        return 1 / np.maximum(np.bincount(self.obligor, chosen), 1).astype(np.float32)[self.obligor]


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data, ready to be read again for the inputs.

    `kinds` has each input's field, as its first rows show it, and `chunks` reads some fields of every row.
    """

    source: str
    kinds: Mapping[str, Field]
    chunks: Callable[[Sequence[Field]], Iterator[Chunk]]
    cards: Mapping[str, CardEntries]

    def freeze(
        self, wanted: Mapping[str, tuple[Sequence[str], Mask, float]]
    ) -> dict[str, dict[str, InputBins]]:
        """By card, the bins of some inputs in some strata, which have the given effective size."""
        fields = {card: [self.kinds[name] for name in names] for card, (names, _, _) in wanted.items()}
        counts = {(card, one): _Values(self.source, one) for card in fields for one in fields[card]}
        chosen = {card: strata[self.cards[card].stratum] for card, (_, strata, _) in wanted.items()}
        for card, _, (accounts, _, weight), columns in self._read(fields, chosen):
            for one, values in zip(fields[card], columns, strict=True):
                counts[card, one].add(values, accounts, weight)
        return {
            card: {one.name: counts[card, one].bins(size) for one in fields[card]}
            for card, (_, _, size) in wanted.items()
        }

    def tally(
        self,
        bins: Mapping[str, Mapping[str, InputBins]],
        groups: Mapping[str, Integers],
        pds: Mapping[str, Floats],
    ) -> dict[str, dict[str, Floats]]:
        """By card and input: the accounts, rows, weight, and its sums of PDs, values and squares, by group and bin.

        `groups` has each stratum's group, or -1 to leave it out, and `pds` each entry's PD.
        """
        fields = {card: [self._field(name, one) for name, one in own.items()] for card, own in bins.items()}
        group = {card: groups[card].astype(np.int16)[self.cards[card].stratum] for card in bins}
        sums = {
            card: {name: np.zeros((6, groups[card].max() + 1, len(one.shares))) for name, one in own.items()}
            for card, own in bins.items()
        }
        for card, at, sizes, columns in self._read(fields, {card: own >= 0 for card, own in group.items()}):
            weight = sizes[-1]
            expected, first = weight * pds[card][at], group[card][at].astype(np.intp)
            for (name, one), values in zip(bins[card].items(), columns, strict=True):
                slot = first * len(one.shares) + one.positions(values)
                amounts = 0 * weight if isinstance(values, Labels) else _amounts(values)
                for total, part in zip(
                    sums[card][name],
                    (*sizes, expected, weight * amounts, weight * amounts**2),
                    strict=True,
                ):
                    total += np.bincount(slot, part, total.size).reshape(total.shape)
        return sums

    def _field(self, name: str, bins: InputBins) -> Field:
        """Frozen bins say whether an input holds numbers, whatever today's first rows show."""
        return Field(name, "label") if bins.edges is None else number_field(name, self.kinds[name].codes)

    def _read(
        self, fields: Mapping[str, Sequence[Field]], chosen: Mapping[str, Mask]
    ) -> Iterator[tuple[str, Integers, tuple[Floats, Floats, Floats], list[Floats | Labels]]]:
        """For each chunk and card, the chosen entries with their accounts, rows and weight, and their values."""
        if not (every := list(dict.fromkeys(one for own in fields.values() for one in own))):
            return
        start, accounts = 0, {card: self.cards[card].accounts(chosen[card]) for card in fields}
        for chunk in self.chunks(every):
            for card, own in fields.items():
                row = self.cards[card].row
                first, last = row.searchsorted(np.array([start, start + chunk.size], dtype=row.dtype))
                if len(at := first + np.flatnonzero(chosen[card][first:last])):
                    rows = row[at].astype(np.intp) - start
                    columns = (
                        chunk.labels[one] if one.kind == "label" else chunk.numbers[one] for one in own
                    )
                    entries = self.cards[card]
                    count = np.ones(len(at)) if entries.count is None else entries.count[at]
                    share, weight = (
                        count if one is None else one[at] for one in (accounts[card], entries.weight)
                    )
                    yield card, at, (share, count, weight), [column.take(rows) for column in columns]
            start += chunk.size


def _amounts(values: Floats) -> Floats:
    """The numbers, held where their squares stay finite, and 0 for anything else."""
    return np.where(values > _WORDS_BELOW, values, 0).clip(-1e100, 1e100)


def number_field(name: str, words: tuple[str, ...]) -> Field:
    return Field(name, "number", codes=words, advice=_ADVICE)


@dataclass
class _Values:
    """The accounts and the weight at each category of one input, or at each number cut to the digits of an edge."""

    source: str
    column: Field
    rows: Counter[str] = field(default_factory=Counter)
    weight: Counter[str] = field(default_factory=Counter)
    numbers: Floats = field(default_factory=lambda: np.zeros((2, len(_POWERS) * 2 * _DIGITS + 2)))
    moments: Floats = field(default_factory=lambda: np.zeros(2))

    def add(self, values: Floats | Labels, count: Floats, weight: Floats) -> None:
        if isinstance(values, Labels):
            self.rows += values.counts(count)
            self.weight += values.counts(weight)
            if len(self.rows) > MOST_CATEGORIES:
                raise ScorecalError(
                    f'{self.source}, column "{self.column.name}": there are more than {MOST_CATEGORIES:,} different '
                    "labels. Is it an id or a date? Take it out of inputs, or give a coarser column."
                )
            return
        is_number, known = values > _WORDS_BELOW, _amounts(values)
        self.moments += (weight * known).sum(), (weight * known**2).sum()
        known += np.abs(known) * _HAIR
        power = (np.log10(np.abs(known).clip(10.0 ** _POWERS[0], 10.0 ** _POWERS[-1])) - _POWERS[0]).astype(
            np.intp
        )
        digits = np.floor(known * _SCALES[power]).clip(-_DIGITS, _DIGITS - 1).astype(np.intp)
        slot = np.where(is_number, (2 * power + 1) * _DIGITS + digits, np.isnan(values) - 2)
        np.add.at(self.numbers[0], slot, count)
        np.add.at(self.numbers[1], slot, weight)

    def bins(self, size: float) -> InputBins:
        return self._by_category(size) if self.column.kind == "label" else self._by_range(size)

    def _by_category(self, size: float) -> InputBins:
        spelling: dict[str, str] = {}
        rows, weight = Counter[str](), Counter[str]()
        for label in sorted(self.rows):
            name = spelling.setdefault(label_key(label), label)
            rows[name] += self.rows[label]
            weight[name] += self.weight[label]
        common = [name for name, _ in weight.most_common() if name and rows[name] >= FEWEST_ROWS]
        named = common[:MOST_CATEGORY_BINS]
        other = sum(amount for name, amount in weight.items() if name and name not in named)
        shares = np.array([*(weight[name] for name in named), other, weight[""]]) / weight.total()
        return InputBins(None, named, shares.tolist(), size)

    def _by_range(self, size: float) -> InputBins:
        slots = np.flatnonzero(self.numbers[0, :-2])
        power, digits = np.divmod(slots, 2 * _DIGITS)
        values, position = np.unique((digits - _DIGITS) / _SCALES[power], return_inverse=True)
        rows, weight = (np.bincount(position, sums[slots]).astype(float) for sums in self.numbers)
        edges, below = [], 0.0
        for edge in even_edges(values, weight).tolist():
            if min((under := rows[values < edge].sum()) - below, rows.sum() - under) >= FEWEST_ROWS:
                edges.append(edge)
                below = under
        if not edges and rows.max(initial=0) >= FEWEST_ROWS:  # Nearly one value, so any other is a change.
            usual = float(values[rows.argmax()])
            edges = [usual, float(f"{usual + max(abs(usual), 1) / 1000:.4g}")]
        by_bin = np.bincount(np.searchsorted(edges, values, side="right"), weight, len(edges) + 1)
        shares = np.append(by_bin, self.numbers[1, -2:]) / self.numbers[1].sum()
        mean = deviation = None
        if rows.sum() >= FEWEST_ROWS:
            mean, square = (self.moments / weight.sum()).tolist()
            deviation = max(square - mean**2, 0) ** 0.5
        return InputBins([float(f"{edge:.4g}") for edge in edges], [], shares.tolist(), size, mean, deviation)
