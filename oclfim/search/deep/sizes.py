"""What level 2 says of the projections: which are needed, how large they are, and which fit."""

import functools

import numpy as np

from oclfim.core.arrays import CountArray, Marks, Vector
from oclfim.device import Data, on_host
from oclfim.search.deep import gather
from oclfim.search.goal import Goal
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise.join import Joins
from oclfim.search.spooled import SpooledLevel
from oclfim.search.tid import driver as tid
from oclfim.stream import Feed

ROW_OVERHEAD = 64  # bytes of tables for each row of a projection
SHIFT_ROWS = 6  # the room, in rows, of a weighted projection's shifts while they are put in order
PLAN_BYTES = 10  # for each row of the feed
REMEDY = "raise the threshold"
WITNESS_LANES = 2048  # the most that a GPU's leader may go through alone, for one witness
CHAIN = 12  # the commonest rows, whose guards are thinned out


class ProjectionSizes:
    """The size of each row's projection, from level 2."""

    def __init__(self, feed: Feed, pairs: SpooledLevel, goal: Goal) -> None:
        self.goal, self._feed = goal, feed
        self.guarded = goal.target in ("closed", "maximal")
        self._lease = feed.job.budget.lease().hold(PLAN_BYTES * len(feed), "the sizes of the projections", REMEDY)
        self.members, self.guards = np.zeros((2, len(feed)), np.int32)
        self._least_for_guards = np.zeros(CHAIN + 1, np.int64)
        self._count_neighbours(pairs)
        if self.guarded and self.nbytes(np.arange(min(CHAIN, len(feed)))).sum() > feed.job.block_bytes:
            self._least_for_guards = _least_for_guards(feed, goal)
            self._count_neighbours(pairs)
        # Level 2 already holds all that a row without neighbours, or with one member, can give.
        self.needed = (self.members > 0) | (self.guards > 0) if self.guarded else self.members > 1
        self.needed &= self.members >= min(goal.shortest - 1, len(feed))
        self.work_bytes = self._room_for_batches()
        prefixes, self.too_large = np.flatnonzero(self.needed), np.zeros(len(feed), bool)
        self.too_large[prefixes] = (self.nbytes(prefixes) > self.work_bytes) | (feed.entries[prefixes] >= 1 << 31)

    def are_guards(self, pairs: Level) -> Marks:
        """Whether the rarer row of each pair is a guard of the other."""
        return pairs.counts >= self._least_for_guards.take(pairs.rows[:, 1], mode="clip")

    def has_every_guard(self, prefixes: Vector) -> Marks:
        return self._least_for_guards.take(prefixes, mode="clip") == 0

    def _count_neighbours(self, pairs: SpooledLevel) -> None:
        self.members[:] = self.guards[:] = 0
        for part in pairs:
            np.add.at(self.members, part.rows[:, 0], np.int32(1))
            if self.guarded:
                np.add.at(self.guards, part.rows[:, 1], self.are_guards(part).astype(np.int32))

    def sizes(self, prefixes: Vector) -> Vector:
        """The rows of these prefixes' projections."""
        return self.guards[prefixes].astype(np.int64) + 1 + self.members[prefixes]

    def nbytes(self, prefixes: Vector, source: Feed | None = None) -> Vector:
        """Of these prefixes' projections, if they are gathered from the feed or from a merged `source`."""
        source = source or self._feed
        rows = self.sizes(prefixes) + SHIFT_ROWS * source.wide
        return rows * (8 * gather.widths(source, prefixes) + ROW_OVERHEAD)

    def _room_for_batches(self) -> int:
        """Generators also need rows of all the transactions, as a prefix's witnesses lie outside its projection."""
        job, width = self._feed.job, gather.whole_width(self._feed)
        if self.goal.target != "generators":
            return job.work_bytes
        room = job.work_bytes - 8 * width * (int(self._items.max()) + 1)
        too_slow = width > WITNESS_LANES and any(job.ranks.all(any(device.shape.has_teams for device in job.devices)))
        return 0 if too_slow or room < job.work_bytes // 4 else room

    @property
    def _items(self) -> Vector:
        return np.arange(len(self._feed)) if self.goal.numbers is None else self.goal.numbers[: len(self._feed)]

    @functools.cached_property
    def whole_rows(self) -> Data | None:
        return gather.whole_rows(self._feed, self._items) if self.goal.target == "generators" else None


def _least_for_guards(feed: Feed, goal: Goal) -> CountArray:
    """For the first CHAIN rows, and then a 0 for the rest: the count with it below which a guard can be left out.

    In sparse data those rows have the longest projections, and nearly every other row as a guard. But no itemset of
    prefix p is rarer than rows 0 to p together, so a rarer guard cannot keep it from being closed. And if those
    are frequent with row p + 1, that one guard shows that none is maximal.
    """
    chains = np.minimum(*np.ogrid[: min(CHAIN + 1, len(feed)), : CHAIN + 1]).astype(np.uint32)
    each = np.arange(len(chains), dtype=np.uint32)
    together = on_host(tid.supports(feed, Joins.of(Candidates(Level(chains, feed.counts[each]), each, each))))
    least = together[1:] if goal.target == "maximal" else together[:CHAIN]
    return np.append(least.astype(np.int64), np.zeros(CHAIN + 1 - len(least), np.int64))
