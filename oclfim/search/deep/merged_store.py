"""Merge a store's identical transactions before a search, so that every pass reads fewer.

Transactions count as identical if they differ only in items that are not searched. So the merged store serves one
search, and the store that it is made from stays as it is.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions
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
ENTRIES_PER_PART = 2  # of a signature, in the mean. Sparser data is merged in its projections, which have few rows
SAMPLE = 32  # the first so-manieth of the chunks
SAMPLE_KEEPS, MERGE_KEEPS = 0.9, 0.5  # the most that may be left of the columns
MOST_SPLITS = 3  # every part reads all the rows, so more cores would gain little
SLAB_BITS = 1 << 31  # of the rows that are merged in one launch, which takes about a quarter of a second


class _FewRepeats(Exception):
    """Merging would not repay what weights cost."""


def merged_store(job: Job, store: Store, items: Vector) -> Store | None:
    """A store whose item i is `items[i]`, with the same count for every itemset, or None if that would not pay.

    Each rank merges its own chunks, and that stands only if it pays on them all.
    """
    if not all(job.ranks.all(merge.is_allowed(job))) or len(items) < 2:
        return None
    alone, entries, chunks = dataclasses.replace(job, ranks=ALONE), np.zeros(len(items), np.int64), None
    with contextlib.suppress(_FewRepeats):
        if job.tuning.merge != "always":
            _check_sample(alone, store, items)
        with job.monitor.phase("merge"):
            chunks = hold(_merged_chunks(alone, store, items, entries), job)
    if not all(job.ranks.all(chunks is not None)) or chunks is None:
        return None
    chunks.sort(key=lambda chunk: chunk.shift)  # which spares the deep search reordering its lanes
    catalog = dataclasses.replace(
        store.catalog, counts=store.catalog.counts[items], entries=job.ranks.sum(entries.copy())
    )
    return RenumberedStore(catalog, chunks, np.arange(len(items)), entries)


def _check_sample(job: Job, store: Store, items: Vector) -> None:
    columns = _columns(store)
    is_sparse = (
        store.own_entries[store.own_items(items)].sum() < ENTRIES_PER_PART * ceil_div(len(items) + 1, 64) * columns
    )
    if columns < LEAST_COLUMNS or len(items) < LEAST_ROWS or is_sparse:
        raise _FewRepeats
    first_slab = next(_slabs(job, store, items))
    with job.monitor.phase("merge"):
        _merged_parts(job, store, items, first_slab[: ceil_div(len(store.chunks), SAMPLE)], SAMPLE_KEEPS)


def _slabs(job: Job, store: Store, items: Vector) -> Iterator[Sequence[Chunk | DiskChunk]]:
    """Runs of chunks whose rows fit in memory as bitmaps."""
    columns = offsets_of([64 * row_width(chunk.transactions) + 512 for chunk in store.chunks])
    most = min(SLAB_BITS // max(64, len(items)), 8 * (job.work_bytes // 2) // (len(items) + 1 + (1 << MOST_SPLITS)))
    for first, end in portions(columns, most):
        if columns[end] - columns[first] > most:
            raise _FewRepeats
        yield store.chunks[first:end]


def _merged_parts(
    job: Job, store: Store, items: Vector, chunks: Sequence[Chunk | DiskChunk], keeps: float, splits: int = 0
) -> list[tuple[Vector, Vector]]:
    """The rows of these chunks when they are merged, and their shifts, in 2 ** `splits` parts.

    Transactions that differ in an item are never merged, so some items split them among the cores. Each part is a
    projection of the same rows, whose prefix is a further row that marks its transactions.
    """
    feed, parts = Feed(job, dataclasses.replace(store, chunks=chunks), items), 1 << splits
    width = gather.whole_width(feed)
    shifts = np.zeros(width, np.uint64)
    rows = on_host(gather.whole_rows(feed, np.arange(len(items)) + parts, shifts)).reshape(-1, width)
    np.bitwise_or.reduce(rows[parts:], out=rows[0])
    halving = np.argsort(abs(2 * store.own_entries[store.own_items(items)] - _columns(store)))[:splits]
    for split, row in enumerate(rows[parts + halving]):
        rows[1 << split : 2 << split] = rows[: 1 << split] & row
        rows[: 1 << split] &= ~row
    headers = np.zeros(parts, PROJECTION)
    headers["width"], headers["size"], headers["guards"] = width, len(rows), np.arange(parts)
    merged = merge.merged_rows(job, headers, rows, shifts, keeps, sampled=False)
    if len(merged) < parts or sum(len(own_shifts) for *_, own_shifts in merged) > keeps * width + WORD_LANES * parts:
        raise _FewRepeats
    return [(own_rows[parts:], own_shifts) for _, own_rows, own_shifts in merged]


def _merged_chunks(job: Job, store: Store, items: Vector, entries: Vector) -> Iterator[Chunk]:
    """Each row's entries in them are added to `entries`."""
    keeps = 1 if job.tuning.merge == "always" else MERGE_KEEPS
    at_once = ceil_div(max((chunk.transactions for chunk in store.chunks), default=1), 64)
    splits = min(MOST_SPLITS, len(items), job.devices[0].units.bit_length() - 1)
    for slab in _slabs(job, store, items):
        parts = _merged_parts(job, store, items, slab, keeps, splits)
        rows, shifts = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
        for shift in np.unique(shifts).tolist():
            lanes = np.flatnonzero(shifts == shift)
            for first in range(0, len(lanes), at_once):
                chunk = _chunk(rows.take(lanes[first : first + at_once], axis=1), shift)
                entries[chunk.index[:, 0]] += chunk.index[:, 1]
                yield chunk


def _columns(store: Store) -> int:
    return sum(chunk.transactions for chunk in store.chunks)


def _chunk(lanes: Vector, shift: int) -> Chunk:
    transactions = 64 * lanes.shape[1]
    rows = np.zeros((len(lanes), row_width(transactions)), np.uint64)
    rows[:, : lanes.shape[1]] = lanes
    counts = np.bitwise_count(rows).sum(axis=1, dtype=np.uint32)
    dense, used = is_bitmap(counts, rows.shape[1]), np.flatnonzero(counts)
    bits = np.unpackbits(rows[~dense].view(np.uint8), bitorder="little").view(bool)
    tids = (np.flatnonzero(bits) % (64 * rows.shape[1])).astype(np.uint16)
    return Chunk(
        transactions, shift, np.column_stack((used, counts[used])).astype(np.uint32), rows[dense].ravel(), tids
    )
