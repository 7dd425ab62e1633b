"""The parts of [data] that turn an extract into outcomes: a panel's arrears, and excluded periods."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from scorecal.config.rows import whole_month
from scorecal.config.section import LabelList, Section
from scorecal.core.labels import label_key

MOST_EXCLUSIONS = 20


class Arrears(Section):
    """An account is in default in a month when `column` is `default_at` or more, or its label is a `default_value`.

    The three lists are labels of `status_column` or, without one, of `column` itself.
    """

    column: str
    default_at: Annotated[float, Field(gt=0)] | None = None
    probation_months: Annotated[int, Field(ge=0, le=600)] = 3
    status_column: str | None = None
    default_value: LabelList = Field(default_factory=list)
    closed_value: LabelList = Field(default_factory=list)
    good_value: LabelList = Field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        return [*self.default_value, *self.closed_value, *self.good_value]

    @field_validator("default_at", mode="before")
    @classmethod
    def _no_label(cls, value: object) -> object:
        if isinstance(value, str):
            try:
                return float(value)
            except ValueError:
                raise ValueError(
                    f'default_at is a number. For named buckets, give  default_value = ["{value}"]  in its place, '
                    "and list the other buckets under good_value."
                ) from None
        return value

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.default_at is None and (self.status_column or not self.default_value):
            raise ValueError(
                "default_at is missing. Give  default_at = 91  for a number or, where column holds named "
                'buckets,  default_value = ["90+"].'
            )
        if self.status_column and not self.labels:
            raise ValueError(
                "status_column needs its labels, under default_value, closed_value or good_value."
            )
        lists = [set(map(label_key, one)) for one in (self.default_value, self.closed_value, self.good_value)]
        if twice := [label for label in self.labels if sum(label_key(label) in one for one in lists) > 1]:
            raise ValueError(f'"{twice[0]}" has two meanings. List it only once.')
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, whole: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The settings that were given, and no others, so that they equal what earlier approvals remember."""
        return {key: value for key, value in whole(self).items() if value not in (None, [])}


class Exclusion(Section):
    """The cohorts dated from `first` to `last`, both included. A config writes these as from and to."""

    first: date = Field(alias="from")
    last: date = Field(alias="to")
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]

    @field_validator("first", "last", mode="before")
    @classmethod
    def _whole_month(cls, value: object, about: ValidationInfo) -> object:
        """A month, such as "2020-03", is left out whole."""
        return whole_month(value, last=about.field_name == "last")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first > self.last:
            raise ValueError(f"from is {self.first}, which is later than to, {self.last}.")
        return self

    @model_serializer
    def _as_written(self) -> dict[str, Any]:
        return {"from": self.first.isoformat(), "to": self.last.isoformat(), "reason": self.reason}
