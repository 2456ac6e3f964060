"""Turn rules into lines of the fimi format, on the device. See cl/write/rule_text.cl."""

from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.association.splits import Splits, count_type
from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions
from oclfim.core.labels import Labels, pack
from oclfim.runtime.job import Job
from oclfim.write.spelling import as_words
from oclfim.write.text import BUFFERS, SLACK


def fimi_texts(job: Job, blocks: Iterable[Splits], labels: Labels, transactions: int) -> Iterator[Vector]:
    """The bytes, in pieces. Each stays valid until two more have been asked for."""
    queue, kind, turn = job.queue(), count_type(transactions), 0
    measure, write = (
        queue.device.kernel("write/rule_text", name, WIDE=kind.itemsize == 8)
        for name in ("measure_rules", "write_rules")
    )
    heap, starts = pack(word + " " for word in as_words(labels))
    pieces = queue.put(np.concatenate((heap, np.zeros(SLACK, np.uint8)))), queue.put(starts, np.uint32)
    part_size = max(1, min(1024, job.block_bytes // (128 * queue.device.workers)))
    for splits in blocks:
        with job.monitor.phase("format"):
            rules = (
                len(splits),
                queue.put(splits.itemsets.offsets, np.uint32),
                queue.put(splits.itemsets.items, np.uint32),
                queue.put(splits.counts, kind),
                queue.put(splits.owners, np.uint32),
                splits.masks.shape[1],
                queue.put(splits.masks),
                queue.put(splits.antecedent_counts, kind),
                *pieces,
            )
            parts = ceil_div(len(splits), part_size)
            sizes = queue.scratch("sizes", parts, np.int64)
            queue.run_each(measure, parts, part_size, *rules, sizes)
            part_starts = offsets_of(queue.get(sizes, parts))
            on_device = queue.put(part_starts)
        for first, end in portions(part_starts, job.block_bytes):
            with job.monitor.phase("format"):
                size, turn = int(part_starts[end] - part_starts[first]), (turn + 1) % BUFFERS
                text = queue.scratch(f"text {turn}", max(size, job.block_bytes), np.uint8)
                queue.run_each(write, end - first, first, part_size, *rules, on_device, text)
                result = queue.get(text, size)
            yield result
