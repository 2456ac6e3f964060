"""Tables of each row's transactions, which sparse data is counted on. See cl/search/occurrences.h."""

import threading

import numpy as np

from oclfim.core.arrays import Offsets, offsets_of
from oclfim.device import Data
from oclfim.device.programs import Header
from oclfim.search.views import as_lists, as_transactions
from oclfim.stream import Feed, Turn

BYTES_PER_ENTRY = 12  # once as an occurrence of a prefix, and once as a partner
BYTES_PER_ROW = 48  # of the tables that a pass has for each row: where it lies in a chunk, and where it goes
SPARE_ENTRIES = Header("search/occurrences.h").number("COPIED")


def table_bytes(feed: Feed) -> Offsets:
    """What the rows before each one take."""
    return offsets_of(BYTES_PER_ENTRY * feed.entries + BYTES_PER_ROW)


class Occurrences:
    """Gathers a feed's tables. The one of all its rows is kept for a late search, where it stands in for a batch.

    So it is a piece in flight, and takes nothing from the room for results.
    """

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._whole: Data | None = None

    @property
    def has_whole(self) -> bool:
        return self._whole is not None

    @property
    def can_keep_whole(self) -> bool:
        """Whether the table of all the rows fits, and the search is one that can gather late."""
        feed, job = self._feed, self._feed.job
        on_cpus = all(device.shares_memory and not device.shape.has_teams for device in job.devices)
        has_narrow_counts = feed.counts.max() < 1 << 32
        return on_cpus and job.ranks.size == 1 and has_narrow_counts and table_bytes(feed)[-1] <= job.work_bytes

    def drop(self) -> None:
        self._whole = None

    def table(self, prefixes: range, partners: range) -> Data:
        """The occurrences of the prefixes, and then the partners of each transaction, which are numbered from 0."""
        if not len(prefixes) == len(partners) == len(self._feed):
            return _gathered(self._feed, prefixes, partners)
        table = _gathered(self._feed, prefixes, partners) if self._whole is None else self._whole
        self._whole = table if self.can_keep_whole else None
        return table


def _gathered(feed: Feed, prefixes: range, partners: range) -> Data:
    # The pass numbers the partners from 0, and then the prefixes unless they are the same rows.
    blocks = [partners] if prefixes == partners else [partners, prefixes]
    rows = np.concatenate([np.arange(block.start, block.stop, dtype=np.uint32) for block in blocks])
    first_prefix, offsets = len(rows) - len(prefixes), offsets_of(feed.entries[prefixes.start : prefixes.stop])
    own, ranks = feed.own_entries, feed.job.ranks
    next_occurrence = (offsets[:-1] + ranks.sum_before(own[prefixes.start : prefixes.stop])).astype(np.uint32)
    next_entry = 2 * int(offsets[-1]) + int(ranks.sum_before(own[partners.start : partners.stop].sum(keepdims=True))[0])
    size = 2 * int(offsets[-1]) + int(feed.entries[partners.start : partners.stop].sum()) + SPARE_ENTRIES
    lock = threading.Lock()

    def add(turn: Turn) -> None:
        nonlocal next_occurrence, next_entry
        with lock:
            places, first_entry = next_occurrence, next_entry
            next_occurrence = places + turn.counts[first_prefix:]
            next_entry += int(turn.counts[: len(partners)].sum())
        queue, lists, table = turn.queue, as_lists(turn), turn.totals(disjoint=True)
        bounds = as_transactions(turn, lists, range(len(partners)), table, first_entry)
        kernel = queue.device.kernel("search/walk", "add_occurrences", WIDE=feed.wide)
        source = lists.values, lists.spans, first_prefix, len(prefixes), bounds, turn.shift
        teams = len(prefixes) if queue.device.shape.has_teams else queue.device.teams
        queue.run(kernel, teams, *source, queue.put(places), table)

    return feed.total("listing transactions", rows, size, np.uint32, lambda _: add)
