"""A calibration as a SAS data step."""

import re
from collections.abc import Sequence

from scorecal.core.errors import ScorecalError
from scorecal.exporting.card import Deployment
from scorecal.exporting.language import Dialect, Value, comment_text
from scorecal.exporting.program import Program, write

_WORKING = "_scorecal_"


class _Sas(Dialect):
    """Single quotes throughout, because the macro processor acts on & and % inside double ones."""

    def name(self, name: str) -> str:
        return super().name(name) + "n"

    def text(self, text: str | None) -> str:
        if text and re.search(r"[\x01-\x1f\x7f]", text):
            return f"'{text.encode().hex().upper()}'x"
        return super().text(text or " ")

    def is_in(self, term: str, values: Sequence[str]) -> str:
        # The special missing value .A of a numeric variable prints as A.
        printed = [value.replace(".", "") for value in values if re.fullmatch(r"'\.[A-Z_]'", value)]
        # A missing number prints as a point, which other engines leave of the padded number .000.
        return super().is_in(term, [value for value in (*values, *printed) if value != "'.'"] or values)


_SAS = _Sas(
    "SAS",
    quotes="''",
    double="{0}",
    parse="INPUT(CATS({0}), ?? BEST32.)",
    key="KUPCASE(CATS({0}))",
    is_null="MISSING({0})",
    is_present="NOT MISSING({0})",
    is_empty="{0} = ' '",
    # Text that is no number converts to a missing value, which SAS ranks below every score.
    is_text="NMISS({1})",
    # A number prints without padding, but text may hold 7.0. SAS ignores blanks at the end when it compares.
    unpadded="PRXCHANGE('s/0+$//', 1, STRIP({0}))",
    logit="LOG({0} / (1 - {0}))",
    null=".",
    never_in_names=r"[\x00-\x1f\x7f]",
    longest_name=32,
    needs_mark=True,
)


class _Step(Program):
    def __init__(self) -> None:
        super().__init__(_SAS)
        self.lines: list[str] = []
        self.working = 0

    def column(self, name: str) -> str:
        # No SAS variable has a longer name. If the data set calls it something else, the step stops.
        return _SAS.name(_SAS.cut(name))

    def let(self, value: Value) -> str:
        self.working += 1
        self._assign(variable := f"{_WORKING}{self.working}", "8", value)
        return variable

    def add(self, name: str, value: Value, labels: Sequence[str] = ()) -> None:
        length = f"$ {max(len(label.encode()) for label in labels)}" if labels else "8"
        self._assign(_SAS.name(name), length, value)

    def begin(self, title: str, *, new_stage: bool = False) -> None:
        self.lines.append(f"/* {comment_text(title)} */")

    def _assign(self, variable: str, length: str, value: Value) -> None:
        self.lines += [
            f"length {variable} {length};",
            f"call missing({variable});",
            *_statement(variable, value),
        ]


def files(deployment: Deployment, dialect: str) -> dict[str, bytes]:
    """A step that copies the data set `scores` to `scored`, adding the columns of `apply`."""
    step = _Step()
    notes = write(step, deployment)
    inputs: dict[str, str] = {}
    for name in deployment.inputs:
        if (other := inputs.setdefault(step.column(name).casefold(), name)).casefold() != name.casefold():
            raise ScorecalError(
                f'"{name}" and "{other}" are one name in SAS, which keeps 32 bytes. Rename one.'
            )
    notes += [
        f"{name} is read from {_SAS.cut(name)}." for name in deployment.inputs if _SAS.cut(name) != name
    ]
    notes.append("The file is in UTF-8.")
    notes.append("Name your data sets in the next two lines, and check the results against test-cases.csv.")
    lines = [
        *(f"/* {comment_text(note)} */" for note in notes),
        "%let scorecal_in = scores;",
        "%let scorecal_out = scored;",
        "options validvarname=any;",
        "data &scorecal_out;",
        "  set &scorecal_in;",
        "  /* Stops the step if a variable is absent. SAS would otherwise score it as missing. */",
        f"  if 0 then set &scorecal_in (keep={' '.join(map(step.column, inputs.values()))});",
        *(f"  {line}" for line in step.lines),
        f"  drop {_WORKING}1-{_WORKING}{step.working};",
        "run;",
    ]
    return {"scorecal.sas": _SAS.file("\n".join(lines) + "\n")}


def _statement(variable: str, value: Value) -> list[str]:
    if isinstance(value, str):
        return [f"{variable} = {value};"]

    def case(start: str, result: Value) -> list[str]:
        lines = _statement(variable, result)
        if len(lines) == 1:
            return [f"  {start} {lines[0]}"]
        return [f"  {start} do;", *(f"    {line}" for line in lines), "  end;"]

    cases = [line for test, result in value.branches for line in case(f"when ({test})", result)]
    return [
        "select;",
        *cases,
        *(case("otherwise", value.otherwise) if value.otherwise else ["  otherwise;"]),
        "end;",
    ]
