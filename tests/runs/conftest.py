import pytest

from tests.runs.support import TOML, loans


@pytest.fixture
def project(tmp_path):
    """A config and its data, whose risk drifts from 2025. Returns the config's path."""
    loans(16_000, drift=0.5).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "scorecal.toml").write_text(TOML)
    return tmp_path / "scorecal.toml"
