"""Which card gives an account its one PD. Runs, `apply` and every export follow this order."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from scorecal.core.arrays import Integers, Mask
from scorecal.core.labels import Labels

NO_CARD = -1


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
