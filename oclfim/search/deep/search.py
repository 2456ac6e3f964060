"""The deep method: gather a projection per prefix, in batches that fit in memory, and search each depth first."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Marks, Vector, offsets_of, portions, ranges
from oclfim.core.families import Block, Tally
from oclfim.core.sizes import MIB
from oclfim.device import OUT_OF_MEMORY, Data, on_host
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.deep import gather
from oclfim.search.deep.driver import Searcher
from oclfim.search.deep.gather import Neighbours
from oclfim.search.goal import Goal
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise.join import Joins
from oclfim.search.position import Position
from oclfim.search.spooled import SpooledLevel
from oclfim.search.tid import driver as tid
from oclfim.stream import Feed

ROW_OVERHEAD = 64  # bytes of tables for each row of a projection
SHIFT_ROWS = 6  # the room, in rows, of a weighted projection's shifts while they are put in order
PLAN_BYTES = 10  # for each row of the feed
REMEDY = "raise the threshold"
RESIDENT_BATCH = 256 * MIB  # when passes are cheap, larger batches gain nothing
WITNESS_LANES = 2048  # the most that a GPU's leader may go through alone, for one witness
CHAIN = 12  # the commonest rows, whose guards are thinned out
SHARED_BATCH = 8 * MIB  # projections so small go to every rank, as ranks can then share even a single one


class NoRoom(Exception):
    """An allocation failed before a batch was begun, so the position is up to date and smaller batches can follow."""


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

    def _count_neighbours(self, pairs: SpooledLevel) -> None:
        self.members[:] = self.guards[:] = 0
        for part in pairs:
            np.add.at(self.members, part.rows[:, 0], np.int32(1))
            if self.guarded:
                np.add.at(self.guards, part.rows[:, 1], self.are_guards(part).astype(np.int32))

    def sizes(self, prefixes: Vector) -> Vector:
        """The rows of these prefixes' projections."""
        return self.guards[prefixes].astype(np.int64) + 1 + self.members[prefixes]

    def nbytes(self, prefixes: Vector) -> Vector:
        rows = self.sizes(prefixes) + SHIFT_ROWS * self._feed.wide
        return rows * (8 * gather.widths(self._feed, prefixes) + ROW_OVERHEAD)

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


def search(
    feed: Feed, pairs: SpooledLevel, plan: ProjectionSizes, goal: Goal, model: CostModel, position: Position
) -> Iterator[Block | Tally | Position]:
    """Every wanted itemset, from `position` on, whose prefix has a projection that is needed and fits."""
    job = feed.job
    prefixes = np.flatnonzero(plan.needed & ~plan.too_large & ~position.begun | position.unfinished)
    if not len(prefixes):
        return
    searcher, nbytes = Searcher(feed, goal), plan.nbytes(prefixes)
    limit = min(plan.work_bytes, RESIDENT_BATCH) if feed.resident else plan.work_bytes
    if job.ranks.size > 1 and nbytes.sum() > min(limit, SHARED_BATCH):
        yield from _search_apart(feed, pairs, plan, model, prefixes, searcher, limit)
        position.begun[prefixes] = True
        return
    for first, end in portions(offsets_of(nbytes), limit):
        own = prefixes[first:end]
        if job.expect(
            cheapest(model.gather(own, plan.sizes(own), plan.guarded))[1] + model.search(own, plan.sizes(own))
        ):
            model, searcher = CostModel(feed), Searcher(feed, goal)
        batch = _gathered(feed, pairs, plan, model, own)
        with job.monitor.phase("search") as searching:
            searching.note("deep", model.search(own, plan.sizes(own)))
        job.monitor.begin("searching", None, " launches")
        try:
            while len(tasks := position.take_tasks(own)):
                seconds, before = min(position.pause_seconds, job.placement.patience), searching.seconds
                position.put_back(own, (yield from searcher.search(batch, tasks, seconds)))
                if job.expect(searching.seconds - before):
                    searcher.unload()
                    model, searcher = CostModel(feed), Searcher(feed, goal)
                yield position
        finally:
            searcher.unload()
        del batch


def _search_apart(
    feed: Feed,
    pairs: SpooledLevel,
    plan: ProjectionSizes,
    model: CostModel,
    prefixes: Vector,
    searcher: Searcher,
    limit: int,
) -> Iterator[Block | Tally]:
    """Deal the prefixes out, so that each projection is summed only on the rank that searches it.

    While it holds its own batch, a rank needs room for its part of another's. So each has two batches or more.
    """
    ranks = feed.job.ranks
    limit = min(limit // 2, int(plan.nbytes(prefixes).sum()) // (2 * ranks.size) + 1)
    dealt = (prefixes[rank :: ranks.size] for rank in range(ranks.size))
    batches = [[own[first:end] for first, end in portions(offsets_of(plan.nbytes(own)), limit)] for own in dealt]
    for of_each_rank in itertools.zip_longest(*batches):
        own_batch = None
        for rank, some in enumerate(of_each_rank):
            if some is not None and rank == ranks.own:
                own_batch = _gathered(feed, pairs, plan, model, some, rank)
            elif some is not None:
                _gathered(feed, pairs, plan, model, some, rank)
        try:
            yield from searcher.search_own(own_batch)
        finally:
            searcher.unload()


def _gathered(
    feed: Feed,
    pairs: SpooledLevel,
    plan: ProjectionSizes,
    model: CostModel,
    prefixes: Vector,
    only_on: int | None = None,
) -> gather.Projections:
    job = feed.job
    with job.monitor.phase("gather") as phase:
        costs = model.gather(prefixes, plan.sizes(prefixes), plan.guarded)
        kernel, seconds = (job.tuning.gather, 0.0) if job.tuning.gather else cheapest(costs)
        phase.note(kernel, seconds)
        try:
            batch = gather.gather(feed, _neighbours(feed, pairs, plan, prefixes), kernel, only_on)
            batch.whole = plan.whole_rows
            return batch
        except OUT_OF_MEMORY as error:
            raise NoRoom from error


def _neighbours(feed: Feed, pairs: SpooledLevel, plan: ProjectionSizes, prefixes: Vector) -> Neighbours:
    wanted = np.zeros(len(feed), bool)
    wanted[prefixes] = True
    offsets, guards = offsets_of(plan.sizes(prefixes)), plan.guards[prefixes].astype(np.int64)
    rows, counts = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.int64)
    own = offsets[:-1] + guards
    rows[own], counts[own] = prefixes, feed.counts[prefixes]

    members = Level.joined([part[wanted[part.rows[:, 0]]] for part in pairs])
    places = ranges(own + 1, plan.members[prefixes].astype(np.int64))
    rows[places], counts[places] = members.rows[:, 1], members.counts
    if plan.guarded:
        rarer = Level.joined([part[wanted[part.rows[:, 1]] & plan.are_guards(part)] for part in pairs])
        # A stable order, as every rank must lay the rows out alike. Sorting keys with places is the fastest way.
        order = np.sort(rarer.rows[:, 1].astype(np.int64) << 32 | np.arange(len(rarer))) & 0xFFFFFFFF
        places = ranges(offsets[:-1], guards)
        rows[places], counts[places] = rarer.rows[order, 0], rarer.counts[order]
    return Neighbours(offsets, guards, rows, counts, plan.goal.min_counts[prefixes])
