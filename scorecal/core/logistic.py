"""Logistic solvers on grouped outcomes: a line, a shift, and Firth's penalised fit."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import BLOCK, Floats, blocks, dot
from scorecal.core.errors import UnsuitableError
from scorecal.core.table import ScoreTable

_START_BANDS = 4096
_ONES = np.ones(BLOCK)


def logit(rate: float) -> float:
    return math.log(rate) - math.log1p(-rate)


def log_likelihood(table: ScoreTable, log_odds: Floats) -> float:
    return dot(table.bad, log_odds) - dot(table.weight, np.logaddexp(0, log_odds))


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
    if len(coarse := table.coarse()) < len(table) and not is_separated(coarse):
        return False
    bad, good = table.bad > 0, table.good > 0
    last = len(table) - 1
    return bool(last - bad[::-1].argmax() <= good.argmax() or last - good[::-1].argmax() <= bad.argmax())


def fit_line(table: ScoreTable) -> Line:
    """Exact maximum likelihood, for two or more scores that do not separate the outcomes."""
    centre = float(table.score[len(table) // 2])
    level, slope = logit(table.rate), 0.0
    if len(table) > 4 * _START_BANDS:
        # Each finer view of the table starts from the last one's fit, so the whole needs only a pass or two.
        coarse = (replace(table, obligors=None) if table.obligors else table).coarse()
        for start in (coarse.banded(_START_BANDS), coarse):
            if 1 < len(start) < len(table) and not is_separated(start):
                level, slope, _ = _newton(start, centre, level, slope)
    level, slope, information = _newton(table, centre, level, slope)
    inverse = np.array([[information[2], -information[1]], [-information[1], information[0]]])
    inverse /= information[0] * information[2] - information[1] ** 2
    if not table.plain:
        inverse = inverse @ _residual_covariance(table, centre, level, slope) @ inverse
    return Line(centre, level, slope, inverse)


def _residual_covariance(table: ScoreTable, centre: float, level: float, slope: float) -> Floats:
    covariance = np.zeros((2, 2))
    for part in [table] if table.obligors else map(table.take, blocks(len(table))):
        design = np.array([np.ones(len(part)), part.score - centre])
        pds = expit(level + slope * design[1])
        covariance += part.covariance(design * (1 - pds), design * -pds)
    return covariance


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
            log_odds, direction = level + slope * offset, d_level + d_slope * offset
            objective = log_likelihood(table, log_odds)
            while step * move > 1 and log_likelihood(table, log_odds + step * direction) < objective:
                step /= 2
        level, slope = level + step * d_level, slope + step * d_slope
        information = np.array([h0, h1, h2])
        if move < 1e-7 or g0 * d_level + g1 * d_slope < 1e-24 * h0:
            return level, slope, information
        if move < 2e-5 and len(coarse := table.coarse()) < len(table):
            # The error left is about move². Only the information lags, and the coarse table shows by how much.
            now, before = (
                _derivatives(coarse, centre, level - back * d_level, slope - back * d_slope)
                for back in (0, 1)
            )
            return level, slope, information + np.subtract(now[2:], before[2:])
    raise UnsuitableError(
        'The logistic fit does not converge on these scores. Use method = "smooth".', reason="no_convergence"
    )


def _derivatives(table: ScoreTable, centre: float, level: float, slope: float) -> list[float]:
    sums = np.zeros(5)
    for block in blocks(len(table)):
        offset, bad = table.score[block] - centre, table.bad[block]
        pds = 1 / (1 + np.exp(np.minimum(-slope * offset - level, 700)))
        expected = (bad + table.good[block]) * pds
        residual = bad - expected
        information = expected - expected * pds
        moment = information * offset
        ones = _ONES[: len(offset)]  # A dot product is several times quicker than a sum.
        sums += residual @ ones, residual @ offset, information @ ones, moment @ ones, moment @ offset
    return sums.tolist()


def solve_shift(log_odds: Floats, weight: Floats, target: float, start: float = 0.0) -> float:
    """The δ for which the weighted mean of expit(log-odds + δ) is `target`. The root is unique."""
    goal = logit(target)
    low, high = goal - float(log_odds.max()), goal - float(log_odds.min())
    shift = min(max(start, low), high)
    total = float(weight.sum())
    for _ in range(200):
        mean = spread = 0.0
        for block in blocks(len(log_odds)):
            pds = 1 / (1 + np.exp(np.minimum(-shift - log_odds[block], 700)))
            mean += float(weight[block] @ pds) / total
            spread += float(weight[block] @ (pds - pds * pds)) / total
        low, high = (shift, high) if mean < target else (low, shift)
        # Newton's step on the logit of the mean, which is nearly straight; bisection if it leaves the bracket.
        step = (goal - logit(mean)) * mean * (1 - mean) / spread if 0 < mean < 1 and spread else math.inf
        if abs(step) < 1e-6:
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
        objective = defaults @ log_odds - obligors @ np.logaddexp(0, log_odds)
        return float(objective + np.linalg.slogdet(information)[1] / 2), pds, weight, information

    coefficients = np.zeros(design.shape[1])
    objective, pds, weight, information = state(coefficients)
    for _ in range(500):
        hat = weight * np.einsum("ij,ji->i", design, np.linalg.pinv(information, hermitian=True) @ design.T)
        # Each row acts as if it had `hat` more obligors, half of them defaults.
        curvature = (design.T * (weight + hat * pds * (1 - pds))) @ design
        step = (
            np.linalg.pinv(curvature, hermitian=True)
            @ design.T
            @ (defaults - obligors * pds + hat * (0.5 - pds))
        )
        while (trial := state(coefficients + step))[0] < objective - 1e-12 * abs(objective):
            step /= 2
        coefficients = coefficients + step
        objective, pds, weight, information = trial
        if np.abs(step).max() < 1e-12 * max(1.0, np.abs(coefficients).max()):
            break
    return coefficients
