"""Level 2 on data of middling density. See cl/search/tally.cl."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Offsets, offsets_of, portions, round_up
from oclfim.device import Data, Queue
from oclfim.search.level import Level
from oclfim.search.pairs.select import frequent_cells, pairs_among
from oclfim.search.views import as_lists, teams_per_list
from oclfim.stream import Adder, Feed, Turn

BLOCK_ROWS = 512
BLOCK_UINTS = BLOCK_ROWS // 32
RANGE = 8192  # transactions whose part of a block is filled at a time, in a CPU's second-level cache
MOST_HOST_COUNTERS = 1 << 27  # one launch may fault in all of their pages, while a signal waits


def frequent_pairs(feed: Feed, min_counts: CountArray) -> Iterator[Level]:
    """The pairs that reach the lowest of the rows' min counts."""
    job, min_count = feed.job, int(min_counts.min())
    limit = job.work_bytes // feed.count_type.itemsize
    if any(job.ranks.all(any(device.shares_memory for device in job.devices))):
        limit = min(limit, MOST_HOST_COUNTERS)
    offsets = offsets_of(round_up(np.arange(len(feed)), BLOCK_ROWS))  # each row has a counter per row before it
    for first, end in portions(offsets, limit):
        row_at = np.maximum(offsets[: end + 1] - offsets[first], 0)
        counts = _count(feed, first, end, row_at)
        for cells, values in frequent_cells(feed, counts, min_count, row_at):
            prefixes = np.searchsorted(row_at, cells, "right") - 1
            yield pairs_among(feed, prefixes, cells - row_at[prefixes], values)
        del counts


def touches(entries: float, rows: float) -> float:
    """The work of counting rows with so many entries in all against one block, in one chunk."""
    return 2.5 * entries + 500 * rows


def _count(feed: Feed, first: int, end: int, row_at: Offsets) -> Data:
    def driver(constants: Queue) -> Adder:
        device = constants.device
        fill, tally = (device.kernel("search/tally", name, WIDE=feed.wide) for name in ("fill_block", "tally"))
        strips = BLOCK_UINTS if device.shape.lanes == 1 else 1
        places = constants.put(row_at, np.uint32)

        def add(turn: Turn) -> Iterator[float]:
            queue, lists = turn.queue, as_lists(turn)
            block = queue.scratch("block", turn.transactions * BLOCK_UINTS, np.uint32)
            for column in range(0, end - 1, BLOCK_ROWS):
                partners, source = range(column, min(column + BLOCK_ROWS, end)), (lists.values, lists.spans, column)
                if device.shape.has_teams:
                    sharers = teams_per_list(turn, partners)
                    queue.run(fill, len(partners) * sharers, *source, sharers, queue.clear(block))
                else:
                    ranges = min(1 + turn.transactions // 64, max(turn.transactions // RANGE, device.workers))
                    queue.run_each(fill, ranges, *source, partners.stop, turn.transactions, block)
                row = max(first, column + 1)
                target = turn.shift, places, column, turn.totals()
                queue.run_each(tally, (end - row) * strips, lists.values, lists.spans, row, block, *target)
                yield touches(int(turn.counts[row:].sum()), end - row) / device.rates.touches

        return add

    return feed.total("level 2", np.arange(end), int(row_at[-1]), feed.count_type, driver)
