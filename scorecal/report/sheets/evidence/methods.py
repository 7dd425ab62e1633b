"""Methods: each card's forecasts side by side on held-out rows."""

from collections.abc import Callable
from typing import NamedTuple

from scorecal.fitting.methods import METHODS
from scorecal.report.content import Block, Charts, Column, Facts, Heading, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import LOSSES, Report, in_groups, is_defined
from scorecal.report.sheets.evidence.card_charts import reliability_chart
from scorecal.results.card import CardResult
from scorecal.results.forecasts import Forecast, Unsuitable

_FITS = [name for name, method in METHODS.items() if method.compared]


class _Line(NamedTuple):
    card: str
    label: str
    forecast: Forecast
    is_proposed: bool


def methods(r: Report) -> Sheet:
    lines = {name: _lines(r, name, card) for name, card in r.cards.items()}
    found = [
        (r.label(name), text) for name, card in r.cards.items() if (text := _findings(r, card, lines[name]))
    ]
    blocks: list[Block] = [Text(r.sentences(r.by_card(lambda card: _judged(r, card)))), Facts(found)]
    if every := [line for own in lines.values() for line in own]:
        figures, parts, gaps = r.columns(mean_pd="pd"), [], []
        for loss in LOSSES:
            figures += r.columns(loss, mean="fine", skill="percent")
            parts += r.columns(f"{loss}_parts", miscalibration="fine", discrimination="fine")
            gaps += r.columns(f"{loss}_difference", mean="fine", lower="fine", upper="fine", verdict="text")
        figures += r.columns("pd_ranking", auc="decimal", gini="decimal", ks="decimal")
        parts += r.columns("calibration", slope="ratio", intercept="ratio", reading="prose")
        blocks += [
            r.heading("methods.accuracy"),
            _table(r, every, figures, _figures),
            r.note("methods.scores"),
        ]
        if others := [line for line in every if line.forecast.differences and not line.is_proposed]:
            said = [r.words("methods.differences")]
            if any("shifted" in c.held_out.forecasts for c in r.cards.values()):
                said.append(r.words("methods.shifted"))
            if any("keep" in c.held_out.forecasts for c in r.cards.values()):
                said.append(r.words("methods.periodic"))
            blocks += [
                Heading(r.words("methods.gaps"), optional=True),
                _table(r, others, gaps, _gaps),
                Text(r.sentences(said), "note"),
            ]
        shared = r.attributed({name: _uncertainty(r, own[0].forecast) for name, own in lines.items() if own})
        shared += r.by_card(
            lambda card: (
                r.words("methods.score_auc", auc=card.held_out.score_auc)
                if card.held_out.score_auc > 0
                else ""
            )
        )
        blocks += [Heading(r.words("methods.parts"), optional=not r.given), _table(r, every, parts, _parts)]
        blocks.append(Text(r.sentences([r.words("methods.parts_note"), *shared]), "note"))
    if r.given:
        charts = [
            chart for name, card in r.cards.items() if (chart := reliability_chart(r, card, r.label(name)))
        ]
        blocks += [r.heading("card.reliability_chart"), *map(Charts, in_groups(charts, 2))]
    return r.sheet("methods", blocks)


def _table(
    r: Report, lines: list[_Line], columns: list[Column], cells: Callable[[Report, Forecast], list[Value]]
) -> Table:
    """One table for all cards. A column that would hold one label throughout is left out."""
    labels = slice(len(r.cards) == 1 and not r.given, 1 if r.given else 2)
    rows = [
        Row(
            [*[r.label(line.card, 30), line.label][labels], *cells(r, line.forecast)],
            "strong" if line.is_proposed and not r.given else "plain",
        )
        for line in lines
    ]
    return Table(r.columns(card="text", forecast="text")[labels] + columns, rows)


def _losses(forecast: Forecast | Unsuitable) -> object:
    return (forecast.brier, forecast.log_loss) if isinstance(forecast, Forecast) else forecast


