"""Sentences as data, so that Python, the terminal, the JSON and the workbook say the same thing."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from string import Formatter
from typing import Any, TypedDict, cast

from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.resources import TEMPLATES

_GIVEN = "given."


class Phrase(TypedDict):
    """A key of the wording files, such as "fit.firth", and the values for its blanks."""

    key: str
    values: dict[str, Any]


class Sentence(str):
    """Finished text in a result. A later release may word it otherwise, so it is never compared."""


def phrase(key: str, /, **values: Any) -> Phrase:
    """A sentence yet to be put in a language. Values are plain numbers, text or other phrases."""
    return {"key": key, "values": values}


def formatted(value: Any, spec: str) -> str:
    """A value as text. A percentage rounds its halves up, as it does in a spreadsheet's cell."""
    return format(value * (1 + 1e-11) if spec.endswith("%") else value, spec)


class _Blanks(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return formatted(value, format_spec)


@dataclass(frozen=True)
class Wording:
    """The texts of one language by dotted key. Blanks are those of `str.format`."""

    texts: Mapping[str, str]

    def __call__(self, key: str, /, **values: Any) -> str:
        filled = {
            name: self.say(cast(Phrase, value)) if isinstance(value, dict) else value
            for name, value in values.items()
        }
        text = self.texts[key]
        try:
            return _Blanks().vformat(text, (), filled) if "{" in text or "}" in text else text
        except (KeyError, IndexError, ValueError, AttributeError, TypeError) as error:
            blanks = ", ".join(f"{{{name}}}" for name in values) or "none"
            raise ScorecalError(
                f'The wording "{key}" cannot be filled in: {text!r}. Its blanks are: {blanks}.'
            ) from error

    def say(self, said: Phrase) -> str:
        return self(said["key"], **said["values"])

    def for_validation(self) -> "Wording":
        """A text under [given] stands in for the one of its name."""
        own = {key.removeprefix(_GIVEN): text for key, text in self.texts.items() if key.startswith(_GIVEN)}
        return Wording({**self.texts, **own})


def flatten(table: Mapping[str, Any], prefix: str = "", separator: str = ".") -> dict[str, Any]:
    """Nested TOML tables as one table with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            flatten(value, prefix + key + separator, separator)
            if isinstance(value, dict)
            else {prefix + key: value}
        )
    return flat


@cache
def shipped_wording(language: str = "en") -> Wording:
    """Every text in `templates/wording/<language>/`."""
    languages = sorted(folder.name for folder in (TEMPLATES / "wording").iterdir())
    if language not in languages:
        raise ScorecalError(
            f'There is no wording for language "{language}".{suggestion(language, languages)}'
        )
    texts: dict[str, str] = {}
    for path in sorted((TEMPLATES / "wording" / language).glob("*.toml")):
        texts |= flatten(tomllib.loads(path.read_text(encoding="utf-8")))
    return Wording(texts)


def english(said: Phrase, *, given: bool = False) -> Sentence:
    return Sentence((shipped_wording().for_validation() if given else shipped_wording()).say(said))
