"""Columns of cells, which are Arrow arrays or NumPy arrays, and the few things that readers ask of them.

Values pass between NumPy and Arrow as buffers, because pyarrow's own conversions import pandas.
"""

import collections
import contextlib
import itertools
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.errors import InputError
from oclfim.core.labels import PADDING, as_objects, is_blank, label_key, pack, text_of

Column = Any
TRUTHS = {"false": False, "true": True}
FLAGS = {"0": False, "1": True, "0.0": False, "1.0": True} | TRUTHS
# What a cell of a table that is known to be one-hot may say, besides a number.
WORDS = FLAGS | dict.fromkeys(("yes", "y", "t", "x"), True) | dict.fromkeys(("no", "n", "f"), False)
MANY_CELLS = 1 << 15
LISTS = (list, tuple, set, frozenset, np.ndarray)


def to_arrow(values: Vector) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(array: pa.Array) -> Vector:
    """Numbers or booleans, of which none is null."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)


def with_nulls(values: Vector, absent: Vector) -> pa.Array:
    """Numbers, times or booleans, with null where they are absent."""
    data = (
        np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values).view(np.uint8)
    )
    validity = pa.py_buffer(np.packbits(~absent, bitorder="little")) if absent.any() else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def strings(text: Any, offsets: Vector) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(text))


def strings_of(texts: Iterable[str]) -> pa.Array:
    return strings(*pack(texts))


def string_parts(texts: pa.Array) -> tuple[Vector, Vector]:
    """The bytes of an array of strings, and the offsets into them."""
    _, offsets, text = texts.buffers()
    return np.frombuffer(text or b"", np.uint8), np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)


def one_array(column: Any) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def listed(values: Column) -> list[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else values.to_pylist()


def take(column: Column, rows: Vector) -> Column:
    if isinstance(column, np.ndarray):
        return column[rows]
    if column.type == pa.string_view():  # which Arrow cannot take from
        column = column.cast(pa.large_string())
    return pc.take(column, to_arrow(rows), boundscheck=False)


def cell(column: Column, row: int) -> Any:
    value = listed(column[row : row + 1])[0]
    return value.strip(PADDING) if isinstance(value, str) else value


def distinct(column: Column) -> tuple[Vector, Column]:
    """Values that hold each of the column's, and for each cell the index of its value."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind not in "iuf" or not column.dtype.isnative or column.dtype == np.float16:
            return _distinct_objects(column.tolist())
        column = to_arrow(column)
    if column.type == pa.string() and (found := _distinct_short(column)) is not None:
        return found
    if pa.types.is_dictionary(column.type):  # its dictionary may hold values that no cell does
        if not column.null_count and len(column.dictionary) <= len(column):
            indices, is_used = to_numpy(column.indices), np.zeros(len(column.dictionary), bool)
            is_used[indices] = True
            if is_used.all():
                return indices, column.dictionary
            return (np.cumsum(is_used, dtype=np.int32) - 1).take(indices), take(
                column.dictionary, np.flatnonzero(is_used)
            )
        indices, used = distinct(column.indices)
        return indices, column.dictionary.take(used)
    try:
        encoded = pc.dictionary_encode(column, null_encoding="encode")
    except pa.ArrowNotImplementedError:
        return _distinct_objects(column.to_pylist())
    if encoded.indices.null_count:  # a column of the null type
        return _distinct_objects(column.to_pylist())
    return to_numpy(encoded.indices), encoded.dictionary


def value_placer(indices: Vector, place: Callable[[int], str]) -> Callable[[int], str]:
    """From what names a cell to what names one of the `distinct` values: the first cell that holds it."""
    return lambda at: place(int(np.argmax(indices == at)))


def _distinct_short(texts: pa.Array) -> tuple[Vector, pa.Array] | None:
    """Texts that all have one byte, or all two, are their own hashes. The cells of a one-hot table are such."""
    text, offsets = string_parts(texts)
    width = int(offsets[-1] - offsets[0]) // max(1, len(texts))
    if len(texts) < MANY_CELLS or width not in (1, 2) or texts.null_count or (np.diff(offsets) != width).any():
        return None
    keys = text[offsets[0] : offsets[-1]].view(f"u{width}")
    is_met = np.zeros(1 << 8 * width, bool)
    is_met[keys] = True
    values = np.flatnonzero(is_met).astype(keys.dtype)
    return (np.cumsum(is_met, dtype=np.int32) - 1).take(keys), strings(values, width * np.arange(len(values) + 1))


