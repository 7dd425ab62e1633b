"""Every test's result has one shape, and reads as sentences."""

import pytest
from pytest import approx

import scorecal as sc

RESULTS = {
    "z = 2": sc.spiegelhalter_test([0.1], [16], count=[100]),
    "chi-squared = 4, on 2": sc.hosmer_lemeshow([100, 100], [16, 20], [0.1, 0.2]),
    "z = 1.732": sc.normal_test([0.02, 0.03, 0.04], 0.02),
    "PSI = 0.04055": sc.psi([500, 500], [600, 400]),
    "variation = 0.5, initially 0": sc.concentration([300, 100], [200, 200]),
    "z = -1.852 from grade 3 to grade 1": sc.migration([[80, 20, 0], [5, 90, 5], [20, 10, 90]]),
    "on 2 degrees of freedom": sc.recalibration_test([0.01, 0.05, 0.2], [12, 41, 70], count=[500, 400, 200]),
}


@pytest.mark.parametrize("statistic", RESULTS)
def test_a_result_prints_its_hypotheses_its_statistic_and_its_p_value(statistic):
    found = RESULTS[statistic]
    assert found.statistic is not None and found.p_value is not None
    for shown in (repr(found), found._repr_html_().replace("&#x27;", "'")):
        parts = (found.name, found.hypothesis, found.alternative, statistic, "p-value", "at the 5% level")
        assert [part for part in parts if part not in shown] == []


def test_the_verdict_follows_the_p_value():
    assert sc.spiegelhalter_test([0.1], [16], count=[100]).statistic == approx(2)
    assert "0.0455, so the null hypothesis is rejected" in repr(RESULTS["z = 2"])
    assert "0.135, so the null hypothesis is not rejected" in repr(RESULTS["chi-squared = 4, on 2"])


@pytest.mark.parametrize(
    "found",
    [sc.normal_test([0.02], 0.01), sc.psi([0, 0], [1, 2]), sc.concentration([3, 1]), sc.migration([[1]])],
)
def test_an_undefined_test_gives_no_verdict(found):
    assert "p-value: undefined" in repr(found) and "nan" not in repr(found).lower()
