"""Rows by a card's segments, the one card that takes each row, and a challenger's rows beside its rival's."""

import numpy as np
import pandas as pd
import pytest

import scorecal as sc
from scorecal.config.file import ConfigFile
from scorecal.runs.loading import read
from tests.support import config

CARDS = {
    "bureau": {"score": "bureau", "special": [-1], "where": {"product": ["loan", "card"]}},
    "app": {"score": "app", "by": "Term", "where": {"product": ["loan", "lease"]}},
    "new": {"score": "new", "by": "product", "replaces": "app"},
}


def accounts(rows=3000):
    random = np.random.default_rng(5)
    return pd.DataFrame(
        {
            "account": random.integers(1, rows // 2, rows),
            "product": random.choice(["loan", "card", "lease", "other"], rows),
            "term": random.choice(["long", "LONG ", "short", ""], rows),
            "bureau": random.choice([-1, np.nan, 600, 650, 700], rows),
            "app": random.choice([np.nan, 10, 20, 30], rows),
            "new": random.integers(0, 5, rows),
            "bad": random.integers(0, 2, rows),
        }
    )


def portfolio_of(data, cards=CARDS, use=("bureau", "app"), **settings):
    return read(data, ConfigFile.read(config(settings, cards, portfolio={"use": list(use)})).resolve())


def card_of_row(row):
    covering = [name for name in ("bureau", "app") if row["product"] in CARDS[name]["where"]["product"]]
    return next((name for name in covering if row[name] > 0), covering[0] if covering else "")


def listed(**sides):
    """The count of each outcome, and score and segment on every side."""
    cells = next(iter(sides.values()))
    everything = np.ones(len(cells.strata), dtype=bool)
    picked = cells.entries(everything)
    columns = {
        "bad": np.repeat(cells.strata.bad, cells.sizes).astype(int),
        "count": cells.sums["count"][picked],
    }
    for name, side in sides.items():
        position = side.position[picked]
        columns[name] = np.nan_to_num(side.score[position])
        if side.segment:
            columns[f"{name}_by"] = [side.segment.values[at].lower() for at in side.segment.codes[position]]
    return (
        pd.DataFrame(columns).groupby([name for name in columns if name != "count"])["count"].sum().to_dict()
    )


def in_duckdb(frame):
    return pytest.importorskip("duckdb").from_df(frame)


def in_polars(frame):
    return pytest.importorskip("polars").from_pandas(frame)


@pytest.mark.parametrize(
    ("form", "settings"),
    [(pd.DataFrame, {}), (pd.DataFrame, {"id": "account"}), (in_duckdb, {}), (in_polars, {})],
)
def test_each_row_goes_to_one_card_with_its_segment_and_its_challenger(form, settings):
    frame = accounts()
    portfolio = portfolio_of(form(frame), **settings)
    plain = frame.assign(
        card=frame.apply(card_of_row, axis=1), term=frame["term"].str.strip().str.lower()
    ).fillna(0)

    def counted(card, *columns):
        return plain[plain["card"] == card].groupby(["bad", *columns]).size().to_dict()

    assert listed(bureau=portfolio.cards["bureau"]) == counted("bureau", "bureau")
    assert listed(app=portfolio.cards["app"]) == counted("app", "app", "term")
    assert listed(new=portfolio.cards["new"]) == plain.groupby(["bad", "new", "product"]).size().to_dict()
    pair = portfolio.pairs["new"]
    assert listed(app=pair.old, new=pair.new) == counted("app", "app", "term", "new", "product")


def test_folds_do_not_depend_on_the_order_of_rows_and_a_pair_is_folded_alike():
    frame = accounts()
    one, other = (
        portfolio_of(rows) for rows in (frame, frame.sort_values(["term", "product"], ascending=False))
    )
    for cells, same in [
        (one.cards["app"], other.cards["app"]),
        (one.pairs["new"].old, other.pairs["new"].new),
    ]:
        folded, twin = cells.folded(5), same.folded(5)
        assert folded.by_stratum().tolist() == twin.by_stratum().tolist()


def test_a_card_that_is_never_used_and_a_column_of_ids_as_segments_are_refused():
    cards = {"new": {"score": "new"}, "app": {"score": "app"}}
    with pytest.raises(sc.ScorecalError, match='card "app" is never used'):
        portfolio_of(accounts(), cards, ["new", "app"])
    assert portfolio_of(accounts(), cards, ["app", "new"]).cards["new"].sizes.any()
    with pytest.raises(sc.ScorecalError, match=r"more than 100 segments.*for by"):
        portfolio_of(accounts(), {"new": {"score": "new", "by": "account"}}, [])


@pytest.mark.xdist_group("spark")
def test_spark_gives_each_card_the_rows_that_a_frame_does(spark, tmp_path):
    accounts().to_parquet(tmp_path / "accounts.parquet")
    ours, theirs = (
        portfolio_of(accounts()),
        portfolio_of(spark.read.parquet(str(tmp_path / "accounts.parquet"))),
    )
    for name in CARDS:
        assert listed(card=theirs.cards[name]) == listed(card=ours.cards[name])
    assert listed(**vars(theirs.pairs["new"])) == listed(**vars(ours.pairs["new"]))
