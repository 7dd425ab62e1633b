"""A card's own sheet: its curve, why it was chosen, and the evidence behind the decision."""

from itertools import takewhile

from scorecal.report.content import Block, Chart, Charts, Facts, Heading, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Report, differ, is_defined, short
from scorecal.report.sheets.evidence.card_charts import curve_chart, reliability_chart, reliability_of
from scorecal.results.card import CardResult
from scorecal.results.checks import Criterion, Evidence, LevelTest


def card_sheet(r: Report, name: str) -> Sheet:
    card = r.cards[name]
    lead = r.words("word.pair", name=r.words(f"verdict.{card.decision}"), value=r.words.say(card.why))
    curve, reliability = curve_chart(r, name), reliability_chart(r, card)
    blocks: list[Block] = [Text(lead, "lead"), Facts(_facts(r, name, card))]
    # A validation has its reliability charts on Methods.
    charts: list[Chart] = [curve, reliability] if reliability and not r.given else [curve]
    blocks += [Charts(charts), Text(_curve_note(r, card, curve.y.log), "note")]
    blocks += _evidence(r, card) + _specials(r, card) + _reliability(r, card)
    title = r.words("card.title", card=r.label(name))
    return Sheet(r.tabs[name], title, r.words("card.subtitle"), blocks, tab="accent")


def _curve_note(r: Report, card: CardResult, is_log: bool) -> str:
    ratio = card.curve.odds_ratio
    said = [
        r.words("card.curve_note"),
        (r.words("card.levelled", ratio=ratio) if round(ratio, 2) != 1 else ""),
    ]
    said += (
        [r.words("card.band", band=r.words(f"band.{card.interval_method}"))] if card.interval_method else []
    )
    if card.segments:
        said.append(r.words("card.overall"))
    is_lost = is_log and any(not band.default_rate for band in card.curve.observed)
    return r.sentences(said + ([r.words("card.log_note")] if is_lost else []))


def _facts(r: Report, name: str, card: CardResult) -> list[tuple[str, Value]]:
    score, approval = card.score, card.approved.approval if card.approved else None
    kind = r.words(f"card.kind.{score.kind}", column=short(score.column))
    where = [
        r.words("word.pair", name=short(column), value=r.listed(labels))
        for column, labels in r.config.cards[name].where.items()
    ]
    facts: dict[str, str | None] = {
        "score": r.sentences([kind, "" if score.kind == "grades" else r.words(f"card.{score.higher_is}")]),
        "where": r.words("word.semicolon").join(where),
        "sample": r.words("card.sample", rows=card.rows, defaults=card.defaults, rate=card.observed_rate),
        "proposal": r.proposal(card),
        "method": r.words(f"method.{card.method}"),
        "why": r.sentences(r.words.say(why) for why in (card.method_why, card.level.shape_why) if why),
        "line": _line(r, card),
        "steps": _steps(r, card),
        "development": _development(r, card),
        "notes": r.sentences(map(r.words.say, card.findings)),
        "in_force": r.words("card.approval", **vars(approval)) if approval else None,
        "changes": r.words("word.comma").join(card.changes),
    }
    return [(r.words(f"card.fact.{key}"), value) for key, value in facts.items() if value]


def _line(r: Report, card: CardResult) -> str | None:
    if not (line := card.coefficients):
        return None
    said = [r.words("card.line", axis=r.words(f"card.axis.{card.score.kind}"))]
    has_errors = is_defined(line.intercept_se) and is_defined(line.slope_se) and line.slope_se > 0
    return r.sentences(
        [*said, r.words("card.estimates_with_errors" if has_errors else "card.estimates", **vars(line))]
    )


def _steps(r: Report, card: CardResult) -> str:
    steps = [step for step in card.steps if abs(step.shift) >= 5e-5]
    return "\n".join(
        r.words(
            "card.step", estimator=r.words(f"level.estimator.{step.kind}"), shift=step.shift, rate=step.rate
        )
        for step in steps
    )


def _development(r: Report, card: CardResult) -> str | None:
    """The start of the bridge from development, for which the Level sheet has the PD in force."""
    spans = takewhile(lambda span: span.name != "target", card.level.bridge)
    levels = [
        r.words(f"card.since.{span.name}", level=span.level) for span in spans if span.level is not None
    ]
    has_start = card.level.approved_mean_pd is not None and len(levels) > 1 and not r.given
    return r.sentences(levels) if has_start else None


