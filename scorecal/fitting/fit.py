"""From scores and outcomes to a calibration: the checks and the special values that all methods share."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, expit

from scorecal.core.arguments import check_paired, table_of, takes_weight
from scorecal.core.calibration import Calibration, Group
from scorecal.core.curve import Band, Curve
from scorecal.core.errors import ScorecalError, UnsuitableError, listing, warn
from scorecal.core.labels import label_text
from scorecal.core.logistic import logit
from scorecal.core.outcomes import OutcomeCoding
from scorecal.core.pooling import Pooling
from scorecal.core.ranking import rank_z
from scorecal.core.score import Direction, Kind, ScoreType, Special
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase, english, phrase
from scorecal.fitting.codes import suspected_codes
from scorecal.fitting.methods import Method, MethodName, method_named
from scorecal.fitting.shape import Shape

# A curve that rests on fewer defaults comes with a warning.
_FEW_DEFAULTS = 20
# A score's direction is inferred, or a declared one refused, at this rank-sum z: about 5%, two-sided.
_CLEAR_Z = 2.0
# The bands of outcomes that a calibration keeps for its plot.
_OBSERVED_BANDS = 12
# A special group gets a PD below the portfolio's only if its defaults are that few at this p-value.
_SAFER_LEVEL = 0.05
# The logit of 0.999. A classifier that needs a bent curve and gets this far says no more by going further,
# so its curve holds there. Were it to run on, an exact 1 would get a PD of nearly 100%.
_SATURATED = 6.9
# A special group is shrunk towards the portfolio by rows that hold this many events, as in Jeffreys' prior.
_PRIOR_EVENTS = 0.5


@takes_weight
def fit(
    score: ArrayLike,
    default: ArrayLike,
    *,
    method: MethodName = "auto",
    higher_is: Direction | None = None,
    kind: Kind | None = None,
    grades: ArrayLike | None = None,
    special: Special | None = None,
    default_value: ArrayLike | None = None,
    good_value: ArrayLike | None = None,
    unknown_value: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    count: ArrayLike | None = None,
    id: ArrayLike | None = None,
) -> Calibration:
    """Fit the mapping from a score to its probability of default.

    Args:
        score: Points, probabilities, percentages, margins or grades. Missing scores get their own PD.
        default: 0/1 or booleans; labels with `default_value`; with `count`, the number of defaults.
            Rows without an outcome are left out and counted.
        method: "auto" (Platt unless smooth should do better), "platt", "isotonic" or "smooth".
        higher_is: "safer" or "riskier". It is checked, or inferred where the ranking is clear.
        kind: "points", "probability" or "percent". Scores within [0, 1] are taken as probabilities.
        grades: The labels of a graded score, best first.
        special: Codes that are not scores, as a list or as {"no_hit": [-1]}. [] says there are none.
        default_value: The outcome label, or labels, of a default.
        good_value: Those of a non-default. One other label needs no declaring.
        unknown_value: Those of rows without an outcome, which are left out.
        weight: Sampling weights. Their unit does not matter.
        count: The number of obligors in each row of aggregated data.
        id: Obligors. Where they repeat, errors are clustered by them.

    Returns:
        The calibration. Its mean PD on these rows is their default rate, apart from special values.

    Raises:
        ScorecalError: A column is malformed, an outcome label has no declared meaning, or some scores look
            like undeclared codes.
        UnsuitableError: There are no defaults, the score runs against `higher_is`, or the method cannot
            give a sound curve.

    Examples:
        >>> import scorecal as sc
        >>> cal = sc.fit([500, 600, 700], [20, 5, 1], count=[100, 100, 100], method="platt")
        >>> cal.higher_is, round(float(cal.predict(600)), 3)
        ('safer', 0.049)
    """
    chosen = method_named(method)
    declared = ScoreType.of(kind, higher_is, grades, special)
    check_paired(score=score, default=default, weight=weight, count=count, id=id)
    coding = OutcomeCoding.of(default_value, good_value, unknown_value)
    pooling = Pooling(declared.codes, declared.unit, chosen.stepped)
    table, left_out = table_of(
        declared.encode(score), default, weight=weight, count=count, id=id, coding=coding, pooling=pooling
    )
    score_type, findings = resolve(declared, table)
    if left_out:
        findings += (phrase("fit.left_out", rows=left_out),)
    calibration = fit_table(table, score_type, chosen)
    for caution in calibration.findings:
        warn(english(caution))
    return replace(calibration, findings=calibration.findings + findings, left_out=left_out)


def resolve(declared: ScoreType, table: ScoreTable) -> tuple[ScoreType, tuple[Phrase, ...]]:
    """Check a score's description against the data, and infer what it leaves open."""
    ordinary, _ = declared.split(table)
    if not len(ordinary):
        raise ScorecalError("Every score is missing or a special code, so there is no curve to fit.")
    if declared.special is None and not declared.grades:
        _check_for_codes(ordinary, declared.unit)
    findings = []
    low, high = ordinary.score[0], ordinary.score[-1]
    inner = len(ordinary) - (low == 0) - (high == (declared.unit or 1))
    kind = declared.kind or ("probability" if low >= 0 and high <= 1 and inner > 1 else "points")
    if kind == "probability" and not declared.kind:
        findings.append(phrase("fit.inferred_probability"))
    if declared.unit and (low < 0 or high > declared.unit):
        raise ScorecalError(
            f"A {kind} lies between 0 and {declared.unit:g}, but the scores run from {low:g} to {high:g}. "
            'Declare codes as special, or use kind = "percent" or "points".'
        )
    if declared.unit and inner < min(2, len(ordinary)):
        raise ScorecalError(
            f'The scores are nearly all 0 or {declared.unit:g}, which is no {kind}. Use kind = "points".'
        )

    informative = len(ordinary) > 1 and 0 < ordinary.rate < 1
    z = rank_z(ordinary) if informative else 0.0
    seen: Direction = "riskier" if z >= 0 else "safer"
    higher_is = declared.higher_is
    if higher_is and abs(z) >= _CLEAR_Z and seen != higher_is:
        if declared.grades:
            raise UnsuitableError(
                f"The first grades default most (rank test z = {z:.1f}). List grades best first.",
                reason="direction",
            )
        raise UnsuitableError(
            f'higher_is is "{higher_is}", but in the data a higher score is {seen} (rank test z = {abs(z):.1f}). '
            "Check higher_is, and that the outcome marks defaults rather than good accounts.",
            reason="direction",
        )
    if not higher_is and abs(z) >= _CLEAR_Z:
        higher_is = seen
        # A declared probability already says that higher is riskier.
        if seen == "safer" or not declared.unit:
            findings.append(phrase(f"fit.inferred_{seen}", z=abs(z)))
    if not higher_is and informative and not declared.unit:
        raise UnsuitableError(
            f"The data do not show which way the score runs (rank test z = {abs(z):.1f}).\n"
            'Say which:  higher_is = "safer"  or  higher_is = "riskier".',
            reason="no_direction",
        )
    return replace(declared, kind=kind, higher_is=higher_is or "riskier"), tuple(findings)


