"""One card in a run: its cohorts, how its curve is fitted, what is in force and which rows are new to that."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from scorecal.config.model import CardSettings, Config, Definition, Margins, changed
from scorecal.config.section import OnChange
from scorecal.core.arrays import Mask
from scorecal.core.calibration import Calibration, Group
from scorecal.core.curve import Curve
from scorecal.core.errors import ScorecalError, UnsuitableError, listing
from scorecal.core.labels import Labels, label_key
from scorecal.core.logistic import logit
from scorecal.core.score import ScoreType
from scorecal.core.table import ScoreTable, held
from scorecal.core.wording import Phrase
from scorecal.data.accounts import are_new
from scorecal.data.cells import Cells
from scorecal.data.cohorts import Cohorts
from scorecal.data.portfolio import Portfolio, Unscored
from scorecal.data.segments import segment_strata
from scorecal.data.strata import RowStatus, month_from_text
from scorecal.fitting.fit import fit_table, resolve
from scorecal.fitting.methods import METHODS, Method
from scorecal.fitting.segmented import fit_within_segments
from scorecal.results.reference import Approved, ApprovedRecord, Reference, unobserved
from scorecal.review.adopted import completed, with_evidence, with_margins_named
from scorecal.review.development import Development
from scorecal.review.measures import fingerprint, segment_tables

_DEVELOPMENT_ROWS = "development.rows"


@dataclass(frozen=True, eq=False)
class CurveModel:
    """How a card's curve is fitted. `findings` were inferred about the score, or else it is `unsuitable`."""

    score: ScoreType
    method: Method
    by: str | None
    development: Development | None = None
    findings: tuple[Phrase, ...] = ()
    unsuitable: UnsuitableError | None = None

    def fit(self, table: ScoreTable) -> Calibration | UnsuitableError:
        """The curve, within segments if the card has `by`, or the reason why there is none."""
        fit = partial(fit_table, score=self.score, method=self.method)
        try:
            if self.unsuitable:
                return self.unsuitable
            if self.development:
                return self.development.curve(self.score, self.method, table)
            return fit_within_segments(table, fit, self.by) if self.by and table.by_segment else fit(table)
        except UnsuitableError as error:
            return error


@dataclass(frozen=True, eq=False)
class InForce:
    """The PDs under test, what they are judged against, and the strata that they have never seen."""

    calibration: Calibration
    reference: Reference
    new: Mask

    @property
    def best(self) -> Calibration:
        return self.calibration.best_estimate()


@dataclass(frozen=True)
class Changes:
    """The settings that differ from those of the approved run, with what each calls for."""

    effects: dict[str, OnChange]

    @classmethod
    def of(cls, before: Definition, now: Definition) -> "Changes":
        found = changed(before, now)
        # An adoption reads no data, so it knows a development file only by its path.
        if found.pop(_DEVELOPMENT_ROWS, None) and _DEVELOPMENT_ROWS in before:
            found[_DEVELOPMENT_ROWS] = OnChange.REFIT
        return cls(found)

    @property
    def need_refit(self) -> bool:
        return OnChange.REFIT in self.effects.values()

    def move_final_pds(self, config: Config) -> bool:
        """Whether the final PDs must be made again on a best estimate that is kept."""
        keys = {"margins", "floor", "assign", "grade_pds", *(["master_scale"] if config.scale.assign else [])}
        return bool(self.effects.keys() & keys)

    @property
    def are_another_card(self) -> bool:
        """Whether the score, its rows or the outcome have changed, and not just the method."""
        of_method = {"method", *(option for method in METHODS.values() for option in method.options)}
        return any(effect is OnChange.REFIT and key not in of_method for key, effect in self.effects.items())


