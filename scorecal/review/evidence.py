"""How the PDs in force have done on the outcomes that they never saw, outside any odd months.

Every test counts the error of their own fit as well as that of the new outcomes.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtr, ndtri

from scorecal.config.policy import Policy
from scorecal.core.arrays import Mask, dot
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.core.logistic import solve_shift
from scorecal.core.ranking import ranking
from scorecal.core.score import log_odds_of
from scorecal.core.table import ScoreTable
from scorecal.data.cohorts import Cohorts
from scorecal.data.strata import month_from_text
from scorecal.fitting.choice import bend_p_value
from scorecal.fitting.platt import fit_platt
from scorecal.fitting.smooth.curve import fit_smooth
from scorecal.results.checks import Criterion, Discrimination, Evidence, LevelTest
from scorecal.results.rates import Period
from scorecal.results.reference import Reference
from scorecal.review.card import InForce
from scorecal.review.level.segments import with_segment_levels
from scorecal.review.lights import criterion, gap_p_values
from scorecal.review.measures import centre_of, implied_gini, information, keyed_by_pd, months_of
from scorecal.review.samples import Samples
from scorecal.statistics.backtest import Groups, groups_of
from scorecal.statistics.goodness import holm
from scorecal.statistics.slope import recalibration

# A finding on the shape or the ranking needs cohorts of this many months, since a shorter spell may pass.
LEAST_SHAPE_MONTHS = 6
# The window's test counts this share of the approved level's variance, since the two often have cohorts in common.
# With all of it the level lags further behind a move, and with none a still book is shifted in one year of sixteen.
WINDOW_FIT_SHARE = 0.5
# A gap is reported as detectable if it would be found this often.
_POWER = 0.8


def monitor(
    in_force: InForce,
    cohorts: Cohorts,
    samples: Samples,
    policy: Policy,
    *,
    initial_auc: float | None,
    all_years: bool,
) -> Evidence:
    """The level on the observation window, or with `all_years` on all cohorts; and the shape since it was fitted."""
    reference, new = in_force.reference.capped(policy), in_force.new & cohorts.mature
    window = cohorts.mature if all_years else samples.window

    def level_on(rows: Mask, share: float) -> LevelTest:
        return _level_test(cohorts, rows, in_force.best, reference, share, policy)

    has_odd_months = (window & ~samples.usual).any()
    evidence = Evidence(
        level=level_on(new & window & samples.usual, 1.0),
        window=level_on(window, WINDOW_FIT_SHARE),
        usual_window=level_on(window & samples.usual, WINDOW_FIT_SHARE) if has_odd_months else None,
    )
    # A shift does not restart the count of cohorts that test the shape.
    if reference.shape_until and len(cohorts.months):
        new = new | (cohorts.cells.strata.month > month_from_text(reference.shape_until))
    if not (rows := new & samples.shape).any():
        return evidence
    # Segments are levelled anew, lest one that has moved pass for a change of shape.
    best = in_force.best
    if best.segments:
        best = with_segment_levels(best, best.segments.by, cohorts, rows)
    levelled, months = samples.levelled.table(rows), months_of(cohorts.cells, rows)
    ranked = against_reference(keyed_by_pd(cohorts.rows_of(rows), best), months, reference, initial_auc)
    ordinary = keyed_by_pd(best.score.split(levelled)[0], best)
    line = recalibration(ordinary)
    p_value = 2 * ndtr(-abs(line.slope - 1) / math.sqrt(line.slope_se**2 + reference.slope_variance))
    defaults = cohorts.cells.distinct_defaults(rows)
    group, special = _moved_special(levelled, best, policy)
    is_long_enough = months is None or cohorts.length(rows) >= LEAST_SHAPE_MONTHS
    return replace(
        evidence,
        ranking=replace(ranked, levelled=bool(best.segments)),
        gini=criterion(ranked.share, ranked.p_value, ranked.share < policy.gini_red, policy),
        slope=criterion(
            line.slope, p_value, line.slope < policy.slope_low or line.slope > policy.slope_high, policy
        ),
        bend=bend_from_line(ordinary, reference.information, policy) if line.slope > 0 else Criterion(),
        special=special,
        special_name=group,
        shape_months=months,
        shape_defaults=defaults,
        shape_counts=is_long_enough and defaults >= policy.least_new_defaults,
        reference_counts=bool(initial_auc) or reference.ranking_defaults >= policy.least_new_defaults,
    )


def _level_test(
    cohorts: Cohorts, rows: Mask, best: Calibration, fit: Reference, share: float, policy: Policy
) -> LevelTest:
    """A binomial test of the mean PD, which counts a `share` of the variance of its fit."""
    if not rows.any():
        return LevelTest()
    keyed = keyed_by_pd(cohorts.rows_of(rows), best)
    whole = groups_of(keyed)
    # On another score mix, an error in the approved slope shows as an error in level.
    variance = share * fit.level_variance + fit.slope_variance * (centre_of(keyed) - fit.centre) ** 2
    ratio = float(whole.rate[0] / whole.pds[0])
    defaults = cohorts.cells.distinct_defaults(rows)
    z = float(ndtri(1 - policy.decision_level / 2) + ndtri(_POWER))
    return LevelTest(
        **vars(
            criterion(ratio, gap_p_values(whole, variance)[0], abs(ratio - 1) > policy.material_gap, policy)
        ),
        months=months_of(cohorts.cells, rows),
        rows=keyed.rows,
        observed=defaults,
        expected=defaults / ratio if ratio else float(whole.size[0] * whole.pds[0]),
        fit_error=math.sqrt(variance),
        detectable=math.expm1(min(z * math.sqrt(1 / information(keyed) + variance), 20)),
    )


def slope_variance(keyed: ScoreTable) -> float:
    """The variance of the calibration slope of a table keyed by PD, or 0 where it has one PD."""
    pds = keyed.score
    spread = dot(keyed.weight * pds * (1 - pds), (log_odds_of(pds) - centre_of(keyed)) ** 2)
    return 1 / (spread * keyed.efficiency(pds)) if len(keyed) > 1 and spread > 0 else 0.0


def against_reference(
    keyed: ScoreTable, months: Period, reference: Reference | None, initial_auc: float | None
) -> Discrimination:
    """The AUC against its reference, which is lowered where a narrower score mix alone explains a fall."""
    found, auc = ranking(keyed), initial_auc or (reference.auc if reference else np.nan)
    figures = Discrimination(
        months, keyed.defaults, found.auc, found.auc_se, *found.interval(), found.gini, found.ks, auc
    )
    if not auc > 0.5:
        return figures
    gini = 2 * auc - 1
    if reference and reference.implied_gini > 0 and (implied := implied_gini(keyed)) > 0:
        gini *= min(1.0, implied / reference.implied_gini)
    error = 0.0 if initial_auc or not reference else float(np.nan_to_num(reference.auc_se))
    p_value, exact = found.p_below((1 + gini) / 2, error), found.p_below(auc)
    return replace(figures, reference_gini=gini, share=found.gini / gini, p_value=p_value, ecb_p_value=exact)


def _moved_special(table: ScoreTable, best: Calibration, policy: Policy) -> tuple[str | None, Criterion]:
    """The special group whose odds have most clearly moved against the scored rows'. No shift can mend that."""
    ordinary, special = best.score.split(table)
    if not special or not 0 < ordinary.rate < 1:
        return None, Criterion()
    scored = keyed_by_pd(ordinary, best)
    shift = solve_shift(log_odds_of(scored.score), scored.weight, scored.rate)
    groups = Groups.join([groups_of(keyed_by_pd(rows, best)) for rows in special.values()])
    groups = replace(groups, pds=expit(log_odds_of(groups.pds) + shift))
    errors = np.array([best.special[name].error if name in best.special else 0.0 for name in special])
    p_values = holm(gap_p_values(groups, errors**2 + 1 / information(scored)))
    ratios = groups.rate / groups.pds
    material = np.abs(ratios - 1) > policy.material_grade_gap
    at = int(np.argmin(p_values - material))
    return list(special)[at], criterion(ratios[at], p_values[at], material[at], policy)


def bend_from_line(keyed: ScoreTable, known: float, policy: Policy) -> Criterion:
    """How far the outcomes' log-odds are from any straight line in a shape's, which has `known` information."""
    table = keyed.rekeyed(log_odds_of(keyed.score))
    if len(table) < 3:
        return Criterion()
    # That shape was chosen on noisy outcomes too, so the new ones are worth less against it.
    worth = keyed.efficiency(keyed.score) / (1 + information(keyed) / known)
    table = ScoreTable.of_counts(table.score, table.bad * worth, table.good * worth)
    try:
        curves = [method(table, 1).curve for method in (fit_platt, fit_smooth)]
    except UnsuitableError:
        return Criterion()
    straight, bent = (np.interp(table.score, curve.knots, curve.log_odds) for curve in curves)
    size = math.sqrt(np.average((bent - straight) ** 2, weights=table.weight / (2 + 2 * np.cosh(bent))))
    return criterion(size, bend_p_value(table, 1), size > policy.material_bend, policy)
