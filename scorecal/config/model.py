"""The config of a run. Every key is checked, and an unknown one is an error."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, JsonValue, model_validator
from pydantic_core import to_jsonable_python

from scorecal.config.data import DataSettings
from scorecal.config.policy import Policy
from scorecal.config.section import NOTHING, REFIT, REPORT, LabelList, OnChange, Section, Share, tracked
from scorecal.config.use import MOST_CUT_OFFS, ImpactSettings, PortfolioSettings
from scorecal.core.errors import suggestion
from scorecal.core.labels import label_key
from scorecal.core.outcomes import OutcomeCoding, as_list
from scorecal.core.scales import MasterScale, PointsScale
from scorecal.core.score import Direction, ScoreType, choice
from scorecal.fitting.methods import METHODS

_RATES = ("sample_rate", "population_rate")
MOST_CARDS, MOST_INPUTS = 50, 100
Basis = Literal["observed", "current", "long_run", "declared"]
# Every setting that says what a card's PDs mean and how they are graded, by name.
Definition = Mapping[str, JsonValue]
# The part of a definition that says which rows the other cards in `use` take from this one.
_OTHERS = "other_cards_in_use"
Rate = Annotated[float, Field(ge=0, lt=1)]


def _texts(paths: Any) -> Any:
    return [str(path) if isinstance(path, Path) else path for path in as_list(paths)]


class DevelopmentSettings(Section):
    """The sample that a card was built on: its default rates, or the file itself.

    With `path`, that file gives the card's shape. Its columns are named as in the run's data, unless given here.

    `folder` is that of the config, which the paths are relative to.
    """

    sample_rate: Share | None = None
    population_rate: Share | None = None
    path: Annotated[list[str], BeforeValidator(_texts), REFIT] = Field(default_factory=list)
    sheet: str | int | None = None
    score: str | None = None
    default: str | None = None
    default_value: LabelList = Field(default_factory=list)
    good_value: LabelList = Field(default_factory=list)
    unknown_value: LabelList = Field(default_factory=list)
    count: str | None = None
    folder: Path = Field(default=Path(), exclude=True)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [key for key, value in self.model_dump().items() if value and key not in _RATES]
        if given and not self.path:
            raise ValueError(
                f'{given[0]} describes the development file, so it needs  path = "development.csv".'
            )
        if self.sample_rate and self.path:
            raise ValueError("sample_rate is counted in the file that path names. Remove one of the two.")
        if self.sample_rate and not self.population_rate:
            raise ValueError(
                "development needs population_rate too. If the sample was not drawn by outcome, give only that."
            )
        OutcomeCoding.of(self.default_value, self.good_value, self.unknown_value)
        return self

    @property
    def paths(self) -> list[Path]:
        return [self.folder / Path(path).expanduser() for path in self.path]


class Points(Section):
    anchor: float
    good_bad_odds: Annotated[float, Field(gt=0)]
    pdo: Annotated[float, Field(gt=0)]

    @model_validator(mode="after")
    def _good_to_bad(self) -> Self:
        if (odds := self.good_bad_odds) < 1:
            raise ValueError(
                f"good_bad_odds of {odds:g} would mean a PD of {1 / (1 + odds):.0%} at the anchor. If these are odds "
                f"of bad to good, give {1 / odds:g}. If not, take a score with odds of 1 or more as the anchor."
            )
        return self

    def scale(self, higher_is: Direction | None = "safer") -> PointsScale:
        return PointsScale(self.anchor, self.good_bad_odds, -self.pdo if higher_is == "riskier" else self.pdo)


class Target(Section):
    basis: Basis = "observed"
    rate: Share | None = None
    window_months: Annotated[int, Field(ge=1)] | None = None
    history: dict[int, Rate] | None = None

    @model_validator(mode="before")
    @classmethod
    def _implied_basis(cls, given: Any) -> Any:
        given = {"rate": given} if isinstance(given, int | float) else given
        if isinstance(given, dict) and given.get("rate") is not None:
            return {"basis": "declared"} | given
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.basis == "declared") != (self.rate is not None):
            raise ValueError('Give either a rate or a basis ("observed", "current" or "long_run"), not both.')
        if self.history is not None and (self.basis != "long_run" or not self.history):
            raise ValueError('A history needs at least one year, and  basis = "long_run".')
        return self


class CardSettings(Section):
    score: Annotated[str, REFIT]
    method: Annotated[str, REFIT] = "auto"
    higher_is: Annotated[Direction | None, REFIT] = None
    kind: Annotated[Literal["points", "probability", "percent"] | None, REFIT] = None
    grades: Annotated[LabelList, REFIT] = Field(default_factory=list)
    special: Annotated[Any, REFIT] = None
    where: Annotated[dict[str, LabelList], REFIT] = Field(default_factory=dict)
    by: Annotated[Annotated[str, Field(min_length=1)] | None, REFIT] = None
    since: Annotated[date | None, REFIT] = None
    label: Annotated[Annotated[str, Field(pattern=r"\S")] | None, NOTHING] = None
    inputs: Annotated[LabelList, NOTHING] = Field(default_factory=list, max_length=MOST_INPUTS)
    replaces: Annotated[str | None, NOTHING] = None
    cut_offs: Annotated[list[float | str], BeforeValidator(as_list), NOTHING] = Field(
        default_factory=list, max_length=MOST_CUT_OFFS
    )
    points: Annotated[Points | None, NOTHING] = None
    development: Annotated[DevelopmentSettings, NOTHING] = DevelopmentSettings()
    target: Annotated[Target | None, NOTHING] = None
    initial_auc: Annotated[Annotated[float, Field(gt=0.5, lt=1)] | None, NOTHING] = None
    confidence: Annotated[Share | None, REFIT] = None
    correlation: Annotated[Annotated[float, Field(ge=0, le=0.99)] | None, REFIT] = None
    accuracy_ratio: Annotated[Share | None, REFIT] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.points and (self.grades or self.kind in ("probability", "percent")):
            raise ValueError("points describes a score in points, so it cannot go with grades or that kind.")
        own = METHODS[choice(self.method, "method", tuple(METHODS))].options
        for name, method in METHODS.items():
            for key in method.options:
                if getattr(self, key) is not None and key not in own:
                    raise ValueError(f'{key} applies only to  method = "{name}".')
        if self.development.path and METHODS[self.method].upper_bounds:
            raise ValueError(
                f'method = "{self.method}" bounds the rates of the run\'s own rows, so remove development.path.'
            )
        if self.by and not METHODS[self.method].needs_defaults:
            raise ValueError(f'by cannot go with  method = "{self.method}", which is for too few defaults.')
        if self.by and label_key(self.by) == label_key(self.score):
            raise ValueError("by names the column of the segments, which cannot be the score itself.")
        if len(set(map(label_key, self.inputs))) < len(self.inputs):
            raise ValueError("inputs names a column twice.")
        score = ScoreType.of(self.kind, self.higher_is, self.grades, self.special)
        cut_offs = score.encode(self.cut_offs, "cut_offs")
        if not score.is_ordinary(cut_offs).all() or (score.unit and (cut_offs > score.unit).any()):
            raise ValueError("cut_offs under a card are its own scores or grades, and not special codes.")
        return self

    @property
    def score_type(self) -> ScoreType:
        kind, higher_is = (
            ("points", self.higher_is or "safer") if self.points else (self.kind, self.higher_is)
        )
        return ScoreType.of(kind, higher_is, self.grades, self.special)


class DeclaredMargin(Section):
    """A margin on the mean PD: `relative` to the best estimate (0.1 is a tenth more), or `absolute`."""

    relative: Annotated[float, Field(ge=0)] | None = None
    absolute: Rate | None = None
    reason: Annotated[str, Field(min_length=1)]

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if (self.relative is None) == (self.absolute is None):
            raise ValueError("Give the margin's size as either relative or absolute.")
        return self


class EstimatedMargin(Section):
    confidence: Annotated[float, Field(gt=0.5, lt=1)] = 0.9


def _switch(value: Any) -> Any:
    return {} if value is True else None if value is False else value


class Margins(Section):
    A: DeclaredMargin | None = Field(None, validation_alias=AliasChoices("A", "a"))
    B: DeclaredMargin | None = Field(None, validation_alias=AliasChoices("B", "b"))
    C: Annotated[EstimatedMargin | None, BeforeValidator(_switch)] = Field(
        None, validation_alias=AliasChoices("C", "c")
    )


class ScaleSettings(Section):
    """The common scales. `pds` has the PD of each of the `grades`, as a scale's file gives them."""

    points: Points = Points(anchor=600, good_bad_odds=50, pdo=20)
    grades: dict[str, float]
    pds: list[float | None] | None = None
    assign: Literal["table", "mean"] | None = None
    floor: Share | None = None

    @model_validator(mode="after")
    def _valid(self) -> Self:
        scale = self.master
        if self.assign == "table":
            scale.checked_pds()
        return self

    @property
    def master(self) -> MasterScale:
        return MasterScale.of(self.grades, self.pds)


