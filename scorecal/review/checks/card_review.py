"""What the checks are given: the PDs under test and the rows that test them. And what each check returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scorecal.config.model import Config
from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration
from scorecal.core.labels import label_key
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Phrase
from scorecal.data.cells import Cells
from scorecal.results.checks import Role
from scorecal.results.forecasts import SplitKind
from scorecal.results.lights import Light, Statistic
from scorecal.results.reference import Mix, Reference
from scorecal.review.card import Card
from scorecal.review.evidence import slope_variance
from scorecal.review.holdout import Split
from scorecal.review.lights import LightPolicy
from scorecal.review.measures import centre_of, is_padded, keyed_by_pd
from scorecal.review.pipeline import Levelled


@dataclass(frozen=True)
class CheckResult:
    """A check's light, its `grounds` for a decision to watch, and its line on the Back-tests sheet."""

    light: Light
    grounds: Sequence[Phrase] = ()
    statistic: Statistic | None = None


@dataclass(frozen=True)
class FitError:
    """The variances of the level and the slope behind some PDs. The level was measured at the log-odds `centre`."""

    level: float
    slope: float
    centre: float


@dataclass(frozen=True, eq=False)
class BacktestSample:
    """PDs under test: each calibration on its own strata of `cells`.

    `role` is "held_out", "new" (cohorts that the approved calibration never saw) or "fitted". `split` is the kind of
    held-out rows. `error` is that of the fit behind the PDs; None where the fit and the test are not independent.
    """

    role: Role
    cells: Cells
    parts: list[tuple[Mask, Calibration]]
    error: FitError | None = None
    split: SplitKind | None = None

    @property
    def strata(self) -> Mask:
        return np.logical_or.reduce([rows for rows, _ in self.parts]) & (self.cells.sizes > 0)

    def table(self, chosen: Mask | bool = True) -> ScoreTable:
        """The rows, or those of the chosen strata, keyed by PD."""
        return ScoreTable.merge(
            [keyed_by_pd(self.cells.table(rows & chosen), pds) for rows, pds in self.parts]
        )


@dataclass(frozen=True, eq=False)
class CardReview:
    """One card as the checks see it.

    The PDs that are `tested` are those in force, on the cohorts that they never saw, or else the proposal's, on
    held-out rows.

    Attributes:
        test_sample: The rows of the back-tests, whose table by PD is `test_table`.
        everything: The tested PDs on all mature rows.
        populations: The earlier and the current strata whose mix of scores is compared.
        mix: The mix that the current one is compared with.
        today: The rows of the current population, if there is one.
    """

    levelled: Levelled
    tested: Calibration
    reference: Reference | None
    test_sample: BacktestSample
    test_table: ScoreTable
    everything: BacktestSample
    light_policy: LightPolicy
    populations: tuple[Mask, Mask]
    mix: Mix
    today: ScoreTable | None

    @property
    def card(self) -> Card:
        return self.levelled.card

    @property
    def config(self) -> Config:
        return self.card.config

    def segment_tables(self) -> dict[str, dict[str, ScoreTable]]:
        """The rows under test of each segment, by column, keyed by PD."""
        sample, parts = self.test_sample, dict[str, dict[str, list[ScoreTable]]]()
        for rows, pds in sample.parts:
            for column, tables in self.card.by_segment(sample.cells, rows).items():
                for label, table in tables.items():
                    parts.setdefault(column, {}).setdefault(label, []).append(keyed_by_pd(table, pds))
        return {
            column: {label: ScoreTable.merge(own[label]) for label in sorted(own, key=label_key)}
            for column, own in parts.items()
        }

    @property
    def is_level_given(self) -> bool:
        """Random folds share their default rate, so a level that was set to it cannot fail on them."""
        return self.test_sample.split == "folds" and self.levelled.level.basis in ("observed", "current")


