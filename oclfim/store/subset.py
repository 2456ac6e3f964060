"""From chunks back to transactions: all of a store's, or those that hold certain items as a store of their own."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Items, Marks, Rows, Spans, Tids, ranges
from oclfim.core.thresholds import Threshold
from oclfim.read import Batch, Reading
from oclfim.runtime.job import Job
from oclfim.store.builder import build_in_memory
from oclfim.store.chunk import Chunk, Wanted, is_bitmap
from oclfim.store.store import Store


def holding(store: Store, required: Items, others: Items, min_count: int, job: Job) -> Store:
    """Of the `others` items only. Its labels are the item numbers in `store`. At least one transaction must qualify."""
    reading = Reading(store.catalog.name, store.catalog.layout, others.__getitem__, _batches(store, required, others))
    return build_in_memory(reading, Threshold(min_count=min_count), job)


def transactions(store: Store) -> Iterator[Batch]:
    """This rank's transactions in their stored order, with the catalog's items as codes."""
    items = np.arange(len(store.catalog.counts))
    return _batches(store, items[:0], items)


def count_holding_any(store: Store, items: Items) -> int:
    """This rank's transactions that hold one of the items or more, with their weights."""
    wanted, count = Wanted(store.own_items(items)), 0
    for chunk in store.chunks:
        loaded, everywhere = chunk.loaded(wanted), np.ones(chunk.transactions, bool)
        _, tids = _entries(loaded.on_host(), loaded.spans(wanted).astype(np.int64), everywhere)
        count += int(np.count_nonzero(np.bincount(tids))) << chunk.shift
    return count


def _batches(store: Store, required: Items, others: Items) -> Iterator[Batch]:
    """A batch for each chunk: the transactions that hold the required items. Codes are places among `others`."""
    wanted = Wanted(store.own_items(np.concatenate((required, others))))
    for chunk in store.chunks:
        loaded = chunk.loaded(wanted)
        yield _batch(loaded.on_host(), loaded.spans(wanted).astype(np.int64), len(required))


def _batch(chunk: Chunk, spans: Spans, required: int) -> Batch:
    everywhere = np.ones(chunk.transactions, bool)
    holds = np.bincount(_entries(chunk, spans[:required], everywhere)[1], minlength=chunk.transactions) == required
    rows, tids = _entries(chunk, spans[required:], holds)
    sizes = np.bincount(tids, minlength=chunk.transactions)[holds]
    weights = np.full(len(sizes), 1 << chunk.shift) if chunk.shift else None
    return Batch.of(sizes, rows[np.argsort(tids, kind="stable")], weights)


def _entries(chunk: Chunk, spans: Spans, among: Marks) -> tuple[Rows, Tids]:
    """The row and the TID of each entry of these rows, in the transactions that `among` marks."""
    (starts, counts), (_, bitmaps, tid_values) = spans.T, chunk.parts
    dense = is_bitmap(counts, chunk.width)
    tids = tid_values[ranges(starts[~dense], counts[~dense])]
    kept = among[tids]
    rows = np.repeat(np.flatnonzero(~dense).astype(np.uint32), counts[~dense])[kept]
    columns = np.flatnonzero(among).astype(np.uint16)
    row_bytes = bitmaps.reshape(-1, chunk.width)[starts[dense] // chunk.width].view(np.uint8)
    row, column = np.nonzero(row_bytes[:, columns // 8] & (1 << columns % 8).astype(np.uint8))
    return np.concatenate((rows, np.flatnonzero(dense)[row])), np.concatenate((tids[kept], columns[column]))
