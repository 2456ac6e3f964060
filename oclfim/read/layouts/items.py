"""Columns whose cells are items, or lists of them, as those of baskets and of long tables are."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector, grown, offsets_of, ranges
from oclfim.core.errors import InputError
from oclfim.read.batch import BLANK, MISSING
from oclfim.read.cells.columns import (
    LISTS,
    Column,
    as_text,
    distinct,
    is_among,
    listed,
    spread,
    strings_of,
    take,
)
from oclfim.read.cells.literals import split_lists
from oclfim.read.formats.names import name_of_column
from oclfim.read.formats.table import Rows
from oclfim.read.layouts.coders import absences
from oclfim.read.layouts.context import Context
from oclfim.read.layouts.measures import cell_placer
from oclfim.read.layouts.plan import Plan

ORDINALS = r"first|second|third|fourth|fifth|\d+(?:st|nd|rd|th)?|(?<![a-z])[a-z]$|[\W_]"


def side_by_side(parts: Sequence[tuple[Vector, Vector]]) -> tuple[Vector, Vector]:
    """Join ragged arrays row by row. Each is the sizes of its rows, and their codes end to end."""
    if len(parts) == 1:
        return parts[0]
    sizes = np.sum([own for own, _ in parts], axis=0)
    codes, starts = np.empty(sizes.sum(), np.int32), offsets_of(sizes)[:-1]
    for own, own_codes in parts:
        codes[ranges(starts, own)] = own_codes
        starts += own
    return sizes, codes


def opened(rows: Rows, plan: Plan, index: int) -> tuple[Vector, Column, Vector]:
    """A column's cells as lists: the number of items in each, all the items, and which cells are blank."""
    column, separator = rows.column(index), plan.options.item_separator
    if index in plan.written_lists:
        return split_lists(as_text(column), separator or ",", cell_placer(rows, plan.table, index))
    sizes, items, blank = spread(column, separator)
    is_objects = isinstance(items, np.ndarray) and items.dtype == object
    if is_objects and not all(issubclass(kind, Hashable) for kind in set(map(type, items))):
        at = next(at for at, item in enumerate(items) if not isinstance(item, Hashable))
        raise InputError(
            f"{rows.place(int(np.searchsorted(np.cumsum(sizes), at, 'right')))}: an item must be a label, and not "
            "a list or an object. Flatten it, or name a column of labels with --item-column."
        )
    return sizes, items, blank


def named_values(name: str, values: Column, plan: Plan) -> tuple[Vector, pa.Array]:
    """For some distinct values: 0, BLANK or MISSING, and the labels `name=value` of those that are 0."""
    texts = as_text(values)
    states = absences(texts, plan.missing)
    prefix, nothing = strings_of([f"{name}=", ""])
    return states, pc.binary_join_element_wise(prefix, take(texts, np.flatnonzero(states == 0)), nothing)


class ItemReader:
    """Reads one table."""

    def __init__(self, plan: Plan, context: Context) -> None:
        self._plan, self._context = plan, context
        # Item1 and Item2 are places for one kind of thing. Between `sku` and `dept`, 20 may mean two things.
        kinds = {re.sub(ORDINALS, "", name_of_column(plan.table, index).lower()) for index in plan.items}
        are_apart = plan.chosen and plan.table.named and len(kinds) > 1 and plan.options.prefix_columns is None
        self._owners = np.zeros(0, np.int32) if are_apart else None  # for each code: 1 + the column that holds it

    def cells(self, rows: Rows) -> tuple[Vector, Vector, Vector]:
        """How many cells of items each row has, their codes row by row, and which rows have only blank ones."""
        plan = self._plan
        is_plain = not plan.options.prefix_columns and self._owners is None and plan.options.item_separator is None
        if is_plain and not any(map(plan.holds_lists, plan.items)):
            try:
                codes = rows.apply(self.encode, plan.items)
                return np.full(rows.size, len(plan.items)), codes.ravel(), (codes == BLANK).all(axis=1)
            except InputError:  # a list below the first rows, or something that the other way can name
                if not any(
                    isinstance(cell, (*LISTS, dict)) for index in plan.items for cell in listed(rows.column(index))
                ):
                    raise
        parts, blank = [], np.ones(rows.size, bool)
        for index in plan.items:
            sizes, items, own_blank = opened(rows, plan, index)
            codes = self._prefixed(index, items) if plan.options.prefix_columns else self.encode(items)
            if self._owners is not None:
                self._refuse_shared(index, codes, items, self._owners)
            parts.append((sizes, codes))
            blank &= own_blank
        return *side_by_side(parts), blank

    def encode(self, column: Column) -> Vector:
        plan, coder = self._plan, self._context.coder
        if not plan.has_float_padding and plan.missing == plan.options.missing_texts:
            return coder.encode(column)
        indices, values = distinct(column)
        texts = as_text(values)
        if plan.has_float_padding:
            texts = pc.replace_substring_regex(texts, r"^(-?[0-9]+)\.0$", r"\1")
        is_stated = ~is_among(texts, plan.missing)
        codes = np.full(len(texts), MISSING, np.int32)
        codes[is_stated] = coder.encode(take(texts, np.flatnonzero(is_stated)))
        return codes[indices]

    def _prefixed(self, index: int, items: Column) -> Vector:
        indices, values = distinct(items)
        codes, labels = named_values(name_of_column(self._plan.table, index), values, self._plan)
        codes[codes == 0] = self._context.coder.encode(labels)
        return codes[indices]

    def _refuse_shared(self, index: int, codes: Vector, items: Column, owners: Vector) -> None:
        stated = np.flatnonzero(codes >= 0)
        self._owners = owners = grown(owners, int(codes.max(initial=0)) + 1)
        before = owners[codes[stated]]
        for at in np.flatnonzero((before != 0) & (before != index + 1))[:1].tolist():
            table, row = self._plan.table, int(stated[at])
            raise InputError(
                f"{table.name}: the columns {name_of_column(table, int(before[at]) - 1)} and "
                f"{name_of_column(table, index)} both hold {listed(as_text(items[row : row + 1]))[0]!r:.80}. If that "
                "is two items, pass --prefix-columns, which labels them column=value. If it is one, pass "
                "--no-prefix-columns."
            )
        owners[codes[stated]] = index + 1
