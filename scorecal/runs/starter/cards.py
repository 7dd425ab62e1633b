"""Which columns of a new file are likely scores, and how each would be declared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scorecal.core.arrays import Floats
from scorecal.core.grouping import group_rows
from scorecal.core.labels import label_key
from scorecal.core.ranking import rank_z, ranking
from scorecal.core.score import MOST_GRADES
from scorecal.core.table import ScoreTable
from scorecal.data.roles.accounts import AMOUNT, ID
from scorecal.data.roles.dates import as_dates
from scorecal.data.roles.outcome import Outcome
from scorecal.fitting.codes import suspected_codes
from scorecal.io.columns import MISSING
from scorecal.io.survey import Profile

_PROBABILITY = r"pd|prob|proba|probability|p default|p bad"
_SCORE = (
    rf"{_PROBABILITY}|(?!up|down)\w*grade|(?!oper)\w*rating|\w*scor(?:e|es|ing|ecard)|points|pts|fico|vantage|"
    r"altman|logit|log ?odds|puntaje|\w*评分|\w*评级"
)
# These name a score only in plain company: a risk band is one, but a risk weight or an income band is not.
_HINT = r"risk|bureau|model|margin|band|tier|pred|predicted|prediction"
_PLAIN = (
    rf"{_HINT}|class|category|level|estimate|external|internal|credit|app|application|behav\w*|output|value|raw|"
    r"new|old|final|default|svm|gbm|xgb|lgbm?|rf|ml|nn|\w|\d+"
)
_ABOUT_A_SCORE = r"version|reason|date|since|num|count|flag|source|type|name|change|basis points"
# Known only after the outcome.
_LEAK = (
    r"last (?:pymnt|payment|fico)|recover\w*|total (?:rec|pymnt)|prncp|charged? ?off|writ\w+ ?off|loss|"
    r"collection|settlement|(?:months|days|time) to|dpd|default\w*|bads?|status|outcome"
)
_NO_GRADE = (*MISSING, "nr", "wr", "unrated", "not rated", "no hit", "unknown", "-")
_LETTERS = re.compile(r"(?:([a-z]{1,3}|[a-z]+(?= ?\d)) ?)?(\d{0,3})([a-z]?)([+-]?)")
_CLEAR_Z = 2.0
_TOO_GOOD = 0.97
_MOST_ACTIVE = 6
_MOST_IDLE = 6


@dataclass(frozen=True, eq=False)
class CardGuess:
    """A likely score. `score` is NaN for a code. `caveat` is the reason, if any, to leave it commented out."""

    column: Profile
    score: Floats
    auc: float = np.nan
    z: float = 0.0
    grades: tuple[str, ...] = ()
    special: tuple[float | str, ...] = ()
    caveat: str | None = None
    twin: str = ""

    @property
    def higher_is(self) -> str | None:
        return None if abs(self.z) < _CLEAR_Z else "riskier" if self.z > 0 else "safer"

    @property
    def kind(self) -> str | None:
        """A kind makes the card promise a PD, so the name has to say so too."""
        if self.grades or not self.column.named(_PROBABILITY) or self.z < 0 or np.nanmin(self.score) < 0:
            return None
        highest = np.nanmax(self.score)
        return "probability" if highest <= 1 else "percent" if highest <= 100 else None


def find_cards(columns: Sequence[Profile], outcome: Outcome | None) -> list[CardGuess]:
    """Likely scores, the best ranking first. Only one that is named as a score, and ranks, has no doubt."""
    found = [card for column in columns if (card := _card(column, outcome))]
    cards: list[CardGuess] = []
    # The finest form of a score comes first, and grades before their ranks.
    for card in sorted(found, key=lambda c: (bool(c.caveat), -len(np.unique(c.score)), not c.grades)):
        if _is_named(card.column) and (twin := next((c for c in cards if _follows(card, c)), None)):
            card = replace(card, caveat="twin", twin=twin.column.name)
        cards.append(card)
    cards.sort(key=lambda card: -np.nan_to_num(card.auc))
    active = [card for card in cards if not card.caveat]
    idle = [replace(card, caveat="many") for card in active[_MOST_ACTIVE:]]
    idle += sorted((card for card in cards if card.caveat), key=lambda card: card.caveat == "unnamed")
    return active[:_MOST_ACTIVE] + idle[:_MOST_IDLE]


def _is_named(column: Profile) -> bool:
    hinted = column.named(_HINT) and all(re.fullmatch(_PLAIN, word) for word in column.words)
    return (hinted or column.named(_SCORE)) and not column.named(_ABOUT_A_SCORE)


def _is_date(column: Profile) -> bool:
    dates = as_dates(column)
    return dates is not None and dates.days is not None


def _card(column: Profile, outcome: Outcome | None) -> CardGuess | None:
    named = _is_named(column)
    if column.named(f"{ID}|index|unnamed|zip|code") and not named:
        return None
    if (column.named(AMOUNT) and not column.named(rf"\w*score|{_PROBABILITY}")) or _is_date(column):
        return None
    if column.named(_LEAK) and (not named or column.named("last")):
        return None
    card = _numeric(column, outcome) if column.numbers else _graded(column) if named else None
    if card is None or len(np.unique(card.score[~np.isnan(card.score)])) < (2 if named else 5):
        return None
    table = _table(card.score, outcome)
    if table is None:
        return card if named else None
    auc, z = ranking(table).auc, rank_z(table)
    card = replace(card, auc=max(auc, 1 - auc), z=z)
    if card.grades and z <= -_CLEAR_Z:
        card = replace(card, grades=card.grades[::-1], score=-card.score, z=-z)
    if not named:
        return replace(card, caveat="unnamed") if card.higher_is and card.auc < _TOO_GOOD else None
    if card.auc > _TOO_GOOD and len(table) <= 3:
        return None
    # Grades of a known scale have a direction of their own, which a few defaults need only not contradict.
    return card if card.higher_is or (card.grades and card.z > 0) else replace(card, caveat="weak")


def _table(score: Floats, outcome: Outcome | None) -> ScoreTable | None:
    """The table of the ordinary scores, if it has both outcomes."""
    if outcome is None:
        return None
    rows = ~np.isnan(score) & ~np.isnan(outcome.defaults)
    if not rows.any():
        return None
    count = outcome.count.numbers.values[rows] if outcome.count and outcome.count.numbers else None
    defaults = outcome.defaults[rows]
    table = group_rows(score[rows], defaults == 1 if count is None else defaults, count=count)
    return table if len(table) > 1 and 0 < table.rate < 1 else None


def _numeric(column: Profile, outcome: Outcome | None) -> CardGuess:
    assert column.numbers
    score = np.where(column.numbers.values < -1e300, np.nan, column.numbers.values)
    table = _table(score, outcome)
    # A probability's 0 and 1 are never codes.
    codes = suspected_codes(table) if table and (table.score[0] < 0 or table.score[-1] > 1) else []
    words = [word for word in column.numbers.words if not word.startswith("#")]
    return CardGuess(column, np.where(np.isin(score, codes), np.nan, score), special=(*codes, *words))


def _graded(column: Profile) -> CardGuess | None:
    special = [label for label in column.counts if label_key(label) in _NO_GRADE]
    grades = [label for label in column.counts if label not in special]
    if not column.labels or not 2 <= len(grades) <= MOST_GRADES:
        return None
    places = {label: _place_on_scale(label) for label in grades}
    if None in places.values():
        return None
    grades.sort(key=lambda label: places[label] or ())
    rank = {label: float(position) for position, label in enumerate(grades)}
    score = np.array([rank.get(label, np.nan) for label in column.labels.values])[column.labels.codes]
    return CardGuess(column, score, grades=tuple(grades), special=tuple(special))


def _place_on_scale(label: str) -> tuple[str | int, ...] | None:
    """The order of A1 to G5, of AAA to D with + and -, of Aaa to C, of 1a to 9c, and of low to high."""
    key = label_key(label).replace("−", "-").replace("–", "-")
    words = ("very low", "low", "medium", "high", "very high")
    if (word := key.removesuffix(" risk")) in words:
        return ("", words.index(word), 0, "", 0)
    match = _LETTERS.fullmatch(key)
    if not match or (match[3] and not match[2]):
        return None
    letters, number, suffix, sign = match.groups("")
    # SD and RD are the agencies' selective and restricted default.
    letters = "dd" if letters in ("sd", "rd") else letters
    return (letters[:1], -len(letters), int(number or 0), suffix, {"+": -1, "-": 1}.get(sign, 0))


def _follows(card: CardGuess, other: CardGuess) -> bool:
    """Whether a card only restates another: as its rank, in coarser bands or on another scale."""
    rows = np.flatnonzero(~np.isnan(card.score) & ~np.isnan(other.score))[:20_000]
    if other.caveat or len(rows) < 5:
        return False
    order = rows[np.argsort(other.score[rows], kind="stable")]
    steps, tied = np.diff(card.score[order]), np.diff(other.score[order]) == 0
    return not steps[tied].any() and bool((steps >= 0).all() or (steps <= 0).all())