def _distinct(card: CardResult) -> tuple[dict[str, Forecast | Unsuitable], str]:
    """Each forecast once, under its method's name if it has one, and the name of the proposed one."""
    held, first = card.held_out, dict[object, str]()
    for name in sorted(held.forecasts, key=lambda name: (name != card.method, name == "chosen")):
        forecast = held.forecasts[name]
        first.setdefault(
            _losses(forecast) if isinstance(forecast, Forecast) or name not in _FITS else name, name
        )
    proposed = held.after
    if proposed in ("chosen", "refit"):
        proposed = first.get(_losses(held.forecasts[proposed]), proposed)
    first[_losses(held.forecasts[proposed])] = proposed
    return {name: one for name, one in held.forecasts.items() if name in first.values()}, proposed


def _label(r: Report, card: CardResult, name: str) -> str:
    return r.words(
        f"method.{card.method}" if name == "chosen" and card.method not in _FITS else f"forecast.{name}"
    )


def _lines(r: Report, name: str, card: CardResult) -> list[_Line]:
    forecasts, proposed = _distinct(card)
    return [
        _Line(name, _label(r, card, key), forecast, key == proposed)
        for key, forecast in forecasts.items()
        if isinstance(forecast, Forecast)
    ]


def _findings(r: Report, card: CardResult, lines: list[_Line]) -> str:
    """In sentences, how the others compare with the proposed forecast on log-loss, and which had no fit."""
    forecasts, proposed = _distinct(card)
    label = _label(r, card, proposed)
    others = dict[str, list[str]](better=[], tied=[], worse=[])
    for line in lines:
        if line.forecast.differences and not line.is_proposed:
            verdict = line.forecast.differences.log_loss.verdict
            others["tied" if verdict == "same" else verdict].append(r.words("word.quoted", name=line.label))
    said = [
        r.words(f"methods.{verdict}", proposed=label, others=r.listed(names))
        for verdict, names in others.items()
        if names
    ]
    if proposed in _FITS and proposed != card.method:
        said.append(r.words("methods.other_choice", held=label, used=r.words(f"method.{card.method}")))
    said += [
        r.words(
            "methods.unsuitable", method=_label(r, card, name), problem=r.words(f"unsuitable.{one.reason}")
        )
        for name, one in forecasts.items()
        if isinstance(one, Unsuitable)
    ]
    return r.sentences(said)


def _figures(r: Report, forecast: Forecast) -> list[Value]:
    cells: list[Value] = [forecast.mean_pd]
    for loss, skill in zip(LOSSES, (forecast.brier_skill, forecast.log_loss_skill), strict=True):
        lacking = "one_outcome" if is_defined(getattr(forecast, loss)) else "infinite"
        cells += [r.score(forecast, loss), r.figure(skill, lacking)]
    return cells + [r.figure(figure, "one_outcome") for figure in (forecast.auc, forecast.gini, forecast.ks)]


def _gaps(r: Report, forecast: Forecast) -> list[Value]:
    assert forecast.differences is not None
    cells: list[Value] = []
    for gap in (forecast.differences.brier, forecast.differences.log_loss):
        cells += [r.figure(figure, "infinite") for figure in (gap.mean, gap.lower, gap.upper)]
        cells.append(r.words(f"methods.verdict.{gap.verdict}"))
    return cells


def _parts(r: Report, forecast: Forecast) -> list[Value]:
    cells: list[Value] = []
    for parts in (forecast.brier_parts, forecast.log_loss_parts):
        cells += [r.figure(part, "infinite") for part in (parts.miscalibration, parts.discrimination)]
    cells += [r.figure(figure, "no_fit") for figure in (forecast.slope, forecast.intercept)]
    return [*cells, r.words("word.semicolon").join(r.words(f"reading.{key}") for key in forecast.readings)]


def _uncertainty(r: Report, forecast: Forecast) -> str:
    parts = {"brier": forecast.brier_parts.uncertainty, "log_loss": forecast.log_loss_parts.uncertainty}
    return r.words("methods.uncertainty", rate=forecast.observed_rate, **parts)


def _judged(r: Report, card: CardResult) -> str:
    return r.words(
        "methods.judged", held_out=r.held_out(card), rows=card.held_out.rows, defaults=card.held_out.defaults
    )
