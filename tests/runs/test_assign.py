import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import scorecal as sc
from tests.support import DATED, config, loans

SCALE = sc.MasterScale.of(
    {"A": 0.01, "B": 0.02, "C": 0.04, "D": 0.08, "E": 0.16, "F": 0.32, "G": 1},
    pds=[0.006, 0.015, 0.03, 0.058, 0.115, 0.225, 0.43],
)
STILL, DRIFTED = loans(40_000), loans(40_000, drift=0.4)


def settings(assign, **sections):
    return config(DATED, scale={"grades": SCALE, "assign": assign} | sections.pop("scale", {}), **sections)


def approved(out, settings, data=STILL, **decision):
    first = sc.run(settings, data=data, as_of="2025-12-31", out=out)
    sc.approve(first.folder, by="Committee", **decision)
    return first


def year(data, number):
    return data[data["opened"].dt.year == number]


@pytest.mark.parametrize("assign", ["table", "mean"])
def test_every_route_gives_the_grades_pd_with_segments_use_margins_and_a_floor(tmp_path, assign):
    data = STILL.assign(points=STILL["points"].where(STILL.index % 4 > 0))
    cards = {"app": {"score": "points", "by": "product"}, "ml": {"score": "prob"}}
    margins = {"A": {"relative": 0.1, "reason": "Data"}}
    own = settings(
        assign, cards=cards, portfolio={"use": ["app", "ml"]}, margins=margins, scale={"floor": 0.008}
    )
    approved(tmp_path, own, data)
    app, ml = sc.in_force(own, out=tmp_path).values()
    fitted = app.unassigned().predict(data["points"], segment=data["product"])
    fitted = fitted.where(data["points"].notna(), ml.unassigned().predict(data["prob"]))
    window = fitted[data["opened"].dt.year == 2024]
    if assign == "table":
        wanted = np.maximum(SCALE.pds, 0.008)[SCALE.positions(fitted)]
    else:
        keys = SCALE.grade(fitted) + data["points"].notna().astype(str)
        wanted = keys.map(window.groupby(keys).mean()).to_numpy()
    scored, known = sc.apply(own, data, out=tmp_path), ~np.isnan(wanted)
    assert scored["portfolio_pd"][known].to_numpy() == approx(wanted[known], rel=1e-9)
    assert scored["portfolio_grade"].tolist() == SCALE.grade(fitted).tolist()
    connection = duckdb.connect()
    connection.register("scores", data.assign(row=data.index))
    found = connection.sql(sc.export(own, "duckdb", out=tmp_path)[0].read_text()).df().sort_values("row")
    assert found["portfolio_pd"].to_numpy() == approx(scored["portfolio_pd"].to_numpy(), rel=1e-9)


@pytest.mark.parametrize("assign", ["table", "mean"])
def test_a_still_book_is_kept_and_a_drifted_one_shifted(tmp_path, assign):
    first = approved(tmp_path, settings(assign))
    kept, shifted = (sc.run(settings(assign), data=data, out=tmp_path) for data in (STILL, DRIFTED))
    assert [run.summary.loc["app", "decision"] for run in (kept, shifted)] == ["keep", "shift"]
    assert kept.calibrations["app"].assigned == first.calibrations["app"].assigned
    rows, card = year(DRIFTED, 2025), shifted.calibrations["app"]
    assert (card.predict(rows["points"]).mean() == approx(rows["bad"].mean())) == (assign == "mean")
    tested = shifted.tables["backtests"].iloc[0]
    assert tested["pd"] == approx(first.calibrations["app"].predict(rows["points"]).mean())
    assert shifted.tables["impact"]["new_mean_pd"][0] == approx(
        card.predict(year(DRIFTED, 2026).query("bad == 0")["points"]).mean()
    )
    assert sc.verify(shifted.folder, data=DRIFTED).ok


@pytest.mark.parametrize(("before", "after"), [(None, "table"), ("table", "mean"), ("mean", None)])
def test_a_change_of_assign_waits_for_approval(tmp_path, before, after):
    first = approved(tmp_path, settings(before)).calibrations["app"]
    later = sc.run(settings(after), data=STILL, out=tmp_path)
    assert later.results["cards"]["app"]["changes"][0] == "assign"
    assert sc.in_force(settings(after), out=tmp_path)["app"].assigned == first.assigned
    sc.approve(later.folder, by="Committee")
    now = sc.in_force(settings(after), out=tmp_path)["app"]
    assert now.assigned != first.assigned and bool(now.assigned) == bool(after)
    assert now.unassigned().predict(600) == first.unassigned().predict(600)


def test_a_decided_level_makes_the_means_afresh(tmp_path):
    approved(tmp_path, settings("mean"), level=0.15, reason="Outlook")
    assert sc.in_force(settings("mean"), out=tmp_path)["app"].predict(
        year(STILL, 2024)["points"]
    ).mean() == approx(0.15)


def test_pds_that_all_err_one_way_are_flagged_and_an_unused_column_is_named(tmp_path):
    high = sc.MasterScale(SCALE.names, SCALE.upper, (*SCALE.upper[:-1], 0.9))
    notes = sc.run(settings("table", scale={"grades": high}), data=STILL, out=tmp_path).results["cards"][
        "app"
    ]["notes"]
    assert any("materially far" in note for note in notes) and any("from A to G" in note for note in notes)
    unused = sc.run(settings(None), data=STILL, out=tmp_path, dry_run=True)
    assert any("column pd is not used" in note for note in unused.results["cards"]["app"]["notes"])


def test_an_adoption_takes_the_table_and_refuses_means(tmp_path):
    line = {
        "by": "Committee",
        "intercept": 17.2,
        "slope": -0.0345,
        "seen_until": "2024-12-31",
        "out": tmp_path,
    }
    with pytest.raises(sc.ScorecalError, match="reads no data"):
        sc.adopt(settings("mean"), **line)
    sc.adopt(settings("table"), **line)
    assert sc.in_force(settings("table"), out=tmp_path)["app"].predict(570) == approx(0.058)
    assert sc.run(settings("table"), data=STILL, out=tmp_path).results["cards"]["app"]["changes"] == []


def test_unsound_grades_get_a_scale_whose_grades_differ(tmp_path):
    found = sc.run(config(), data=loans(3000), out=tmp_path, dry_run=True)
    suggested = found.tables["suggested_scale"]
    assert not found.tables["neighbours"]["differ"].all()
    assert suggested["default_rate"].is_monotonic_increasing and suggested["share"].sum() == approx(1)


def test_apply_gives_back_the_kind_of_frame_that_it_was_given(tmp_path):
    card = approved(tmp_path, settings(None)).calibrations["app"]
    rows = STILL.iloc[::-7]
    scored = sc.apply(settings(None), rows, out=tmp_path)
    pd.testing.assert_frame_equal(scored[rows.columns], rows)
    assert scored["app_pd"].to_numpy() == approx(card.predict(rows["points"]).to_numpy())
    assert (
        sc.apply(settings(None), pl.from_pandas(rows), out=tmp_path)["app_pd"].to_list()
        == scored["app_pd"].tolist()
    )
    rows.to_csv(tmp_path / "rows.csv")
    with pytest.raises(sc.ScorecalError, match="Name the file"):
        sc.apply(settings(None), tmp_path / "rows.csv", out=tmp_path)
