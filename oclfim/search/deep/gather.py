"""Gather a batch of projections in one pass. See cl/deep/layout.h and cl/deep/gather.cl."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, page_aligned, portions, ranges, round_up
from oclfim.core.records import record
from oclfim.device import Array, Data, Queue, on_host
from oclfim.search import views
from oclfim.search.deep.layout import PROJECTION, SQUEEZED, records
from oclfim.store.chunk import WORD_BITS, row_width
from oclfim.stream import Adder, Feed, Turn

TOUCHES_PER_SQUEEZED_LANE = 1.5
WORD_LANES = WORD_BITS // 64
SHIFTS = 64  # that a weight can have

# Queues the kernels that add a chunk from these columns on, and yields the seconds that each launch may take.
Gatherer = Callable[[Turn, Array], Iterator[float]]


@record
class Neighbours:
    """For some prefixes, the rows of their projections: the guards, the prefix itself, and the members."""

    offsets: Vector
    guards: Vector  # how many, per prefix
    rows: Vector  # uint32
    counts: Vector  # of each row together with its prefix
    min_counts: Vector  # per prefix

    def __len__(self) -> int:
        return len(self.guards)

    @property
    def sizes(self) -> Vector:
        return np.diff(self.offsets)

    @property
    def prefixes(self) -> Vector:
        return self.rows[self.offsets[:-1] + self.guards]


@dataclass(eq=False)
class Projections:
    """A batch. Its rows may be replaced by any others that give the same counts."""

    headers: Vector  # of PROJECTION
    rows: Vector  # of the feed, for each row of each projection
    counts: Vector  # of each one together with its prefix
    lanes: Data  # uint64: every row's bitmap
    shifts: Vector  # uint64: each lane's weight, as a shift; see cl/deep/count.h
    shift_count: int = 1  # every shift is below this
    whole: Data | None = None  # for generators: see `whole_rows`

    def __post_init__(self) -> None:
        # A guess at how the projections' searches compare. Ranks deal tasks out in its order, so it must not follow
        # the rows, which each rank may replace at its own time.
        self.search_sizes: Vector = self.sizes**2 * self.widths

    def __len__(self) -> int:
        return len(self.headers)

    @property
    def is_late(self) -> bool:
        """Whether the search gathers each projection itself; see `late`."""
        return bool(self.headers["transactions"][0])

    @property
    def sizes(self) -> Vector:
        return self.headers["size"].astype(np.int64)

    @property
    def widths(self) -> Vector:
        return self.headers["width"].astype(np.int64)

    def rows_of(self, projection: int) -> tuple[Vector, Vector]:
        """A projection's rows and their shifts, as views that may be written to. The batch moves to the host."""
        rows_at, shifts_at, size, width = self.headers[["rows_at", "shifts_at", "size", "width"]][projection].tolist()
        self.lanes = on_host(self.lanes)
        rows = self.lanes[rows_at : rows_at + size * width].reshape(size, width)
        return rows, self.shifts[shifts_at : shifts_at + width]

    def replace(self, projection: int, rows: Vector, shifts: Vector) -> None:
        """Give a projection rows that are no wider than its own."""
        self.headers["width"][projection] = len(shifts)
        self.headers["plain_lanes"][projection] = np.count_nonzero(shifts == 0)
        own_rows, own_shifts = self.rows_of(projection)
        own_rows[:], own_shifts[:] = rows, shifts
        self.shift_count = max(self.shift_count, int(shifts[-1]) + 1)


