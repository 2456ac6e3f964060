"""Long tables: a row per item, in any order. Rows are dealt into partitions by key, and each is grouped alone."""

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.batch import BLANK, Batch
from oclfim.read.cells.columns import (
    as_numbers,
    as_text,
    distinct,
    is_among,
    is_empty,
    listed,
    one_array,
    string_parts,
    strings_of,
    take,
    to_arrow,
    to_numpy,
)
from oclfim.read.cells.hashes import packed, unpacked
from oclfim.read.facts import ID
from oclfim.read.formats.matrices import by_row
from oclfim.read.formats.names import name_of_column, typed
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.coders import ObjectCoder
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.fact_columns import per_transaction
from oclfim.read.layouts.items import ItemReader
from oclfim.read.layouts.partitions import Partitions
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import RowReader
from oclfim.runtime.pool import Pool
from oclfim.runtime.threads import merged

FACT = "fact "  # before the name of a fact, in the name of its column of entries
JOINER = "\x1f\0"  # between the parts of a compound key


def read_long(plans: Iterable[Plan], context: Context) -> Iterator[Batch]:
    short, others, key_types = Partitions(context.job), Partitions(context.job), set()
    folders: dict[str, str] = {}
    with Pool(1) as dealer:  # deals one block while the next is read
        dealt: Future[None] = dealer.submit(lambda: None)
        for plan in plans:
            reader, items = RowReader(plan, context), ItemReader(plan, context)
            plan.table.repeating = _repeating(plan)
            _remark_on_folders(plan, folders, context)
            for rows in reader.blocks():
                entries = _entries(rows, plan, reader, items, context)
                dealt.result()
                dealt = dealer.submit(_deal, entries, short, others)
                key_types.add(_key_type(rows, plan) if ID in context.reading.facts else object)
        dealt.result()
    key_type = object if object in key_types else np.float64 if np.float64 in key_types else np.int64
    context.job.monitor.begin("grouping", short.rows + others.rows, " rows")
    tables = itertools.chain(short.tables(), others.tables())
    with contextlib.closing(merged([((own, *distinct(one_array(own["key"]))) for own in tables)])) as keyed:
        for entries, row, keys in keyed:
            yield _grouped(entries, row, keys, context, key_type)
            context.job.monitor.advance(len(entries))
    pa.default_memory_pool().release_unused()


def _repeating(plan: Plan) -> set[int]:
    """The columns of items, and those of the others but the key whose first values repeat."""
    items = plan.items if plan.options.item_separator is None and not plan.written_lists else []
    others = set(plan.columns).difference(plan.ids, plan.items)
    return {*items, *filter(plan.table.has_few_values, others)}.difference(plan.ids)


def _deal(entries: pa.Table, short: Partitions, others: Partitions) -> None:
    """Keys of up to eight bytes go on as uint64. Keys that are numbers already are int64."""
    keys = one_array(entries["key"])
    is_short = np.diff(string_parts(keys)[1]) <= 8 if keys.type == pa.string() else np.zeros(len(keys), bool)
    if not is_short.any():
        others.add(entries)
        return
    if not is_short.all():
        others.add(entries.take(to_arrow(np.flatnonzero(~is_short))))
        entries = entries.take(to_arrow(np.flatnonzero(is_short)))
    short.add(entries.set_column(0, "key", to_arrow(packed(one_array(entries["key"])))))


def _key_texts(keys: pa.Array, joiner: str) -> list[str]:
    texts = unpacked(to_numpy(keys)) if keys.type == pa.uint64() else listed(as_text(keys))
    return list(map(operator.methodcaller("replace", JOINER, joiner), texts))


def _remark_on_folders(plan: Plan, first_values: dict[str, str], context: Context) -> None:
    """Each shop's folder may number its receipts from 1."""
    for index, value in plan.table.constants.items():
        name = name_of_column(plan.table, index)
        if first_values.setdefault(name, value) != value and index not in plan.columns:
            context.note(
                context.reading.name,
                f"rows with one key are one transaction, in whichever {name}= folder they lie. "
                f"If each has keys of its own, add --id-column {typed(name)}.",
            )


def _entries(rows: Rows, plan: Plan, reader: RowReader, items: ItemReader, context: Context) -> pa.Table:
    """A key, a code and perhaps a weight and facts for each item. A row with no item still states its transaction."""
    sizes, codes, no_item = items.cells(rows)
    keys, absent = _keys(rows, plan, plan.table.has_own_types and isinstance(context.coder, ObjectCoder))
    has_key: Any = ~absent.any(axis=0)
    if not plan.options.skip_missing_keys and not has_key.all():
        for row in np.flatnonzero(~has_key & ~(no_item & absent.all(axis=0)))[:1].tolist():
            name = name_of_column(plan.table, plan.ids[absent[:, row].argmax()])
            raise InputError(
                f"{rows.place(row)}: column {name} is blank, so the row belongs to no transaction. "
                "Fill it in, or pass --skip-missing-keys to skip such rows."
            )
    keyed = rows.where(has_key)
    context.reading.skipped += rows.size - keyed.size
    stated = {FACT + name: fact.read(keyed) for name, fact in plan.facts.items()}
    if (weights := reader.weights(keyed)) is not None:
        stated["weight"] = weights
    if keyed.size < rows.size or (sizes != 1).any():
        codes = np.insert(codes, np.cumsum(sizes)[sizes == 0], BLANK)
        sizes, kept = np.maximum(sizes, 1), np.flatnonzero(has_key)
        keys, codes = take(keys, np.repeat(kept, sizes[kept])), codes[np.repeat(has_key, sizes)]
        stated = {name: np.repeat(own, sizes[kept]) for name, own in stated.items()}
    arrays = [keys, *map(to_arrow, (codes.astype(np.int32, copy=False), *stated.values()))]
    return pa.Table.from_arrays(arrays, ["key", "code", *stated])


def _keys(rows: Rows, plan: Plan, is_one_frame: bool) -> tuple[pa.Array, Vector]:
    """The key of each row, and for each of its parts whether that is absent."""
    columns = list(map(rows.column, plan.ids))
    if is_one_frame and len(columns) == 1 and not plan.missing:  # whole numbers in every block, unlike those of files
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


def _grouped(entries: pa.Table, row: Vector, keys: pa.Array, context: Context, key_type: type) -> Batch:
    """The transactions of a partition. Each entry's is that of `keys[row]`."""

    def column(name: str) -> Vector:
        return to_numpy(one_array(entries[name]))

    def rows_of(at: int) -> str:
        return f"{context.reading.name}: the rows of transaction {_key_texts(keys[row[at] : row[at] + 1], ', ')[0]}"

    batch = by_row(row, column("code"), len(keys))
    facts = {
        name: per_transaction(state, column(FACT + name), row, len(keys), rows_of)
        for name, state in context.fact_states.items()
    }
    if ID in context.reading.facts and keys.type != pa.int64():
        facts[ID] = as_objects(_key_texts(keys, "|")).astype(key_type)
    elif ID in context.reading.facts:
        facts[ID] = to_numpy(keys)
    if "weight" not in entries.column_names:
        return dataclasses.replace(batch, facts=facts)
    stated, weights = column("weight"), np.empty(len(keys), np.int64)
    weights[row] = stated
    for at in np.flatnonzero(weights[row] != stated)[:1]:
        raise InputError(
            f"{rows_of(at)} have the weights {stated[at]} and {weights[row[at]]}. A weight is of a whole transaction, "
            "and not the quantity of an item: give its rows one weight, or leave --weight-column out."
        )
    return dataclasses.replace(batch, weights=weights, facts=facts)
