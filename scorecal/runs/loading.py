"""What `run`, `replay`, `validate` and `verify` start from: the data, read and checked, and the report's look."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from scorecal.config.file import ConfigFile, DataLike
from scorecal.config.model import Config
from scorecal.data.assumptions import Confirmation, check_assumptions
from scorecal.data.development import read_development
from scorecal.data.portfolio import Portfolio, ScoreColumn
from scorecal.data.reading import read_portfolio
from scorecal.data.strata import month_of
from scorecal.io.atomic import atomic, make_folder
from scorecal.report.theme import Look, load_look
from scorecal.store.destinations import as_inputs, check_destination


@dataclass(frozen=True, eq=False)
class Loaded:
    portfolio: Portfolio
    confirmed: list[Confirmation]
    look: Look


def load_inputs(
    written: ConfigFile,
    config: Config,
    data: DataLike | None,
    workbook: Path | None,
    progress: Callable[[float], None] | None = None,
    *,
    needs_outcomes: bool = True,
) -> Loaded:
    """Read `data`, or else the config's own. Stop if they fail a check, or if the `workbook` would replace them."""
    template = config.output.template
    look = load_look(config.output.language, written.folder / template if template else None)
    portfolio = read(written.data_paths(config.data) if data is None else data, config, progress)
    if workbook:
        check_destination(workbook, as_inputs(portfolio.all_paths))
    is_checked = needs_outcomes or portfolio.everything.strata.used.any()
    return Loaded(portfolio, check_assumptions(portfolio, config) if is_checked else [], look)


def read(
    data: DataLike,
    config: Config,
    progress: Callable[[float], None] | None = None,
    moved: Mapping[str, list[Path]] | None = None,
) -> Portfolio:
    """The portfolio of a config's cards, with their development samples.

    `moved` has, by card, where its development files are now.
    """
    use = tuple(config.portfolio.use)
    columns = {
        name: ScoreColumn(
            card.score,
            card.score_type,
            card.where,
            card.by,
            card.replaces,
            use if name in use else (),
            month_of(card.since - timedelta(days=1)) + 1 if card.since else None,
            tuple(card.inputs),
        )
        for name, card in config.cards.items()
    }
    samples = {
        name: read_development(name, columns[name], config, (moved or {}).get(name, card.development.paths))
        for name, card in config.cards.items()
        if card.development.path
    }
    return replace(read_portfolio(data, config.data, columns, progress), development=samples)


def write_beside(path: Path, write: Callable[[Path], None]) -> None:
    """Write a workbook that is no part of the record, whole or not at all."""
    make_folder(path.parent)
    with atomic(path) as scratch:
        write(scratch)
