"""Reading a config file, with a message that names the key for each mistake."""

import copy
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any, Protocol, TypeVar, get_args

import numpy as np
from pydantic import BaseModel, ValidationError

from scorecal.config.data import DataSettings
from scorecal.config.model import CardSettings, Config
from scorecal.config.tables import master_scale, read_pairs
from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.outcomes import as_list
from scorecal.core.resources import TEMPLATES
from scorecal.core.scales import MasterScale
from scorecal.core.wording import flatten
from scorecal.io.source import ReadOptions

Model = TypeVar("Model", bound=BaseModel)


class Tabular(Protocol):
    """A pandas, Polars or Spark frame, an Arrow table or a DuckDB relation."""

    @property
    def columns(self) -> Any: ...


ConfigLike = str | Path | Mapping[str, Any]
DataLike = str | Path | Sequence[str | Path] | Tabular

_PATHS = ("path", "folder", "policy", "grades", "history", "template", "logo")


@dataclass(frozen=True)
class ConfigFile:
    """A config as written. Its paths are relative to `folder`."""

    name: str
    folder: Path
    content: bytes | None
    table: dict[str, Any]

    @classmethod
    def read(cls, config: ConfigLike) -> "ConfigFile":
        if isinstance(config, Mapping):
            return cls.of(config, "the config")
        path = Path(config)
        content, table = _read_toml(path)
        return cls(path.name, path.parent, content, _plain(table, path.name))

    @classmethod
    def of(cls, table: Mapping[str, Any], name: str) -> "ConfigFile":
        return cls(name, Path(), None, _plain(table, name))

    def with_settings(self, settings: Mapping[str, object]) -> "ConfigFile":
        """The config with other values for some dotted keys. None removes a setting."""
        table = copy.deepcopy(self.table)
        for key, value in settings.items():
            try:
                [path] = flatten(tomllib.loads(f"{key} = 0"), separator="\0")
            except ValueError:
                raise ScorecalError(
                    f'"{key}" is not a key. Write it as in the config, such as target.window_months.'
                ) from None
            *sections, name = path.split("\0")
            holder = table
            for section in sections:
                if section == "policy" and isinstance(holder.get(section), str):
                    holder[section] = _read_toml(self.folder / holder[section])[1]
                if not isinstance(holder := holder.setdefault(section, {}), dict):
                    raise ScorecalError(f'{self.name}: {section} is one value, so "{key}" cannot be set.')
            if value is None:
                holder.pop(name, None)
            else:
                holder[name] = _plain(value, self.name, name)
        return replace(self, table=table)

    def out(self, given: str | Path | None) -> Path:
        """Where runs and approvals live."""
        output = self.table.get("output")
        folder = output.get("folder", "reports") if isinstance(output, dict) else "reports"
        return Path(given) if given is not None else self.folder / str(folder)

    @property
    def card_names(self) -> list[str]:
        return list(self.table.get("cards", {}))

    def read_options(self) -> ReadOptions:
        """How to read a file. Scoring needs no more of [data], so the rest may be incomplete."""
        given = {
            key: value
            for key, value in self.table.get("data", {}).items()
            if key in ReadOptions.__dataclass_fields__
        }
        return checked({"default": "unused"} | given, self.name, DataSettings).read_options

    def data_paths(self, settings: DataSettings) -> list[Path]:
        if not settings.path:
            raise ScorecalError(
                f'{self.name}: name the data with  path = "loans.csv"  under [data], or with --data.'
            )
        return [self.folder / Path(path).expanduser() for path in as_list(settings.path)]

    def resolve(self, as_of: str | date | None = None) -> Config:
        table = copy.deepcopy(self.table)
        for section in ("data", "scale", "cards"):
            if not isinstance(table.setdefault(section, {}), dict):
                raise ScorecalError(f"{self.name}: {section} must be a section, written [{section}].")
        if as_of is not None:
            table["data"]["as_of"] = day_of(as_of, "as-of")
        grades = table["scale"].get("grades")
        if grades is None or isinstance(grades, str | MasterScale):
            scale = master_scale(self.folder / grades if isinstance(grades, str) else grades)
            table["scale"]["grades"] = dict(zip(scale.names, scale.upper, strict=True))
            table["scale"].setdefault("pds", scale.pds)
        for holder in (table, *table["cards"].values()):
            target = holder.get("target") if isinstance(holder, dict) else None
            if isinstance(target, dict) and isinstance(target.get("history"), str | Path):
                pairs = read_pairs(self.folder / target["history"], "year", "default_rate")
                if len(dict(pairs)) < len(pairs):
                    raise ScorecalError(f"{target['history']}: a year stands twice. Give each year one row.")
                target["history"] = dict(pairs)
        for card in table["cards"].values():
            if isinstance(card, dict) and isinstance(card.get("development"), dict):
                card["development"]["folder"] = self.folder
        joins = table["data"].get("join")
        for join in joins if isinstance(joins, list) else [joins]:
            if isinstance(join, dict):
                join["folder"] = self.folder
        policy = table.get("policy", {})
        policy = _read_toml(self.folder / policy)[1] if isinstance(policy, str | Path) else policy
        table["policy"] = (
            _read_toml(TEMPLATES / "policy.toml")[1] | policy if isinstance(policy, dict) else policy
        )
        return checked(table, self.name, Config)


