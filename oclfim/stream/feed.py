"""Passes: send every chunk through a kernel, on whichever device is free, and add up what they count."""

import collections
import contextlib
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from oclfim.core.arrays import CountArray, Items, Rows, Sizes, Slot, Spans, Vector
from oclfim.core.errors import DeviceError
from oclfim.core.records import record
from oclfim.device import Array, Data, Device, Queue, on_host
from oclfim.runtime.job import Job
from oclfim.runtime.threads import Stream, together
from oclfim.store import Chunk, DiskChunk, Store, Wanted
from oclfim.store.builder import MAX_ENTRIES
from oclfim.store.chunk import TIDS_PER_LANE
from oclfim.stream.ring import Filled, Ring

LATENESS = 1.05  # a slower device may finish a pass so much later than the others would have
VIEW_BYTES = 6  # per entry of a chunk: as a TID, and again in its transaction
MOST_QUEUED = 0.1  # seconds of kernels on a queue; a signal or a deadline has to wait for them


class OutOfTime(Exception):
    """The deadline of `Feed.until` has passed."""


@record
class Turn:
    """One chunk on one compute queue. Its rows are those of the pass, numbered from 0."""

    queue: Queue
    number: int  # of the chunk, in its feed
    transactions: int
    shift: int
    width: int
    spans: Spans  # on the host
    arguments: tuple[Array, Array, Array, int]  # the CHUNK of cl/common/chunk.h
    _totals: Array
    _previous: Any  # the event of the chunk before

    @property
    def counts(self) -> Sizes:
        return self.spans[:, 1]

    def totals(self, disjoint: bool = False) -> Array:
        """The pass's result on this device. Kernels queued after this call wait for the chunk before.

        They need not where chunks write to disjoint places and the memory is the host's. Elsewhere a
        driver may move the whole buffer for each kernel.
        """
        if self._previous is not None and not (disjoint and self.queue.device.shares_memory):
            self.queue.wait_for(self._previous)
        return self._totals


# Called once per device with a queue for its constants. What it returns queues the kernels of one chunk. If those
# may take long, it is a generator that yields after each launch, with the seconds that the launch is expected to take.
Adder = Callable[[Turn], Iterator[float] | None]
Driver = Callable[[Queue], Adder]


