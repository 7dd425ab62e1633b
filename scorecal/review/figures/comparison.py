"""Forecasts side by side on held-out rows, with paired differences."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scorecal.core.arrays import Floats, dot
from scorecal.core.calibration import Calibration
from scorecal.core.errors import UnsuitableError
from scorecal.core.ranking import ranking
from scorecal.core.table import ScoreTable
from scorecal.core.wording import Sentence
from scorecal.fitting.methods import METHODS
from scorecal.results.forecasts import Difference, Differences, Forecast, HeldOut, Unsuitable
from scorecal.results.rates import Rates
from scorecal.review.card import Card
from scorecal.review.holdout import Split
from scorecal.review.measures import by_row, months_of, pds_on
from scorecal.review.pipeline import Proposal, finished, propose
from scorecal.statistics.backtest import reliability_bins
from scorecal.statistics.evaluation import evaluate_table

Curves = list[Calibration] | UnsuitableError

_Z = 1.959964


@dataclass(frozen=True, eq=False)
class Comparison:
    """A calibration for each held-out set, by forecast. "chosen" is the card's own method."""

    split: Split
    forecasts: dict[str, Curves]

    def pds(self, name: str) -> list[Floats] | None:
        curves = self.forecasts[name]
        if isinstance(curves, UnsuitableError):
            return None
        found = []
        for curve, whole in zip(curves, self.split.tables, strict=True):
            pds, table = pds_on(whole, curve), whole.detailed
            if name == "as_came" and (unit := curve.score.unit):  # Its exact 0 and 1 are judged as they came.
                ends = (table.score == 0) | (table.score == unit)
                certain = table.score / unit if curve.score.sign > 0 else 1 - table.score / unit
                pds = np.where(ends & curve.score.is_ordinary(table.score), certain, pds)
            found.append(pds)
        return found

    def held_out(self, card: Card, action: str) -> HeldOut:
        """Each forecast's figures, and its differences from those of the forecast that stands for `action`."""
        split = self.split
        after = next(name for name in ("margins", action, "chosen") if name in self.forecasts)
        table, base = ScoreTable.merge(split.tables), self.pds(after)
        ordinary = card.model.score.split(table)[0]
        # One list of calibrations may stand under two names.
        names = {id(curves): name for name, curves in self.forecasts.items()} | {
            id(self.forecasts[after]): after
        }
        found = {key: self._forecast(name, None if name == after else base) for key, name in names.items()}
        return HeldOut(
            kind=split.kind,
            folds=len(split.tests),
            months=months_of(split.cells, np.logical_or.reduce(split.tests)),
            rows=table.rows,
            defaults=table.defaults,
            score_auc=ranking(ordinary if card.model.score.sign > 0 else ordinary.reversed()).auc,
            seen=bool(card.in_force and not card.in_force.new.any()),
            before=next((name for name in ("keep", "as_came") if name in self.forecasts), None),
            after=after,
            forecasts={name: found[id(curves)] for name, curves in self.forecasts.items()},
        )

    def _forecast(self, name: str, base: list[Floats] | None) -> Forecast | Unsuitable:
        if (pds := self.pds(name)) is None:
            error = self.forecasts[name]
            assert isinstance(error, UnsuitableError)
            return Unsuitable(Sentence(error), error.reason)
        tables = [table.detailed for table in self.split.tables]
        keyed = [table.rekeyed(own) for table, own in zip(tables, pds, strict=True)]
        pooled = ScoreTable.merge(keyed)
        found = evaluate_table(pooled)
        if len(keyed) > 1 and not np.isnan(folds := [[r.auc, r.ks] for r in map(ranking, keyed)]).any():
            # Ranks are compared within a fold: across folds, each fit's noise would count against it.
            auc, ks = np.average(folds, axis=0, weights=[table.total_bad for table in keyed]).tolist()
            found = replace(found, auc=auc, ks=ks)
        return Forecast(
            **vars(found),
            reliability=[Rates(**row) for row in by_row(reliability_bins(pooled))],
            differences=None if base is None else differences(tables, pds, base),
        )


def compare(card: Card, promise: Calibration | None, proposal: Proposal, split: Split) -> Comparison:
    """Every forecast but the card as it came and the one in force comes from the pipeline, so all have one level."""
    if split.kind == "given":
        return Comparison(split, {"keep": [proposal.final]})
    forecasts: dict[str, Curves] = {}
    if promise:
        forecasts["as_came"] = [promise] * len(split.tests)
        forecasts["shifted"] = split.proposed(partial(finished, action="shift", curve=promise))
    for name, method in METHODS.items():
        if method.compared:
            is_own = name == card.settings.method
            forecasts[name] = (
                split.refits if is_own else split.proposed(partial(propose, action="refit", method=method))
            )
    forecasts["chosen"] = split.refits
    if card.in_force:
        forecasts["keep"] = [card.in_force.calibration] * len(split.tests)
        if proposal.action == "keep" and proposal.final is not card.in_force.calibration:
            forecasts["margins"] = split.proposed(partial(propose, action="keep"))
        forecasts["shift"] = split.proposed(partial(propose, action="shift"))
        forecasts["refit"] = split.refits
    return Comparison(split, forecasts)


def differences(tables: list[ScoreTable], pds: list[Floats], base: list[Floats]) -> Differences:
    """Each loss is a function of the probability that was given to what happened."""
    return Differences(
        brier=_difference(tables, pds, base, lambda given: (1 - given) ** 2),
        log_loss=_difference(tables, pds, base, lambda given: -np.log(given)),
    )


def _difference(
    tables: list[ScoreTable], pds: list[Floats], base: list[Floats], loss: Callable[[Floats], Floats]
) -> Difference:
    total = sum(table.total for table in tables)
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = [
            (
                np.where(table.bad > 0, loss(own) - loss(other), 0),
                np.where(table.good > 0, loss(1 - own) - loss(1 - other), 0),
            )
            for table, own, other in zip(tables, pds, base, strict=True)
        ]
    if not all(np.isfinite(gap).all() for pair in gaps for gap in pair):
        return Difference(np.nan, np.nan, np.nan, "worse")
    pairs = list(zip(tables, gaps, strict=True))
    mean = sum(dot(table.bad, bad) + dot(table.good, good) for table, (bad, good) in pairs) / total
    margin = (
        _Z
        * math.sqrt(sum(table.covariance(bad - mean, good - mean)[0, 0] for table, (bad, good) in pairs))
        / total
    )
    figures = mean, mean - margin, mean + margin
    if max(abs(mean), margin) < 1e-14:
        return Difference(*figures, "same")
    return Difference(*figures, "worse" if mean > margin else "better" if mean < -margin else "tied")
