import os
import shutil
import sys
import warnings
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import TOML, loans

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Third-party data that may not be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the third-party data are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """Local Spark on loopback. Mark its tests `xdist_group("spark")`, so that only one worker starts it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    folder = tmp_path_factory.mktemp("spark")
    options = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.local.dir": str(folder),
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            session = sql.SparkSession.builder.master("local[1]").config(map=options).getOrCreate()
        yield session
        session.stop()


@pytest.fixture
def project(tmp_path):
    """A config and its data, whose risk drifts from 2025. Returns the config's path."""
    loans(16_000, drift=0.5).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "scorecal.toml").write_text(TOML)
    return tmp_path / "scorecal.toml"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that run on Spark or Java. Those are grouped already, so that one worker starts each."""
    for item in items:
        if any(mark.args[0] in ("spark", "pmml") for mark in item.iter_markers("xdist_group")):
            item.add_marker(pytest.mark.external)
