"""APFMS's counting, on TID lists. See cl/tid.cl."""

from collections.abc import Callable

import numpy as np

from oclfim.arrays import Vector, offsets_of, portions
from oclfim.count.level import Candidates, Level
from oclfim.count.views import LAUNCH_SECONDS, used_rows
from oclfim.device import Queue
from oclfim.stream import Feed, Turn

TOUCHES_PER_TID = 12  # a search of a list


def look_up(feed: Feed, itemsets: Vector) -> Vector:
    """The counts of any itemsets of one length, given as a table of rows."""
    at_once = 1 + feed.job.work_bytes // (64 + 12 * itemsets.shape[1])
    counts = np.empty(len(itemsets), np.int64)
    for first in range(0, len(itemsets), at_once):
        part = slice(first, first + at_once)
        own = np.arange(len(counts[part]))  # an itemset joined with itself is itself
        counts[part] = supports(feed, Candidates(Level(itemsets[part], counts[part]), own, own))
    return counts


def supports(feed: Feed, candidates: Candidates) -> Vector:
    """The count of every candidate."""
    level = candidates.level
    rows, table = used_rows(level.rows, len(feed))
    pairs = np.column_stack((candidates.left, candidates.right)).astype(np.uint32)
    # The first row of an itemset is its rarest. One that fills more than a list's worth of a chunk is a bitmap.
    walked = np.minimum(feed.entries[level.rows[candidates.left, 0]], feed.columns // 16) // feed.chunk_count
    work = offsets_of((walked + 1) * TOUCHES_PER_TID)
    shortest = int(feed.job.tuning.sort_items)

    def driver(constants: Queue) -> Callable[[Turn], None]:
        device = constants.device
        kernel = device.kernel("tid", "count_candidates", WIDE=feed.wide)
        joined = constants.put(table), level.length, constants.put(pairs)
        launches = list(portions(work, int(LAUNCH_SECONDS * device.rates.touches)))

        def add(turn: Turn) -> None:
            counts = turn.totals()
            for first, end in launches:
                teams = min(end - first, 16 * device.teams)
                turn.queue.run(kernel, teams, *turn.arguments, turn.shift, *joined, first, end, shortest, counts)

        return add

    return feed.sum(f"level {level.length + 1}", rows, len(pairs), feed.count_type, driver)
