"""The parts of [data] that say which rows there are: the conditions of `where`, and the files of `join`."""

import calendar
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_serializer

from scorecal.config.section import LabelList, Section
from scorecal.core.labels import label_text
from scorecal.core.outcomes import as_list

MOST_JOINS = 10


def whole_month(value: object, *, last: bool) -> Any:
    """A month, such as "2020-03", as its first or its last day. Any other value stays as it is."""
    if not (isinstance(value, str) and re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", value)):
        return value
    year, month = map(int, value.split("-"))
    return date(year, month, calendar.monthrange(year, month)[1] if last else 1)


class Range(Section):
    """Numbers or dates from `low` to `high`, both included. A config writes these as from and to."""

    low: float | date | None
    high: float | date | None

    @property
    def is_dated(self) -> bool:
        return isinstance(self.low, date) or isinstance(self.high, date)

    @model_serializer
    def _as_written(self) -> dict[str, Any]:
        limits = {"from": self.low, "to": self.high}
        return {
            key: limit.isoformat() if isinstance(limit, date) else limit
            for key, limit in limits.items()
            if limit is not None
        }


def _condition(given: Any) -> Any:
    if not isinstance(given, dict):
        if not (labels := [label_text(label) for label in as_list(given)]):
            raise ValueError("Give at least one label to keep.")
        return labels
    try:
        found = Range(
            low=whole_month(given.get("from"), last=False), high=whole_month(given.get("to"), last=True)
        )
        is_in_order = found.low is None or found.high is None or found.low <= found.high  # type: ignore[operator]
    except (ValueError, TypeError):
        is_in_order = False
    if not (is_in_order and given and given.keys() <= {"from", "to"}):
        raise ValueError(
            "A range has from, to or both, as numbers or as dates, and in that order:  { from = 500, to = 5000 }."
        )
    return found


Condition = Annotated[list[str] | Range, BeforeValidator(_condition)]


class Join(Section):
    """A file whose columns are added to the rows with the same key. Its `path` is relative to the config's `folder`."""

    path: Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)]
    on: Annotated[LabelList, Field(min_length=1)]
    sheet: str | int | None = None
    folder: Path = Field(default=Path(), exclude=True)

    @property
    def paths(self) -> list[Path]:
        return [self.folder / Path(path).expanduser() for path in self.path]
