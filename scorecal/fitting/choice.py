"""Straight or bent: the default method's choice between Platt and smooth, and a test of straightness."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, expit

from scorecal.core.errors import UnsuitableError
from scorecal.core.logistic import fit_line, is_separated, solve_shift
from scorecal.core.ranking import rank_z
from scorecal.core.table import ScoreTable, held
from scorecal.core.wording import Phrase, phrase
from scorecal.fitting.platt import fit_platt
from scorecal.fitting.shape import Shape
from scorecal.fitting.smooth.average import Average, average_of
from scorecal.fitting.smooth.binning import binning_of
from scorecal.fitting.smooth.candidates import candidates_of
from scorecal.fitting.smooth.curve import fit_smooth
from scorecal.fitting.smooth.information import counts_of, rank_polynomials

# At this Bayes factor against the line, the smooth curve is taken without fitting Platt's.
_CLEAR_BEND = 1000.0
# From this Bayes factor the reason says that the curve bends, and below it that the data are unsure.
_LIKELY_BEND = 2.0
# Platt's line gives way where the smooth curve's expected gain in log-likelihood is more than the probability that
# the line is true, times the price of leaving a true line. That price is the first number, for the line's
# simplicity, plus the second times the loss in log-likelihood. It holds the cost on straight curves to about 5%.
_SIMPLICITY, _CAUTION = 0.5, 5.0
# Where Platt's line fails, the smooth curve stands in if the score ranks at this z.
_CLEAR_Z = 2.0
# A function that the line already explains to within this share of its variance is no bend.
_NEW_SHARE = 0.1


def fit_auto(table: ScoreTable, sign: int, average: Average | None = None) -> Shape:
    """Platt's own curve where little is lost by it, with a band that allows for a bend too slight to see."""
    average = average or average_of(table, sign)
    bands, ratio = average.binning.bands, average.bayes_factor

    def smooth(why: Phrase) -> Shape:
        return replace(fit_smooth(table, sign, average), why=why)

    if np.isfinite(bands.score).sum() < 2:
        return smooth(phrase("fit.flattened"))
    # Two scores cannot show a bend. Nor can separated outcomes, which every steep curve fits perfectly.
    can_bend = len(table) > 2 and not is_separated(bands)
    has_jumps = len(average.binning.jumps) > 0
    if can_bend and (has_jumps or ratio >= _CLEAR_BEND):
        with suppress(UnsuitableError):
            return smooth(phrase("fit.jumps") if has_jumps else phrase("fit.clearly_bent", ratio=_CLEAR_BEND))
    try:
        platt = fit_platt(table, sign)
    except UnsuitableError:
        if sign * rank_z(table) < _CLEAR_Z:
            raise
        return smooth(phrase("fit.flattened"))
    if not can_bend:
        return replace(platt, why=phrase("fit.straight"))
    with suppress(UnsuitableError):
        gain, loss = _stakes(average)
        if gain > average.straight * (_SIMPLICITY + _CAUTION * loss):
            return smooth(
                phrase("fit.bent", ratio=round(ratio)) if ratio >= _LIKELY_BEND else phrase("fit.unsure")
            )
    band = average.band(np.interp(average.knots, platt.curve.knots, platt.curve.log_odds))
    return replace(platt, band=band, why=phrase("fit.straight"))


def _stakes(average: Average) -> tuple[float, float]:
    """The smooth curve's gain on Platt's line in a new sample's log-likelihood, and its loss if the truth is straight.

    It differs from the line by a bend, and by what the prior does to the slope. A straight truth rewards the
    second and punishes the first.
    """
    rows = ScoreTable.of_counts(average.binning.axis, average.counts.bad, average.counts.good)
    smooth = average.binning.spread @ average.log_odds
    smooth += solve_shift(smooth, rows.weight, rows.rate)
    root = np.sqrt(rows.weight * expit(smooth) * expit(-smooth) / 2)
    gap = root * (smooth - fit_line(rows).at(rows.score))
    lines = np.column_stack([root, root * rows.score])
    slope = lines @ np.linalg.lstsq(lines, gap)[0]
    bend = gap - slope
    return float(gap @ gap), float(bend @ bend - slope @ slope)


def bend_p_value(table: ScoreTable, sign: int) -> float:
    """The p-value against "the log-odds are straight on this axis"; 1 where no bend could show.

    It is Rao's score test for adding a cubic in the rank to the fitted line: uᵀV⁻¹u is chi-square, where
    u sums (outcome − PD) times each part of the cubic that the line does not already hold. V is the
    information or, with weights or repeated obligors, the sandwich.
    """
    if len(table) < 3 or not 0 < table.rate < 1 or len(table := held(table)) < 3:
        return 1.0
    binning = binning_of(table, sign)
    if is_separated(binning.bands):
        return 1.0
    counts = counts_of(binning, candidates_of(binning))
    rows = ScoreTable.of_counts(binning.axis, counts.bad, counts.good)
    pds = expit(fit_line(rows).at(rows.score))
    information = rows.weight * pds * (1 - pds)
    root = np.sqrt(information / information.sum())
    line = np.array([np.ones(len(rows)), rows.score])
    bends = rank_polynomials(information)[1:]
    bends = bends - np.linalg.lstsq((line * root).T, (bends * root).T)[0].T @ line
    new, turn = np.linalg.eigh((bends * root) @ (bends * root).T)
    bends = turn[:, new > _NEW_SHARE].T @ bends
    if not len(bends):
        return 1.0
    total = bends @ (rows.bad - rows.weight * pds)
    variance = (bends * information) @ bends.T if table.plain else counts.covariance(bends, pds)
    return float(chdtrc(len(bends), total @ np.linalg.pinv(variance, hermitian=True) @ total))
