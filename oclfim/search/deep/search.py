"""The deep method: gather a projection per prefix, in batches that fit in memory, and search each depth first."""

import contextlib
import itertools
import math
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, ranges
from oclfim.core.families import Block, Tally
from oclfim.core.monitor import Phase
from oclfim.core.sizes import MIB
from oclfim.device import OUT_OF_MEMORY
from oclfim.runtime.job import Job
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.deep import gather, merge
from oclfim.search.deep.driver import Searcher
from oclfim.search.deep.gather import Neighbours
from oclfim.search.deep.layout import PLACED_BITS
from oclfim.search.deep.sizes import ProjectionSizes
from oclfim.search.deep.tasks import whole_projections
from oclfim.search.goal import Goal
from oclfim.search.level import Level
from oclfim.search.merging.head import repeating_head
from oclfim.search.occurrences import Occurrences, table_bytes
from oclfim.search.position import Position
from oclfim.search.spooled import SpooledLevel
from oclfim.stream import Feed

RESIDENT_BATCH = 256 * MIB  # when passes are cheap, larger batches gain little
LARGEST_LATE = 2 * MIB  # of a projection that a CPU gathers as it searches, perhaps several times
MOST_LANES_LATE = 1024  # as a walk numbers its transactions in 16 bits
SPARSE = 16  # rows for each one that the mean transaction holds
MOST_ROWS_LATE = 1 << 19  # of the feed, as each team then clears a counter for every row in every launch
SHARED_BATCH = 8 * MIB  # projections so small go to every rank, as ranks can then share even a single one


class NoRoom(Exception):
    """An allocation failed before a batch was begun, so the position is up to date and smaller batches can follow."""


def search(
    feed: Feed,
    pairs: SpooledLevel,
    occurrences: Occurrences,
    plan: ProjectionSizes,
    goal: Goal,
    model: CostModel,
    position: Position,
) -> Iterator[Block | Tally | Position]:
    """Every wanted itemset, from `position` on, whose prefix has a projection that is needed and fits."""
    prefixes = np.flatnonzero(plan.needed & ~plan.too_large & ~position.begun | position.unfinished)
    if head := repeating_head(feed, pairs, plan, model, prefixes):
        occurrences.drop()  # merging needs the room
        if merged := head.merged_feed():
            yield from _search_batches(feed, merged, pairs, plan, goal, position, head.prefixes)
            prefixes = np.setdiff1d(prefixes, head.prefixes, assume_unique=True)
        del merged
    if len(small := _to_gather_late(feed, occurrences, plan, model, position, prefixes)):
        yield from _search_late(feed, occurrences, plan, model, small)
        position.begun[small] = True
        prefixes = prefixes[~position.begun[prefixes]]
    occurrences.drop()
    if len(prefixes):
        yield from _search_batches(feed, feed, pairs, plan, goal, position, prefixes)


def _search_batches(
    feed: Feed,
    source: Feed,
    pairs: SpooledLevel,
    plan: ProjectionSizes,
    goal: Goal,
    position: Position,
    prefixes: Vector,
) -> Iterator[Block | Tally | Position]:
    """Gather the projections from `source`, which is the feed or a merged form of it, and search them."""
    job, model, searcher, nbytes = feed.job, CostModel(source), Searcher(feed, goal), plan.nbytes(prefixes, source)
    limit = plan.work_bytes
    if source.resident:
        limit = min(limit, max(RESIDENT_BATCH, model.batch_bytes(prefixes, plan.sizes(prefixes), plan.guarded)))
    if job.ranks.size > 1 and nbytes.sum() > min(limit, SHARED_BATCH):
        yield from _search_apart(feed, pairs, plan, model, prefixes, searcher, limit)
        position.begun[prefixes] = True
        return
    for first, end in portions(offsets_of(nbytes), limit):
        own = prefixes[first:end]
        if job.expect(
            cheapest(model.gather(own, plan.sizes(own), plan.guarded))[1] + model.search(own, plan.sizes(own))
        ):
            model, searcher = CostModel(source), Searcher(feed, goal)
        batch = _gathered(source, pairs, plan, model, own)
        searching = _begin_search(job, model.search(own, plan.sizes(own)))
        try:
            while len(tasks := position.take_tasks(own)):
                seconds, before = min(position.pause_seconds, job.placement.patience), searching.seconds
                position.put_back(own, (yield from searcher.search(batch, tasks, seconds)))
                if job.expect(searching.seconds - before):
                    searcher.unload()
                    model, searcher = CostModel(source), Searcher(feed, goal)
                yield position
        finally:
            searcher.unload()
        del batch


