"""The validation report: which sheets it has, in what order."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scorecal.calibration import Calibration
from scorecal.report.content import Facts, Sheet
from scorecal.report.theme import Look
from scorecal.report.workbook import write_workbook


def write_report(
    results: dict[str, Any], calibrations: Mapping[str, Calibration], look: Look, path: Path
) -> None:
    facts = Facts([(name, card["reason"]) for name, card in results["cards"].items()])
    write_workbook([Sheet("Summary", "Summary", "", [facts])], look, path)
