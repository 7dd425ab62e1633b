"""The stored form of a run's results: the parts that later runs and commands read. The rest is for people."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from scorecal.config.model import Definition
from scorecal.results.extract import FileHash
from scorecal.results.level import Margin
from scorecal.results.reference import ApprovalNote, ApprovedRecord, MeanPds, Reference
from scorecal.store.schema import FileKind, Json, Schema


class _Points(Schema):
    anchor: float
    good_bad_odds: float
    pdo: float


class StoredDefinition(Schema):
    """The settings that scoring needs. The others are only compared with today's, so any may stand here."""

    model_config = ConfigDict(extra="allow")

    score: str
    where: dict[str, list[str]]
    use: list[str] = Field(default_factory=list)
    points_scale: _Points
    master_scale: dict[str, float]


def _checked(definition: Definition) -> Definition:
    return StoredDefinition.model_validate(definition).model_dump()


def _with_checked_definition(record: ApprovedRecord) -> ApprovedRecord:
    return replace(record, definition=_checked(record.definition))


class _Level(Schema):
    margins: list[Margin]


class _Scored(Schema):
    score: float | str | None
    final: float


class _Curve(Schema):
    points: list[_Scored]


class StoredCard(Schema):
    calibration: str
    decision: str
    means: MeanPds
    definition: StoredDefinition
    reference: Reference
    level: _Level
    approved: Annotated[ApprovedRecord, AfterValidator(_with_checked_definition)] | None
    curve: _Curve
    mapping: list[_Scored]

    def as_record(self, sha256: str, approval: ApprovalNote | None) -> ApprovedRecord:
        return ApprovedRecord(
            self.definition.model_dump(), self.reference, sha256, self.level.margins, approval, self.means
        )


class _Data(Schema):
    files: list[FileHash]
    rows: int
    defaults: int


class _ConfigFile(Schema):
    name: str


class _Run(Schema):
    config_file: _ConfigFile | None
    methods: int
    versions: dict[str, str]


class StoredResults(Schema):
    """The parts of results.json that scorecal reads again.

    `config` is as its release resolved it, so it need not be a config of this release.
    """

    run: _Run
    as_of: str | None
    data: _Data
    cards: dict[str, StoredCard]
    config: dict[str, JsonValue]


def _with_methods(stored: Json) -> Json:
    """Format 1 also let a stopgap's weak ranking become the reference, so the earlier one is put back."""
    for card in stored["cards"].values():
        if card["decision"] == "redevelop":
            before = card["approved"]["reference"]
            card["reference"] |= {"redevelop": True, "auc": before["auc"], "auc_se": before["auc_se"]}
    return stored | {"run": stored["run"] | {"methods": 1}}


def _with_shape_evidence(stored: Json) -> Json:
    """Format 2 counted the shape's new cohorts from the last shift, and kept its defaults only as information."""
    for card in stored["cards"].values():
        card["means"] = {"best": card["mean_pd"], "final": card["final_mean_pd"]}
        for reference in (one["reference"] for one in (card, card["approved"]) if one):
            seen = sum(sums[1] for sums in reference["seen"].values())
            reference["shape_until"] = max(reference["seen"], default=None)
            reference["ranking_defaults"] = min(reference["information"], seen or reference["information"])
    return stored


RESULTS = FileKind("a run's results", StoredResults, (_with_methods, _with_shape_evidence))
