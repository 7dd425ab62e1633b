"""Whether the outcome column means what a run takes it to mean."""

import json
from collections.abc import Iterator

import numpy as np

from scorecal.core.arrays import Mask
from scorecal.core.grouping import group_rows
from scorecal.core.labels import Labels, label_key
from scorecal.core.outcomes import BAD, UNKNOWN
from scorecal.core.ranking import ranking
from scorecal.core.wording import phrase
from scorecal.data.assumptions.issue import DataIssue, Extract
from scorecal.data.cohorts import USUAL_HORIZON, WINDOW_MONTHS
from scorecal.data.roles.accounts import is_owner, recurrence
from scorecal.data.roles.dates import rough_days
from scorecal.data.roles.state import spells
from scorecal.data.strata import RowStatus
from scorecal.io.survey import Profile

# Over this share of blank outcomes, leaving them out could overstate the default rate by a sixth.
MOST_BLANK = 0.15
# The flagged accounts that are followed to tell a state from an outcome.
_MOST_ACCOUNTS = 3_000
# A value in more rows than this is a branch or a product, and no account.
_MOST_SNAPSHOTS = 200
# A column that ranks defaults with this Gini is a score, and no id.
_SCORE_GINI = 0.2


def blank_outcomes(extract: Extract) -> Iterator[DataIssue]:
    """Rows without an outcome are left out, which is sound only if they default as often as the others."""
    strata, settings = extract.strata, extract.config.data
    blank = strata.has(RowStatus.NO_OUTCOME)
    if settings.arrears or not settings.default or not extract.rows @ blank:
        return
    # A cohort with no outcome at all is left out whole, and so distorts no rate.
    months = strata.month[strata.used & (extract.rows > 0)]
    mature = strata.has(RowStatus.USED, RowStatus.NO_OUTCOME, RowStatus.DECLARED_UNKNOWN) & np.isin(
        strata.month, months
    )
    latest = mature & (strata.month > months.max(initial=0) - WINDOW_MONTHS)

    def share(chosen: Mask) -> float:
        return float(extract.rows[chosen & blank].sum() / max(extract.rows[chosen].sum(), 1))

    chosen = mature if share(mature) > MOST_BLANK else latest
    if share(chosen) > MOST_BLANK:
        defaults, used, left_out = (
            extract.weight @ (chosen & part) for part in (strata.used & strata.bad, strata.used, blank)
        )
        said = phrase(
            "assumption.blank" if chosen is mature else "assumption.blank_lately",
            column=settings.default,
            rows=float(extract.rows @ (chosen & blank)),
            share=share(chosen),
            shown=float(defaults / used),
            complete=float(defaults / (used + left_out)),
        )
        young = "If those loans are too young to have an outcome, give date, horizon_months and as_of.\n"
        remedy = (young if settings.all_mature or not settings.date else "") + _blanks_as_good(extract)
        yield DataIssue(said, remedy, "blanks_are_unknown")


def _blanks_as_good(extract: Extract) -> str:
    settings, labels = extract.config.data, extract.portfolio.outcome_labels
    if settings.counts_defaults:
        return "If a blank means no defaults, write 0 in those cells."
    if settings.default_at is not None:
        labels = [*settings.good_value, ""]
        return f"If a blank means no arrears, give under [data]:\n  good_value = {json.dumps(labels)}"
    coding = settings.coding
    meanings = dict(zip(labels, coding.read(Labels(np.arange(len(labels)), labels)).tolist(), strict=True))
    bad = [label for label in labels if meanings[label] == BAD]
    good = [
        label for label in labels if label not in bad and coding.declared.get(label_key(label)) != UNKNOWN
    ]
    lines = {"default_value": settings.default_value or bad, "good_value": [*settings.good_value, *good]}
    return "If a blank means no default, give under [data]:" + "".join(
        f"\n  {key} = {json.dumps(list(dict.fromkeys(values)), ensure_ascii=False)}"
        for key, values in lines.items()
    )


