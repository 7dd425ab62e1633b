"""The forms in which a calibration may be given. Each becomes a `Calibration` with exactly its PDs."""

from collections.abc import Mapping
from dataclasses import replace
from math import isfinite
from numbers import Real
from pathlib import Path

import numpy as np

from scorecal.config.model import CardSettings
from scorecal.core.arguments import share
from scorecal.core.calibration import Calibration, Group
from scorecal.core.curve import Curve
from scorecal.core.errors import ScorecalError, listing, suggestion
from scorecal.core.labels import label_text
from scorecal.core.logistic import logit
from scorecal.core.score import MISSING, ScoreType
from scorecal.core.wording import phrase
from scorecal.io.source import ReadOptions
from scorecal.runs.adoption.rows import Lookup, LookupRow, read_rows
from scorecal.runs.adoption.steps import group_of, stepped

# A line has no fitted range. These log-odds stand in for one: beyond them, PDs are within 1e-12 of 0 or 1.
_LINE_RANGE = np.array([-28.0, 28.0])


def from_line(intercept: float | None, slope: float | None, score: ScoreType) -> Calibration:
    if not (
        isinstance(intercept, Real) and isinstance(slope, Real) and isfinite(intercept + slope) and slope
    ):
        raise ScorecalError("Give both the intercept and the slope as numbers, with a slope other than 0.")
    score = replace(
        score, kind=score.kind or "points", higher_is=score.higher_is or ("riskier" if slope > 0 else "safer")
    )
    if slope * score.sign < 0:
        raise ScorecalError(
            f"With a slope of {slope:g} the PD {'rises' if slope > 0 else 'falls'} as the score rises, but for this "
            f"card higher is {score.higher_is}. The line is that of the log-odds of default: for one of good to bad "
            "odds, change the sign of both numbers."
        )
    knots = np.sort((_LINE_RANGE - intercept) / slope)
    if score.grades:
        knots = np.arange(1.0, len(score.grades) + 1)
    why = phrase("adopted.line", intercept=float(intercept), slope=float(slope))
    return Calibration("adopted", score, Curve(knots, intercept + slope * knots), why=why)


def from_promise(card: str, settings: CardSettings) -> Calibration:
    score = settings.score_type
    if settings.points:
        scale = settings.points.scale(score.higher_is)
        intercept, slope = scale.offset / scale.factor, -1 / scale.factor
    elif score.unit:
        score = replace(score, higher_is=score.higher_is or "riskier")
        intercept, slope = 0.0, float(score.sign)
    else:
        raise ScorecalError(
            f"[cards.{card}] promises no PD. Declare its scale, as in  points = {{ anchor = 600, good_bad_odds = 50, "
            'pdo = 20 },  or  kind = "probability".'
        )
    promised, development = from_line(intercept, slope, score), settings.development
    if development.sample_rate and development.population_rate:
        promised = promised.undo_sampling(
            sample_rate=development.sample_rate, population_rate=development.population_rate
        )
    return replace(promised, method="promised", why=phrase("adopted.promised"))


def from_lookup(
    lookup: Lookup, card: str, settings: CardSettings, options: ReadOptions, also: Mapping[str, float]
) -> Calibration:
    """A lookup table as a calibration. `also` has the PDs of special groups that were given beside the table."""
    score, name = settings.score_type, Path(lookup).name if isinstance(lookup, str | Path) else "The table"
    rows = read_rows(lookup, card, settings.score, score, options)
    special: dict[str, LookupRow] = {}
    ordinary = []
    for row in rows:
        if (group := group_of(row.key, score)) is None:
            ordinary.append(row)
        elif special.setdefault(group, row).pd != row.pd:
            raise ScorecalError(
                f'{row.place}: this row overlaps an earlier one, which gives "{group}" another PD. Codes of one '
                "group share a PD: if these should differ, give each a group of its own under  special."
            )
    if absent := [group for group in score.special or {} if group not in special and group not in also]:
        raise ScorecalError(
            f"{name} has a gap: it gives no PD for the card's special codes {listing(absent)}. Add a row for each."
        )
    score, curve = stepped(ordinary, score, name)
    groups = {group: _exact(row.pd) for group, row in special.items()}
    return Calibration("adopted", score, curve, special=groups, why=phrase("adopted.lookup", rows=len(rows)))


def check_saved(saved: Calibration, card: str, settings: CardSettings) -> None:
    """A saved calibration must read the card's scores as the config does."""
    ours, theirs = settings.score_type, saved.score
    wanted = {"kind": ours.kind or theirs.kind, "higher_is": ours.higher_is or theirs.higher_is}
    for key, value in (wanted | {"grades": ours.grades, "words": ours.words}).items():
        if (found := getattr(theirs, key)) != value:
            setting = "special" if key == "words" else key
            raise ScorecalError(
                f"The calibration has {setting} = {found!r}, but [cards.{card}] has {value!r}. "
                "Make the card agree with it, or adopt another."
            )


def special_pds(given: Mapping[str, float] | Mapping[float, float], score: ScoreType) -> dict[str, float]:
    """By the name of the group."""
    if not isinstance(given, Mapping):
        raise ScorecalError('special gives each code its PD, as in {-1: 0.08, "missing": 0.1}.')
    found = {}
    for key, pd in given.items():
        if (group := group_of(label_text(key) or MISSING, score)) is None:
            hint = suggestion(label_text(key), [MISSING, *(score.special or {})])
            raise ScorecalError(f'"{key}" is not one of the card\'s special codes.{hint}')
        found[group] = share(pd, f'The PD of "{key}"')
    return found


def with_special(calibration: Calibration, pds: Mapping[str, float]) -> Calibration:
    """The PDs are final, so any level steps are taken out of them."""
    groups = {name: _exact(pd, calibration.shift) for name, pd in pds.items()}
    return replace(calibration, special={**calibration.special, **groups})


def _exact(pd: float, shift: float = 0.0) -> Group:
    return Group(0, 0, logit(pd) - shift, 0.0)
