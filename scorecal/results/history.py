"""The runs and approvals of an output folder, as a run or a listing finds them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Literal

from scorecal.core.wording import Phrase, Sentence, english, phrase
from scorecal.results.card import CardResult


@dataclass(frozen=True)
class Headline:
    """What a run's manifest repeats of a card's results, so that a long history is quick to list.

    `ranking_holds` if new outcomes showed no material fall in the Gini. `new_score` if the card's score or its
    rows are not those that were approved.
    """

    decision: str
    method: str
    rows: int
    defaults: int
    observed_rate: float
    mean_pd: float
    brier: float | None
    log_loss: float | None
    auc: float | None
    recent_rate: float
    approved_mean_pd: float | None
    ranking_holds: bool
    new_score: bool

    @classmethod
    def of(cls, card: CardResult) -> "Headline":
        # A redevelopment that was approved is repeated by every run until the card changes or recovers.
        is_lifted = bool(card.approved and card.approved.reference.redevelop) and card.decision != "redevelop"
        is_green = card.decision != "insufficient" and card.lights["ranking"].status == "green"
        counted = card.level if card.is_given else card  # A validation has only its rows under test.
        return cls(
            decision=card.decision,
            method=card.method,
            rows=counted.rows,
            defaults=counted.defaults,
            observed_rate=counted.observed_rate,
            mean_pd=card.mean_pd,
            brier=card.brier,
            log_loss=card.log_loss,
            auc=card.auc,
            recent_rate=card.level.observed_rate,
            approved_mean_pd=card.level.approved_mean_pd,
            ranking_holds=is_lifted or is_green,
            new_score=bool({"score", "where"} & set(card.changes))
            or (is_lifted and card.decision == "refit" and bool(card.changes)),
        )


@dataclass(frozen=True)
class PastRun:
    """One card of one run. `status` is "proposed", "declined", "approved", "pending" or "in_force"."""

    run: str
    created: str
    as_of: str | None
    card: str
    status: str
    figures: Headline


@dataclass(frozen=True)
class PastOverride:
    """Mean PDs before margins and floor. `decided` is None if what was kept could not read the run's scores."""

    recommended: float
    decided: float | None


@dataclass(frozen=True)
class PastApproval:
    """One line of the log of approvals.

    `action` is "approve", "adopt", "keep" or "level". `run` names the folder of a run or an adoption.
    """

    number: int
    time: str
    by: str
    reference: str
    effective: str
    run: str
    revert: bool
    cards: list[str]
    action: str
    reason: str
    overrides: dict[str, PastOverride]


@dataclass(frozen=True)
class OpenFinding:
    """It was `raised` on that day, by or about `run`. An override has its figures, and a watch counts its `runs`."""

    derived: ClassVar = ("text",)

    card: str
    kind: Literal["redevelop", "declined", "level", "watch"]
    raised: str
    as_of: str | None
    run: str
    by: str = ""
    reason: str = ""
    recommended: float | None = None
    decided: float | None = None
    runs: int = 1

    @property
    def said(self) -> Phrase:
        key = "declined_other" if self.kind == "declined" and self.decided is None else self.kind
        return phrase(f"open.{key}", **vars(self))

    @property
    def text(self) -> Sentence:
        return english(self.said)


@dataclass(frozen=True)
class Past:
    """The runs, approvals and open findings of an output folder, oldest first.

    `unreadable` names damaged run folders.

    By card, `in_force` has the number of the approval in force, and `pending` that of the newest one if its day
    is still to come.
    """

    runs: list[PastRun]
    approvals: list[PastApproval]
    unreadable: list[str]
    findings: list[OpenFinding]
    in_force: dict[str, int]
    pending: dict[str, int]

    def meanwhile(self, cards: Iterable[str]) -> list[Phrase]:
        """Where a run tests an approval whose day is still to come: which one, and what is in force until then."""
        alike: dict[tuple[int, int | None], list[str]] = {}
        for card in filter(self.pending.__contains__, cards):
            alike.setdefault((self.pending[card], self.in_force.get(card)), []).append(card)
        return [
            phrase(
                "record.pending" if in_force else "record.pending_alone",
                cards=", ".join(names),
                number=number,
                effective=self.approvals[number - 1].effective,
                in_force=in_force,
            )
            for (number, in_force), names in alike.items()
        ]
