"""Cards as they are deployed, and the four figures that a card gives for a score."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from scorecal.core.arrays import Floats, Mask
from scorecal.core.errors import ScorecalError
from scorecal.core.rule import Rule
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.core.segments import SegmentedRule
from scorecal.exporting.intervals import Interval, crossing_cuts, intervals, rule_cuts, without_codes

Cell = float | str | None

NEW_SEGMENT = "new_segment"
PORTFOLIO_CARD = "portfolio_card"
PORTFOLIO_FIGURES = ("portfolio_pd", "portfolio_grade", "portfolio_aligned_points")


class Figures(NamedTuple):
    """What a card gives for one score. The first three are None where the rule gives no PD."""

    pd: float | None
    grade: str | None
    aligned_points: float | None
    flag: str


@dataclass(frozen=True, eq=False)
class Deployed:
    """One card as it scores rows.

    `rule` scores `column`, in the rows where every column of `where` holds one of its labels.

    With `segmented`, each segment has a rule of its own, and `rule` is that of a new segment.
    `origin` names the run and the approval that the calibration comes from.
    """

    card: str
    column: str
    where: dict[str, list[str]]
    rule: Rule
    points: PointsScale
    grades: MasterScale
    segmented: SegmentedRule | None = None
    origin: str = ""

    @property
    def label_columns(self) -> list[str]:
        """The columns that choose its rows and their segments."""
        return [*self.where, *([self.segmented.segments.by] if self.segmented else [])]

    @property
    def outputs(self) -> list[str]:
        """The names of the columns that the card adds, in the order of `Figures`."""
        names = [f"{self.card}_{figure}" for figure in Figures._fields]
        # A card "ml" is often scored from a column "ml_pd", which must keep its name.
        return [f"{name}_new" if name.casefold() == self.column.casefold() else name for name in names]

    @property
    def scope(self) -> str:
        """`where`, for a reader."""
        return "; ".join(f"{column} = {' or '.join(labels)}" for column, labels in self.where.items())

    def is_ordinary(self, scores: Floats) -> Mask:
        """Which encoded scores are neither missing nor a code. The exports' `Writer.ordinary` lists the same codes."""
        return ~np.isnan(scores) & ~np.isin(scores, list(self.rule.codes))

    def by_segment(self) -> dict[str, "Deployed"]:
        """The card as each of its known segments has it."""
        if self.segmented is None:
            return {}
        return {
            label: replace(self, rule=self.segmented.of(position), segmented=None)
            for position, label in enumerate(self.segmented.segments.levels)
        }

    def figures(self, scores: Floats, *, codes: bool = True) -> list[Figures]:
        """The figures of each encoded score, by `rule`.

        Without `codes`, a special code counts as the number that it is.
        """
        rule = self.rule if codes else without_codes(self.rule)
        pds = rule.pds(scores)
        rows = zip(
            pds.tolist(),
            self.grades.grade(np.nan_to_num(pds, nan=0.5)),
            self.aligned_points(rule.log_odds_at(scores)).tolist(),
            [NEW_SEGMENT] * len(pds) if self.segmented else rule.flags(scores),
            strict=True,
        )
        return [Figures(None, None, None, row[3]) if np.isnan(row[0]) else Figures(*row) for row in rows]

    def aligned_points(self, log_odds: Floats) -> Floats:
        """From the log-odds, since a PD near 1 has lost digits."""
        return self.points.offset - self.points.factor * log_odds

    def grade_intervals(self) -> list[Interval[str | None]]:
        cuts = crossing_cuts(self.rule, self.grades.limits)
        return intervals(cuts, lambda scores: [row.grade for row in self.figures(scores, codes=False)])

    def flag_intervals(self) -> list[Interval[str | None]]:
        return intervals(rule_cuts(self.rule), lambda scores: without_codes(self.rule).flags(scores).tolist())


@dataclass(frozen=True, eq=False)
class Deployment:
    """All the cards, and the names of those among which each row takes one (`[portfolio] use`)."""

    cards: list[Deployed]
    use: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.cards:
            raise ScorecalError("There is no calibration to use. Approve a run, or name one.")
        if absent := [name for name in self.use if name not in {card.card for card in self.cards}]:
            raise ScorecalError(
                f'The portfolio uses the card "{absent[0]}", which has no calibration here, so its accounts '
                "would get the PDs of another card. Approve a run with all the cards of [portfolio] use."
            )

    @property
    def used(self) -> list[Deployed]:
        """The cards of `use`, in its order."""
        return [card for name in self.use for card in self.cards if card.card == name]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for card in self.cards for name in (card.column, *card.label_columns)))

    def endings(self) -> dict[str, str]:
        """Each added column in order, with the part of its name that is not the card's.

        Most engines ignore the case of a name, and some let one column hide another without a word.
        """
        taken, endings = {name.casefold(): name for name in self.inputs}, {}
        owners = [(card.card, card.outputs) for card in self.cards]
        if self.use:
            owners = [("portfolio", [PORTFOLIO_CARD]), *owners, ("portfolio", list(PORTFOLIO_FIGURES))]
        for owner, names in owners:
            for name in names:
                if name.casefold() in taken:
                    raise ScorecalError(
                        f'"{owner}" would add the column "{name}", which clashes with '
                        f'"{taken[name.casefold()]}". Rename the card or that column.'
                    )
                taken[name.casefold()], endings[name] = name, name[len(owner) :]
        return endings


def listed_scores(rule: Rule) -> Floats:
    """The encoded scores that are looked up, not worked out: missing first, then codes, then any grades."""
    return np.array([np.nan, *rule.codes, *range(1, len(rule.score.grades) + 1)], dtype=float)


def written(rule: Rule, score: float) -> Cell:
    """An encoded score as it stands in the user's data."""
    return None if np.isnan(score) else rule.score.label(score)
