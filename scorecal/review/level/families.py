"""Cards that split one portfolio between them."""

from collections.abc import Sequence

from scorecal.core.labels import label_key
from scorecal.review.card import Card


def families(cards: Sequence[Card]) -> dict[str, list[Card]]:
    """For each card, the cards with which it shares a declared or long-run target, itself among them."""
    sharing = list(filter(_may_share, cards))
    found = {card.name: [card] for card in cards}
    partitions: list[list[Card]] = []
    for card in sharing:
        home = next((part for part in partitions if all(_disjoint(card, other) for other in part)), None)
        partitions.append([card]) if home is None else home.append(card)
    for part in partitions:
        # A second card for one segment is levelled beside the other segments' cards, not as a portfolio.
        whole = list(part)
        for card in sharing:
            if all(_disjoint(card, other) for other in whole):
                whole.append(card)
        found |= {card.name: whole for card in part}
    return found


def _may_share(card: Card) -> bool:
    """A card's observed or current level is its own, and so is a target under the card itself."""
    is_chosen = card.config.target_of(card.name).basis in ("declared", "long_run")
    splits = bool(card.settings.where) or _is_in_use(card)
    return is_chosen and splits and not card.settings.target and not card.keeps_its_level


def _is_in_use(card: Card) -> bool:
    return card.name in card.config.portfolio.use


def _disjoint(one: Card, other: Card) -> bool:
    if one is not other and _is_in_use(one) and _is_in_use(other):
        return True
    ours, theirs = (
        {label_key(column): set(map(label_key, labels)) for column, labels in card.settings.where.items()}
        for card in (one, other)
    )
    return any(ours[column].isdisjoint(theirs[column]) for column in ours.keys() & theirs.keys())
