"""Rows that are not data: empty rows, repeats of the header, and totals."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorecal.data.columns import flags, matches
from scorecal.errors import ScorecalError

_WORDS = (
    "totals?|totale?s?|totaal|totalt|sum|summe|summa|suma|somme|gesamt|gesamtsumme|gesamtergebnis|"
    "insgesamt|razem|toplam|итого|всего|合计|合計|总计|總計|総計|합계|average|mean"
)
_TOTAL = rf"(?i:(?:grand |sub[- ]?)?(?:{_WORDS}))"
_TOTAL_CELL = rf"\s*(?:{_TOTAL}(?:[ :(].{{0,40}})?|.{{0,40}} (?i:total)|All)\s*"


def mentions_total(text: str) -> bool:
    return bool(pc.match_substring_regex(text, rf"(?:^|[^\w])(?:{_TOTAL}|All)(?:[^\w]|$)").as_py())


def blank(text: pa.Array) -> NDArray[np.bool_]:
    return ~flags(pc.invert(pc.utf8_is_space(text)))


def _same_as(text: pa.Array, name: str) -> NDArray[np.bool_]:
    cells = pc.utf8_lower(pc.utf8_trim(text.fill_null(""), " \t\ufeff"))
    return flags(pc.equal(cells, pc.utf8_lower(name.strip())))


def data_rows(
    columns: Sequence[pa.Array], header: Sequence[str], place: Callable[[int], str], *, last: bool
) -> NDArray[np.intp]:
    """The positions of the data rows, given every column as text with null for empty.

    `last` says that the rows end the file. A totals row is an error, since it may have been meant as data.
    """
    empty = np.array([blank(column) for column in columns])
    repeat = np.full(len(columns[0]), len(header) > 1)
    for column, name in zip(columns, header, strict=False):
        if repeat.any():
            repeat &= _same_as(column, name)
    rows = np.flatnonzero(~empty.all(axis=0) & ~repeat)
    if len(rows) > 1:
        kept = columns if len(rows) == len(repeat) else [column.take(rows) for column in columns]
        if found := _totals_row(kept, empty[:, rows], last):
            row, position = found
            name = header[position].strip() if position < len(header) else ""
            raise ScorecalError(
                f'{place(int(rows[row]))}, column "{name}": "{kept[position][row]}" marks this as a totals '
                "row, which would be counted as data. Delete the row."
            )
        if last and (note := _note_row(kept, empty[:, rows])):
            raise ScorecalError(
                f'{place(int(rows[note]))}: "{kept[0][note].as_py()[:60]}" stands alone below the table, '
                "and would be counted as data. Delete the row."
            )
    return rows


def _note_row(columns: Sequence[pa.Array], empty: NDArray[np.bool_]) -> int:
    """Where the rows with only some words in their first cell begin, if they all come last; else 0."""
    alone = np.asarray(empty[1:].all(axis=0))
    first = int(alone.argmax())
    words = matches(columns[0][first : first + 1], r"(?s).*\pL.*\s\S.*")[0]
    return first if len(columns) > 2 and words and alone[first:].all() else 0


def _totals_row(columns: Sequence[pa.Array], empty: NDArray[np.bool_], last: bool) -> tuple[int, int] | None:
    """The row and column of a total. The word alone is not enough: a borrower may be called Total."""
    size = empty.shape[1]
    for position, column in enumerate(columns):
        marked = matches(column, _TOTAL_CELL)
        if not marked.any() or marked.all():
            continue
        always_filled = ~empty[:, ~marked].any(axis=1)
        gaps = marked & empty[always_filled].any(axis=0)
        # A lone gap beside one of many such names is chance.
        if gaps.sum() == marked.sum() or any(_adds_up(other, marked) for other in columns):
            return int(marked.argmax()), position
        ends = last and marked[-1] and marked.sum() == 1
        if ends and matches(column[-1:], rf"\s*{_TOTAL}:?\s*")[0] and empty[:position, -1].all():
            return size - 1, position
    if last and (empty[:, -1] & ~empty[:, :-1].any(axis=1)).any():
        final = np.arange(size) == size - 1
        for position, column in enumerate(columns):
            if _adds_up(column, final):
                return size - 1, position
    return None


def _adds_up(column: pa.Array, marked: NDArray[np.bool_]) -> bool:
    """Whether the marked rows hold the sum of the others: once, or twice with subtotals."""
    cells = pc.utf8_trim_whitespace(column)
    counts = pc.if_else(matches(cells, r"\d+(?:\.\d+)?"), cells, "0").cast(pa.float64()).to_numpy()
    parts, total = counts[~marked], counts[marked].sum()
    if np.count_nonzero(parts) < 2 or counts[marked].max() <= parts.max():
        return False
    return bool(np.isclose(total, [parts.sum(), 2 * parts.sum()], rtol=1e-9).any())
