"""How the population has moved: stability, concentration and migration between grades."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri, ndtr

from scorecal.core.arguments import as_counts, as_numbers, check_indexes, need_list, same_shape, share, vector
from scorecal.core.arrays import Floats
from scorecal.core.errors import ScorecalError
from scorecal.core.facts import Printout, percent
from scorecal.core.labels import label_key, label_text
from scorecal.core.score import MISSING, ScoreType
from scorecal.statistics.hypothesis import HypothesisTest, figure

SCORE_BINS = 10


@dataclass(frozen=True, repr=False)
class Psi(HypothesisTest):
    """The population stability index and its test.

    `critical` and `p_value` treat both samples as random, and `p_value_fixed_reference` only the current
    one. `empty_bins` gives the positions of bins that are empty in just one sample; when there are any,
    half a count was added to every bin in use. The counts are as given, before that. `labels` names the
    bins where they were made from scores.
    """

    value: float
    critical: float
    p_value: float
    p_value_fixed_reference: float
    empty_bins: tuple[int, ...]
    reference_counts: tuple[float, ...]
    current_counts: tuple[float, ...]
    labels: tuple[str, ...] = ()

    name = "Population stability index"
    hypothesis = "both samples come from one population"
    alternative = "the population has moved"

    @property
    def statistic(self) -> float:
        return self.value

    def table(self) -> pd.DataFrame:
        """Each sample's share in each bin.

        Returns:
            The columns `bin`, `reference` and `current`. Bins without labels are numbered from 0.

        Examples:
            >>> import scorecal as sc
            >>> sc.psi([500, 500], [600, 400]).table()["current"].tolist()
            [0.6, 0.4]
        """
        counts = pd.DataFrame({"reference": self.reference_counts, "current": self.current_counts})
        return (counts / counts.sum()).set_axis(list(self.labels) or counts.index).reset_index(names="bin")

    def _printout(self) -> Printout:
        shares = self.table().set_index("bin")
        empty = ", ".join(str(shares.index[at]) for at in self.empty_bins)
        shown = self._shown(
            f"PSI = {figure(self.value)}, against a critical value of {figure(self.critical)}",
            self.p_value,
            empty_in_one_sample=empty and f"{empty}; half a count was added to every bin",
        )
        return replace(shown, table=shares[shares.any(axis=1)].map(percent).reset_index())


@dataclass(frozen=True, repr=False)
class Concentration(HypothesisTest):
    """Coefficient of variation and Herfindahl index. A small `p_value` says that concentration has risen."""

    cv: float
    hi: float
    cv_initial: float
    hi_initial: float
    p_value: float

    name = "Concentration in grades"
    hypothesis = "obligors are no more concentrated than in the initial sample"
    alternative = "concentration has risen"

    @property
    def statistic(self) -> float:
        return self.cv

    def _printout(self) -> Printout:
        cv, hi = f"coefficient of variation = {figure(self.cv)}", figure(self.hi)
        if not math.isnan(self.cv_initial):
            cv, hi = (
                f"{cv}, initially {figure(self.cv_initial)}",
                f"{hi}, initially {figure(self.hi_initial)}",
            )
        return self._shown(cv, self.p_value, Herfindahl_index=hi)


@dataclass(frozen=True, eq=False, repr=False)
class Migration(HypothesisTest):
    """Matrix weighted bandwidths of downgrades (upper) and upgrades (lower), and a test for each cell.

    A small `p_value` says that a move is more common than the one a grade shorter. The diagonal is NaN.
    """

    mwb_upper: float
    mwb_lower: float
    z: Floats
    p_value: Floats

    name = "Migration between grades"
    hypothesis = "a move is no more common than the one a grade shorter"
    alternative = "the longer move is more common"

    @property
    def statistic(self) -> Floats:
        return self.z

    def _printout(self) -> Printout:
        i, j = np.unravel_index(np.nan_to_num(self.z, nan=np.inf).argmin(), self.z.shape)
        statistic, tests = f"z = {figure(self.z[i, j])}", np.count_nonzero(~np.isnan(self.z))
        if tests:
            statistic += (
                f" from grade {i + 1} to grade {j + 1}, the lowest of {tests} moves, each tested on its own"
            )
        bandwidths = f"{figure(self.mwb_upper)} for downgrades, {figure(self.mwb_lower)} for upgrades"
        return self._shown(statistic, self.p_value[i, j], matrix_weighted_bandwidth=bandwidths)


def psi(
    reference_counts: ArrayLike,
    current_counts: ArrayLike,
    *,
    alpha: float = 0.05,
    sizes: tuple[float, float] | None = None,
) -> Psi:
    """The population stability index: Σ (a − e)·ln(a/e), over the bins' current shares a and reference shares e.

    With no change it is about (1/n + 1/m)·χ²(bins − 1) for samples of n and m (Yurdakul and Naranjo 2020).
    Bins that are empty in both are dropped. If a bin is empty in just one, half a count is added to every
    bin; with `sizes` that is half an effective count, so the unit of the weights changes nothing.

    Args:
        reference_counts: The reference sample's count in each bin.
        current_counts: The current sample's count in the same bins.
        alpha: The significance level of the critical value.
        sizes: The effective sizes of the reference and current samples. By default they are the totals.

    Returns:
        The `value`, its `critical` value and `p_value`, and the positions of any `empty_bins`.

    Raises:
        ScorecalError: A count is negative, shares come without `sizes`, the lists differ in length, or `alpha` is not
            between 0 and 1.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.psi([500, 500], [600, 400]).value, 4)
        0.0405
    """
    reference, current = _two_lists(reference_counts=reference_counts, current_counts=current_counts)
    alpha = share(alpha, "alpha")
    counts = np.stack([reference, current])
    totals = counts.sum(axis=1)
    if (
        sizes is None
        and (counts % 1).any()
        and (np.isclose(totals, 1, 0.01).any() or np.allclose(totals, 100, 0.002))
    ):
        raise ScorecalError(
            "These are shares, but the index's tests and its empty bins need counts. Give each bin's number of "
            "accounts, or add the two samples' sizes:  sizes=(5000, 4000)."
        )
    effective = totals if sizes is None else as_counts(sizes, "sizes")
    if effective.shape != (2,):
        raise ScorecalError(f"sizes is {sizes}. Give two numbers: the reference's size and the current one.")
    empty = tuple(np.flatnonzero((reference == 0) != (current == 0)).tolist())
    result = Psi(math.nan, math.nan, math.nan, math.nan, empty, *(tuple(row) for row in counts.tolist()))
    if not (totals.all() and effective.all()):
        return result

    used = counts[:, counts.any(axis=0)] * (effective / totals)[:, None] + (0.5 if empty else 0.0)
    e, a = used / used.sum(axis=1, keepdims=True)
    value = float((a - e) @ np.log(a / e))
    df = len(a) - 1
    spread = float((1 / effective).sum())
    if not df:
        return replace(result, value=value)
    return replace(
        result,
        value=value,
        critical=spread * float(chdtri(df, alpha)),
        p_value=float(chdtrc(df, value / spread)),
        p_value_fixed_reference=float(chdtrc(df, value * effective[1])),
    )


def score_psi(
    reference_scores: ArrayLike,
    current_scores: ArrayLike,
    *,
    edges: ArrayLike | None = None,
    grades: ArrayLike | None = None,
    special: Iterable[float] = (),
    reference_weight: ArrayLike | None = None,
    current_weight: ArrayLike | None = None,
    alpha: float = 0.05,
    sizes: tuple[float, float] | None = None,
) -> Psi:
    """`psi` of two samples of scores, or of grades.

    A bin includes its lower edge, and the outer bins are open, so no score is dropped. A bin for each special
    code follows, in ascending order, and then one for missing scores. Grades have a bin each.

    Args:
        reference_scores: The scores of the reference sample.
        current_scores: The scores of the current sample.
        edges: The inner edges of the bins. By default they are the reference's deciles.
        grades: Every grade, best first. Without it, labels that are mostly not numbers are taken as grades, in
            alphabetical order.
        special: Numbers that are codes and not scores.
        reference_weight: Sampling weights of the reference sample.
        current_weight: Sampling weights of the current sample.
        alpha: The significance level of the critical value.
        sizes: The effective sizes of the two samples, by default (Σw)² / Σw². Where the weights are
            counts, give their totals.

    Returns:
        The result of `psi`, with the `labels` and counts of the bins.

    Raises:
        ScorecalError: A score is not a number or one of the `grades`, a weight is negative, or the edges do
            not rise.

    Examples:
        >>> import scorecal as sc
        >>> sc.score_psi([500, 550, 650], [520, 640, 660], edges=[600]).current_counts
        (1.0, 2.0, 0.0)
        >>> sc.score_psi(["A", "B", "B"], ["A", "A", "C"]).labels
        ('A', 'B', 'C', 'missing')
    """
    check_indexes(reference_scores=reference_scores, reference_weight=reference_weight)
    check_indexes(current_scores=current_scores, current_weight=current_weight)
    graded = ScoreType.of(grades=_grades_in(reference_scores, current_scores) if grades is None else grades)
    if graded.grades:
        if edges is not None or list(special):
            raise ScorecalError(
                "Grades have a bin each. Leave out edges and special, and list any code as a grade."
            )
        reference_scores = graded.encode(reference_scores, "reference_scores")
        current_scores = graded.encode(current_scores, "current_scores")
        edges = np.arange(2, len(graded.grades) + 1)
    codes = np.unique(as_numbers(list(special), "special"))
    codes = codes[~np.isnan(codes)]
    reference = _sample(reference_scores, reference_weight, "reference")
    current = _sample(current_scores, current_weight, "current")
    inner = _edges(*reference, codes) if edges is None else as_numbers(edges, "edges")
    if inner.ndim != 1 or not np.isfinite(inner).all() or (np.diff(inner) <= 0).any():
        raise ScorecalError(f"edges is {inner}. Give the inner edges alone: finite, and in rising order.")
    result = psi(
        _bin_counts(*reference, inner, codes),
        _bin_counts(*current, inner, codes),
        alpha=alpha,
        sizes=(_effective_size(reference[1]), _effective_size(current[1])) if sizes is None else sizes,
    )
    ends = [f"{edge:.12g}" for edge in (-math.inf, *inner, math.inf)]
    ranges = (f"[{ends[i]}, {ends[i + 1]})" for i in range(len(inner) + 1))
    return replace(result, labels=(*(graded.grades or ranges), *(f"{code:.12g}" for code in codes), MISSING))


def _grades_in(*samples: ArrayLike) -> list[str]:
    """The samples' distinct labels, or none if most are numbers: a stray word does not make grades of scores."""
    texts = [array for sample in samples if (array := vector(sample, "scores")).dtype.kind in "OUST"]
    cells = pd.Series([cell for array in texts for cell in pd.unique(array)], dtype=object).dropna()
    if pd.to_numeric(cells, errors="coerce").notna().mean() >= 0.5:
        return []
    return sorted({label_key(cell): label_text(cell) for cell in cells[::-1] if label_key(cell)}.values())


