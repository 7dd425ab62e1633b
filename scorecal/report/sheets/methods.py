"""Methods: each card's forecasts side by side on held-out rows."""

from scorecal.report.content import Block, Column, Heading, Row, Sheet, Table, Text, Value
from scorecal.report.sheets.context import Record, Report, short

_RULES = ("brier", "log_loss")
_FITS = ("platt", "smooth", "isotonic")


def methods(r: Report) -> Sheet:
    blocks: list[Block] = []
    for name, card in r.cards.items():
        blocks += [Heading(short(name)), *_comparison(r, short(name), card)]
    periodic = any("keep" in card["held_out"]["forecasts"] for card in r.cards.values())
    guide = [r.words(f"methods.{key}") for key in ("scores", "differences", *["periodic"] * periodic)]
    blocks += [r.heading("methods.reading"), Text(r.sentences(guide), "note")]
    return r.sheet("methods", blocks, landscape=True)


def _distinct(card: Record) -> tuple[dict[str, Record], str]:
    """The forecasts, without "chosen" where it only repeats a method, and the name of the proposed one."""
    held = card["held_out"]
    forecasts, chosen = dict(held["forecasts"]), held["forecasts"]["chosen"]
    for name in sorted(_FITS, key=lambda name: name != card["method"]) if card["method"] in _FITS else ():
        if all(forecasts[name].get(key) == chosen.get(key) for key in (*_RULES, "unsuitable")):
            del forecasts["chosen"]
            return forecasts, name if held["after"] == "chosen" else held["after"]
    if "refit" in forecasts:
        del forecasts["chosen"]
    return forecasts, held["after"]


def _comparison(r: Report, title: str, card: Record) -> list[Block]:
    held = card["held_out"]
    forecasts, proposed = _distinct(card)
    labels = {name: r.words(f"forecast.{name}") for name in forecasts}
    if "chosen" in labels and card["method"] not in _FITS:
        labels["chosen"] = r.words(f"method.{card['method']}")
    sound = {name: forecast for name, forecast in forecasts.items() if "unsuitable" not in forecast}
    said = [
        r.words("methods.judged", held_out=r.held_out(card), rows=held["rows"], defaults=held["defaults"])
    ]
    said += _verdicts(r, sound, labels, proposed)
    if proposed in _FITS and proposed != card["method"]:
        said.append(
            r.words("methods.other_choice", held=labels[proposed], used=r.words(f"method.{card['method']}"))
        )
    blocks: list[Block] = [Text(r.sentences(said))]
    if sound:
        parts = [Column(r.words("column.forecast"), group=title)]
        figures = parts + r.columns(mean_pd="pd")
        for rule in _RULES:
            figures += r.columns(rule, mean="fine", total="points", skill="percent")
            parts += r.columns(f"{rule}_parts", miscalibration="fine", discrimination="fine")
            parts += r.columns(f"{rule}_difference", mean="fine", lower="fine", upper="fine", verdict="text")
        figures += r.columns("pd_ranking", auc="decimal", gini="decimal", ks="decimal")
        figures += r.columns("calibration", slope="ratio", intercept="ratio", reading="prose")
        for columns, cells in ((figures, _figures), (parts, _parts)):
            rows = [
                Row(
                    [labels[name], *cells(r, forecast, name == proposed)],
                    "strong" if name == proposed else "plain",
                )
                for name, forecast in sound.items()
            ]
            blocks.append(Table(columns, rows))
        blocks.append(Text(_shared_figures(r, next(iter(sound.values())), held["score_auc"]), "note"))
    for name in (name for name in forecasts if name not in sound):
        blocks.append(
            r.note("methods.unsuitable", method=labels[name], problem=forecasts[name]["unsuitable"])
        )
    return blocks


def _verdicts(r: Report, sound: dict[str, Record], labels: dict[str, str], proposed: str) -> list[str]:
    """In sentences, how the others compare with the proposed forecast on log-loss."""
    others: dict[str, list[str]] = {"better": [], "tied": [], "worse": []}
    for name, forecast in sound.items():
        if name != proposed and "differences" in forecast:
            verdict = forecast["differences"]["log_loss"]["verdict"]
            others["tied" if verdict == "same" else verdict].append(labels[name])
    return [
        r.words(f"methods.{verdict}", proposed=labels[proposed], others=r.words("word.comma").join(names))
        for verdict, names in others.items()
        if names
    ]


def _figures(r: Report, forecast: Record, _: bool) -> list[Value]:
    cells: list[Value] = [forecast["mean_pd"]]
    for rule in _RULES:
        lacking = "infinite" if forecast[rule] is None else "one_outcome"
        cells.append(r.score(forecast, rule))
        cells += [r.figure(forecast[f"{rule}_{figure}"], lacking) for figure in ("total", "skill")]
    cells += [r.figure(forecast[key], "one_outcome") for key in ("auc", "gini", "ks")]
    cells += [r.figure(forecast[key], "no_fit") for key in ("slope", "intercept")]
    return [*cells, r.words("word.semicolon").join(r.words(f"reading.{key}") for key in forecast["readings"])]


def _parts(r: Report, forecast: Record, is_proposed: bool) -> list[Value]:
    cells: list[Value] = []
    for rule in _RULES:
        parts = forecast[f"{rule}_parts"]
        cells += [r.figure(parts[key], "infinite") for key in ("miscalibration", "discrimination")]
        if is_proposed or "differences" not in forecast:
            cells += [None, None, None, r.words("methods.baseline") if is_proposed else r.undefined("no_fit")]
        else:
            gap = forecast["differences"][rule]
            cells += [r.figure(gap[key], "infinite") for key in ("mean", "lower", "upper")]
            cells.append(r.words(f"methods.verdict.{gap['verdict']}"))
    return cells


def _shared_figures(r: Report, forecast: Record, score_auc: float | None) -> str:
    uncertainty = {rule: forecast[f"{rule}_parts"]["uncertainty"] for rule in _RULES}
    said = [r.words("methods.uncertainty", rate=forecast["observed_rate"], **uncertainty)]
    return r.sentences(said + ([r.words("methods.score_auc", auc=score_auc)] if score_auc else []))
