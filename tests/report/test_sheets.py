import functools
import itertools
import math
import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import openpyxl
import pytest
from PIL import Image

import scorecal as sc
from scorecal.report.report import write_report
from scorecal.report.theme import load_look
from scorecal.results.forecasts import Unsuitable

pytestmark = pytest.mark.xdist_group("reports")

BEFORE = ["Summary", "Level", "What if", "Impact", "Sign-off", "Contents", "Data", "Alignment", "Methods"]
AFTER = ["Run history", "Policy", "Months", "Mapping", "Recompute", "Audit"]
RUNS = ["first", "later", "every kind", "weighted", "hostile", "chinese"]
MINIMAL = {"data": {"default": "bad"}, "cards": {"app": {"score": "points"}}}

opened = functools.cache(openpyxl.load_workbook)


def lines(run, sheet):
    """The sheet's rows, without their empty cells."""
    path = getattr(run, "report", run)
    return [cells for row in opened(path)[sheet].values if (cells := [c for c in row if c is not None])]


def text(run, sheet):
    return "\n".join(str(cell) for line in lines(run, sheet) for cell in line)


def starting(run, sheet, label):
    return [line[1:] for line in lines(run, sheet) if line[0] == label]


def test_the_sheets_come_in_order_with_one_for_each_card(runs):
    book = opened(runs["later"].report)
    visible = [sheet.title for sheet in book if sheet.sheet_state == "visible"]
    assert visible == [
        *BEFORE,
        "app",
        "bureau",
        "model",
        "Back-tests",
        "Ranking",
        "Time",
        "Regrading",
        *AFTER,
    ]
    assert opened(runs["chinese"].report).sheetnames[:2] == ["摘要", "校准水平"]


@pytest.mark.parametrize("name", RUNS)
def test_only_recompute_has_formulas_and_no_cell_is_an_error(runs, name):
    book = opened(runs[name].report)
    kinds = {(sheet.title, cell.data_type) for sheet in book for row in sheet for cell in row}
    assert {title for title, kind in kinds if kind == "f"} in ({"Recompute"}, {"复算"})
    assert not [title for title, kind in kinds if kind == "e"]


@pytest.mark.parametrize("name", RUNS)
def test_no_figure_is_nan_or_blank(runs, name):
    for sheet in opened(runs[name].report):
        for cell in (cell for row in sheet for cell in row if sheet.sheet_state == "visible"):
            assert not re.search(r"\b(nan|None(?!:| of)|inf|not defined)\b", str(cell.value or "")), cell
            assert cell.value is not None or "0" not in cell.number_format, cell


def test_summary_has_each_cards_figures_lights_and_sentence_on_one_page(runs):
    run = runs["later"]
    card = run.results["cards"]["app"]
    figures, lights, [sentence] = starting(run, "Summary", "app")
    before, level = card["held_out"]["forecasts"]["keep"], card["level"]
    assert figures[:4] == ["Shift", "Platt", level["defaults"], level["observed_rate"]]
    assert figures[4:7] == [level["approved_mean_pd"], card["mean_pd"], card["ranking"]["gini"]]
    assert figures[7:] == [before["brier"], card["brier"], before["log_loss"], card["log_loss"]]
    assert (lights[0], sentence) == ("PD too low", card["reason"])
    assert f"from {level['approved_mean_pd']:.1%} to {card['mean_pd']:.1%}" in lines(run, "Summary")[2][0]
    assert opened(run.report)["Summary"].page_setup.fitToHeight == 1


def test_summary_says_what_was_tested_and_what_was_assumed(runs):
    assert "calibration now in force" in text(runs["later"], "Summary")
    assert "without the held-out rows" in text(runs["first"], "Summary")
    assert "Assumed" not in text(runs["first"], "Summary")
    for said in (
        "Assumed: the column “bad” means default within",
        "right by construction",
        "Proposed\nFinal",
    ):
        assert said in text(runs["every kind"], "Summary")


@pytest.mark.parametrize("name", ["later", "every kind", "weighted"])
def test_the_bridge_adds_up_as_printed(runs, name):
    rows, sums = lines(runs[name], "Level"), 0
    starts = [at for at, row in enumerate(rows) if row[0] == "Step"]
    totals = ("At approval", "In force", "Development", "As it came", "Observed", "Best estimate", "Final")
    for start in starts:
        table = list(itertools.takewhile(lambda row: len(row) == len(rows[start]), rows[start + 1 :]))  # noqa: B023
        for column in range(1, len(rows[start]) - 1):
            reached = None
            for label, value in ((row[0], row[column]) for row in table if not isinstance(row[column], str)):
                if label in totals and reached is not None:
                    assert value == pytest.approx(reached, abs=1e-9)
                    sums += 1
                reached = value if label in totals else reached + value
    assert sums >= len(runs[name].calibrations)


