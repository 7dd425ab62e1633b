"""How cards are put to use: which card gives an account its PD, and the cut-offs and losses that follow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from scorecal.config.section import REFIT, Section, Share
from scorecal.core.arrays import Integers, Mask
from scorecal.core.labels import Labels
from scorecal.core.outcomes import as_list
from scorecal.statistics.capital import AssetClass

MOST_CUT_OFFS = 20
NO_CARD = -1


class PortfolioSettings(Section):
    """The [portfolio] section.

    `use` names cards in order of preference. It decides which rows each of them is calibrated on.
    """

    use: Annotated[list[str], BeforeValidator(as_list), REFIT] = Field(default_factory=list)


def _pds(value: Any) -> Any:
    for cut_off in (cut_offs := as_list(value)):
        if isinstance(cut_off, int | float) and cut_off >= 1:
            raise ValueError(
                f"{cut_off:g} is not a PD. Write 5% as 0.05, or give cut_offs in a card's own scores under "
                "that card, such as [cards.app]."
            )
    return cut_offs


class ImpactSettings(Section):
    cut_offs: Annotated[list[Share], BeforeValidator(_pds), Field(max_length=MOST_CUT_OFFS)] = Field(
        default_factory=list
    )
    loss_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    asset_class: AssetClass | None = None
    maturity: Annotated[float, Field(ge=1, le=5)] | None = None
    sales: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.asset_class and not self.loss_rate:
            raise ValueError("asset_class needs the loss given default too, such as  loss_rate = 0.45.")
        if self.asset_class != "corporate" and (self.maturity or self.sales):
            raise ValueError('maturity and sales apply only to  asset_class = "corporate".')
        return self


def covered(where: Mapping[str, Sequence[str]], labels: Callable[[str], Labels], size: int) -> Mask:
    """Which of `size` rows lie in a card's `where`. `labels` gives a column by its name."""
    found = np.ones(size, dtype=bool)
    for column, wanted in where.items():
        found &= labels(column).is_among(wanted)
    return found


def precedence(cards: int) -> list[tuple[int, bool]]:
    """The tries in order: a card's position in `use`, and whether it needs an ordinary score.

    The first card that covers the row and has an ordinary score is used; failing that, the first that covers it.
    """
    return [(card, needs_ordinary) for needs_ordinary in (True, False) for card in range(cards)]


def used_card(covers: Sequence[Mask], ordinary: Sequence[Mask]) -> Integers:
    """Each row's card, as a position in `use`, or `NO_CARD`. Both arguments hold one mask for each card."""
    tries = precedence(len(covers))
    holds = [
        covers[card] & ordinary[card] if needs_ordinary else covers[card] for card, needs_ordinary in tries
    ]
    return np.select(holds, [card for card, _ in tries], NO_CARD)
