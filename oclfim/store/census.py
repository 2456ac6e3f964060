"""The first look at an input: count its codes, and keep its batches until it is known which items matter."""

import collections
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError
from oclfim.device import Array, Device
from oclfim.read.batch import HELD_BEFORE, LONGEST_KEPT, Batch
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.runtime.threads import locked

MAX_WEIGHT = 1 << 62  # of all transactions together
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
        self._tables: dict[Device, _Tables] = {}
        self._on_devices: list[tuple[Array, Batch]] = []  # the first batches and their codes, while there is room
        self._device_bytes = collections.Counter[Device]()
        self._device_lease, self._offsets_lease = job.device_budget.lease(), job.budget.lease()
        self._spool = Spool(job.scratch, job.budget)  # the rest, until a batch has weights
        self._weighted = Spool(job.scratch, job.budget)  # and from then on
        self._collected = 0
        for batch in batches:
            self._add(batch)
        for tables in self._tables.values():
            self._collect(tables)

    def batches(self, shift: int, devices: Sequence[Device]) -> list[Iterator[Batch]]:
        """For each device: the batches that lie on it, and then some of the rest. A single one gets all, in order.

        They include every transaction whose weight has the bit `shift`, and shifts must be asked for in rising order.
        On its last reading, a batch is let go as soon as it has been used. Their codes may be of a narrower type than a
        reader's; see cl/store/codes.h.
        """
        held = {device: collections.deque[tuple[Array, Batch]]() for device in devices}
        for codes, batch in self._on_devices:
            held.get(codes.device, held[devices[0]]).append((codes, batch))
        self._on_devices.clear()
        plain = self._spool.records(last_time=True) if shift == 0 else ()
        records = itertools.chain(plain, self._weighted.records(last_time=self.weight_bits >> shift == 1))
        take = locked(lambda: next(records, None))

        def stream(own: collections.deque[tuple[Array, Batch]]) -> Iterator[Batch]:
            while own:
                self._note_freed(own[0][0])
                yield own.popleft()[1]
            for offsets, codes, *weights in iter(take, None):
                yield Batch(offsets, codes, len(self.occurrences), next(iter(weights), None))

        return list(map(stream, held.values()))

    def _add(self, batch: Batch) -> None:
        self._note_longest(batch)
        self.rows += len(batch)
        if batch.weights is None:
            self.transactions += len(batch)
            self.weight_bits |= 1
            codes = self._count(batch)
            if self._stays_on_device(codes, batch.offsets):
                self._on_devices.append((codes, batch.with_data(codes, facts={})))
                return
            self._tables[codes.device].must_wait = True
        else:
            self._count_weighted(batch, batch.weights)
        # Memory that is new to the process costs more than this copy, after which the reader's is used again.
        items = batch.items.astype(np.min_scalar_type(max(0, batch.limit - 1)), copy=False)
        spool = self._weighted if self._weighted.nbytes or batch.weights is not None else self._spool
        spool.append(batch.offsets, items, *([] if batch.weights is None else [batch.weights]))

    def _stays_on_device(self, codes: Array, offsets: Vector) -> bool:
        if codes.device.shares_memory or self._spool.nbytes or self._weighted.nbytes:
            return False
        # The lease is for the fullest device, as the budget is for each.
        nbytes = max(self._device_lease.nbytes, self._device_bytes[codes.device] + codes.buffer.size)
        if stays := self._offsets_lease.try_add(offsets.nbytes) and self._device_lease.try_hold(nbytes):
            self._device_bytes[codes.device] += codes.buffer.size
        return stays

    def _note_freed(self, codes: Array) -> None:
        self._device_bytes[codes.device] -= codes.buffer.size
        self._device_lease.try_hold(max(self._device_bytes.values()))

    def _note_longest(self, batch: Batch) -> None:
        sizes = batch.sizes
        longer = np.flatnonzero(sizes > (self.longest[-1][0] if len(self.longest) == LONGEST_KEPT else 0))
        if len(longer) > LONGEST_KEPT:
            longer = longer[np.argpartition(sizes[longer], -LONGEST_KEPT)[-LONGEST_KEPT:]]
        numbers = longer + self.rows + 1 + (batch.facts[HELD_BEFORE][longer] if HELD_BEFORE in batch.facts else 0)
        found = zip(sizes[longer].tolist(), numbers.tolist(), strict=True)
        self.longest = longest_of([*self.longest, *found])

    def _count(self, batch: Batch) -> Array:
        """Begin to count the codes where they lie, and return them as they are there."""
        device = batch.data.device if isinstance(batch.data, Array) else self._job.fastest
        if device not in self._tables:
            self._tables[device] = _Tables(self._job, device)
        tables = self._tables[device]
        if not tables.can_take(batch):
            self._collect(tables)
        return tables.count(batch)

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

    def _collect(self, tables: "_Tables") -> None:
        """Move a device's counts into the totals. Most codes may be unused, and their pages stay untouched."""
        self._collected += tables.counted
        for table in tables.take():
            self._grow(len(table), np.uint32 if self._collected < 1 << 32 else np.int64)
            _add_to(self.occurrences, table)

    def _grow(self, size: int, dtype: type) -> None:
        old = self.occurrences
        if size > len(old) or not np.can_cast(dtype, old.dtype):
            self.occurrences = np.zeros(max(size, len(old)), np.promote_types(dtype, old.dtype))
            _add_to(self.occurrences, old)


class _Tables:
    """The counts of codes on one device. See cl/store/census.cl."""

    def __init__(self, job: Job, device: Device) -> None:
        self._job, self._queue = job, job.queue(device)
        self._tables: Array | None = None
        self._number = self._size = self.counted = 0
        self.must_wait = False  # for the last count before the next, as the queue holds memory that nothing else would

    def can_take(self, batch: Batch) -> bool:
        return batch.limit <= self._size and self.counted + batch.data.size < 1 << 32

    def count(self, batch: Batch) -> Array:
        queue, device = self._queue, self._queue.device
        if self.must_wait:  # the last batch was counted while this one was read
            queue.finish()
        if self._tables is None:
            self._size = batch.limit + min(batch.limit, 1 << 19) + 4096
            room = min(self._job.work_bytes // 2, max(TABLES_BYTES, 8 * self._size))
            self._number = 1 if device.shape.has_teams else max(1, min(device.teams, room // (4 * self._size)))
            self._tables = queue.zeros(self._number * self._size, np.uint32)
        codes, teams = queue.put(batch.data), device.teams if device.shape.has_teams else self._number
        tables = self._tables, self._number, self._size
        queue.run(device.kernel("store/census", "count_codes"), teams, codes, codes.size, *tables)
        self.counted, self.must_wait = self.counted + codes.size, codes is not batch.data
        return codes

    def take(self) -> Iterable[Vector]:
        """The tables so far, whose sum is the counts. Later batches get new ones."""
        tables, self._tables, self.counted = self._tables, None, 0
        return () if tables is None else self._queue.get(tables).reshape(self._number, -1)


def _add_to(totals: Vector, counts: Vector) -> None:
    for at in range(0, len(counts), ADDED_AT_ONCE):
        if (some := counts[at : at + ADDED_AT_ONCE]).any():
            totals[at : at + len(some)] += some
