"""The folder of a calibration that no run proposed: an adoption, or a run's shape at another level."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from scorecal.core.calibration import Calibration
from scorecal.io.atomic import file_stems
from scorecal.results.level import Margin
from scorecal.results.reference import MeanPds
from scorecal.store.calibrations import to_bytes
from scorecal.store.folder import SealedFolder, digest, new_name, now, write_sealed
from scorecal.store.results import StoredDefinition
from scorecal.store.schema import FileKind, Schema

DECISION_FILE = "decision.json"


class DecidedCard(Schema):
    """One card of an adoption or an override.

    `seen_until` is the last month that an adoption has seen. `grade_shares` and `means` are those after an override.
    """

    calibration: str
    definition: StoredDefinition
    margins: list[Margin]
    seen_until: str | None = None
    grade_shares: dict[str, float] | None = None
    means: MeanPds | None = None


class StoredDecision(Schema):
    """The manifest of an adoption or an override.

    `config` lists the places where the config of an adoption may be found. `files` are hashes by name.
    """

    created: str
    config: list[str]
    cards: dict[str, DecidedCard]
    files: dict[str, str]


DECISION = FileKind("the record of an adoption or override", StoredDecision)


@dataclass(frozen=True)
class DecisionFolder(SealedFolder):
    manifest_file: ClassVar = DECISION_FILE

    @cached_property
    def manifest(self) -> StoredDecision:
        return DECISION.read(self.path / DECISION_FILE)

    @property
    def hashes(self) -> Mapping[str, str]:
        return self.manifest.files


def write_decision(
    out: Path,
    kind: Literal["adoption", "override"],
    card: str,
    calibration: Calibration,
    facts: Mapping[str, Any],
    sources: Mapping[str, bytes],
    config: list[str],
) -> DecisionFolder:
    """It counts for nothing until a line of the log names it. `sources` are kept beside it as evidence."""
    created, file = now(), f"calibrations/{file_stems([card])[0]}.json"
    files = {**sources, file: to_bytes(calibration)}
    manifest = {
        "created": created.isoformat(timespec="microseconds"),
        "config": config,
        "cards": {card: {"calibration": file, **facts}},
        "files": {name: digest(content) for name, content in files.items()},
    }
    with write_sealed(folder := out / new_name(created, kind), files) as scratch:
        (scratch / DECISION_FILE).write_bytes(DECISION.to_bytes(manifest))
    return DecisionFolder(folder.resolve())
