"""Checks on what the public functions take: columns with a value for each row, and counts by group."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.errors import ScorecalError
from scorecal.core.grouping import group_rows
from scorecal.core.labels import Labels, label_text
from scorecal.core.outcomes import BAD, UNKNOWN, ZERO_OR_ONE, OutcomeCoding
from scorecal.core.pooling import Pooling
from scorecal.core.table import ScoreTable

# Names the cell at a row for a message.
Place = Callable[[int], str]
_Arguments = ParamSpec("_Arguments")
_Bound = ParamSpec("_Bound")
_Result = TypeVar("_Result", covariant=True)


class SeriesLike(Protocol):
    """A pandas Series, for type checkers that have no stubs for pandas."""

    @property
    def iloc(self) -> Any: ...

    def __array__(self) -> NDArray[Any]: ...


def position_in(name: str) -> Place:
    return lambda row: f"{name}, position {row}"


def _array(values: Any) -> NDArray[Any]:
    """`np.asarray`, which on its own would fill masked cells, and the nulls of an Arrow dictionary, with values."""
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), dtype=object)
    if isinstance(values, pa.Table | pa.RecordBatch) and values.num_columns == 1:
        values = values.column(0)
    if isinstance(values, pa.Array | pa.ChunkedArray) and pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    return np.asarray(values)


def vector(values: Any, name: str) -> NDArray[Any]:
    """One value per row, without a copy where there need be none."""
    array = _array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim > 1:
        raise ScorecalError(
            f"{name} has shape {array.shape}, not one value per row. "
            "From predict_proba, pass the column of the default class: [:, 1]."
        )
    return np.atleast_1d(array)


def labels_of(values: Any, name: str) -> Labels:
    if isinstance(values, pd.Series | pd.Categorical) and isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        codes, found = categorical.codes.astype(np.intp), categorical.categories
    else:
        codes, found = pd.factorize(values if isinstance(values, pd.Series) else vector(values, name))
    return Labels(np.where(codes < 0, len(found), codes), [*map(label_text, found), ""])


def numbers(values: Any, name: str, advice: str = "") -> NDArray[Any]:
    """Integers, or float64 with NaN for a missing value."""
    array = vector(values, name)
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind in "mMc":
        raise ScorecalError(f"{name} holds {array.dtype} values, not numbers.")
    if array.dtype.kind in "OUST":
        cells = array.astype(object)
        cells[pd.isna(cells)] = np.nan
        cells[cells == ""] = np.nan
        try:
            array = cells.astype(float)
        except (TypeError, ValueError):
            row = int(np.argmax(pd.isna(pd.to_numeric(cells, errors="coerce")) & ~pd.isna(cells)))
            raise ScorecalError(f'{name}, position {row}: "{cells[row]}" is not a number.{advice}') from None
    array = array.astype(float, copy=False)
    refuse(
        np.isinf(array), array, position_in(name), "is not a finite number. Leave it empty if it is missing."
    )
    return array


def refuse(wrong: Mask, values: NDArray[Any], place: Place, complaint: str) -> None:
    """Stop at the first wrong row."""
    if wrong.any():
        row = int(wrong.argmax())
        value = "an empty cell" if np.isnan(values.flat[row]) else f"{values.flat[row]:.10g}"
        raise ScorecalError(f"{place(row)}: {value} {complaint}")


def check_weights(weight: Floats, place: Place) -> None:
    refuse(~(weight >= 0), weight, place, "is not a sampling weight. Give each row a weight of 0 or more.")


def check_counts(count: Floats, place: Place) -> None:
    advice = "is not a number of obligors. Use whole numbers from 0, or weight for sampling weights."
    refuse(~(count >= 0) | (count != np.floor(count)), count, place, advice)


def check_defaults(default: Floats, count: Floats, place: Place) -> None:
    advice = "is not a number of defaults. With count, give the defaults as whole numbers, not as rates."
    refuse((default < 0) | (default > np.floor(default)), default, place, advice)
    refuse(default > count, default, place, "defaults are more than the row's obligors. Are the two swapped?")


def share(value: Any, name: str, *, zero: bool = False) -> float:
    """A rate or level strictly between 0 and 1, or 0 too where `zero` allows it."""
    if not isinstance(value, int | float | np.number) or not (0 < float(value) < 1 or (zero and value == 0)):
        allowed = "be 0 or more, and below 1" if zero else "lie strictly between 0 and 1"
        raise ScorecalError(f"{name} is {value!r}, but must {allowed}. Write 3.5% as 0.035.")
    return float(value)


def probabilities(values: Any, name: str = "pds") -> Floats:
    return as_rates(numbers(values, name), name)


def check_paired(**columns: Any) -> None:
    """Columns are paired by position, so they need one length and, if they have any, one index."""
    given = {name: column for name, column in columns.items() if column is not None}
    lengths = {name: len(column) if hasattr(column, "__len__") else 1 for name, column in given.items()}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ScorecalError(f"The columns differ in length: {found}.")
    check_indexes(**given)


def check_indexes(**columns: Any) -> None:
    indexed = [
        (name, column.index)
        for name, column in columns.items()
        if isinstance(column, pd.Series | pd.DataFrame)
    ]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise ScorecalError(
                f"{indexed[0][0]} and {name} have different indexes, so their rows may not belong together. "
                "Align them first or, if they are in the same order, pass .to_numpy()."
            )


def per_row(values: Any, name: str, pds: Any, missing: float = np.nan) -> Floats:
    """One number for all the PDs, or one for each. An empty cell is refused unless `missing` stands in."""
    if np.ndim(values):
        check_paired(pds=pds, **{name: values})
    array = np.nan_to_num(numbers(values, name).astype(float), nan=missing)
    refuse(np.isnan(array), array, position_in(name), "is not a number. Fill it in.")
    return array


class TakesWeight(Protocol[_Arguments, _Result]):
    """A function or method whose `weight` may also be given as `sample_weight`."""

    @overload
    def __call__(self, *args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result: ...
    @overload
    def __call__(self, *args: Any, sample_weight: ArrayLike | None, **keywords: Any) -> _Result: ...

    def __get__(
        self: "TakesWeight[Concatenate[Any, _Bound], _Result]", instance: object, owner: type, /
    ) -> "TakesWeight[_Bound, _Result]": ...


def takes_weight(function: Callable[_Arguments, _Result]) -> TakesWeight[_Arguments, _Result]:
    """Let a public function take its `weight` under scikit-learn's name too."""

    @wraps(function)
    def renamed(*args: Any, sample_weight: ArrayLike | None = None, **keywords: Any) -> _Result:
        if sample_weight is not None:
            if keywords.get("weight") is not None:
                raise ScorecalError(
                    "weight and sample_weight are two names for the same thing. Give only one."
                )
            keywords["weight"] = sample_weight
        return function(*args, **keywords)

    return cast("TakesWeight[_Arguments, _Result]", renamed)


