"""From a table with a count for every pair to the frequent pairs, on its device. See cl/search/select.cl."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Offsets, Places, Rows, ceil_div, offsets_of, portions
from oclfim.device import Array, Data, Queue
from oclfim.search.level import Level, most_found
from oclfim.search.views import queue_beside
from oclfim.stream import Feed, miscount

CPU_RUN, GPU_RUN = 1 << 14, 16  # cells for one work-item


def frequent_cells(feed: Feed, counts: Data, min_count: int, offsets: Offsets) -> Iterator[tuple[Places, CountArray]]:
    """The places and values of the frequent counts, a few runs at a time, as pairs take far more room than cells."""
    queue = queue_beside(feed, counts)
    table = queue.put(counts)
    for first, end in portions(offsets, most_found(feed.job)):
        feed.check_deadline()
        cells, values = pick_frequent(feed, queue, table, range(offsets[first], offsets[end]), min_count)
        yield queue.fetch(cells), queue.get(values)


def pick_frequent(feed: Feed, queue: Queue, counts: Array, cells: range, min_count: int) -> tuple[Array, Array]:
    """The places and values of the frequent counts among these cells, in order."""
    device = queue.device
    count, pick = (device.kernel("search/select", name, WIDE=feed.wide) for name in ("count_frequent", "list_frequent"))
    run = GPU_RUN if device.shape.has_teams else CPU_RUN
    part = counts, cells.start, cells.stop, run, np.uint64(min_count)
    teams = ceil_div(len(cells), run * device.shape.group)
    found = queue.empty(teams, np.uint32)
    queue.run(count, teams, *part, found)
    starts = offsets_of(queue.get(found))
    places, values = queue.empty(starts[-1], np.uint32), queue.empty(starts[-1], feed.count_type)
    queue.run(pick, teams, *part, queue.put(starts, np.uint32), places, values)
    return places, values


def pairs_among(feed: Feed, prefixes: Rows, partners: Rows, counts: CountArray) -> Level:
    """The cells whose partner comes before its prefix. A row that was counted with itself must have its own count."""
    in_table = prefixes < len(feed)
    own = in_table & (partners == prefixes)
    if (counts[own] != feed.counts[prefixes[own]]).any():
        raise miscount(feed.job.devices)
    real = in_table & (partners < prefixes)
    return Level.of_pairs(prefixes[real], partners[real], counts[real])
