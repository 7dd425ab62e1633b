"""A card as a table to look scores up in, for systems that cannot work out a formula."""

import math
from itertools import pairwise

import numpy as np
from scipy.special import expit

from scorecal.config.use import precedence
from scorecal.core.arrays import Floats
from scorecal.core.curve import LOG_ODDS_LIMIT
from scorecal.core.rule import Rule
from scorecal.exporting.card import Cell, Deployed, Deployment, Figures, listed_scores, written
from scorecal.exporting.intervals import after, before, crossing_cuts
from scorecal.exporting.tables import card_table, csv_bytes
from scorecal.io.atomic import file_stems

HEADER = ("kind", "score", "score_from", "score_below", *Figures._fields, "where")
# Where scores are not whole, the log-odds move by no more than this within a range.
_STEP = 0.02
_MOST_WHOLE_SCORES = 200_000


def files(deployment: Deployment, dialect: str) -> dict[str, bytes]:
    """A table for each card and, where each row takes one card, the order in which to try them."""
    stems = file_stems(card.card for card in deployment.cards)
    names = {card.card: f"lookup-{stem}.csv" for card, stem in zip(deployment.cards, stems, strict=True)}
    tables = {names[card.card]: card_table(HEADER, [card], lookup_rows) for card in deployment.cards}
    if used := deployment.used:
        tries = [(used[position], needs_ordinary) for position, needs_ordinary in precedence(len(used))]
        tables["portfolio.csv"] = csv_bytes(
            ("order", "card", "column", "where", "needs", "table"),
            [
                (
                    order,
                    card.card,
                    card.column,
                    card.scope,
                    ("ordinary score" if needs else ""),
                    names[card.card],
                )
                for order, (card, needs) in enumerate(tries, 1)
            ],
        )
    return tables


def lookup_rows(card: Deployed) -> list[tuple[Cell, ...]]:
    """Rows for single scores, which take precedence, then ascending ranges that cover every other number."""
    rule, listed = card.rule, listed_scores(card.rule)
    rows: list[tuple[Cell, ...]] = [
        (flag if flag in ("missing", "special") else "grade", written(rule, score), None, None, *row)
        for score, flag, row in zip(listed, rule.flags(listed), card.figures(listed), strict=True)
    ]
    if not rule.score.grades:
        edges, samples, singles = _ranges(card)
        rows += [
            ("score", s, None, None, *row) for s, row in zip(singles, card.figures(singles), strict=True)
        ]
        far = (samples < rule.valid[0]) | (samples > rule.valid[1])
        found = list(zip(far, card.figures(samples, codes=False), strict=True))
        starts = [i for i in range(len(found)) if i == 0 or found[i] != found[i - 1]]
        bounds = [None, *edges.tolist(), None]
        rows += [
            ("far" if far[i] else "range", None, bounds[i], bounds[end], *found[i][1])
            for i, end in pairwise([*starts, len(found)])
        ]
    return [(*row, card.scope) for row in rows]


def _ranges(card: Deployed) -> tuple[Floats, Floats, Floats]:
    """Where ranges meet, the score that speaks for each, and the scores that need a row of their own."""
    rule = card.rule
    whole = _whole_scores(rule)
    if len(whole) and all(end == round(end) for end in rule.fitted) and not _is_stepped(rule):
        return whole[1:], whole, np.empty(0)
    levels = expit(np.arange(-LOG_ODDS_LIMIT, LOG_ODDS_LIMIT, _STEP))
    cuts = crossing_cuts(rule, np.append(levels, card.grades.limits))
    # A range excludes its upper end, so 1 could end one only as 1.0000000000000002, which a spreadsheet
    # would round. Such ends get rows of their own instead.
    ends = [rule.fitted[1], rule.valid[1], *([] if rule.score.unit is None else [0.0])]
    singles = np.intersect1d(ends, cuts)
    edges = np.union1d(np.where(np.isin(cuts, singles), cuts, after(cuts)), whole) + 0.0
    alone = np.isin(edges, singles)
    firsts = np.where(alone, after(edges), edges)
    middles = np.clip(edges[:-1] / 2 + edges[1:] / 2, firsts[:-1], before(edges[1:]))
    inner = np.where(np.isin(firsts[:-1], whole), firsts[:-1], middles)
    return (
        edges,
        np.concatenate([before(edges[:1]), inner, firsts[-1:]]),
        np.setdiff1d(singles, list(rule.codes)),
    )


def _whole_scores(rule: Rule) -> Floats:
    """Every whole score that is not far, and one more at each end; none if they are too many to list."""
    low, high = rule.valid if math.isfinite(rule.valid[0]) else rule.fitted
    if rule.score.unit is not None or high - low > _MOST_WHOLE_SCORES or max(-low, high) > 2**52:
        return np.empty(0)
    return np.arange(math.ceil(low) - 1, math.floor(high) + 2, dtype=float)


def _is_stepped(rule: Rule) -> bool:
    """Whether the PD only ever jumps, from one number to the very next. Such a table is exact for every score."""
    if rule.assignment:
        return True
    moves = np.diff(rule.log_odds) != 0
    return bool(moves.any() and (after(rule.knots[:-1]) >= rule.knots[1:])[moves].all())
