"""A first config for a data file. What only the user can know is left commented out, so a run asks for it."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from scorecal.core.errors import ScorecalError
from scorecal.core.wording import Wording
from scorecal.data.roles.outcome import Outcome
from scorecal.data.undeclared import joined
from scorecal.io.atomic import atomic
from scorecal.io.reader import Reader
from scorecal.io.source import ReadOptions, Source, open_source
from scorecal.io.survey import Survey, survey
from scorecal.runs.starter.cards import CardGuess, find_cards
from scorecal.runs.starter.data_section import write_roles
from scorecal.runs.starter.layout import ExtractKind, find_layout
from scorecal.runs.starter.lines import Draft, toml

_MOST_FILES = 60
_MOST_CELLS = 5_000_000


@dataclass(frozen=True, repr=False)
class Starter:
    """The config that was written, and what was guessed or is left to do, a sentence each."""

    path: Path
    guesses: list[str]

    def __repr__(self) -> str:
        closing = f"Wrote {self.path}. Check it and settle any TO DO, then:  scorecal run {self.path}"
        return "\n".join([*self.guesses, "", closing])


def init(
    data: str | Path,
    *,
    to: str | Path | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
) -> Starter:
    """Write a commented config with the likely outcome, date and scores of `data`.

    A guess becomes a setting only where a column's name and its values both support it. The rest is marked TO DO,
    and a run stops until that is settled.

    Args:
        data: A file or a pattern, of which only the first rows are read.
        to: The config to write; by default scorecal.toml. It is never overwritten.
        options: How to read the file, such as its encoding or sheet.

    Returns:
        The config's `path`, and the `guesses` in it as sentences.

    Raises:
        ScorecalError: The data cannot be read, or the config exists already.

    Examples:
        >>> import scorecal as sc
        >>> first, later = sc.demo("demo")
        >>> sc.init("demo/loans.csv", to="mine.toml").path.name
        'mine.toml'
    """
    path = Path(to or "scorecal.toml")
    path = path / "scorecal.toml" if path.is_dir() else path
    if path.exists():
        raise ScorecalError(
            f"{path} exists already, and is left as it is. Rename it, or write to another file."
        )
    source = open_source(data, options)
    reader, found = _surveyed(source)
    if options.sheet is None and getattr(reader, "is_one_of_several", False):
        options = replace(options, sheet=getattr(reader, "title", None))

    draft = Draft()
    draft.comment("top", rows=found.rows, file=toml(source.files[0].name), config=toml(path.name)[1:-1])
    if found.partial:
        draft.comment("partial")
        draft.guess("partial", rows=found.rows)
    draft.lines += ["", "[data]"]
    draft.comment("path")
    draft.set("path", _relative(Path(data).expanduser(), path))
    for option in fields(options):
        if (value := getattr(options, option.name)) != option.default:
            draft.set(option.name, value)
    _describe(draft, found)
    with atomic(path, overwrite=False) as scratch:
        scratch.write_text("\n".join(draft.lines) + "\n", encoding="utf-8")
    return Starter(path, draft.guesses)


def _surveyed(source: Source) -> tuple[Reader, Survey]:
    """The first file's reader, and the first rows of the data. Files of one month each show a panel only together."""
    parts: list[Survey] = []
    readers = islice(source.readers(), _MOST_FILES)
    for reader in chain([first := next(readers)], readers):
        parts.append(survey(reader, source.options))
        if parts[-1].partial or sum(part.rows for part in parts) * len(parts[0].columns) > _MOST_CELLS:
            break
    by_name = [{column.name: column.cells for column in part.columns} for part in parts]
    columns = [
        replace(column, cells=joined([cells[column.name] for cells in by_name]))
        for column in parts[0].columns
        if all(column.name in cells for cells in by_name)
    ]
    partial = parts[-1].partial or len(parts) < len(source.files)
    return first, Survey(columns, sum(part.rows for part in parts), partial)


