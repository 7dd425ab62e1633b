"""Back-tests: PDs against outcomes, and the tests of ranking and stability."""

from scorecal.report.content import Block, Column, Format, Heading, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Record, Report, differ, short
from scorecal.report.sheets.matrix import grade_matrix

_TESTS = ("jeffreys_p", "binomial_p", "correlated_p")


def backtests(r: Report) -> Sheet:
    keys = list(next(iter(r.cards.values()))["lights"])
    lights: list[list[Value]] = [
        [r.link(name), *(r.light(card["lights"][key]) for key in keys)] for name, card in r.cards.items()
    ]
    blocks: list[Block] = [
        Table(r.columns(card="text") + [Column(r.words(f"test.{k}")) for k in keys], lights)
    ]
    blocks.append(r.note("backtests.note", correlation=r.config["policy"]["asset_correlation"]))
    for name, card in r.cards.items():
        blocks += [Heading(short(name)), Text(_role(r, card)), _groups(r, card["backtests"])]
        blocks += [r.heading("backtests.others", card=short(name)), _others(r, card)]
        blocks += _migration(r, name, card["migration"]) if card["migration"] else []
    return r.sheet("backtests", blocks, landscape=True)


def _role(r: Report, card: Record) -> str:
    tests = card["backtests"]
    said = [
        r.words(
            f"backtests.role.{tests['role']}", held_out=r.held_out(card), period=r.period(tests["months"])
        )
    ]
    if tests["role"] == "held_out" and card["held_out"]["kind"] == "folds":
        said.append(r.words("backtests.folds"))
    if tests["correlation"]:
        said.append(r.words("backtests.correlated", correlation=tests["correlation"]))
    if _is_effective(tests):
        said.append(r.words("backtests.effective"))
    return r.sentences(said)


def _is_effective(tests: Record) -> bool:
    return any(differ(row["effective_rows"], row["rows"]) for row in [tests["portfolio"], *tests["grades"]])


def _groups(r: Report, tests: Record) -> Table:
    counts: dict[str, Format] = {"rows": "count", "defaults": "count"}
    counts |= {"effective_rows": "count"} if _is_effective(tests) else {}
    counts |= {"pd": "pd", "default_rate": "pd"}
    columns = r.columns(group="text", **counts) + r.columns(
        "ratio", ratio="ratio", lower="ratio", upper="ratio"
    )
    for direction in ("too_low", "too_high"):
        columns += r.columns(direction, jeffreys="p_value", binomial="p_value", correlated="p_value")
    keys = [*counts, "observed_over_expected", "ratio_lower", "ratio_upper"]
    keys += [*_TESTS, *(f"{test}_high" for test in _TESTS)]

    def cells(label: str, row: Record) -> list[Value]:
        figures = [*(row[key] for key in keys), row["light"]["p_value"]]
        return [label, *(r.figure(figure, "too_few") for figure in figures), r.light(row["light"])]

    rows = [Row(cells(r.words("test.portfolio"), tests["portfolio"]), "strong")]
    for kind in ("grade", "segment"):
        rows += [Row(cells(r.words(f"word.{kind}", name=short(row[kind])), row)) for row in tests[f"{kind}s"]]
    return Table(columns + r.columns(adjusted_p="p_value", light="text"), rows)


