"""Stored files: written whole or not at all, and safely named."""

import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from scorecal.core.errors import ScorecalError

_DEVICES = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_LOCK = "lock"
_ABANDONED_AFTER = 24 * 3600
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def file_stems(names: Iterable[str]) -> list[str]:
    """Users' names as file names that are valid, and distinct, on every file system."""
    stems: dict[str, str] = {}
    for name in names:
        safe = re.sub(r"[^\w. -]+|^[. ]|[. ]$", "_", name[:50])
        stem = safe = f"_{safe}" if _DEVICES.fullmatch(safe.partition(".")[0]) else safe
        copy = 1
        while stem.casefold() in stems:
            stem = f"{safe}-{(copy := copy + 1)}"
        stems[stem.casefold()] = stem
    return list(stems.values())


@contextmanager
def atomic(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """A hidden path at which to make a file or a folder, which becomes `path` if the block ends well.

    It lies beside `path`, and so on the same disk, where a rename is atomic. A file that is replaced keeps
    its permissions, and what killed processes left in the same folder is removed.
    """
    target = path.resolve() if path.is_symlink() else path
    try:
        _sweep(target.parent)
        with _workspace(target) as scratch:
            yield scratch
            _flush(scratch)
            if target.exists() and not overwrite:
                raise ScorecalError(f"{path} exists already, and is left as it is. Write to another file.")
            if target.is_file():
                _copy_permissions(target, scratch)
            _rename(scratch, target)
    except OSError as error:
        raise _not_written(path, error) from error


def write_together(folder: Path, files: Mapping[str, bytes], stale: Iterable[str] = ()) -> None:
    """Replace some files of a folder and remove the `stale` ones: all of that or, on an error, none of it.

    The new files are written first, and every old one leaves before a new one comes. So not even a kill mixes them.
    """
    moved: list[tuple[Path, Path]] = []
    try:
        _sweep(folder)
        with _workspace(folder / "files") as scratch:
            for part in ("new", "old"):
                (scratch / part).mkdir(parents=True)
            old = [name for name in (*files, *stale) if (folder / name).is_file()]
            for name, content in files.items():
                (scratch / "new" / name).write_bytes(content)
                if name in old:
                    _copy_permissions(folder / name, scratch / "new" / name)
            _flush(scratch)
            moves = [(folder / name, scratch / "old" / name) for name in reversed(old)]
            try:
                for source, target in [*moves, *((scratch / "new" / name, folder / name) for name in files)]:
                    _rename(source, target)
                    moved.append((source, target))
            except BaseException:
                for source, target in reversed(moved):
                    _rename(target, source)
                raise
    except OSError as error:
        raise _not_written(folder, error) from error


def _not_written(path: Path, error: OSError) -> ScorecalError:
    return ScorecalError(
        f"{path} cannot be written: {error.strerror or error}. Nothing was kept. "
        "Check the folder and the disk, and that no other program has the file open."
    )


@contextmanager
def _workspace(path: Path) -> Iterator[Path]:
    """A path in a hidden folder that only its owner can open, and that is locked while the process lives."""
    folder = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.partial")
    # On Windows, a file would take a private folder's rights with it.
    folder.mkdir(0o777 if os.name == "nt" else 0o700)
    try:
        with ExitStack() as stack:
            with suppress(OSError, NotImplementedError):  # Some network drives have no locks.
                stack.enter_context(FileLock(folder / _LOCK, timeout=0))
            yield folder / f"new{path.suffix}"
    finally:
        _remove(folder)


def _sweep(folder: Path) -> None:
    """Remove the workspaces that no live process holds: those with a free lock, and those a day old with none."""
    for leftover in folder.glob(f".*.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError, NotImplementedError):
            if (leftover / _LOCK).exists() and any(leftover.glob("new*")):
                with FileLock(leftover / _LOCK, timeout=0):
                    pass
                _remove(leftover)
            elif time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER:
                _remove(leftover)


def _copy_permissions(old: Path, new: Path) -> None:
    if os.name != "nt":
        with suppress(PermissionError):
            shutil.chown(new, group=old.stat().st_gid)
        with suppress(PermissionError):  # Some network drives have no modes.
            shutil.copymode(old, new)


def _rename(scratch: Path, path: Path) -> None:
    """Rename, and try again for a few seconds.

    On Windows, a virus scanner holds a new file for a moment, and the rename fails meanwhile.
    """
    for pause in _PAUSES:
        with suppress(PermissionError):
            scratch.replace(path)
            return
        time.sleep(pause)
    scratch.replace(path)


def _flush(path: Path) -> None:
    """Wait until the disk has every file, so that a rename cannot outrun its content."""
    for each in filter(Path.is_file, [path, *path.rglob("*")]):
        with each.open("rb+") as file:
            os.fsync(file.fileno())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ScorecalError(f"{folder} cannot be made: {error.strerror}.") from error


def write_whole(path: Path, content: bytes) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def json_bytes(content: Any) -> bytes:
    """Strict, readable JSON. Python writes each float with the digits that bring it back exactly."""
    return (json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode(
        errors="replace"
    )
