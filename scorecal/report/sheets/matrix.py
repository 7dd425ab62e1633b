"""Moves between grades as a shaded table."""

from collections.abc import Mapping, Sequence

from scorecal.report.content import Block, Column, Table, Value
from scorecal.report.sheets.context import Report, short

_WIDEST = 30


def occupied(moves: Sequence[Sequence[float]]) -> list[int]:
    """The grades that any move starts or ends in."""
    return [at for at, row in enumerate(moves) if any(row) or any(other[at] for other in moves)]


def grade_matrix(
    r: Report, moves: Sequence[Sequence[float]], start: str, end: str, exits: Mapping[str, Sequence[float]]
) -> Block:
    """`start` is the key of the first column's header and `end` that of the header over the grades."""
    shown = sorted({*occupied(moves), *(at for counts in exits.values() for at, n in enumerate(counts) if n)})
    if len(shown) > _WIDEST:
        return r.text("word.too_wide", grades=len(shown))
    above = r.words(f"group.{end}")
    columns = [Column(r.words(f"column.{start}"))]
    columns += [Column(short(r.grades[at], 12), "tally", group=above, heat=True) for at in shown]
    columns += [Column(r.words(f"column.{key}"), "tally") for key in exits]
    rows: list[list[Value]] = [
        [short(r.grades[at]), *(moves[at][to] for to in shown), *(counts[at] for counts in exits.values())]
        for at in shown
    ]
    return Table(columns, rows)
