"""One shape within segments, and levels that are shrunk as far as their evidence is thin."""

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.special import expit, logit

from scorecal.core.labels import Labels
from scorecal.core.score import ScoreType
from scorecal.core.table import ScoreTable
from scorecal.fitting.fit import fit_table
from scorecal.fitting.methods import METHODS
from scorecal.fitting.segmented import fit_within_segments

SCORES = np.linspace(-3, 3, 25)


def counts(random, levels, rows):
    """Accounts and defaults by score and segment. Riskier segments have riskier scores too."""
    shares = np.exp(-((SCORES[:, None] - levels) ** 2) / 2)
    accounts = random.poisson(shares / shares.sum(axis=0) * rows) + 1
    return accounts, random.binomial(accounts, expit(-3 + 0.8 * SCORES[:, None] + levels))


def table_of(accounts, defaults):
    size = accounts.shape[1]
    rows = ScoreTable.of_counts(
        np.repeat(SCORES, size), 1.0 * defaults.ravel(), 1.0 * (accounts - defaults).ravel()
    )
    return rows.over_segments(Labels(np.tile(np.arange(size), len(SCORES)), [f"s{at}" for at in range(size)]))


def fitted(accounts, defaults, method="platt"):
    score = ScoreType("points", "riskier")
    return fit_within_segments(
        table_of(accounts, defaults), lambda t: fit_table(t, score, METHODS[method]), "by"
    )


def test_ample_segments_get_the_fit_of_a_regression_with_an_intercept_each():
    accounts, defaults = counts(np.random.default_rng(1), np.array([-0.8, 0.0, 1.0]), 200_000)
    design = np.column_stack([np.tile(np.eye(3), (len(SCORES), 1)), np.repeat(SCORES, 3)])
    outcomes = np.column_stack([defaults.ravel(), (accounts - defaults).ravel()])
    oracle = sm.GLM(outcomes, design, sm.families.Binomial()).fit()
    found = fitted(accounts, defaults)
    assert found.coefficients.slope == approx(oracle.params[3], abs=0.005)
    assert logit(found.predict([0.0] * 3, segment=["s0", "s1", "s2"])) == approx(oracle.params[:3], abs=0.01)
    assert np.average(found.overall().predict(SCORES), weights=accounts.sum(axis=1)) == approx(
        defaults.sum() / accounts.sum(), rel=0.01
    )


@pytest.mark.parametrize("method", ["isotonic", "smooth"])
def test_segment_levels_do_not_steepen_any_method(method):
    found = fitted(*counts(np.random.default_rng(2), np.array([-1.0, 1.0]), 300_000), method)
    assert np.diff(logit(found.predict([-1.0, 1.0], segment="s1"))) == approx(1.6, abs=0.12)


def test_sixty_segments_that_differ_by_chance_get_nearly_one_level():
    random = np.random.default_rng(3)
    spreads = [np.std(fitted(*counts(random, np.zeros(60), 400)).segments.shifts) for _ in range(8)]
    # Their raw rates lie about 0.2 apart in log-odds.
    assert np.mean(spreads) < 0.03


def test_one_segment_that_stands_apart_is_not_dragged_back_to_fifty_nine_alike():
    levels = np.append(1.0, np.zeros(59))
    shifts = fitted(*counts(np.random.default_rng(4), levels, 500)).segments.shifts[:-1]
    assert shifts[0] - shifts[1:].mean() == approx(1.0, abs=0.25) and shifts[1:].std() < 0.05


def test_the_intervals_of_thin_segments_hold_their_true_pds():
    random, held = np.random.default_rng(5), []
    for _ in range(15):
        levels = random.normal(0, 0.4, 20)
        found = fitted(*counts(random, levels, 300))
        lower, upper = found.interval([0.5] * 20, segment=[f"s{at}" for at in range(20)])
        held.append((lower < expit(-2.6 + levels)) & (expit(-2.6 + levels) < upper))
    assert 0.92 < np.mean(held) < 0.995


def test_a_very_fine_score_with_a_code_in_its_midst_gets_the_levels_of_a_regression():
    random = np.random.default_rng(8)
    segment = random.integers(0, 2, 40_000)
    score = np.sort(np.where(random.random(40_000) < 0.1, 0, random.normal(size=40_000)))
    segment = np.where(score == 0, random.random(40_000) < 0.9, segment).astype(int)
    bad = 1.0 * (random.random(40_000) < expit(-2 + score + 0.6 * segment + 1.5 * (score == 0)))
    table = ScoreTable.of_counts(score, bad, 1 - bad).over_segments(Labels(segment, ["a", "b"]))
    kind = ScoreType.of("points", "riskier", special=[0])
    found = fit_within_segments(table, lambda rows: fit_table(rows, kind, METHODS["platt"]), "by")
    oracle = sm.Logit(bad, np.column_stack([np.ones(40_000), segment, score, score == 0])).fit(disp=False)
    assert logit(found.predict(score, segment=np.array(["a", "b"])[segment])) == approx(
        oracle.fittedvalues, abs=0.03
    )
