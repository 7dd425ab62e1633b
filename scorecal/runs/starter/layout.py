"""What kind of extract a new file is, and the role of each of its columns."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scorecal.data.cohorts import USUAL_HORIZON
from scorecal.data.roles.accounts import (
    find_arrears,
    find_buckets,
    find_id,
    find_worst_arrears,
    recurrence,
)
from scorecal.data.roles.dates import DateColumn, find_date, find_end_date
from scorecal.data.roles.others import find_ages, find_exposure, find_sample, find_segment, find_weight
from scorecal.data.roles.outcome import Outcome, find_count, find_outcome
from scorecal.data.roles.state import Spells, spells
from scorecal.data.strata import month_number
from scorecal.io.ids import read_ids
from scorecal.io.survey import Profile, Survey


@dataclass(frozen=True, eq=False)
class ExtractKind:
    """The likely role of each column of a new file.

    `end` is the date of default or of closing, with its key, and `free` are the columns without a role.

    In a panel whose `outcome` does not clearly look ahead, `arrears` is the column to work it out from, with its
    threshold, unless a date of default serves. `state` says that the `outcome` is known not to look ahead.
    `worst` is a column of worst arrears with its threshold, `count` one of frequencies beside outcome labels, and `age`
    the months on book in a table of counts.
    """

    outcome: Outcome | None
    date: DateColumn | None
    end: tuple[str, DateColumn] | None
    id: Profile | None
    weight: tuple[Profile, bool] | None
    segment: Profile | None
    exposure: Profile | None
    sample: tuple[Profile, str] | None
    free: list[Profile]
    panel: bool = False
    arrears: tuple[Profile, int] | None = None
    state: bool = False
    worst: tuple[Profile, int] | None = None
    count: Profile | None = None
    age: Profile | None = None

    @property
    def in_doubt(self) -> bool:
        """Whether a run could go ahead without a setting that it may need."""
        unsure = (self.date and not self.date.sure, self.end and not self.end[1].sure)
        return any(unsure) or bool((self.weight and not self.weight[1]) or self.count or self.age)


def find_layout(found: Survey) -> ExtractKind:
    free = list(found.columns)

    def claim(*columns: Profile | None) -> None:
        free[:] = [column for column in free if column not in columns]

    if outcome := find_outcome(free):
        claim(outcome.column, outcome.count)
    if date := find_date(free):
        claim(date.column, *date.rivals)
    counted = bool(outcome and outcome.count)
    claim(id := None if counted else find_id(free, date.days if date else None))
    panel = bool(id and date and _is_panel(id, date, found))
    runs = _spells(id, date, outcome) if panel and id and date and outcome else None
    looks_ahead = not panel or (runs is not None and runs.sign is None)
    end = find_end_date(free, date, outcome if looks_ahead else None) if date and not counted else None
    arrears = find_arrears(found.columns) if panel else None
    if panel and not arrears and (buckets := find_buckets(found.columns)):
        arrears = buckets, 1
    claim(end and end[1].column, arrears and arrears[0])
    if looks_ahead or end:
        arrears = None
    elif outcome and not arrears:
        arrears = outcome.column, 1
    if outcome and not looks_ahead:
        outcome = replace(outcome, sure=False)

    worst = None if panel or (outcome and outcome.sure) else find_worst_arrears(found.columns)
    count = find_count(free) if outcome and not (counted or id) else None
    age = next(iter(find_ages(free)), None) if counted else None
    claim(worst and worst[0], count, age)
    sample, weight = find_sample(free), find_weight(free)
    claim(
        sample and sample[0],
        weight and weight[0],
        segment := find_segment(free),
        exposure := find_exposure(free),
    )
    state = bool(runs and runs.sign)
    return ExtractKind(
        outcome,
        date,
        end,
        id,
        weight,
        segment,
        exposure,
        sample,
        free,
        panel,
        arrears,
        state,
        worst,
        count,
        age,
    )


def _is_panel(id: Profile, date: DateColumn, found: Survey) -> bool:
    if date.days is None:
        return False
    # The first rows of a large panel may hold only its first month.
    if found.partial and len(np.unique(date.days)) <= 2 and find_arrears(found.columns):
        return True
    repeats = recurrence(id, date.days, np.zeros(found.rows, dtype=bool), np.ones(found.rows), USUAL_HORIZON)
    return repeats is not None and repeats.snapshots


def _spells(id: Profile, date: DateColumn, outcome: Outcome) -> Spells | None:
    assert date.days is not None
    known = ~np.isnat(date.days) & ~np.isnan(outcome.defaults)
    account = pd.factorize(read_ids(id.cells)[known])[0]
    return spells(
        account, month_number(date.days[known]), outcome.defaults[known] == 1, USUAL_HORIZON, (0, 0)
    )
