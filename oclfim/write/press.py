"""What the two text drivers share: a device's queue, the labels on it, and the buffers that text is spelled into."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions, round_up
from oclfim.core.errors import LimitError
from oclfim.core.labels import Labels, pack
from oclfim.device import Array, Queue
from oclfim.runtime.job import Job
from oclfim.write.spelling import refuse_twins
from oclfim.write.styles import Style

SLACK = 64  # bytes past the end of a heap that a kernel may read; see cl/write/pen.h
WINDOW = 16  # bytes of text for one work-item of a GPU
BUFFERS = 3  # one is being filled, one waits, and one is being written
LABELS_AT_ONCE = 1 << 14  # held as Python strings
MOST_HEAP_BYTES = (1 << 32) - 1 - SLACK

Text = Vector  # uint8. A piece that a press yields stays valid until two more have been asked for.


class Press:
    """Spells text on one device. One thread uses it at a time."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.queue: Queue = job.queue(job.host_device)
        self.by_window = self.queue.device.shape.lanes == 1  # see cl/write/pen.h
        self._turn = 0
        self._lease = job.budget.lease()

    def label_heap(self, style: Style, labels: Labels, literals: Sequence[str]) -> tuple[Array, Array]:
        """Each label with its separator, and then the literals: their bytes, and where each starts."""
        refuse_twins(labels)
        texts, sizes, nbytes = [], [], 0
        for first in range(0, len(labels) + 1, LABELS_AT_ONCE):
            words = [word + style.separator for word in style.label(labels[first : first + LABELS_AT_ONCE])]
            text, offsets = pack(words if first + LABELS_AT_ONCE <= len(labels) else [*words, *literals])
            texts.append(text)
            sizes.append(np.diff(offsets).astype(np.uint32))
            nbytes += text.nbytes + sizes[-1].nbytes
            self._lease.hold(2 * nbytes, "the text of the labels", "raise the threshold")
        if nbytes > MOST_HEAP_BYTES:
            raise LimitError("the labels take more than 4 GB as text. Raise the threshold, or write Parquet.")
        return self.heap(*texts), self.queue.put(offsets_of(np.concatenate(sizes)), np.uint32)

    def heap(self, *texts: Text) -> Array:
        return self.queue.put(np.concatenate((*texts, np.zeros(SLACK, np.uint8))))

    def texts(self, kernel: Any, starts: Vector, tasks: Callable[[int], int], *arguments: Any) -> Iterator[Text]:
        """Spell runs whose text begins at `starts`, a block at a time.

        The kernel takes the first run and the end, the `arguments`, and the text. `tasks` tells into how many a CPU
        cuts so many runs.
        """
        queue, block_bytes = self.queue, self.job.block_bytes
        for first, end in portions(starts, block_bytes):
            with self.job.monitor.phase("format"):
                size, self._turn = int(starts[end] - starts[first]), (self._turn + 1) % BUFFERS
                buffer = queue.scratch(f"text {self._turn}", round_up(max(size, block_bytes), WINDOW), np.uint8)
                width = ceil_div(size, WINDOW) if self.by_window else tasks(end - first)
                queue.run_each(kernel, width, first, end, *arguments, buffer)
                text = queue.get(buffer, size)
            yield text
