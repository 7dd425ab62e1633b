"""One shape with a level for each segment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from scorecal.core.arguments import labels_of
from scorecal.core.arrays import Floats, Integers
from scorecal.core.assignment import Assignment
from scorecal.core.errors import ScorecalError, listing, warn
from scorecal.core.labels import Labels, label_key
from scorecal.core.rule import Rule

# The position of a segment that has no level. As an index it picks what is listed after the known ones.
NEW = -1


@dataclass(frozen=True)
class SegmentLevel:
    """How far a segment's log-odds lie above the card's overall level, and that shift's standard error."""

    rows: int
    defaults: int
    shift: float
    error: float


@dataclass(frozen=True)
class Segments:
    """The level of each value of the column `by`. The label "" is an empty cell."""

    by: str
    levels: Mapping[str, SegmentLevel]

    def __post_init__(self) -> None:
        figures = [(level.shift, level.error) for level in self.levels.values()]
        if not self.levels or len(self._positions) < len(self.levels) or not np.isfinite(figures).all():
            raise ScorecalError(
                f'The segments of "{self.by}" each need a label of their own and a finite level.'
            )

    def positions(self, labels: Labels) -> Integers:
        """Each row's position among the levels, or `NEW`."""
        found = [self._positions.get(label_key(value), NEW) for value in labels.values]
        return np.array(found, dtype=np.intp)[labels.codes]

    @cached_property
    def shifts(self) -> Floats:
        """By position. A new segment has the overall level."""
        return np.array([*(level.shift for level in self.levels.values()), 0.0])

    @cached_property
    def errors(self) -> Floats:
        """By position. A new segment may lie as far from the overall level as the known ones do."""
        known = np.array([level.error for level in self.levels.values()])
        return np.append(known, np.sqrt(np.mean(self.shifts[:-1] ** 2 + known**2)))

    def given(self, segment: ArrayLike | None, size: int) -> Integers:
        """The positions of a caller's `segment`: one label for all `size` rows, or one for each."""
        if segment is None:
            raise ScorecalError(
                f'This calibration has a level for each value of "{self.by}" ({listing(self.levels)}). Say which '
                "applies with segment=, or take for_segment(label) or overall() first."
            )
        labels = labels_of(segment, "segment")
        if len(labels.codes) not in (1, size):
            raise ScorecalError(
                f"segment has {len(labels.codes):,} labels for {size:,} rows. Give one, or one each."
            )
        positions = self.positions(labels)
        if len(new := np.unique(labels.codes[positions == NEW])):
            warn(
                f'"{self.by}" has no level for {listing([labels.values[code] for code in new])}, so the '
                "card's overall level is used."
            )
        return np.broadcast_to(positions, size)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label_key(label): position for position, label in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class SegmentedRule:
    """Final log-odds are those of `unbounded` plus the segment's shift, kept within `limits` (the floor).

    An `assignment` then puts the log-odds of their grade in place of those.
    """

    unbounded: Rule
    segments: Segments
    limits: tuple[float, float]
    assignment: Assignment | None = None

    def log_odds_at(self, score: Floats, positions: Integers) -> Floats:
        fitted = np.clip(self.unbounded.log_odds_at(score) + self.segments.shifts[positions], *self.limits)
        return self.assignment.applied(fitted) if self.assignment else fitted

    def pds(self, score: Floats, positions: Integers) -> Floats:
        return 1 / (1 + np.exp(-self.log_odds_at(score, positions)))

    def of(self, position: int) -> Rule:
        """The complete rule of one segment."""
        fitted = self.unbounded.moved(float(self.segments.shifts[position]), self.limits)
        return replace(fitted, assignment=self.assignment)
