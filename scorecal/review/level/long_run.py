"""The long-run level: PDs whose mean over the years is the long-run average default rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scorecal.config.model import Target
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.core.logistic import logit, solve_shift
from scorecal.core.score import log_odds_of
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase, phrase
from scorecal.data.cohorts import Cohorts
from scorecal.data.portfolio import Unscored
from scorecal.data.strata import month_from_text
from scorecal.results.level import Current, LevelBasis, Year
from scorecal.results.rates import Months
from scorecal.review.card import InForce
from scorecal.review.measures import mean_pd, step_to
from scorecal.review.months import Years, monthly, yearly
from scorecal.review.samples import Samples


@dataclass(frozen=True, eq=False)
class Member:
    """What the level takes from a card. `in_force` is None if its curve must be refitted, whatever the evidence."""

    name: str
    target: Target
    basis: LevelBasis
    cohorts: Cohorts
    unscored: Unscored | None
    samples: Samples
    curve: Calibration
    current: Current | None
    in_force: InForce | None


@dataclass(frozen=True, eq=False)
class History:
    """The `years` behind a target, and their `months`, which include those that an approval remembers.

    `scored` are the same years without the months in which some card has no scores, unless the years were `supplied`.
    """

    years: Years
    months: Months
    scored: Years
    supplied: bool


def history_of(card: Member, family: Sequence[Member]) -> History:
    cohorts, remembered = card.cohorts, {}
    before = card.in_force.reference if card.in_force else None
    if before and before.shared_with == sorted(member.name for member in family if member is not card):
        # An extract may hold only the latest cohorts. The years before them still count.
        present = {
            *cohorts.cells.strata.month[cohorts.cells.sizes > 0].tolist(),
            *(card.unscored.months if card.unscored else ()),
        }
        excluded = [(str(period.first)[:7], str(period.last)[:7]) for period in cohorts.data.exclude]
        remembered = {
            text: sums
            for text, sums in before.history.items()
            if month_from_text(text) not in present and not any(low <= text <= high for low, high in excluded)
        }
    cells = [member.cohorts.cells for member in family]
    unscored = [member.unscored for member in family if member.unscored]
    months = dict(sorted((remembered | monthly(cells, unscored)).items()))
    lacking = _unscored_months(family)
    scored = {text: sums for text, sums in months.items() if month_from_text(text) not in lacking}
    if card.target.history:
        years = Years([Year(year, rate) for year, rate in sorted(card.target.history.items())])
        return History(years, months, years, supplied=True)
    return History(yearly(months, cohorts.horizon), months, yearly(scored, cohorts.horizon), supplied=False)


def _unscored_months(cards: Sequence[Member]) -> set[int]:
    return {month for card in cards if card.unscored for month in card.unscored.months}


def by_years(cards: Sequence[Member], among: Years) -> tuple[list[ScoreTable], list[Year]]:
    """Each card's rows, weighted so that every year counts by its months and not by its volume, and those years.

    They are the years with scores that are `among` some others. If none is, all are weighted and none is named.
    """
    cells, strata = [card.cohorts.cells for card in cards], cards[0].cohorts.cells.strata
    lacking = _unscored_months(cards)
    months = {text: sums for text, sums in monthly(cells).items() if month_from_text(text) not in lacking}
    if not (scored := yearly(months, cards[0].cohorts.horizon).rows):
        return [card.cohorts.table for card in cards], []
    both = [year for year in scored if year.year in {other.year for other in among.rows}]
    weight = np.sum([part.by_stratum("weight") for part in cells], axis=0)
    factor = np.zeros(len(strata))
    for year in both or scored:
        own = (
            strata.used
            & strata.dated
            & (strata.month // 12 == year.year)
            & ~np.isin(strata.month, list(lacking))
        )
        factor[own] = year.share / weight[own].sum()
    return [part.reweighted(factor).table(factor > 0) for part in cells], both


def carried(family: Sequence[Member], history: History) -> tuple[list[ScoreTable], float, float]:
    """The cards' rows by years, the mean PD that they are to have, and the log-odds then added for unscored years."""
    years, average = history.scored, history.years.mean if history.years.rows else None
    if average is None or not years.rows:
        raise ScorecalError('basis = "long_run" needs dated rows, or a history under [target].')
    (tables, both), rates = by_years(family, years), {year.year: year.default_rate for year in years.rows}
    if not both:
        return tables, average, 0.0
    rate = mean = _mean(both, rates)
    if pds := _pds_in_force(family, [table.total for table in tables], years, both):
        # The years that the extract has dropped had scores once, so their mix still counts. What is in force
        # is moved to the mean rate of all those years, and says what the mean PD of the extract's years must be.
        known = [
            *both,
            *(year for year in years.rows if year.year in pds.keys() - {one.year for one in both}),
        ]
        shares, mean = np.array([year.share for year in known]), _mean(known, rates)
        if 0 < mean < 1:
            log_odds = log_odds_of(np.array([pds[year.year] for year in known]))
            moved = expit(log_odds + solve_shift(log_odds, shares, mean))
            rate = float(np.average(moved[: len(both)], weights=shares[: len(both)]))
    if not (0 < mean < 1 and 0 < average < 1):
        return tables, average, 0.0
    return tables, rate, logit(average) - logit(mean)


