"""The reference of an adopted calibration, before any run has seen the cohorts behind it."""

from math import nan

from scorecal.core.calibration import Calibration
from scorecal.results.reference import Mix, Reference

# What stands for the infinite information of an exact calibration in strict JSON.
_EXACT = 1e12


def unobserved(calibration: Calibration, seen_until: str | None) -> Reference:
    """It has seen the month `seen_until` and all before it. With no fit behind it, it has no error."""
    sample, line = calibration.sample if calibration.band else None, calibration.coefficients
    information = sample.defaults * (1 - sample.defaults / sample.rows) if sample and sample.rows else 0
    return Reference(
        seen={seen_until: [0.0] * 4} if seen_until else {},
        fingerprint="",
        basis="",
        target=0.0,
        shared_with=[],
        history={},
        level_variance=1 / information if information else 0.0,
        centre=sample.log_odds + calibration.best_estimate().shift if sample else 0.0,
        slope_variance=(line.slope_se / line.slope) ** 2 if information and line and line.slope else 0.0,
        information=information or _EXACT,
        auc=nan,
        auc_se=nan,
        implied_gini=nan,
        mix=Mix([], [], [], 0.0),
        grade_shares={},
        shape_until=seen_until,
    )


def is_unobserved(reference: Reference) -> bool:
    return not reference.fingerprint
