"""Drive the depth-first search of a batch of projections, on every device. See cl/deep/deep.cl."""

import contextlib
import math
import time
from collections.abc import Generator, Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, ranges, round_up
from oclfim.core.errors import DeviceError, LimitError
from oclfim.core.families import Block, Tally
from oclfim.core.records import record
from oclfim.core.sizes import MIB
from oclfim.device import OUT_OF_MEMORY, Array, Kernel, Queue
from oclfim.runtime.threads import Stream, together
from oclfim.search.deep import layout
from oclfim.search.deep import tasks as task_table
from oclfim.search.deep.gather import Projections, whole_width
from oclfim.search.deep.layout import MOST_FAMILIES, MOST_SPARE, RUN_SLACK, TALLY_SHAPE
from oclfim.search.deep.merge import Merger
from oclfim.search.deep.pace import Pace
from oclfim.search.goal import Goal
from oclfim.search.kin import NO_ANCESTOR
from oclfim.stream import Feed

LEAST_ROOM = 16 * MIB  # that one team may always have
FIRST_FRAMES = 16  # the depth that arenas are first sized for
NO_LIMIT = (1 << 31) - 1
TASKS_PER_RANK = 64
ROUND_SECONDS = 0.1  # a round that lists is one launch, so that what it finds stays small
LISTED_PER_TEAM = 32 << 10  # bytes that make a launch of thousands of teams worth its while
Found = Block | Tally


class Searcher:
    """Shares the tasks of one batch at a time among the devices."""

    def __init__(self, feed: Feed, goal: Goal) -> None:
        self._job, self._ranks, self._goal = feed.job, feed.job.ranks, goal
        self._merger: Merger | None = None
        self._speeds = [device.rates.words for device in feed.job.devices]
        self._workers = [_Worker(feed, goal, number) for number in range(len(self._speeds))]

    def unload(self) -> None:
        """Let go of a batch and of the arenas, which stay on the devices from one search to the next until then."""
        self._merger = None
        for worker in self._workers:
            worker.unload()

    def search(self, batch: Projections, tasks: Vector, seconds: float) -> Generator[Found, None, Vector]:
        """Work for up to about so long on the tasks of a batch that every rank has, and return those left."""
        ranks, tasks = self._ranks, _largest_first(batch, tasks)
        if ranks.size == 1:
            return (yield from self._work(batch, tasks, seconds))
        own = task_table.split(tasks, TASKS_PER_RANK * ranks.size)[ranks.own :: ranks.size]
        return task_table.joined(*ranks.all((yield from self._round(batch, own))))

    def search_own(self, batch: Projections | None) -> Stream[Found]:
        """Search the whole of a batch that only this rank has, while the others search theirs."""
        tasks = task_table.whole_projections(np.arange(len(batch) if batch else 0))
        tasks = _largest_first(batch, tasks) if batch else tasks
        while any(self._ranks.all(len(tasks) > 0)):
            tasks = yield from self._round(batch, tasks)

    def _round(self, batch: Projections | None, tasks: Vector) -> Generator[Found, None, Vector]:
        """Ranks work in rounds, after each of which they can pool what they have found."""
        found: list[Found] = []
        if batch and len(tasks):
            self._merge(batch, tasks)
            pool = task_table.Pool(tasks, self._speeds, 0 if self._goal.listing else ROUND_SECONDS)
            with contextlib.closing(self._from_workers(batch, pool)) as parts:
                found, tasks = list(parts), pool.tasks
        yield from self._ranks.pooled(found) if self._goal.pooled else found
        return tasks

    def _work(self, batch: Projections, tasks: Vector, seconds: float) -> Generator[Found, None, Vector]:
        pool = task_table.Pool(tasks, self._speeds, min(seconds, self._merge(batch, tasks)))
        with contextlib.closing(self._from_workers(batch, pool)) as found:
            yield from found
        return pool.tasks

    def _merge(self, batch: Projections, tasks: Vector) -> float:
        """Merge as much as the search so far has earned, and return the seconds after which to come back."""
        self._merger = self._merger or Merger(self._job, batch, self._goal.target)
        if self._merger.is_due(max(worker.seconds for worker in self._workers), tasks[:, 0]):
            for worker in self._workers:
                worker.let_go()
            self._merger.merge()
        return self._merger.patience

    def _from_workers(self, batch: Projections, pool: task_table.Pool) -> Stream[Found]:
        return together([worker.work(batch, pool) for worker in self._workers])


def _largest_first(batch: Projections, tasks: Vector) -> Vector:
    return tasks[np.argsort(-batch.search_sizes[tasks[:, 0]], kind="stable")]


def _ancestors(goal: Goal) -> Vector:
    """The line of each item's ancestors, with items numbered as in the kernel."""
    if goal.kin is None or goal.numbers is None:
        return goal.kin.ancestors if goal.kin else np.empty((0, 0), np.uint32)
    lines = goal.kin.ancestors
    table = np.full((int(goal.numbers.max()) + 1, lines.shape[1]), NO_ANCESTOR, np.uint32)
    table[goal.numbers[: len(lines)]] = np.where(lines == NO_ANCESTOR, lines, goal.numbers.take(lines, mode="clip"))
    return table


