"""Replaying a config on its own data's history."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import pandas as pd

from scorecal.config.file import ConfigFile, ConfigLike, DataLike, day_of
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.core.wording import english
from scorecal.data.strata import month_of
from scorecal.report.replay import write_replay
from scorecal.results.forecasts import Differences
from scorecal.results.replay import Forward, ReplayResults
from scorecal.review.replay import replayed
from scorecal.runs.loading import load_inputs, write_beside
from scorecal.store.destinations import inputs_of, workbook_path


@dataclass(frozen=True, repr=False)
class Replay:
    """What `replay` returns.

    Attributes:
        calibrations: By card and then by date, such as "2025-03-31", the config's calibration in force after that step.
        report: The workbook, if one was asked for.
    """

    typed: ReplayResults
    calibrations: dict[str, dict[str, Calibration]]
    report: Path | None

    @property
    def steps(self) -> pd.DataFrame:
        """A row for each date and card. The figures of an alternative policy begin with its name."""
        rows = []
        for step in self.typed.steps:
            own, (first, last) = step.forward["config"], step.window or (None, None)
            row = {"as_of": step.as_of, "card": step.card, "decision": step.decision, "mean_pd": step.mean_pd}
            row |= {"window_first": first, "window_last": last} | _counts(own)
            for policy, forward in step.forward.items():
                row |= _scores(forward, "" if forward is own else f"{policy}_")
            rows.append(row | {"reason": str(english(step.why))})
        return pd.DataFrame(rows)

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each card and policy, over all steps, with its log-loss less the config's and a 95% interval."""
        return pd.DataFrame(
            {"card": one.card, "policy": one.policy, "changes": one.changes}
            | _counts(one.forward)
            | _scores(one.forward)
            | {"level_error": one.level_error}
            | _paired(one.differences)
            for one in self.typed.records
        )

    def __repr__(self) -> str:
        return f"Replay\n{self.summary.to_string(index=False)}"

    def _repr_html_(self) -> str:
        return str(self.summary.to_html(index=False))


def _paired(differences: Differences | None) -> dict[str, float | str | None]:
    if differences is None:
        return {}
    found = differences.log_loss
    verdict = "cannot tell" if found.verdict == "tied" else found.verdict
    return {"difference": found.mean, "lower": found.lower, "upper": found.upper, "verdict": verdict}


def _counts(forward: Forward) -> dict[str, float]:
    return {"rows": forward.rows, "defaults": forward.defaults, "observed_rate": forward.observed_rate}


def _scores(forward: Forward, prefix: str = "") -> dict[str, float]:
    return {
        f"{prefix}forward_pd": forward.mean_pd,
        f"{prefix}observed_over_expected": forward.observed_over_expected,
        f"{prefix}brier": forward.brier,
        f"{prefix}log_loss": forward.log_loss,
    }


def replay(
    config: ConfigLike,
    data: DataLike | None = None,
    every_months: int = 3,
    *,
    start: str | date | None = None,
    as_of: str | date | None = None,
    to: str | Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> Replay:
    """Walk through the data's own history, approving each proposal in memory, and score the PDs on later loans.

    Each step sees only what was known at its date. Beside the config's policy stand "never" (the first
    calibration, kept), "refit" (Platt on the latest 12 mature months, at every step) and "current".
    The data are read once, and the record of runs and approvals is neither read nor written.

    Args:
        config: A TOML file, or the same content as a dict. It needs a date column.
        data: In place of the config's path, as in `run`.
        every_months: The months from one step to the next.
        start: A day in the month at whose end the first step is taken. By default it is the first step that has a
            year of mature cohorts and 50 defaults.
        as_of: In place of the config's as_of.
        to: A workbook to write, with the table and a chart.
        progress: Called with the share of the data read, from 0 to 1.

    Returns:
        `steps` and `summary` as frames, the `calibrations` in force after each step, and any `report`.

    Raises:
        ScorecalError: The config or the data need mending, or the history is too short.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> found = sc.replay("demo/scorecal.toml", every_months=12)
        >>> found.steps.query("card == 'app'")["as_of"].tolist()
        ['2024-12-31', '2025-12-31']
    """
    if isinstance(every_months, bool) or not isinstance(every_months, int) or not 1 <= every_months <= 120:
        raise ScorecalError(f"every_months is {every_months!r}, but must be a whole number from 1 to 120.")
    written = ConfigFile.read(config)
    settings = written.resolve(as_of)
    path = None if to is None else workbook_path(to, inputs_of(written, written.out(None)))
    first = None if start is None else month_of(day_of(start, "start"))
    if not settings.data.date:
        raise ScorecalError(f"{written.name}: a replay walks through time, so it needs date under [data].")
    for name in settings.cards:
        settings = settings.with_card(name, inputs=[])
    inputs = load_inputs(written, settings, data, path, progress)
    results, calibrations = replayed(inputs.portfolio, settings, every_months, first)
    if path:
        write_beside(path, partial(write_replay, results, inputs.look))
    return Replay(results, calibrations, path)
