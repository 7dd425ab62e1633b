"""The [data] section of a config: which columns to read, and what they mean."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from datetime import date as Date
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from scorecal.config.outcomes import MOST_EXCLUSIONS, Arrears, Exclusion
from scorecal.config.rows import MOST_JOINS, Condition, Join
from scorecal.config.section import REFIT, REPORT, LabelList, Section
from scorecal.core.labels import label_key
from scorecal.core.outcomes import OutcomeCoding, as_list
from scorecal.io.date_formats import check_date_format
from scorecal.io.source import ReadOptions

MOST_SEGMENT_COLUMNS = 5

_OUTCOMES = ("default", "default_date", "closed_date", "arrears", "default_at")

_Labels = str | float | Sequence[str | float]


class Confirmed(Section):
    """What the user confirms against the look of the data. Each setting overrules one check.

    The two dates must be the very ones that a stop names, so they lapse when the run moves on.
    """

    complete_as_of: date | None = None
    mature_until: date | None = None
    unused_columns: LabelList = Field(default_factory=list)
    blanks_are_unknown: bool = False
    not_sampled: bool = False
    outcome_looks_ahead: bool = False
    gaps: bool = False
    missing_months: LabelList = Field(default_factory=list)
    undated_defaults: bool = False
    unmatched_defaults: bool = False
    where_ignores_outcome: bool = False
    defaults_come_at_once: bool = False
    no_other_defaults: bool = False
    open_without_exposure: bool = False
    one_score_version: bool = False
    new_rows: bool = False


def _one_or_several(given: Any) -> Any:
    return [given] if isinstance(given, dict) else given


class DataSettings(Section):
    path: str | list[str] | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    date_format: Annotated[str, AfterValidator(check_date_format)] | None = None
    columns: Annotated[list[str], Field(min_length=1)] | None = None

    join: Annotated[list[Join], BeforeValidator(_one_or_several), Field(max_length=MOST_JOINS)] = Field(
        default_factory=list
    )
    where: dict[str, Condition] = Field(default_factory=dict)

    default: Annotated[str | None, REFIT] = None
    default_at: Annotated[float | None, REFIT] = None
    default_value: Annotated[LabelList, REPORT] = Field(default_factory=list)
    good_value: Annotated[LabelList, REPORT] = Field(default_factory=list)
    unknown_value: Annotated[LabelList, REPORT] = Field(default_factory=list)
    default_date: Annotated[str | None, REPORT] = None
    closed_date: Annotated[str | None, REFIT] = None
    arrears: Annotated[Arrears | None, REFIT] = None
    weight: Annotated[str | None, REFIT] = None
    count: str | None = None
    id: str | list[str] | None = None
    segment: str | Annotated[list[str], Field(max_length=MOST_SEGMENT_COLUMNS)] | None = None
    exposure: str | None = None
    sample: str | None = None
    test_value: LabelList = Field(default_factory=lambda: ["test"])

    date: str | None = None
    horizon_months: Annotated[Annotated[int, Field(ge=1, le=600)] | None, REFIT] = None
    as_of: Date | None = None
    all_mature: bool = False
    snapshot: bool = False
    exclude: Annotated[
        list[Exclusion],
        BeforeValidator(_one_or_several),
        Field(max_length=MOST_EXCLUSIONS),
        REPORT,
    ] = Field(default_factory=list)
    exact_scores: bool = False
    confirmed: Confirmed = Confirmed()

    @model_validator(mode="before")
    @classmethod
    def _gather_arrears(cls, given: Any) -> Any:
        """probation_months may stand beside arrears as well as in it."""
        if not isinstance(given, dict) or "probation_months" not in given:
            return given
        rest, arrears = dict(given), given.get("arrears")
        if not isinstance(arrears, dict) or "probation_months" in arrears:
            raise ValueError(
                'Give probation_months once, with arrears:  arrears = { column = "dpd", default_at = 90, '
                "probation_months = 3 }."
            )
        rest["arrears"] = arrears | {"probation_months": rest.pop("probation_months")}
        return rest

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if self.arrears:
            others = (
                "default",
                "default_at",
                "closed_date",
                "default_value",
                "good_value",
                "unknown_value",
            )
            if key := next((key for key in others if getattr(self, key) not in (None, [])), None):
                raise ValueError(
                    f"The outcome is defined twice, by arrears and by {key}. With arrears, the panel itself shows "
                    f"who defaults or leaves, and when: remove {key}, or remove arrears. Labels such as a write-off "
                    'go inside it:  arrears = { column = "dpd", default_at = 91, default_value = ["W"] }.'
                )
            if not (self.id and self.date and self.horizon_months and self.as_of) or self.all_mature:
                raise ValueError(
                    "arrears needs id, date, horizon_months and as_of, to follow each account from month to "
                    "month. all_mature does not apply, since a panel's last months have no months after them.\n"
                    f'For one row a loan with its worst arrears, give  default = "{self.arrears.column}"  and  '
                    f"default_at = {self.arrears.default_at or 91:g}  in place of arrears."
                )
        elif self.closed_date and self.default_date:
            raise ValueError(
                "The date of default is defined twice, by default_date and by closed_date. Keep closed_date if "
                "that column dates defaults as well as exits, and otherwise default_date."
            )
        elif self.closed_date and not self.default:
            raise ValueError(
                'closed_date needs the column that says which closings were defaults:  default = "status".'
            )
        elif self.default_at is not None and not self.default:
            raise ValueError('default_at needs the column of worst arrears:  default = "max_dpd".')
        elif not (self.default or self.default_date):
            raise ValueError(
                'Name the outcome column:  default = "bad".\nOr give the date of default as default_date or, '
                'for a monthly panel,  arrears = { column = "dpd", default_at = 90 }.'
            )
        return self

    @model_validator(mode="after")
    def _periods_apart(self) -> Self:
        if self.exclude and not self.date:
            raise ValueError("exclude needs a date column, to tell which rows lie in its periods.")
        for one, other in pairwise(sorted(self.exclude, key=lambda period: period.first)):
            if other.first <= one.last:
                raise ValueError(
                    f"Two periods of exclude overlap, from {other.first} to {min(one.last, other.last)}. "
                    "Give each day one reason."
                )
        return self

    @model_validator(mode="after")
    def _complete(self) -> Self:
        for key in ("default_date", "closed_date"):
            if getattr(self, key) and not (self.date and self.horizon_months):
                raise ValueError(f"{key} needs date and horizon_months, to tell which defaults came in time.")
        if self.date and not self.all_mature and not (self.horizon_months and self.as_of):
            raise ValueError(
                "With a date column, say when outcomes are complete, so that young loans do not count as good:\n"
                "  horizon_months = 12  and  as_of = 2026-12-31  (the last day that the outcomes cover),\n"
                "or  all_mature = true  if every row has had its full horizon."
            )
        if self.count and self.arrears:
            raise ValueError("With count, a row is many accounts, so arrears cannot follow one of them.")
        if self.counts_defaults and self.has_default_dates:
            raise ValueError(
                "With count, default is the number of defaults, and they cannot share one date. If all of a row's "
                "accounts have the same outcome, say which is a default with default_value."
            )
        _ = self.coding
        return self

    @property
    def coding(self) -> OutcomeCoding:
        """The declared labels of the outcome column."""
        labels = self.default_value, self.good_value, self.unknown_value
        return OutcomeCoding.of(*labels, has_threshold=self.default_at is not None)

    @property
    def counts_defaults(self) -> bool:
        """Whether `default` is each row's number of defaults, and not one outcome for all that the row counts."""
        return bool(self.count and self.default and not self.default_value and self.default_at is None)

    def for_columns(self, present: Collection[str]) -> tuple[Self, list[str]]:
        """The settings for data that have only some columns, by `label_key`, and the names of those that they lack.

        Outcomes are not read without a column that they need. All rows count, of whatever sample.
        """
        named = {
            key: as_list(getattr(self, key))
            for key in (*_OUTCOMES[:3], "weight", "count", "date", "id", "segment", "exposure")
        }
        named["arrears"] = [self.arrears.column] if self.arrears else []
        absent = {
            key: lacking
            for key, names in named.items()
            if (lacking := [n for n in names if label_key(n) not in present])
        }
        update: dict[str, object] = dict.fromkeys([*absent, "sample"])
        update["segment"] = [name for name in named["segment"] if label_key(name) in present] or None
        needed = {
            *_OUTCOMES,
            "weight",
            "count",
            *(["date"] if self.has_default_dates else []),
            *(["id"] if self.arrears else []),
        }
        if absent.keys() & needed:
            update |= dict.fromkeys(_OUTCOMES)
        if "date" in absent:
            update["exclude"] = []
        return self.model_copy(update=update), [name for names in absent.values() for name in names]

    @property
    def has_outcomes(self) -> bool:
        return bool(self.default or self.has_default_dates)

    @property
    def keeps_later_rows(self) -> bool:
        """Whether rows after the as-of date count as immature, and are not left out."""
        return False

    @property
    def has_default_dates(self) -> bool:
        """Whether the data say when each default came."""
        return bool(self.default_date or self.closed_date or self.arrears)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            encoding=self.encoding,
            sheet=self.sheet,
            decimal=self.decimal,
            day_first=self.day_first,
            separator=self.separator,
            date_format=self.date_format,
            columns=self.columns,
            counts=self.count is not None,
        )


class LatestData(DataSettings):
    """Settings whose as-of date limits only the outcomes, so that the latest month of the data can be monitored."""

    @property
    def keeps_later_rows(self) -> bool:
        return True


class DataKeywords(TypedDict, total=False):
    """Every setting of `DataSettings` but its path."""

    encoding: str
    sheet: str | int
    separator: str
    decimal: Literal[".", ","]
    day_first: bool
    date_format: str
    columns: Sequence[str]
    join: Sequence[Mapping[str, object]]
    where: Mapping[str, object]
    default: str
    default_at: float
    default_value: _Labels
    good_value: _Labels
    unknown_value: _Labels
    default_date: str
    closed_date: str
    arrears: Mapping[str, _Labels]
    probation_months: int
    weight: str
    count: str
    id: str | Sequence[str]
    segment: str | Sequence[str]
    exposure: str
    sample: str
    test_value: _Labels
    date: str
    horizon_months: int
    as_of: str | Date
    all_mature: bool
    snapshot: bool
    exclude: Sequence[Mapping[str, str | Date]]
    exact_scores: bool
    confirmed: Mapping[str, object]
