"""The demo: a first calibration, its approval and, a year later, a run that proposes a shift."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from scorecal.core.resources import TEMPLATES
from scorecal.io.atomic import make_folder, write_whole
from scorecal.results.run import Results
from scorecal.runs.result import Run
from scorecal.runs.run import run
from scorecal.store.approvals import approve

_THEME = b'organisation = "Demo on synthetic data"\n'
_MONTHS = 48
_LAST_DAY = np.datetime64("2026-12-31")


def demo(out: str | Path = "scorecal-demo") -> tuple[Run[Results], Run[Results]]:
    """Write synthetic loans and a config into `out`, and return the first run and the one a year later.

    Nothing is overwritten: if the folder has these files already, a numbered folder inside it is used.

    Args:
        out: The folder to write into.

    Returns:
        The first run, which is approved, and the later one.

    Raises:
        ScorecalError: The folder cannot be written.

    Examples:
        >>> import scorecal as sc
        >>> [run.results["cards"]["app"]["decision"] for run in sc.demo("demo")]
        ['initial', 'shift']
    """
    files = {
        "loans.csv": synthetic_loans().to_csv(index=False).encode(),
        "scorecal.toml": (TEMPLATES / "demo.toml").read_bytes(),
        "theme.toml": _THEME,
    }
    folders = itertools.chain([Path(out)], (Path(out) / f"demo-{number}" for number in itertools.count(2)))
    folder = next(f for f in folders if not any((f / name).exists() for name in (*files, "reports")))
    make_folder(folder)
    for name, content in files.items():
        write_whole(folder / name, content)
    first = run(folder / "scorecal.toml", as_of="2025-12-31")
    approve(first.folder, by="scorecal demo", reference="First calibration", effective="2026-01-31")
    return first, run(folder / "scorecal.toml")


def synthetic_loans(rows: int = 48_000, seed: int = 2026) -> pd.DataFrame:
    """Loans opened from 2023 to 2026, as known at the end of 2026, with three scores of one hidden risk.

    Risk at the same score rises by 0.3 in log-odds from 2025. The application card's points are a little
    optimistic, the bureau score bends and has codes, and the model's probability is over-confident and
    comes from a 50/50 sample.
    """
    random = np.random.default_rng(seed)
    month = np.sort(random.integers(0, _MONTHS, rows))
    opened = (
        np.datetime64("2023-01")
        + month.astype("timedelta64[M]")
        + random.integers(0, 28, rows).astype("timedelta64[D]")
    )
    channel = random.choice(["branch", "online", "broker"], rows, p=[0.45, 0.4, 0.15])
    risk = random.normal(0.0015 * month, 1)
    bad = random.random(rows) < expit(-3.85 + 1.25 * risk + 0.3 * (month >= 24))
    default_date = opened + np.round(random.triangular(60, 240, 360, rows)).astype(int).astype(
        "timedelta64[D]"
    )
    bad &= default_date <= _LAST_DAY

    def view(noise: float) -> np.ndarray:
        """The best guess at the risk from a noisy sight of it."""
        return (risk + random.normal(0, noise, rows)) / (1 + noise**2)

    bureau = np.round(300 + 600 * expit(0.6 - 1.5 * view(0.9))).astype(int)
    draw = random.random(rows)
    bureau[draw < 0.05] = 9003
    bureau[draw < 0.02] = -1
    return pd.DataFrame(
        {
            "loan": np.arange(1, rows + 1),
            "opened": opened,
            "channel": channel,
            "amount": np.round(random.lognormal(9, 0.6, rows), -2).astype(int),
            "app_points": np.round(600 - 20 / np.log(2) * (0.05 + 1.2 * view(0.6))).astype(int),
            "bureau": bureau,
            "model_prob": np.round(expit(-0.6 + 2.0 * view(0.45)), 6),
            "bad": bad.astype(int),
            "default_date": np.where(bad, default_date, np.datetime64("NaT", "D")),
        }
    )
