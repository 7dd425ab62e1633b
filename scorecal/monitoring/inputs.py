"""A card's inputs: the latest month on the reference's bins, and what each says of default beyond the PDs."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

from scorecal.config.policy import Policy
from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.data.inputs import FEWEST_ROWS, InputBins
from scorecal.results.lights import Light
from scorecal.results.monitoring import Against, InputBin, InputResult
from scorecal.review.lights import LightPolicy
from scorecal.statistics.backtest import Groups
from scorecal.statistics.gains import MARGINAL_INFORMATION, information_of
from scorecal.statistics.stability import psi


def groups_of_strata(latest: Mask, tested: Mask, bad: Mask) -> Integers:
    """Each stratum's group. The latest month may be under test too, so a group is a pair of the two."""
    return np.where(latest | tested, 3 * latest + tested * (1 + bad), -1)


def input_results(
    bins: Mapping[str, InputBins],
    against: Mapping[str, Against],
    sums: Mapping[str, Floats],
    latest_size: float,
    tested_size: float,
    policy: Policy,
) -> list[InputResult]:
    """The inputs, those that have moved most first. The sizes are the effective rows of the two samples."""
    light_policy, found, tests = LightPolicy(policy), [], []
    for name, own in bins.items():
        # By figure, whether in the latest month, outcome (not tested, good or bad), and bin.
        by_group = np.pad(sums[name], ((0, 0), (0, 6 - sums[name].shape[1]), (0, 0))).reshape(6, 2, 3, -1)
        latest, tested = by_group[1:, 1].sum(axis=1), by_group[:, :, 1:].sum(axis=1)
        stable = psi(
            own.shares, latest[1], alpha=policy.amber_level / len(bins), sizes=(own.size, latest_size)
        )
        mean, move, mean_p = _mean(own, latest, latest_size)
        rows = [
            InputBin(*named, then, now if latest[0].sum() >= FEWEST_ROWS else None)
            for named, then, now in zip(
                _names(own), own.shares, (latest[1] / latest[1].sum()).tolist(), strict=True
            )
        ]
        rows, value, p_value = _with_outcomes(rows, tested, tested_size)
        rows = [row for row in rows if row.reference or row.current or row.rows]
        before = np.nan if own.mean is None else own.mean
        light = Light("grey", "too_few")
        found.append(
            InputResult(
                name, against[name], stable.value, before, mean, move, light, value, p_value, False, rows
            )
        )
        # A number has two tests, of its bins and of its mean. Equal bins are no sign of change.
        either = np.fmin(np.nan_to_num(stable.p_value, nan=1), mean_p) * (1 if np.isnan(mean_p) else 2)
        tests.append((stable.critical, min(either, 1), p_value))
    critical, p_values, informative = np.reshape(tests, (-1, 3)).T
    p_values, informative = light_policy.adjusted(p_values), light_policy.adjusted(informative)
    found = [
        replace(
            one,
            light=light_policy.stability(
                one.psi, critical[at], p_values[at], moved=abs(one.move) > policy.material_move
            ),
            information_p=informative[at],
            says_more=bool(one.information > MARGINAL_INFORMATION and informative[at] < policy.amber_level),
        )
        for at, one in enumerate(found)
    ]
    return sorted(found, key=lambda one: (not one.light.alarming, -one.psi))


def _names(bins: InputBins) -> list[tuple[float | None, float | None, str | None, str | None]]:
    ranges = [] if bins.edges is None else pairwise([None, *bins.edges, None])
    return [
        *((low, high, None, None) for low, high in ranges),
        *((None, None, category, None) for category in bins.categories),
        *((None, None, None, group) for group in ("other", "missing")),
    ]


def _mean(bins: InputBins, latest: Floats, size: float) -> tuple[float, float, float]:
    """The latest mean, its move in standard deviations, and the p-value of that move.

    The test takes the larger of the two variances, so that one outlier cannot prove a move.
    """
    rows, weight, _, total, squares = latest[:, :-2].sum(axis=1).tolist()
    if bins.edges is None or rows < FEWEST_ROWS:
        return np.nan, np.nan, np.nan
    mean = total / weight
    if bins.mean is None or not bins.deviation:
        return mean, np.nan, np.nan
    sizes = bins.size * sum(bins.shares[:-2]), size * weight / latest[1].sum()
    variance = max(bins.deviation**2, squares / weight - mean**2) * (1 / sizes[0] + 1 / sizes[1])
    return mean, (mean - bins.mean) / bins.deviation, float(2 * ndtr(-abs(mean - bins.mean) / variance**0.5))


def _with_outcomes(bins: list[InputBin], tested: Floats, size: float) -> tuple[list[InputBin], float, float]:
    """The bins with their observed and expected defaults, and the marginal information with its p-value.

    Bins of a few accounts are hidden, with the next smallest until the hidden ones together could not be worked out.
    """
    (accounts, rows, weight, expected), defaults, bad = tested[:4].sum(axis=1), tested[1, 1], tested[2, 1]
    order = np.argsort(accounts, kind="stable")[np.count_nonzero(rows == 0) :]
    hidden = np.count_nonzero(accounts[order] < FEWEST_ROWS)
    if hidden and accounts[order[:hidden]].sum() < FEWEST_ROWS:
        hidden += 1
    if not len(shown := np.sort(order[hidden:])):
        return bins, np.nan, np.nan
    rates, pds, sizes = (
        bad[shown] / weight[shown],
        expected[shown] / weight[shown],
        weight[shown] * size / weight.sum(),
    )
    found = information_of(
        Groups(rows[shown], defaults[shown], weight[shown], sizes, pds, rates), shown.tolist()
    )
    figures = {
        at: replace(bins[at], rows=round(rows[at]), defaults=round(defaults[at]), default_rate=rate, pd=pd)
        for at, rate, pd in zip(shown.tolist(), rates.tolist(), pds.tolist(), strict=True)
    }
    return [figures.get(at, one) for at, one in enumerate(bins)], found.value, found.p_value
