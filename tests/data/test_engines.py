import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest

import scorecal as sc
from tests.data.extracts import CLOSED, PANEL, closed_loans, followed, lines, panel
from tests.support import DATED, analysed, assert_same_figures, card_of, config, loans

# PySpark and DuckDB warn about their own dependencies, and leave sockets for the collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning",
    "ignore::FutureWarning",
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
)

CARDS = {
    "app": {"score": "App.Points", "special": [-1]},
    "ml": {"score": "prob", "kind": "probability"},
    "sme": {"score": "band", "grades": ["A", "B", "C"], "where": {"product": "sme"}},
}


@pytest.fixture(
    params=["polars", "lazy", "duckdb", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]
)
def engine(request, tmp_path):
    def load(frame):
        frame.to_parquet(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet", index=False)
        if request.param == "spark":
            return request.getfixturevalue("spark").read.parquet(str(path))
        return {"polars": pl.read_parquet, "lazy": pl.scan_parquet, "duckdb": duckdb.read_parquet}[
            request.param
        ](str(path))

    return load


@pytest.fixture(scope="module")
def frame():
    frame = loans(6000).rename(columns={"points": "App.Points"})
    frame["band"] = np.array(["C", "B", "A"])[np.digitize(frame["App.Points"], [550, 585])]
    frame["opened"] = frame["opened"].dt.date
    frame["status"] = np.where(frame["bad"], "Bad", "Good")
    frame["w"] = np.where(frame["bad"], 1, 2.5)
    frame["who"] = frame.groupby("opened").cumcount()
    frame.loc[::30, "App.Points"], frame.loc[5::70, "prob"], frame.loc[9::200, "status"] = -1, np.nan, None
    return frame


@pytest.mark.parametrize(
    "data",
    [
        DATED
        | {
            "default": "status",
            "default_value": "bad",
            "segment": "product",
            "weight": "w",
            "exposure": "amount",
        },
        DATED | {"id": "who", "weight": "amount", "exposure": "amount"},
    ],
)
def test_an_engine_gives_the_same_figures_as_pandas(frame, engine, data):
    impact = {"loss_rate": 0.4} if "exposure" in data else {}
    one, other = (analysed(rows, data, CARDS, impact=impact).results for rows in (frame, engine(frame)))
    assert_same_figures(one, other)


def test_an_engine_gives_a_panel_the_outcomes_that_pandas_gives_it(engine):
    rows = panel(400, 24, hazard=-3.5).sample(frac=1, random_state=0)
    known = followed(rows).groupby("line")["bad"].agg(["size", "sum"])
    found = lines(card_of(engine(rows.assign(month=rows["month"].dt.date)), PANEL))
    assert found["sample"] == tuple(known.loc["sample"])
    assert {line: -found[line][0] for line in known.index.drop("sample")} == dict(
        known["size"].drop("sample")
    )


def test_an_engine_reads_closing_dates_and_exclusions(engine):
    rows = closed_loans(3000).assign(other=lambda rows: rows["points"] // 10)
    data = CLOSED | {"exclude": [{"from": "2022-02-15", "to": "2022-08-31", "reason": "Holidays"}]}
    cards = {"app": {"score": "points"}, "other": {"score": "other"}}
    days = rows.assign(opened=rows["opened"].dt.date, closed=rows["closed"].dt.date)
    assert_same_figures(analysed(rows, data, cards).results, analysed(engine(days), data, cards).results)


def test_bad_values_get_the_same_errors_as_in_a_file(engine):
    rows = pd.DataFrame(
        {"points": ["500", "high"], "n": [500, 600], "bad": [1, 0], "w": [1, -1], "text": ["x", "y"]}
    )
    for data, card, message in (
        ({}, "points", r'column "points": .*"high"'),
        ({"weight": "w"}, "n", "-1 is not a sampling weight"),
        ({"default": "text"}, "n", "default_value"),
        ({}, "pionts", 'Did you mean "points"'),
    ):
        with pytest.raises(sc.ScorecalError, match=message):
            analysed(engine(rows), data, {"app": {"score": card}})


def test_a_whole_run_takes_an_engine(frame, tmp_path):
    done = sc.run(config({"weight": "w"}, CARDS), data=pl.from_pandas(frame), out=tmp_path)
    assert done.results["cards"]["ml"]["defaults"] == frame["bad"].sum()
    assert sc.verify(done.folder, data=frame).recomputed and sc.verify(done.folder, data=frame).ok


def test_a_monthly_pack_with_inputs_is_that_of_the_frame(engine, frame, tmp_path):
    frame = frame.drop(columns=["w", "who"])
    settings = config(DATED, {"app": {"score": "App.Points", "special": [-1], "inputs": ["prob", "band"]}})
    sc.approve(sc.run(settings, data=frame, as_of="2025-12-31", out=tmp_path / "runs").folder, by="Committee")
    own, other = (
        sc.monitor(settings, data=data, out=tmp_path / "runs", to=None).tables
        for data in (frame, engine(frame))
    )
    assert len(own["inputs"]) == 2
    for name in ("lights", "trend", "inputs", "input_bins", "backtests"):
        pd.testing.assert_frame_equal(own[name], other[name])
