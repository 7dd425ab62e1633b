"""A card's rule as spreadsheet formulas, with test scores that reach each of its branches."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scorecal.core.assignment import Assignment
from scorecal.core.rule import Rule
from scorecal.core.segments import NEW, SegmentedRule
from scorecal.report.content import Block, Column, Formula, Input, Table, Value
from scorecal.report.sheets.context import Report, short


def calculator(r: Report) -> list[Block]:
    """A box to type in for each card, and the same formulas on fixed scores beside scorecal's figures."""
    scale, points = r.config.scale.master, r.config.scale.points.scale()
    typed: list[list[Value]] = []
    fixed: list[list[list[Value]]] = []
    cards = _cards(r)
    segmented = any(card.levels for card in cards)
    for card in cards:
        score, formulas = card.rule.score, card.formulas()
        box = Input(card.written(card.middle), choices=(*score.grades, *score.words) if score.grades else ())
        labels = list(card.levels.segments.levels) if card.levels else []
        segment_box = Input(labels[0], choices=[label for label in labels if label]) if labels else None
        typed.append([short(card.name), box, *([segment_box] if segmented else []), *formulas])
        fixed.append([])
        for value, segment, log_odds, case in card.tests():
            if card.assignment:
                (log_odds,) = card.assignment.applied(np.array([log_odds])).tolist()
            pd = 1 / (1 + math.exp(-log_odds))
            row = [short(card.name), card.written(value), *([segment] if segmented else []), *formulas]
            row += [pd, points.offset - points.factor * log_odds, scale.grade(pd), _MATCH]
            fixed[-1].append([*row, r.words(f"recompute.case.{case}")])
    columns = r.columns(card="text", score="general") + ([_segment_column(r)] if segmented else [])
    columns += r.columns("working", listed="integer", position="precise", knot="integer", log_odds="precise")
    columns += r.columns("formula", pd="exact", points="points", grade="general")
    own_columns = r.columns("scorecal", own_pd="exact", own_points="points", own_grade="general")
    own_columns += r.columns(match="general", case="text")
    return [
        r.heading("recompute.calculator"),
        Table(columns, typed),
        r.note("recompute.calculator_note"),
        r.heading("recompute.tests"),
        *(Table(columns + own_columns, rows, name=f"tests{number}") for number, rows in enumerate(fixed)),
    ]


def constants(r: Report) -> list[Block]:
    """The tables that the calculator's formulas read."""
    scale, cards = r.config.scale, _cards(r)
    points = r.columns(anchor="general", good_bad_odds="general", scale_pdo="general")
    limits = r.columns(card="text") + r.columns("lowest", low="general", below="exact")
    limits += r.columns("highest", high="general", above="exact")
    blocks: list[Block] = [
        r.heading("recompute.scales"),
        Table(points, [[scale.points.anchor, scale.points.good_bad_odds, scale.points.pdo]], name="scale"),
        Table(r.columns(grade="text", upper_pd="exact"), list(scale.grades.items()), name="master"),
    ]
    if any(card.is_bounded for card in cards):
        blocks += [
            r.heading("recompute.limits"),
            Table(limits, [card.limits() for card in cards], name="limits"),
        ]
    for card in cards:
        blocks += [r.heading("recompute.rule", card=short(card.name)), *card.tables()]
    notes = ["recompute.rule_note"]
    if any(card.levels for card in cards):
        notes.append("recompute.segment_note")
    if any(card.assignment for card in cards):
        notes.append("recompute.assigned_note")
    return [*blocks, *map(r.note, notes)]


_MATCH = Formula(
    "AND(ABS({pd}-{own_pd})<=1E-9*{own_pd},ABS({points}-{own_points})<1E-6,EXACT({grade},{own_grade}))",
    match=True,
)


def _cards(r: Report) -> list["_Card"]:
    cards = []
    for number, name in enumerate(r.cards):
        fitted, assignment = (
            r.calibrations[name].unassigned(),
            r.calibrations[name].overall().rule().assignment,
        )
        levels = fitted.segmented_rule()
        cards.append(
            _Card(r, number, name, levels.unbounded if levels else fitted.rule(), levels, assignment)
        )
    return cards


def _of_grade(table: str, column: str, pd: str) -> str:
    """A cell in the row of a PD's grade. An upper bound is inclusive, as in `MasterScale.limits`."""
    return f"INDEX({{{table}.{column}}},1+SUMPRODUCT(--({{{table}.upper_pd}}*(1+1E-12)<{pd})))"


