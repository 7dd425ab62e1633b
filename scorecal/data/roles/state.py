"""Whether a panel's flag says "defaults within the horizon" or "is in default now".

A flag that looks ahead comes on one horizon before a default and stays on until then. So its spells last about
a horizon, and an account's first row is flagged about as often as any. A flag of the present state shows neither.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scorecal.core.arrays import Integers, Mask

Sign = Literal["short", "long", "late"]

_FEWEST_SPELLS = 15


@dataclass(frozen=True)
class Spells:
    """What the runs of flagged months show about a flag.

    `sign` is what gives a state away, if anything does, and `share` is of the spells or first rows that show it.

    `monthly_rate` is the chance that an unflagged account is flagged a month later.
    """

    sign: Sign | None
    share: float
    monthly_rate: float


def spells(
    account: Integers, month: Integers, flagged: Mask, horizon: int, never: tuple[float, float]
) -> Spells | None:
    """From the rows of accounts that are ever flagged. None where they are too few to tell.

    `never` is the number of accounts that are never flagged, and of their rows, on the same scale.
    """
    order = np.lexsort((month, account))
    account, month, flagged = account[order], month[order], flagged[order]
    follows = np.append(False, account[1:] == account[:-1])
    gaps = np.diff(month, prepend=0)
    if not (follows & (gaps > 0)).any():
        return None
    step = int(np.bincount(gaps[follows & (gaps > 0)]).argmax())
    after_flag = follows & np.roll(flagged, 1)
    starts = np.flatnonzero(flagged & ~after_flag)
    stops = np.flatnonzero(flagged & ~np.roll(after_flag & flagged, -1))
    seen_start = follows[starts] & (gaps[starts] == step)
    if 3 * step > horizon or seen_start.sum() < _FEWEST_SPELLS:
        return None
    at_risk = (follows & ~after_flag).sum() + never[1] - never[0]
    onset = float((follows[starts]).sum() / at_risk)
    # Flags drawn afresh for each row are no state: a state lasts, or ends the account.
    watched = flagged & (month < month.max())
    goes_on, stays = np.roll(follows, -1)[watched], np.roll(follows & flagged, -1)[watched]
    if stays.sum() < (0.35 + onset / 2) * goes_on.sum() and goes_on.sum() > 0.2 * watched.sum():
        return None

    length = month[stops] - month[starts] + step
    room = month.max() - month[starts] + step
    brief, lasting = 0.6 * horizon, 1.5 * horizon + step
    signs: dict[Sign, tuple[Mask, Mask]] = {
        "short": (room > brief, length <= brief),
        "long": (room > lasting, length > lasting),
    }
    for sign, (tested, shows) in signs.items():
        if (tested := tested & seen_start).sum() >= _FEWEST_SPELLS and (share := shows[tested].mean()) > 0.4:
            return Spells(sign, float(share), onset / step)
    accounts, first_flagged = (~follows).sum() + never[0], (~follows[starts]).sum()
    expected = accounts * (1 - (1 - onset) ** (horizon / step))
    if expected >= 2 * _FEWEST_SPELLS and first_flagged < 0.2 * expected:
        return Spells("late", float(first_flagged / accounts), onset / step)
    return Spells(None, 0.0, onset / step) if (seen_start & (room > brief)).sum() >= _FEWEST_SPELLS else None
