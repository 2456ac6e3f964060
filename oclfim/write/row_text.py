"""Turn rules, and the rows of any other table, into text, on a device. See cl/write/rows.cl."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of
from oclfim.core.columns import Coded, Column
from oclfim.core.labels import Labels, pack
from oclfim.core.ragged import ItemLists
from oclfim.write.press import SLACK, Press, Text
from oclfim.write.styles import Style

if TYPE_CHECKING:
    from oclfim.association.splits import Splits

INTEGER, FLOAT, LIST, TEXT = range(4)  # the kinds of column
CELL = 32  # bytes for the text of one number
POWERS = range(-292, 325)  # of ten; see cl/write/decimal.h
LINE_BYTES = 128  # taken for a line, to have enough tasks in each block of text
MOST_PER_TASK = 1024  # rows, or numbers, on a CPU


class RowText:
    """Spells rows whose items are places in `labels`, between the literals of `frame`."""

    def __init__(self, press: Press, style: Style, labels: Labels, frame: Sequence[str]) -> None:
        self._press, self._style, self._queue = press, style, press.queue
        self._frame_bytes = len("".join(frame).encode())
        self._unbounded = len(labels) + len(frame)
        self._heap = press.label_heap(style, labels, [*frame, *style.unbounded])
        self._labels = *self._heap, len(labels), len(style.separator)
        self._nothing = self._queue.put(np.zeros(2, np.uint32))
        self._powers: Any = None

    def rows_at_once(self, columns: int) -> int:
        """How many rows of so many columns a call may be given."""
        return max(1, self._press.job.block_bytes // max(8, CELL * columns))

    def brief_rules(self, splits: "Splits", transactions: int) -> Iterator[Text]:
        """Rules in the fimi format."""
        from oclfim.association.splits import count_type  # mining does not pay for the import of rules

        kind = count_type(transactions)
        with self._press.job.monitor.phase("format"):
            counts = self._queue.put(splits.counts, kind), self._queue.put(splits.antecedent_counts, kind)
            table = *self._sides(splits), *counts
        yield from self._texts(len(splits), table, brief=True, wide=kind.itemsize == 8)

    def rules(self, splits: "Splits", numbers: Sequence[Vector]) -> Iterator[Text]:
        """The two sides of each rule, and then these columns."""
        with self._press.job.monitor.phase("format"):
            table = *self._sides(splits), *self._columns(numbers)[1:]
        yield from self._texts(len(splits), table)

    def rows(self, columns: Sequence[Column]) -> Iterator[Text]:
        with self._press.job.monitor.phase("format"):
            items, *own = self._columns(columns)
            table = self._queue.put(items), self._nothing, self._nothing, 0, self._nothing, *own
        yield from self._texts(len(columns[0]), table)

    def _texts(self, rows: int, table: tuple[Any, ...], brief: bool = False, wide: bool = False) -> Iterator[Text]:
        queue, table = self._queue, (rows, *self._labels, *table)
        with self._press.job.monitor.phase("format"):
            measure = queue.device.kernel("write/rows", "measure_rows", BRIEF=brief, WIDE=wide)
            write = queue.device.kernel("write/rows", "write_rows", BRIEF=brief, WIDE=wide)
            part_size = self._part_size(min(rows, self._press.job.block_bytes // LINE_BYTES))
            parts = ceil_div(rows, part_size)
            sizes = queue.scratch("sizes", parts, np.int64)
            queue.run_each(measure, parts, part_size, self._frame_bytes, *table, sizes)
            starts = offsets_of(queue.get(sizes, parts))
            on_device = queue.put(starts)
        for first, end in self._press.portions(starts):
            size = starts[end] - starts[first]
            yield self._press.spell(write, size, end - first, first, end, part_size, on_device, *table)

    def _part_size(self, tasks: int) -> int:
        if self._press.by_window:
            return 1
        return max(1, min(MOST_PER_TASK, tasks // self._press.tasks(max(1, tasks))))

    def _sides(self, splits: "Splits") -> tuple[Any, ...]:
        arrays = splits.itemsets.items, splits.itemsets.offsets, splits.owners, splits.masks
        items, offsets, owners, masks = (self._queue.put(array, np.uint32) for array in arrays)
        return items, offsets, owners, splits.masks.shape[1], masks

    def _columns(self, columns: Sequence[Column]) -> tuple[Any, ...]:
        """The items of all the lists, and then the kernels' arguments for these columns, with the numbers spelled."""
        queue, rows = self._queue, len(columns[0])
        kinds, values = np.empty(len(columns), np.uint8), np.empty((len(columns), rows), np.int64)
        items, texts = [np.empty(0, np.uint32)], [np.empty(0, np.uint8)]
        for place, column in enumerate(columns):
            if isinstance(column, ItemLists):
                kinds[place], values[place] = LIST, _spans(column.offsets, sum(map(len, items)))
                items.append(column.items.astype(np.uint32, copy=False))
            elif isinstance(column, Coded):
                used, which = np.unique(column.codes, return_inverse=True)
                text, offsets = pack(self._style.text(column.values[used]))
                kinds[place], values[place] = TEXT, _spans(offsets, sum(map(len, texts)))[which]
                texts.append(text)
            elif column.dtype.kind == "f":
                kinds[place], values[place] = FLOAT, column.astype(np.float64, copy=False).view(np.int64)
            else:
                kinds[place], values[place] = INTEGER, column
        own = len(columns), queue.put(kinds), queue.put(values)
        cells = queue.scratch("cells", values.size * CELL + SLACK, np.uint8)
        self._powers = self._powers or queue.put(powers_of_ten())
        kernel, part_size = (
            queue.device.kernel("write/rows", "spell_numbers", BRIEF=False, WIDE=False),
            self._part_size(values.size),
        )
        parts = ceil_div(values.size, part_size)
        queue.run_each(kernel, parts, part_size, rows, *own, self._powers, *self._heap, self._unbounded, cells)
        return np.concatenate(items), *own, cells, self._press.heap(*texts)


def _spans(offsets: Vector, base: int) -> Vector:
    """start << 32 | size of each run, when `base` values lie before the first."""
    return (offsets[:-1].astype(np.int64) + base) << 32 | np.diff(offsets)


@functools.cache
def powers_of_ten() -> Vector:
    """A row for each power: the high and the low half of its first 128 bits, rounded up."""
    scaled = (
        ceil_div(10**k << 128, 1 << (10**k).bit_length())
        if k >= 0
        else ceil_div(1 << 127 + (10**-k).bit_length(), 10**-k)
        for k in POWERS
    )
    return np.array([divmod(power, 1 << 64) for power in scaled], np.uint64)
