"""Back-tests: PDs against outcomes, and the tests of ranking and stability."""

from dataclasses import replace

from scorecal.report.content import Block, Column, Format, Heading, Number, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import AnyPages, Report, differ, is_defined, is_level_given, short
from scorecal.report.sheets.evidence.grades import suggested
from scorecal.report.sheets.evidence.regrading import grade_matrix
from scorecal.report.sheets.evidence.segments import segment_name
from scorecal.results.card import CardResult
from scorecal.results.checks import Backtests, GradeMigration, Inversion, Stability
from scorecal.results.rates import GroupTest
from scorecal.results.use import Soundness

_CARDS_ABREAST = 6
_MOST_UNLIKE = 2


def backtests(r: Report) -> Sheet:
    lights: list[list[Value]] = [
        [r.words(f"test.{key}"), *(r.light(card.lights[key]) for card in r.cards.values())]
        for key in r.tested
    ]
    blocks: list[Block] = [Text(r.sentences(r.by_card(lambda card: _role(r, card))))]
    # One card's lights all stand beside their figures below, and many cards' would not fit side by side.
    if 1 < len(r.cards) <= _CARDS_ABREAST:
        blocks.append(Table(r.columns(test="text") + [Column(r.label(name, 30)) for name in r.cards], lights))
    for name, card in r.cards.items():
        blocks += [r.heading("backtests.groups", card=r.label(name)), groups_table(r, card.backtests)]
    blocks += [r.note("backtests.note")]
    blocks += [
        Heading(r.words("backtests.further"), optional=r.is_routine and len(r.cards) > 1),
        _others(r),
        *soundness(r),
    ]
    for name, card in r.cards.items():
        blocks += _migration(r, name, card.migration) if card.migration else []
    return r.sheet("backtests", blocks + suggested(r))


def _role(r: Report, card: CardResult) -> str:
    tests = card.backtests
    said = [r.words(f"backtests.role.{tests.role}", held_out=r.held_out(card), period=r.period(tests.months))]
    if is_level_given(card):
        said.append(r.words("backtests.folds"))
    if tests.correlation:
        said.append(r.words("backtests.correlated", correlation=tests.correlation))
    if tests.draws > 1.05:
        said.append(r.words("backtests.draws", draws=tests.draws))
    if _is_effective(tests):
        said.append(r.words("backtests.effective"))
    return r.sentences(said)


def _is_effective(tests: Backtests) -> bool:
    return any(differ(row.effective_rows, row.rows) for row in [tests.portfolio, *tests.grades])


def groups_table(r: AnyPages, tests: Backtests) -> Table:
    counts: dict[str, Format] = {"rows": "count", "defaults": "count"}
    counts |= {"effective_rows": "count"} if _is_effective(tests) else {}
    counts |= {"pd": "pd", "default_rate": "pd"}
    columns = r.columns(group="text", **counts) + r.columns(
        "ratio", ratio="ratio", lower="ratio", upper="ratio"
    )

    def cells(label: str, row: GroupTest) -> list[Value]:
        figures = [
            row.rows,
            row.defaults,
            *([row.effective_rows] if _is_effective(tests) else []),
            row.pd,
            row.default_rate,
        ]
        figures += [row.observed_over_expected, row.ratio_lower, row.ratio_upper]
        figures += [row.light.p_value]
        return [label, *(r.figure(figure, "too_few") for figure in figures), r.light(row.light)]

    rows = [Row(cells(r.words("test.portfolio"), tests.portfolio), "strong")]
    rows += [Row(cells(r.words("word.grade", name=short(row.grade)), row)) for row in tests.grades]
    rows += [
        Row(cells(r.words("word.segment", name=segment_name(r, row.segment)), row)) for row in tests.segments
    ]
    return Table(columns + r.columns(deciding_p="p_value", light="text"), rows)


