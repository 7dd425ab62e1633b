"""A card's latest month against its reference, from scores alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.cohorts import WINDOW_MONTHS, is_stray, latest_cohort
from scorecal.data.portfolio import Portfolio
from scorecal.data.strata import RowStatus, month_from_text, month_text
from scorecal.results.lights import Light, worst
from scorecal.results.monitoring import Against, Month, Taken
from scorecal.results.reference import Mix, Population, Reference, effective_size
from scorecal.review.lights import LightPolicy
from scorecal.review.limits import configured_limits, population_of, share_taken
from scorecal.review.measures import grade_weights
from scorecal.statistics.stability import psi

_TREND_MONTHS = 24
_FLAGS = ("missing", "special", "out_of_range", "new_segment")


@dataclass(frozen=True, eq=False)
class Periods:
    """The strata of each month, oldest first, and the `earlier` ones that stand in for whatever an approval lacks."""

    months: dict[str | None, Mask]
    earlier: Mask
    against: Against

    @classmethod
    def of(cls, cells: Cells, cohorts_seen: Iterable[str] = ()) -> "Periods":
        strata, rows = cells.strata, cells.by_stratum()
        scored = strata.scored & (rows > 0)
        if not scored.any():
            raise ScorecalError("No row is left to monitor. Check as_of, where and unknown_value.")
        if not (dated := scored & strata.dated).any():
            latest = scored & strata.live if (scored & strata.live).any() else scored
            return cls({None: latest}, scored & ~latest, "earlier")
        volume = np.bincount(strata.month[dated], rows[dated]).astype(float)
        months = np.flatnonzero(volume)
        last = latest_cohort(months, volume[months])
        months = months[(months == last) | ((months < last) & ~is_stray(volume[months]))]
        seen = months[months <= min(month_from_text(max(cohorts_seen, default="0000-01")), last - 1)]
        before = seen if len(seen) else months[:-1]
        earlier = dated & np.isin(strata.month, before[before > before.max(initial=0) - WINDOW_MONTHS])
        by_month: dict[str | None, Mask] = {
            month_text(month): dated & (strata.month == month) for month in months[-_TREND_MONTHS:].tolist()
        }
        return cls(by_month, earlier, "seen" if len(seen) else "earlier")

    @property
    def latest(self) -> Mask:
        return list(self.months.values())[-1]

    @property
    def month(self) -> str | None:
        return list(self.months)[-1]


def rows_in_no_month(everything: Cells, latest: str | None) -> int:
    """The rows that are dated after the latest month, or not at all."""
    strata = everything.strata
    if latest is None:
        return 0
    placed = strata.dated & (strata.month <= month_from_text(latest))
    wanted = strata.scored | strata.has(RowStatus.AFTER_AS_OF, RowStatus.UNDATED)
    return round(everything.by_stratum()[wanted & ~placed].sum())


def with_population(
    reference: Reference, earlier: ScoreTable, final: Calibration, name: str, config: Config
) -> Reference:
    """The reference, with what it lacks of a population taken from the earlier rows, if there are any."""
    if not len(earlier):
        return reference
    found, scale = population_of(earlier, final, configured_limits(name, config)), config.scale.master
    if not reference.mix.size:
        shares = dict(zip(scale.names, grade_weights(earlier, final, scale).tolist(), strict=True))
        return replace(reference, mix=Mix.of(earlier, final.score), grade_shares=shares, population=found)
    stored = reference.population or found
    return replace(reference, population=replace(stored, approvals=found.approvals | stored.approvals))


def month_of_rows(
    month: str | None, table: ScoreTable, final: Calibration, reference: Reference, name: str, config: Config
) -> Month:
    scale, mix = config.scale.master, reference.mix
    return Month(
        **vars(population_of(table, final, configured_limits(name, config))),
        month=month,
        rows=table.rows,
        psi=mix.stability(table, final.score, config.policy.amber_level).value if mix.size else np.nan,
        grades=dict(zip(scale.names, grade_weights(table, final, scale).tolist(), strict=True)),
    )


def coverage(
    reference: Reference, latest: Population, table: ScoreTable, taken: Taken | None, config: Config
) -> Light:
    """Whether the share of flagged scores, or of the rows that the card takes, has changed, by the PSI's test."""
    if not reference.mix.size:
        return Light("grey", "no_reference")
    # The mix itself has two of the shares, even where an older approval kept no population.
    groups = dict(zip(reference.mix.groups, reference.mix.shares[-len(reference.mix.groups) :], strict=True))
    known = {"missing": groups.pop("missing", 0.0), "special": sum(groups.values())}
    sizes = reference.mix.size, effective_size(table)
    tests = {
        flag: (getattr(reference.population, flag, known.get(flag, 0.0)), getattr(latest, flag), sizes)
        for flag in _FLAGS
    }
    if taken:
        tests["taken"] = taken.reference, taken.current, (reference.mix.size / taken.reference, taken.size)
    p_values = []
    for *shares, sizes in tests.values():
        then, now = np.clip(shares, 0, 1)
        p_values.append(psi([then, 1 - then], [now, 1 - now], sizes=sizes).p_value)
    light_policy = LightPolicy(config.policy)
    return worst(
        light_policy.alarm(p_value, abs(now - then) > config.policy.material_share, f"share_{key}")
        for (key, (then, now, _)), p_value in zip(
            tests.items(), light_policy.adjusted(np.nan_to_num(p_values, nan=1)), strict=True
        )
    )


def taken_by(
    portfolio: Portfolio, use: Sequence[str], name: str, reference: Reference, earlier: Mask, latest: Mask
) -> Taken | None:
    """`latest` is the whole book's latest month, in which a card whose scores have failed has no rows at all."""
    then = reference.taken or share_taken(portfolio, use, name, earlier)
    now = share_taken(portfolio, use, name, latest)
    if not then or now is None or len(use) < 2:
        return None
    tables = (portfolio.cards[card].table(latest) for card in use)
    return Taken(then, now, sum(effective_size(table) for table in tables if len(table)))