def _segment_column(r: Report) -> Column:
    return Column(r.words("recompute.segment"), "text", key="segment")


@dataclass(frozen=True)
class _Card:
    """A card's part of the calculator.

    With `levels`, `rule` is the shape, to which a segment's shift is added before the floor applies.
    Both give the fitted log-odds, which with an `assignment` only pick the grade.
    """

    r: Report
    number: int
    name: str
    rule: Rule
    levels: SegmentedRule | None
    assignment: Assignment | None

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.rule.valid[0])

    @property
    def middle(self) -> float:
        if self.rule.score.grades:
            return len(self.rule.score.grades) // 2 + 1
        scores = [
            row.score
            for row in self.r.cards[self.name].mapping
            if isinstance(row.score, float) and not row.special
        ]
        return scores[len(scores) // 2]

    def written(self, score: float) -> float | str:
        return "" if math.isnan(score) else self.rule.score.label(score)

    def listed(self) -> list[float]:
        """The scores that are looked up rather than read off the curve."""
        score = self.rule.score
        ends = [0.0, score.unit] if score.unit else []
        return list(dict.fromkeys([math.nan, *score.codes, *ends, *range(1, len(score.grades) + 1)]))

    def test_scores(self) -> list[float]:
        rule, count = self.rule, len(self.rule.score.grades)
        scores = [1.0, float(count)] if count else [*rule.fitted]
        if self.is_bounded:
            (low, high), (first, last) = rule.valid, rule.fitted
            scores += [(low + first) / 2, (last + high) / 2, 2 * low - high, 2 * high - low]
        # Six digits read well, and keep a probability from lying closer to 1 than a spreadsheet can tell.
        ordinary = sorted({self.middle, *(float(f"{score:.6g}") for score in scores)})
        listed = self.listed()[: -count or None]
        return [score for score in ordinary if score not in listed] + listed

    def tests(self) -> list[tuple[float, str | None, float, str]]:
        """Each test's score, segment, log-odds and branch. The scores run in one segment, and one score in all."""
        scores = self.test_scores()
        cases = list(map(self.case, scores))
        if self.levels is None:
            return list(
                zip(
                    scores,
                    [None] * len(scores),
                    self.rule.log_odds_at(np.array(scores)).tolist(),
                    cases,
                    strict=True,
                )
            )
        labels = [*self.levels.segments.levels, self.r.words("recompute.any_other")]
        positions = [0] * len(scores) + [*range(1, len(labels) - 1), NEW]
        scores += [self.middle] * (len(labels) - 1)
        cases += ["segment"] * (len(labels) - 2) + ["new_segment"]
        found = self.levels.log_odds_at(np.array(scores), np.array(positions)).tolist()
        return list(zip(scores, [labels[position] for position in positions], found, cases, strict=True))

    def case(self, score: float) -> str:
        """The branch of the rule that a score takes."""
        rule = self.rule
        if math.isnan(score) or score in rule.codes:
            return "special" if score in rule.codes else "missing"
        if rule.score.grades:
            return "grade"
        if rule.score.unit and score in (0, rule.score.unit):
            return "certain"
        if not rule.valid[0] <= score <= rule.valid[1]:
            return "far"
        return "fitted" if rule.fitted[0] <= score <= rule.fitted[1] else "beyond"

    def limits(self) -> list[Value]:
        rule = self.rule
        figures = [rule.valid[0], rule.below, rule.valid[1], rule.above]
        return [short(self.name), *(figure if self.is_bounded else None for figure in figures)]

    def tables(self) -> list[Table]:
        r, rule, scores = self.r, self.rule, self.listed()
        rows = [
            [line, self.written(score), log_odds, r.words(f"recompute.case.{self.case(score)}")]
            for line, (score, log_odds) in enumerate(
                zip(scores, rule.log_odds_at(np.array(scores)), strict=True), 1
            )
        ]
        columns = r.columns(listed="integer", score="general", log_odds="exact", case="text")
        tables = [Table(columns, rows, name=f"list{self.number}")]
        if not rule.score.grades:
            axis = Column(r.words("axis.logit" if rule.score.unit else "axis.score"), "exact", key="position")
            columns = [*r.columns(knot="integer"), axis, *r.columns(log_odds="exact")]
            knots = zip(
                range(1, len(rule.knots) + 1), rule.knots.tolist(), rule.log_odds.tolist(), strict=True
            )
            tables.append(Table(columns, list(knots), name=f"knots{self.number}"))
        if self.levels:
            shifts = [(label, level.shift) for label, level in self.levels.segments.levels.items()]
            bounds = [Column(r.words(f"recompute.{key}"), "exact", key=key) for key in ("least", "most")]
            tables += [
                Table([_segment_column(r), *r.columns(shift="exact")], shifts, name=f"levels{self.number}"),
                Table(bounds, [list(self.levels.limits)], name=f"bounds{self.number}"),
            ]
        if self.assignment:
            scale, pds = self.assignment.scale, expit(self.assignment.log_odds).tolist()
            grades = list(zip(scale.names, scale.upper, pds, strict=True))
            columns = r.columns(grade="text", upper_pd="exact", pd="exact")
            tables.append(Table(columns, grades, name=f"assigned{self.number}"))
        return tables

    def formulas(self) -> list[Value]:
        """The cells from the line in the list of scores to the grade, in a row whose score is {score}."""
        listed, unit = f"list{self.number}", self.rule.score.unit
        # MATCH would read * and ? in a label as wildcards. As in scorecal, case and spacing do not count.
        same = f"EXACT(UPPER(TRIM({{{listed}.score}})),UPPER(TRIM({{score}})))"
        unknown = '"' + self.r.words("recompute.unknown").replace('"', '""') + '"'
        working: list[Value] = [None, None]
        otherwise = unknown
        if not self.rule.score.grades:
            xs, ys = (f"{{knots{self.number}.{key}}}" for key in ("position", "log_odds"))
            low, below, high, above = (
                f"{{limits.{k}[{self.number}]}}" for k in ("low", "below", "high", "above")
            )
            inside = f",{{score}}>={low},{{score}}<={high}" if self.is_bounded else ""
            axis = f"LN({{score}}/({unit:g}-{{score}}))" if unit else "{score}"
            held = f"MIN(MAX({axis},MIN({xs})),MAX({xs}))"
            working = [
                Formula(f'IF(AND({{listed}}=0,ISNUMBER({{score}}){inside}),{held},"–")'),
                Formula(
                    f'IF(ISNUMBER({{position}}),MAX(MIN(MATCH({{position}},{xs},1),ROWS({xs})-1),1),"–")'
                ),
            ]
            x0, x1, y0, y1 = (f"INDEX({column},{{knot}}{step})" for column in (xs, ys) for step in ("", "+1"))
            curve = f"{y0}+({{position}}-{x0})*({y1}-{y0})/({x1}-{x0})" if len(self.rule.knots) > 1 else y0
            if self.is_bounded:
                curve = f"IF({{score}}<{low},{below},IF({{score}}>{high},{above},{curve}))"
            otherwise = f"IF(ISNUMBER({{score}}),{self._at_level(curve)},{unknown})"
        listed_odds = self._at_level(f"INDEX({{{listed}.log_odds}},{{listed}})")
        pd, log_odds = "1/(1+EXP(-{log_odds}))", "{log_odds}"
        if self.assignment:
            pd, log_odds = _of_grade(f"assigned{self.number}", "pd", pd), "LN({pd}/(1-{pd}))"
        results = (
            pd,
            "{scale.anchor[0]}-{scale.scale_pdo[0]}/LN(2)*(" + log_odds + "+LN({scale.good_bad_odds[0]}))",
            _of_grade("master", "grade", "{pd}"),
        )
        return [
            Formula(f"SUMPRODUCT({same}*{{{listed}.listed}})"),
            *working,
            Formula(f"IF({{listed}}>0,{listed_odds},{otherwise})"),
            *(Formula(f'IF(ISNUMBER({{log_odds}}),{result},"–")') for result in results),
        ]

    def _at_level(self, log_odds: str) -> str:
        if self.levels is None:
            return log_odds
        levels, bounds = f"levels{self.number}", f"bounds{self.number}"
        same = f"EXACT(UPPER(TRIM({{{levels}.segment}})),UPPER(TRIM({{segment}})))"
        shifted = f"{log_odds}+SUMPRODUCT({same}*{{{levels}.shift}})"
        return f"MIN(MAX({shifted},{{{bounds}.least[0]}}),{{{bounds}.most[0]}})"
