"""The level that a card's PDs aim at, and the rows that carry it. This is the one stage that sees other cards."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtr

from scorecal.config.policy import Policy
from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration, Group, Step
from scorecal.core.errors import UnsuitableError
from scorecal.core.labels import label_key
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase, phrase
from scorecal.data.cohorts import WINDOW_DEFAULTS, WINDOW_MONTHS, window_of
from scorecal.fitting.fit import rate_error
from scorecal.results.checks import Criterion
from scorecal.results.level import LevelBasis
from scorecal.results.reference import Reference
from scorecal.review.card import Card
from scorecal.review.level.long_run import History, Member, at_own_average, carried, history_of, own_years
from scorecal.review.lights import criterion
from scorecal.review.measures import at_rate, mean_pd, step_to


@dataclass(frozen=True, eq=False)
class Level:
    """The mean PD that is wanted.

    Attributes:
        basis: That of the target. "curve" leaves a curve at its own level.
        rate: The target, which is that of all the cards that share it.
        mean: The mean PD of `sample`, which is the card's rows in the `window`, chosen for the reason `why`.
        error: The level's standard error in log-odds, or None for one that was declared.
        lacks_years: Whether a long-run average has years without scores.
    """

    basis: LevelBasis
    rate: float
    mean: float
    window: Mask
    sample: ScoreTable
    why: Phrase
    history: History
    error: float | None
    shared_with: list[str] = field(default_factory=list)
    lacks_years: bool = False
    notes: list[Phrase] = field(default_factory=list)

    @property
    def variance(self) -> float:
        """The variance that a later test of the level allows for.

        A level that no one period is meant to match has none.
        """
        return (self.error or 0.0) ** 2 if self.basis in ("observed", "current") else 0.0

    def reached(self, curve: Calibration) -> Calibration:
        """The curve at this level, with the level's error in place of its own in every interval."""
        if self.basis == "curve":
            return curve
        curve = curve.stepped(step_to(self.mean, [(curve, self.sample)]))
        if self.error is None or curve.band is None or curve.sample is None:
            return curve
        added, band = self.error**2 - curve.sample.error**2, curve.band

        def widened(group: Group) -> Group:
            return replace(group, error=math.sqrt(max(group.error**2 + added, 0)))

        return replace(
            curve,
            band=replace(band, variance=band.variance + added, covariance=band.covariance + added),
            sample=widened(curve.sample),
            special={name: widened(group) for name, group in curve.special.items()},
        )


def set_level(card: Member, family: Sequence[Member], *, must_exist: bool) -> Level:
    """The level of one card.

    `family` are the cards that split the portfolio with this one, and itself.

    Where the rows give no level, an approved card is left at its own, and a first calibration stops.
    """
    basis, counted = card.basis, card.samples.counted
    history = history_of(card, family if basis in ("long_run", "declared") else [card])
    if basis == "curve":
        table = card.cohorts.table
        return Level(
            basis, table.rate, np.nan, card.cohorts.mature, table, phrase("window.bounds"), history, None
        )
    if basis in ("long_run", "declared"):
        level = _shared(card, family, history)
    else:
        rate, error = counted.rate, sampling_error(counted)
        if basis == "current" and card.current:
            rate, error = card.current.mean_pd, card.current.error / (1 - card.current.mean_pd)
        level = Level(basis, rate, rate, card.samples.window, counted, _why(card), history, error)
    if 0 < level.rate < 1:
        return level
    if must_exist:
        raise UnsuitableError(
            f"The default rate that would be the target is {level.rate:.0%}. "
            "Widen window_months, or give a rate under [target].",
            reason="no_defaults",
        )
    return replace(level, basis="curve")


def sampling_error(table: ScoreTable) -> float | None:
    """The standard error of the log-odds of a table's default rate."""
    return rate_error(table, table.rate) if 0 < table.rate < 1 else None


def _why(card: Member) -> Phrase:
    cohorts, window = card.cohorts, card.samples.window
    if not len(cohorts.months):
        return phrase("window.undated")
    if months := card.target.window_months:
        return phrase("window.declared", months=months)
    if cohorts.cells.distinct_defaults(window) < WINDOW_DEFAULTS:
        return phrase("window.too_few", defaults=WINDOW_DEFAULTS)
    if (length := cohorts.length(window)) < WINDOW_MONTHS:
        return phrase("window.short", months=length)
    is_widened = (window & (cohorts.month <= cohorts.last - WINDOW_MONTHS) & cohorts.cells.strata.dated).any()
    return phrase(
        "window.widened" if is_widened else "window.year", months=WINDOW_MONTHS, defaults=WINDOW_DEFAULTS
    )


