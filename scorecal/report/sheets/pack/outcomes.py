"""Outcomes: the back-tests of what is in force, the early read, and the vintage curves."""

from scorecal.report.content import (
    Axis,
    Block,
    Chart,
    Charts,
    Heading,
    Series,
    Sheet,
    Table,
    Text,
    Value,
    XYChart,
)
from scorecal.report.sheets.context import Pack, in_groups, is_defined
from scorecal.report.sheets.evidence.backtests import groups_table
from scorecal.results.monitoring import Outcomes, VintagePoint

_QUARTERS_DRAWN = 4
# A quarter is drawn once it is this many months old.
_LEAST_AGE = 3


def outcomes(r: Pack) -> Sheet | None:
    cards = {name: card.outcomes for name, card in r.results.cards.items() if card.outcomes}
    if not cards:
        return None
    said = r.attributed(
        {
            name: r.words(f"outcomes.role.{one.backtests.role}", period=r.period(one.backtests.months))
            for name, one in cards.items()
        }
    )
    said += [r.words("outcomes.as_of", as_of=r.results.as_of)] if r.results.as_of else []
    said += [r.words("outcomes.early_note")] if any(one.early for one in cards.values()) else []
    if levelled := [name for name, one in cards.items() if one.ranking.levelled]:
        said.append(r.of_cards(levelled, r.words("backtests.about.levelled")))
    blocks: list[Block] = [_overview(r, cards), Text(r.sentences(said), "note")]
    charts = [chart for name, one in cards.items() if (chart := _vintages(r, name, one.vintages))]
    blocks += [Charts(charts[:2]), r.note("outcomes.vintages_note")] if charts else []
    for place, (name, one) in enumerate(cards.items()):
        heading = Heading(r.words("backtests.groups", card=r.label(name)), optional=place > 0)
        blocks += [
            heading,
            groups_table(r, one.backtests),
            *([] if place else [r.note("outcomes.note", **r.config.policy.model_dump())]),
        ]
    blocks += map(Charts, in_groups(charts[2:], 2))
    return r.sheet("outcomes", blocks)


def _overview(r: Pack, cards: dict[str, Outcomes]) -> Table:
    columns = r.columns(card="text", defaults="count", mean_pd="pd", default_rate="pd", ratio="ratio")
    columns += r.columns("gini", latest="decimal", reference="decimal") + r.columns(
        brier="fine", log_loss="fine"
    )
    has_early = any(one.early for one in cards.values())
    rows: list[list[Value]] = []
    for name, one in cards.items():
        whole, ranked = one.backtests.portfolio, one.ranking
        rows.append(
            [r.label(name), whole.defaults, whole.pd, whole.default_rate, whole.observed_over_expected]
        )
        rows[-1] += [
            r.figure(ranked.gini, "one_outcome"),
            ranked.reference_gini if is_defined(ranked.reference_gini) else None,
        ]
        rows[-1] += [
            one.brier,
            one.log_loss,
            *([one.early.ratio if one.early else None] if has_early else []),
        ]
    return Table(columns + (r.columns(early_ratio="ratio") if has_early else []), rows)


def _vintages(r: Pack, name: str, points: list[VintagePoint]) -> Chart | None:
    series = []
    quarters = list(dict.fromkeys(point.cohort for point in points if point.age >= _LEAST_AGE))
    for place, quarter in enumerate(quarters[-_QUARTERS_DRAWN:]):
        own = [point for point in points if point.cohort == quarter]
        ages = [point.age for point in own]
        series.append(Series(quarter, [point.rate for point in own], x=ages, colour=place))
        series.append(Series("", [point.expected_rate for point in own], x=ages, draw="dashed", colour=place))
    x, y = Axis(r.words("column.age"), "integer", low=0), Axis(r.words("group.so_far"), "pd", low=0)
    return XYChart(r.words("outcomes.vintages", card=r.label(name, 30)), x, y, series) if series else None
