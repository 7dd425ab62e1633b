"""The [data] section of a first config."""

import numpy as np

from scorecal.core.labels import label_key
from scorecal.data.assumptions.issue import toml_key
from scorecal.data.panel import FLAG_WORDS
from scorecal.data.roles.dates import DateColumn
from scorecal.data.roles.outcome import Outcome, reads_as_closed, reads_as_default
from scorecal.runs.starter.layout import ExtractKind
from scorecal.runs.starter.lines import Draft, toml


def write_roles(draft: Draft, layout: ExtractKind) -> None:
    """A run needs an outcome. So while a TO DO that it could do without is open, the outcome is held back too."""
    draft.lines.append("")
    by_date = layout.end and layout.end[0] == "default_date" and (layout.panel or not layout.outcome)
    if layout.arrears:
        _arrears(draft, layout)
    elif layout.worst and not by_date:
        draft.comment("worst")
        draft.set("default", layout.worst[0].name, active=False)
        draft.set("default_at", layout.worst[1], active=False)
        draft.guess("worst", column=toml(layout.worst[0].name))
    elif layout.outcome and (layout.outcome.sure or not by_date):
        _outcome(draft, layout.outcome, held=layout.in_doubt)
        draft.column("count", layout.count, sure=False)
        if layout.count and not layout.outcome.meanings:
            draft.set("default_value", 1, active=False)
    elif not by_date:
        draft.comment("no_outcome")
        draft.set("default", "", active=False)
        draft.guess("no_outcome")
        draft.comment("join")
        draft.set("join", [{"path": "defaults.csv", "on": layout.id.name if layout.id else ""}], active=False)
    if layout.age:
        draft.comment("where")
        draft.set("where", {toml_key(layout.age.name): 12}, active=False)
        draft.guess("where", column=toml(layout.age.name))
    if layout.end:
        key, end = layout.end
        draft.column(key, end.column, sure=end.sure and not layout.in_doubt)
    draft.lines.append("")
    if layout.date:
        _date(draft, layout.date, layout)
    else:
        draft.comment("no_date")
        draft.lines += ['# date = ""', "# horizon_months = 12", "# as_of = YYYY-MM-DD"]
        draft.guess("no_date")

    if layout.id or layout.segment or layout.weight or layout.exposure or layout.sample:
        draft.lines.append("")
    draft.column("id", layout.id)
    draft.column("segment", layout.segment)
    if layout.weight:
        draft.column("weight", layout.weight[0], sure=layout.weight[1])
    draft.column("exposure", layout.exposure)
    if layout.sample:
        draft.column("sample", layout.sample[0])
        if layout.sample[1] != "test":
            draft.set("test_value", layout.sample[1])


def _arrears(draft: Draft, layout: ExtractKind) -> None:
    assert layout.arrears
    column, threshold = layout.arrears
    draft.comment("arrears")
    if layout.outcome:
        draft.comment("state" if layout.state else "maybe_state", column=toml(layout.outcome.column.name))
    rule: dict[str, object] = {"column": column.name} | ({"default_at": threshold} if column.numbers else {})
    labels = list(column.numbers.words if column.numbers else column.counts)
    status = layout.outcome.column if layout.outcome and layout.outcome.column is not column else None
    if not labels and status and any(map(reads_as_default, status.counts)):
        rule["status_column"], labels = status.name, list(status.counts)
    if labels and not set(map(label_key, labels)) <= FLAG_WORDS.keys():
        draft.comment("arrears_labels", labels=", ".join(map(toml, labels)))
        bad, closed = (list(filter(reads, labels)) for reads in (reads_as_default, reads_as_closed))
        good = [label for label in labels if label not in bad + closed] if bad else []
        rule |= {
            "default_value": bad,
            "closed_value": [one for one in closed if one not in bad],
            "good_value": good,
        }
    elif not column.numbers:
        rule["default_at"] = 1
    draft.set("arrears", rule, active=False)
    draft.guess("arrears", column=toml(column.name))


