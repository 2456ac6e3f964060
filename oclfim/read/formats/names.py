"""The columns that options name, and how messages show them."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from oclfim.core.errors import InputError
from oclfim.core.labels import label_key
from oclfim.read.formats.table import Table

SHOWN_COLUMNS, SHOWN_VALUES = 30, 3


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
    if index is None and (index := table.expect(wanted)) is None:
        raise no_column(table.name, wanted, table.names)
    if table.names.count(table.names[index]) > 1 and find_column(table.names, wanted, False) is not None:
        raise InputError(f"{table.name}: several columns are called {wanted}. Name one by its number, from 1.")
    return index


def listed_names(given: Iterable[Any], names: Sequence[Any]) -> list[Any]:
    """`a,b` names two columns, unless one has that very name."""
    listed: list[Any] = []
    for wanted in given:
        is_list = isinstance(wanted, str) and "," in wanted and find_column(names, wanted) is None
        listed += filter(None, map(str.strip, wanted.split(","))) if is_list else [wanted]
    return listed


def columns_of(table: Table, given: Iterable[Any]) -> list[int]:
    """`http` names all the columns within that object, such as `http.status`."""
    columns = []
    for wanted in listed_names(given, table.names):
        is_object = find_column(table.names, wanted) is None and table.is_nested
        within = [
            at for at, name in enumerate(table.names) if is_object and _folded(name).startswith(f"{_folded(wanted)}.")
        ]
        columns += within or [column_of(table, wanted)]
    return list(dict.fromkeys(columns))


def name_of_column(table: Table, index: int) -> str:
    """A column without a name goes by its number."""
    return label_key(str(table.names[index])) or str(index + 1)


def no_column(place: str, wanted: Any, names: Sequence[Any]) -> InputError:
    return InputError(f"{place}: there is no column {wanted}. {columns_text(names)}")


def columns_text(names: Sequence[Any]) -> str:
    more = f", and {len(names) - SHOWN_COLUMNS:,} more" if len(names) > SHOWN_COLUMNS else ""
    return f"Its columns are: {', '.join(f'{name!s:.40}' for name in names[:SHOWN_COLUMNS])}{more}."


def columns_shown(table: Table) -> str:
    """A line for each column, with its number of values and a few of them, from which a person can tell its role."""
    names = [f"{name_of_column(table, index):.40}" for index in range(min(len(table.names), SHOWN_COLUMNS))]
    lines = [f"The columns, in the first {len(table.data):,} rows:"]
    for index, name in enumerate(names):
        values = list(filter(None, dict.fromkeys(table.column_sample(index))))
        some = ", ".join(repr(value[:40]) for value in values[:SHOWN_VALUES]) + ", ..." * (len(values) > SHOWN_VALUES)
        lines.append(
            f"  {name:{max(map(len, names))}}  {len(values):5,} value{'s:' if len(values) != 1 else ': '} {some}"
        )
    if len(table.names) > SHOWN_COLUMNS:
        lines.append(f"  and {len(table.names) - SHOWN_COLUMNS:,} more")
    return "\n".join(lines)


def typed(name: Any) -> str:
    """A column's name as it is typed in a shell."""
    return shlex.quote(str(name))


def _folded(name: Any) -> str:
    return str(label_key(name, trimmed=True, ignore_case=True))


def _squeezed(name: Any) -> str:
    return re.sub(r"[\s_-]", "", _folded(name))
