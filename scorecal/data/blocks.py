"""A text file, compressed or not, as blocks of whole records in UTF-8."""

import bz2
import codecs
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from scorecal.data.reader import unreadable
from scorecal.errors import ScorecalError, listing

BLOCK_BYTES = 16 << 20
_LONGEST_FIELD = 1 << 20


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


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def undecodable(name: str, encoding: str, found: str) -> ScorecalError:
    return ScorecalError(
        f"{name} is not text in the encoding {encoding}: it holds {found}. Save it as CSV UTF-8, or name its "
        'encoding under [data], such as  encoding = "cp1252"  for Western Windows or  encoding = "utf-16".'
    )


def pieces(path: Path, encoding: str, size: int) -> Iterator[tuple[bytes, float]]:
    """The text in UTF-8, cut anywhere, each piece with the share of the file read."""
    try:
        "".encode(encoding)
    except LookupError:
        raise ScorecalError(
            f'encoding = "{encoding}" under [data] is not known. Try "utf-8" or "cp1252".'
        ) from None
    decoder = codecs.getincrementaldecoder(encoding)()
    utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        with path.open("rb") as raw, UNPACK.get(path.suffix.lower(), lambda same: same)(raw) as stream:
            total = max(path.stat().st_size, 1)
            while piece := stream.read(size):
                ready = utf8 and piece.isascii() and not decoder.getstate()[0]
                yield piece if ready else decoder.decode(piece).encode(), raw.tell() / total
            decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.start + 20].decode(encoding, "replace")
        found = f"the byte 0x{error.object[error.start]:02X} in {near!r}"
        raise undecodable(path.name, encoding, found) from None
    except UnicodeError as error:
        raise undecodable(path.name, encoding, f"other bytes ({error})") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise unreadable(path.name, f"a {path.suffix or 'text'} file", error) from error


def holds(block: bytes, pattern: str) -> bool:
    """Search with RE2, which is several times faster than `re` and lets other threads run."""
    offsets = pa.array([0, len(block)], pa.int64()).buffers()[1]
    array = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(block)])
    return bool(pc.match_substring_regex(array, pattern)[0].as_py())


class OpenQuoteError(Exception):
    """A quote that is never closed, or closed by a quote in a later row, after `lines` lines of a block."""

    def __init__(self, lines: int) -> None:
        self.lines = lines


class Quoting:
    """Where quoted fields run over line ends, for one separator and number of columns."""

    def __init__(self, separator: str, width: int) -> None:
        self.separator, self.width = separator.encode(), width
        gap = rf"\x{ord(separator):02x}"
        field = rf'(?:"(?:[^"\r\n]|"")*"(?:[^"{gap}\r\n][^{gap}\r\n]*)?|[^" {gap}\r\n][^{gap}\r\n]*|)'
        spaced = rf' +(?:[^" {gap}\r\n][^{gap}\r\n]*)?'
        self.unusual = rf'(?:^|[\r\n])(?:(?:{field}|{spaced}){gap})*(?: +"|"(?:[^"\r\n]|"")*(?:[\r\n]|$))'
        self.quoted = re.compile(rf'(?<![^{gap}\r\n]) *+("(?:[^"]++|"")*+("?))'.encode())
        self.field_end = re.compile(rf" *(?:[{gap}\r\n]|\Z)".encode())

    def split(self, text: bytes, *, last: bool) -> tuple[bytes, bytes]:
        """Whole records, and the rest. Spaces before an opening quote are dropped."""
        # A final CR may be half of a CRLF.
        end = len(text) if last else max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        if b'"' not in text or not holds(text, self.unusual):
            return text[:end], text[end:]
        record, reached, spaces = 0, 0, []
        for match in self.quoted.finditer(text, 0, end):
            start = match.start()
            record = max(record, text.rfind(b"\n", reached, start) + 1, text.rfind(b"\r", reached, start) + 1)
            reached = match.end()
            if not match[2] and not last and len(match[1]) < _LONGEST_FIELD:
                end = record
                break
            if not match[2] or self._swallows_rows(text, record, match):
                raise OpenQuoteError(count_lines(text[:start]))
            if match.start(1) > start:
                spaces.append((start, match.start(1)))
        edges = [0, *(edge for span in spaces if span[0] < end for edge in span), end]
        return b"".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)), text[end:]

    def _swallows_rows(self, text: bytes, record: int, match: re.Match[bytes]) -> bool:
        if b"\n" not in match[1] and b"\r" not in match[1]:
            return False
        if not self.field_end.match(text, match.end()):
            return True
        tail = text[match.end() : match.end() + 65_536].splitlines() or [b""]
        lines = [line for line in (text[record : match.end()] + tail[0]).splitlines() if line.strip()]
        full = all(line.count(self.separator) >= self.width - 1 for line in lines)
        return full and match[1].count(self.separator) >= self.width - 1
