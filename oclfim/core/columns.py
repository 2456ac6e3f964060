"""A table of results: named columns of item lists, texts, integers and floats."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from oclfim.core.arrays import Vector
from oclfim.core.labels import Labels
from oclfim.core.ragged import ItemLists


@dataclass(frozen=True)
class Coded:
    """A column with one label, name or key in each row: that of row r is `values[codes[r]]`."""

    codes: Vector
    values: Labels

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Vector | slice) -> "Coded":
        return Coded(self.codes[which], self.values)


Column = ItemLists | Coded | Vector
Columns = Mapping[str, Column]


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def in_pieces(parts: Iterable[Any], rows: int) -> Iterator[Any]:
    """Cut columns, or anything else that can be sliced, into pieces of at most so many rows. None is empty."""
    for part in parts:
        if 0 < len(part) <= rows:
            yield part
        else:
            yield from (part[first : first + rows] for first in range(0, len(part), rows))
