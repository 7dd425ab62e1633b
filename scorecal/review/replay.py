"""Whether a policy would have worked: a walk through a file's history that sees only what was known at each step."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from scorecal.config.model import Basis, Config, Target
from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, UnsuitableError
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.data.cohorts import (
    USUAL_HORIZON,
    WINDOW_DEFAULTS,
    WINDOW_MONTHS,
    calendar_period,
    is_stray,
)
from scorecal.data.portfolio import Portfolio
from scorecal.data.strata import RowStatus, month_end
from scorecal.fitting.methods import METHODS
from scorecal.results.forecasts import Differences
from scorecal.results.reference import Approved
from scorecal.results.replay import Forward, PolicyRecord, ReplayResults, ReplayStep
from scorecal.review.card import about_card, card_of
from scorecal.review.checks import run_checks
from scorecal.review.checks.card_review import review_of
from scorecal.review.decision import CardDecision
from scorecal.review.figures.comparison import differences
from scorecal.review.measures import mean_pd, months_of, pds_on
from scorecal.review.pipeline import Levelled, Proposal, calibrate, decision_on, proposal_for
from scorecal.review.reference import as_approved
from scorecal.statistics.scoring import brier, log_loss

# Twenty years of monthly steps. A longer replay is refused.
MOST_STEPS = 240


@dataclass(frozen=True, eq=False)
class Step:
    """One card at one date. Its proposal is approved."""

    levelled: Levelled
    decided: CardDecision
    proposal: Proposal


def replayed(
    portfolio: Portfolio, config: Config, every: int, start: int | None
) -> tuple[ReplayResults, dict[str, dict[str, Calibration]]]:
    """The steps and each policy's record, and by card and date the config's calibration in force after each step."""
    months, steps = _months(portfolio, every, start), []
    is_current = all(config.target_of(name).basis == "current" for name in config.cards)
    other: Basis = "observed" if is_current else "current"

    def rebased(target: Target | None) -> Target:
        return Target(basis=other, window_months=target.window_months if target else None)

    cards = {
        name: card.model_copy(update={"target": card.target and rebased(card.target)})
        for name, card in config.cards.items()
    }
    beside = config.model_copy(update={"target": rebased(config.target), "cards": cards})
    approved: dict[str, Approved] = {}
    approved_beside: dict[str, Approved] = {}
    history: dict[str, list[dict[str, Calibration]]] = {}
    later: dict[str, list[ScoreTable]] = {}
    for month in months:
        then = _rewound(portfolio, config, month)
        own = _approved(then, config, month, approved, lights=True)
        others = _approved(then, beside, month, approved_beside, lights=False, beside=own)
        for name, step in own.items():
            final, before = step.proposal.final, history[name][-1] if name in history else {}
            now = {"config": final, "never": before.get("never", final)}
            now["refit"] = _plain_refit(step.levelled) or before.get("refit", final)
            now[other] = others.get(name, step).proposal.final
            strata = portfolio.cards[name].strata
            table = portfolio.cards[name].table(
                strata.used & (strata.month > month) & (strata.month <= month + every)
            )
            history.setdefault(name, []).append(now)
            later.setdefault(name, []).append(table)
            level, why = step.levelled.level, step.decided.why or phrase("replay.first")
            forward = {policy: _forward(table.detailed, pds_on(table, one)) for policy, one in now.items()}
            window = months_of(step.levelled.card.cohorts.cells, level.window)
            mean = mean_pd(level.sample, final.best_estimate())
            steps.append(
                ReplayStep(
                    month_end(month).isoformat(), name, step.decided.decision, why, window, mean, forward
                )
            )
    if not steps:
        raise ScorecalError(
            f"{portfolio.name}: no card could have been calibrated at any date in the file's history."
        )
    records = [record for name in history for record in _records(name, history[name], later[name], steps)]
    in_force = {
        name: {
            step.as_of: now["config"]
            for step, now in zip((s for s in steps if s.card == name), history[name], strict=True)
        }
        for name in history
    }
    horizon = config.data.horizon_months or USUAL_HORIZON
    return ReplayResults(portfolio.name, every, horizon, steps, records), in_force


def walk(
    portfolio: Portfolio,
    config: Config,
    months: list[int],
    approved: dict[str, Approved] | None = None,
    *,
    lights: bool = True,
) -> Iterator[dict[str, Step]]:
    """Run and approve at the end of each month. A card joins when its first calibration can be fitted.

    Each approval is entered in `approved`.
    Without `lights`, some decisions are `keep` that would have been `watch`. The PDs are the same.
    """
    approved = {} if approved is None else approved
    for month in months:
        yield _approved(_rewound(portfolio, config, month), config, month, approved, lights=lights)


def _approved(
    then: Portfolio,
    config: Config,
    month: int,
    approved: dict[str, Approved],
    *,
    lights: bool,
    beside: Mapping[str, Step] | None = None,
) -> dict[str, Step]:
    """One month's run and approval. `beside` are that month's steps under another target, whose fits serve again."""
    data = config.data.model_copy(update={"as_of": month_end(month), "all_mature": False})
    settings, cards = config.model_copy(update={"data": data}), []
    fitted = {name: step.levelled for name, step in (beside or {}).items()}
    for name, cells in then.cards.items():
        if name in approved:
            cards.append(card_of(name, then, settings, approved[name]))
        elif cells.sizes[cells.strata.used].any():
            with suppress(UnsuitableError):
                card = card_of(name, then, settings, None)
                fitted |= calibrate([card], with_current=False, beside=fitted)
                cards.append(card)
    steps = {}
    for name, levelled in calibrate(cards, with_current=lights, beside=fitted).items():
        with about_card(card := levelled.card):
            review = (
                review_of(levelled, card.in_force.calibration, None) if card.in_force and lights else None
            )
            decided = decision_on(levelled, run_checks(review).alarms if review else ())
            steps[name] = Step(levelled, decided, proposal_for(levelled, decided.action))
            approved[name] = as_approved(levelled, decided, steps[name].proposal)
    return steps


def _months_to_mature(portfolio: Portfolio) -> int:
    """From a cohort's month to the month at whose end its outcomes are complete.

    Cohorts that all begin a quarter or a year may stand for any day of it, unless they are snapshots.
    """
    strata, data = portfolio.everything.strata, portfolio.settings
    is_day = data.snapshot or data.has_default_dates
    period = 1 if is_day else calendar_period(strata.month[strata.dated & (strata.used | strata.live)])
    return (data.horizon_months or USUAL_HORIZON) + period - 1


def _rewound(portfolio: Portfolio, config: Config, month: int) -> Portfolio:
    """The portfolio at the end of a month. Only the strata change, so no row is read again."""
    strata = portfolio.everything.strata
    young = strata.dated & (strata.month + _months_to_mature(portfolio) > month)
    status = np.where(
        young & strata.has(RowStatus.USED, RowStatus.NO_OUTCOME), RowStatus.IMMATURE, strata.status
    )
    # A row without a date cannot be placed in time.
    status = np.where(~strata.dated | (strata.month > month), RowStatus.AFTER_AS_OF, status)
    has_come = strata.timed & (strata.month + strata.age <= month) & config.data.has_default_dates
    then = replace(strata, status=status, bad=strata.bad & (~young | has_come))
    cards = {name: cells.remembering(then) for name, cells in portfolio.cards.items()}
    return replace(portfolio, cards=cards)


def _months(portfolio: Portfolio, every: int, start: int | None) -> list[int]:
    """Month ends that are followed by new loans, from `start` or the first with a mature year and enough defaults."""
    strata, rows = portfolio.everything.strata, portfolio.everything.by_stratum()
    if not (mature := strata.used & strata.dated & (rows > 0)).any():
        raise ScorecalError(
            f"{portfolio.name}: a replay needs mature rows with dates. Give date under [data]."
        )
    dated = (strata.used | strata.live) & strata.dated & (rows > 0)
    volume = np.bincount(strata.month[dated], rows[dated]).astype(float)
    cohorts = np.flatnonzero(volume)[~is_stray(volume[volume > 0])]
    defaults = np.cumsum(np.bincount(strata.month[mature], (rows * strata.bad)[mature], len(volume)))
    # A book with very few defaults starts once it has shown a quarter of them.
    enough = int(np.argmax(defaults >= min(WINDOW_DEFAULTS, defaults[-1] / 4)))
    year = int(cohorts[cohorts < cohorts[0] + WINDOW_MONTHS].max())
    first, phase = (max(enough, year) + _months_to_mature(portfolio), -1) if start is None else (start, start)
    ends = sorted({(int(month) - 1 - phase) // every * every + phase for month in cohorts})
    months = [month for month in ends if month >= first]
    if not months and start is not None:
        raise ScorecalError(
            f"{portfolio.name}: no loans follow {month_end(start)}. Start the replay earlier."
        )
    if not months:
        raise ScorecalError(
            f"{portfolio.name}: the history is too short to replay. A first calibration needs a year of mature "
            f"cohorts, which it would have on {month_end(first)}, and no loans follow a step after that date."
        )
    if len(months) > MOST_STEPS:
        raise ScorecalError(
            f"That would be {len(months)} steps, and at most {MOST_STEPS} are taken. Step further apart."
        )
    return months


def _plain_refit(levelled: Levelled) -> Calibration | None:
    cohorts = levelled.card.cohorts
    found = replace(levelled.card.model, method=METHODS["platt"]).fit(
        cohorts.rows_of(cohorts.window(WINDOW_MONTHS))
    )
    return found if isinstance(found, Calibration) else None


def _records(
    name: str, in_force: list[dict[str, Calibration]], later: list[ScoreTable], steps: list[ReplayStep]
) -> Iterator[PolicyRecord]:
    """Each policy over all steps, with its losses less those of the config on the same loans."""
    scored = [(table, now) for table, now in zip(later, in_force, strict=True) if len(table)]
    # One table of all steps' rows, so that an obligor who recurs in several counts as one.
    starts = np.cumsum([0, *(len(table.detailed) for table, _ in scored)])
    numbered = [
        table.detailed.rekeyed(np.arange(*starts[at : at + 2], dtype=float))
        for at, (table, _) in enumerate(scored)
    ]
    whole = ScoreTable.merge(numbered) if scored else later[0]
    pds = {
        policy: np.concatenate([[], *(pds_on(table, now[policy]) for table, now in scored)])
        for policy in in_force[0]
    }
    for policy, own in pds.items():
        changes = sum(now[policy] is not before[policy] for before, now in pairwise(in_force))
        gaps = [
            step.forward[policy].observed_over_expected - 1
            for step in steps
            if step.card == name and step.forward[policy].rows
        ]
        level_error = (
            np.sqrt(np.average(np.square(gaps), weights=[table.total for table, _ in scored]))
            if scored
            else np.nan
        )
        paired = differences([whole], [own], [pds["config"]]) if scored and policy != "config" else None
        # An interval from so few defaults is itself mostly chance.
        if paired and whole.defaults < WINDOW_DEFAULTS:
            paired = Differences(*(replace(one, verdict="tied") for one in (paired.brier, paired.log_loss)))
        yield PolicyRecord(name, policy, changes, _forward(whole, own), float(level_error), paired)


def _forward(rows: ScoreTable, pds: Floats) -> Forward:
    if not len(rows):
        return Forward(0, 0, np.nan, np.nan, np.nan, np.nan)
    keyed = rows.rekeyed(pds)
    return Forward(rows.rows, rows.defaults, rows.rate, rows.mean(pds), brier(keyed), log_loss(keyed))
