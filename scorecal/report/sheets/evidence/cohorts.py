"""Time: the cards by cohort and by year, and the early read of cohorts that are not yet mature."""

from collections.abc import Callable, Sequence
from statistics import median

from scorecal.report.content import (
    Axis,
    Beside,
    Block,
    CategoryChart,
    Charts,
    Column,
    Facts,
    Format,
    Heading,
    Number,
    Row,
    Series,
    Sheet,
    Table,
    Text,
    Value,
)
from scorecal.report.sheets.context import Report, in_groups, is_defined, short
from scorecal.results.card import CardResult
from scorecal.results.level import Cycle, LevelResult
from scorecal.results.rates import Cohort

_CARDS_TOGETHER = 5
_FIGURES: dict[str, Callable[[Cohort], float]] = {
    "rows": lambda row: row.rows,
    "defaults": lambda row: row.defaults,
    "default_rate": lambda row: row.default_rate,
    "lower": lambda row: row.lower,
    "upper": lambda row: row.upper,
    "pd": lambda row: row.pd,
    "gini": lambda row: row.gini,
    "psi": lambda row: row.psi,
}
_OUTCOMES = ("rows", "defaults", "default_rate", "lower", "upper")
_MOST_IN_A_COLUMN = 6
_FEWEST_DRAWN = 30


def cohorts(r: Report) -> Sheet:
    blocks: list[Block] = []
    groups = alike(r)
    for names in groups:
        card = r.cards[names[0]]
        if len(groups) > 1:
            blocks.append(Heading(r.named(names)))
        # A brief report has the chart of default rates on its Summary.
        blocks += ([Charts([rate_chart(r, names)])] if not r.is_brief else []) + [_trends(r, names)]
        if len(names) == 1:
            blocks.append(_table(r, names, (*_OUTCOMES, "pd", "gini", "psi"), ()))
        else:
            blocks += [_table(r, names, _OUTCOMES, ("pd",)), _table(r, names, (), ("gini", "psi"))]
        said = [r.words(f"time.pds.{_pds(card)}")]
        if any(row.role == "immature" for row in card.cohorts):
            said.append(r.words("time.immature_note"))
        if any(row.excluded for row in card.cohorts):
            said.append(r.words("time.excluded_note"))
        blocks.append(Text(r.sentences(said), "note"))
    blocks += [*_early(r), *years(r), *_early_months(r)]
    return r.sheet("time", blocks or [r.text("time.undated")], hidden=not blocks)


def alike(r: Report) -> list[Sequence[str]]:
    """The dated cards, in groups that have the same cohorts and so can share charts and tables."""
    found: dict[str, list[str]] = {}
    for name, card in r.cards.items():
        if rows := [(row.cohort, row.role, row.rows, row.default_rate) for row in card.cohorts]:
            found.setdefault(repr([_pds(card), rows]), []).append(name)
    return [group for names in found.values() for group in in_groups(names, _CARDS_TOGETHER)]


def _pds(card: CardResult) -> str:
    """Whose PDs the cohorts show."""
    return "approved" if card.level.approved_mean_pd else "proposed"


def _column(card: CardResult, key: str) -> list[float | None]:
    """A cohort's figures to draw. Those of a few stray rows would stretch the axis, and an immature one has no rate."""
    fewest = min(_FEWEST_DRAWN, median(row.rows for row in card.cohorts) / 2)
    return [
        _FIGURES[key](row)
        if row.rows >= fewest and (row.role != "immature" or key in ("pd", "psi"))
        else None
        for row in card.cohorts
    ]