def _others(r: Report) -> Table:
    """One table for all cards, test by test. A note that repeats the one above it is left out."""
    by_test: dict[Value, list[list[Value]]] = {}
    for name, card in r.cards.items():
        for test, *figures in _tests(r, card):
            by_test.setdefault(test, []).append([r.label(name, 30), *figures][len(r.cards) == 1 :])
    rows = [
        [test, *row[:-1], "" if at and row[-1] == own[at - 1][-1] else row[-1]]
        for test, own in by_test.items()
        for at, row in enumerate(own)
    ]
    columns = r.columns(test="text") + (r.columns(card="text") if len(r.cards) > 1 else [])
    columns += r.columns(figure="decimal", reference="decimal", deciding_p="p_value")
    return Table(columns + r.columns(light="text", note="prose"), rows)


def _tests(r: Report, card: CardResult) -> list[list[Value]]:
    tests, lights = card.backtests, card.lights
    ranking, stability = card.ranking, card.stability
    rows: list[list[Value]] = []

    def add(key: str, figure: Value, reference: Value, p_value: Value, note: str, light: str = "") -> None:
        lit = lights[light] if light in r.tested else None
        verdict: list[Value] = (
            [lit.p_value if is_defined(lit.p_value) else None, r.light(lit)] if lit else [p_value, None]
        )
        rows.append([r.words(f"backtests.figure.{key}"), figure, reference, *verdict, note])

    def add_test(key: str, statistic: float, p_value: float, *notes: str, **values: int) -> None:
        note = r.sentences([r.words(f"backtests.about.{key}", **values), *notes])
        if is_defined(statistic):
            add(key, Number(statistic, "ratio"), None, r.figure(p_value, "too_few"), note)

    def against(reference: float, p_value: float) -> tuple[Value, Value]:
        return (reference, r.figure(p_value, "too_few")) if is_defined(reference) else (None, None)

    grouped, allows = tests.hosmer_lemeshow, (r.words("backtests.fit_error") if tests.level_error > 0 else "")
    add_test("hosmer_lemeshow", grouped.statistic, grouped.p_value, allows, df=grouped.df)
    add_test("spiegelhalter", tests.spiegelhalter.z, tests.spiegelhalter.p_value, allows)
    if years := tests.normal_test:
        other = (
            r.words("backtests.other_side", p_value=years.p_value_high)
            if is_defined(years.p_value_high)
            else ""
        )
        fitted = r.words("backtests.on_fitted") if years.role == "fitted" else ""
        add_test("normal_test", years.z, years.p_value, other, fitted, years=years.years)
    interval = (
        r.words("backtests.interval", lower=ranking.lower, upper=ranking.upper) if ranking.upper > 0 else ""
    )
    note = r.sentences(
        [
            interval,
            (r.words("backtests.about.auc") if is_defined(ranking.reference_auc) else ""),
            (
                r.words("backtests.ranked_since", period=r.period(ranking.months))
                if ranking.months != tests.months
                else ""
            ),
        ]
    )
    add(
        "auc",
        r.figure(ranking.auc, "one_outcome"),
        *against(ranking.reference_auc, ranking.ecb_p_value),
        note,
    )
    gini = r.figure(ranking.gini, "one_outcome")
    note = r.words("backtests.about.gini") if is_defined(ranking.reference_gini) else ""
    note = r.sentences([note, r.words("backtests.about.levelled") if ranking.levelled else ""])
    add("gini", gini, *against(ranking.reference_gini, ranking.p_value), note, "ranking")
    count = r.figure(len(tests.inversions), "none", "count")
    add("order", count, None, None, _inversions(r, tests.inversions), "order")
    if stability:
        psi, critical = (
            r.figure(value, "one_bin", "precise") for value in (stability.psi, stability.critical)
        )
        add(
            "psi",
            psi,
            critical,
            r.figure(stability.p_value, "one_bin"),
            _psi_note(r, stability),
            "stability",
        )
    for light, one in card.statistics.items():
        figure = r.figure(one.figure, "too_few")
        blanks = {
            key: short(value) if isinstance(value, str) else value
            for key, value in one.note["values"].items()
        }
        add(one.name, figure, *against(one.reference, one.p_value), r.words(one.note["key"], **blanks), light)
    return rows


