"""The rows of a lookup table as banks keep them: by score, by score band or by grade."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf, isnan
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from scorecal.core.errors import ScorecalError, listing
from scorecal.core.labels import label_key, label_text, word_code
from scorecal.core.score import MISSING, ScoreType
from scorecal.io.chunk import Chunk, Field
from scorecal.io.source import ReadOptions, open_source
from scorecal.runs.adoption.bands import HIGHEST, LOWEST, ScoreBand, band_of

Lookup: TypeAlias = str | Path | pd.DataFrame | Mapping[str, float] | Mapping[int, float]

_MOST_ROWS = 300_000
# What a column may be called, once the word "score" or the name of the card's score is taken out of its header.
_ROLES = {
    "pd": ("pd", "final pd", "probability of default", "default probability"),
    "from": ("from", "min", "minimum", "lo", "low", "lower", "start"),
    "above": ("above",),
    "to": ("to", "up to", "max", "maximum", "hi", "high", "upper", "end"),
    "below": ("below",),
    "score": ("", "points"),
    "band": ("band", "range", "bin", "interval", "bucket"),
    "grade": ("grade", "rating"),
    "kind": ("kind",),
}
_LIMITS = ("from", "above", "to", "below")
_OPEN_ENDS = (*LOWEST, *HIGHEST, "-", "–")
_TOTALS = ("total", "grand total", "overall")
_NUMBER = r"-?\d+(?:\.\d+)?"


@dataclass(frozen=True)
class LookupRow:
    """A row of a lookup table.

    `key` is a band, one score, or a label: a grade, a worded code, a group of codes or "missing".
    """

    key: ScoreBand | float | str
    pd: float
    _place: Callable[[], str]

    @property
    def place(self) -> str:
        return self._place()


def read_rows(
    lookup: Lookup, card: str, column: str, score: ScoreType, options: ReadOptions
) -> list[LookupRow]:
    if isinstance(lookup, Mapping):
        lookup = pd.DataFrame(
            [(label_text(key), each) for key, each in lookup.items()], columns=["score", "pd"]
        )
    if isinstance(lookup, pd.DataFrame):
        lookup = lookup.replace({-inf: "low", inf: "high"})
    source = open_source(lookup, options)
    header = next(source.readers()).header

    @cache
    def holds_bands(name: str) -> bool:
        cells = (
            v
            for chunk in source.chunks([Field(name, "label")])
            for c in chunk.labels.values()
            for v in c.values
        )
        return any(band_of(cell, score, options.decimal) for cell in cells)

    names = _columns(header, card, column, bool(score.grades), source.name, holds_bands)
    words = tuple(dict.fromkeys([*score.words, MISSING, *_group_names(score), *_OPEN_ENDS, *_TOTALS]))
    labelled = [role for role in ("score", "band") if role in names and not score.grades]
    has_bands = any(holds_bands(names[role]) for role in labelled)
    fields = {
        role: Field(name, "number", percent=score.kind == "percent", codes=words)
        if role in _LIMITS or (role == "score" and labelled and not has_bands)
        else Field(name, "label")
        for role, name in names.items()
    }
    is_percent = re.search(r"%|pct|per ?cent", label_key(names["pd"]))
    fields["pd"] = Field(names["pd"], "number", percent=bool(is_percent))
    if labelled == ["band"] and not has_bands:
        raise ScorecalError(
            f'{source.name}: "{names["band"]}" holds no band, such as 500-549, so the table does not say which scores '
            'each row covers. Add the columns "score_from" and "score_to" or, if these are the scores themselves, '
            'call the column "score".'
        )
    rows: list[LookupRow] = []
    keys = list(map(label_key, header))
    others = [
        Field(name, "label")
        for name in header
        if name.strip() not in names.values() and name.strip() and keys.count(label_key(name)) == 1
    ]
    for chunk in source.chunks([*fields.values(), *others]):
        is_total = np.zeros(chunk.size, dtype=bool)
        for field in others:
            is_total |= chunk.labels[field].is_among(_TOTALS)
        if len(rows) + chunk.size > _MOST_ROWS:
            raise ScorecalError(f"{source.name} has more than {_MOST_ROWS:,} rows. Is it the right file?")
        cells = {role: _cells(chunk, field) for role, field in fields.items()}
        for position in range(chunk.size):
            own = {role: column[position] for role, column in cells.items()}
            # An export's rows for far scores are a guard against undeclared codes, and no part of its curve.
            if own.pop("kind", None) == "far" or all(cell is None for cell in own.values()):
                continue
            given, place = own.pop("pd"), partial(chunk.place, position)
            if is_total[position] and all(cell is None for cell in own.values()):
                continue
            key = _key(own, score, options.decimal, place)
            if not (isinstance(key, str) and label_key(key) in _TOTALS):
                rows.append(LookupRow(key, _share(given, fields["pd"].percent, place), place))
    return _from_the_row_before(rows) if names.keys() & _LIMITS in ({"to"}, {"below"}) else rows


def _group_names(score: ScoreType) -> Iterator[str]:
    for name in score.special or {}:
        if not re.fullmatch(_NUMBER, name):
            yield from (name, name.replace("_", " "))


def _words(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", label_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", header))))


def _columns(
    header: list[str], card: str, column: str, graded: bool, name: str, holds_bands: Callable[[str], bool]
) -> dict[str, str]:
    """The header of each role that the table has."""
    claims: dict[str, list[tuple[bool, str]]] = {}
    for cell in filter(_words, header):
        words = _words(cell)
        unnamed = re.sub(rf"\b({re.escape(_words(column))}|score)\b", "", words).strip()
        bare = re.sub(" (bound|limit)$", "", unnamed)
        # A header that says "score" or just "PD" is surer than one such as "Band" or "Calibrated PD".
        if words in (*_ROLES["pd"], _words(f"{card} pd")):
            claims.setdefault("pd", []).append((True, cell))
        elif role := next((role for role, known in _ROLES.items() if bare in known), None):
            claims.setdefault(role, []).append((unnamed != words, cell))
        elif _is_a_pd(words.split()):
            claims.setdefault("pd", []).append((False, cell))
    found: dict[str, str] = {}
    for role, claimed in claims.items():
        first, *others = [cell for is_sure, cell in claimed if is_sure == max(claimed)[0]]
        if others:
            raise ScorecalError(
                f'{name}: the columns "{first}" and "{others[0]}" stand for the same thing. Rename or remove one.'
            )
        found[role] = first.strip()
    keys: Sequence[str]
    limits = [role for role in _LIMITS if role in found]
    bands = [role for role in ("score", "band") if role in found and not graded and holds_bands(found[role])]
    if bands and not any(max(claims[role])[0] for role in limits):
        keys = bands[:1]  # Beside bands, a bare "Lower" and "Upper" may well be those of the grade's PDs.
    elif graded:
        keys = [role for role in ("score", "grade", "band") if role in found][:1]
    else:
        keys = list(limits)
        if not limits or "kind" in found:
            keys += [role for role in ("score", "band") if role in found][:1]
    is_twice = {"from", "above"} <= found.keys() or {"to", "below"} <= found.keys()
    if "pd" not in found or not keys or (is_twice and not graded):
        wanted = '"grade"' if graded else '"score", or "score_from" with "score_to" or "score_below",'
        hint = (
            " A table by grade needs the card's  grades  in the config."
            if not graded and "grade" in found
            else ""
        )
        raise ScorecalError(
            f'{name} has the columns {listing(header)}. A lookup table needs {wanted} and "pd".{hint}'
        )
    return {role: found[role] for role in (*keys, "pd", "kind") if role in found}


def _is_a_pd(words: list[str]) -> bool:
    """Such as "12m PD", but not the limit of a grade's PDs, or a figure in basis points."""
    return "pd" in words and {"bp", "bps", "basis", "bound", "limit"}.union(
        *(_ROLES[role] for role in _LIMITS)
    ).isdisjoint(words)