def _check_for_codes(ordinary: ScoreTable, unit: float | None) -> None:
    if codes := suspected_codes(ordinary, unit):
        texts = [label_text(code) for code in codes]
        raise ScorecalError(
            f"The values {listing(texts, 24)} stand apart from the other scores or their curve, "
            f"so they look like codes.\nDeclare them:  special = [{', '.join(texts)}]  "
            "or, if they are real scores,  special = []."
        )


def fit_table(table: ScoreTable, score: ScoreType, method: Method) -> Calibration:
    """Fit a resolved score. The findings of the result are the cautions that the fit raised."""
    needs_defaults = method.needs_defaults
    ordinary, special = score.split(table)
    if not len(ordinary):
        raise UnsuitableError(
            "Every score is missing or a special code, so there is no curve to fit.", reason="one_score"
        )
    if (needs_defaults and ordinary.total_bad == 0) or ordinary.total_good == 0:
        advice = (
            "For upper bounds on the PDs, use most_prudent." if ordinary.total_good else "Check the outcomes."
        )
        raise UnsuitableError(
            f"There are {ordinary.defaults:,} defaults in {ordinary.rows:,} scored rows, "
            f"so no curve can be fitted. {advice}",
            reason="no_defaults",
        )
    on_axis = ordinary.rekeyed(score.to_axis(ordinary.score)) if score.unit else ordinary
    shape = _flat(on_axis) if len(on_axis) == 1 and needs_defaults else method.shape(on_axis, score.sign)
    curve, cautions = shape.curve, shape.cautions
    if score.unit and not shape.coefficients and score.sign * curve.knots[-(score.sign > 0)] > _SATURATED:
        curve = replace(curve, extends=False)
    if needs_defaults and ordinary.defaults < _FEW_DEFAULTS:
        cautions += (phrase("fit.few_defaults", defaults=ordinary.defaults),)
    rate, lowest = table.rate, -math.inf
    if method.upper_bounds or not rate:
        # The observed rate would undercut the bounds, so their mean stands in as the portfolio PD.
        rate = on_axis.mean(expit(np.interp(on_axis.score, curve.knots, curve.log_odds)))
        lowest = logit(rate)
    return Calibration(
        shape.method,
        score,
        curve,
        shape.band,
        sample=Group(table.rows, table.defaults, logit(rate), rate_error(table, rate)),
        special={name: _shrunk(rows, rate, lowest) for name, rows in special.items()},
        coefficients=shape.coefficients,
        why=shape.why,
        findings=cautions,
        observed=_observed(ordinary),
    )


