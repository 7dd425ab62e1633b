"""The proposal at other levels: other windows and bases, the limits of its own level, and a bad year."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, ndtri

from scorecal.config.model import Target
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.results.level import LevelResult, Scenario
from scorecal.review.figures.impact import book_of
from scorecal.review.level.target import Level, set_level
from scorecal.review.limits import configured_limits
from scorecal.review.measures import pds_on
from scorecal.review.pipeline import Levelled, finished
from scorecal.statistics.cycle import conditional_pds

_WINDOWS = (12, 24, 36)
# The economy of the worst year in twenty.
_BAD_YEAR = float(ndtri(1 / 20))


def what_if(levelled: Levelled, final: Calibration, shown: LevelResult) -> list[Scenario]:
    """The proposal, and then its curve at each level, with the margins and floor set again as a run would."""
    card, config, best = levelled.card, levelled.card.config, final.best_estimate()
    if levelled.level.basis == "curve":
        return []
    rows = book_of(card.cohorts, levelled.samples.window)[1]
    book, loss_rate = card.cohorts.rows_of(rows), config.impact.loss_rate
    losses = card.cohorts.cells.exposure(rows) * loss_rate if loss_rate else None
    # A cut-off that is a score approves the same rows at any level, so one that is a PD comes first.
    limit = min(configured_limits(card.name, config), key=lambda one: one.by_score, default=None)

    def scenario(name: str, mean: float, pds: Calibration) -> Scenario:
        loss = None if losses is None else float(losses @ pds_on(book, pds))
        return Scenario(name, mean, loss, limit.approval_rate(book, pds) if limit else None)

    best_pds = pds_on(levelled.level.sample, best)
    found, window = (
        [scenario("proposed", levelled.level.sample.detailed.mean(best_pds), final)],
        levelled.level.sample,
    )
    bad_year = window.detailed.mean(conditional_pds(best_pds, _BAD_YEAR, config.policy.asset_correlation))
    means = _limits(levelled.level, shown) | {"bad_year": bad_year}
    moved = {name: replace(levelled.level, mean=mean) for name, mean in means.items()}
    for name, level in (dict(_other_levels(levelled)) | moved).items():
        with suppress(ScorecalError):  # Margins may take a high level to 100%.
            if 0 < level.mean < 1:
                found.append(
                    scenario(name, level.mean, finished(replace(levelled, level=level), "shift", best).final)
                )
    return found


def _other_levels(levelled: Levelled) -> Iterator[tuple[str, Level]]:
    """A window that the data do not fill is left out, and so is a long run of under two years."""
    member, cohorts = levelled.member, levelled.card.cohorts
    length, others = cohorts.length(cohorts.mature), {}
    for months in (months for months in _WINDOWS if months <= length):
        window = cohorts.window(months)
        samples = replace(member.samples, window=window, counted=cohorts.rows_of(window))
        others[f"window_{months}"] = replace(
            member, target=Target(window_months=months), basis="observed", samples=samples
        )
    if member.current:
        others["current"] = replace(member, basis="current")
    if length >= _WINDOWS[1] and member.basis != "long_run":
        others["long_run"] = replace(member, basis="long_run")
    for name, other in others.items():
        yield name, set_level(other, [other], must_exist=False)
    if member.basis == "long_run":
        yield "long_run", levelled.level


def _limits(level: Level, shown: LevelResult) -> dict[str, float]:
    """The 95% limits of the level, as on the Level sheet. A declared level has none."""
    if level.basis in ("observed", "current"):
        interval = shown.current if level.basis == "current" and shown.current else shown.observed
        return {"lower": interval.lower, "upper": interval.upper}
    if level.basis != "long_run" or not level.error:
        return {}
    years = level.history.years
    margin = max(float(ndtri(0.975)) * level.error, np.log1p(years.margin(0.975)))
    return {
        "lower": float(expit(logit(level.mean) - margin)),
        "upper": float(expit(logit(level.mean) + margin)),
    }
