import functools
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

import scorecal as sc

pytestmark = pytest.mark.xdist_group("reports")

opened = functools.cache(openpyxl.load_workbook)


def pages(run):
    return {s.title: len(s.row_breaks) + 1 for s in opened(run.report) if s.sheet_state == "visible"}


def lines(run, sheet):
    return [cells for row in opened(run.report)[sheet].values if (cells := [c for c in row if c is not None])]


def test_the_committee_has_five_pages_and_the_whole_is_short(runs):
    assert list(pages(runs["later"]).items())[:5] == [
        ("Summary", 1),
        ("Level", 1),
        ("What if", 1),
        ("Impact", 1),
        ("Sign-off", 1),
    ]
    assert sum(pages(runs["later"]).values()) <= 27
    assert sum(pages(runs["weighted"]).values()) <= 18


def test_the_contents_link_to_every_sheet_that_shows_and_hidden_ones_can_still_be_read(runs):
    run = runs["weighted"]
    linked = [cell.value for row in opened(run.report)["Contents"] for cell in row if cell.hyperlink]
    assert linked == [name for name in pages(run) if name != "Contents"]
    assert {"Alignment", "Run history"} <= set(opened(run.report).sheetnames) - set(linked)


def test_what_is_missing_is_said_once_with_its_setting(runs):
    said = [
        str(cell)
        for name in pages(runs["weighted"])
        for line in lines(runs["weighted"], name)
        for cell in line
    ]
    assert sum("loss_rate under [impact]" in text and "exposure" in text for text in said) == 1
    assert not [text for text in said if re.search("no figure|not measured", text, re.IGNORECASE)]
    assert not any("exposure under" in str(line) for line in lines(runs["later"], "Data"))


def test_the_curves_points_are_at_its_level(runs):
    run = runs["later"]
    curve, loans = run.typed.cards["app"].curve, pd.read_csv(run.folder.parents[1] / "loans.csv")
    pds = run.calibrations["app"].predict(loans["app_points"][loans["opened"] < "2026"]).sum()
    raw, moved = (sum(b.default_rate * b.rows for b in bands) for bands in (curve.observed, curve.levelled))
    assert raw / pds < 0.85
    assert moved / pds == pytest.approx(1, abs=0.02)


def test_mapping_has_the_pd_in_force_beside_the_proposed_one(runs):
    _, score, old, *_, new = next(
        line for line in lines(runs["later"], "Mapping") if line[:2] == ["app", 600]
    )[:5]
    assert old == pytest.approx(runs["first"].calibrations["app"].predict(score))
    assert new == pytest.approx(runs["later"].calibrations["app"].predict(score))


def test_the_crosswalk_has_only_scores_that_the_card_gives(frame, tmp_path):
    frame["fives"] = (frame["points"] // 5 * 5 + 2).clip(532, 622)
    run = sc.run({"data": {"default": "bad"}, "cards": {"app": {"score": "fives"}}}, data=frame, out=tmp_path)
    possible = np.arange(532, 623, 5)
    pds, rows = run.calibrations["app"].predict(possible), lines(run, "Level")
    shown = [row for row in rows if len(row) == 6 and isinstance(row[1], float)]
    assert len(shown) >= 5 and shown[-1][3] == "any score"
    assert [row[3] for row in shown[:-1]] == [possible[pds <= row[1]].min() for row in shown[:-1]]


def test_the_chinese_report_says_in_chinese_why_a_method_is_unsuitable(tmp_path):
    counts = pd.DataFrame({"g": [1, 2, 3], "n": [4000, 3000, 100], "bad": [0, 0, 12]})
    card = {"score": "g", "higher_is": "riskier"}
    config = {"data": {"default": "bad", "count": "n"}, "cards": {"a": card}, "output": {"language": "zh"}}
    run = sc.run(config, data=counts, out=tmp_path)
    assert "unsuitable" in run.results["cards"]["a"]["held_out"]["forecasts"]["isotonic"]
    said = [
        str(cell) for sheet in opened(run.report).sheetnames for line in lines(run, sheet) for cell in line
    ]
    assert [text for text in said if re.search(r"\bthe \w|([A-Za-z]+ ){3}", text) and text[0] != "="] == []
    assert any("台阶" in text for text in said)
