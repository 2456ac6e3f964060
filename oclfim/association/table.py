"""Rules from itemsets that include all their own subsets: a hash table on the device. See cl/association/rules.cl."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclfim.association.splits import Plan, Splits, count_type
from oclfim.core.arrays import Vector, offsets_of, portions
from oclfim.core.errors import LimitError
from oclfim.core.ragged import ItemLists
from oclfim.core.sizes import format_size
from oclfim.core.subsets import item_keys
from oclfim.device import Array
from oclfim.results import Block, Tally
from oclfim.results.summary import count_by_length
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool

LENGTHS = 32
PER_BUCKET = 4.5, 7  # itemsets in a bucket of 8 slots: if there is room, and at the most
MOST_AT_ONCE = 1 << 21  # items expanded, or splits tried, by one launch
COUNTED_AT_ONCE = 1 << 24


def capacity(job: Job, transactions: int) -> int:
    """The most itemsets that a table can hold."""
    return int(PER_BUCKET[1] * (_room(job) // (16 * count_type(transactions).itemsize)))


def _room(job: Job) -> int:
    return min(job.budget.total // 3, job.device_budget.total // 2, job.fastest.max_buffer - 128)


@dataclass(frozen=True)
class _Members:
    """Some families of a block, and the arguments of the kernels that expand them."""

    families: int
    itemsets: int
    items: int
    arguments: tuple[Any, ...]
    item_starts: Array
    hashes: Array
    counts: Array


class SubsetTable:
    """Holds the itemsets of `blocks`, whose items are indices into the plan's labels."""

    def __init__(self, job: Job, blocks: Iterable[Block], plan: Plan) -> None:
        self._job, self._plan, self._queue = job, plan, job.queue()
        self._type = count_type(plan.transactions)
        self._at_once = min(MOST_AT_ONCE, job.block_bytes // 4 + 256)
        self._spool = Spool(job.scratch, job.budget)
        self._shapes: collections.Counter[tuple[int, int]] = collections.Counter()
        options = plan.options
        sizes = options.min_antecedent, options.max_antecedent, options.min_consequent, options.max_consequent
        self._limits = self._queue.put([plan.shortest, *sizes, *plan.confidence.as_integer_ratio()], np.int64)
        self.itemsets = 0
        for block in filter(len, blocks):
            with job.monitor.phase("index"):
                self._add(block)
        bucket_bytes = 16 * self._type.itemsize
        buckets = min(int(self.itemsets / PER_BUCKET[0]), _room(job) // bucket_bytes) + 1
        with job.monitor.phase("index"):
            next(seed for seed in itertools.count() if self._fill(buckets, bucket_bytes, seed))

    @property
    def by_length(self) -> dict[int, int]:
        return count_by_length(Tally(self._shapes), 1, None)

    def look_up(self, table: Vector) -> Vector:
        """The counts of subsets of the itemsets, given as rows."""
        counts = self._queue.empty(len(table), np.int64)
        rows = len(table), table.shape[1], self._queue.put(table, np.uint32)
        self._run("look_up_rows", len(table), *rows, *self._table, counts)
        return self._queue.get(counts)

    def splits(self) -> Iterator[Splits]:
        """The rules that meet the plan's confidence, its sizes and its bans."""
        queue, kind, room = self._queue, self._type, self._at_once // 2
        columns = [queue.empty(room, dtype) for dtype in (np.uint32, np.uint32, kind, kind)]
        staged = queue.empty(room * (8 + 2 * kind.itemsize), np.uint8)
        for members in self._members():
            offsets, items = self._list(members)
            lists = ItemLists(queue.get(offsets, members.itemsets + 1), queue.get(items, members.items))
            counts = queue.get(members.counts, members.itemsets)
            for quota, listed in self._launches(members, offsets, items, room, staged, listing=True):
                starts = offsets_of(listed)
                with self._job.monitor.phase("rules"):
                    kernel = self._rule_kernel("gather_rules", listing=True)
                    queue.run_each(kernel, len(listed), quota, staged, queue.put(starts), *columns)
                    owners, masks, *side_counts = (queue.get(column, starts[-1]) for column in columns)
                yield Splits(lists, counts, owners, masks.reshape(-1, 1), *side_counts)

    def count(self) -> dict[int, int]:
        """The number of those rules, by the length of their itemset."""
        queue, plan, totals = self._queue, self._plan, np.zeros(LENGTHS, np.int64)
        by_length = queue.zeros(self._parts(COUNTED_AT_ONCE) * LENGTHS, np.uint32)
        by_family = plan.options.max_consequent == 1 and not plan.flags.any()
        for members in self._members():
            launches: Iterable[object]
            if by_family:
                launches = self._count_families(members, by_length)
            else:
                launches = self._launches(members, *self._list(members), COUNTED_AT_ONCE, by_length, listing=False)
            for _ in launches:
                totals += queue.get(by_length).reshape(-1, LENGTHS).sum(axis=0, dtype=np.int64)
                queue.clear(by_length)
        return {size: number for size, number in enumerate(totals.tolist()) if number and plan.consequent_sizes(size)}

    def _count_families(self, members: _Members, by_length: Array) -> Iterator[None]:
        with self._job.monitor.phase("rules"):
            kernel, parts = self._rule_kernel("count_families", listing=False), self._parts(members.families)
            self._queue.run_each(
                kernel, parts, *members.arguments, members.hashes, *self._table, self._limits, by_length
            )
            self._queue.finish()
        yield

    def _add(self, block: Block) -> None:
        queue, sizes, most = self._queue, block.sizes, capacity(self._job, self._plan.transactions)
        found = queue.empty(len(block), np.int64)
        self._run("count_optional", len(block), len(block), *self._put(block), found)
        optional = queue.get(found)
        member_starts = offsets_of(1 << optional)
        self.itemsets += int(member_starts[-1])
        if self.itemsets > most or sizes.max() >= LENGTHS:
            raise LimitError(
                f"rules need the counts of all frequent itemsets at hand, and there are more than the {most:,} that "
                f"fit in {format_size(_room(self._job))}. Raise the threshold, --memory or --device-memory; or "
                "pass --max-length, --max-antecedent with --max-consequent, or --target closed or maximal."
            )
        shapes = np.bincount((sizes - optional) * LENGTHS + optional, minlength=LENGTHS * LENGTHS)
        self._shapes.update(Tally.of_table(shapes.reshape(LENGTHS, LENGTHS), 1).families)
        item_starts = offsets_of((2 * sizes - optional << optional) >> 1)
        self._spool.append(block.offsets, block.items, block.counts, member_starts, item_starts)

    def _fill(self, buckets: int, bucket_bytes: int, seed: int) -> bool:
        """Returns False if two itemsets cannot be told apart with these keys."""
        queue = self._queue
        self._table: tuple[Any, ...] = ()  # frees that of the last attempt
        keys = queue.put(item_keys(len(self._plan.labels), seed))
        self._table = queue.zeros(buckets * bucket_bytes, np.uint8), buckets, keys
        clashed = queue.zeros(1, np.uint32)
        for members in self._members():
            hashed = members.itemsets, members.hashes, members.counts
            self._run("insert_members", members.itemsets, *hashed, *self._table, clashed)
        return not queue.get(clashed)[0]

    def _members(self) -> Iterator[_Members]:
        queue = self._queue
        for offsets, items, counts, member_starts, item_starts in self._spool.records():
            families = *self._put(Block(offsets, items, counts)), queue.put(member_starts)
            starts = queue.put(item_starts)
            for first, end in portions(item_starts, self._at_once):
                itemsets, size = (int(array[end] - array[first]) for array in (member_starts, item_starts))
                hashes = queue.scratch("hashes", itemsets, np.uint64)
                own = queue.scratch("counts", itemsets, self._type)
                self._run("hash_members", end - first, first, end, *families, self._table[2], hashes, own)
                yield _Members(end - first, itemsets, size, (first, end, *families), starts, hashes, own)
            queue.finish()

    def _list(self, members: _Members) -> tuple[Array, Array]:
        offsets = self._queue.scratch("offsets", members.itemsets + 1, np.uint32)
        items = self._queue.scratch("items", members.items, np.uint32)
        self._run("list_members", members.families, *members.arguments, members.item_starts, offsets, items)
        return offsets, items

    def _launches(
        self, members: _Members, offsets: Array, items: Array, tries: int, found: Array, listing: bool
    ) -> Iterator[tuple[int, Vector]]:
        """Launch until every itemset is split. Yields each part's quota of tries, and the rules that each found."""
        queue, flags = self._queue, self._plan.flags
        rules = queue.put(flags), int(flags.any()), self._limits
        itemsets = offsets, items, members.hashes, members.counts
        parts = self._parts(min(members.itemsets, tries))
        cuts = np.arange(parts + 1) * members.itemsets // parts
        cursors = np.zeros((parts, 4), np.uint32)
        cursors[:, 0], cursors[:, 2] = cuts[:-1], cuts[1:]
        while len(cursors := cursors[cursors[:, 0] < cursors[:, 2]]):
            with self._job.monitor.phase("rules"):
                quota = min(tries // len(cursors), 16 * tries // self._parts(tries))  # few parts must not run long
                state = queue.write(queue.scratch("cursors", cursors.size, np.uint32), cursors)
                kernel = self._rule_kernel("split", listing)
                queue.run_each(kernel, len(cursors), *itemsets, *self._table, *rules, quota, state, found)
                cursors = queue.get(state, cursors.size).reshape(-1, 4).copy()
            self._job.monitor.advance(int(cursors[:, 3].sum()))
            yield quota, cursors[:, 3]

    def _rule_kernel(self, name: str, listing: bool) -> Any:
        single = self._plan.options.max_consequent == 1
        return self._queue.device.kernel(
            "association/rules", name, WIDE=self._type.itemsize == 8, LISTING=listing, SINGLE=single
        )

    def _put(self, block: Block) -> tuple[Array, Array, Array]:
        put = self._queue.put
        return put(block.offsets, np.int64), put(block.items, np.uint32), put(block.counts, np.int64)

    def _parts(self, tasks: int) -> int:
        device = self._queue.device
        return min(tasks, device.workers * (8 if device.shape.group == 1 else 1))

    def _run(self, name: str, tasks: int, *arguments: Any) -> None:
        kernel = self._queue.device.kernel("association/subsets", name, WIDE=self._type.itemsize == 8)
        self._queue.run_each(kernel, self._parts(tasks), *arguments)
