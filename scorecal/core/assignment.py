"""The last step of a rule that gives every account the PD of its grade."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from scorecal.core.arrays import Floats
from scorecal.core.scales import MasterScale


@dataclass(frozen=True, eq=False)
class Assignment:
    """The fitted PD, after margins and floor, picks a grade of `scale`, and gives way to that grade's `log_odds`.

    Those are floored too. Each grade's PD lies within its bounds, and the floor is no higher than the fitted PD
    that picked the grade. So an assigned PD has the same grade as the fitted one.
    """

    scale: MasterScale
    log_odds: Floats

    def applied(self, fitted: Floats) -> Floats:
        """The assigned log-odds for some fitted ones. NaN sorts after every grade, and stays NaN."""
        return np.append(self.log_odds, np.nan)[self.scale.positions(1 / (1 + np.exp(-fitted)))]

    def highest_fitted(self, log_odds: Floats, fitted: Floats) -> Floats:
        """The highest log-odds of a curve that are assigned no more than those given.

        `fitted` has the curve's lowest and highest log-odds. The result is NaN outside what those are assigned.
        """
        lowest, highest = self.applied(fitted)
        # An assigned PD has been rounded on its way back to log-odds.
        grades = np.searchsorted(self.log_odds, log_odds + 1e-12, side="right") - 1
        bounds = np.clip(logit(self.scale.upper)[grades], *fitted)
        return np.where((log_odds >= lowest - 1e-12) & (log_odds <= highest + 1e-12), bounds, np.nan)
