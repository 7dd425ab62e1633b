"""What a proposal does to the live book: grades, approvals at each cut-off, expected loss and capital."""

import numpy as np

from scorecal.config.model import Config
from scorecal.config.use import ImpactSettings
from scorecal.core.arrays import Floats, Mask, dot
from scorecal.core.calibration import Calibration
from scorecal.core.scales import MasterScale
from scorecal.core.table import ScoreTable
from scorecal.data.cohorts import Cohorts
from scorecal.results.impact import Amount, Capital, CutOff, ExpectedLoss, Impact, Regrading, Score
from scorecal.review.limits import Limit, configured_limits
from scorecal.review.measures import given_scores, grade_weights, mean_pd, months_of, pds_on
from scorecal.review.pipeline import Levelled
from scorecal.statistics.capital import risk_weight

_ILLUSTRATIVE_APPROVALS = (0.7, 0.8, 0.9)
_USUAL_MATURITY = 2.5


def illustrative_limits(table: ScoreTable, calibration: Calibration, config: Config) -> list[Limit]:
    """The grade boundaries that come nearest to some usual approval rates."""
    scale = config.scale.master
    approved = np.cumsum(grade_weights(table, calibration, scale))[: max(len(scale) - 1, 1)]
    nearest = {int(np.abs(approved - wanted).argmin()) for wanted in _ILLUSTRATIVE_APPROVALS}
    return [Limit(scale.upper[at]) for at in sorted(nearest)]


def book_of(cohorts: Cohorts, window: Mask) -> tuple[str, Mask]:
    """The accounts that are still open or, if the data show none, those of the observation window."""
    present, options = cohorts.cells.sizes > 0, (("live", cohorts.cells.strata.open), ("carrier", window))
    return next((kind, rows & present) for kind, rows in options if (rows & present).any())


def impact(levelled: Levelled, old: Calibration | None, new: Calibration) -> Impact:
    """What the `new` calibration does to the live book.

    `old` is what is in force or, failing that, what the card promises. Both are graded on today's scale.
    """
    card, level, config = levelled.card, levelled.level, levelled.card.config
    kind, rows = book_of(card.cohorts, levelled.samples.window)
    table, settings = card.cohorts.rows_of(rows), config.impact
    before, after = pds_on(table, old) if old else None, pds_on(table, new)
    regrading = Regrading()
    if before is not None:
        against = "approved" if card.in_force else "as_came"
        regrading = _regrading(against, table.detailed, before, after, config.scale.master)
    losses = loss = capital = None
    if settings.loss_rate:
        exposure = card.cohorts.cells.exposure(rows)
        losses = exposure * after * settings.loss_rate
        amount = _amount(exposure * settings.loss_rate, before, after)
        loss = ExpectedLoss(**vars(amount), exposure=float(exposure.sum()), loss_rate=settings.loss_rate)
        capital = _capital(exposure, before, after, settings)
    limits = configured_limits(card.name, config)
    given = given_scores(card.cohorts.cells, new.score)
    return Impact(
        **vars(regrading),
        book=kind,
        months=months_of(card.cohorts.cells, rows),
        rows=table.rows,
        new_mean_pd=mean_pd(table, new),
        illustrative=not limits,
        cut_offs=[
            _cut_off(limit, table, level.sample, given, old, new, losses)
            for limit in limits or illustrative_limits(table, old or new, config)
        ],
        expected_loss=loss,
        capital=capital,
    )


def _accounts(rows: ScoreTable) -> Floats:
    """Under sampling weights the accounts are shares of the sample's size, so that the weights' unit drops out."""
    return rows.weight * (rows.rows / rows.total)


def _regrading(
    against: str, rows: ScoreTable, before: Floats, after: Floats, scale: MasterScale
) -> Regrading:
    was, now, size = scale.positions(before), scale.positions(after), len(scale)
    moves = np.bincount(was * size + now, _accounts(rows), size**2).astype(float).reshape(size, -1)
    shares = (float(rows.weight[moved].sum()) / rows.total for moved in (was != now, now < was, now > was))
    regraded, upgraded, downgraded = shares
    return Regrading(against, rows.mean(before), regraded, upgraded, downgraded, moves)


def _cut_off(
    limit: Limit,
    book: ScoreTable,
    window: ScoreTable,
    given: Floats,
    old: Calibration | None,
    new: Calibration,
    losses: Floats | None,
) -> CutOff:
    accounts, passes = _accounts(book.detailed), limit.approves_of(book, new)
    passed = limit.approves_of(book, old) if old else passes

    def before(chosen: Mask, unit: int = 1) -> float | None:
        return float(accounts[chosen].sum()) / unit if old else None

    def score(pds: Calibration) -> Score:
        """A limit that all of the card's scores pass, or none, is no cut-off."""
        ends = limit.approves(given[[0, -1]], None, pds.overall()) if len(given) else np.zeros(2)
        return limit.score(pds) if limit.by_score or ends[0] != ends[1] else None

    approved = limit.approves_of(window, new)
    labels = new.segments.levels if new.segments and not limit.by_score else ()
    return CutOff(
        pd=limit.pd(new),
        by_score=limit.by_score,
        old_score=score(old) if old else None,
        new_score=score(new),
        segment_scores={label: limit.score(new.for_segment(label)) for label in labels},
        old_approval=before(passed, book.rows),
        new_approval=float(accounts[passes].sum()) / book.rows,
        swapped_in=before(passes & ~passed),
        swapped_out=before(passed & ~passes),
        mean_pd=book.detailed.take(passes).mean(pds_on(book, new)[passes]),
        window_pd=window.detailed.take(approved).mean(pds_on(window, new)[approved]),
        default_rate=window.detailed.take(approved).rate,
        expected_loss=None if losses is None else float(losses[passes].sum()),
    )


def _amount(exposure: Floats, before: Floats | None, after: Floats) -> Amount:
    old, new = None if before is None else dot(exposure, before), dot(exposure, after)
    return Amount(old, new, new / old - 1 if old else None)


def _capital(
    exposure: Floats, before: Floats | None, after: Floats, settings: ImpactSettings
) -> Capital | None:
    if not (settings.asset_class and settings.loss_rate):
        return None
    terms = settings.loss_rate, settings.asset_class, settings.maturity or _USUAL_MATURITY, settings.sales
    amount = _amount(
        exposure, None if before is None else risk_weight(before, *terms), risk_weight(after, *terms)
    )
    total = float(exposure.sum())
    mean = amount.new / total if total else np.nan
    return Capital(**vars(amount), asset_class=settings.asset_class, risk_weight=mean)
