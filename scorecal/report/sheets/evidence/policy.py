"""Policy: the thresholds, tests and rules behind the lights and decisions."""

from scorecal.report.content import Block, Heading, Lamp, Sheet, Table, Value
from scorecal.report.sheets.context import Report


def policy(r: Report) -> Sheet:
    settings, words = r.config.policy.model_dump(), r.words
    thresholds = [[key, value, words(f"threshold.{key}")] for key, value in settings.items()]
    lights: list[list[Value]] = [
        [Lamp(status, words(f"policy.colour.{status}")), words(f"policy.light.{status}")]
        for status in ("green", "amber", "red", "grey")
    ]
    rules = [
        [words(f"verdict.{key}"), words(f"policy.rule.{key}", **settings)]
        for key in r.keys("policy.rule")
        if not (r.given and key == "initial")
    ]
    cards = r.cards.values()
    absent = {
        "normal": not any(card.backtests.normal_test for card in cards),
        "psi": not any(card.stability for card in cards),
        "migration": not any(card.migration for card in cards),
        "agreement": len(cards) == 1,
        **{key: key not in r.tested for key in ("concentration", "early", "development")},
    }
    tests = [
        [
            words(f"hypothesis.{key}.name"),
            "\n".join(words(f"hypothesis.{key}.{part}") for part in ("null", "assumes")),
        ]
        for key in r.keys("hypothesis")
        if not absent.get(key)
    ]
    blocks: list[Block] = [
        r.heading("policy.lights"),
        Table(r.columns(light="text", meaning="prose"), lights),
        r.note("policy.lights_note"),
        r.heading("policy.decisions"),
        Table(r.columns(decision="text", when="prose"), rules),
        r.note("policy.decisions_note", level=r.config.policy.decision_level),
        Heading(r.words("policy.thresholds"), optional=r.is_routine),
        Table(r.columns(setting="text", value="general", meaning="prose"), thresholds),
        r.detail("policy.tests"),
        Table(r.columns(test="text", hypothesis="prose"), tests),
    ]
    return r.sheet("policy", blocks, tab="muted")
