"""Level 2 on sparse data, at a cost that follows the pairs that occur. See cl/search/walk.cl."""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Offsets, Work, offsets_of, portions
from oclfim.device import Data, Queue
from oclfim.runtime.threads import Stream, locked, together
from oclfim.search.level import Level, by_prefix, most_found
from oclfim.search.occurrences import Occurrences, table_bytes
from oclfim.search.views import LAUNCH_SECONDS, queue_beside, teams_with_tables
from oclfim.stream import Feed

TOUCHES_PER_OCCURRENCE = 8  # besides one for each entry of its transaction


def blocks(feed: Feed) -> list[range]:
    """Ranges of rows such that the table for any two of them fits in memory."""
    return [range(*ends) for ends in portions(table_bytes(feed), feed.job.work_bytes)]


def frequent_pairs(feed: Feed, min_counts: CountArray, kept: Occurrences | None = None) -> Iterator[Level]:
    """The pairs that reach the min count of their prefix."""
    all_blocks, occurrences = blocks(feed), kept or Occurrences(feed)
    for number, prefixes in enumerate(all_blocks):
        counted = (_count(feed, occurrences, prefixes, partners, min_counts) for partners in all_blocks[: number + 1])
        parts = (part for found in counted for part in found)
        in_order = number == 0 and len(feed.job.devices) == 1 and feed.job.ranks.size == 1
        yield from parts if in_order else by_prefix(parts, feed, prefixes)


def _count(
    feed: Feed, occurrences: Occurrences, prefixes: range, partners: range, min_counts: CountArray
) -> Stream[Level]:
    first_prefix = 0 if prefixes == partners else len(partners)  # as the table numbers its rows
    table, offsets = occurrences.table(prefixes, partners), offsets_of(feed.entries[prefixes.start : prefixes.stop])

    work, ranks = offsets_of(_walk_lengths(feed, table, offsets)), feed.job.ranks
    at_once = int(LAUNCH_SECONDS * min(device.rates.touches for device in feed.job.devices))
    at_once = ranks.of(0, min(at_once, 1 + work[-1] // (len(feed.job.devices) * ranks.size)))
    launches = itertools.islice(list(portions(work, at_once)), ranks.own, None, ranks.size)
    take = locked(lambda: next(launches, None))
    entries_rise = not any(ranks.all(any(device.shape.has_teams for device in feed.job.devices)))
    del work

    def search(queue: Queue) -> Stream[Level]:
        device, count_type = queue.device, feed.count_type
        count, order = (device.kernel("search/walk", n, WIDE=feed.wide) for n in ("count_partners", "order_pairs"))
        teams = teams_with_tables(device, len(partners) * (count_type.itemsize + 4), feed.job.work_bytes // 4)
        tables = queue.zeros(teams * len(partners), count_type), queue.empty(teams * len(partners), np.uint32)
        source = queue.put(table), queue.put(offsets, np.uint32), int(entries_rise)
        thresholds = queue.put(min_counts[prefixes.start : prefixes.stop], np.uint64)
        room = max(len(partners), most_found(feed.job))  # any one prefix fits
        results = queue.empty(room, np.uint32), queue.empty(room, count_type)
        again: list[tuple[int, int]] = []  # parts of a launch whose pairs did not fit
        while ends := again.pop() if again else take():
            feed.check_deadline()
            first, end = ends
            total, found = queue.zeros(1, np.uint32), queue.empty(2 * (end - first), np.uint32)
            question = first, end, first_prefix, len(partners), thresholds
            queue.run(count, teams, *source, *question, *tables, total, room, found, *results)
            starts = offsets_of(queue.get(found)[1::2])
            if (size := int(starts[-1])) > room:  # now that the sizes are known, run it again in parts
                again = [(first + low, first + high) for low, high in portions(starts, room)][::-1]
                continue
            pairs, counts = queue.empty(2 * size, np.uint32), queue.empty(size, np.int64)
            places = end - first, found, queue.put(starts, np.uint32), prefixes.start + first, partners.start
            queue.run(order, min(end - first, 8 * device.teams), *places, *results, pairs, counts)
            yield Level(queue.fetch(pairs).reshape(-1, 2), queue.get(counts))

    with contextlib.closing(together([search(feed.job.queue(device)) for device in feed.job.devices])) as found:
        yield from ranks.pooled(found)


def _walk_lengths(feed: Feed, table: Data, offsets: Offsets) -> Work:
    """The touches that each prefix takes at most. A mean would do, but for a few very long transactions."""
    queue, prefixes = queue_beside(feed, table), len(offsets) - 1
    kernel = queue.device.kernel("search/walk", "measure_walks", WIDE=feed.wide)
    source, lengths = (queue.put(table), queue.put(offsets, np.uint32)), queue.empty(prefixes, np.uint32)
    queue.run(kernel, min(prefixes, 8 * queue.device.teams), *source, prefixes, lengths)
    return queue.get(lengths) + TOUCHES_PER_OCCURRENCE * np.diff(offsets)