def _to_gather_late(
    feed: Feed, occurrences: Occurrences, plan: ProjectionSizes, model: CostModel, position: Position, prefixes: Vector
) -> Vector:
    """The prefixes whose projections the search had better gather itself.

    It puts their members in an order of its own, so their tasks can go to no other run, rank or kind of device.
    """
    job, forced = feed.job, feed.job.tuning.gather
    tasks_stay = position.pause_seconds == math.inf and not job.placement.gpus_wait
    is_allowed = forced in ("", "late") and job.tuning.merge != "always"
    if not (tasks_stay and is_allowed and occurrences.can_keep_whole) or plan.goal.kin:
        return prefixes[:0]
    is_sparse = feed.entries.sum() * SPARSE < feed.columns * len(feed)  # so that merging would gain little
    is_narrow = gather.widths(feed, prefixes) < (MOST_LANES_LATE if is_sparse else merge.LEAST_WIDTH)
    small = prefixes[is_narrow & (plan.nbytes(prefixes) <= LARGEST_LATE)]
    small = small[plan.has_every_guard(small) & (plan.goal.min_counts[small] <= 1 << PLACED_BITS)]
    if not len(small) or len(feed) > MOST_ROWS_LATE or table_bytes(feed)[-1] > plan.work_bytes:
        return prefixes[:0]
    otherwise = cheapest(model.gather(small, plan.sizes(small), plan.guarded))[1]
    pays = forced or model.gather_late(small, plan.sizes(small), plan.guarded, occurrences.has_whole) < otherwise
    return small if pays else prefixes[:0]


def _search_late(
    feed: Feed, occurrences: Occurrences, plan: ProjectionSizes, model: CostModel, prefixes: Vector
) -> Iterator[Block | Tally | Position]:
    job, sizes, searcher = feed.job, plan.sizes(prefixes), Searcher(feed, plan.goal)
    with job.monitor.phase("gather") as phase, _refusing_batch():
        phase.note("late", model.gather_late(prefixes, sizes, plan.guarded, occurrences.has_whole))
        table = occurrences.table(range(len(feed)), range(len(feed)))
        batch = gather.late(feed, table, prefixes, sizes, plan.guards[prefixes], plan.goal.min_counts[prefixes])
        batch.whole = plan.whole_rows
    _begin_search(job, model.search(prefixes, sizes))
    try:
        yield from searcher.search(batch, whole_projections(np.arange(len(batch))), math.inf)
    finally:
        searcher.unload()


def _begin_search(job: Job, expected_seconds: float) -> Phase:
    with job.monitor.phase("search") as phase:
        phase.note("deep", expected_seconds)
    job.monitor.begin("searching", None, " launches")
    return phase


@contextlib.contextmanager
def _refusing_batch() -> Iterator[None]:
    try:
        yield
    except OUT_OF_MEMORY as error:
        raise NoRoom from error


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
    with job.monitor.phase("gather") as phase, _refusing_batch():
        costs = model.gather(prefixes, plan.sizes(prefixes), plan.guarded)
        kernel, seconds = (job.tuning.gather, 0.0) if job.tuning.gather in ("squeeze", "walk") else cheapest(costs)
        phase.note(kernel, seconds)
        batch = gather.gather(feed, _neighbours(feed, pairs, plan, prefixes), kernel, only_on)
        batch.whole = plan.whole_rows
        return batch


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
