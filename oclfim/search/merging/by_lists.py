"""Merge sparse data by the rows that each transaction has. See cl/search/merge_lists.cl."""

import functools
import threading
from collections.abc import Iterable
from typing import cast

import numpy as np

from oclfim.core.arrays import Vector, ranges
from oclfim.core.thresholds import Threshold
from oclfim.device import Data
from oclfim.device.programs import Header
from oclfim.read import Batch, Reading
from oclfim.search.merging.base import Chunks, FewRepeats, Merging
from oclfim.search.views import as_lists, as_transactions
from oclfim.store import Chunk, DiskChunk
from oclfim.store.builder import build_in_memory
from oclfim.store.chunk import Wanted
from oclfim.stream import Feed, Turn

LISTED = Header("search/merge_lists.cl").struct("Listed")
UINTS_PER_LISTED = LISTED.itemsize // 4
SPARE_KINDS = 256  # for each team, as hashes do not share a few transactions out evenly


class ByLists(Merging[Batch]):
    """What is left of a slab is measured in entries, as short transactions repeat in any data."""

    def _bytes_of(self, chunks: Chunks) -> list[int]:
        return [4 * self._entries_in(chunk) + LISTED.itemsize * chunk.transactions for chunk in chunks]

    @functools.cached_property
    def _wanted(self) -> Wanted:
        return Wanted(self._store.own_items(self._items))

    def _entries_in(self, chunk: Chunk | DiskChunk) -> int:
        items, counts = chunk.read_index().T
        return int(counts.sum(where=self._wanted.places.take(items, mode="clip") < self._wanted.size))

    def _merged(self, slab: Feed, keeps: float, splits: int) -> tuple[Batch, float]:
        table, entries = self._table(slab)
        teams, queue = 1 << splits, self._job.queue(self._job.devices[0])
        most = min(slab.columns, int(keeps * slab.columns) // teams * 9 // 8 + SPARE_KINDS)
        listed, slot_bits = queue.put(table, for_good=True), most.bit_length() + 1
        kinds, found = queue.zeros(teams * most, LISTED), queue.empty(teams, np.uint32)
        source = slab.columns, listed, slot_bits, queue.zeros(teams << slot_bits, np.uint32)
        queue.run(queue.device.kernel("search/merge_lists", "merge_lists"), teams, *source, most, kinds, found)
        if (numbers := queue.get(found)).max() > most:
            raise FewRepeats
        own = np.concatenate([queue.get(kinds, number, team * most) for team, number in enumerate(numbers.tolist())])
        sizes, weights = own["size"].astype(np.int64), own["weight"].astype(np.int64)
        if (kept := float(sizes @ np.bitwise_count(weights)) / max(1, entries)) > keeps:
            raise FewRepeats
        return Batch.of(sizes, queue.get(listed)[ranges(own["start"].astype(np.int64), sizes)], weights), kept

    def _table(self, slab: Feed) -> tuple[Data, int]:
        """The slab's transactions as the kernel takes them, and the number of their entries."""
        entries, lock = sum(map(self._entries_in, slab.chunks)), threading.Lock()
        next_transaction, next_entry = 0, UINTS_PER_LISTED * slab.columns

        def add(turn: Turn) -> None:
            nonlocal next_transaction, next_entry
            with lock:
                first, next_transaction = next_transaction, next_transaction + turn.transactions
                first_entry, next_entry = next_entry, next_entry + int(turn.counts.sum())
            device, table = turn.queue.device, turn.totals(disjoint=True)
            bounds = as_transactions(turn, as_lists(turn), range(len(slab)), table, first_entry)
            source = turn.transactions, bounds, turn.shift, self._compared
            turn.queue.run(device.kernel("search/merge_lists", "describe_lists"), device.teams, *source, first, table)

        return slab.total("merging", np.arange(len(slab)), next_entry + entries, np.uint32, lambda _: add), entries

    def _stored(self, slabs: Iterable[Batch]) -> tuple[list[Chunk | DiskChunk], Vector, Vector]:
        catalog = self._store.catalog
        reading = Reading(catalog.name, catalog.layout, self._places.__getitem__, iter(slabs))
        built = build_in_memory(reading, Threshold(min_count=1), self._job)
        items = np.arange(len(built.catalog.counts))
        numbers = np.full(len(self._all_items), len(items))  # one that no chunk uses
        numbers[built.catalog.labels(items)] = items
        return cast(list[Chunk | DiskChunk], built.chunks), numbers, np.append(built.catalog.entries, 0)
