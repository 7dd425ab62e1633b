"""What an outcome label means. Nothing is guessed: a wrong guess inverts or dilutes every PD."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorecal.core.errors import MOST_LABELS, ScorecalError, listing, suggestion
from scorecal.core.labels import Labels, label_key, label_text

GOOD, BAD, UNKNOWN = 0, 1, 2

_PLAIN = {"0": GOOD, "1": BAD, "false": GOOD, "true": BAD}
# How R, SAS, databases and spreadsheets write an absent value. Unless declared, it is no outcome.
_ABSENT = {"", ".", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"}


def as_list(value: Any) -> list[Any]:
    """One label or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


@dataclass(frozen=True)
class OutcomeCoding:
    """The declared meaning of labels, by `label_key`."""

    declared: Mapping[str, int]

    @classmethod
    def of(
        cls,
        default_value: Any = None,
        good_value: Any = None,
        unknown_value: Any = None,
        *,
        has_threshold: bool = False,
    ) -> "OutcomeCoding":
        declared: dict[str, int] = {}
        for meaning, labels in ((BAD, default_value), (GOOD, good_value), (UNKNOWN, unknown_value)):
            for label in as_list(labels):
                if declared.setdefault(label_key(label), meaning) != meaning:
                    raise ScorecalError(
                        f'The outcome "{label}" has two meanings. List it under only one of default_value, '
                        "good_value and unknown_value."
                    )
        if GOOD in declared.values() and BAD not in declared.values() and not has_threshold:
            raise ScorecalError("good_value needs default_value too: say which outcome is a default.")
        return cls(declared)

    def _meaning(self, key: str) -> int | None:
        if key in self.declared:
            return self.declared[key]
        if key in _ABSENT:
            return UNKNOWN
        return None if BAD in self.declared.values() else _PLAIN.get(key)

    def read(self, labels: Labels) -> NDArray[np.int8]:
        """Each row's meaning. An undeclared label counts as good, which `check` must then allow."""
        meanings = [self._meaning(label_key(value)) for value in labels.values]
        return np.array([meaning or GOOD for meaning in meanings], dtype=np.int8)[labels.codes]

    def check(self, counts: Mapping[str, float], where: str, section: str = "") -> None:
        """Stop unless every label seen, given with its number of rows, has one certain meaning."""
        rows: dict[str, float] = {}
        spelling: dict[str, str] = {}
        for label, count in counts.items():
            if count:
                key = label_key(label)
                rows[key] = rows.get(key, 0) + count
                spelling.setdefault(key, label_text(label))
        meanings = {key: self._meaning(key) for key in sorted(rows, key=lambda key: -rows[key])}
        undeclared = [spelling[key] for key, meaning in meanings.items() if meaning is None]
        if not undeclared:
            return
        numbers = "If they are numbers of defaults, give the number of obligors as count."
        if section:
            numbers += (
                " If they are arrears, give the number from which a row is a default:  default_at = 91."
            )
        # So many values, or values that hardly repeat, could be customers' data, and a message may end in a log.
        if len(rows) > MOST_LABELS or (len(rows) > 4 and 1.5 * len(rows) > sum(rows.values())):
            raise ScorecalError(
                f"{where}: there are {len(rows):,} or more different values, too many for outcomes. Is it the right "
                f"column? {numbers} If they are outcomes, list each under default_value, good_value or unknown_value."
            )
        seen = ", ".join(f'"{spelling[key][:60]}" ({rows[key]:,.0f})' for key in meanings)
        if BAD not in self.declared.values():
            # Beside 0 and 1, the rarest label is more often a stray than the default.
            is_plain = {GOOD, BAD} <= set(meanings.values())
            likely = [key for key, one in meanings.items() if (one == BAD if is_plain else one != UNKNOWN)]
            raise ScorecalError(
                f"{where}: outcomes are {seen}, not 0 and 1.\n"
                f'Say which is a default, for example:  default_value = "{spelling[likely[-1]]}"{section}. '
                f"{numbers}"
            )
        if BAD not in meanings.values() and len(undeclared) > 1:
            wanted = next(key for key, meaning in self.declared.items() if meaning == BAD)
            raise ScorecalError(
                f'{where}: no outcome is the default_value "{wanted}". The outcomes are {seen}.'
                + suggestion(wanted, undeclared)
            )
        if len(undeclared) > 1 or GOOD in self.declared.values():
            raise ScorecalError(
                f"{where}: the meaning of {listing(undeclared, 12)} is not declared. The outcomes are {seen}.\n"
                f"List each under default_value, good_value or unknown_value{section}. An open loan that has "
                "not defaulted within the horizon is good: leaving such loans out overstates the default rate."
            )


ZERO_OR_ONE = OutcomeCoding.of()