def _evidence(r: Report, card: CardResult) -> list[Block]:
    """Every figure that the table of decisions reads."""
    evidence, policy = card.evidence, r.config.policy
    if not evidence or not (evidence.level.rows or card.decision != "insufficient"):
        return []
    new = evidence.level
    names = {"segment": evidence.segment_name, "special": r.group_name(evidence.special_name or "")}
    checks: dict[str, Criterion | None] = {
        "window": evidence.window,
        "usual_window": evidence.usual_window,
        "level": new,
        "long_run" if card.level.basis == "long_run" else "current": evidence.move,
        "segment": evidence.segment,
        "slope": evidence.slope,
        "bend": evidence.bend,
        "special": evidence.special,
        "gini": evidence.gini,
    }
    rows = []
    for key, check in checks.items():
        if check is None or not is_defined(check.value):
            continue
        is_level = isinstance(check, LevelTest)
        counts: list[Value] = (
            [check.observed, check.expected, check.fit_error] if isinstance(check, LevelTest) else [None] * 3
        )
        answers = [
            r.words("word.yes" if holds else "word.no") for holds in (check.material, check.significant)
        ]
        label = r.words(f"card.check.{key}", name=short(names.get(key) or ""))
        limit = r.words(f"card.material.{'level' if is_level else key}", **policy.model_dump())
        cells = [label, *counts, check.value, r.figure(check.p_value, "too_few"), *answers, limit]
        rows.append(Row(cells, "strong" if check.fails else "plain"))
    columns = r.columns(
        check="text",
        defaults="count",
        expected="points",
        allowance="ratio",
        figure="ratio",
        deciding_p="p_value",
    )
    table = Table(columns + r.columns(material="text", significant="text", material_when="prose"), rows)
    return [r.heading("card.evidence"), table, Text(_evidence_note(r, evidence), "note")]


def _evidence_note(r: Report, evidence: Evidence) -> str:
    new, policy = evidence.level, r.config.policy
    said = [r.words("card.significant", level=policy.decision_level)]
    if new.rows:
        said.append(r.words("card.evidence_note", rows=new.rows, period=r.period(new.months)))
    if new.rows and not new.significant:
        said.append(
            r.words("card.detects", detectable=new.detectable) if new.detectable < 1 else r.words("card.weak")
        )
    if evidence.ranking:
        period, least = r.period(evidence.shape_months), policy.least_new_defaults
        said.append(r.words("card.shape_period", period=period, defaults=evidence.shape_defaults))
        if not evidence.shape_counts:
            said.append(r.words("card.shape_too_soon", least=least))
        elif is_defined(evidence.gini.value) and not evidence.reference_counts:
            said.append(r.words("card.thin_reference", least=least))
    return r.sentences(said)


def _reliability(r: Report, card: CardResult) -> list[Block]:
    held = card.held_out
    heading = Heading(r.words("card.reliability"), optional=True)
    before, after = reliability_of(card)
    if not after:
        return [heading, r.text("card.no_reliability")]
    # The two forecasts share a table only where their bins hold the same rows.
    alike = bool(before) and [(b.rows, b.defaults) for b in before] == [(b.rows, b.defaults) for b in after]
    columns = r.columns(bin="text", rows="count", defaults="count")
    columns += r.columns("mean_pd", before="pd", after="pd") if alike else r.columns(mean_pd="pd")
    columns += r.columns("observed", default_rate="pd", lower="pd", upper="pd")
    rows: list[list[Value]] = [
        [
            str(at + 1),
            row.rows,
            row.defaults,
            *([before[at].pd] if alike else []),
            row.pd,
            row.default_rate,
            row.lower,
            row.upper,
        ]
        for at, row in enumerate(after)
    ]
    said = [r.words("card.reliability_note", held_out=r.held_out(card))]
    said += [r.words(f"summary.before.{held.before}")] if before else []
    return [heading, Table(columns, rows), Text(r.sentences(said), "note")]


def _specials(r: Report, card: CardResult) -> list[Block]:
    first, *others = card.special
    if not others and not first.own_pd and not first.rows:
        return [r.note("card.no_specials", pd=first.final)]
    padded = any(differ(group.final, group.pd) for group in card.special)
    columns = r.columns(special="text", codes="text", rows="count", defaults="count", default_rate="pd")
    columns += r.columns("pd", best_estimate="pd", final="pd") if padded else r.columns(pd="pd")
    rows: list[list[Value]] = [
        [
            r.group_name(group.name),
            r.listed(code if isinstance(code, str) else f"{code:.15g}" for code in group.codes) or None,
            group.rows,
            group.defaults,
            r.figure(group.default_rate, "no_rows"),
            group.pd,
            *([group.final] if padded else []),
            r.words("card.own_pd" if group.own_pd else "card.portfolio_pd"),
        ]
        for group in card.special
    ]
    return [r.heading("data.specials"), Table(columns + r.columns(source="prose"), rows)]
