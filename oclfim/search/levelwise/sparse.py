"""Counting on bitmaps without their empty lanes, for candidates that are rare. See cl/search/sparse.cl."""

import functools
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Rows, Work, ceil_div, offsets_of
from oclfim.device import Data, Queue
from oclfim.search.levelwise.join import Joins
from oclfim.search.views import LAUNCH_SECONDS
from oclfim.store.chunk import is_bitmap
from oclfim.stream import Adder, Feed, Turn

SEGMENTS = 16  # of a row
BYTES_PER_ROW, BYTES_PER_LANE = 12 * SEGMENTS + 4, 8
TOUCHES_PER_LISTED = 2  # lane
CPU_RUN = 1024  # candidates for one work-item


def fits(feed: Feed, rows: Rows) -> bool:
    """Whether every queue has room for these rows of a chunk."""
    lanes = int(feed.entries[rows].sum()) * 5 // (4 * feed.chunk_count)  # chunks are not all alike
    return 2 * feed.queues * (BYTES_PER_ROW * len(rows) + BYTES_PER_LANE * lanes) <= feed.job.work_bytes


def touches(feed: Feed, joins: Joins, on_cpu: bool) -> Work:
    """The work before each run of the candidates and that of all, in one chunk.

    A candidate visits the lanes that hold its left itemset, and those in which its rows meet by chance. A CPU finds the
    former once for all the candidates of that itemset.
    """
    lanes, typical = feed.columns / 64, joins.level[joins.run_lefts]
    in_use = -np.expm1(-feed.entries[typical.rows] / lanes)
    visited = np.minimum(lanes * in_use.min(axis=1), typical.counts + lanes * in_use.prod(axis=1))
    work = (typical.length + 5) * (visited / feed.chunk_count + 2)
    if on_cpu:
        lefts = np.diff(joins.run_lefts, append=joins.run_lefts[-1:]) + 1
        listed = TOUCHES_PER_LISTED * (np.minimum(visited, typical.counts) / feed.chunk_count + 2)
        work = np.minimum(work, listed + work * lefts / np.maximum(1, np.diff(joins.run_offsets)))
    return joins.work(work)


def supports(feed: Feed, joins: Joins) -> Data:
    """The count of every candidate."""
    level, (rows, table) = joins.level, joins.used
    work_on = functools.cache(functools.partial(touches, feed, joins))
    work = int(work_on(not any(device.shape.has_teams for device in feed.job.devices))[-1])
    feed.job.expect(work * feed.chunk_count / sum(device.rates.touches for device in feed.job.devices))

    def driver(constants: Queue) -> Adder:
        device = constants.device
        pack, count = (device.kernel("search/sparse", name, WIDE=feed.wide) for name in ("pack_rows", "count_packed"))
        joined = constants.put(table), level.length, constants.put(joins.pairs)
        launches = list(joins.launches(work_on(not device.shape.has_teams), LAUNCH_SECONDS * device.rates.touches))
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
