"""A run's results with the words to present them, and the pieces that every sheet uses."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeGuard, TypeVar

from scorecal.config.model import Config
from scorecal.core.calibration import Calibration
from scorecal.core.wording import Wording
from scorecal.report.cells import one_line, sheet_names
from scorecal.report.content import (
    Block,
    Column,
    Format,
    Heading,
    Lamp,
    Link,
    Number,
    Sheet,
    Text,
    Undefined,
    Value,
)
from scorecal.results.card import CardResult
from scorecal.results.checks import StabilityBin
from scorecal.results.forecasts import Forecast, Unsuitable
from scorecal.results.lights import Light
from scorecal.results.monitoring import Monitoring
from scorecal.results.run import Results

Loss = Literal["brier", "log_loss"]
LOSSES: tuple[Loss, Loss] = ("brier", "log_loss")

# With more, the sheets of the committee's paper need more than a page each.
CARDS_ON_THE_PAPER = 6
_MOST_NAMED = 6


def short(label: str, limit: int = 40) -> str:
    """A user's label where there is little room. Mapping and Audit have it in full."""
    return one_line(label, limit)


def source_name(name: str) -> str:
    """A file's name, or a frame's without the English article that messages give it."""
    return name if "." in name else name.removeprefix("the ")


def in_groups(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def is_defined(value: float | str | None) -> TypeGuard[float | str]:
    return value is not None and (isinstance(value, str) or math.isfinite(value))


def differ(one: float, other: float) -> bool:
    return abs(one - other) > 1e-9 * abs(other)


def has_new_margins(card: CardResult) -> bool:
    """Whether a calibration that is otherwise kept gets other margins or another floor."""
    return card.held_out.after == "margins"


def is_level_given(card: CardResult) -> bool:
    """Whether the level was set to the default rate that random folds share."""
    is_folded = card.backtests.role == "held_out" and card.held_out.kind == "folds"
    return is_folded and card.level.basis in ("observed", "current")


Found = TypeVar("Found", Results, Monitoring)


@dataclass(frozen=True, eq=False)
class Pages(Generic[Found]):
    """Results, and the words to present them in."""

    results: Found
    words: Wording

    @property
    def config(self) -> Config:
        return self.results.config

    def keys(self, table: str) -> list[str]:
        """The names directly under a table of the wording, in order."""
        under = (key[len(table) + 1 :] for key in self.words.texts if key.startswith(f"{table}."))
        return list(dict.fromkeys(key.partition(".")[0] for key in under))

    def sheet(self, key: str, blocks: Sequence[Block], **options: Any) -> Sheet:
        title, subtitle = self.words(f"{key}.title"), self.words(f"{key}.subtitle")
        return Sheet(self.words(f"sheet.{key}"), title, subtitle, blocks, **options)

    def heading(self, key: str, /, **values: Any) -> Heading:
        return Heading(self.words(key, **values))

    def text(self, key: str, /, **values: Any) -> Text:
        return Text(self.words(key, **values))

    def note(self, key: str, /, **values: Any) -> Text:
        return Text(self.words(key, **values), "note")

    def columns(self, group: str = "", /, **formats: Format) -> list[Column]:
        """Columns headed by their keys under [column], with the shared header `group` from [group]."""
        above = group and self.words(f"group.{group}")
        return [
            Column(self.words(f"column.{key}"), format, key=key, group=above)
            for key, format in formats.items()
        ]

    def undefined(self, reason: str) -> Undefined:
        return Undefined(self.words(f"undefined.{reason}"))

    def figure(self, value: float | str | None, reason: str, format: Format | None = None) -> Value:
        """A figure of the results, or the reason under [undefined] why there is none."""
        if not is_defined(value):
            return self.undefined(reason)
        return Number(value, format) if format and not isinstance(value, str) else value

    def light(self, light: Light) -> Lamp:
        return Lamp(light.status, self.words(f"light.{light.reason}"))

    def listed(self, labels: Iterable[str], most: int = _MOST_NAMED) -> str:
        """Labels in a sentence. A long list ends in a count."""
        labels = list(labels)
        named = self.words("word.comma").join(map(short, labels[:most]))
        if 1 < len(labels) <= most:
            first = self.words("word.comma").join(map(short, labels[:-1]))
            return self.words("word.and", first=first, last=short(labels[-1]))
        more = len(labels) - most
        return self.words("word.more", named=named, more=more) if more > 0 else named

    def sentences(self, sentences: Iterable[str]) -> str:
        return self.words("word.space").join(dict.fromkeys(filter(None, sentences)))

    def of_cards(self, names: Sequence[str], said: str) -> str:
        """What is said, after the names of the cards unless it is true of them all."""
        return (
            said
            if len(names) == len(self.results.cards)
            else self.words("word.pair", name=self.named(names), value=said)
        )

    def attributed(self, said: Mapping[str, str]) -> list[str]:
        """Each different sentence once, with the names of its cards unless all of these have the same."""
        names: dict[str, list[str]] = {}
        for name, sentence in said.items():
            names.setdefault(sentence, []).append(name)
        return [self.of_cards(own, text) if len(names) > 1 else text for text, own in names.items() if text]

    def percent(self, share: float, places: int) -> str:
        return Wording({"": f"{{share:.{places}%}}"})("", share=share)

    def period(self, months: Sequence[str] | None) -> str:
        if not months:
            return self.words("word.undated_rows" if self.results.data.months else "word.undated")
        first, last = (month[:4] if self.results.data.yearly else month for month in months)
        return first if first == last else self.words("word.period", first=first, last=last)

    def group_name(self, name: str) -> str:
        """The name of a group of special codes."""
        return self.words("word.missing") if name == "missing" else name

    def range_name(self, low: float | None, high: float | None) -> str:
        """The name of a bin from `low` to under `high`."""
        start, end = (None if limit is None else f"{limit:.10g}" for limit in (low, high))
        key = "between" if start and end else "from" if start else "below" if end else "all"
        return self.words(f"recompute.bin.{key}", low=start, high=end)

    def bin_name(self, one: StabilityBin, grades: Sequence[str]) -> str:
        if one.group is not None:
            return short(self.group_name(one.group))
        low, high = one.start, one.below
        if grades:
            held = grades[grades.index(str(low)) if low else 0 : grades.index(str(high)) if high else None]
            return short(
                held[0] if len(held) == 1 else self.words("word.period", first=held[0], last=held[-1])
            )
        return self.range_name(*(None if end is None else float(f"{end:.6g}") for end in (low, high)))

    def label(self, card: str, limit: int = 40) -> str:
        return short(self.config.label_of(card), limit)

    def named(self, cards: Iterable[str]) -> str:
        """Cards in a sentence."""
        return self.listed(map(self.config.label_of, cards))


Pack = Pages[Monitoring]
AnyPages = Pages[Results] | Pages[Monitoring]


@dataclass(frozen=True, eq=False)
class Report(Pages[Results]):
    """The pages of a run.

    With `given`, the calibrations were handed in to be tested, and nothing is proposed.
    """

    calibrations: Mapping[str, Calibration]
    given: bool = False

    @property
    def cards(self) -> Mapping[str, CardResult]:
        return self.results.cards

    @property
    def grades(self) -> list[str]:
        return list(self.config.scale.grades)

    @cached_property
    def tabs(self) -> dict[str, str]:
        """The name of each card's sheet. The fixed sheets choose first, whether or not this run has them."""
        fixed = [self.words(f"sheet.{key}") for key in self.keys("sheet")] + [self.words("layout.chart_data")]
        return dict(
            zip(
                self.cards,
                sheet_names([*fixed, *map(self.config.label_of, self.cards)])[len(fixed) :],
                strict=True,
            )
        )

    @cached_property
    def is_padded(self) -> bool:
        """Whether margins or the floor move any card's mean PD by enough to show."""
        return any(abs(card.final_mean_pd / card.mean_pd - 1) > 1e-3 for card in self.cards.values())

    @property
    def changes_pds(self) -> bool:
        return any(card.action != "keep" or has_new_margins(card) for card in self.cards.values())

    @property
    def is_routine(self) -> bool:
        return not (self.given or self.changes_pds)

    @property
    def is_dry_run(self) -> bool:
        return not (self.given or self.results.run.name)

    @property
    def is_brief(self) -> bool:
        """A first run of one card aims at a page for each sheet."""
        return (
            len(self.cards) == 1 and not self.given and not any(card.approved for card in self.cards.values())
        )

    @cached_property
    def tested(self) -> list[str]:
        """The lights that say something of at least one card. Contents says what the others lack."""
        lights = [card.lights for card in self.cards.values()]
        return [
            key
            for key in lights[0]
            if any(own[key].reason not in ("no_test", "no_reference") for own in lights)
        ]

    def earlier(self, card: CardResult) -> tuple[str, float | None]:
        """The mean PD before the proposal, and whether it is "in_force" or that of the card "as_came"."""
        if self.given:
            return "", None
        if card.level.approved_mean_pd is not None:
            return "in_force", card.level.approved_mean_pd
        return "" if card.level.promised is None else "as_came", card.level.promised

    def proposal(self, card: CardResult) -> str:
        said = [self.words(f"card.action.{card.action}", mean_pd=card.mean_pd)]
        return self.sentences(
            said
            + ([self.words("card.new_margins", final=card.final_mean_pd)] if has_new_margins(card) else [])
        )

    def detail(self, key: str, /, **values: Any) -> Heading:
        """The heading of a last section, which a brief or a routine report prints only if there is room."""
        return Heading(self.words(key, **values), optional=self.is_brief or self.is_routine)

    def link(self, card: str) -> Link:
        return Link(self.tabs[card], self.label(card))

    def by_card(self, say: Callable[[CardResult], str]) -> list[str]:
        return self.attributed({name: say(card) for name, card in self.cards.items()})

    def held_out(self, card: CardResult) -> str:
        """Which rows the card's forecasts were judged on, as part of a sentence."""
        held = card.held_out
        return self.words(f"held_out.{held.kind}", folds=held.folds, period=self.period(held.months))

    def score(self, forecast: Forecast | Unsuitable, loss: Loss) -> Value:
        """A forecast's Brier or log-loss, or why it has none."""
        if isinstance(forecast, Unsuitable):
            return self.undefined("no_fit")
        value = forecast.brier if loss == "brier" else forecast.log_loss
        return (
            value
            if is_defined(value)
            else Undefined(self.words("undefined.impossible", count=forecast.impossible))
        )
