"""Random configs and awkward rows, on which every route must give an account the PD that `predict` gives it."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import scorecal as sc
from tests.exporting.data_step import run_data_step
from tests.exporting.examples import read_csv

SEEDS = range(6)
BY = "Model committee"


def accounts(random, size, terms, products):
    risk = random.normal(size=size)
    frame = pd.DataFrame({"product": random.choice(products, size), "term": random.choice(terms, size)})
    for name, code in (("first", -1), ("second", 9003)):
        points = np.clip(600 - 30 * (risk + random.normal(0, 0.5, size)), 500, 700).round()
        frame[name] = np.select(
            [random.random(size) < 0.1, random.random(size) < 0.1], [code, np.nan], points
        )
    return frame.assign(bad=random.random(size) < 1 / (1 + np.exp(2.5 - risk - 0.5 * (frame["term"] == 0))))


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """For a seed: a config with its cards in force, rows to score, and the PD that the manual gives each."""

    @cache
    def drawn(seed):
        random, cards = np.random.default_rng(seed), {}
        is_adopted = seed % 3 == 0
        for name, code in (("first", -1), ("second", 9003)):
            card = {
                "score": name,
                "special": [code],
                "method": random.choice(["platt", "isotonic", "smooth"]),
            }
            card |= (
                {"where": {"product": ["loan", "贷款", *[""][: seed % 2]]}} if random.random() < 0.5 else {}
            )
            cards[f"{name}_card"] = (
                {"score": name} if is_adopted else card | ({"by": "term"} if random.random() < 0.7 else {})
            )
        config = {
            "data": {"default": "bad"},
            "cards": cards,
            "portfolio": {"use": list(cards)},
            "scale": {"floor": random.choice([0.0001, 0.02])},
            "output": {"folder": str(tmp_path_factory.mktemp("record"))},
        }
        if is_adopted:
            for name, slope in zip(cards, (-0.035, -0.03), strict=True):
                sc.adopt(
                    config,
                    card=name,
                    intercept=-3 - 600 * slope,
                    slope=slope,
                    special={"missing": 0.2},
                    by=BY,
                )
        else:
            past = accounts(random, 6000, [0, 36, *[np.nan][: seed % 2]], ["loan", "贷款", "lease", ""])
            sc.approve(sc.run(config, data=past).folder, by=BY)
        rows = accounts(random, 150, [0, 36, 84, np.nan], [" Loan", "贷款", "lease", ""]).drop(columns="bad")
        rows.loc[::7, "first"], rows.loc[::11, "second"] = 999, 380
        return config, rows, [right(config, sc.in_force(config), row) for row in rows.to_dict("records")]

    return drawn


def right(config, in_force, row):
    def covers(card):
        return "where" not in card or row["product"].strip().lower() in card["where"]["product"]

    covering = [name for name, card in config["cards"].items() if covers(card)]
    scores = {name: row[config["cards"][name]["score"]] for name in covering}
    # On an adopted line, 999 is a usual code.
    codes = {name: config["cards"][name].get("special", [999]) for name in covering}
    ordinary = [name for name in covering if scores[name] == scores[name] and scores[name] not in codes[name]]
    for name in (ordinary or covering)[:1]:
        segment = {"segment": [row["term"]]} if in_force[name].segments else {}
        try:
            with warnings.catch_warnings(action="ignore"):
                return in_force[name].predict([scores[name]], **segment)[0]
        except sc.ScorecalError:
            break
    return np.nan


def exported(config, format, tmp_path):
    return {path.name: path.read_bytes() for path in sc.export(config, format, to=tmp_path)}


def assert_agree(found, wanted):
    assert_allclose(np.array(found["portfolio_pd"], float), wanted, rtol=1e-9)


pytestmark = [pytest.mark.parametrize("seed", SEEDS), pytest.mark.xdist_group("pmml")]


@pytest.mark.filterwarnings("ignore::scorecal.ScorecalWarning")
def test_apply_agrees(bank, seed, tmp_path):
    config, rows, wanted = bank(seed)
    assert_agree(pd.read_parquet(sc.apply(config, rows, to=tmp_path / "a.parquet").path), wanted)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mysql"], indirect=True)
def test_sql_agrees(bank, seed, engine, tmp_path):
    config, rows, wanted = bank(seed)
    sql = exported(config, engine.dialect, tmp_path)[f"scorecal-{engine.dialect}.sql"].decode()
    table = pa.table({name: pa.array(rows[name].tolist()) for name in rows})
    assert_agree(engine(sql, table), wanted)
    with pytest.raises(Exception, match=r"(?i)ambiguous|duplicate"):
        engine(sql, table.append_column("first_card_pd", pa.array([0.001] * len(rows))))


def test_sas_agrees(bank, seed, tmp_path):
    config, rows, wanted = bank(seed)
    code = exported(config, "sas", tmp_path)["scorecal.sas"]
    assert code.isascii() or code.startswith(b"\xef\xbb\xbf")
    records = rows.astype(object).where(rows.notna(), None).assign(first_card_pd=0.001).to_dict("records")
    assert_agree(run_data_step(code.decode("utf-8-sig"), records), wanted)


def test_pmml_agrees(bank, seed, run_pmml, tmp_path):
    config, rows, wanted = bank(seed)
    table = pa.Table.from_pandas(rows.assign(term=rows["term"].astype("Int64").astype("string")))
    assert_agree(run_pmml(exported(config, "pmml", tmp_path)["scorecal.pmml"], table), wanted)


def test_the_lookup_tables_agree(bank, seed, tmp_path):
    config, rows, wanted = bank(seed)
    tables = {name: read_csv(content) for name, content in exported(config, "lookup", tmp_path).items()}

    def text(value):
        return "" if value != value else f"{value:g}"

    def look_up(step, row):
        lines, score = tables[step["table"]], row[step["column"]]
        if "by" in lines[0]:
            label = (
                text(row["term"])
                if text(row["term"]) in {line["segment"] for line in lines}
                else "(any other)"
            )
            lines = [line for line in lines if line["segment"] == label]
        own = (
            line for line in lines if line["kind"] in ("missing", "special") and line["score"] == text(score)
        )
        ranges = (line for line in lines if line["kind"] in ("range", "far"))
        return next(own, None) or next(line for line in ranges if score < float(line["score_below"] or "inf"))

    def pd_of(row):
        for step in tables["portfolio.csv"]:
            if not step["where"] or row["product"].strip().lower() in step["where"].partition("= ")[2].split(
                " or "
            ):
                line = look_up(step, row)
                if not step["needs"] or line["kind"] in ("range", "far"):
                    return line["pd"] or np.nan
        return np.nan

    assert_agree({"portfolio_pd": [pd_of(row) for row in rows.to_dict("records")]}, wanted)
