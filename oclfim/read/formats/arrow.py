"""Tables of Arrow's record batches: Arrow's own tables and datasets, Polars frames, and Parquet and Feather files."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects, text_of
from oclfim.read.cells.columns import as_text, is_list, is_text, one_array
from oclfim.read.formats.frames import placer, rows_per_block
from oclfim.read.formats.table import Rows, Table, sample_rows
from oclfim.read.libraries import make_room_for
from oclfim.read.streams.inputs import Input, damage_errors
from oclfim.runtime.job import Job

LIST_CELLS = 16  # that a list is taken to hold, when blocks are sized
PARQUET_COLUMN_BYTES = 1 << 15  # that reading takes for each column, besides its pages
LARGEST_PAGE = 1 << 20  # as writers make them by default
UNPACKED_FACTOR = 4  # by which a compressed batch of a Feather file is taken to grow
FieldPath = tuple[int, ...]  # of a column: its field in the schema, and then within each struct


def _leaves(
    fields: Any, prefix: str = "", path: FieldPath = (), is_listed: bool = False
) -> Iterator[tuple[str, FieldPath, bool]]:
    """Each column's name, path, and whether it holds lists. A struct gives columns such as `http.status`."""
    for at, field in enumerate(fields):
        has_lists = is_list(field.type) and not is_listed
        kind = field.type.value_type if has_lists else field.type
        if pa.types.is_struct(kind):
            yield from _leaves(kind, f"{prefix}{field.name}.", (*path, at), is_listed or has_lists)
        else:
            yield prefix + field.name, (*path, at), is_listed or has_lists


def _within(array: pa.Array, path: FieldPath) -> pa.Array:
    if not path:
        return array
    if is_list(array.type):
        array = array.cast(pa.large_list(array.type.value_type))
        return pa.LargeListArray.from_arrays(array.offsets, _within(array.values, path))
    return _within(pc.struct_field(array, [path[0]]), path[1:])


