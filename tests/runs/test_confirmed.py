"""The checks on the data as a user meets them: in whole runs, in the report and in a log."""

import numpy as np
import openpyxl
import pytest

import scorecal as sc
from benchmarks.extracts import loans, undersampled
from benchmarks.false_stops import DATED
from tests.support import config

CARDS = {"app": {"score": "score"}}


def test_a_complete_file_runs_as_of_last_year_and_then_as_of_today(tmp_path):
    frame, settings = loans(120, seed=31)[["opened", "score", "bad"]], config(DATED, CARDS)
    sc.approve(sc.run(settings, data=frame, out=tmp_path, as_of="2025-12-31").folder, by="Committee")
    card = sc.run(settings, data=frame, out=tmp_path, dry_run=True).results["cards"]["app"]
    assert card["evidence"]["level"]["rows"] == (frame["opened"].dt.year == 2025).sum()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_report_shows_each_confirmation(tmp_path, language):
    sample = undersampled(loans(100, seed=32)[["score", "truth"]].rename(columns={"truth": "bad"}), 1)
    confirmed = {"unused_columns": "Weight", "blanks_are_unknown": True}
    run = sc.run(
        config({"confirmed": confirmed}, CARDS, output={"language": language}), data=sample, out=tmp_path
    )
    used, idle = run.results["confirmed"]
    assert (used["line"], used["found"]["values"]["shown"]) == (
        'confirmed.unused_columns = ["Weight"]',
        pytest.approx(0.5),
    )
    assert idle == {"line": "confirmed.blanks_are_unknown = true", "found": None}
    sheet = openpyxl.load_workbook(run.report)["Data" if language == "en" else "数据"]
    texts = [str(cell) for row in sheet.values for cell in row if cell]
    assert any(used["line"] in text and "50.00%" in text for text in texts)
    assert any(idle["line"] in text for text in texts)


@pytest.mark.parametrize(
    ("data", "card"),
    [({"default": "name"}, {}), ({"sample": "name"}, {}), ({}, {"where": {"name": "retail"}})],
)
def test_customers_names_stay_out_of_messages(tmp_path, data, card):
    frame = loans(5, seed=33).assign(name=[f"Customer {number}" for number in range(240)])
    with pytest.raises(sc.ScorecalError, match="too many") as caught:
        sc.run(config(data, {"app": {"score": "score"} | card}), data=frame, out=tmp_path)
    assert "Customer" not in str(caught.value)


def test_few_labels_are_quoted(tmp_path):
    frame = loans(5, seed=33).assign(bad=np.repeat(["Live", "Lost"], [200, 40]))
    with pytest.raises(sc.ScorecalError, match=r'"Live" \(200\), "Lost" \(40\)'):
        sc.run(config(cards=CARDS), data=frame, out=tmp_path)
