"""Drive the depth-first search of a batch of projections, on every device. See cl/deep/deep.cl."""

import contextlib
import time
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, ranges, round_up
from oclfim.core.errors import LimitError
from oclfim.core.families import Block, Tally
from oclfim.core.sizes import MIB
from oclfim.device import OUT_OF_MEMORY, Array, Queue
from oclfim.runtime.threads import Stream, together
from oclfim.search.deep import tasks as task_table
from oclfim.search.deep.gather import Projections
from oclfim.search.views import LAUNCH_SECONDS
from oclfim.stream import Feed

TARGETS = {"all": 0, "closed": 1, "maximal": 2}
TALLY_SHAPE = (32, 64)
MOST_FAMILIES = 64  # that one step of a team can report
LEAST_ROOM = 16 * MIB  # that one team may always have
NO_LIMIT = (1 << 31) - 1
REQUEST = np.dtype([("wide", "u8", 3), ("narrow", "u4", 10)])
TASKS_PER_RANK = 64
ROUND_SECONDS = 0.1  # a round that lists is one launch, so that what it finds stays small
WORDS_PER_WORK = 128  # the kernel counts its work in tiles of one 512-bit word


@dataclass(frozen=True, eq=False)
class Goal:
    min_count: int
    target: str
    shortest: int
    longest: int | None
    numbers: Vector | None  # what blocks call each row; None if only the number of itemsets of each length is wanted

    @property
    def listing(self) -> bool:
        return self.numbers is not None


class Searcher:
    """Keeps each device's arenas and output buffers from one batch to the next."""

    def __init__(self, feed: Feed, goal: Goal) -> None:
        self._ranks, self._listing = feed.job.ranks, goal.listing
        self._speeds = [device.rates.words for device in feed.job.devices]
        self._workers = [_Worker(feed, goal, feed.job.queue(device)) for device in feed.job.devices]

    def unload(self) -> None:
        """Let go of a batch, which stays on the devices from one search to the next until then."""
        for worker in self._workers:
            worker.unload()

    def search(self, batch: Projections, tasks: Vector, seconds: float) -> Generator[Block | Tally, None, Vector]:
        """Work on the tasks for about so long, and return those that are left."""
        ranks = self._ranks
        weights = (batch.neighbours.sizes**2 * batch.widths)[tasks[:, 0]]
        tasks = tasks[np.argsort(-weights, kind="stable")]
        if ranks.size > 1:  # they work in rounds, and share out again what is left after each
            tasks = task_table.split(tasks, TASKS_PER_RANK * ranks.size)[ranks.own :: ranks.size]
            seconds = 0 if self._listing else ROUND_SECONDS
        pool = task_table.Pool(tasks, self._speeds, seconds)
        with contextlib.closing(together([worker.work(batch, pool) for worker in self._workers])) as found:
            yield from ranks.pooled([*found]) if ranks.size > 1 else found
        return task_table.joined(*ranks.all(pool.tasks))


