"""Columns of labels, and the one rule by which two labels are the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WHOLE = re.compile(r"([+-]?\d+)?[.,]0{1,2}|([+-]?\d+)?\.0{4,}")


@dataclass(frozen=True)
class Labels:
    """Row i holds `values[codes[i]]`, and an empty cell is "". Values may share a `label_key`."""

    codes: NDArray[np.integer[Any]]
    values: list[str]

    def is_among(self, wanted: Iterable[object]) -> NDArray[np.bool_]:
        """Which rows hold one of some labels."""
        keys = set(map(label_key, wanted))
        return np.array([label_key(value) in keys for value in self.values], dtype=bool)[self.codes]

    def take(self, rows: NDArray[Any] | slice) -> "Labels":
        return Labels(self.codes[rows], self.values)

    def counts(self, repeats: NDArray[np.float64] | None = None) -> Counter[str]:
        """The number of rows with each value that occurs."""
        counts: Counter[str] = Counter()
        for value, rows in zip(self.values, np.bincount(self.codes, repeats).tolist(), strict=False):
            counts[value] += rows
        return +counts


def label_text(value: object) -> str:
    """A cell as a label: trimmed, with 12.0 as 12, and "" for a missing value. 007 and NA stay."""
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    text = "" if value is None else str(value).strip()
    whole = _WHOLE.fullmatch(text)
    return (whole[1] or whole[2] or "0") if whole else text


def label_key(value: object) -> str:
    """What labels are compared by: their text, whatever its letter case, spacing or Unicode form."""
    return _text_key(value if isinstance(value, str) else label_text(value))


@lru_cache(maxsize=4096)
def _text_key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label_text(text)).casefold().split())


def word_code(position: int) -> float:
    """The number that stands for a special code written as a word. No real score comes near it."""
    return -(2.0**1000) * (position + 1)
