"""Any sequence of commands, dates and interruptions leaves every command agreeing on what is in force."""

import errno
import os
import random
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

import scorecal as sc
from tests.support import DATED, config, loans

BY, SCORE, STEPS = "Model committee", 560, 50
ROW = pd.DataFrame({"points": [SCORE]})


class Killed(BaseException):
    pass


@dataclass
class Bank:
    """The commands, beside a model of the record: a list of (approval, effective day, PD at SCORE)."""

    settings: dict
    out: Path
    calendar: type
    draw: random.Random
    changes: list = field(default_factory=list)
    entries: int = 0
    proposal: object = None
    window: object = None
    done: set = field(default_factory=set)

    @property
    def in_force(self):
        return next((each for each in reversed(self.changes) if each[1] <= self.calendar.day), None)

    def day(self):
        return self.calendar.day + timedelta(self.draw.choice([0, 0, 20, 90]))

    def record(self, name, command, change):
        """One time in three, the command is stopped at one of its renames. It then counts wholly or not at all."""
        renames, replace = iter(range(self.draw.choice([0, 1, 2, *[99] * 6]))), os.replace

        def interrupted(*paths):
            if next(renames, None) is None:
                raise self.draw.choice([Killed(), OSError(errno.ENOSPC, "No space left on device")])
            replace(*paths)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("os.replace", interrupted)
            try:
                command(by=BY)
                written = True
            except Killed:
                self.done.add("killed")
                log = self.out / "approvals.jsonl"
                written = log.exists() and len(log.read_text().splitlines()) > self.entries
            except sc.ScorecalError as error:
                assert "No space" in str(error)
                written = False
        if written:
            self.entries += 1
            self.done.add(name)
            self.changes += [(self.entries, *change)] if change else []
            self.proposal = self.proposal if not change else None

    def run(self):
        drift = self.draw.choice([-0.7, 0.0, 0.7])
        data = loans(2500, self.draw.randrange(99), drift)
        self.proposal, self.window = (
            sc.run(self.settings, data=data),
            data["points"][data["opened"].dt.year == 2025],
        )
        results = self.proposal.results
        tested = results["cards"]["app"]["approved"]
        assert (tested and tested["approval"]["number"]) == (self.changes[-1][0] if self.changes else None)
        assert results["history"]["in_force"] == ({"app": self.in_force[0]} if self.in_force else {})

    def adopt(self):
        intercept, day = self.draw.uniform(16, 18), self.day()
        options = {"intercept": intercept, "slope": -0.035, "seen_until": "2023-12-31", "effective": day}
        self.record(
            "adopt", partial(sc.adopt, self.settings, **options), (day, expit(intercept - 0.035 * SCORE))
        )

    def decide(self, name):
        if self.proposal is None:
            self.run()
        run, day = self.proposal, self.day()
        command = partial(sc.approve, run.folder, effective=day, reason="Discussed")
        if name == "keep" and self.changes:
            self.record(name, partial(command, keep=True), None)
            self.proposal = None
        elif name == "level":
            level = self.draw.uniform(0.05, 0.2)
            wanted = run.calibrations["app"].shift_to(level, on=self.window).predict(SCORE)
            self.record(name, partial(command, level=level, force=True), (day, wanted))
        else:
            self.record("approve", command, (day, run.calibrations["app"].predict(SCORE)))

    def revert(self):
        runs = sc.history(self.settings).approvals.set_index("number")["run"]
        if earlier := [each for each in self.changes if runs[each[0]] != runs[self.changes[-1][0]]]:
            number, _, pd_then = self.draw.choice(earlier)
            folder, day = self.out / runs[number], self.day()
            self.record("revert", partial(sc.approve, folder, revert=True, effective=day), (day, pd_then))

    def wait(self):
        self.calendar.day += timedelta(30)

    def check(self):
        history = sc.history(self.settings)
        assert history.approvals["number"].tolist() == list(range(1, self.entries + 1))
        listed = history.runs.query("status == 'in_force'")["run"].tolist()
        if self.in_force is None:
            with pytest.raises(sc.ScorecalError, match="has a calibration in force"):
                sc.in_force(self.settings)
            assert not listed
            return
        number, _, wanted = self.in_force
        assert listed == [history.approvals["run"][number - 1]]
        scored = pd.read_csv(sc.apply(self.settings, ROW, to=self.out / "scored.csv").path)
        sql = sc.export(self.settings, "sqlite")[0].read_text()
        with closing(sqlite3.connect(":memory:")) as database:
            ROW.to_sql("scores", database)
            found = [each["app_pd"][0] for each in (scored, pd.read_sql(sql, database))]
        assert [*found, sc.in_force(self.settings)["app"].predict(SCORE)] == approx([wanted] * 3, rel=1e-9)
        assert f"approval {number} by" in sql


@pytest.mark.usefixtures("no_workbook")
def test_every_command_agrees_on_what_is_in_force_at_every_step(tmp_path, calendar):
    settings = config(DATED, {"app": {"score": "points", "method": "platt"}}, target={"window_months": 12})
    bank = Bank(settings | {"output": {"folder": str(tmp_path)}}, tmp_path, calendar, random.Random(3))
    steps = [
        bank.run,
        bank.adopt,
        bank.revert,
        bank.wait,
        *(partial(bank.decide, name) for name in ("approve", "keep", "level")),
    ]
    for _ in range(STEPS):
        bank.draw.choice(steps)()
        bank.check()
    bank.run()
    assert bank.done == {"adopt", "approve", "keep", "level", "revert", "killed"}
