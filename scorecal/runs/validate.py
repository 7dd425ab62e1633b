"""The validation workbook of calibrations that the analyst already holds."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar, Unpack

from scorecal.alignment import Alignment
from scorecal.config.data import DataKeywords, LatestData
from scorecal.config.file import ConfigFile, DataLike
from scorecal.config.model import MOST_CARDS, Config
from scorecal.config.tables import Grades
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.labels import label_key
from scorecal.core.scales import PointsScale
from scorecal.data.portfolio import Portfolio
from scorecal.data.reading import heads
from scorecal.io.atomic import json_bytes
from scorecal.report.report import write_validation
from scorecal.results.history import Past
from scorecal.results.plain import plain
from scorecal.results.run import Results
from scorecal.review.analysis import analyse_validation
from scorecal.runs.align import common_scales
from scorecal.runs.loading import load_inputs, read, write_beside
from scorecal.runs.result import Run
from scorecal.runs.run import facts_of
from scorecal.store.calibrations import to_bytes
from scorecal.store.destinations import as_inputs, check_destination, workbook_path
from scorecal.store.folder import digest, now

_Value = TypeVar("_Value", str, float)


def validate(
    cards: Mapping[str, Calibration],
    data: DataLike,
    *,
    score: str | Mapping[str, str] | None = None,
    reference: DataLike | None = None,
    initial_auc: float | Mapping[str, float] | None = None,
    to: str | Path | None = "validation.xlsx",
    points: PointsScale | None = None,
    grades: Grades | None = None,
    policy: Mapping[str, float | str] | str | Path | None = None,
    language: str = "en",
    template: str | Path | None = None,
    **settings: Unpack[DataKeywords],
) -> Run[Results]:
    """Test calibrations as they are on the given rows, and write the validation workbook.

    It needs no config, and refits and records nothing. The reading, checks and tests are those of a run.

    Args:
        cards: Calibrations, by name.
        data: A path, a pattern, a list of paths, a pandas, Polars or Spark frame, or a DuckDB relation.
        score: The column of scores, or one for each card. By default it is the card's name.
        reference: Earlier rows, such as the development sample, with the same columns. They give the reference for
            the score mix and, if they have outcomes, for the ranking.
        initial_auc: The AUC at development, or one for each card. It takes the place of that of `reference`.
        to: The workbook to write, or None for none. One that is there is replaced.
        points: The common points scale. By default it is the cards' own, or else 600 at 50:1 with a PDO of 20.
        grades: The master scale, as `master_scale` takes it. By default it is the cards' own, or the shipped one.
        policy: Thresholds in place of the shipped ones, by name or as a TOML file.
        language: "en" or "zh".
        template: A bank's look and wording, as under `[output]`.
        **settings: Any setting of a config's `[data]` section, such as `default`, `weight` or `date`. With
            `sample`, only the rows that it marks as the test sample are tested.

    Returns:
        The `report`, a `summary` by card, and the `tables` of the workbook, as from `run`.

    Raises:
        ScorecalError: The cards, the settings or the data need mending. Nothing is written.

    Examples:
        >>> import pandas as pd
        >>> import scorecal as sc
        >>> loans = pd.DataFrame({"points": [520, 560, 600], "loans": [400, 900, 700], "bad": [95, 70, 12]})
        >>> promised = sc.PointsScale(600, 50, 20).calibration()
        >>> found = sc.validate({"old": promised}, loans, score="points", default="bad", count="loans")
        >>> found.report.name, found.summary.loc["old", "decision"]
        ('validation.xlsx', 'keep')
    """
    _check(cards, settings)
    path, (common, scale) = None if to is None else workbook_path(to), common_scales(cards, points, grades)
    Alignment(dict(cards), common, scale)  # It refuses a card whose PDs are those of another master scale.
    columns, aucs = _by_card(score, cards, "score"), _by_card(initial_auc, cards, "initial_auc")
    given = {
        "data": settings,
        "cards": {
            name: settings_for(columns.get(name, name), card) | {"initial_auc": aucs.get(name)}
            for name, card in cards.items()
        },
        "scale": {
            "grades": dict(zip(scale.names, scale.upper, strict=True)),
            "points": {"anchor": common.anchor, "good_bad_odds": common.good_bad_odds, "pdo": common.pdo},
        },
        "policy": policy or {},
        "output": {"language": language, "template": template},
    }
    written = ConfigFile.of(given, "validate")
    config = written.resolve()
    earlier = None if reference is None else _read_reference(reference, config, path)
    inputs = load_inputs(written, config, data, path)
    analysis = analyse_validation(inputs.portfolio, config, cards, earlier)
    hashes = {name: digest(to_bytes(calibration)) for name, calibration in cards.items()}
    results = Results(
        **vars(analysis.findings),
        run=facts_of("", now(), config, None, hashes),
        config=config,
        history=Past([], [], [], [], {}, {}),
        confirmed=inputs.confirmed,
    )
    if path:
        write_beside(path, partial(write_validation, results, analysis.calibrations, inputs.look))
    return Run(None, path, analysis.calibrations, results, json_bytes(plain(results)))


def _by_card(
    given: _Value | Mapping[str, _Value] | None, cards: Mapping[str, Calibration], what: str
) -> Mapping[str, _Value]:
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(cards, given)
    if unknown := [name for name in given if name not in cards]:
        raise ScorecalError(
            f'{what} names "{unknown[0]}", which is not one of the cards.{suggestion(str(unknown[0]), cards)}'
        )
    return given


def _read_reference(reference: DataLike, config: Config, workbook: Path | None) -> Portfolio:
    """The reference needs only the scores. No as-of date cuts it, and `where` applies as far as it has the columns."""
    column = next(iter(config.cards.values())).score
    unjoined = config.data.model_copy(update={"join": []})
    present = heads(reference, unjoined, column)
    where = {name: labels for name, labels in unjoined.where.items() if label_key(name) in present}
    settings = LatestData.model_construct(
        **dict(unjoined.model_copy(update={"where": where}).for_columns(present)[0])
    )
    portfolio = read(reference, config.model_copy(update={"data": settings}))
    if workbook:
        check_destination(workbook, as_inputs(portfolio.all_paths))
    return portfolio


def _check(cards: object, settings: Mapping[str, object]) -> None:
    if not (
        isinstance(cards, Mapping)
        and 0 < len(cards) <= MOST_CARDS
        and all(isinstance(name, str) and isinstance(card, Calibration) for name, card in cards.items())
    ):
        raise ScorecalError(
            f"Give from 1 to {MOST_CARDS} calibrations by name:  "
            'validate({"app": cal}, loans, score="points", default="bad").'
        )
    known = list(DataKeywords.__annotations__)
    if unknown := [key for key in settings if key not in known]:
        raise ScorecalError(f'validate has no setting "{unknown[0]}".{suggestion(unknown[0], known)}')


def settings_for(column: str, calibration: Calibration) -> dict[str, object]:
    """The settings under which a run reads the column as this calibration does."""
    score = calibration.score
    kind = {"grades": score.grades} if score.grades else {"kind": score.kind, "higher_is": score.higher_is}
    by = calibration.segments.by if calibration.segments else None
    return {"score": column, "special": score.special, "by": by, **kind}
