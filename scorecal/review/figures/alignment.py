"""The cards on one master scale: the crosswalk, and whether each grade has one default rate on every card."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from scorecal.alignment import boundary_scores, realised_pdo
from scorecal.config.model import Config
from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration
from scorecal.core.scales import MasterScale
from scorecal.data.portfolio import Portfolio
from scorecal.data.rounding import rounded
from scorecal.results.lights import worst
from scorecal.results.run import AlignedCard, CommonGrade, CommonScale
from scorecal.review.card import Card
from scorecal.review.checks.card_review import CardReview, common_strata
from scorecal.review.lights import LightPolicy, overall
from scorecal.review.measures import given_scores, information, keyed_by_pd, pds_at
from scorecal.statistics.agreement import Agreement, agreement, overlap


def _possible_cut_offs(
    card: Card, final: Calibration, scale: MasterScale
) -> tuple[list[float | str | None], list[bool]]:
    """Each grade's cut-off among the scores that the card gives, and whether it gives any score that good."""
    score = final.score
    given = given_scores(card.cohorts.cells, score)
    if not len(given):
        return [None] * len(scale), [False] * len(scale)
    safest, riskiest = given[[0, -1]][:: score.sign].tolist()
    best, worst = scale.positions(final.rule().pds(np.array([safest, riskiest]))).tolist()
    exact = boundary_scores(final, scale)
    # Whole scores come in steps, such as the fives of some bureau scores.
    is_whole = (given == np.floor(given)).all() and np.abs(given).max() < 2**53
    step = int(np.gcd.reduce((given - given[0]).astype(np.int64))) * score.sign if is_whole else 0

    def possible(cut_off: float | str | None) -> float | str | None:
        if cut_off is None or isinstance(cut_off, str) or not step:
            return cut_off
        return float(safest + step * math.floor((cut_off - safest) / step + 1e-9))

    scores = [possible(cut_off) if best <= at < worst else None for at, cut_off in enumerate(exact)]
    return scores, [best <= at for at in range(len(scale))]


def common_scale(
    portfolio: Portfolio, reviews: Sequence[CardReview], finals: Mapping[str, Calibration], config: Config
) -> CommonScale:
    """The crosswalk of the proposals, and the test of the PDs under test on the rows that all cards are tested on."""
    scale, points = config.scale.master, config.scale.points.scale()
    chosen = common_strata(reviews)
    found = _agreement(portfolio, reviews, chosen, scale)
    light_policy = LightPolicy(config.policy, fitted=any(review.light_policy.fitted for review in reviews))
    *p_values, overall_p = light_policy.adjusted(np.append(found.p_value, found.overall_p))
    across = light_policy.alarm(overall_p, found.overall_gap > config.policy.material_gap, "differ")
    lights = [
        light_policy.alarm(p_value, gap > config.policy.material_grade_gap, "differ")
        for p_value, gap in zip(p_values, found.gap, strict=True)
    ]
    by_card = {}
    for at, card in enumerate(review.card for review in reviews):
        final = finals[card.name]
        keyed = keyed_by_pd(card.cohorts.table, final)
        rows, weight, bad = (
            np.bincount(scale.positions(keyed.score), sums, len(scale))
            for sums in (keyed.counts, keyed.weight, keyed.bad)
        )
        scores, reached = _possible_cut_offs(card, final.overall(), scale)
        by_card[card.name] = AlignedCard(
            pdo=realised_pdo(final.best_estimate()),
            promised_pdo=card.settings.points.pdo if card.settings.points else None,
            cut_offs=boundary_scores(final.overall(), scale),
            scores=scores,
            reached=reached,
            rows=rows.round().astype(int),
            shares=weight / keyed.total,
            default_rates=bad / np.where(weight > 0, weight, np.nan),
            tested_rows=found.rows[at].round().astype(int),
            tested_rates=found.rates[at],
        )
    bounds = scale.names, scale.lower, scale.upper, points.points(np.array(scale.upper))
    grades = [CommonGrade(*row) for row in zip(*bounds, found.p_value, found.gap, lights, strict=True)]
    # Most grades are too thin to test, so the cards are judged on those that are not.
    tested = np.flatnonzero(~np.isnan(found.p_value))
    light = (
        overall([lights[at] for at in tested], found.rows.sum(axis=0)[tested].tolist())
        if len(tested)
        else worst(lights)
    )
    if across.alarming or light.status == "green":
        light = across if across.status == "grey" else worst([light, across])
    return CommonScale(grades, by_card, light, found.overall_gap)


def _agreement(
    portfolio: Portfolio, reviews: Sequence[CardReview], chosen: list[Mask], scale: MasterScale
) -> Agreement:
    # A card without such rows is tested on its own.
    keyed = [
        review.test_sample.table(rows) if rows.any() else review.test_table
        for review, rows in zip(reviews, chosen, strict=True)
    ]
    correlations = np.ones((len(scale), 1, 1))
    if shared := portfolio.shared_defaults:
        grades = []
        for review in reviews:
            name, codes = review.card.name, list(review.card.model.score.codes)
            scores, step = shared.scores[name], portfolio.rounding[name]
            own = ~np.isinf(scores)
            scores = rounded(scores[own], step, codes) if step else scores[own]
            grades.append(np.full(len(own), -1))
            grades[-1][own] = scale.positions(pds_at(scores, shared.segments.get(name), review.tested))
        correlations = overlap(grades, shared.weight, shared.squares, shared.obligor, len(scale))
    # The PDs have an error of their own, which widens that of the outcomes as it does for the portfolio.
    errors = [review.test_sample.error for review in reviews]
    widths = np.sqrt(
        [
            1 + error.level * information(table) if error else 1
            for error, table in zip(errors, keyed, strict=True)
        ]
    )
    tables = [table.rekeyed(scale.positions(table.score).astype(float)) for table in keyed]
    return agreement(tables, correlations * np.outer(widths, widths))
