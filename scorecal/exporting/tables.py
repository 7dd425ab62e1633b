"""Tables as CSV files that programs and spreadsheets read alike."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence

from scorecal.exporting.card import Cell, Deployed

Row = tuple[Cell, ...]

# What stands in the column "segment" for every segment that has no rows of its own.
ANY_OTHER = "(any other)"


def card_table(
    header: Sequence[str],
    cards: Sequence[Deployed],
    rows_of: Callable[[Deployed], Iterable[Row]],
    *,
    with_empty: bool = False,
) -> bytes:
    """Each card's rows, once for each of its segments, and where its calibration comes from.

    `with_empty` adds the rows of an empty segment where that is a new one.
    """
    segmented = any(card.segmented for card in cards)
    rows: list[Row] = []
    for card in cards:
        by = card.segmented.segments.by if card.segmented else None
        segments = ({"": card} if by and with_empty else {}) | card.by_segment()
        for segment, own in [*segments.items(), (ANY_OTHER if by else None, card)]:
            rows += [(*row, *((by, segment) if segmented else ()), card.origin) for row in rows_of(own)]
    return csv_bytes([*header, *(("by", "segment") if segmented else ()), "origin"], rows)


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in (header, *rows))
    # Excel reads UTF-8 only after a byte-order mark, which other readers are better off without.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _cell(value: Cell) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return repr(float(value)).removesuffix(".0")
    is_formula = re.match(r"\s*[=+\-@＝＋－＠]|[\t\r\n]", value) and not re.fullmatch(
        r"[+-]\d+(\.\d+)?", value
    )
    return f"'{value}" if is_formula else value
