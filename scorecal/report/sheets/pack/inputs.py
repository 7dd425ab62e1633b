"""Inputs: each input's stability and marginal information, and the bins of those that stand out."""

from scorecal.data.inputs import FEWEST_ROWS
from scorecal.report.content import Block, Heading, Number, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Pack, is_defined, short
from scorecal.results.monitoring import InputBin, InputResult
from scorecal.statistics.gains import MARGINAL_INFORMATION


def inputs(r: Pack) -> Sheet | None:
    found = [(name, one) for name, card in r.results.cards.items() for one in card.inputs]
    if not found:
        return None
    has_outcomes = any(is_defined(one.information) for _, one in found)
    columns = r.columns(card="text")[: len(r.results.cards) > 1] + r.columns(input="text", psi="decimal")
    columns += r.columns("mean", reference="general", latest="general", move="ratio")
    columns += r.columns(deciding_p="p_value", light="text")
    columns += r.columns("information", value="decimal", deciding_p="p_value") if has_outcomes else []
    rows = []
    for name, one in found:
        cells: list[Value] = [r.label(name, 30)] if len(r.results.cards) > 1 else []
        cells += [short(one.input), one.psi, *(_mean(figure) for figure in (one.reference_mean, one.mean))]
        cells += [
            *(figure if is_defined(figure) else None for figure in (one.move, one.light.p_value)),
            r.light(one.light),
        ]
        cells += [
            r.figure(figure, "too_few") for figure in (one.information, one.information_p) if has_outcomes
        ]
        rows.append(Row(cells, "strong" if one.says_more else "plain"))
    said = [r.words("inputs.note", **r.config.policy.model_dump())]
    said += [r.words("inputs.information_note", threshold=MARGINAL_INFORMATION)] if has_outcomes else []
    for against in ("seen", "earlier"):
        if made := dict.fromkeys(one.input for _, one in found if one.against == against):
            said.append(r.words(f"inputs.against.{against}", inputs=r.listed(made)))
    blocks: list[Block] = [Table(columns, rows), Text(r.sentences(said), "note")]
    notable = [(name, one) for name, one in found if one.light.alarming or one.says_more]
    for place, (name, one) in enumerate(notable):
        heading = r.words("inputs.bins", input=short(one.input), card=r.label(name))
        blocks += [Heading(heading, optional=place > 0), _bins(r, one)]
        blocks += [r.note("inputs.bins_note", rows=FEWEST_ROWS)] if has_outcomes and not place else []
    return r.sheet("inputs", blocks)


def _mean(mean: float) -> Value:
    return (
        Number(mean, "money" if abs(mean) >= 1000 else "ratio" if abs(mean) >= 1 else "precise")
        if is_defined(mean)
        else None
    )


def _bins(r: Pack, found: InputResult) -> Table:
    has_outcomes = is_defined(found.information)
    columns = r.columns(bin="text") + r.columns("shares", reference="percent", latest="percent")
    if has_outcomes:
        columns += r.columns("under_test", rows="count", defaults="count", default_rate="pd", mean_pd="pd")
    rows: list[list[Value]] = [
        [
            _name(r, one),
            one.reference,
            one.current,
            *([one.rows, one.defaults, one.default_rate, one.pd] if has_outcomes else []),
        ]
        for one in found.bins
    ]
    return Table(columns, rows)


def _name(r: Pack, one: InputBin) -> str:
    if one.group:
        return r.words(f"inputs.group.{one.group}")
    return r.range_name(one.start, one.below) if one.category is None else short(one.category)
