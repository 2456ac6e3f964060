"""What the drivers of the text kernels share: a queue, the labels on its device, and the buffers for text."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, portions, round_up
from oclfim.core.columns import in_pieces
from oclfim.core.errors import LimitError
from oclfim.core.labels import Labels, pack
from oclfim.device import Array, Kernel, Queue
from oclfim.runtime.job import Job
from oclfim.write.spelling import LABELS_AT_ONCE, refuse_same_text
from oclfim.write.styles import Style

SLACK = 64  # bytes past the end of a heap that a kernel may read; see cl/write/pen.h
WINDOW = 16  # bytes of text for one work-item of a GPU
BUFFERS = 3  # one is being filled, one waits, and one is being written
TASKS_PER_WORKER = 8  # on a CPU, to even out their loads
MOST_HEAP_BYTES = (1 << 32) - 1 - SLACK

Text = Vector  # uint8. A piece that a press yields stays valid until two more have been asked for.


class Press:
    """Spells text on the device that suits it. One thread uses it at a time."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.queue: Queue = job.queue(job.host_device)
        self.by_window = self.queue.device.shape.lanes == 1  # see cl/write/pen.h
        self.longest_label = 0  # bytes with its separator, in the last heap
        self._turn = 0
        self._lease, self._long_lease = job.budget.lease(), job.budget.lease()

    def label_heap(self, style: Style, labels: Labels, literals: Sequence[str] = ()) -> tuple[Array, Array]:
        """Each label with its separator, and then the literals: their bytes, and where each starts."""
        refuse_same_text(labels)
        spelled = (
            [word + style.separator for word in style.label(some)] for some in in_pieces([labels], LABELS_AT_ONCE)
        )
        texts, sizes, nbytes = [], [], 0
        for text, offsets in map(pack, itertools.chain(spelled, [literals])):
            texts.append(text)
            sizes.append(np.diff(offsets).astype(np.uint32))
            nbytes += text.nbytes + sizes[-1].nbytes
            self._lease.hold(2 * nbytes, "the text of the labels", "raise the threshold")
        if nbytes > MOST_HEAP_BYTES:
            raise LimitError("the labels take more than 4 GB as text. Raise the threshold.")
        self.longest_label = max((int(own.max()) for own in sizes[:-1]), default=0)
        starts = np.concatenate((np.zeros(1, np.uint32), *sizes))
        return self.heap(*texts), self.queue.put(np.cumsum(starts, out=starts))

    def heap(self, *texts: Text) -> Array:
        return self.queue.put(np.concatenate((*texts, np.zeros(SLACK, np.uint8))))

    def tasks(self, most: int) -> int:
        """Into how many tasks a CPU cuts its work."""
        return min(most, TASKS_PER_WORKER * self.queue.device.workers)

    def portions(self, starts: Vector) -> Iterator[tuple[int, int]]:
        """Cut runs whose text begins at `starts` into ranges for `spell`."""
        return portions(starts, self.job.block_bytes)

    def spell(self, kernel: Kernel, size: int, tasks: int, *arguments: Any) -> Text:
        """Run a kernel whose last argument is its text, of `size` bytes. A GPU has a task for each window of it."""
        with self.job.monitor.phase("format"):
            size, self._turn = int(size), (self._turn + 1) % BUFFERS
            if BUFFERS * (size - self.job.block_bytes) > self._long_lease.nbytes:  # one row or family is that long
                self._long_lease.hold(BUFFERS * size, "the text of itemsets with such long labels", "pass --max-length")
            text = self.queue.scratch(f"text {self._turn}", round_up(max(size, self.job.block_bytes), WINDOW), np.uint8)
            self.queue.run_each(kernel, ceil_div(size, WINDOW) if self.by_window else tasks, *arguments, text)
            return self.queue.get(text, size)