def _outcome(draft: Draft, outcome: Outcome, *, held: bool) -> None:
    name, meanings = toml(outcome.column.name), outcome.meanings
    pairs = [f"{toml(label)} ({rows:,})" for label, rows in outcome.column.counts.items()]
    draft.comment("default")
    if not outcome.count:
        draft.comment("counts", counts="\n".join(f"  {pair}" for pair in pairs))
    if outcome.rivals:
        draft.comment("rivals", columns=", ".join(toml(column.name) for column in outcome.rivals))
    if held or not outcome.sure:
        draft.comment("held" if outcome.sure else "unsure")
    draft.set("default", outcome.column.name, active=outcome.sure and not held)
    draft.guess("outcome" if outcome.sure else "unsure", column=name)
    if outcome.rivals:
        draft.guess("rivals", columns=", ".join(toml(column.name) for column in outcome.rivals))
    draft.column("count", outcome.count)
    if outcome.sure and not outcome.settled:
        draft.comment("meanings" if len(meanings) > 1 else "meaning")
        draft.guess("meanings", counts=", ".join(pairs))
    elif outcome.sure and meanings:
        draft.guess("meaning", values=", ".join(map(toml, meanings["default_value"])))
    listed = [label for labels in meanings.values() for label in labels]
    if len(meanings) > 1 and (others := [label for label in outcome.column.counts if label not in listed]):
        draft.comment("unlisted", labels=", ".join(map(toml, others)))
    for key, labels in meanings.items():
        value = labels[0] if len(meanings) == len(labels) == 1 else labels
        draft.set(key, value, active=outcome.sure and outcome.settled)


def _first_pool_mature(date: DateColumn) -> str:
    """When the first cohort has had 12 months, if the rows are pools: years, or all of one date. Otherwise empty."""
    periods = date.column.dates.periods if date.column.dates else None
    span = 1 if periods is None else max(int(periods.max()), 1)
    if date.days is None or (span < 12 and np.nanmin(date.days) < np.nanmax(date.days)):
        return ""
    following = np.nanmin(date.days).astype("datetime64[M]") + np.timedelta64(12 + span, "M")
    return str(following - np.timedelta64(1, "D"))


def _date(draft: Draft, date: DateColumn, layout: ExtractKind) -> None:
    column, span, last = date.column, draft.say("span.unread"), "YYYY-MM-DD"
    if date.days is not None:
        newest = np.nanmax(date.days)
        if column.dates and column.dates.periods is not None and column.dates.periods.max() == 1:
            newest = newest.astype("datetime64[M]") + np.timedelta64(1, "M") - np.timedelta64(1, "D")
        span = draft.say("span.read", first=np.nanmin(date.days), last=(last := str(newest)))
    if date.rivals:
        draft.comment("rivals", columns=", ".join(toml(rival.name) for rival in date.rivals))
    said = "date" if date.sure else "unsure_date"
    draft.comment(said, span=span)
    draft.set("date", column.name, active=date.sure)
    draft.guess(said, column=toml(column.name), span=span)
    if date.date_format in ("excel", "sas"):
        draft.comment(date.date_format)
        draft.set("date_format", date.date_format)
    elif date.date_format or (
        date.days is None and not (column.starts_with_dates or column.options.date_format)
    ):
        draft.comment("date_format")
        draft.set("date_format", date.date_format or "%d.%m.%Y", active=False)
        draft.guess("date_format")
    elif column.dates and column.dates.ambiguous:
        draft.comment("day_first")
        draft.set("day_first", True, active=False)
        draft.guess("day_first")
    if date.days is not None and (date.days == date.days.astype("datetime64[Y]"))[~np.isnat(date.days)].all():
        draft.comment("snapshot")
        draft.set("snapshot", True, active=False)
    draft.comment("maturity_dated" if layout.end or layout.arrears else "maturity")
    # The last date in the data is a safe example: with it, no immature row passes as mature.
    if (first := _first_pool_mature(date)) > last:
        draft.comment("none_mature", last=last, first=first)
        last = first
    draft.lines += ["# horizon_months = 12", f"# as_of = {last}"]
    draft.lines += [] if layout.end or layout.arrears else ["# all_mature = true"]
    draft.guess("maturity_dated" if layout.end or layout.arrears else "maturity")