class Output(Section):
    folder: str = "reports"
    record_of: str | None = None
    language: str = "en"
    template: str | None = None


class Config(Section):
    """A config with its master scale, history and policy read in, so that it stands alone."""

    data: DataSettings
    cards: Annotated[dict[str, CardSettings], Field(min_length=1, max_length=MOST_CARDS)]
    portfolio: PortfolioSettings = PortfolioSettings()
    target: Target | None = None
    margins: Margins = Field(default_factory=lambda: Margins.model_validate({}))
    scale: ScaleSettings
    impact: ImpactSettings = ImpactSettings()
    policy: Policy
    output: Output = Output()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.cards:
            target = self.target_of(name)
            if not name.strip():
                raise ValueError("A card needs a name:  [cards.app].")
            if label_key(self.cards[name].score) == label_key(self.data.default):
                raise ValueError(
                    f'Column "{self.data.default}" cannot be both the outcome and the score of card "{name}". The '
                    "score must be from before the horizon, and the outcome from its end. In a rating history, give "
                    'arrears = { column = "rating", default_value = ["D"], good_value = [...] }  in place of default.'
                )
            of_dates = {
                "window_months": target.window_months,
                'basis = "current"': target.basis == "current",
                'basis = "long_run", without a history,': target.basis == "long_run" and not target.history,
                "since": self.cards[name].since,
            }
            if not self.data.date and (needs := next(filter(of_dates.get, of_dates), None)):
                raise ValueError(f"{needs} needs a date column under [data].")
        if self.impact.loss_rate and not self.data.exposure:
            raise ValueError("loss_rate needs an exposure column under [data].")
        return self

    @model_validator(mode="after")
    def _cards_exist(self) -> Self:
        use = self.portfolio.use
        rivals = {name: card.replaces for name, card in self.cards.items() if card.replaces is not None}
        for key, names in (("use under [portfolio]", use), ("replaces", rivals.values())):
            if unknown := [name for name in names if name not in self.cards]:
                hint = suggestion(unknown[0], list(self.cards))
                raise ValueError(f'{key} names "{unknown[0]}", which is not one of the cards.{hint}')
        if len({self.label_of(name) for name in self.cards}) < len(self.cards):
            raise ValueError("Two cards have one label, so the report could not tell them apart.")
        if len(set(use)) < len(use):
            raise ValueError("use under [portfolio] names a card twice.")
        for name, old in rivals.items():
            if name == old:
                raise ValueError(f'Card "{name}" cannot replace itself. Name the card that it challenges.')
            if name in use and old in use:
                raise ValueError(
                    f'"{name}" replaces "{old}", so they are compared on the same rows, but use under '
                    "[portfolio] gives each row to only one of them. Take one of the two out of use."
                )
        return self

    def with_card(self, name: str, **settings: object) -> Self:
        """The same config with other settings for one card."""
        return self.model_copy(
            update={"cards": self.cards | {name: self.cards[name].model_copy(update=settings)}}
        )

    def label_of(self, card: str) -> str:
        """A card's name on the page. One that is no longer in the config has no other."""
        return (card in self.cards and self.cards[card].label) or card

    def target_of(self, card: str) -> Target:
        return self.cards[card].target or self.target or Target()

    def definition(self, name: str) -> Definition:
        card, scale = self.cards[name], self.scale
        use = self.portfolio.use if name in self.portfolio.use else []
        others: dict[str, JsonValue] = {
            other: self.cards[other].model_dump(mode="json", include={"score", "where"})
            | {"special": _special(self.cards[other])}
            for other in use
            if other != name
        }
        return {
            **card.model_dump(mode="json", include=set(tracked(CardSettings)) - {"special"}),
            "special": _special(card),
            "use": list(use),
            _OTHERS: others or None,
            **self.data.model_dump(mode="json", include=set(tracked(DataSettings))),
            "data.where": self.data.model_dump(mode="json", include={"where"})["where"] or None,
            "join.on": [list(join.on) for join in self.data.join] or None,
            "development.path": list(card.development.path) or None,
            "master_scale": dict(scale.grades),
            "points_scale": scale.points.model_dump(mode="json"),
            "floor": scale.floor,
            "assign": scale.assign,
            "grade_pds": list(scale.master.checked_pds()) if scale.assign == "table" else None,
            "margins": self.margins.model_dump(mode="json", exclude_none=True),
        }


