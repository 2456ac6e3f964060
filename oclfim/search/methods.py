"""Run a method from the frequent items to the last itemset, choosing by cost wherever there is a choice."""

from collections.abc import Iterable, Iterator

import numpy as np

from oclfim.count import product, tally, walk
from oclfim.count.deep import Goal
from oclfim.count.level import Level
from oclfim.results import Block, Tally
from oclfim.search import deep, levelwise
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.levels import SpooledLevel
from oclfim.stream import Feed
from oclfim.threads import Stream

PAIR_KERNELS = {"product": product.frequent_pairs, "tally": tally.frequent_pairs, "walk": walk.frequent_pairs}
LEVELS_EXPECTED = 4  # times the cost of level 3 that all the later levels are taken to cost
BLOCK_ITEMS = 1 << 21


class Search:
    """Yields the itemsets of a feed's rows, all of which are frequent, as blocks of rows or as tallies."""

    def __init__(self, feed: Feed, transactions: int, goal: Goal, method: str) -> None:
        self._feed, self._transactions, self._goal, self._method = feed, transactions, goal, method
        self._monitor = feed.job.monitor

    def run(self) -> Stream[Block | Tally]:
        feed, goal = self._feed, self._goal
        if not len(feed):
            return
        self._model = CostModel(feed)
        singles = SpooledLevel(feed.job, 1)
        rows = Level(np.arange(len(feed), dtype=np.uint32)[:, None], feed.counts)
        singles.append(rows[feed.counts < self._transactions] if goal.target == "generators" else rows)
        if goal.longest == 1 and goal.target in ("all", "generators"):
            yield from self._report(singles)
            return
        pairs = self._pairs()
        shallow = goal.target == "generators" or (goal.target == "all" and goal.longest == 2)
        if self._method in levelwise.COUNTERS or shallow:
            yield from self._by_levels(singles, pairs)
            return
        plan = deep.Plan(feed, pairs, goal)
        if plan.guarded and plan.too_large.any():
            yield from self._by_levels(singles, pairs)
        elif self._method == "auto" and not plan.guarded and (allowance := self._allowance(plan)):
            yield from self._by_levels(singles, pairs, allowance)
        else:
            yield from self._by_depth(singles, pairs, plan)

    def _pairs(self) -> SpooledLevel:
        """Level 2, which every method starts from."""
        feed = self._feed
        with self._monitor.phase("level 2") as phase:
            costs = self._model.pairs()
            if feed.job.tuning.pairs:
                costs = {feed.job.tuning.pairs: costs[feed.job.tuning.pairs]}
            elif self._method == "tid":
                del costs["product"]
            phase.note(*cheapest(costs))
            pairs = SpooledLevel(feed.job, 2)
            for part in PAIR_KERNELS[cheapest(costs)[0]](feed, self._goal.min_count) if len(feed) > 1 else ():
                pairs.append(part)
        return pairs

    def _allowance(self, plan: deep.Plan) -> float:
        """The cost of projecting, if levels look cheaper than that. Levels are given up when they have used it."""
        prefixes = np.flatnonzero(plan.needed)
        if not len(prefixes):
            return 0.0
        sizes = plan.sizes[prefixes]
        by_depth = cheapest(self._model.gather(prefixes, sizes, False))[1] + self._model.search(prefixes, sizes)
        by_levels = cheapest(self._model.level(sizes - 1, prefixes, 2))[1]
        return by_depth if LEVELS_EXPECTED * by_levels < by_depth else 0.0

    def _by_levels(
        self, level: SpooledLevel, pairs: SpooledLevel, allowance: float = np.inf
    ) -> Iterator[Block | Tally]:
        feed, goal, longer = self._feed, self._goal, pairs
        while True:
            if goal.target == "generators":
                longer = levelwise.generators_among(feed, longer, level)
            if goal.target in ("closed", "maximal"):
                yield from self._report(levelwise.condensed(feed, level, longer, goal))
            else:
                yield from self._report(level)
            if level is not pairs:
                level.close()
            level = longer
            if not level.size or (goal.longest is not None and level.length > goal.longest):
                return
            if level.length == goal.longest and goal.target in ("all", "generators"):
                yield from self._report(level)
                return
            method, seconds = self._level_method(level)
            if (allowance := allowance - seconds) < 0:
                yield from self._report(level)
                self._goal = Goal(
                    goal.min_count, "all", max(goal.shortest, level.length + 1), goal.longest, goal.listing
                )
                yield from self._by_depth((), pairs, deep.Plan(feed, pairs, self._goal))
                return
            longer = self._next_level(level, method, seconds)

    def _by_depth(self, singles: Iterable[Level], pairs: SpooledLevel, plan: deep.Plan) -> Iterator[Block | Tally]:
        feed, goal = self._feed, self._goal
        searched = plan.needed & ~plan.too_large
        yield from self._report(part[~searched[part.rows[:, 0]]] for part in singles)
        if not plan.guarded:
            yield from self._report(part[~searched[part.rows[:, 0]]] for part in pairs)
        yield from deep.search(feed, pairs, plan, goal, self._model)

        # A projection that cannot fit is counted level by level, which needs none.
        level = SpooledLevel(feed.job, 2)
        for part in pairs if plan.too_large.any() else ():
            level.append(part[plan.too_large[part.rows[:, 0]]])
        while level.size and level.length != goal.longest:
            shorter, level = level, self._next_level(level, *self._level_method(level), whole=False)
            shorter.close()
            yield from self._report(level)

    def _level_method(self, level: SpooledLevel) -> tuple[str, float]:
        costs = dict.fromkeys([self._method] if self._method in levelwise.COUNTERS else levelwise.COUNTERS, 0.0)
        for part in level:
            offsets = part.class_offsets
            estimates = self._model.level(np.diff(offsets), part.rows[offsets[:-1], 0], level.length)
            costs = {method: cost + estimates[method] for method, cost in costs.items()}
        return cheapest(costs)

    def _next_level(self, level: SpooledLevel, method: str, seconds: float, whole: bool = True) -> SpooledLevel:
        with self._monitor.phase(f"level {level.length + 1}") as phase:
            phase.note(method, seconds)
            return levelwise.next_level(self._feed, level, self._goal.min_count, method, whole)

    def _report(self, parts: Iterable[Level]) -> Iterator[Block | Tally]:
        goal = self._goal
        for part in parts:
            if not len(part) or not goal.shortest <= part.length <= (goal.longest or part.length):
                continue
            if not goal.listing:
                yield Tally({(part.length, 0): len(part)})
                continue
            at_once = 1 + min(BLOCK_ITEMS, self._feed.job.block_bytes // 4) // part.length
            for first in range(0, len(part), at_once):
                yield Block.of_table(part.rows[first : first + at_once], part.counts[first : first + at_once])
