"""The stored form of a run's manifest: the hashes that seal the run, and its headline figures."""

from pydantic import Field

from scorecal.results.history import Headline
from scorecal.store.schema import FileKind, Json, Schema


class _Summary(Schema):
    as_of: str | None
    cards: dict[str, Headline]


class Located(Schema):
    """A file that a run read, and the places where it may be found."""

    name: str
    sha256: str
    places: list[str]


class StoredManifest(Schema):
    """A run's manifest.

    `data` lists, for each data file, the places where it may be found, and `config` those of the config.

    A dict has none, and in format 1 they are not known. `files` are hashes by name.
    `development` has each card's development files, and `joined` those of each join.
    """

    created: str
    summary: _Summary
    data: list[list[str]]
    config: list[str] | None
    development: dict[str, list[Located]] = Field(default_factory=dict)
    joined: list[list[Located]] = Field(default_factory=list)
    files: dict[str, str]


def _with_config(stored: Json) -> Json:
    cards = {
        name: card | {"ranking_holds": card["decision"] == "keep", "new_score": False}
        for name, card in dict(stored["summary"]["cards"]).items()
    }
    return stored | {"config": None, "summary": stored["summary"] | {"cards": cards}}


MANIFEST = FileKind("a run's manifest", StoredManifest, (_with_config,))
