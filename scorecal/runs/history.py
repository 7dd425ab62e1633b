"""Listing the runs, approvals and open findings of an output folder."""

from dataclasses import dataclass, fields
from pathlib import Path

import pandas as pd

from scorecal.config.file import ConfigFile, ConfigLike
from scorecal.results.history import Headline, OpenFinding, Past, PastApproval
from scorecal.results.plain import plain
from scorecal.store.history import past_of, statuses
from scorecal.store.in_force import Record
from scorecal.store.log import Log


@dataclass(frozen=True, repr=False)
class History:
    """What `history` returns: frames, oldest first.

    `unreadable` names damaged run folders.

    `runs` has a row for each card of each run or adoption. Its `mean_pd` is the one recommended, and
    `decided_mean_pd` the one of an override. `findings` are those that are still open.
    """

    runs: pd.DataFrame
    approvals: pd.DataFrame
    unreadable: list[str]
    findings: pd.DataFrame

    def __repr__(self) -> str:
        runs = self.runs[["run", "as_of", "card", "decision", "status", "mean_pd"]]
        approvals = self.approvals[["number", "action", "run", "by", "effective"]]
        frames = (runs, approvals, self.findings[["card", "raised", "text"]])
        return (
            "\n\n".join(frame.to_string(index=False) for frame in frames if not frame.empty)
            or "There are no runs yet."
        )

    def _repr_html_(self) -> str:
        frames = (self.runs, self.approvals, self.findings)
        return "".join(frame.to_html(index=False) for frame in frames if not frame.empty)


def history(config: ConfigLike, *, out: str | Path | None = None) -> History:
    """List the runs, approvals and open findings in a config's output folder.

    Args:
        config: A TOML file, or the same content as a dict.
        out: The folder of runs and approvals, in place of the config's.

    Returns:
        `runs`, `approvals` and `findings` as frames, and the names of any `unreadable` run folders.

    Raises:
        ScorecalError: The config cannot be read, the log of approvals has been edited, or a card of the same
            name was approved there for another config.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.history("demo/scorecal.toml").approvals["reference"][0]
        'First calibration'
    """
    written = ConfigFile.read(config)
    record = Record.read(written.out(out))
    record.own(written, out, record.log.latest)
    found = past_of(record.log, written.card_names)
    approvals = pd.DataFrame(plain(found.approvals), columns=_names(PastApproval))
    findings = pd.DataFrame(plain(found.findings), columns=[*_names(OpenFinding), "text"])
    return History(_runs(found, record.log), approvals, found.unreadable, findings)


def _names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _runs(found: Past, log: Log) -> pd.DataFrame:
    decided = {
        (a.run, card): a.overrides[card].decided if card in a.overrides else None
        for a in found.approvals
        for card in a.cards
    }
    rows = [
        plain(run) | plain(run.figures) | {"decided_mean_pd": decided.get((run.run, run.card))}
        for run in found.runs
    ]
    status = statuses(log)
    rows += [
        {"run": a.run, "created": a.time, "card": card, "status": status[a.run, card], "decision": "adopted"}
        for a in found.approvals
        if a.action == "adopt" and not a.revert
        for card in a.cards
    ]
    columns = ["run", "created", "as_of", "card", "status", *_names(Headline), "decided_mean_pd"]
    frame = pd.DataFrame(sorted(rows, key=lambda row: row["created"]), columns=columns)
    return frame.astype({"decided_mean_pd": float})
