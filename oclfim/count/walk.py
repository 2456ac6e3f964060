"""Level 2 on sparse data, at a cost that follows the pairs that occur. See cl/walk.cl."""

import contextlib
import threading
from collections.abc import Callable, Iterator

import numpy as np

from oclfim.arrays import Vector, offsets_of, portions, ranges
from oclfim.count.level import Level
from oclfim.count.views import LAUNCH_SECONDS, as_lists, as_transactions, teams_with_tables
from oclfim.device import Queue
from oclfim.stream import Feed, Turn
from oclfim.threads import Stream, locked, together

BYTES_PER_ENTRY = 12  # once as an occurrence of a prefix, and once as a partner
FIRST_ROOM = 1 << 20  # frequent pairs per launch; a launch that finds more is run again


def blocks(feed: Feed) -> list[range]:
    """Ranges of rows such that the table for any two of them fits in memory."""
    return [range(*ends) for ends in portions(offsets_of(feed.entries), feed.job.work_bytes // BYTES_PER_ENTRY)]


def frequent_pairs(feed: Feed, min_count: int) -> Iterator[Level]:
    all_blocks = blocks(feed)
    for number, prefixes in enumerate(all_blocks):
        parts = [_count(feed, prefixes, partners, min_count) for partners in all_blocks[: number + 1]]
        yield Level.joined(parts).sorted_pairs() if number else parts[0]


def _count(feed: Feed, prefixes: range, partners: range, min_count: int) -> Level:
    # The pass numbers the partners from 0, and then the prefixes unless they are the same rows.
    rows = np.array(partners if prefixes == partners else [*partners, *prefixes])
    first_prefix = len(rows) - len(prefixes)
    offsets = offsets_of(feed.entries[prefixes.start : prefixes.stop])
    table = _gather(feed, rows, len(partners), offsets)

    mean_size = 1 + feed.entries[partners.start : partners.stop].sum() / feed.columns
    at_once = int(LAUNCH_SECONDS * min(device.rates.touches for device in feed.job.devices) / (mean_size + 8))
    launches = portions(offsets, min(at_once, 1 + offsets[-1] // len(feed.job.devices)))
    take = locked(lambda: next(launches, None))

    def search(queue: Queue) -> Stream[tuple[int, Level]]:
        device, count_type = queue.device, feed.count_type
        kernel = device.kernel("walk", "count_partners", WIDE=feed.wide)
        teams = teams_with_tables(device, len(partners) * (count_type.itemsize + 4), feed.job.work_bytes // 4)
        tables = queue.zeros(teams * len(partners), count_type), queue.empty(teams * (len(partners) + 1), np.uint32)
        source, room = (queue.put(table), queue.put(offsets, np.uint32)), FIRST_ROOM
        for first, end in iter(take, None):
            found = queue.empty(2 * (end - first), np.uint32)
            while True:
                total = queue.zeros(1, np.uint32)
                results = queue.scratch("partners", room, np.uint32), queue.scratch("counts", room, count_type)
                question = first, end, first_prefix, len(partners), np.uint64(min_count)
                queue.run(kernel, teams, *source, *question, *tables, total, room, found, *results)
                if (size := int(queue.get(total)[0])) <= room:
                    break
                room = size
            starts, sizes = queue.get(found).reshape(-1, 2).T
            order = ranges(starts, sizes)
            found_rows, counts = (queue.get(result, size)[order] for result in results)
            own = np.repeat(np.arange(first, end) + prefixes.start, sizes)
            yield first, Level.of_pairs(own, found_rows + partners.start, counts)
        queue.drop_scratch()

    with contextlib.closing(together([search(feed.job.queue(device)) for device in feed.job.devices])) as results:
        return Level.joined([part for _, part in sorted(results, key=lambda result: result[0])])


def _gather(feed: Feed, rows: Vector, partners: int, offsets: Vector) -> Vector:
    """The table of cl/walk.cl, for the last rows as prefixes and the first as partners: occurrences, then entries."""
    prefixes = len(offsets) - 1
    first_prefix = len(rows) - prefixes
    next_occurrence, next_entry = offsets[:-1].astype(np.uint32), 2 * int(offsets[-1])
    size = next_entry + int(feed.entries[rows[:partners]].sum())
    lock = threading.Lock()

    def add(turn: Turn) -> None:
        nonlocal next_occurrence, next_entry
        with lock:
            places, first_entry = next_occurrence, next_entry
            next_occurrence = places + turn.counts[first_prefix:]
            next_entry += int(turn.counts[:partners].sum())
        queue, lists, table = turn.queue, as_lists(turn), turn.totals(disjoint=True)
        bounds = as_transactions(turn, lists, range(partners), table, first_entry)
        kernel = queue.device.kernel("walk", "add_occurrences", WIDE=feed.wide)
        source = lists.values, lists.spans, first_prefix, prefixes, bounds, turn.shift
        queue.run(kernel, queue.device.teams, *source, queue.put(places), table)

    driver: Callable[[Queue], Callable[[Turn], None]] = lambda _: add  # noqa: E731
    return feed.sum("level 2", rows, size, np.uint32, driver)
