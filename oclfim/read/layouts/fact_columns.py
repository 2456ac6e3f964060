"""Facts that come from a table's columns: a group, an outcome, or the truth of a condition. See read/facts.py."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import label_key, text_of, wildcard
from oclfim.read.batch import Batch
from oclfim.read.cells import dates
from oclfim.read.cells.columns import TRUTHS, Column, as_text, distinct_texts, is_among, value_placer
from oclfim.read.cells.numbers import NO_NUMBER
from oclfim.read.facts import UNKNOWN, Category, ColumnFact, Condition, Equals, Number, column_facts, split_period
from oclfim.read.formats.names import column_of, find_column
from oclfim.read.formats.table import Rows, Table
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.measures import TELLING_CELLS, ColumnNumbers, cell_placer
from oclfim.read.layouts.plan import RowValues
from oclfim.read.libraries import make_room_for
from oclfim.read.options import ReadOptions
from oclfim.read.waiting import WaitingBatches

CATEGORY_BYTES = 500  # that a value takes in the tables of `Categories`


class FactState:
    """What a fact has met, in all the tables of an input. Only categories need to remember anything."""

    def __init__(self, fact: ColumnFact) -> None:
        self.fact = fact

    @property
    def is_settled(self) -> bool:
        return True

    def final(self, values: Vector) -> Vector:
        """The fact itself, from what `RowValues.read` gave."""
        return values

    def shown(self, value: Any) -> str:
        return f"{value:g}"


class Categories(FactState):
    """Numbers the cells of a column as they are met, and then their categories: themselves, or their periods."""

    def __init__(
        self, fact: Category, period: str | None, names: list[str], order: str | None, context: Context
    ) -> None:
        super().__init__(fact)
        self._period, self._names, self._lease = period, names, context.job.budget.lease()
        self._order = dates.DayOrder(order)
        self._context = context
        self._zones: set[int] = set()  # the offsets of the times, until there are two
        self._cells: dict[str, int] = {}
        self._meanings: list[dict[str, str]] = []  # of each cell: its category, in each order of day and month
        self._places: dict[str, int] = {}  # of each category in `names`
        self._finals = np.zeros(0, np.int32)  # of each cell

    @property
    def is_settled(self) -> bool:
        return self._order.is_settled

    def read(self, column: Column, missing: Sequence[str], place: Callable[[int], str]) -> Vector:
        indices, cells = dates.distinct_days(column) if self._period else distinct_texts(column)
        if self._period and len(self._zones) < 2 and dates.arrow_times(column) is None:
            self._watch_zones(column)
        if new := [(at, text) for at, text in enumerate(cells) if text not in self._cells]:
            what = f"the values of the {self.fact.option} column"
            self._lease.hold((len(self._cells) + len(new)) * CATEGORY_BYTES, what, "choose a column with fewer")
        absent = {"", *missing}
        for at, text in new:
            if self._cells.setdefault(text, len(self._cells)) == len(self._meanings):
                first_place = functools.partial(value_placer(indices, place), at)
                self._meanings.append(self._meaning("" if text in absent else text, first_place))
        return np.fromiter(map(self._cells.__getitem__, cells), np.int32, len(cells))[indices]

    def final(self, values: Vector) -> Vector:
        order = self._order.chosen()
        if new := self._meanings[len(self._finals) :]:
            places = [self._places.setdefault(meaning[order], len(self._places)) for meaning in new]
            self._finals = np.append(self._finals, np.array(places, np.int32))
            self._names += itertools.islice(self._places, len(self._names), None)
        return self._finals[values]

    def shown(self, value: Any) -> str:
        return repr(self._names[value])

    def _watch_zones(self, column: Column) -> None:
        if any(map(dates.has_zone, as_text(column[:TELLING_CELLS]).to_pylist())):
            texts = as_text(column)
            self._zones.update(np.unique(dates.zone_offsets(texts)[~is_among(texts, NO_NUMBER)]).tolist())
        if len(self._zones) > 1:
            self._context.note(
                self._context.reading.name,
                f"the times of the {self.fact.option} column have several zone offsets. Each goes by its "
                "date as written, so one instant may fall in two groups.",
            )

    def _meaning(self, text: str, place: Callable[[], str]) -> dict[str, str]:
        if not self._period or not text:
            return dict.fromkeys(dates.ORDERS, text)
        if not (days := self._order.meet(text, place)):
            remedy = "Write dates as 2027-01-31, or pass the cell to --missing if it means no value."
            if re.fullmatch(r"\d{9,19}(\.\d+)?", text):
                remedy = (
                    "If the column counts seconds since 1970, convert it to dates first, as "
                    "pandas.to_datetime(column, unit='s') does."
                )
            raise InputError(
                f"{place()}: {text!r:.80} is no date, so it has no {self._period} for {self.fact.option}. {remedy}"
            )
        return {order: dates.period_name(day, self._period) for order, day in days.items()}


def condition_values(condition: str, option: str, table: Table, options: ReadOptions, context: Context) -> RowValues:
    make_room_for("duckdb", context.job)
    from oclfim.read.cells.sql import Engine
    from oclfim.read.layouts.conditions import TableCondition

    context.engine = context.engine or Engine(context.job.work_bytes)
    bound = TableCondition(condition, option, table, options, context.engine)
    return RowValues(bound.columns, bound.truth)


def fact_values(table: Table, options: ReadOptions, context: Context) -> dict[str, RowValues]:
    """How each fact is read from this table. An optional one is given up if the first table lacks its column."""
    reading, values = context.reading, {}
    for name, fact in column_facts(reading.facts).items():
        if isinstance(fact, Condition):
            context.fact_states.setdefault(name, FactState(fact))
            values[name] = condition_values(fact.sql, fact.option, table, options, context)
        elif find_column(table.names, fact.column, by_number=False) is not None and (table.named or not fact.optional):
            values[name] = _column_values(name, fact, column_of(table, fact.column), None, table, options, context)
        elif fact.optional and name not in context.fact_states:
            reading.facts = {other: own for other, own in reading.facts.items() if other != name}
        else:
            column, period = split_period(fact.column) if isinstance(fact, Category) else (fact.column, None)
            if isinstance(fact, Category) and find_column(table.names, column) is None:
                _refuse_other_forms(fact, table)
            values[name] = _column_values(name, fact, column_of(table, column), period, table, options, context)
    return values


def _refuse_other_forms(fact: Category, table: Table) -> None:
    """Such as `ts:hour`, `os,region` or a list."""
    start, *rest = re.split("[:,]", str(fact.column))
    if isinstance(fact.column, list | tuple | set) or (rest and find_column(table.names, start) is not None):
        raise UsageError(
            f"{fact.option} takes one column, alone or with :day, :week, :month or :year, and not {fact.column!r:.80}. "
            "For other groups, add a column that names them."
        )


def _column_values(
    name: str,
    fact: Category | Number | Equals,
    index: int,
    period: str | None,
    table: Table,
    options: ReadOptions,
    context: Context,
) -> RowValues:
    if isinstance(fact, Category):
        if name not in context.fact_states:
            names = context.reading.categories.setdefault(name, [])
            context.fact_states[name] = Categories(fact, period, names, options.date_order, context)
        read = context.fact_states[name].read
        return RowValues(
            [index], lambda rows: read(rows.column(index), options.missing_texts, cell_placer(rows, table, index))
        )
    context.fact_states.setdefault(name, FactState(fact))
    if isinstance(fact, Equals):
        is_pattern = "*" in str(fact.value) and fact.value not in table.column_sample(index)
        return RowValues([index], functools.partial(_equals, index, fact.value, is_pattern, options))
    numbers, remedy = ColumnNumbers(table, index, options), f" To ask about one value, pass {fact.option} COLUMN=VALUE."
    return RowValues([index], lambda rows: numbers.read(rows, f"as {fact.option} needs", remedy))


def _equals(index: int, value: Any, is_pattern: bool, options: ReadOptions, rows: Rows) -> Vector:
    def meaning(text: str) -> Any:
        if text.lower() in TRUTHS:
            return TRUTHS[text.lower()]
        with contextlib.suppress(ValueError):
            if text.lstrip("-")[:1].isdigit() and text.lstrip("-")[:2] not in map("0{}".format, range(10)):
                return int(text) if text.isdecimal() else float(text)  # but 007 is a label
        return label_key(text, ignore_case=options.ignore_case)

    indices, texts = distinct_texts(rows.column(index))
    absent, wanted = {"", *options.missing_texts}, meaning(text_of(value))
    if is_pattern:
        key = functools.partial(label_key, ignore_case=options.ignore_case)
        truths = list(map(bool, map(wildcard(key(value)), map(key, texts))))
    else:
        truths = [meaning(text) == wanted for text in texts]
    return np.where([text in absent for text in texts], UNKNOWN, truths).astype(np.int8)[indices]


def with_final_facts(batches: Iterable[Batch], context: Context) -> Iterator[Batch]:
    """Batches wait while it is not known whether their dates have the day or the month first."""

    def final(batch: Batch) -> Batch:
        facts = {name: state.final(batch.facts[name]) for name, state in context.fact_states.items()}
        return dataclasses.replace(batch, facts={**batch.facts, **facts}) if facts else batch

    waiting = None
    for batch in batches:
        if waiting is None and all(state.is_settled for state in context.fact_states.values()):
            yield final(batch)
        else:
            waiting = waiting or WaitingBatches(context.job)
            waiting.append(batch)
    yield from (final(batch) for batch, _ in waiting or ())


def per_transaction(state: FactState, stated: Vector, row: Vector, size: int, rows_of: Callable[[int], str]) -> Vector:
    """One value for each of a long table's transactions, from those that its rows state. `row` says whose each is."""
    stated, fact = state.final(stated), state.fact
    values = np.empty(size, stated.dtype)
    if isinstance(fact, Condition | Equals):
        for truth in (UNKNOWN, 0, 1):  # each outweighs those before it
            values[row[stated == truth]] = truth
        return values
    values[row] = stated
    chosen = values[row]
    for at in np.flatnonzero((chosen != stated) & ((chosen == chosen) | (stated == stated)))[:1].tolist():
        raise InputError(
            f"{rows_of(at)} have both {state.shown(stated[at])} and {state.shown(chosen[at])} for {fact.option} "
            f"{fact.column}, and a transaction can have only one. If they are two transactions, name that "
            "column with another --id-column."
        )
    return values
