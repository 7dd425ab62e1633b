"""A score band, and the ways in which banks write one in a single cell."""

import re
from dataclasses import dataclass
from decimal import Decimal
from math import inf

from scorecal.core.labels import label_key
from scorecal.core.score import ScoreType

LOWEST, HIGHEST = ("-inf", "low", "min"), ("inf", "+inf", "high", "max")

_LIMIT = rf"(?:-?(?:\d+(?:\.\d+)?|\.\d+)(?: ?%)?|{'|'.join(map(re.escape, LOWEST + HIGHEST))})"
_LOW, _HIGH, _SCORE = rf"(?P<low>{_LIMIT})", rf"(?P<high>{_LIMIT})", r"[^\W\d]\w*"
# Each spelling becomes a sign, in this order. The first drops a label that keeps bands sorted, as in "01: <500".
_SPELLINGS = [
    (re.compile(spelling), sign)
    for spelling, sign in (
        (r"^\w{1,2}(?:: ?|[.)] | (?=[\[(]))", ""),
        ("[–—−~]", "-"),
        ("∞", "inf"),
        (r"^(.+?) ?(?:\+|(?:and|or|&) (?:above|over|more|higher|up))$", r">=\1"),
        (r"^(.+?) (?:and|or|&) (?:below|under|less|lower)$", r"<=\1"),
        (r"≤|\b(?:up to|at most)\b", "<="),
        (r"≥|\b(?:from|at least)\b", ">="),
        (r"\b(?:below|under|less than)\b", "<"),
        (r"\b(?:above|over|more than|greater than)\b", ">"),
    )
]
_FORMS = [
    re.compile(" ?".join(parts))
    for parts in (
        (r"(?P<left>[\[(])", _LOW, "[,;-]", _HIGH, r"(?P<right>[\])])"),
        ("(?P<left>>=?)?", _LOW, "(?:-|to|and|&|,?(?= ?<))", "(?P<right><=?)?", _HIGH),
        (_LOW, "(?P<left><=?)", f"(?:{_SCORE}|-)", "(?P<right><=?)?", _HIGH),
        (f"(?:{_SCORE})?", "(?P<right><=?)", _HIGH),
        (f"(?:{_SCORE})?", "(?P<left>>=?)", _LOW),
    )
]


@dataclass(frozen=True)
class ScoreBand:
    """The scores from `low` to `high`. A limit belongs to it unless it is open. No `high` is up to the next."""

    low: float
    high: float | None
    open_low: bool = False
    open_high: bool = False


def band_of(cell: str, score: ScoreType, decimal: str | None) -> ScoreBand | None:
    """Such as 500-549, below 500, 700+, (500, 550], 500 <= score < 550 or, as SAS writes it, 500 -< 550."""
    text = label_key(cell)
    for spelling, sign in _SPELLINGS:
        text = spelling.sub(sign, text)
    if ";" in text or not text.startswith(("[", "(")):  # In an interval, a comma parts the limits.
        text = _without_commas(text, decimal)
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    # Only the card's kind tells whether its column holds 5% as 5 or as 0.05.
    if found is None or ("%" in text and not score.unit):
        return None
    parts = found.groupdict()
    low = _limit(parts.get("low", "low"), score)
    high = _limit(parts.get("high", "high"), score)
    if not (parts.get("left") or parts.get("right")):
        return ScoreBand(min(low, high), max(low, high))
    return ScoreBand(low, high, parts.get("left") in ("(", ">", "<"), parts.get("right") in (")", "<"))


def _without_commas(text: str, decimal: str | None) -> str:
    if decimal == ",":
        return re.sub(r"(?<=\d),(?=\d)", ".", text)
    return re.sub(r"(?<![\d.])[1-9]\d{0,2}(?:,\d{3})+\b", lambda found: found[0].replace(",", ""), text)


def _limit(text: str, score: ScoreType) -> float:
    if text in LOWEST + HIGHEST:
        return -inf if text in LOWEST else inf
    number = Decimal(text.rstrip(" %"))
    return float(number / 100 if "%" in text and score.kind == "probability" else number)
