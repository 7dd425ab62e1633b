"""A card's development sample, read from a file of its own."""

from pathlib import Path

from scorecal.config.data import DataSettings
from scorecal.config.model import Config, DevelopmentSettings
from scorecal.core.errors import ScorecalError
from scorecal.core.labels import label_key
from scorecal.core.outcomes import as_list
from scorecal.data.portfolio import Portfolio, ScoreColumn
from scorecal.data.reduction import Reduction
from scorecal.io.source import open_source

_READING = ("encoding", "separator", "decimal", "day_first", "date_format", "snapshot", "exact_scores")
_LABELS = ("default_value", "good_value", "unknown_value")


def read_development(name: str, column: ScoreColumn, config: Config, paths: list[Path]) -> Portfolio:
    """Every row counts as mature. Of the columns that [data] and the card name, those that the file has apply."""
    given, data = config.cards[name].development, config.data
    try:
        options = data.model_dump(include=set(_READING)) | {"sheet": given.sheet}
        source = open_source(paths, DataSettings.model_validate(options | {"default": "unused"}).read_options)
        score = given.score or column.name
        header = set(map(label_key, next(source.readers([score])).header))
        where = {key: labels for key, labels in column.where.items() if label_key(key) in header}
        by = column.by if column.by and label_key(column.by) in header else None
        column = ScoreColumn(score, column.type, where, by)
        kept = {key: one for key, one in data.model_dump()["where"].items() if label_key(key) in header}
        settings = DataSettings.model_validate(options | _outcome(given, data, header) | {"where": kept})
        reduction = Reduction(settings, {name: column}, source.name)
        fields = reduction.fields([name])
        for chunk in source.chunks(fields):
            reduction.add(chunk, [name])
        return reduction.finish(lambda rows: source.name, source.files, source.fingerprints(fields))
    except ScorecalError as error:
        raise ScorecalError(
            f"{error}\nThis is the development file of [cards.{name}]. Where it differs from the run's data, give "
            'its score, default or default_value there:  development = { path = "...", default = "bad" }.'
        ) from error


def _outcome(given: DevelopmentSettings, data: DataSettings, header: set[str]) -> dict[str, object]:
    def shared(*keys: str) -> dict[str, object]:
        names = {key: getattr(data, key) for key in keys}
        return {
            key: name
            for key, name in names.items()
            if name and all(label_key(part) in header for part in as_list(name))
        }

    own = given.default or any(getattr(given, key) for key in _LABELS)
    settings = shared("weight", "count", "id") | (given if own else data).model_dump(include=set(_LABELS))
    settings |= {} if own else {"default_at": data.default_at}
    settings |= {"default": given.default or data.default} | given.model_dump(
        include={"count"}, exclude_none=True
    )
    # A status tells of a loan's whole life, so its dates apply here too, if the file has them.
    if (
        not given.default
        and len(dates := shared("date", "default_date", "closed_date")) == 2
        and "date" in dates
    ):
        settings |= dates | {"horizon_months": data.horizon_months, "all_mature": True}
    elif not settings["default"]:
        raise ScorecalError("No column is named as the outcome.")
    return settings
