"""Segment levels on synthetic books with known PDs: their error, and how often their intervals hold the truth.

python -m benchmarks.segments [books]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.verdicts import approval, levelled

ROWS, MONTHS = 40_000, 36
# The number of segments, the spread of their true levels, and what happens to the first of them.
KINDS = {
    "60 alike": (60, 0.0, ""),
    "60 alike, one apart": (60, 0.0, "apart"),
    "60 differ": (60, 0.3, ""),
    "5 differ": (5, 0.5, ""),
    "2 differ": (2, 0.5, ""),
    "5, one breaks": (5, 0.3, "breaks"),
    "5, one drifts": (5, 0.3, "drifts"),
    "5, mix and book drift": (5, 0.3, "mix"),
}


def book(seed: int, segments: int, spread: float, event: str, rows: int = ROWS) -> pd.DataFrame:
    """Riskier segments also score lower. `today` is each row's true PD if it were opened in the last month."""
    random = np.random.default_rng(seed)
    level, month = random.normal(0, spread, segments), random.integers(0, MONTHS, rows)
    level[0] += event == "apart"
    segment = random.integers(0, segments, rows)
    if event == "mix":
        segment[random.random(rows) < (month / MONTHS) ** 2 / 2] = 0
    risk = random.normal(size=rows) + level[segment]

    def pds(month: np.ndarray) -> np.ndarray:
        own = {"breaks": 0.7 * (month >= MONTHS - 12), "drifts": 0.02 * month}.get(event, 0)
        return expit(
            -3.2 + 0.9 * risk + level[segment] + own * (segment == 0) + 0.015 * month * (event == "mix")
        )

    return pd.DataFrame(
        {
            "opened": (np.datetime64("2022-01") + month.astype("timedelta64[M]")).astype("datetime64[s]"),
            "branch": segment,
            "points": np.round(600 - 30 * risk),
            "bad": (random.random(rows) < pds(month)).astype(int),
            "today": pds(np.full(rows, MONTHS - 1)),
        }
    )


def measured(frame: pd.DataFrame, by: str | None) -> tuple[float, float, float]:
    """The excess log-loss in units of 0.0001, the spread of the levels, and the share of true PDs within limits."""
    final = approval(levelled(frame, card={"by": by})).calibration
    segment, true = frame[by] if by else None, frame["today"]
    pds = final.predict(frame["points"], segment=segment)
    lower, upper = final.interval(frame["points"], segment=segment)
    excess = true * (logit(true) - logit(pds)) + np.log((1 - true) / (1 - pds))
    spread = np.std(final.segments.shifts[:-1]) if final.segments else 0.0
    return 1e4 * excess.mean(), spread, ((lower <= true) & (true <= upper)).mean()


def is_noticed(frame: pd.DataFrame) -> bool:
    """Whether a run finds that a segment has moved, a year after the first two years' levels were approved."""
    approved = approval(levelled(frame[frame["opened"] < "2024"], card={"by": "branch"}))
    return levelled(frame, approved, card={"by": "branch"}).evidence.segment.fails


if __name__ == "__main__":
    lines = {}
    for name, kind in KINDS.items():
        books = [book(seed, *kind) for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 20)]
        pooled, own = (np.mean([measured(frame, by) for frame in books], axis=0) for by in (None, "branch"))
        lines[name] = [pooled[0], *own, np.mean([is_noticed(frame) for frame in books])]
    columns = ["excess, one level", "excess, by", "spread of levels", "coverage", "move found"]
    print(pd.DataFrame.from_dict(lines, orient="index", columns=columns).round(3).to_string())
