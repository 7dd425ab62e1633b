"""Finding the header and the first row of data among the first rows, and a named column in the header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.labels import label_key
from scorecal.io.columns import MISSING
from scorecal.io.reader import SettingError, Wanted

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 100
# A name so far to the right of the others is a stray cell, and not a column.
WIDEST_GAP = 100
# A number or a date, but not the unit 0/1.
_VALUE = re.compile(r"(?!\d/\d$)(?=.*\d)[\d\s.,:/%+$€£¥-]+(?:[eE][+-]?\d+|T\d.*)?")
_NAME = re.compile(r"(?![A-Za-z]{1,6}[ _]?\d+$|[A-Z]$)[^\W\d][^%(]*")


@dataclass(frozen=True)
class Layout:
    """The names, the index of the first row below them, and that of a second header row, if there is one."""

    header: list[str]
    body: int
    second: int | None = None


def find_layout(
    rows: Rows, wanted: Wanted, columns: Sequence[str] | None, file: str, spans: Sequence[int] | None = None
) -> Layout:
    """The header and the first row of data.

    `columns` names the columns of a file without a header. `spans` are the lines that each row takes.
    """
    spans = spans or [1] * len(rows)
    index, found = named_header(rows, wanted.names or columns or ())
    complete = found == len({label_key(name) for name in wanted.names or columns or ("",)})
    if columns and not (complete and _is_header(rows[index], rows[index + 1 :])):
        return _without_header(rows, wanted, list(columns), file)
    index = index if found else likely_header(rows)
    header, body = _trimmed(rows[index], wanted), index + spans[index]
    if not complete and not _is_header(header, rows[body:]):
        names = ", ".join(f'"name{number}"' for number in range(1, min(len(header), 3) + 1))
        raise SettingError(
            f"{file} has no header: row {index + 1} holds values, and not the names of columns. Add a header "
            f"row, or name its {len(header)} columns in order with",
            "columns",
            f"[{names}{', ...' if len(header) > 3 else ''}]",
        )
    if body >= len(rows) or not _is_second_header(rows[body][: len(header)], rows[body + 1 :], wanted):
        return Layout(header, body)
    if not found and _distinct_names(rows[body]) >= max(_distinct_names(header), 1):
        return Layout(_trimmed(rows[body], wanted), body + spans[body])
    return Layout(header, body + spans[body], body)


def _without_header(rows: Rows, wanted: Wanted, columns: list[str], file: str) -> Layout:
    usual = Counter(len(row) for row in rows if filled(row)).most_common(1)[0][0]
    width = max(len(_trimmed(row, wanted)) for row in rows if len(row) == usual)
    if not width <= len(columns) <= max(map(len, rows)):
        raise ScorecalError(
            f"{file} has {width} columns, but  columns  names {len(columns)}. Name each of them, in order."
        )
    # The names may stand in for those of the file's own header.
    index = likely_header(rows)
    if not any(filled(row) > 1 for row in rows[:index]) and _is_second_header(
        rows[index], rows[index + 1 :], wanted
    ):
        return Layout(columns, index + 1, index)
    return Layout(columns, 0)


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _trimmed(row: Sequence[str], wanted: Wanted) -> list[str]:
    """The row up to its last name."""
    keys, end = set(map(label_key, wanted.names)), 0
    for at, cell in enumerate(row):
        if cell.strip() and (not end or at - end < WIDEST_GAP or label_key(cell) in keys):
            end = at + 1
    return list(row[:end])


def _main_table(rows: Rows) -> Rows:
    """The well-filled columns of the longest table, where empty columns set another beside it."""
    counts = [filled(column) for column in zip_longest(*rows, fillvalue="")]
    tables = [list(run) for used, run in groupby(range(len(counts)), lambda at: counts[at] > 0) if used]
    longest = max(counts, default=0)
    # A table that starts lower down is about as long here only because the first rows end.
    main = next((table for table in tables if max(counts[at] for at in table) >= 0.9 * longest), [])
    kept = [at for at in main if 4 * counts[at] >= longest]
    return [[row[at] if at < len(row) else "" for at in kept] for row in rows]


def named_header(rows: Rows, names: Sequence[str]) -> tuple[int, int]:
    """The index of the row that holds most of the names, and how many it holds.

    A title or a side table may hold names too, so among equals the main table's fullest row of words wins.
    """
    keys = {label_key(name) for name in names}
    found = [len(keys.intersection(map(label_key, filter(None, row)))) for row in rows if keys]
    if not any(found):
        return 0, 0
    best = [index for index, count in enumerate(found) if count == max(found)]
    main = _main_table(rows) if len(best) > 1 else rows
    return max(best, key=lambda index: filled(main[index]) - _values(main[index])), max(found)


def likely_header(rows: Rows) -> int:
    """With no names to go by: the first row of words that is about as full as the fullest row."""
    rows = _main_table(rows)
    most = max(map(filled, rows), default=0)
    # A frame's index is written with no name.
    full = [index for index, row in enumerate(rows) if filled(row) >= most - (most > 3)]
    for index in full:
        if 2 * _values(rows[index]) < filled(rows[index]):
            return index
    return next((index for index, row in enumerate(rows) if 2 * filled(row) > most), 0)


def _values(cells: Sequence[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell.strip())) for cell in cells)


def _distinct_names(row: Sequence[str]) -> int:
    """How many different names a row has, other than units and numbered ones such as X1."""
    return len({cell for cell in row if _NAME.fullmatch(cell.strip())})


def _above_columns(row: Sequence[str], below: Rows) -> list[tuple[str, list[str]]]:
    """Each filled cell of a row, with the filled cells below it."""
    columns = zip_longest(
        *(other[: len(row)] for other in below if filled(other) > (len(row) > 1)), fillvalue=""
    )
    pairs = zip(map(label_key, row), columns, strict=False)
    return [
        (key, [other for other in map(label_key, column) if other not in MISSING])
        for key, column in pairs
        if key not in MISSING
    ]


def _is_header(row: Sequence[str], below: Rows) -> bool:
    """A header has a word above a column of numbers. Where there are no numbers, its cells do not recur."""
    if not filled(row) or [cell.strip() for cell in row] == list(map(str, range(max(len(row), 3)))):
        return True
    pairs = _above_columns(row, below)
    if numeric := [key for key, column in pairs if 2 * _values(column) > len(column)]:
        return 2 * _values(numeric) < len(numeric) or (_values(numeric) < len(numeric) and not _recurs(pairs))
    return not _recurs(pairs)


def _recurs(pairs: Sequence[tuple[str, list[str]]]) -> bool:
    return any(column.count(key) > 1 for key, column in pairs)


def _is_second_header(row: Sequence[str], below: Rows, wanted: Wanted) -> bool:
    """Whether a row has only words, two of which stand above numbers or labels that are all unlike them."""
    if filled(row) and all(re.fullmatch(r"[ +]*(?:[-=]{2,}[ +-]*)?", cell) for cell in row):
        return True
    if _values(row) or wanted.all_codes.intersection(map(label_key, row)):
        return False
    pairs = _above_columns(row, below)
    numeric = {key for key, column in pairs if 2 * _values(column) > len(column)}
    labelled = {key for key, column in pairs if len(column) > 4 * len(set(column))}
    # An id such as A1 is data.
    has_id = any(key not in numeric | labelled and re.search(r"\d", key) for key, _ in pairs)
    recurs = any(key in column for key, column in pairs)
    return bool(numeric) and len(numeric | labelled) > 1 and not (has_id or recurs)


def table_shape(rows: Rows) -> tuple[int, int]:
    """How many rows share the commonest width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def locate(name: str, header: Sequence[str], where: str) -> int:
    """The position of a column. An exact spelling wins over one in another letter case."""
    key = label_key(name)
    found = [index for index, cell in enumerate(header) if cell.strip() == name.strip()]
    found = found or [index for index, cell in enumerate(header) if label_key(cell) == key]
    if not found:
        names = [cell.strip() for cell in header if cell.strip()]
        raise ScorecalError(f'{where} has no column "{name}".{suggestion(name, names)}')
    if len(found) > 1:
        raise ScorecalError(
            f'{where} has more than one column called "{name}" (columns {found[0] + 1} and {found[1] + 1}). '
            "Rename or remove all but one."
        )
    return found[0]