class _Worker:
    def __init__(self, feed: Feed, goal: Goal, queue: Queue) -> None:
        self._job, self._goal, self._queue, self._count_type = feed.job, goal, queue, feed.count_type
        self._kernel = queue.device.kernel(
            "deep/deep", "search", WIDE=feed.wide, TARGET=TARGETS[goal.target], LISTING=goal.listing
        )
        device = queue.device
        self._number = feed.job.devices.index(device)
        work_per_second = device.rates.words / device.teams / (WORDS_PER_WORK // 8 * device.shape.lanes)
        self._quota = feed.job.tuning.launch_work or max(1, int(LAUNCH_SECONDS * work_per_second / 8))
        self._frames = 16  # the depth that arenas are sized for
        self._teams = device.teams
        self._batch: tuple[Array, ...] = ()

    def work(self, batch: Projections, pool: task_table.Pool) -> Stream[Block | Tally]:
        try:
            if not self._batch:
                self._load(batch)
            while (tasks := pool.take(self._number, self._teams)) is not None:
                with self._job.monitor.phase("search"):
                    try:
                        found, unfinished = self._launch(tasks)
                    except OUT_OF_MEMORY as error:  # a launch changes nothing until it has worked
                        self._job.shrink(error)
                        self._size_up()
                        found, unfinished = [], [tasks]
                pool.give_back(self._number, *unfinished)
                self._job.monitor.advance()
                yield from found
        except BaseException:
            pool.stop()
            raise
        finally:
            self._queue.finish()

    def unload(self) -> None:
        self._batch = ()

    def _load(self, batch: Projections) -> None:
        queue, neighbours = self._queue, batch.neighbours
        sizes = neighbours.sizes
        slots = ranges(0, sizes) * np.repeat(batch.widths // queue.device.shape.lanes, sizes)
        counts = np.concatenate((neighbours.counts, np.zeros(16, np.int64))).astype(self._count_type)
        items = neighbours.rows if self._goal.numbers is None else self._goal.numbers[neighbours.rows]
        tables = batch.headers, items, slots.astype(np.uint32), counts, batch.lanes, batch.shifts
        self._batch = tuple(map(queue.put, tables))
        self._columns, self._lanes = int(sizes.max()), int(batch.widths.max())
        self._largest = int((sizes * batch.widths).max()) * 8
        self._size_up()

    def _size_up(self) -> None:
        """Share the memory for a search among as many teams as it can serve."""
        job, itemsize = self._job, self._count_type.itemsize
        frame = 1024 + (self._columns + 32) * (20 + 5 * itemsize) + 8 * self._lanes
        frames = 2 * frame * min(self._frames, self._columns + 4)
        least_items = 2 * MOST_FAMILIES * (self._columns + 16)
        least = frames + 4 * least_items
        room = max(job.work_bytes // 2, least if least <= LEAST_ROOM else 0)
        if least > room:
            raise LimitError(
                "the search is too deep for its memory. Raise the threshold or --memory, or pass --max-length."
            )
        self._teams = min(self._queue.device.teams, room // least)
        spare = room // self._teams - least
        self._arena = round_up(frames + min(2 * self._largest, spare // 2), 64)
        output = min(spare // 2, 2 * job.block_bytes // self._teams) if self._goal.listing else 0
        self._item_room = least_items + output // 6
        self._family_room = 2 * MOST_FAMILIES + output // (3 * (4 + itemsize))

    def _launch(self, tasks: Vector) -> tuple[list[Block | Tally], list[Vector]]:
        """What it found, and the tasks that are left."""
        queue, goal, teams, stack_size = self._queue, self._goal, self._teams, 2 * self._frames + 8
        wide = goal.min_count, self._arena, self._quota
        limits = min(goal.shortest, NO_LIMIT), min(goal.longest or NO_LIMIT, NO_LIMIT), self._columns, self._lanes
        rooms = stack_size, self._family_room, self._item_room, 0
        request = np.array([(wide, (*limits, *tasks.shape, *rooms))], REQUEST)
        counters, tally = queue.zeros(3, np.uint32), queue.zeros(TALLY_SHAPE[0] * TALLY_SHAPE[1], np.uint32)
        stacks, produced = queue.zeros(teams * stack_size, np.uint32), queue.empty(2 * teams, np.uint32)
        families = (
            queue.scratch("sizes", teams * self._family_room, np.uint32),
            queue.scratch("items", teams * self._item_room, np.uint32),
            queue.scratch("counts", teams * self._family_room, self._count_type),
        )
        arenas = queue.scratch("arenas", teams * self._arena, np.uint8)
        start = time.perf_counter()
        inputs = queue.put(request.view(np.uint8)), *self._batch, queue.put(tasks)
        queue.run(self._kernel, teams, *inputs, arenas, counters, stacks, produced, *families, tally)
        taken, _, out_of_room = queue.get(counters).tolist()
        if out_of_room:
            self._frames *= 2
            self._size_up()
            return [], [tasks]
        unfinished = task_table.from_stacks(queue.get(stacks).reshape(teams, -1))
        if len(unfinished):
            self._adapt_quota(time.perf_counter() - start)
        blocks = self._blocks(queue.get(produced).reshape(-1, 2), *families)
        if goal.listing:
            return [*blocks], [unfinished, tasks[taken:]]
        tallies = [Tally.of_block(block, goal.shortest) for block in blocks]  # families too long for the table
        tallies.append(Tally.of_table(queue.get(tally).reshape(TALLY_SHAPE), goal.shortest))
        return [*tallies], [unfinished, tasks[taken:]]

    def _adapt_quota(self, seconds: float) -> None:
        """Aim launches at their time. A short one may have ended for another reason, so the quota has a ceiling."""
        if not self._job.tuning.launch_work:
            ceiling = LAUNCH_SECONDS * 2e9  # no team does a unit of work in under half a nanosecond
            self._quota = max(1, int(min(self._quota * min(2.0, LAUNCH_SECONDS / seconds), ceiling)))

    def _blocks(self, produced: Vector, sizes: Array, items: Array, counts: Array) -> list[Block]:
        if not produced.any():
            return []

        def used(array: Array, room: int, amounts: Vector, dtype: type) -> Vector:
            per_team = self._queue.get(array, len(amounts) * room).reshape(-1, room)
            return np.concatenate(
                [own[:amount] for own, amount in zip(per_team, amounts.tolist(), strict=True)],
                dtype=dtype,
                casting="unsafe",
            )

        offsets = offsets_of(used(sizes, self._family_room, produced[:, 0], np.uint32))
        family_counts = used(counts, self._family_room, produced[:, 0], np.int64)
        return [Block(offsets, used(items, self._item_room, produced[:, 1], np.uint32), family_counts)]
