"""Whether a panel's flag says "defaults within the horizon" or "is in default now".

A flag that looks ahead comes on one horizon before a default and stays on until then. So its spells last about
a horizon, and an account's first row is flagged about as often as any. A flag of the present state shows neither.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scorecal.core.arrays import Integers, Mask

Sign = Literal["short", "long", "late"]

# Fewer spells than this say nothing of a flag.
_FEWEST_SPELLS = 15
# A spell is short under the first number of horizons and long over the second. A flag is a state if this share of its
# spells are.
_SHORT, _LONG, _TELLING_SHARE = 0.6, 1.5, 0.4
# It is a state too if accounts' first rows are flagged under this share as often as a flag that looks ahead would be.
_FIRST_ROWS = 0.2
# Flags that last a further row less often than this, in accounts of which over the second share go on, are drawn
# afresh.
_LASTING, _GOING_ON = 0.35, 0.2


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
    if stays.sum() < (_LASTING + onset / 2) * goes_on.sum() and goes_on.sum() > _GOING_ON * watched.sum():
        return None

    length = month[stops] - month[starts] + step
    room = month.max() - month[starts] + step
    brief, lasting = _SHORT * horizon, _LONG * horizon + step
    signs: dict[Sign, tuple[Mask, Mask]] = {
        "short": (room > brief, length <= brief),
        "long": (room > lasting, length > lasting),
    }
    for sign, (tested, shows) in signs.items():
        if (tested := tested & seen_start).sum() >= _FEWEST_SPELLS and (
            share := shows[tested].mean()
        ) > _TELLING_SHARE:
            return Spells(sign, float(share), onset / step)
    accounts, first_flagged = (~follows).sum() + never[0], (~follows[starts]).sum()
    expected = accounts * (1 - (1 - onset) ** (horizon / step))
    if expected >= 2 * _FEWEST_SPELLS and first_flagged < _FIRST_ROWS * expected:
        return Spells("late", float(first_flagged / accounts), onset / step)
    return Spells(None, 0.0, onset / step) if (seen_start & (room > brief)).sum() >= _FEWEST_SPELLS else None
