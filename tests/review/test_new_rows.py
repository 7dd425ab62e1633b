"""Undated rows test an approved calibration only if ids or the config show them to be new."""

import numpy as np
import pytest

import scorecal as sc
from benchmarks.extracts import loans
from scorecal.data.accounts import are_new, count_sketch
from tests.support import config

CARDS = {"app": {"score": "score"}}


def closed(seed, first_id=0):
    frame = loans(100, seed)[["opened", "score", "truth"]].rename(columns={"truth": "bad"})
    return frame.assign(loan=first_id + frame.index)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    out = tmp_path_factory.mktemp("reports")
    first = sc.run(config({"id": "loan"}, CARDS), data=closed(41), out=out)
    sc.approve(first.folder, by="Committee")
    return lambda frame, **data: sc.run(config(data, CARDS), data=frame, out=out).results["cards"]["app"]


@pytest.mark.parametrize("data", [{}, {"id": "loan"}])
def test_the_approved_rows_less_a_few_are_no_evidence(later, data):
    card = later(closed(41)[7:], **data)
    assert (card["decision"], card["evidence"]["level"]["rows"]) == ("insufficient", 0)
    assert "confirmed.new_rows = true" in card["reason"]


@pytest.mark.parametrize("data", [{"confirmed": {"new_rows": True}}, {"id": "loan"}])
def test_other_ids_or_a_declaration_make_rows_new(later, data):
    frame = closed(42, first_id=10_000)
    card = later(frame, **data)
    assert card["decision"] != "insufficient" and card["evidence"]["level"]["observed"] == frame["bad"].sum()


def test_after_an_undated_approval_cohorts_that_matured_since_are_new(later):
    frame = closed(43)
    frame["opened"] = frame["opened"].where(frame.index % 2 == 0, np.datetime64("2150-06-15"))
    card = later(frame, date="opened", horizon_months=1, as_of="2151-12-31")
    assert card["evidence"]["level"]["rows"] in range(len(frame) // 2, len(frame) // 2 + 51)


@pytest.mark.parametrize(
    ("before", "now"), [(500, 500), (100_000, 100_000), (200_000, 10_000), (5_000, 60_000)]
)
def test_a_sketch_tells_new_ids_from_seen_ones(before, now):
    ids = np.random.default_rng(before).integers(1, 2**64, before + now, dtype=np.uint64)
    seen = count_sketch(ids[:before])
    assert are_new(count_sketch(ids[before:]), seen)
    assert not are_new(count_sketch(ids[: min(now, before)]), seen)
    assert not are_new(None, seen)
    if now == before:
        assert not are_new(count_sketch(ids[before * 3 // 4 :][:now]), seen)
