"""The validation workbook of calibrations that the analyst already holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from scorecal.config.data import DataKeywords
from scorecal.config.file import ConfigFile, DataLike
from scorecal.config.model import MOST_CARDS
from scorecal.config.tables import Grades, master_scale
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.scales import PointsScale
from scorecal.io.atomic import atomic, make_folder
from scorecal.report.report import write_validation
from scorecal.results.history import Past
from scorecal.results.run import Results
from scorecal.review.analysis import analyse_validation
from scorecal.runs.loading import load_inputs
from scorecal.runs.run import facts_of
from scorecal.store.calibrations import to_bytes
from scorecal.store.destinations import workbook_path
from scorecal.store.folder import digest, now


def validate(
    cards: Mapping[str, Calibration],
    data: DataLike,
    *,
    to: str | Path = "validation.xlsx",
    points: PointsScale | None = None,
    grades: Grades | None = None,
    policy: Mapping[str, float | str] | str | Path | None = None,
    language: str = "en",
    template: str | Path | None = None,
    **settings: Unpack[DataKeywords],
) -> Path:
    """Test calibrations as they are on the given rows, and write the validation workbook.

    It needs no config, and refits and records nothing. The reading, checks and tests are those of a run.

    Args:
        cards: Calibrations, each under the name of its score's column.
        data: A path, a pattern, a list of paths, a pandas, Polars or Spark frame, or a DuckDB relation.
        to: The workbook to write. One that is there is replaced.
        points: The common points scale. By default it is 600 at 50:1, with 20 to double the odds.
        grades: The master scale, in any form that `master_scale` takes. By default it is the shipped one.
        policy: Thresholds in place of the shipped ones, by name or as a TOML file.
        language: "en" or "zh".
        template: A bank's look and wording, as under `[output]`.
        **settings: Any setting of a config's `[data]` section, such as `default`, `weight` or `date`. With
            `sample`, only the rows that it marks as the test sample are tested.

    Returns:
        The path of the workbook.

    Raises:
        ScorecalError: The cards, the settings or the data need mending. Nothing is written.

    Examples:
        >>> import pandas as pd
        >>> import scorecal as sc
        >>> loans = pd.DataFrame({"points": [520, 560, 600], "loans": [400, 900, 700], "bad": [95, 70, 12]})
        >>> promised = sc.PointsScale(600, 50, 20).calibration()
        >>> sc.validate({"points": promised}, loans, default="bad", count="loans", to="check.xlsx").name
        'check.xlsx'
    """
    path, scale, common = workbook_path(to), master_scale(grades), points or PointsScale()
    _check(cards, settings)
    given = {
        "data": settings,
        "cards": {name: settings_for(name, calibration) for name, calibration in cards.items()},
        "scale": {
            "grades": dict(zip(scale.names, scale.upper, strict=True)),
            "points": {"anchor": common.anchor, "good_bad_odds": common.good_bad_odds, "pdo": common.pdo},
        },
        "policy": policy or {},
        "output": {"language": language, "template": template},
    }
    written = ConfigFile.of(given, "validate")
    config = written.resolve()
    inputs = load_inputs(written, config, data, path)
    analysis = analyse_validation(inputs.portfolio, config, cards)
    hashes = {name: digest(to_bytes(calibration)) for name, calibration in cards.items()}
    results = Results(
        **vars(analysis.findings),
        run=facts_of("", now(), config, None, hashes),
        config=config,
        history=Past([], [], [], [], {}, {}),
        confirmed=inputs.confirmed,
    )
    make_folder(path.parent)
    with atomic(path) as scratch:
        write_validation(results, analysis.calibrations, inputs.look, scratch)
    return path


def _check(cards: object, settings: Mapping[str, object]) -> None:
    if not (
        isinstance(cards, Mapping)
        and 0 < len(cards) <= MOST_CARDS
        and all(isinstance(name, str) and isinstance(card, Calibration) for name, card in cards.items())
    ):
        raise ScorecalError(
            f"Give from 1 to {MOST_CARDS} calibrations, each under the name of its score's column:  "
            'validate({"app_points": cal}, loans, default="bad").'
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
