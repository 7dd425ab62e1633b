import numpy as np
import pytest
from pytest import approx

import scorecal as sc

# Hanley and McNeil (1982), table I, best grade first.
GOOD, BAD = np.array([33, 6, 6, 11, 2]), np.array([3, 2, 2, 11, 33])
PDS = [0.1, 0.2, 0.3, 0.5, 0.9]


@pytest.mark.parametrize("by", [None, list("abcde")])
def test_gains_run_from_the_riskiest_grade(by):
    found = sc.gains(PDS, BAD, count=GOOD + BAD, by=by)
    assert found["captured"].tolist() == approx(np.array([33, 44, 46, 48, 51]) / 51)
    assert found["lift"].tolist() == approx([2.01512605, 1.6498108, 1.51251885, 1.40531829, 1])
    area = np.trapezoid([0, *found["captured"]], [0, *found["rows_share"]])
    assert (2 * area - 1) / (1 - 51 / 109) == approx(0.7863421230561191)


@pytest.mark.parametrize(
    ("good", "bad", "expected", "value", "statistic"),
    [
        # Scallan (2011), slide 21, and A. Djurovic's notes on marginal information, slide 4.
        (
            [436, 178, 84, 263, 6240],
            [174, 38, 17, 46, 618],
            [122.3, 31.4, 14.8, 45.9, 678.6],
            0.0857297,
            33.0619865,
        ),
        ([78, 264, 328, 30], [9, 80, 171, 40], [24.71, 103.8, 150.4, 21.09], 0.2610987, 50.9418857),
    ],
)
def test_marginal_information_has_the_published_values(good, bad, expected, value, statistic):
    rows = np.add(good, bad)
    found = sc.marginal_information(expected / rows, bad, by=range(len(bad)), count=rows)
    assert (found.value, found.statistic, found.df) == approx((value, statistic, len(bad) - 1), rel=1e-6)


def test_a_wrong_level_is_no_information_and_a_bin_without_defaults_has_a_value():
    assert sc.marginal_information(
        [0.01, 0.01], [50, 50], by=["a", "b"], count=[1000, 1000]
    ).p_value == approx(1)
    assert 0 < sc.marginal_information([0.01, 0.01], [0, 20], by=["a", "b"], count=[1000, 1000]).value < 5
