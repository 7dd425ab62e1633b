"""Where the default rate jumps between two neighbouring scores, as at a policy rule or a rating step.

It is a forward search for change points in a penalised logistic spline. Isotonic regression names the places.
"""

import numpy as np
from scipy.special import expit

from scorecal.core.arrays import Floats
from scorecal.core.table import ScoreTable
from scorecal.fitting.smooth.binning import Binning, binning_of
from scorecal.fitting.smooth.candidates import JUMP_SPREAD
from scorecal.fitting.smooth.posterior import posterior_mode
from scorecal.statistics.scoring import isotonic_steps

# Jumps are added, the clearest first, while each makes the data this many times as likely.
_EACH_JUMP = 50.0
# They are kept if together they make the data this many times as likely. Under 1 straight sample in 200 does so.
CLEAR_JUMPS = 5000.0
# The spline that a jump must beat is this rough, so that a mere bend does not pass for one.
_RIVAL_ROUGHNESS = 1.0
_RIVAL_WAVES = 16


def find_jumps(table: ScoreTable, sign: int, binning: Binning, worth: Floats) -> tuple[list[int], float]:
    places = isotonic_steps(table, sign)[1][1:]
    if not len(places) or len(table) < 3:
        return [], 0.0
    fine = binning_of(table, sign, places)
    worth = np.interp(fine.normal, binning.normal, worth)
    bad, good = fine.bands.bad * worth, fine.bands.good * worth
    k = np.arange(1, _RIVAL_WAVES + 1)[:, None]
    along = (np.clip(fine.normal, -3, 3.5) + 3) / 6.5
    waves = _RIVAL_ROUGHNESS * 6.5 / np.pi * np.sin(np.pi * k * along) / k**2
    design = np.vstack([np.full(len(bad), 30.0), fine.normal, np.clip(fine.axis, -6, 6), waves])
    jumps = JUMP_SPREAD * (np.arange(len(bad)) >= fine.jumps[:, None])
    mode = np.zeros((1, len(design)))
    mode[0, 0] = np.log(bad.sum() / good.sum()) / 30
    mode, start, curvature = posterior_mode(design[None], bad, good, mode)
    chosen, reached = [], start
    while len(chosen) < len(places):
        pds = expit(mode[0] @ design)
        information = (bad + good) * pds * (1 - pds)
        cross = (jumps * information) @ design.T
        variance = 1 + jumps**2 @ information - (cross * np.linalg.solve(curvature[0], cross.T).T).sum(axis=1)
        z = jumps @ (bad - (bad + good) * pds) / np.sqrt(variance)
        z[chosen] = -np.inf
        best = z.argmax()
        design, mode = np.vstack([design, jumps[best]]), np.append(mode, [[0]], axis=1)
        mode, density, curvature = posterior_mode(design[None], bad, good, mode)
        if z[best] < 0 or density[0] - reached[0] < np.log(_EACH_JUMP):
            break
        chosen.append(best)
        reached = density
    gain = float(reached[0] - start[0])
    return places[chosen].tolist() if gain >= np.log(CLEAR_JUMPS) else [], gain
