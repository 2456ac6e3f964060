"""Build chunks from an input, on the device. See cl/store/build.cl."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, round_up
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels
from oclfim.core.thresholds import Threshold
from oclfim.core.tuning import MAX_CHUNK_WIDTH
from oclfim.read import Batch, Reading
from oclfim.runtime.job import Job
from oclfim.store.census import Census
from oclfim.store.chunk import WORD_BITS, Chunk, is_bitmap, row_starts, row_width
from oclfim.store.shared import joined, may_be_frequent
from oclfim.store.store import Catalog, Store, hold

MAX_ENTRIES = 1 << 24  # per chunk, so that a store built on a large machine can be mined on a small one
CHUNKS_PER_DEVICE = 4  # enough to share among devices
SPARE = 64  # see cl/store/build.cl


def build_in_memory(reading: Reading, threshold: Threshold, job: Job) -> Store:
    """A store for this job alone. It spills to a temporary file if it must."""
    builder = Builder(reading, threshold, job)
    with job.monitor.phase("build"):
        chunks = hold(builder.chunks(), job)
        store = Store(builder.catalog(), chunks)
        return joined(store, np.arange(len(builder.codes)), job.ranks) if job.ranks.size > 1 else store


class Builder:
    """Reads an input, numbers its items by falling count, and then yields its chunks."""

    def __init__(self, reading: Reading, threshold: Threshold, job: Job) -> None:
        self._reading, self._job, self._queue = reading, job, job.queue()
        reading.least_count = threshold.count_for if threshold.given and job.ranks.size == 1 else None
        with job.monitor.phase("read"):
            self.census = census = Census(reading.batches, job)
        if not (transactions := sum(job.ranks.all(census.transactions))):
            raise InputError(f"{reading.name}: there are no transactions to mine. Check that this is the right input.")
        with job.monitor.phase("build"):
            floor = threshold.count_for(transactions)
            if job.ranks.size > 1:
                codes, self._distinct = may_be_frequent(census.occurrences, reading.labels, floor, job.ranks)
            else:
                codes = np.flatnonzero(census.occurrences >= floor)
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
        about = reading.name, reading.layout, census.transactions, reading.skipped, self._distinct
        occurrences, floor = census.occurrences, self._floor

        def rare() -> tuple[Labels, Vector]:
            dropped = np.flatnonzero((occurrences > 0) & (occurrences < floor))
            return reading.labels(dropped), occurrences[dropped].astype(np.int64)

        knows_rare = not reading.dropped and self._job.ranks.size == 1
        totals = floor, top_count, census.longest, self._counts, self._entries
        return Catalog(*about, *totals, labels, reading.settings, rare if knows_rare else None)

    def chunks(self) -> Iterator[Chunk]:
        """A transaction of weight 5 goes into a chunk of weight 1 and one of weight 4, so kernels need only shift."""
        census = self.census
        item_of = np.zeros(len(census.occurrences), np.uint32)
        item_of[self._row_codes] = np.arange(1, len(self.codes) + 1)
        self._item_of = self._queue.put(item_of)
        shifts = [shift for shift in range(63) if census.weight_bits >> shift & 1]
        self._job.monitor.begin("building", census.rows * len(shifts), " transactions")
        for shift in shifts:
            batches = (_with_bit(batch, shift) for batch in census.batches(last_time=shift == shifts[-1]))
            for transactions, entries in self._staged(batches):
                yield self._chunk(transactions, entries, shift)
                self._job.monitor.advance(transactions)
        self._queue.drop_scratch()

    def _width(self) -> int:
        job = self._job
        shared = round_up(ceil_div(self.census.rows, CHUNKS_PER_DEVICE * len(job.devices)), WORD_BITS)
        best = job.fastest.shape.chunk_width
        return min(MAX_CHUNK_WIDTH, job.tuning.chunk_width or (min(shared, best) if len(job.devices) > 1 else best))

    def _staged(self, batches: Iterable[Batch]) -> Iterator[tuple[int, int]]:
        """Translate transactions into the staging arrays. Yields their number and entries whenever a chunk is full."""
        queue, device, width = self._queue, self._queue.device, self._width()
        room = min(MAX_ENTRIES, self._job.memory // 48, self._job.device_memory // 48)
        self._bounds = queue.empty(2 * width, np.uint32)
        self._items = queue.scratch("items", room, np.uint32)
        transactions = entries = 0
        for batch in batches:
            while len(batch):
                fitting = min(width - transactions, int(np.searchsorted(batch.offsets, room - entries, "right")) - 1)
                if fitting > 0 or not transactions:
                    fitting = max(fitting, 1)
                    piece, batch = batch.between(0, fitting), batch.between(fitting, len(batch))
                    self._items = queue.scratch("items", len(piece.codes), np.uint32)  # grows for one huge transaction
                    source = queue.put(piece.offsets), queue.put(piece.codes), fitting, self._item_of
                    target = transactions, entries, self._bounds, self._items
                    queue.run_each(
                        device.kernel("store/build", "translate"), min(fitting, 4 * device.workers), *source, *target
                    )
                    transactions, entries = transactions + fitting, entries + len(piece.codes)
                if len(batch):
                    yield transactions, entries
                    transactions = entries = 0
        if transactions:
            yield transactions, entries

    def _chunk(self, transactions: int, entries: int, shift: int) -> Chunk:
        queue, device, items = self._queue, self._queue.device, len(self.codes)
        affordable = min(self._job.work_bytes // 16, max(entries, 4 * items)) // max(items, 1)
        part_size = round_up(ceil_div(transactions, max(1, min(device.workers, affordable))), 64)
        parts = ceil_div(transactions, part_size)
        cells = queue.clear(queue.scratch("cells", 2 * parts * items, np.uint32), 2 * parts * items)
        totals = queue.scratch("totals", items, np.uint32)
        staged = part_size, transactions, self._bounds, self._items, items, cells
        queue.run_each(device.kernel("store/build", "count_rows"), parts, *staged)
        queue.run_each(
            device.kernel("store/build", "total_rows"), min(items, device.workers), parts, items, cells, totals
        )

        counts, width = queue.get(totals, items), row_width(transactions)
        dense = np.flatnonzero(is_bitmap(counts, width))
        listed = int(counts.sum() - counts[dense].sum())
        bitmaps, tid_values = queue.zeros(len(dense) * width, np.uint64), queue.empty(listed + SPARE * parts, np.uint16)
        layout = queue.put(np.column_stack((row_starts(counts, width), counts))), width, queue.put(dense, np.uint32)
        rows = len(dense), bitmaps, listed, tid_values
        queue.run_each(device.kernel("store/build", "scatter"), parts, *staged, *layout, *rows)

        present = np.flatnonzero(counts)
        index = np.column_stack((self._row_items[present], counts[present]))
        np.add.at(self._entries, index[:, 0], index[:, 1].astype(np.int64))
        np.add.at(self._counts, index[:, 0], index[:, 1].astype(np.int64) << shift)
        return Chunk(transactions, shift, index, queue.get(bitmaps), queue.get(tid_values, listed))


def _with_bit(batch: Batch, shift: int) -> Batch:
    """The transactions whose weight has this bit."""
    if batch.weights is None:
        return batch if shift == 0 else batch.between(0, 0)
    return batch.where(batch.weights >> shift & 1 == 1)
