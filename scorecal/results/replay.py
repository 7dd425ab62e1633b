"""What a replay found."""

from collections.abc import Mapping
from dataclasses import dataclass

from scorecal.core.wording import Phrase, Wording
from scorecal.results.card import Decision
from scorecal.results.forecasts import Differences
from scorecal.results.rates import Period


@dataclass(frozen=True)
class Forward:
    """PDs against the outcomes of the loans that came after they were set. Without such outcomes, figures are NaN."""

    rows: int
    defaults: int
    observed_rate: float
    mean_pd: float
    brier: float
    log_loss: float

    @property
    def observed_over_expected(self) -> float:
        return self.observed_rate / self.mean_pd


@dataclass(frozen=True)
class ReplayStep:
    """One card at one date. `mean_pd` is the proposal's, and `forward` has each policy by name, "config" first."""

    as_of: str
    card: str
    decision: Decision
    why: Phrase
    window: Period
    mean_pd: float
    forward: Mapping[str, Forward]


@dataclass(frozen=True)
class PolicyRecord:
    """One policy over all steps. `level_error` is the root mean square of observed over expected, less 1.

    `differences` are its losses less those of the config's own policy, on the same loans.
    """

    card: str
    policy: str
    changes: int
    forward: Forward
    level_error: float
    differences: Differences | None


@dataclass(frozen=True)
class ReplayResults:
    data: str
    every_months: int
    horizon_months: int
    steps: list[ReplayStep]
    records: list[PolicyRecord]


def verdicts(results: ReplayResults, words: Wording) -> list[str]:
    """For each card, what the paired differences in log-loss show."""
    by_card: dict[str, list[PolicyRecord]] = {}
    for record in results.records:
        by_card.setdefault(record.card, []).append(record)
    return [_verdict(own, others, words) for own, *others in by_card.values()]


def _verdict(own: PolicyRecord, others: list[PolicyRecord], words: Wording) -> str:
    if not own.forward.rows:
        return words("replay.unscored", card=own.card)
    found = {one.policy: one.differences.log_loss for one in others if one.differences}
    if better := [policy for policy, difference in found.items() if difference.verdict == "better"]:
        best = min(better, key=lambda policy: found[policy].mean)
        gap = -found[best].mean / own.forward.log_loss
        return words("replay.beaten", card=own.card, policy=words(f"replay.policy.{best}"), gap=gap)
    tied = [
        words(f"replay.policy.{policy}")
        for policy, difference in found.items()
        if difference.verdict != "worse" and difference.lower < difference.upper
    ]
    return words(
        "replay.tied" if tied else "replay.best",
        card=own.card,
        defaults=own.forward.defaults,
        policies=words("word.comma").join(tied),
    )
