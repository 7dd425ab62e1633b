"""Monitoring: the lights of the month, what lies behind each alarm, and the trend."""

from collections.abc import Callable, Iterator

from scorecal.monitoring.pack import PACKS_A_YEAR
from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Chart,
    Charts,
    Column,
    Format,
    Row,
    Series,
    Sheet,
    Table,
    Text,
    Value,
)
from scorecal.report.sheets.context import Pack, in_groups, is_defined, short, source_name
from scorecal.results.monitoring import MonitoredCard, Month
from scorecal.results.reference import Population

# With more cards, each sheet may take several pages.
CARDS_ON_A_PAGE = 3

_MOST_DRAWN = 6
_TESTS = ("stability", "coverage", "inputs", "portfolio", "grades", "segments", "ranking", "early")


def monitoring(r: Pack) -> Sheet:
    data, cards = r.results.data, r.results.cards
    blocks: list[Block] = [Text("\n".join(findings(r)), "lead"), *map(Text, cautions(r))]
    for names in in_groups(list(cards), _MOST_DRAWN):
        tests = [key for key in _TESTS if any(key in cards[name].lights for name in names)]
        rows: list[list[Value]] = [
            [
                r.words(f"test.{key}"),
                *(
                    r.light(own[key]) if key in own else None
                    for own in (cards[name].lights for name in names)
                ),
            ]
            for key in tests
        ]
        blocks.append(Table(r.columns(test="text") + [Column(r.label(name, 30)) for name in names], rows))
    blocks += [r.heading("pack.latest"), _latest(r), Text(_notes(r), "note")]
    blocks += [Charts(charts)] if (charts := trends(r, "psi", "mean_pd")) else []
    subtitle = r.words(
        "pack.subtitle",
        data=short(source_name(data.name)),
        rows=data.rows,
        created=r.results.run.created[:10],
    )
    return Sheet(
        r.words("sheet.pack"), r.words("pack.title"), subtitle, blocks, one_page=len(cards) <= _MOST_DRAWN
    )


def findings(r: Pack) -> list[str]:
    """A sentence for each alarm, with its card. Without any, one that says so."""
    said = {name: r.sentences(_alarms(r, card)) for name, card in r.results.cards.items()}
    lines = [r.words("word.pair", name=r.label(name), value=text) for name, text in said.items() if text]
    lights = [light for card in r.results.cards.values() for light in card.lights.values()]
    if any(light.alarming for light in lights):
        return lines
    return [
        r.words("pack.quiet" if any(light.status == "green" for light in lights) else "pack.blind"),
        *lines,
    ]


def _alarms(r: Pack, card: MonitoredCard) -> Iterator[str]:
    latest, alarming = card.trend[-1], {key for key, light in card.lights.items() if light.alarming}
    if "stability" in alarming:
        yield r.words("pack.alarm.stability", psi=latest.psi)
    if "coverage" in alarming:
        flag = card.lights["coverage"].reason.removeprefix("share_")
        share = card.taken.current if flag == "taken" and card.taken else getattr(latest, flag)
        yield r.words(f"pack.alarm.{flag}", share=share)
    if "inputs" in alarming:
        yield r.words(
            "pack.alarm.inputs", inputs=r.listed(one.input for one in card.inputs if one.light.alarming)
        )
    if outcomes := card.outcomes:
        tests = outcomes.backtests
        figures = {
            "ratio": tests.portfolio.observed_over_expected,
            "grades": r.listed(row.grade for row in tests.grades if row.light.alarming),
            "segments": r.listed(row.segment for row in tests.segments if row.light.alarming),
            "reason": r.words(f"light.{card.lights['ranking'].reason}"),
            "gini": outcomes.ranking.gini,
            "early": outcomes.early.ratio if outcomes.early else None,
        }
        yield from (r.words(f"pack.alarm.{key}", **figures) for key in _TESTS[3:] if key in alarming)
        if tests.role == "fitted" and alarming & set(_TESTS[3:7]):
            yield r.words("pack.on_seen_rows")
    if telling := [one.input for one in card.inputs if one.says_more]:
        yield r.words("pack.says_more", inputs=r.listed(telling))