def review_of(levelled: Levelled, tested: Calibration, split: Split | None) -> CardReview:
    """Gather what the checks need. `split` is needed where nothing is in force."""
    card, policy = levelled.card, levelled.card.config.policy
    cohorts, reference = card.cohorts, card.in_force.reference.capped(policy) if card.in_force else None
    window = _tested_cohorts(levelled)
    test_sample = BacktestSample("fitted", cohorts.cells, [(window, tested)])
    if card.in_force and reference and (new := card.in_force.new & window).any():
        error = FitError(reference.level_variance, reference.slope_variance, reference.centre)
        test_sample = BacktestSample("new", cohorts.cells, [(new, tested)], error)
    elif split and not card.in_force:
        test_sample = _held_out(split) or test_sample
    basis = (reference and reference.basis) or levelled.level.basis
    light_policy = LightPolicy(
        policy,
        correlation=policy.asset_correlation if policy.correlated_lights in ("always", basis) else 0.0,
        fitted=test_sample.role == "fitted",
        prudent=basis in ("curve", "long_run") or is_padded(tested),
    )
    earlier, current = _populations(card, split)
    if reference and reference.mix.size:
        mix = reference.mix
    else:
        mix = Mix.of(cohorts.table if reference else cohorts.rows_of(earlier), card.model.score)
    everything = BacktestSample("fitted", cohorts.cells, [(cohorts.mature, tested)])
    today = cohorts.rows_of(current) or None
    return CardReview(
        levelled,
        tested,
        reference,
        test_sample,
        test_sample.table(),
        everything,
        light_policy,
        (earlier, current),
        mix,
        today,
    )


def _tested_cohorts(levelled: Levelled) -> Mask:
    """PDs are not meant for the cohorts before their observation window, unless their level is that of all years."""
    is_of_all_years = levelled.member.basis in ("long_run", "curve")
    return levelled.card.cohorts.mature if is_of_all_years else levelled.samples.window


def _held_out(split: Split) -> BacktestSample | None:
    if not isinstance(finals := split.refits, list) or not isinstance(split.trained, list):
        return None
    trained, best, error, month = split.trained[0], finals[0].best_estimate(), None, split.cells.strata.month
    if split.kind != "folds":
        shape = best.score.split(trained.samples.levelled.table(trained.samples.shape))[0]
        centre = centre_of(keyed_by_pd(trained.level.sample, best))
        error = FitError(trained.level.variance, slope_variance(keyed_by_pd(shape, best)), centre)
    tested = _tested_cohorts(trained)
    is_earlier = month < month[tested].min() if (trained.card.cohorts.mature & ~tested).any() else False
    tests = [rows if (rows := test & np.logical_not(is_earlier)).any() else test for test in split.tests]
    return BacktestSample("held_out", split.cells, list(zip(tests, finals, strict=True)), error, split.kind)


def _populations(card: Card, split: Split | None) -> tuple[Mask, Mask]:
    """Today's is the live rows, or else the new or held-out ones. Random folds differ in nothing."""
    cohorts, strata = card.cohorts, card.cohorts.cells.strata
    # A stray old row without an outcome is not today's population.
    current = strata.live & (cohorts.cells.sizes > 0) & (strata.month >= cohorts.last)
    if not current.any() and card.in_force:
        current = card.in_force.new
    elif not current.any() and split and split.kind != "folds":
        current = split.tests[0]
    return cohorts.mature & ~current, current


def common_strata(reviews: Sequence[CardReview]) -> list[Mask]:
    """Each card's strata under test, cut to the months and the sample that all have, so that the mix is the book's."""
    first = max(
        int(review.test_sample.cells.strata.month[review.test_sample.strata].min()) for review in reviews
    )
    by_sample = any(review.test_sample.split == "sample" for review in reviews)
    samples = [review.test_sample for review in reviews]
    common = [
        t.strata & (t.cells.strata.month >= first) & (t.cells.strata.test | (not by_sample)) for t in samples
    ]
    return common if any(rows.any() for rows in common) else [sample.strata for sample in samples]
