"""Reading what Python holds: tell what kind of object it is, without importing the library that made it."""

import dataclasses
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from oclfim.core.errors import InputError, UsageError
from oclfim.core.labels import as_objects, is_blank
from oclfim.read.batch import Batch
from oclfim.read.case import watch_spellings
from oclfim.read.facts import ID, column_facts, without_column_facts
from oclfim.read.formats import matrices
from oclfim.read.formats.lists import ObjectCodes, not_split, read_lists
from oclfim.read.libraries import make_room_for
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job

if TYPE_CHECKING:
    from oclfim.read.formats.table import Table


def read_object(source: Any, options: ReadOptions, job: Job, reading: Reading) -> None:
    """Complete `reading`."""
    codes = ObjectCodes(options.missing, reading.recorded.trimmed)
    reading.name, reading.layout, reading.labels = "the transactions", "baskets", codes.labels
    reading.batches = _batches(source, codes, reading, options, job)
    if ID in reading.facts:
        reading.batches = _with_own_keys(reading.batches, source, reading)
    watch_spellings(reading, 0, codes.has_text, lambda: True, options.ignore_case, job)


def _with_own_keys(batches: Iterable[Batch], source: Any, reading: Reading) -> Iterator[Batch]:
    """Put a frame's index, or a dict's keys, in place of positions. A matrix skips no row, and gives no positions."""
    keys = as_objects(source) if isinstance(source, Mapping) else None
    if _is(source, "pandas", "DataFrame", "Series"):
        kind = source.index.dtype.kind
        fits = kind in "if" or (kind == "u" and not (source.index >= 1 << 63).any())  # ids are written as int64
        keys = source.index.to_numpy(None if fits else object)
    for batch in batches:
        own = batch.facts[ID] if ID in batch.facts else reading.next_positions(len(batch))
        own = own if keys is None or reading.has_id_column else keys[own]
        yield dataclasses.replace(batch, facts={**batch.facts, ID: own})


def _is(source: Any, module: str, *classes: str) -> bool:
    return module in sys.modules and isinstance(source, tuple(getattr(sys.modules[module], name) for name in classes))


def _batches(source: Any, codes: ObjectCodes, reading: Reading, options: ReadOptions, job: Job) -> Iterator[Batch]:
    if _is(source, "scipy.sparse", "spmatrix", "sparray"):
        options.refuse_table_options("a sparse matrix")
        reading.facts = without_column_facts(reading.facts, "a sparse matrix")
        if source.ndim != 2 or options.layout not in (None, "onehot"):
            raise UsageError("a sparse matrix is read as one-hot, with a row per transaction and a column per item.")
        columns = _begin_onehot("the matrix", source, codes, reading, options, job)
        return matrices.sparse(source, columns, options, job)
    facts = column_facts(reading.facts).values()
    needs_columns = options.has_table_options or not all(fact.optional for fact in facts)
    is_categorical = reading.like is not None and reading.like.layout == "categorical"
    if options.layout in (None, "onehot") and not (needs_columns or facts or is_categorical):
        if isinstance(source, np.ndarray) and source.ndim == 2 and source.dtype == bool:
            array = np.asarray(np.ma.filled(source, False) if type(source) is not np.ndarray else source)
            columns = _begin_onehot("the array", array, codes, reading, options, job)
            return matrices.dense(lambda first, end: array[first:end], len(array), columns, job)
        if _is(source, "pandas", "DataFrame") and (kinds := {id(kind): kind for kind in source.dtypes}.values()):
            if all(kind == np.bool_ for kind in kinds):
                columns = _begin_onehot("the frame", source, codes, reading, options, job)
                return matrices.dense(lambda first, end: source.iloc[first:end].to_numpy(), len(source), columns, job)
            if all(map(_is_sparse, kinds)):
                columns = _begin_onehot("the frame", source, codes, reading, options, job)
                return matrices.sparse_frame(source, columns, options, job)
    source, table = _as_chained(source, options, job)
    if (table := table or as_table(source, options, needs_columns, job)) is not None:
        from oclfim.read.layouts.coders import ObjectCoder
        from oclfim.read.layouts.context import Context
        from oclfim.read.planning import make_plan, read_plans

        context = Context(reading, job, ObjectCoder(codes))
        if (plan := make_plan(table, options, context)) is None:
            return iter(())
        reading.name, reading.layout = table.name, plan.layout
        return read_plans(plan.layout, [plan], options, context)
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(
            f"cannot read transactions from {type(source).__name__}. "
            "Pass a path, lists of items, a data frame, an Arrow table, an array or a sparse matrix."
        )
    options.refuse_table_options("lists of items")
    reading.facts = without_column_facts(reading.facts, "lists of items")
    job.monitor.begin("reading", len(source) if isinstance(source, Sized) else None, " rows")
    baskets = source.values() if isinstance(source, Mapping) else source
    return _advancing(read_lists(baskets, codes, reading, options.keep_empty), job)


