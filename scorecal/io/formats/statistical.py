"""The data files of SAS, Stata and SPSS. pandas' own reader turns the zeros of an .xpt file into 5.4e-79."""

import codecs
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorecal.core.errors import ScorecalError, require
from scorecal.core.labels import label_key
from scorecal.io.columns import mixed
from scorecal.io.formats.text import check_encoding, undecodable
from scorecal.io.reader import BATCH_ROWS, Batch, ReadOptions, Wanted, first_batch, numbered, unreadable

# By ending: pyreadstat's function, the program, and the day from which it counts.
FORMATS = {
    ".sas7bdat": ("read_sas7bdat", "SAS", "1960-01-01"),
    ".xpt": ("read_xport", "SAS", "1960-01-01"),
    ".dta": ("read_dta", "Stata", "1960-01-01"),
    ".sav": ("read_sav", "SPSS", "1582-10-14"),
    ".zsav": ("read_sav", "SPSS", "1582-10-14"),
}
# The display formats that mark a number as a date, by what it counts. pyreadstat knows only some of them,
# and takes the seconds of DTDATE for days.
_UNITS = {
    "SAS": {
        "seconds": r"(?:DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)|(?:[BE]|IS)8601(?:D[TNZX]|LX)"
        r"|NLDATM[A-Z]*|EURDFDT)[\d.]*",
        "days": r"(?:DATE|DAY|DOWNAME|JUL(?:IAN|DAY)|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON"
        r"|MON(?:TH|NAME)|QTRR?|YEAR|WEEK(?:DAT[EX]|DAY|[UVW])|WORDDAT[EX]|(?:[BE]|IS)8601DA|NLDATE[A-Z]*"
        r"|EURDF[A-Z]+|MINGUO|NENGO)[\d.]*",
        "time": r"(?:TIME|TIMEAMPM|TOD|HHMM|(?:[BE]|IS)8601TM)[\d.]*",
    },
    "Stata": {"milliseconds": r"%-?tc.*", "days": r"%-?t?d.*", "months": r"%-?tm.*", "quarters": r"%-?tq.*"},
    "SPSS": {
        "seconds": r"(?:[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*",
        "time": r"TIME[\d.]*",
    },
}
_MICROSECONDS = {"milliseconds": 1e3, "seconds": 1e6, "days": 86_400e6}
_SPECIAL = re.compile(r"\.[a-z_]")


class Statistical:
    """A special missing value, such as .A, is missing unless it is among the codes of its column."""

    presumes_point = False
    notes: frozenset[int] = frozenset()

    def __init__(self, path: Path, options: ReadOptions, wanted: Wanted) -> None:
        self.path, self.name, self.wanted = path, path.name, wanted
        self.function, self.program, self.epoch = FORMATS[path.suffix.lower()]
        self.library = require("pyreadstat", "sas")
        check_encoding(options.encoding)
        # iconv knows latin-1 only as iso8859-1. By default the file names its own encoding.
        known = codecs.lookup(options.encoding).name.replace("_", "-")
        self.encoding = None if known.startswith("utf-8") else known
        self.about = self._read(metadataonly=True)[1]
        self.header = list(self.about.column_names)
        if self.function == "read_xport" and path.stat().st_size % 80:
            raise unreadable(self.name, "a SAS transport file", "it ends within a record")

    def _read(self, **options: Any) -> Any:
        read = getattr(self.library, self.function)
        try:
            return read(str(self.path), encoding=self.encoding, disable_datetime_conversion=True, **options)
        except Exception as error:  # Not every release of pyreadstat exports the errors that it raises.
            if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
                raise undecodable(self.name, self.encoding or "that it states") from None
            raise unreadable(self.name, f"a {self.program} file", error) from error

    def head(self, rows: int) -> Batch:
        return first_batch(self, self.batches(range(len(self.header)), rows))

    def batches(self, positions: Sequence[int], rows: int | None = None) -> Iterator[Batch]:
        start, rows = 0, rows or BATCH_ROWS
        names = [self.header[position] for position in positions]
        codes = {name: set(filter(_SPECIAL.fullmatch, self.wanted.codes_of(name))) for name in names}
        tagged = any(codes.values()) and self.function in ("read_sas7bdat", "read_dta")
        options = {"usecols": names, "row_limit": rows} | ({"user_missing": True} if tagged else {})
        while size := len(frame := self._read(row_offset=start, **options)[0]):
            columns = {
                at: self._column(name, frame[name].to_numpy(), codes[name], start)
                for at, name in zip(positions, names, strict=True)
            }
            total = self.about.number_rows
            yield Batch(size, columns, numbered(self.name, start), (start + size) / total if total else 0)
            start += size
            if size < rows:
                break

    def _column(self, name: str, values: np.ndarray, codes: set[str], start: int) -> pa.Array:
        if self.about.readstat_variable_types[name] == "string":
            return pa.array(values, pa.string(), from_pandas=True)
        tags = [""] * len(values)
        if values.dtype == object:
            tags = [value if isinstance(value, str) else "" for value in values]
            values = np.array(
                [np.nan if tag else value for tag, value in zip(tags, values, strict=True)], float
            )
        elif codes and self.function == "read_xport":
            tags = self._transport_tags(name, start, len(values))
        if codes:
            cells = (f".{tag}" if label_key(f".{tag}") in codes else None for tag in tags)
            pairs = zip(values.tolist(), cells, strict=True)
            return mixed([value if value == value else cell for value, cell in pairs])
        shown = self.about.original_variable_types.get(name) or ""
        for unit, formats in _UNITS[self.program].items():
            if re.fullmatch(formats, shown, re.IGNORECASE):
                return self._dates(name, values.astype(float), unit)
        return pa.array(values, from_pandas=True)

    def _transport_tags(self, name: str, start: int, size: int) -> list[str]:
        """The first byte of each cell, which for a missing value is its letter. pyreadstat drops it."""
        widths = [self.about.variable_storage_width[each] for each in self.header]
        data = np.memmap(self.path, np.uint8, "r")
        first = data[: 1 << 23].tobytes().index(b"HEADER RECORD*******OBS") + 80
        first += start * sum(widths) + sum(widths[: self.header.index(name)])
        return list(data[first :: sum(widths)][:size].tobytes().decode("latin-1"))

    def _dates(self, name: str, counts: np.ndarray, unit: str) -> pa.Array:
        missing = np.isnan(counts)
        counts = np.where(missing, 0, counts)
        if unit == "time":
            within_day = ((counts >= 0) & (counts < 86_400)).all()
            whole = np.round(counts * 1e6).astype(np.int64)
            return pa.array(whole, pa.time64("us"), missing) if within_day else pa.array(counts, mask=missing)
        if unit in ("months", "quarters"):
            years, parts = np.divmod(counts.astype(np.int64), 12 if unit == "months" else 4)
            texts = (
                pa.array(years + 1960, mask=missing).cast(pa.string()),
                pa.array(parts + 1).cast(pa.string()),
            )
            return pc.binary_join_element_wise(*texts, "m" if unit == "months" else "q")
        elapsed = np.round(counts * _MICROSECONDS[unit])
        if (np.abs(elapsed) > 9000 * 365 * 86_400e6).any():
            raise ScorecalError(
                f'{self.name}, column "{name}": its format is that of a date, but its numbers are too large '
                f"to be {unit}. Correct the format in {self.program}."
            )
        moments = np.datetime64(self.epoch, "us") + elapsed.astype("timedelta64[us]")
        return pa.array(moments.astype("datetime64[D]") if unit == "days" else moments, mask=missing)
