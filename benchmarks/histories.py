"""Seeded synthetic books of eight years, whose true PDs are known: still ones, moving ones and passing events."""

import numpy as np
import pandas as pd
from scipy.special import expit

FIRST, MONTHS, HORIZON = np.datetime64("2017-01"), 99, 12
# The first run has two mature years, and the last is followed by a quarter's loans.
STEPS = list(range(35, 95, 3))
SIZES = (150, 500, 3000)
STILL = ("still", "mix cycle", "seasons")
MOVING = ("step", "creep", "random walks", "recession", "cycle", "slope break")
PASSING = ("fraud", "odd month", "payment holiday", "raised cut-off", "late booking")
KINDS = (*STILL, *MOVING, *PASSING)
# The methods were tuned on the development books alone. The reported ones have other seeds, sizes of move,
# default rates and timing of defaults.
BOOKS = {
    "development": {"seed": 1, "level": -3.5, "spread": 35, "size": (0.3, 0.6), "timing": (3.0, 2.5)},
    "reported": {"seed": 3, "level": -3.3, "spread": 32, "size": (0.25, 0.7), "timing": (2.5, 1.8)},
}


def book(kind, per_month, seed, books="development"):
    """Loans with the month of opening, of default and of its booking, and with their lasting PD.

    A passing event is no part of that PD, since nobody could have forecast it.
    """
    about = BOOKS[books]
    random = np.random.default_rng([about["seed"], KINDS.index(kind), per_month, seed])
    size, when = random.uniform(*about["size"]), random.integers(30, 66)
    level, mix, slope, by_calendar = _paths(kind, size, when, random)
    month = np.repeat(np.arange(MONTHS), per_month)
    points = np.round(random.normal(600 + mix[month], about["spread"]))
    if kind == "raised cut-off":
        accepted = (month < when) | (points >= 550 + 50 * size)
        month, points = month[accepted], points[accepted]

    # Defaults fall due over the twelve months after opening, and the calendar scales each month's share.
    ages = (np.arange(HORIZON) + 0.5) / HORIZON
    due = ages ** (about["timing"][0] - 1) * (1 - ages) ** (about["timing"][1] - 1)
    due = due / due.sum() * np.exp(by_calendar[np.arange(MONTHS)[:, None] + 1 + np.arange(HORIZON)])
    log_odds = (
        about["level"] + level[month] + np.log(due.sum(axis=1))[month] - slope[month] * (points - 600) / 30
    )
    bad = random.random(len(month)) < expit(log_odds + (kind == "odd month") * (month == when) * (0.5 + size))
    # Risky loans default sooner, which matters once the cut-off is raised.
    sooner = (kind == "raised cut-off") * (points[bad, None] - 570) / 12 * ages
    shown = np.cumsum(due[month[bad]] * np.exp(sooner), axis=1)
    came = np.full(len(month), np.nan)
    came[bad] = month[bad] + 1 + (random.random((bad.sum(), 1)) * shown[:, -1:] > shown[:, :-1]).sum(axis=1)

    if kind == "fraud":
        came[(month == when) & (random.random(len(month)) < size / 8)] = when + 3
    if kind == "payment holiday":
        # Four defaults in five are put off, and 70% of those come in the three months after it ends.
        end = when + round(10 * size)
        put_off = np.flatnonzero((came >= when) & (came < end) & (random.random(len(month)) < 0.8))
        later = end + random.integers(0, 3, len(put_off))
        came[put_off] = np.where(random.random(len(put_off)) < 0.7, later, np.nan)
    lag = random.exponential(5 * size, len(month)).round() * (kind == "late booking")
    columns = {"month": month, "points": points, "came": came, "booked": came + lag, "pd": expit(log_odds)}
    return pd.DataFrame(columns)


def _paths(kind, size, when, random):
    """By month: the cohorts' level, mean score and slope, and the level of the calendar month."""
    time, sign, phase = np.arange(MONTHS + HORIZON), random.choice([-1, 1]), random.uniform(0, 2 * np.pi)
    wave = np.sin(2 * np.pi * time / random.uniform(54, 84) + phase)
    level, mix, slope, by_calendar = 0.0 * time, 0.0 * time, 1.0 + 0 * time, 0.0 * time
    if kind in ("mix cycle", "cycle"):
        mix = -30 * size * wave
    if kind == "seasons":
        level = size / 2 * np.sin(2 * np.pi * time / 12 + phase)
    if kind == "step":
        level = sign * size * (time >= when)
    if kind == "creep":
        level = sign * size * 1.5 * (time / MONTHS - 0.5)
    if kind == "random walks":
        level, by_calendar = np.cumsum(random.normal(0, size / 12, (2, len(time))), axis=1)
    if kind == "recession":
        by_calendar = 1.5 * size * np.clip(np.minimum((time - when) / 4, (when + 26 - time) / 8), 0, 1)
    if kind == "cycle":
        level = 0.7 * size * wave
    if kind == "slope break":
        slope = np.where(time >= when, 1.35 if sign > 0 else 0.8, 1.0)
    return level, mix, slope, by_calendar


def known_at(loans, step):
    """What the lender's systems hold at the end of a month."""
    opened = loans[loans["month"] <= step]
    return opened.assign(came=opened["came"].where(opened["booked"] <= step))


def extract(loans):
    """The loans as a file would have them, with dates."""

    def day(months, of_month):
        return (FIRST + months.to_numpy().astype("timedelta64[M]")).astype("datetime64[s]") + np.timedelta64(
            of_month - 1, "D"
        )

    columns = {
        "opened": day(loans["month"], 15),
        "defaulted": day(loans["came"], 10),
        "points": loans["points"],
    }
    return pd.DataFrame(columns | {"bad": (loans["came"] - loans["month"] <= HORIZON).astype(int)})