def _plain(value: Any, name: str, key: str = "") -> Any:
    """Settings with paths as text and NumPy's numbers as Python's. A path must not hold a control character."""
    if isinstance(value, Mapping):
        return {_plain(inner, name): _plain(each, name, str(inner)) for inner, each in value.items()}
    if isinstance(value, list | tuple):
        # One text for grades is a file, but a list of them holds labels.
        return [_plain(each, name, "" if key == "grades" else key) for each in value]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if key in _PATHS and isinstance(value, str) and any(sign < " " for sign in value):
        raise ScorecalError(
            f"{name}: {key} holds a control character, since a backslash in double quotes starts one. "
            "Write a Windows path with forward slashes or, in TOML, in single quotes:  'C:\\risk\\loans.csv'."
        )
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def checked(table: Mapping[str, Any], name: str, model: type[Model]) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, so unknown keys are reported first.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise ScorecalError(f"{name}{_explained(problem)}") from None


def day_of(value: str | date, name: str) -> date:
    try:
        return value.date() if isinstance(value, datetime) else date.fromisoformat(str(value))
    except ValueError:
        raise ScorecalError(f'The {name} date "{value}" is not a date. Write it as 2026-12-31.') from None


def _read_toml(path: Path) -> tuple[bytes, dict[str, Any]]:
    try:
        content = path.read_bytes()
        return content, tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise ScorecalError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ScorecalError(f"{path} is not a TOML file in UTF-8. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ScorecalError(
            f"{path} is not valid TOML: {error}. Text needs quotes, and a Windows path single quotes."
        ) from error


def _explained(problem: Any) -> str:
    path = [str(part) for part in problem["loc"]]
    section = f", [{'.'.join(path[:-1])}]" if len(path) > 1 else ""
    if problem["type"] == "extra_forbidden":
        keys, key = _keys_at(path[:-1]), path[-1]
        homes = {
            "[data]": DataSettings.model_fields,
            "a card, such as [cards.app]": CardSettings.model_fields,
        }
        home = next((name for name, known in homes.items() if key in known), None)
        return f'{section}: "{key}" is not a setting here.' + (
            f" It belongs under {home}." if home else suggestion(key, keys)
        )
    if problem["type"] == "missing":
        return f"{section}: {path[-1]} is missing."
    if problem["type"] == "value_error":
        return (f", [{'.'.join(path)}]" if path else "") + f": {problem['ctx']['error']}"
    if path == ["cards"]:
        return ': a config needs from 1 to 50 cards, each such as\n  [cards.app]\n  score = "app_points"'
    message = problem["msg"].replace("Input should", "it should")
    if problem["type"].startswith("model_") or problem["type"] == "dict_type":
        message = "it should be a table of settings, such as { key = value }"
    if problem["type"].startswith("less_than") and problem["ctx"].get("lt") == 1:
        message += " (write 3.5% as 0.035)"
    return f"{section}: {path[-1]} is {problem['input']!r}, but {message}."


def _keys_at(path: list[str]) -> list[str]:
    """The keys that the section at `path` allows."""
    model: Any = Config
    parts = (part for part in path if not part.isdigit() or path[0] == "cards")
    for part in parts:
        if part == "cards" and model is Config:
            next(parts)
        field = model.model_fields.get(part) or model.model_fields[part.upper()]
        kinds = (field.annotation, *get_args(field.annotation))
        model = next(
            kind
            for kind in kinds
            if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel)
        )
    return [field.alias or key for key, field in model.model_fields.items() if not field.exclude]
