import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import scorecal as sc

PUBLISHED = json.loads((Path(__file__).parents[1] / "reference/risk_weights.json").read_text())


@pytest.mark.parametrize("column", PUBLISHED["columns"])
def test_the_published_risk_weights(column):
    found = sc.risk_weight(np.array(PUBLISHED["pd_percent"]) / 100, **column["options"])
    assert_allclose(100 * found, column["percent"], atol=0.01, rtol=0)


@pytest.mark.parametrize("maturity", [1, 2.5, 5])
def test_a_safer_obligor_never_weighs_more(maturity):
    weights = sc.risk_weight([0, *np.geomspace(1e-15, 0.1, 3000)], maturity=maturity)
    assert weights[0] == 0
    assert (np.diff(weights) > 0).all()


def test_each_exposure_may_have_its_own_terms():
    found = sc.risk_weight([0.01] * 4, loss_rate=[0.45, 0.45, 0.9, 0.45], sales=[1, 80, None, 5])
    assert_allclose(found, [0.7240, 0.9232, 2 * 0.9232, 0.7240], atol=2e-4)
    short, year, five, long = sc.risk_weight([0.01] * 4, maturity=[0.2, 1, 5, 30])
    b = (0.11852 + 0.05478 * np.log(100)) ** 2
    assert (short, five) == (year, long)
    assert five / year == pytest.approx((1 + 2.5 * b) / (1 - 1.5 * b))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss_rate": 45}, "Write 45% as 0.45"),
        ({"asset_class": "mortgages"}, 'Did you mean "mortgage"'),
        ({"asset_class": "revolving", "sales": 10}, "applies only to"),
        ({"maturity": [1, 2, 3]}, "differ in length"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(sc.ScorecalError, match=message):
        sc.risk_weight([0.01, 0.02], **options)
