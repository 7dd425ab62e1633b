"""The command: check what was given, seal it in a folder, and add its line to the log."""

from collections.abc import Mapping
from datetime import date
from os import PathLike
from pathlib import Path

import numpy as np

from scorecal.config.file import ConfigFile, ConfigLike, day_of
from scorecal.config.model import Config, Definition, ScaleSettings
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError, listing, suggestion
from scorecal.io.atomic import make_folder
from scorecal.io.source import ReadOptions
from scorecal.runs.adoption import forms
from scorecal.runs.adoption.rows import Lookup
from scorecal.store.approvals import Signature
from scorecal.store.calibrations import load
from scorecal.store.decisions import write_decision
from scorecal.store.folder import CONFIG_FILE
from scorecal.store.in_force import Record, config_places
from scorecal.store.log import locked
from scorecal.store.schema import Json


def adopt(
    config: ConfigLike,
    *,
    by: str,
    card: str | None = None,
    seen_until: str | date | None = None,
    intercept: float | None = None,
    slope: float | None = None,
    lookup: Lookup | None = None,
    calibration: Calibration | str | Path | None = None,
    promised: bool = False,
    with_margins: bool | None = None,
    special: Mapping[str, float] | Mapping[float, float] | None = None,
    sheet: str | None = None,
    reference: str | int | None = "",
    reason: str | None = "",
    effective: str | date | None = None,
    out: str | Path | None = None,
) -> Json:
    """Put a calibration that is already in production in force, so that the first run tests it. It needs no data.

    Give it in one form: `intercept` and `slope`, `lookup`, `calibration` or `promised`.

    Args:
        config: A TOML file, or the same content as a dict.
        by: Who adopts it. This records a name; it is not authentication.
        card: The card, if the config has several.
        seen_until: A day in the last monthly cohort that it has seen. Runs test it on later ones. A config
            without a date column needs none.
        intercept: The log-odds of default at a score of 0.
        slope: Their change for each point or grade or, for a card of `kind` probability or percent, for each
            unit of the score's logit.
        lookup: A table of PDs by score, score band or grade: a CSV or Excel file, a frame or a mapping.
        calibration: A `Calibration`, or the file of a saved one.
        promised: Take the PDs that the card itself promises, by its `points` or `kind`.
        with_margins: Whether the adopted PDs already hold the config's margins. A config with margins needs it.
        special: PDs by special code, by group or for "missing", where the form itself gives none.
        sheet: The sheet of `lookup`, if it is a workbook.
        reference: Such as the minute that approved it.
        reason: A note for the record.
        effective: The first day in force, from `seen_until` to a year ahead; by default today.
        out: The folder of runs and approvals, in place of the config's.

    Returns:
        The entry that was added to the log. Its `run` names the folder that holds the calibration.

    Raises:
        ScorecalError: The form does not suit the card, or a table has a gap, an overlap, a PD outside 0 to 1, or
            PDs that both rise and fall. Nothing is written.

    Examples:
        >>> import scorecal as sc
        >>> config = {"data": {"default": "bad"}, "cards": {"app": {"score": "points"}}}
        >>> sc.adopt(config, intercept=17.5, slope=-0.035, by="Model committee", out="record")["number"]
        1
        >>> round(float(sc.in_force(config, out="record")["app"].predict(600)), 4)
        0.0293
    """
    signature = Signature.of(by, reference, reason, effective)
    written = ConfigFile.read(config)
    settings, seen = _settings(written, seen_until)
    name = _card(settings, card)
    own, score = settings.cards[name], settings.cards[name].score_type
    is_line = intercept is not None or slope is not None
    if is_line + (lookup is not None) + (calibration is not None) + bool(promised) != 1:
        raise ScorecalError(
            "Give the calibration in one form: --intercept with --slope, --lookup, --calibration or --promised."
        )
    pds = forms.special_pds(special or {}, score)
    sources = {CONFIG_FILE: written.content} if written.content else {}
    if lookup is not None:
        options = ReadOptions(encoding=settings.data.encoding, decimal=settings.data.decimal, sheet=sheet)
        adopted = forms.from_lookup(lookup, name, own, options, pds)
        if isinstance(lookup, str | Path) and (table := Path(lookup).expanduser()).is_file():
            sources["lookup" + "".join(table.suffixes[-1:])] = table.read_bytes()
    elif calibration is not None:
        if not isinstance(calibration, Calibration | str | PathLike):
            raise ScorecalError("calibration should be a Calibration, or the file of a saved one.")
        adopted = calibration if isinstance(calibration, Calibration) else load(calibration)
        forms.check_saved(adopted, name, own)
    else:
        adopted = forms.from_line(intercept, slope, score) if is_line else forms.from_promise(name, own)
    adopted = forms.with_special(adopted, pds)

    day, definition = (
        seen.isoformat() if seen else None,
        _definition(settings, name, adopted.unassigned(), with_margins),
    )
    adopted = _assigned(adopted, settings.scale)
    facts: Json = {
        "definition": definition,
        "margins": [],
        "seen_until": day and day[:7],
    }
    make_folder(home := written.out(out))
    with locked(home) as log:
        Record(log).own(written, out, {name: log.latest[name]} if name in log.latest else {})
        entry = signature.entry(log, day, "the last cohort that it has seen")
        folder = write_decision(home, "adoption", name, adopted, facts, sources, config_places(written, home))
        hashes = {name: folder.hashes[folder.manifest.cards[name].calibration]}
        return log.append(
            {"action": "adopt", **entry, "run": folder.path.name, "cards": hashes, "seal": folder.seal}
        )


