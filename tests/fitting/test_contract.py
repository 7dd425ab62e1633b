"""What holds for every method on every kind of score."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

import scorecal as sc

GRADES = list("ABCDEFG")
KINDS = {
    "points": (lambda risk: np.round(600 - 30 * risk), {}),
    "riskier points": (lambda risk: np.round(50 + 9 * risk), {}),
    "margin": (lambda risk: np.sinh(risk), {}),
    "probability": (lambda risk: np.round(expit(3 * risk - 2), 2), {}),
    "percent": (lambda risk: np.round(100 * expit(risk - 2), 1), {"kind": "percent"}),
    "grades": (
        lambda risk: np.array(GRADES)[np.clip(1.5 * risk + 3.5, 0, 6).astype(int)],
        {"grades": GRADES},
    ),
    "codes": (lambda risk: np.where(risk % 0.1 < 0.01, -1, np.round(600 - 30 * risk)), {"special": [-1, 9]}),
    "missing": (lambda risk: np.where(risk % 0.1 < 0.01, np.nan, np.round(600 - 30 * risk)), {}),
}


@pytest.fixture(params=KINDS, scope="module")
def data(request):
    random = np.random.default_rng(11)
    risk = random.normal(size=6000)
    score_of, options = KINDS[request.param]
    return score_of(risk), (random.random(6000) < expit(1.2 * risk - 2.5)).astype(int), options


@pytest.fixture(params=["auto", "platt", "isotonic", "smooth"])
def fit(request, data):
    return lambda score, default, **more: sc.fit(score, default, method=request.param, **data[2], **more)


def assert_same(one, other, score):
    assert one.method == other.method
    assert one.predict(score) == approx(other.predict(score), rel=1e-8)
    assert np.allclose(one.interval(score), other.interval(score), rtol=1e-6, atol=0)


def test_counts_equal_repeated_rows(data, fit):
    score, default, _ = data
    counts = pd.Series(default).groupby(score, dropna=False).agg(["sum", "size"])
    assert_same(
        fit(score, default), fit(counts.index.to_numpy(), counts["sum"], count=counts["size"]), score[:200]
    )


def test_row_order_and_container_do_not_matter_and_input_is_not_changed(data, fit):
    score, default, _ = data
    before, order = (score.copy(), default.copy()), np.random.default_rng(1).permutation(len(score))
    shuffled = fit(pd.Series(score[order], index=order), default[order].astype(bool).tolist())
    assert_same(fit(score, default), shuffled, score[:200])
    np.testing.assert_equal((score, default), before)


def test_the_unit_of_the_weights_does_not_matter(data, fit):
    score, default, _ = data
    weight = np.random.default_rng(2).uniform(0.5, 3, len(score))
    assert_same(fit(score, default, weight=weight), fit(score, default, weight=weight * 1e-5), score[:200])


def test_saving_and_loading_changes_nothing(data, fit, tmp_path):
    score, default, _ = data
    cal = fit(score, default).shift_to(0.03, on=score)
    cal.save(tmp_path / "card.json")
    assert json.loads((tmp_path / "card.json").read_text())["format"] == 3
    for copy in (sc.load(tmp_path / "card.json"), pickle.loads(pickle.dumps(cal))):
        np.testing.assert_equal(
            (copy.predict(score), copy.interval(score)), (cal.predict(score), cal.interval(score))
        )
        assert repr(copy) == repr(cal)


def test_a_shift_meets_its_target_and_keeps_the_ranking(data, fit):
    score, default, _ = data
    cal, weight = fit(score, default), np.arange(len(score)) % 5
    before = cal.predict(score)
    for target in (1e-5, 0.035, 0.97):
        pds = cal.shift_to(target, on=score, weight=weight).predict(score)
        assert np.average(pds, weights=weight) == approx(target, abs=1e-12, rel=1e-10)
        assert (np.diff(pds[np.argsort(before)]) >= -1e-15).all() and pds.min() > 0 and pds.max() < 1


def test_the_mean_pd_is_the_default_rate_and_lies_within_the_interval(data, fit):
    score, default, _ = data
    cal = fit(score, default)
    pds, (lower, upper) = cal.predict(score), cal.interval(score)
    assert pds.mean() == approx(default.mean(), rel=2e-3 if cal.special else 1e-7)
    assert ((lower < pds) & (pds < upper)).all()


def test_a_long_input_is_predicted_as_its_parts_are(data, fit):
    score, default, _ = data
    cal = fit(score, default)
    assert cal.predict(score) == approx(
        np.concatenate([cal.predict(part) for part in np.split(score, 6)]), rel=1e-12
    )


def test_a_cut_off_has_the_pd_asked_for(data, fit):
    cal = fit(*data[:2])
    pd_at_cut_off = cal.predict(cal.score_at(0.1))
    assert pd_at_cut_off <= 0.1 if cal.kind == "grades" else pd_at_cut_off == approx(0.1)


@pytest.mark.filterwarnings("ignore::scorecal.ScorecalWarning")
@pytest.mark.parametrize("method", ["auto", "platt", "isotonic", "smooth"])
@given(
    st.lists(
        st.tuples(st.integers(-(10**6), 10**6), st.integers(0, 30), st.integers(0, 3000)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([1e-9, 1e-3, 1, 1e6]),
)
def test_any_small_table_gives_a_monotone_curve_or_a_clear_refusal(method, table, unit):
    score, bad, good = np.array(table, dtype=float).T
    try:
        cal = sc.fit(score * unit, bad, count=bad + good, method=method, special=[], kind="points")
    except sc.ScorecalError:
        return
    pds = cal.predict(np.linspace(*cal.rule().fitted, 50))
    assert (pds > 0).all() and (pds < 1).all()
    assert (np.diff(pds) * (1 if cal.higher_is == "riskier" else -1) >= -1e-15).all()
    assert np.average(cal.predict(score * unit), weights=bad + good) == approx(
        bad.sum() / (bad + good).sum(), rel=1e-4
    )
