"""Logistic solvers on grouped outcomes: a line, a shift, and Firth's penalised fit."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scorecal.errors import UnsuitableError
from scorecal.table import Floats, ScoreTable, blocks

_START_BANDS = 4096


def logit(rate: float) -> float:
    return math.log(rate) - math.log1p(-rate)


def log_likelihood(table: ScoreTable, log_odds: Floats) -> float:
    return float(table.bad @ log_odds - table.weight @ np.logaddexp(0, log_odds))


@dataclass(frozen=True, eq=False)
class Line:
    """log-odds = level + slope · (score − centre), with the covariance of (level, slope)."""

    centre: float
    level: float
    slope: float
    covariance: Floats

    def at(self, score: Floats) -> Floats:
        return self.level + self.slope * (score - self.centre)

    def covariance_at(self, score: Floats) -> Floats:
        design = np.array([np.ones(len(score)), score - self.centre])
        return design.T @ self.covariance @ design

    @property
    def intercept(self) -> float:
        return self.level - self.slope * self.centre

    @property
    def intercept_se(self) -> float:
        return math.sqrt(self.covariance_at(np.zeros(1))[0, 0])

    @property
    def slope_se(self) -> float:
        return math.sqrt(self.covariance[1, 1])


def is_separated(table: ScoreTable) -> bool:
    """Whether one score has all defaults on one side and all the rest on the other: no finite fit exists."""
    bad, good = table.bad > 0, table.good > 0
    last = len(table) - 1
    return bool(last - bad[::-1].argmax() <= good.argmax() or last - good[::-1].argmax() <= bad.argmax())


def fit_line(table: ScoreTable) -> Line:
    """Exact maximum likelihood, for two or more scores that do not separate the outcomes."""
    centre = float(table.score[len(table) // 2])
    level, slope = logit(table.rate), 0.0
    if len(table) > 4 * _START_BANDS:
        bands = ScoreTable(table.score, table.sums[:2]).banded(_START_BANDS)
        if len(bands) > 1 and not is_separated(bands):
            level, slope, _ = _newton(bands, centre, level, slope)
    level, slope, inverse = _newton(table, centre, level, slope)
    if not table.plain:
        design = np.array([np.ones(len(table)), table.score - centre])
        pds = expit(level + slope * design[1])
        inverse = inverse @ table.covariance(design * (1 - pds), design * -pds) @ inverse
    return Line(centre, level, slope, inverse)


def _newton(table: ScoreTable, centre: float, level: float, slope: float) -> tuple[float, float, Floats]:
    ends = (float(table.score[0]) - centre, float(table.score[-1]) - centre)
    for _ in range(300):
        g0, g1, h0, h1, h2 = _derivatives(table, centre, level, slope)
        determinant = h0 * h2 - h1 * h1
        if not determinant > 0:
            break
        d_level, d_slope = (h2 * g0 - h1 * g1) / determinant, (h0 * g1 - h1 * g0) / determinant
        move = max(abs(d_level + d_slope * end) for end in ends)
        step = 1.0
        if move > 1:  # A step that moves no log-odds by more than 1 always climbs.
            offset = table.score - centre
            now, direction = level + slope * offset, d_level + d_slope * offset
            height = log_likelihood(table, now)
            while step * move > 1 and log_likelihood(table, now + step * direction) < height:
                step /= 2
        level, slope = level + step * d_level, slope + step * d_slope
        if move < 1e-7 or g0 * d_level + g1 * d_slope < 1e-24 * h0:
            return level, slope, np.array([[h2, -h1], [-h1, h0]]) / determinant
    raise UnsuitableError('The logistic fit does not converge on these scores. Use method = "smooth".')


def _derivatives(table: ScoreTable, centre: float, level: float, slope: float) -> list[float]:
    sums = np.zeros(5)
    for block in blocks(len(table)):
        offset = table.score[block] - centre
        pds = 1 / (1 + np.exp(np.minimum(-slope * offset - level, 700)))
        expected = table.weight[block] * pds
        residual = table.bad[block] - expected
        information = expected - expected * pds
        moment = information * offset
        sums += residual.sum(), residual @ offset, information.sum(), moment.sum(), moment @ offset
    return sums.tolist()


def solve_shift(log_odds: Floats, weight: Floats, target: float) -> float:
    """The δ for which the weighted mean of expit(log-odds + δ) is `target`. The root is unique."""
    goal = logit(target)
    low, high = goal - float(log_odds.max()), goal - float(log_odds.min())
    shift = min(max(0.0, low), high)
    if len(log_odds) > 64 * _START_BANDS and weight[::61].any():
        shift = solve_shift(log_odds[::61], weight[::61], target)
    total = float(weight.sum())
    for _ in range(200):
        mean = spread = 0.0
        for block in blocks(len(log_odds)):
            pds = 1 / (1 + np.exp(np.minimum(-shift - log_odds[block], 700)))
            expected = weight[block] * pds
            mean += float(expected.sum()) / total
            spread += float(expected @ (1 - pds)) / total
        low, high = (shift, high) if mean < target else (low, shift)
        # Newton's step on the logit of the mean, which is nearly straight; bisection if it leaves the bracket.
        step = (goal - logit(mean)) * mean * (1 - mean) / spread if 0 < mean < 1 and spread else math.inf
        if abs(step) < 1e-7:
            return shift + step
        shift = shift + step if low < shift + step < high else (low + high) / 2
    return shift


def firth(design: Floats, obligors: Floats, defaults: Floats) -> Floats:
    """Coefficients that maximise log-likelihood + ½ ln det(XᵀWX) (Firth 1993). They are always finite."""

    def state(coefficients: Floats) -> tuple[float, Floats, Floats, Floats]:
        log_odds = design @ coefficients
        pds = expit(log_odds)
        weight = obligors * pds * expit(-log_odds)
        information = (design.T * weight) @ design
        height = defaults @ log_odds - obligors @ np.logaddexp(0, log_odds)
        return float(height + np.linalg.slogdet(information)[1] / 2), pds, weight, information

    coefficients = np.zeros(design.shape[1])
    height, pds, weight, information = state(coefficients)
    for _ in range(500):
        hat = weight * np.einsum("ij,ji->i", design, np.linalg.solve(information, design.T))
        # Each row acts as if it had `hat` more obligors, half of them defaults.
        curvature = (design.T * (weight + hat * pds * (1 - pds))) @ design
        step = np.linalg.solve(curvature, design.T @ (defaults - obligors * pds + hat * (0.5 - pds)))
        while (trial := state(coefficients + step))[0] < height - 1e-12 * abs(height):
            step /= 2
        coefficients = coefficients + step
        height, pds, weight, information = trial
        if np.abs(step).max() < 1e-12 * max(1.0, np.abs(coefficients).max()):
            break
    return coefficients