def concentration(counts: ArrayLike, initial: ArrayLike | None = None) -> Concentration:
    """How far obligors crowd into a few of the K grades, empty grades included (ECB instructions 2019).

        CV = √(K·Σ(share − 1/K)²)        HI = 1 + ln((CV² + 1)/K) / ln K
        p = 1 − Φ(√(K − 1)·(CV − CV_initial) / √(CV²·(0.5 + CV²)))

    The test has almost no power, so read HI beside it.

    Args:
        counts: The number of obligors in each grade.
        initial: The same at development, or at the initial validation.

    Returns:
        `cv` and `hi`. With `initial`, also its own, and a `p_value` that is small when concentration has risen.

    Raises:
        ScorecalError: A count is negative, or the lists differ in length.

    Examples:
        >>> import scorecal as sc
        >>> sc.concentration([300, 100]).cv
        0.5
    """
    # Without an initial sample, a count of nought in each grade makes its figures NaN.
    now, then = _two_lists(counts=counts, initial=0 if initial is None else initial)
    (cv, hi), (cv_initial, hi_initial) = _crowding(now), _crowding(then)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.sqrt(len(now) - 1) * (cv - cv_initial) / np.sqrt(cv**2 * (0.5 + cv**2))
    return Concentration(cv, hi, cv_initial, hi_initial, float(ndtr(-z)))


