"""One pass over files or a frame, or a few groupings in an engine."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scorecal.config.data import DataSettings
from scorecal.config.rows import Join
from scorecal.core.errors import ScorecalError, suggestion
from scorecal.core.labels import label_key
from scorecal.data.engines import Engine, engine_name
from scorecal.data.inputs import Inputs, number_field
from scorecal.data.portfolio import Joined, Portfolio, ScoreColumn
from scorecal.data.reduction import Reduction
from scorecal.data.row_status import Interpreter
from scorecal.data.timing import OPEN_END
from scorecal.data.undeclared import HEAD_ROWS, Sampler, UndeclaredColumns, first_rows
from scorecal.io.chunk import Chunk, Field
from scorecal.io.join import JoinedFile
from scorecal.io.reader import EmptyError
from scorecal.io.source import Source, open_source
from scorecal.io.survey import Profile


def read_portfolio(
    data: Any,
    settings: DataSettings,
    columns: Mapping[str, ScoreColumn],
    progress: Callable[[float], None] | None = None,
) -> Portfolio:
    inputs = list(dict.fromkeys(name for column in columns.values() for name in column.inputs))
    if engine_name(data):
        engine = Engine(data, settings.read_options)
        if settings.join:
            raise ScorecalError(
                f"join adds files to files or to a pandas frame. Join {engine.name} in its own engine, with a left "
                "join, and remove join from [data]."
            )
        reduction = Reduction(settings, columns, engine.name)
        if not inputs:
            _reduce_in_engine(engine, reduction)
            portfolio = reduction.finish(lambda rows: engine.name, [], [])
            return replace(portfolio, undeclared=_sample_in_engine(engine, reduction))
        # Groups by every input would be the rows in any case.
        source = engine.rows([*(field.name for field in reduction.fields(columns)), *inputs])
    else:
        source = open_source(data, settings.read_options)
        reduction = Reduction(settings, columns, source.name)
    fields, joins = _with_joins(reduction.fields(columns), settings)
    found = heads(source, settings, fields[0].name) if inputs else {}
    if inputs and not found:
        raise EmptyError(source.name)
    kinds = {name: _input_field(name, found, source.name) for name in inputs}
    first = next(iter(columns.values()))
    sampler = Sampler(settings, (field.name for field in reduction.fields(columns)), joins=joins)
    with ThreadPoolExecutor(1) as pool:
        fingerprints = pool.submit(source.fingerprints, fields)
        for reader, batch, chunk in source.scan(fields, progress, also=sampler.positions):
            unmatched = None
            for file in joins:
                file.check_apart(reader)
                unmatched = file.add_to(chunk) | (False if unmatched is None else unmatched)
            sampler.add(
                batch, chunk, reduction.add(chunk, columns, unmatched=unmatched), reduction.interpreter, first
            )
        portfolio = reduction.finish(partial(_places, source, fields), source.files, fingerprints.result())
    entries = {name: reduction.entries_of(name) for name, column in columns.items() if column.inputs}
    return replace(
        portfolio,
        joins=[_joined(file, reduction.interpreter) for file in joins],
        undeclared=sampler.finish(),
        skipped_notes=sum(map(len, source.notes.values())),
        inputs=Inputs(source.name, kinds, partial(_chunks, source, settings), entries) if inputs else None,
    )


def _with_joins(needed: Sequence[Field], settings: DataSettings) -> tuple[list[Field], list[JoinedFile]]:
    """The fields that the data themselves must have, and the joined files, which have the others."""
    wanted = [*needed, *(Field(key, "id") for join in settings.join for key in join.on)]
    fields, joins = list(dict.fromkeys(wanted)), []
    for join in settings.join:
        joins.append(JoinedFile(_joined_source(join, settings), join.on, wanted))
        if twice := [field.name for field in joins[-1].fields if field not in fields]:
            raise ScorecalError(
                f'{joins[-1].source.name}: an earlier joined file has a column "{twice[0]}" too. Rename one.'
            )
        fields = [field for field in fields if field not in joins[-1].fields]
    return fields, joins


def _joined_source(join: Join, settings: DataSettings) -> Source:
    return open_source(
        join.paths, replace(settings.read_options, sheet=join.sheet, columns=None, counts=False)
    )


def _chunks(source: Source, settings: DataSettings, needed: Sequence[Field]) -> Iterator[Chunk]:
    fields, joins = _with_joins(needed, settings)
    for reader, _, chunk in source.scan(fields):
        for file in joins:
            file.check_apart(reader)
            file.add_to(chunk)
        yield chunk


def heads(data: Any, settings: DataSettings, column: str) -> dict[str, Profile]:
    """The first rows of every column of the data and of the joined files, by `label_key`.

    The data's header is found by the name of one `column`.
    """
    if engine_name(data):
        data = Engine(data, settings.read_options).head(HEAD_ROWS)
    source = data if isinstance(data, Source) else open_source(data, settings.read_options)
    readers = [next(_joined_source(join, settings).readers(join.on)) for join in settings.join]
    readers.append(next(source.readers([settings.join[0].on[0] if settings.join else column])))
    return {
        label_key(one.name): one for reader in readers for one in first_rows(reader, settings.read_options)
    }


def _input_field(name: str, columns: Mapping[str, Profile], source: str) -> Field:
    """An input holds numbers unless its first rows show labels."""
    if (column := columns.get(label_key(name))) is None:
        hint = suggestion(name, [one.name for one in columns.values()])
        raise ScorecalError(f'{source} has no column "{name}", which inputs names.{hint}')
    if column.numbers:
        return number_field(name, column.numbers.words)
    return Field(name, "label") if column.counts or column.labels is None else number_field(name, ())


def _joined(file: JoinedFile, interpreter: Interpreter) -> Joined:
    rows, outcome, settings, bad = file.rows, interpreter.outcome, interpreter.settings, None
    if outcome and outcome.fields[0] in file.fields:
        bad = outcome.read(rows)[0]
    elif (field := interpreter.roles.get("default_date")) and field in file.fields:
        bad = rows.dates[field] <= (np.datetime64(settings.as_of) if settings.as_of else OPEN_END)
    defaults = (None, None) if bad is None else (int(bad.sum()), int(bad[~file.matched].sum()))
    source = file.source
    return Joined(
        source.name, source.files, source.fingerprints([]), rows.size, int((~file.matched).sum()), *defaults
    )


def _places(source: Source, fields: list[Field], rows: list[int]) -> str:
    """Rows counted from 0 over all files, as the user sees them. It reads the data again, for an error."""
    places, start = [], 0
    for chunk in source.chunks(fields):
        places += [chunk.place(row - start) for row in rows if start <= row < start + chunk.size]
        start += chunk.size
    return " and ".join(places)


def _sample_in_engine(engine: Engine, reduction: Reduction) -> UndeclaredColumns | None:
    """The engine draws some rows, and only if its first ones show a column that is worth a look."""
    settings = reduction.settings
    sampler = Sampler(settings, (field.name for field in reduction.fields(reduction.columns)))
    if not sampler.is_wanted or not sampler.positions(next(open_source(engine.head(HEAD_ROWS)).readers())):
        return None
    interpreter = Interpreter(settings, engine.name)
    first = next(iter(reduction.columns.values()))
    fields = list(dict.fromkeys([*interpreter.fields, first.field, *first.where_fields]))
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
    if interpreter.ids:
        for chunk in engine.groups(reduction.fields(reduction.columns)):
            reduction.add(chunk, reduction.columns)
        return
    exposure = interpreter.roles.get("exposure")
    names = [field.name for field in interpreter.fields]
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
        outcome, only = interpreter.outcome, None
        if outcome and "default_date" not in interpreter.roles:
            only = (
                outcome.fields[0],
                engine.values_where(outcome.fields, lambda chunk: outcome.read(chunk)[0]),
            )
        for chunk in engine.groups(reduction.fields(reduction.columns), exposure, only):
            reduction.add(chunk, reduction.columns, totals=False, cards=False)
