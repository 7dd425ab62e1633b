"""What a run found in turning an extract into outcomes: leavers, excluded periods and a development sample."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileHash:
    name: str
    sha256: str
    bytes: int


@dataclass(frozen=True)
class PanelFacts:
    """How complete a monthly panel is.

    `gaps` are the months missing between an account's snapshots, and `blanks` the snapshots without arrears.
    """

    accounts: int
    gaps: int
    accounts_with_gaps: int
    blanks: int
    cures: int


@dataclass(frozen=True)
class Leaving:
    """Rows whose account left in good standing within the horizon, in a grade or, with none, in all.

    `default_rate` counts them as non-defaults. `censored_rate` is Kaplan and Meier's, by month.
    """

    grade: str | None
    rows: int
    defaults: int
    leavers: int
    share: float
    default_rate: float
    censored_rate: float


@dataclass(frozen=True)
class Leavers:
    grades: list[Leaving]
    total: Leaving


@dataclass(frozen=True)
class ExcludedPeriod:
    """The period's mature rows, with their default rate and their mean proposed PD."""

    first: str
    last: str
    reason: str
    rows: int
    defaults: int
    default_rate: float
    mean_pd: float


@dataclass(frozen=True)
class Exclusions:
    """The mean PD of a fresh calibration, with the periods excluded and as if they were not."""

    periods: list[ExcludedPeriod]
    mean_pd: float
    mean_pd_without: float


@dataclass(frozen=True)
class DevelopmentSample:
    """The file behind a card's shape, and how the run's own outcomes agree with that shape at their own level.

    `slope` is that of the outcomes' log-odds on the shape's, and `bend` their distance from any straight line.
    """

    files: list[FileHash]
    rows_read: int
    rows: int
    defaults: int
    default_rate: float
    slope: float
    slope_se: float
    slope_p: float
    bend: float
    bend_p: float


@dataclass(frozen=True)
class JoinedFacts:
    """A joined file's rows, and those whose key no row of the data has. It has `defaults` if it gives the outcome."""

    name: str
    files: list[FileHash]
    rows: int
    unmatched_rows: int
    defaults: int | None
    unmatched_defaults: int | None
