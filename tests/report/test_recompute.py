import re
import shutil
import subprocess

import openpyxl
import pytest

pytestmark = pytest.mark.xdist_group("reports")

RUNS = ["later", "every kind", "weighted", "hostile", "chinese", "segments", "assigned"]
TYPED = {
    "every kind": {
        "platt": -1,
        "isotonic": 583.25,
        "vote": 0,
        "percent": None,
        "letters": " c ",
        "smooth": "text",
    },
    "hostile": {"#N/A": "b*", "card": 1e9},
}
EXCEL_2016 = {"ABS", "AND", "COUNTIF", "EXACT", "EXP", "IF", "INDEX", "ISNUMBER", "LN", "MATCH", "MAX", "MIN"}
EXCEL_2016 |= {"IFERROR", "ROWS", "SUM", "SUMPRODUCT", "TRIM", "UPPER", "_xlfn.BETA.DIST"}


def sheet_of(path, **options):
    book = openpyxl.load_workbook(path, **options)
    return book["Recompute" if "Recompute" in book else "复算"]


def save_alone(sheet, path):
    for other in sheet.parent.worksheets:
        if other is not sheet:
            sheet.parent.remove(other)
    sheet.parent.save(path)


def formulas(sheet):
    return {cell.coordinate: cell.value for row in sheet for cell in row if cell.data_type == "f"}


def first_row(sheet, label):
    """The filled cells of the first row that starts with the label."""
    row = next(row for row in sheet if row[0].value == label)
    return [cell for cell in row if cell.value is not None]


@pytest.fixture(scope="module")
def recalculated(runs, tmp_path_factory):
    """Each run's Recompute sheet as LibreOffice computes it: as written, and after some typing."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.mktemp("recalculated")
    for name in RUNS:
        shutil.copy(runs[name].report, folder / f"{name}.xlsx")
    for name, scores in TYPED.items():
        sheet = sheet_of(runs[name].report)
        for card, score in scores.items():
            first_row(sheet, card)[1].value = score
        save_alone(sheet, folder / f"typed {name}.xlsx")
    sheet = sheet_of(runs["segments"].report)
    for cell, typed in zip(
        next(row for row in sheet if row[0].value == "app")[1:3], (555, " WEB"), strict=True
    ):
        cell.value = typed
    save_alone(sheet, folder / "typed segments.xlsx")
    sheet = sheet_of(runs["later"].report)
    first_row(sheet, "9")[2].value += 1
    save_alone(sheet, folder / "tampered.xlsx")
    command = [
        "soffice",
        f"-env:UserInstallation={(folder / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
    ]
    books = sorted(folder.glob("*.xlsx"))
    subprocess.run([*command, "xlsx", "--outdir", folder / "out", *books], check=True, capture_output=True)
    return {book.stem: sheet_of(folder / "out" / book.name, data_only=True) for book in books}


def test_formulas_use_only_functions_of_excel_2016(runs):
    written = " ".join(formulas(sheet_of(runs["every kind"].report)).values())
    assert set(re.findall(r"([\w.]+)\(", written)) == EXCEL_2016


def test_the_fixed_scores_reach_every_branch_of_the_rule(runs):
    rows = [[cell for cell in row if cell is not None] for row in sheet_of(runs["every kind"].report).values]
    tests = [row for row in rows if len(row) > 11 and str(row[-2]).startswith("=IF(IFERROR((AND(")]
    cases = {card: {row[-1] for row in tests if row[0] == card} for card in ("platt", "vote", "letters")}
    usual = {"Missing score", "On the curve", "Beyond the fit", "Far outside"}
    assert cases["platt"] == usual | {"Special code"}
    assert cases["vote"] == usual | {"End of the scale"}
    assert cases["letters"] == {"Missing score", "Grade"}
    assert min(row[-5] for row in tests if row[0] == "platt") == pytest.approx(0.005)


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.external
def test_every_match_is_true_and_no_formula_fails(runs, recalculated, name):
    sheet, written = recalculated[name], formulas(sheet_of(runs[name].report))
    matches = [at for at, formula in written.items() if re.search(r"(AND|MAX)\(ABS", formula)]
    assert len(matches) >= 12 * len(runs[name].calibrations)
    passed = "通过" if name == "chinese" else "Pass"
    assert [at for at in matches if sheet[at].value != passed] == []
    assert sheet[next(iter(written))].value == passed
    # A master-scale grade may itself be called #N/A.
    results = [sheet[at] for at, formula in written.items() if "INDEX($A" not in formula]
    assert [cell for cell in results if cell.value is None or cell.data_type == "e"] == []


@pytest.mark.filterwarnings("ignore::scorecal.ScorecalWarning")
@pytest.mark.parametrize("name", TYPED)
@pytest.mark.external
def test_a_typed_score_gets_its_pd_and_causes_no_mismatch(runs, recalculated, name):
    sheet = recalculated[f"typed {name}"]
    for card, score in TYPED[name].items():
        log_odds, pd = (cell.value for cell in first_row(sheet, card)[-4:-2])
        if score == "text":
            assert log_odds == "no such score"
        else:
            assert pd == pytest.approx(runs[name].calibrations[card].predict([score])[0], rel=1e-9)
    assert first_row(sheet, "Every line matches")[1].value == "Pass"


@pytest.mark.external
def test_a_typed_segment_gets_its_own_level(runs, recalculated):
    calibration = runs["segments"].calibrations["app"]
    pd = first_row(recalculated["typed segments"], "app")[-3].value
    assert pd == pytest.approx(calibration.predict(555, segment="web"), rel=1e-9)
    assert pd > 1.3 * calibration.overall().predict(555)


@pytest.mark.external
def test_a_changed_count_shows_as_a_mismatch(recalculated):
    sheet = recalculated["tampered"]
    assert first_row(sheet, "Every line matches")[1].value == "Fail"
    # The verdict, the grade's own line, and the card's Brier and log-loss.
    assert sum(row.count("Fail") for row in sheet.values) == 4
