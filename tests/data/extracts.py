"""Synthetic extracts as banks keep them, and their outcomes worked out in plain pandas."""

import numpy as np
import pandas as pd
from scipy.special import expit

from scorecal.config.file import ConfigFile
from scorecal.data.assumptions import check_assumptions
from scorecal.runs.loading import read
from tests.support import config

PANEL = {
    "default": None,
    "id": "account",
    "date": "month",
    "arrears": {"column": "dpd", "default_at": 90},
    "horizon_months": 12,
    "as_of": "2025-12-31",
}
CLOSED = {
    "default": "status",
    "default_value": "Written off",
    "good_value": ["Repaid", "Open"],
    "closed_date": "closed",
    "date": "opened",
    "horizon_months": 12,
    "as_of": "2025-12-31",
}


def panel(accounts=1500, months=36, seed=0, gaps=0.01, hazard=-4.6):
    """Month-end snapshots up to December 2025, of accounts that open, default, cure, default again and leave."""
    random = np.random.default_rng(seed)
    risk, opens = random.normal(size=accounts), random.integers(-months, months, accounts)
    dpd, gone, parts = np.zeros(accounts, dtype=int), np.zeros(accounts, dtype=bool), []
    for number, month in enumerate(pd.date_range(end="2025-12-31", periods=months, freq="ME")):
        risk = 0.97 * risk + 0.24 * random.normal(size=accounts)
        falls, cures = random.random(accounts) < expit(hazard + risk), random.random(accounts) < 0.3
        mild = random.choice([0, 30, 60], accounts, p=[0.9, 0.07, 0.03])
        dpd = np.where(dpd >= 90, np.where(cures, 0, dpd + 30), np.where(falls, 90, mild))
        present = (opens <= number) & ~gone
        rows = {
            "account": np.arange(accounts),
            "month": month,
            "points": np.round(600 - 30 * risk),
            "dpd": dpd,
        }
        parts.append(pd.DataFrame(rows)[present & (random.random(accounts) >= gaps)])
        gone |= present & (random.random(accounts) < np.where(dpd >= 90, 0.2, 0.015))
    return pd.concat(parts, ignore_index=True).astype({"points": int})


def followed(frame, horizon=12, probation=3, default_at=90):
    """The snapshots, with `line` saying why each is left out, `bad`, `left` and `age`. By joins, and no loop."""
    month = pd.to_datetime(frame["month"])
    rows = frame.assign(m=month.dt.year * 12 + month.dt.month).sort_values("m", ignore_index=True)
    hits = rows.loc[rows["dpd"] >= default_at, ["account", "m"]].assign(hit=lambda hits: hits["m"])
    previous, following = (
        pd.merge_asof(rows[["account", "m"]], hits, on="m", by="account", direction=way)["hit"]
        for way in ("backward", "forward")
    )
    end, last = rows.groupby("account")["m"].transform("max"), rows["m"].max()
    reasons = [previous == rows["m"], rows["m"] - previous <= probation, rows["m"] + horizon > last]
    bad = following - rows["m"] <= horizon
    return rows.assign(
        line=np.select(reasons, ["in_default", "probation", "immature"], "sample"),
        bad=bad.astype(int),
        left=~bad & (end < last) & (end < rows["m"] + horizon),
        age=following.where(bad, end) - rows["m"],
    )


def closed_loans(rows=12_000, seed=0):
    """One row a loan, opened from 2021 to 2025, with its status and closing date as of the end of 2025."""
    random = np.random.default_rng(seed)
    risk = random.normal(size=rows)
    opened = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 1826, rows), "D")
    fails, repays = (
        random.exponential(365 * np.exp(2.9 - risk)),
        random.exponential(365 * np.exp(1 + risk / 2)),
    )
    closed = opened + pd.to_timedelta(np.minimum(np.minimum(fails, repays), 4000).round(), "D")
    over = closed <= "2025-12-31"
    return pd.DataFrame(
        {
            "opened": opened,
            "points": np.round(600 - 30 * risk).astype(int),
            "status": np.where(over, np.where(fails < repays, "Written off", "Repaid"), "Open"),
            "closed": closed.where(over),
            "amount": random.integers(1, 50, rows) * 100,
        }
    )


def confirmations(rows, data):
    """What a run's checks on the data let pass only because the config confirms it."""
    settings = ConfigFile.read(config(data)).resolve()
    return check_assumptions(read(rows, settings), settings)


def lines(card):
    """A card's reconciliation, which must add up, as the rows and defaults of each line."""
    *steps, sample = card["reconciliation"]
    for figure in ("rows", "defaults"):
        assert sum(step[figure] for step in steps) == sample[figure] == card[figure]
    found = {}
    for line in card["reconciliation"]:
        found[line["line"]] = tuple(np.add(found.get(line["line"], 0), (line["rows"], line["defaults"])))
    return found
