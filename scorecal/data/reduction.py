"""From chunks of rows to a portfolio."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from scorecal.config.data import DataSettings
from scorecal.config.use import used_card
from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.errors import ScorecalError, label_listing
from scorecal.data.accounts import NEVER, Accounts, IdColumn, count_sketch, day_numbers
from scorecal.data.accumulator import Accumulator, KeptRows
from scorecal.data.cells import Cells
from scorecal.data.inputs import CardEntries
from scorecal.data.pairs import Pair, PairTally
from scorecal.data.panel import ArrearsColumn, Outcomes, Panel
from scorecal.data.portfolio import Portfolio, ScoreColumn, SharedDefaults
from scorecal.data.rounding import Scores
from scorecal.data.row_status import Entries, Interpreter, last_days
from scorecal.data.segments import SegmentNumbers
from scorecal.data.strata import Strata
from scorecal.data.timing import with_live_book
from scorecal.data.unscored import ScoredMonths, strata_of, unscored_rows, without_rows
from scorecal.io.chunk import Chunk, Field


@dataclass(frozen=True, eq=False)
class _Part:
    """All that is wanted of a chunk of `size` rows.

    `covered` marks the entries that some card covers. `scores` and `segments` are those of each card's `own`
    entries, or of all entries for a card that is not in `own`. `covers` has the rows that each `where` keeps.
    """

    size: int
    entries: Entries
    covered: Mask
    own: dict[str, Mask]
    scores: dict[str, Floats]
    segments: dict[str, Integers]
    covers: dict[str, Mask]

    def side_by_side(self, *cards: str) -> tuple[Entries, list[tuple[Floats, Integers | None]]]:
        """The entries that the cards share, with each card's scores and segments there."""
        shared = np.ones(len(self.covered), dtype=bool)
        for name in self.own.keys() & cards:
            shared &= self.own[name]
        picks = {name: shared[self.own[name]] if name in self.own else shared for name in cards}
        return self.entries.take(shared), [
            (self.scores[name][rows], self.segments[name][rows] if name in self.segments else None)
            for name, rows in picks.items()
        ]


