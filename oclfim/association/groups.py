"""Rules for the groups of a bundle, made in one go from one table of subsets. See search/groups.py.

A rule's confidence does not depend on its group's total, so the device applies that threshold to all groups at once.
Each group's chooser then judges its own rules by the other measures.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from oclfim.association import sourcing, table
from oclfim.association.options import RuleOptions
from oclfim.association.plan import Floors, Plan
from oclfim.association.recount import CountingSplitter
from oclfim.association.splits import Splits
from oclfim.association.splitter import TableSplitter
from oclfim.association.spooled import SpooledItemsets
from oclfim.core.arrays import Vector, run_sums
from oclfim.core.families import Block
from oclfim.core.ragged import ItemLists
from oclfim.search.groups import BundleAnswer, GroupMiner, TooMany


class BundleRules:
    """The options name items by their very labels. Raises `TooMany` if the rules or the subsets cannot be held."""

    def __init__(self, answer: BundleAnswer, options: RuleOptions) -> None:
        self.answer, self.options = answer, options
        job, query, most = answer.job, answer.query, int(answer.bundle.transactions.max())
        plan = Plan(options, answer.known.labels, most, query.min_length)
        plan.labels, plan.flags = plan.labels[answer.row_labels], plan.flags[answer.row_labels]
        itemsets = subsets = self._spooled(answer)
        if not query.holds_subsets:
            every = dataclasses.replace(query, target="all", require=(), min_length=1, top_k=None)
            subsets = self._spooled(answer.for_query(dataclasses.replace(every, max_length=itemsets.longest or 1)))
        if subsets.size > table.capacity(job, most) // 2 or itemsets.longest >= table.LENGTHS:
            raise TooMany
        self.splitter = sourcing.from_complete(itemsets, plan, subsets)
        self.floors = Floors() if options.max_fdr is not None else Floors(plan.floors().confidence)
        self._parts: list[tuple[Splits, list[int], list[int]]] = []
        room = job.work_bytes // 4
        for splits in self.splitter.splits(self.floors):
            if (room := room - splits.itemsets.items.nbytes - 16 * len(splits.itemsets) - 24 * len(splits)) < 0:
                raise TooMany
            self._parts.append(self._by_group(splits))

    def of_group(self, place: int) -> Iterator[Splits]:
        for splits, itemset_offsets, rule_offsets in self._parts:
            first, end = itemset_offsets[place : place + 2]
            if len(own := splits[slice(*rule_offsets[place : place + 2])]):
                itemsets, owners = own.itemsets.between(first, end), own.owners - np.uint32(first)
                yield dataclasses.replace(own, itemsets=itemsets, counts=own.counts[first:end], owners=owners)

    def _spooled(self, answer: BundleAnswer) -> SpooledItemsets:
        return SpooledItemsets(answer.job, answer.families.pieces(1 + answer.job.block_bytes // 4))

    def _by_group(self, splits: Splits) -> tuple[Splits, list[int], list[int]]:
        """A copy in each group's own item numbers, and where each group's itemsets and rules begin in it."""
        answer, lists = self.answer, splits.itemsets
        places = answer.row_places[lists.items]  # rising, as the families come by group
        items = lists.items - answer.row_offsets.astype(np.uint32)[places]
        itemset_offsets = np.searchsorted(places[lists.offsets[:-1]], np.arange(len(answer.row_offsets)))
        splits = splits[np.argsort(splits.owners, kind="stable")]
        splits = dataclasses.replace(
            splits, itemsets=ItemLists(lists.offsets.copy(), items), counts=splits.counts.copy()
        )
        return splits, itemset_offsets.tolist(), np.searchsorted(splits.owners, itemset_offsets).tolist()


class GroupSplitter(CountingSplitter):
    """A `Splitter` for one group, whose rules are made already. Like its base, it counts the tests on the host."""

    most_listed, most_counted = TableSplitter.most_listed, TableSplitter.most_counted

    def __init__(self, rules: BundleRules, miner: GroupMiner) -> None:
        self._rules, self._place, self._job = rules, miner.place, miner.job
        self.itemsets = _GroupItemsets(miner)
        self.plan = Plan(rules.options, miner.labels, miner.store.catalog.transactions, miner.query.min_length)

    def look_up(self, table: Vector) -> Vector:
        return self._rules.splitter.look_up(table + self._rules.answer.row_offsets[self._place])

    def splits(self, floors: Floors) -> Iterator[Splits]:
        for splits in self._rules.of_group(self._place):
            if floors.confidence and not self._rules.floors.confidence:
                splits = splits[splits.evidence(self.plan.transactions, 1).reaches("confidence", floors.confidence)]
            if len(splits):
                yield splits


class _GroupItemsets(SpooledItemsets):
    """A group's itemsets where they lie, with neither a spool nor a launch."""

    def __init__(self, miner: GroupMiner) -> None:
        self.job, self._miner, self._by_length = miner.job, miner, miner.count()
        self.size, self.longest = sum(self._by_length.values()), max(self._by_length, default=0)
        self.least_count = int(miner.families.counts.min(initial=1 << 62))

    @property
    def by_length(self) -> dict[int, int]:
        return self._by_length

    def families(self) -> Iterator[tuple[Block, Vector]]:
        return ((block, run_sums(block.items & 1, block.offsets)) for block in self._miner.blocks())
