"""How a sheet falls onto printed pages: where they break, and how far the print shrinks.

Each way of doing it has a cost, counted in pages, and the cheapest is taken.
"""

import math
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from scorecal.report.xlsx.page import TALLEST_ROW, Page

_SHRINKS = (1.0, 0.95, 0.9, 0.85, 0.8, 0.75)
_SMALLEST_PRINT = 0.75
_MOST_PAGES_TO_SHRINK = 12
_MOST_BREAKS = 1_000  # Excel refuses more than 1,026
_FULL_ENOUGH = 0.7
_MOST_GROWTH = 1.35


class _Plan(NamedTuple):
    cost: float
    shrink: float
    breaks: list[int]


def paginate(page: Page) -> None:
    """Set the page's breaks, its shrinking and the rows that print, and fill pages that would be bare."""
    page.printed = len(page.lines)
    if page.sheet.one_page:
        return
    shrinks = [shrink for shrink in _SHRINKS if shrink == 1 or shrink * page.fit >= _SMALLEST_PRINT]
    height = page.height_of(range(page.printed))
    if page.sheet.screen:
        page.printed = _first_page(page, page.room / shrinks[-1])
        return
    if height > _MOST_PAGES_TO_SHRINK * page.room:
        shrinks = [1.0]
    ends = [*page.optional, len(page.lines)]
    by_shrink = [_cheapest(page, shrink, ends) for shrink in shrinks]
    plans = {end: min(found[end] for found in by_shrink) for end in ends}
    end = max(end for end in ends if len(plans[end].breaks) <= len(plans[ends[0]].breaks))
    _, page.shrink, breaks = plans[end]
    for row in breaks[:_MOST_BREAKS]:
        page.breaks.append(row + len(page.lines) - page.printed)
        _repeat_header(page, page.breaks[-1])
    page.printed = end + len(page.lines) - page.printed
    for start, stop in pairwise([0, *page.breaks, page.printed]):
        _fill(page, range(start, stop))


def _first_page(page: Page, room: float) -> int:
    """The number of rows that one page holds, without ending in a heading or inside a chart."""
    feet = accumulate(line.height for line in page.lines)
    held = [row for row, foot in enumerate(feet) if foot <= room]
    if len(held) == len(page.lines):
        return len(held)
    return 1 + max((row for row in held if not page.lines[row].keep), default=held[-1])


def _cheapest(page: Page, shrink: float, ends: list[int]) -> dict[int, _Plan]:
    """For the rows above each of the `ends`."""
    room, count = page.room / shrink, len(page.lines)
    tops = [0.0, *accumulate(line.height for line in page.lines)]
    # For each row, the least cost of the pages above it, and the row at which the last of those starts.
    best = [(0.0, 0)] + [(math.inf, 0)] * count
    # The same where that page is the last.
    last = dict.fromkeys(ends, (math.inf, 0))
    for start in range(count):
        cost = best[start][0] + 1 + _cost_of_break(page, start)
        top = tops[start] - _header_height(page, start)
        for stop in range(start + 1, count + 1):
            used = (tops[stop] - top) / room
            if used > 1 and stop > start + 1:
                break
            bare = 8 * (_FULL_ENOUGH - used) ** 2 if used < _FULL_ENOUGH else 0
            # Other things being equal, the room to spare is on the last page.
            total = cost + bare + 0.3 * (1 - used) ** 2
            if total < best[stop][0]:
                best[stop] = total, start
            if stop in last and cost + bare < last[stop][0]:
                last[stop] = cost + bare, start
    plans = {}
    for end, (cost, start) in last.items():
        breaks = []
        while start:
            breaks.append(start)
            start = best[start][1]
        plans[end] = _Plan(cost + 4 * (1 - shrink), shrink, breaks[::-1])
    return plans


def _cost_of_break(page: Page, row: int) -> float:
    """Rows that are kept together are parted only if no page holds them."""
    line = page.lines[row]
    if not row:
        return 0
    if page.lines[row - 1].keep:
        return 100
    if line.tables:
        return 3 if line.header and not _header_height(page, row) else 0.35
    # A page should start with a heading, and not with the gap above it.
    return 0 if line.heading else 0.15 if line.cells or line.keep else 0.3


def _has_print_titles(page: Page, row: int) -> bool:
    return bool(page.repeated) and row >= page.repeated.stop


def _header_height(page: Page, row: int) -> float:
    """The height of the header that a page gains by starting at this row."""
    if _has_print_titles(page, row):
        return page.height_of(page.repeated)
    return 0 if page.has_formulas else sum(line.height for line in page.lines[row].header)


def _repeat_header(page: Page, row: int) -> None:
    """Excel repeats one header a sheet, so any other is copied. A copy would move the cells that formulas read."""
    header = page.lines[row].header
    if _has_print_titles(page, row) or page.has_formulas:
        return

    def moved(rows: range) -> range:
        return range(rows.start + len(header), rows.stop + len(header)) if rows.start >= row else rows

    page.lines[row:row] = map(replace, header)
    page.frames = [frame._replace(rows=moved(frame.rows)) for frame in page.frames]
    page.repeated = moved(page.repeated)


def _fill(page: Page, rows: range) -> None:
    """Let the charts of a bare page grow. So do the tables of a bare sheet, which stay alike in this way."""
    spare = _FULL_ENOUGH * page.room / page.shrink - page.height_of(rows)
    growing = {row for frame in page.frames for row in frame.rows if row in rows}
    if not page.breaks:
        growing |= {row for row in rows if page.lines[row].tables}
    if growing and spare > 0:
        growth = min(1 + spare / sum(page.lines[row].height for row in growing), _MOST_GROWTH)
        for row in growing:
            page.lines[row].height = min(page.lines[row].height * growth, TALLEST_ROW)
