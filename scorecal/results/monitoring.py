"""What a monthly pack found. An undefined figure is NaN."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from scorecal.config.model import Config
from scorecal.data.assumptions import Confirmation
from scorecal.results.checks import Backtests, Discrimination, EarlyRead, Stability
from scorecal.results.lights import Light
from scorecal.results.reference import ApprovalNote, Population
from scorecal.results.run import DataFacts, RunFacts

# Where a reference comes from: the approval, the cohorts that the calibration has seen, or just earlier rows.
Against = Literal["approved", "seen", "earlier"]


@dataclass(frozen=True)
class Month(Population):
    """One month's rows, or all the latest rows if they have no dates."""

    month: str | None
    rows: int
    psi: float
    grades: dict[str, float]


@dataclass(frozen=True)
class Taken:
    """A card's share of the rows of the cards in `use`, whose latest month has the effective `size`."""

    reference: float
    current: float
    size: float


@dataclass(frozen=True)
class InputBin:
    """The numbers from `start` to under `below`, or a `category`, or else the `group` "other" or "missing".

    The two shares are those of the reference and of the latest month. The other figures are of the rows under test.
    A figure is None where it would rest on a few accounts.
    """

    start: float | None
    below: float | None
    category: str | None
    group: str | None
    reference: float
    current: float | None
    rows: int | None = None
    defaults: int | None = None
    default_rate: float | None = None
    pd: float | None = None


@dataclass(frozen=True)
class InputResult:
    """One input in the latest month against its reference, and its marginal information on the rows under test.

    `move` is the change in its mean, in standard deviations of the reference.
    """

    input: str
    against: Against
    psi: float
    reference_mean: float
    mean: float
    move: float
    light: Light
    information: float
    information_p: float
    says_more: bool
    bins: list[InputBin]


@dataclass(frozen=True)
class VintagePoint:
    """A quarter's default rate by some `age` in months, and the rate that the best estimate expects by then."""

    cohort: str
    age: int
    rate: float
    expected_rate: float


@dataclass(frozen=True)
class Outcomes:
    brier: float
    log_loss: float
    backtests: Backtests
    ranking: Discrimination
    early: EarlyRead | None
    vintages: list[VintagePoint]


@dataclass(frozen=True)
class MonitoredCard:
    """One card in force. The last month of the `trend` is the one under test.

    `changes` are the settings that the config has changed since approval, and that bear on the PDs.
    """

    approval: ApprovalNote | None
    changes: list[str]
    lights: Mapping[str, Light]
    against: Against | None
    reference: Population | None
    reference_grades: dict[str, float]
    trend: list[Month]
    taken: Taken | None
    stability: Stability | None
    inputs: list[InputResult]
    outcomes: Outcomes | None


@dataclass(frozen=True, eq=False)
class Monitoring:
    """`absent` are the config's columns that the data lack, and `unapproved` its cards with nothing in force.

    `month` is the whole book's latest, and `unplaced` counts the rows that are dated after it or not at all.
    """

    as_of: str | None
    month: str | None
    unplaced: int
    data: DataFacts
    cards: Mapping[str, MonitoredCard]
    absent: list[str]
    unapproved: list[str]
    run: RunFacts
    config: Config
    confirmed: list[Confirmation]
