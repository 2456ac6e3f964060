"""From the rows of tables to transactions, in any layout. The readers of baskets and of one-hot tables are here."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector, offsets_of, run_sums
from oclfim.core.errors import InputError
from oclfim.read.batch import BLANK, Batch
from oclfim.read.cells.columns import FLAGS, WORDS, Column, as_numbers, cell, distinct_texts
from oclfim.read.formats.matrices import ABSENT, PRESENT, UNCLEAR, marked, number_states, unknown_cell
from oclfim.read.formats.names import name_of_column
from oclfim.read.formats.table import Grid
from oclfim.read.layouts.categorical import read_categorical
from oclfim.read.layouts.coders import codes_of
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.fact_columns import with_final_facts
from oclfim.read.layouts.items import ItemReader
from oclfim.read.layouts.long import read_long
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import RowReader


def read_tables(layout: str, plans: Iterable[Plan], context: Context) -> Iterator[Batch]:
    if layout == "long":
        yield from read_long(plans, context)
    elif layout == "categorical":
        yield from with_final_facts(read_categorical(plans, context), context)
    else:
        read = _baskets if layout == "baskets" else _onehot
        yield from with_final_facts((batch for plan in plans for batch in read(plan, context)), context)
    if context.filtered:
        rows = context.passed + context.filtered
        context.note(context.reading.name, f"--where kept {context.passed:,} of the {rows:,} rows.")
        if not context.passed:  # so that the error for an input without transactions says why
            context.reading.name += f", of whose {rows:,} rows none meets --where"


def _baskets(plan: Plan, context: Context) -> Iterator[Batch]:
    table, reader, items = plan.table, RowReader(plan, context), ItemReader(plan, context)
    are_cells_items = plan.options.item_separator is None and not plan.written_lists and not plan.options.prefix_columns
    if not (isinstance(table, Grid) and are_cells_items and not plan.chosen):
        for rows in reader.blocks():
            sizes, codes, blank = items.cells(rows)
            yield reader.transactions(Batch.of_cells(sizes, codes), blank, rows)[0]
        return
    left_out = plan.left_out.difference(table.constants)
    for block in table.ragged_blocks(left_out.difference(plan.columns)):
        rows, wanted = reader.select(table.with_constants(block.rows()))
        sizes, cells = block.without(left_out)
        codes = items.encode(cells)
        blank = (run_sums(codes != BLANK, offsets_of(sizes)) if (codes == BLANK).any() else sizes) == 0
        batch = Batch.of_cells(sizes, codes)
        yield reader.transactions(batch if wanted.all() else batch.where(wanted), blank[wanted], rows)[0]
    reader.finish()


def _onehot(plan: Plan, context: Context) -> Iterator[Batch]:
    table, reader, quantities = plan.table, RowReader(plan, context), plan.options.layout == "onehot"
    codes, missing = np.zeros(0, np.int32), set(plan.missing)

    def states_of(column: Column) -> Vector:
        if (numbers := as_numbers(column)) is not None:
            return number_states(numbers, quantities, plan.missing)
        indices, texts = distinct_texts(column)
        return np.array([_state(text, quantities, missing) for text in texts], np.int8)[indices]

    for rows in reader.blocks():
        if new := plan.items[len(codes) :]:
            names = [table.names[index] if table.names[index] != "" else str(index + 1) for index in new]
            codes = np.append(codes, codes_of(context.coder, names))
        for index in table.lists.intersection(plan.items):
            raise InputError(
                f"{table.name}: column {table.names[index]} holds lists, and not 0 and 1. Pass --layout categorical."
            )
        cells = rows.together(plan.items)
        if cells is None:
            states = rows.apply(states_of, plan.items)
        else:
            states = states_of(cells).reshape(rows.size, -1) if isinstance(cells, pa.Array) else states_of(cells)
        if states.max(initial=0) == UNCLEAR:
            row, at = np.argwhere(states == UNCLEAR)[0].tolist()
            place = f"{rows.place(row)}, column {name_of_column(table, plan.items[at])}"
            raise unknown_cell(place, cell(rows.column(plan.items[at]), row), quantities)
        blank = (states == BLANK).all(axis=1) if states.min(initial=0) == BLANK else np.zeros(rows.size, bool)
        yield reader.transactions(marked(states == PRESENT, codes), blank, rows)[0]


def _state(text: str, quantities: bool, missing: set[str]) -> int:
    if not text or text in missing:
        return ABSENT if text else BLANK
    if (said := (WORDS if quantities else FLAGS).get(text.casefold())) is not None:
        return PRESENT if said else ABSENT
    try:
        number = float(text.replace(",", "."))  # whatever the comma means, it does not change the sign
    except ValueError:
        return UNCLEAR
    return ABSENT if number == 0 else PRESENT if number == 1 or (quantities and number > 0) else UNCLEAR
