"""Counting on bitmaps without their empty lanes, for candidates that are rare. See cl/search/sparse.cl."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Rows, RowTable, Work, ceil_div, offsets_of
from oclfim.device import Data, Queue
from oclfim.search.levelwise.join import Joins
from oclfim.search.views import LAUNCH_SECONDS
from oclfim.store.chunk import is_bitmap
from oclfim.stream import Adder, Feed, Turn

SEGMENTS = 16  # of a row
BYTES_PER_ROW, BYTES_PER_LANE = 12 * SEGMENTS + 4, 8
CPU_RUN = 1024  # candidates for one work-item


def fits(feed: Feed, rows: Rows) -> bool:
    """Whether every queue has room for these rows of a chunk."""
    lanes = int(feed.entries[rows].sum()) * 5 // (4 * feed.chunk_count)  # chunks are not all alike
    return 2 * feed.queues * (BYTES_PER_ROW * len(rows) + BYTES_PER_LANE * lanes) <= feed.job.work_bytes


def touches(feed: Feed, itemsets: RowTable, counts: CountArray) -> Work:
    """The work of counting one extension of each of these itemsets, in all chunks.

    It visits the lanes that hold the itemset, and those in which its rows meet by chance.
    """
    lanes = feed.columns / 64
    in_use = -np.expm1(-feed.entries[itemsets] / lanes)
    visited = np.minimum(lanes * in_use.min(axis=1), counts + lanes * in_use.prod(axis=1))
    work: Work = (itemsets.shape[1] + 5) * (visited + 2 * feed.chunk_count)
    return work


def supports(feed: Feed, joins: Joins) -> Data:
    """The count of every candidate."""
    level, typical = joins.level, joins.level[joins.run_lefts]
    rows, table = joins.used
    work = joins.work(touches(feed, typical.rows, typical.counts) / feed.chunk_count)
    feed.job.expect(int(work[-1]) * feed.chunk_count / sum(device.rates.touches for device in feed.job.devices))

    def driver(constants: Queue) -> Adder:
        device = constants.device
        pack, count = (device.kernel("search/sparse", name, WIDE=feed.wide) for name in ("pack_rows", "count_packed"))
        joined = constants.put(table), level.length, constants.put(joins.pairs)
        launches = list(joins.launches(work, LAUNCH_SECONDS * device.rates.touches))
        tasks_per_row, run = (SEGMENTS, 1) if device.shape.has_teams else (1, CPU_RUN)

        def add(turn: Turn) -> Iterator[float]:
            queue = turn.queue
            starts = offsets_of(np.where(is_bitmap(turn.counts, turn.width), turn.width, turn.counts))
            packed = (
                queue.scratch("summaries", SEGMENTS * len(rows), np.uint64),
                queue.scratch("starts", SEGMENTS * len(rows), np.uint32),
                queue.scratch("lanes", starts[-1], np.uint64),
            )
            queue.run_each(pack, tasks_per_row * len(rows), *turn.arguments, queue.put(starts, np.uint32), *packed)
            counts = turn.totals()
            for first, end, own_work in launches:
                tasks = min(end - first, max(ceil_div(end - first, run), 4 * device.workers))
                queue.run_each(count, tasks, *packed, turn.shift, *joined, first, end, counts)
                yield own_work / device.rates.touches

        return add

    return feed.total(f"level {level.length + 1}", rows, len(joins), feed.count_type, driver)
