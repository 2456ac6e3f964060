"""Tables whose columns have types: pandas frames and NumPy arrays, and a series of tables read as one."""

import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects, text_of
from oclfim.read.cells.columns import LISTS, Column, one_array
from oclfim.read.formats.lists import not_split
from oclfim.read.formats.table import Rows, Table, sample_rows
from oclfim.runtime.job import Job

LEAST_ROWS = 4096  # in a block if memory allows, as each column of a block costs some microseconds


def rows_per_block(job: Job, columns: int) -> int:
    columns = max(1, columns)
    least = 1 if job.tuning.block_bytes else min(LEAST_ROWS, job.work_bytes // (32 * columns))
    return max(1, least, job.block_bytes // (8 * columns))


def _texts(rows: Iterable[Iterable[Any]]) -> list[list[str]]:
    return [list(map(text_of, row)) for row in rows]


def _list_columns(rows: list[list[Any]]) -> set[int]:
    """A tuple may be a label, so it is only taken for a list where it is all that a row holds."""
    kinds = tuple(kind for kind in LISTS if kind is not tuple or (rows and len(rows[0]) == 1))
    return {index for row in rows for index, value in enumerate(row) if isinstance(value, kinds)}


def placer(name: str, first: int) -> Callable[[int], str]:
    return lambda row: f"{name}, row {first + row}"


class _HeldTable(Table):
    """A table that lies whole in memory."""

    has_own_types = True
    _head: list[list[Any]]  # the rows of the sample, as they are
    _sliced: Any  # gives some of the rows for a slice
    _size: int

    def holds_text(self, index: int) -> bool:
        return any(isinstance(row[index], str) for row in self._head)

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        step = rows_per_block(self._job, len(columns))
        self._job.monitor.begin("reading", self._size, " rows")
        for first in range(0, self._size, step):
            part = self._sliced[first : first + step]
            column, numbers = functools.partial(self._column, part), functools.partial(self._matrix, part)
            yield Rows(len(part), column, placer(self.name, first), numbers)
            self._job.monitor.advance(len(part))

    def _are_all(self, columns: Sequence[int]) -> bool:
        return list(columns) == list(range(len(self.names)))

    @abstractmethod
    def _column(self, part: Any, index: int) -> Column: ...

    @abstractmethod
    def _matrix(self, part: Any, columns: Sequence[int]) -> Vector | None:
        """These columns, if they are all numbers."""


class PandasTable(_HeldTable):
    def __init__(self, frame: Any, job: Job) -> None:
        super().__init__("the frame", job)
        self._sliced, self._size = frame.iloc, len(frame)
        self.names = frame.columns.tolist()
        self.named = self.names != list(range(len(self.names)))
        self._head = frame.iloc[: sample_rows(len(self.names))].to_numpy(object).tolist()
        self.lists = _list_columns(self._head) if any(kind.kind == "O" for kind in frame.dtypes) else set()
        self._is_number = np.array([isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes])

    @functools.cached_property
    def sample(self) -> list[list[str]]:  # type: ignore[override]
        return _texts(self._head)

    def _matrix(self, part: Any, columns: Sequence[int]) -> Vector | None:
        if not self._is_number[columns].all():
            return None
        part = part if self._are_all(columns) else part.iloc[:, columns]
        return part.to_numpy(np.result_type(*set(part.dtypes)))

    def _column(self, part: Any, index: int) -> Column:
        series = part.iloc[:, index]
        if self._is_number[index]:
            return series.to_numpy()
        if hasattr(series.array, "__arrow_array__") and series.dtype.name.startswith(("str", "list", "large_")):
            return one_array(pa.array(series.array))
        if series.dtype.kind == "M" or str(getattr(series.dtype, "categories", series).dtype) == "str":
            return one_array(pa.array(series))
        if series.dtype == object:
            return series.to_numpy()
        indices, values = series.factorize()  # periods, nullable numbers and the like, with -1 for no value
        return as_objects([*values.tolist(), None])[indices]


class ArrayTable(_HeldTable):
    """A two-dimensional array, or rows in lists."""

    named = False

    def __init__(self, rows: Any, job: Job) -> None:
        super().__init__("the array", job)
        if not (isinstance(rows, np.ndarray) and rows.ndim == 2):
            rows = list(rows)
            for row in rows if not all(issubclass(kind, LISTS) for kind in set(map(type, rows))) else ():
                if not isinstance(row, LISTS):
                    raise not_split(row)
            columns = list(map(as_objects, itertools.zip_longest(*rows)))
            rows, self.name = np.stack(columns, axis=1) if columns else np.empty((0, 0)), "the list"
        self._size = len(rows)
        self._sliced = np.asarray(rows.astype(object).filled(np.nan) if hasattr(rows, "filled") else rows)
        self.names = list(range(rows.shape[1]))
        self._head = self._sliced[: sample_rows(len(self.names))].tolist()
        self.sample, self.lists = _texts(self._head), _list_columns(self._head)

    def _column(self, part: Vector, index: int) -> Column:
        return part[:, index]

    def _matrix(self, part: Vector, columns: Sequence[int]) -> Vector | None:
        if part.dtype.kind not in "biuf":
            return None
        return part if self._are_all(columns) else part[:, columns]


class ChainedTable(Table):
    """Frames or Arrow tables that come one after another, as `read_sql(chunksize=...)` gives them.

    A column's type may change between them, as whole numbers become floats in a frame where one is missing.
    """

    def __init__(self, tables: Iterator[Table], job: Job) -> None:
        super().__init__("the frames", job)
        first = [next(tables)]
        while sum(len(table.sample) or 1 for table in first) < sample_rows(len(first[0].names)) and (
            table := next(tables, None)
        ):
            first.append(table)
        self.names, self.named, self._own_names = list(first[0].names), first[0].named, first[0].names
        self.sample = [row for table in first for row in table.sample][: sample_rows(len(self.names))]
        self.lists = set().union(*(table.lists for table in first))
        self.holds_text = first[0].holds_text  # type: ignore[method-assign]
        self._tables = itertools.chain(first, tables)

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        for number, table in enumerate(self._tables):
            table.name = f"frame {number}"
            if table.names != self._own_names:
                raise InputError(
                    f"{table.name} has other columns than the first. Give all the frames the same, in one order."
                )
            self.lists |= table.lists
            yield from table.blocks(columns, all_others)
