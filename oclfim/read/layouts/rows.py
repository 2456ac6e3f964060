"""What the layouts share about a block of rows: its items, its weights, and the rows that are skipped."""

import dataclasses
from collections.abc import Hashable

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, ranges
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.batch import BLANK, Batch
from oclfim.read.facts import ID
from oclfim.read.formats.columns import LISTS, as_text, blank_cells, distinct, is_among, listed, spread
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.coders import Coder
from oclfim.read.layouts.plan import Plan
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.read.weights import whole_weights


def item_cells(rows: Rows, plan: Plan, coder: Coder, options: ReadOptions) -> tuple[Vector, Vector, Vector]:
    """How many cells of items each row has, their codes row by row, and which rows have only blank ones."""
    try:
        return _item_cells(rows, plan, coder, options)
    except InputError:
        for index in plan.items:
            for row, value in enumerate(listed(rows.column(index))):
                if not all(isinstance(item, Hashable) for item in (value if isinstance(value, LISTS) else [value])):
                    raise InputError(
                        f"{rows.place(row)}: an item must be a label, and not a list or an object. "
                        "Flatten it, or name a column of labels with --item-column."
                    ) from None
        raise


def _item_cells(rows: Rows, plan: Plan, coder: Coder, options: ReadOptions) -> tuple[Vector, Vector, Vector]:
    if options.item_separator is None and not any(index in plan.table.lists for index in plan.items):
        codes = rows.apply(coder.encode, plan.items)
        return np.full(rows.size, len(plan.items)), codes.ravel(), (codes == BLANK).all(axis=1)
    opened = [spread(rows.column(index), options.item_separator) for index in plan.items]
    sizes = np.sum([own for own, _, _ in opened], axis=0)
    codes, starts = np.empty(sizes.sum(), np.int32), offsets_of(sizes)[:-1]
    for own, items, _ in opened:
        codes[ranges(starts, own) if len(opened) > 1 else slice(None)] = coder.encode(items)
        starts += own
    return sizes, codes, np.all([blank for _, _, blank in opened], axis=0)


def repeated_headers(rows: Rows, plan: Plan) -> Vector:
    """Which rows are the header again, as in files that were joined."""
    same = np.full(rows.size, bool(plan.header) and len(plan.columns) > 1)
    for index in (*plan.others, *plan.items):
        if not same.any():
            break
        same &= is_among(as_text(rows.column(index)), [plan.header[index]])
    return same


def row_weights(rows: Rows, index: int, kept: Vector) -> Vector:
    """The weights in a column, for the rows with these numbers."""
    indices, values = distinct(rows.column(index))
    indices = indices[kept]
    used = np.flatnonzero(np.bincount(indices, minlength=len(values)))
    weights = np.zeros(len(values), np.int64)
    weights[used] = whole_weights(
        as_objects(listed(as_text(values)))[used], lambda at: rows.place(int(kept[np.argmax(indices == used[at])]))
    )
    return weights[indices]


def finish_rows(batch: Batch, blank: Vector, rows: Rows, plan: Plan, reading: Reading) -> tuple[Batch, Vector]:
    """Skip blank rows and add the weights. A row with an id or a weight is not blank. Also says which are kept."""
    for index in plan.others if blank.any() else ():
        blank = blank & blank_cells(rows.column(index))
    kept = ~blank | plan.options.keep_empty
    if plan.layout == "categorical":
        kept &= ~repeated_headers(rows, plan)
    if plan.weight is not None:
        weights, stated = np.ones(rows.size, np.int64), np.flatnonzero(kept & ~blank)
        weights[stated] = row_weights(rows, plan.weight, stated)
        batch = dataclasses.replace(batch, weights=weights)
    reading.skipped += rows.size - int(np.count_nonzero(kept))
    batch, positions = batch if kept.all() else batch.where(kept), reading.next_positions(rows.size)
    if not reading.facts:
        return batch, kept
    rows = rows.where(kept)
    facts = {name: fact.read(rows) for name, fact in plan.facts.items()}
    if ID in reading.facts:
        facts[ID] = _own_keys(rows, plan) if plan.ids else positions[kept]
    return dataclasses.replace(batch, facts=facts), kept


def _own_keys(rows: Rows, plan: Plan) -> Vector:
    if len(plan.ids) == 1:
        column = rows.column(plan.ids[0])
        return as_objects(listed(as_text(column) if plan.table.separator else column))
    return as_objects(map("|".join, zip(*(listed(as_text(rows.column(index))) for index in plan.ids), strict=True)))