class Reduction:
    """The sums of all the chunks so far.

    Without ids, each part is summed as it comes. With ids, parts wait until all accounts are known.
    """

    def __init__(self, settings: DataSettings, columns: Mapping[str, ScoreColumn], source: str) -> None:
        self.settings, self.columns, self.source = settings, columns, source
        self.interpreter = Interpreter(settings, source)
        roles = self.interpreter.roles
        self._ids = IdColumn(self.interpreter.ids, roles.get("date")) if settings.id else None
        self._arrears = ArrearsColumn(settings, source, roles) if settings.arrears else None
        self._defaulted_on: list[Integers] = []
        self._waiting: list[_Part] = []
        self._with_inputs: list[_Part] = []
        self._owners: Integers | None = None
        self._undated: list[NDArray[np.uint64]] = []
        self._everything = Accumulator(Scores())
        self._scores = {name: self._no_scores(name) for name in columns}
        self._segments = {
            name: SegmentNumbers(f'{source}, column "{column.by}"', "by")
            for name, column in columns.items()
            if column.by
        }
        self._accumulators = {n: Accumulator(s, self._segments.get(n)) for n, s in self._scores.items()}
        self._pairs = {
            pair: PairTally([*map(self._no_scores, pair)], [*map(self._segments.get, pair)])
            for pair in ((column.replaces, name) for name, column in columns.items() if column.replaces)
        }
        self._defaults: list[tuple[Entries, dict[str, Floats], dict[str, Integers]]] = []
        self._scored_months = ScoredMonths(columns)
        self._where_values: dict[str, set[str]] = {name: set() for c in columns.values() for name in c.where}

    def _no_scores(self, name: str) -> Scores:
        return Scores(list(self.columns[name].type.codes), may_round=not self.settings.exact_scores)

    def with_rivals(self, scored: Iterable[str]) -> list[str]:
        """The cards, and those that they would replace."""
        return list(dict.fromkeys(n for name in scored for n in (name, self.columns[name].replaces) if n))

    def sharing(self, scored: Iterable[str]) -> list[str]:
        """The cards in `use`, if their scores decide the rows of any of these or of their rivals."""
        return list(max((self.columns[name].use for name in self.with_rivals(scored)), default=()))

    def fields(self, scored: Collection[str]) -> list[Field]:
        wanted = self.with_rivals(scored)
        scores = [self.columns[name].field for name in (*wanted, *self.sharing(scored))]
        scores += [field for name in wanted for field in self.columns[name].by_fields]
        wheres = [field for column in self.columns.values() for field in column.where_fields]
        arrears = self._arrears.fields if self._arrears else []
        return list(dict.fromkeys([*self.interpreter.fields, *arrears, *scores, *wheres]))

    def add(
        self,
        chunk: Chunk,
        scored: Collection[str],
        *,
        totals: bool = True,
        cards: bool = True,
        defaults: bool = True,
        unmatched: Mask | None = None,
    ) -> Entries:
        """An engine gives the totals, each card and the defaults in chunks of their own."""
        part = self._part(chunk, scored, unmatched)
        if any(column.inputs for column in self.columns.values()):
            self._with_inputs.append(replace(part, scores=dict(part.scores)))
        if totals:
            self.interpreter.note(chunk, part.entries)
            for name, seen in self._where_values.items():
                if len(seen) < 100:
                    seen.update(chunk.labels[Field(name, "label")].values[:100])
        if cards and self.settings.date:
            self._scored_months.add(chunk, part.entries, self.interpreter.met.month, scored)
        if self._arrears:
            self._arrears.add(chunk, part.entries.kept)
        if self._ids:
            ids, roles = self._ids.add(chunk), self.interpreter.roles
            if not self.settings.date:
                self._undated.append(ids[part.entries.rows(self.interpreter.met.used[part.entries.stratum])])
            if "default_date" in roles and not (self.settings.default or self._arrears):
                self._defaulted_on.append(
                    day_numbers(last_days(chunk, roles["default_date"], roles["date"]), NEVER)
                )
            self._waiting.append(part)
        else:
            self._sum(part, scored if cards else (), totals=totals, defaults=defaults)
        return part.entries

    def _part(self, chunk: Chunk, scored: Collection[str], unmatched: Mask | None) -> _Part:
        entries = self.interpreter.entries(chunk, unmatched)
        covers = {name: column.covers(chunk) for name, column in self.columns.items() if column.where}
        if entries.kept is not None:
            covers = {name: covers.get(name, True) & entries.kept for name in self.columns}
        own = {name: rows[entries.row] for name, rows in covers.items()}
        everywhere = len(own) < len(self.columns)
        covered = np.ones(len(entries.stratum), bool) if everywhere else np.logical_or.reduce([*own.values()])
        if use := self.sharing(scored):
            own |= self._taken(chunk, entries, own, use)
        scores, segments = {}, {}
        for name in self.with_rivals(scored):
            column, rows = self.columns[name], entries.rows(own[name]) if name in own else entries.row
            scores[name] = column.scores(chunk, rows)
            for labels in (chunk.labels[field] for field in column.by_fields):
                segments[name] = self._segments[name].of(labels.take(rows))
        return _Part(chunk.size, entries, covered, own, scores, segments, covers)

    def _taken(self, chunk: Chunk, entries: Entries, own: dict[str, Mask], use: list[str]) -> dict[str, Mask]:
        """The entries to which each card in `use` gives their one PD."""
        covers = [own.get(name, np.ones(len(entries.stratum), dtype=bool)) for name in use]
        ordinary = [covered.copy() for covered in covers]
        for name, covered, found in zip(use, covers, ordinary, strict=True):
            column = self.columns[name]
            found[covered] = column.type.is_ordinary(column.scores(chunk, entries.rows(covered)))
        used = used_card(covers, ordinary)
        return {name: used == at for at, name in enumerate(use)}

    def _sum(
        self, part: _Part, cards: Collection[str], *, totals: bool = True, defaults: bool = True
    ) -> None:
        entries = part.entries
        if totals:  # Only the sums by stratum are wanted, so each chunk is pooled at once.
            cell = entries.stratum * 2 + part.covered
            sums = {"count": np.bincount(cell, entries.sums.get("count")).astype(float)}
            if "weight" in entries.sums:
                sums["population"] = np.bincount(cell, entries.sums["weight"])
            filled = np.flatnonzero(sums["count"])
            pooled = Entries(slice(None), filled // 2, {name: found[filled] for name, found in sums.items()})
            self._everything.add(pooled, (filled % 2).astype(float))
        for name in cards:
            taken = entries.take(part.own[name]) if name in part.own else entries
            self._accumulators[name].add(taken, part.scores[name], part.segments.get(name))
        self._add_pairs(part, cards)
        if defaults and len(self.columns) > 1:
            bad = self.interpreter.is_used_default(entries.stratum)
            scores = {name: np.full(bad.sum(), np.inf) for name in self.columns}
            for name, score in part.scores.items():
                if (own := part.own.get(name)) is None:
                    scores[name] = score[bad]
                else:
                    scores[name][own[bad]] = score[bad[own]]
            segments = {n: found[bad[part.own.get(n, slice(None))]] for n, found in part.segments.items()}
            self._defaults.append((entries.take(bad), scores, segments))

    def _add_pairs(self, part: _Part, cards: Collection[str]) -> None:
        for (old, new), tally in self._pairs.items():
            if new in cards:
                tally.add(*part.side_by_side(old, new))

    def _follow_accounts(
        self, ids: IdColumn, place: Callable[[list[int]], str]
    ) -> tuple[NDArray[np.uint64] | None, int | None, Panel | None]:
        """Settle what only all of an account's rows can tell, and then sum the parts that waited for it.

        It gives the hashes of the ids if any repeats, the months between snapshots, and the panel.
        """
        _release_memory()
        accounts, interval, panel = ids.accounts(), None, None
        for rows in self._books() if accounts else ():
            assert accounts
            book = accounts if rows is None else accounts.among(rows)
            ids.refuse_duplicates(book, place, monthly=bool(self._arrears))
            # A where may keep one snapshot of each account, and another card's rows need not be snapshots.
            if not (interval or self._arrears):
                interval = book.interval() or (None if rows is None else accounts.interval())
        if self._arrears:
            outcomes, panel = self._arrears.outcomes(accounts)
            self._complete(outcomes)
            interval = 1
        elif accounts and interval and self._defaulted_on:
            self._complete(self._dated_by_later_rows(accounts))
        self.interpreter.snapshots = interval is not None
        if accounts is None:
            while self._waiting:
                self._sum(self._waiting.pop(0), self.columns)
            return None, interval, panel
        self._owners = accounts.number if self._with_inputs else None
        owners = np.split(accounts.number, np.cumsum([part.size for part in self._waiting]))
        for at, part in enumerate(self._waiting):
            entries = replace(part.entries, obligor=owners[at][part.entries.row])
            self._waiting[at] = replace(part, entries=entries)
            self._sum(self._waiting[at], ())
            self._add_pairs(self._waiting[at], self.columns)
        return accounts.hashes, interval, panel

    def _books(self) -> Iterator[Mask | None]:
        """The distinct sets of rows that the cards cover, within each of which an id stands once on a date."""
        by_where = {repr(column.where): name for name, column in self.columns.items()}
        for name in [by_where["{}"]] if "{}" in by_where else by_where.values():
            parts = [part.covers[name] for part in self._waiting if name in part.covers]
            yield np.concatenate(parts) if parts else None

    def _dated_by_later_rows(self, accounts: Accounts) -> Outcomes:
        """A date of default that stands only in an account's later snapshots applies to its earlier ones."""
        assert accounts.day is not None
        own = np.concatenate(self._defaulted_on)
        later = accounts.least_from_then_on(own)
        rows = np.flatnonzero((own == NEVER) & (later != NEVER))
        days = (numbers[rows].astype("datetime64[D]") for numbers in (accounts.day, later))
        codes, keys = pd.factorize(self.interpreter.outcomes_of(*days))
        code = np.zeros(len(own), dtype=np.int32)
        code[rows] = codes + 1
        return Outcomes(code, np.append(0, keys))

    def _complete(self, outcomes: Outcomes) -> None:
        codes = np.split(outcomes.code, np.cumsum([part.size for part in self._waiting])[:-1])
        parts = [
            (part.entries.stratum, code[part.entries.row])
            for part, code in zip(self._waiting, codes, strict=True)
        ]
        self.interpreter.complete(parts, outcomes.keys)

    def _kept_cells(self, strata: Strata, rank: Integers, hashes: NDArray[np.uint64]) -> dict[str, Cells]:
        parts, self._waiting = self._waiting, []
        rows, cells = KeptRows([part.entries for part in parts], strata, rank, hashes), {}
        for name in self.columns:
            own = np.concatenate([part.own[name] for part in parts]) if name in parts[0].own else None
            score = np.concatenate([part.scores.pop(name) for part in parts])
            segment = None
            if numbers := self._segments.get(name):
                segment = numbers.by_name(np.concatenate([part.segments[name] for part in parts]))
            cells[name] = rows.cells(self._scores[name], score, own, segment)
            _release_memory()
        return cells

    def finish(
        self, place: Callable[[list[int]], str], paths: list[Path], fingerprints: list[dict[str, Any]]
    ) -> Portfolio:
        """The portfolio, once every chunk has been added. `place` names rows, counted from 0, for an error."""
        self.interpreter.check_outcomes()
        self.interpreter.check_sample()
        hashes, interval, panel = self._follow_accounts(self._ids, place) if self._ids else (None,) * 3
        strata, rank, segments = self.interpreter.strata()
        if not len(strata):
            raise ScorecalError(f"{self.source} has no obligors: every count is 0.")
        if strata.filtered.all():
            raise ScorecalError(
                f"{self.source}: no row matches the where of [data]. {self.interpreter.filter.labels_seen}".strip()
            )
        strata = with_live_book(strata, self.settings, interval)
        if hashes is None:
            cards = {name: found.finish(strata, rank) for name, found in self._accumulators.items()}
        else:
            cards = self._kept_cells(strata, rank, hashes)
        for name, cells in cards.items():
            if not cells.sizes.any():
                raise ScorecalError(f"{self.source}: {self._without_rows(name)}")
        everything = self._everything.finish(strata, rank)
        left_out = {name: self._unscored(strata, name, latest=False) for name in cards}
        unscored = {name: unscored_rows(cells, left_out[name]) for name, cells in cards.items()}
        pairs = {}
        for (old, new), tally in self._pairs.items():
            pair = tally.finish(strata, rank, hashes)
            either = self._unscored(strata, old, new, latest=True)
            pairs[new] = Pair(without_rows(pair.old, either), without_rows(pair.new, either))
        return Portfolio(
            self.source,
            self.settings,
            paths,
            fingerprints,
            segments,
            everything,
            {name: without_rows(cells, left_out[name]) for name, cells in cards.items()},
            {name: scores.step for name, scores in self._scores.items()},
            self._shared_defaults(left_out, rank) if self._defaults else None,
            interval is not None,
            panel,
            self.interpreter.outcome_labels,
            self._id_sketch(repeats=hashes is not None),
            pairs,
            {name: found for name, found in unscored.items() if found.rows},
            self.interpreter.filter.dropped,
        )

    def entries_of(self, name: str) -> CardEntries:
        """The entries of a card with inputs, once the portfolio is finished."""
        parts, rank, columns = self._with_inputs, self.interpreter.strata()[1].astype(np.int32), []
        for part, start in zip(parts, accumulate((part.size for part in parts), initial=0), strict=False):
            own = part.own.get(name, np.ones(len(part.covered), dtype=bool))
            entries, rows = part.entries.take(own), part.entries.rows(own)
            order = np.argsort(rows, kind="stable")  # A row of counts has two entries, which lie apart.
            found: list[Any] = [(start + rows).astype(np.uint32), rank[entries.stratum], part.scores[name]]
            found += [entries.sums.get("count"), entries.sums.get("weight"), part.segments.get(name)]
            columns.append([None if column is None else column[order] for column in found])
        row, stratum, score, count, weight, segment = (
            _joined(column) for column in zip(*columns, strict=True)
        )
        numbers = self._segments.get(name)
        labels = numbers.by_name(segment) if numbers else None
        obligor = None if self._owners is None else self._owners[row]
        return CardEntries(row, stratum, count, weight, score, labels, obligor)

    def _unscored(self, strata: Strata, *cards: str, latest: bool) -> Mask:
        return strata_of(
            strata, {m for name in cards for m in self._scored_months.left_out(name, latest=latest)}
        )

    def _without_rows(self, name: str) -> str:
        column = self.columns[name]
        seen = "; ".join(f'"{c}" has {label_listing(self._where_values[c])}' for c in column.where)
        if len(column.use) < 2:
            return f'no row matches the where of card "{name}". Column {seen}.'
        return (
            f'card "{name}" is never used: the other cards in use under [portfolio] take every row that it '
            "covers. Take it out of use, or declare their codes for no score as special."
        ) + (f" Column {seen}." if seen else "")

    def _id_sketch(self, *, repeats: bool) -> str | None:
        if not self._undated:
            return None
        ids = np.concatenate(self._undated)
        return count_sketch(pd.unique(ids) if repeats else ids)

    def _shared_defaults(self, left_out: Mapping[str, Mask], rank: Integers) -> SharedDefaults:
        parts: Sequence[Entries] = [entries for entries, *_ in self._defaults]

        def joined(name: str) -> Floats:
            return np.concatenate(
                [e.sums.get(name, e.sums.get("count", np.ones(len(e.stratum)))) for e in parts]
            )

        scores = {
            name: np.concatenate([scores[name] for _, scores, _ in self._defaults]) for name in self.columns
        }
        owners = [entries.obligor for entries in parts if entries.obligor is not None]
        obligor = np.unique(np.concatenate(owners), return_inverse=True)[1] if owners else None
        stratum, segments = rank[np.concatenate([entries.stratum for entries in parts])], {}
        for name, score in scores.items():
            gone = left_out[name][stratum]
            if numbers := self._segments.get(name):
                segment = np.concatenate([found[name] for *_, found in self._defaults])
                segments[name] = numbers.by_name(segment[~gone[~np.isinf(score)]])
            score[gone] = np.inf
        return SharedDefaults(scores, segments, joined("weight"), joined("squares"), obligor)


def _joined(parts: Sequence[Any]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)


def _release_memory() -> None:
    """Parsed columns are Arrow's, which keeps what they took for itself unless it is told otherwise."""
    pa.default_memory_pool().release_unused()
