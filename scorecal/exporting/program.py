"""The steps from a row to its added columns: its card, its segment and its figures.

SQL, SAS and PMML all take them from here, and differ only in how they lay a step out.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from scorecal import __version__
from scorecal.config.use import precedence
from scorecal.core.rule import FLAGS
from scorecal.core.segments import NEW, SegmentedRule
from scorecal.exporting.branches import Writer, linear
from scorecal.exporting.card import NEW_SEGMENT, PORTFOLIO_CARD, PORTFOLIO_FIGURES, Deployed, Deployment
from scorecal.exporting.language import Choice, Dialect, Value
from scorecal.exporting.matching import by_label, is_among


class Program(ABC):
    """Collects steps in one language."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    @abstractmethod
    def column(self, name: str) -> str:
        """An expression for a column of the data, or for one added in an earlier stage."""

    @abstractmethod
    def let(self, value: Value) -> str:
        """An expression for a number that is no output."""

    @abstractmethod
    def add(self, name: str, value: Value, labels: Sequence[str] = ()) -> None:
        """Add a column: of text if it has `labels`, which are all that it can hold, and otherwise of numbers."""

    @abstractmethod
    def begin(self, title: str, *, new_stage: bool = False) -> None:
        """Begin a group of columns. Those of a new stage read the columns added so far."""


def write(program: Program, deployment: Deployment) -> list[str]:
    """Add every column to the program. Returns the notes with which its file begins."""
    dialect, used = program.dialect, deployment.used
    names = dialect.fitting_names(deployment.endings(), deployment.inputs)

    def is_used(card: Deployed) -> str:
        return dialect.operation("=", program.column(names[PORTFOLIO_CARD]), dialect.text(card.card))

    if used:
        program.begin("The card that gives each row its PD")
        program.add(names[PORTFOLIO_CARD], _used_card(program, used), deployment.use)
    for position, card in enumerate(deployment.cards):
        program.begin(f"Card: {card.card}", new_stage=bool(used) and not position)
        condition = is_used(card) if card in used else _covers(program, card)
        _add_card(program, card, condition, [names[name] for name in card.outputs])
    if used:
        program.begin("The figures of the card that is used", new_stage=True)
        grades = [name for card in used for name in card.grades.names]
        for figure, name in enumerate(PORTFOLIO_FIGURES):
            value = Choice([(is_used(card), program.column(names[card.outputs[figure]])) for card in used])
            program.add(names[name], value, grades if name.endswith("grade") else ())
    return [
        f"PD, grade, aligned points and flag, in {dialect.title}. Written by scorecal {__version__}.",
        *(f"{card.card}: {card.origin}" for card in deployment.cards if card.origin),
        *(f"{name} is called {new} here." for name, new in names.items() if new != name),
    ]


def segmented_log_odds(program: Program, rule: SegmentedRule, column: str, segment: str) -> Value:
    """The shape is written once, however many segments there are.

    The PDs of grades are instead looked up by score in each segment, as the grades are, so that the two always agree.
    """
    dialect, levels = program.dialect, rule.segments.levels
    if rule.assignment:
        known = {label: Writer(rule.of(at), column, dialect).log_odds() for at, label in enumerate(levels)}
        return Choice(by_label(segment, known, dialect), Writer(rule.of(NEW), column, dialect).log_odds())
    shifts = by_label(
        segment, {label: dialect.number(level.shift) for label, level in levels.items()}, dialect
    )
    shape = program.let(Writer(rule.unbounded, column, dialect).log_odds())
    shift = program.let(Choice(shifts, dialect.number(0)))
    total = program.let(dialect.unless_missing(shape, dialect.operation("+", shape, shift)))
    plain = rule.unbounded
    heights = [*plain.log_odds, plain.missing, plain.below, plain.above, *plain.codes.values()]
    (lowest, highest), (low, high) = rule.limits, map(dialect.number, rule.limits)
    limits = []
    if np.nanmin(heights) + rule.segments.shifts.min() < lowest:
        limits.append((dialect.operation("<", total, low), low))
    if np.nanmax(heights) + rule.segments.shifts.max() > highest:
        limits.append((dialect.operation(">", total, high), high))
    return dialect.unless_missing(total, Choice(limits, total)) if limits else total


def _covers(program: Program, card: Deployed) -> str:
    """The card's `where` as a condition, or "" if it covers every row."""
    dialect = program.dialect
    tests = [is_among(program.column(name), labels, dialect) for name, labels in card.where.items()]
    return dialect.operation("AND", *map(dialect.bracketed, tests)) if tests else ""


def _only(condition: str, value: Value) -> Value:
    return Choice([(condition, value)]) if condition else value


def _used_card(program: Program, cards: list[Deployed]) -> Choice:
    dialect = program.dialect
    branches: list[tuple[str, Value]] = []
    for position, needs_ordinary in precedence(len(cards)):
        card = cards[position]
        condition = _covers(program, card)
        if needs_ordinary:
            ordinary = _only(condition, Writer(card.rule, program.column(card.column), dialect).ordinary())
            condition = dialect.operation("=", program.let(ordinary), dialect.number(1))
        if not condition:
            return Choice(branches, dialect.text(card.card))
        branches.append((condition, dialect.text(card.card)))
    return Choice(branches)


def _add_card(program: Program, card: Deployed, condition: str, names: list[str]) -> None:
    dialect, column = program.dialect, program.column(card.column)
    writer = Writer(card.rule, column, dialect)
    grade, flag = writer.grade(card), writer.flag(card)
    if card.segmented:
        segment, cards = program.column(card.segmented.segments.by), card.by_segment()
        value = segmented_log_odds(program, card.segmented, column, segment)
        grades = {label: Writer(own.rule, column, dialect).grade(own) for label, own in cards.items()}
        grade = Choice(by_label(segment, grades, dialect), grade)
        flag = Choice([(is_among(segment, list(cards), dialect), flag)], dialect.text(NEW_SEGMENT))
    else:
        value = writer.log_odds()
    log_odds = program.let(_only(condition, value))
    points = linear(card.points.offset, -card.points.factor, log_odds, dialect)
    program.add(names[0], dialect.unless_missing(log_odds, dialect.logistic.format(log_odds)))
    program.add(names[1], _only(condition, grade), card.grades.names)
    program.add(names[2], dialect.unless_missing(log_odds, points))
    program.add(names[3], _only(condition, flag), (*FLAGS, NEW_SEGMENT))