def _cells(chunk: Chunk, field: Field) -> list[float | str | None]:
    if field.kind == "label":
        labels = chunk.labels[field]
        return [labels.values[code] or None for code in labels.codes.tolist()]
    words: dict[float, str] = {word_code(position): word for position, word in enumerate(field.codes)}
    return [None if isnan(cell) else words.get(cell, cell) for cell in chunk.numbers[field].tolist()]


def _share(given: float | str | None, percent: bool, place: Callable[[], str]) -> float:
    if not isinstance(given, float):
        raise ScorecalError(f"{place()}: the PD is empty. Fill it in, or delete the row.")
    if not 0 < (share := given / 100 if percent else given) < 1:
        raise ScorecalError(
            f"{place()}: the PD is {given:g}{'%' if percent else ''}, but it must be above 0 and below 1. "
            "Write 3.5% as 0.035, or with its % sign. Accounts in default need no row."
        )
    return share


def _key(
    cells: dict[str, float | str | None], score: ScoreType, decimal: str | None, place: Callable[[], str]
) -> ScoreBand | float | str:
    single = next((cells[role] for role in ("score", "band", "grade") if cells.get(role) is not None), None)
    if isinstance(single, str) and not score.grades and label_key(single) not in map(label_key, score.words):
        return band_of(single, score, decimal) or (float(single) if re.fullmatch(_NUMBER, single) else single)
    if single is not None:
        return single
    low, high = cells.get("from", cells.get("above")), cells.get("to", cells.get("below"))
    if word := next((cell for cell in (low, high) if isinstance(cell, str) and cell not in _OPEN_ENDS), None):
        return word
    limits = cells.keys() & _LIMITS
    if low is None and high is None:
        if len(limits) == 1:
            raise ScorecalError(
                f'{place()}: the only limit is empty. Write "low" or "high" there if the band has an open end, or '
                '"missing" if the row is for missing scores.'
            )
        return MISSING
    if len(limits) == 1 and (limit := high if low is None else low) in score.codes:
        return score.codes[limit]
    end = high if isinstance(high, float) else inf if limits & {"to", "below"} else None
    return ScoreBand(low if isinstance(low, float) else -inf, end, "above" in cells, "below" in cells)


def _from_the_row_before(rows: list[LookupRow]) -> list[LookupRow]:
    """In a table of upper limits alone, each band starts where the one before it ends."""
    bands = sorted(
        ((row.key, row) for row in rows if isinstance(row.key, ScoreBand)), key=lambda pair: pair[0].high or 0
    )
    lows = [-inf, *(band.high or 0.0 for band, _ in bands)]
    return [row for row in rows if not isinstance(row.key, ScoreBand)] + [
        replace(row, key=replace(band, low=low, open_low=not band.open_high))
        for low, (band, row) in zip(lows, bands, strict=False)
    ]
