"""An adopted calibration came without data. A run takes what it needs to test it from its own."""

from dataclasses import replace

import numpy as np

from scorecal.config.model import Margins
from scorecal.core.calibration import Calibration, Group, Step
from scorecal.core.errors import ScorecalError
from scorecal.core.logistic import logit
from scorecal.core.ranking import rank_z, ranking
from scorecal.core.scales import MasterScale
from scorecal.core.score import MISSING
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.data.cohorts import Cohorts
from scorecal.data.strata import month_from_text, month_text
from scorecal.fitting.fit import fit_table
from scorecal.fitting.methods import method_named
from scorecal.results.reference import Mix, Reference, is_unobserved
from scorecal.review.measures import (
    centre_of,
    fingerprint,
    grade_weights,
    implied_gini,
    keyed_by_pd,
    mean_pd,
    sampling_margin,
    step_to,
)
from scorecal.review.months import monthly

# An adopted calibration is refused if the data contradict its direction at the first z. A special group without a PD
# gets its own at the second.
_CLEAR_Z, _APART_Z = 4.0, 2.0


def completed(
    calibration: Calibration, reference: Reference, cohorts: Cohorts, scale: MasterScale
) -> tuple[Calibration, Reference]:
    """An adopted calibration and its reference, completed from the run's data.

    It gains a PD for every score, and a reference. One that a run has made has both, and stays as it is.
    """
    if is_unobserved(reference):
        _check_ranks(calibration, cohorts.table)
    if calibration.sample is None:
        calibration = _for_every_score(calibration, cohorts)
    if is_unobserved(reference) and reference.seen:
        reference = _observed(reference, calibration, cohorts, scale)
    return calibration, reference


def seen_by(reference: Reference, cohorts: Cohorts) -> Cohorts:
    """The cohorts as far as a calibration has seen them."""
    strata, last = cohorts.cells.strata, month_from_text(max(reference.seen, default="0000-01"))
    return cohorts.without(~(cohorts.mature & strata.dated & (strata.month <= last)))


def _check_ranks(calibration: Calibration, mature: ScoreTable) -> None:
    """No shift mends PDs that are flat or upside down on a score that ranks, as after a slip in adopting them."""
    score, rule = calibration.score, calibration.best_estimate().overall().rule()
    table, _ = score.split(mature)
    if len(table) < 2 or not 0 < table.rate < 1 or abs(z := rank_z(table)) < _CLEAR_Z:
        return
    low, high = (score.label(each) for each in table.score[[0, -1]])
    if z * score.sign < 0:
        fault = (
            f"higher scores as {score.higher_is}, but in the data they are clearly not. A line is that of the "
            "log-odds of default, so check its signs, and that the outcome marks defaults rather than good accounts"
        )
    elif len(np.unique(rule.log_odds_at(table.score))) == 1 or rule.flag_codes(table.score).all():
        fault = f"all scores from {low} to {high} alike, or as out of its range. Check that it was made for this score"
    else:
        return
    raise ScorecalError(
        f"The calibration treats {fault}. Is this its column? If it was adopted wrongly, run scorecal adopt again."
    )


def _for_every_score(calibration: Calibration, cohorts: Cohorts) -> Calibration:
    """What it gives no PD gets the mean PD of the rest, unless its own outcomes clearly differ."""
    rule, score = calibration.overall().rule(), calibration.score
    far = [rule.below, rule.above] if calibration.curve.extends or score.unit else []
    if not np.isnan([rule.missing, *rule.codes.values(), *far]).any():
        return calibration
    table = cohorts.cells.table(cohorts.cells.sizes > 0)
    pds = calibration.best_estimate().overall().rule().pds(table.score)
    if (lacking := np.isnan(pds)).all():
        raise ScorecalError("The adopted calibration gives none of these scores a PD. Is it this card's?")
    mean = float(np.average(pds[~lacking], weights=table.weight[~lacking]))
    group = Group(0, 0, logit(mean) - calibration.best_estimate().shift, 0.0)
    own = _from_outcomes(calibration, cohorts.table)
    calibration = replace(calibration, special={**calibration.special, **own})
    rows = table.rows - table.take(~lacking).rows
    rows -= sum(part.rows for name, part in score.split(table)[1].items() if name in own)
    declared = [rule.missing, *(rule.codes[code] for code in score.codes)]
    if MISSING not in own and (rows or np.isnan(declared).any()):
        note = phrase("adopted.no_pd", rows=rows, mean_pd=mean)
        calibration = replace(calibration, findings=(*calibration.findings, note))
    if far:
        return replace(calibration, sample=group)
    # A table holds its ends for every score only as long as it has no sample.
    others = dict.fromkeys([*(score.special or {}), MISSING], group)
    return replace(calibration, special=others | dict(calibration.special))


