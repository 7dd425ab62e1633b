"""Calibrate credit-risk scorecards to one probability-of-default scale."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line can answer --help without pandas and scipy.
_MODULES = {
    "errors": ["ScorecalError", "ScorecalWarning", "UnsuitableError"],
    "alignment": ["Alignment", "align"],
    "data.master_scale": ["master_scale"],
    "level.long_run": ["long_run_average"],
    "runs.approvals": ["approve"],
    "runs.demo": ["demo"],
    "runs.deploy": ["apply", "export", "in_force"],
    "runs.history": ["history"],
    "runs.run": ["Run", "run"],
    "runs.starter": ["init"],
    "runs.verify": ["verify"],
    "calibration": ["Calibration"],
    "storage": ["load"],
    "scale": ["MasterScale", "PointsScale"],
    "fitting.fit": ["fit"],
    "fitting.few_defaults": ["most_prudent", "quasi_moment_matching"],
    "report.plots": ["plot_alignment", "plot_calibration", "plot_reliability"],
    "validation.evaluation": ["Evaluation", "evaluate", "spiegelhalter_test"],
    "validation.backtest": ["backtest", "reliability"],
    "validation.goodness": ["hosmer_lemeshow", "normal_test"],
    "validation.likelihood_ratio": ["recalibration_test"],
    "validation.stability": ["concentration", "migration", "psi", "score_psi"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "sklearn":  # Left out of __all__, since it needs an extra.
        return import_module("scorecal.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'scorecal' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"scorecal.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