class ArrowTable(Table):
    """Anything that gives Arrow's record batches, which are read once, or one Arrow array of lists."""

    has_own_types = True
    _first_row = 0
    _size: int | None = None

    def __init__(self, source: Any, job: Job) -> None:
        super().__init__("the table", job)
        if isinstance(source, pa.Array | pa.ChunkedArray):
            source = pa.Table.from_arrays([source], ["items"])
        try:
            reader = pa.RecordBatchReader.from_stream(source)
        except pa.ArrowException as error:
            raise InputError(f"cannot read {type(source).__name__} as an Arrow table: {error}.") from None
        self._size = getattr(source, "num_rows", None)
        self._describe_stream(reader.schema, iter(reader))

    def _describe_stream(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
        head: list[pa.RecordBatch] = []
        while sum(map(len, head)) < sample_rows(len(schema)) and (batch := next(batches, None)) is not None:
            head.append(batch)
        self._rest = itertools.chain(head, batches)
        self._describe(schema, pa.Table.from_batches(head, schema))

    def _describe(self, schema: pa.Schema, head: pa.Table) -> None:
        leaves = list(_leaves(schema))
        self.names, self._paths = [name for name, _, _ in leaves], [path for _, path, _ in leaves]
        self.lists = {index for index, (_, _, has_lists) in enumerate(leaves) if has_lists}
        self.is_nested = any(pa.types.is_struct(kind) for kind in schema.types)
        self._samples: dict[int, list[str]] = {}
        self._schema, self._head = schema, head.slice(0, sample_rows(len(self.names)))

    @functools.cached_property
    def sample(self) -> list[list[str]]:  # type: ignore[override]
        return list(map(list, zip(*map(self.column_sample, range(len(self._paths))), strict=True)))

    def column_sample(self, index: int) -> list[str]:
        if index in self.constants:
            return super().column_sample(index)
        if index not in self._samples:
            field, *path = self._paths[index]
            with damage_errors(self.name):
                cells = _within(self._first_cells(field), tuple(path))
                self._samples[index] = (
                    as_text(cells) if is_text(cells.type) else as_objects(map(text_of, cells.to_pylist()))
                ).tolist()
        return self._samples[index]

    def _first_cells(self, field: int) -> pa.Array:
        return one_array(self._head[field])

    def holds_text(self, index: int) -> bool:
        return index in self.constants or not pa.types.is_primitive(self._schema.types[self._paths[index][0]])

    def _batches(self, fields: list[int], step: int) -> Iterator[pa.RecordBatch]:
        """With these fields of the schema, in this order."""
        return (batch.select(fields) for batch in self._rest)

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        fields = sorted({self._paths[index][0] for index in columns})
        step = rows_per_block(self._job, len(columns) + LIST_CELLS * len(self.lists.intersection(columns)))
        first = self._first_row
        self._job.monitor.begin("reading", self._size, " rows")
        for batch in self._batches(fields, step):
            for start in range(0, len(batch), step):
                part = batch.slice(start, step)
                own = dict(zip(fields, part.columns, strict=True))
                arrays = {index: _within(own[self._paths[index][0]], self._paths[index][1:]) for index in columns}
                yield Rows(len(part), arrays.__getitem__, placer(self.name, first))
                first += len(part)
                self._job.monitor.advance(len(part))


class DatasetTable(ArrowTable):
    """A `pyarrow.dataset.Dataset`, of which only the columns that are needed are read."""

    def __init__(self, dataset: Any, job: Job) -> None:
        Table.__init__(self, "the dataset", job)
        self._dataset = dataset
        with damage_errors(self.name):
            self._describe(dataset.schema, dataset.head(sample_rows(len(dataset.schema)), **self._scanning(4096)))

    def _scanning(self, step: int) -> dict[str, Any]:
        return {"batch_size": step, "batch_readahead": 1, "fragment_readahead": 1, "use_threads": False}

    def _batches(self, fields: list[int], step: int) -> Iterator[pa.RecordBatch]:
        with damage_errors(self.name):
            yield from self._dataset.to_batches([self._schema.names[at] for at in fields], **self._scanning(step))


class ParquetTable(ArrowTable):
    _first_row = 1

    def __init__(self, opened: Input, job: Job) -> None:
        Table.__init__(self, opened.name, job)
        make_room_for("pyarrow.parquet", job)
        self._input, self._bytes = opened, opened.whole(job)  # the end of the first closes the file
        with damage_errors(self.name):
            self._file = self._open()
            self._size, self._schema = self._file.metadata.num_rows, self._file.schema_arrow
            self._describe(self._schema, pa.Table.from_batches([], self._schema))

    def blocks(self, columns: Sequence[int], all_others: bool) -> Iterator[Rows]:
        """Text that repeats is stored as a dictionary, and is quickest to take so."""
        plain = [index for index in self.repeating.intersection(columns) if len(self._paths[index]) == 1]
        if coded := [
            self._schema.names[self._paths[at][0]]
            for at in plain
            if is_text(self._schema.types[self._paths[at][0]]) and self.has_few_values(at)
        ]:
            with damage_errors(self.name):
                self._file = self._open(metadata=self._file.metadata, read_dictionary=coded)
        return super().blocks(columns, all_others)

    def _open(self, **how: Any) -> Any:
        import pyarrow.parquet

        return pyarrow.parquet.ParquetFile(
            self._bytes, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True, **how
        )

    def _first_cells(self, field: int) -> pa.Array:
        """One column is read at a time, as each takes a page or two of memory."""
        batch = next(self._batches([field], sample_rows(len(self._paths))), None)
        return super()._first_cells(field) if batch is None else batch[0]

    def _batches(self, fields: list[int], step: int) -> Iterator[pa.RecordBatch]:
        names = [self._schema.names[at] for at in fields]
        with damage_errors(self.name), self._job.budget.lease() as lease:
            if len(names) > 1 and self._file.num_row_groups:
                share = self._file.metadata.row_group(0).total_byte_size // len(self._paths)
                nbytes = len(names) * (PARQUET_COLUMN_BYTES + 2 * min(share, LARGEST_PAGE)) - self._job.work_bytes
                lease.hold(
                    max(0, nbytes), f"reading {len(names):,} columns of {self.name}", "name fewer with --item-column"
                )
            for batch in self._file.iter_batches(step, columns=names, use_threads=False):
                yield batch.select(names)


class FeatherTable(ArrowTable):
    """Arrow's own file or stream. Its writer chose the size of the batches, and each is held whole."""

    _first_row = 1

    def __init__(self, opened: Input, job: Job) -> None:
        Table.__init__(self, opened.name, job)
        self._input, self._lease = opened, job.budget.lease()
        with damage_errors(self.name):
            if opened.peek(6) != b"ARROW1":
                reader = pa.ipc.open_stream(opened.whole(job))
                self._describe_stream(reader.schema, self._guarded(iter(reader)))
                return
            file = opened.whole(job)
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
            nbytes = 2 * UNPACKED_FACTOR * file.seek(0, 2) // max(1, reader.num_record_batches) - job.work_bytes
            self._lease.hold(
                max(0, nbytes), f"a batch of {self.name}", "write it with a smaller chunksize, or as Parquet"
            )
            self._describe_stream(reader.schema, self._guarded(map(reader.get_batch, range(reader.num_record_batches))))

    def _guarded(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with damage_errors(self.name):
            for batch in batches:
                batch.validate(full=True)  # the format has no checksum, and a wrong offset would be followed
                yield batch
        self._lease.release()
