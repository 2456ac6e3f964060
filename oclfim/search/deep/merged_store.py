"""Merge a store's identical transactions, so that every pass reads fewer.

Transactions count as identical if they differ only in items that are not searched. So the merged store serves one
search, and the store that it is made from stays as it is.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Items, Places, Vector, ceil_div, offsets_of, portions
from oclfim.device import on_host
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE
from oclfim.search.deep import gather, merge
from oclfim.search.deep.gather import WORD_LANES
from oclfim.search.deep.layout import PROJECTION
from oclfim.store import Chunk, DiskChunk, Store
from oclfim.store.chunk import is_bitmap, row_width
from oclfim.store.renumbered import RenumberedStore
from oclfim.store.store import hold
from oclfim.stream import Feed

LEAST_COLUMNS = 1 << 17  # with fewer, a sample would be most of the store
LEAST_ROWS = 12  # with fewer, the whole search takes less time than merging
ENTRIES_PER_PART = 2  # of a signature, in the mean. Sparser data waits until level 2 has shown what merging would save
SAMPLE = 32  # the first so-manieth of the chunks
SAMPLE_KEEPS, MERGE_KEEPS = 0.9, 0.5  # the most that may be left of the columns
MOST_SPLITS = 3  # every part reads all the rows, so more cores would gain little
ROWS_PER_SPLIT = 15  # whose parity tells the two halves apart, as one sparse row would not halve the transactions
SLAB_BITS = 1 << 31  # of the rows that are merged in one launch, which takes about a quarter of a second


class _FewRepeats(Exception):
    """Merging would not repay what weights cost."""


def merged_store(job: Job, store: Store, items: Items) -> Store | None:
    """A store whose item i is `items[i]`, with the same count for every itemset, or None if that would not pay."""
    if not all(job.ranks.all(merge.is_allowed(job))) or len(items) < 2:
        return None
    merging, columns = Merging(job, store, items, np.arange(len(items)), len(items)), _columns(store)
    entries = store.own_entries[store.own_items(items)].sum()
    is_dense = entries >= ENTRIES_PER_PART * ceil_div(len(items) + 1, 64) * columns
    may_pay = columns >= LEAST_COLUMNS and len(items) >= LEAST_ROWS and is_dense
    pays = job.tuning.merge == "always" or (may_pay and merging.sample_keeps(SAMPLE_KEEPS) < math.inf)
    return merging.merged() if all(job.ranks.all(pays)) else None


class Merging:
    """Makes a store whose item i is `items[i]`, and whose chunks have only the rows at `places`, which rise.

    Transactions are merged if they are alike in the first `compared` of those rows. A merged one holds any other row
    only if all of its transactions did. That loses the counts of such a row, but not whether it is in every
    transaction of an itemset, which is all that a closed search asks of a guard.
    """

    def __init__(self, job: Job, store: Store, items: Items, places: Places, compared: int) -> None:
        self._job, self._ranks, self._store = dataclasses.replace(job, ranks=ALONE), job.ranks, store
        self._all_items, self._items, self._places, self._compared = items, items[places], places, compared

    def sample_keeps(self, most: float) -> float:
        """The share of their columns that the first chunks merge to, or infinity if that is above `most`."""
        try:
            with self._job.monitor.phase("merge"):
                sample = next(self._slabs())[: ceil_div(len(self._store.chunks), SAMPLE)]
                [(_, shifts)] = self._merged_parts(sample, most)
        except _FewRepeats:
            return math.inf
        return 64 * len(shifts) / sum(chunk.transactions for chunk in sample)

    def merged(self, check_deadline: Callable[[], None] = lambda: None) -> Store | None:
        """Each rank merges its own chunks, and that stands only if it pays on them all."""
        entries = np.zeros(len(self._all_items), np.int64)
        try:
            with self._job.monitor.phase("merge"):
                chunks = hold(self._merged_chunks(entries, check_deadline), self._job)
        except _FewRepeats:
            chunks = None
        if not all(self._ranks.all(chunks is not None)) or chunks is None:
            return None
        chunks.sort(key=lambda chunk: chunk.shift)  # which spares the deep search reordering its lanes
        whole = self._store.catalog
        catalog = dataclasses.replace(
            whole, counts=whole.counts[self._all_items], entries=self._ranks.sum(entries.copy())
        )
        return RenumberedStore(catalog, chunks, np.arange(len(entries)), entries)

    def _slabs(self) -> Iterator[Sequence[Chunk | DiskChunk]]:
        """Runs of chunks whose rows fit in memory as bitmaps."""
        chunks, rows = self._store.chunks, len(self._items)
        columns = offsets_of([64 * row_width(chunk.transactions) + 512 for chunk in chunks])
        most = min(SLAB_BITS // max(64, rows), 8 * (self._job.work_bytes // 2) // (rows + 1 + (1 << MOST_SPLITS)))
        for first, end in portions(columns, most):
            if columns[end] - columns[first] > most:
                raise _FewRepeats
            yield chunks[first:end]

    def _merged_parts(
        self, chunks: Sequence[Chunk | DiskChunk], keeps: float, splits: int = 0
    ) -> list[tuple[Vector, Vector]]:
        """The rows of these chunks when they are merged, and their shifts, in 2 ** `splits` parts.

            rows   | those that are not compared | a mark for each part | those that are compared |

        Transactions that differ in a compared row are never merged, so some such rows split them among the cores.
        Each part is a projection of the same rows, whose prefix is its mark.
        """
        store, parts, loose = self._store, 1 << splits, len(self._items) - self._compared
        feed = Feed(self._job, dataclasses.replace(store, chunks=chunks), self._items)
        width, places = gather.whole_width(feed), np.append(loose + parts + np.arange(self._compared), np.arange(loose))
        shifts = np.zeros(width, np.uint64)
        rows = on_host(gather.whole_rows(feed, places, shifts)).reshape(-1, width)
        marks, compared = rows[loose : loose + parts], rows[loose + parts :]
        np.bitwise_or.reduce(compared, out=marks[0])
        by_balance = np.argsort(abs(2 * feed.own_entries[: self._compared] - _columns(store)))
        for split in range(splits):
            parity = np.bitwise_xor.reduce(compared[by_balance[split::splits][:ROWS_PER_SPLIT]])
            marks[1 << split : 2 << split] = marks[: 1 << split] & parity
            marks[: 1 << split] &= ~parity
        headers = np.zeros(parts, PROJECTION)
        headers["width"], headers["size"], headers["guards"] = width, len(rows), loose + np.arange(parts)
        merged = merge.merged_rows(self._job, headers, rows, shifts, keeps, sampled=False, compares_guards=not loose)
        if len(merged) < parts or sum(len(own) for *_, own in merged) > keeps * width + WORD_LANES * parts:
            raise _FewRepeats
        return [(own_rows[places], own_shifts) for _, own_rows, own_shifts in merged]

    def _merged_chunks(self, entries: Vector, check_deadline: Callable[[], None]) -> Iterator[Chunk]:
        """Each row's entries in them are added to `entries`."""
        keeps = 1 if self._job.tuning.merge == "always" else MERGE_KEEPS
        at_once = ceil_div(max((chunk.transactions for chunk in self._store.chunks), default=1), 64)
        splits = min(MOST_SPLITS, self._compared, self._job.devices[0].units.bit_length() - 1)
        for slab in self._slabs():
            check_deadline()
            parts = self._merged_parts(slab, keeps, splits)
            rows, shifts = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
            for shift in np.unique(shifts).tolist():
                lanes = np.flatnonzero(shifts == shift)
                for first in range(0, len(lanes), at_once):
                    chunk = _chunk(rows.take(lanes[first : first + at_once], axis=1), self._places, shift)
                    entries[chunk.index[:, 0]] += chunk.index[:, 1]
                    yield chunk


def _columns(store: Store) -> int:
    return sum(chunk.transactions for chunk in store.chunks)


def _chunk(lanes: Vector, items: Items, shift: int) -> Chunk:
    transactions = 64 * lanes.shape[1]
    rows = np.zeros((len(lanes), row_width(transactions)), np.uint64)
    rows[:, : lanes.shape[1]] = lanes
    counts = np.bitwise_count(rows).sum(axis=1, dtype=np.uint32)
    dense, index = is_bitmap(counts, rows.shape[1]), np.column_stack((items, counts))[counts > 0].astype(np.uint32)
    bits = np.unpackbits(rows[~dense].view(np.uint8), bitorder="little").view(bool)
    tids = (np.flatnonzero(bits) % (64 * rows.shape[1])).astype(np.uint16)
    return Chunk(transactions, shift, index, rows[dense].ravel(), tids)
