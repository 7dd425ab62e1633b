"""An adoption, a declined proposal and a decided level, as formats 2 and 3 stored them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import scorecal as sc

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.usefixtures("no_workbook")
@pytest.mark.parametrize("version", [2, 3])
def test_a_stored_record_opens_whole_and_runs_on(version, tmp_path):
    project = shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "project")
    config, folders = project / "scorecal.toml", sorted((project / "reports").glob("*-*"))
    adoption, _, run = folders
    history = sc.history(config)
    assert history.approvals["action"].tolist() == ["adopt", "keep", "level"]
    assert history.findings[["kind", "decided", "reason"]].values.tolist() == [
        ["level", 0.038, "A tighter cut-off"]
    ]

    wanted = pd.read_csv(project / "scored.csv")
    assert sc.in_force(config)["app"].predict(wanted["app_points"]).tolist() == approx(
        wanted["app_pd"].tolist(), rel=1e-12
    )
    assert sc.run(config).results["cards"]["app"]["approved"]["approval"]["number"] == 3
    # Without the data, a run is checked and not recomputed, whatever the methods of this release.
    (project / "loans.csv.gz").unlink()
    assert [sc.verify(folder).differences for folder in folders] == [[]] * 3
    assert sc.approve(run, by="Model committee", level=0.05, reason="A correction")["number"] == 4
    sc.approve(adoption, by="Model committee", revert=True)
    assert sc.in_force(config)["app"].predict([539, 540, -1, None]) == approx(
        [0.12, 0.045, 0.03, 0.04], rel=1e-13
    )
