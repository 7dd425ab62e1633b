"""Whether neighbouring grades differ and segments within a grade are alike, and what assigning PDs does."""

from itertools import groupby

import numpy as np
from scipy.special import ndtr

from scorecal.config.model import Config
from scorecal.config.policy import Policy
from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration
from scorecal.core.scales import MasterScale
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.results.lights import Light, worst
from scorecal.results.use import Assigned, AssignedGrade, Neighbours, Soundness, SuggestedGrade, Unlike
from scorecal.review.card import Card
from scorecal.review.checks.backtests import by_grade
from scorecal.review.lights import LightPolicy
from scorecal.review.measures import keyed_by_pd
from scorecal.statistics.binomial import merged_starts, neighbours_z, two_rates_z
from scorecal.statistics.grades import MAX_SHARE, designed

# A suggested scale is cut from fewer bands than `design_scale` takes, which is a tenth of the work.
_SUGGESTED_BANDS = 50

# So many neighbouring grades that err one way are flagged. A gap under the second figure has no direction.
_RUN_OF_GRADES, _NO_GAP = 3, 0.01


def soundness(card: Card, final: Calibration) -> Soundness:
    """The tests of neighbouring grades, and of segments within grades."""
    cohorts, config = card.cohorts, card.config
    scale, level = config.scale.master, config.policy.amber_level
    size, events = _by_grade(keyed_by_pd(cohorts.table, final), scale)
    places = np.flatnonzero(size)
    size, events, names = size[places], events[places], [scale.names[at] for at in places]
    z, rates = neighbours_z(size, events).tolist(), (events / size).tolist()
    starts = merged_starts(size, events, level).tolist()
    runs = zip(starts, [*starts[1:], len(places)], strict=True)
    # Segment levels follow the latest cohorts, so older ones would show gaps that have since been mended.
    rows = cohorts.window() if final.segments else cohorts.mature
    keyed = [
        {name: keyed_by_pd(table, final) for name, table in tables.items()}
        for tables in card.by_segment(cohorts.cells, rows).values()
    ]
    return Soundness(
        [
            Neighbours(names[at], names[at + 1], (rates[at], rates[at + 1]), z[at], p_value, p_value < level)
            for at, p_value in enumerate(ndtr(np.negative(z)).tolist())
        ],
        [list(scale.names[places[start] : places[end - 1] + 1]) for start, end in runs if end - start > 1],
        len(starts),
        *_alike(keyed, config),
        _suggested(keyed_by_pd(cohorts.table, final.unassigned()), config)
        if len(starts) < len(places)
        else [],
    )


def _suggested(keyed: ScoreTable, config: Config) -> list[SuggestedGrade]:
    scale = designed(keyed, len(config.scale.grades), MAX_SHARE, config.policy.amber_level, _SUGGESTED_BANDS)
    if scale is None:
        return []
    groups = by_grade(keyed, scale)[0]
    shares, rates = (groups.weight / keyed.total).tolist(), groups.rate.tolist()
    return list(map(SuggestedGrade, scale.names, scale.upper, scale.checked_pds(), shares, rates))


def assigned_against_fitted(window: ScoreTable, final: Calibration, policy: Policy) -> Assigned | None:
    """By grade and overall (ECB guide to internal models, 2025). Both PDs are after margins and floor."""
    if not (final.assigned and final.grades):
        return None
    groups, places, _ = by_grade(keyed_by_pd(window, final.unassigned()), final.grades)
    pds, shares = np.maximum(final.assigned, final.floor or 0)[places], groups.weight / window.total
    gaps, names = pds / groups.pds - 1, [final.grades.names[at] for at in places]
    figures = (
        groups.rows.round().astype(int),
        shares,
        groups.pds,
        pds,
        gaps,
        np.abs(gaps) > policy.material_grade_gap,
    )
    grades = list(map(AssignedGrade, names, *(column.tolist() for column in figures)))
    fitted, assigned = float(shares @ groups.pds), float(shares @ pds)
    is_material, flags = abs(assigned / fitted - 1) > policy.material_gap, []
    if is_material:
        flags.append(phrase("assigned.overall", assigned=assigned, fitted=fitted))
    if off := [row.grade for row in grades if row.material]:
        flags.append(phrase("assigned.grades", grades=", ".join(off), gap=policy.material_grade_gap))
    for sign, group in groupby(grades, key=lambda row: np.sign(row.gap) * (abs(row.gap) > _NO_GAP)):
        if sign and len(run := list(group)) >= _RUN_OF_GRADES:
            flags.append(
                phrase(
                    "assigned.above" if sign > 0 else "assigned.below", first=run[0].grade, last=run[-1].grade
                )
            )
    return Assigned(fitted, assigned, assigned / fitted - 1, is_material, grades, flags)


def _by_grade(keyed: ScoreTable, scale: MasterScale) -> Floats:
    """The effective accounts and defaults of each grade of the scale."""
    (groups, places, _), counts = by_grade(keyed, scale), np.zeros((2, len(scale)))
    counts[:, places] = groups.size, groups.events
    return counts


def _alike(columns: list[dict[str, ScoreTable]], config: Config) -> tuple[Light, list[Unlike]]:
    """Each segment against the rest of each grade, column by column. Of two segments, one test serves both."""
    if not columns:
        return Light("grey", "no_test"), []
    scale, light_policy, tests = config.scale.master, LightPolicy(config.policy), []
    for keyed in columns:
        counts = np.array([_by_grade(table, scale) for table in keyed.values()]).swapaxes(0, 1)
        rest, labels = counts.sum(axis=1, keepdims=True) - counts, list(keyed)
        z = two_rates_z(rest[0], rest[1], counts[0], counts[1])
        tested = ~np.isnan(z) & ((z >= 0) | (np.count_nonzero(counts[0], axis=0) > 2))
        for segment, grade in np.argwhere(tested).tolist():
            own, others = (
                float(part[1, segment, grade] / part[0, segment, grade]) for part in (counts, rest)
            )
            tests.append((scale.names[grade], labels[segment], (own, others), float(z[segment, grade])))
    if not tests:
        return Light("grey", "too_few"), []
    p_values, found = light_policy.adjusted(2 * ndtr([-abs(z) for *_, z in tests])), []
    for test, p_value in zip(tests, p_values, strict=True):
        material = max(test[2]) > (1 + config.policy.material_grade_gap) * min(test[2])
        found.append(Unlike(*test, light_policy.alarm(p_value, material, "unlike")))
    unlike = sorted((one for one in found if one.light.alarming), key=lambda one: -abs(one.z))
    return worst(one.light for one in found), unlike
