"""Run a method from the frequent items to the last itemset, choosing by cost wherever there is a choice."""

import dataclasses
import itertools
import math
from collections.abc import Generator, Iterable, Iterator
from functools import partial

import numpy as np

from oclfim.core.errors import LimitError
from oclfim.core.families import Block, Tally
from oclfim.runtime.threads import Stream
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.deep import search as deep
from oclfim.search.deep.sizes import PLAN_BYTES, ProjectionSizes
from oclfim.search.goal import Goal
from oclfim.search.level import Level
from oclfim.search.levelwise import product
from oclfim.search.levelwise import search as levelwise
from oclfim.search.occurrences import Occurrences
from oclfim.search.pairs import tally, walk
from oclfim.search.position import Position
from oclfim.search.spooled import SpooledLevel
from oclfim.stream import Feed

PAIR_KERNELS = {"product": product.frequent_pairs, "tally": tally.frequent_pairs, "walk": walk.frequent_pairs}
LEVELS_EXPECTED = 4  # times the cost of level 3 that all the later levels are taken to cost

Found = Block | Tally | Position


class Search:
    """Yields the itemsets of a feed's rows, all of which are frequent, as blocks or as tallies."""

    def __init__(self, feed: Feed, goal: Goal, method: str, position: Position) -> None:
        self._feed, self._goal, self._method = feed, goal, method
        self._position, self._monitor, self._model = position, feed.job.monitor, CostModel(feed)
        self._occurrences = Occurrences(feed)
        self._condensed = goal.target in ("closed", "maximal")

    def run(self) -> Stream[Found]:
        feed, goal = self._feed, self._goal
        singles = SpooledLevel(feed.job, 1)
        singles.append(Level(np.arange(len(feed), dtype=np.uint32)[:, None], feed.counts))
        if len(feed) < 2 or (goal.longest == 1 and not self._condensed):
            yield from self._report(singles)
            return
        pairs = feed.job.shrinking(self._pairs)
        shallow = goal.longest == 2 and not self._condensed
        if self._method in levelwise.COUNTERS or self._needs_levels or shallow:
            yield from self._by_levels(singles, pairs)
            return
        plan = self._plan(pairs)
        if self._method == "auto" and goal.target == "all" and (allowance := self._allowance(plan)):
            if (yield from self._by_levels(singles, pairs, allowance)):
                return
            plan = self._plan(pairs)
        while goal.target == "all" or not plan.too_large.any():
            try:
                yield from self._by_depth(singles, pairs, plan)
                return
            except deep.NoRoom as error:
                feed.job.shrink(error.__cause__ or error)
            plan = self._plan(pairs)
        yield from self._by_levels(singles, pairs)

    @property
    def _needs_levels(self) -> bool:
        """Whether the goal is one that the depth-first search cannot reach."""
        return self._goal.kin is not None and self._goal.target != "all"

    @property
    def _remaining(self) -> Goal:
        return dataclasses.replace(self._goal, shortest=max(self._goal.shortest, self._position.length + 1))

    def _expect(self, seconds: float) -> None:
        if self._feed.job.expect(seconds):
            self._model = CostModel(self._feed)

    def _pairs(self) -> SpooledLevel:
        """Level 2, which every method starts from."""
        feed = self._feed
        with self._monitor.phase("level 2") as phase:
            self._expect(cheapest(self._model.pairs())[1])
            costs = self._model.pairs()
            if feed.job.tuning.pairs:
                costs = {feed.job.tuning.pairs: costs[feed.job.tuning.pairs]}
            elif self._method == "tid":
                del costs["product"]
            kernel, seconds = cheapest(costs)
            phase.note(kernel, seconds)
            pairs = SpooledLevel(feed.job, 2)
            # Tasks name a prefix's pairs by their places, so tasks that outlive this process need a fixed order.
            any_order = self._position.pause_seconds == math.inf and feed.job.ranks.size == 1
            find = partial(walk.frequent_pairs, kept=self._occurrences) if kernel == "walk" else PAIR_KERNELS[kernel]
            for part in map(self._goal.allowed, find(feed, self._goal.min_counts)):
                feed.check_deadline()
                pairs.append(part if any_order else part.sorted_pairs())
        return pairs

    def _plan(self, pairs: SpooledLevel) -> ProjectionSizes:
        if self._feed.job.budget.free < PLAN_BYTES * len(self._feed):
            pairs.spill()  # they can stream, and the plan cannot
        plan = ProjectionSizes(self._feed, pairs, self._remaining)
        unfinished, all_or_none = self._position.unfinished, self._goal.target != "all"
        if unfinished.any() and (plan.too_large & (all_or_none | unfinished)).any():
            raise LimitError(
                "this run has less memory than the one that it resumes, and needs as much. Raise --memory."
            )
        return plan

    def _allowance(self, plan: ProjectionSizes) -> float:
        """The seconds that levels may take before the search turns depth first: what that would cost from the start.

        It is 0 unless levels look cheaper. So a wrong guess costs at most twice the time.
        """
        prefixes = np.flatnonzero(plan.needed)
        if not len(prefixes) or self._position.begun.any():
            return 0.0
        sizes = plan.sizes(prefixes)
        by_depth = cheapest(self._model.gather(prefixes, sizes, False))[1] + self._model.search(prefixes, sizes)
        by_levels = cheapest(self._model.level(sizes - 1, prefixes, 2))[1]
        return by_depth if LEVELS_EXPECTED * by_levels < by_depth else 0.0

    def _by_levels(
        self, singles: SpooledLevel, pairs: SpooledLevel, allowance: float = math.inf, whole: bool = True
    ) -> Generator[Found, None, bool]:
        """Returns whether it finished within its allowance of seconds. Subset pruning needs `whole` levels."""
        feed, goal, level, longer = self._feed, self._goal, singles, pairs
        self._occurrences.drop()
        while level.size and level.length <= (goal.longest or level.length):
            if not self._condensed:
                yield from self._report_level(level, level.length)
                if level.length == goal.longest:
                    break
            if level is not singles:
                method, seconds = self._level_method(level)
                if (allowance := allowance - seconds) < 0:
                    return False
                self._expect(seconds)
                with self._monitor.phase(f"level {level.length + 1}") as phase:
                    phase.note(method, seconds)
                    longer = feed.job.shrinking(partial(levelwise.next_level, feed, level, goal, method, whole))
            if goal.target == "generators":
                longer = levelwise.generators_among(feed, longer, level)
            if self._condensed:
                yield from self._report_level(levelwise.condensed(feed, level, longer, goal), level.length)
            if level not in (singles, pairs):
                level.close()
            level = longer
        return True

    def _by_depth(self, singles: SpooledLevel, pairs: SpooledLevel, plan: ProjectionSizes) -> Iterator[Found]:
        for part in itertools.chain(singles, [] if self._condensed else pairs):
            part = part[~plan.needed[part.rows[:, 0]]]
            if self._goal.target == "generators" and part.length == 2:
                part = part[part.counts < self._feed.counts[part.rows].min(axis=1)]
            yield from self._report([part])
        self._position.begun |= ~plan.needed
        yield from deep.search(self._feed, pairs, self._occurrences, plan, self._remaining, self._model, self._position)

        if plan.too_large.any():  # a projection that cannot fit is counted level by level, which needs none
            rest = SpooledLevel(self._feed.job, 2)
            for part in pairs:
                rest.append(part[plan.too_large[part.rows[:, 0]]])
            yield from self._by_levels(singles, rest, whole=False)

    def _level_method(self, level: SpooledLevel) -> tuple[str, float]:
        costs = dict.fromkeys([self._method] if self._method in levelwise.COUNTERS else levelwise.COUNTERS, 0.0)
        for part in level:
            offsets = part.class_offsets
            estimates = self._model.level(np.diff(offsets), part.rows[offsets[:-1], 0], level.length)
            costs = {method: cost + estimates[method] for method, cost in costs.items()}
        return cheapest(costs)

    def _report_level(self, parts: Iterable[Level], length: int) -> Iterator[Found]:
        yield from self._report(parts)
        self._position.length = max(self._position.length, length)
        yield self._position

    def _report(self, parts: Iterable[Level]) -> Iterator[Found]:
        """What is wanted of these itemsets, and has not been yielded before."""
        goal, begun, ranks = self._remaining, self._position.begun, self._feed.job.ranks
        for part in parts:
            part = part if goal.pooled else part[part.rows[:, 0] % ranks.size == ranks.own]
            if not goal.shortest <= part.length <= (goal.longest or part.length):
                continue
            part = part[~begun[part.rows[:, 0]]] if begun.any() else part
            if goal.numbers is None:
                yield Tally({(part.length, 0): len(part)} if len(part) else {})
                continue
            at_once = 1 + self._feed.job.block_bytes // (4 * part.length)
            for first in range(0, len(part), at_once):
                some = part[first : first + at_once]
                yield Block.of_table(np.sort(goal.numbers[some.rows], axis=1), some.counts)
