"""The counts of itemsets that include all their own subsets, in a hash table on the device.

See cl/association/subsets.h for the table, and subsets.cl for how families are expanded into it.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.association.splits import count_type
from oclfim.association.spooled import SpooledItemsets, on_device, parts_for
from oclfim.core.arrays import ItemTable, Vector, offsets_of, portions
from oclfim.core.records import record
from oclfim.core.subsets import item_keys
from oclfim.device import Array
from oclfim.runtime.budget import Budget
from oclfim.runtime.job import Job

LENGTHS = 32  # an itemset whose subsets all fit in a table is shorter
SLOTS = 8  # in a bucket
USUAL_LOAD, GREATEST_LOAD = 4.5, 7  # itemsets for each bucket
MOST_AT_ONCE = 1 << 21  # items that one launch expands


def _bucket_bytes(transactions: int) -> int:
    return 2 * SLOTS * count_type(transactions).itemsize


def _budgets(job: Job) -> list[Budget]:
    """Those that a table on the device is charged to."""
    return [job.device_budget, job.budget] if job.fastest.shares_memory else [job.device_budget]


def room(job: Job) -> int:
    """The most bytes that a table may now take."""
    return max(0, min(job.fastest.max_buffer - 128, *(budget.free for budget in _budgets(job))))


def capacity(job: Job, transactions: int) -> int:
    """The most itemsets that a table can now hold, on every rank."""
    buckets = min(job.ranks.all(room(job))) // _bucket_bytes(transactions)
    return min(GREATEST_LOAD * max(0, buckets - 1), 1 << LENGTHS - 1)


@record
class Members:
    """Some families, with the hashes and the counts of the itemsets that they stand for."""

    families: int
    itemsets: int
    items: int
    arguments: tuple[Any, ...]  # of the kernels that expand them: first, end, FAMILIES, member_starts
    item_starts: Array
    hashes: Array
    counts: Array


class SubsetTable:
    """Holds these itemsets, which must be within `capacity`. Their items are below `items`."""

    def __init__(self, itemsets: SpooledItemsets, items: int, transactions: int) -> None:
        self.job, self.queue, self.count_type = itemsets.job, itemsets.queue, count_type(transactions)
        self.items_at_once = min(MOST_AT_ONCE, self.job.block_bytes // 4 + 256)
        self.arguments: tuple[Any, ...] = ()  # the TABLE of the kernels
        bucket_bytes = _bucket_bytes(transactions)
        least, usual = (int(itemsets.size // load) + 1 for load in (GREATEST_LOAD, USUAL_LOAD))
        buckets = max(least, min(usual, room(self.job) // (2 * bucket_bytes)))  # half the room is left if it can be
        nbytes = buckets * bucket_bytes
        what, fewer = f"the table of {itemsets.size:,} itemsets", "pass a higher --min-support or --min-count"
        self._leases = [budget.lease().hold(nbytes, what, fewer) for budget in _budgets(self.job)]
        with self.job.monitor.phase("index"):
            for seed in itertools.count():
                self.arguments = ()  # frees the table of the last attempt
                self.arguments = self.queue.zeros(nbytes, np.uint8), buckets, self.queue.put(item_keys(items, seed))
                if self._fill(itemsets):
                    break

    def look_up(self, table: ItemTable) -> Vector:
        """The counts of subsets of the itemsets, given as rows."""
        counts = self.queue.empty(len(table), np.int64)
        rows = len(table), table.shape[1], self.queue.put(table, np.uint32)
        self._run("look_up_rows", len(table), *rows, *self.arguments, counts)
        return self.queue.get(counts)

    def members(self, itemsets: SpooledItemsets) -> Iterator[Members]:
        """These itemsets in pieces, hashed with the table's keys. Each piece takes the place of the one before."""
        queue, keys = self.queue, self.arguments[2]
        for block, optional in itemsets.families():
            # A family of n optional items has 2^n members, and each such item is in half of them.
            member_starts = offsets_of(1 << optional)
            item_starts = offsets_of((2 * block.sizes - optional << optional) >> 1)
            families, starts = (*on_device(queue, block), queue.put(member_starts)), queue.put(item_starts)
            for first, end in portions(item_starts, self.items_at_once):
                number, items = (int(array[end] - array[first]) for array in (member_starts, item_starts))
                hashes = queue.scratch("hashes", number, np.uint64)
                counts = queue.scratch("counts", number, self.count_type)
                self._run("hash_members", end - first, first, end, *families, keys, hashes, counts)
                yield Members(end - first, number, items, (first, end, *families), starts, hashes, counts)
            queue.finish()
        queue.drop_scratch()

    def listed(self, members: Members) -> tuple[Array, Array]:
        """The offsets and the items of each member."""
        offsets = self.queue.scratch("offsets", members.itemsets + 1, np.uint32)
        items = self.queue.scratch("items", members.items, np.uint32)
        self._run("list_members", members.families, *members.arguments, members.item_starts, offsets, items)
        return offsets, items

    def _fill(self, itemsets: SpooledItemsets) -> bool:
        """Returns False if two itemsets cannot be told apart with these keys."""
        clashed = self.queue.zeros(1, np.uint32)
        for members in self.members(itemsets):
            hashed = members.itemsets, members.hashes, members.counts
            self._run("insert_members", members.itemsets, *hashed, *self.arguments, clashed)
        return not self.queue.get(clashed)[0]

    def _run(self, name: str, tasks: int, *arguments: Any) -> None:
        kernel = self.queue.device.kernel("association/subsets", name, WIDE=self.count_type.itemsize == 8)
        self.queue.run_each(kernel, parts_for(self.queue, tasks), *arguments)
