"""Other forms of a chunk, made on the device for one turn. See cl/search/views.cl."""

import numpy as np

from oclfim.core.arrays import Rows, RowTable, ceil_div
from oclfim.core.records import record
from oclfim.device import Array, Data, Device, Queue
from oclfim.store.chunk import is_bitmap
from oclfim.stream import Feed, Turn

ROW_PADDING = 8  # lanes between bitmap rows; without them, all rows would compete for the same cache sets
LAUNCH_SECONDS = 0.03  # a GPU that drives a display kills long kernels, and Ctrl-C waits for one


@record
class Lists:
    """Every row as a TID list."""

    values: Array
    spans: Array


def queue_beside(feed: Feed, totals: Data) -> Queue:
    """A queue for more work on the result of a pass, on a device that has it."""
    return feed.job.queue(totals.device if isinstance(totals, Array) else feed.job.host_device)


def used_rows(table: RowTable, among: int) -> tuple[Rows, RowTable]:
    """The distinct rows, which are all that a pass need read, and the same table in the pass's numbering."""
    places, is_used = table.astype(np.intp, copy=False), np.zeros(among, bool)
    is_used[places] = True
    rows, numbers = np.flatnonzero(is_used), np.empty(among, np.uint32)
    numbers[rows] = np.arange(len(rows), dtype=np.uint32)
    return rows, numbers.take(places)


def as_bitmaps(turn: Turn, first_lane: int, lanes: int) -> tuple[Array, int]:
    """These lanes of every row, and the distance from one row to the next."""
    queue, rows, stride = turn.queue, len(turn.spans), lanes + ROW_PADDING
    view = queue.scratch("bitmaps", rows * stride, np.uint64)
    kernel = queue.device.kernel("search/views", "as_bitmaps")
    queue.run(kernel, min(rows, 4 * queue.device.teams), *turn.arguments, rows, first_lane, lanes, stride, view)
    return view, stride


def as_lists(turn: Turn) -> Lists:
    queue, counts = turn.queue, turn.counts
    if not is_bitmap(counts, turn.width).any():
        return Lists(*turn.arguments[1:3])
    own_spans = turn.spans.copy()
    own_spans[:, 0] = np.cumsum(counts, dtype=np.uint32) - counts
    spans, values = queue.put(own_spans), queue.scratch("lists", int(counts.sum()), np.uint16)
    teams = len(counts) if queue.device.shape.has_teams else queue.device.teams
    queue.run(queue.device.kernel("search/views", "as_lists"), teams, *turn.arguments, len(counts), spans, values)
    return Lists(values, spans)


def as_transactions(turn: Turn, lists: Lists, rows: range, entries: Array, first_entry: int = 0) -> Array:
    """Write these rows of each transaction to `entries`, and return where each transaction starts and ends."""
    queue = turn.queue
    bounds = queue.scratch("bounds", 2 * turn.transactions, np.uint32)
    device, source = queue.device, (lists.values, lists.spans, rows.start)
    if device.shape.has_teams:
        spread, place = (device.kernel("search/views", name) for name in ("spread_entries", "place_transactions"))
        sharers = teams_per_list(turn, rows)
        queue.run(spread, len(rows) * sharers, *source, sharers, 0, queue.clear(bounds), entries)
        queue.run_each(place, turn.transactions, first_entry, queue.zeros(1, np.uint32), bounds)
        queue.run(spread, len(rows) * sharers, *source, sharers, 1, bounds, entries)
        return bounds
    # Every team searches every list for its own range of transactions, so short lists call for few teams.
    mean_length = int(turn.counts[rows.start : rows.stop].sum()) // max(1, len(rows))
    teams = min(4 * device.teams, 1 + mean_length // 64, turn.transactions)
    target = first_entry, bounds, entries
    queue.run(device.kernel("search/views", "as_transactions"), teams, *source, rows.stop, turn.transactions, *target)
    return bounds


def teams_per_list(turn: Turn, rows: range) -> int:
    """How many of a GPU's teams go through each of these rows' lists: enough to fill it, if the lists are long."""
    device, longest = turn.queue.device, int(turn.counts[rows.start : rows.stop].max(initial=0))
    return max(1, min(ceil_div(device.teams, max(1, len(rows))), longest // device.shape.group))


def teams_with_tables(device: Device, table_bytes: int, room: int) -> int:
    """As many teams as keep the device busy, and have room for a table each."""
    return max(1, min(device.teams, room // max(1, table_bytes)))
