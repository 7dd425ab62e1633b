import re
from dataclasses import replace

import pytest

import scorecal as sc
from tests.exporting.data_step import run_data_step
from tests.exporting.examples import (
    NAMES,
    assert_figures,
    calibration,
    deployed,
    expected,
    exported,
    probes,
    read_csv,
)


def step(cards):
    return exported(cards, "sas")["scorecal.sas"].decode()


@pytest.mark.parametrize("name", NAMES)
def test_the_logic_of_the_data_step_equals_predict(name):
    code = step([deployed(name, where={"product": ["SME"]})])
    found = run_data_step(code, [{"score": score, "product": "sme "} for score in probes(name)])
    assert_figures(found, expected(name, probes(name)), "app_")
    assert (
        list(run_data_step(code, [{"score": probes(name)[0], "product": "other"}]).values()) == [[None]] * 4
    )


def test_long_names_are_shortened_apart_and_keep_their_endings():
    names = ["application_score_retail_2026", "application_score_retail_2027"]
    column = "score_of_the_retail_application_card_2026"
    code = step([deployed("floored", names[0], column), deployed("platt-points", names[1])])
    assert max(map(len, re.findall(r"'(\w+)'n", code))) == 32
    assert f"{names[1]}_aligned_points is called application_sco_2_aligned_points here." in code
    found = run_data_step(code, [{column[:32]: 580, "score": 640}])
    assert len(found) == 8
    assert found[f"{names[0]}_pd"] == pytest.approx([calibration("floored").predict(580)])
    assert found[f"{names[1]}_pd"] == pytest.approx([calibration("platt-points").predict(640)])


def test_a_special_missing_value_is_found_as_sas_prints_it():
    cal = sc.fit([500, 600, 700, ".B"], [200, 50, 10, 400], count=[1000] * 4, special=[".B"], method="platt")
    found = run_data_step(
        step([replace(deployed("floored"), rule=cal.rule())]), [{"score": "B"}, {"score": 600}]
    )
    assert found["app_pd"] == pytest.approx(cal.predict([".B", 600]))


def test_two_columns_that_sas_cannot_tell_apart_are_refused():
    with pytest.raises(sc.ScorecalError, match="one name in SAS"):
        step([deployed("floored", name, "x" * 32 + name) for name in "ab"])


def test_sas_names_and_labels_are_quoted():
    card = deployed("floored", "a*/ %b;", "it's &x", {"kind": ["o'k", "a\tb"]})
    code = step([card])
    assert "keep='it''s &x'n 'kind'n" in code
    assert "IN ('O''K', '410942'x, 'A B')" in code
    assert "/* Card: a?? ?b? */" in code
    assert '"' not in code


def test_a_missing_number_is_not_the_label_0_and_the_test_cases_show_an_empty_where():
    card = deployed("platt-points", where={"kind": ["0"]})
    found = run_data_step(step([card]), [{"score": 600, "kind": kind} for kind in (0.0, None)])
    assert found["app_pd"] == [pytest.approx(calibration("platt-points").predict(600)), None]
    last = read_csv(exported([card], "sas")["test-cases.csv"])[-1]
    assert (last["where"].strip(), last["pd"]) == ("kind =", "")
