"""Turn families of itemsets into text, on a device. See cl/write/families.cl."""

from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of
from oclfim.core.families import Block
from oclfim.core.labels import Labels, pack
from oclfim.device import Array
from oclfim.write.press import Press, Text
from oclfim.write.styles import ITEMSET_SHAPE, Style

TASKS_PER_WORKER = 8  # on a CPU, to even out their loads
DENSE_COUNTS = 16  # values for each family, up to which a block's counts are told apart by a table and not by sorting


class FamilyText:
    """Spells blocks whose items are places in `labels`. `lines` counts the itemsets."""

    def __init__(self, press: Press, style: Style, labels: Labels, transactions: int, group: str | None) -> None:
        self.lines = 0
        self._press, self._transactions = press, transactions
        opening, *after_items = style.frame(ITEMSET_SHAPE, group)
        self._ending = "{}".join(literal.replace("{", "{{").replace("}", "}}") for literal in after_items)
        self._has_support = len(after_items) > 2
        self._labels = *press.label_heap(style, labels, [opening]), len(labels), len(style.separator)

    def texts(self, blocks: Iterable[Block]) -> Iterator[Text]:
        for block in filter(len, blocks):
            yield from self._texts(block)

    def _texts(self, block: Block) -> Iterator[Text]:
        press, queue = self._press, self._press.queue
        with press.job.monitor.phase("format"):
            measure, write = (
                queue.device.kernel("write/families", f"{verb}_families") for verb in ("measure", "write")
            )
            families = queue.put(block.offsets), queue.put(block.items), *self._labels, *self._endings(block.counts)
            parts = len(block) if press.by_window else self._tasks(len(block))
            sizes = queue.scratch("sizes", len(block) + parts, np.int64)  # and then the lines of each part
            queue.run_each(measure, parts, len(block), *families, sizes)
            measured = queue.get(sizes, len(block) + parts)
            starts = offsets_of(measured[: len(block)])
            self.lines += int(measured[len(block) :].sum())
            on_device = queue.put(starts)
        yield from press.texts(write, starts, self._tasks, on_device, *families)

    def _tasks(self, families: int) -> int:
        return min(families, TASKS_PER_WORKER * self._press.queue.device.workers)

    def _endings(self, counts: Vector) -> tuple[Array, Array, Array]:
        """The heap of endings, where each starts, and which one each family has. Python spells each count once."""
        least = int(counts.min())
        if counts.max() - least > DENSE_COUNTS * len(counts):
            distinct, which = np.unique(counts, return_inverse=True)
            text, starts = self._spelled(distinct)
        else:
            which = counts - least
            sizes = np.zeros(int(which.max()) + 1, np.uint32)
            sizes[which] = 1
            present = np.flatnonzero(sizes)
            text, starts = self._spelled(present + least)
            sizes[present] = np.diff(starts)
            starts = offsets_of(sizes)
        put = self._press.queue.put
        return self._press.heap(text), put(starts, np.uint32), put(which, np.uint32)

    def _spelled(self, counts: Vector) -> tuple[Text, Vector]:
        numbers = counts.tolist()
        supports = [map(self._transactions.__rtruediv__, numbers)] if self._has_support else []
        return pack(map(self._ending.format, numbers, *supports))
