"""Totals rows, in any source: rows that hold the sums of the other rows."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isclose

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorecal.core.arrays import Floats, Mask
from scorecal.core.errors import ScorecalError
from scorecal.io.chunk import Chunk, Field
from scorecal.io.columns import MIXED, as_text, flags
from scorecal.io.reader import Batch

# An engine returns groups of identical rows, with their number in this column.
REPEATS = Field("scorecal_rows", "number")

_WORDS = (
    "totals?|totale?s?|totaal|totalt|sum|summe|summa|suma|somme|gesamt|gesamtsumme|gesamtergebnis|"
    "insgesamt|razem|toplam|итого|всего|合计|合計|总计|總計|総計|小计|합계|all|overall"
)
# The engines use it too, so it keeps to what every dialect of regular expressions has.
TOTAL = rf"(?i)^\s*(?:(?:grand |sub[- ]?)?(?:{_WORDS})(?:[ :(].*)?|.* (?:total|ergebnis))\s*$"
# Beside so many rows, no row holds their exact sum by chance.
_MANY = 20
# Each level of subtotals holds the rows once more.
_LEVELS = (1, 2, 3)


def names_a_total(text: str) -> bool:
    return bool(pc.match_substring_regex(text, TOTAL).as_py())


@dataclass
class _Sums:
    """Of one column of numbers in some rows: the sum, the largest and how many are not 0."""

    total: float = 0
    largest: float = 0
    parts: int = 0

    def add(self, values: Floats, repeats: Floats | None) -> None:
        self.total += float(values.sum() if repeats is None else (values * repeats).sum())
        self.largest = max(self.largest, float(values.max(initial=0)))
        self.parts += int(np.count_nonzero(values != 0) if repeats is None else repeats[values != 0].sum())


@dataclass
class _Marked:
    """The rows that have a word such as Total in one column, the first of them, and the others' largest numbers."""

    place: Callable[[], str]
    largest_other: dict[int, float]
    sums: defaultdict[int, _Sums] = field(default_factory=lambda: defaultdict(_Sums))


class Totals:
    """Refuses a table in which some rows hold the sums of the others, if that cannot be chance.

    It cannot where those rows say Total, where the other rows are many, or where two columns add up in a row
    that has an empty cell. A word alone shows nothing: a borrower may be called Total.
    """

    def __init__(self, header: Sequence[str]) -> None:
        self.header = header
        self.sums: defaultdict[int, _Sums] = defaultdict(_Sums)
        self.marked: dict[int, _Marked] = {}
        # By column, the row with its largest number: its position, its place and whether it has an empty cell.
        self.top: dict[int, tuple[int, Callable[[], str], bool]] = {}
        self.rows = 0

    def add(
        self,
        batch: Batch,
        numbers: Mapping[int, Floats],
        words: Mapping[int, Mask],
        repeats: Floats | None = None,
    ) -> None:
        """Take in a batch.

        `numbers` are by position, `words` marks the cells that name a total, and a row counts `repeats` times.
        """
        for column in words.keys() - self.marked.keys():
            so_far = {at: self.sums[at].largest for at in numbers}
            self.marked[column] = _Marked(partial(batch.place, int(words[column].argmax())), so_far)
        for at, values in numbers.items():
            # Empty cells and a score's codes add nothing.
            values = values if values.min() > -1e300 else np.where(values > -1e300, values, 0)
            before = self.sums[at].largest
            self.sums[at].add(values, repeats)
            if self.sums[at].largest > before:
                row = int(values.argmax())
                has_gap = any(_is_gap(column, row) for column in batch.columns.values())
                self.top[at] = self.rows + row, partial(batch.place, row), has_gap
            for column, found in self.marked.items():
                rows = words.get(column, np.zeros(batch.size, bool))
                found.sums[at].add(values[rows], None if repeats is None else repeats[rows])
                found.largest_other[at] = values[~rows].max(initial=found.largest_other.get(at, 0))
        self.rows += batch.size

    def check_words(self) -> None:
        for column, marked in sorted(self.marked.items()):
            for at, own in marked.sums.items():
                whole = self.sums[at]
                stands_out = own.largest > marked.largest_other[at] and whole.parts - own.parts > 1
                if stands_out and _level(own.total, whole.total - own.total):
                    raise self._error(f'{marked.place()}, column "{self.header[column].strip()}"', at)

    def check(self) -> None:
        self.check_words()
        agreeing: defaultdict[tuple[int, int], int] = defaultdict(int)
        for at, (row, place, has_gap) in self.top.items():
            sums = self.sums[at]
            if sums.parts > 2 and (level := _level(sums.total - sums.largest, sums.largest)):
                agreeing[row, level] += 1
                many = sums.parts > _MANY
                if (many and level == 1) or (agreeing[row, level] > 1 and (has_gap or many)):
                    raise self._error(place(), at)

    def _error(self, place: str, at: int) -> ScorecalError:
        return ScorecalError(
            f'{place}: this is a totals row, which holds the sum of "{self.header[at].strip()}" over other '
            "rows, so they would count twice. Delete the row, and any subtotals."
        )


def summands(chunk: Chunk, positions: Mapping[Field, int]) -> tuple[dict[int, Floats], dict[int, Mask]]:
    """By position, a chunk's numbers, and its labels that name a total. An outcome of 0 and 1 is numbers."""
    numbers = {positions[field]: values for field, values in chunk.numbers.items() if field != REPEATS}
    words = {}
    for each, labels in chunk.labels.items():
        values = np.array([float(value) if value.isdecimal() else 0 for value in labels.values])
        if values.any():
            numbers.setdefault(positions[each], values[labels.codes])
        if named := total_words({0: pa.array(labels.values, pa.string())}):
            words[positions[each]] = named[0][labels.codes]
    return numbers, words


def total_words(columns: Mapping[int, pa.Array]) -> dict[int, Mask]:
    """For each column that has a word such as Total, the cells that do."""
    found = {
        at: flags(pc.match_substring_regex(as_text(column), TOTAL))
        for at, column in columns.items()
        if column.type == MIXED or not (pa.types.is_primitive(column.type) or pa.types.is_nested(column.type))
    }
    return {at: cells for at, cells in found.items() if cells.any()}


def _level(more: float, once: float) -> int:
    """How many times one sum holds the other, or 0."""
    return next((level for level in _LEVELS if once > 0 and isclose(more, level * once, rel_tol=1e-7)), 0)


def _is_gap(column: pa.Array, row: int) -> bool:
    """Whether a cell is empty, and the one before or after it is not."""
    cells = as_text(column[max(row - 1, 0) : row + 2]).to_pylist()
    filled = [bool(cell and cell.strip()) for cell in cells]
    return any(filled) and not filled[min(row, 1)]
