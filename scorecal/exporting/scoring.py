"""The added columns of rows in memory, as `apply` writes them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scorecal.config.use import covered, used_card
from scorecal.core.arrays import Floats, Integers, distinct, repeats_often
from scorecal.core.labels import Labels
from scorecal.core.rule import FLAGS
from scorecal.core.segments import NEW
from scorecal.exporting.card import NEW_SEGMENT, PORTFOLIO_CARD, PORTFOLIO_FIGURES, Deployed, Deployment
from scorecal.io.chunk import Coded


@dataclass(frozen=True)
class RowsToScore:
    """Where `size` rows are read from: a column's labels, and a card's encoded scores in some of the rows."""

    size: int
    labels: Callable[[str], Labels]
    scores: Callable[[Deployed, Integers], Floats]


@dataclass(frozen=True)
class Scored:
    """One card's work on its `rows`, which have these `scores`.

    The figures are held once for each distinct score, and then once, empty, for the rows that are not the
    card's. `codes` has every row's position among them.
    """

    rows: Integers
    scores: Floats
    codes: Integers
    pd: Floats
    grade: Labels
    aligned_points: Floats
    flag: Labels


def score_rows(deployment: Deployment, rows: RowsToScore) -> tuple[dict[str, Coded], dict[str, Scored]]:
    """The added columns by name, and each card's part in them."""
    own = {card.card: covered(card.where, rows.labels, rows.size) for card in deployment.cards}
    columns: dict[str, Coded] = {}
    if used := deployment.used:
        ordinary = [np.zeros(rows.size, dtype=bool) for _ in used]
        for card, mask in zip(used, ordinary, strict=True):
            picked = np.flatnonzero(own[card.card])
            mask[picked] = card.is_ordinary(rows.scores(card, picked))
        chosen = used_card([own[name] for name in deployment.use], ordinary)
        own |= {name: chosen == position for position, name in enumerate(deployment.use)}
        columns[PORTFOLIO_CARD] = Coded(chosen + 1, Labels(np.arange(len(used) + 1), ["", *deployment.use]))
    scored = {card.card: _score(card, rows, np.flatnonzero(own[card.card])) for card in deployment.cards}
    for card, part in zip(deployment.cards, scored.values(), strict=True):
        figures: list[Floats | Labels] = [part.pd, part.grade, part.aligned_points, part.flag]
        columns |= {
            name: Coded(part.codes, values) for name, values in zip(card.outputs, figures, strict=True)
        }
    if used:
        columns.update(
            zip(PORTFOLIO_FIGURES, _combined([scored[name] for name in deployment.use]), strict=True)
        )
    return columns, scored


def _score(card: Deployed, rows: RowsToScore, own: Integers) -> Scored:
    scores = rows.scores(card, own)
    values, back = distinct(scores) if len(own) and repeats_often(scores) else (scores, np.arange(len(own)))
    if card.segmented:
        segments = card.segmented.segments
        positions = segments.positions(rows.labels(segments.by))[own]
        count = len(segments.shifts)
        pairs, back = np.unique(back * count + positions % count, return_inverse=True)
        score, positions = np.divmod(pairs, count)
        log_odds = card.segmented.log_odds_at(values[score], positions)
        flags = np.where(positions == NEW % count, len(FLAGS), card.rule.flag_codes(values[score]))
    else:
        log_odds, flags = card.rule.log_odds_at(values), card.rule.flag_codes(values)
    codes = np.full(rows.size, len(log_odds))
    codes[own] = back
    log_odds = np.append(log_odds, np.nan)
    pds = 1 / (1 + np.exp(-log_odds))
    grades = Labels(np.where(np.isnan(pds), 0, card.grades.positions(pds) + 1), ["", *card.grades.names])
    flag = Labels(np.append(flags, 0), [*FLAGS, NEW_SEGMENT])
    return Scored(own, scores, codes, pds, grades, card.aligned_points(log_odds), flag)


def _combined(parts: list[Scored]) -> list[Coded]:
    """The PD, grade and points of cards that share no row."""
    codes, start, grades = parts[0].codes.copy(), 0, []
    names: list[str] = []
    for part in parts:
        codes[part.rows] = part.codes[part.rows] + start
        grades.append(part.grade.codes + len(names))
        start, names = start + len(part.pd), names + part.grade.values
    return [
        Coded(codes, np.concatenate([part.pd for part in parts])),
        Coded(codes, Labels(np.concatenate(grades), names)),
        Coded(codes, np.concatenate([part.aligned_points for part in parts])),
    ]
