"""The columns that options name, and how messages list them."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from oclfim.core.errors import InputError
from oclfim.read.formats.table import Table

SHOWN_COLUMNS = 12


def find_column(names: Sequence[Any], wanted: Any, by_number: bool = True) -> int | None:
    """By name; or in any letter case; or with other spacing; or by its number, from 1."""
    for spelled in (lambda name: name, _folded, _squeezed):
        spellings = list(map(spelled, names))
        if spelled(wanted) != "" and spelled(wanted) in spellings:
            return spellings.index(spelled(wanted))
    is_number = by_number and re.fullmatch(r"\d{1,9}", str(wanted))
    return int(wanted) - 1 if is_number and 0 < int(wanted) <= len(names) else None


def column_of(table: Table, wanted: Any) -> int:
    index = find_column(table.names, wanted)
    if index is None:
        raise InputError(f"{table.name}: there is no column {wanted}. {columns_text(table.names)}")
    if table.names.count(table.names[index]) > 1 and find_column(table.names, wanted, False) is not None:
        raise InputError(f"{table.name}: several columns are called {wanted}. Name one by its number, from 1.")
    return index


def columns_text(names: Sequence[Any]) -> str:
    more = f", and {len(names) - SHOWN_COLUMNS:,} more" if len(names) > SHOWN_COLUMNS else ""
    return f"Its columns are: {', '.join(f'{name!s:.40}' for name in names[:SHOWN_COLUMNS])}{more}."


def typed(name: Any) -> str:
    """A column's name as it is typed in a shell."""
    return shlex.quote(str(name))


def _folded(name: Any) -> str:
    return str(name).strip().casefold()


def _squeezed(name: Any) -> str:
    return re.sub(r"[\s_-]", "", _folded(name))
