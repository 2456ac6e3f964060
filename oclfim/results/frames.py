"""Results as data frames, and as a table in a notebook. Each library is imported only when it is asked for."""

import abc
import importlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.columns import Coded, Column, Picked, Table, plain
from oclfim.core.errors import UsageError
from oclfim.core.labels import Labels, label_texts, pack
from oclfim.core.ragged import ItemLists
from oclfim.runtime.pool import mapped

ROWS_SHOWN = 20


class Tabular(abc.ABC):
    """A result whose columns are numbers, or lists of items."""

    labels: Labels

    @abc.abstractmethod
    def columns(self, rows: int | None = None) -> Table:
        """The columns as arrays, for every row or for the first `rows`."""

    def to_pandas(self, dtype_backend: str | None = None) -> Any:
        """A pandas DataFrame. Items come as tuples of labels.

        With `dtype_backend="pyarrow"` it has the columns of `to_arrow`, which are many times quicker to make.
        """
        if dtype_backend not in (None, "pyarrow"):
            raise UsageError(f"dtype_backend must be 'pyarrow' or None, and not {dtype_backend!r}.")
        if dtype_backend:
            return self.to_arrow().to_pandas(types_mapper=_library("pandas").ArrowDtype)
        labels = self.labels.astype(object, copy=False)
        parts = [_as_objects(part, labels) for part in self._parts()]
        columns = {name: _joined([part.pop(name) for part in parts]) for name in list(parts[0])}
        return _library("pandas").DataFrame(columns, copy=False)

    def to_arrow(self) -> Any:
        """A pyarrow Table. Items come as lists of labels, which turn into text if they are not all of one type."""
        import pyarrow as pa

        labels = arrow_labels(self.labels)
        return pa.concat_tables(mapped(lambda part: arrow_table(part, labels), self._parts()))

    def to_polars(self) -> Any:
        """A Polars DataFrame, with the columns of `to_arrow`."""
        return _library("polars").from_arrow(self.to_arrow())

    def _parts(self) -> Iterable[Table]:
        """All the rows, in one or more runs whose columns have the same types."""
        return [self.columns()]

    def _objects(self, rows: int | None = None) -> dict[str, Vector]:
        return _as_objects(self.columns(rows), self.labels)

    def _repr_html_(self) -> str:
        import html

        def escaped(text: str) -> str:
            # Notebooks would take what lies between two dollar signs for a formula.
            return html.escape(text).replace("$", "<span>$</span>")

        def line(tag: str, cells: Any) -> str:
            return "<tr>" + "".join(f"<{tag}>{escaped(_cell(cell))}</{tag}>" for cell in cells) + "</tr>"

        columns = self._objects(ROWS_SHOWN + 1)
        rows = list(zip(*(column.tolist() for column in columns.values()), strict=True))
        body = "".join(line("td", row) for row in rows[:ROWS_SHOWN])
        shown = f" (the first {ROWS_SHOWN} rows)" if len(rows) > ROWS_SHOWN else ""
        caption = escaped(repr(self).strip("<>") + shown)
        return f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table><p>{caption}</p>"


def _as_objects(columns: Table, labels: Labels) -> dict[str, Vector]:
    def values(column: Column | Picked) -> Vector:
        if isinstance(column, Picked) and len(column) > len(column.lists):  # the rows can share their tuples
            return column.lists.objects(labels)[column.which]
        column = plain(column)
        if isinstance(column, Coded):
            return column.values[column.codes]
        return column.objects(labels) if isinstance(column, ItemLists) else column

    return {name: values(column) for name, column in columns.items()}


def _joined(parts: list[Vector]) -> Vector:
    """A column that its frame may change. Counts are the result's own arrays, and the rest are new."""
    return parts[0] if len(parts) == 1 and parts[0].dtype.kind != "i" else np.concatenate(parts)


def plain_type(labels: Labels) -> type | None:
    """The one of str, int and float that every label is, if Arrow can hold them all as such."""
    kinds = set(map(type, labels.tolist()))
    if all(issubclass(kind, str) for kind in kinds):
        return str if labels.dtype == object else int
    if all(kind is int or issubclass(kind, np.integer) for kind in kinds):
        return int if -(1 << 63) <= labels.min() <= labels.max() < 1 << 63 else None
    return float if all(issubclass(kind, float) for kind in kinds) else None


def arrow_labels(labels: Labels) -> Any:
    kind = plain_type(labels)
    if kind in (int, float):
        return arrow_numbers(labels.astype(np.int64 if kind is int else np.float64))
    return arrow_texts(label_texts(labels))


def arrow_texts(texts: Iterable[str]) -> Any:
    import pyarrow as pa

    text, offsets = pack(texts)
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))


def arrow_numbers(values: Vector) -> Any:
    """Share NumPy's memory. `pyarrow.array` would first import pandas, which takes longer than most jobs."""
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def arrow_table(columns: Table, labels: Any, values: Callable[[Labels], Any] = arrow_labels) -> Any:
    """`labels` is an Arrow array, and `values` makes one of a column's objects."""
    import pyarrow as pa

    def array(column: Column) -> Any:
        if isinstance(column, ItemLists):
            offsets = arrow_numbers(column.offsets.astype(np.int64, copy=False))
            return pa.LargeListArray.from_arrays(offsets, labels.take(arrow_numbers(column.items)))
        if isinstance(column, Coded):
            return values(column.values).take(arrow_numbers(column.codes))
        return values(column) if column.dtype == object else arrow_numbers(column)

    return pa.Table.from_arrays([array(plain(column)) for column in columns.values()], list(columns))


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UsageError(f"to_{name}() needs {name}. Run `pip install {name}`, or use to_arrow().") from None


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
