"""Grades: the assigned PDs against the fitted ones, and a scale whose grades would all differ."""

from scorecal.report.content import Beside, Block, Heading, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report, short
from scorecal.results.use import Assigned, AssignedGrade


def assigned(r: Report) -> Sheet | None:
    blocks: list[Block] = []
    columns = r.columns(grade="text", rows="count", share="percent")
    columns += r.columns("mean_pd", fitted="pd", assigned="pd") + r.columns(gap="change", material="text")
    for name, card in r.cards.items():
        if not (found := card.assigned):
            continue
        rows = [Row([short(row.grade), row.rows, row.share, *_cells(r, row)]) for row in found.grades]
        rows.append(Row([r.words("portfolio.all"), card.level.rows, 1.0, *_cells(r, found)], "total"))
        said = r.sentences(map(r.words.say, found.flags)) or r.words("assigned.close")
        blocks += [Heading(r.label(name)), Text(said), Table(columns, rows)]
    if not blocks:
        return None
    mode = [r.words(f"assigned.{r.config.scale.assign}")] if r.config.scale.assign else []
    return r.sheet("assigned", [Text(r.sentences([*mode, r.words("assigned.note")])), *blocks])


def _cells(r: Report, row: Assigned | AssignedGrade) -> list[Value]:
    return [row.fitted, row.assigned, round(row.gap, 9), r.words("word.yes" if row.material else "word.no")]


def suggested(r: Report) -> list[Block]:
    columns = r.columns(grade="text", upper_pd="pd", pd="pd", share="percent")
    tables = {
        r.label(name): Table(
            columns, [[row.grade, row.upper_pd, row.pd, row.share] for row in card.soundness.suggested]
        )
        for name, card in r.cards.items()
        if card.soundness.suggested
    }
    heading = Heading(r.words("soundness.suggested"), optional=True)
    return (
        [heading, Beside(list(tables.values()), list(tables)), r.note("soundness.suggested_note")]
        if tables
        else []
    )
