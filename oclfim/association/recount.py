"""Rules whose counts come from the transactions, as their itemsets' subsets are too many to table."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.association.measures import exact_factors
from oclfim.association.plan import Floors, Plan
from oclfim.association.splits import Splits
from oclfim.association.spooled import SpooledItemsets
from oclfim.core.arrays import CountArray, Items, ItemTable, Marks, Places, Vector, offsets_of, portions
from oclfim.core.errors import InputError
from oclfim.core.families import in_tables
from oclfim.core.ragged import distinct_rows
from oclfim.core.subsets import SetIndex
from oclfim.results import ItemsetTables
from oclfim.runtime.job import Job
from oclfim.search import count_itemsets
from oclfim.store import Store


def has_every_subset(itemsets: ItemsetTables) -> bool:
    """Check itemsets of unknown origin, for which the table of cl/association/subsets.h would not be exact."""
    for length in itemsets.tables.keys() - {1}:
        if length - 1 not in itemsets.tables:
            return False
        (table, counts), (shorter, shorter_counts) = itemsets.tables[length], itemsets.tables[length - 1]
        for supersets, subsets in SetIndex(shorter, len(itemsets.labels)).subsets_of(table):
            if len(supersets) < len(table):
                return False
            if len(wrong := supersets[counts[supersets] > shorter_counts[subsets]]):
                labels = itemsets.labels[table[wrong[0]]].tolist()
                raise InputError(f"the itemset {labels} has a higher count than one of its subsets. Check the counts.")
    return True


class StoreCounter:
    """Counts itemsets in a store. Their item i is its `items[i]`, and -1 stands for one that it lacks."""

    def __init__(self, job: Job, store: Store, items: Items) -> None:
        self.job, self.store, self.items = job, store, items

    def __call__(self, table: ItemTable) -> Vector:
        """The count of each row."""
        table = self.items[table]
        counts, occurs = np.zeros(len(table), np.int64), (table >= 0).all(axis=1)
        if table.shape[1] == 1:
            counts[occurs] = self.store.catalog.counts[table[occurs, 0]]
        elif occurs.any():
            rows, which = distinct_rows(table[occurs])
            counts[occurs] = count_itemsets(self.job, self.store, rows)[which]
        return counts


class CountingSplitter:
    """A `Splitter` for itemsets of any length. Each step asks for the counts of many sides at once."""

    most_listed = most_counted = 10**9

    def __init__(self, itemsets: SpooledItemsets, plan: Plan, counter: StoreCounter) -> None:
        self.itemsets, self.plan, self._counter, self._job = itemsets, plan, counter, itemsets.job

    def look_up(self, table: ItemTable) -> Vector:
        return self._counter(table)

    def splits(self, floors: Floors) -> Iterator[Splits]:
        for table, counts in self._tables():
            # Each step yields rules and further steps. They wait on a stack, as Python's own is too shallow.
            steps = [_Growth(self, table, counts, floors).start()]
            while steps:
                found = next(steps[-1], None)
                if found is None:
                    steps.pop()
                elif isinstance(found, Splits):
                    yield found
                else:
                    steps.append(found)

    def count(self, floors: Floors) -> dict[int, int]:
        by_length: collections.Counter[int] = collections.Counter()
        if floors.confidence:
            for splits in self.splits(floors):
                by_length.update(dict(enumerate(np.bincount(splits.lengths).tolist())))
            return dict(+by_length)
        for table, _ in self._tables():
            _, forced, free = self.plan.roles(table)
            shapes, which = distinct_rows(np.column_stack((forced.sum(axis=1), free.sum(axis=1))))
            for shape, number in zip(shapes.tolist(), np.bincount(which).tolist(), strict=True):
                by_length[table.shape[1]] += number * self.plan.number(table.shape[1], *shape)
        return dict(+by_length)

    def _tables(self) -> Iterator[tuple[Vector, Vector]]:
        """The itemsets that can give a rule."""
        for table, counts in in_tables(self.itemsets.blocks(), self._job.block_bytes // 4):
            usable = self.plan.roles(table)[0]
            if self.plan.consequent_sizes(table.shape[1]) and usable.any():
                yield table[usable], counts[usable]
            self._job.monitor.advance(len(table))


class _Growth:
    """Agrawal and Srikant's growth of consequents: only one that is confident enough gets another item.

    Where the antecedent has to be the smaller side, that side is grown instead, which rules nothing out on the way
    but has far fewer steps. A side is a row of booleans over its itemset. It starts as the items that must be on it,
    and takes free ones from left to right.
    """

    def __init__(self, splitter: CountingSplitter, table: ItemTable, counts: CountArray, floors: Floors) -> None:
        self._splitter, self._table, self._counts, self._floors = splitter, table, counts, floors
        self._length = length = table.shape[1]
        sizes = splitter.plan.consequent_sizes(length)
        _, forced, self._free = splitter.plan.roles(table)
        self._grows_right = 2 * sizes[0] <= length
        self._seeds = forced if self._grows_right else ~forced & ~self._free
        self._sizes = sizes if self._grows_right else range(length - sizes[-1], length - sizes[0] + 1)

    def start(self) -> Iterator[Any]:
        sizes = self._seeds.sum(axis=1)
        for size in np.unique(sizes[sizes <= self._sizes[-1]]).tolist():
            owners = np.flatnonzero(sizes == size).astype(np.uint32)
            yield self._judge(owners, self._seeds[owners], size)

    def _judge(self, owners: Places, sides: Marks, size: int) -> Iterator[Any]:
        """Yield the rules among sides of one size, and the step that grows them."""
        is_rule = size in self._sizes
        if is_rule or (size and self._grows_right and self._floors.confidence):
            moved = sides if self._grows_right else ~sides
            wholes = self._count(owners, ~moved)
            top, under = self._floors.confidence.as_integer_ratio()
            own, whole = (
                exact_factors(each, self._splitter.plan.transactions) for each in (self._counts[owners], wholes)
            )
            passes = (own * under >= whole * top) & (own >= self._floors.count)
            if is_rule and passes.any():
                rules = owners[passes], moved[passes]
                yield Splits.of_table(self._table, self._counts, *rules, wholes[passes], self._count(*rules))
            if self._grows_right:
                owners, sides = owners[passes], sides[passes]
        if size < self._sizes[-1] and len(owners):
            yield self._grow(owners, sides, size)

    def _grow(self, owners: Places, sides: Marks, size: int) -> Iterator[Any]:
        free = self._free[owners]
        choices = free & ~np.logical_or.accumulate((sides & free)[:, ::-1], axis=1)[:, ::-1]  # after the last taken
        choices &= size + np.cumsum(choices[:, ::-1], axis=1, dtype=np.int32)[:, ::-1] >= self._sizes[0]  # enough left
        at_once = 1 + self._splitter.itemsets.job.block_bytes // (2 * self._length)
        for first, end in portions(offsets_of(choices.sum(axis=1)), at_once):
            parents, columns = np.nonzero(choices[first:end])
            if len(parents):
                longer = sides[first + parents]
                longer[np.arange(len(parents)), columns] = True
                yield self._judge(owners[first + parents], longer, size + 1)

    def _count(self, owners: Places, sides: Marks) -> Vector:
        return self._splitter.look_up(self._table[owners][sides].reshape(len(owners), -1))
