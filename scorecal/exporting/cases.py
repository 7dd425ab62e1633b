"""Scores with their expected figures, for whoever implements a calibration to check against."""

import math
from collections.abc import Iterator
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from itertools import pairwise

import numpy as np

from scorecal.core.arguments import labels_of
from scorecal.core.labels import Labels
from scorecal.core.rule import Rule
from scorecal.exporting.card import Cell, Deployed, Deployment, Figures, listed_scores, written
from scorecal.exporting.intervals import after
from scorecal.exporting.scoring import RowsToScore, score_rows
from scorecal.exporting.tables import ANY_OTHER, card_table, csv_bytes
from scorecal.io.chunk import Coded

HEADER = ("card", "column", "where", "case", "score", *Figures._fields)

# Spreadsheets keep 15 digits, so a boundary with 12 survives being opened in one.
_DIGITS = 12
_NEAR = Context(prec=6)


def files(deployment: Deployment) -> dict[str, bytes]:
    tables = {"test-cases.csv": card_table(HEADER, deployment.cards, case_rows, with_empty=True)}
    return tables | ({"test-cases-portfolio.csv": _portfolio_cases(deployment)} if deployment.use else {})


def _portfolio_cases(deployment: Deployment) -> bytes:
    """Whole rows and their added columns. In each card's rows, one score after another is missing or a code."""
    used, inputs = deployment.used, deployment.inputs
    # Only the cards that read a column as their score can say what it may hold.
    scores = {card.column: card.rule for card in reversed(deployment.cards)}
    middles = {name: written(rule, _middle(rule)) for name, rule in scores.items()}
    rows: list[dict[str, Cell]] = []
    for where in [*(card.where for card in used), {}]:
        row = dict.fromkeys(inputs, ANY_OTHER) | middles
        row |= {c.segmented.segments.by: next(iter(c.segmented.segments.levels)) for c in used if c.segmented}
        rows.append(row := row | {name: labels[0] for name, labels in where.items()})
        rows += [
            row | {name: None} for name in dict.fromkeys(name for card in used for name in card.label_columns)
        ]
        for card in used:
            if not card.where or card.where == where:
                rows += [row | {card.column: written(card.rule, code)} for code in list(card.rule.codes)[:1]]
                rows.append(row := row | {card.column: None})
    rows = list({tuple(row.values()): row for row in rows}.values())

    def cells(name: str) -> np.ndarray:
        return np.array([row[name] for row in rows], dtype=object)

    source = RowsToScore(
        len(rows),
        lambda name: labels_of(cells(name), name),
        lambda card, own: card.rule.score.encode(cells(card.column)[own]).astype(float),
    )
    added = score_rows(deployment, source)[0]
    return csv_bytes([*inputs, *added], zip(*map(cells, inputs), *map(_cells, added.values()), strict=True))


def _cells(column: Coded) -> list[Cell]:
    if isinstance(column.values, Labels):
        return [column.values.values[code] for code in column.values.codes[column.codes]]
    return [None if math.isnan(value) else value for value in column.values[column.codes].tolist()]


def _middle(rule: Rule) -> float:
    middle = rule.fitted[0] / 2 + rule.fitted[1] / 2
    return round(middle) if rule.score.grades else _rounded(middle, up=True)


def case_rows(card: Deployed) -> list[tuple[Cell, ...]]:
    rule = card.rule
    names = ["missing", *["special code"] * len(rule.codes), *["grade"] * len(rule.score.grades)]
    cases = list(zip(names, listed_scores(rule).tolist(), strict=True))
    if not rule.score.grades:
        numbers = dict.fromkeys([*_ends(card), *_boundaries(card)])
        cases += sorted((case for case in numbers if case[1] not in rule.codes), key=lambda case: case[1])
    figures = card.figures(np.array([score for _, score in cases], dtype=float))
    rows: list[tuple[Cell, ...]] = [
        (card.card, card.column, card.scope, name, written(rule, score), *row)
        for (name, score), row in zip(cases, figures, strict=True)
    ]
    for column in (column for column, labels in card.where.items() if "" not in labels):
        emptied = replace(card, where=card.where | {column: [""]})
        rows.append(
            (
                card.card,
                card.column,
                emptied.scope,
                "outside where",
                written(rule, _middle(rule)),
                *[None] * 4,
            )
        )
    return rows


def _ends(card: Deployed) -> Iterator[tuple[str, float]]:
    rule = card.rule
    low, high = _rounded(rule.fitted[0], up=True), _rounded(rule.fitted[1], up=False)
    yield from (("lowest fitted score", low), ("highest fitted score", high))
    yield "middle of the fitted range", _middle(rule)
    yield from (("below the fitted range", _beside(low)[0]), ("above the fitted range", _beside(high)[1]))
    low, high = rule.valid
    if math.isfinite(high - low):
        yield "lowest score that is not far", _rounded(low, up=True)
        yield "highest score that is not far", _rounded(high, up=False)
        yield from (("far below", score) for score in (_beside(low)[0], math.floor(low - 10 * (high - low))))
        yield from (("far above", score) for score in (_beside(high)[1], math.ceil(high + 10 * (high - low))))


def _boundaries(card: Deployed) -> Iterator[tuple[str, float]]:
    rule, names = card.rule, card.grades.names
    for left, right in pairwise(card.grade_intervals()):
        if (
            left.value is None
            or right.value is None
            or left.last < rule.valid[0]
            or left.last >= rule.valid[1]
        ):
            continue
        # A PD on a boundary belongs to the better grade.
        up = names.index(right.value) < names.index(left.value)
        at = _rounded(float(after(left.last)) if up else left.last, up=up)
        below, above = _beside(at)
        boundary = f"boundary of {left.value} and {right.value}"
        yield from (
            (f"below the {boundary}", below),
            (f"at the {boundary}", at),
            (f"above the {boundary}", above),
        )
        if rule.score.unit is None:
            yield f"whole score below the {boundary}", math.ceil(at) - 1
            yield f"whole score above the {boundary}", math.floor(at) + 1


def _rounded(score: float, *, up: bool) -> float:
    if abs(score) < 1e-300:
        return 0.0
    return float(
        Context(prec=_DIGITS, rounding=ROUND_CEILING if up else ROUND_FLOOR).create_decimal(repr(score))
    )


def _beside(score: float) -> tuple[float, float]:
    """The nearest numbers of six digits on either side."""
    if not score:
        return -1e-6, 1e-6
    exact = Decimal(repr(score))
    return float(_NEAR.next_minus(exact)), float(_NEAR.next_plus(exact))
