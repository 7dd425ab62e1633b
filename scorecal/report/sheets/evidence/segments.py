"""Segments: each segment's level about its card's one shape."""

from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Charts,
    Column,
    Series,
    Sheet,
    Table,
    Text,
    Value,
)
from scorecal.report.sheets.context import AnyPages, Report, short
from scorecal.results.card import CardResult
from scorecal.results.use import SegmentGain, SegmentLevels

_MOST_CUT_OFFS = 3
_MOST_DRAWN = 20


def segments(r: Report) -> Sheet | None:
    found = {name: card.segments for name, card in r.cards.items() if card.segments}
    if not found:
        return None
    blocks: list[Block] = []
    for name, levels in found.items():
        card = r.cards[name]
        said = [
            r.words("segments.window", period=r.period(card.level.months)),
            _gain(r, card, card.segment_gain),
        ]
        blocks += [r.heading("segments.heading", card=r.label(name), by=short(levels.by))]
        blocks += [Text(r.sentences(said)), _levels(r, card, levels), Charts([_chart(r, levels)])]
    return r.sheet("segments", [*blocks, r.note("segments.note")], landscape=True)


def _chart(r: Report, found: SegmentLevels) -> CategoryChart:
    """Of many segments, the largest."""
    largest = {row.segment for row in sorted(found.levels, key=lambda row: -row.rows)[:_MOST_DRAWN]}
    rows = [row for row in found.levels if row.segment in largest]
    series = [
        Series(r.words("series.observed"), [row.default_rate for row in rows], draw="bars", colour="muted"),
        Series(r.words("column.one_level"), [row.pooled_pd for row in rows], draw="bars", colour=1),
        Series(r.words("column.own_level"), [row.pd for row in rows], draw="bars", colour=0),
    ]
    labels = [short(segment_name(r, row.segment), 20) for row in rows]
    axis = Axis(r.words("axis.pd_or_rate"), "pd", low=0)
    return CategoryChart(r.words("summary.level_chart"), r.words("column.segment"), axis, labels, series)


def _gain(r: Report, card: CardResult, gain: SegmentGain | None) -> str:
    if gain is None:
        return ""
    loss = gain.differences.log_loss
    key = f"segments.gain.{'tied' if loss.verdict == 'same' else loss.verdict}"
    return r.words(key, held_out=r.held_out(card), share=abs(gain.share), lower=loss.lower, upper=loss.upper)


def _levels(r: Report, card: CardResult, found: SegmentLevels) -> Table:
    has_before = any(row.before is not None for row in found.levels)
    cuts = [cut for cut in card.impact.cut_offs if cut.segment_scores][:_MOST_CUT_OFFS]
    columns = r.columns(segment="text", rows="count", defaults="count", default_rate="pd")
    columns += r.columns("mean_pd", one_level="pd", own_level="pd", lower="pd", upper="pd")
    columns += r.columns("segment_level", before="decimal") if has_before else []
    columns += r.columns("segment_level", estimate="decimal", lower="decimal", upper="decimal")
    columns += [
        Column(r.words("segments.at_pd", pd=cut.pd), "score", group=r.words("group.cut_off")) for cut in cuts
    ]
    rows: list[list[Value]] = []
    for row in found.levels:
        figures = row.default_rate, row.pooled_pd, row.pd, row.pd_lower, row.pd_upper
        cells: list[Value] = [segment_name(r, row.segment), row.rows, row.defaults]
        cells += [*(r.figure(figure, "no_rows") for figure in figures), *([row.before] if has_before else [])]
        scores = [r.figure(cut.segment_scores[row.segment], "off_curve", "score") for cut in cuts]
        rows.append([*cells, row.shift, row.lower, row.upper, *scores])
    return Table(columns, rows)


def segment_name(r: AnyPages, label: str) -> str:
    return short(label) or r.words("segments.blank")
