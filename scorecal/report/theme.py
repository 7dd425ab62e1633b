"""The report's look: the shipped theme and wording, overlaid with a bank's template file."""

import io
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.resources import TEMPLATES
from scorecal.core.wording import Wording, flatten, shipped_wording
from scorecal.report.cells import one_line


class Paper(NamedTuple):
    """The file format's code for a paper size, and its sides in points."""

    code: int
    width: float
    height: float


_PAPERS = {
    "A4": Paper(9, 595, 842),
    "A3": Paper(8, 842, 1191),
    "Letter": Paper(1, 612, 792),
    "Legal": Paper(5, 612, 1008),
}
_FONTS = {"zh": "Microsoft YaHei"}
_LOGO_PIXELS = (900, 240)


@dataclass(frozen=True)
class Theme:
    """The settings of `templates/theme.toml`. Colours are RRGGBB, and the logo is a PNG."""

    title: str
    organisation: str
    logo: bytes | None
    font: str
    size: float
    paper: Paper
    palette: tuple[str, ...]
    colours: Mapping[str, str]


@dataclass(frozen=True)
class Look:
    theme: Theme
    wording: Wording


def load_look(language: str = "en", template: Path | None = None) -> Look:
    """The shipped look, with whatever the template file sets, its `language` included, in its place."""
    shipped = TEMPLATES / "theme.toml"
    path = template or shipped
    try:
        return _overlay(_read(shipped) | {"language": language}, _read(path), path.parent)
    except ScorecalError as error:
        if template is None:
            raise
        raise ScorecalError(f"{template}: {error}") from error


def _read(path: Path) -> dict[str, Any]:
    try:
        return flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise ScorecalError(f"The template cannot be read: {error.strerror}. Check its path.") from error
    except UnicodeDecodeError as error:
        raise ScorecalError("The template is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ScorecalError(f"The template is not valid TOML: {error}.") from error


def _overlay(shipped: dict[str, Any], own: dict[str, Any], folder: Path) -> Look:
    texts = {key.removeprefix("wording."): own.pop(key) for key in list(own) if key.startswith("wording.")}
    for key, value in own.items():
        if key not in shipped:
            raise ScorecalError(f'There is no setting "{key}".{suggestion(key, shipped)}')
        if isinstance(shipped[key], str) and not isinstance(value, str):
            raise ScorecalError(f'"{key}" must be text in quotes, not {value!r}.')
    settings = shipped | own
    size, paper, palette = settings["size"], settings["paper"], settings["palette"]
    if not isinstance(size, int | float) or not 8 <= size <= 14:
        raise ScorecalError(f'"size" must be a number from 8 to 14, not {size!r}.')
    if paper not in _PAPERS:
        raise ScorecalError(f'There is no paper "{paper}".{suggestion(paper, _PAPERS)}')
    if not isinstance(palette, list) or not palette:
        raise ScorecalError('"palette" must be a list of colours, such as ["#0072B2", "#D55E00"].')
    wording = _reworded(shipped_wording(settings["language"]), texts)
    theme = Theme(
        title=settings["title"] or wording("layout.title"),
        organisation=settings["organisation"],
        logo=_logo(folder / settings["logo"]) if settings["logo"] else None,
        font=one_line(settings["font"], 31) or _FONTS.get(settings["language"], "Calibri"),
        size=size,
        paper=_PAPERS[paper],
        palette=tuple(_colour("palette", colour) for colour in palette),
        colours={
            key.removeprefix("colours."): _colour(key, colour)
            for key, colour in settings.items()
            if key.startswith("colours.")
        },
    )
    return Look(theme, wording)


def _colour(key: str, value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch("#?[0-9A-Fa-f]{6}", value):
        raise ScorecalError(f'"{key}" has {value!r}, which is not a colour. Write six hex digits: "#1F3A5F".')
    return value.removeprefix("#").upper()


def _logo(path: Path) -> bytes:
    """The picture as a small PNG, since each sheet stores its own copy."""
    from PIL import Image

    png = io.BytesIO()
    try:
        with Image.open(path) as picture:
            picture.thumbnail(_LOGO_PIXELS)
            picture.convert("RGBA").save(png, "PNG")
    except FileNotFoundError as error:
        raise ScorecalError(
            f"There is no logo at {path}. Give its path from the template's folder."
        ) from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ScorecalError(
            f"The logo {path} cannot be read as a picture. Use a PNG or JPEG file."
        ) from error
    return png.getvalue()


def _reworded(wording: Wording, texts: dict[str, Any]) -> Wording:
    for key, text in texts.items():
        if key not in wording.texts:
            raise ScorecalError(f'There is no wording "{key}".{suggestion(key, wording.texts)}')
        if not isinstance(text, str):
            raise ScorecalError(f'The wording "{key}" must be text in quotes, not {text!r}.')
        try:
            blanks = _blanks(text)
        except ValueError as error:
            raise ScorecalError(
                f'The wording "{key}" has a stray brace. Write {{{{ or }}}} for one.'
            ) from error
        known = _blanks(wording.texts[key])
        for blank in blanks:
            if blank not in known:
                advice = suggestion(blank, known) or " It takes none."
                raise ScorecalError(f'The wording "{key}" has no blank {{{blank}}}.{advice}')
    return Wording({**wording.texts, **texts})


def _blanks(text: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(text) if name is not None]