def _settings(written: ConfigFile, seen_until: str | date | None) -> tuple[Config, date | None]:
    data = written.table.get("data")
    # A scheduled config leaves its as-of date to the command line, and an adoption has no use for one.
    settings = written.resolve(None if isinstance(data, dict) and "as_of" in data else date.today())
    if seen_until is None:
        if settings.data.date:
            raise ScorecalError(
                "Say which is the last cohort that the calibration has seen, so that runs test it on later ones:"
                "  --seen-until 2024-12-31."
            )
        return settings, None
    seen = day_of(seen_until, "seen-until")
    if seen > max(date.today(), settings.data.as_of or date.min):
        raise ScorecalError(f"The seen-until date {seen} is still to come. Check the year.")
    return settings, seen


def _card(settings: Config, card: str | None) -> str:
    if card is None and len(settings.cards) > 1:
        raise ScorecalError(f"Name one of the cards {listing(settings.cards)} with --card.")
    if card is not None and card not in settings.cards:
        raise ScorecalError(f'The config has no card "{card}".{suggestion(str(card), settings.cards)}')
    return card or next(iter(settings.cards))


def _assigned(adopted: Calibration, scale: ScaleSettings) -> Calibration:
    """Under `assign`, the adopted PDs pick the grades. PDs that came assigned must be those of the config."""
    if scale.assign == "mean":
        raise ScorecalError(
            'An adoption reads no data, so it cannot take  assign = "mean". Give the PDs of the grades that are in '
            'production in a column "pd" of the master scale, with  assign = "table".'
        )
    found = adopted.assign("table", grades=scale.master) if scale.assign else adopted.unassigned()
    came = adopted.assigned, adopted.grades and adopted.grades.upper
    if adopted.assigned and came != (found.assigned, scale.master.upper):
        raise ScorecalError(
            "The calibration gives each account its grade's PD, but not as the config does. Give its grades and their "
            'PDs as the master scale under [scale], with  assign = "table".'
        )
    return found


def _definition(settings: Config, name: str, adopted: Calibration, with_margins: bool | None) -> Definition:
    """The config's, less what the adopted PDs do not have. The first run then reports those as changes."""
    definition, rule = dict(settings.definition(name)), adopted.overall().rule()
    if definition["margins"] and not any(step.kind == "margin" for step in adopted.steps):
        if with_margins is None:
            raise ScorecalError(
                "The config has margins, so say whether the adopted PDs already hold them:  --with-margins  if so, "
                "or  --without-margins  if the first run is to add them (in Python, with_margins=True or False)."
            )
        definition["margins"] = definition["margins"] if with_margins else {}
    lowest = np.nanmin([*rule.log_odds, *rule.codes.values(), rule.missing])
    if (floor := settings.scale.floor) and 1 / (1 + np.exp(-lowest)) < floor * (1 - 1e-9):
        definition["floor"] = adopted.floor
    if not settings.cards[name].score_type.codes.keys() <= adopted.score.codes.keys():
        definition["special"] = {group: list(codes) for group, codes in (adopted.score.special or {}).items()}
    return definition | {"by": adopted.segments.by if adopted.segments else None}
