"""Answer a query on a store: run the search, and complete what it finds."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import CountArray, Items, Places
from oclfim.core.errors import StoreError
from oclfim.core.families import Block, Tally
from oclfim.core.labels import Labels, label_order
from oclfim.results.summary import count_by_length
from oclfim.runtime.job import Job
from oclfim.runtime.threads import Stream
from oclfim.search.goal import Goal
from oclfim.search.lookup import count_itemsets
from oclfim.search.methods import Found, Search
from oclfim.search.position import Position
from oclfim.search.query import Query
from oclfim.search.selection import Selection
from oclfim.search.twins import Twins, tally_with_twins
from oclfim.store import Store
from oclfim.stream import OutOfTime

ORDER_BYTES, OBJECT_BYTES = 12, 64  # for each item: its label and its place; and more if the label is no integer


class Miner:
    """The itemsets of one query at one threshold.

    Blocks number their items in the order of `labels`, and each family's items rise. Item i is `items[i]` of the store.

    `min_count` may be an array with one for each item of the store, if items that occur together have equal ones and
    no item is required. Itemsets below `least_reported` are found and not reported.
    """

    def __init__(
        self,
        job: Job,
        store: Store,
        query: Query,
        min_count: int | CountArray,
        least_reported: int = 0,
        stable: bool = False,
    ) -> None:
        catalog, self._threshold = store.catalog, min_count
        if isinstance(min_count, np.ndarray):
            min_count = int(min_count.min()) if len(min_count) else catalog.floor
        if min_count < catalog.floor:
            raise StoreError(
                f"{catalog.name}: this store dropped the items with a count below {catalog.floor:,}, and the question "
                f"needs them. Pass --min-count {catalog.floor} or more, or build it again with a lower threshold."
            )
        self.job, self.store, self.query, self.min_count = job, store, query, min_count
        self._least_reported, self.stopped_early = least_reported, False
        self._selection = Selection(job, store, query, self._threshold, stable)
        self._labels_lease = job.budget.lease()

    @functools.cached_property
    def _order(self) -> tuple[Labels, Places]:
        """The labels in the order of results, and the place there of each of the selection's items."""
        catalog, size = self.store.catalog, len(self._selection.items)
        are_objects = catalog.labels(self._selection.items[:1]).dtype == object
        nbytes = size * (ORDER_BYTES + OBJECT_BYTES * are_objects)
        self._labels_lease.hold(nbytes, f"the labels of {size:,} frequent items", "raise the threshold")
        labels = catalog.labels(self._selection.items)
        order = label_order(labels)
        places = np.empty(size, np.uint32)
        places[order] = np.arange(size, dtype=np.uint32)
        return labels[order], places

    @property
    def labels(self) -> Labels:
        return self._order[0]

    @property
    def items(self) -> Items:
        items = np.empty(len(self._selection.items), np.intp)
        items[self._order[1]] = self._selection.items
        return items

    def blocks(self, pooled: bool = True) -> Stream[Block]:
        """Every itemset or, unless they are `pooled`, this rank's share of them."""
        ranks = self.job.ranks
        if not pooled and len(
            self._selection.required
        ):  # completing them may take passes, which all ranks must make together
            yield from itertools.islice(self.blocks(), ranks.own, None, ranks.size)
            return
        with contextlib.closing(self._found(listing=True, pooled=pooled)) as found:
            yield from (block for block in found if isinstance(block, Block))
        self._selection.make_room()

    def asking(self, query: Query) -> "Miner":
        """A miner for another query, on the same store and at the same threshold."""
        return self if query == self.query else Miner(self.job, self.store, query, self._threshold)

    def in_stable_order(self) -> "Miner":
        """The same miner, with rows of equal count in the order of their labels, which no budget can change."""
        return Miner(self.job, self.store, self.query, self._threshold, self._least_reported, stable=True)

    def resume(self, position: Position | None, pause_seconds: float) -> Stream[Block | Position]:
        """The blocks after a position, or all of them, with a new position at least about every `pause_seconds`."""
        with contextlib.closing(self._found(True, position, pause_seconds)) as found:
            yield from (part for part in found if not isinstance(part, Tally))

    def count(self, enough: float = math.inf, seconds: float = math.inf) -> dict[int, int]:
        """The number of itemsets of each length.

        The search ends early, and sets `stopped_early`, once it has found `enough` or has taken `seconds`.
        """
        deadline, self.stopped_early = time.perf_counter() + seconds, False
        query, found = self.query, 0
        families = collections.defaultdict[int, collections.Counter[tuple[int, int]]](collections.Counter)
        filtered = self._least_reported or (len(self._selection.required) and query.target == "generators")
        try:
            with self._selection.feed.until(deadline), contextlib.closing(self._found(listing=bool(filtered))) as parts:
                for part in parts:
                    if isinstance(part, Position):
                        continue
                    tally = Tally.of_block(part) if isinstance(part, Block) else part
                    families[tally.shortest].update(tally.families)  # joined, as expanding each one would be slow
                    if enough < math.inf:
                        found += sum(count_by_length(tally, query.min_length, query.max_length).values())
                    if found >= enough or time.perf_counter() > deadline:
                        self.stopped_early = True
                        break
        except OutOfTime:
            self.stopped_early = True
        by_length = collections.Counter[int]()
        for shortest, own in families.items():
            by_length.update(count_by_length(Tally(own, shortest), query.min_length, query.max_length))
        return dict(by_length)

    def _found(
        self, listing: bool, after: Position | None = None, pause_seconds: float = math.inf, pooled: bool = True
    ) -> Stream[Found]:
        query, selection, extra = self.query, self._selection, len(self._selection.required)
        longest = None if query.max_length is None else query.max_length - extra
        if selection.required_count < self.min_count or (longest is not None and longest < 0):
            return
        if after is None and extra and query.min_length <= extra and self._required_qualify():
            yield from self._completed(Block.of_table(np.empty((1, 0)), np.array([selection.required_count])))
        if longest != 0 and len(selection.feed):
            position = dataclasses.replace(after or Position.start(len(selection.feed)), pause_seconds=pause_seconds)
            numbers, shortest = self._order[1] if listing else None, max(1, query.min_length - extra)
            goal = Goal(selection.min_counts, query.target, shortest, longest, numbers, pooled, selection.kin)
            with contextlib.closing(self._search(goal, position)) as found:
                for part in found:
                    yield from [part] if isinstance(part, Position) else self._completed(part)

    def _search(self, goal: Goal, position: Position) -> Stream[Found]:
        """Search the feed, and put back the twins that it lacks. That takes its itemsets, and not a tally."""
        feed, leaders = self._selection.feed, self._selection.leaders
        if not goal.listing and len(self._selection.twins_to_count):
            yield from self._count_with_twins(goal, self._selection.twins_to_count)
            return
        if not len(leaders):
            if feed.deadline == math.inf:
                self._selection.check_size()
            yield from Search(feed, goal, self.query.method, position).run()
            return
        places, at_once = self._order[1], 1 + self.job.block_bytes // 4
        twins = Twins.of(places[leaders], places[len(feed) :][: len(leaders)], len(places))
        shortest = goal.shortest if goal.target == "generators" else 1
        search = Search(feed, dataclasses.replace(goal, shortest=shortest, numbers=places), self.query.method, position)
        with contextlib.closing(search.run()) as found:
            for part in found:
                if not isinstance(part, Block):
                    yield part
                elif goal.target == "generators":
                    yield from twins.alternated(part, at_once)
                else:
                    yield from twins.restored(part, goal.shortest, goal.longest, at_once)

    def _count_with_twins(self, goal: Goal, twins: Places) -> Iterator[Tally]:
        """Count with none of the twins and then with one. The difference gives the itemsets with any of them."""
        with_one = collections.Counter[int]()
        for tally in self._tallies_without(goal, twins):
            with_one.subtract(count_by_length(tally, 1, goal.longest))
            yield tally
        for tally in self._tallies_without(goal, twins[1:]):
            with_one.update(count_by_length(tally, 1, goal.longest))
        yield tally_with_twins(with_one, len(twins))

    def _tallies_without(self, goal: Goal, rows: Places) -> Iterator[Tally]:
        feed = self._selection.feed_without(rows)
        goal = dataclasses.replace(goal, min_counts=np.delete(goal.min_counts, rows), shortest=1)
        search = Search(feed, goal, self.query.method, Position.start(len(feed)))
        with feed.until(self._selection.feed.deadline), contextlib.closing(search.run()) as found:
            for part in found:
                feed.check_deadline()
                if isinstance(part, Tally):
                    yield part

    def _required_qualify(self) -> bool:
        """Whether the required items by themselves are of the target."""
        if self.query.target == "closed":
            return not (self._selection.feed.counts == self._selection.required_count).any()
        return self.query.target != "maximal" or not len(self._selection.feed)

    def _completed(self, part: Block | Tally) -> Iterator[Block | Tally]:
        """Add the required items to what the search found, and drop what then does not qualify."""
        extra = len(self._selection.required)
        if isinstance(part, Tally):
            families = {(size + extra, optional): number for (size, optional), number in part.families.items()}
            yield Tally(families, part.shortest + extra)
            return
        if self._least_reported:
            part = part.where(part.counts >= self._least_reported)
        if not extra:
            yield part
            return
        required = self._order[1][-extra:]
        part = part.with_items(required)
        if self.query.target != "generators":
            yield part
            return
        items = self.items
        for length, (table, counts) in part.tables().items():  # each required item must lower the count too
            for item in required:
                rest = items[table[table != item].reshape(len(table), length - 1)]
                without = count_itemsets(self.job, self.store, rest) if length > 1 else self.store.catalog.transactions
                table, counts = table[counts < without], counts[counts < without]
            yield Block.of_table(table, counts)
