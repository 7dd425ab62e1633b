"""Whether the rows are the right ones: what `where` drops, what a join leaves unmatched, and loans of every age."""

from collections.abc import Iterator

import numpy as np

from scorecal.core.wording import phrase
from scorecal.data.assumptions.issue import CLEAR_Z, MATERIAL, DataIssue, Extract, toml_key
from scorecal.data.cohorts import USUAL_HORIZON
from scorecal.data.strata import RowStatus

# A condition selects on the outcome if a label that it drops is mostly defaults and this many times as risky as the
# rows that it keeps, or if all that it drops are the second factor as risky. No product differs from another by so
# much.
_RISKIER_LABEL, _RISKIER_REST = 3, 20
# Fewer lost defaults than this stop no run, since they may be chance.
_FEWEST_DEFAULTS = 10
# The share of defaults from which a dropped label is mostly defaults.
_MOSTLY = 0.5


def selects_on_outcome(extract: Extract) -> Iterator[DataIssue]:
    """A status of today, such as "open", drops the loans that have defaulted. A snapshot's status is of its own day."""
    strata, dropped = extract.strata, extract.portfolio.dropped
    if extract.portfolio.snapshots or not dropped:
        return
    kept = extract.portfolio.everything.by_stratum() * strata.used
    rows, defaults = kept.sum(), kept[strata.bad].sum()
    rate = (defaults + 1) / (rows + 1)
    for column in extract.config.data.where:
        own = [group for group in dropped if group.column == column]
        lost_rows = sum(group.rows for group in own)
        lost = sum(group.defaults for group in own)
        by_label = any(
            group.defaults > max(group.rows * max(_MOSTLY, _RISKIER_LABEL * rate), MATERIAL * defaults)
            for group in own
        )
        if lost >= _FEWEST_DEFAULTS and (by_label or lost > _RISKIER_REST * rate * lost_rows):
            rates = {"shown": defaults / max(rows, 1), "complete": (defaults + lost) / (rows + lost_rows)}
            yield DataIssue(
                phrase("assumption.selected", column=column, defaults=lost, **rates),
                f'Take "{column}" out of where. Select only on what was known when the score was given.',
                "where_ignores_outcome",
            )


def unmatched_defaults(extract: Extract) -> Iterator[DataIssue]:
    """Defaults of a joined file that find no loan, and defaults of the data that find no row in one."""
    remedy = (
        "Check that both files write the key alike, with any leading zeros and in one letter case, and that they "
        "cover the same loans."
    )
    for join in extract.portfolio.joins:
        if join.defaults and (lost := join.unmatched_defaults or 0) > MATERIAL * join.defaults:
            found = phrase("assumption.unmatched", file=join.name, lost=lost, defaults=join.defaults)
            yield DataIssue(found, remedy, "unmatched_defaults")
    if not extract.portfolio.joins or any(join.defaults is not None for join in extract.portfolio.joins):
        return
    strata, rows = extract.strata, extract.portfolio.everything.by_stratum()
    rows = rows * (strata.used | (strata.has(RowStatus.UNDATED, RowStatus.FILTERED) & strata.unmatched))
    defaults, lost = rows[strata.bad].sum(), rows[strata.bad & strata.unmatched].sum()
    due = defaults * rows[strata.unmatched].sum() / max(rows.sum(), 1)
    if lost - due > max(
        MATERIAL * (defaults - due), CLEAR_Z * np.sqrt(due * extract.copies), _FEWEST_DEFAULTS
    ):
        files = ", ".join(join.name for join in extract.portfolio.joins)
        yield DataIssue(
            phrase("assumption.unjoined", file=files, lost=lost, due=due), remedy, "unmatched_defaults"
        )


def mixed_ages(extract: Extract) -> Iterator[DataIssue]:
    """Rows of every age, taken together.

    In a vintage table, defaults add up along the months on book, and only the rows at the horizon give a PD.
    """
    sample, settings = extract.portfolio.undeclared, extract.config.data
    for column in sample.ages if sample else ():
        assert sample
        if column.numbers is None:
            continue
        age, horizon = column.numbers.values, settings.horizon_months or USUAL_HORIZON
        young, full = age <= horizon / 2, age == horizon if settings.count else age >= horizon
        if not (young.any() and full.any()):
            continue
        early, complete, shown = (
            float(np.average(sample.bad[rows], weights=sample.weight[rows]))
            for rows in (young, full, slice(None))
        )
        is_clear = complete * sample.count[young].sum() > 2 * CLEAR_Z**2
        if is_clear and early < complete / 2 and abs(shown / complete - 1) > MATERIAL:
            condition = horizon if settings.count else f"{{ from = {horizon} }}"
            yield DataIssue(
                phrase(
                    "assumption.ages", column=column.name, horizon=horizon, shown=shown, complete=complete
                ),
                f"Give under [data]:\n  where = {{ {toml_key(column.name)} = {condition} }}",
                "unused_columns",
                column.name,
            )