def test_a_first_bridge_starts_from_the_declared_development_rates(runs):
    assert starting(runs["first"], "Level", "Development")[0][2] == 5000
    assert starting(runs["first"], "Level", "Sampling")[0][2] == -4690


def test_a_later_bridge_leads_from_approval_through_the_pd_in_force(runs):
    run, rows = runs["later"], lines(runs["later"], "Level")
    start = [row[0] for row in rows].index("Step")
    assert rows[start + 1][:2] == [
        "At approval",
        pytest.approx(runs["first"].summary["mean_pd"].iloc[0] * 10_000, abs=0.05),
    ]
    first = rows[start + 3]
    in_force = [card["level"]["approved_mean_pd"] * 10_000 for card in run.results["cards"].values()]
    assert first[0] == "In force" and first[1:4] == pytest.approx(in_force, abs=0.05)
    assert "built on a default rate of 50.00%. That of the population was 3.10%." in text(run, "model")


def test_a_short_long_run_history_is_flagged(runs):
    assert "rests on 3.0 years" in text(runs["weighted"], "Level")
    assert "under five years" in text(runs["weighted"], "Summary")


def test_the_chosen_method_is_not_listed_twice(runs):
    assert "Automatic choice" not in text(runs["first"], "Methods")
    assert [line[0] for line in starting(runs["first"], "Methods", "app")].count("Platt") == 2
    later = [line[0] for line in starting(runs["later"], "Methods", "app")]
    assert (later.count("Refit"), later.count("Platt")) == (0, 3)


def test_an_infinite_log_loss_counts_the_rows_behind_it(frame, tmp_path):
    frame.loc[frame.index[frame["bad"]][:3], "vote"] = 0.0
    frame["vote"] = frame["vote"].clip(upper=0.9)
    config = MINIMAL | {"cards": {"app": {"score": "vote", "kind": "probability", "special": []}}}
    run = sc.run(config, data=frame, out=tmp_path)
    count = (frame["bad"] & (frame["vote"] == 0)).sum()
    assert f"infinite ({count} rows)" in starting(run, "Summary", "app")[0]
    assert starting(run, "Methods", "As it came")[1][-4:] == ["infinite"] * 3 + ["worse"]


def test_a_card_without_any_held_out_fit_says_so(runs, tmp_path):
    results = runs["first"].typed
    card = results.cards["bureau"]
    held_out = replace(
        card.held_out, forecasts=dict.fromkeys(card.held_out.forecasts, Unsuitable("Too few.", "no_defaults"))
    )
    card = replace(card, brier=math.nan, log_loss=math.nan, auc=math.nan, held_out=held_out)
    results = replace(results, cards=results.cards | {"bureau": card}, data=replace(results.data, files=[]))
    write_report(results, runs["first"].calibrations, load_look(), path := tmp_path / "report.xlsx")
    assert starting(path, "Summary", "bureau")[0].count("no fit") == 2
    assert "Smooth is unsuitable here: The rows to be fitted have no defaults" in text(path, "Methods")
    assert "no held-out evidence" in text(path, "bureau")
    assert "from an engine" in text(path, "Audit")


def test_immature_cohorts_show_no_default_rate(runs):
    assert starting(runs["later"], "Time", "2026 Q4")[0][2:6] == ["immature"] * 4
    assert starting(runs["later"], "Time", "2025 Q4")[0][0] == "New"


def test_sheets_with_nothing_to_show_say_why(runs):
    assert "no dated outcomes" in text(runs["every kind"], "Time")
    assert "bureau: There are no earlier PDs to compare with" in text(runs["first"], "Impact")


def test_repeated_obligors_get_a_migration_matrix_and_effective_counts(runs):
    assert "Migration of obligors from 2021-06 to 2022-06" in text(runs["weighted"], "Back-tests")
    assert "Effective rows" in text(runs["weighted"], "Back-tests")
    assert "Effective rows" not in text(runs["later"], "Back-tests")


