"""What arrays hold, and small NumPy idioms for ragged data: runs of values that lie end to end, and their offsets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = NDArray[Any]
Items = Vector  # integers: places in a table of labels, such as a store's catalog
ItemTable = Vector  # [itemsets, length] of `Items`
Rows = Vector  # integers: the items that a search or a pass works on, numbered from 0
RowTable = Vector  # [itemsets, length] of `Rows`
Tids = Vector  # integers: transactions, numbered within their chunk
CountArray = Vector  # int64: numbers of transactions, with their weights
Sizes = Vector  # integers: how many things each of several has
Places = Vector  # integers: indices into another array
Offsets = Vector  # rising integers: where each run of another array starts, and then where the last one ends
Marks = Vector  # bool
Hashes = Vector  # uint64
Work = Vector  # estimates, in scattered touches of memory; see oclfim/search/cost.py
Spans = Vector  # integers [rows, 2]: the start and the count of each row in a chunk
Slot = Vector  # uint8: mapped memory that a chunk is read into

PAGE = 4096


def ceil_div(value: Any, unit: int) -> Any:
    return (value + unit - 1) // unit


def round_up(value: Any, unit: int) -> Any:
    return ceil_div(value, unit) * unit


def offsets_of(sizes: Any) -> Vector:
    """Where each run starts, and then where the last one ends."""
    offsets = np.empty(len(sizes) + 1, np.int64)
    offsets[0], offsets[1:] = 0, sizes  # NumPy would first copy sizes of another type
    return np.cumsum(offsets, out=offsets)


def ranges(starts: Any, sizes: Vector) -> Vector:
    """`arange(start, start + size)` for each pair, end to end."""
    offsets = offsets_of(sizes)
    indices: Vector = np.repeat(starts - offsets[:-1], sizes)
    indices += np.arange(offsets[-1])
    return indices


def run_sums(values: Vector, offsets: Vector) -> Vector:
    """The sum of each run, empty ones included."""
    return np.diff(offsets_of(values)[offsets])


def run_offsets(keys: Vector) -> Vector:
    """The offsets of the runs of equal values, or of equal rows in a table."""
    if not len(keys):
        return np.zeros(1, np.int64)
    changes = keys[1:] != keys[:-1]
    inner = np.flatnonzero(changes.any(axis=1) if keys.ndim > 1 else changes) + 1
    return np.concatenate(([0], inner, [len(keys)]))


def portions(offsets: Vector, limit: int) -> Iterator[tuple[int, int]]:
    """Cut runs into ranges that hold at most `limit` values. A longer run is a range of its own."""
    first = 0
    while first < len(offsets) - 1:
        end = max(first + 1, int(np.searchsorted(offsets, offsets[first] + limit, "right")) - 1)
        yield first, end
        first = end


def grown(table: Vector, size: int) -> Vector:
    """A table that is mostly zeros, with room for at least `size`. Only the pages that are used take memory."""
    if size <= len(table):
        return table
    larger, used = np.zeros(size + size // 64 + 1024, table.dtype), np.flatnonzero(table)
    larger[used] = table[used]
    return larger


def places_among(known: Vector, wanted: Vector) -> Places:
    """The place of each wanted value among the known ones, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    order = np.argsort(known)
    found = order.take(np.searchsorted(known[order], wanted), mode="clip")
    return np.where(known[found] == wanted, found, -1)


def page_aligned(size: int, dtype: DTypeLike, zeroed: bool = False) -> Vector:
    """A new array that starts on a page, as devices and direct I/O like it."""
    nbytes = size * np.dtype(dtype).itemsize
    memory = (np.zeros if zeroed else np.empty)(nbytes + PAGE, np.uint8)
    skip = -memory.ctypes.data % PAGE
    return memory[skip : skip + nbytes].view(dtype)
