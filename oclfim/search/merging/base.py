"""What the two ways to merge a store share: its sample, its slabs, and the store that results."""

import abc
import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from oclfim.core.arrays import Items, Places, Vector, ceil_div, offsets_of, portions
from oclfim.core.errors import LimitError
from oclfim.device import OUT_OF_MEMORY
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE
from oclfim.store import Chunk, DiskChunk, Store
from oclfim.store.renumbered import RenumberedStore
from oclfim.stream import Feed

SAMPLE = 32  # the first so-manieth of the chunks
MERGE_KEEPS = 0.5  # the most that may be left of a slab
MOST_SPLITS = 3  # times that a slab is halved among the cores. Every part reads all of it, so more would gain little
SLAB_BYTES = 1 << 28  # that are merged in one launch, which takes about a quarter of a second

Chunks = Sequence[Chunk | DiskChunk]
Merged = TypeVar("Merged")


class FewRepeats(Exception):
    """Merging would not repay what weights cost."""


GIVING_UP = (FewRepeats, LimitError, *OUT_OF_MEMORY)  # a search can always do without merging


class Merging(abc.ABC, Generic[Merged]):
    """Makes a store whose item i is `items[i]`, and whose chunks have only the rows at `places`, which rise.

    Transactions are merged if they are alike in the first `compared` of those rows. A merged one holds any other row
    only if all of its transactions did. That loses the counts of such a row, but not whether it is in every
    transaction of an itemset, which is all that a closed search asks of a guard.
    """

    def __init__(self, job: Job, store: Store, items: Items, places: Places, compared: int) -> None:
        self._job, self._ranks, self._store = dataclasses.replace(job, ranks=ALONE), job.ranks, store
        self._all_items, self._items, self._places, self._compared = items, items[places], places, compared

    def sample_keeps(self, most: float) -> float:
        """The share of themselves that the first chunks merge to, or infinity if that is above `most`."""
        try:
            with self._job.monitor.phase("merge"):
                return self._merged(next(self._slabs(ceil_div(len(self._store.chunks), SAMPLE))), most, 0)[1]
        except GIVING_UP:
            return math.inf

    def merged(self, check_deadline: Callable[[], None] = lambda: None) -> Store | None:
        """Each rank merges its own chunks, and that stands only if it pays on them all."""
        keeps = 1 if self._job.tuning.merge == "always" else MERGE_KEEPS
        splits = min(MOST_SPLITS, self._compared, self._job.devices[0].units.bit_length() - 1)

        def slabs() -> Iterator[Merged]:
            for slab in self._slabs(len(self._store.chunks)):
                check_deadline()
                with self._job.monitor.phase("merge"):
                    merged, _ = self._merged(slab, keeps, splits)
                yield merged

        try:
            with self._job.monitor.phase("merge"):
                made = self._stored(slabs())
        except GIVING_UP:
            made = None
        if not all(self._ranks.all(made is not None)) or made is None:
            return None
        (chunks, numbers, entries), whole = made, self._store.catalog
        chunks.sort(key=lambda chunk: chunk.shift)  # which spares the deep search reordering its lanes
        counts, all_entries = whole.counts[self._all_items], self._ranks.sum(entries[numbers])
        return RenumberedStore(dataclasses.replace(whole, counts=counts, entries=all_entries), chunks, numbers, entries)

    def _slabs(self, chunks: int) -> Iterator[Feed]:
        """Runs of the first so many chunks, each of which can be merged in memory."""
        own, most = self._store.chunks[:chunks], min(SLAB_BYTES, self._job.work_bytes // 2)
        sizes = offsets_of(self._bytes_of(own))
        for first, end in portions(sizes, most):
            if sizes[end] - sizes[first] > most:
                raise FewRepeats
            yield Feed(self._job, self._store, self._items, slice(first, end))

    @abc.abstractmethod
    def _bytes_of(self, chunks: Chunks) -> list[int]:
        """What each one takes of a slab."""

    @abc.abstractmethod
    def _merged(self, slab: Feed, keeps: float, splits: int) -> tuple[Merged, float]:
        """Merge a slab in 2 ** `splits` parts. Also returns the share of it that is left, which is at most `keeps`."""

    @abc.abstractmethod
    def _stored(self, slabs: Iterable[Merged]) -> tuple[list[Chunk | DiskChunk], Vector, Vector]:
        """The chunks, the number that each item has in them, and the entries of each such number."""
