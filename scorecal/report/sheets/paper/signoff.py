"""Sign-off: the decision that is asked for, the open findings, and a form that is left blank."""

from scorecal.report.content import Block, Facts, Input, Sheet, Table, Text, Value
from scorecal.report.sheets.context import CARDS_ON_THE_PAPER, Report
from scorecal.results.history import OpenFinding

_MOST_FINDINGS = 10


def signoff(r: Report) -> Sheet:
    asked = [(r.label(name), r.proposal(card)) for name, card in r.cards.items()]
    alarms = [
        (r.label(name), r.words("word.semicolon").join(said))
        for name, card in r.cards.items()
        if (
            said := [
                _alarm(r, key, card.lights[key].reason) for key in card.lights if card.lights[key].alarming
            ]
        )
    ]
    blocks: list[Block] = [
        r.heading("signoff.asked"),
        Facts([(r.words("column.run"), r.results.run.name), *asked]),
    ]
    blocks += open_findings(r, _MOST_FINDINGS) or [r.heading("open.title"), r.text("open.none")]
    blocks += [r.heading("signoff.alarms"), Facts(alarms)] if alarms else []
    box = Input(lines=2)
    columns = r.columns(number="text", owner="text", due="text", description="prose")
    for key in ("findings", "conditions"):
        blocks.append(r.heading(f"signoff.{key}"))
        blocks.append(Table(columns, [[str(number), box, box, box] for number in (1, 2)]))
    people: list[list[Value]] = [
        [r.words(f"signoff.role.{role}"), box, box, box] for role in r.keys("signoff.role")
    ]
    columns = r.columns(signatory="text", name="text", date="text", signature="prose")
    blocks += [r.heading("signoff.signatures"), Table(columns, people), r.note("signoff.note")]
    return r.sheet("signoff", blocks, one_page=len(r.cards) <= CARDS_ON_THE_PAPER)


def _alarm(r: Report, test: str, reason: str) -> str:
    return r.words("word.pair", name=r.words(f"test.{test}"), value=r.words(f"light.{reason}"))


def open_findings(r: Report, most: int | None = None) -> list[Block]:
    """Nothing if there are none. Past `most`, a note says where the rest are."""
    findings = r.results.history.findings
    if not findings:
        return []
    lines = Facts([(r.label(finding.card), _worded(r, finding)) for finding in findings[:most]])
    more = [r.note("open.more", findings=len(findings))] if most and len(findings) > most else []
    return [r.heading("open.title"), lines, *more]


def meanwhile(r: Report) -> list[Block]:
    said = r.sentences(map(r.words.say, r.results.history.meanwhile(r.cards)))
    return [Text(said)] if said else []


def _worded(r: Report, finding: OpenFinding) -> str:
    raised = r.words("open.raised_dated" if finding.as_of else "open.raised", **vars(finding))
    return r.sentences([raised, r.words.say(finding.said)])
