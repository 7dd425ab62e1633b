"""A long-run level against the years: each grade's mean yearly default rate, and how PDs move with the cycle."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from scorecal.core.arrays import run_starts
from scorecal.core.errors import UnsuitableError
from scorecal.core.wording import phrase
from scorecal.results.level import Cycle, CycleGrade, CycleYear
from scorecal.results.lights import Light
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.lights import overall
from scorecal.review.measures import is_padded
from scorecal.review.months import monthly, yearly
from scorecal.statistics.backtest import Groups, groups_of
from scorecal.statistics.cycle import asset_correlation

_FEWEST_YEARS = 3
RECENT_YEARS = 5


def _cycle(review: CardReview) -> Cycle | None:
    """The card's PDs and default rates by year, for a long-run level, on all mature rows."""
    if review.levelled.level.basis != "long_run":
        return None
    cells = review.card.cohorts.cells
    scale = review.config.scale.master
    history = review.levelled.level.history.years
    own = yearly(monthly([cells]), review.card.cohorts.horizon).rows
    tables = [review.everything.table(cells.strata.dated & (cells.strata.month // 12 == y.year)) for y in own]
    years = [
        CycleYear(y.year, table.rate, table.mean(table.score)) for y, table in zip(own, tables, strict=True)
    ]
    # By year and grade: effective obligors, default rate, mean PD, rows and defaults.
    sums = np.zeros((5, len(own), len(scale)))
    for at, table in enumerate(tables):
        position = scale.positions(table.score)
        found = groups_of(table, starts := run_starts(position))
        sums[:, at, position[starts]] = found.size, found.rate, found.pds, found.rows, found.defaults
    rates, pds, shares = (
        np.array([[y.default_rate, y.mean_pd, o.share] for y, o in zip(years, own, strict=True)])
        .reshape(-1, 3)
        .T
    )
    sensitivity = correlation = np.nan
    if len(own) >= _FEWEST_YEARS and np.ptp(rates) > 0:
        sensitivity = float(np.polyfit(rates, pds, 1, w=np.sqrt(shares))[0])
    if shares.sum() >= RECENT_YEARS:
        whole = Groups.join([groups_of(table) for table in tables])
        with suppress(UnsuitableError):
            correlation = asset_correlation(whole.size[whole.size > 1], whole.events[whole.size > 1])
    last = slice(-RECENT_YEARS, None)
    return Cycle(
        years=years,
        whole_mean=history.mean,
        recent_mean=float(np.average(history.rates[last], weights=history.shares[last])),
        recent_years=len(history.rows[last]),
        sensitivity=sensitivity,
        asset_correlation=correlation,
        grades=_grades(review, sums, shares) if len(own) >= _FEWEST_YEARS else [],
    )


def _grades(review: CardReview, sums: np.ndarray, shares: np.ndarray) -> list[CycleGrade]:
    """A t-test across years of each grade's default rate less its PD, never finer than sampling allows."""
    policy, figures, p_values = review.config.policy, [], []
    for name, (size, rate, pd, rows, defaults) in zip(
        review.config.scale.master.names, sums.transpose(2, 0, 1), strict=True
    ):
        if not (held := size > 0).any():
            continue
        weight = shares[held] / shares[held].sum()
        gap = (rate - pd)[held]
        years = int(held.sum())
        sampling = weight**2 @ (pd * (1 - pd) / np.where(held, size, 1))[held]
        between = weight @ (gap - weight @ gap) ** 2 / max(years - 1, 1)
        error, expected = float(np.sqrt(max(sampling, between))), float(size @ pd)
        tested = years >= _FEWEST_YEARS and expected >= policy.least_expected_in_group
        p_values.append(2 * stdtr(years - 1, -abs(weight @ gap) / error) if tested else np.nan)
        figures.append(
            (
                name,
                years,
                round(rows.sum()),
                round(defaults.sum()),
                float(weight @ pd[held]),
                float(weight @ rate[held]),
            )
        )
    # These rows are the ones that set the level, so the test can raise an alarm but never give a pass.
    light_policy = replace(review.light_policy, fitted=True, prudent=is_padded(review.tested))
    grades = []
    for row, alone, adjusted in zip(
        figures, p_values, light_policy.adjusted(np.array(p_values)), strict=True
    ):
        light = light_policy.gap(row[-1] / row[-2] - 1, adjusted, policy.material_grade_gap)
        grades.append(CycleGrade(*row, float(alone), light))
    return grades


def check(review: CardReview) -> tuple[Cycle | None, CheckResult]:
    if not (found := _cycle(review)) or not found.grades:
        return found, CheckResult(Light("grey", "no_test"))
    red = [row for row in found.grades if row.light.status == "red"]
    grounds = [phrase("decision.grade_years", name=row.grade, ratio=row.default_rate / row.pd) for row in red]
    return found, CheckResult(overall([row.light for row in found.grades]), grounds)
