"""Rules from itemsets that lack their subsets, such as closed ones. The counts come from the transactions."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from oclfim.association.measures import exact_factors
from oclfim.association.options import RuleOptions
from oclfim.association.splits import NOT_LEFT, NOT_RIGHT, Plan, Splits
from oclfim.association.table import SubsetTable, capacity
from oclfim.core.arrays import Vector, offsets_of, portions
from oclfim.core.errors import InputError
from oclfim.core.labels import Labels, find_labels
from oclfim.core.ragged import distinct_rows
from oclfim.core.subsets import SetIndex
from oclfim.results import ItemsetTables
from oclfim.runtime.job import Job
from oclfim.search import Miner, Query, count_itemsets
from oclfim.store import Catalog, Store

LOOKUPS_WORTH_A_TABLE = 20_000
ITEMSETS_PER_LOOKUP = 30  # that are mined and tabled in the time of one count in the transactions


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


def find_items(catalog: Catalog, labels: Labels) -> Vector:
    """The store's item for each label, or -1 if it has none."""
    return find_labels(catalog.labels(np.arange(len(catalog.counts))), labels.tolist())


def counter(job: Job, store: Store, items: Vector) -> Callable[[Vector], Vector]:
    """Counts a table of itemsets, a row each, in which i stands for item `items[i]` of the store."""

    def count_rows(table: Vector) -> Vector:
        if table.shape[1] == 1:
            return store.catalog.counts[items[table[:, 0]]]
        rows, which = distinct_rows(table)
        return count_itemsets(job, store, items[rows])[which]

    return count_rows


class Recount:
    """Item i of the itemsets is item `items[i]` of the store."""

    def __init__(self, job: Job, itemsets: ItemsetTables, plan: Plan, store: Store, items: Vector) -> None:
        self._job, self._tables, self._plan = job, itemsets.tables, plan
        self.by_length = {length: len(counts) for length, (_, counts) in itemsets.tables.items()}
        self._count_rows = self._from_table(store, items) or counter(job, store, items)

    def _from_table(self, store: Store, items: Vector) -> Callable[[Vector], Vector] | None:
        """Where the frequent itemsets are not many more than the lookups, it is quicker to mine them all."""
        job, plan = self._job, self._plan
        lookups = sum(length * number for length, number in self.by_length.items())
        if lookups < LOOKUPS_WORTH_A_TABLE:
            return None
        min_count = min(int(counts.min()) for _, counts in self._tables.values())
        miner = Miner(job, store, Query(max_length=max(self._tables)), min_count)
        miner.count(enough=min(ITEMSETS_PER_LOOKUP * lookups, capacity(job, plan.transactions) // 2))
        if miner.stopped_early:
            return None
        with contextlib.closing(miner.blocks()) as blocks:
            table = SubsetTable(job, blocks, Plan(RuleOptions(), miner.labels, plan.transactions))
        places = np.zeros(len(store.catalog.counts), np.uint32)
        places[miner.items] = np.arange(len(miner.items))
        own = places[items]
        return lambda rows: table.look_up(own[rows])

    def look_up(self, table: Vector) -> Vector:
        """The counts of subsets of the itemsets, given as rows."""
        return self._count_rows(table) if len(table) else np.empty(0, np.int64)

    def splits(self) -> Iterator[Splits]:
        """The rules that meet the plan's confidence, its sizes and its bans."""
        for length, (table, counts) in self._tables.items():
            if sizes := self._plan.consequent_sizes(length):
                at_once = 1 + self._job.block_bytes // (2 * length * length)
                for first in range(0, len(table), at_once):
                    yield from self._split(table[first : first + at_once], counts[first : first + at_once], sizes)

    def _split(self, table: Vector, counts: Vector, sizes: range) -> Iterator[Splits]:
        """Agrawal and Srikant's growth of consequents: only one that is confident enough gets another item."""
        plan, length = self._plan, table.shape[1]
        movable, forced = plan.flags[table] & NOT_RIGHT == 0, plan.flags[table] & NOT_LEFT != 0
        top, under = plan.confidence.as_integer_ratio()

        def grow(owners: Vector, moved: Vector, size: int) -> Iterator[Iterator]:
            later = ~np.logical_or.accumulate(moved[:, ::-1], axis=1)[:, ::-1]
            skipped = forced[owners] & later
            choices = movable[owners] & later & (np.cumsum(skipped, axis=1) == skipped)  # passes no forced item
            limit = 1 + self._job.block_bytes // (2 * length)
            for first, end in portions(offsets_of(choices.sum(axis=1)), limit):
                parents, columns = np.nonzero(choices[first:end])
                own, longer = owners[first + parents], moved[first + parents]
                longer[np.arange(len(own)), columns] = True
                yield judge(own, longer, size + 1)

        def judge(owners: Vector, moved: Vector, size: int) -> Iterator:
            antecedent_counts = self.look_up(table[owners][~moved].reshape(-1, length - size))
            own, whole = (exact_factors(array, plan.transactions) for array in (counts[owners], antecedent_counts))
            confident = own * under >= whole * top
            owners, moved, antecedent_counts = owners[confident], moved[confident], antecedent_counts[confident]
            if size in sizes:
                done = ~(forced[owners] & ~moved).any(axis=1)
                consequent_counts = self.look_up(table[owners[done]][moved[done]].reshape(-1, size))
                yield Splits.of_table(
                    table, counts, owners[done], moved[done], antecedent_counts[done], consequent_counts
                )
            if size < sizes[-1] and len(owners):
                yield grow(owners, moved, size)

        # Each step yields rules and further steps. They wait on a stack, as Python's own is too shallow.
        steps: list[Iterator] = [grow(np.arange(len(table), dtype=np.uint32), np.zeros(table.shape, bool), 0)]
        while steps:
            found = next(steps[-1], None)
            if found is None:
                steps.pop()
            elif isinstance(found, Splits):
                yield found
            else:
                steps.append(found)
