"""Split itemsets into rules on the device, when a table holds the counts of all their subsets.

See cl/association/rules.cl. recount.py does the same on the host, for itemsets whose subsets are too many to table.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from oclfim.association.plan import Floors, Plan
from oclfim.association.splits import Splits
from oclfim.association.spooled import SpooledItemsets, parts_for
from oclfim.association.table import LENGTHS, Members, SubsetTable
from oclfim.core.arrays import ItemTable, Vector, offsets_of
from oclfim.core.ragged import ItemLists
from oclfim.device import Array

COUNTED_AT_ONCE = 1 << 24  # splits that one launch tries when it lists none
LIFT_MARGIN = 1.001  # far above the error of the kernel's floats

Piece = TypeVar("Piece")

# The columns of a Cursor of rules.cl.
ITEMSET, MASK, END, LISTED = range(4)


class Share(NamedTuple):
    """Of work that every rank cuts into the same pieces: the piece `first`, and each `step` after it."""

    first: int
    step: int

    def of(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """All the pieces are gone through, as making them may take every rank's help."""
        return (piece for number, piece in enumerate(pieces) if number % self.step == self.first)


WHOLE, NOTHING = Share(0, 1), Share(1, 1)


class Splitter(Protocol):
    """Makes the rules of some itemsets that have the plan's sizes and items, and that reach the floors."""

    itemsets: SpooledItemsets
    plan: Plan
    most_listed: int  # rules, which take it about a quarter of an hour on two cores
    most_counted: int

    def look_up(self, table: ItemTable) -> Vector:
        """The counts of subsets of the itemsets, given as rows whose items are in any order."""

    def splits(self, floors: Floors) -> Iterator[Splits]: ...

    def count(self, floors: Floors) -> dict[int, int]:
        """By the length of their itemset. Only the floor on confidence applies, and without one this is quick."""


class TableSplitter:
    most_listed, most_counted = 10**10, 3 * 10**11

    def __init__(self, itemsets: SpooledItemsets, plan: Plan, table: SubsetTable) -> None:
        self.itemsets, self.plan, self._table = itemsets, plan, table
        self._queue, self._monitor = table.queue, table.job.monitor

    def look_up(self, table: ItemTable) -> Vector:
        return self._table.look_up(table)

    def splits(self, floors: Floors, share: Share = WHOLE) -> Iterator[Splits]:
        """Unlike other splitters it needs no other rank's help, so it can leave their shares out."""
        queue, kind = self._queue, self._table.count_type
        room = self._table.items_at_once // 2
        columns = [queue.empty(room, dtype) for dtype in (np.uint32, np.uint32, kind, kind)]
        staged = queue.empty(room * (8 + 2 * kind.itemsize), np.uint8)
        for members in share.of(self._table.members(self.itemsets)):
            offsets, items = self._table.listed(members)
            lists = ItemLists(queue.fetch(offsets, members.itemsets + 1), queue.fetch(items, members.items))
            counts = queue.get(members.counts, members.itemsets)
            for quota, listed in self._launches(members, (offsets, items), floors, room, staged, listing=True):
                starts = offsets_of(listed)
                if not starts[-1]:
                    continue
                with self._monitor.phase("rules"):
                    kernel = self._kernel("gather_rules", listing=True)
                    queue.run_each(kernel, len(listed), quota, staged, queue.put(starts), *columns)
                    owners, masks, *side_counts = (queue.fetch(column, starts[-1]) for column in columns)
                    queue.finish()
                yield Splits(lists, counts, owners, masks.reshape(-1, 1), *side_counts)

    def count(self, floors: Floors) -> dict[int, int]:
        queue, plan = self._queue, self.plan
        by_length = queue.zeros(parts_for(queue, self.itemsets.size) * LENGTHS, np.int64)
        for members in self._table.members(self.itemsets):
            if plan.options.max_consequent == 1 and not plan.filters_items:
                self._count_families(members, floors, by_length)
                continue
            for _ in self._launches(members, self._table.listed(members), floors, COUNTED_AT_ONCE, by_length, False):
                pass
        totals = queue.get(by_length).reshape(-1, LENGTHS).sum(axis=0).tolist()
        return {length: number for length, number in enumerate(totals) if number and plan.consequent_sizes(length)}

    def _count_families(self, members: Members, floors: Floors, by_length: Array) -> None:
        with self._monitor.phase("rules"):
            kernel, parts = self._kernel("count_families", listing=False), parts_for(self._queue, members.families)
            hashed = *members.arguments, members.hashes
            self._queue.run_each(kernel, parts, *hashed, *self._table.arguments, self._limits(floors), by_length)
            self._queue.finish()
        self._monitor.advance(members.itemsets)

    def _launches(
        self, members: Members, lists: tuple[Array, Array], floors: Floors, tries: int, found: Array, listing: bool
    ) -> Iterator[tuple[int, Vector]]:
        """Launch until every itemset is split. Yields each part's quota of tries, and the rules that each found."""
        queue, plan = self._queue, self.plan
        given = *lists, members.hashes, members.counts, *self._table.arguments
        filters = queue.put(plan.flags if plan.filters_items else plan.flags[:1]), int(plan.filters_items), plan.needed
        parts = parts_for(queue, min(members.itemsets, tries))
        cuts = np.arange(parts + 1) * members.itemsets // parts
        cursors = np.zeros((parts, 4), np.uint32)
        cursors[:, ITEMSET], cursors[:, END] = cuts[:-1], cuts[1:]
        while len(cursors := cursors[cursors[:, ITEMSET] < cursors[:, END]]):
            with self._monitor.phase("rules"):
                quota = min(tries // len(cursors), 16 * tries // parts_for(queue, tries))  # few must not run long
                reach = plan.transactions / floors.lift * LIFT_MARGIN if floors.lift > 1e-3 else 0
                limits = self._limits(floors), np.float32(reach), quota
                state = queue.write(queue.scratch("cursors", cursors.size, np.uint32), cursors)
                queue.run_each(self._kernel("split", listing), len(cursors), *given, *filters, *limits, state, found)
                before, cursors = cursors, queue.get(state, cursors.size).reshape(-1, 4).copy()
            self._monitor.advance(int((cursors[:, ITEMSET] - before[:, ITEMSET]).sum()))
            yield quota, cursors[:, LISTED]

    def _limits(self, floors: Floors) -> Array:
        """The Limits of rules.cl."""
        options = self.plan.options
        sizes = options.min_antecedent, options.max_antecedent, options.min_consequent, options.max_consequent
        limits = self.plan.shortest, *sizes, floors.count, *floors.confidence.as_integer_ratio()
        return self._queue.put(limits, np.int64)

    def _kernel(self, name: str, listing: bool) -> Any:
        wide, single = self._table.count_type.itemsize == 8, self.plan.options.max_consequent == 1
        return self._queue.device.kernel("association/rules", name, WIDE=wide, LISTING=listing, SINGLE=single)