def weights_of(weight: Any) -> Floats | None:
    if weight is None:
        return None
    checked = numbers(weight, "weight").astype(float, copy=False)
    check_weights(checked, position_in("weight"))
    if not checked.any():
        raise ScorecalError("Every weight is 0, so no row counts.")
    return checked


def _flags(default: Any, coding: OutcomeCoding) -> tuple[Mask, Mask | None]:
    """Which rows defaulted and, if some have none, which have an outcome."""
    array = vector(default, "default")
    if not coding.declared and array.dtype.kind in "biuf":
        bad = array if array.dtype.kind == "b" else array == 1
        if np.count_nonzero(bad) == np.count_nonzero(array):
            return bad, None
    labels = labels_of(array, "default")
    coding.check(labels.counts(), "default")
    meaning = coding.read(labels)
    return meaning == BAD, meaning != UNKNOWN


def _repeated(ids: Any) -> Integers | None:
    codes, found = pd.factorize(vector(ids, "id"))
    unnamed = codes < 0
    codes[unnamed] = len(found) + np.arange(unnamed.sum())
    return codes if len(found) + unnamed.sum() < len(codes) else None


def table_of(
    score: NDArray[Any],
    default: Any,
    *,
    weight: Any = None,
    count: Any = None,
    id: Any = None,
    coding: OutcomeCoding = ZERO_OR_ONE,
    pooling: Pooling | None = None,
) -> tuple[ScoreTable, int]:
    """The table of the rows that have an outcome, and the number of rows that have none."""
    outcome: NDArray[Any]
    known: Mask | None
    if count is None:
        outcome, known = _flags(default, coding)
    else:
        if coding.declared:
            raise ScorecalError(
                "With count, default is the number of defaults, so default_value does not apply."
            )
        count = numbers(count, "count").astype(float, copy=False)
        check_counts(count, position_in("count"))
        outcome = numbers(default, "default").astype(float, copy=False)
        check_defaults(outcome, count, position_in("default"))
        known = ~np.isnan(outcome)
    columns: list[Any] = [score, outcome, weights_of(weight), count, None if id is None else _repeated(id)]
    left_out = 0
    if known is not None and not known.all():
        left_out = int((~known).sum() if count is None else count[~known].sum())
        columns = [None if column is None else column[known] for column in columns]
    single = columns[3] is None and columns[4] is None
    table = (pooling.table(*columns[:3]) if pooling and single else None) or group_rows(*columns)
    if not len(table):
        raise ScorecalError("There are no rows with an outcome.")
    return table, left_out


def shaped_like(result: NDArray[Any], given: Any, name: str | None = None) -> Any:
    """A Series for a Series, a number for a number, else the array."""
    if isinstance(given, pd.Series):
        return pd.Series(result, index=given.index, name=name)
    return result[0] if given is None or np.isscalar(given) else result


def as_numbers(values: ArrayLike, name: str) -> Floats:
    """The values as float64, in their own shape."""
    try:
        array = _array(values)
        return (np.where(pd.isna(array), np.nan, array) if array.dtype == object else array).astype(
            np.float64, copy=False
        )
    except (TypeError, ValueError) as error:
        raise ScorecalError(f"{name} must hold only numbers ({error}). Mend or remove that value.") from error


def as_counts(values: ArrayLike, name: str) -> Floats:
    """Finite numbers of 0 or more. Fractions pass, because effective counts are not whole."""
    counts = as_numbers(values, name)
    wrong = ~np.isfinite(counts) | (counts < 0)
    refuse(wrong, counts, position_in(name), "is not a count. Give finite counts of 0 or more.")
    return counts


def as_rates(values: ArrayLike, name: str) -> Floats:
    """Numbers within [0, 1]."""
    rates = as_numbers(values, name)
    if rates.size and not (rates.min() >= 0 and rates.max() <= 1):
        advice = "is not a PD from 0 to 1. Write 3.5% as 0.035."
        refuse(~((rates >= 0) & (rates <= 1)), rates, position_in(name), advice)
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
    advice = "is more than its obligors, which must include the defaults."
    refuse(d > n * (1 + 1e-12), d, position_in("defaults"), advice)
    return [n, np.minimum(d, n), *rest]


def need_list(values: Floats, name: str) -> None:
    """Refuse anything but a flat list with something in it."""
    if values.ndim != 1 or not values.size:
        raise ScorecalError(f"{name} has shape {values.shape}. Give a flat list of one value or more.")