def _chart(
    r: Report, names: Sequence[str], key: str, title: str, axis: Axis, *others: Series
) -> CategoryChart:
    """A line of the figure `key` for each card. Immature and excluded cohorts stand on a grey band."""
    legends = [
        r.words("series.pd_of", card=r.label(name, 30)) if key == "pd" else r.label(name, 30)
        for name in names
    ]
    series = [
        Series(
            legend, _column(r.cards[name], key), draw="line" if key == "pd" else "line+markers", colour=place
        )
        for place, (name, legend) in enumerate(zip(names, legends, strict=True))
    ]
    drawn = [one for one in (*series, *others) if any(is_defined(y) for y in one.y)]
    rows = r.cards[names[0]].cohorts
    marked = [row for row in rows if row.excluded or row.role == "immature"]
    roles = dict.fromkeys("excluded" if row.excluded else row.role for row in marked)
    mark = " / ".join(r.words(f"time.role.{role}") for role in roles)
    labels = list(map(_label, rows))
    return CategoryChart(
        r.words(title),
        r.words("column.cohort"),
        axis,
        labels,
        drawn,
        marked=list(map(_label, marked)),
        mark=mark,
    )


def _label(row: Cohort) -> str:
    """An exclusion may take only part of a quarter, whose two parts then need two names."""
    return row.cohort + ("*" if row.excluded else "")


def rate_chart(r: Report, names: Sequence[str]) -> CategoryChart:
    card = r.cards[names[0]]
    rates, lower, upper = (_column(card, key) for key in ("default_rate", "lower", "upper"))
    observed = Series(
        r.words("series.observed"), rates, draw="markers", colour="text", lower=lower, upper=upper
    )
    axis = Axis(r.words("axis.pd_or_rate"), "pd", low=0)
    return _chart(r, names, "pd", f"time.rate_chart.{_pds(card)}", axis, observed)