def migration(counts: ArrayLike, exits: ArrayLike | None = None) -> Migration:
    """The ECB's (2019) statistics of moves between K grades.

        upper bandwidth = Σ_{j>i} |i − j|·N_ij / Σ_{j>i} max(|i − K|, |i − 1|)·N_ij
        z = (y − x) / √([x(1 − x) + y(1 − y) + 2xy] / N_i)        p = Φ(z)

    x is a cell's share of its row and y that of its neighbour one step nearer the diagonal.

    Args:
        counts: `counts[i][j]` obligors moved from grade i to grade j, best grade first.
        exits: Those who defaulted or left: a number, or a row of numbers, for each starting grade. They
            count towards N_i.

    Returns:
        The bandwidths `mwb_upper` (downgrades) and `mwb_lower` (upgrades), and `z` and `p_value` by cell.

    Raises:
        ScorecalError: `counts` is not square, a count is negative, or `exits` has another number of grades.

    Examples:
        >>> import scorecal as sc
        >>> sc.migration([[80, 20, 0], [5, 90, 5], [0, 10, 90]]).mwb_upper == 25 / 45
        True
    """
    check_indexes(counts=counts, exits=exits)
    if (
        isinstance(counts, pd.DataFrame)
        and set(counts.index) & set(counts.columns)
        and not counts.index.equals(counts.columns)
    ):
        raise ScorecalError(
            "The rows and columns of counts name different grades. Give both every grade, in order."
        )
    moves = as_counts(counts, "counts")
    if moves.ndim != 2 or moves.shape[0] != moves.shape[1] or not moves.size:
        raise ScorecalError(f"counts has shape {moves.shape}. Give a row and a column for every grade.")
    grades = len(moves)
    left = np.zeros(grades) if exits is None else as_counts(exits, "exits")
    if left.ndim not in (1, 2) or len(left) != grades:
        raise ScorecalError(f"exits has shape {left.shape}. Give a row for each of the {grades} grades.")
    started = (moves.sum(axis=1) + left.reshape(grades, -1).sum(axis=1))[:, None]
    i, j = np.indices(moves.shape)
    travelled, furthest = np.abs(i - j) * moves, np.maximum(i, grades - 1 - i) * moves
    with np.errstate(divide="ignore", invalid="ignore"):
        upper, lower = (float(travelled[side].sum() / furthest[side].sum()) for side in (j > i, j < i))
        x = moves / started
        y = x[i, j + np.sign(i - j)]
        variance = (x * (1 - x) + y * (1 - y) + 2 * x * y) / started
        z = np.where((i != j) & (variance > 0), (y - x) / np.sqrt(variance), np.nan)
    return Migration(upper, lower, z, ndtr(z))


