"""Make the rows of one chunk from its transactions: a few parts at a time on a CPU, and an entry at a time on a GPU.

Transactions are staged piece by piece. Then `counts` gives each item's count in the chunk, from which the builder
lays the chunk out, and `write` fills it. See cl/store/by_parts.cl and cl/store/by_entries.cl.
"""

from typing import Protocol

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, round_up
from oclfim.device import Array, Kernel, Queue
from oclfim.store.chunk import is_bitmap, row_width

SPARE = 64  # see cl/store/by_parts.cl


class Maker(Protocol):
    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        """Add the transactions that lie at these offsets of `codes`."""

    def counts(self, transactions: int, entries: int) -> Vector:
        """uint32 per item: the staged transactions that hold it."""

    def write(self, spans: Vector, bitmaps: Array, listed: int) -> Array:
        """Fill the bitmaps, and return an array that starts with the `listed` TID values."""


def maker_for(queue: Queue, item_of: Vector, items: int, width: int, room: int) -> Maker:
    """For chunks of at most `width` transactions, and of `room` entries unless one transaction has more."""
    return (_ByEntries if queue.device.shape.has_teams else _ByParts)(queue, queue.put(item_of), items, width, room)


class _ByParts:
    def __init__(self, queue: Queue, item_of: Array, items: int, width: int, room: int) -> None:
        self._queue, self._item_of, self._item_count, self._room = queue, item_of, items, room
        self._bounds = queue.empty(2 * width, np.uint32)

    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        queue, transactions = self._queue, len(offsets) - 1
        self._items = queue.scratch("items", max(self._room, int(offsets[-1] - offsets[0])), np.uint32)
        source = queue.put(offsets), codes, transactions, self._item_of
        target = first_transaction, first_entry, self._bounds, self._items
        self._run("translate", min(transactions, 4 * queue.device.workers), *source, *target)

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

    def _run(self, kernel: str, tasks: int, *arguments: object) -> None:
        self._queue.run_each(self._queue.device.kernel("store/by_parts", kernel), tasks, *arguments)


class _ByEntries:
    def __init__(self, queue: Queue, item_of: Array, items: int, _: int, room: int) -> None:
        self._queue, self._item_of, self._item_count, self._room = queue, item_of, items, room
        self._sizes, self._ends = queue.zeros(items, np.uint32), queue.empty(items, np.uint32)

    def stage(self, offsets: Vector, codes: Array, first_transaction: int, first_entry: int) -> None:
        queue, entries = self._queue, int(offsets[-1] - offsets[0])
        room = max(self._room, entries)
        self._entries = queue.scratch("items", room, np.uint32), queue.scratch("tids", room, np.uint16)
        source = queue.put(offsets), codes, len(offsets) - 1, self._item_of
        target = first_transaction, first_entry, *self._entries, self._sizes
        queue.run_each(self._kernel("stage"), entries, *source, *target)

    def counts(self, transactions: int, entries: int) -> Vector:
        queue, items = self._queue, self._item_count
        grouped, counts = queue.scratch("grouped", entries, np.uint16), queue.scratch("totals", items, np.uint32)
        self._grouped = grouped, self._ends, self._sizes, row_width(transactions)
        queue.run_each(self._kernel("place_rows"), items, self._sizes, queue.zeros(1, np.uint32), self._ends)
        queue.run_each(self._kernel("group_entries"), entries, *self._entries, self._ends, grouped)
        queue.run(self._kernel("count_distinct"), items, *self._grouped, counts)
        return queue.get(counts, items)

    def write(self, spans: Vector, bitmaps: Array, listed: int) -> Array:
        queue, tid_values = self._queue, self._queue.empty(listed, np.uint16)
        queue.run(self._kernel("write_rows"), self._item_count, *self._grouped, queue.put(spans), bitmaps, tid_values)
        queue.clear(self._sizes)
        return tid_values

    def _kernel(self, name: str) -> Kernel:
        return self._queue.device.kernel("store/by_entries", name)