@record
class _Room:
    """How the memory for a search is shared out."""

    teams: int
    arena_bytes: int  # for each team, like the other two
    families: int
    items: int


class _Worker:
    """One device's part in a search."""

    def __init__(self, feed: Feed, goal: Goal, number: int) -> None:
        self._job, self._goal, self._number = feed.job, goal, number
        self._is_wide = bool(feed.counts.max() >= 1 << 32)
        self._count_type = np.dtype(np.uint64 if self._is_wide else np.uint32)
        self._ancestors, self._whole_width = _ancestors(goal), whole_width(feed)
        self.seconds = 0.0  # of its launches on this batch
        self._queue: Queue = feed.job.queue(feed.job.devices[number])
        self._lease = feed.job.device_budget.lease()
        device, tuning = self._queue.device, feed.job.tuning
        self._most_teams = device.units * device.shape.deep_teams_per_unit
        self._pace = Pace(device, self._most_teams, tuning.launch_work)
        self._frames = FIRST_FRAMES
        self._room: _Room
        self._batch: tuple[Array, ...] = ()

    def work(self, batch: Projections, pool: task_table.Pool) -> Stream[Found]:
        try:
            if not self._batch:
                with self._job.monitor.phase("search"):
                    self._load(batch)
            while (tasks := pool.take(self._number, self._room.teams, self._pace.most_tasks)) is not None:
                with self._job.monitor.phase("search"):
                    try:
                        found, unfinished = self._launch(tasks)
                    except OUT_OF_MEMORY as error:  # a launch changes nothing until it has worked
                        self._job.shrink(error)
                        self._room = self._share_room(self._lease.nbytes // 2)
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
        self.let_go()
        self.seconds = 0.0

    def let_go(self) -> None:
        """Free the arenas, and load the batch anew before the next launch."""
        self._batch = ()
        self._queue.drop_scratch()
        self._lease.release()

    def _kernel(self, name: str, batch: Projections) -> Kernel:
        device, target, listing = self._queue.device, layout.TARGETS[self._goal.target], self._goal.listing
        counting = layout.WIDE if self._is_wide else layout.WEIGHTED if batch.shift_count > 1 else layout.PLAIN
        group, checks = device.shape.deep_group, {"CHECKED": 1} if self._job.tuning.checked else {}
        return device.kernel(
            "deep/deep", name, COUNTING=counting, TARGET=target, LISTING=listing, GROUP=group, **checks
        )

    def _load(self, batch: Projections) -> None:
        queue, device, goal, sizes, widths = self._queue, self._queue.device, self._goal, batch.sizes, batch.widths
        slots = sizes[:0] if batch.is_late else ranges(0, sizes) * np.repeat(widths // device.shape.lanes, sizes)
        counts = np.concatenate((batch.counts, np.zeros(RUN_SLACK, np.int64))).astype(self._count_type)
        items = batch.rows if goal.numbers is None else goal.numbers[batch.rows]
        shifts = batch.shifts if batch.shift_count > 1 or self._is_wide else batch.shifts[:0]
        tables = batch.headers, items, slots.astype(np.uint32), counts, batch.lanes, shifts, self._ancestors
        self._batch = tuple(map(queue.put, (*tables, shifts[:0] if batch.whole is None else batch.whole)))
        self._search, self._pack = self._kernel("search", batch), self._kernel("pack_families", batch)
        self._shift_count, self._row_count = batch.shift_count, len(batch.rows) if batch.is_late else 0
        self._columns, self._lanes, self._largest = int(sizes.max()), int(widths.max()), int((sizes * widths).max()) * 8

        self._room = self._share_room(device.max_buffer)

    def _share_room(self, most_leased: int) -> _Room:
        """Share the memory for a search among as many teams as it can serve.

        An arena's size is a guess, which is doubled whenever the kernel finds it too small. Beyond that, room for
        squeezed rows, and on a CPU for signatures, makes the search faster.
        """
        job, itemsize, columns = self._job, self._count_type.itemsize, self._columns + 2 * RUN_SLACK
        frames = self._frames * (2048 + 16 * itemsize * columns + 16 * self._lanes)
        if self._row_count:
            frames += 4 * self._row_count + MOST_SPARE * self._largest + (2 * 64 + 8) * self._lanes
        least_items = 2 * MOST_FAMILIES * columns
        least = frames + 4 * least_items
        listed = max(2 * job.block_bytes // self._most_teams, LISTED_PER_TEAM) if self._goal.listing else 0

        # A GPU has thousands of teams, and memory that the job has no other use for.
        self._lease.release()
        if not self._queue.device.shares_memory and not job.tuning.work_bytes:
            wanted = self._most_teams * (least + 2 * self._largest + 2 * listed)
            self._lease.try_hold(min(wanted, job.device_budget.spare, most_leased))
        room = max(job.work_bytes // 2, self._lease.nbytes, least if least <= LEAST_ROOM else 0)
        if least > room:
            raise LimitError(
                "the search is too deep for its memory. Raise the threshold or --memory, or pass --max-length."
            )
        teams = min(self._most_teams, room // least)
        spare = room // teams - least
        listed = min(listed, spare // 4, job.work_bytes // (4 * teams))  # it is held twice, and goes to the host
        for_rows = 2 * self._largest if self._queue.device.shape.has_teams else 6 * self._largest + 2 * MIB
        arena = round_up(frames + min(for_rows, spare - 2 * listed), 64)
        return _Room(teams, arena, 2 * MOST_FAMILIES + listed // (3 * (4 + itemsize)), least_items + listed // 6)

    def _launch(self, tasks: Vector) -> tuple[list[Found], list[Vector]]:
        """What it found, and the tasks that are left."""
        queue, goal, room, stack_size = self._queue, self._goal, self._room, 2 * self._frames + 8
        request = queue.put(self._request(tasks, stack_size))
        progress, tally = queue.zeros(1, layout.PROGRESS), queue.zeros(math.prod(TALLY_SHAPE), np.uint64)
        stacks, reports = queue.zeros(room.teams * stack_size, np.uint32), queue.empty(room.teams, layout.REPORT)
        families = (
            queue.scratch("sizes", room.teams * room.families, np.uint32),
            queue.scratch("items", room.teams * room.items, np.uint32),
            queue.scratch("counts", room.teams * room.families, self._count_type),
        )
        inputs = request, *self._batch, queue.put(tasks), queue.scratch("arenas", room.teams * room.arena_bytes, "u1")
        start = time.perf_counter()
        queue.run(self._search, room.teams, *inputs, progress, stacks, reports, *families, tally)
        reported, tallied = queue.fetch(reports), queue.fetch(tally, 0 if goal.listing else None)
        [outcome] = queue.get(progress)
        if outcome["failed_check"]:
            raise DeviceError(f"a check of the deep search failed, at line {outcome['failed_check']} of its source.")
        if outcome["out_of_room"]:
            self._frames *= 2
            self._room = self._share_room(queue.device.max_buffer)
            return [], [tasks]

        taken = min(int(outcome["tasks_taken"]), len(tasks))
        self.seconds += (seconds := time.perf_counter() - start)
        self._pace.note(int(reported["work"].max()), taken, seconds)
        left = queue.get(stacks, (2 + 2 * int(outcome["most_frames"])) * room.teams).reshape(-1, room.teams)
        unfinished = [task_table.from_stacks(left.T), tasks[taken:]]
        blocks = self._blocks(request, reported, families)
        if goal.listing:
            return [*blocks], unfinished
        too_long = [Tally.of_block(block, goal.shortest) for block in blocks]  # for the kernel's table
        return [*too_long, Tally.of_table(tallied.reshape(TALLY_SHAPE), goal.shortest)], unfinished

    def _request(self, tasks: Vector, stack_size: int) -> Vector:
        goal, room = self._goal, self._room
        return layout.records(
            layout.REQUEST,
            arena_bytes=room.arena_bytes,
            quota=self._pace.quota,
            first_poll=self._pace.first_poll(len(tasks)),
            shortest=min(goal.shortest, NO_LIMIT),
            longest=min(goal.longest or NO_LIMIT, NO_LIMIT),
            most_columns=self._columns,
            most_lanes=self._lanes,
            shift_count=self._shift_count,
            line_size=self._ancestors.shape[1],
            whole_width=self._whole_width,
            row_count=self._row_count,
            most_gathered=MOST_SPARE * self._largest // 8 if self._row_count else 0,
            task_count=tasks.shape[0],
            task_size=tasks.shape[1],
            stack_size=stack_size,
            family_room=room.families,
            item_room=room.items,
        )

    def _blocks(self, request: Array, reports: Vector, families: tuple[Array, ...]) -> Iterator[Block]:
        """What the teams have listed, packed on the device."""
        queue = self._queue
        starts = np.column_stack((offsets_of(reports["families"]), offsets_of(reports["items"])))
        for first, end in portions(starts[:, 1], self._job.block_bytes):
            own = starts[first : end + 1] - starts[first]
            if number := own[-1, 0]:
                sizes, items = queue.empty(number, np.uint32), queue.empty(own[-1, 1], np.uint32)
                counts = queue.empty(number, self._count_type)
                source = request, first, queue.put(own, np.uint32), *families
                queue.run(self._pack, end - first, *source, sizes, items, counts)
                own_sizes, own_items = queue.fetch(sizes), queue.fetch(items)
                own_counts = queue.get(counts).astype(np.int64)
                yield Block(offsets_of(own_sizes), own_items, own_counts)
