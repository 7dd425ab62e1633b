"""The Data sheet's account of an extract: the panel, leavers, excluded periods and development samples."""

from scorecal.report.content import Block, Facts, Number, Row, Table, Value
from scorecal.report.sheets.context import Report, short


def extract(r: Report) -> list[Block]:
    return [*_joins(r), *_panel(r), *_exclusions(r), *_development(r)]


def _joins(r: Report) -> list[Block]:
    data = r.results.data
    if not data.joins:
        return []
    rows: list[list[Value]] = [
        [short(one.name), one.rows, one.defaults, one.unmatched_rows, one.unmatched_defaults]
        for one in data.joins
    ]
    lost = data.unmatched_defaults if all(one.defaults is None for one in data.joins) else None
    rows.append([r.words("joins.data"), data.rows, data.defaults, data.unmatched_rows, lost])
    columns = r.columns(file="text", rows="count", defaults="count") + r.columns(
        "unmatched", rows="count", defaults="count"
    )
    return [r.heading("joins.title"), Table(columns, rows), r.note("joins.note")]


def _panel(r: Report) -> list[Block]:
    if (panel := r.results.data.panel) is None:
        return []
    facts = [(r.words(f"panel.{key}"), Number(count, "count")) for key, count in vars(panel).items()]
    return [r.heading("panel.title"), Facts(facts), r.note("panel.note")]


def _exclusions(r: Report) -> list[Block]:
    cards = {name: card.exclusions for name, card in r.cards.items() if card.exclusions}
    periods: list[list[Value]] = [
        [
            r.label(name),
            r.words("exclusions.period", first=period.first, last=period.last),
            period.reason,
            period.rows,
            period.defaults,
            *(r.figure(rate, "no_rows") for rate in (period.default_rate, period.mean_pd)),
        ]
        for name, found in cards.items()
        for period in found.periods
    ]
    means: list[list[Value]] = [
        [r.label(name), *(r.figure(pd, "too_few") for pd in (found.mean_pd, found.mean_pd_without))]
        for name, found in cards.items()
    ]
    columns = r.columns(card="text", period="text", reason="prose", rows="count", defaults="count")
    blocks: list[Block] = [
        r.heading("exclusions.title"),
        Table(columns + r.columns(default_rate="pd", mean_pd="pd"), periods),
    ]
    columns = r.columns(card="text") + r.columns(
        "fresh_mean_pd", with_exclusions="pd", without_exclusions="pd"
    )
    blocks += [*([Table(columns, means)] if not r.given else []), r.note("exclusions.note")]
    return blocks if cards else []


def _development(r: Report) -> list[Block]:
    cards = {name: card.development for name, card in r.cards.items() if card.development}
    samples: list[list[Value]] = [
        [
            r.label(name),
            r.listed(file.name for file in found.files),
            *(found.rows_read, found.rows - found.rows_read, found.rows, found.defaults, found.default_rate),
        ]
        for name, found in cards.items()
    ]
    tests: list[list[Value]] = [
        [
            r.label(name),
            *(r.figure(figure, "too_few") for figure in (found.slope, found.slope_se, found.slope_p)),
            *(r.figure(figure, "too_few") for figure in (found.bend, found.bend_p)),
            r.light(r.cards[name].lights["development"]),
        ]
        for name, found in cards.items()
    ]
    counts = r.columns(rows_read="count", left_out="count", rows="count", defaults="count", default_rate="pd")
    slope = r.columns("slope_on_shape", estimate="decimal", standard_error="decimal", p_value="p_value")
    bend = r.columns("bend_from_shape", estimate="decimal", p_value="p_value")
    blocks: list[Block] = [
        r.heading("development.title"),
        Table(r.columns(card="text", file="text") + counts, samples),
        r.note("development.note"),
        Table(r.columns(card="text") + slope + bend + r.columns(light="text"), tests),
        r.note("development.test_note"),
    ]
    return blocks if cards else []


def leavers(r: Report) -> list[Block]:
    columns = r.columns(grade="text", rows="count", defaults="count", leavers="count", leaver_share="percent")
    columns += r.columns("default_rate_if", as_good="pd", censored="pd", move_bp="bp")
    blocks: list[Block] = []
    for name, card in r.cards.items():
        if found := card.leavers:
            rows = [
                Row(
                    [
                        r.words("leavers.all") if line.grade is None else line.grade,
                        *(line.rows, line.defaults, line.leavers, line.share),
                        *(
                            line.default_rate,
                            line.censored_rate,
                            (line.censored_rate - line.default_rate) * 1e4,
                        ),
                    ],
                    "total" if line.grade is None else "plain",
                )
                for line in (*found.grades, found.total)
            ]
            blocks += [r.detail("leavers.title", card=r.label(name)), Table(columns, rows)]
    return [*blocks, r.note("leavers.note")] if blocks else []
