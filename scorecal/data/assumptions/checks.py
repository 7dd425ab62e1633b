"""The list of checks, and what becomes of the issues that they find."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from scorecal.config.model import Config
from scorecal.core.errors import ScorecalError
from scorecal.core.labels import label_key
from scorecal.core.wording import Phrase, english, phrase
from scorecal.data.assumptions.follow_up import dated_on_own_row, gaps, other_endings, undated_defaults
from scorecal.data.assumptions.issue import DataIssue, Extract
from scorecal.data.assumptions.maturity import stale_extract, undeclared_date
from scorecal.data.assumptions.outcomes import blank_outcomes, state_as_outcome, undeclared_id
from scorecal.data.assumptions.rows import mixed_ages, selects_on_outcome, unmatched_defaults
from scorecal.data.assumptions.sampling import development_sample, undeclared_weight
from scorecal.data.assumptions.versions import new_score_version
from scorecal.data.portfolio import Portfolio

# A cause comes before what could be its symptom, and the first issue that is not confirmed stops the run.
CHECKS: tuple[Callable[[Extract], Iterator[DataIssue]], ...] = (
    unmatched_defaults,
    selects_on_outcome,
    gaps,
    other_endings,
    dated_on_own_row,
    undated_defaults,
    blank_outcomes,
    undeclared_weight,
    development_sample,
    undeclared_id,
    state_as_outcome,
    undeclared_date,
    mixed_ages,
    stale_extract,
    new_score_version,
)
# No check can speak for or against these.
_TAKEN_ON_TRUST = {"new_rows": phrase("confirmed.new_rows")}


@dataclass(frozen=True)
class Confirmation:
    """A `line` of the config that confirms something, and what a check `found` against it, if anything."""

    line: str
    found: Phrase | None


def check_assumptions(portfolio: Portfolio, config: Config) -> list[Confirmation]:
    """Stop if the data show that the PDs would be materially wrong, and else list what the config confirms."""
    given = {
        _key(setting, value): Confirmation(_line(setting, [value]), _TAKEN_ON_TRUST.get(setting))
        for setting, values in config.data.confirmed
        for value in (values if isinstance(values, list) else [values])
        if value
    }
    overruled = []
    extract = Extract(portfolio, config)
    for issue in (issue for check in CHECKS for issue in check(extract)):
        if (key := _key(issue.setting, issue.value)) not in given:
            raise ScorecalError(
                _message(portfolio.name, issue, getattr(config.data.confirmed, issue.setting))
            )
        overruled.append(Confirmation(given[key].line, issue.found))
    lines = {confirmation.line for confirmation in overruled}
    return overruled + [confirmation for confirmation in given.values() if confirmation.line not in lines]


def _key(setting: str, value: object) -> tuple[str, str]:
    return setting, label_key(value)


def _line(setting: str, values: Sequence[object]) -> str:
    texts = [
        str(value) if isinstance(value, date) else json.dumps(value, ensure_ascii=False) for value in values
    ]
    return f"confirmed.{setting} = " + (f"[{', '.join(texts)}]" if isinstance(values[0], str) else texts[0])


def _message(source: str, issue: DataIssue, before: object) -> str:
    line = _line(issue.setting, [*before, issue.value] if isinstance(before, list) else [issue.value])
    lapsed = f" The config confirms this for {before}, and no other date." if isinstance(before, date) else ""
    return (
        f"{source}: {english(issue.found)}{lapsed}\n{issue.remedy}\n"
        f"If you know that the config is right as it is, add this under [data], and the report will show it:\n  {line}"
    )
