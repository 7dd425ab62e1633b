"""What an export needs of a language: names, text, numbers, a few functions, and a choice among values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scorecal.core.errors import ScorecalError


@dataclass(frozen=True)
class Choice:
    """The value of the first condition that holds, or else `otherwise`, or else none."""

    branches: "Sequence[tuple[str, Value]]"
    otherwise: "Value | None" = None


Value = str | Choice


@dataclass(frozen=True)
class Dialect:
    """How one language spells each operation.

    The defaults are standard SQL. In each template, {0} is a column or another expression.
    """

    title: str
    quotes: str = '""'
    double: str = "CAST({0} AS DOUBLE PRECISION)"
    # Text to a number, where the engine can answer NULL instead of stopping the query.
    parse: str | None = None
    key: str = "UPPER(TRIM(CAST({0} AS VARCHAR(4000))))"
    # A key without the zeros at its end, with which decimal types pad a number.
    unpadded: str | None = "REPLACE(RTRIM(REPLACE({0}, '0', ' ')), ' ', '0')"
    is_null: str = "{0} IS NULL"
    # For languages in which arithmetic on a missing value is an error or a note, or a comparison holds.
    is_present: str | None = None
    is_empty: str = "{0} = ''"
    is_nan: str | None = None
    # For engines that would quietly read text as a number. {1} is the column after that conversion.
    is_blank: str | None = None
    is_text: str | None = None
    logit: str = "LN({0} / (1 - {0}))"
    logistic: str = "1 / (1 + EXP(-{0}))"
    null: str = "NULL"
    prefix: str = ""
    # Characters that the engine or its usual client acts on even inside quotes. They are written by code.
    active: str = ""
    character: str = "CHR({0})"
    # The operator that joins text, or None for CONCAT.
    join: str | None = " || "
    never_in_names: str = r"\x00"
    longest_name: int = 128
    # Numbers with a larger exponent than this are cast from text, since the engine has no such literal.
    exponents: int = 400
    # Whether a subquery may give two columns one name, of which the engine then reads the first.
    hides_twins: bool = False
    # Whether its usual client reads a file as UTF-8 only after a byte-order mark.
    needs_mark: bool = False

    def file(self, code: str) -> bytes:
        return code.encode("utf-8-sig" if self.needs_mark and not code.isascii() else "utf-8")

    def name(self, name: str) -> str:
        """A quoted identifier, spelt exactly as given."""
        if not isinstance(name, str) or not name:
            raise ScorecalError(f"{name!r} is not a column name. Give the name as text.")
        if found := re.search(self.never_in_names, name):
            raise ScorecalError(
                f"The name {name!r} holds {found[0]!r}, which cannot be quoted in {self.title}. Rename it."
            )
        return self._quoted(name)

    def _quoted(self, name: str) -> str:
        return self.quotes[0] + name.replace(self.quotes[1], 2 * self.quotes[1]) + self.quotes[1:]

    def fitting_names(self, endings: Mapping[str, str], taken: Iterable[str]) -> dict[str, str]:
        """For each name that an export creates, one that the engine can hold and that keeps its ending.

        Some engines would cut a long name short without a word, and two might then be the same.
        """
        used, fitted = {name.casefold() for name in (*taken, *endings)}, {}
        for name, ending in endings.items():
            stem, copy = re.sub(self.never_in_names, "_", name.removesuffix(ending)), 1
            fitted[name] = self.cut(stem, ending)
            while fitted[name] != name and fitted[name].casefold() in used:
                fitted[name] = self.cut(stem, f"_{(copy := copy + 1)}{ending}")
            used.add(fitted[name].casefold())
        return fitted

    def cut(self, stem: str, ending: str = "") -> str:
        return stem.encode()[: self.longest_name - len(ending.encode())].decode(errors="ignore") + ending

    def text(self, text: str | None) -> str:
        if text is None:
            return self.null
        if "\0" in text:
            raise ScorecalError(f"The label {text!r} holds a null character. Rename it.")
        split = re.split(f"([{self.active}])", text) if self.active else [text]
        parts = [
            self.character.format(ord(part)) if i % 2 else self.prefix + "'" + part.replace("'", "''") + "'"
            for i, part in enumerate(split)
            if part or not text
        ]
        return (
            f"CONCAT({', '.join(parts)})"
            if len(parts) > 1 and not self.join
            else (self.join or "").join(parts)
        )

    def number(self, value: float) -> str:
        """A literal that loses no bit. The exponent keeps engines from doing decimal arithmetic on it."""
        if value == round(value) and abs(value) < 2**31:
            return str(round(value))
        digits, _, exponent = repr(float(value)).partition("e")
        literal = f"{digits}E{int(exponent or 0)}"
        return self.double.format(f"'{literal}'") if abs(int(exponent or 0)) > self.exponents else literal

    def operation(self, operator: str, *terms: str) -> str:
        """Terms joined by an arithmetical, comparing or logical operator. One term stands alone."""
        return f" {operator} ".join(terms)

    def bracketed(self, term: str) -> str:
        return f"({term})"

    def is_in(self, term: str, values: Sequence[str]) -> str:
        return f"{term} = {values[0]}" if len(values) == 1 else f"{term} IN ({', '.join(values)})"

    def unless_missing(self, source: str, value: Value) -> Value:
        """`value`, which is worked out from `source` and is missing where that is."""
        return Choice([(self.is_present.format(source), value)]) if self.is_present else value


def comment_text(text: str) -> str:
    """Text without any character that could end a comment or mean something to a client."""
    return re.sub(r"[^\w .,:=+()<>-]", "?", text)