def _two_lists(**counts: ArrayLike) -> list[Floats]:
    check_indexes(**counts)
    arrays = same_shape(**{name: as_counts(values, name) for name, values in counts.items()})
    need_list(arrays[0], next(iter(counts)))
    return arrays


def _crowding(counts: Floats) -> tuple[float, float]:
    grades = len(counts)
    if grades < 2 or not counts.any():
        return math.nan, math.nan
    cv = float(counts.std() / counts.mean())
    return cv, math.log1p(cv**2) / math.log(grades)


def _sample(scores: ArrayLike, weight: ArrayLike | None, name: str) -> tuple[Floats, Floats]:
    values = as_numbers(scores, f"{name}_scores")
    need_list(values, f"{name}_scores")
    weights = as_counts(1 if weight is None else weight, f"{name}_weight")
    return values, same_shape(**{f"{name}_scores": values, f"{name}_weight": weights})[1]


def _edges(scores: Floats, weights: Floats, codes: Floats) -> Floats:
    ordinary = np.isfinite(scores) & ~np.isin(scores, codes) & (weights > 0)
    values, position = np.unique(scores[ordinary], return_inverse=True)
    return even_edges(values, np.bincount(position, weights[ordinary]).astype(float))


def even_edges(values: Floats, weights: Floats) -> Floats:
    """Of sorted distinct scores, those that come nearest to cutting the weight into equal bins."""
    if len(values) < 2:  # A constant score gets a bin of its own, so that a move away from it shows.
        return np.append(values, np.nextafter(values, np.inf))
    running = np.cumsum(weights)
    below = running[:-1] / running[-1]
    # Rounded, so that the unit of the weights cannot tip a tie between two cuts.
    cuts = [np.abs(below - k / SCORE_BINS).round(12).argmin() for k in range(1, SCORE_BINS)]
    return values[np.unique(cuts) + 1]


def _bin_counts(scores: Floats, weights: Floats, edges: Floats, codes: Floats) -> Floats:
    bins = np.searchsorted(edges, scores, side="right")
    coded = np.isin(scores, codes)
    bins[coded] = len(edges) + 1 + np.searchsorted(codes, scores[coded])
    missing = len(edges) + 1 + len(codes)
    bins[np.isnan(scores)] = missing
    return np.bincount(bins, weights, minlength=missing + 1).astype(np.float64)


def _effective_size(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0
