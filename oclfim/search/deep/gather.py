"""Gather a batch of projections in one pass. See cl/deep/layout.h and cl/deep/gather.cl."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions, ranges, round_up
from oclfim.device import Array, Data, Queue
from oclfim.search import views
from oclfim.search.deep.layout import PROJECTION, SQUEEZED, records
from oclfim.stream import Feed, Turn

TOUCHES_PER_SQUEEZED_LANE = 1.5


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For some prefixes, the rows of their projections: the guards, the prefix itself, and the members."""

    offsets: Vector
    guards: Vector  # how many, per prefix
    rows: Vector  # uint32
    counts: Vector  # of each row together with its prefix

    def __len__(self) -> int:
        return len(self.guards)

    @property
    def sizes(self) -> Vector:
        return np.diff(self.offsets)

    @property
    def prefixes(self) -> Vector:
        return self.rows[self.offsets[:-1] + self.guards]

    def between(self, first: int, end: int) -> "Neighbours":
        part = slice(self.offsets[first], self.offsets[end])
        return Neighbours(
            self.offsets[first : end + 1] - part.start, self.guards[first:end], self.rows[part], self.counts[part]
        )


@dataclass(frozen=True, eq=False)
class Projections:
    neighbours: Neighbours
    headers: Vector  # of PROJECTION
    lanes: Data  # uint64: every row's bitmap
    shifts: Vector  # uint64: each lane's weight, as a shift; empty unless the feed is wide

    @property
    def widths(self) -> Vector:
        return self.headers["width"].astype(np.int64)


def widths(feed: Feed, prefixes: Vector) -> Vector:
    """The lanes in each row of these prefixes' projections."""
    return round_up(_columns(feed, feed.entries[prefixes], feed.chunk_count) // 64 + 1, feed.lanes)


def _columns(feed: Feed, entries: Vector, chunks: int) -> Vector:
    """The most that so many transactions take. A lane has one weight, so in a wide feed each chunk starts a new one."""
    return (entries + 63 * np.minimum(entries, chunks)) // 64 * 64 if feed.wide else entries


def gather(feed: Feed, neighbours: Neighbours, kernel: str, only_on: int | None = None) -> Projections:
    """`kernel` is "squeeze" or "walk". With `only_on`, the other ranks' results lack all but their own transactions."""
    own_widths, sizes = widths(feed, neighbours.prefixes), neighbours.sizes
    lanes_at, shifts_at = offsets_of(own_widths * sizes), offsets_of(own_widths)
    places = {"rows_at": lanes_at[:-1], "items_at": neighbours.offsets[:-1], "shifts_at": shifts_at[:-1]}
    headers = records(PROJECTION, width=own_widths, size=sizes, guards=neighbours.guards, **places)
    shifts = np.zeros(shifts_at[-1] if feed.wide else 0, np.uint64)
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
            shifts[ranges(shifts_at[:-1] + columns // 64, bits // 64)] = turn.shift
        return turn.queue.write(turn.queue.empty(len(columns), np.uint32), columns)  # a GPU moves them on

    def driver(constants: Queue) -> Callable[[Turn], None]:
        layout = constants.put(headers), constants.put(table)
        squeezing = _squeezing_lanes if constants.device.shape.has_teams else _squeezing_rows
        add = (squeezing if kernel == "squeeze" else _walking)(feed, constants, neighbours, *layout)
        return lambda turn: add(turn, claim_columns(turn))

    lanes = feed.total("gathering", rows, lanes_at[-1], np.uint64, driver, only_on)
    return Projections(neighbours, headers, lanes, feed.job.ranks.sum(shifts, only_on))


def _squeezing_lanes(
    feed: Feed, constants: Queue, neighbours: Neighbours, headers: Array, rows: Array
) -> Callable[[Turn, Array], None]:
    device = constants.device
    kernel = device.kernel("deep/gather", "gather_by_squeezing")

    def add(turn: Turn, columns: Array) -> None:
        source, lanes = (*views.as_bitmaps(turn, 0, turn.width), turn.width, headers, rows), turn.totals()
        at_once = int(views.LAUNCH_SECONDS * device.rates.touches / (turn.width * TOUCHES_PER_SQUEEZED_LANE))
        for first, end in portions(neighbours.offsets, at_once):
            turn.queue.run_each(kernel, (end - first) * turn.width, first, *source, columns, lanes)

    return add


def _squeezing_rows(
    feed: Feed, constants: Queue, neighbours: Neighbours, headers: Array, rows: Array
) -> Callable[[Turn, Array], None]:
    device, groups = constants.device, ceil_div(neighbours.sizes, SQUEEZED)
    pairs = np.column_stack((np.repeat(np.arange(len(groups)), groups), ranges(0, groups) * SQUEEZED))
    kernel, tasks = device.kernel("deep/gather", "gather_by_squeezing"), constants.put(pairs, np.uint32)

    def add(turn: Turn, columns: Array) -> None:
        view, lanes = views.as_bitmaps(turn, 0, turn.width), turn.totals()
        work = SQUEEZED * turn.width * TOUCHES_PER_SQUEEZED_LANE
        at_once = max(device.workers, int(views.LAUNCH_SECONDS * device.rates.touches / work))
        for first in range(0, len(pairs), at_once):
            some = min(at_once, len(pairs) - first)
            turn.queue.run_each(kernel, some, tasks, first, *view, turn.width, headers, rows, columns, lanes)

    return add


def _walking(
    feed: Feed, constants: Queue, neighbours: Neighbours, headers: Array, rows: Array
) -> Callable[[Turn, Array], None]:
    device, row_count = constants.device, int(neighbours.rows.max()) + 1
    kernel = device.kernel("deep/gather", "gather_by_walking")
    teams = views.teams_with_tables(device, 4 * row_count, feed.job.work_bytes // 4)
    tables = constants.zeros(teams * row_count, np.int32)
    mean_size = 8 + int(feed.entries[:row_count].sum()) // feed.columns
    work = offsets_of(feed.entries[neighbours.prefixes] * mean_size // feed.chunk_count + neighbours.sizes)
    launches = list(portions(work, int(views.LAUNCH_SECONDS * device.rates.touches)))

    def add(turn: Turn, columns: Array) -> None:
        queue, lists = turn.queue, views.as_lists(turn)
        entries = queue.scratch("entries", int(turn.counts.sum()), np.uint32)
        bounds = views.as_transactions(turn, lists, range(len(turn.spans)), entries)
        source, lanes = (lists.values, lists.spans, bounds, entries, row_count, headers), turn.totals()
        for first, end in launches:
            queue.run(kernel, teams, *source, first, end, rows, columns, tables, lanes)

    return add
