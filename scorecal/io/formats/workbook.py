"""A sheet of an Excel workbook."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from scorecal.core.errors import ScorecalError, listing, suggestion
from scorecal.core.labels import label_key
from scorecal.io.columns import as_text, cell_text, mixed
from scorecal.io.formats.sheets import Calamine, SheetCells, Xlsx, too_large
from scorecal.io.formats.tidy import Tidier
from scorecal.io.header import HEAD_ROWS, WIDEST_GAP, filled, find_layout, named_header
from scorecal.io.reader import BATCH_ROWS, Batch, EmptyError, ReadOptions, SettingError, Wanted, among

MOST_COLUMNS = 2_000


class SheetReader:
    """The sheet that `options` names, or the only one whose header holds the wanted names."""

    presumes_point = False

    def __init__(self, path: Path, options: ReadOptions, wanted: Wanted) -> None:
        self.book = Calamine(path) if path.suffix.lower() in (".xls", ".xlsb") else Xlsx(path)
        heads = {title: list(map(_texts, rows)) for title, rows in self.book.heads(HEAD_ROWS).items()}
        self.title = _choose(heads, options.sheet, wanted.names, path.name)
        self.is_one_of_several = len(heads) > 1
        self.name = f'{path.name}, sheet "{self.title}"' if self.is_one_of_several else path.name
        head = heads[self.title]
        if not any(map(filled, head)):
            raise EmptyError(self.name)
        layout = find_layout(head, wanted, options.columns, self.name)
        self.header, self.first_row = layout.header, layout.body + 1
        if len(self.header) > MOST_COLUMNS:
            raise too_large(self.name, f"the table is over the limit of {MOST_COLUMNS:,} columns")
        self.tidier = Tidier(self.header, head[layout.body :], wanted)
        self.notes = self.tidier.notes
        if layout.second is not None:
            self.notes.add(layout.second + 1)

    @cached_property
    def _cells(self) -> tuple[list[pa.Array], list[int], dict[int, int]]:
        """Every column, the numbers of the rows, and for some columns the first row never calculated."""
        width = len(self.header)
        grid = self.book.grid(self.title, self.first_row, width)
        numbers = list(grid.rows)
        _fill_down(grid, numbers, width)
        shown = [[None if grid.percent is None else False] * len(numbers) for _ in range(width)]
        for number, at in grid.percent or ():
            shown[at][bisect_left(numbers, number)] = True
        values = list(zip(*grid.rows.values(), strict=True)) or [()] * width
        columns = list(map(mixed, values, shown))
        return columns, numbers, {at: number for number, at in reversed(grid.uncalculated)}

    def head(self, rows: int) -> Batch:
        columns = {at: column[:rows] for at, column in enumerate(self._cells[0])}
        return Batch(len(columns[0]), columns, self._place, 0)

    def batches(self, positions: Sequence[int]) -> Iterator[Batch]:
        columns, numbers, uncalculated = self._cells
        for position in positions:
            if position in uncalculated:
                raise ScorecalError(
                    f'{self.name}, row {uncalculated[position]}, column "{self.header[position]}": the formula '
                    "has no stored value. Open the workbook in Excel, let it calculate, and save it."
                )
        rows = self.tidier.data_rows([as_text(column) for column in columns], numbers.copy)
        for start in range(0, len(rows), BATCH_ROWS):
            part = rows[start : start + BATCH_ROWS]
            cells = {position: columns[position].take(part) for position in positions}
            yield Batch(len(part), cells, among(self._place, part), (start + len(part)) / len(rows))

    def _place(self, row: int) -> str:
        return f"{self.name}, row {self._cells[1][row]}"


def _texts(row: Sequence[Any]) -> list[str]:
    """A row as text, as far as shows whether the table is too wide."""
    return list(map(cell_text, row[: MOST_COLUMNS + WIDEST_GAP]))


def _fill_down(grid: SheetCells, numbers: Sequence[int], width: int) -> None:
    """A cell merged downwards shows one value beside several rows, and stores it in the first."""
    for top, at, bottom in grid.merged:
        if at < width and top in grid.rows:
            for number in numbers[bisect_right(numbers, top) : bisect_right(numbers, bottom)]:
                grid.rows[number][at] = grid.rows[top][at]
                if grid.percent and (top, at) in grid.percent:
                    grid.percent.add((number, at))


def _choose(
    heads: dict[str, list[list[str]]], asked: str | int | None, names: Sequence[str], file: str
) -> str:
    titles = list(heads)
    if asked is not None:
        for title in titles:
            if label_key(title) == label_key(asked):
                return title
        if isinstance(asked, int) and 1 <= asked <= len(titles):
            return titles[asked - 1]
        raise SettingError(
            f'{file} has no sheet "{asked}".{suggestion(str(asked), titles)} Give its name, or its position '
            "counted from 1, as in",
            "sheet",
            "1",
        )
    if not titles:
        raise ScorecalError(f"{file} has no sheet with cells. Export it again, with a header row and data.")
    found = {title: named_header(head, names)[1] for title, head in heads.items()}
    best = [title for title in titles if found[title] == max(found.values())]
    if names and len(best) > 1 and found[best[0]] == len({label_key(name) for name in names}):
        raise ScorecalError(
            f"{file} has the columns on more than one sheet: {listing(best)}. "
            f'Say which to read:  sheet = "{best[0]}"  under [data].'
        )
    return max(best, key=lambda title: sum(map(filled, heads[title])))
