"""Which column is likely the outcome, and what its labels mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from scorecal.core.labels import label_key
from scorecal.io.columns import MISSING
from scorecal.io.survey import Profile

BAD_NAME = (
    r"(?:is|ever)?default\w*|(?:is|ever)?bads?|dflt|def|npl|charged? ?off|writ\w+ ?off|bankrupt\w*|"
    r"insolven\w*|not (?:fully )?(?:re)?paid|unpaid|dlq\w*|delinquent|ausfall\w*|d[eé]faut|"
    r"(?:是否)?违约(?:标[志识记签])?"
)
_GOOD_NAME = (
    r"(?:is)?goods?|(?:re)?paid|performing|creditab\w*|creditworthy|surviv\w*|(?:non|not|no) ?default\w*"
)
_OUTCOME_NAME = r"target|outcome|status|performance|response|event|label|class|y|flag|gb"
_HISTORY = r"prior|prev\w*|past|hist\w*|on file|num|rec|pred\w*|date|amount|amnt|reason|rate|ratio|share|pct"
_BAD_LABEL = (
    r"\b(?:bad|default\w*|charged?[ -]?off|writ\w+[ -]?off|bankrupt\w*|npl|loss|non[ -]?performing)\b"
)
_LATE_LABEL = r"\b(?:90|120|180) ?(?:\+|dpd)"
_NOT_BAD_LABEL = r"\b(?:non|not|no)[ -]?(?:bad|default|bankrupt)"
_UNKNOWN_LABEL = (
    r"\b(?:unknown|indet\w*|pending|reject\w*|declined|cancel\w*|"
    r"withdrawn|excluded|immature|ntu|not taken up)\b"
)
_GOOD_LABEL = (
    r"^(?:0|n|no|false)$|\b(?:goods?|(?:re)?paid|current|open|active|live|performing|settled|closed|completed|"
    r"(?:non|not|no)[ -]?(?:bad|default\w*)|late|past due|dpd|grace|arrears)\b"
)
_YES, _NO = ("1", "true", "y", "yes", "t", "ja", "oui"), ("0", "false", "n", "no", "f", "nein", "non")
# Every word of a count's name is one of these, so that OfferNumber and DefaultedAtInstalment are no counts.
_TALLY = r"n|no|nr|num|number|of|total|count|cnt|sum|freq\w*|all|observed|obs|\d+|m|y"
_UNITS = r"obligors?|accounts?|loans?|borrowers?|issuers?|customers?|firms|cases|rows|records|applications"
_DEFAULTS = r"defaults?|bads?|defaulted|defaulters|events|d"
# A column that is named as a count makes the file a table of frequencies if its mean is this large.
LEAST_MEAN_COUNT = 10
_MOST_OUTCOMES = 15
_MOSTLY_DEFAULTS = 0.75


@dataclass(frozen=True)
class Outcome:
    """A likely outcome. `meanings` lists labels by config key, and is empty for 0/1 and for counts.

    `sure` says that name and values both make the column the outcome, and `settled` that the meanings need no
    business knowledge. `rivals` are other columns that could be the outcome.
    """

    column: Profile
    defaults: NDArray[np.float64]
    sure: bool = True
    settled: bool = True
    meanings: dict[str, list[str]] = field(default_factory=dict)
    count: Profile | None = None
    rivals: tuple[Profile, ...] = ()


def find_outcome(columns: Sequence[Profile]) -> Outcome | None:
    merits = {column: _merit(column) for column in columns if 1 <= len(_outcomes(column)) <= _MOST_OUTCOMES}
    counted = _counted(columns)
    # Beside an outcome of its own for each row, numbers of accounts and of defaults are a borrower's history.
    if counted and all(merit < 4 for column, merit in merits.items() if column is not counted.column):
        return counted
    # Of default and default_12m_proxy, the plainer name wins. Outcomes tend to come last.
    ranked = sorted(merits, key=lambda column: (merits[column], -len(column.words)))[::-1]
    if not ranked or not merits[best := ranked[0]]:
        return None
    found = _meanings(best, named=merits[best] > 2 and len(_outcomes(best)) > 1)
    rivals = [
        column
        for column in ranked[1:]
        if merits[column] > 2
        and not np.array_equal(_meanings(column, named=True).defaults, found.defaults, equal_nan=True)
    ]
    tied = any((merits[c], len(c.words)) == (merits[best], len(best.words)) for c in rivals)
    return replace(found, sure=found.sure and not tied, rivals=tuple(rivals))


def _outcomes(column: Profile) -> list[str]:
    return [label for label in column.counts if label_key(label) not in MISSING or label_key(label) == "none"]


def reads_as_closed(label: str) -> bool:
    return bool(
        re.search(r"\b(?:closed|(?:re|pre)paid|paid (?:off|up|in full)|settled|matured)\b", label_key(label))
    )


def reads_as_default(label: str) -> bool:
    key = label_key(label)
    return bool(re.search(f"{_BAD_LABEL}|{_LATE_LABEL}", key)) and not re.search(_NOT_BAD_LABEL, key)


def _merit(column: Profile) -> int:
    labels = _outcomes(column)
    two, worded = len(labels) == 2, any(map(reads_as_default, labels))
    if column.named(_HISTORY) or (column.numbers and len(labels) > 3):
        return 0
    if column.named(BAD_NAME):
        return 6 + two
    if column.named(_OUTCOME_NAME) and worded:
        return 5
    if column.named(_GOOD_NAME) and two:
        return 4
    if column.named("target|outcome|performance") or (two and column.words in (["y"], ["label"], ["class"])):
        return 3
    return 2 if worded else int(two and (column.named(_OUTCOME_NAME) or _yes_and_no(labels) is not None))


def _yes_and_no(labels: Sequence[str]) -> tuple[list[str], list[str]] | None:
    yes, no = ([label for label in labels if label_key(label) in words] for words in (_YES, _NO))
    return (yes, no) if len(yes) + len(no) == len(labels) else None


def _meanings(column: Profile, *, named: bool) -> Outcome:
    assert column.labels
    labels = _outcomes(column)
    unknown = [label for label in labels if re.search(_UNKNOWN_LABEL, label_key(label))]
    bad = [label for label in labels if reads_as_default(label)]
    settled, plain = len(bad) == 1 and len(labels) == 2 and not unknown, False
    if answers := _yes_and_no(labels):
        yes, no = answers
        says_good, says_bad = column.named(_GOOD_NAME), column.named(BAD_NAME)
        if column.named(r"not (?:fully )?(?:re)?paid|(?:non|not|no) (?:default\w*|performing)"):
            says_bad = not (says_good := column.named(r"default\w*"))
        rare = sum(column.counts[label] for label in yes) < sum(column.counts[label] for label in no)
        yes_is_bad = says_bad if says_bad != says_good else rare
        # Only the user can say that a 0, or a no, is the default.
        bad, settled = yes if yes_is_bad else no, yes_is_bad
        zero_one = all(label_key(label) in ("0", "1", "true", "false") for label in labels)
        plain = zero_one and yes_is_bad
        # A run takes 1 for a default without asking, so a doubt must hold back the column itself.
        named = named and (settled or not zero_one)
    elif not bad:
        bad = [label for label in labels if label not in unknown][-1:]
    good = [label for label in labels if label not in bad and label not in unknown]
    # Of several others, only those that read as good are offered as such. The rest are left to the user.
    if len(good) > 1 and (known := [label for label in good if re.search(_GOOD_LABEL, label_key(label))]):
        good = known
    value = dict.fromkeys(good, 0.0) | dict.fromkeys(bad, 1.0)
    defaults = np.array([value.get(label, np.nan) for label in column.labels.values])[column.labels.codes]
    meanings = {"default_value": bad}
    if len(labels) > 2:
        meanings |= {"good_value": good, "unknown_value": unknown}
    named = named and (defaults == 1).sum() <= _MOSTLY_DEFAULTS * (defaults >= 0).sum()
    return Outcome(column, defaults, named, settled, {} if plain else meanings)


def _whole_numbers(column: Profile) -> NDArray[np.float64] | None:
    values = column.numbers.values if column.numbers else np.array([np.nan])
    return values if ((values >= 0) & (values == np.floor(values))).all() else None


def is_tally(column: Profile) -> bool:
    """Whether the name is that of a number of obligors."""
    return _all_words(column, f"{_TALLY}|{_UNITS}") and not _all_words(column, r"\d+|m|y|of|no|nr|all")


def _all_words(column: Profile, pattern: str) -> bool:
    return all(re.fullmatch(pattern, word) for word in column.words)


def find_count(columns: Sequence[Profile]) -> Profile | None:
    """Beside outcome labels, a column that is named as a number of accounts and holds large ones."""
    for column in filter(is_tally, columns):
        counts = _whole_numbers(column)
        if counts is not None and counts.mean() >= LEAST_MEAN_COUNT and not _is_serial(counts):
            return column
    return None


def _is_serial(numbers: NDArray[np.float64]) -> bool:
    steps = np.diff(np.sort(numbers))
    return bool(len(steps) > 20 and steps.min() == np.median(steps) == 1)


def _counted(columns: Sequence[Profile]) -> Outcome | None:
    """Aggregated rows: a number of defaults beside a number of obligors that is never smaller."""
    for column in columns:
        if not (column.named(_DEFAULTS) and _all_words(column, f"{_DEFAULTS}|{_TALLY}|{_UNITS}")):
            continue
        defaults = _whole_numbers(column)
        if defaults is None or (defaults.max() <= 1 and not column.named("defaults|bads")):
            continue
        for total in filter(is_tally, columns):
            counts = _whole_numbers(total)
            if (
                counts is not None
                and (defaults <= counts).all()
                and counts.max() > 2
                and not _is_serial(counts)
            ):
                return Outcome(column, defaults, count=total)
    return None