@dataclass(frozen=True, eq=False)
class Card:
    """All that the pipeline starts from. `in_force` is the approved calibration if it can still read these scores."""

    name: str
    config: Config
    source: str
    segments: Mapping[str, Labels]
    cohorts: Cohorts
    model: CurveModel
    definition: Definition
    unscored: Unscored | None
    accounts: str | None
    changes: Changes
    approved: ApprovedRecord | None = None
    in_force: InForce | None = None

    @property
    def settings(self) -> CardSettings:
        return self.config.cards[self.name]

    @cached_property
    def pooled(self) -> Calibration | UnsuitableError:
        """The fit to all mature rows."""
        return self.model.fit(self.cohorts.table)

    @property
    def keeps_its_level(self) -> bool:
        """Upper bounds are moved by nothing but a rate that the card itself declares."""
        return self.model.method.upper_bounds and not (self.settings.target and self.settings.target.rate)

    @property
    def sample_rate(self) -> float | None:
        """The default rate of the sample that the card was built on."""
        development = self.model.development
        return development.table.rate if development else self.settings.development.sample_rate

    def by_segment(self, cells: Cells, rows: Mask) -> dict[str, dict[str, ScoreTable]]:
        """The rows of each segment, by column: those of the data, and the card's own `by`.

        A column with one label is left out. Where there are several columns, a label names its column too.
        """
        by = self.model.by
        others = {name: labels for name, labels in self.segments.items() if label_key(name) != label_key(by)}
        found = {
            column: {label: table for label, own in parts.items() if len(table := cells.table(rows & own))}
            for column, parts in segment_strata(others, cells.strata, named=bool(by)).items()
        }
        if by:
            tables = segment_tables(cells.table(rows))
            found[by] = {f"{by} = {label}" if others else label: table for label, table in tables.items()}
        return {column: tables for column, tables in found.items() if len(tables) > 1}

    def on(self, cohorts: Cohorts) -> "Card":
        """The same card on other cohorts, such as those without the held-out rows."""
        return replace(self, cohorts=cohorts)


@contextmanager
def about(name: str, config: Config, source: str, cohorts: Cohorts) -> Iterator[None]:
    """Errors raised inside name the card, its column and the data."""
    try:
        yield
    except ScorecalError as error:
        message = f'{source}, column "{config.cards[name].score}" ([cards.{name}]): {error}'
        if isinstance(error, UnsuitableError) and name in config.portfolio.use[1:]:
            message += (
                f"\nThe card is calibrated only on the {cohorts.table.rows:,} rows that the cards before it in "
                "[portfolio] use leave to it. If these are too few for a curve, give it a development.path, or take "
                "it out of use."
            )
        raise type(error)(message) from error


def about_card(card: Card) -> AbstractContextManager[None]:
    return about(card.name, card.config, card.source, card.cohorts)


def card_of(
    name: str, portfolio: Portfolio, config: Config, approved: Approved | None, known: ScoreType | None = None
) -> Card:
    """A card of the config, with the calibration that was approved for it. `known` is a score to take on trust."""
    cohorts = Cohorts.of(portfolio.cards[name], config.data)
    development = Development.of(portfolio, name)
    rows = {_DEVELOPMENT_ROWS: fingerprint(development.table)} if development else {}
    definition = {**config.definition(name), **rows}
    changes = Changes.of(approved.record.definition, definition) if approved else Changes({})
    # What was inferred at approval is not inferred afresh from a few new rows.
    if approved and not changes.effects.keys() & {"score", "kind", "higher_is", "grades"}:
        known = approved.calibration.score
    with about(name, config, portfolio.name, cohorts):
        model = _curve_model(name, config, cohorts, development, known)
        if model.unsuitable and changes.need_refit:
            raise model.unsuitable
        facts = definition, portfolio.unscored.get(name), portfolio.accounts, changes
        card = Card(
            name,
            config,
            portfolio.name,
            portfolio.segments,
            cohorts,
            model,
            *facts,
            approved.record if approved else None,
        )
        if approved is None or "score" in changes.effects or not _can_read(approved.calibration, model):
            return card
        calibration, reference = completed(
            approved.calibration, approved.reference, cohorts, config.scale.master
        )
        margins = Margins.model_validate(approved.record.definition.get("margins") or {})
        if margins.model_fields_set and not any(step.kind == "margin" for step in calibration.steps):
            calibration = with_margins_named(calibration, margins, cohorts.rows_of(cohorts.window()))
    record = replace(approved.record, reference=reference)
    new = _new_rows(cohorts, record, portfolio.accounts)
    return replace(card, approved=record, in_force=InForce(calibration, reference, new))


