"""The descriptive tables of a run: where the rows went, the curve, the mapping and the gains.

What is listed by score is at the overall level of a card that has segment levels.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.special import expit

from scorecal.config.model import Config
from scorecal.core.arrays import Floats, Mask
from scorecal.core.calibration import Calibration
from scorecal.core.intervals import log_odds_errors
from scorecal.core.logistic import solve_shift
from scorecal.core.score import MISSING
from scorecal.core.table import ScoreTable
from scorecal.data.cells import Cells
from scorecal.data.cohorts import calendar_period
from scorecal.data.portfolio import Portfolio
from scorecal.data.segments import segment_strata
from scorecal.data.strata import RowStatus
from scorecal.results.card import CurvePoint, CurveTable, MappedScore, Reconciled, SpecialGroup
from scorecal.results.extract import FileHash, JoinedFacts, PanelFacts
from scorecal.results.rates import GainsBand, ObservedBand
from scorecal.results.run import DataFacts
from scorecal.review.card import Card
from scorecal.review.checks.card_review import CardReview
from scorecal.review.measures import by_row, months_of, pds_on
from scorecal.statistics.backtest import groups_of, rates
from scorecal.statistics.gains import GAINS_BANDS, gains_of

_CURVE_POINTS = 41
_MAPPING_ROWS = 50
_PROBABILITIES = (
    [a * 10.0**b for b in range(-5, -1) for a in (1, 2, 3, 5, 7)] + [n / 20 for n in range(2, 20)] + [0.99]
)


def _totals(cells: Cells, chosen: Mask | bool = True) -> Reconciled:
    """Rows, and the defaults that the data mark, whenever they came."""
    rows = cells.by_stratum() * chosen
    return Reconciled("data", round(rows.sum()), round(rows[cells.strata.bad | cells.strata.late].sum()))


def data(portfolio: Portfolio) -> DataFacts:
    everything, strata = portfolio.everything, portfolio.everything.strata
    covered, totals = everything.table(~strata.filtered), _totals(everything)
    panel, unmatched = portfolio.panel, _totals(everything, strata.unmatched)
    return DataFacts(
        name=portfolio.name,
        files=[FileHash(**file) for file in portfolio.fingerprints],
        rows=totals.rows,
        defaults=totals.defaults,
        months=months_of(everything, ~strata.has(RowStatus.AFTER_AS_OF, RowStatus.FILTERED)),
        live_rows=round(everything.by_stratum()[strata.open].sum()),
        uncovered_rows=covered.take(covered.score == 0).rows,
        yearly=calendar_period(strata.month[strata.dated & strata.scored]) == 12,
        joins=[
            JoinedFacts(
                one.name,
                [FileHash(**file) for file in one.fingerprints],
                one.rows,
                one.unmatched_rows,
                one.defaults,
                one.unmatched_defaults,
            )
            for one in portfolio.joins
        ],
        unmatched_rows=unmatched.rows,
        unmatched_defaults=unmatched.defaults,
        skipped_notes=portfolio.skipped_notes,
        segments=[name for column in segment_strata(portfolio.segments, strata).values() for name in column],
        obligors_repeat=any(cells.obligor is not None for cells in portfolio.cards.values()),
        panel=PanelFacts(panel.accounts, panel.gaps, panel.accounts_with_gaps, panel.blanks, panel.cures)
        if panel
        else None,
    )


def reconciliation(portfolio: Portfolio, card: Card) -> list[Reconciled]:
    """Lines that add up from the data to the card's sample."""
    strata, rows = card.cohorts.cells.strata, card.cohorts.cells.by_stratum()
    marked = rows * (strata.bad | strata.late)
    everything, own = _totals(portfolio.everything), _totals(card.cohorts.cells)

    def less(line: str, chosen: Mask, reason: str | None = None) -> Reconciled:
        return Reconciled(line, -round(rows[chosen].sum()), -round(marked[chosen].sum()), reason)

    lines, others = [], "not_in_use" if card.name in card.config.portfolio.use else "other_cards"
    if unscored := portfolio.unscored.get(card.name):
        lines.append(Reconciled("unscored", -unscored.rows, -unscored.defaults))
        own = Reconciled("data", own.rows + unscored.rows, own.defaults + unscored.defaults)
    kept = _totals(portfolio.everything, ~strata.filtered)
    lines[:0] = [
        Reconciled("filtered", kept.rows - everything.rows, kept.defaults - everything.defaults),
        Reconciled(others, own.rows - kept.rows, own.defaults - kept.defaults),
    ]
    listed_with_others = {RowStatus.EXCLUDED_IMMATURE, RowStatus.DECLARED_UNKNOWN, RowStatus.FILTERED}
    for status in sorted(set(RowStatus) - listed_with_others - {RowStatus.USED}, reverse=True):
        if status == RowStatus.EXCLUDED:
            for number, period in enumerate(portfolio.settings.exclude, 1):
                lines.append(less("excluded", strata.excluded & (strata.exclusion == number), period.reason))
        elif status == RowStatus.NO_OUTCOME:
            lines.append(less("no_outcome", strata.has(status, RowStatus.DECLARED_UNKNOWN)))
        else:
            lines.append(less(status.name.lower(), strata.status == status))
    lines.append(Reconciled("late_default", 0, -round(rows[strata.used & strata.late].sum())))
    left_out = [line for line in lines if line.rows or line.defaults or line.reason]
    return [everything, *left_out, Reconciled("sample", card.cohorts.table.rows, card.cohorts.table.defaults)]


