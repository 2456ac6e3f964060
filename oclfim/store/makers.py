"""Make the rows of one chunk from its transactions: an entry at a time on a GPU, and on a CPU in parts or in lanes.

Transactions are staged piece by piece. Then `counts` gives each item's count in the chunk, from which the builder
lays the chunk out, and `write` fills it. The kernels are in cl/store/, in a file for each way.
"""

import abc
import functools
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, round_up
from oclfim.device import Array, Kernel, Queue
from oclfim.store.chunk import is_bitmap, row_width

SPARE = 64  # see cl/store/by_parts.cl
SPARE_LANES = 8  # see cl/store/by_lanes.cl
LEAST_PER_LANE = 2  # entries, in the mean, from which a table of lanes is the faster way
MOST_TABLE_BYTES = 1 << 27


class Maker(abc.ABC):
    """For chunks of at most `width` transactions, and of `room` entries unless one transaction has more."""

    PROGRAM: str

    def __init__(self, queue: Queue, item_of: Vector, items: int, width: int, room: int) -> None:
        """`item_of` holds each code's item plus 1, or 0. Its last value is 0, and stands for all later codes too."""
        self._queue, self._item_of, self._item_count = queue, queue.put(item_of), items
        self._most_transactions, self._room = width, room

    @abc.abstractmethod
    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        """Add the transactions that lie at these offsets of `codes`."""

    @abc.abstractmethod
    def counts(self, transactions: int, entries: int) -> Vector:
        """uint32 per item: the staged transactions that hold it."""

    @abc.abstractmethod
    def write(self, spans: Vector, bitmaps: Array, listed: int) -> Array:
        """Fill the bitmaps, and return an array that starts with the `listed` TID values."""

    def _source(self, offsets: Vector, codes: Array) -> tuple[Any, ...]:
        """The first arguments of a kernel that stages."""
        lookup = self._item_of, self._item_of.size - 1
        return self._queue.put(offsets), codes, codes.dtype.itemsize, len(offsets) - 1, *lookup

    def _kernel(self, name: str) -> Kernel:
        return self._queue.device.kernel(self.PROGRAM, name)

    def _run(self, kernel: str, tasks: int, *arguments: object) -> None:
        self._queue.run_each(self._kernel(kernel), tasks, *arguments)


def maker_for(queue: Queue, item_of: Vector, items: int, width: int, room: int, density: float, forced: str) -> Maker:
    """`density` is the share of the items that a transaction holds, in the mean. `forced` is `Tuning.maker`."""
    fits = (items + 2 * SPARE_LANES) * 8 * ceil_div(width, 64) <= min(8 * room, MOST_TABLE_BYTES)
    by_lanes = forced == "lanes" if forced else fits and 64 * density >= LEAST_PER_LANE
    kind = _ByEntries if queue.device.shape.has_teams else _ByLanes if by_lanes else _ByParts
    return kind(queue, item_of, items, width, room)


class _ByLanes(Maker):
    PROGRAM = "store/by_lanes"

    @functools.cached_property
    def _table(self) -> tuple[Array, int]:
        """With its stride: an odd number of cache lines, so that an item's lanes do not compete for cache sets."""
        stride = SPARE_LANES * ((1 + ceil_div(self._item_count, SPARE_LANES)) | 1)
        return self._queue.empty(stride * ceil_div(self._most_transactions, 64), np.uint64), stride

    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        table, stride = self._table
        lanes = ceil_div(first_transaction % 64 + len(offsets) - 1, 64)
        self._run("mark_lanes", lanes, *self._source(offsets, codes), first_transaction, stride, table)

    def counts(self, transactions: int, entries: int) -> Vector:
        queue, lanes = self._queue, self._queue.device.shape.lanes
        self._staged, self._width = (*self._table, ceil_div(transactions, 64)), row_width(transactions)
        totals = queue.scratch("totals", round_up(self._item_count, lanes), np.uint32)
        self._run("count_lanes", ceil_div(self._item_count, lanes), *self._staged, totals)
        return queue.get(totals, self._item_count)

    def write(self, spans: Vector, bitmaps: Array, listed: int) -> Array:
        tid_values, layout = self._queue.empty(listed, np.uint16), (self._queue.put(spans), self._width)
        self._run("write_lanes", self._item_count, *self._staged, *layout, bitmaps, tid_values)
        return tid_values


class _ByParts(Maker):
    PROGRAM = "store/by_parts"

    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        queue, parts = self._queue, min(len(offsets) - 1, 4 * self._queue.device.workers)
        self._bounds = queue.scratch("bounds", 2 * self._most_transactions, np.uint32)
        self._items = queue.scratch("items", max(self._room, int(offsets[-1] - offsets[0])), np.uint32)
        target = first_transaction, first_entry, self._bounds, self._items
        self._run("translate", parts, *self._source(offsets, codes), *target)

    def counts(self, transactions: int, entries: int) -> Vector:
        queue, workers, items = self._queue, self._queue.device.workers, self._item_count
        affordable = min(self._room, max(entries, 4 * items)) // max(items, 1)  # each part has a cell per item
        part_size = round_up(ceil_div(transactions, max(1, min(workers, affordable))), 64)
        self._parts, self._width = ceil_div(transactions, part_size), row_width(transactions)
        cells = queue.clear(queue.scratch("cells", 2 * self._parts * items, np.uint32), 2 * self._parts * items)
        totals = queue.scratch("totals", items, np.uint32)
        self._staged = part_size, transactions, self._bounds, self._items, items, cells
        self._run("count_rows", self._parts, *self._staged)
        self._run("total_rows", min(items, workers), self._parts, items, cells, totals)
        return queue.get(totals, items)

    def write(self, spans: Vector, bitmaps: Array, listed: int) -> Array:
        queue, dense = self._queue, np.flatnonzero(is_bitmap(spans[:, 1], self._width))
        tid_values = queue.empty(listed + SPARE * self._parts, np.uint16)
        layout = queue.put(spans), self._width, queue.put(dense, np.uint32), len(dense)
        self._run("scatter", self._parts, *self._staged, *layout, bitmaps, listed, tid_values)
        return tid_values


class _ByEntries(Maker):
    PROGRAM = "store/by_entries"

    @functools.cached_property
    def _sizes(self) -> Array:
        return self._queue.zeros(self._item_count, np.uint32)

    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        queue, entries = self._queue, int(offsets[-1] - offsets[0])
        room = max(self._room, entries)
        self._entries = queue.scratch("items", room, np.uint32), queue.scratch("tids", room, np.uint16)
        target = first_transaction, first_entry, *self._entries, self._sizes
        self._run("stage", entries, *self._source(offsets, codes), *target)

    def counts(self, transactions: int, entries: int) -> Vector:
        queue, items = self._queue, self._item_count
        grouped, counts = queue.scratch("grouped", entries, np.uint16), queue.scratch("totals", items, np.uint32)
        ends = queue.scratch("ends", items, np.uint32)
        self._grouped = grouped, ends, self._sizes, row_width(transactions)
        self._run("place_rows", items, self._sizes, queue.zeros(1, np.uint32), ends)
        self._run("group_entries", entries, *self._entries, ends, grouped)
        queue.run(self._kernel("count_distinct"), items, *self._grouped, counts)
        return queue.get(counts, items)

    def write(self, spans: Vector, bitmaps: Array, listed: int) -> Array:
        queue, tid_values = self._queue, self._queue.empty(listed, np.uint16)
        queue.run(self._kernel("write_rows"), self._item_count, *self._grouped, queue.put(spans), bitmaps, tid_values)
        queue.clear(self._sizes)
        return tid_values