def rows_taken_before(name: str, definition: Definition) -> list[JsonValue]:
    """What takes accounts from a card: the score, where and special of each card before it in `use`."""
    use, others = definition.get("use"), definition.get(_OTHERS)
    if not (isinstance(use, list) and isinstance(others, dict)):
        return []
    return [others[str(other)] for other in use[: use.index(name)]]


def _special(card: CardSettings) -> JsonValue:
    return {group: list(codes) for group, codes in (card.score_type.special or {}).items()}


def changed(before: Definition, now: Definition) -> dict[str, OnChange]:
    """The settings that differ, and what follows from each. One that `before` lacks was at its default."""
    effects = tracked(CardSettings) | tracked(DataSettings) | tracked(PortfolioSettings)
    effects |= dict.fromkeys((_OTHERS, "data.where", "join.on"), REFIT)
    effects |= {f"development.{key}": effect for key, effect in tracked(DevelopmentSettings).items()}
    settings = CardSettings.model_fields | DataSettings.model_fields | PortfolioSettings.model_fields

    def was(key: str) -> object:
        if key in before or key not in settings:
            return before.get(key)
        return to_jsonable_python(settings[key].get_default(call_default_factory=True))

    return {
        key: effects.get(key, REPORT) for key, value in now.items() if to_jsonable_python(was(key)) != value
    }
