"""A look at every column of the first rows of a source, when nothing is known about it yet."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorecal.core.errors import ScorecalError
from scorecal.core.labels import Labels, label_key
from scorecal.io.chunk import Field
from scorecal.io.columns import MISSING, as_text, distinct, read_labels
from scorecal.io.date_formats import check_date_format, fits, likely_formats
from scorecal.io.dates import date_readings, days, read_dates, shown_order
from scorecal.io.numbers import NumberColumn, shown_mark
from scorecal.io.reader import Batch, CellError, Reader, ReadOptions
from scorecal.io.totals import Totals, total_words

MOST_ROWS = 500_000
_MOST_CELLS = 10_000_000
_MOST_LABELS = 400
_MOST_WORDS = 5


@dataclass(frozen=True)
class NumberProfile:
    """A column as numbers, with the words in it as their `word_code`."""

    values: NDArray[np.float64]
    words: tuple[str, ...]
    ambiguous: bool


@dataclass(frozen=True)
class Dates:
    values: NDArray[np.datetime64]
    ambiguous: bool
    periods: NDArray[np.int8] | None = None


@dataclass(frozen=True, eq=False)
class Profile:
    """Each reading is None where the cells do not allow it."""

    name: str
    cells: pa.Array
    options: ReadOptions
    presumes_point: bool

    @cached_property
    def words(self) -> list[str]:
        """The name in lower-case words: RiskPerformance, risk_performance and risk.performance agree."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", self.name)
        return re.findall(r"[^\W\d_]+|\d+", label_key(spaced))

    def named(self, pattern: str) -> bool:
        """Whether some of the name's words, one after another, match the pattern."""
        return bool(re.search(rf"\b(?:{pattern})\b", " ".join(self.words)))

    @cached_property
    def labels(self) -> Labels | None:
        """Labels that differ by `label_key`, each in its first spelling."""
        if len(distinct(self.cells[:20_000])[1]) > _MOST_LABELS:
            return None
        found = read_labels(self.cells)
        spellings: dict[str, str] = {}
        for value in found.values:
            spellings.setdefault(label_key(value), value)
        position = {key: index for index, key in enumerate(spellings)}
        codes = np.array([position[label_key(value)] for value in found.values])[found.codes]
        return Labels(codes, list(spellings.values()))

    @cached_property
    def counts(self) -> dict[str, int]:
        """The rows of each label but the empty one, commonest first."""
        if self.labels is None:
            return {}
        pairs = zip(self.labels.values, np.bincount(self.labels.codes).tolist(), strict=True)
        return {label: rows for label, rows in sorted(pairs, key=lambda pair: -pair[1]) if label}

    @cached_property
    def numbers(self) -> NumberProfile | None:
        mark = self.options.decimal or shown_mark([self.cells[:50_000]], self.presumes_point)
        asked: list[bool] = []

        def find_mark() -> str:
            asked.append(True)
            return mark or "."

        words: tuple[str, ...] = ()
        while len(words) <= _MOST_WORDS:
            try:
                values = NumberColumn(Field(self.name, "number", codes=words), find_mark)(self.cells)
            except CellError as error:
                word = as_text(self.cells[error.row : error.row + 1])[0].as_py().strip()
                if word[0].isdigit() or word in words:
                    return None
                words += (word,)
            else:
                mostly_numbers = (values > -1e300).sum() > (values < -1e300).sum()
                return NumberProfile(values, words, bool(asked) and not mark) if mostly_numbers else None
        return None

    @cached_property
    def dates(self) -> Dates | None:
        if not self.starts_with_dates:
            return None
        day_first = shown_order([self.cells]) if self.options.day_first is None else self.options.day_first
        try:
            values, periods = read_dates(self.cells, lambda: day_first is not False, self._date_format)
        except CellError:
            return None
        return None if np.isnat(values).all() else Dates(values, day_first is None, periods)

    @cached_property
    def _first_texts(self) -> list[str]:
        head = as_text(self.cells.drop_null()[:50]).to_pylist()
        return days(pa.array([text for text in head if label_key(text) not in MISSING], pa.string()))[1]

    @cached_property
    def _date_format(self) -> str | None:
        """The declared format, where the first cells have it. Not every column of numbers counts days."""
        declared = self.options.date_format and check_date_format(self.options.date_format)
        return declared if declared and fits(self._first_texts, declared) else None

    @cached_property
    def date_formats(self) -> tuple[str, ...]:
        """The values of `date_format` that would make dates of a column that has none. Amounts may fit too."""
        if self.dates or not likely_formats(self._first_texts):
            return ()
        return likely_formats([text for text in days(self.cells[:5000])[1] if label_key(text) not in MISSING])

    @cached_property
    def starts_with_dates(self) -> bool:
        """Whether most of the first filled cells are dates. It rules out most columns at little cost."""
        texts = self._first_texts
        dated = sum(bool(each.day_first or each.month_first) for each in map(date_readings, texts))
        named = any("%b" in each for each in likely_formats(texts))
        return 2 * dated > len(texts) or named or self._date_format is not None


@dataclass(frozen=True)
class Survey:
    """A profile of each column. `partial` says that the file has more rows than were looked at."""

    columns: list[Profile]
    rows: int
    partial: bool


def survey(reader: Reader, options: ReadOptions) -> Survey:
    """The columns that have a name of their own, as far as a bounded number of cells."""
    names = [name.strip() for name in reader.header]
    positions = [at for at, name in enumerate(names) if name and names.count(name) == 1]
    most = min(MOST_ROWS, _MOST_CELLS // max(len(positions), 1))
    batches, rows = [], 0
    for batch in reader.batches(positions) if positions else ():
        batches.append(batch)
        if (rows := rows + batch.size) > most:
            break
    if not rows:
        raise ScorecalError(f"{reader.name} is empty: it has no rows below a header. Check the export.")
    columns = []
    for at in positions:
        parts = [batch.columns[at] for batch in batches]
        if len({part.type for part in parts}) > 1:
            parts = [as_text(part) for part in parts]
        columns.append(Profile(names[at], pa.concat_arrays(parts)[:most], options, reader.presumes_point))
    if rows <= most:
        _check_totals(reader, batches, dict(zip(positions, columns, strict=True)))
    return Survey(columns, min(rows, most), rows > most)


def _check_totals(reader: Reader, batches: list[Batch], columns: dict[int, Profile]) -> None:
    """Only rows that say so are taken for totals here, since among many columns one may add up by chance."""
    words = [total_words(batch.columns) for batch in batches]
    if not any(words):
        return
    totals, start = Totals(reader.header), 0
    for batch, found in zip(batches, words, strict=True):
        rows, start = slice(start, start + batch.size), start + batch.size
        totals.add(
            batch, {at: each.numbers.values[rows] for at, each in columns.items() if each.numbers}, found
        )
    totals.check_words()
