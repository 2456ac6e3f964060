"""Long tables: a row per item, in any order. Rows are dealt into partitions by key, and each is grouped alone."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.batch import Batch
from oclfim.read.facts import ID
from oclfim.read.formats.columns import (
    as_numbers,
    as_text,
    cell,
    distinct,
    is_among,
    is_empty,
    listed,
    one_array,
    strings_of,
    to_arrow,
    to_numpy,
)
from oclfim.read.formats.matrices import by_row
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.coders import Coder, ObjectCoder
from oclfim.read.layouts.fact_columns import per_transaction
from oclfim.read.layouts.partitions import Partitions
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import item_cells, repeated_headers, row_weights
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job

FACT = "fact "  # before the name of a fact, in the name of its column of entries
JOINER = "\x1f\0"  # between the parts of a compound key


def read_long(plans: Iterable[Plan], coder: Coder, reading: Reading, job: Job) -> Iterator[Batch]:
    partitions, as_keys = Partitions(job), None
    for plan in plans:
        for rows in plan.table.blocks(plan.columns, closed=False):
            partitions.add(_entries(rows, plan, coder, reading, plan.options))
            as_keys = as_keys or _key_type(rows, plan)
    job.monitor.begin("grouping", partitions.rows, " rows")
    for entries in partitions.tables():
        yield _grouped(entries, reading, as_keys or object)
        job.monitor.advance(len(entries))
    pa.default_memory_pool().release_unused()


def _entries(rows: Rows, plan: Plan, coder: Coder, reading: Reading, options: ReadOptions) -> pa.Table:
    """A key, a code and perhaps a weight for each item. A row with no item still states its transaction."""
    sizes, codes, no_item = item_cells(rows, plan, coder, options)
    keys, absent = _keys(rows, plan, isinstance(coder, ObjectCoder))
    no_key = absent.any(axis=0)
    if not options.skip_missing_keys:
        for row in np.flatnonzero(no_key & ~(no_item & absent.all(axis=0)))[:1].tolist():
            name = plan.table.names[plan.ids[absent[:, row].argmax()]]
            raise InputError(
                f"{rows.place(row)}: column {name} is blank, so the row belongs to no transaction. "
                "Fill it in, or pass --skip-missing-keys to skip such rows."
            )
    is_kept = ~no_key & ~repeated_headers(rows, plan)
    kept = np.flatnonzero(is_kept)
    reading.skipped += rows.size - len(kept)
    stated = {} if plan.weight is None else {"weight": row_weights(rows, plan.weight, kept)}
    stated |= {FACT + name: fact.read(rows.where(is_kept)) for name, fact in plan.facts.items()}
    if len(kept) < rows.size or (sizes != 1).any():
        codes = np.insert(codes, np.cumsum(sizes)[sizes == 0], -1)
        sizes = np.maximum(sizes, 1)
        keys, codes = keys.take(to_arrow(np.repeat(kept, sizes[kept]))), codes[np.repeat(is_kept, sizes)]
        stated = {name: np.repeat(own, sizes[kept]) for name, own in stated.items()}
    arrays = [keys, *map(to_arrow, (codes.astype(np.int32, copy=False), *stated.values()))]
    return pa.Table.from_arrays(arrays, ["key", "code", *stated])


def _keys(rows: Rows, plan: Plan, is_frame: bool) -> tuple[pa.Array, Vector]:
    """The key of each row, and for each of its parts whether that is absent."""
    columns = list(map(rows.column, plan.ids))
    if is_frame and len(columns) == 1 and not plan.missing:  # whole numbers in every block, unlike those of files
        first = columns[0]
        if isinstance(first, np.ndarray) and first.dtype.kind == "i":
            return to_arrow(first.astype(np.int64, copy=False)), np.zeros((1, rows.size), bool)
        if isinstance(first, pa.Array) and pa.types.is_signed_integer(first.type):
            keys = pc.coalesce(first.cast(pa.int64()), to_arrow(np.zeros(1, np.int64))[0])
            return keys, to_numpy(first.is_null())[None]
    parts = list(map(as_text, columns))
    absent = np.stack([is_empty(part) | is_among(part, plan.missing) for part in parts])
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, strings_of([JOINER])[0]), absent


def _key_type(rows: Rows, plan: Plan) -> type:
    """Keys are compared as text, but a column of numbers gets its own back."""
    numbers = as_numbers(rows.column(plan.ids[0])) if len(plan.ids) == 1 else None
    return object if numbers is None else {"i": np.int64, "f": np.float64}.get(numbers.dtype.kind, object)


def _grouped(entries: pa.Table, reading: Reading, key_type: type) -> Batch:
    row, keys = distinct(one_array(entries["key"]))
    batch = by_row(row, to_numpy(one_array(entries["code"])), len(keys))

    def rows_of(at: int) -> str:
        return f"{reading.name}: the rows of transaction {str(cell(keys, row[at])).replace(JOINER, ', ')}"

    facts = {
        name: per_transaction(reading.tallies[name], to_numpy(one_array(entries[FACT + name])), row, len(keys), rows_of)
        for name in reading.tallies
    }
    if ID in reading.facts:
        is_text = keys.type == pa.string()
        own = as_objects(listed(pc.replace_substring(keys, JOINER, "|"))) if is_text else to_numpy(keys)
        facts[ID] = own.astype(key_type) if is_text else own
    if "weight" not in entries.column_names:
        return dataclasses.replace(batch, facts=facts)
    stated, weights = to_numpy(one_array(entries["weight"])), np.empty(len(keys), np.int64)
    weights[row] = stated
    for at in np.flatnonzero(weights[row] != stated)[:1]:
        raise InputError(
            f"{rows_of(at)} have the weights {stated[at]} and {weights[row[at]]}. A weight is of a whole transaction, "
            "and not the quantity of an item: give its rows one weight, or leave --weight-column out."
        )
    return dataclasses.replace(batch, weights=weights, facts=facts)
