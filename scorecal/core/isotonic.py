"""Isotonic regression. scipy has it too, but importing `scipy.optimize` would take an eighth of a small run."""

from typing import NamedTuple

import numpy as np

from scorecal.core.arrays import Floats, Integers


class Isotonic(NamedTuple):
    """The fitted values, and where each step begins, followed by where the last one ends."""

    x: Floats
    blocks: Integers


def isotonic_regression(values: Floats, *, weights: Floats, increasing: bool = True) -> Isotonic:
    """The monotone values nearest to these, by pooling adjacent violators (Ayer et al. 1955). Weights are positive."""
    sign = 1 if increasing else -1
    starts, means, weight = np.arange(len(values)), sign * values, weights
    # Violators may be pooled in any order, so all falling stretches go at once for as long as that gains much.
    while len(begins := np.flatnonzero(np.append(True, means[1:] > means[:-1]))) < 0.8 * len(means):
        total = np.add.reduceat(means * weight, begins)
        starts, weight = starts[begins], np.add.reduceat(weight, begins)
        means = total / weight
    steps: list[tuple[int, float, float]] = []
    for start, mean, size in zip(starts.tolist(), means.tolist(), weight.tolist(), strict=True):
        while steps and steps[-1][1] >= mean:
            start, mean_before, size_before = steps.pop()
            size += size_before
            mean += (mean_before - mean) * size_before / size
        steps.append((start, mean, size))
    blocks = np.array([*(start for start, _, _ in steps), len(values)])
    return Isotonic(np.repeat([sign * mean for _, mean, _ in steps], np.diff(blocks)), blocks)
