"""All the figures of one forecast against its outcomes."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scorecal.core.arguments import check_paired, probabilities, table_of, takes_weight
from scorecal.core.facts import Printed, Printout
from scorecal.core.outcomes import ZERO_OR_ONE, OutcomeCoding
from scorecal.core.ranking import Ranking, ranking
from scorecal.core.table import ScoreTable
from scorecal.core.wording import shipped_wording
from scorecal.statistics.scoring import (
    Decomposition,
    Spiegelhalter,
    brier,
    decompose,
    log_loss,
    spiegelhalter,
)
from scorecal.statistics.slope import Recalibration, recalibration


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Printed, Recalibration, Ranking):
    """Scores are means over rows, and totals are those means times the number of rows.

    Skill is 1 − score / the score of a constant PD at the default rate. `impossible` counts defaults
    at PD 0 and non-defaults at PD 1, which make the log-loss infinite. Undefined figures are NaN.
    """

    rows: int
    defaults: int
    left_out: int
    impossible: int
    observed_rate: float
    mean_pd: float
    brier: float
    log_loss: float
    brier_parts: Decomposition
    log_loss_parts: Decomposition

    @property
    def brier_total(self) -> float:
        return self.brier * self.rows

    @property
    def log_loss_total(self) -> float:
        return self.log_loss * self.rows

    @property
    def brier_skill(self) -> float:
        return 1 - self.brier / (self.brier_parts.uncertainty or np.nan)

    @property
    def log_loss_skill(self) -> float:
        return 1 - self.log_loss / (self.log_loss_parts.uncertainty or np.nan)

    @property
    def reading(self) -> str:
        """The slope and intercept in plain words."""
        return "; ".join(shipped_wording()(f"reading.{key}") for key in self.readings)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values.

        Returns:
            Each field and derived figure by name. The decompositions are nested dicts.

        Examples:
            >>> import scorecal as sc
            >>> sc.evaluate([0.1, 0.2, 0.8], [0, 0, 1]).to_dict()["gini"]
            1.0
        """
        derived = ("gini", "brier_total", "log_loss_total", "brier_skill", "log_loss_skill", "readings")
        return asdict(self) | {name: getattr(self, name) for name in derived}

    def _printout(self) -> Printout:
        infinite = f"infinite: {self.impossible:,} outcomes were given no chance"
        left_out = f"; {self.left_out:,} without an outcome left out" if self.left_out else ""
        facts = {
            "rows": f"{self.rows:,}, with {self.defaults:,} defaults{left_out}",
            "level": f"mean PD {self.mean_pd:.3%}, default rate {self.observed_rate:.3%}",
            "Brier": f"{self.brier:.6f} (skill {self.brier_skill:.2%})",
            "log-loss": infinite
            if self.impossible
            else f"{self.log_loss:.6f} (skill {self.log_loss_skill:.2%})",
            "ranking": f"AUC {self.auc:.4f}, Gini {self.gini:.4f}, KS {self.ks:.4f}",
            "calibration": f"slope {self.slope:.3f}, intercept {self.intercept:+.3f}",
            "reading": self.reading,
        }
        facts = {
            name: text.replace("nan%", "nan").replace("nan", "undefined") for name, text in facts.items()
        }
        return Printout("Evaluation", facts)


@takes_weight
def evaluate(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> Evaluation:
    """Brier, log-loss, their skill and decomposition, AUC, Gini, KS, and the calibration slope and intercept.

    Args:
        pds: A PD from 0 to 1 for each row, fixed before the outcomes were known.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        All the figures. One that the outcomes do not determine is NaN.

    Raises:
        ScorecalError: A PD, weight or count is out of range, an outcome label has no declared meaning, or
            the columns differ in length or index.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.evaluate([0.1, 0.2, 0.8], [0, 0, 1]).brier, 4)
        0.03
    """
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    return evaluate_table(*forecast_table(pds, default, weight, count, id, coding))


def evaluate_table(table: ScoreTable, left_out: int = 0) -> Evaluation:
    scores = brier(table), log_loss(table)
    brier_parts, log_loss_parts = decompose(table, *scores)
    impossible = table.bad_rows[0] * (table.score[0] == 0) + table.good_rows[-1] * (table.score[-1] == 1)
    return Evaluation(
        **vars(ranking(table)),
        **vars(recalibration(table)),
        rows=table.rows,
        defaults=table.defaults,
        left_out=left_out,
        impossible=round(impossible),
        observed_rate=table.rate,
        mean_pd=table.mean(table.score),
        brier=scores[0],
        log_loss=scores[1],
        brier_parts=brier_parts,
        log_loss_parts=log_loss_parts,
    )


@takes_weight
def spiegelhalter_test(
    pds: ArrayLike,
    default: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
) -> Spiegelhalter:
    """Whether the Brier score is what it would be if the PDs were right.

        z = Σ (y − p)(1 − 2p) / √Σ (1 − 2p)²·p·(1 − p)

    Args:
        pds: A PD from 0 to 1 for each row, fixed before the outcomes were known.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.

    Returns:
        `z`, which is positive when the score is worse than the PDs imply, and its two-sided `p_value`.

    Raises:
        ScorecalError: A PD, weight or count is out of range, an outcome label has no declared meaning, or
            the columns differ in length or index.

    Examples:
        >>> import scorecal as sc
        >>> round(sc.spiegelhalter_test([0.1], [16], count=[100]).z, 2)
        2.0
    """
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    return spiegelhalter(forecast_table(pds, default, weight, count, id, coding)[0])


def forecast_table(
    pds: Any,
    default: Any,
    weight: Any = None,
    count: Any = None,
    id: Any = None,
    coding: OutcomeCoding = ZERO_OR_ONE,
) -> tuple[ScoreTable, int]:
    check_paired(pds=pds, default=default, weight=weight, count=count, id=id)
    return table_of(probabilities(pds), default, weight=weight, count=count, id=id, coding=coding)
