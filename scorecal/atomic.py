"""Files that appear whole or not at all."""

import json
import os
import secrets
from pathlib import Path
from typing import Any

from scorecal.errors import ScorecalError


def scratch_beside(path: Path) -> Path:
    """A hidden name in the same folder, and so on the same disk, from which a rename is atomic."""
    return path.with_name(f".{path.name[:80]}.{secrets.token_hex(4)}.partial")


def flush(path: Path) -> None:
    """Wait until the disk has the file, so that a rename cannot outrun its content."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_whole(path: Path, content: bytes) -> None:
    scratch = scratch_beside(path)
    try:
        try:
            scratch.write_bytes(content)
            flush(scratch)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise ScorecalError(f"{path} cannot be written: {error.strerror}.") from error


def json_bytes(content: Any) -> bytes:
    """Strict, readable JSON. Python writes each float with the digits that bring it back exactly."""
    return (json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode(
        errors="replace"
    )


def read_json(path: Path, what: str) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise ScorecalError(f"{path} cannot be read: {error.strerror}. It should be {what}.") from error
    except ValueError as error:
        raise ScorecalError(f"{path} is not {what}: it is not valid JSON ({error}).") from error
