"""Merge the identical transactions of a batch's projections, where that pays. See cl/deep/merge.cl.

How long a search will take cannot be known beforehand, so the search itself earns the time for merging: a projection
is tried only once the batch has been searched for long enough. No task depends on the form of the rows, so they can
change between any two launches.
"""

import math

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, offsets_of, portions
from oclfim.runtime.job import Job
from oclfim.search.deep.gather import Projections
from oclfim.search.views import LAUNCH_SECONDS

LEAST_WIDTH = 128  # lanes. Shorter rows gain little, as each bit of the weights needs a lane of its own
WORTH_KEEPING = 2 / 3  # of its width, that a merged projection may have
TOUCHES_PER_TRANSACTION, TOUCHES_PER_PART = 4, 3  # of a signature
PRICE_OF_SUCCESS = 1 / 8  # of its time. A failure is charged the whole time, of which its sample took a thirty-second
LANES_PER_ENTRY = 5  # of the kernel's table, besides the signature


class Merger:
    """Merges one batch in place, a few projections at a time, the largest first."""

    def __init__(self, job: Job, batch: Projections) -> None:
        self._job, self._batch, self._eager = job, batch, job.tuning.merge == "always"
        self._device = job.devices[0]
        allowed = job.tuning.merge != "never" and not any(device.shape.has_teams for device in job.devices)
        self._untried = (batch.widths >= (0 if self._eager else LEAST_WIDTH)) & allowed
        self._parts = ceil_div(batch.neighbours.sizes, 64)
        touches = 64 * batch.widths * (TOUCHES_PER_TRANSACTION + TOUCHES_PER_PART * self._parts)
        self._seconds = touches / self._device.rates.touches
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
        waiting = np.flatnonzero(self._untried)
        waiting = waiting[np.argsort(-self._batch.search_sizes[waiting], kind="stable")]
        microseconds = offsets_of(np.ceil(self._seconds[waiting] * 1e6).astype(np.int64))
        for first, end in portions(microseconds, int(LAUNCH_SECONDS * 1e6)):
            if self._charged >= self._searched:
                break
            some = waiting[first:end]
            with self._job.monitor.phase("merge"):
                merged = self._merge(some)
            self._charged += self._seconds[some] @ np.where(merged, PRICE_OF_SUCCESS, 1)
            self._untried[some] = False

    def _merge(self, some: Vector) -> Vector:
        """Try these projections, and return whether each was merged."""
        job, batch, device = self._job, self._batch, self._device
        queue, kernel = job.queue(device), device.kernel("deep/merge", "merge_projections")
        sizes, parts, spare_lanes = batch.neighbours.sizes[some], self._parts[some], job.work_bytes // 4 // 8
        most_widths = (batch.widths[some] * (1 if self._eager else WORTH_KEEPING)).astype(np.int64)
        wanted = (sizes + 1) * most_widths
        places = offsets_of((wanted * min(1.0, spare_lanes / wanted.sum())).astype(np.int64))
        teams = min(device.units, len(some))
        needed = int((512 * parts + (64 * most_widths + 512) * (parts + LANES_PER_ENTRY)).max())
        room = min(needed, spare_lanes // teams, 1 << 31)

        merged, widths = queue.empty(places[-1], np.uint64), queue.zeros(len(some), np.uint32)
        source = len(some), *map(queue.put, (batch.headers[some], batch.lanes, batch.shifts)), int(self._eager)
        rooms = queue.zeros(1, np.uint32), room, queue.empty(teams * room, np.uint64)
        queue.run(kernel, teams, *source, *rooms, queue.put(places, np.uint64), merged, widths)
        new_widths = queue.get(widths).astype(np.int64)
        for place in np.flatnonzero(new_widths).tolist():
            rows = queue.get(merged, (sizes[place] + 1) * new_widths[place], places[place]).reshape(
                sizes[place] + 1, -1
            )
            batch.replace(int(some[place]), rows[:-1], rows[-1])
        return new_widths > 0