def test_history_includes_this_run(runs):
    first, later = (
        starting(runs["later"], "Run history", runs[key].folder.name) for key in ("first", "later")
    )
    assert [line[3] for line in first[:3] + later] == ["In force"] * 3 + ["This run"] * 3


def test_policy_and_audit_show_the_thresholds_and_hashes(runs):
    run = runs["later"]
    assert starting(run, "Policy", "gini_red")[0][0] == 0.8
    assert "not authentication" in text(run, "Data")
    assert starting(run, "Audit", "loans.csv") == [[run.results["data"]["files"][0]["sha256"]]]
    assert starting(run, "Audit", "cards.app.score") == [["app_points"]]
    assert starting(run, "Sign-off", "Validator") == [[]]


def test_hostile_labels_stay_text_and_take_no_fixed_sheets_name(runs):
    run = runs["hostile"]
    cards = ["Summary (2)", "policy (2)", "card", "CARD (2)", "=1+1", "x" * 30 + "…", "#N-A", "a\ufffdb"]
    assert opened(run.report).sheetnames[:-1] == [
        *BEFORE,
        *cards,
        "Back-tests",
        "Ranking",
        "Time",
        "Regrading",
        *(name for name in AFTER if name != "Months"),
    ]
    links = [
        cell.hyperlink.location for row in opened(run.report)["Summary"] for cell in row if cell.hyperlink
    ]
    assert links == [f"'{name}'!A1" for name in cards]
    assert [line[0] for line in starting(run, "Mapping", "#N/A")[:4]] == [
        "=1+1",
        "#N/A",
        "a\ufffd\ufffdb",
        "x" * 200,
    ]
    assert "Segment =1+1" in text(run, "Back-tests")
    assert starting(run, "a\ufffdb", "=2+2")[0][0] == "=A1*"


@pytest.mark.parametrize("name", ["later", "hostile", "weighted"])
def test_every_chart_has_titled_axes_straight_lines_and_cached_values(runs, name):
    with zipfile.ZipFile(runs[name].report) as archive:
        charts = [ElementTree.fromstring(archive.read(n)) for n in archive.namelist() if "charts/chart" in n]
    assert len(charts) >= 8
    for chart in charts:
        axes = chart.findall(".//{*}valAx") + chart.findall(".//{*}catAx")
        assert [axis.find("{*}delete").get("val") for axis in axes] == ["0", "0"]
        assert all(axis.findtext("{*}title//{*}t") for axis in axes)
        assert {
            part.get("val") for tag in ("overlay", "smooth") for part in chart.findall(f".//{{*}}{tag}")
        } == {"0"}
        assert chart.findall(".//{*}numCache/{*}pt")
        for marker in chart.findall(".//{*}ser/{*}marker"):
            if marker.find("{*}symbol").get("val") != "none":
                assert marker.find("{*}size") is not None and marker.find(".//{*}solidFill") is not None


def test_a_banks_template_sets_title_logo_colour_font_and_wording(frame, tmp_path):
    Image.new("RGB", (60, 20), "red").save(tmp_path / "logo.png")
    (tmp_path / "bank.toml").write_text(
        'title = "Model risk"\nlogo = "logo.png"\nfont = "Arial"\n[colours]\nprimary = "#800000"\n'
        '[wording]\nsheet.summary = "Overview"\nsummary.title = "For the committee"\n'
    )
    run = sc.run(MINIMAL | {"output": {"template": str(tmp_path / "bank.toml")}}, data=frame, out=tmp_path)
    sheet = opened(run.report)["Overview"]
    title = sheet["A1"]
    assert (title.value, title.font.name, title.font.color.rgb) == ("For the committee", "Arial", "FF800000")
    assert "Model risk" in sheet.oddHeader.left.text
    assert len(sheet._images) == 1


def test_twenty_cards_still_fit_one_page(frame, tmp_path):
    cards = {f"card {number}": {"score": "letter", "grades": list("ABCDEFG")} for number in range(20)}
    run = sc.run(MINIMAL | {"cards": cards}, data=frame, out=tmp_path)
    assert len(starting(run, "Summary", "card 19")) == 1
    sheet = opened(run.report)["Summary"]
    assert sheet.page_setup.fitToHeight == 1
    assert sum(row.height for row in sheet.row_dimensions.values()) < 800


def test_the_level_says_that_its_rates_are_weighted_only_where_they_are(runs):
    sentence = "default rates use the sampling weights"
    assert sentence in text(runs["weighted"], "Level")
    assert sentence not in text(runs["later"], "Level")
