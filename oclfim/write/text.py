"""Turn blocks of itemsets into text, on the device. See cl/write/text.cl."""

from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector, portions
from oclfim.core.labels import Labels, pack
from oclfim.device import Array, Queue
from oclfim.results import Block
from oclfim.runtime.job import Job
from oclfim.write.styles import Style

SLACK = 64
BUFFERS = 3  # one is being filled, one waits, and one is being written


class TextWriter:
    """Formats blocks whose items are indices into `labels`."""

    def __init__(self, job: Job, style: Style, labels: Labels, transactions: int) -> None:
        self.lines = 0
        self._job, self._queue, self._style, self._transactions = job, job.queue(), style, transactions
        pieces = [style.opening, *(text + style.separator for text in style.labels(labels))]
        heap, spans = _heap(pieces)
        sizes = len(style.opening.encode()), len(style.separator.encode())
        self._pieces = self._queue.put(heap), self._queue.put(spans[1:]), *sizes
        self._turn = 0

    def texts(self, blocks: Iterable[Block]) -> Iterator[Vector]:
        """The bytes, in pieces. Each stays valid until two more have been asked for."""
        yield np.frombuffer(self._style.header.encode(), np.uint8)
        for block in filter(len, blocks):
            yield from self._texts(block)

    def _texts(self, block: Block) -> Iterator[Vector]:
        queue, device, monitor = self._queue, self._queue.device, self._job.monitor
        with monitor.phase("format"):
            source = queue.put(block.offsets), queue.put(block.items), *self._pieces, *self._endings(block.counts)
            parts = _parts(queue, len(block))
            sizes, lines = queue.scratch("sizes", len(block), np.int64), queue.scratch("lines", parts, np.int64)
            queue.run_each(device.kernel("write/text", "measure"), parts, len(block), *source, sizes, lines)
            starts = np.zeros(len(block) + 1, np.int64)
            np.cumsum(queue.get(sizes, len(block)), out=starts[1:])
            self.lines += int(queue.get(lines, parts).sum())
            on_device = queue.put(starts)
        for first, end in portions(starts, self._job.block_bytes):
            with monitor.phase("format"):
                size, parts = int(starts[end] - starts[first]), _parts(queue, end - first)
                cuts = np.searchsorted(starts, starts[first] + np.arange(parts + 1) * size // parts)
                self._turn = (self._turn + 1) % BUFFERS
                text = queue.scratch(f"text {self._turn}", max(size, self._job.block_bytes), np.uint8)
                queue.run_each(
                    device.kernel("write/text", "write_text"), parts, queue.put(cuts), on_device, *source, text
                )
                result = queue.get(text, size)
            yield result

    def _endings(self, counts: Vector) -> tuple[Array, Array, Array]:
        """Python formats each distinct count once."""
        least = int(counts.min())
        if counts.max() - least > 16 * len(counts):
            distinct, which = np.unique(counts, return_inverse=True)
            heap, spans = _heap(self._style.endings(distinct.tolist(), self._transactions))
        else:
            which = counts - least
            present = np.zeros(int(which.max()) + 1, bool)
            present[which] = True
            spans = np.zeros((len(present), 2), np.uint32)
            heap, spans[present] = _heap(
                self._style.endings((np.flatnonzero(present) + least).tolist(), self._transactions)
            )
        return self._queue.put(heap), self._queue.put(spans), self._queue.put(which, np.uint32)


def _heap(texts: Iterable[str]) -> tuple[Vector, Vector]:
    text, offsets = pack(texts)
    spans = np.column_stack((offsets[:-1], np.diff(offsets))).astype(np.uint32)
    return np.concatenate((text, np.zeros(SLACK, np.uint8))), spans


def _parts(queue: Queue, families: int) -> int:
    return min(families, 8 * queue.device.workers)
