"""Conditions on a column of labels, which hold however the engine stores and prints its values."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from scorecal.core.labels import label_key, label_text
from scorecal.exporting.language import Choice, Dialect, Value

_FEW_LABELS = 12
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?")


def is_among(column: str, labels: Sequence[str], dialect: Dialect) -> str:
    """Whether the column holds one of the labels, whatever its case and outer spaces. "" is missing."""
    key = dialect.key.format(column)
    texts = [label_text(label) for label in labels if label_key(label)]
    tests = [dialect.is_null.format(column), dialect.is_empty.format(key)] if len(texts) < len(labels) else []

    def among(term: str, spellings: Iterable[str]) -> None:
        if values := list(map(dialect.text, dict.fromkeys(spellings))):
            tests.append(dialect.is_in(term, values))

    # A column of floating-point numbers may hold a missing value as NaN.
    not_a_number = ["NAN"] if len(texts) < len(labels) and dialect.is_nan else []
    among(key, [*(spelling for text in texts for spelling in _spellings(text)), *not_a_number])
    if dialect.unpadded:
        among(dialect.unpadded.format(key), (spelling for text in texts for spelling in _unpadded(text)))
    return dialect.operation("OR", *tests) if tests else dialect.operation("=", *map(dialect.number, (1, 0)))


def by_label(column: str, values: Mapping[str, Value], dialect: Dialect) -> list[tuple[str, Value]]:
    """Branches that give each label its value. Many are searched in groups, since every test reads the column anew."""
    # A label such as 1.10 comes before 1.1, which would take it for a padded number, and "NaN" before "".
    labels = sorted(values, key=lambda label: (not re.fullmatch(r"-?\d*\.\d*0", label), not label))
    branches = [(is_among(column, [label], dialect), values[label]) for label in labels]
    if len(labels) <= _FEW_LABELS:
        return branches
    size = math.isqrt(len(labels))
    groups = [slice(start, start + size) for start in range(0, len(labels), size)]
    return [(is_among(column, labels[group], dialect), Choice(branches[group])) for group in groups]


def _spellings(label: str) -> list[str]:
    if _NUMBER.fullmatch(label):
        return _number_spellings(label)
    if label.casefold() in ("true", "false"):  # MySQL, SQL Server and SQLite hold these as 1 and 0.
        return [label.upper(), str(int(label.casefold() == "true"))]
    if re.fullmatch(r"\d{4}-\d\d-\d\d", label):  # A day may be held as its first moment.
        return [label, f"{label} 00:00:00"]
    # What an engine's UPPER may make of a label: some fold only ASCII, and some leave ß alone.
    return [
        folded
        for text in (label, label.lower(), label.title(), label_key(label))
        for folded in (
            text.upper(),
            "".join(letter.upper() if len(letter.upper()) == 1 else letter for letter in text),
            text.replace("ß", "ẞ").upper(),
            text.encode().upper().decode(),
        )
    ]


def _number_spellings(label: str) -> list[str]:
    """Spark and Hive print numbers as Java does: large and small ones, and a finely scaled 0, with an exponent."""
    number = Decimal(label)
    if not number:
        return [label, *(f"0E-{scale}" for scale in range(7, 39))]
    if Decimal("0.001") <= abs(number) < 10**7:
        return [label]
    digits, exponent = f"{number.normalize():E}".split("E")
    return [label, f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"]


def _unpadded(label: str) -> list[str]:
    """What is left of the number in a decimal or floating-point column. Some engines print 0.5 as .5."""
    if not _NUMBER.fullmatch(label):
        return []
    pointed = label if "." in label else f"{label}."
    return [pointed, re.sub(r"^(-?)0\.", r"\1.", pointed)]
