"""The first look at an input: count its codes, and keep its batches until it is known which items matter."""

import collections
import functools
from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError
from oclfim.device import Array, Queue
from oclfim.read import Batch
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool

MAX_WEIGHT = 1 << 62  # of all transactions together
LONGEST_KEPT = 5
TABLES_BYTES = 32 << 20  # beyond which a CPU counts on two cores, so that tables do not multiply with its cores
ADDED_AT_ONCE = 1 << 18


def longest_of(transactions: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    return sorted(transactions, key=lambda transaction: (-transaction[0], transaction[1]))[:LONGEST_KEPT]


def check_weight(total: float) -> None:
    if total >= MAX_WEIGHT:
        raise LimitError("the weights add up to 2^62 or more. Divide them all by a common factor.")


class Census:
    """Reads the input once, so a pipe is as good as a file, and a file cannot change between passes."""

    def __init__(self, batches: Iterable[Batch], job: Job) -> None:
        self.transactions = 0  # with their weights
        self.rows = 0  # without them
        self.weight_bits = 0  # the powers of two that occur in weights
        self.occurrences = np.zeros(0, np.uint32)  # per code: at least its count, and more if it repeats
        self.longest: list[tuple[int, int]] = []  # the size and the number, from 1, of the longest transactions
        self._job = job
        self._on_device: collections.deque[Batch] = collections.deque()  # the first batches, while it has room
        self._device_lease, self._offsets_lease = job.device_budget.lease(), job.budget.lease()
        self._spool = Spool(job.scratch, job.budget)  # the rest
        self._lent = False  # whether the queue holds on to memory that nothing else would
        self._tables: Array | None = None
        self._table_count = self._table_size = self._uncollected = self._collected = 0
        for batch in batches:
            self._add(batch)
        self._collect()

    @functools.cached_property
    def _queue(self) -> Queue:
        """Made when the first batch has come, as the reader may move the job to a GPU."""
        return self._job.queue()

    def batches(self, last_time: bool) -> Iterator[Batch]:
        """In the order in which they came. On the last reading, each is let go as soon as it has been used.

        Their codes may be of a narrower type than a reader's; see cl/store/codes.h.
        """
        while last_time and self._on_device:
            self._device_lease.try_add(-self._on_device[0].data.nbytes)
            yield self._on_device.popleft()
        yield from self._on_device
        for offsets, codes, *weights in self._spool.records(last_time):
            yield Batch(offsets, codes, len(self.occurrences), next(iter(weights), None))

    def _add(self, batch: Batch) -> None:
        self._note_longest(batch.sizes)
        self.rows += len(batch)
        if batch.weights is None:
            self.transactions += len(batch)
            self.weight_bits |= 1
            if self._lent:  # the last batch was counted while this one was read
                self._queue.finish()
            codes = self._queue.put(batch.data)
            self._count(codes, batch.limit)
            if self._stays_on_device(codes, batch.offsets):
                self._on_device.append(batch.with_data(codes, facts={}))
                self._lent = codes is not batch.data
                return
            self._lent = True
        else:
            self._count_weighted(batch, batch.weights)
        # Memory that is new to the process costs more than this copy, after which the reader's is used again.
        items = batch.items.astype(np.min_scalar_type(max(0, batch.limit - 1)), copy=False)
        self._spool.append(batch.offsets, items, *([] if batch.weights is None else [batch.weights]))

    def _stays_on_device(self, codes: Array, offsets: Vector) -> bool:
        if codes.device.shares_memory or self._spool.nbytes:
            return False
        return self._offsets_lease.try_add(offsets.nbytes) and self._device_lease.try_add(codes.buffer.size)

    def _note_longest(self, sizes: Vector) -> None:
        longer = np.flatnonzero(sizes > (self.longest[-1][0] if len(self.longest) == LONGEST_KEPT else 0))
        if len(longer) > LONGEST_KEPT:
            longer = longer[np.argpartition(sizes[longer], -LONGEST_KEPT)[-LONGEST_KEPT:]]
        found = zip(sizes[longer].tolist(), (longer + self.rows + 1).tolist(), strict=True)
        self.longest = longest_of([*self.longest, *found])

    def _count(self, codes: Array, limit: int) -> None:
        queue, device = self._queue, self._queue.device
        if limit > self._table_size or self._uncollected + codes.size >= 1 << 32:
            self._collect()
        if self._tables is None:
            self._table_size = limit + min(limit, 1 << 19) + 4096
            room = min(self._job.work_bytes // 2, max(TABLES_BYTES, 8 * self._table_size))
            self._table_count = (
                1 if device.shape.has_teams else max(1, min(device.teams, room // (4 * self._table_size)))
            )
            self._tables = queue.zeros(self._table_count * self._table_size, np.uint32)
        teams = device.teams if device.shape.has_teams else self._table_count
        tables = self._tables, self._table_count, self._table_size
        queue.run(device.kernel("store/census", "count_codes"), teams, codes, codes.size, *tables)
        self._uncollected += codes.size

    def _count_weighted(self, batch: Batch, weights: Vector) -> None:
        check_weight(self.transactions + weights.sum(dtype=np.float64))
        self.transactions += int(weights.sum())
        self.weight_bits |= int(np.bitwise_or.reduce(weights))
        self._grow(batch.limit, np.int64)
        spread = np.repeat(weights, batch.sizes)
        if self.occurrences.max(initial=0) + spread.sum(dtype=np.float64) < MAX_WEIGHT:
            np.add.at(self.occurrences, batch.codes, spread)
        else:  # repeats could overflow the sum, and any bound on a count will do
            self.occurrences[batch.codes[spread > 0]] = MAX_WEIGHT

    def _collect(self) -> None:
        """Move the device's tables into the totals. Most codes may be unused, and their pages stay untouched."""
        if self._tables is not None:
            self._collected += self._uncollected
            self._grow(self._table_size, np.uint32 if self._collected < 1 << 32 else np.int64)
            for table in self._queue.get(self._tables).reshape(self._table_count, -1):
                _add_to(self.occurrences, table)
        self._tables, self._uncollected = None, 0

    def _grow(self, size: int, dtype: type) -> None:
        old = self.occurrences
        if size > len(old) or not np.can_cast(dtype, old.dtype):
            self.occurrences = np.zeros(max(size, len(old)), np.promote_types(dtype, old.dtype))
            _add_to(self.occurrences, old)


def _add_to(totals: Vector, counts: Vector) -> None:
    for at in range(0, len(counts), ADDED_AT_ONCE):
        if (some := counts[at : at + ADDED_AT_ONCE]).any():
            totals[at : at + len(some)] += some