def undeclared_id(extract: Extract) -> Iterator[DataIssue]:
    """Snapshots of one account share their default, so without the id every test is too sure of itself."""
    sample, settings = extract.portfolio.undeclared, extract.config.data
    if sample is None or not sample.ids:
        return
    days = sample.days
    for date in sample.start_dates:
        days = rough_days(date) if days is None else days
    for column in sample.ids:
        found = recurrence(column, days, sample.bad, sample.rows, settings.horizon_months or USUAL_HORIZON)
        if found is None or found.others > _MOST_SNAPSHOTS * (1 if days is None else 50):
            continue
        if found.snapshots or (
            days is None and is_owner(column) and found.copies >= 2 and not _ranks_outcome(column, sample.bad)
        ):
            said = phrase(
                "assumption.snapshots", column=column.name, rows=found.others + 1, copies=found.copies
            )
            yield DataIssue(
                said, f'Give under [data]:\n  id = "{column.name}"', "unused_columns", column.name
            )
            if column.name not in settings.confirmed.unused_columns:
                return


def _as_arrears(extract: Extract) -> str:
    """The outcome's own labels or threshold, as arrears takes them."""
    settings = extract.config.data
    lists = {"default_value": settings.default_value, "good_value": settings.good_value}
    given = [f"{key} = {json.dumps(labels, ensure_ascii=False)}" for key, labels in lists.items() if labels]
    if settings.default_at is not None or not given:
        given.insert(0, f"default_at = {settings.default_at or 1:g}")
    return ", ".join(given)


def _ranks_outcome(column: Profile, bad: Mask) -> bool:
    """Whether defaults rise or fall along a column's numbers, as they do along a score and not along an id."""
    if column.numbers is None or not (known := ~np.isnan(column.numbers.values)).any():
        return False
    return abs(ranking(group_rows(column.numbers.values[known], bad[known])).gini) > _SCORE_GINI


def state_as_outcome(extract: Extract) -> Iterator[DataIssue]:
    """An outcome column that holds the present state.

    In a panel, a flag for "in default now" gives the share in default, and not the chance of defaulting.
    """
    settings, strata = extract.config.data, extract.strata
    cells = max(extract.portfolio.cards.values(), key=lambda cells: len(cells.position))
    if (
        not extract.portfolio.snapshots
        or cells.obligor is None
        or settings.closed_date
        or not settings.default
    ):
        return
    chosen = strata.used & strata.dated
    is_flagged = np.zeros(len(cells.hashes if cells.hashes is not None else ()), dtype=bool)
    is_flagged[cells.obligor[cells.entries(chosen & strata.bad)]] = True
    flagged = np.flatnonzero(is_flagged)
    if not len(flagged):
        return
    followed = np.zeros_like(is_flagged)
    followed[flagged[:: -(-len(flagged) // _MOST_ACCOUNTS)]] = True
    present = np.zeros_like(is_flagged)
    parts = []
    for stratum in np.flatnonzero(chosen & (cells.sizes > 0)).tolist():
        owners = cells.obligor[cells.starts[stratum] :][: cells.sizes[stratum]]
        present[owners] = True
        parts.append((owners[followed[owners]], stratum))
    account = np.concatenate([owners for owners, _ in parts])
    home = np.repeat([stratum for _, stratum in parts], [len(owners) for owners, _ in parts])
    share = followed.sum() / len(flagged)
    never = (present.sum() - len(flagged)) * share, cells.sizes[chosen].sum() * share - len(account)
    horizon = settings.horizon_months or USUAL_HORIZON
    found = spells(account, strata.month[home], strata.bad[home], horizon, never)
    if found and found.sign:
        said = phrase(
            "assumption.state",
            column=settings.default,
            sign=phrase(f"assumption.sign.{found.sign}", share=found.share, horizon=horizon),
            shown=float(extract.weight @ (chosen & strata.bad) / (extract.weight @ chosen)),
            complete=1 - (1 - found.monthly_rate) ** horizon,
            horizon=horizon,
        )
        remedy = (
            "Give under [data], in place of default, so that each row's outcome is worked out from the months "
            f'that follow:\n  arrears = {{ column = "{settings.default}", {_as_arrears(extract)} }}'
        )
        yield DataIssue(said, remedy, "outcome_looks_ahead")
