"""Regrading: how many accounts of the book go from each grade to each other."""

from collections.abc import Mapping, Sequence

from scorecal.report.content import Axis, Block, CategoryChart, Chart, Column, Series, Sheet, Table, Value
from scorecal.report.sheets.context import Report, short

Moves = list[list[float]]
_MOST_ON_A_PAGE = 58
_WIDEST = 30


def moved(r: Report) -> dict[str, Moves]:
    impacts = {name: card.impact for name, card in r.cards.items()}
    return {
        name: one.moves.tolist() for name, one in impacts.items() if one.regraded and one.moves is not None
    }


def matrices(r: Report) -> list[Block]:
    blocks: list[Block] = []
    for name, moves in moved(r).items():
        blocks += [
            r.heading("impact.moves", card=r.label(name)),
            grade_matrix(r, moves, "old_grade", "new_grade", {}),
        ]
    return blocks


def regrading(r: Report) -> Sheet | None:
    """A brief report has no page for it, and keeps its one matrix at the foot of Recompute."""
    moves = moved(r)
    lines = sum(len(occupied(one)) + 4 for one in moves.values())
    return (
        r.sheet("regrading", matrices(r), one_page=lines <= _MOST_ON_A_PAGE)
        if moves and not r.is_brief
        else None
    )


def moves_chart(r: Report, name: str, moves: Moves) -> Chart:
    shown = occupied(moves)
    before = [sum(moves[at]) for at in shown]
    after = [sum(row[at] for row in moves) for at in shown]
    return CategoryChart(
        r.words("impact.chart", card=r.label(name, 30)),
        r.words("axis.grade"),
        Axis(r.words("column.rows"), "count"),
        [r.grades[at] for at in shown],
        [
            Series(r.words("column.before"), before, draw="bars", colour=1),
            Series(r.words("column.after"), after, draw="bars", colour=0),
        ],
    )


def occupied(moves: Sequence[Sequence[float]]) -> list[int]:
    """The grades that any move starts or ends in."""
    return [at for at, row in enumerate(moves) if any(row) or any(other[at] for other in moves)]


def grade_matrix(
    r: Report, moves: Sequence[Sequence[float]], start: str, end: str, exits: Mapping[str, Sequence[float]]
) -> Block:
    """Moves between grades as a shaded table.

    `start` is the key of the first column's header and `end` that of the header over the grades.
    """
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
