import json
import subprocess
import sys

import pytest

from scorecal.cli import Decision, main
from tests.support import loans


@pytest.fixture
def scorecal(monkeypatch, capsys, tmp_path):
    """Runs a command line in an empty folder, and returns its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["scorecal", *line.split()])
        with pytest.raises(SystemExit) as stopped:
            main()
        return (stopped.value.code or 0, *capsys.readouterr())

    return call


def test_the_demo_shows_an_approval_and_a_shift_and_every_command_works_on_it(scorecal, tmp_path):
    code, out, errors = scorecal("demo")
    assert (code, errors) == (0, "") and "synthetic" in out and out.count("shift ") >= 3
    report = tmp_path / out.splitlines()[-1].removeprefix("Report: ")
    config, run = "scorecal-demo/scorecal.toml", report.parent.relative_to(tmp_path)
    assert report.is_file()
    assert "Every figure recomputes" in scorecal(f"verify {run}")[1]

    code, out, errors = scorecal(f"run {config} --json --fail-on watch")
    assert (code, errors, json.loads(out)["cards"]["app"]["decision"]) == (3, "", "shift")
    assert scorecal(f"run {config} --fail-on refit --fail-on initial")[0] == 0
    assert "not authentication" in scorecal(f"approve {run} --by [bold]committee --card app")[1]
    assert "[bold]committee" in scorecal(f"history {config}")[1]
    assert "48,000 rows" in scorecal(f"apply {config} scorecal-demo/loans.csv --to scored.csv")[1]
    assert "lookup-bureau.csv" in scorecal(f"export {config} --format lookup --run {run}")[1]
    report.write_bytes(b"")
    assert scorecal(f"verify {run}")[:2] == (3, "Difference: report.xlsx has changed since the run\n")


def test_init_then_run(scorecal, tmp_path):
    loans().drop(columns="opened").to_csv(tmp_path / "loans.csv", index=False)
    assert scorecal("init loans.csv")[0] == 0
    assert scorecal("init loans.csv")[0] == 2
    code, out, _ = scorecal("run scorecal.toml --out runs")
    assert code == 0 and "initial" in out and len(list((tmp_path / "runs").glob("run-*"))) == 1


def test_a_run_names_its_red_lights(scorecal, tmp_path):
    """At one score, SME loans have 1.65 times the odds of retail ones. Only a run with segments tests that."""
    loans(rows=20_000).to_csv(tmp_path / "loans.csv", index=False)
    start = '[cards.app]\nscore = "points"\n[data]\npath = "loans.csv"\ndefault = "bad"\n'
    for more, said in [("", []), ('segment = "product"', ["  Red lights in the report: Segments."])]:
        (tmp_path / "scorecal.toml").write_text(start + more, encoding="utf-8")
        code, out, _ = scorecal("run scorecal.toml")
        assert (code, [line for line in out.splitlines() if "Red lights" in line]) == (0, said)


@pytest.mark.parametrize(
    "line",
    [
        "run nowhere.toml",
        "run .",
        "approve . --by x",
        "verify nowhere",
        "init nowhere.csv",
        "history nowhere.toml",
    ],
)
def test_a_mistake_gives_one_message_and_exit_code_2(scorecal, line, tmp_path):
    code, out, errors = scorecal(line)
    assert (code, out) == (2, "") and errors.startswith("Error: ") and "Traceback" not in errors
    assert list(tmp_path.iterdir()) == []


def test_fail_on_follows_the_order_of_gravity():
    reached = {limit.value: [d.value for d in Decision if limit.is_reached_by(d.value)] for limit in Decision}
    assert reached["shift"] == ["shift", "refit", "redevelop"]
    assert reached["keep"] == ["keep", "watch", "shift", "refit", "redevelop"]
    assert (reached["initial"], reached["insufficient"]) == (["initial"], ["insufficient"])


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "scorecal", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "approve" in done.stdout and "numpy" not in done.stderr


def test_a_run_loads_no_library_that_is_slow_to_import(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "scorecal", "demo", "--out", tmp_path / "demo"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "scipy.special" in loaded
    assert not [name for name in ("scipy.optimize", "scipy.stats", "statsmodels") if name in loaded]
