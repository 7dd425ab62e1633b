"""Whether the rows were sampled by outcome, so that their default rate is not the portfolio's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from scorecal.core.arrays import dot
from scorecal.core.labels import label_key
from scorecal.core.wording import phrase
from scorecal.data.assumptions.issue import CLEAR_Z, DataIssue, Extract
from scorecal.data.roles.others import find_weight
from scorecal.data.roles.outcome import LEAST_MEAN_COUNT, is_tally
from scorecal.io.columns import distinct

# By what factor a column must change the odds of default: one named as a weight, and any other.
_NAMED, _UNNAMED = 1.1, 2.5
# By what factor a table's column of frequencies must change them.
_COUNTED = 1.25
# A column that is not named as a weight is taken for one only above this default rate, which few real books reach.
_SAMPLED_RATE = 0.15
# Rows are taken for a development sample whose odds are over this many times its population's, if they lie this share
# of the way to it.
_UNBALANCED, _MOST_OF_THE_WAY = 2, 0.75


def undeclared_weight(extract: Extract) -> Iterator[DataIssue]:
    sample = extract.portfolio.undeclared
    for column in sample.weights if sample else ():
        assert sample
        codes, values = distinct(column.cells)
        column = replace(column, cells=values)
        if column.numbers is None or (column.numbers.values < 0).any():
            continue
        weight = np.nan_to_num(column.numbers.values, nan=1.0)[codes]
        rows, bad = sample.rows / sample.rows.sum(), sample.bad
        if not (weight[bad].any() and weight[~bad].any()):
            continue
        is_count = is_tally(column) and dot(rows, weight) >= LEAST_MEAN_COUNT and not (weight % 1).any()
        weight = weight / dot(rows, weight)
        plain, weighted = float(rows[bad].sum()), dot(rows[bad], weight[bad])
        error = np.sqrt(dot(rows**2 / sample.count, (weight * (bad - weighted) - (bad - plain)) ** 2))
        fall = np.exp(logit(plain) - logit(weighted))
        if is_count and max(fall, 1 / fall) > _COUNTED:
            labels = (
                ""
                if extract.config.data.default_value or extract.config.data.default_at is not None
                else _ones(extract)
            )
            yield DataIssue(
                phrase("assumption.count", column=column.name, shown=plain, weighted=weighted),
                f'Give under [data]:\n  count = "{column.name}"{labels}',
                "unused_columns",
                column.name,
            )
            continue
        if find_weight([column]):
            matters = max(fall, 1 / fall) > _NAMED
        else:
            by_outcome = np.ptp(weight[bad]) == np.ptp(weight[~bad]) == 0
            matters = fall > _UNNAMED and plain > _SAMPLED_RATE and (by_outcome or is_tally(column))
        if matters and abs(plain - weighted) > CLEAR_Z * error:
            yield DataIssue(
                phrase("assumption.weight", column=column.name, shown=plain, weighted=weighted),
                f'Give under [data]:\n  weight = "{column.name}"',
                "unused_columns",
                column.name,
            )


def _ones(extract: Extract) -> str:
    """The line that keeps an outcome of 0 and 1 from being read as a number of defaults."""
    labels = extract.portfolio.outcome_labels
    return "".join(
        f'\n  default_value = "{label}"'
        for label in [one for one in labels if label_key(one) in ("1", "true")][:1]
    )


def development_sample(extract: Extract) -> Iterator[DataIssue]:
    """Whether a card is about to take its level from the very sample that its config calls unbalanced."""
    strata = extract.strata
    for name, card in extract.config.cards.items():
        sample, population = card.development.sample_rate, card.development.population_rate
        target = extract.config.target_of(name)
        if not (sample and population) or target.rate or target.history:
            continue
        weight = extract.portfolio.cards[name].by_stratum("weight") * strata.used
        if not 0 < weight @ strata.bad < weight.sum():
            continue
        shown = float(weight @ strata.bad / weight.sum())
        gap = logit(sample) - logit(population)
        if abs(gap) > np.log(_UNBALANCED) and (logit(shown) - logit(population)) / gap > _MOST_OF_THE_WAY:
            factor = float(np.exp(gap))
            yield DataIssue(
                phrase("assumption.sampled", card=name, shown=shown, sample=sample, population=population),
                f"Add a column that is 1 for a default and {factor:.4g} for any other row, and give it under [data]:\n"
                '  weight = "weight"\n'
                "Or run on the recent book, and give this file as the card's  development.path.",
                "not_sampled",
            )
