"""From the rows of tables to transactions, where a row is a transaction: baskets and one-hot tables."""

from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, run_sums
from oclfim.read.batch import BLANK, Batch
from oclfim.read.formats.columns import Column, as_numbers, cell, distinct_texts
from oclfim.read.formats.matrices import ABSENT, PRESENT, UNKNOWN, marked, number_states, unknown_cell
from oclfim.read.formats.table import Grid, Rows
from oclfim.read.layouts.coders import Coder, codes_of
from oclfim.read.layouts.fact_columns import with_final_facts
from oclfim.read.layouts.plan import Plan
from oclfim.read.layouts.rows import finish_rows, item_cells
from oclfim.read.layouts.sample import FLAGS, WORDS
from oclfim.read.options import ReadOptions
from oclfim.read.reading import Reading
from oclfim.runtime.job import Job


def read_tables(layout: str, plans: Iterable[Plan], coder: Coder, reading: Reading, job: Job) -> Iterator[Batch]:
    if layout == "long":
        from oclfim.read.layouts.long import read_long

        return read_long(plans, coder, reading, job)
    if layout == "categorical":
        from oclfim.read.layouts.categorical import read_categorical

        return with_final_facts(read_categorical(plans, coder, reading, job), reading, job)
    read = _baskets if layout == "baskets" else _onehot
    batches = (
        finish_rows(batch, blank, rows, plan, reading)[0]
        for plan in plans
        for batch, blank, rows in read(plan, coder, plan.options)
    )
    return with_final_facts(batches, reading, job)


def _baskets(plan: Plan, coder: Coder, options: ReadOptions) -> Iterator[tuple[Batch, Vector, Rows]]:
    table = plan.table
    if isinstance(table, Grid) and not plan.chosen and options.item_separator is None:
        for block in table.ragged_blocks():
            sizes, cells = block.without(plan.left_out)
            codes = coder.encode(cells)
            has_blanks = (codes == BLANK).any()
            blank = (run_sums(codes != BLANK, offsets_of(sizes)) if has_blanks else sizes) == 0
            yield Batch.of_cells(sizes, codes), blank, block.rows()
        return
    for rows in table.blocks(plan.columns, not plan.chosen):
        sizes, codes, blank = item_cells(rows, plan, coder, options)
        yield Batch.of_cells(sizes, codes), blank, rows


def _onehot(plan: Plan, coder: Coder, options: ReadOptions) -> Iterator[tuple[Batch, Vector, Rows]]:
    table, quantities = plan.table, options.layout == "onehot"
    names = [table.names[index] if table.names[index] != "" else str(index + 1) for index in plan.items]
    codes = codes_of(coder, names)
    missing = set(map(str, plan.missing))

    def states_of(column: Column) -> Vector:
        if (numbers := as_numbers(column)) is not None:
            return number_states(numbers, quantities, plan.missing)
        indices, texts = distinct_texts(column)
        return np.array([_state(text, quantities, missing) for text in texts], np.int8)[indices]

    for rows in table.blocks(plan.columns, not plan.chosen):
        numbers = rows.numbers(plan.items)
        states = rows.apply(states_of, plan.items) if numbers is None else states_of(numbers)
        if states.max(initial=0) == UNKNOWN:
            row, at = np.argwhere(states == UNKNOWN)[0].tolist()
            value = cell(rows.column(plan.items[at]), row)
            raise unknown_cell(f"{rows.place(row)}, column {names[at]}", value, quantities)
        blank = (states == BLANK).all(axis=1) if states.min(initial=0) == BLANK else np.zeros(rows.size, bool)
        yield marked(states == PRESENT, codes), blank, rows


def _state(text: str, quantities: bool, missing: set[str]) -> int:
    if not text or text in missing:
        return ABSENT if text else BLANK
    if (said := (WORDS if quantities else FLAGS).get(text.casefold())) is not None:
        return PRESENT if said else ABSENT
    try:
        number = float(text.replace(",", "."))  # whatever the comma means, it does not change the sign
    except ValueError:
        return UNKNOWN
    return ABSENT if number == 0 else PRESENT if number == 1 or (quantities and number > 0) else UNKNOWN
