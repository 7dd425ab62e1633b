"""Summary: what is proposed and why, on one page."""

from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Chart,
    Charts,
    Column,
    Facts,
    Format,
    Series,
    Sheet,
    Table,
    Text,
    Value,
)
from scorecal.report.sheets.context import LOSSES, Report, differ, is_level_given, short, source_name
from scorecal.report.sheets.evidence.alignment import CARDS_IN_A_CHART, common_scale_chart
from scorecal.report.sheets.evidence.card_charts import reliability_chart
from scorecal.report.sheets.evidence.cohorts import alike, rate_chart
from scorecal.report.sheets.paper.headlines import lead
from scorecal.report.sheets.paper.signoff import meanwhile, open_findings
from scorecal.results.card import CardResult

# With more cards, one page has room for only a line each; and with more than the second number, not even that.
_MOST_IN_FULL = 8
_MOST_ON_A_PAGE = 25
_MOST_FINDINGS = 3
_ALWAYS_SHOWN = ("portfolio", "grades", "ranking", "stability")


def summary(r: Report) -> Sheet:
    in_full = len(r.cards) <= _MOST_IN_FULL
    blocks: list[Block] = [Text(lead(r), "lead"), *meanwhile(r), _figures(r, not in_full)]
    blocks += _reasons(r) if in_full else []
    blocks += open_findings(r, _MOST_FINDINGS)
    blocks += [Text(_notes(r, in_full), "note"), _charts(r)]
    data, as_of = r.results.data, r.results.as_of
    subtitle = r.words(
        "summary.subtitle_dated" if as_of else "summary.subtitle",
        data=short(source_name(data.name)),
        rows=data.rows,
        as_of=as_of,
        run=r.results.run.name or r.words("word.dry_run"),
    )
    name, title = r.words("sheet.summary"), r.words("summary.title")
    return Sheet(name, title, subtitle, blocks, landscape=True, one_page=len(r.cards) <= _MOST_ON_A_PAGE)


def _figures(r: Report, with_lights: bool) -> Table:
    cards = r.cards.values()
    before = [key for key in ("in_force", "as_came") if any(r.earlier(card)[0] == key for card in cards)]
    is_compared = not r.given and any(card.held_out.before for card in cards)
    columns = r.columns(card="text", decision="text", method="text")
    columns += r.columns("carrier", defaults="count", default_rate="pd")
    pds = [*before, "proposed", *(["final"] if r.is_padded else [])]
    formats: dict[str, Format] = dict.fromkeys(pds, "pd")
    columns += r.columns("mean_pd", **formats) if len(pds) > 1 else r.columns(mean_pd="pd")
    columns += r.columns(gini="decimal")
    for loss in LOSSES:
        pair = r.columns(loss, before="fine", after="fine")
        columns += pair if is_compared else [Column(r.words(f"column.{loss}"), "fine")]
    lights = _shown_lights(r) * with_lights
    rows = []
    for name, card in r.cards.items():
        held, (kind, earlier) = card.held_out, r.earlier(card)
        row: list[Value] = [
            r.link(name),
            r.words(f"verdict.{card.decision}"),
            r.words(f"method.{card.method}"),
        ]
        row += [card.level.defaults, card.level.observed_rate]
        row += [earlier if key == kind else None for key in before]
        row += [
            card.mean_pd,
            *([card.final_mean_pd] if r.is_padded else []),
            r.figure(card.ranking.gini, "one_outcome"),
        ]
        for loss in LOSSES:
            old = held.forecasts.get(held.before or "")
            if is_compared:
                row.append(r.score(old, loss) if old else None)
            row.append(r.score(held.forecasts[held.after], loss))
        rows.append(row + [r.light(card.lights[key]) for key in lights])
    return Table(columns + _light_columns(r, lights), rows)


def _reasons(r: Report) -> list[Block]:
    lights = _shown_lights(r)
    rows: list[list[Value]] = [
        [r.label(name), *(r.light(card.lights[key]) for key in lights)] for name, card in r.cards.items()
    ]
    reasons = Facts([(r.label(name), r.words.say(card.why)) for name, card in r.cards.items()])
    return [Table(r.columns(card="text") + _light_columns(r, lights), rows), reasons]


