"""Scoring the chunks of a file, and what is noticed on the way."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from scorecal.core.errors import ScorecalError
from scorecal.core.rule import codes_warning
from scorecal.data.portfolio import ScoreColumn
from scorecal.exporting.card import Deployment
from scorecal.exporting.scoring import RowsToScore, score_rows
from scorecal.io.chunk import Chunk, Coded, Field

# A card's rows may all lack a score by chance only if they are fewer than this, in a longer file.
_FEW_ROWS = 10


@dataclass
class _Tally:
    rows: int = 0
    blank: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    codes: Counter[float] = field(default_factory=Counter)


class Scorer:
    """Gives each chunk its added columns, and counts each card's rows and flags."""

    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.rows, self.uncovered = deployment, 0, 0
        self._columns = {card.card: ScoreColumn(card.column, card.rule.score) for card in deployment.cards}
        self._tallies = {card.card: _Tally() for card in deployment.cards}

    @property
    def fields(self) -> list[Field]:
        labels = [Field(name, "label") for card in self.deployment.cards for name in card.label_columns]
        return list(dict.fromkeys([*(column.field for column in self._columns.values()), *labels]))

    @property
    def flags(self) -> dict[str, dict[str, int]]:
        return {name: dict(tally.flags) for name, tally in self._tallies.items()}

    @property
    def used(self) -> dict[str, int]:
        return {name: self._tallies[name].rows for name in self.deployment.use}

    def columns(self, chunk: Chunk) -> dict[str, Coded]:
        rows = RowsToScore(
            chunk.size,
            lambda name: chunk.labels[Field(name, "label")],
            lambda card, own: self._columns[card.card].scores(chunk, own),
        )
        added, scored = score_rows(self.deployment, rows)
        covered = np.zeros(chunk.size, dtype=bool)
        for card in self.deployment.cards:
            part, tally = scored[card.card], self._tallies[card.card]
            tally.rows += len(part.rows)
            tally.blank += int(np.count_nonzero(np.isnan(part.scores)))
            flags = part.flag.counts(np.bincount(part.codes, minlength=len(part.pd)).astype(float))
            tally.flags.update({flag: int(count) for flag, count in flags.items() if flag})
            tally.codes.update(card.rule.possible_codes(part.scores))
            if card.card in (self.deployment.use or self._tallies):
                covered[part.rows] = True
        self.rows += chunk.size
        self.uncovered += chunk.size - int(np.count_nonzero(covered))
        return added

    def check(self) -> None:
        """Stop, once every row has been seen, if a card had no score for any of its rows."""
        for card in self.deployment.cards:
            tally = self._tallies[card.card]
            if tally.blank == tally.rows >= min(_FEW_ROWS, self.rows):
                raise ScorecalError(
                    f'The column "{card.column}" is blank in all {tally.rows:,} rows of the card "{card.card}", '
                    "so they would all get the PD of a missing score. Nothing was written. Check the extract."
                )

    def warnings(self) -> list[str]:
        found = [
            f'{codes_warning(tally.codes)} The card is "{name}".'
            for name, tally in self._tallies.items()
            if tally.codes
        ]
        for card in self.deployment.used[:1]:
            tally = self._tallies[card.card]
            if tally.blank == tally.rows and not card.where:
                found.append(
                    f'The column "{card.column}" holds no score, so the card "{card.card}" gave way to the '
                    "others in every row. Check the extract, unless none of these accounts has that score."
                )
        return found
