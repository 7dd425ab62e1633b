"""The rows behind a score table in which obligors repeat, kept only to sum terms by obligor."""

import hashlib
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from scorecal.core.arrays import Floats, Integers, dot, run_starts

# From this many rows, a second thread is worth its start.
_LONG = 1 << 18


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows with one outcome: who, of `owners`; at which position, of `width`; and with what weight.

    The arrays are often views of a whole portfolio's, so they are never changed and seldom copied.
    Obligors that have only one row may be left out, and their squared weights summed by position in `lone`.
    `known` remembers `Obligors.products`, since a run groups the same rows in the same way many times.
    """

    bad: bool
    obligor: Integers
    position: Integers
    weight: Floats
    owners: int
    width: int
    lone: Floats | None = None
    known: dict[Hashable, tuple[Floats, list["Rows"]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.position)

    def without_lone(self, owners: int) -> "Rows":
        """The same, given that every obligor from the number `owners` on has only one row anywhere."""
        if owners >= self.owners:
            return self
        kept = np.flatnonzero(self.obligor < owners)
        squares = np.square(self.weight)
        squares[kept] = 0
        lone = np.zeros(self.width)
        np.add.at(lone, self.position, squares)
        return Rows(
            self.bad, self.obligor[kept], self.position[kept], self.weight[kept], owners, self.width, lone
        )

    def sums(self, terms: Floats, places: Integers) -> Floats:
        """Each obligor's sums of weight times each column of terms, where position p has `terms[places[p]]`."""
        if len(self) < self.width:
            weighted = terms[places[self.position]].T * self.weight
            return np.column_stack([np.bincount(self.obligor, column, self.owners) for column in weighted])
        at_position, shape = terms.take(places, axis=0), (self.owners, -1)
        if len(self._matrices) == 1:
            return np.reshape(self._matrices[0] @ at_position, shape)
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(self._matrices[1].dot, at_position)
            return np.reshape(self._matrices[0] @ at_position + other.result(), shape)

    @cached_property
    def _matrices(self) -> list[Any]:
        """The weights by obligor and position, whole or in halves. A product sums by obligor in one pass."""
        from scipy.sparse import coo_array

        parts = [slice(None)] if len(self) < _LONG else [slice(len(self) // 2), slice(len(self) // 2, None)]
        shape = self.owners, self.width
        return [
            coo_array((self.weight[at], (self.obligor[at], self.position[at])), shape=shape) for at in parts
        ]

    @cached_property
    def unweighted(self) -> bool:
        return bool((self.weight == 1).all())


@dataclass(frozen=True, eq=False)
class Obligors:
    """Sets of rows, each with the table's row for every one of its positions, or -1 for one that was dropped.

    Pooling, dropping or reordering a table changes only those maps, whatever the number of rows.
    """

    parts: tuple[tuple[Rows, Integers], ...]

    @classmethod
    def of(cls, obligor: Integers, position: Integers, bad: Floats, good: Floats, width: int) -> "Obligors":
        """From each row's obligor, place in a table of `width` rows, and weight of either outcome."""
        owners, parts = int(obligor.max(initial=0)) + 1, []
        for is_bad, weight in ((True, bad), (False, good)):
            kept = np.flatnonzero(weight)
            parts.append(Rows(is_bad, obligor[kept], position[kept], weight[kept], owners, width))
        return cls.in_place(parts)

    @classmethod
    def in_place(cls, parts: Sequence[Rows]) -> "Obligors":
        """From sets of rows whose positions are the table's own."""
        same = np.arange(parts[0].width if parts else 0, dtype=np.int32)
        return cls(tuple((rows, same) for rows in parts))

    @classmethod
    def merge(cls, each: Sequence["Obligors"]) -> "Obligors":
        return cls(tuple(part for obligors in each for part in obligors.parts))

    def moved(self, positions: Integers) -> "Obligors":
        """The rows after table row i has become row `positions[i]`, or been dropped if that is -1."""
        ahead = np.append(positions, -1).astype(np.int32)
        maps = {id(places): places for _, places in self.parts}
        moved = {key: ahead[places] for key, places in maps.items()}
        return Obligors(tuple((rows, moved[id(places)]) for rows, places in self.parts))

    def defaulters(self, size: int) -> Integers:
        """An obligor that defaults at each of the table's `size` rows."""
        found = np.zeros(size + 1, dtype=np.intp)
        for rows, places in self.parts:
            if rows.bad:
                found[places[rows.position]] = rows.obligor
        return found[:size]

    def covariance(self, if_bad: Floats, if_good: Floats) -> Floats:
        """The cross-products, over obligors, of their weighted sums of each line of terms by table row."""
        if if_bad.shape[1] == 1:
            good, both, bad = self.products(1)[:, 0]
            mixed = if_bad @ if_good.T
            return good * if_good @ if_good.T + both * (mixed + mixed.T) + bad * if_bad @ if_bad.T
        sums = np.zeros((self._owners, len(if_bad)))
        terms = [np.vstack([lines.T, np.zeros(len(lines))]) for lines in (if_good, if_bad)]
        for rows, places in self.parts:
            sums[: rows.owners] += rows.sums(terms[rows.bad], places)
        good, bad = self._lone(if_bad.shape[1])
        return sums.T @ sums + (if_good * good) @ if_good.T + (if_bad * bad) @ if_bad.T

    def variances(self, if_bad: Floats, if_good: Floats) -> Floats:
        """For each table row apart, the sum over obligors of their squared sums there."""
        good, both, bad = self.products(len(if_bad))
        return good * if_good**2 + 2 * both * if_good * if_bad + bad * if_bad**2

    def products(self, size: int) -> Floats:
        """Σ g², Σ g·b and Σ b² over obligors, where g and b are their good and bad weight in each table row."""
        if not self.parts:
            return np.zeros((3, size))
        first, *others = (rows for rows, _ in self.parts)
        key = size, *((id(rows), hashlib.sha256(places.data).digest()) for rows, places in self.parts)
        if key not in first.known:  # The entry holds the other rows, so that their ids stay theirs.
            products = self._products_of_one() if size == 1 else self._products(size)
            products[::2] += self._lone(size)
            first.known[key] = products, others
        return first.known[key][0]

    def _lone(self, size: int) -> Floats:
        """The squared weights of the lone non-defaults, and defaults, in each table row."""
        squares = np.zeros((2, size + 1))
        for rows, places in self.parts:
            if rows.lone is not None:
                np.add.at(squares[int(rows.bad)], places, rows.lone)
        return squares[:, :size]

    def _products_of_one(self) -> Floats:
        good, bad = totals = np.zeros((2, self._owners))
        for rows, places in self.parts:
            totals[int(rows.bad), : rows.owners] += rows.sums(np.array([[1.0], [0.0]]), places)[:, 0]
        return np.array([[dot(good, good)], [dot(good, bad)], [dot(bad, bad)]])

    def _products(self, size: int) -> Floats:
        bits = size.bit_length()
        keys = self._keys(size, bits)
        # No sum mixes two obligors, so each of two threads can take half of them.
        half = int(np.count_nonzero(keys < self._owners // 2 << bits + 1))
        summed = partial(_counted, bits=bits)
        if not all(rows.unweighted for rows, _ in self.parts):
            weight = np.concatenate([rows.weight for rows, _ in self.parts])
            shift = len(keys).bit_length()
            if self._owners << bits + 1 + shift >= 1 << 63:
                order = np.argsort(keys)
                return _weighed(keys[order], weight[order], bits)[:, :size]
            # Each row's number rides in the last bits of its key, since a plain sort is far faster than argsort.
            keys = np.left_shift(keys, shift, dtype=np.int64)
            keys |= np.arange(len(keys))
            summed = partial(_carried, bits=bits, weight=weight, shift=shift)
        if min(half, len(keys) - half) < _LONG // 2:
            return summed(keys)[:, :size]
        keys.partition(half)
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(summed, keys[half:])
            return (summed(keys[:half]) + other.result())[:, :size]

    def _keys(self, size: int, bits: int) -> Integers:
        """For each row, its obligor, then its place in `bits` bits, then its outcome. Dropped rows come last."""
        # Short keys sort faster.
        kind: Any = np.int32 if self._owners << bits + 1 < 1 << 31 else np.int64
        keys, end = np.empty(sum(len(rows) for rows, _ in self.parts), dtype=kind), 0
        for rows, places in self.parts:
            own = keys[end : (end := end + len(rows))]
            np.left_shift(rows.obligor, bits + 1, out=own, dtype=kind, casting="unsafe")
            low = (np.where(places < 0, size, places) << 1 | rows.bad).astype(kind)
            for start in range(0, len(rows), _LONG):
                own[start : start + _LONG] |= low.take(rows.position[start : start + _LONG])
        return keys

    @cached_property
    def _owners(self) -> int:
        return max((rows.owners for rows, _ in self.parts), default=0)


def _counted(keys: Integers, bits: int) -> Floats:
    keys.sort()
    starts = run_starts(keys)
    return _products(keys[starts], np.diff(starts, append=len(keys)).astype(float), bits)


def _carried(keys: Integers, bits: int, weight: Floats, shift: int) -> Floats:
    keys.sort()
    weight = weight[keys & (1 << shift) - 1]
    keys >>= shift
    return _weighed(keys, weight, bits)


def _weighed(keys: Integers, weight: Floats, bits: int) -> Floats:
    starts = run_starts(keys)
    return _products(keys[starts], np.add.reduceat(weight, starts), bits)


def _products(keys: Integers, weight: Floats, bits: int) -> Floats:
    """As `Obligors.products`, from sorted distinct keys and the weight of each."""
    slot = keys & (2 << bits) - 1
    # Where an obligor has both outcomes in a table row, their keys are neighbours.
    at = np.flatnonzero(keys[1:] ^ keys[:-1] == 1)
    both = np.bincount(slot[at] >> 1, weight[at] * weight[at + 1], 1 << bits)
    squares = np.bincount(slot, np.square(weight, out=weight), 2 << bits)
    return np.array([squares[::2], both, squares[1::2]], dtype=float)
