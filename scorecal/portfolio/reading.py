"""One pass over files or a frame, or a few groupings in an engine."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from scorecal.config.data import DataSettings
from scorecal.core.labels import label_key
from scorecal.core.outcomes import BAD
from scorecal.io.chunk import Chunk, Field
from scorecal.io.source import Source, open_source
from scorecal.portfolio.engines import Engine, engine_name
from scorecal.portfolio.meaning import Interpreter
from scorecal.portfolio.portfolio import Portfolio, ScoreColumn
from scorecal.portfolio.reduction import Reduction
from scorecal.portfolio.unnamed import HEAD_ROWS, Sampler, Unnamed


def read_portfolio(
    data: Any,
    settings: DataSettings,
    columns: Mapping[str, ScoreColumn],
    progress: Callable[[float], None] | None = None,
) -> Portfolio:
    if engine_name(data):
        engine = Engine(data, settings.read_options)
        reduction = Reduction(settings, columns, engine.name)
        _reduce_in_engine(engine, reduction)
        portfolio = reduction.finish(lambda rows: engine.name, [], [])
        return replace(portfolio, unnamed=_sample_in_engine(engine, reduction))
    source = open_source(data, settings.read_options)
    reduction = Reduction(settings, columns, source.name)
    fields = reduction.fields(columns)
    first = next(iter(columns.values()))
    one_book = not any(column.where_fields for column in columns.values())
    sampler = Sampler(settings, (field.name for field in fields), one_book=one_book)
    with ThreadPoolExecutor(1) as pool:
        fingerprints = pool.submit(source.fingerprints, fields)
        for _, batch, chunk in source.scan(fields, progress, also=sampler.positions):
            sampler.add(batch, chunk, reduction.add(chunk, columns), reduction.interpreter, first)
        portfolio = reduction.finish(partial(_places, source, fields), source.files, fingerprints.result())
    return replace(portfolio, unnamed=sampler.finish(), skipped_notes=sum(map(len, source.notes.values())))


def _places(source: Source, fields: list[Field], rows: list[int]) -> str:
    """Rows counted from 0 over all files, as the user sees them. It reads the data again, for an error."""
    places, start = [], 0
    for chunk in source.chunks(fields):
        places += [chunk.place(row - start) for row in rows if start <= row < start + chunk.size]
        start += chunk.size
    return " and ".join(places)


def _sample_in_engine(engine: Engine, reduction: Reduction) -> Unnamed | None:
    """The engine draws some rows, and only if its first ones show a column that is worth a look."""
    settings = reduction.settings
    sampler = Sampler(settings, (field.name for field in reduction.fields(reduction.columns)))
    if not sampler.is_wanted or not sampler.positions(next(open_source(engine.head(HEAD_ROWS)).readers())):
        return None
    interpreter = Interpreter(settings, engine.name)
    first = next(iter(reduction.columns.values()))
    fields = list(dict.fromkeys([*interpreter.fields.values(), first.field, *first.where_fields]))
    table, share = engine.sample([*(field.name for field in fields), *sampler.names])
    source = open_source(table, settings.read_options, name=engine.name)
    for _, batch, chunk in source.scan(fields, also=sampler.positions):
        sampler.add(batch, chunk, interpreter.entries(chunk), interpreter, first)
    return sampler.finish(share)


def _reduce_in_engine(engine: Engine, reduction: Reduction) -> None:
    """One grouping for the totals and one for each card: grouping by all scores at once would return the rows.

    With ids the groups are rows in any case, so one grouping serves.
    """
    interpreter = reduction.interpreter
    if "id" in interpreter.fields:
        for chunk in engine.groups(reduction.fields(reduction.columns)):
            reduction.add(chunk, reduction.columns)
        return
    exposure = interpreter.fields.get("exposure")
    names = [field.name for field in interpreter.fields.values()]
    for column in reduction.columns.values():
        names += [field.name for field in (column.field, *column.where_fields, *column.by_fields)]
    uses = Counter(map(label_key, names))
    if exposure and uses[label_key(exposure.name)] > 1:
        exposure = None  # A column with another use must keep its own values.
    for chunk in engine.groups(reduction.fields([]), exposure):
        reduction.add(chunk, [], defaults=False)
    interpreter.check_outcomes()
    for name in reduction.columns:
        # Of the other cards in use, it matters only whether they have an ordinary score.
        others = (
            reduction.columns[n] for n in reduction.sharing([name]) if n not in reduction.with_rivals([name])
        )
        codes = {other.field: list(other.type.codes) for other in others if uses[label_key(other.name)] == 1}
        for chunk in engine.groups(reduction.fields([name]), exposure, collapsed=codes):
            reduction.add(chunk, [name], totals=False, defaults=False)
    if len(reduction.columns) > 1:
        marker = interpreter.fields.get("default")
        only = None
        if marker and "default_date" not in interpreter.fields:

            def has_defaults(chunk: Chunk) -> Any:
                if marker.kind == "number":
                    return chunk.numbers[marker] > 0
                return interpreter.coding.read(chunk.labels[marker]) == BAD

            only = marker, engine.values_where(marker, has_defaults)
        for chunk in engine.groups(reduction.fields(reduction.columns), exposure, only):
            reduction.add(chunk, reduction.columns, totals=False, cards=False)
