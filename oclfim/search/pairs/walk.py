"""Level 2 on sparse data, at a cost that follows the pairs that occur. See cl/search/walk.cl."""

import contextlib
import itertools
import threading
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Offsets, Rows, Work, offsets_of, portions
from oclfim.device import Data, Queue
from oclfim.runtime.threads import Stream, locked, together
from oclfim.search.level import Level, by_prefix, most_found
from oclfim.search.views import LAUNCH_SECONDS, as_lists, as_transactions, queue_beside, teams_with_tables
from oclfim.stream import Feed, Turn

BYTES_PER_ENTRY = 12  # once as an occurrence of a prefix, and once as a partner
BYTES_PER_ROW = 48  # of the tables that a pass has for each row: where it lies in a chunk, and where it goes
TOUCHES_PER_OCCURRENCE = 8  # besides one for each entry of its transaction


def blocks(feed: Feed) -> list[range]:
    """Ranges of rows such that the table for any two of them fits in memory."""
    nbytes = offsets_of(BYTES_PER_ENTRY * feed.entries + BYTES_PER_ROW)
    return [range(*ends) for ends in portions(nbytes, feed.job.work_bytes)]


def frequent_pairs(feed: Feed, min_counts: CountArray) -> Iterator[Level]:
    """The pairs that reach the min count of their prefix."""
    all_blocks = blocks(feed)
    for number, prefixes in enumerate(all_blocks):
        parts = (part for partners in all_blocks[: number + 1] for part in _count(feed, prefixes, partners, min_counts))
        in_order = number == 0 and len(feed.job.devices) == 1 and feed.job.ranks.size == 1
        yield from parts if in_order else by_prefix(parts, feed, prefixes)


def _count(feed: Feed, prefixes: range, partners: range, min_counts: CountArray) -> Stream[Level]:
    # The pass numbers the partners from 0, and then the prefixes unless they are the same rows.
    own_blocks = [partners] if prefixes == partners else [partners, prefixes]
    rows = np.concatenate([np.arange(block.start, block.stop, dtype=np.uint32) for block in own_blocks])
    first_prefix = len(rows) - len(prefixes)
    offsets = offsets_of(feed.entries[prefixes.start : prefixes.stop])
    table = _gather(feed, rows, len(partners), offsets)

    work, ranks = offsets_of(_walk_lengths(feed, table, offsets)), feed.job.ranks
    at_once = int(LAUNCH_SECONDS * min(device.rates.touches for device in feed.job.devices))
    at_once = ranks.of(0, min(at_once, 1 + work[-1] // (len(feed.job.devices) * ranks.size)))
    launches = itertools.islice(list(portions(work, at_once)), ranks.own, None, ranks.size)
    take = locked(lambda: next(launches, None))
    del work, rows

    def search(queue: Queue) -> Stream[Level]:
        device, count_type = queue.device, feed.count_type
        count, order = (device.kernel("search/walk", n, WIDE=feed.wide) for n in ("count_partners", "order_pairs"))
        teams = teams_with_tables(device, len(partners) * (count_type.itemsize + 4), feed.job.work_bytes // 4)
        tables = queue.zeros(teams * len(partners), count_type), queue.empty(teams * (len(partners) + 1), np.uint32)
        source = queue.put(table), queue.put(offsets, np.uint32)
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


def _gather(feed: Feed, rows: Rows, partners: int, offsets: Offsets) -> Data:
    """The table of cl/search/walk.cl, the last rows as prefixes and the first as partners: occurrences, entries."""
    prefixes = len(offsets) - 1
    first_prefix = len(rows) - prefixes
    own, ranks = feed.own_entries, feed.job.ranks
    next_occurrence = (offsets[:-1] + ranks.sum_before(own[rows[first_prefix:]])).astype(np.uint32)
    next_entry = 2 * int(offsets[-1]) + int(ranks.sum_before(own[rows[:partners]].sum(keepdims=True))[0])
    size = 2 * int(offsets[-1]) + int(feed.entries[rows[:partners]].sum())
    lock = threading.Lock()

    def add(turn: Turn) -> None:
        nonlocal next_occurrence, next_entry
        with lock:
            places, first_entry = next_occurrence, next_entry
            next_occurrence = places + turn.counts[first_prefix:]
            next_entry += int(turn.counts[:partners].sum())
        queue, lists, table = turn.queue, as_lists(turn), turn.totals(disjoint=True)
        bounds = as_transactions(turn, lists, range(partners), table, first_entry)
        kernel = queue.device.kernel("search/walk", "add_occurrences", WIDE=feed.wide)
        source = lists.values, lists.spans, first_prefix, prefixes, bounds, turn.shift
        teams = prefixes if queue.device.shape.has_teams else queue.device.teams
        queue.run(kernel, teams, *source, queue.put(places), table)

    return feed.total("level 2", rows, size, np.uint32, lambda _: add)
