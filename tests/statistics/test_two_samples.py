"""Two default rates, and two rankings of the same rows."""

import numpy as np
from pytest import approx
from statsmodels.stats.proportion import proportions_ztest

from scorecal.core.ranking import paired_aucs
from scorecal.core.table import ScoreTable
from scorecal.statistics.binomial import merged_starts, neighbours_z


def test_neighbours_are_tested_as_two_proportions_unless_too_thin():
    z = neighbours_z(np.array([100.0, 900, 700]), np.array([0.0, 18, 31]))
    assert np.isnan(z[0]) and z[1] == approx(proportions_ztest([31, 18], [700, 900])[0])


def test_merges_join_the_thin_and_the_alike_and_leave_the_rest():
    size, defaults = np.array([200.0, 5000, 5000, 5000, 5000]), np.array([0.0, 50, 150, 155, 400])
    assert merged_starts(size, defaults, 0.05).tolist() == [0, 2, 4]


def test_paired_aucs_are_delongs_from_every_pair_of_rows():
    random = np.random.default_rng(1)
    one, noise, bad = random.integers(0, 8, 300), random.integers(0, 6, 300), random.random(300) < 0.3
    keys = [1.0 * one + 2 * bad, 1.0 * one + noise + bad]
    wins = [(np.sign(key[bad][:, None] - key[~bad]) + 1) / 2 for key in keys]
    gap = wins[0] - wins[1]
    variance = gap.mean(axis=1).var() / bad.sum() + gap.mean(axis=0).var() / (~bad).sum()
    table = ScoreTable.of_counts(np.arange(300.0), 1.0 * bad, 1.0 * ~bad)
    assert paired_aucs(table, *keys) == approx((wins[0].mean(), wins[1].mean(), variance))
