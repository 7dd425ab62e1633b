"""docs/constants.md lists the numbers that can move a PD or stop a run, with the reasons that the code gives.

Renew it with  python -m tests.test_constants.
"""

import ast
from itertools import takewhile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/constants.md"
HOMES = {
    "Scores and codes": "data/rounding fitting/fit fitting/codes core/rule core/calibration core/scales",
    "Platt, and the choice of method": "fitting/platt fitting/choice",
    "The smooth curve": "fitting/smooth/*",
    "Low-default methods": "fitting/low_default",
    "Segment levels": "fitting/segmented fitting/shrinkage review/level/segments",
    "Cohorts, windows and odd months": "data/cohorts data/timing data/unscored review/vintages review/samples",
    "The current level": "statistics/current review/level/current",
    "Decisions": "review/evidence review/decision review/months review/pipeline review/holdout review/replay",
    "Development samples and adoptions": "review/development review/adopted",
    "Designing a master scale": "statistics/grades",
    "Checks on the data": "data/assumptions/* data/accounts data/panel data/roles/state",
    "Approving and scoring": "store/approvals runs/scoring",
}
INTRODUCTION = """# Constants

These numbers can move a PD or stop a run, and a config cannot change them. The thresholds that it can change are in
[`templates/policy.toml`](../templates/policy.toml). [Methods](methods.md) and [Checks](checks.md) give the methods
that they belong to. Solvers' tolerances and the limits on a file's size are left out.
"""


def is_numeric(node):
    parts = list(ast.walk(node))
    is_position = any(isinstance(part, ast.Name) and part.id == "range" for part in parts)
    return not is_position and any(
        isinstance(part, ast.Constant) and type(part.value) in (int, float) for part in parts
    )


def constants(path):
    """Each comment with the numeric assignments that stand right below it."""
    source, found, end = path.read_text(encoding="utf-8"), [], None
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign) and is_numeric(node.value):
            above = reversed(source.splitlines()[: node.lineno - 1])
            comment = [line[2:] for line in takewhile(lambda line: line.startswith("#"), above)]
            if comment or node.lineno - 1 != end:
                found.append((" ".join(reversed(comment)), []))
            found[-1][1].append(ast.unparse(node))
            end = node.end_lineno
    return found


def paths(homes):
    return [path for home in homes.split() for path in sorted(ROOT.glob(f"scorecal/{home}.py"))]


def page():
    lines = [INTRODUCTION]
    for title, homes in HOMES.items():
        lines += [f"## {title}", "", "| Reason | Value | In |", "|---|---|---|"]
        for path in paths(homes):
            home = path.relative_to(ROOT / "scorecal").as_posix()
            for reason, values in constants(path):
                lines.append(f"| {reason} | {', '.join(f'`{value}`' for value in values)} | `{home}` |")
        lines.append("")
    return "\n".join(lines)


def test_each_constant_has_its_reason():
    found = [one for homes in HOMES.values() for path in paths(homes) for one in constants(path)]
    assert [values for reason, values in found if not reason] == []


def test_the_manual_lists_the_constants_as_they_are():
    assert PAGE.read_text(encoding="utf-8") == page()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