def _distinct_objects(cells: list[Any]) -> tuple[Vector, Column]:
    places: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
    try:
        return np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)), as_objects(places)
    except TypeError as error:
        raise InputError(
            f"a cell holds a value that cannot be an item or an id: {error}. Leave its column out with --ignore-column."
        ) from None


def distinct_texts(column: Column) -> tuple[Vector, list[str]]:
    indices, values = distinct(column)
    return indices, list(map(text_of, listed(values)))


def as_text(column: Column) -> pa.Array:
    """The cells as trimmed strings, with no nulls. An accent is one character with its letter where it can be."""
    if isinstance(column, pa.Array) and (is_text(column.type) or pa.types.is_integer(column.type)):
        texts = column.cast(pa.string())
        if texts.null_count:
            texts = pc.coalesce(texts, strings_of([""])[0])
        text, offsets = string_parts(texts)
        signed = text[offsets[0] : offsets[-1]].view(np.int8)  # so that bytes beyond ASCII are the lowest
        lowest = signed.min(initial=127)  # several times as fast to find as it is to trim
        if lowest < 0 and not unicodedata.is_normalized("NFC", str(signed.data, "utf-8", "ignore")):
            indices, values = distinct(texts)
            texts = take(strings_of(map(label_key, values.to_pylist())), indices)
        return pc.utf8_trim(texts, PADDING) if lowest <= ord(" ") else texts
    if isinstance(column, np.ndarray) and column.dtype == object and set(map(type, column)) == {str}:
        return as_text(strings_of(column.tolist()))
    if isinstance(column, pa.DictionaryArray):
        indices, own = distinct(column)
        return take(as_text(own), indices)
    indices, values = distinct_texts(column)
    return strings_of(values).take(to_arrow(indices))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_empty(texts: pa.Array) -> Vector:
    return np.diff(string_parts(texts)[1]) == 0


def is_among(texts: pa.Array, values: Sequence[Any]) -> Vector:
    return to_numpy(pc.is_in(texts, strings_of(map(text_of, values)))) if values else np.zeros(len(texts), bool)


def blank_cells(column: Column) -> Vector:
    if isinstance(column, pa.Array) and is_text(column.type):
        return is_empty(as_text(column))
    indices, values = distinct(column)
    return np.fromiter(map(is_blank, listed(values)), bool)[indices]


def as_numbers(column: Column) -> Vector | None:
    """A column of numbers or booleans, with NaN for null, or None for any other."""
    if isinstance(column, np.ndarray):
        return column if column.dtype.kind in "biuf" else None
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or column.type == pa.bool_()):
        return None
    if column.null_count:
        column = pc.coalesce(column.cast(pa.float64(), safe=False), to_arrow(np.array([np.nan]))[0])
    return to_numpy(column)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def spread(column: Column, separator: str | None) -> tuple[Vector, Column, Vector]:
    """Open cells that hold several items: the number in each, all the items, and which cells are blank."""
    has_lists = is_list(column.type) if isinstance(column, pa.Array) else not set(map(type, column)).isdisjoint(LISTS)
    if separator is not None and not has_lists:
        texts = as_text(column)
        lists = pc.split_pattern(texts, separator)
        return np.diff(to_numpy(lists.offsets)), as_text(lists.flatten()), is_empty(texts)
    if isinstance(column, pa.Array) and is_list(column.type):
        sizes = np.nan_to_num(as_numbers(pc.list_value_length(column))).astype(np.int64)  # type: ignore[arg-type]
        return sizes, column.flatten(), to_numpy(column.is_null())
    if not has_lists:
        return np.ones(len(column), np.int64), column, blank_cells(column)
    cells, blank = listed(column), np.zeros(len(column), bool)
    if not all(issubclass(kind, LISTS) for kind in set(map(type, cells))):
        blank = np.fromiter(map(is_blank, cells), bool, len(cells))
        cells = [value if isinstance(value, LISTS) else (value,) for value in cells]
    with contextlib.suppress(TypeError):  # labels in arrays come back as Python's own objects
        cells = list(map(np.ndarray.tolist, cells))
    return np.fromiter(map(len, cells), np.int64, len(cells)), as_objects(itertools.chain.from_iterable(cells)), blank


def ragged(rows: list[list[str]]) -> tuple[Vector, pa.Array]:
    """The offsets of rows of strings, and their cells end to end."""
    return offsets_of(np.fromiter(map(len, rows), np.int64)), strings_of(itertools.chain.from_iterable(rows))