def cautions(r: Pack) -> list[str]:
    """What the pack could not test, or tests otherwise than the config says."""
    results, said = r.results, []
    if results.absent:
        said.append(r.words("pack.absent", columns=r.listed(results.absent)))
    if lacking := [name for name, card in results.cards.items() if not card.outcomes]:
        said.append(r.of_cards(lacking, r.words("pack.no_outcomes")))
    for name, card in results.cards.items():
        if (own := card.trend[-1].month) and own < (results.month or ""):
            said.append(r.of_cards([name], r.words("pack.lags", month=results.month, own=own)))
    if results.unplaced:
        said.append(r.words("pack.unplaced", rows=results.unplaced, month=results.month))
    if results.unapproved:
        said.append(r.words("pack.unapproved", cards=r.listed(results.unapproved)))
    changes = {name: r.listed(card.changes) for name, card in results.cards.items()}
    said += r.attributed(
        {name: keys and r.words("pack.changed", settings=keys) for name, keys in changes.items()}
    )
    said += [
        r.words("confirmed.line", line=one.line, found=one.found) for one in results.confirmed if one.found
    ]
    return [r.sentences(said)] if said else []


def _approval(population: Population | None, latest: Month) -> float | None:
    """The rate at the first cut-off."""
    return population.approvals.get(next(iter(latest.approvals), "")) if population else None


def _latest(r: Pack) -> Table:
    has_approvals = any(card.trend[-1].approvals for card in r.results.cards.values())
    columns = r.columns(card="text", month="text", rows="count", psi="decimal", mean_pd="pd")
    columns += r.columns(approval_rate="percent") if has_approvals else []
    columns += r.columns("flagged", missing_share="percent", special_share="percent", out_of_range="percent")

    def cells(one: Population, latest: Month) -> list[Value]:
        return [
            one.mean_pd,
            *([_approval(one, latest)] if has_approvals else []),
            one.missing,
            one.special,
            one.out_of_range,
        ]

    rows = []
    for name, card in r.results.cards.items():
        latest = card.trend[-1]
        psi = latest.psi if is_defined(latest.psi) else None
        rows.append(
            Row(
                [
                    r.label(name),
                    latest.month or r.words("word.undated"),
                    latest.rows,
                    psi,
                    *cells(latest, latest),
                ]
            )
        )
        if card.reference:
            rows.append(
                Row(["", r.words("column.reference"), None, None, *cells(card.reference, latest)], "muted")
            )
    return Table(columns, rows)


def _notes(r: Pack) -> str:
    cards, policy = r.results.cards, r.config.policy
    said = r.attributed(
        {name: r.words(f"pack.against.{card.against or 'none'}") for name, card in cards.items()}
    )
    said += r.attributed(
        {
            name: r.words("pack.in_force", **vars(card.approval))
            for name, card in cards.items()
            if card.approval
        }
    )
    if any(card.trend[-1].approvals for card in cards.values()):
        said.append(r.words("pack.approval_note"))
    levels = {"amber": policy.amber_level / PACKS_A_YEAR, "red": policy.red_level / PACKS_A_YEAR}
    return r.sentences([*said, r.words("pack.lights_note", **levels, **policy.model_dump())])


def trends(r: Pack, *keys: str) -> list[Chart]:
    """A chart over the months of each of these figures, if it is ever above nought."""
    cards = dict(list(r.results.cards.items())[:_MOST_DRAWN])
    months = sorted({one.month for card in cards.values() for one in card.trend if one.month})
    figures: dict[str, tuple[Format, Callable[[Month], float | None]]] = {
        "rows": ("count", lambda one: one.rows),
        "psi": ("decimal", lambda one: one.psi),
        "mean_pd": ("pd", lambda one: one.mean_pd),
        "approval_rate": ("percent", lambda one: _approval(one, one)),
        "flagged": ("percent", lambda one: one.missing + one.special + one.out_of_range),
    }
    charts: list[Chart] = []
    for key in keys:
        (format, figure), series = figures[key], []
        for place, (name, card) in enumerate(cards.items()):
            known = {one.month: figure(one) for one in card.trend}
            if any(is_defined(value) and value for value in known.values()):
                series.append(Series(r.label(name, 30), [known.get(month) for month in months], colour=place))
        if series and key == "psi":
            series.append(
                Series(
                    r.words("time.psi_amber"),
                    [r.config.policy.psi_amber] * len(months),
                    draw="dashed",
                    colour="text",
                )
            )
        if series and len(months) > 1:
            axis = Axis(r.words(f"pack.axis.{key}"), format, low=None if key == "approval_rate" else 0)
            charts.append(
                CategoryChart(r.words(f"pack.chart.{key}"), r.words("column.month"), axis, months, series)
            )
    return charts
