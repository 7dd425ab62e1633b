"""Portfolio: the one PD that each account gets, each card's share of the accounts, and the back-test of that PD."""

from scorecal.report.content import Block, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report, short
from scorecal.results.rates import GroupTest
from scorecal.results.use import Combined, Performance


def portfolio(r: Report) -> Sheet | None:
    if not (found := r.results.portfolio):
        return None
    said = [r.words(f"portfolio.role.{role}") for role in found.roles]
    if found.months:
        said.append(r.words("portfolio.months", period=r.period(found.months)))
    blocks: list[Block] = [Text(verdict(r, found), "lead"), r.heading("portfolio.cards"), _cards(r, found)]
    blocks += [Text(r.sentences([r.words("portfolio.note"), *said]), "note"), r.heading("portfolio.grades")]
    columns = r.columns(grade="text", rows="count", defaults="count", mean_pd="pd", default_rate="pd")
    columns += r.columns("ratio", ratio="ratio", lower="ratio", upper="ratio")
    rows = [_tested(r, short(row.grade), row) for row in found.grades]
    rows.append(Row(_tested(r, r.words("portfolio.all"), found.portfolio).cells, "total"))
    table = Table(columns + r.columns(deciding_p="p_value", light="text"), rows)
    return r.sheet("portfolio", [*blocks, table], landscape=True)


def verdict(r: Report, found: Combined) -> str:
    shares = (
        r.words("portfolio.share", card=r.label(name), share=one.share) for name, one in found.cards.items()
    )
    test = found.portfolio
    said = [
        r.words(
            "portfolio.verdict", shares=r.words("word.comma").join(shares), pd=test.pd, rate=test.default_rate
        )
    ]
    return r.sentences(
        said + ([r.words("portfolio.uncovered", rows=found.uncovered_rows)] if found.uncovered_rows else [])
    )


def _tested(r: Report, label: str, row: GroupTest) -> Row:
    ratios = row.observed_over_expected, row.ratio_lower, row.ratio_upper, row.light.p_value
    figures = [r.figure(figure, "too_few") for figure in (row.pd, row.default_rate, *ratios)]
    return Row([label, row.rows, row.defaults, *figures, r.light(row.light)])


def _cards(r: Report, found: Combined) -> Table:
    def cells(test: GroupTest | None, scored: Performance | None) -> list[Value]:
        if test is None or scored is None:
            return [None] * 7
        gini = r.figure(scored.gini, "one_outcome")
        return [
            test.rows,
            test.pd,
            test.default_rate,
            gini,
            scored.brier,
            scored.log_loss,
            r.light(test.light),
        ]

    columns = r.columns(card="text") + r.columns("all_rows", rows="count", share="percent")
    columns += r.columns(
        "under_test",
        rows="count",
        mean_pd="pd",
        default_rate="pd",
        gini="decimal",
        brier="fine",
        log_loss="fine",
    )
    rows = [
        Row([r.link(n), one.rows, one.share, *cells(one.test, one.performance)])
        for n, one in found.cards.items()
    ]
    covered = sum(one.rows for one in found.cards.values()), 1 - found.uncovered_share
    rows.append(
        Row([r.words("portfolio.combined"), *covered, *cells(found.portfolio, found.performance)], "strong")
    )
    if found.uncovered_rows:
        rows.append(
            Row(
                [
                    r.words("portfolio.no_card"),
                    found.uncovered_rows,
                    found.uncovered_share,
                    *cells(None, None),
                ],
                "muted",
            )
        )
    return Table(columns + r.columns(light="text"), rows)
