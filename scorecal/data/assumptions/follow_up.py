"""Whether an extract shows every default, and when it came: gaps in a panel, and defaults without a date."""

from collections.abc import Iterator

from scorecal.core.wording import phrase
from scorecal.data.assumptions.issue import MATERIAL, DataIssue, Extract, toml_key
from scorecal.data.strata import UNKNOWN_AGE, RowStatus, month_text

# A panel stops a run if over this share of its snapshots are missing or blank, since each can hide a default.
_COMMON_GAPS = 0.05
# More lost months than this are the way the extract was made, and not a few missing files.
_MOST_LOST_MONTHS = 3
# Defaults without a date stop a run from this share of all defaults, and this number.
_MOST_UNDATED_SHARE = 0.1
_FEWEST_UNDATED = 10


def gaps(extract: Extract) -> Iterator[DataIssue]:
    """A month without a snapshot can hide a default."""
    panel, rule = extract.portfolio.panel, extract.config.data.arrears
    if panel is None or rule is None:
        return
    share = (panel.gaps + panel.blanks) / (panel.snapshots + panel.gaps)
    if len(panel.lost) <= _MOST_LOST_MONTHS or share <= _COMMON_GAPS:
        for month, missing, accounts in panel.lost:
            found = phrase(
                "assumption.lost_month", month=month_text(month), missing=missing, accounts=accounts
            )
            yield DataIssue(
                found, "Add that month's file, or its missing rows.", "missing_months", month_text(month)
            )
    if share > _COMMON_GAPS and panel.blanks > panel.gaps:
        found = phrase("assumption.blank_arrears", column=rule.column, rows=panel.blanks, share=share)
        yield DataIssue(found, "If an empty cell means no arrears, export it as 0.", "gaps")
    elif share > _COMMON_GAPS:
        yield DataIssue(
            phrase("assumption.gaps", months=panel.gaps, share=share, accounts=panel.accounts_with_gaps),
            "With arrears, the extract needs every open account in every month. If it is a sample, sample accounts "
            "rather than rows. If its snapshots are quarterly or yearly, give default_date in place of arrears.",
            "gaps",
        )


def other_endings(extract: Extract) -> Iterator[DataIssue]:
    """Arrears may go back to 0 when an account is written off or closed, while another column shows what happened."""
    panel, settings = extract.portfolio.panel, extract.config.data
    if panel is None or (rule := settings.arrears) is None:
        return
    if panel.written_off and panel.written_off[2] > MATERIAL * panel.defaulted:
        column, label, accounts = panel.written_off
        given = (
            f'column = "{rule.column}", default_at = {rule.default_at or 91:g}, status_column = "{column}"'
        )
        yield DataIssue(
            phrase(
                "assumption.written_off",
                column=column,
                label=label,
                accounts=accounts,
                defaulted=panel.defaulted,
            ),
            f'Give under [data]:\n  arrears = {{ {given}, default_value = ["{label}"] }}',
            "no_other_defaults",
        )
    if settings.exposure and panel.idle > MATERIAL * panel.snapshots:
        yield DataIssue(
            phrase("assumption.idle", column=settings.exposure, share=panel.idle / panel.snapshots),
            "If those accounts are closed, list their status under closed_value in arrears, or give under [data]:\n"
            f"  where = {{ {toml_key(settings.exposure)} = {{ from = 0.01 }} }}",
            "open_without_exposure",
        )


def dated_on_own_row(extract: Extract) -> Iterator[DataIssue]:
    """A date of default that stands only in the snapshot of that default leaves all the earlier ones good."""
    settings, strata, rows = extract.config.data, extract.strata, extract.rows
    if not settings.default_date or settings.arrears:
        return
    at_once = rows @ (strata.has(RowStatus.IN_DEFAULT) | (strata.bad & (strata.age == 0)))
    later = rows @ (strata.bad & strata.scored & (strata.age > 0))
    if at_once >= 2 * _FEWEST_UNDATED and later < MATERIAL * at_once:
        remedy = (
            "If the rows are snapshots, give the account under [data], in one column or several:  id = [...]"
        )
        yield DataIssue(
            phrase("assumption.own_row", column=settings.default_date, at_once=at_once, later=later),
            remedy + (", and remove default." if settings.default else "."),
            "defaults_come_at_once",
        )


def undated_defaults(extract: Extract) -> Iterator[DataIssue]:
    """A status tells of a loan's whole life, so only its date can place a default within the horizon."""
    defaults = extract.rows * (extract.strata.used & extract.strata.bad)
    undated = float(defaults[extract.strata.age == UNKNOWN_AGE].sum())
    column = extract.config.data.closed_date
    if column and undated >= max(_FEWEST_UNDATED, _MOST_UNDATED_SHARE * defaults.sum()):
        yield DataIssue(
            phrase(
                "assumption.undated", column=column, undated=undated, dated=float(defaults.sum()) - undated
            ),
            "Fill in the date of default for every row whose status is a default.",
            "undated_defaults",
        )