def _from_outcomes(calibration: Calibration, table: ScoreTable) -> dict[str, Group]:
    """Special groups that lack a PD and clearly differ stand as far from the ordinary scores as in a fit.

    Their gap to the outcomes is then that of the other rows, so they neither hide a drift nor feign one.
    """
    best = calibration.best_estimate().overall()
    ordinary, special = best.score.split(table)
    rule = best.rule()
    lacking = [name for name, rows in special.items() if np.isnan(rule.pds(rows.score)).any()]
    if not (lacking and len(ordinary) and 0 < ordinary.rate < 1):
        return {}
    if not (known := ~np.isnan(pds := rule.pds(ordinary.score))).any():
        return {}
    move = logit(ordinary.take(known).mean(pds[known])) - logit(ordinary.rate) - best.shift
    fitted = fit_table(table, best.score, method_named("isotonic")).special
    return {
        name: replace(group, log_odds=group.log_odds + move)
        for name, group in fitted.items()
        if name in lacking and abs(group.log_odds - logit(ordinary.rate)) > _APART_Z * group.error
    }


def _observed(
    reference: Reference, calibration: Calibration, cohorts: Cohorts, scale: MasterScale
) -> Reference:
    """Its ranking and mix on the cohorts that it has seen, if the data hold any."""
    strata, last = cohorts.cells.strata, month_from_text(max(reference.seen))
    then = seen_by(reference, cohorts)
    if not (seen := then.mature).any():
        return reference
    outcomes = monthly([cohorts.cells])
    # A month that these data lack was seen all the same, and must not count as new in a later extract.
    months = map(month_text, range(int(strata.month[seen].min()), last + 1))
    return replace(
        with_evidence(reference, calibration, then, then.rows_of(then.window()), scale),
        seen={month: outcomes.get(month, [0.0] * 4) for month in months},
        fingerprint=fingerprint(then.table),
        centre=centre_of(keyed_by_pd(then.table, calibration.best_estimate())),
    )


def with_evidence(
    reference: Reference, calibration: Calibration, then: Cohorts, population: ScoreTable, scale: MasterScale
) -> Reference:
    """The reference with the mix of a population, and with the ranking on some earlier cohorts that have outcomes."""
    shares = dict(zip(scale.names, grade_weights(population, calibration, scale).tolist(), strict=True))
    reference = replace(reference, mix=Mix.of(population, calibration.score), grade_shares=shares)
    if not len(then.table):
        return reference
    ranked = ranking(keyed := keyed_by_pd(then.table, calibration.best_estimate()))
    defaults = then.cells.distinct_defaults(then.mature)
    return replace(
        reference,
        auc=ranked.auc,
        auc_se=ranked.auc_se,
        implied_gini=implied_gini(keyed),
        ranking_defaults=defaults,
    )


def with_margins_named(final: Calibration, margins: Margins, window: ScoreTable) -> Calibration:
    """The same PDs, as a best estimate and a step for the margins that they were adopted with."""
    assigned, final = final.assigned, final.unassigned()
    declared = [one for one in (margins.A, margins.B) if one]
    mean = mean_pd(window, replace(final, floor=None))
    relative = sum(one.relative or 0 for one in declared)
    relative += sampling_margin(window, mean, margins.C.confidence) if margins.C else 0
    best = (mean - sum(one.absolute or 0 for one in declared)) / (1 + relative)
    if best <= 0:
        raise ScorecalError(
            "The adopted PDs cannot hold the config's margins, which are larger than their mean."
        )
    step = step_to(best, [(replace(final, floor=None), window)])
    return replace(final.stepped(step).stepped(Step("margin", -step.shift, mean)), assigned=assigned)
