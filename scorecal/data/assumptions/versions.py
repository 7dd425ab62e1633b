"""Whether a card's scores mean the same in all the years behind a long-run level."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from scorecal.core.wording import phrase
from scorecal.data.assumptions.issue import CLEAR_Z, DataIssue, Extract
from scorecal.data.strata import month_end, month_text

# The defaults that the scores predict must jump by this factor from one cohort to the next and stay there, while the
# defaults themselves clearly miss that jump.
_JUMP = 1.25
# The months on either side of a jump that are compared.
_AROUND = 12
# The first share of the jump must come in one cohort, and the defaults must follow under the second.
_AT_ONCE, _FOLLOWED = 0.7, 0.5


def new_score_version(extract: Extract) -> Iterator[DataIssue]:
    """A score that was rescaled or rebuilt jumps, and the default rate does not follow it."""
    strata = extract.strata
    for name, (weight, predicted) in extract.predicted.items():
        used = strata.used & strata.dated & (weight > 0)
        if extract.config.target_of(name).basis != "long_run" or not (used & strata.bad).any():
            continue
        months, cohort = np.unique(strata.month[used], return_inverse=True)
        counts = extract.portfolio.cards[name].by_stratum() * strata.bad / extract.copies
        sums = np.array(
            [np.bincount(cohort, part[used]) for part in (weight, predicted, weight * strata.bad, counts)]
        )
        since = months[:, None] - months[1:]
        before, after = sums @ ((since < 0) & (since >= -_AROUND)), sums @ ((since >= 0) & (since < _AROUND))
        with np.errstate(divide="ignore", invalid="ignore"):
            jump, followed = np.log(after[1:3] / after[0] / (before[1:3] / before[0]))
            at_once = np.diff(np.log(sums[1] / sums[0])) / jump
            z = np.abs(jump - followed) / np.sqrt(1 / before[3] + 1 / after[3])
            found = (
                (np.abs(jump) > np.log(_JUMP))
                & (at_once > _AT_ONCE)
                & (np.abs(followed / jump) < _FOLLOWED)
                & (z > CLEAR_Z)
            )
        if found.any():
            at = int(np.argmax(np.where(found, np.abs(jump), 0)))
            first = int(months[at + 1])
            factors = {"jump": float(np.exp(jump[at])), "followed": float(np.exp(followed[at]))}
            yield DataIssue(
                phrase("assumption.version", card=name, month=month_text(first), **factors),
                f"If the earlier scores are of another version, give under [cards.{name}]:\n"
                f"  since = {month_end(first - 1) + timedelta(days=1)}",
                "one_score_version",
            )