def card_to_validate(
    name: str, portfolio: Portfolio, config: Config, calibration: Calibration, earlier: Portfolio | None
) -> Card:
    """A calibration to validate. All rows test it, or those of the test sample, unless it was fitted to them."""
    card = card_of(name, portfolio, config, None, calibration.score)
    cohorts, data, fitted = card.cohorts, config.data, calibration.sample
    with about_card(card):
        calibration, reference = completed(
            calibration, unobserved(calibration, None), cohorts, config.scale.master
        )
        if earlier:
            then = Cohorts.of(earlier.cards[name], earlier.settings)
            scored = then.rows_of(then.cells.strata.scored)
            reference = with_evidence(reference, calibration, then, scored, config.scale.master)
    rows = cohorts.mature & (cohorts.cells.strata.test | (not data.sample))
    if not rows.any():
        raise ScorecalError(
            f"No row with an outcome is marked {listing(data.test_value)}. Check sample and test_value."
        )
    table = cohorts.rows_of(rows)
    is_new = fitted is None or (fitted.rows, fitted.defaults) != (table.rows, table.defaults)
    return replace(card, in_force=InForce(calibration, reference, rows & is_new))


def _curve_model(
    name: str, config: Config, cohorts: Cohorts, development: Development | None, known: ScoreType | None
) -> CurveModel:
    """Data that contradict a `known` score are a finding, and otherwise an error."""
    settings, cells = config.cards[name], cohorts.cells
    if not len(cohorts.table):
        counts = ((status, cells.by_stratum() @ cells.strata.has(status)) for status in RowStatus)
        found = ", ".join(
            f"{rows:,.0f} {status.name.lower().replace('_', ' ')}" for status, rows in counts if rows
        )
        raise ScorecalError(
            f"No row has a complete outcome (rows: {found}). "
            f"Check {'since, ' if settings.since else ''}as_of, horizon_months and the outcomes."
        )
    declared = settings.score_type
    if known:
        declared = replace(declared, kind=known.kind, higher_is=known.higher_is)
    method = METHODS[settings.method].configured(settings, config.target_of(name).rate)
    try:
        # The development sample settles what a few recent rows might not, and they must then not contradict it.
        score, inferred = development.resolve(declared) if development else (declared, ())
        score, findings = resolve(score, cohorts.table)
    except UnsuitableError as error:
        if not known:
            raise
        return CurveModel(declared, method, settings.by, development, unsuitable=error)
    return CurveModel(score, method, settings.by, development, inferred + findings)


def _can_read(calibration: Calibration, model: CurveModel) -> bool:
    old, new, segments = calibration.score, model.score, calibration.segments
    if segments and label_key(segments.by) != label_key(model.by):
        return False
    return (old.grades, old.words, old.kind, old.higher_is) == (
        new.grades,
        new.words,
        new.kind,
        new.higher_is,
    )


def _new_rows(cohorts: Cohorts, record: ApprovedRecord, accounts: str | None) -> Mask:
    """The mature strata that an approved calibration never saw: new months or, without dates, other accounts."""
    reference, mature, strata = record.reference, cohorts.mature, cohorts.cells.strata
    if reference.seen and strata.dated.any():
        seen = [month_from_text(month) for month in reference.seen]
        return mature & (strata.month > min(seen)) & ~np.isin(strata.month, seen)
    if fingerprint(cohorts.table) == reference.fingerprint:
        return np.zeros_like(mature)
    # An adopted calibration has no rows that these could repeat.
    if cohorts.data.confirmed.new_rows or not reference.fingerprint or are_new(accounts, reference.accounts):
        return mature
    if record.approval is None:
        return np.zeros_like(mature)
    # Dated cohorts are still new to an undated approval if their horizon ended after it.
    return mature & (
        strata.month + (cohorts.data.horizon_months or 0) > month_from_text(record.approval.effective)
    )


def promise_of(card: Card) -> Calibration | None:
    """The PDs that the card came with, corrected for its development sample. Missing scores get the mean."""
    settings, score = card.settings, card.model.score
    ordinary, _ = score.split(card.cohorts.table)
    if settings.points:
        promised = replace(settings.points.scale(score.higher_is).calibration(), score=score)
    elif settings.kind in ("probability", "percent"):
        ends = np.unique(held(ordinary.rekeyed(score.to_axis(ordinary.score))).score[[0, -1]])
        promised = Calibration("promised", score, Curve(ends, ends * score.sign))
    else:
        return None
    population_rate = settings.development.population_rate
    if card.sample_rate and population_rate:
        promised = promised.undo_sampling(sample_rate=card.sample_rate, population_rate=population_rate)
    pds = promised.rule().pds(ordinary.score)
    known = ~np.isnan(pds)
    if not known.any():
        raise ScorecalError(
            "The scores lie nowhere near the scale that points declares. Check its anchor and pdo."
        )
    mean = float(np.average(pds[known], weights=ordinary.weight[known]))
    return replace(promised, sample=Group(0, 0, logit(mean) - promised.shift, 0.0))
