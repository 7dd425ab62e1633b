"""A calibration as a SAS data step."""

import re
from collections.abc import Sequence

from scorecal import __version__
from scorecal.exporting.branches import Branches, Writer, applies, pd_of, points_of
from scorecal.exporting.card import Deployed
from scorecal.exporting.dialects import Dialect, comment_text

_LOG_ODDS = "_scorecal_log_odds"


class _Sas(Dialect):
    """Single quotes throughout, because the macro processor acts on & and % inside double ones."""

    def name(self, name: str) -> str:
        return super().name(name) + "n"

    def text(self, text: str | None) -> str:
        if text and re.search(r"[\x01-\x1f\x7f]", text):
            return f"'{text.encode().hex().upper()}'x"
        return super().text(text or " ")


_SAS = _Sas(
    "SAS",
    quotes="''",
    double="{0}",
    parse="INPUT(CATS({0}), ?? BEST32.)",
    key="KUPCASE(CATS({0}))",
    is_null="MISSING({0})",
    is_empty="{0} = ' '",
    # Text that is no number converts to a missing value, which SAS ranks below every score.
    is_text="NMISS({1})",
    log="LOG",
    null=".",
    never_in_names=r"[\x00-\x1f\x7f]",
    longest_name=32,
)


def data_step(cards: Sequence[Deployed]) -> str:
    """A step that copies the data set `scores` to `scored`, adding four variables for each card."""
    inputs = dict.fromkeys(name for card in cards for name in (card.column, *card.where))
    lines = [
        f"/* PD, grade, aligned points and flag. Written by scorecal {__version__}, in UTF-8. */",
        "/* Name your data sets in the next two lines, and check the results against test-cases.csv. */",
        "%let scorecal_in = scores;",
        "%let scorecal_out = scored;",
        "options validvarname=any;",
        "data &scorecal_out;",
        "  set &scorecal_in;",
        "  /* Stops the step if a variable is absent. SAS would otherwise score it as missing. */",
        f"  if 0 then set &scorecal_in (keep={' '.join(map(_SAS.new_name, inputs))});",
        *(f"  {line}" for card in cards for line in _card_lines(card)),
        f"  drop {_LOG_ODDS};",
        "run;",
    ]
    return "\n".join(lines) + "\n"


def _card_lines(card: Deployed) -> list[str]:
    pd, grade, points, flag = map(_SAS.new_name, card.outputs)
    writer, condition = Writer(card.rule, _SAS.name(card.column), _SAS), applies(card, _SAS.name, _SAS)
    body = [
        *_select(_LOG_ODDS, writer.log_odds()),
        f"if NOT MISSING({_LOG_ODDS}) then do;",
        f"  {pd} = {pd_of(_LOG_ODDS)};",
        f"  {points} = {points_of(_LOG_ODDS, card, _SAS)};",
        "end;",
        *_select(grade, writer.grade(card)),
        *_select(flag, writer.flag(card)),
    ]
    if condition:
        body = [f"if {condition} then do;", *(f"  {line}" for line in body), "end;"]
    width = max(len(name.encode()) for name in card.grades.names)
    return [
        f"/* Card: {comment_text(card.card)} */",
        f"length {pd} 8 {grade} $ {width} {points} 8 {flag} $ 12 {_LOG_ODDS} 8;",
        f"call missing({pd}, {grade}, {points}, {flag}, {_LOG_ODDS});",
        *body,
    ]


def _select(variable: str, branches: Branches) -> list[str]:
    cases = [
        f"  when ({test}) {variable} = {value};" for test, value in branches.listed + branches.ranges[:-1]
    ]
    otherwise = f"  otherwise {variable} = {branches.ranges[-1][1]};" if branches.ranges else "  otherwise;"
    return ["select;", *cases, otherwise, "end;"]
