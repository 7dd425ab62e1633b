"""A calibration for a reader: its equation, its printout and its table of scores."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from scorecal.core.arguments import vector
from scorecal.core.facts import Printout, percent
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.core.score import MISSING

if TYPE_CHECKING:
    from scorecal.core.calibration import Calibration

_MOST_LISTED = 12
_STEP_NAMES = {
    "sampling": "sampling undone (prior correction) to",
    "target": "shifted to",
    "margin": "margins to",
    "segment": "segment's level of",
}


def final_line(cal: "Calibration") -> tuple[float, float] | None:
    """The intercept and slope of the log-odds on the score's axis after all level steps, if the curve is straight."""
    knots, log_odds = cal.curve.knots, cal.curve.log_odds + cal.shift
    if len(knots) < 2 or not (cal.curve.extends or cal.coefficients):
        return None
    slope = float((log_odds[-1] - log_odds[0]) / (knots[-1] - knots[0]))
    intercept = float(log_odds[0] - slope * knots[0])
    return (intercept, slope) if np.allclose(intercept + slope * knots, log_odds, rtol=0, atol=1e-9) else None


def points_equation(cal: "Calibration", points: PointsScale) -> str:
    """The aligned points as a + b × score, or "" unless they are straight in the score."""
    if cal.assigned or not (line := final_line(cal)):
        return ""
    equation = _linear(cal, points.offset - points.factor * line[0], -points.factor * line[1])
    floor = f", up to the floor at {points.points(cal.floor):.6g}" if cal.floor else ""
    return f"aligned points = {equation}{floor}"


def _linear(cal: "Calibration", intercept: float, slope: float) -> str:
    axes = {
        "probability": "logit(score)",
        "percent": "logit(score / 100)",
        "grades": "the grade's rank from 1",
    }
    term = axes.get(cal.kind or "", "score")
    return f"{intercept:.8g} {'-' if slope < 0 else '+'} {abs(slope):.8g} × {term}"


def calibration_printout(cal: "Calibration") -> Printout:
    rule = cal.overall().rule()
    ends = np.array(rule.fitted)
    pairs = zip(map(cal.score.label, ends), rule.pds(ends), strict=True)
    facts = _equations(cal) | {
        "score": f"{cal.kind}, higher is {cal.higher_is}",
        "PD": " to ".join(f"{pd:.3%} at {s if isinstance(s, str) else f'{s:.6g}'}" for s, pd in pairs),
    }
    if cal.sample:
        facts["fitted on"] = f"{cal.sample.rows:,} rows, {cal.sample.defaults:,} defaults"
        facts["fitted on"] += f", default rate {cal.sample_rate:.2%}"
    if line := cal.coefficients:
        label = "fit before the steps" if cal.steps else "fit"
        facts[label] = f"intercept {line.intercept:.5g} (s.e. {line.intercept_se:.3g}), "
        facts[label] += f"slope {line.slope:.5g} (s.e. {line.slope_se:.3g})"
    codes = {name: code for code, name in cal.score.codes.items()} | {MISSING: math.nan}
    for name, group in cal.special.items():
        if name in codes:
            facts[f"special {name}"] = (
                f"PD {rule.pds(np.array([codes[name]]))[0]:.3%} from {group.rows:,} rows"
            )
    if cal.segments:
        shifts = [f"{label} {level.shift:+.3f}" for label, level in cal.segments.levels.items()]
        facts[f"log-odds by {cal.segments.by}"] = _listed(shifts)
    steps = [f"{_STEP_NAMES[step.kind]} {step.rate:.3%} ({step.shift:+.4f} log-odds)" for step in cal.steps]
    facts["steps"] = "; ".join(steps + ([f"floor {cal.floor:.3%}"] if cal.floor else []))
    return Printout(f"Calibration ({cal.method})", facts | {"why": cal.reason, "notes": " ".join(cal.notes)})


def _equations(cal: "Calibration") -> dict[str, str]:
    """The way from a score to its final PD."""
    points = cal.points or PointsScale()
    if line := final_line(cal):
        equation = f"logit(PD) = {_linear(cal, *line)}"
    else:
        equation = 'logit(PD) = a curve that is no straight line (see table(); method="platt" fits a line)'
    if cal.segments:
        equation += f", plus the log-odds by {cal.segments.by}"
    if cal.floor:
        equation += f", with a floor of {percent(cal.floor)}"
    facts = {"equation": equation}
    if cal.assigned and cal.grades:
        pds = np.maximum(cal.assigned, cal.floor or 0)
        grades = [f"{name} = {percent(pd)}" for name, pd in zip(cal.grades.names, pds, strict=True)]
        facts["then the PD of its grade"] = _listed(grades)
    if aligned := points_equation(cal, points):
        level = ", at the overall level" if cal.segments else ""
        facts["points"] = f"{aligned}{level} ({points})"
    return facts


def _listed(texts: list[str]) -> str:
    return ", ".join(texts if len(texts) <= _MOST_LISTED else [*texts[:_MOST_LISTED], "…"])


def score_table(
    cal: "Calibration", score: ArrayLike | None, level: float, segment: ArrayLike | None, grades: MasterScale
) -> pd.DataFrame:
    """What `Calibration.table` gives."""
    if score is None:
        score = np.array(_usual_scores(cal), dtype=object)
    scores = score if isinstance(score, pd.Series) else pd.Series(vector(score, "score")).infer_objects()
    if isinstance(segment, pd.Series) and scores is not score:
        segment = segment.to_numpy()
    table = pd.DataFrame({"score": scores, "pd": cal.predict(scores, segment=segment)})
    if cal.assigned:
        table["fitted_pd"] = cal.unassigned().predict(scores, segment=segment)
    if cal.band:
        table["lower"], table["upper"] = cal.interval(scores, level, segment=segment)
    return table.assign(
        grade=grades.grade(table["pd"]), points=(cal.points or PointsScale()).points(table["pd"])
    )


def _usual_scores(cal: "Calibration") -> list[float | str | None]:
    """Every grade, or about a dozen round scores across the fitted range, and then the special values."""
    rule, unit = cal.overall().rule(), cal.score.unit
    low, high = rule.fitted
    if cal.score.grades:
        scores = np.arange(1.0, len(cal.score.grades) + 1)
    elif unit:
        scores = unit * np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9])
        scores = scores[(low <= scores) & (scores <= high)]
    else:
        least = (high - low) / 15.5 or 1.0
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        scores = np.array([float(f"{step * multiple:.12g}") for multiple in multiples])
    if len(scores) < 2:
        scores = np.unique([low, high])
    scores = scores[~np.isin(scores, list(rule.codes))]
    special = {name: cal.score.label(code) for code, name in reversed(cal.score.codes.items())} | {
        MISSING: None
    }
    return [*map(cal.score.label, scores), *(special[name] for name in cal.special if name in special)]
