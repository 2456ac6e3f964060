"""What the layouts share about a block of rows: which of them are read, and their weights, keys and facts."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from oclfim.core.arrays import Vector
from oclfim.core.errors import InputError
from oclfim.core.labels import as_objects
from oclfim.read.batch import Batch
from oclfim.read.cells.columns import as_text, blank_cells, is_among, listed
from oclfim.read.cells.hashes import DistinctCount
from oclfim.read.facts import ID
from oclfim.read.formats.names import name_of_column, typed
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.measures import ColumnNumbers
from oclfim.read.layouts.plan import Plan

LEAST_DISTINCT = 0.9  # the share of a column's values that must differ, for it to be a row id after all


class RowReader:
    """Reads one table."""

    def __init__(self, plan: Plan, context: Context) -> None:
        self._plan, self._context = plan, context
        self._weights = None if plan.weight is None else ColumnNumbers(plan.table, plan.weight, plan.options)
        self._ids = {index: DistinctCount() for index in plan.guessed_ids}

    def blocks(self) -> Iterator[Rows]:
        """The rows that are to be read. The plan's items grow by any column that comes to light among them."""
        plan, known = self._plan, len(self._plan.table.names)
        for rows in plan.table.read(plan.columns, all_others=not plan.chosen):
            if not plan.chosen and known < len(plan.table.names):
                if plan.layout == "baskets" and plan.options.layout is None:
                    raise InputError(
                        f"{plan.table.name}: the key {plan.table.names[known]!r} shows only below the first rows. "
                        "Pass --layout."
                    )
                plan.items += range(known, len(plan.table.names))
                known = len(plan.table.names)
            if (rows := self.select(rows)[0]).size:
                yield rows
        self.finish()

    def select(self, rows: Rows) -> tuple[Rows, Vector]:
        """Give the rows their positions, and drop repeated headers and what --where rules out. Says which are left."""
        reading, condition = self._context.reading, self._plan.condition
        rows.positions = reading.next_positions(rows.size) if ID in reading.facts else None
        wanted = ~self._repeated_headers(rows)
        rows = rows.where(wanted)
        reading.skipped += len(wanted) - rows.size
        for index, count in self._ids.items():
            count.add(rows.column(index))
        if condition is not None and rows.size:
            wanted[wanted] = is_met = condition.read(rows) == 1
            rows = rows.where(is_met)
            self._context.filtered += len(is_met) - rows.size
            self._context.passed += rows.size
        return rows, wanted

    def finish(self) -> None:
        """A column was left out as a row id because its first values differ. See whether the rest do."""
        table = self._plan.table
        for index, count in self._ids.items():
            if count.distinct < LEAST_DISTINCT * count.cells:
                name = name_of_column(table, index)
                found = (
                    f"column {name} looks like a row id at first, but has about {count.distinct:,} values in "
                    f"{count.cells:,} rows."
                )
                if self._context.reading.cases is None:
                    raise InputError(
                        f"{table.name}: {found} If it is a key, name it with --id-column and the items with "
                        "--item-column. If it holds items, name it among them. Else pass --ignore-column "
                        f"{typed(name)}."
                    )
                self._context.note(table.name, found)

    def weights(self, rows: Rows) -> Vector | None:
        options = self._plan.options
        if rows.weights is not None and (self._weights or options.weights is not None or self._plan.layout == "long"):
            raise InputError(
                f"{self._plan.table.name}: its rows have weights of their own, which cannot be used with these options."
            )
        return self._weights.weights(rows) if self._weights else rows.weights

    def transactions(self, batch: Batch, blank: Vector, rows: Rows) -> tuple[Batch, Vector]:
        """Where a row is a transaction: skip the blank ones, and add the weights and facts. Also says which are kept.

        `blank` says which have no cell of items filled. One with an id, a weight or a fact is not blank.
        """
        plan, reading = self._plan, self._context.reading
        blank = blank if rows.stated is None else blank & ~rows.stated
        for index in plan.others if blank.any() else ():
            blank = blank & blank_cells(rows.column(index))
        kept = ~blank | plan.options.keep_empty
        if (stated := self.weights(rows.where(~blank))) is not None:
            weights = np.ones(rows.size, np.int64)
            weights[~blank] = stated
            batch = dataclasses.replace(batch, weights=weights)
        reading.skipped += rows.size - int(np.count_nonzero(kept))
        batch, rows = batch if kept.all() else batch.where(kept), rows.where(kept)
        facts = {name: fact.read(rows) for name, fact in plan.facts.items()}
        if rows.positions is not None:
            facts[ID] = self._own_keys(rows) if plan.ids or plan.row_names else rows.positions
        return dataclasses.replace(batch, facts=facts), kept

    def _own_keys(self, rows: Rows) -> Vector:
        columns = list(map(rows.column, self._plan.ids or self._plan.row_names))
        if len(columns) == 1:
            return as_objects(listed(columns[0] if self._plan.table.has_own_types else as_text(columns[0])))
        return as_objects(map("|".join, zip(*(listed(as_text(column)) for column in columns), strict=True)))

    def _repeated_headers(self, rows: Rows) -> Vector:
        """Which rows are the header again, as in files that were joined."""
        header = self._plan.header
        columns = [
            index
            for index in (*self._plan.others, *self._plan.items[:3])
            if index < len(header) and index not in self._plan.table.constants
        ]
        same = np.full(rows.size, len(columns) > 1)
        for index in sorted(columns, key=lambda index: index not in self._plan.table.repeating):
            if not same.any():
                break
            column = rows.column(index)
            if (
                isinstance(column, pa.DictionaryArray)
                and not is_among(as_text(column.dictionary), [header[index]]).any()
            ):
                return np.zeros(rows.size, bool)
            same &= is_among(as_text(column), [header[index]])
        return same
