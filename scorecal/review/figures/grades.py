"""Whether neighbouring grades differ, and segments within a grade are alike, on the calibration sample."""

import numpy as np
from scipy.special import ndtr

from scorecal.config.model import Config
from scorecal.core.arrays import Floats
from scorecal.core.calibration import Calibration
from scorecal.core.scales import MasterScale
from scorecal.core.table import ScoreTable
from scorecal.data.cohorts import Cohorts
from scorecal.results.lights import Light, worst
from scorecal.results.use import Neighbours, Soundness, Unlike
from scorecal.review.checks.backtests import by_grade
from scorecal.review.lights import LightPolicy
from scorecal.review.measures import keyed_by_pd, segment_tables
from scorecal.statistics.binomial import merged_starts, neighbours_z, two_rates_z


def soundness(cohorts: Cohorts, final: Calibration, segments: list[str], config: Config) -> Soundness:
    """The tests of neighbouring grades, and of segments within grades.

    `segments` are those of the data. Without them, a card's own `by` serves.
    """
    scale, level, strata = config.scale.master, config.policy.amber_level, cohorts.cells.strata
    size, events = _by_grade(keyed_by_pd(cohorts.table, final), scale)
    places = np.flatnonzero(size)
    size, events, names = size[places], events[places], [scale.names[at] for at in places]
    z, rates = neighbours_z(size, events).tolist(), (events / size).tolist()
    starts = merged_starts(size, events, level).tolist()
    runs = zip(starts, [*starts[1:], len(places)], strict=True)
    # Segment levels follow the latest cohorts, so older ones would show gaps that have since been mended.
    rows = cohorts.window() if final.segments else cohorts.mature
    parts = segment_tables(cohorts.rows_of(rows))
    if len(segments) > 1:
        parts = {name: cohorts.rows_of(rows & (strata.segment == at)) for at, name in enumerate(segments)}
    keyed = {name: keyed_by_pd(part, final) for name, part in parts.items() if len(part)}
    return Soundness(
        [
            Neighbours(names[at], names[at + 1], (rates[at], rates[at + 1]), z[at], p_value, p_value < level)
            for at, p_value in enumerate(ndtr(np.negative(z)).tolist())
        ],
        [list(scale.names[places[start] : places[end - 1] + 1]) for start, end in runs if end - start > 1],
        len(starts),
        *_alike(keyed, config),
    )


def _by_grade(keyed: ScoreTable, scale: MasterScale) -> Floats:
    """The effective accounts and defaults of each grade of the scale."""
    (groups, places, _), counts = by_grade(keyed, scale), np.zeros((2, len(scale)))
    counts[:, places] = groups.size, groups.events
    return counts


def _alike(keyed: dict[str, ScoreTable], config: Config) -> tuple[Light, list[Unlike]]:
    """Each segment against the rest of each grade. Of two segments, one test serves both."""
    if len(keyed) < 2:
        return Light("grey", "no_test"), []
    scale = config.scale.master
    labels = list(keyed)
    light_policy = LightPolicy(config.policy)
    counts = np.array([_by_grade(table, scale) for table in keyed.values()]).swapaxes(0, 1)
    rest = counts.sum(axis=1, keepdims=True) - counts
    z = two_rates_z(rest[0], rest[1], counts[0], counts[1])
    tested = ~np.isnan(z) & ((z >= 0) | (np.count_nonzero(counts[0], axis=0) > 2))
    lights, unlike = [], []
    p_values = light_policy.adjusted(2 * ndtr(-np.abs(z[tested]))) if tested.any() else np.empty(0)
    for (segment, grade), p_value in zip(np.argwhere(tested).tolist(), p_values, strict=True):
        own, others = (float(part[1, segment, grade] / part[0, segment, grade]) for part in (counts, rest))
        material = abs(own - others) > config.policy.material_grade_gap * min(own, others)
        lights.append(light := light_policy.alarm(p_value, material, "unlike"))
        if light.alarming:
            unlike.append(
                Unlike(scale.names[grade], labels[segment], (own, others), z[segment, grade], light)
            )
    return worst(lights) if lights else Light("grey", "too_few"), sorted(unlike, key=lambda one: -abs(one.z))
