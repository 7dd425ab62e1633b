"""The workbook of a replay: the policies side by side, and then each step."""

from pathlib import Path

from scorecal.core.wording import Wording
from scorecal.report.content import (
    Axis,
    Block,
    CategoryChart,
    Charts,
    Column,
    Format,
    Row,
    Series,
    Sheet,
    Table,
    Text,
    Value,
)
from scorecal.report.sheets.context import short, source_name
from scorecal.report.theme import Look
from scorecal.report.xlsx.workbook import write_workbook
from scorecal.results.forecasts import Differences
from scorecal.results.replay import Forward, ReplayResults, ReplayStep, verdicts


def write_replay(results: ReplayResults, look: Look, path: Path) -> None:
    words, cards = look.wording, list(dict.fromkeys(step.card for step in results.steps))
    about = words(
        "replay.subtitle",
        data=short(source_name(results.data)),
        first=results.steps[0].as_of,
        last=results.steps[-1].as_of,
    )
    blocks: list[Block] = [
        Text(words("word.space").join(verdicts(results, words)), "lead"),
        _records(results, words),
    ]
    blocks.append(
        Text(words("replay.note", months=results.every_months, horizon=results.horizon_months), "note")
    )
    for name in cards:
        if steps := [step for step in results.steps if step.card == name and step.forward["config"].rows]:
            blocks.append(Charts([_chart(name, steps, words)]))
    summary = Sheet(words("replay.sheet"), words("replay.title"), about, blocks, landscape=True)
    steps_sheet = Sheet(
        words("replay.steps"), words("replay.steps"), about, [_steps(results, words)], landscape=True
    )
    write_workbook([summary, steps_sheet], look, path)


def _columns(words: Wording, group: str = "", **formats: Format) -> list[Column]:
    return [Column(words(f"column.{key}"), format, group=group) for key, format in formats.items()]


def _figures(forward: Forward) -> list[Value]:
    figures = forward.observed_over_expected, forward.brier, forward.log_loss
    return [forward.rows, forward.defaults, *figures] if forward.rows else [None] * 5


def _forward_columns(words: Wording) -> list[Column]:
    above = words("replay.forward")
    return _columns(
        words, above, rows="count", defaults="count", ratio="ratio", brier="fine", log_loss="fine"
    )


def _records(results: ReplayResults, words: Wording) -> Table:
    columns = _columns(words, card="text", policy="text", changes="count") + _forward_columns(words)
    rows = [
        Row(
            [
                short(one.card),
                words(f"replay.policy.{one.policy}"),
                one.changes,
                *_figures(one.forward),
                one.level_error if one.forward.rows else None,
                *_paired(one.differences, words),
            ],
            "strong" if one.policy == "config" else "plain",
        )
        for one in results.records
    ]
    columns += _columns(words, words("replay.forward"), level_error="percent")
    return Table(
        columns + _columns(words, words("replay.paired"), lower="fine", upper="fine", reading="text"), rows
    )


def _paired(differences: Differences | None, words: Wording) -> list[Value]:
    if differences is None:
        return [None] * 3
    found = differences.log_loss
    return [found.lower, found.upper, words(f"replay.verdict.{found.verdict}")]


def _chart(name: str, steps: list[ReplayStep], words: Wording) -> CategoryChart:
    rates = [step.forward["config"].observed_rate for step in steps]
    series = [Series(words("series.observed"), rates, draw="bars", colour="muted")]
    for place, policy in enumerate(steps[0].forward):
        pds = [step.forward[policy].mean_pd for step in steps]
        label = words(f"replay.policy.{policy}")
        series.append(Series(label, pds, draw="dashed" if place else "line+markers", colour=place))
    title = words("replay.chart", card=short(name, 20))
    axis = Axis(words("axis.pd_or_rate"), "pd", low=0)
    return CategoryChart(title, words("column.as_of"), axis, [step.as_of[:7] for step in steps], series)


def _steps(results: ReplayResults, words: Wording) -> Table:
    columns = _columns(words, as_of="text", card="text", decision="text", mean_pd="pd") + _forward_columns(
        words
    )
    rows: list[list[Value]] = [
        [
            step.as_of,
            short(step.card),
            words(f"verdict.{step.decision}"),
            step.mean_pd,
            *_figures(step.forward["config"]),
            words.say(step.why),
        ]
        for step in results.steps
    ]
    return Table(columns + _columns(words, reason="prose"), rows)
