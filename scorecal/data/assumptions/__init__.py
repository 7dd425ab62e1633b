"""A run's checks on its own assumptions. Where the data contradict the config, it stops before any PD is made."""

from scorecal.data.assumptions.checks import Confirmation, check_assumptions

__all__ = ["Confirmation", "check_assumptions"]
