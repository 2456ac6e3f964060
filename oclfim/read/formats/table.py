"""What every kind of table offers: a sample to tell its layout from, and then blocks of rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, ranges
from oclfim.core.errors import InputError
from oclfim.read.formats.columns import Column, blank_cells, strings_of, take, to_arrow

MOST_TITLE_ROWS = 40
SAMPLE_ROWS, SAMPLE_CELLS = 1000, 50_000


def sample_rows(width: int) -> int:
    return max(8, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, width)))


@dataclass
class Rows:
    """A block of rows that all have the same columns."""

    size: int
    column: Callable[[int], Column]
    place: Callable[[int], str]  # of a row, for an error
    numbers: Callable[[Sequence[int]], Vector | None] = lambda _: None  # these columns as one matrix, if that is cheap

    def where(self, wanted: Vector) -> "Rows":
        if wanted.all():
            return self
        kept = np.flatnonzero(wanted)

        def numbers(columns: Sequence[int]) -> Vector | None:
            return None if (matrix := self.numbers(columns)) is None else matrix[kept]

        return Rows(
            len(kept), lambda index: take(self.column(index), kept), lambda row: self.place(int(kept[row])), numbers
        )

    def apply(self, function: Callable[[Column], Vector], columns: Sequence[int]) -> Vector:
        """A matrix with a result for each cell of these columns. Columns of one type share a call."""
        arrays = list(map(self.column, columns))
        if len(arrays) > 1 and all(isinstance(array, pa.Array) and array.type == arrays[0].type for array in arrays):
            return function(pa.concat_arrays(arrays)).reshape(len(arrays), self.size).T
        return np.stack(list(map(function, arrays))).T


@dataclass
class Ragged:
    """A block of rows of any lengths. Row r holds `cells[offsets[r]:offsets[r + 1]]`."""

    offsets: Vector
    cells: pa.Array
    place: Callable[[int], str]

    def rows(self, width: int | None = None) -> Rows:
        """Short rows are padded. A filled cell beyond `width` means that the columns have slipped."""
        starts, sizes = self.offsets[:-1], np.diff(self.offsets)
        if width is not None and len(long := np.flatnonzero(sizes > width)):
            extra = ranges(starts[long] + width, sizes[long] - width)
            for at in extra[~blank_cells(self.cells.take(to_arrow(extra)))][:1]:
                raise too_wide(self.place(int(np.searchsorted(starts, at, "right")) - 1), width)
        padded = pa.concat_arrays([self.cells, strings_of([""])])

        def column(index: int) -> Column:
            return padded.take(to_arrow(np.where(sizes > index, starts + index, len(self.cells))))

        return Rows(len(sizes), column, self.place)

    def without(self, columns: Collection[int]) -> tuple[Vector, pa.Array]:
        """The sizes of the rows, and their cells, but for these columns."""
        sizes = np.diff(self.offsets)
        if not columns:
            return sizes, self.cells
        kept = np.ones(len(self.cells), bool)
        for index in columns:
            kept[self.offsets[:-1][sizes > index] + index] = False
        return sizes - sum(sizes > index for index in columns), self.cells.take(to_arrow(np.flatnonzero(kept)))


def too_wide(place: str, width: int) -> InputError:
    return InputError(
        f"{place}: the row has more than the table's {width} cells. Put quotes around a cell that holds the "
        "separator, or pass --layout baskets if each row is a basket."
    )


class Table(ABC):
    """A table that knows its columns, such as a frame."""

    name: str
    names: list[Any]
    named = True  # False where the names are only positions
    usual_layout: str | None = None  # of this format, unless the cells are all 0 and 1
    lists: Collection[int] = ()  # the columns whose cells are lists
    missing: tuple[str, ...] = ()  # what this format writes for no value
    separator = ""  # between the cells of text
    sample: list[list[str]]  # the first rows, as trimmed text

    @abstractmethod
    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        """Rows with at least these columns. If `closed`, a column that `names` lacks would be lost, and is an error."""


class Grid(Table):
    """Rows of cells as people type them: a title or a header may come first, and rows may be ragged."""

    is_footer: Callable[[list[str], str], bool] | None = None  # whether to skip the last row, given it and its place

    @abstractmethod
    def place(self, row: int) -> str:
        """Name a row of the sample."""

    @abstractmethod
    def start_at(self, row: int) -> None:
        """Say which row of the sample is the first of the data."""

    @abstractmethod
    def ragged_blocks(self) -> Iterator[Ragged]: ...

    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        return (block.rows(len(self.names)) for block in self.ragged_blocks())
