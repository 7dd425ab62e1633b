"""All that a run found."""

from collections.abc import Mapping
from dataclasses import dataclass

from scorecal.config.model import Config
from scorecal.core.arrays import Floats, Integers
from scorecal.data.assumptions import Confirmation
from scorecal.results.card import CardResult
from scorecal.results.extract import FileHash, JoinedFacts, PanelFacts
from scorecal.results.history import Past
from scorecal.results.lights import Light
from scorecal.results.rates import Period
from scorecal.results.use import Combined


@dataclass(frozen=True)
class DataFacts:
    """What the data held.

    `defaults` are those that the data mark, whenever they came. `yearly` dates are all in January.

    The `unmatched` rows are those that some joined file has no row for.
    """

    name: str
    files: list[FileHash]
    rows: int
    defaults: int
    months: Period
    live_rows: int
    uncovered_rows: int
    segments: list[str]
    obligors_repeat: bool
    panel: PanelFacts | None
    yearly: bool
    joins: list[JoinedFacts]
    unmatched_rows: int
    unmatched_defaults: int
    skipped_notes: int = 0


@dataclass(frozen=True)
class CommonGrade:
    """A grade of the master scale, and the test that it has one default rate on every card."""

    grade: str
    lower_pd: float
    upper_pd: float
    points: float
    p_value: float
    gap: float
    light: Light


@dataclass(frozen=True, eq=False)
class AlignedCard:
    """One card on the master scale.

    The lists and arrays have an entry for each grade. The `tested_` ones are of the PDs and rows under test, and the
    others of the proposal on all mature rows.

    `cut_offs` are exact. `scores` are the nearest that the card can give, and None beyond the scores that it gave.
    `reached` says whether it gave any score of that grade or better.
    """

    pdo: float
    promised_pdo: float | None
    cut_offs: list[float | str | None]
    scores: list[float | str | None]
    reached: list[bool]
    rows: Integers
    shares: Floats
    default_rates: Floats
    tested_rows: Integers
    tested_rates: Floats


@dataclass(frozen=True, eq=False)
class CommonScale:
    """`gap` is the range of the cards' default rates at the same grade, over all grades together."""

    grades: list[CommonGrade]
    cards: Mapping[str, AlignedCard]
    light: Light
    gap: float


@dataclass(frozen=True, eq=False)
class Findings:
    """What follows from the data, the config and the approved calibrations alone."""

    as_of: str | None
    data: DataFacts
    cards: Mapping[str, CardResult]
    alignment: CommonScale
    portfolio: Combined | None
    dropped_cards: list[str]


@dataclass(frozen=True)
class RunFacts:
    """When and with what a run was made.

    `methods` is the revision of the methods, and `calibrations` has each proposal's hash by card.

    A run that is not recorded has no `name`.
    """

    name: str
    created: str
    methods: int
    versions: Mapping[str, str]
    config_file: FileHash | None
    config_sha256: str
    calibrations: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Results(Findings):
    run: RunFacts
    config: Config
    history: Past
    confirmed: list[Confirmation]
