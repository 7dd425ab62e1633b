"""What a check is given, and what it finds."""

import json
import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Floats
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase
from scorecal.data.portfolio import Portfolio
from scorecal.data.strata import Strata

# A run stops where the default rate would be wrong by this share, and the data show it by this many standard errors.
MATERIAL, CLEAR_Z = 0.05, 4.0
# Scores predict defaults in at most this many bands, with about this many defaults in each.
_MOST_BANDS, _BAND_DEFAULTS = 20, 10


@dataclass(frozen=True)
class DataIssue:
    """Something in the data that stops a run.

    `found` says what the data show and how much it matters, and `remedy` how to mend it.

    The run goes on if the config has  confirmed.<setting> = <value>.
    """

    found: Phrase
    remedy: str
    setting: str
    value: bool | date | str = True


def band_rates(table: ScoreTable) -> tuple[Floats, Floats]:
    """What scores predict, without a fit: the edges between bands of them, and each band's default rate."""
    starts = table.band_starts(min(_MOST_BANDS, table.defaults // _BAND_DEFAULTS + 1))
    bands = table.pooled(starts, table.score[starts])
    # Rows at the overall rate that hold half a default are added, so that no band predicts none.
    added = 0.5 * table.total / max(table.defaults, 1)
    return bands.score[1:], (bands.bad + added * table.rate) / (bands.weight + added)


@dataclass(frozen=True, eq=False)
class Extract:
    """The data and the config under check."""

    portfolio: Portfolio
    config: Config

    @property
    def strata(self) -> Strata:
        return self.portfolio.everything.strata

    @cached_property
    def rows(self) -> Floats:
        """The rows of each stratum that some card covers."""
        cells = self.portfolio.everything
        covered = cells.entries(np.ones(len(self.strata), dtype=bool))
        stratum = np.repeat(np.arange(len(self.strata)), cells.sizes)
        rows = cells.sums["count"][covered] * cells.score[cells.position[covered]]
        return np.bincount(stratum, rows, len(self.strata)).astype(float)

    @cached_property
    def weight(self) -> Floats:
        """The same by the declared weights, up to a factor."""
        if not self.config.data.weight:
            return self.rows
        return np.sum([cells.by_stratum("weight") for cells in self.portfolio.cards.values()], axis=0)

    @cached_property
    def predicted(self) -> dict[str, Floats]:
        """By card: the weight of each stratum and, as a second row, the defaults that its scores predict."""
        found, every = {}, np.arange(len(self.strata))
        for name, cells in self.portfolio.cards.items():
            found[name] = np.zeros((2, len(every)))
            if len(table := cells.table(self.strata.used)):
                edges, rates = band_rates(table)
                weight = cells.by_group_and_band(
                    every, len(every), np.searchsorted(edges, cells.score, "right"), len(rates)
                )
                found[name] = np.array([weight.sum(axis=1), weight @ rates])
        return found

    @cached_property
    def copies(self) -> float:
        """How many rows stand for one default, as monthly snapshots repeat it."""
        return max(cells.copies(self.strata.used) for cells in self.portfolio.cards.values())


def toml_key(name: str) -> str:
    """A column's name as a key in TOML."""
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
