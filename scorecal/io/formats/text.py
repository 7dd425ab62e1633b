"""A text file, compressed or not, as whole lines in UTF-8."""

import bz2
import codecs
import csv
import gzip
import lzma
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from scorecal.core.errors import ScorecalError, listing
from scorecal.io.reader import SettingError, unreadable

BLOCK_BYTES = 12 << 20
LONGEST_LINE = 1 << 20


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(names) != 1:
        name = Path(raw.name).name
        raise ScorecalError(
            f"{name} holds {listing(names) or 'nothing'}, not one text file. Unpack it first."
        )
    return archive.open(names[0])


UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": lambda raw: pa.CompressedInputStream(raw, "zstd"),
}


def undecodable(place: str, encoding: str) -> SettingError:
    return SettingError(
        f"{place} is not text in the encoding {encoding}. Save it as CSV UTF-8, or name its encoding, as in",
        "encoding",
        '"cp1252"',
        'That is the one of Windows in Western Europe and the Americas. It is "cp1250" in Central Europe, '
        '"cp1251" for Cyrillic, "cp1254" for Turkish, "gbk" in mainland China, "big5" in Taiwan, "cp932" in '
        'Japan and "cp949" in Korea. Excel saves Unicode text as "utf-16".',
    )


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise ScorecalError(f'The encoding "{encoding}" is not known. Try "utf-8" or "cp1252".') from None


def decoded(path: Path, encoding: str, size: int) -> Iterator[tuple[bytes, float]]:
    """The text in UTF-8, cut anywhere, each piece with the share of the file read."""
    check_encoding(encoding)
    decoder = codecs.getincrementaldecoder(encoding)()
    utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        with path.open("rb") as raw, UNPACK.get(path.suffix.lower(), nullcontext)(raw) as stream:
            total = max(path.stat().st_size, 1)
            while piece := stream.read(size):
                ready = utf8 and piece.isascii() and not decoder.getstate()[0]
                if piece := piece if ready else decoder.decode(piece).encode():
                    yield piece, raw.tell() / total
            decoder.decode(b"", final=True)
    except UnicodeError:
        raise undecodable(path.name, encoding) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise unreadable(path.name, f"a {path.suffix or 'text'} file", error) from error


@dataclass(frozen=True)
class Block:
    """Whole lines, from line `first` of the file on. `done` is the share of the file read."""

    text: bytes
    first: int
    lines: int
    done: float
    last: bool

    def filled_lines(self) -> list[int]:
        return [number for number, line in enumerate(self.text.splitlines(), self.first) if line]


def blocks(path: Path, encoding: str, skip: int, line: int) -> Iterator[Block]:
    """The text after `skip` bytes, where line number `line` starts."""
    rest = b""
    for (piece, done), (more, _) in pairwise(chain(decoded(path, encoding, BLOCK_BYTES), [(b"", 1.0)])):
        piece, skip = piece[skip:], max(skip - len(piece), 0)
        if not more:
            piece = piece.rstrip(b"\x1a")
            piece += b"" if piece.endswith(b"\n") else b"\n"
        # A final CR may be half of a CRLF.
        end = _line_end(piece, 0, len(piece) - piece.endswith(b"\r"))
        text, rest = (rest + memoryview(piece)[:end], piece[end:]) if end else (b"", rest + piece)
        if (start := _long_line(text)) is not None or len(rest) > LONGEST_LINE + 1:
            raise too_long(path.name, line + _count_lines(text[:start]))
        yield Block(text, line, lines := _count_lines(text), done, not more)
        line += lines


def too_long(name: str, line: int) -> ScorecalError:
    return ScorecalError(
        f"{name}, row {line}: the line is longer than the limit of {LONGEST_LINE >> 20} MB. "
        "Check that this is a table, with one row on each line."
    )


def _line_end(text: bytes, start: int, stop: int) -> int:
    """Where the last whole line between the two ends, or 0."""
    newline = text.rfind(b"\n", start, stop)
    return max(newline, text.rfind(b"\r", max(newline, start), stop)) + 1


def _long_line(text: bytes) -> int | None:
    """Where the first line that is too long starts."""
    start = 0
    while len(text) - start > LONGEST_LINE:
        if not (end := _line_end(text, start, start + LONGEST_LINE + 1)):
            return start
        start = end
    return None


def _count_lines(text: bytes) -> int:
    """The number of line ends, be they LF, CRLF or CR."""
    lone_returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return text.count(b"\n") + lone_returns


_LIMIT_LOCK = threading.RLock()


@contextmanager
def long_fields() -> Iterator[None]:
    """Lift the csv module's limit on a field for a moment. It is one setting for the whole program."""
    with _LIMIT_LOCK:
        before = csv.field_size_limit(64 * LONGEST_LINE)
        try:
            yield
        finally:
            csv.field_size_limit(before)