class Feed:
    """The rows that a search works on, and the passes over them. Row r is item `items[r]` of the store."""

    def __init__(self, job: Job, store: Store, items: Items, part: slice = slice(None)) -> None:
        """With only a `part` of the store's chunks, the rows' counts and entries are still those of them all."""
        self.job, self.store, self.items, self._items = job, store, items, store.own_items(items)
        self._rows_lease = job.budget.lease()
        self._hold_rows(self._items.nbytes)
        self.counts = self._of_rows(store.catalog.counts, items)
        is_unweighted = np.array_equal(store.catalog.entries, store.catalog.counts)
        self.entries = self.counts if is_unweighted else self._of_rows(store.catalog.entries, items)
        is_whole = store.own_entries is store.catalog.entries
        self.own_entries = self.entries if is_whole else self._of_rows(store.own_entries, self._items)
        self.chunks = list(store.chunks[part])  # like `own_entries`, this rank's; all else is of every rank together
        own_columns = sum(chunk.transactions for chunk in self.chunks)
        weighted, lanes = any(chunk.shift for chunk in self.chunks), max(device.shape.lanes for device in job.devices)
        everyones = np.array(job.ranks.all((len(self.chunks), own_columns, weighted, lanes)))
        self.chunk_count, self.columns = everyones[:, :2].sum(axis=0).tolist()
        self.longest_list = TIDS_PER_LANE * self.columns // 64  # a row with more entries is mostly bitmaps
        self.wide = bool(self.columns >= 1 << 32 or everyones[:, 2].any())  # see cl/common/team.h
        self.lanes = int(everyones[:, 3].max())  # in the widest word of any device
        self.count_type = np.dtype(np.uint64 if self.wide else np.uint32)
        self.queues = self._affordable_queues(store.catalog.name)
        self.deadline = math.inf
        self._stations: list[_Station] = []
        self._kept_lease, self._ring_lease = job.budget.lease(), job.budget.lease()
        self._slots: list[Slot] = []
        # No row is larger than its TID list or than its bitmap, and none is read past the last one needed.
        needed = store.own_entries[: int(self._items.max(initial=0)) + 1]
        rows = np.minimum(2 * needed, own_columns // 8 + 64 * len(self.chunks))
        self.nbytes = min(int(rows.sum()) + 8 * len(rows) * len(self.chunks), sum(c.nbytes for c in self.chunks))
        on_disk = any(isinstance(chunk, DiskChunk) for chunk in self.chunks)
        self.resident = all(job.ranks.all(job.tuning.resident and self._kept_lease.try_hold(self.nbytes * on_disk)))

    def __len__(self) -> int:
        return len(self._items)

    @contextlib.contextmanager
    def until(self, deadline: float) -> Iterator[None]:
        """Make passes raise `OutOfTime` after this `time.perf_counter()`. Ranks must stay in step, and ignore it."""
        self.deadline = deadline if self.job.ranks.size == 1 else math.inf
        try:
            yield
        finally:
            self.deadline = math.inf

    def check_deadline(self) -> None:
        if time.perf_counter() > self.deadline:
            raise OutOfTime

    def sum(self, task: str, rows: Rows, size: int, dtype: DTypeLike, driver: Driver) -> Vector:
        """Make one pass over these rows, and sum the totals of every device and rank, which start as zeros."""
        return on_host(self.total(task, rows, size, dtype, driver))

    def total(
        self, task: str, rows: Rows, size: int, dtype: DTypeLike, driver: Driver, only_on: int | None = None
    ) -> Data:
        """Like `sum`, but the totals stay on their device if there is only one. They may be summed `only_on` a rank."""
        job, wanted = self.job, Wanted(self._items[rows])
        if [station.device for station in self._stations] != job.devices:
            self._stations, self._slots = [_Station(job, device, self.queues) for device in job.devices], []
        job.monitor.begin(task, len(self.chunks), " chunks")
        keeps_all = self.resident and any(isinstance(chunk, DiskChunk) for chunk in self.chunks)
        to_read = Wanted(self._items) if keeps_all else wanted

        def load(chunk: DiskChunk, slot: Slot) -> Chunk:
            with job.monitor.disk():
                return chunk.load(to_read, slot)

        with contextlib.closing(Ring(self.chunks, self._ring_slots(), load, job.tuning.async_reads)) as ring:
            work = _Pass(self, ring, wanted, size, np.dtype(dtype), driver)
            total: Data | None = None
            with contextlib.closing(together([station.work(work) for station in self._stations])) as results:
                for result in results:
                    self.check_deadline()
                    if result is not None and total is not None:
                        total = np.add(total := on_host(total), on_host(result), out=total)
                    elif result is not None:
                        total = result
        total = np.zeros(size, dtype) if total is None else total
        return job.ranks.sum(on_host(total), only_on) if job.ranks.size > 1 else total

    def keep(self, filled: Filled) -> Chunk:
        """Take a chunk out of its slot for good if all of them fit in memory, so that later passes read nothing."""
        chunk = filled.chunk
        if self.resident and filled.slot is not None:
            chunk = self.chunks[filled.number] = Chunk(chunk.transactions, chunk.shift, *map(np.copy, chunk.parts))
        return chunk

    def worth_taking(self, device: Device, in_flight: int, remaining: int) -> bool:
        """Whether the faster devices would still be at work, or nearly, when this one had done one more chunk.

        Of the two measured rates, the one that shows this device as slower counts. The fastest never declines.
        """
        own = device.rates
        faster = [other.rates for other in self.job.devices if other.rates.words > own.words]
        leads = [max(other.words / own.words, other.touches / own.touches) for other in faster]
        return not faster or sum(int((in_flight + 1) * lead / LATENESS) for lead in leads) < remaining

    @property
    def table_bytes(self) -> int:
        """What the tables of its rows take of the budget."""
        return self._rows_lease.nbytes

    def _of_rows(self, per_item: CountArray, items: Items) -> CountArray:
        """The values of these items. Rows are often the store's first items in order, and then need no copy."""
        if len(items) and items[-1] == len(items) - 1 and (items[1:] > items[:-1]).all():
            return per_item[: len(items)]
        self._hold_rows(per_item.itemsize * len(items))
        return per_item[items]

    def _hold_rows(self, nbytes: int) -> None:
        self._rows_lease.add(nbytes, f"tables of {len(self):,} items", "raise the threshold")

    def _affordable_queues(self, name: str) -> int:
        """Each compute queue holds a chunk and its other forms. A store may have been built with more memory."""
        job = self.job
        entries = min(MAX_ENTRIES, 5 * int(self.own_entries.sum()) // max(1, 4 * len(self.store.chunks)))
        turn = VIEW_BYTES * entries + max((chunk.nbytes for chunk in self.chunks), default=0)
        for budget, copies in ((job.budget, len(job.devices)), (job.device_budget, 1)):
            if copies * turn > budget.pieces:
                remedy = "build the store again under this budget"
                raise budget.refusal(f"{name}: counting a chunk of this store", copies * turn, budget.pieces, remedy)
        return max(1, min(job.tuning.queues, job.work_share // (2 * turn + 1)))

    def _ring_slots(self) -> list[Slot]:
        on_disk = [chunk for chunk in self.chunks if isinstance(chunk, DiskChunk)]
        if not on_disk:
            self._slots = []
        elif not self._slots:
            job, size = self.job, max(chunk.nbytes for chunk in on_disk)
            in_use = len(job.devices) * self.queues + len({chunk.file.folder for chunk in on_disk})
            affordable = job.budget.spare // (size + 1)
            count = job.tuning.ring_size or max(1, min(in_use + 1, len(on_disk), affordable))
            self._ring_lease.try_hold((count - 1) * size)  # the first slot is a piece in flight
            queues = [station.copy_queue for station in self._stations]
            self._slots = [queues[slot % len(queues)].pinned(size) for slot in range(count)]
        return self._slots


def miscount(devices: Sequence[Device]) -> DeviceError:
    names = " or ".join(f"device {device.index} ({device.name})" for device in devices)
    return DeviceError(
        f"{names} got a count wrong whose answer is known, so its results cannot be trusted. "
        "Run `oclfim devices --check`, or choose another with --devices."
    )


def _paced(queue: Queue, launches: Iterable[float]) -> Iterator[None]:
    """Queue the launches, and yield each time that MOST_QUEUED seconds of them have run."""
    queued = 0.0
    for seconds in launches:
        if (queued := queued + seconds) > MOST_QUEUED:
            queue.finish()
            queued = 0.0
            yield None


@record
class _Pass:
    feed: Feed
    ring: Ring
    wanted: Wanted
    size: int
    dtype: np.dtype
    driver: Driver


class _Station:
    """One device's part in passes: a copy queue, and compute queues that take chunks in rotation."""

    def __init__(self, job: Job, device: Device, queues: int) -> None:
        self._job, self.device = job, device
        self._witness = device.kernel("stream/witness", "count_first_row")
        self._lease = job.device_budget.lease()
        self.copy_queue = job.queue(device)
        self._queues: Sequence[Queue] = [job.queue(device) for _ in range(queues)]
        self._kept: dict[int, tuple[Array, Array]] = {}

    def work(self, work: _Pass) -> Stream[Data | None]:
        """Yields None wherever it can be stopped, and at last this device's totals."""
        in_flight: collections.deque[tuple[Queue, Filled]] = collections.deque()
        idle = collections.deque(self._queues)
        totals = add = previous = None
        witnessed, known = self.copy_queue.zeros(1, np.uint64), 0  # see cl/stream/witness.cl
        try:
            while True:
                may_take = idle and work.feed.worth_taking(self.device, len(in_flight), work.ring.remaining)
                filled = work.ring.take(wait=not in_flight) if may_take else None
                if filled is not None:
                    queue = idle.popleft()
                    if totals is None or add is None:
                        totals, add = self.copy_queue.zeros(work.size, work.dtype), work.driver(self.copy_queue)
                    turn = self._turn(work, filled, queue, totals, previous)
                    yield from _paced(queue, add(turn) or ())
                    if len(turn.spans):
                        turn.totals(disjoint=True)  # a driver may move the whole buffer for each kernel
                        queue.run(self._witness, 1, *turn.arguments, witnessed)
                        known += int(turn.counts[0])
                    previous = queue.mark()
                    in_flight.append((queue, filled))
                elif in_flight:
                    queue, done = in_flight.popleft()
                    queue.finish()
                    self.copy_queue.finish()
                    work.ring.release(done)
                    idle.append(queue)
                    self._job.monitor.advance()
                    yield None
                else:
                    break
        except BaseException:
            work.ring.stop()  # another device may be waiting for a slot that this one holds
            raise
        finally:
            for queue in (self.copy_queue, *self._queues):
                queue.finish()
                queue.drop_scratch()
        result = None if totals is None else self.copy_queue.kept(totals)
        if self.copy_queue.get(witnessed)[0] != known:
            raise miscount([self.device])
        yield result

    def _turn(self, work: _Pass, filled: Filled, queue: Queue, totals: Array, previous: Any) -> Turn:
        chunk, feed, copy = work.feed.keep(filled), work.feed, self.copy_queue
        rows = self._kept.get(filled.number) or (copy.put(chunk.bitmaps), copy.put(chunk.tid_values))
        is_copy = not self.device.shares_memory and rows[0] is not chunk.bitmaps
        if feed.resident and (not is_copy or self._lease.try_hold(feed.nbytes)):
            self._kept[filled.number] = rows
        spans = chunk.spans(work.wanted)
        arguments = *rows, copy.put(spans), chunk.width
        queue.wait_for(copy.mark())
        shape = chunk.transactions, chunk.shift, chunk.width
        return Turn(queue, filled.number, *shape, spans, arguments, totals, previous)
