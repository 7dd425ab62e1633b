"""Months: the counts behind the observed level, and the series, settings and priors behind the current one."""

from scorecal.report.content import Block, Facts, Number, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report, differ
from scorecal.results.card import CardResult
from scorecal.results.level import Current, LevelResult
from scorecal.statistics import current as model

# A month is named as passing from this probability.
_PASSING = 0.5


def both_levels(r: Report) -> list[Block]:
    """The observed rate with its interval and, on dated rows, the current level beside it."""
    has_current = any(card.level.current for card in r.cards.values())
    columns = r.columns(card="text") + r.columns("counted", default_rate="pd", lower="pd", upper="pd")
    if has_current:
        columns += r.columns("current", mean_pd="pd", lower="pd", upper="pd") + r.columns(
            current_ratio="ratio"
        )
    rows: list[list[Value]] = []
    for name, card in r.cards.items():
        observed, now = card.level.observed, card.level.current
        rows.append([r.label(name), observed.rate, observed.lower, observed.upper])
        if has_current:
            rows[-1] += [now.mean_pd, now.lower, now.upper, now.ratio] if now else [None] * 4
    return [Table(columns, rows)]


def odd_months(r: Report, card: CardResult) -> str:
    """The odd cohorts, and the months that the current level takes to be passing."""
    level, said = card.level, []
    if level.odd_months:
        said.append(r.words("run.odd_months", months=r.listed(one.month for one in level.odd_months)))
    if level.current and (passing := [one.month for one in level.current.series if one.passing > _PASSING]):
        said.append(r.words("level.passing", months=r.listed(passing, 12)))
    return r.sentences(said)


def months(r: Report) -> Sheet | None:
    dated = {name: card.level for name, card in r.cards.items() if card.level.cohorts}
    if not dated:
        return None
    blocks: list[Block] = [*both_levels(r), r.note("months.observed_note"), r.note("months.current_note")]
    for name, level in dated.items():
        blocks.append(r.heading("months.cohorts", card=r.label(name)))
        blocks += [Facts(_window(r, level)), _cohorts(r, level)]
        if current := level.current:
            blocks += [r.heading("months.series", card=r.label(name)), Facts(_settings(r, current))]
            blocks += [
                _series(r, current),
                r.note(f"months.by_{current.by}"),
            ]
    if forecasts := {name: level.current for name, level in dated.items() if level.current}:
        blocks += [r.heading("months.priors"), _movements(r, forecasts), Text(_priors(r), "note")]
    return r.sheet("months", blocks, screen=True, tab="muted")


def _window(r: Report, level: LevelResult) -> list[tuple[str, Value]]:
    observed = level.observed
    return [
        (r.words("group.carrier"), r.period(observed.months)),
        (r.words("column.rows"), Number(observed.rows, "count")),
        (r.words("months.defaults_once"), Number(observed.defaults, "count")),
        (r.words("column.default_rate"), Number(observed.rate, "exact")),
    ]


def _cohorts(r: Report, level: LevelResult) -> Table:
    first, odd = min(level.observed.months or ("",)), {one.month: one.ratio for one in level.odd_months}
    is_weighted = any(differ(sums[3], sums[1]) for sums in level.cohorts.values())
    columns = r.columns(cohort="text", rows="count", defaults="count")
    columns += r.columns("weighted", rows="points", defaults="points") if is_weighted else []
    rows = [
        Row(
            [
                month,
                *sums[: 4 if is_weighted else 2],
                sums[3] / sums[2],
                r.words("word.yes" if month >= first else "word.no"),
                odd.get(month),
            ],
            "plain" if month >= first else "muted",
        )
        for month, sums in level.cohorts.items()
    ]
    return Table(columns + r.columns(default_rate="pd", in_window="text", odd="ratio"), rows)


def _settings(r: Report, current: Current) -> list[tuple[str, Value]]:
    by_cohort = ", by_cohort=True" if current.by == "cohort" else ""
    call = f"sc.current_level(defaults, expected, ahead={current.ahead}, booked_late={current.booked_late}{by_cohort})"
    return [
        (r.words("months.call"), call),
        (r.words("column.current_ratio"), Number(current.ratio, "exact")),
        (r.words("months.error"), Number(current.error, "precise")),
        (r.words("months.unbooked"), Number(current.unbooked, "percent")),
    ]


def _series(r: Report, current: Current) -> Table:
    columns = r.columns(
        month="text", defaults="precise", expected="precise", ratio="ratio", passing="percent"
    )
    rows = [
        Row(
            [
                one.month,
                one.defaults,
                one.expected,
                one.defaults / one.expected if one.expected else None,
                one.passing,
            ],
            "strong" if one.passing > _PASSING else "plain",
        )
        for one in current.series
    ]
    return Table(columns, rows)


def _movements(r: Report, forecasts: dict[str, Current]) -> Table:
    columns = r.columns(card="text", walk="general", trend="general", breaks="text")
    rows: list[list[Value]] = [
        [
            r.label(name),
            way.walk,
            way.trend,
            r.words("word.yes" if way.breaks else "word.no"),
            prior,
            after,
        ]
        for name, current in forecasts.items()
        for (way, prior), after in zip(model.MOVEMENTS.items(), current.movements, strict=True)
    ]
    return Table(columns + r.columns(prior="percent", posterior="percent"), rows)


def _priors(r: Report) -> str:
    def listed(priors: dict[float, float]) -> str:
        return r.listed(f"{size:g} ({prior:.0%})" for size, prior in priors.items())

    figures = {
        name.lower(): value
        for name, value in vars(model).items()
        if name.isupper() and isinstance(value, float)
    }
    return r.words(
        "months.priors_note", seasons=listed(model.SEASONS), lags=listed(model.BOOKING_LAGS), **figures
    )
