"""The itemsets that rules are made from, kept as families: in memory while there is room, and else on disk."""

import collections
from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.families import Block, Tally
from oclfim.device import Array, Queue
from oclfim.results.summary import count_by_length
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool

SHAPES = 16  # above the number of optional items in a family


class SpooledItemsets:
    """They can be gone through again and again. Everything that works on them shares their `queue`."""

    def __init__(self, job: Job, blocks: Iterable[Block] = ()) -> None:
        self.job, self.queue = job, job.queue()
        self.size = self.longest = 0
        self.least_count = 1 << 62
        self._spool = Spool(job.scratch, job.budget)
        self._shapes: collections.Counter[tuple[int, int]] = collections.Counter()
        for block in blocks:
            self.add(block)

    @property
    def by_length(self) -> dict[int, int]:
        return count_by_length(Tally(self._shapes), 1, None)

    def add(self, block: Block) -> None:
        if not len(block):
            return
        with self.job.monitor.phase("index"):
            queue, sizes = self.queue, block.sizes
            found, kernel = (
                queue.empty(len(block), np.uint8),
                queue.device.kernel("association/subsets", "count_optional", WIDE=False),
            )
            queue.run_each(kernel, parts_for(queue, len(block)), len(block), *on_device(queue, block), found)
            optional = queue.get(found)
            shapes = np.bincount((sizes - optional) * SHAPES + optional)
            for shape in np.flatnonzero(shapes).tolist():
                self._shapes[divmod(shape, SHAPES)] += int(shapes[shape])
                self.size += int(shapes[shape]) << shape % SHAPES
            self.longest = max(self.longest, int(sizes.max()))
            self.least_count = min(self.least_count, int(block.counts.min()))
            self._spool.append(block.offsets, block.items, block.counts, optional)

    def families(self) -> Iterator[tuple[Block, Vector]]:
        """Each block, with the number of optional items in each of its families."""
        for offsets, items, counts, optional in self._spool.records():
            yield Block(offsets, items, counts), optional.astype(np.int64)

    def blocks(self) -> Iterator[Block]:
        return (block for block, _ in self.families())

    def spill(self) -> None:
        """Give the memory back."""
        self._spool.spill()


def on_device(queue: Queue, block: Block) -> tuple[Array, Array, Array]:
    """The FAMILIES of cl/association/subsets.h."""
    return queue.put(block.offsets, np.int64), queue.put(block.items, np.uint32), queue.put(block.counts, np.int64)


def parts_for(queue: Queue, tasks: int) -> int:
    """The work-items that share so many tasks. A CPU's cores take several parts each, to even out their loads."""
    device = queue.device
    return min(tasks, device.workers * (8 if device.shape.group == 1 else 1))