def at_own_average(family: Sequence[Member], history: History) -> list[Calibration]:
    """Each card's curve at its own mean default rate over the years that the family has scores for.

    A card that lacks some of them is compared with the others within the years that they share, and so gets the part
    of the cycle that it has not lived through.
    """
    years, curves = by_years(family, history.scored)[1], []
    cycle = _cycle(family, [year.year for year in years])
    for member in family:
        [table], own = by_years([member], history.scored)
        rate = table.rate
        if (lived := [year for year in own if year.year in cycle]) and len(lived) < len(years):
            rate *= _mean(years, cycle) / _mean(lived, cycle)
        curves.append(
            member.curve.stepped(step_to(rate, [(member.curve, table)])) if 0 < rate < 1 else member.curve
        )
    return curves


def own_years(card: Member, history: History) -> list[Phrase]:
    """A note that names the card's own years, if the book has others."""
    own, known = np.unique(card.cohorts.months // 12).tolist(), history.years.rows
    remembered = {int(month[:4]) for month in card.in_force.reference.seen} if card.in_force else set()
    if history.supplied or not own or all(year.year in {*own, *remembered} for year in known):
        return []
    return [phrase("run.own_years", first=min({*own, *remembered}), last=own[-1], years=len(known))]


def _cycle(family: Sequence[Member], years: list[int]) -> dict[int, float]:
    """Each year's factor, where a card's defaults are those of its curve times its own factor and the year's."""
    observed, expected = np.zeros((2, len(family), len(years)))
    for at, member in enumerate(family):
        pds = year_pds(member.cohorts, member.curve)
        strata = member.cohorts.cells.strata
        weight = member.cohorts.cells.by_stratum("weight") * member.cohorts.mature
        for place, year in enumerate(years):
            own = weight * (strata.month // 12 == year)
            observed[at, place], expected[at, place] = own @ strata.bad, own.sum() * pds.get(year, 0.0)
    slight, of_year = 1e-9 * observed.sum() + 1e-100, np.ones(len(years))
    for _ in range(100):
        of_card = (observed.sum(axis=1) + slight) / (expected @ of_year + slight)
        of_year = (observed.sum(axis=0) + slight) / (of_card @ expected + slight)
    return dict(zip(years, of_year.tolist(), strict=True))


def _mean(years: Sequence[Year], rates: Mapping[int, float]) -> float:
    return float(np.average([rates[year.year] for year in years], weights=[year.share for year in years]))


def year_pds(cohorts: Cohorts, best: Calibration) -> dict[int, float]:
    """The mean PD of each year's mature rows."""
    strata = cohorts.cells.strata
    dated = cohorts.mature & strata.dated
    years = np.unique(strata.month[dated] // 12).tolist()
    return {year: mean_pd(cohorts.cells.table(dated & (strata.month // 12 == year)), best) for year in years}


def _pooled(by_card: Sequence[Mapping[int, float]], weights: Sequence[float]) -> dict[int, float]:
    pairs: dict[int, list[tuple[float, float]]] = {}
    for pds, weight in zip(by_card, weights, strict=True):
        for year, pd in pds.items():
            pairs.setdefault(year, []).append((pd, weight + 1e-12))
    return {year: sum(pd * w for pd, w in found) / sum(w for _, w in found) for year, found in pairs.items()}


def _pds_in_force(
    family: Sequence[Member], weights: list[float], years: Years, scored: list[Year]
) -> dict[int, float]:
    """The mean PD in force of each year, if approved runs had years that this extract lacks.

    A run of format 1 kept no such PDs. Its years are taken to have had their own default rate.
    """
    approved = [member.in_force for member in family if member.in_force]
    if len(approved) < len(family):
        return {}
    kept = _pooled(
        [{int(year): pd for year, pd in one.reference.year_pds.items()} for one in approved], weights
    )
    seen = {int(month[:4]) for one in approved for month in one.reference.history} - {
        year.year for year in scored
    }
    pds = {
        year.year: max(kept.get(year.year, year.default_rate), 1e-6)
        for year in years.rows
        if year.year in seen
    }
    if not pds:
        return {}
    today = [year_pds(member.cohorts, one.best) for member, one in zip(family, approved, strict=True)]
    return pds | _pooled(today, weights)