def _shared(card: Member, family: Sequence[Member], history: History) -> Level:
    """A declared or long-run target. Cards that share it start from their own levels, and take one common shift."""
    others = sorted(member.name for member in family if member is not card)
    own = family.index(card)
    if card.basis == "long_run":
        tables, mean, gap = carried(family, history)
        curves = at_own_average(family, history) if others else [card.curve]
        rate, window, why = history.years.mean, card.cohorts.mature, phrase("window.long_run")
        notes = own_years(card, history)
    else:
        assert card.target.rate is not None
        window = window_of([member.cohorts for member in family], card.target.window_months)
        tables = [member.cohorts.rows_of(window) for member in family]
        curves = [at_rate(member.curve, member.samples.counted) for member in family]
        rate, mean, gap, notes = card.target.rate, card.target.rate, 0.0, []
        why = phrase("window.latest_mix" if len(card.cohorts.months) else "window.undated")
    table, lacks_years = tables[own] or card.cohorts.table, abs(gap) > 1e-12
    if not len(tables[own]):
        notes.append(phrase("run.no_recent_rows"))
    if (others or lacks_years) and 0 < mean < 1:
        shift = step_to(mean, list(zip(curves, tables, strict=True))).shift + gap
        mean = mean_pd(table, curves[own].stepped(Step("target", shift, mean)))
    error = sampling_error(table) if card.basis == "long_run" else None
    return Level(card.basis, rate, mean, window, table, why, history, error, others, lacks_years, notes)


def gap_to_target(level: Level, approved: Calibration, reference: Reference, policy: Policy) -> Criterion:
    """What a shift to a current or long-run level would multiply the mean PD by."""
    if level.basis not in ("current", "long_run"):
        return Criterion()
    ratio = level.mean / mean_pd(level.sample, approved)
    error, material = (level.error or 0.0) * (1 - level.mean), abs(ratio - 1) > policy.material_gap
    if level.basis == "long_run":
        size = policy.material_long_run_move
        # Without the earlier years' scores, a change of mix would pass for a change of level.
        has_moved = (
            not (level.lacks_years and reference.basis) or abs(level.rate / reference.target - 1) > size
        )
        then, now = (
            sum(sums[1] for sums in months.values()) for months in (reference.history, level.history.months)
        )
        # The earlier average is part of the later one. A supplied history is taken as exact.
        error = math.sqrt(abs(1 / then - 1 / now)) if then and now and not level.history.supplied else 0.0
        material = has_moved and abs(ratio - 1) > size
    return criterion(ratio, 2 * ndtr(-abs(math.log(ratio)) / error) if error else 0.0, material, policy)


def new_target(level: Level, approved: Calibration, reference: Reference, policy: Policy) -> Phrase | None:
    """The reason to shift, if the target is not the one that was approved."""
    rates = {"old": reference.target, "new": level.rate}
    if level.basis == "curve":
        return None
    if not reference.basis:  # An adopted or decided level had no target, so only a material gap moves it.
        old = mean_pd(level.sample, approved)
        is_off = level.basis == "declared" and abs(level.mean / old - 1) > policy.material_gap
        return phrase("decision.off_target", old=old, new=level.mean) if is_off else None
    if level.basis != reference.basis:
        return phrase("decision.new_basis", basis=phrase(f"basis.{level.basis}"), **rates)
    if level.basis in ("declared", "long_run") and level.shared_with != reference.shared_with:
        return phrase("decision.new_fellows", new=level.rate)
    if level.basis == "declared" and level.rate != reference.target:
        return phrase("decision.new_rate", **rates)
    return None


def families(cards: Sequence[Card]) -> dict[str, list[Card]]:
    """For each card, the cards with which it shares a declared or long-run target, itself among them."""
    sharing = list(filter(_may_share, cards))
    found = {card.name: [card] for card in cards}
    partitions: list[list[Card]] = []
    for card in sharing:
        home = next((part for part in partitions if all(_disjoint(card, other) for other in part)), None)
        if home is None:
            partitions.append([card])
        else:
            home.append(card)
    for part in partitions:
        # A second card for one segment is levelled beside the other segments' cards, not as a portfolio.
        whole = list(part)
        for card in sharing:
            if all(_disjoint(card, other) for other in whole):
                whole.append(card)
        found |= {card.name: whole for card in part}
    return found


def _may_share(card: Card) -> bool:
    """A card's observed or current level is its own, and so is a target under the card itself."""
    is_chosen = card.config.target_of(card.name).basis in ("declared", "long_run")
    splits = bool(card.settings.where) or _is_in_use(card)
    return is_chosen and splits and not card.settings.target and not card.keeps_its_level


def _is_in_use(card: Card) -> bool:
    return card.name in card.config.portfolio.use


def _disjoint(one: Card, other: Card) -> bool:
    if one is not other and _is_in_use(one) and _is_in_use(other):
        return True
    ours, theirs = (
        {label_key(column): set(map(label_key, labels)) for column, labels in card.settings.where.items()}
        for card in (one, other)
    )
    return any(ours[column].isdisjoint(theirs[column]) for column in ours.keys() & theirs.keys())