def _light_columns(r: Report, lights: list[str]) -> list[Column]:
    return [Column(r.words(f"test.{key}")) for key in lights]


def _shown_lights(r: Report) -> list[str]:
    """The main tests, and any other that raises an alarm."""
    alarms = {key for card in r.cards.values() for key, light in card.lights.items() if light.alarming}
    return [key for key in r.tested if key in _ALWAYS_SHOWN or key in alarms]


def _notes(r: Report, in_full: bool) -> str:
    cards, data = r.cards.values(), r.config.data
    sentences = r.by_card(
        lambda card: r.words(
            "summary.window" if card.level.months else "summary.window_all",
            period=r.period(card.level.months),
        )
    )
    bases = r.words("word.or").join(dict.fromkeys(r.words(f"basis.{card.level.basis}") for card in cards))
    if not r.given:
        sentences.append(r.words("summary.target", basis=bases))
    if r.results.data.obligors_repeat:
        sentences.append(r.words("summary.repeats"))
    if any(card.level.basis == "long_run" for card in cards):
        sentences.append(r.words("level.over_years"))
    sentences += r.by_card(lambda card: r.words(f"summary.tested.{card.backtests.role}"))
    if any(map(is_level_given, cards)):
        sentences.append(r.words("backtests.folds"))
    sentences.append(r.words("summary.scores"))
    if not r.given and any(card.held_out.before for card in cards):
        sentences += r.by_card(lambda card: r.words(f"summary.before.{card.held_out.before or 'none'}"))
        if any(card.held_out.seen for card in cards):
            sentences.append(r.words("summary.seen"))
    sentences += ([r.words("summary.padded")] if r.is_padded else []) + (
        [r.words("summary.see_cards")] if not in_full else []
    )
    if any(card.assigned for card in cards):
        sentences.append(r.words("summary.assigned"))
    if any(card.level.short_history for card in cards):
        sentences.append(r.words("summary.short_history"))
    if not data.has_default_dates:
        months = data.horizon_months
        key = "summary.assumes_months" if months else "summary.assumes"
        sentences.append(r.words(key, column=short(data.default or ""), months=months))
    return r.sentences(sentences)


def _charts(r: Report) -> Charts:
    """The Summary's charts: the first two that the run has something to draw for."""
    names, cards = list(r.cards), list(r.cards.values())
    charts: list[Chart] = []
    # With nothing before it and no other target, the mean PD only repeats the observed rate.
    if any(r.earlier(card)[1] or differ(card.final_mean_pd, card.level.observed_rate) for card in cards):
        charts.append(_level_chart(r, cards))
    if alike(r) == [names] and len(cards[0].cohorts) > 2:
        charts.append(rate_chart(r, names))
    if len(cards) == 1 and (reliability := reliability_chart(r, cards[0])):
        charts.append(reliability)
    if len(names) <= CARDS_IN_A_CHART and (r.given or not charts):  # A run has it on Level too.
        charts.append(common_scale_chart(r, names))
    return Charts(charts[:2] or [_level_chart(r, cards)])


def _level_chart(r: Report, cards: list[CardResult]) -> Chart:
    levels, earlier = [card.level for card in cards], [r.earlier(card) for card in cards]
    before = "in_force" if all(kind == "in_force" for kind, _ in earlier) else "before"
    bars = [(before, [pd for _, pd in earlier], 1)] if any(pd for _, pd in earlier) else []
    bars.append(("proposed", [card.mean_pd for card in cards], 0))
    if r.is_padded:
        bars.append(("final", [card.final_mean_pd for card in cards], 2))
    rates = [level.observed_rate for level in levels]
    series = [Series(r.words("series.observed"), rates, draw="bars", colour="muted")]
    series += [Series(r.words(f"series.{key}"), pds, draw="bars", colour=colour) for key, pds, colour in bars]
    months = levels[0].months
    is_dated = months and all(level.months == months for level in levels)
    return CategoryChart(
        r.words("summary.level_chart_dated" if is_dated else "summary.level_chart", period=r.period(months)),
        r.words("column.card"),
        Axis(r.words("axis.pd_or_rate"), "pd"),
        [r.label(name, 30) for name in r.cards],
        series,
    )
