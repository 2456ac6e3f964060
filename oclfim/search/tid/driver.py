"""APFMS's counting, on TID lists. See cl/search/tid.cl."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import RowTable, Work
from oclfim.device import Data, Queue
from oclfim.search.levelwise.join import Joins
from oclfim.search.views import LAUNCH_SECONDS
from oclfim.stream import Adder, Feed, Turn

TOUCHES_PER_TID = 12  # a search of a list


def touches(feed: Feed, itemsets: RowTable) -> Work:
    """The most work that one extension of each of these itemsets takes, in one chunk. Their first row is the rarest."""
    walked = np.minimum(feed.entries[itemsets[:, 0]], feed.longest_list) // feed.chunk_count
    work: Work = (walked + 1) * TOUCHES_PER_TID
    return work


def supports(feed: Feed, joins: Joins) -> Data:
    """The count of every candidate."""
    level = joins.level
    rows, table = joins.used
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
