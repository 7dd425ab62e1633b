"""No figure of a run moves unless METHODS_REVISION does, since `verify` recomputes runs of the same revision."""

import json

import pytest
from pytest import approx

from scorecal.review.analysis import METHODS_REVISION
from tests.frozen.cases import CASES, FROZEN, figures

KEPT = json.loads(FROZEN.read_text())


def test_the_figures_were_frozen_under_this_revision_of_the_methods():
    assert (KEPT["methods"], list(KEPT["cases"])) == (METHODS_REVISION, list(CASES))


@pytest.mark.parametrize("case", CASES)
def test_no_figure_has_moved(case):
    found = figures(case)
    assert found.keys() == KEPT["cases"][case].keys()
    for card, kept in KEPT["cases"][case].items():
        wanted = {
            key: approx(one, rel=1e-6, abs=1e-9) if isinstance(one, float) else one
            for key, one in kept.items()
        }
        assert {key: found[card][key] for key in kept} == wanted
