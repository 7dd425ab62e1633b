"""Synthetic scores whose true PDs are known: one set to develop on, and another to report on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, ndtri


def same(values):
    return values


def softplus(values):
    return np.logaddexp(0, values)


@dataclass(frozen=True)
class Truth:
    """A standard normal z gives the score `score(z)` and the PD expit(level + `risk(z)`).

    `floor` is the share of the default rate that no score escapes, and `ceiling` the highest PD.
    With `trees`, the score is the share of that many votes, each cast with probability `score(z)`.
    """

    name: str
    risk: Callable
    score: Callable = same
    higher_is: str = "riskier"
    kind: str = "points"
    floor: float = 0.0
    ceiling: float = 1.0
    trees: int = 0
    straight: bool = False

    def draw(self, rng, rows, rate):
        """Scores and their true PDs, in a population with this default rate."""
        return self.at(rng.standard_normal(rows), rate, rng)

    def at(self, z, rate, rng):
        level = _level(self, rate)
        if not self.trees:
            return self.score(z), self.pds(z, level, rate)
        votes = rng.binomial(self.trees, self.score(z))
        return votes / self.trees, _vote_pds(self, rate)[votes]

    def pds(self, z, level, rate):
        return self.floor * rate + (self.ceiling - self.floor * rate) * expit(level + self.risk(z))


_GRID = np.linspace(-7, 7, 2801)
_DENSITY = stats.norm.pdf(_GRID) / stats.norm.pdf(_GRID).sum()


@cache
def _level(truth, rate):
    return brentq(lambda level: _DENSITY @ truth.pds(_GRID, level, rate) - rate, -60, 60)


@cache
def _vote_pds(truth, rate):
    chance = stats.binom.pmf(np.arange(truth.trees + 1)[:, None], truth.trees, truth.score(_GRID)) * _DENSITY
    return chance @ truth.pds(_GRID, _level(truth, rate), rate) / chance.sum(axis=1)


def _gamma(shape):
    heights = (stats.gamma.isf(ndtr(-_GRID), shape) - shape) / np.sqrt(shape)
    return lambda z: np.interp(z, _GRID, heights)


def _student(freedom):
    heights = stats.t.ppf(ndtr(_GRID), freedom)
    return lambda z: np.interp(z, _GRID, heights)


def _flat(z):
    return np.sqrt(12) * (ndtr(z) - 0.5)


def _humps(z):
    return z * 0.6 + 0.7 * np.tanh(3 * (z - 0.5))


def _ranked(z):
    return ndtri(np.clip((np.floor(100 * ndtr(z)) + 0.5) / 100, 0.005, 0.995))


_SKEWED, _MILD, _T2, _T3, _T5 = _gamma(3), _gamma(8), _student(2), _student(3), _student(5)
_PROBABILITY = {"kind": "probability"}
_SAFER = {"higher_is": "safer"}

DEVELOPMENT = (
    Truth("straight", lambda z: 1.3 * z, straight=True),
    Truth("straight, weak", lambda z: 0.6 * z, straight=True),
    Truth("straight, skewed score", lambda z: 0.9 * _SKEWED(z), _SKEWED, straight=True),
    Truth("straight, even score", lambda z: 1.1 * _flat(z), _flat, straight=True),
    Truth("straight, fat tails", lambda z: 0.8 * _T5(z), _T5, straight=True),
    Truth("convex", lambda z: 1.6 * np.exp(0.45 * z)),
    Truth("convex, quadratic", lambda z: z + 0.15 * np.maximum(z + 3.3, 0) ** 2 - 0.99 * z),
    Truth("concave", lambda z: -3 * np.exp(-0.4 * z)),
    Truth("saturating", lambda z: 2.2 * np.tanh(0.8 * z)),
    Truth("saturating, skewed score", lambda z: 2 * np.arctan(_SKEWED(z)), _SKEWED),
    Truth("ceiling", lambda z: 2 * z, ceiling=0.35),
    Truth("floor", lambda z: 1.9 * z, floor=0.3),
    Truth("floor, even score", lambda z: 2 * _flat(z), _flat, floor=0.15),
    Truth("kink up", lambda z: 0.4 * z + 1.3 * np.maximum(z - 0.7, 0)),
    Truth("kink down", lambda z: 1.8 * z - 1.4 * np.maximum(z - 0.2, 0)),
    Truth("cubic", lambda z: 0.6 * z + 0.13 * z**3),
    Truth("step", lambda z: 0.7 * z + 0.6 * np.tanh(4 * (z - 0.8))),
    Truth("wave", lambda z: 1.1 * z + 0.35 * np.sin(2.2 * z)),
    Truth("two humps", lambda z: 1.2 * z, _humps),
    Truth("percentile", lambda z: 1.4 * z, ndtr, kind="points"),
    Truth("log-normal ratio", lambda z: 1.1 * z, lambda z: np.exp(1.2 * z)),
    Truth("log-logistic ratio", lambda z: 0.6 * logit(ndtr(z)), lambda z: np.exp(0.6 * logit(ndtr(z)))),
    Truth("ratio, log1p", lambda z: 1.5 * np.log1p(np.exp(1.3 * z)), lambda z: np.exp(1.3 * z)),
    Truth("two-sided ratio", lambda z: np.arcsinh(_T2(z)), _T2),
    Truth("under-sampled", lambda z: 1.5 * z, lambda z: expit(1.5 * z - 0.6), **_PROBABILITY, straight=True),
    Truth("over-confident", lambda z: 1.2 * z, lambda z: expit(4 * np.sinh(z) - 5), **_PROBABILITY),
    Truth("linear in probability", lambda z: 5 * expit(1.2 * z), lambda z: expit(1.2 * z), **_PROBABILITY),
    Truth("vote share", lambda z: 1.3 * z, lambda z: expit(1.6 * z - 3.6), **_PROBABILITY, trees=60),
)


def _drawn_risk(rng):
    """A rising function of a standard variable, of a random kind and with random parameters."""
    at, sharp, ratio = rng.uniform(-0.8, 1.8), np.exp(rng.uniform(0.3, 2.5)), np.exp(rng.uniform(0.5, 1.8))
    bend, side = rng.uniform(0.15, 0.6), rng.choice([-1, 1])
    wander = np.cumsum(rng.standard_normal(len(_GRID))) * 0.035
    wander = np.convolve(wander - wander[len(_GRID) // 2], np.ones(60) / 60, "same")
    slopes = {
        "line": np.ones(len(_GRID)),
        "tilt": np.exp(side * bend * np.clip(_GRID, -4, 4)),
        "parabola": np.maximum(1 + side * 0.6 * bend * _GRID, 0.05),
        "kink": 1 + (ratio - 1) * expit(side * 3 * sharp * (_GRID - at)),
        "two kinks": 1 + (ratio - 1) * (side * (np.abs(_GRID - at / 2 - 0.3) - 0.9) > 0),
        "S": np.cosh(1.5 * bend * (_GRID - at / 2)) ** -2.0,
        "inverted S": 1 + bend * np.minimum((_GRID - at / 2) ** 2, 12),
        "step": 1 + 2 * bend * sharp * np.cosh(2 * sharp * np.clip(_GRID - at, -9, 9)) ** -2.0,
        "plateau": 1 - 0.9 * np.exp(-(((_GRID - at) / (0.2 + bend)) ** 2)),
        "wave": 1 + 0.7 * np.cos((1 + 3 * bend) * _GRID + 3 * at),
        "wandering": np.exp(wander),
    }
    kinds = [*slopes, "line", "wandering", "floor", "floor", "ceiling", "both limits"]
    kind = str(rng.choice(kinds))
    heights = np.cumsum(slopes.get(kind, slopes["line"]))
    limits = {
        "floor": rng.uniform(0.08, 0.45) * (kind in ("floor", "both limits")),
        "ceiling": rng.uniform(0.2, 0.6) if kind in ("ceiling", "both limits") else 1.0,
    }
    return kind, heights, limits


def _drawn(number):
    """A random curve of a random score. It is a function of the score itself, or of the z behind it."""
    rng = np.random.default_rng(number)
    power = rng.uniform(0.3, 1.3)
    mild = [same, same, same, _flat, _humps, _gamma(rng.uniform(2, 12)), _student(rng.uniform(4, 9))]
    mild.append(lambda z, skewed=mild[-2]: -skewed(-z))
    wild = [lambda z: np.exp(power * z), lambda z: -np.exp(-power * z), lambda z: np.sinh(power * z)]
    position = rng.integers(len(mild) + len(wild))
    score = (mild + wild)[position]
    kind, heights, limits = _drawn_risk(rng)
    direct = position < len(mild) and (score is same or rng.random() < 0.5)
    risk = np.interp(score(_GRID), _GRID, heights) if direct else heights
    risk = risk - _DENSITY @ risk
    strength = rng.uniform(0.6, 1.6) * (1.4 if limits["floor"] or limits["ceiling"] < 1 else 1)
    risk *= strength / np.sqrt(_DENSITY @ risk**2)
    straight = bool(direct and kind == "line")
    return Truth(f"{kind} {number}", lambda z: np.interp(z, _GRID, risk), score, straight=straight, **limits)


DEVELOPMENT += tuple(map(_drawn, range(72)))

REPORTING = (
    Truth("straight", lambda z: 1.1 * z, lambda z: 640 - 55 * z, **_SAFER, straight=True),
    Truth(
        "straight, skewed score", lambda z: _MILD(z), lambda z: 700 - 60 * _MILD(z), **_SAFER, straight=True
    ),
    Truth("convex", lambda z: 0.3 * z + 1.5 * softplus(z - 0.3) + 0.1 * np.maximum(z, 0) ** 2),
    Truth("saturating", lambda z: 1.7 * z / np.sqrt(1 + 0.4 * z**2)),
    Truth("risk floor", lambda z: 1.7 * z, lambda z: 600 - 40 * z, **_SAFER, floor=0.22),
    Truth("kink", lambda z: 0.5 * z + 1.1 * np.maximum(z - 0.3, 0)),
    Truth("percentile rank", lambda z: 1.2 * _ranked(z), lambda z: 100 - np.floor(100 * ndtr(z)), **_SAFER),
    Truth("heavy-tailed ratio", lambda z: 1.2 * z, lambda z: np.exp(0.5 * _T5(z))),
    Truth("two-sided ratio", lambda z: 1.0 * z, lambda z: 2 - _T3(z), **_SAFER),
    Truth(
        "under-sampled probability",
        lambda z: 1.25 * z,
        lambda z: expit(1.25 * z - 0.4),
        **_PROBABILITY,
        straight=True,
    ),
    Truth(
        "over-confident probability",
        lambda z: 1.15 * z,
        lambda z: expit(3 * z + 0.5 * z**3 - 4),
        **_PROBABILITY,
    ),
    Truth("vote share", lambda z: 1.2 * z, lambda z: ndtr(0.65 * z - 1.9), **_PROBABILITY, trees=100),
)


def _stepped(name, slope, at, heights, score=same, **options):
    """Log-odds with this slope in z, which also jump by `heights` where z passes `at`."""
    total = np.append(0, np.cumsum(np.broadcast_to(heights, len(at))))
    return Truth(name, lambda z: slope * z + total[np.searchsorted(at, z)], score, **options)


def _drawn_steps(number):
    """One to three random cliffs on a slope, or a random stair of 3 to 15 flat steps."""
    rng = np.random.default_rng([1, number])
    score = [same, same, _flat, _SKEWED, np.exp][rng.integers(5)]
    if number % 2:
        size = rng.integers(2, 15)
        at = ndtri((np.arange(size) + 1 + rng.uniform(-0.3, 0.3, size)) / (size + 1)) * rng.uniform(1, 1.4)
        heights = rng.uniform(2.5, 5) * rng.dirichlet(np.full(size, 6))
        return _stepped(f"stair {number}", 0, at, heights, score)
    at = np.sort(rng.uniform(-1, 2.2, rng.choice([1, 1, 2, 3])))
    heights = rng.uniform(0.7, 3.5, len(at)) / np.sqrt(len(at))
    return _stepped(f"cliff {number}", max(rng.uniform(-0.3, 1.1), 0), at, heights, score)


DEVELOPMENT_STEPS = tuple(map(_drawn_steps, range(32)))

REPORTING_STEPS = (
    _stepped("cliff on a slope", 0.6, [1.0], 2.0, lambda z: 640 - 55 * z, **_SAFER),
    _stepped("cliff between two levels", 0, [0.5], 2.5),
    _stepped("cliff at the safe end", 0.7, [-0.6], 3.0),
    _stepped("knock-out rule", 0.9, [2.0], 3.0, lambda z: expit(z - 3), **_PROBABILITY),
    _stepped("two cliffs", 0.3, [0.0, 1.4], [1.2, 1.6]),
    _stepped("stair of 4", 0, [-0.7, 0.2, 1.2], 1.2),
    _stepped("stair of 7", 0, np.linspace(-1.5, 2, 6), 0.75, lambda z: 600 - 40 * z, **_SAFER),
    _stepped("stair of 12", 0, np.linspace(-2, 2.4, 11), 0.45),
)

SETS = {"development": DEVELOPMENT, "reporting": REPORTING}
STEPS = {"development": DEVELOPMENT_STEPS, "reporting": REPORTING_STEPS}
