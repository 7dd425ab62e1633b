"""Outcomes by month and by year, which an approved calibration remembers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import ndtr

from scorecal.core.arrays import Floats
from scorecal.core.wording import Phrase, phrase
from scorecal.data.cells import Cells
from scorecal.data.cohorts import is_stray, spans_of
from scorecal.data.portfolio import Unscored
from scorecal.data.strata import month_from_text, month_text
from scorecal.results.level import Year
from scorecal.results.rates import Months
from scorecal.statistics.long_run import long_run_margin, window_overlap

# A year too small to count as one is a stray only if it also expects fewer defaults than this.
_FEWEST_EXPECTED = 5
# Stricter than a decision, so that a fresh sample of the same months is rarely taken for a restatement.
_RESTATED_LEVEL = 0.001


def monthly(cells: Sequence[Cells], unscored: Sequence[Unscored] = ()) -> Months:
    """The mature rows of some cards together, with any of theirs that have no scores."""
    strata = cells[0].strata
    rows = np.sum([*(part.by_stratum() for part in cells), *(part.count for part in unscored)], axis=0)
    weight = np.sum(
        [*(part.by_stratum("weight") for part in cells), *(part.weight for part in unscored)], axis=0
    )
    used = strata.used & strata.dated & (rows > 0)
    if not used.any():
        return {}
    weight = weight * (rows[used].sum() / weight[used].sum())
    months, position = np.unique(strata.month[used], return_inverse=True)
    sums = [
        np.bincount(position, part[used]) for part in (rows, rows * strata.bad, weight, weight * strata.bad)
    ]
    return dict(zip(map(month_text, months.tolist()), np.transpose(sums).tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Years:
    """Calendar years, the overlap of their outcome windows, and the years too thin to count as one."""

    rows: list[Year]
    overlap: Floats | None = None
    strays: tuple[int, ...] = ()

    @property
    def rates(self) -> Floats:
        return np.array([year.default_rate for year in self.rows])

    @property
    def shares(self) -> Floats:
        return np.array([year.share for year in self.rows])

    @property
    def mean(self) -> float:
        """The long-run average, in which a part year counts by its months."""
        return float(np.average(self.rates, weights=self.shares))

    def margin(self, confidence: float) -> float:
        """A one-sided bound for that average, as a share above it. A part year scatters more, and counts for less."""
        rates = self.mean + (self.rates - self.mean) * np.sqrt(self.shares)
        return long_run_margin(rates, confidence, self.overlap) / self.mean


def yearly(months: Months, horizon: int) -> Years:
    if not months:
        return Years([])
    month = np.array([month_from_text(text) for text in months])
    sums = np.array(list(months.values()))
    by_year = {year: month // 12 == year for year in np.unique(month // 12).tolist()}
    sizes = np.array([sums[own, 0].sum() for own in by_year.values()])
    is_thin = is_stray(sizes) & (sizes * sums[:, 1].sum() / sizes.sum() < _FEWEST_EXPECTED)
    strays, covered = tuple(compress(by_year, is_thin)), spans_of(month, sums[:, 0])
    rows, cohorts = [], []
    for year, own in by_year.items():
        if year not in strays:
            count, defaults, weight, bad = sums[own].sum(axis=0).tolist()
            share = min(float(covered[own].sum()) / 12, 1.0)
            rows.append(Year(year, bad / weight, int(own.sum()), round(count), round(defaults), share))
            cohorts.append((month[own], sums[own, 2]))
    return Years(rows, window_overlap(cohorts, horizon), strays)


def restatement(before: Months, now: Months, material: float) -> Phrase | None:
    """A finding, if the months that both have differ in their default rate materially and beyond chance."""
    common = [month for month in before if month in now]
    if not common:
        return None
    (_, old_defaults, old_weight, old_bad), (_, defaults, weight, bad) = (
        np.sum([months[month] for month in common], axis=0).tolist() for months in (before, now)
    )
    if not (old_bad and bad):
        return None
    old, new = old_bad / old_weight, bad / weight
    p_value = 2 * ndtr(-abs(math.log(new / old)) / math.sqrt(1 / old_defaults + 1 / defaults))
    is_restated = p_value < _RESTATED_LEVEL and abs(new / old - 1) > material
    return phrase("decision.restated", old=old, new=new) if is_restated else None
