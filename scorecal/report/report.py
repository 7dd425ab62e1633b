"""The workbooks of a run and of a validation: which sheets they have, in what order."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from scorecal.core.calibration import Calibration
from scorecal.report.content import Block, Facts, Link, Sheet, Table, Value
from scorecal.report.sheets.context import Pages, Report
from scorecal.report.sheets.evidence.alignment import alignment
from scorecal.report.sheets.evidence.backtests import backtests
from scorecal.report.sheets.evidence.card import card_sheet
from scorecal.report.sheets.evidence.challenger import challenger
from scorecal.report.sheets.evidence.cohorts import cohorts
from scorecal.report.sheets.evidence.data import data
from scorecal.report.sheets.evidence.grades import assigned
from scorecal.report.sheets.evidence.history import history
from scorecal.report.sheets.evidence.methods import methods
from scorecal.report.sheets.evidence.policy import policy
from scorecal.report.sheets.evidence.portfolio import portfolio
from scorecal.report.sheets.evidence.ranking import ranking
from scorecal.report.sheets.evidence.regrading import regrading
from scorecal.report.sheets.evidence.segments import segments
from scorecal.report.sheets.pack.inputs import inputs
from scorecal.report.sheets.pack.outcomes import outcomes
from scorecal.report.sheets.pack.population import population
from scorecal.report.sheets.pack.summary import monitoring
from scorecal.report.sheets.paper.impact import impact
from scorecal.report.sheets.paper.level import level
from scorecal.report.sheets.paper.signoff import signoff
from scorecal.report.sheets.paper.summary import summary
from scorecal.report.sheets.paper.what_if import what_if
from scorecal.report.sheets.screen.audit import audit
from scorecal.report.sheets.screen.current import months
from scorecal.report.sheets.screen.mapping import mapping
from scorecal.report.sheets.screen.recompute import recompute
from scorecal.report.theme import Look
from scorecal.report.xlsx.workbook import write_workbook
from scorecal.results.monitoring import Monitoring
from scorecal.results.run import Results


def write_report(results: Results, calibrations: Mapping[str, Calibration], look: Look, path: Path) -> None:
    """Write the workbook of a run from its results and its proposed calibrations."""
    r = Report(results, look.wording, calibrations)
    paper = [
        summary(r),
        level(r),
        what_if(r),
        impact(r) if r.changes_pds else None,
        None if r.is_dry_run else signoff(r),
    ]
    first = [data(r), alignment(r), methods(r), portfolio(r), segments(r), challenger(r)]
    write_workbook(
        _bound(r, [sheet for sheet in paper if sheet], first, [regrading(r), history(r)]), look, path
    )


def write_validation(
    results: Results, calibrations: Mapping[str, Calibration], look: Look, path: Path
) -> None:
    """The same for calibrations that were given."""
    r = Report(results, look.wording.for_validation(), calibrations, given=True)
    write_workbook(_bound(r, [summary(r)], [data(r), alignment(r), methods(r), segments(r)], []), look, path)


def write_pack(results: Monitoring, look: Look, path: Path) -> None:
    """Write the monthly pack. It has no sheet for inputs or outcomes that the data lack."""
    r = Pages(results, look.wording)
    sheets = monitoring(r), population(r), inputs(r), outcomes(r)
    write_workbook([sheet for sheet in sheets if sheet], look, path)


def _bound(
    r: Report, paper: list[Sheet], first: list[Sheet | None], later: list[Sheet | None]
) -> list[Sheet]:
    """The paper, the contents, and the evidence, which has the cards' own sheets after its `first` ones."""
    sheets = [
        *first,
        *(card_sheet(r, name) for name in r.cards),
        assigned(r),
        backtests(r),
        ranking(r),
        cohorts(r),
        *later,
    ]
    evidence = [
        sheet for sheet in (*sheets, policy(r), months(r), mapping(r), recompute(r), audit(r)) if sheet
    ]
    return [*paper, contents(r, [*paper, *evidence]), *evidence]


def contents(r: Report, sheets: Sequence[Sheet]) -> Sheet:
    holds = {r.words(f"sheet.{key}"): r.words(f"holds.{key}") for key in r.keys("holds")}
    rows: list[list[Value]] = [
        [Link(sheet.name, sheet.name), holds.get(sheet.name) or r.words("contents.card")]
        for sheet in sheets
        if not sheet.hidden
    ]
    blocks: list[Block] = [Table(r.columns(sheet="text", holds="prose"), rows)]
    terms = [
        (r.words(f"glossary.{key}.term"), r.words(f"glossary.{key}.means")) for key in r.keys("glossary")
    ]
    return r.sheet("contents", [*blocks, r.heading("policy.glossary"), Facts(terms)], tab="muted")
