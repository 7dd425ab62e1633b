"""Recompute: the only sheet with formulas, each beside scorecal's own figure."""

from scorecal.report.content import Block, Facts, Format, Formula, Sheet, Table, Value
from scorecal.report.sheets.context import Report, differ, short
from scorecal.report.sheets.evidence.backtests import migration_matrix
from scorecal.report.sheets.evidence.regrading import matrices
from scorecal.report.sheets.screen.calculator import calculator, constants
from scorecal.results.checks import Stability
from scorecal.results.rates import GradeTest

_TOLERANCE = "1E-7"


def recompute(r: Report) -> Sheet:
    blocks = calculator(r)
    totals: list[list[Value]] = []
    counted = ["{totals.match}"]
    for number, (name, card) in enumerate(r.cards.items()):
        tests, grades, bins = card.backtests, f"grades{number}", f"bins{number}"
        weighted = any(differ(row.weighted_rows, row.effective_rows) for row in tests.grades)
        blocks += [
            r.heading("recompute.grades", card=r.label(name)),
            _grades(r, tests.grades, grades, weighted),
        ]
        if weighted:
            blocks.append(r.note("recompute.effective"))
        counted += [f"{{tests{number}.match}}", f"{{{grades}.match}}"]
        size, rate, pd = (
            f"{{{grades}.{k}}}" for k in ("weighted_rows" if weighted else "rows", "formula", "pd")
        )
        losses = {
            "brier": f"{rate}*(1-{pd})^2+(1-{rate})*{pd}^2",
            "log_loss": f"-{rate}*LN({pd})-(1-{rate})*LN(1-{pd})",
        }
        figures = {
            rule: (f"SUMPRODUCT({size},{loss})/SUM({size})", own)
            for (rule, loss), own in zip(
                losses.items(), (tests.grade_scores.brier, tests.grade_scores.log_loss), strict=True
            )
        }
        if card.stability:
            blocks += [
                r.heading("recompute.bins", card=r.label(name)),
                _bins(r, card.stability, r.calibrations[name].score.grades, bins),
            ]
            figures["psi"] = f"SUM({{{bins}.term}})", card.stability.psi
        totals += [
            [r.label(name), r.words(f"recompute.figure.{key}"), Formula(formula), own, _match("formula")]
            for key, (formula, own) in figures.items()
        ]
    columns = r.columns(card="text", measure="text", formula="exact", own_formula="exact", match="general")
    blocks += [
        r.heading("recompute.totals"),
        Table(columns, totals, name="totals"),
        r.note("recompute.totals_note"),
    ]
    failed = "+".join(f"ROWS({cells})-COUNTIF({cells},{{PASS}})" for cells in counted)
    verdict = Formula(f"{failed}=0", match=True)
    top: list[Block] = [r.text("recompute.live"), Facts([(r.words("recompute.verdict"), verdict)])]
    return r.sheet(
        "recompute", top + blocks + constants(r) + _matrices(r), landscape=True, screen=True, tab="muted"
    )


def _matrices(r: Report) -> list[Block]:
    """Those for which a brief report has no page."""
    if not r.is_brief:
        return []
    [(name, card)] = r.cards.items()
    return matrices(r) + (migration_matrix(r, name, card.migration) if card.migration else [])


def _match(*keys: str) -> Formula:
    gaps = ",".join(f"ABS({{{key}}}-{{own_{key}}})" for key in keys)
    return Formula(f"MAX({gaps})<{_TOLERANCE}", match=True)


def _grades(r: Report, grades: list[GradeTest], name: str, weighted: bool) -> Table:
    count: Format = "ratio" if weighted else "count"
    columns = r.columns(grade="text") + r.columns("counts", rows=count, defaults=count)
    columns += r.columns(weighted_rows="ratio") if weighted else []
    columns += r.columns(pd="exact") + r.columns("default_rate", formula="exact", own_formula="exact")
    columns += r.columns("jeffreys", jeffreys_p="exact", own_jeffreys_p="exact")
    columns += r.columns("binomial", binomial_p="exact", own_binomial_p="exact")
    rate = Formula("{defaults}/{rows}")
    jeffreys = Formula("BETA.DIST({pd},{defaults}+0.5,{rows}-{defaults}+0.5,TRUE)")
    # BINOM.DIST would cut effective counts down to whole numbers. For whole numbers the two are equal.
    binomial = Formula("IF({defaults}=0,1,BETA.DIST({pd},{defaults},{rows}-{defaults}+1,TRUE))")
    match = _match("formula", "jeffreys_p", "binomial_p")
    rows: list[list[Value]] = [
        [
            short(row.grade),
            row.effective_rows,
            row.effective_defaults,
            *([row.weighted_rows] if weighted else []),
            row.pd,
            rate,
            row.default_rate,
            jeffreys,
            row.jeffreys_p,
            binomial,
            row.binomial_p,
            match,
        ]
        for row in grades
    ]
    return Table(columns + r.columns(match="general"), rows, name=name)


def _bins(r: Report, stability: Stability, grades: tuple[str, ...], name: str) -> Table:
    columns = r.columns(bin="text") + r.columns("counts", reference="points", current="points")
    columns += r.columns("shares", reference_share="exact", current_share="exact") + r.columns(term="exact")
    half = f"IF(MIN({{{name}.reference}},{{{name}.current}})=0,0.5,0)"
    shares = [
        Formula(f"({{{side}}}+{half})/(SUM({{{name}.{side}}})+{half}*ROWS({{{name}.{side}}}))")
        for side in ("reference", "current")
    ]
    term = Formula("({current_share}-{reference_share})*LN({current_share}/{reference_share})")
    earlier, later = stability.sizes
    rows: list[list[Value]] = [
        [r.bin_name(one, grades), one.reference * earlier, one.current * later, *shares, term]
        for one in stability.bins
    ]
    return Table(columns, rows, name=name)
