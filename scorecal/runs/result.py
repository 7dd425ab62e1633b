"""What `run`, `monitor` and `validate` return."""

import json
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd

from scorecal.core.calibration import Calibration
from scorecal.results.history import Headline
from scorecal.results.lights import worst
from scorecal.results.monitoring import MonitoredCard, Monitoring
from scorecal.results.plain import plain
from scorecal.results.run import Results
from scorecal.results.tables import tables_of_pack, tables_of_run
from scorecal.store.schema import Json

Found = TypeVar("Found", Results, Monitoring)


@dataclass(frozen=True, repr=False)
class Run(Generic[Found]):
    """What `run`, `monitor` and `validate` return.

    Attributes:
        folder: The new run folder. Only a run that is recorded has one.
        report: The workbook, if one was written.
        calibrations: By card, the proposals of a run, or else the calibrations that were tested.
        typed: The results as the package's own values, whose names may change. Programs read `tables` or `results`.
        content: The bytes of results.json.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> later.tables["attribution"]["cause"][:3].tolist()
        ['mix', 'risk', 'margins']
    """

    folder: Path | None
    report: Path | None
    calibrations: dict[str, Calibration]
    typed: Found
    content: bytes

    @cached_property
    def results(self) -> Json:
        """The content of results.json."""
        found: Json = json.loads(self.content)
        return found

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The workbook's figures as tidy frames, by name. One that has nothing to show is empty."""
        return (tables_of_pack if isinstance(self.typed, Monitoring) else tables_of_run)(self.results)

    @property
    def summary(self) -> pd.DataFrame:
        """A row of headline figures for each card, with `brier` and `log_loss`."""
        if isinstance(self.typed, Monitoring):
            rows = {name: _of_pack(card) for name, card in self.typed.cards.items()}
        else:
            rows = {
                name: plain(Headline.of(card)) | {"final_mean_pd": card.final_mean_pd}
                for name, card in self.typed.cards.items()
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("card")

    def _lines(self) -> list[str]:
        """What stands below the summary: each card's reason or alarms, and where to look next."""
        lines: list[str] = []
        for name, card in self.results["cards"].items():
            alarms = [
                f"{test} is {one['status']}"
                for test, one in card["lights"].items()
                if one["status"] in ("amber", "red")
            ]
            lines.append(
                f"{name}: {card.get('reason', '')} Lights: {', '.join(alarms) or 'none is amber or red'}.".replace(
                    "  ", " "
                )
            )
        lines += [f"Report: {self.report}"] if self.report else []
        lines += [] if self.folder else ["Nothing is recorded."]
        return [*lines, f"Tables: {', '.join(name for name, table in self.tables.items() if len(table))}"]

    def _shown(self) -> pd.DataFrame:
        return self.summary.drop(columns=["ranking_holds", "new_score"], errors="ignore").dropna(
            axis=1, how="all"
        )

    def __repr__(self) -> str:
        return "\n".join([self._shown().to_string(float_format="{:.4f}".format), *self._lines()])

    def _repr_html_(self) -> str:
        table = str(self._shown().to_html(float_format="{:.4f}".format))
        return table + "".join(f"<p>{escape(line)}</p>" for line in self._lines())


def _of_pack(card: MonitoredCard) -> Json:
    latest, outcomes, nan = card.trend[-1], card.outcomes, float("nan")
    return {
        "light": worst(card.lights.values()).status,
        "month": latest.month,
        "rows": latest.rows,
        "psi": latest.psi,
        "mean_pd": latest.mean_pd,
        "observed_over_expected": outcomes.backtests.portfolio.observed_over_expected if outcomes else nan,
        "brier": outcomes.brier if outcomes else nan,
        "log_loss": outcomes.log_loss if outcomes else nan,
        "auc": outcomes.ranking.auc if outcomes else nan,
    }
