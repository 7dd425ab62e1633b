"""Mapping: from each card's score to its PD, grade and aligned points, beside those that it had before."""

from scorecal.report.content import Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report, differ, is_defined


def mapping(r: Report) -> Sheet:
    lines = [(name, line) for name, card in r.cards.items() for line in card.mapping]
    padded = any(differ(line.final, line.pd) for _, line in lines)
    compared = not r.given and any(is_defined(line.before) for _, line in lines)
    columns = r.columns(card="text", score="general")
    columns += (r.columns("pd", before="pd") if compared else []) + (
        r.columns("pd", best_estimate="pd") if padded else []
    )
    columns += (
        r.columns("pd", final="pd")
        if padded
        else r.columns("pd", after="pd")
        if compared
        else r.columns(pd="pd")
    )
    columns += r.columns(points="points") + (r.columns(old_grade="text") if compared else [])
    rows = []
    for name, line in lines:
        cells: list[Value] = [
            r.config.label_of(name),
            line.score,
            *([line.before if is_defined(line.before) else None] if compared else []),
        ]
        cells += [
            *([line.pd] if padded else []),
            line.final,
            line.points,
            *([line.grade_before] if compared else []),
            line.grade,
        ]
        rows.append(Row([*cells, r.group_name(line.special or "")], "muted" if line.special else "plain"))
    said = r.by_card(lambda card: r.words(f"summary.before.{card.held_out.before or 'none'}")) * compared
    table = Table(columns + r.columns(grade="text", special="text"), rows)
    return r.sheet(
        "mapping", [Text(r.sentences([r.words("mapping.note"), *said])), table], screen=True, tab="muted"
    )
