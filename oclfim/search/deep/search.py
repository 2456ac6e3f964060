"""The deep method: gather a projection per prefix, in batches that fit in memory, and search each depth first."""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, ranges
from oclfim.core.sizes import MIB
from oclfim.device import OUT_OF_MEMORY
from oclfim.results import Block, Tally
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.deep import gather
from oclfim.search.deep.driver import Searcher
from oclfim.search.deep.gather import Neighbours
from oclfim.search.goal import Goal
from oclfim.search.level import Level
from oclfim.search.position import Position
from oclfim.search.spooled import SpooledLevel
from oclfim.stream import Feed

ROW_OVERHEAD = 64  # bytes of tables for each row of a projection
RESIDENT_BATCH = 256 * MIB  # when passes are cheap, larger batches gain nothing


class NoRoom(Exception):
    """An allocation failed before a batch was begun, so the position is up to date and smaller batches can follow."""


class Plan:
    """The size of each row's projection, from level 2."""

    def __init__(self, feed: Feed, pairs: SpooledLevel, goal: Goal) -> None:
        self.guarded = goal.target != "all"
        self.members, self.guards = np.zeros((2, len(feed)), np.int64)
        for part in pairs:
            self.members += np.bincount(part.rows[:, 0], minlength=len(feed))
            if self.guarded:
                self.guards += np.bincount(part.rows[:, 1], minlength=len(feed))
        self.sizes = self.guards + 1 + self.members
        self.nbytes = self.sizes * (8 * gather.widths(feed, np.arange(len(feed))) + ROW_OVERHEAD)
        # Level 2 already holds all that a row without neighbours, or with one member, can give.
        self.needed = (self.sizes > 1 if self.guarded else self.members > 1) & (1 + self.members >= goal.shortest)
        self.too_large = self.needed & ((self.nbytes > feed.job.work_bytes) | (feed.entries >= 1 << 31))


def search(
    feed: Feed, pairs: SpooledLevel, plan: Plan, goal: Goal, model: CostModel, position: Position
) -> Iterator[Block | Tally | Position]:
    """Every wanted itemset, from `position` on, whose prefix has a projection that is needed and fits."""
    job = feed.job
    prefixes = np.flatnonzero(plan.needed & ~plan.too_large & ~position.begun | position.unfinished)
    if not len(prefixes):
        return
    searcher = Searcher(feed, goal)
    limit = min(job.work_bytes, RESIDENT_BATCH) if feed.resident else job.work_bytes
    for first, end in portions(offsets_of(plan.nbytes[prefixes]), limit):
        own = prefixes[first:end]
        with job.monitor.phase("gather") as phase:
            costs = model.gather(own, plan.sizes[own], plan.guarded)
            if job.expect(cheapest(costs)[1] + model.search(own, plan.sizes[own])):
                model, searcher = CostModel(feed), Searcher(feed, goal)
                costs = model.gather(own, plan.sizes[own], plan.guarded)
            kernel, seconds = (job.tuning.gather, 0.0) if job.tuning.gather else cheapest(costs)
            phase.note(kernel, seconds)
            try:
                batch = gather.gather(feed, _neighbours(feed, pairs, plan, own), kernel)
            except OUT_OF_MEMORY as error:
                raise NoRoom from error
        with job.monitor.phase("search") as searching:
            searching.note("deep", model.search(own, plan.sizes[own]))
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


def _neighbours(feed: Feed, pairs: SpooledLevel, plan: Plan, prefixes: Vector) -> Neighbours:
    wanted = np.zeros(len(feed), bool)
    wanted[prefixes] = True
    offsets, guards = offsets_of(plan.sizes[prefixes]), plan.guards[prefixes]
    rows, counts = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.int64)
    own = offsets[:-1] + guards
    rows[own], counts[own] = prefixes, feed.counts[prefixes]

    members = Level.joined([part[wanted[part.rows[:, 0]]] for part in pairs])
    places = ranges(own + 1, plan.members[prefixes])
    rows[places], counts[places] = members.rows[:, 1], members.counts
    if plan.guarded:
        rarer = Level.joined([part[wanted[part.rows[:, 1]]] for part in pairs])
        # Stable, as NumPy breaks ties differently on each kind of CPU, and every rank must lay the rows out alike.
        order, places = np.argsort(rarer.rows[:, 1], kind="stable"), ranges(offsets[:-1], guards)
        rows[places], counts[places] = rarer.rows[order, 0], rarer.counts[order]
    return Neighbours(offsets, guards, rows, counts)
