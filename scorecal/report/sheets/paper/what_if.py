"""What if: the proposal at other levels, and the segments that carry its move."""

from math import isnan

from scorecal.report.content import Block, Column, Format, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import CARDS_ON_THE_PAPER, Report, in_groups, is_defined
from scorecal.report.sheets.evidence.segments import segment_name
from scorecal.results.card import CardResult
from scorecal.results.level import SegmentMove

_MOST_SEGMENTS = 6
_MOST_FIGURES = 9
# A move of less than this share of the mean PD is not laid on any segment.
_LEAST_MOVE, _LEAST_EXCESS = 0.02, 0.1


def what_if(r: Report) -> Sheet | None:
    blocks = [*_scenarios(r), *_segments(r)]
    return r.sheet("what_if", blocks, one_page=len(r.cards) <= CARDS_ON_THE_PAPER // 2) if blocks else None


def _scenarios(r: Report) -> list[Block]:
    cards = {
        name: {row.scenario: row for row in card.what_if} for name, card in r.cards.items() if card.what_if
    }
    formats: dict[str, Format] = {"mean_pd": "pd", "expected_loss": "money", "approval_rate": "percent"}
    shown = [
        key for key in formats if any(getattr(own["proposed"], key) is not None for own in cards.values())
    ]
    if not shown:
        return []
    blocks: list[Block] = [r.heading("what_if.levels")]
    for names in in_groups(list(cards), _MOST_FIGURES // len(shown)):
        columns = r.columns(scenario="text")
        columns += [
            Column(r.words(f"column.{key}"), formats[key], group=r.label(name, 30))
            for name in names
            for key in shown
        ]
        rows = []
        for key in r.keys("scenario"):
            if any(found := [cards[name].get(key) for name in names]):
                cells = [getattr(row, figure, None) for row in found for figure in shown]
                rows.append(
                    Row([r.words(f"scenario.{key}"), *cells], "strong" if key == "proposed" else "plain")
                )
        blocks.append(Table(columns, rows))
    said = [r.words("what_if.note", correlation=r.config.policy.asset_correlation)]
    said += [r.words("what_if.book")] if len(shown) > 1 else []
    return [*blocks, Text(r.sentences([*said, r.words("what_if.set")]), "note")]


def _moves(card: CardResult) -> list[SegmentMove]:
    """The segments that carry most first."""
    moves = card.attribution.segments if card.attribution else []
    return sorted(moves, key=lambda one: -abs(one.gap) - (0 if isnan(one.mix) else abs(one.mix)))


def carriers(r: Report, card: CardResult) -> str:
    """The segment that carries most beyond its share: of the move in mix, and of the gap that calls for one in risk."""
    said = []
    for cause in ("mix", "gap"):
        moves = [one for one in _moves(card) if is_defined(getattr(one, cause))]
        total = sum(getattr(one, cause) for one in moves if one.column == moves[0].column)
        if abs(total) <= _LEAST_MOVE * card.mean_pd:
            continue
        most = max(moves, key=lambda one: getattr(one, cause) / total - one.share)
        if getattr(most, cause) / total - most.share > _LEAST_EXCESS:
            figures = {"part": getattr(most, cause) * 10_000, "total": total * 10_000, "share": most.share}
            said.append(r.words(f"what_if.carries.{cause}", segment=segment_name(r, most.segment), **figures))
    return r.sentences(said)


def _segments(r: Report) -> list[Block]:
    rows: list[list[Value]] = [
        [
            r.label(name),
            segment_name(r, one.segment),
            one.share,
            *(part * 10_000 if is_defined(part) else None for part in (one.mix, one.risk, one.gap)),
        ]
        for name, card in r.cards.items()
        for one in _moves(card)[:_MOST_SEGMENTS]
    ]
    columns = r.columns(card="text", segment="text", share="percent")
    columns += r.columns("parts", mix="bp", risk="bp", gap_to_observed="bp")
    note = r.note("what_if.segments_note", most=_MOST_SEGMENTS)
    return [r.heading("what_if.segments"), Table(columns, rows), note] if rows else []
