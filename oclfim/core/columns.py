"""A table of results: named columns of item lists, texts, integers and floats."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists
from oclfim.core.records import record


@record
class Coded:
    """A column with one label, name or key in each row: that of row r is `values[codes[r]]`."""

    codes: Vector
    values: Labels

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Vector | slice) -> "Coded":
        return Coded(self.codes[which], self.values)


@record
class Picked:
    """A column whose rows repeat a few lists: that of row r is `lists[which[r]]`. Writers take it made `plain`."""

    which: Vector
    lists: ItemLists

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, rows: Vector | slice) -> "Picked":
        return Picked(self.which[rows], self.lists)


Column = ItemLists | Coded | Vector
Columns = Mapping[str, Column]
Table = Mapping[str, Column | Picked]


def plain(column: Column | Picked) -> Column:
    return column.lists[column.which] if isinstance(column, Picked) else column


def picked(values: Vector, which: Vector) -> Coded | Vector:
    """The column `values[which]`."""
    return Coded(which, values) if values.dtype == object else values[which]


def joined_ids(parts: Sequence[Vector]) -> Vector:
    """Numbers of different types stay as they are, where NumPy would round some."""
    return np.concatenate(parts, dtype=object if len({part.dtype for part in parts}) > 1 else None)


def row_count(columns: Table) -> int:
    return len(next(iter(columns.values())))


def without_rows(columns: Table) -> Columns:
    return {name: plain(column[:0]) for name, column in columns.items()}


def count_columns(by_length: Mapping[int, int]) -> dict[str, Vector]:
    """The number of results of each length: Python's integers, if one needs more than 63 bits."""
    numbers = list(by_length.values())
    kind = object if max(numbers, default=0) >> 63 else np.int64
    return {"length": np.array(list(by_length), np.int64), "count": np.array(numbers, kind)}


def in_pieces(parts: Iterable[Any], rows: int) -> Iterator[Any]:
    """Cut columns, or anything else that can be sliced, into pieces of at most so many rows. None is empty."""
    for part in parts:
        if 0 < len(part) <= rows:
            yield part
        else:
            yield from (part[first : first + rows] for first in range(0, len(part), rows))
