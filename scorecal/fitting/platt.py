"""Platt scaling: logistic regression of the outcome on the score, by exact maximum likelihood."""

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.core.calibration import Coefficients
from scorecal.core.curve import Band, Curve
from scorecal.core.errors import UnsuitableError
from scorecal.core.logistic import Line, firth, fit_line, is_separated, log_likelihood, logit, solve_shift
from scorecal.core.ranking import rank_z
from scorecal.core.table import ScoreTable, held
from scorecal.core.wording import phrase
from scorecal.fitting.shape import Shape

# Platt is "flattened" when ranks discriminate beyond this z, yet it wins under this share of their chi-square.
_CLEAR_RANKING = 4.0
_LEAST_SHARE = 0.25
# Where the ends' variance is this many times the centre's, the interval gets a knot at the centre.
_WILD_VARIANCE = 1e6
# Only scores that span this many interquartile ranges can flatten the line.
_WILD_RANGE = 12


def fit_platt(table: ScoreTable, sign: int) -> Shape:
    # An exact 0 or 1 is fitted at the nearest other score, so a curve that has seen one must not run on.
    extends = bool(np.isfinite(table.score[-(sign > 0)]))
    table = held(table)
    if len(table) < 2:
        raise UnsuitableError(
            'Apart from exact 0 and 1 there is at most one score. Use method = "smooth".', reason="one_score"
        )
    separated = is_separated(table)
    line = _firth_line(table) if separated else fit_line(table)
    if not separated and _is_flattened(table, line, sign):
        raise UnsuitableError(
            "The scores rank risk clearly, but extreme values flatten the Platt line, so its PDs would be "
            'nearly all the same. Use method = "smooth", or declare the extreme values as special.',
            reason="flattened",
        )
    if line.slope * sign <= 0:
        raise UnsuitableError(
            f"The fitted PD does not {'rise' if sign > 0 else 'fall'} with the score, as the card's direction "
            "says it should. Check higher_is (or the order of grades); with very few defaults, see most_prudent.",
            reason="direction",
        )
    knots = table.score[[0, -1]]
    return Shape(
        "platt",
        Curve(knots, line.at(knots), extends),
        _band(line, knots, "wald" if table.plain else "sandwich"),
        phrase("fit.platt"),
        Coefficients(line.intercept, line.slope, line.intercept_se, line.slope_se),
        (phrase("fit.firth"),) if separated else (),
    )


def _band(line: Line, knots: Floats, name: str) -> Band:
    # Between wild scores on both sides, the small variance of the others would be lost in rounding.
    if line.covariance_at(knots).diagonal().min() > _WILD_VARIANCE * line.covariance[0, 0]:
        knots = np.unique([*knots, line.centre])
    covariance = line.covariance_at(knots)
    return Band(name, knots, covariance.diagonal().copy(), covariance.diagonal(1).copy())


def _firth_line(table: ScoreTable) -> Line:
    """Firth's slope. His penalty raises the mean PD, so the level is refitted by plain likelihood."""
    centre = table.mean(table.score)
    spread = np.sqrt(table.mean((table.score - centre) ** 2))
    offset = table.score - centre
    efficiency = table.efficiency()
    obligors = table.weight * efficiency
    design = np.column_stack([np.ones(len(table)), offset / spread])
    slope = float(firth(design, obligors, table.bad * efficiency)[1] / spread)
    level = solve_shift(slope * offset, obligors, table.rate)
    log_odds = level + slope * offset
    information = (design.T * (obligors * expit(log_odds) * expit(-log_odds))) @ design
    return Line(centre, level, slope, np.linalg.pinv(information) / np.outer([1, spread], [1, spread]))


def _is_flattened(table: ScoreTable, line: Line, sign: int) -> bool:
    # Only a few scores that span most of the range can flatten the line.
    tail = (
        np.searchsorted(np.cumsum(table.weight), np.array([0.25, 0.75]) * table.total)
        if len(table) < 4096
        else None
    )
    low, high = table.score[[len(table) // 4, -len(table) // 4] if tail is None else tail]
    if table.score[-1] - table.score[0] < _WILD_RANGE * (high - low):
        return False
    z = sign * rank_z(table)
    if z < _CLEAR_RANKING:
        return False
    flat = log_likelihood(table, np.full(len(table), logit(table.rate)))
    gain = 2 * (log_likelihood(table, line.at(table.score)) - flat) * table.efficiency()
    # The likelihood ratio of a line on the ranks is close to z squared.
    return line.slope * sign <= 0 or gain < _LEAST_SHARE * z**2