def _advancing(batches: Iterable[Batch], job: Job) -> Iterator[Batch]:
    for batch in batches:
        job.monitor.advance(len(batch))
        yield batch


def _is_sparse(kind: Any) -> bool:
    return (
        _is(kind, "pandas", "SparseDtype")
        and kind.subtype.kind in "biuf"
        and (is_blank(kind.fill_value) or not kind.fill_value)
    )


def _begin_onehot(name: str, source: Any, codes: ObjectCodes, reading: Reading, options: ReadOptions, job: Job) -> Any:
    """The codes of the columns."""
    rows, width = source.shape
    reading.name, reading.layout = name, "onehot"
    job.monitor.begin("reading", rows, " rows")
    names = options.names_for(width, name) or (source.columns.tolist() if hasattr(source, "columns") else None)
    if names is None:  # a matrix may have millions of columns
        reading.labels = lambda columns: columns.astype(np.int64)
        return np.arange(width, dtype=np.int32)
    return codes.of(names)


def _is_frame(source: Any) -> bool:
    return (
        _is(source, "pandas", "DataFrame")
        or _is(source, "polars", "DataFrame")
        or _is(source, "pyarrow", "Table", "RecordBatch")
    )


def _as_chained(source: Any, options: ReadOptions, job: Job) -> "tuple[Any, Table | None]":
    """The table that a list or an iterator of frames makes, if it is one. An iterator comes back whole."""
    first = list(source[:1]) if isinstance(source, list | tuple) else []
    if isinstance(source, Iterator):
        first = list(itertools.islice(source, 1))
        source = itertools.chain(first, source)
    if not first or not _is_frame(first[0]):
        return source, None
    from oclfim.read.formats.frames import ChainedTable

    def frame_table(frame: Any) -> "Table":
        if not _is_frame(frame) or (table := as_table(frame, options, True, job)) is None:
            raise InputError(f"after a frame comes {frame!r:.60}. Pass only frames, or only lists of items.")
        return table

    return source, ChainedTable(map(frame_table, source), job)


def as_table(source: Any, options: ReadOptions, needs_columns: bool, job: Job) -> "Table | None":
    wanted = needs_columns or options.layout not in (None, "fimi", "baskets")
    if _is(source, "pandas", "Series") and (wanted or hasattr(source.dtype, "pyarrow_dtype")):
        source = source.to_frame()
    if _is(source, "pandas", "DataFrame"):
        from oclfim.read.formats.frames import PandasTable
        from oclfim.read.formats.names import listed_names

        is_keyed_by_index = any(
            name in source.index.names and name not in source
            for name in listed_names(options.id_column, source.columns)
        )
        return PandasTable(source.reset_index() if is_keyed_by_index else source, job)
    if _is(source, "pyarrow.dataset", "Dataset"):
        from oclfim.read.formats.arrow import DatasetTable

        return DatasetTable(source, job)
    if _is(source, "polars", "LazyFrame"):
        source = source.collect()
    if _is(source, "polars", "DataFrame", "Series"):
        make_room_for("pyarrow", job)
        source = source.to_arrow()
    is_arrow = _is(source, "pyarrow", "Array", "ChunkedArray", "RecordBatch")
    if is_arrow or (hasattr(source, "__arrow_c_stream__") and not _is(source, "pandas", "Series")):
        make_room_for("pyarrow", job)
        from oclfim.read.formats.arrow import ArrowTable

        table = ArrowTable(source, job)
        if _is(source, "pyarrow", "Array", "ChunkedArray") and table.sample and not (table.lists or wanted):
            raise not_split(table.sample[0][0])
        return table
    is_grid = isinstance(source, np.ndarray) and source.ndim == 2
    if (is_grid and (wanted or (source.dtype.kind in "biuf" and options.layout is None))) or (
        wanted and isinstance(source, Iterable)
    ):
        make_room_for("pyarrow", job)
        from oclfim.read.formats.frames import ArrayTable

        return ArrayTable(source, job)
    return None
