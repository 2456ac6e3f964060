"""Reading a table as an earlier input was read, so that results and stores apply to it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from oclfim.read.formats.names import find_column
from oclfim.read.formats.table import MOST_TITLE_ROWS, Grid, Table
from oclfim.read.options import ReadOptions
from oclfim.read.settings import ReadSettings


def options_like(like: ReadSettings, table: Table, options: ReadOptions) -> ReadOptions:
    """Add the earlier layout and columns, if the table is of the same kind.

    Options that name a long table's key keep its items, and the reverse. Others that name either take nothing over.
    """
    named = bool(options.id_column) + bool(options.item_column)
    if options.layout not in (None, like.layout) or named > (like.layout == "long"):
        return options
    if options.id_column:
        like = dataclasses.replace(like, id_column=())
    elif options.item_column:
        like = dataclasses.replace(like, item_column=(), columns=like.columns and like.id_column)
    if (names := _names_if_alike(like, table, options)) is None:
        return options

    def present(columns: Sequence[str]) -> list[str]:
        return [name for name in columns if find_column(names, name, by_number=False) is not None]

    weighs = options.weights is None and options.weight_column is None and present([like.weight_column])
    return dataclasses.replace(
        options,
        layout=like.layout,
        id_column=options.id_column or like.id_column,
        item_column=options.item_column or present(like.item_column),
        ignore_column=options.ignore_column or present(like.ignore_column),
        weight_column=like.weight_column if weighs else options.weight_column,
        prefix_columns=like.prefix_columns
        if len(like.item_column) > 1 and options.prefix_columns is None
        else options.prefix_columns,
        item_separator=options.item_separator or like.item_separator or None,
        header=bool(like.columns) if options.header is None and isinstance(table, Grid) else options.header,
    )


def _names_if_alike(like: ReadSettings, table: Table, options: ReadOptions) -> Sequence[Any] | None:
    """The table's column names, if they are those of the earlier input. It may lack some, such as an outcome."""
    is_grid = isinstance(table, Grid) and options.column_names is None
    if not like.columns:
        is_as_wide = is_grid and like.layout != "baskets" and set(map(len, filter(any, table.sample))) == {like.width}
        return [str(number + 1) for number in range(like.width)] if is_as_wide else None
    for names in table.sample[:MOST_TITLE_ROWS] if is_grid else [options.column_names or table.names]:
        found = {name for name in (*like.id_column, *like.columns) if find_column(names, name, False) is not None}
        if found.issuperset(like.id_column) and 2 * len(found.intersection(like.columns)) >= len(like.columns):
            return names
    return None
