"""Array types, and the sorting and summing that long columns need to be quick."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas import factorize

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# Below 10,000 values, OpenBLAS also keeps a dot product on one thread.
BLOCK = 8192


def blocks(size: int, length: int = BLOCK) -> Iterator[slice]:
    """Slices small enough that the temporaries of a formula stay in the processor's cache."""
    return (slice(start, start + length) for start in range(0, size, length))


def dot(one: Floats, other: Floats) -> float:
    """The dot product of two vectors.

    For long vectors `@` wakes BLAS threads, which on a busy machine takes far longer than the sum.
    """
    return float(one @ other if len(one) <= BLOCK else np.einsum("i,i", one, other))


def last_reaching(amounts: NDArray[Any], wanted: float) -> int:
    """The last position from which the amounts to the end add up to `wanted`, or -1 if there is none."""
    return int(np.count_nonzero(np.cumsum(amounts[::-1]) >= wanted)) - 1


def run_starts(ordered: NDArray[Any]) -> Integers:
    """Where each run of equal values begins."""
    begins = np.ones(len(ordered), dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:])
    return np.flatnonzero(begins)


def repeats_often(score: NDArray[Any]) -> bool:
    return len(np.unique(score[:: len(score) // 2048 or 1])) < 0.9 * min(len(score), 2048)


def distinct(score: NDArray[Any]) -> tuple[Floats, Integers]:
    """The sorted distinct scores, NaN last, and each row's position among them."""
    if len(score) > 4096 and repeats_often(score):
        # Hashing beats sorting when values repeat.
        codes, values = factorize(score, use_na_sentinel=False)
        values, rank = np.unique(values, return_inverse=True)
        return values.astype(float), rank[codes]
    order = np.argsort(score)
    values, starts = sorted_runs(score[order])
    positions = np.empty(len(score), dtype=np.intp)
    positions[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(score)))
    return values, positions


def sorted_runs(ordered: NDArray[Any]) -> tuple[Floats, Integers]:
    """The distinct values of sorted scores, and where each begins. All the missing ones are one value."""
    ordered = ordered.astype(float, copy=False)
    starts = run_starts(ordered[: np.searchsorted(ordered, np.nan) + 1])
    return ordered if len(starts) == len(ordered) else ordered[starts], starts