def _inversions(r: Report, inversions: list[Inversion]) -> str:
    pairs = r.listed(f"{short(pair.better, 18)} → {short(pair.worse, 18)}" for pair in inversions)
    return r.words("backtests.inverted", pairs=pairs) if inversions else r.words("backtests.in_order")


def _psi_note(r: Report, stability: Stability) -> str:
    base = r.words(f"backtests.psi_base.{stability.reference}", period=r.period(stability.reference_months))
    level, empty = r.config.policy.amber_level, sum(one.empty for one in stability.bins)
    said = r.words(
        "backtests.about.psi",
        period=r.period(stability.months),
        base=base,
        material=r.config.policy.psi_amber,
        level=level,
        empty=empty,
    )
    return r.sentences([said, (r.words("backtests.empty_bins") if empty else "")])


def migration_matrix(r: Report, name: str, migration: GradeMigration) -> list[Block]:
    first, last = migration.months
    exits = {"defaulted": migration.defaulted.tolist(), "left": migration.left.tolist()}
    return [
        r.heading("backtests.migration", card=r.label(name), first=first, last=last),
        grade_matrix(r, migration.counts.tolist(), "first_grade", "last_grade", exits),
    ]


def _migration(r: Report, name: str, migration: GradeMigration) -> list[Block]:
    """The matrix would turn the sheet on its side, so a brief report keeps it at the foot of Recompute."""
    said = [
        r.words(f"backtests.{key}", bandwidth=bandwidth)
        for key, bandwidth in (("mwb_upper", migration.mwb_upper), ("mwb_lower", migration.mwb_lower))
        if is_defined(bandwidth)
    ]
    level = r.config.policy.amber_level
    odd = [
        f"{short(r.grades[start], 18)} → {short(r.grades[end], 18)}"
        for start, row in enumerate(migration.p_value)
        for end, p_value in enumerate(row)
        if p_value < level
    ]
    said.append(
        r.words("backtests.odd_moves" if odd else "backtests.no_odd_moves", moves=r.listed(odd), level=level)
    )
    heading, matrix = migration_matrix(r, name, migration)
    if r.is_brief:
        assert isinstance(heading, Heading)
        return [replace(heading, optional=True), Text(r.sentences([*said, r.words("word.matrix_on_screen")]))]
    return [heading, matrix, Text(r.sentences(said), "note")]


def soundness(r: Report) -> list[Block]:
    found = {name: card.soundness for name, card in r.cards.items()}
    segmented = any(one.alike.reason != "no_test" for one in found.values())
    columns = r.columns(card="text") + r.columns("neighbours", pairs="count", differ="count")
    columns += (r.columns(alike="text") if segmented else []) + r.columns(mend="prose")
    rows: list[list[Value]] = [
        [
            r.link(name),
            len(one.neighbours),
            sum(pair.differ for pair in one.neighbours),
            *([r.light(one.alike)] if segmented else []),
            _advice(r, one),
        ]
        for name, one in found.items()
    ]
    said = [
        r.words("soundness.note", level=r.config.policy.amber_level),
        (r.words("soundness.segments") if segmented else ""),
    ]
    if any(card.segments and card.months for card in r.cards.values()):
        said.append(r.words("soundness.latest"))
    return [
        r.heading("soundness.heading"),
        Table(columns, rows),
        Text(r.sentences(said), "note"),
    ]


def _advice(r: Report, found: Soundness) -> str:
    runs = (
        r.words("soundness.run", first=short(run[0], 18), last=short(run[-1], 18)) for run in found.merges
    )
    key = "one" if found.grades_left == 1 else "merge" if found.merges else "distinct"
    said = [
        r.words(f"soundness.{key}", merges=r.listed(runs, most=len(found.merges)), left=found.grades_left)
    ]
    for one in found.unlike[:_MOST_UNLIKE]:
        names = {"grade": short(one.grade, 18), "segment": segment_name(r, one.segment)}
        said.append(r.words("soundness.unlike", **names, own=one.rates[0], rest=one.rates[1]))
    more = len(found.unlike) - _MOST_UNLIKE
    return r.sentences(said + ([r.words("soundness.more", more=more)] if more > 0 else []))