def _others(r: Report, card: Record) -> Table:
    tests, lights = card["backtests"], card["lights"]
    ranking, stability, crowding = card["ranking"], card["stability"], card["concentration"]
    rows: list[list[Value]] = []

    def add(key: str, figure: Value, reference: Value, p_value: Value, note: str, light: str = "") -> None:
        lit = lights.get(light)
        verdict: list[Value] = [lit["p_value"], r.light(lit)] if lit else [None, None]
        rows.append([r.words(f"backtests.figure.{key}"), figure, reference, p_value, *verdict, note])

    for key, statistic in (("hosmer_lemeshow", "statistic"), ("spiegelhalter", "z"), ("normal_test", "z")):
        if not (test := tests[key]):
            add(key, r.undefined("few_years"), None, None, r.words("backtests.few_years"))
            continue
        note = r.words(f"backtests.about.{key}", df=test.get("df"), years=test.get("years"))
        if test.get("p_value_high") is not None:
            note = r.sentences([note, r.words("backtests.other_side", p_value=test["p_value_high"])])
        note = r.sentences([note, r.words("backtests.on_fitted") * (test.get("role") == "fitted")])
        add(
            key,
            r.figure(test[statistic], "too_few", "ratio"),
            None,
            r.figure(test["p_value"], "too_few"),
            note,
        )

    def against(test: Record, key: str) -> tuple[Value, Value]:
        """A reference and the p-value of the test against it."""
        if test[key] is None:
            return r.undefined("none"), None
        return test[key], r.figure(test["p_value"], "too_few")

    interval = (
        r.words("backtests.interval", lower=ranking["lower"], upper=ranking["upper"])
        if ranking["upper"]
        else ""
    )
    auc = against(ranking | {"p_value": ranking.get("ecb_p_value")}, "reference_auc")
    note = r.sentences([interval, r.words("backtests.about.auc")])
    add("auc", r.figure(ranking["auc"], "one_outcome"), *auc, note)
    gini, note = r.figure(ranking["gini"], "one_outcome"), r.words("backtests.about.gini")
    add("gini", gini, *against(ranking, "reference_gini"), note, "ranking")
    p_values = [pair["p_value"] for pair in tests["inversions"] if pair["p_value"] is not None]
    count = r.figure(len(tests["inversions"]), "none", "count")
    add("order", count, None, min(p_values, default=None), _inversions(r, tests["inversions"]), "order")
    if stability:
        psi, critical = (r.figure(stability[key], "one_bin", "precise") for key in ("psi", "critical"))
        add(
            "psi",
            psi,
            critical,
            r.figure(stability["p_value"], "one_bin"),
            _psi_note(r, stability),
            "stability",
        )
    else:
        add("psi", r.undefined("none"), None, None, r.words("backtests.no_psi"), "stability")
    note = r.words(
        "backtests.about.hi", grade=short(crowding["largest_grade"]), share=crowding["largest_share"]
    )
    add("hi", crowding["hi"], *against(crowding, "hi_initial"), note, "concentration")
    columns = r.columns(test="text", figure="decimal", reference="decimal", p_value="p_value")
    return Table(columns + r.columns(adjusted_p="p_value", light="text", note="prose"), rows)


def _inversions(r: Report, inversions: list[Record]) -> str:
    pairs = r.listed(f"{short(pair['better'], 18)} → {short(pair['worse'], 18)}" for pair in inversions)
    return r.words("backtests.inverted", pairs=pairs) if inversions else r.words("backtests.in_order")


def _psi_note(r: Report, stability: Record) -> str:
    base = r.words(
        f"backtests.psi_base.{stability['reference']}", period=r.period(stability["reference_months"])
    )
    level, empty = r.config["policy"]["amber_level"], sum(one["empty"] for one in stability["bins"])
    return r.words(
        "backtests.about.psi",
        period=r.period(stability["months"]),
        base=base,
        material=r.config["policy"]["psi_amber"],
        level=level,
        empty=empty,
    )


def _migration(r: Report, name: str, migration: Record) -> list[Block]:
    first, last = migration["months"]
    exits = {key: migration[key] for key in ("defaulted", "left")}
    said = [
        r.words(f"backtests.{key}", bandwidth=migration[key])
        for key in ("mwb_upper", "mwb_lower")
        if migration[key] is not None
    ]
    level = r.config["policy"]["amber_level"]
    odd = [
        f"{short(r.grades[start], 18)} → {short(r.grades[end], 18)}"
        for start, row in enumerate(migration["p_value"])
        for end, p_value in enumerate(row)
        if p_value is not None and p_value < level
    ]
    said.append(
        r.words("backtests.odd_moves" if odd else "backtests.no_odd_moves", moves=r.listed(odd), level=level)
    )
    return [
        r.heading("backtests.migration", card=short(name), first=first, last=last),
        grade_matrix(r, migration["counts"], "first_grade", "last_grade", exits),
        Text(r.sentences(said), "note"),
    ]
