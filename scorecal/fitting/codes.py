"""Finding values that look like scores but are codes, such as -1 for "no record"."""

import numpy as np
from scipy.special import betainc, expit

from scorecal.core.errors import UnsuitableError
from scorecal.core.logistic import fit_line, is_separated
from scorecal.core.ranking import rank_z
from scorecal.core.table import ScoreTable

# Cards have few codes, so only this many values at each end are looked at.
_MOST_AT_EACH_END = 12
# A code repeats. A value in fewer rows is an outlier.
_FEWEST_ROWS = 3
# A score with more distinct values than this is not a banded table, so a lone heavy value is suspect.
_FINE_SCORE = 30
# More outlying values than this may be a second cluster of real scores.
_FEW_CODES = 3
# A value's default rate must contradict the curve at this p-value, since several values are tested.
_LEVEL = 0.001
# This p-value will do for a heavy value among scores that do not repeat.
_LONE_LEVEL = 0.02
# It must also be off by this factor in odds, so that a large sample does not stop on a trifle.
_LEAST_ODDS = 1.5
# An end can break the order only if the other scores rank at this z.
_CLEAR_Z = 2.0
# An exact 0 or 1 with other scores this close to it is a real score.
_UNDERFLOW = 1e-12
# An end is compared with the nearest scores that hold this many events: few are closer, and more are surer.
_NEAREST_EVENTS = (3, 10, 30, 100)
# Values stand apart beyond a gap of this share of the other scores' range, and of this many of their usual steps.
_GAP_SHARE, _GAP_STEPS = 0.2, 3


def suspected_codes(table: ScoreTable, unit: float | None = None) -> list[float]:
    """Values that are probably not scores. `unit` is the top of a score that is declared a probability."""
    if table.score[0] >= 0 and table.score[-1] <= (unit or 1):
        return _placeholders(table, (0, unit or 1))
    return _outside_probabilities(table) or _beyond_a_gap(table) or _placeholders(table, (0,))


def _placeholders(table: ScoreTable, values: tuple[float, ...]) -> list[float]:
    """Ends such as an exact 0 for "not scored", which adjoin the real scores but break their order.

    A true 0 is at least as safe as the scores next to it, so it is tested against those, and not against
    a fitted curve. Scores that run into the end by underflow show it to be real.
    """
    ends = [end for end in (0, -1) if table.score[end] in values and table.counts[end] >= _FEWEST_ROWS]
    if not ends or len(table) <= _FEW_CODES + 1:
        return []
    body = table.take(slice(int(0 in ends), len(table) - (-1 in ends)))
    rising = rank_z(body) if 0 < body.rate < 1 else 0.0
    # A heavy value among scores that do not repeat is suspect already, so less evidence will do.
    level = _LONE_LEVEL if len(body) > 0.5 * body.rows else _LEVEL
    found = []
    for end in ends:
        if abs(rising) < _CLEAR_Z or abs(body.score[end] - table.score[end]) < _UNDERFLOW:
            continue
        own = table.take(slice(1)) if end == 0 else table.take(slice(-1, None))
        inwards = body.coarse()
        if _breaks_order(
            own, inwards if end == 0 else inwards.reversed(), (rising > 0) == (end == -1), level
        ):
            found.append(float(table.score[end]))
    return found


def _breaks_order(end: ScoreTable, inwards: ScoreTable, risky: bool, level: float) -> bool:
    """Whether the outcome that should be rarest at this end is clearly commoner there than next to it."""
    events = np.cumsum(inwards.good_rows if risky else inwards.bad_rows)
    for wanted in _NEAREST_EVENTS:
        near = inwards.take(slice(int(np.searchsorted(events, wanted)) + 1))
        (rare, usual), (near_rare, near_usual) = (
            np.array([rows.total_bad, rows.total_good])[:: -1 if risky else 1] * rows.efficiency()
            for rows in (end, near)
        )
        # Were the two rates equal, each event would fall at the end in proportion to its rows.
        share = (rare + usual) / (rare + usual + near_rare + near_usual)
        if (
            rare * near_usual > _LEAST_ODDS * usual * near_rare
            and betainc(rare, near_rare + 1, share) < level
        ):
            return True
    return False


