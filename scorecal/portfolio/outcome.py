"""The outcome column: labels, worst arrears against a threshold, or numbers of defaults."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from scorecal.config.data import DataSettings
from scorecal.core.arrays import Mask
from scorecal.core.outcomes import BAD, UNKNOWN
from scorecal.io.chunk import Chunk, Field
from scorecal.io.totals import REPEATS
from scorecal.portfolio.strata import RowStatus

_MOST_LABELS = 1000
_ADVICE = "Correct or empty the cell, or list {cell} under default_value, good_value or unknown_value."


class OutcomeColumn:
    """Reads each row's outcome, and keeps count of the labels, which can be judged only once all have been seen."""

    def __init__(self, settings: DataSettings, source: str) -> None:
        assert settings.default
        self._settings, self._coding = settings, settings.coding
        self._where = f'{source}, column "{settings.default}"'
        self._labels = self._numbers = None
        if settings.counts_defaults:
            self._numbers = Field(settings.default, "number")
        elif settings.default_at is not None:
            self._numbers = Field(
                settings.default, "number", codes=tuple(self._coding.declared), advice=_ADVICE
            )
        if self._numbers is None or self._numbers.codes:
            self._labels = Field(settings.default, "label")
        self.fields = [field for field in (self._numbers, self._labels) if field]
        self.counts: Counter[str] = Counter()

    def read(self, chunk: Chunk) -> tuple[Mask, NDArray[np.int8]]:
        """Which rows have a default, and the status of each: used, blank or declared unknown."""
        settings = self._settings
        labels = chunk.labels[self._labels] if self._labels else None
        if self._numbers:
            numbers = chunk.numbers[self._numbers]
            bad = numbers > 0 if settings.default_at is None else numbers >= settings.default_at
            blank = np.isnan(numbers)
            if labels:
                is_listed = labels.is_among(self._coding.declared)
                bad, blank = (
                    np.where(is_listed, labels.is_among(settings.default_value), bad),
                    blank & ~is_listed,
                )
        else:
            assert labels
            meaning = self._coding.read(labels)
            bad, blank = meaning == BAD, meaning == UNKNOWN
        status = blank.astype(np.int8) * np.int8(RowStatus.NO_OUTCOME)
        if labels and settings.unknown_value:
            status[labels.is_among(settings.unknown_value)] = RowStatus.DECLARED_UNKNOWN
        return bad, status

    def note(self, chunk: Chunk, rows: Mask | slice) -> None:
        if self._labels and not self._numbers:
            repeats = chunk.numbers.get(REPEATS)
            self.counts += (
                chunk.labels[self._labels].take(rows).counts(None if repeats is None else repeats[rows])
            )
            if len(self.counts) > _MOST_LABELS:
                self.check()

    def check(self) -> None:
        self._coding.check(self.counts, self._where, "  under [data]")
