"""What the user confirms against the look of the data. Each setting answers one of a run's checks."""

from datetime import date

from pydantic import Field

from scorecal.config.section import LabelList, Section


class Confirmed(Section):
    """The two dates must be the very ones that a stop names, so they lapse when the run moves on."""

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