def _trends(r: Report, names: Sequence[str]) -> Charts:
    rows = [row for name in names for row in r.cards[name].cohorts]
    # Both axes start at nought, and the PSI's reaches the amber band, so that noise does not look like a trend.
    gini = Axis(r.words("column.gini"), "decimal", low=0 if not any(row.gini < 0 for row in rows) else None)
    amber = [r.config.policy.psi_amber] * (len(rows) // len(names))
    band = Series(r.words("time.psi_amber"), amber, draw="dashed", colour="text")
    psi = _chart(r, names, "psi", "time.psi_chart", Axis(r.words("column.psi"), "decimal", low=0), band)
    return Charts([_chart(r, names, "gini", "time.gini_chart", gini), psi])


def _table(r: Report, names: Sequence[str], shared: Sequence[str], own: Sequence[str]) -> Table:
    """The figures that the cards share, then each card's own."""
    formats: dict[str, Format] = {"rows": "count", "defaults": "count", "gini": "decimal", "psi": "precise"}
    columns = r.columns(cohort="text", role="text") + r.columns(
        **{key: formats.get(key, "pd") for key in shared}
    )
    for key in own:
        above = r.words("column.mean_pd" if key == "pd" else f"column.{key}")
        columns += [Column(r.label(name, 30), formats.get(key, "pd"), group=above) for name in names]
    figures = [(names[0], key) for key in shared] + [(name, key) for key in own for name in names]
    rows = []
    for at, cohort in enumerate(r.cards[names[0]].cohorts):
        is_young = cohort.role == "immature"
        cells = [
            r.undefined("immature")
            if is_young and key not in ("rows", "pd", "psi")
            else r.figure(
                _FIGURES[key](r.cards[name].cohorts[at]), "one_bin" if key == "psi" else "one_outcome"
            )
            for name, key in figures
        ]
        role = r.words(f"time.role.{cohort.role}")
        rows.append(Row([_label(cohort), role, *cells], "muted" if is_young or cohort.excluded else "plain"))
    return Table(columns, rows)


def _early(r: Report) -> list[Block]:
    cards = {name: card.early for name, card in r.cards.items() if card.early}
    totals: list[list[Value]] = [
        [
            r.label(name),
            *(early.current, early.pd, early.ratio),
            r.figure(r.cards[name].lights["early"].p_value, "too_few"),
            r.light(r.cards[name].lights["early"]),
        ]
        for name, early in cards.items()
    ]
    columns = r.columns(
        card="text", current="pd", mean_pd="pd", figure="ratio", deciding_p="p_value", light="text"
    )
    return [r.heading("time.early"), Table(columns, totals), r.note("time.early_note")] if cards else []


def _early_months(r: Report) -> list[Block]:
    cards = {name: card.early for name, card in r.cards.items() if card.early and card.early.cohorts}
    blocks: list[Block] = []
    # Cards that score the same rows differ only in what they expect.
    alike: dict[str, list[str]] = {}
    for name, early in cards.items():
        alike.setdefault(repr([(row.cohort, row.rows, row.defaults) for row in early.cohorts]), []).append(
            name
        )
    for names in (group for same in alike.values() for group in in_groups(same, _CARDS_TOGETHER)):
        columns = r.columns(cohort="text", age="count", rows="count", defaults="count")
        columns += r.columns("so_far", observed="pd")
        columns += [Column(r.label(name, 30), "pd", group=r.words("group.expected_so_far")) for name in names]
        rows: list[list[Value]] = [
            [
                row.cohort,
                row.age,
                row.rows,
                row.defaults,
                row.rate,
                *(cards[name].cohorts[at].expected_rate for name in names),
            ]
            for at, row in enumerate(cards[names[0]].cohorts)
        ]
        blocks += [r.detail("time.early_card", card=r.named(names)), Table(columns, rows)]
    return blocks


def years(r: Report) -> list[Block]:
    """Years that are the cohorts themselves stand in the cohorts' table."""
    alike: dict[str, list[str]] = {}
    for name, card in r.cards.items():
        labels = [str(year.year) for year in card.level.years]
        is_listed = not card.level.years_supplied and labels == [row.cohort for row in card.cohorts]
        if labels and card.level.basis == "long_run" and not is_listed:
            alike.setdefault(repr(card.level.years), []).append(name)
    blocks: list[Block] = []
    for names in alike.values():
        blocks += [r.detail("level.years", cards=r.named(names)), *_rates(r, r.cards[names[0]].level)]
    for name, card in r.cards.items():
        blocks += _cycle(r, name, card.level.cycle) if card.level.cycle else []
    return blocks


def _rates(r: Report, own: LevelResult) -> list[Block]:
    counts = [] if own.years_supplied else r.columns(months="count", defaults="count")
    rows = [
        Row([str(year.year), *(year.months, year.defaults)[: len(counts)], year.default_rate])
        for year in own.years
    ]
    rows.append(Row([r.words("column.mean"), *[None] * len(counts), own.target], "total"))
    columns = r.columns(year="text") + counts + r.columns(default_rate="pd")
    halves = in_groups(rows, max(-(-len(rows) // 2), _MOST_IN_A_COLUMN))
    said = [r.words("level.long_run_note"), (r.words("level.supplied") if own.years_supplied else "")]
    return [Beside([Table(columns, half) for half in halves]), Text(r.sentences(said), "note")]


def _cycle(r: Report, name: str, cycle: Cycle) -> list[Block]:
    facts = [
        (r.words("cycle.target"), Number(cycle.whole_mean, "pd")),
        (r.words("cycle.recent", years=cycle.recent_years), Number(cycle.recent_mean, "pd")),
        (r.words("cycle.sensitivity"), Number(cycle.sensitivity, "ratio")),
        (r.words("cycle.correlation"), Number(cycle.asset_correlation, "percent")),
        (r.words("cycle.policy_correlation"), Number(r.config.policy.asset_correlation, "percent")),
    ]
    blocks: list[Block] = [r.detail("cycle.title", card=r.label(name))]
    blocks += [Facts([fact for fact in facts if is_defined(fact[1].value)]), r.note("cycle.note")]
    columns = r.columns(
        grade="text", years="count", rows="count", defaults="count", pd="pd", default_rate="pd"
    )
    rows: list[list[Value]] = [
        [
            short(g.grade),
            g.years,
            g.rows,
            g.defaults,
            g.pd,
            g.default_rate,
            r.figure(g.p_value, "too_few"),
            r.light(g.light),
        ]
        for g in cycle.grades
    ]
    table = Table(columns + r.columns(p_value="p_value", light="text"), rows)
    return [*blocks, table, r.note("cycle.grades_note")] if rows else blocks
