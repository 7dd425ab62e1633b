"""Where a command may write. Every file that a user names passes this one guard."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from scorecal.config.file import ConfigFile
from scorecal.core.errors import ScorecalError
from scorecal.core.outcomes import as_list
from scorecal.store.decisions import DECISION, DECISION_FILE
from scorecal.store.folder import MANIFEST_FILE, RunFolder
from scorecal.store.log import COPY, LOG
from scorecal.store.manifests import MANIFEST

# A file, folder or pattern that must not be written over, and what it is.
Input = tuple[Path, str]


def workbook_path(to: str | Path, inputs: Iterable[Input] = ()) -> Path:
    """The path of a workbook that is no part of the record."""
    path = Path(to).expanduser()
    if path.suffix.lower() != ".xlsx" or path.is_dir():
        raise ScorecalError(f'"{path}" cannot be the workbook. Name a file that ends in .xlsx.')
    check_destination(path, inputs)
    return path


def check_destination(path: Path, inputs: Iterable[Input] = ()) -> None:
    """Refuse any place in the sealed folder of a run or a decision, and one of the `inputs`."""
    target = path.resolve()
    for folder in target.parents:
        for file, kind in ((MANIFEST_FILE, MANIFEST), (DECISION_FILE, DECISION)):
            try:
                kind.read(folder / file)
            except ScorecalError:
                continue
            raise ScorecalError(f"{path} is inside {folder.name}, which is sealed. Write somewhere else.")
    for source, what in inputs:
        is_same = path.exists() and source.exists() and path.samefile(source)
        is_matched = not source.exists() and target.match(str(source.resolve()))
        if is_same or is_matched or target.is_relative_to(source.resolve()):
            raise ScorecalError(f"{path} would replace, or be read as, {what}. Write to another file.")


def as_inputs(paths: Iterable[Path]) -> list[Input]:
    return [(path, "the data") for path in paths]


def inputs_of(written: ConfigFile, out: Path) -> Iterator[Input]:
    """What a config reads, the log in its folder `out`, and the data of the runs there."""
    for name in _paths(written.table):
        yield written.folder / Path(name).expanduser(), f"a file that {written.name} reads"
    yield from ((out / name, "the log of approvals") for name in (LOG, COPY))
    for manifest in out.glob(f"[!.]*/{MANIFEST_FILE}"):
        with suppress(ScorecalError):
            stored = RunFolder(manifest.parent).manifest
            others = [
                file.places for files in (*stored.joined, *stored.development.values()) for file in files
            ]
            for places in (*stored.data, *others):
                yield from (
                    (manifest.parent / place, f"the data of {manifest.parent.name}") for place in places
                )


def _paths(table: Mapping[str, object]) -> Iterator[str | Path]:
    """Every setting that may name a table, at any depth."""
    for key, value in table.items():
        if key == "join" or isinstance(value, Mapping):
            for inner in value if isinstance(value, list) else [value]:
                yield from _paths(inner) if isinstance(inner, Mapping) else ()
        elif key in ("path", "history") or (key == "grades" and not isinstance(value, list)):
            yield from (name for name in as_list(value) if isinstance(name, str | Path))
