"""Runs whose workbooks the tests read: between them, every method, kind of score and sheet."""

import numpy as np
import pandas as pd
import pytest

import scorecal as sc
from scorecal.runs.demo import demo

POINTS = {"anchor": 600, "good_bad_odds": 50, "pdo": 20}
LONG = "x" * 200
HOSTILE = ["=1+1", "#N/A", "a\x01\ufffeb", LONG, "B*", "BB", "~?"]


def loans(rows=6000):
    """Points that mean what POINTS says, and the same risk in other kinds of score."""
    random = np.random.default_rng(5)
    points = random.normal(570, 35, rows).round()
    pds = 1 / (1 + 50 * 2 ** ((points - 600) / 20))
    frame = pd.DataFrame({"bad": random.random(rows) < pds, "points": points, "percent": pds * 100})
    frame["rank"] = frame["points"].rank(pct=True) * 1000
    frame["vote"] = np.select([pds < 0.002, pds > 0.6], [0.0, 1.0], pds)
    frame["band"] = np.digitize(pds, [0.01, 0.02, 0.04, 0.08, 0.16, 0.3])
    frame["letter"] = np.array(list("ABCDEFG"))[frame["band"]]
    frame["coded"] = np.select([frame.index % 20 == 0, frame.index % 20 == 1], [-1, np.nan], points)
    frame["weight"] = random.choice([0.5, 3.0], rows)
    frame["id"] = frame.index % (rows // 3)
    frame["date"] = (2020 + frame.index // (rows // 3)).astype(str) + "-06-30"
    frame["flat"] = 7
    return frame


def every_kind():
    letters = {"score": "letter", "grades": list("ABCDEFG")}
    cards = {
        "platt": {"score": "coded", "method": "platt", "points": POINTS, "special": {"no_hit": [-1]}},
        "isotonic": {"score": "points", "method": "isotonic"},
        "smooth": {"score": "rank", "method": "smooth"},
        "vote": {"score": "vote", "kind": "probability"},
        "percent": {"score": "percent", "kind": "percent", "method": "isotonic"},
        "letters": letters,
        "prudent": letters | {"method": "most_prudent"},
        "moments": letters | {"method": "quasi_moment_matching"},
        "flat": {"score": "flat", "higher_is": "safer"},
    }
    margins = {"A": {"relative": 0.1, "reason": "Short of data."}, "C": True}
    return {"data": {"default": "bad"}, "cards": cards, "margins": margins, "scale": {"floor": 0.005}}


def weighted():
    data = {"default": "bad", "weight": "weight", "id": "id", "date": "date", "all_mature": True}
    cards = {"app": {"score": "points", "points": POINTS}}
    return {"data": data, "cards": cards, "target": {"basis": "long_run"}}


def hostile(frame):
    frame["label"] = np.array(HOSTILE)[frame["band"]]
    frame["segment"] = np.array(HOSTILE)[frame.index % 7]
    frame["worded"] = frame["points"].astype(object).mask(frame.index % 9 == 0, "=A1*")
    cards = {name: {"score": "points"} for name in ("Summary", "policy", "card", "CARD", "=1+1", LONG)}
    cards["#N/A"] = {"score": "label", "grades": HOSTILE}
    cards["a\x01b"] = {"score": "worded", "special": {"=2+2": ["=A1*"], LONG: [-5]}, "points": POINTS}
    scale = {"grades": dict(zip(HOSTILE, [0.01, 0.02, 0.04, 0.08, 0.16, 0.3, 1], strict=True))}
    return {"data": {"default": "bad", "segment": "segment"}, "cards": cards, "scale": scale}


def by_segment(frame):
    """The score overstates one channel by 25 points, which a level for each channel mends."""
    frame["channel"] = np.array(["web", "Branch*", ""])[frame.index % 3]
    frame["skewed"] = frame["coded"].mask(
        (frame["channel"] == "web") & (frame["coded"] > 0), frame["coded"] + 25
    )
    cards = {"app": {"score": "skewed", "special": [-1], "by": "channel"}, "plain": {"score": "points"}}
    return {"data": {"default": "bad"}, "cards": cards, "scale": {"floor": 0.005}}


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("reports"), loans()
    first, later = demo(folder / "demo")
    configs = {"every kind": every_kind(), "weighted": weighted(), "hostile": hostile(frame)}
    configs["chinese"] = weighted() | {"output": {"language": "zh"}}
    configs["segments"] = by_segment(frame)
    configs["assigned"] = configs["segments"] | {"scale": {"floor": 0.005, "assign": "mean"}}
    made = {name: sc.run(config, data=frame, out=folder / name) for name, config in configs.items()}
    return made | {"first": first, "later": later}


@pytest.fixture
def frame():
    return loans(1500)
