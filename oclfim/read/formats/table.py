"""What every kind of table offers: a sample to tell its layout from, and then blocks of rows."""

import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, ranges
from oclfim.core.errors import InputError
from oclfim.read.cells.columns import Column, blank_cells, strings_of, take
from oclfim.runtime.job import Job

MOST_TITLE_ROWS = 40
FEW_VALUES_SHARE = 0.25
SAMPLE_ROWS, SAMPLE_CELLS = 1000, 50_000


def sample_rows(width: int) -> int:
    return max(8, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, width)))


@dataclass
class Rows:
    """A block of rows that all have the same columns."""

    size: int
    column: Callable[[int], Column]
    place: Callable[[int], str]  # of a row, for an error
    # Several columns at once, if that is cheap: a matrix of numbers, or an array of their texts row by row.
    together: Callable[[Sequence[int]], Any] = lambda _: None
    weights: Vector | None = None  # where the format itself has them
    stated: Vector | None = None  # the rows that are transactions even if the cells that are read are blank
    positions: Vector | None = None  # in the input, once they are known

    def where(self, wanted: Vector) -> "Rows":
        if wanted.all():
            return self
        kept = np.flatnonzero(wanted)

        def together(columns: Sequence[int]) -> Any:
            cells = self.together(columns)
            if isinstance(cells, pa.Array):
                return take(cells, ranges(kept * len(columns), np.full(len(kept), len(columns))))
            return None if cells is None else cells[kept]

        column = functools.cache(lambda index: take(self.column(index), kept))
        per_row = (None if own is None else own[kept] for own in (self.weights, self.stated, self.positions))
        return Rows(len(kept), column, lambda row: self.place(int(kept[row])), together, *per_row)

    def apply(self, function: Callable[[Column], Vector], columns: Sequence[int]) -> Vector:
        """A matrix with a result for each cell of these columns. Columns of one type share a call."""
        if len(columns) > 1 and isinstance(cells := self.together(columns), pa.Array):
            return function(cells).reshape(self.size, len(columns))
        arrays = list(map(self.column, columns))
        if (
            len(arrays) > 1
            and all(isinstance(array, pa.Array) and array.type == arrays[0].type for array in arrays)
            and not pa.types.is_dictionary(arrays[0].type)
        ):
            return function(pa.concat_arrays(arrays)).reshape(len(arrays), self.size).T
        return np.stack(list(map(function, arrays))).T


@dataclass
class RaggedRows:
    """A block of rows of any lengths. Row r holds `cells[offsets[r]:offsets[r + 1]]`."""

    offsets: Vector
    cells: pa.Array
    place: Callable[[int], str]

    def rows(self, width: int | None = None) -> Rows:
        """Short rows are padded. A filled cell beyond `width` means that the columns have slipped."""
        starts, sizes = self.offsets[:-1], np.diff(self.offsets)
        if width is not None and len(long := np.flatnonzero(sizes > width)):
            extra = ranges(starts[long] + width, sizes[long] - width)
            for at in extra[~blank_cells(take(self.cells, extra))][:1]:
                raise too_wide(self.place(int(np.searchsorted(starts, at, "right")) - 1), width)
        padded = functools.cache(lambda: pa.concat_arrays([self.cells, strings_of([""])]))

        def together(columns: Sequence[int]) -> pa.Array:
            indices = np.asarray(columns)
            if (sizes == len(indices)).all() and np.array_equal(indices, np.arange(len(indices))):
                return self.cells
            return take(
                padded(), np.where(sizes[:, None] > indices, starts[:, None] + indices, len(self.cells)).ravel()
            )

        return Rows(len(sizes), lambda index: together([index]), self.place, together)

    def without(self, columns: Collection[int]) -> tuple[Vector, pa.Array]:
        """The sizes of the rows, and their cells, but for these columns."""
        sizes = np.diff(self.offsets)
        if not columns:
            return sizes, self.cells
        kept = np.ones(len(self.cells), bool)
        for index in columns:
            kept[self.offsets[:-1][sizes > index] + index] = False
        return sizes - sum(sizes > index for index in columns), take(self.cells, np.flatnonzero(kept))


def too_wide(place: str, width: int) -> InputError:
    return InputError(
        f"{place}: the row has more than the table's {width} cells. Put quotes around a cell that holds the "
        "separator, or pass --layout baskets if each row is a basket."
    )


class Table(ABC):
    """A table that knows its columns, such as a frame."""

    names: list[Any]
    named = True  # False where the names are only positions
    usual_layout: str | None = None  # of this format, unless the cells are all 0 and 1
    separator = ""  # between the cells of text
    has_own_types = False  # True where a column's cells are of one type in every block, and not text to be read
    is_nested = False  # whether some columns are parts of an object or a struct
    sample: list[list[str]]  # the first rows, as trimmed text

    def __init__(self, name: str, job: Job) -> None:
        self.name, self._job = name, job
        self.lists: set[int] = set()  # the columns whose cells are lists
        self.constants: dict[int, str] = {}  # the columns that come from the names of folders, and their values
        self.unseen: set[int] = set()  # the columns that options name, and that no row has had yet
        self.repeating: set[int] = set()  # the columns that may come as dictionaries, as their values repeat
        self.first_row = 0  # of the sample's rows that are data

    @abstractmethod
    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        """Rows with at least these columns. With `all_others`, every column that comes to light is wanted too."""

    def expect(self, name: Any) -> int | None:
        """Add a column that the first rows lack, if later rows can bring new ones."""
        return None

    def holds_text(self, index: int) -> bool:
        """False for a column of Python's own objects, whose text in the sample is not to be taken apart."""
        return True

    @property
    def data(self) -> list[list[str]]:
        """The rows of the sample that are data, and not blank."""
        return list(filter(any, self.sample[self.first_row :]))

    def column_sample(self, index: int) -> list[str]:
        if index in self.constants:
            return [self.constants[index]]
        return [row[index] if index < len(row) else "" for row in self.sample[self.first_row :]]

    def has_few_values(self, index: int) -> bool:
        """Whether the first rows repeat their values many times."""
        cells = self.column_sample(index)
        return FEW_VALUES_SHARE * len(cells) >= len(set(cells))

    def read(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        """As `blocks`, with the constant columns too."""
        return map(
            self.with_constants, self.blocks([at for at in columns if at not in self.constants] or [0], all_others)
        )

    def with_constants(self, rows: Rows) -> Rows:
        def column(index: int) -> Column:
            if index not in self.constants:
                return rows.column(index)
            return take(strings_of([self.constants[index]]), np.zeros(rows.size, np.int32))

        def together(columns: Sequence[int]) -> Any:
            return rows.together(columns) if self.constants.keys().isdisjoint(columns) else None

        return dataclasses.replace(rows, column=column, together=together) if self.constants else rows


class Grid(Table):
    """Rows of cells as people type them: a title or a header may come first, and rows may be ragged."""

    is_footer: Callable[[list[str], str], bool] | None = None  # whether to skip the last row, given it and its place

    @property
    def width(self) -> int:
        return len(self.names) - len(self.constants)

    @abstractmethod
    def place(self, row: int) -> str:
        """Name a row of the sample."""

    @abstractmethod
    def start_at(self, row: int) -> None:
        """Say which row of the sample is the first to be read."""

    @abstractmethod
    def ragged_blocks(self, unread: Collection[int] = ()) -> Iterator[RaggedRows]:
        """A fault in one of the `unread` columns is none."""

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        return (block.rows(self.width) for block in self.ragged_blocks(set(range(self.width)).difference(columns)))
