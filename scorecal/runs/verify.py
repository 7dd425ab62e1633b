"""Checking a stored run: its hashes, its calibrations and, when the data are at hand, its figures."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from scorecal.config.file import ConfigFile, DataLike
from scorecal.core.errors import ScorecalError
from scorecal.core.wording import Sentence
from scorecal.io.files import sha256
from scorecal.results.plain import plain
from scorecal.results.reference import Approved
from scorecal.review.analysis import METHODS_REVISION, analyse
from scorecal.runs.loading import read
from scorecal.runs.run import compared_with
from scorecal.store.calibrations import load
from scorecal.store.folder import RESULTS_FILE, RunFolder
from scorecal.store.in_force import Record, open_folder
from scorecal.store.manifests import Located

# Another processor or library version may round differently, and an iterative fit then stops elsewhere.
_TOLERANCE = 1e-6

_MOST_DIFFERENCES = 20


@dataclass(frozen=True, repr=False)
class Verification:
    """What `verify` returns.

    `differences` is empty when all is well. If the figures were not `recomputed`, `note` says why.
    """

    differences: list[str]
    recomputed: bool
    files: int
    note: str = ""

    @property
    def ok(self) -> bool:
        return not self.differences

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if not self.ok:
            lines = [f"Difference: {line}" for line in self.differences[:_MOST_DIFFERENCES]]
            more = len(self.differences) - _MOST_DIFFERENCES
            return "\n".join([*lines, f"and {more:,} more."] if more > 0 else lines)
        title = f"All {self.files} files match their hashes, and the calibrations give the PDs that were reported."
        return f"{title}\n{self.note or 'Every figure recomputes from the data.'}"


def verify(
    run_folder: str | Path | None,
    *,
    data: DataLike | None = None,
    progress: Callable[[float], None] | None = None,
) -> Verification:
    """Check a run's files against their hashes, and its calibrations against the PDs that it reported.

    If this release has the methods that made the run, and the data can be found, every figure is recomputed.
    Sentences are never compared.

    Args:
        run_folder: A folder written by `run`, `adopt` or `approve`.
        data: The data that the run read, if they are no longer where they were.
        progress: Called with the share of the data read, from 0 to 1.

    Returns:
        `ok`, the list of `differences`, whether the figures were `recomputed`, and a `note` if they were not.

    Raises:
        ScorecalError: The folder is not a run's, or the data cannot be read.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> found = sc.verify(later.folder)
        >>> found.ok, found.recomputed
        (True, True)
    """
    run = open_folder(run_folder)
    try:
        differences, files = run.problems(), len(run.manifest.files)
        differences += Record.read(run.path.parent).differences(run)
        if not isinstance(run, RunFolder):
            return Verification(
                differences, False, files, "No run made it, so there is nothing to recompute."
            )
        differences = differences or list(_reported_pds(run))
    except ScorecalError as error:
        return Verification([str(error)], False, 0)
    if differences:
        return Verification(differences, False, files)
    if run.results.run.methods != METHODS_REVISION:
        release = run.results.run.versions["scorecal"]
        note = (
            f"The figures were not recomputed: the run was made by scorecal {release}, whose methods differ "
            f"from this release's. Release {release} can recompute them."
        )
        return Verification([], False, files, note)
    samples: dict[str, list[Path]] = {}
    for name, sample in run.manifest.development.items():
        samples[name], changed = _find(run, sample, _beside(data))
        differences += changed
    joined = []
    for files_of_join in run.manifest.joined:
        paths, changed = _find(run, files_of_join, _beside(data))
        joined.append(paths)
        differences += changed
    if data is None:
        located = zip(run.results.data.files, run.manifest.data, strict=False)
        data, changed = _find(run, [Located(name=f.name, sha256=f.sha256, places=at) for f, at in located])
        differences += changed
        if not data:
            note = "The data were not found, so no figure was recomputed. Give them with --data."
            return Verification(differences, False, files, note)
    lost = [f'The development file of card "{name}"' for name, paths in samples.items() if not paths]
    lost += [
        f"The joined file {one[0].name}"
        for one, paths in zip(run.manifest.joined, joined, strict=True)
        if not paths
    ]
    if lost:
        note = f"{lost[0]} was not found, so no figure was recomputed. Put it back, or beside the data of --data."
        return Verification(differences, False, files, note)
    return Verification(list(_recomputed(run, data, samples, joined, progress)), True, files)


def _reported_pds(run: RunFolder) -> Iterator[str]:
    """Inside its fitted range, a stored calibration gives the same PDs in every release."""
    for card in run.results.cards.values():
        rule = load(run.path / card.calibration).overall().rule()
        scores = np.array([point.score for point in card.curve.points], dtype=float)
        inside = (scores >= rule.fitted[0]) & (scores <= rule.fitted[1]) & rule.score.is_ordinary(scores)
        reported = np.array([point.final for point in card.curve.points])
        yield from _differences(
            reported[inside].tolist(), rule.pds(scores)[inside].tolist(), f"{card.calibration}: PD"
        )


def _beside(data: DataLike | None) -> list[Path]:
    """The folders of the data that were given, if they are files."""
    items = data if isinstance(data, list | tuple) else [data]
    return [Path(item).parent for item in items if isinstance(item, str | Path)]


def _find(run: RunFolder, files: list[Located], folders: Sequence[Path] = ()) -> tuple[list[Path], list[str]]:
    """The files, if all of them are still there or in one of the folders, and a difference for each changed one."""
    found, differences = [], []
    for known in files:
        places = [*(run.path / place for place in known.places), *(folder / known.name for folder in folders)]
        present = [path for path in places if path.is_file()]
        if same := next((path for path in present if sha256(path) == known.sha256), None):
            found.append(same)
        elif present:
            differences.append(
                f"{known.name} is no longer the file that the run read. The run's own files are intact; "
                "give the original with --data, or put it beside the data that --data names"
            )
    return found if len(found) == len(files) else [], differences


def _recomputed(
    run: RunFolder,
    data: DataLike,
    samples: dict[str, list[Path]],
    joined: list[list[Path]],
    progress: Callable[[float], None] | None,
) -> Iterator[str]:
    # Resolved like a user's config, so that a setting or threshold added since the run takes its default.
    config = ConfigFile(run.path.name, run.path, None, run.results.config).resolve()
    joins = [
        join.model_copy(update={"path": [str(path.resolve()) for path in paths]})
        for join, paths in zip(config.data.join, joined, strict=True)
    ]
    config = config.model_copy(update={"data": config.data.model_copy(update={"join": joins})})
    approved = {
        name: Approved(load(run.path / compared_with(card.calibration)), card.approved, b"")
        for name, card in run.results.cards.items()
        if card.approved
    }
    analysis = analyse(read(data, config, progress, samples), config, approved)
    stored = json.loads(run.content(RESULTS_FILE))
    for section, fresh in plain(analysis.findings).items():
        if section == "data":  # The same rows may be given under another name, or in another form.
            fresh = {
                key: value for key, value in fresh.items() if key not in ("name", "files", "skipped_notes")
            }
        if section != "dropped_cards":
            yield from _differences(stored[section], fresh, section)
    for name, calibration in analysis.calibrations.items():
        file = run.results.cards[name].calibration
        yield from _differences(plain(load(run.path / file)), plain(calibration), file)


def _differences(stored: Any, fresh: Any, where: str) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in fresh:
            if key in stored:
                yield from _differences(stored[key], fresh[key], f"{where}.{key}")
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for position, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _differences(*pair, f"{where}[{position}]")
    elif isinstance(stored, float) and isinstance(fresh, float):
        if not math.isclose(stored, fresh, rel_tol=_TOLERANCE, abs_tol=1e-10):
            yield f"{where} is {stored!r}, but recomputes to {fresh!r}"
    elif stored != fresh and not isinstance(fresh, Sentence):
        yield f"{where} is {str(stored)[:80]}, but recomputes to {str(fresh)[:80]}"
