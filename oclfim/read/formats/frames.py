"""Tables whose columns have types: pandas frames, Arrow tables, Parquet files and NumPy arrays."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.formats.columns import LISTS, Column, is_list, one_array, text_of
from oclfim.read.formats.lists import not_split
from oclfim.read.formats.table import Rows, Table, sample_rows
from oclfim.read.streams.inputs import Input, damage_errors
from oclfim.runtime.job import Job

LEAST_ROWS = 4096  # in a block if memory allows, as each column of a block costs some microseconds


def _step(job: Job, columns: int) -> int:
    """Rows in a block."""
    columns = max(1, columns)
    least = 1 if job.tuning.block_bytes else min(LEAST_ROWS, job.memory // (128 * columns))
    return max(1, least, job.block_bytes // (8 * columns))


def _texts(rows: Iterable[Iterable[Any]]) -> list[list[str]]:
    return [list(map(text_of, row)) for row in rows]


def _list_columns(rows: list[list[Any]]) -> set[int]:
    """A tuple may be a label, so it is only taken for a list where it is all that a row holds."""
    kinds = tuple(kind for kind in LISTS if kind is not tuple or (rows and len(rows[0]) == 1))
    return {index for row in rows for index, value in enumerate(row) if isinstance(value, kinds)}


def _placer(name: str, first: int) -> Callable[[int], str]:
    return lambda row: f"{name}, row {first + row}"


class PandasTable(Table):
    name = "the frame"

    def __init__(self, frame: Any, job: Job) -> None:
        self._frame, self._job = frame, job
        self.names = frame.columns.tolist()
        self.named = self.names != list(range(len(self.names)))
        rows = frame.iloc[: sample_rows(len(self.names))].to_numpy(object).tolist()
        self.sample = _texts(rows)
        self.lists = _list_columns(rows)
        self._is_number = np.array([isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes])

    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        step = _step(self._job, len(columns))
        self._job.monitor.begin("reading", len(self._frame), " rows")
        for first in range(0, len(self._frame), step):
            part = self._frame.iloc[first : first + step]
            column, numbers = functools.partial(self._column, part), functools.partial(self._numbers, part)
            yield Rows(len(part), column, _placer(self.name, first), numbers)
            self._job.monitor.advance(len(part))

    def _numbers(self, part: Any, columns: Sequence[int]) -> Vector | None:
        if not self._is_number[columns].all():
            return None
        part = part if len(columns) == len(self.names) else part.iloc[:, columns]
        return part.to_numpy(np.result_type(*set(part.dtypes)))

    def _column(self, part: Any, index: int) -> Column:
        series = part.iloc[:, index]
        if self._is_number[index]:
            return series.to_numpy()
        if hasattr(series.array, "__arrow_array__") and series.dtype.name.startswith(("str", "list", "large_")):
            return one_array(pa.array(series.array))
        if series.dtype == object:
            return series.to_numpy()
        indices, values = series.factorize()  # categories, dates and the like, with -1 for no value
        return as_objects([*values.tolist(), None])[indices]


class ArrayTable(Table):
    """A two-dimensional array, or rows in lists."""

    name, named = "the array", False

    def __init__(self, rows: Any, job: Job) -> None:
        if not (isinstance(rows, np.ndarray) and rows.ndim == 2):
            rows = list(rows)
            for row in rows if not all(issubclass(kind, LISTS) for kind in set(map(type, rows))) else ():
                if not isinstance(row, LISTS):
                    raise not_split(row)
            columns = list(map(as_objects, itertools.zip_longest(*rows)))
            rows, self.name = np.stack(columns, axis=1) if columns else np.empty((0, 0)), "the list"
        self._array = np.asarray(rows.astype(object).filled(np.nan) if hasattr(rows, "filled") else rows)
        self._job, self.names = job, list(range(rows.shape[1]))
        first = self._array[: sample_rows(len(self.names))].tolist()
        self.sample, self.lists = _texts(first), _list_columns(first)

    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        step = _step(self._job, len(columns))
        self._job.monitor.begin("reading", len(self._array), " rows")
        for first in range(0, len(self._array), step):
            part = self._array[first : first + step]
            yield Rows(len(part), part.T.__getitem__, _placer(self.name, first), functools.partial(self._numbers, part))
            self._job.monitor.advance(len(part))

    def _numbers(self, part: Vector, columns: Sequence[int]) -> Vector | None:
        if part.dtype.kind not in "biuf":
            return None
        return part if len(columns) == len(self.names) else part[:, columns]


class ArrowTable(Table):
    """Anything that gives Arrow's record batches, which are read once, or one Arrow array of lists."""

    name = "the table"
    _first_row = 0
    _size: int | None = None

    def __init__(self, source: Any, job: Job) -> None:
        if isinstance(source, pa.Array | pa.ChunkedArray):
            source = pa.Table.from_arrays([source], ["items"])
        try:
            reader = pa.RecordBatchReader.from_stream(source)
        except pa.ArrowException as error:
            raise InputError(f"cannot read {type(source).__name__} as an Arrow table: {error}.") from None
        head = list(itertools.islice(filter(len, reader), 1))
        self._rest = itertools.chain(head, reader)
        self._size = getattr(source, "num_rows", None)
        self._describe(reader.schema, source if isinstance(source, pa.Table) else next(iter(head), None), job)

    def _describe(self, schema: pa.Schema, head: Any, job: Job) -> None:
        self._job, self.names = job, schema.names
        self.lists = {index for index, kind in enumerate(schema.types) if is_list(kind)}
        columns = head.slice(0, sample_rows(len(self.names))).columns if head is not None else []
        self.sample = _texts(zip(*(column.to_pylist() for column in columns), strict=True))

    def _batches(self, columns: Sequence[int], step: int) -> Iterator[pa.RecordBatch]:
        """With these columns, in this order."""
        return (batch.select(columns) for batch in self._rest)

    def blocks(self, columns: Sequence[int], closed: bool) -> Iterator[Rows]:
        # A list holds many cells.
        step, first = _step(self._job, len(columns) + 16 * len(self.lists)), self._first_row
        self._job.monitor.begin("reading", self._size, " rows")
        for batch in self._batches(columns, step):
            for start in range(0, len(batch), step):
                part = batch.slice(start, step)
                arrays = dict(zip(columns, part.columns, strict=True))
                yield Rows(len(part), arrays.__getitem__, _placer(self.name, first))
                first += len(part)
                self._job.monitor.advance(len(part))


class ParquetTable(ArrowTable):
    _first_row = 1

    def __init__(self, opened: Input, job: Job) -> None:
        import pyarrow.parquet

        self.name, self._input = opened.name, opened
        with damage_errors(self.name):
            self._file = pyarrow.parquet.ParquetFile(
                opened.whole(job), buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            )
            self._size = self._file.metadata.num_rows
            head = next(self._file.iter_batches(sample_rows(1), use_threads=False), None)
            self._describe(self._file.schema_arrow, head, job)

    def _batches(self, columns: Sequence[int], step: int) -> Iterator[pa.RecordBatch]:
        names = [self.names[index] for index in columns]
        with damage_errors(self.name):
            for batch in self._file.iter_batches(step, columns=names, use_threads=False):
                yield batch.select(names)
