"""Each figure of one score as a choice among values, in any language."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from scorecal.core.rule import Rule
from scorecal.exporting.card import Deployed, listed_scores
from scorecal.exporting.intervals import Interval, Linear, constants, lines
from scorecal.exporting.language import Choice, Dialect, Value
from scorecal.exporting.matching import by_label, is_among

T = TypeVar("T")

# Ranges are searched as a tree this wide. It is quick, and even a million knots stay within the ten
# levels to which SQL Server nests CASE.
_WIDTH = 16


@dataclass(frozen=True)
class Writer:
    """Writes expressions on one score. `column` is already quoted."""

    rule: Rule
    column: str
    dialect: Dialect

    def log_odds(self) -> Choice:
        listed = constants(self.rule.log_odds_at(listed_scores(self.rule)))
        return self._choice(listed, lambda: lines(self.rule), self._line)

    def grade(self, card: Deployed) -> Choice:
        listed = [row.grade for row in card.figures(listed_scores(self.rule))]
        return self._choice(listed, card.grade_intervals, self.dialect.text)

    def flag(self, card: Deployed) -> Choice:
        listed = self.rule.flags(listed_scores(self.rule)).tolist()
        return self._choice(listed, card.flag_intervals, self.dialect.text)

    def ordinary(self) -> Choice:
        """0 for a missing score or a special code, and otherwise 1.

        What is no score at all counts as ordinary, so that the row gets no PD rather than another card's.
        """
        no, yes = map(self.dialect.number, (0, 1))
        return Choice(self._listed([no] * (1 + len(self.rule.codes)), yes), yes)

    @property
    def _number(self) -> str:
        template = self.dialect.parse if self.rule.score.words else None
        return (template or self.dialect.double).format(self.column)

    def _choice(
        self,
        listed: Sequence[T | None],
        intervals: Callable[[], list[Interval[T | None]]],
        write: Callable[[T | None], str],
    ) -> Choice:
        branches, dialect = self._listed(list(map(write, listed)), write(None)), self.dialect
        if self.rule.score.grades:
            return Choice(branches)
        *bounded, final = intervals()
        ranges: list[tuple[str, Value]] = [
            (dialect.operation(s.limit[0], self._number, dialect.number(s.limit[1])), write(s.value))
            for s in bounded
        ]
        ranges.append(("", write(final.value)))
        while len(ranges) > _WIDTH:
            groups = [ranges[start : start + _WIDTH] for start in range(0, len(ranges), _WIDTH)]
            ranges = [(g[-1][0], Choice(g[:-1], g[-1][1]) if g[:-1] else g[-1][1]) for g in groups]
        return Choice([*branches, *ranges[:-1]], ranges[-1][1])

    def _listed(self, values: list[str], no_score: str) -> list[tuple[str, Value]]:
        """The branches of the first of `listed_scores`, one for each value, and that of text that is no score."""
        score, dialect, column, number = self.rule.score, self.dialect, self.column, self._number
        missing = values[0]
        pairs = dict(zip(map(score.label, listed_scores(self.rule)[1:]), values[1:], strict=False))
        # Words come before anything that reads the column as a number.
        branches = by_label(column, {code: pairs[code] for code in pairs if isinstance(code, str)}, dialect)
        if score.grades:
            return [*branches, (is_among(column, [""], dialect), missing)]

        if score.words:
            branches.append((is_among(column, [""], dialect), missing))
        else:
            tests = [test.format(column) for test in (dialect.is_null, dialect.is_blank) if test]
            branches.append((dialect.operation("OR", *tests), missing))
        if dialect.is_nan:
            branches.append((dialect.is_nan.format(number), missing))
        if dialect.is_text:
            branches.append((dialect.is_text.format(column, number), no_score))
        elif score.words and dialect.parse:
            branches.append((dialect.is_null.format(number), no_score))
        return branches + [
            (dialect.operation("=", number, dialect.number(code)), value)
            for code, value in pairs.items()
            if not isinstance(code, str)
        ]

    def _line(self, line: Linear | None) -> str:
        dialect, unit = self.dialect, self.rule.score.unit
        if line is None:
            return dialect.null
        if not line.slope:
            return dialect.number(line.level)
        position = self._number
        if unit is not None:
            share = position if unit == 1 else dialect.operation("/", position, dialect.number(unit))
            position = dialect.logit.format(share)
        distance = dialect.operation(
            "+" if line.start < 0 else "-", position, dialect.number(abs(line.start))
        )
        return linear(line.level, line.slope, dialect.bracketed(distance), dialect)


def linear(level: float, slope: float, term: str, dialect: Dialect) -> str:
    """level + slope · term, with the slope's sign as the operator."""
    product = dialect.operation("*", dialect.number(abs(slope)), term)
    return dialect.operation("-" if slope < 0 else "+", dialect.number(level), product)
