"""Kinds of stored file. Each has a schema, checked on reading and writing, and migrations from its older formats."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from scorecal.core.errors import ScorecalError
from scorecal.io.atomic import json_bytes

Json = dict[str, Any]


class LaterFormatError(ScorecalError):
    """The file is not damaged: a later release wrote it."""


class Schema(BaseModel):
    """What a file must hold. Its field names, and those of the dataclasses in it, are the format.

    A change needs a migration and a fixture.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


Stored = TypeVar("Stored", bound=Schema)


@dataclass(frozen=True)
class FileKind(Generic[Stored]):
    """A kind of stored file, with its schema and migrations.

    `what` names it in a message. The first migration takes format 1 to format 2, and so on.
    """

    what: str
    schema: type[Stored]
    migrations: tuple[Callable[[Json], Json], ...] = ()

    @property
    def format(self) -> int:
        return len(self.migrations) + 1

    def read(self, path: Path) -> Stored:
        try:
            return self.parse(path.read_bytes(), path)
        except OSError as error:
            raise ScorecalError(
                f"{path} cannot be read: {error.strerror}. It should be {self.what}."
            ) from error

    def parse(self, content: bytes, place: Path | str) -> Stored:
        try:
            stored = json.loads(content)
        except ValueError as error:
            raise ScorecalError(f"{place} is not {self.what}: it is not valid JSON ({error}).") from error
        version = stored.get("format") if isinstance(stored, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ScorecalError(f"{place} is not {self.what}: it has no format number.")
        if version > self.format:
            raise LaterFormatError(
                f"{place} has format {version}, but this scorecal reads up to format {self.format}. Upgrade it."
            )
        try:
            for migrate in self.migrations[version - 1 :]:
                stored = migrate(stored)
            return self.schema.model_validate(stored)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            problem = (
                f"{key} is missing" if first["type"] == "missing" else f"{key}: {first['msg']}".lstrip(": ")
            )
        except (KeyError, TypeError, ValueError) as error:
            problem = f"parts of it are missing ({error})"
        raise ScorecalError(f"{place} is not whole, as {self.what}: {problem}. Restore it from a copy.")

    def stamped(self, content: Mapping[str, Any]) -> Json:
        """The content with its format number. What the schema could not read back is never written."""
        self.schema.model_validate(content)
        return {"format": self.format, **content}

    def to_bytes(self, content: Mapping[str, Any]) -> bytes:
        return json_bytes(self.stamped(content))
