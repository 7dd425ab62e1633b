"""The monthly pack: what is in force against the latest data. It proposes nothing and records nothing."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from scorecal.config.data import LatestData
from scorecal.config.file import ConfigFile, ConfigLike, DataLike, checked
from scorecal.config.model import CardSettings, Config, ScaleSettings, Target, changed
from scorecal.config.section import REPORT
from scorecal.config.use import PortfolioSettings
from scorecal.core.errors import ScorecalError
from scorecal.data.reading import heads
from scorecal.io.atomic import json_bytes
from scorecal.monitoring.pack import monitored
from scorecal.monitoring.population import Periods, rows_in_no_month
from scorecal.report.report import write_pack
from scorecal.results.monitoring import Monitoring
from scorecal.results.plain import plain
from scorecal.results.reference import Approved
from scorecal.review.figures import describe
from scorecal.runs.deploy import deployment_of
from scorecal.runs.loading import load_inputs, write_beside
from scorecal.runs.result import Run
from scorecal.runs.run import facts_of
from scorecal.runs.selection import selected
from scorecal.runs.validate import settings_for
from scorecal.store.destinations import inputs_of, workbook_path
from scorecal.store.folder import now
from scorecal.store.in_force import on_approved_scales
from scorecal.store.results import StoredDefinition


def monitor(
    config: ConfigLike,
    *,
    data: DataLike | None = None,
    out: str | Path | None = None,
    as_of: str | date | None = None,
    to: str | Path | None = "monitoring.xlsx",
    progress: Callable[[float], None] | None = None,
) -> Run[Monitoring]:
    """Test what is in force on the latest month and on any outcomes, and write the monthly pack.

    It needs no outcomes, nor their column. Nothing is proposed, and the record stays as it is.

    Args:
        config: A TOML file, or the same content as a dict.
        data: In place of the config's path, as in `run`.
        out: The folder of runs and approvals, in place of the config's.
        as_of: Look at the data as they stood on this day. Without it, the latest month of the data is monitored,
            and the config's as_of says only how far the outcomes reach.
        to: The workbook to write, or None for none.
        progress: Called with the share of the data read, from 0 to 1.

    Returns:
        The `report`, a `summary` by card, and `tables` such as "lights", "trend" and "inputs".

    Raises:
        ScorecalError: Nothing is in force, or the config or the data need mending. Nothing is written.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.monitor("demo/scorecal.toml").summary.loc["app", "month"]
        '2026-12'
    """
    written = ConfigFile.read(config)
    today, selection = written.resolve(as_of), selected(written, out, None)
    path = None if to is None else workbook_path(to, inputs_of(written, written.out(out)))
    approved, data = selection.cards, written.data_paths(today.data) if data is None else data
    cards = {name: _as_approved(name, card, today) for name, card in approved.items()}
    settings, absent = today.data.for_columns(heads(data, today.data, next(iter(cards.values())).score))
    if today.data.date in absent and settings.has_outcomes:
        raise ScorecalError(
            f'The data have outcomes but no column "{today.data.date}", so young loans would count as good.'
        )
    if as_of is None and not settings.arrears:
        settings = LatestData.model_construct(**dict(settings))
    portfolio = PortfolioSettings(use=list(deployment_of(selection).use))
    tested = today.model_copy(
        update={"data": settings, "cards": cards, "portfolio": portfolio, "target": None}
    )
    loaded = load_inputs(written, tested, data, path, progress, needs_outcomes=False)
    configs = {name: tested.model_copy(update={"scale": _scale(card)}) for name, card in approved.items()}
    book = Periods.of(loaded.portfolio.everything)
    results = Monitoring(
        as_of=settings.as_of.isoformat() if settings.as_of and settings.has_outcomes else None,
        month=book.month,
        unplaced=0 if as_of else rows_in_no_month(loaded.portfolio.everything, book.month),
        data=describe.data(loaded.portfolio),
        cards={
            name: replace(card, changes=_changes(name, approved[name], today))
            for name, card in monitored(loaded.portfolio, book, configs, approved).items()
        },
        absent=absent,
        unapproved=[name for name in today.cards if name not in approved],
        run=facts_of("", now(), tested, None, {name: card.record.sha256 for name, card in approved.items()}),
        config=tested,
        confirmed=loaded.confirmed,
    )
    if path:
        write_beside(path, partial(write_pack, results, loaded.look))
    calibrations = {name: on_approved_scales(card) for name, card in approved.items()}
    return Run(None, path, calibrations, results, json_bytes(plain(results)))


def _as_approved(name: str, approved: Approved, today: Config) -> CardSettings:
    """The card's score and rows are those of the approval. What only the report needs is today's."""
    known, card = approved.record.definition, today.cards[name]
    settings = settings_for(str(known["score"]), approved.calibration) | {"where": known["where"]}
    settings |= {
        "since": known.get("since") if today.data.date else None,
        "label": card.label,
        "inputs": card.inputs,
    }
    settings["target"] = Target(window_months=today.target_of(name).window_months)
    if (card.score, card.grades) == (known["score"], known.get("grades", [])):
        settings |= {"cut_offs": card.cut_offs, "initial_auc": card.initial_auc}
    return checked(settings, f'The approved card "{name}"', CardSettings)


def _scale(approved: Approved) -> ScaleSettings:
    return ScaleSettings(grades=StoredDefinition.model_validate(approved.record.definition).master_scale)


def _changes(name: str, approved: Approved, today: Config) -> list[str]:
    return [
        key
        for key, effect in changed(approved.record.definition, today.definition(name)).items()
        if effect is not REPORT
    ]
