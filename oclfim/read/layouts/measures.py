"""A table's column as numbers or times, for bins, weights and outcomes."""

import itertools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.cells import dates
from oclfim.read.cells.columns import (
    TRUTHS,
    Column,
    as_numbers,
    as_text,
    distinct,
    is_among,
    is_text,
    take,
    to_arrow,
    to_numpy,
    value_placer,
)
from oclfim.read.cells.numbers import NO_NUMBER, NumberReader, usual_mark
from oclfim.read.facts import Span
from oclfim.read.formats.names import name_of_column
from oclfim.read.formats.table import Rows, Table
from oclfim.read.options import ReadOptions
from oclfim.read.weights import whole_weights

TELLING_CELLS = 256  # the first of a block, from which it is seen whether its values repeat


def cell_placer(rows: Rows, table: Table, index: int) -> Callable[[int], str]:
    return lambda row: f"{rows.place(row)}, column {name_of_column(table, index)}"


class ColumnNumbers:
    def __init__(self, table: Table, index: int, options: ReadOptions) -> None:
        self._table, self._index, self._missing = table, index, options.missing_texts
        self._reader = NumberReader(
            options.decimal, lambda: usual_mark(itertools.chain.from_iterable(table.sample), table.separator)
        )

    def floats(self, rows: Rows) -> tuple[Vector, Vector]:
        """The cells as float64 with NaN for no value, and the rows whose text is no number. True is 1."""
        column, place = rows.column(self._index), cell_placer(rows, self._table, self._index)
        if not self._missing and (typed := as_numbers(column)) is not None:
            return typed.astype(np.float64, copy=False), np.zeros(0, np.int64)
        indices, texts = (np.arange(rows.size), column) if _seldom_repeats(column) else distinct(column)
        texts = as_text(texts)
        stated = np.flatnonzero(~is_among(texts, (*NO_NUMBER, *self._missing)))
        texts, numbers, is_word = (
            take(texts, stated) if len(stated) < len(texts) else texts,
            np.full(len(texts), np.nan),
            np.zeros(len(texts), bool),
        )
        numbers[stated], is_word[stated] = self._reader.floats(
            texts, lambda at: value_placer(indices, place)(stated[at])
        )
        if not is_word.any():
            return numbers[indices], np.zeros(0, np.int64)
        for text, truth in TRUTHS.items():
            said = stated[is_among(texts, (text, text.title(), text.upper()))]
            numbers[said], is_word[said] = truth, False
        return numbers[indices], np.flatnonzero(is_word[indices])

    def read(self, rows: Rows, consequence: str, remedy: str = "") -> Vector:
        """`floats`, where text is an error."""
        numbers, words = self.floats(rows)
        for row in words[:1].tolist():
            raise self.not_a_number(rows, row, consequence, remedy)
        return numbers

    def not_a_number(self, rows: Rows, row: int, consequence: str, remedy: str = "") -> InputError:
        text = as_text(rows.column(self._index)[row : row + 1])[0].as_py()
        return InputError(
            f"{cell_placer(rows, self._table, self._index)(row)}: {text!r:.80} is not a number such as 1234.5, "
            f"{consequence}. Correct it, or pass it to --missing if it means no value.{remedy}"
        )

    def weights(self, rows: Rows) -> Vector:
        """As int64, which holds more digits than a float."""
        indices, values = distinct(rows.column(self._index))
        texts, place = as_text(values), value_placer(indices, rows.place)
        return whole_weights(as_objects(self._reader.plain_or_same(texts, place).to_pylist()), place)[indices]


class ColumnTimes(ColumnNumbers):
    """Dates and times, whose numbers are the seconds since 1970."""

    def __init__(self, table: Table, index: int, options: ReadOptions, order: dates.DayOrder, in_utc: bool) -> None:
        super().__init__(table, index, options)
        self._order, self.in_utc = order, in_utc

    def times(self, rows: Rows) -> tuple[Vector, Vector]:
        """The cells as datetime64 with NaT for no value, and the rows whose text is no date."""
        column, place = rows.column(self._index), cell_placer(rows, self._table, self._index)
        if (typed := dates.arrow_times(column, self.in_utc)) is not None:
            ticks = typed.cast(pa.timestamp("us"), safe=False).view(pa.int64())
            no_time = to_arrow(np.array(["NaT"], "M8[us]").view(np.int64))[0]
            return to_numpy(pc.coalesce(ticks, no_time)).view("M8[us]"), np.zeros(0, np.int64)
        texts, times = as_text(column), np.full(rows.size, "NaT", "M8[us]")
        stated = np.flatnonzero(~is_among(texts, (*NO_NUMBER, *self._missing)))
        times[stated] = dates.timestamps(take(texts, stated), self._order, lambda at: place(stated[at]), self.in_utc)
        return times, stated[np.isnat(times[stated])]

    def floats(self, rows: Rows) -> tuple[Vector, Vector]:
        times, words = self.times(rows)
        return (times - np.datetime64(0, "us")) / np.timedelta64(1, "s"), words


def times_to_cut(table: Table, index: int, options: ReadOptions, earlier: Span | None = None) -> ColumnTimes | None:
    """The column's reader, if its first rows are dates or times, or its `earlier` values were."""
    values = set(table.column_sample(index)).difference(NO_NUMBER, options.missing_texts)
    order = dates.order_of_times(values, options.date_order)
    if earlier and earlier.zone:
        return ColumnTimes(table, index, options, order or dates.DayOrder(options.date_order), earlier.zone == "UTC")
    return None if order is None else ColumnTimes(table, index, options, order, any(map(dates.has_zone, values)))


def _seldom_repeats(column: Column) -> bool:
    """Then it is quicker to read every cell than to find the distinct ones."""
    return (
        isinstance(column, pa.Array)
        and is_text(column.type)
        and 2 * len(column[:TELLING_CELLS].unique()) > TELLING_CELLS
    )
