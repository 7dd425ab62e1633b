"""Checks for arguments that are counts or rates, shared by the back-tests and the few-default methods."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorecal.arrays import Floats
from scorecal.errors import ScorecalError
from scorecal.inputs import check_indexes


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """The values as float64, in their own shape."""
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ScorecalError(f"{name} must hold only numbers ({error}). Mend or remove that value.") from error


def as_counts(values: ArrayLike, name: str) -> Floats:
    """Finite numbers of 0 or more. Fractions pass, because effective counts are not whole."""
    counts = as_numbers(values, name)
    _refuse(~np.isfinite(counts) | (counts < 0), counts, name, "Give finite counts of 0 or more.")
    return counts


def as_rates(values: ArrayLike, name: str) -> Floats:
    """Numbers within [0, 1]."""
    rates = as_numbers(values, name)
    _refuse(~((rates >= 0) & (rates <= 1)), rates, name, "Give fractions from 0 to 1: 2% is 0.02.")
    return rates


def same_shape(**arrays: Floats) -> list[Floats]:
    """The arrays in one shape. A single number stands for every group; a short list never does."""
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    if len(set(shapes.values())) > 1:
        found = ", ".join(f"{name} has {' by '.join(map(str, shape))}" for name, shape in shapes.items())
        raise ScorecalError(f"The numbers of values differ: {found}. Give one value for each group.")
    return list(np.broadcast_arrays(*arrays.values()))


def as_groups(obligors: ArrayLike, defaults: ArrayLike, **rates: ArrayLike) -> list[Floats]:
    """Obligors, defaults among them and any named rates, checked and in one shape."""
    check_indexes(obligors=obligors, defaults=defaults, **rates)
    n, d, *rest = same_shape(
        obligors=as_counts(obligors, "obligors"),
        defaults=as_counts(defaults, "defaults"),
        **{name: as_rates(values, name) for name, values in rates.items()},
    )
    # Two sums of the same weights can differ in the last place.
    too_many = d > n * (1 + 1e-12)
    _refuse(too_many, d, "defaults", "That is more than its obligors, which must include the defaults.")
    return [n, np.minimum(d, n), *rest]


def need_list(values: Floats, name: str) -> None:
    """Refuse anything but a flat list with something in it."""
    if values.ndim != 1 or not values.size:
        raise ScorecalError(f"{name} has shape {values.shape}. Give a flat list of one value or more.")


def _refuse(wrong: NDArray[Any], values: Floats, name: str, advice: str) -> None:
    if wrong.any():
        first = int(np.argmax(wrong))
        where = f" at position {first}" if values.ndim else ""
        raise ScorecalError(f"{name} holds {values.flat[first]:g}{where}. {advice}")