def rate_error(table: ScoreTable, rate: float) -> float:
    """The standard error of the log-odds of a default rate on a table's rows."""
    return 1 / math.sqrt(table.total * table.efficiency() * rate * (1 - rate))


def _flat(table: ScoreTable) -> Shape:
    band = Band("wald", table.score, np.array([rate_error(table, table.rate) ** 2]), np.empty(0))
    curve = Curve(table.score, np.array([logit(table.rate)]))
    return Shape("platt", curve, band, phrase("fit.constant"), cautions=(phrase("fit.constant"),))


def _shrunk(rows: ScoreTable, portfolio: float, lowest: float) -> Group:
    """A group's own default rate, after adding rows at the portfolio rate that hold half an event.

    Loans without a score are seldom the safer ones, and a small group often has few defaults by luck. So
    it gets less than the portfolio's rate only where so few defaults would be unlikely at that rate.
    """
    prior = _PRIOR_EVENTS / min(portfolio, 1 - portfolio)
    own_bad, own_good = np.array([rows.total_bad, rows.total_good]) * rows.efficiency()
    bad, good = own_bad + prior * portfolio, own_good + prior * (1 - portfolio)
    if not (own_good and betainc(own_good, own_bad + 1, 1 - portfolio) < _SAFER_LEVEL):
        lowest = max(lowest, logit(portfolio))
    return Group(rows.rows, rows.defaults, max(math.log(bad / good), lowest), math.sqrt(1 / bad + 1 / good))


def _observed(table: ScoreTable) -> dict[str, list[float]]:
    """A few bands of outcomes, each at its middle score, so that a calibration can be plotted alone."""
    table = table.coarse()
    starts = table.band_starts(min(_OBSERVED_BANDS, max(4, table.defaults // 10)))
    bands = table.pooled(starts, table.medians(starts))
    rate = bands.bad / bands.weight
    return {"score": bands.score.tolist(), "rows": bands.counts.tolist(), "rate": rate.tolist()}
