"""APFMS's counting, on TID lists. See cl/search/tid.cl."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector, run_offsets
from oclfim.core.ragged import row_order
from oclfim.device import Data, Queue, on_host
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise.join import Joins
from oclfim.search.views import LAUNCH_SECONDS, used_rows
from oclfim.stream import Adder, Feed, Turn

TOUCHES_PER_TID = 12  # a search of a list


def look_up(feed: Feed, itemsets: Vector) -> Vector:
    """The counts of any itemsets of one length, given as a table of rows. The feed's rows must go by rising count."""
    at_once = 1 + feed.job.work_bytes // (96 + 24 * itemsets.shape[1])
    counts = np.empty(len(itemsets), np.int64)
    for first in range(0, len(itemsets), at_once):
        table = np.sort(itemsets[first : first + at_once], axis=1)
        order = row_order(table)
        counts[first + order] = on_host(supports(feed, Joins.of(_as_candidates(table.take(order, axis=0)))))
    return counts


def _as_candidates(table: Vector) -> Candidates:
    """Sorted itemsets, each as all but its last row joined with that row, so that neighbours share their work."""
    stems = table[:, :-1] if table.shape[1] > 1 else table
    offsets = run_offsets(stems)
    lasts, which = used_rows(table[:, -1], int(table.max()) + 1)
    rows = np.concatenate((stems[offsets[:-1]], np.repeat(lasts[:, None], stems.shape[1], axis=1)), dtype=np.int64)
    left = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return Candidates(Level(rows, np.zeros(len(rows), np.int64)), left, which + (len(offsets) - 1))


def touches(feed: Feed, itemsets: Vector) -> Vector:
    """The most work that one extension of each of these itemsets takes, in one chunk. Their first row is the rarest."""
    walked = np.minimum(feed.entries[itemsets[:, 0]], feed.longest_list) // feed.chunk_count
    work: Vector = (walked + 1) * TOUCHES_PER_TID
    return work


def supports(feed: Feed, joins: Joins) -> Data:
    """The count of every candidate."""
    level = joins.level
    rows, table = used_rows(level.rows, len(feed))
    work = joins.work(touches(feed, level.rows[joins.run_lefts]))
    feed.job.expect(int(work[-1]) * feed.chunk_count / sum(device.rates.touches for device in feed.job.devices))
    shortest = int(feed.job.tuning.sort_items)

    def driver(constants: Queue) -> Adder:
        device = constants.device
        kernel = device.kernel("search/tid", "count_candidates", WIDE=feed.wide)
        joined = constants.put(table), level.length, constants.put(joins.pairs)
        launches = list(joins.launches(work, LAUNCH_SECONDS * device.rates.touches))

        def add(turn: Turn) -> Iterator[float]:
            counts = turn.totals()
            for first, end, own_work in launches:
                teams = min(end - first, 16 * device.teams)
                turn.queue.run(kernel, teams, *turn.arguments, turn.shift, *joined, first, end, shortest, counts)
                yield own_work / device.rates.touches

        return add

    return feed.total(f"level {level.length + 1}", rows, len(joins), feed.count_type, driver)
