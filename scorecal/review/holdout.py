"""Which rows are held out, and the PDs that the pipeline gives them from the other rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scorecal.core.arrays import Mask, last_reaching
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.cohorts import Cohorts
from scorecal.results.forecasts import SplitKind
from scorecal.review.card import Card
from scorecal.review.pipeline import Levelled, Proposal, fit_card, level_card, propose

# Without dates or a test sample, rows are held out in this many folds.
FOLDS = 5
# With dates, the latest cohorts that hold this share of the defaults are held out.
_HELD_OUT_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Split:
    """Held-out strata of `cells`: one set ("sample", "time") or several ("folds"), each with the card without it.

    `refits` are the new calibrations of those. A calibration that was handed in is tested on one set, "given".
    """

    kind: SplitKind
    cells: Cells
    tests: list[Mask]
    tables: list[ScoreTable]
    trained: list[Levelled] | UnsuitableError
    refits: list[Calibration] | UnsuitableError

    def proposed(self, proposal: Callable[[Levelled], Proposal]) -> list[Calibration] | UnsuitableError:
        """The final calibration for each held-out set, or the reason why there is none."""
        if isinstance(self.trained, UnsuitableError):
            return self.trained
        try:
            return [proposal(card).final for card in self.trained]
        except UnsuitableError as error:
            return error


def split_of(card: Card, family: Sequence[Card]) -> Split:
    """The first of the test sample, the latest months and folds that the data allow."""
    cells, strata, within = card.cohorts.cells, card.cohorts.cells.strata, _eligible(card)
    defaults = cells.by_stratum() * (within & strata.bad)
    if (within & strata.test).any() and (card.cohorts.mature & ~strata.test).any():
        return trained_without("sample", [strata.test], card, family)
    if (dated := defaults * strata.dated).any():
        first = last_reaching(np.bincount(strata.month, dated), _HELD_OUT_SHARE * dated.sum())
        # One dominant cohort would leave too little to train on.
        if dated[strata.month >= first].sum() <= (1 - _HELD_OUT_SHARE) * defaults.sum():
            return trained_without("time", [strata.month >= first], card, family)
    folded = [_folded(member) for member in family]
    fold = np.tile(np.arange(FOLDS), len(strata))
    return trained_without(
        "folds", [fold == number for number in range(FOLDS)], folded[family.index(card)], folded
    )


def trained_without(kind: SplitKind, parts: list[Mask], card: Card, family: Sequence[Card]) -> Split:
    """The pipeline without each of the parts in turn."""
    cells, eligible = card.cohorts.cells, _eligible(card)
    parts = [part for part in parts if (part & eligible).any()]
    tests = [part & eligible for part in parts]
    tables, trained = list(map(cells.table, tests)), []
    try:
        for part in parts:
            members = {member.name: member.on(member.cohorts.without(part)) for member in family}
            left = [one for name, one in members.items() if len(one.cohorts.table) or name == card.name]
            fitted = {one.name: fit_card(one, with_current=False) for one in left}
            trained.append(level_card(fitted[card.name], list(fitted.values())))
    except UnsuitableError as error:
        return Split(kind, cells, tests, tables, error, error)
    split = Split(kind, cells, tests, tables, trained, [])
    return replace(split, refits=split.proposed(partial(propose, action="refit")))


def _eligible(card: Card) -> Mask:
    """The strata that may be held out.

    With a calibration in force, only rows that it never saw are tested, if there are any.
    """
    return card.in_force.new if card.in_force and card.in_force.new.any() else card.cohorts.mature


def _folded(card: Card) -> Card:
    cohorts, in_force = Cohorts.of(card.cohorts.cells.folded(FOLDS), card.config.data), card.in_force
    if in_force:
        in_force = replace(in_force, new=np.repeat(in_force.new, FOLDS) & cohorts.mature)
    return replace(card, cohorts=cohorts, in_force=in_force, unscored=None)
