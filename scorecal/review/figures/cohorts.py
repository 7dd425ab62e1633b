"""A card over time: its cohorts, and the moves of its obligors between grades."""

import numpy as np

from scorecal.core.arrays import Integers, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.ranking import ranking
from scorecal.core.scales import MasterScale
from scorecal.data.cells import Cells
from scorecal.data.strata import RowStatus, month_text
from scorecal.results.checks import GradeMigration
from scorecal.results.rates import Cohort
from scorecal.review.checks.card_review import CardReview
from scorecal.review.measures import by_row, keyed_by_pd, pds_at
from scorecal.statistics.backtest import groups_of, rates
from scorecal.statistics.stability import migration

_MOST_COHORTS = 30


def cohorts(review: CardReview) -> list[Cohort]:
    """Observed against predicted, Gini and PSI by month, quarter or year. Immature and excluded rows stand apart."""
    cells, calibration, in_force = review.card.cohorts.cells, review.tested, review.card.in_force
    strata = cells.strata
    present, excluded, strata = strata.dated & (cells.sizes > 0), strata.excluded, strata.without_exclusions()
    mature = present & strata.used
    if not mature.any():
        return []
    young = (
        present
        & strata.live
        & ((strata.status == RowStatus.IMMATURE) | (strata.month > strata.month[mature].max()))
    )
    months = np.unique(strata.month[mature | young])
    lengths = (size for size in (1, 3) if size >= review.card.cohorts.period)
    length = next((size for size in lengths if len(np.unique(months // size)) <= _MOST_COHORTS), 12)
    parts = [
        (is_mature, is_excluded, period, side & (strata.month // length == period))
        for is_mature, within in ((True, mature), (False, young))
        for is_excluded, side in ((False, within & ~excluded), (True, within & excluded))
        for period in np.unique(strata.month[side] // length).tolist()
    ]
    rows = []
    for is_mature, is_excluded, period, chosen in sorted(
        parts, key=lambda part: (not part[0], strata.month[part[3]].min())
    ):
        table = cells.table(chosen)
        keyed = keyed_by_pd(table, calibration)
        start = month_text(period * length)
        label = {1: start, 3: f"{start[:4]} Q{period % 4 + 1}", 12: start[:4]}[length]
        role = "excluded" if is_excluded else "new" if in_force and in_force.new[chosen].any() else "fitted"
        [row] = by_row(rates(groups_of(keyed)))
        stable = review.mix.stability(table, calibration.score, review.config.policy.amber_level)
        rows.append(
            Cohort(
                **row,
                cohort=label,
                role=role if is_mature else "immature",
                gini=ranking(keyed).gini if is_mature else np.nan,
                psi=stable.value,
                excluded=is_excluded,
            )
        )
    return rows


def migrations(cells: Cells, calibration: Calibration, scale: MasterScale) -> GradeMigration | None:
    """Moves between grades from a year before the latest month (or the nearest month to that) to the latest."""
    strata = cells.strata
    rated = strata.dated & strata.scored & (cells.sizes > 0)
    months = np.unique(strata.month[rated])
    if cells.obligor is None or cells.hashes is None or len(months) < 2:
        return None
    first = int(months[:-1][np.abs(months[:-1] - (months[-1] - 12)).argmin()])
    last = int(months[-1])
    grade_of_score = scale.positions(pds_at(cells.score, cells.segment, calibration))

    def grades(chosen: Mask) -> Integers:
        """Each obligor's worst grade in the chosen rows, or -1."""
        assert cells.obligor is not None and cells.hashes is not None
        found, picked = np.full(len(cells.hashes), -1), cells.entries(chosen)
        np.maximum.at(found, cells.obligor[picked], grade_of_score[cells.position[picked]])
        return found

    start = grades(rated & (strata.month == first))
    end = grades(rated & (strata.month == last))
    defaulted = grades(rated & (strata.month == first) & strata.bad) >= 0
    size = len(scale)
    column = np.where(defaulted, size, np.where(end < 0, size + 1, end))[start >= 0]
    counts = np.bincount(start[start >= 0] * (size + 2) + column, minlength=size * (size + 2)).reshape(
        size, -1
    )
    if not counts[:, :size].any():
        return None
    found = migration(counts[:, :size], counts[:, size:])
    return GradeMigration(
        **vars(found),
        months=(month_text(first), month_text(last)),
        counts=counts[:, :size],
        defaulted=counts[:, size],
        left=counts[:, size + 1],
    )