def _beyond_a_gap(table: ScoreTable) -> list[float]:
    """Repeated values beyond a gap from the other scores, whose default rate contradicts those scores' curve.

    A heavy tail has no repeated value out there, and the end of a banded table follows the curve.
    """
    low, high = _outlying_ends(table)
    if not (low or high):
        return []
    body = table.take(slice(low, len(table) - high)).banded(200)
    if not 0 < body.rate < 1 or is_separated(body):
        return []
    try:
        line = fit_line(body)
    except UnsuitableError:
        return []
    fine = len(table) - low - high > _FINE_SCORE
    found: list[float] = []
    for end, rows in ((0, range(low)), (-1, range(len(table) - high, len(table)))):
        risky = (line.slope > 0) == (end == -1)
        # The PD at this end of the body, by the line or by the nearest outcomes, whichever is milder.
        bad, weight = (np.cumsum(sums[:: end or 1]) for sums in (body.bad, body.weight))
        near = min(int(np.searchsorted(np.cumsum(body.bad_rows[:: end or 1]), 10)), len(body) - 1)
        by_line = float(expit(line.at(body.score[[end]]))[0])
        edge = (min if risky else max)(by_line, bad[near] / weight[near])
        outlying = [table.take(slice(row, row + 1)) for row in rows]
        for value in outlying:
            # Many values not far off may be a second cluster of real scores, which need only keep the order.
            lone = len(outlying) <= _FEW_CODES or abs(value.score[0] - body.score[end]) > np.ptp(body.score)
            expected = float(expit(line.at(value.score))[0]) if fine and lone else edge
            if _contradicts(value, expected, risky):
                found += [float(other.score[0]) for other in outlying]
                break
    return found


def _contradicts(value: ScoreTable, expected: float, risky: bool) -> bool:
    """Whether the value is significantly, and by a factor of 1.5 in odds, nearer the middle than expected."""
    bad, good = np.array([value.total_bad, value.total_good]) * value.efficiency()
    if risky:
        bad, good, expected = good, bad, 1 - expected
    return bool(
        bad * (1 - expected) > _LEAST_ODDS * good * expected and betainc(bad, good + 1, expected) < _LEVEL
    )


def _outlying_ends(table: ScoreTable) -> tuple[int, int]:
    """How many values at the low and the high end stand apart from the rest, and repeat."""
    size, most = len(table), min(_MOST_AT_EACH_END, (len(table) - 3) // 2 + 1)
    if size < 4:
        return 0, 0
    lows, highs = table.score[: most + 1].tolist(), table.score[: -most - 2 : -1].tolist()
    ends = table.take(slice(most)).counts, table.take(slice(size - most, size)).counts[::-1]
    repeats = [(rows >= _FEWEST_ROWS).tolist() for rows in ends]
    cuts = [0, 0]
    # One end's codes widen the range against which the other end's gap is judged, so go round twice.
    for side in (0, 1, 0, 1):
        values, other = (lows, highs[cuts[1]]) if side == 0 else (highs, lows[cuts[0]])
        for cut in range(cuts[side] + 1, min(most, size - cuts[1 - side] - 3) + 1):
            gap, width = abs(values[cut] - values[cut - 1]), abs(other - values[cut])
            spacing = width / (size - cut - cuts[1 - side] - 1)
            if gap >= max(_GAP_SHARE * width, _GAP_STEPS * spacing) and repeats[side][cut - 1]:
                cuts[side] = cut
    return cuts[0], cuts[1]


def _outside_probabilities(table: ScoreTable) -> list[float]:
    """A few whole numbers beside many probabilities are codes, whatever their default rate."""
    score = table.score
    low, high = np.searchsorted(score, 0), np.searchsorted(score, 1, side="right")
    if high - low <= _FINE_SCORE or not 0 < len(score) - (high - low) <= _MOST_AT_EACH_END:
        return []
    strays = np.concatenate([score[:low], score[high:]])
    return strays.tolist() if (strays == np.round(strays)).all() else []
