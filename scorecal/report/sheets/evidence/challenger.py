"""Challenger: a new card against the one that it would replace, and the accounts that would change sides."""

from dataclasses import replace
from math import isnan

from scorecal.report.content import Block, Column, Format, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report
from scorecal.results.use import Challenge, Swap


def challenger(r: Report) -> Sheet | None:
    blocks: list[Block] = []
    for name, card in r.cards.items():
        if not (found := card.challenge):
            continue
        names = {"new": r.label(name), "old": r.label(found.replaces)}
        held_out = r.words(f"held_out.{found.kind}", folds=found.folds, period=r.period(found.months))
        blocks += [Text(verdict(r, name, found), "lead"), r.heading("challenger.heading", **names)]
        blocks.append(_measures(r, name, found))
        blocks.append(r.note("challenger.note", held_out=held_out, rows=found.rows, defaults=found.defaults))
        blocks.append(r.heading("challenger.swaps", **names))
        if not card.swap_set:
            blocks.append(r.text("challenger.no_swaps", **names))
            continue
        notes = [
            r.words("challenger.swaps_note", **names),
            (r.words("data.weighted") if r.config.data.weight else ""),
        ]
        if any(r.cards[one].segments is not None for one in (name, found.replaces)):
            notes.append(r.words("impact.overall"))
        blocks += [_swaps(r, name, found.replaces, card.swap_set), Text(r.sentences(notes), "note")]
    return r.sheet("challenger", [*blocks, r.text("challenger.accepted")], landscape=True) if blocks else None


def verdict(r: Report, name: str, found: Challenge) -> str:
    names = {"new": r.label(name), "old": r.label(found.replaces)}
    if isnan(found.gini.mean):
        return r.words("challenger.unmeasured", **names)
    return r.words(
        "challenger.verdict",
        **names,
        ranks=r.words(f"challenger.ranks.{found.gini.verdict}"),
        new_gini=found.new.gini,
        old_gini=found.old.gini,
        loss=r.words(f"challenger.loss.{found.log_loss.verdict}"),
        change=abs(found.log_loss.mean) / found.old.log_loss,
    )


def _measures(r: Report, name: str, found: Challenge) -> Table:
    columns = [
        *r.columns(measure="text"),
        Column(r.label(found.replaces, 30), "fine"),
        Column(r.label(name, 30), "fine"),
    ]
    columns += r.columns("challenger_less", estimate="fine", lower="fine", upper="fine") + r.columns(
        verdict="text"
    )
    formats: dict[str, Format] = {"gini": "precise", "brier": "fine", "log_loss": "fine"}
    rows: list[list[Value]] = []
    for key, format in formats.items():
        old, new, gap = (getattr(one, key) for one in (found.old, found.new, found))
        figures = [
            r.figure(figure, "no_fit", format) for figure in (old, new, gap.mean, gap.lower, gap.upper)
        ]
        said = None if isnan(gap.mean) else r.words(f"challenger.is.{gap.verdict}")
        rows.append([r.words(f"column.{key}"), *figures, said])
    return Table(columns, rows)


def _swaps(r: Report, new: str, old: str, swaps: list[Swap]) -> Table:
    formats: dict[str, Format] = {
        "highest_pd": "pd",
        "cut_off": "score",
        "approval_rate": "percent",
        "default_rate": "pd",
    }
    columns = r.columns(keeps="text")
    for name in (old, new):
        columns += [replace(column, group=r.label(name, 30)) for column in r.columns(**formats)]
    for key in ("swapped_in", "swapped_out"):
        columns += r.columns(key, rows="count", default_rate="pd")
    rows: list[list[Value]] = []
    for swap in swaps:
        cells: list[Value] = [r.words(f"column.{swap.keeps}")]
        for side in (swap.old, swap.new):
            cells += [
                side.pd,
                r.figure(side.score, "off_curve", "score"),
                side.approval_rate,
                side.default_rate,
            ]
        for moved in (swap.swapped_in, swap.swapped_out):
            cells += [moved.rows, r.figure(moved.default_rate, "no_rows")]
        rows.append(cells)
    return Table(columns, rows)
