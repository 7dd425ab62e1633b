"""Lines of delimited text as columns.

Arrow splits the text. It gives no line numbers and lets a stray quote swallow rows, so a block that is not
one full row on each line goes to Python's csv module instead. Arrow is handed blocks, and not the file to
stream, because its thread would call into Python to decode or unpack, and can then abort a process that exits.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from scorecal.core.errors import ScorecalError
from scorecal.io.columns import flags, whole
from scorecal.io.formats.text import LONGEST_LINE, Block, long_fields
from scorecal.io.formats.tidy import Tidier, blank
from scorecal.io.header import filled
from scorecal.io.reader import Batch, among


class Splitter:
    """Splits the blocks of one file into batches of rows.

    `width` is the usual number of fields in a row, which may end in separators that the header lacks.

    `aligned` says that a run of spaces is one separator, and `has_side` that a side table follows each row.
    """

    def __init__(
        self, name: str, tidier: Tidier, separator: str, width: int, aligned: bool, has_side: bool
    ) -> None:
        self.name, self.tidier, self.header = name, tidier, tidier.header
        self.separator, self.width, self.aligned = separator, width, aligned
        # Fields from the header's end up to here must be empty.
        self.checked = len(self.header) + 1 if has_side else width
        gap = rf"\x{ord(separator):02x}"
        self.spaced_quote = rf'(?:^|[{gap}\r\n]) +"'
        pad = "" if separator == " " else " *"
        field = rf'(?:{pad}"(?:[^"]|"")*+"{pad}|(?!{pad}")[^{gap}\r\n]*)'
        self.record = re.compile(rf"{field}(?:{gap}{field})*[\r\n]*")

    def batches(self, blocks: Iterator[Block], positions: Sequence[int]) -> Iterator[Batch]:
        every, rest, start = range(len(self.header)), b"", 0
        for block in blocks:
            if rest:
                block = replace(block, text=rest + block.text, first=start)
            elif not block.text or block.text.isspace():
                continue
            columns = None if rest or self.aligned else self._split(block, positions)
            place = self._place(block.filled_lines)
            if columns is None or self._needs_tidying(columns):
                if columns is not None and (columns := self._split(block, every)):
                    rows = self.tidier.data_rows(list(columns.values()), block.filled_lines)
                else:
                    records, lines, rest, start = self._records(block)
                    columns, rows = self._ragged(records, lines)
                    place = self._place(lines.copy)
                columns = {at: columns[at].take(rows) for at in positions}
                place = among(place, rows)
            if size := len(columns[positions[0]]):
                yield Batch(size, columns, place, block.done)

    def _place(self, lines: Callable[[], list[int]]) -> Callable[[int], str]:
        return lambda row: f"{self.name}, row {lines()[row]}"

    def _split(self, block: Block, positions: Sequence[int]) -> dict[int, pa.Array] | None:
        """The wanted columns, or None unless each line is a row of the usual width."""
        names = [str(position) for position in range(self.width)]
        beyond = names[len(self.header) : self.checked]
        wanted = [names[position] for position in positions] + beyond
        quoted = b'"' in block.text
        if quoted and (self._has_spaced_quote(block) or self._ends_in_quote(block)):
            return None
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(block.text),
                arrow_csv.ReadOptions(column_names=names, block_size=3 * LONGEST_LINE),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if quoted and len(table) != block.lines and len(table) != len(block.filled_lines()):
            return None
        if not all(blank(whole(table[name])).all() for name in beyond):
            return None
        return {position: whole(table[str(position)]) for position in positions}

    def _ends_in_quote(self, block: Block) -> bool:
        """Arrow takes a quote that is open at the end as closed."""
        tail = block.text[-LONGEST_LINE - 2 :].rstrip(b"\r\n").rpartition(b"\n")[2].rpartition(b"\r")[2]
        return not tail or not self.record.fullmatch(tail.decode(errors="replace"))

    def _has_spaced_quote(self, block: Block) -> bool:
        """Arrow takes a quote after spaces as part of the value."""
        text = block.text
        return (
            self.separator != " "
            and b" " in text
            and b' "' in text
            and pc.match_substring_regex(text, self.spaced_quote).as_py()
        )

    def _needs_tidying(self, columns: dict[int, pa.Array]) -> bool:
        """A cheap look for signs of rows that are not data, so that most blocks skip the other columns."""
        position = max(columns)
        if flags(pc.ends_with(columns[position], self.header[position])).any():
            return True
        empty = np.ones(len(columns[position]), bool)
        for at, column in columns.items():
            if at in self.tidier.named[1:] and empty.any():
                empty &= blank(column)
        return bool(empty.any())

    def _records(self, block: Block) -> tuple[list[list[str]], list[int], bytes, int]:
        """The whole records, their lines, and the text and the line of one that is left unfinished."""
        text = list(io.StringIO(block.text.decode(), newline=""))
        spaced = self.aligned or self._has_spaced_quote(block)
        reader = csv.reader([*text, "\n"], delimiter=self.separator, skipinitialspace=spaced)
        with long_fields():
            records = [(row, reader.line_num) for row in reader]
        rows, lines, before = [], [], 0
        for row, last in records:
            if last > len(text):
                break
            if last > before + 1 and self._swallows_rows(text[before:last], row):
                raise self._open_quote(block.first + before)
            if any(map(str.strip, row)):
                rows.append(row)
                lines.append(block.first + before)
            before = last
        rest = "".join(text[before:]).encode()
        if rest and (block.last or len(rest) > LONGEST_LINE):
            raise self._open_quote(block.first + before)
        return rows, lines, rest, block.first + before

    def _swallows_rows(self, text: Sequence[str], row: Sequence[str]) -> bool:
        """Whether a record of several lines is badly quoted, or each of its lines would be a row."""
        if not self.record.fullmatch("".join(text)):
            return True
        gaps = len(self.header) - 1
        full = all(line.count(self.separator) >= gaps for line in text if line.strip())
        return full and any(
            cell.count(self.separator) >= gaps for cell in row if "\n" in cell or "\r" in cell
        )

    def _open_quote(self, line: int) -> ScorecalError:
        return ScorecalError(
            f'{self.name}, row {line}: a quote (") opens a field and is not closed in that row, '
            "so the rows below would be swallowed. Close the quote or remove it."
        )

    def _ragged(
        self, rows: list[list[str]], lines: list[int]
    ) -> tuple[dict[int, pa.Array], NDArray[np.intp]]:
        """Every column of rows that may differ in their number of fields, and which of them are data."""
        width = len(self.header)
        usual = min((len(row) for row in rows if len(row) >= width), default=width)
        # Where the last column can be empty, an extra empty field may be that column, pushed along.
        may_be_pushed = any(len(row) == usual and not row[width - 1].strip() for row in rows)
        fields = np.zeros(len(rows), np.intp)
        for index, row in enumerate(rows):
            if len(row) == width:
                continue
            beyond = row[width : self.checked if len(row) == self.width else None]
            if len(row) < width or filled(beyond) or (may_be_pushed and len(row) > usual):
                fields[index], rows[index] = len(row), [row[0], *[""] * (width - 1)]
        columns = {at: pa.array([row[at] or None for row in rows], pa.string()) for at in range(width)}
        kept = self.tidier.data_rows(list(columns.values()), lines.copy, fields)
        for index in kept[fields[kept] > 0][:1]:
            if fields[index] < width:
                raise ScorecalError(
                    f"{self.name}, row {lines[index]}: the row has {fields[index]} of the header's {width} fields. "
                    "Delete it if it is no data; otherwise complete it, and check that the file was not cut short."
                )
            raise ScorecalError(
                f"{self.name}, row {lines[index]}: the row has too many fields, {fields[index]} where the header "
                f"has {width}. Put quotes around a value that holds {self.separator!r}, or name every column."
            )
        return columns, kept
