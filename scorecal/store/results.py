"""The stored form of a run's results: the parts that later runs and commands read. The rest is for people."""

from math import nan

from pydantic import ConfigDict, Field, JsonValue

from scorecal.results.level import Margin
from scorecal.results.reference import ApprovalNote, ApprovedRecord, Mix, Reference
from scorecal.store.schema import FileKind, Json, Schema


class _Mix(Schema):
    edges: list[float]
    groups: list[str]
    shares: list[float]
    size: float


class _Reference(Schema):
    seen: dict[str, list[float]]
    fingerprint: str
    basis: str
    target: float
    shared_with: list[str]
    history: dict[str, list[float]]
    level_variance: float
    centre: float
    slope_variance: float
    information: float
    auc: float | None
    auc_se: float | None
    implied_gini: float | None
    mix: _Mix
    grade_shares: dict[str, float]
    year_pds: dict[str, float] = Field(default_factory=dict)
    redevelop: bool = False
    shape_until: str | None
    ranking_defaults: float
    accounts: str | None = None

    def opened(self) -> Reference:
        return Reference(
            seen=self.seen,
            fingerprint=self.fingerprint,
            basis=self.basis,
            target=self.target,
            shared_with=self.shared_with,
            history=self.history,
            level_variance=self.level_variance,
            centre=self.centre,
            slope_variance=self.slope_variance,
            information=self.information,
            auc=_figure(self.auc),
            auc_se=_figure(self.auc_se),
            implied_gini=_figure(self.implied_gini),
            mix=Mix(self.mix.edges, self.mix.groups, self.mix.shares, self.mix.size),
            grade_shares=self.grade_shares,
            year_pds=self.year_pds,
            redevelop=self.redevelop,
            shape_until=self.shape_until,
            ranking_defaults=self.ranking_defaults,
            accounts=self.accounts,
        )


def _figure(stored: float | None) -> float:
    return nan if stored is None else stored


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


class StoredMargin(Schema):
    name: str
    size: float
    reason: str | None = None
    basis: str | None = None
    confidence: float | None = None

    def opened(self) -> Margin:
        return Margin(self.name, self.size, self.reason, self.basis, self.confidence)


class _ApprovalNote(Schema):
    number: int
    by: str
    effective: str
    run: str


class _ApprovedRecord(Schema):
    definition: StoredDefinition
    reference: _Reference
    sha256: str
    margins: list[StoredMargin]
    approval: _ApprovalNote | None

    def opened(self) -> ApprovedRecord:
        note = ApprovalNote(a.number, a.by, a.effective, a.run) if (a := self.approval) else None
        margins = [margin.opened() for margin in self.margins]
        return ApprovedRecord(
            self.definition.model_dump(), self.reference.opened(), self.sha256, margins, note
        )


class _Level(Schema):
    margins: list[StoredMargin]


class _Scored(Schema):
    score: float | str | None
    final: float


class _Curve(Schema):
    points: list[_Scored]


class StoredCard(Schema):
    calibration: str
    decision: str
    definition: StoredDefinition
    reference: _Reference
    level: _Level
    approved: _ApprovedRecord | None
    curve: _Curve
    mapping: list[_Scored]

    def as_record(self, sha256: str, approval: ApprovalNote | None) -> ApprovedRecord:
        margins = [margin.opened() for margin in self.level.margins]
        return ApprovedRecord(
            self.definition.model_dump(), self.reference.opened(), sha256, margins, approval
        )


class _File(Schema):
    name: str
    sha256: str


class _Data(Schema):
    files: list[_File]
    rows: int
    defaults: int


class _ConfigFile(Schema):
    name: str


class _Run(Schema):
    config_file: _ConfigFile | None
    methods: int
    versions: dict[str, str]


class StoredResults(Schema):
    """`config` is as its release resolved it, so it need not be a config of this release."""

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
        for reference in (one["reference"] for one in (card, card["approved"]) if one):
            seen = sum(sums[1] for sums in reference["seen"].values())
            reference["shape_until"] = max(reference["seen"], default=None)
            reference["ranking_defaults"] = min(reference["information"], seen or reference["information"])
    return stored


RESULTS = FileKind("a run's results", StoredResults, (_with_methods, _with_shape_evidence))