def widths(feed: Feed, prefixes: Vector, runs: int = 0) -> Vector:
    """The lanes in each row of these prefixes' projections, if they are gathered in so many runs, or chunk by chunk."""
    return round_up(_columns(feed, feed.entries[prefixes], runs or feed.chunk_count) // 64 + 1, feed.lanes)


def _columns(feed: Feed, entries: Vector, runs: int) -> Vector:
    """The most that so many transactions take. A lane has one weight, so in a wide feed each run starts a new one."""
    return (entries + 63 * np.minimum(entries, runs)) // 64 * 64 if feed.wide else entries


def gather(feed: Feed, neighbours: Neighbours, kernel: str, only_on: int | None = None) -> Projections:
    """`kernel` is "squeeze" or "walk". With `only_on`, the other ranks' results lack all but their own transactions."""
    own_widths, sizes = widths(feed, neighbours.prefixes), neighbours.sizes
    lanes_at, shifts_at = offsets_of(own_widths * sizes), offsets_of(own_widths)
    places = {"rows_at": lanes_at[:-1], "items_at": neighbours.offsets[:-1], "shifts_at": shifts_at[:-1]}
    shapes = {"width": own_widths, "plain_lanes": own_widths, "size": sizes, "guards": neighbours.guards}
    headers = records(PROJECTION, min_count=neighbours.min_counts, prefix=0, transactions=0, **shapes, **places)
    marks = np.zeros(shifts_at[-1] if feed.wide else 0, np.uint64)  # each lane's shift plus one, or 0 if it is unused
    rows, table = views.used_rows(neighbours.rows, len(feed))
    own_rows = table[neighbours.offsets[:-1] + neighbours.guards]
    own_columns = _columns(feed, feed.own_entries[neighbours.prefixes], len(feed.chunks))
    next_columns, lock = feed.job.ranks.sum_before(own_columns).astype(np.uint32), threading.Lock()

    def claim_columns(turn: Turn) -> Array:
        nonlocal next_columns
        bits = round_up(turn.counts[own_rows], 64) if feed.wide else turn.counts[own_rows]
        with lock:
            columns, next_columns = next_columns, next_columns + bits
        if feed.wide:
            marks[ranges(shifts_at[:-1] + columns // 64, bits // 64)] = turn.shift + 1
        return turn.queue.write(turn.queue.empty(len(columns), np.uint32), columns)  # a GPU moves them on

    def driver(constants: Queue) -> Adder:
        layout = constants.put(headers), constants.put(table)
        squeezing = _squeezing_lanes if constants.device.shape.has_teams else _squeezing_rows
        add = (squeezing if kernel == "squeeze" else _walking)(feed, constants, neighbours, *layout)
        return lambda turn: add(turn, claim_columns(turn))

    lanes = feed.total("gathering", rows, lanes_at[-1], np.uint64, driver, only_on)
    shifts = page_aligned(shifts_at[-1], np.uint64, zeroed=True)
    batch = Projections(headers.copy(), neighbours.rows, neighbours.counts, lanes, shifts)
    if feed.wide:
        _order_by_shift(batch, feed.job.ranks.sum(marks, only_on).astype(np.int64))
    return batch


def late(feed: Feed, table: Data, prefixes: Vector, sizes: Vector, guards: Vector, min_counts: Vector) -> Projections:
    """A batch that a CPU gathers as it searches, from the occurrences of all the rows. See cl/deep/project.h."""
    shifts, entries = {chunk.shift for chunk in feed.chunks}, feed.entries
    own_widths = widths(feed, prefixes, len(shifts))
    shapes = {"width": own_widths, "plain_lanes": own_widths, "size": sizes, "guards": guards}
    places = {"rows_at": offsets_of(entries)[prefixes], "items_at": 0, "shifts_at": 0, "prefix": prefixes}
    headers = records(PROJECTION, min_count=min_counts, transactions=entries[prefixes], **shapes, **places)
    rows = np.arange(len(feed), dtype=np.uint32)
    return Projections(headers, rows, entries[:0], table, np.empty(0, np.uint64), max(shifts) + 1)


def _order_by_shift(batch: Projections, marks: Vector) -> None:
    """Set the batch's shifts, so that they never fall along a row. Chunks mostly come in that order anyway."""
    owners, shifts = np.repeat(np.arange(len(batch.headers)), batch.widths), np.maximum(marks - 1, 0)
    highest_so_far = np.maximum.accumulate(owners * SHIFTS + shifts) % SHIFTS
    batch.shifts[:] = np.where(marks > 0, shifts, highest_so_far)
    batch.headers["plain_lanes"] = np.bincount(owners[batch.shifts == 0], minlength=len(batch.headers))
    batch.shift_count = int(shifts.max()) + 1
    for projection in np.unique(owners[batch.shifts < highest_so_far]).tolist():
        rows, own_shifts = batch.rows_of(projection)
        order = np.argsort(own_shifts, kind="stable")
        batch.replace(projection, rows[:, order], own_shifts[order])


def whole_width(feed: Feed) -> int:
    """The lanes in a row of all the transactions. Each chunk's rows are whole words."""
    return round_up(feed.columns // 64, WORD_LANES) + WORD_LANES * feed.chunk_count


def whole_rows(feed: Feed, items: Vector, shifts: Vector | None = None) -> Data:
    """Every row of the feed as one bitmap of all the transactions, in no order. Row r is at the place `items[r]`.

    `shifts`, if it is given, gets the shift of each lane that this rank fills.
    """
    width, lock = whole_width(feed), threading.Lock()
    next_lane = int(feed.job.ranks.sum_before(np.array([sum(row_width(c.transactions) for c in feed.chunks)]))[0])
    at_once = round_up(1 + feed.job.block_bytes // (8 * len(feed)), WORD_LANES)

    def driver(constants: Queue) -> Adder:
        device, places = constants.device, constants.put(items, np.uint32)
        kernel = device.kernel("deep/gather", "gather_whole_rows")

        def add(turn: Turn) -> Iterator[float]:
            nonlocal next_lane
            with lock:
                start, next_lane = next_lane, next_lane + turn.width
            if shifts is not None:
                shifts[start : start + turn.width] = turn.shift
            for first in range(0, turn.width, at_once):
                lanes = min(at_once, turn.width - first)
                source = len(feed), *views.as_bitmaps(turn, first, lanes), lanes, places
                turn.queue.run(kernel, device.teams, *source, width, start + first, turn.totals(disjoint=True))
                yield len(feed) * lanes / device.rates.touches

        return add

    return feed.total("gathering", np.arange(len(feed)), (int(items.max()) + 1) * width, np.uint64, driver)


def _squeezing_lanes(feed: Feed, constants: Queue, neighbours: Neighbours, headers: Array, rows: Array) -> Gatherer:
    device = constants.device
    kernel = device.kernel("deep/gather", "gather_by_squeezing")

    def add(turn: Turn, columns: Array) -> Iterator[float]:
        source, lanes = (*views.as_bitmaps(turn, 0, turn.width), turn.width, headers, rows), turn.totals()
        at_once = int(views.LAUNCH_SECONDS * device.rates.touches / (turn.width * TOUCHES_PER_SQUEEZED_LANE))
        for first, end in portions(neighbours.offsets, at_once):
            turn.queue.run_each(kernel, (end - first) * turn.width, first, *source, columns, lanes)
            yield views.LAUNCH_SECONDS * (neighbours.offsets[end] - neighbours.offsets[first]) / max(1, at_once)

    return add


def _squeezing_rows(feed: Feed, constants: Queue, neighbours: Neighbours, headers: Array, rows: Array) -> Gatherer:
    device, groups = constants.device, ceil_div(neighbours.sizes, SQUEEZED)
    pairs = np.column_stack((np.repeat(np.arange(len(groups)), groups), ranges(0, groups) * SQUEEZED))
    kernel, tasks = device.kernel("deep/gather", "gather_by_squeezing"), constants.put(pairs, np.uint32)

    def add(turn: Turn, columns: Array) -> Iterator[float]:
        view, lanes = views.as_bitmaps(turn, 0, turn.width), turn.totals()
        work = SQUEEZED * turn.width * TOUCHES_PER_SQUEEZED_LANE
        at_once = max(device.workers, int(views.LAUNCH_SECONDS * device.rates.touches / work))
        for first in range(0, len(pairs), at_once):
            some = min(at_once, len(pairs) - first)
            turn.queue.run_each(kernel, some, tasks, first, *view, turn.width, headers, rows, columns, lanes)
            yield some * work / device.rates.touches

    return add


def _walking(feed: Feed, constants: Queue, neighbours: Neighbours, headers: Array, rows: Array) -> Gatherer:
    device, row_count = constants.device, int(neighbours.rows.max()) + 1
    kernel = device.kernel("deep/gather", "gather_by_walking")
    cell = np.dtype(np.int32 if device.shape.has_teams else np.uint64)
    teams = views.teams_with_tables(device, cell.itemsize * row_count, feed.job.work_bytes // 4)
    tables = constants.zeros(teams * row_count, cell)
    mean_size = 8 + int(feed.entries[:row_count].sum()) // feed.columns
    work = offsets_of(feed.entries[neighbours.prefixes] * mean_size // feed.chunk_count + neighbours.sizes)
    launches = list(portions(work, int(views.LAUNCH_SECONDS * device.rates.touches)))

    def add(turn: Turn, columns: Array) -> Iterator[float]:
        queue, lists = turn.queue, views.as_lists(turn)
        entries = queue.scratch("entries", int(turn.counts.sum()), np.uint32)
        bounds = views.as_transactions(turn, lists, range(len(turn.spans)), entries)
        source, lanes = (lists.values, lists.spans, bounds, entries, row_count, headers), turn.totals()
        for first, end in launches:
            queue.run(kernel, teams, *source, first, end, rows, columns, tables, lanes)
            yield (work[end] - work[first]) / device.rates.touches

    return add
