"""How a result shows itself, in a terminal and in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

if TYPE_CHECKING:
    from scorecal.core.calibration import Calibration


def text_facts(title: str, facts: Mapping[str, str]) -> str:
    return "\n".join([title, *(f"  {name}: {text}" for name, text in facts.items())])


def html_facts(title: str, facts: Mapping[str, str]) -> str:
    rows = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts.items())
    return f"<table><caption>{escape(title)}</caption>{rows}</table>"


def calibration_facts(cal: "Calibration") -> dict[str, str]:
    rule = cal.overall().rule()
    ends = np.array(rule.fitted)
    pairs = zip(map(cal.score.label, ends), rule.pds(ends), strict=True)
    facts = {
        "score": f"{cal.kind}, higher is {cal.higher_is}",
        "PD": " to ".join(f"{pd:.3%} at {s if isinstance(s, str) else f'{s:.6g}'}" for s, pd in pairs),
    }
    if cal.sample:
        facts["fitted on"] = f"{cal.sample.rows:,} rows, {cal.sample.defaults:,} defaults"
        facts["fitted on"] += f", default rate {cal.sample_rate:.2%}"
    if line := cal.coefficients:
        facts["line"] = f"intercept {line.intercept:.5g} (s.e. {line.intercept_se:.3g}), "
        facts["line"] += f"slope {line.slope:.5g} (s.e. {line.slope_se:.3g})"
    for name, group in cal.special.items():
        pd = max(expit(group.log_odds + cal.shift), cal.floor or 0)
        facts[f"special {name}"] = f"PD {pd:.3%} from {group.rows:,} rows"
    if cal.segments:
        shifts = [f"{label} {level.shift:+.3f}" for label, level in cal.segments.levels.items()]
        facts[f"log-odds by {cal.segments.by}"] = ", ".join(shifts[:12] + (["…"] if len(shifts) > 12 else []))
    names = {
        "sampling": "sampling undone (prior correction) to",
        "target": "shifted to",
        "margin": "margins to",
        "segment": "segment's level of",
    }
    steps = [f"{names[step.kind]} {step.rate:.3%} ({step.shift:+.4f} log-odds)" for step in cal.steps]
    facts["steps"] = "; ".join(steps + ([f"floor {cal.floor:.3%}"] if cal.floor else []))
    facts |= {"why": cal.reason, "notes": " ".join(cal.notes)}
    return {name: text for name, text in facts.items() if text}
