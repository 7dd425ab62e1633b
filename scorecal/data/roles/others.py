"""Which columns are likely the sampling weight, the exposure, the segment and the hold-out sample."""

import re
from collections.abc import Sequence

import numpy as np

from scorecal.core.labels import label_key
from scorecal.io.survey import Profile

_SAMPLING = r"(?:re)?sampl\w*|smp|samp|case|obs|observation|row|record|survey|design|pop\w*|freq\w*|final"
_SAMPLE = r"sampl\w*|muestr\w*|amostr\w*|[eé]chantillon\w*|campion\w*|stichprobe\w*|expansi[oó]n|expans[aã]o"
_WEIGHT = (
    r"weights?|weighting|wt|wts|wgt|wght|w|(?:stichproben)?gewicht\w*|poids|peso|pond[eé]ra\w*|waga|vikt|bobot|вес|"
    r"(?:样本|抽样)?权重"
)
_SAMPLING_WEIGHT = (
    rf"(?:(?:{_SAMPLING}) ?)+(?:{_WEIGHT}|factor)|(?:expansion|raising|gross\w* up|weight\w*) factor|"
    rf"(?:{_WEIGHT}|fac?tor)(?: d[aeio]?)? (?:{_SAMPLE})|hochrechnungsfaktor"
)
_AGE = (
    r"mob|months? on books?|(?:loan|account) age(?: months)?|age(?: in)? months|seasoning|dev\w* month|账龄"
)
_SEGMENTS = (r"segment\w*", r"portfolio|product", r"purpose|channel|region|sector|industry")
_TEST_LABELS = ("test", "testing", "holdout", "hold-out", "oot", "out of time", "validation", "valid", "val")
_MOST_SEGMENTS = 20
_MOST_STRATA = 50


def _amounts(columns: Sequence[Profile], name: str) -> list[Profile]:
    """The columns whose whole name matches, with numbers of 0 or more."""
    named = [column for column in columns if re.fullmatch(name, " ".join(column.words))]
    return [column for column in named if column.numbers and not (column.numbers.values < 0).any()]


def find_weight(columns: Sequence[Profile]) -> tuple[Profile, bool] | None:
    """A sampling weight, and whether it surely is one. Many things have a weight, but few have so few values."""
    if found := _amounts(columns, _SAMPLING_WEIGHT):
        return found[0], True
    for column in _amounts(columns, rf"(?:{_WEIGHT})(?: \d+| col| column| var)?"):
        assert column.numbers
        values = np.unique(column.numbers.values)
        return column, len(column.words[0]) > 1 and len(values) <= min(_MOST_STRATA, len(column.cells) / 10)
    return None


def find_ages(columns: Sequence[Profile]) -> list[Profile]:
    """The columns that are named as the months for which a loan has run."""
    return _amounts(columns, _AGE)


def find_exposure(columns: Sequence[Profile]) -> Profile | None:
    return next(iter(_amounts(columns, "exposure|ead")), None)


def find_segment(columns: Sequence[Profile]) -> Profile | None:
    for pattern in _SEGMENTS:
        for column in columns:
            if column.named(pattern) and 2 <= len(column.counts) <= _MOST_SEGMENTS:
                return column
    return None


def find_sample(columns: Sequence[Profile]) -> tuple[Profile, str] | None:
    """A column that splits the rows, and its label for the held-out ones."""
    for column in columns:
        if column.named(r"sample|split|partition|set|dataset|subset|role") and 2 <= len(column.counts) <= 4:
            by_key = {label_key(label): label for label in column.counts}
            if test := next((by_key[key] for key in _TEST_LABELS if key in by_key), None):
                return column, test
    return None