def _describe(draft: Draft, found: Survey) -> None:
    layout = find_layout(found)
    cards = find_cards(layout.free, layout.outcome or _in_arrears(layout))
    used = [
        layout.weight and layout.weight[0],
        layout.exposure,
        *(card.column for card in cards if not card.caveat),
    ]
    if any(column and column.numbers and column.numbers.ambiguous for column in used):
        draft.comment("decimal")
        draft.set("decimal", ".", active=False)
        draft.guess("decimal")
    write_roles(draft, layout)
    _cards(draft, cards)
    draft.lines.append("")
    draft.comment("end")


def _in_arrears(layout: ExtractKind) -> Outcome | None:
    """A stand-in for the outcome.

    Without an outcome column, arrears or a date of default still show which way a score runs.
    """
    if layout.arrears and (numbers := layout.arrears[0].numbers):
        return Outcome(layout.arrears[0], (numbers.values >= layout.arrears[1]).astype(float))
    if layout.end and (days := layout.end[1].days) is not None:
        return Outcome(layout.end[1].column, (~np.isnat(days)).astype(float))
    return None


def _cards(draft: Draft, cards: Sequence[CardGuess]) -> None:
    if all(card.caveat for card in cards):
        draft.lines.append("")
        draft.comment("no_sure_card" if cards else "no_card")
        draft.lines += [] if cards else ["# [cards.main]", '# score = ""']
        draft.guess("no_card")
    names: list[str] = []
    for card in cards:
        names.append(_card_name(card.column.name, names))
        draft.lines.append("")
        _card(draft, card, names[-1])
        if not card.caveat:
            draft.guess("card", column=toml(card.column.name), details=_details(draft.say, card))
    if idle := [toml(card.column.name) for card in cards if card.caveat]:
        draft.guess("idle", columns=", ".join(idle))


def _card(draft: Draft, card: CardGuess, name: str) -> None:
    active = not card.caveat
    remarks = [] if np.isnan(card.auc) else [draft.say("comment.ranks", auc=card.auc)]
    remarks += [] if active else [draft.say(f"doubt.{card.caveat}", twin=toml(card.twin))]
    if remarks:
        draft.remark(" ".join(remarks))
    draft.lines.append(f"{'' if active else '# '}[cards.{name}]")
    draft.set("score", card.column.name, active=active)
    if card.grades:
        draft.set("grades", card.grades, active=active)
        draft.lines[-1] += f"  # {draft.say('comment.grades')}"
    else:
        if active and not card.higher_is:
            draft.comment("direction")
        draft.set("higher_is", card.higher_is or "safer", active=active and bool(card.higher_is))
    if card.special:
        if active:
            draft.comment("special")
        draft.set("special", card.special, active=active)
    if card.kind == "probability":
        draft.set("kind", card.kind, active=active)
    if active and card.kind == "probability":
        draft.comment("development")
        draft.lines.append("# development = { sample_rate = 0.5, population_rate = 0.03 }")
    elif active and card.kind:
        draft.comment("percent")
        draft.set("kind", card.kind, active=False)
    elif active and card.higher_is == "safer" and card.column.named("points|pts"):
        draft.comment("points")
        draft.lines.append("# points = { anchor = 600, good_bad_odds = 50, pdo = 20 }")


def _details(say: Wording, card: CardGuess) -> str:
    if card.grades:
        parts = [say("guess.grades", best=toml(card.grades[0]), worst=toml(card.grades[-1]))]
    else:
        parts = [say("guess.higher_is" if card.higher_is else "guess.no_direction", higher_is=card.higher_is)]
    parts += [] if np.isnan(card.auc) else [say("guess.auc", auc=card.auc)]
    parts += [say("guess.special", codes=toml(card.special))] if card.special else []
    return ", ".join(parts)


def _card_name(column: str, taken: Sequence[str]) -> str:
    """A bare TOML key that is also safe as the name of a file and of a sheet."""
    letters = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", letters).lower())
    stem = "_".join(words)[:24].rstrip("_")
    stem = stem if stem[:1].isalpha() else f"card{stem}"
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)


def _relative(data: Path, config: Path) -> str:
    place = data.parent.resolve() / data.name
    try:
        return Path(os.path.relpath(place, config.parent.resolve())).as_posix()
    except ValueError:  # On another drive.
        return place.as_posix()
