"""Build chunks from an input, on the device."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, round_up
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import MAX_CHUNK_WIDTH
from oclfim.device import Device, Queue
from oclfim.read import Batch, Reading
from oclfim.runtime.job import Job
from oclfim.runtime.threads import Stream, together
from oclfim.store.census import Census
from oclfim.store.chunk import WORD_BITS, Chunk, is_bitmap, row_starts, row_width
from oclfim.store.makers import Maker, maker_for
from oclfim.store.shared import joined, may_be_frequent
from oclfim.store.store import Catalog, Store, hold

MAX_ENTRIES = 1 << 24  # per chunk, so that a store built on a large machine can be mined on a small one
CHUNKS_PER_DEVICE = 4  # enough to share among devices
STAGED_BYTES = 16  # for each entry of the chunk that is being made


def build_in_memory(reading: Reading, threshold: Threshold, job: Job) -> Store:
    """A store for this job alone. It spills to a temporary file if it must."""
    builder = Builder(reading, threshold, job)
    with job.monitor.phase("build"), contextlib.closing(builder.chunks_where_made(job.loaders)) as made:
        chunks = hold(made, job)
        store = Store(builder.catalog(), chunks)
        if job.ranks.size == 1:
            return store
        shared = joined(store, np.arange(len(builder.codes)), job.ranks)
        kin = _kin(reading, shared.catalog.labels)
        return dataclasses.replace(shared, catalog=dataclasses.replace(shared.catalog, kin=kin))


class Builder:
    """Reads an input, numbers its items by falling count, and then yields its chunks."""

    def __init__(self, reading: Reading, threshold: Threshold, job: Job) -> None:
        self._reading, self._job = reading, job
        reading.least_count = threshold.count_for if threshold.given and job.ranks.size == 1 else None
        with job.monitor.phase("read"):
            self.census = census = Census(reading.batches, job)
        if not (transactions := sum(job.ranks.all(census.transactions))):
            raise InputError(f"{reading.name}: there are no transactions to mine. Check that this is the right input.")
        with job.monitor.phase("build"):
            floor = threshold.count_for(transactions)
            self._bounds = bounds = _raised(census.occurrences, reading.kept, floor)
            if job.ranks.size > 1:
                codes, self._distinct = may_be_frequent(bounds, reading.labels, floor, job.ranks)
            else:
                codes = np.flatnonzero(bounds >= floor)
                self._distinct = int(np.count_nonzero(census.occurrences)) + reading.dropped
            self._floor = floor if min(job.ranks.all(len(codes))) < self._distinct else 1
            self.codes = codes[np.argsort(-census.occurrences[codes].astype(np.int64))]  # those that are kept
            self.number_items(np.arange(len(codes)))

    def number_items(self, items: Vector) -> None:
        """Make `codes[i]` item `items[i]`, as an append must."""
        order = np.argsort(items, kind="stable")
        self._row_codes, self._row_items = self.codes[order], items[order].astype(np.uint32)
        self._counts, self._entries = np.zeros((2, items.max(initial=-1) + 1), np.int64)

    def least_bytes(self) -> int:
        """About what the chunks will take."""
        if self.census.weight_bits != 1:
            return 0
        return int(np.minimum(2 * self.census.occurrences[self.codes].astype(np.int64), self.census.rows // 8).sum())

    def catalog(self) -> Catalog:
        """The totals of the chunks yielded so far."""
        reading, census, codes = self._reading, self.census, self.codes
        top_count = int(self._counts.max()) if len(codes) else int(census.occurrences.max(initial=0))
        labels: Callable[[Vector], Vector] = lambda items: reading.labels(codes[items])  # noqa: E731
        occurrences, floor = self._bounds, self._floor

        def rare() -> tuple[Labels, Vector]:
            dropped = np.flatnonzero((occurrences > 0) & (occurrences < floor))
            return reading.labels(dropped), occurrences[dropped].astype(np.int64)

        knows_rare = not reading.dropped and self._job.ranks.size == 1
        return Catalog(
            name=reading.name,
            layout=reading.layout,
            transactions=census.transactions,
            skipped=reading.skipped,
            distinct=self._distinct,
            floor=floor,
            top_count=top_count,
            longest=census.longest,
            counts=self._counts,
            entries=self._entries,
            labels=labels,
            settings=reading.settings,
            rare=rare if knows_rare else None,
            kin=_kin(reading, labels),
        )

    def chunks(self) -> Iterator[Chunk]:
        """The chunks, in the host's memory and in the order of the input."""
        return (chunk.on_host() for chunk in self.chunks_where_made([self._job.fastest]))

    def chunks_where_made(self, devices: Sequence[Device]) -> Stream[Chunk]:
        """Each device makes chunks of the batches that it has parsed, so with several they come in no fixed order.

        A transaction of weight 5 goes into a chunk of weight 1 and one of weight 4, so kernels need only shift.
        """
        census, job, queues = self.census, self._job, list(map(self._job.queue, devices))
        item_of = np.zeros(int(self.codes.max(initial=0)) + 2, np.uint32)
        item_of[self._row_codes] = np.arange(1, len(self.codes) + 1)
        width = min(self._width(), census.rows)
        room = min(MAX_ENTRIES, job.work_share * len(job.devices) // (STAGED_BYTES * len(devices)))
        density = census.occurrences[self.codes].sum(dtype=float) / max(1, len(self.codes) * census.transactions)
        makers = [
            maker_for(queue, item_of, len(self.codes), width, room, density, job.tuning.maker) for queue in queues
        ]

        def made(batches: Iterable[Batch], shift: int, maker: Maker, queue: Queue) -> Stream[Chunk]:
            for transactions, entries in _staged((_with_bit(own, shift) for own in batches), maker, queue, width, room):
                yield self._chunk(transactions, entries, shift, maker, queue)

        shifts = [shift for shift in range(63) if census.weight_bits >> shift & 1]
        job.monitor.begin("building", census.rows * len(shifts), " transactions")
        for shift in shifts:
            batches = census.batches(shift, devices)
            with contextlib.closing(
                together(list(map(made, batches, itertools.repeat(shift), makers, queues)))
            ) as chunks:
                for chunk in chunks:
                    items, counts = chunk.index[:, 0], chunk.index[:, 1].astype(np.int64)
                    np.add.at(self._entries, items, counts)
                    np.add.at(self._counts, items, counts << shift)
                    job.monitor.advance(chunk.transactions)
                    yield chunk
        for queue in queues:
            queue.drop_scratch()

    def _width(self) -> int:
        job = self._job
        shared = round_up(ceil_div(self.census.rows, CHUNKS_PER_DEVICE * len(job.devices)), WORD_BITS)
        best = job.fastest.shape.chunk_width
        return min(MAX_CHUNK_WIDTH, job.tuning.chunk_width or (min(shared, best) if len(job.devices) > 1 else best))

    def _chunk(self, transactions: int, entries: int, shift: int, maker: Maker, queue: Queue) -> Chunk:
        counts, width = maker.counts(transactions, entries), row_width(transactions)
        dense = is_bitmap(counts, width)
        listed = int(counts.sum() - counts[dense].sum())
        bitmaps = queue.zeros(int(dense.sum()) * width, np.uint64)
        tid_values = maker.write(np.column_stack((row_starts(counts, width), counts)), bitmaps, listed)
        rows = queue.kept(bitmaps), queue.kept(tid_values, listed)

        present = np.flatnonzero(counts)
        index = np.column_stack((self._row_items[present], counts[present]))
        queue.finish()
        return Chunk(transactions, shift, index, *rows)


def _kin(reading: Reading, labels: Callable[[Vector], Labels]) -> Callable[[Vector], Vector] | None:
    among = reading.kin
    return None if among is None else lambda items: among(labels(items))


def _raised(occurrences: Vector, kept: Sequence[Vector], floor: int) -> Vector:
    """Bounds on the codes' counts, in which those that no threshold may drop reach the floor if they occur at all."""
    if not kept:
        return occurrences
    bounds, codes = occurrences.astype(np.int64), np.concatenate(kept)
    codes = codes[codes < len(bounds)]
    bounds[codes] = np.where(bounds[codes] > 0, np.maximum(bounds[codes], floor), 0)
    return bounds


def _staged(batches: Iterable[Batch], maker: Maker, queue: Queue, width: int, room: int) -> Iterator[tuple[int, int]]:
    """Hand transactions to the maker. Yields their number and their entries whenever a chunk is full."""
    transactions = entries = 0
    for batch in batches:
        offsets, codes = batch.offsets, queue.put(batch.data)
        while left := len(offsets) - 1:
            last_entry = min(int(offsets[0]) + room - entries, int(offsets[-1]))
            fitting = min(
                width - transactions, int(np.searchsorted(offsets, np.uint32(max(0, last_entry)), "right")) - 1
            )
            if fitting > 0 or not transactions:
                fitting = max(fitting, 1)  # one huge transaction is a chunk of its own
                maker.stage(offsets[: fitting + 1], codes, transactions, entries)
                transactions, entries = transactions + fitting, entries + int(offsets[fitting] - offsets[0])
                offsets = offsets[fitting:]
            if fitting < left:
                yield transactions, entries
                transactions = entries = 0
    if transactions:
        yield transactions, entries


def _with_bit(batch: Batch, shift: int) -> Batch:
    """The transactions whose weight has this bit."""
    if batch.weights is None:
        return batch if shift == 0 else batch.between(0, 0)
    return batch.where(batch.weights >> shift & 1 == 1)