def curve(card: Card, final: Calibration, before: Calibration | None, to_level: bool) -> CurveTable:
    """The curve over the bulk of the scores, and the observed rates of all used rows in bands.

    Those rows may have another level than the curve's. With `to_level` their rates are also moved to it.
    """
    score, best, final = final.score, final.best_estimate().overall(), final.overall()
    ordinary, _ = score.split(card.cohorts.table)
    scores = np.arange(1.0, len(score.grades) + 1) if score.grades else _spread(ordinary, best)
    log_odds = best.rule().log_odds_at(scores)
    margin = (
        best.band.critical(0.95) * log_odds_errors(best, scores)
        if best.band
        else np.full(len(scores), np.nan)
    )
    pds = expit([log_odds, log_odds - margin, log_odds + margin]).tolist()
    pds += [final.rule().pds(scores), before.rule().pds(scores) if before else np.full(len(scores), np.nan)]
    points = [CurvePoint(at, score.label(at), *row) for at, *row in zip(scores.tolist(), *pds, strict=True)]
    starts = ordinary.band_starts(40 if score.grades else min(15, max(4, ordinary.defaults // 15)))
    bands = groups_of(ScoreTable(best.rule().pds(ordinary.score), ordinary.sums, ordinary.obligors), starts)
    # Each band is drawn at its median score, which neither outliers nor the logit distort.
    middles = zip(ordinary.medians(starts).tolist(), by_row(rates(bands)), strict=True)
    observed = [ObservedBand(**row, score=at, label=score.label(at)) for at, row in middles]
    ratio = 1.0
    if to_level and 0 < ordinary.rate < 1:
        ratio = math.exp(
            -solve_shift(best.rule().log_odds_at(ordinary.score), ordinary.weight, ordinary.rate)
        )
    return CurveTable(points, observed, [_with_odds_times(band, ratio) for band in observed], ratio)


def _with_odds_times(band: ObservedBand, ratio: float) -> ObservedBand:
    rate, lower, upper = (
        p * ratio / (1 - p + p * ratio) for p in (band.default_rate, band.lower, band.upper)
    )
    return replace(band, default_rate=rate, lower=lower, upper=upper)


def _bulk(ordinary: ScoreTable, tail: float) -> Floats:
    at = np.searchsorted(np.cumsum(ordinary.weight), np.array([tail, 1 - tail]) * ordinary.total)
    low, lower, upper, high = ordinary.score[[at[0], len(ordinary) // 20, -1 - len(ordinary) // 20, at[1]]]
    # A heavy tail would squeeze everything else into a corner.
    return np.array([max(low, lower - (upper - lower) / 2), min(high, upper + (upper - lower) / 2)])


def _spread(ordinary: ScoreTable, calibration: Calibration) -> Floats:
    score = calibration.score
    ends = np.clip(score.to_axis(_bulk(ordinary, 0.002)), *calibration.curve.knots[[0, -1]])
    return np.unique(score.from_axis(np.linspace(ends[0], ends[1], _CURVE_POINTS)))


def specials(card: Card, final: Calibration) -> list[SpecialGroup]:
    """Each special group and the missing scores, whether or not the data have any."""
    final = final.overall()
    score, best = final.score, final.best_estimate()
    _, seen = score.split(card.cohorts.table)
    rows = []
    for name in dict.fromkeys([*(score.special or {}), MISSING]):
        code = np.array([next((code for code, group in score.codes.items() if group == name), np.nan)])
        table = seen.get(name)
        count, defaults, rate = (table.rows, table.defaults, table.rate) if table else (0, 0, None)
        pd, last = (float(calibration.rule().pds(code)[0]) for calibration in (best, final))
        codes = list((score.special or {}).get(name, ()))
        rows.append(SpecialGroup(name, codes, count, defaults, rate, name in final.special, pd, last))
    return rows


def mapping(card: Card, final: Calibration, earlier: Calibration | None, config: Config) -> list[MappedScore]:
    """Score to PD, grade and aligned points at round scores. `export` writes the complete table."""
    score, final = final.score, final.overall()
    ordinary, _ = score.split(card.cohorts.table)
    if score.grades:
        scores = np.arange(1.0, len(score.grades) + 1)
    elif score.unit:
        scores = _round_probabilities(ordinary, score.unit)
    else:
        scores = ordinary.score if len(ordinary) <= _MAPPING_ROWS else _round_scores(ordinary)
    scores = np.concatenate([scores, list(score.codes), [np.nan]])
    pds = final.rule().pds(scores)
    before = earlier.rule().pds(scores) if earlier else np.full(len(scores), np.nan)
    grades = config.scale.master.grade(np.nan_to_num(before))
    columns = (
        [None if np.isnan(value) else score.label(value) for value in scores],
        [MISSING if np.isnan(value) else score.codes.get(value) for value in scores.tolist()],
        final.best_estimate().rule().pds(scores),
        pds,
        config.scale.master.grade(pds),
        config.scale.points.scale().points(pds),
        before,
        [None if np.isnan(pd) else grade for pd, grade in zip(before, grades, strict=True)],
    )
    return list(map(MappedScore, *columns))


def _round_scores(ordinary: ScoreTable) -> Floats:
    low, high = _bulk(ordinary, 0.0005)
    rough = (high - low) / _MAPPING_ROWS or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    if (ordinary.score == np.floor(ordinary.score)).all():
        step = max(step, 1.0)
    return np.array(
        [float(f"{n * step:.12g}") for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
    )


def _round_probabilities(ordinary: ScoreTable, unit: float) -> Floats:
    grid = np.array([float(f"{value * unit:.6g}") for value in _PROBABILITIES])
    grid = grid[(grid >= ordinary.score[0]) & (grid <= ordinary.score[-1])]
    ends = ordinary.score[[0, -1]]
    return np.union1d(
        grid if len(grid) >= 15 else _round_scores(ordinary).clip(0, unit), ends[(ends == 0) | (ends == unit)]
    )


def gains(review: CardReview) -> list[GainsBand]:
    """Ten bands of the best estimate under test, on the rows under test, riskiest first."""
    best, sample = review.tested.best_estimate(), review.test_sample
    table = sample.cells.table(sample.strata)
    pds, score = pds_on(table, best), table.detailed.score
    keyed = table.detailed.rekeyed(pds)
    starts = keyed.band_starts(GAINS_BANDS)
    band = np.where(best.score.is_ordinary(score), np.searchsorted(keyed.score[starts], pds, side="right"), 0)
    found = []
    for number, row in zip(
        range(len(starts), 0, -1), by_row(gains_of(groups_of(keyed, starts))), strict=True
    ):
        scores = score[band == number][:: best.score.sign]
        riskiest, safest = map(best.score.label, scores[[-1, 0]].tolist()) if len(scores) else (None, None)
        found.append(GainsBand(riskiest, safest, **row))
    return found
