"""Where a command may write. The record and the data are never written over."""

from collections.abc import Iterable
from pathlib import Path

from scorecal.core.errors import ScorecalError
from scorecal.store.decisions import DECISION_FILE
from scorecal.store.folder import MANIFEST_FILE


def workbook_path(to: str | Path) -> Path:
    """The path of a workbook that is no part of the record."""
    path = Path(to).expanduser()
    if path.suffix.lower() != ".xlsx" or path.is_dir():
        raise ScorecalError(f'"{path}" cannot be the workbook. Name a file that ends in .xlsx.')
    check_destination(path)
    return path


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse one of the `inputs`, and any place in the sealed folder of a run or a decision."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ScorecalError(f'"{path}" is the data, which would be lost. Name another file.')
    for folder in (path.resolve(), *path.resolve().parents):
        if folder.name.startswith(("run-", "adoption-", "override-")) and any(
            (folder / seal).is_file() for seal in (MANIFEST_FILE, DECISION_FILE)
        ):
            raise ScorecalError(
                f'"{path}" is in {folder.name}, which is sealed. Name a place outside any run folder.'
            )
