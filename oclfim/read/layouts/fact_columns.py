"""Facts that come from a table's columns: a group, an outcome, or the truth of a condition. See read/facts.py."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import label_key
from oclfim.read.batch import Batch
from oclfim.read.facts import PERIODS, UNKNOWN, Category, ColumnFact, Condition, Number, column_facts
from oclfim.read.formats import dates
from oclfim.read.formats.columns import Column, as_numbers, as_text, distinct, is_among, take
from oclfim.read.formats.names import column_of, find_column
from oclfim.read.formats.numbers import NumberReader, usual_mark
from oclfim.read.formats.table import Rows, Table
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.waiting import WaitingBatches
from oclfim.runtime.job import Job

CATEGORY_BYTES = 300  # that a value takes in the tables below
TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass
class FactColumn:
    """One fact in one table."""

    columns: list[int]
    read: Callable[[Rows], Vector]  # a value per row, which `Tally.final` completes


class Tally:
    """What a fact has met, in all the tables of an input. Only categories need to remember anything."""

    is_settled = True

    def __init__(self, fact: ColumnFact) -> None:
        self.fact = fact

    def final(self, values: Vector) -> Vector:
        return values

    def shown(self, value: Any) -> str:
        return f"{value:g}"


class Categories(Tally):
    """Numbers the cells of a column as they are met, and then their categories: themselves, or their periods."""

    def __init__(self, fact: Category, period: str | None, names: list[str], order: str | None, job: Job) -> None:
        super().__init__(fact)
        self._period, self._names, self._lease = period, names, job.budget.lease()
        self._orders = {order} if order else set(dates.ORDERS)
        self._cells: dict[str, int] = {}
        self._meanings: list[dict[str, str]] = []  # of each cell: its category, in each order of day and month
        self._doubt = ""  # the first cell whose category depends on that order, and its place
        self._places: dict[str, int] = {}
        self._finals = np.zeros(0, np.int32)

    @property
    def is_settled(self) -> bool:  # type: ignore[override]
        return not self._doubt or len(self._orders) == 1

    def read(self, column: Column, missing: Sequence[Any], place: Callable[[int], str]) -> Vector:
        indices, values = distinct(_days(column) if self._period else column)
        texts = as_text(values)
        absent = is_among(texts, missing)
        if self._period:
            shorter, texts = distinct(pc.replace_substring_regex(texts, dates.TIME, ""))
            indices, absent = shorter[indices], np.bincount(shorter, absent) > 0
        cells = ["" if is_absent else text for text, is_absent in zip(texts.to_pylist(), absent.tolist(), strict=True)]
        what = f"the values of the {self.fact.option} column"
        self._lease.hold((len(self._cells) + len(cells)) * CATEGORY_BYTES, what, "choose a column with fewer")
        for at, text in enumerate(cells):
            if text not in self._cells:
                self._meanings.append(self._meaning(text, lambda at=at: place(int(np.argmax(indices == at)))))  # type: ignore[misc]
                self._cells[text] = len(self._cells)
        return np.fromiter(map(self._cells.__getitem__, cells), np.int32, len(cells))[indices]

    def final(self, values: Vector) -> Vector:
        if not self.is_settled:
            raise InputError(
                f"{self._doubt} may have its day or its month first, and no other date settles it. "
                "Pass --date-order dmy or --date-order mdy."
            )
        names = [meaning[min(self._orders)] for meaning in self._meanings[len(self._finals) :]]
        if names:
            places = [self._places.setdefault(name, len(self._places)) for name in names]
            self._finals = np.append(self._finals, np.array(places, np.int32))
            self._names += itertools.islice(self._places, len(self._names), None)
        return self._finals[values]

    def shown(self, value: Any) -> str:
        return repr(self._names[value])

    def _meaning(self, text: str, place: Callable[[], str]) -> dict[str, str]:
        if not self._period or not text:
            return dict.fromkeys(dates.ORDERS, label_key(text))
        days = dates.readings(text)
        if not self._orders.intersection(days):
            cause = "has its day and its month in another order than the column is read with" if days else "is no date"
            raise InputError(
                f"{place()}: {text!r:.80} {cause}, so it has no {self._period} for {self.fact.option}. "
                "Write dates as 2027-01-31, or pass the cell to --missing if it means no value."
            )
        self._orders.intersection_update(days)
        meaning = {order: dates.period_name(day, self._period) for order, day in days.items()}
        if not self._doubt and len(set(meaning.values())) > 1:
            self._doubt = f"{place()}: the date {text!r}"
        return meaning


def _days(column: Column) -> Column:
    """Drop the time where that is quick, so that few distinct values are left."""
    if not isinstance(column, pa.Array) or not len(column):
        return column
    if pa.types.is_timestamp(column.type):
        return (pc.local_timestamp(column) if column.type.tz else column).cast(pa.date32(), safe=False)
    return column


def fact_columns(table: Table, options: ReadOptions, reading: Reading, job: Job) -> dict[str, FactColumn]:
    return {
        name: _fact_column(name, fact, table, options, reading, job)
        for name, fact in column_facts(reading.facts).items()
    }


def _fact_column(
    name: str, fact: ColumnFact, table: Table, options: ReadOptions, reading: Reading, job: Job
) -> FactColumn:
    missing = (*options.missing, *table.missing)
    if isinstance(fact, Condition):
        from oclfim.read.formats.sql import TableCondition

        reading.tallies.setdefault(name, Tally(fact))
        condition = TableCondition(fact.sql, fact.option, table, options, job)
        return FactColumn(condition.columns, condition.truth)
    if isinstance(fact, Number):
        reading.tallies.setdefault(name, Tally(fact))
        index = column_of(table, fact.column)
        numbers = ColumnNumbers(table, index, options, f"so it cannot serve {fact.option}")
        return FactColumn([index], numbers.read)
    column, period = split_period(fact.column)
    if find_column(table.names, fact.column, by_number=False) is not None:
        column, period = fact.column, None
    index = column_of(table, column)
    if name not in reading.tallies:
        reading.tallies[name] = Categories(
            fact, period, reading.categories.setdefault(name, []), options.date_order, job
        )
    tally = reading.tallies[name]
    return FactColumn([index], lambda rows: tally.read(rows.column(index), missing, _placer(rows, table.names[index])))


def split_period(column: Any) -> tuple[Any, str | None]:
    name, colon, period = str(column).rpartition(":")
    return (name, period.lower()) if colon and period.lower() in PERIODS else (column, None)


def _placer(rows: Rows, name: Any) -> Callable[[int], str]:
    return lambda row: f"{rows.place(row)}, column {name}"


class ColumnNumbers:
    """A column as float64, with NaN for no value. `consequence` goes into the error for a cell that is no number."""

    def __init__(self, table: Table, index: int, options: ReadOptions, consequence: str) -> None:
        self._index, self._name, self._consequence = index, table.names[index], consequence
        self._missing = ("", *options.missing, *table.missing)
        self._reader = NumberReader(
            options.decimal, lambda: usual_mark(itertools.chain.from_iterable(table.sample), table.separator)
        )

    def read(self, rows: Rows) -> Vector:
        column, place = rows.column(self._index), _placer(rows, self._name)
        if len(self._missing) == 1 and (typed := as_numbers(column)) is not None:
            return typed.astype(np.float64)
        indices, values = distinct(column)
        texts = as_text(values)
        stated = np.flatnonzero(~is_among(texts, self._missing))
        numbers = np.full(len(texts), np.nan)

        def place_of(at: int) -> str:
            return place(int(np.argmax(indices == stated[at])))

        numbers[stated], is_text = self._reader.floats(take(texts, stated), place_of)
        for at in np.flatnonzero(is_text).tolist():
            if (text := texts[int(stated[at])].as_py()).lower() not in TRUTHS:
                raise InputError(
                    f"{place_of(at)}: {text!r:.80} is not a number such as 1234.5, {self._consequence}. "
                    "Correct it, or pass it to --missing if it means no value."
                )
            numbers[stated[at]] = TRUTHS[text.lower()]
        return numbers[indices]


def with_final_facts(batches: Iterable[Batch], reading: Reading, job: Job) -> Iterator[Batch]:
    """Batches wait while it is not known whether their dates have the day or the month first."""

    def final(batch: Batch) -> Batch:
        facts = {name: tally.final(batch.facts[name]) for name, tally in reading.tallies.items()}
        return dataclasses.replace(batch, facts={**batch.facts, **facts})

    waiting = None
    for batch in batches:
        if waiting is None and all(tally.is_settled for tally in reading.tallies.values()):
            yield final(batch)
        else:
            waiting = waiting or WaitingBatches(job)
            waiting.append(batch)
    yield from (final(batch) for batch, _ in waiting or ())


def per_transaction(tally: Tally, stated: Vector, row: Vector, size: int, rows_of: Callable[[int], str]) -> Vector:
    """One value for each of a long table's transactions, from those that its rows state. `row` says whose each is."""
    stated = tally.final(stated)
    values = np.empty(size, stated.dtype)
    if isinstance(tally.fact, Condition):
        for truth in (0, UNKNOWN, 1):  # as SQL's OR has it, each outweighs those before it
            values[row[stated == truth]] = truth
        return values
    values[row] = stated
    chosen = values[row]
    for at in np.flatnonzero((chosen != stated) & ((chosen == chosen) | (stated == stated)))[:1].tolist():
        raise InputError(
            f"{rows_of(at)} have both {tally.shown(stated[at])} and {tally.shown(chosen[at])} for {tally.fact.option} "
            f"{tally.fact.column}, and a transaction can have only one. If they are two transactions, name that "
            "column with another --id-column."
        )
    return values
