"""Merge the identical transactions of a batch's projections, where that pays. See cl/deep/merge.cl.

How long a search will take cannot be known beforehand, so the search itself earns the time for merging: a projection
is tried only once the batch has been searched for long enough. No task depends on the form of the rows, so they can
change between any two launches.
"""

import math
import time
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions
from oclfim.device import Data
from oclfim.runtime.job import Job
from oclfim.search.deep.gather import Projections
from oclfim.search.views import LAUNCH_SECONDS
from oclfim.store.chunk import WORD_BITS

LEAST_WIDTH = 128  # lanes. Shorter rows gain little, as each bit of the weights needs a lane of its own
WORTH_KEEPING = 2 / 3  # of its width, that a merged projection may have
TOUCHES_PER_TRANSACTION, TOUCHES_PER_PART = 4, 3  # of a signature
PRICE, FAILURES_PRICE = 2, 12  # seconds of search, that earn a second of merging
LANES_PER_ENTRY = 5  # of the kernel's table, besides the signature


class Merger:
    """Merges one batch in place, a few projections at a time, the largest first."""

    def __init__(self, job: Job, batch: Projections, target: str) -> None:
        self._job, self._batch, self._eager = job, batch, job.tuning.merge == "always"
        self._compares_guards = target != "closed"
        may_merge = is_allowed(job) and not batch.is_late
        self._untried = (batch.widths >= (0 if self._eager else LEAST_WIDTH)) & may_merge
        self._seconds = touches(64 * batch.widths, batch.sizes) / job.devices[0].rates.touches
        self._searched, self._charged = 0.0, -math.inf if self._eager else 0.0  # seconds

    @property
    def patience(self) -> float:
        """The seconds of search after which there may be something to merge."""
        return max(0.0, self._charged - self._searched) if self._untried.any() else math.inf

    def is_due(self, searched_seconds: float, unfinished: Vector) -> bool:
        """Whether so much search of the batch has earned a try at some of the `unfinished` projections."""
        self._searched = searched_seconds
        if self._untried.any():
            self._untried &= np.bincount(unfinished, minlength=len(self._untried)) > 0
        return bool(self._untried.any()) and self._charged < self._searched

    def merge(self) -> None:
        """Spend what has been earned."""
        batch, waiting, keeps = self._batch, np.flatnonzero(self._untried), 1 if self._eager else WORTH_KEEPING
        waiting = waiting[np.argsort(-batch.search_sizes[waiting], kind="stable")]
        microseconds = offsets_of(np.ceil(self._seconds[waiting] * 1e6).astype(np.int64))
        for first, end in portions(microseconds, int(LAUNCH_SECONDS * 1e6 / 8)):
            if self._charged >= self._searched:
                break
            some = waiting[first:end]
            self._untried[some], prices, start = False, np.full(len(some), FAILURES_PRICE), time.perf_counter()
            with self._job.monitor.phase("merge"):
                source = batch.headers[some], batch.lanes, batch.shifts
                for place, rows, shifts in merged_rows(
                    self._job, *source, keeps, not self._eager, self._compares_guards
                ):
                    prices[place] = PRICE
                    batch.replace(int(some[place]), rows, shifts)
            self._charged += (time.perf_counter() - start) * float(prices.mean())


def touches(transactions: Any, rows: Any) -> Any:
    """The work of merging so many transactions. These are numbers, or arrays of them."""
    return transactions * (TOUCHES_PER_TRANSACTION + TOUCHES_PER_PART * ceil_div(rows, 64))


def is_allowed(job: Job) -> bool:
    """Only CPUs merge."""
    return job.tuning.merge != "never" and not any(device.shape.has_teams for device in job.devices)


def merged_rows(
    job: Job, headers: Vector, lanes: Data, shifts: Vector, keeps: float, sampled: bool, compares_guards: bool
) -> list[tuple[int, Vector, Vector]]:
    """The place, new rows and new shifts of each projection that merges to at most `keeps` of its width.

    If they are `sampled`, a projection whose first transactions do not repeat is given up there. This takes up to a
    quarter of the job's `work_bytes` for the tables, and as much for the rows.
    """
    device, spare_lanes = job.devices[0], job.work_bytes // 4 // 8
    queue, kernel = job.queue(device), device.kernel("deep/merge", "merge_projections")
    sizes, most_widths = headers["size"].astype(np.int64), (headers["width"] * keeps).astype(np.int64)
    wanted, parts = (sizes + 1) * most_widths, ceil_div(sizes, 64)
    places = offsets_of((wanted * min(1.0, spare_lanes / max(1, wanted.sum()))).astype(np.int64))
    teams = min(device.units, len(headers))
    needed = int((WORD_BITS * parts + (64 * most_widths + WORD_BITS) * (parts + LANES_PER_ENTRY)).max())
    room = min(needed, spare_lanes // teams, 1 << 31)

    source = len(headers), queue.put(headers), queue.put(lanes), queue.put(shifts), int(sampled), int(compares_guards)
    rooms = queue.zeros(1, np.uint32), room, queue.empty(teams * room, np.uint64)
    merged, widths = queue.empty(places[-1], np.uint64), queue.zeros(len(headers), np.uint32)
    queue.run(kernel, teams, *source, *rooms, queue.put(places, np.uint64), merged, widths)
    found = []
    for place, width in enumerate(queue.get(widths).tolist()):
        if width:
            rows = queue.get(merged, (sizes[place] + 1) * width, places[place]).reshape(-1, width)
            found.append((place, rows[:-1], rows[-1]))
    return found
