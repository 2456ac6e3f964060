"""The one choice of where rules come from: which itemsets are mined, and where their subsets' counts are found.

the itemsets to split                    the counts of their subsets
all the frequent ones                    a table of the same itemsets
closed, maximal or constrained ones,     a table of all the frequent itemsets, if those are few enough,
or those that the item filters allow     and else the transactions
"""

import contextlib
import dataclasses

import numpy as np

from oclfim.association import table
from oclfim.association.options import NO_LIMIT, RuleOptions
from oclfim.association.plan import NEEDED, NOT_LEFT, NOT_RIGHT, NOWHERE, Plan
from oclfim.association.recount import CountingSplitter, StoreCounter
from oclfim.association.splitter import Splitter, TableSplitter
from oclfim.association.spooled import SpooledItemsets
from oclfim.association.table import SubsetTable
from oclfim.core.arrays import CountArray, Items
from oclfim.core.errors import LimitError
from oclfim.core.families import Block
from oclfim.core.sizes import format_size
from oclfim.results.summary import explosion, rough
from oclfim.runtime.threads import Stream
from oclfim.search import Miner, Query

LOOKUPS_WORTH_A_TABLE = 20_000
ITEMSETS_PER_LOOKUP = 30  # that are mined and tabled in the time of one count in the transactions
QUICKLY_TABLED = 1 << 20  # itemsets; up to so many, a search of a large part of the transactions is not pruned
SMALL_PART = 16  # one transaction in so many
MOST_SEARCHES = 32  # one for each item that a side may hold
COUNT_AFTER = 1 << 24  # itemsets, after which the rest are counted, to learn early that they are too many
VERY_LONG, BRIEF_LOOK = 2000, 2  # items of a transaction, and seconds
MOST_RECOUNTED = 1 << 27  # itemsets


def from_search(miner: Miner, options: RuleOptions) -> Splitter:
    """For the miner's itemsets. Items keep their places in its labels."""
    job, catalog = miner.job, miner.store.catalog
    plan = Plan(options, miner.labels, catalog.transactions, miner.query.min_length)
    query = narrowed(miner.query, plan)
    pruned, part = _pruned(query, plan, catalog.counts[miner.items])
    can_hold_subsets = query.target in ("all", "generators") and not query.require
    if can_hold_subsets and (pruned is None or part * SMALL_PART > plan.transactions):
        search = miner.asking(dataclasses.replace(query, min_length=1))  # now every subset is found too
        fitting, certain = table.capacity(job, plan.transactions), _evident_itemsets(search)
        too_many = f"more than the {fitting:,} whose counts fit in {format_size(table.room(job))}"
        itemsets, most = SpooledItemsets(job), fitting if pruned is None else min(fitting, QUICKLY_TABLED)
        if certain <= most and _gather(itemsets, search, miner.items, most):
            return from_complete(itemsets, plan)
        if pruned is None:
            raise _too_many(search, too_many, certain)
    itemsets = SpooledItemsets(job)
    for own in [query] if pruned is None else pruned:
        if not _gather(itemsets, search := miner.asking(own), miner.items, MOST_RECOUNTED):
            raise _too_many(search, "too many to count their subsets one by one")
    return from_incomplete(itemsets, plan, StoreCounter(job, miner.store, miner.items))


def from_complete(itemsets: SpooledItemsets, plan: Plan, subsets: SpooledItemsets | None = None) -> Splitter:
    """For itemsets whose subsets are all among them, or among `subsets`."""
    subsets = subsets or itemsets
    if subsets.size > table.capacity(subsets.job, plan.transactions) // 2:
        subsets.spill()
    return TableSplitter(itemsets, plan, SubsetTable(subsets, len(plan.labels), plan.transactions))


def from_incomplete(itemsets: SpooledItemsets, plan: Plan, counter: StoreCounter) -> Splitter:
    """Where all the frequent itemsets are not many more than the lookups, it is quicker to mine and table them."""
    job, catalog, by_length = itemsets.job, counter.store.catalog, itemsets.by_length
    lookups = sum(length * number for length, number in by_length.items())
    if not plan.filters_items and not plan.floors().confidence:
        lookups = max(lookups, sum(plan.unfiltered(by_length).values()))
    if lookups >= LOOKUPS_WORTH_A_TABLE and itemsets.longest < table.LENGTHS:
        others = np.setdiff1d(np.flatnonzero(catalog.counts >= itemsets.least_count), counter.items)
        query = Query(max_length=itemsets.longest, exclude=catalog.labels(others).tolist())
        miner = Miner(job, counter.store, query, itemsets.least_count)
        miner.count(enough=min(ITEMSETS_PER_LOOKUP * lookups, table.capacity(job, plan.transactions) // 2))
        if not miner.stopped_early:
            with contextlib.closing(_blocks(miner, counter.items)) as blocks:
                subsets = SpooledItemsets(job, blocks)
            return from_complete(itemsets, plan, subsets)
    return CountingSplitter(itemsets, plan, counter)


def narrowed(query: Query, plan: Plan) -> Query:
    """The query without the itemsets that are too long for a rule, or that hold an item which neither side may."""
    longest = min(plan.options.max_antecedent + plan.options.max_consequent, query.max_length or NO_LIMIT)
    # The top of the maximal itemsets is known only to the miner that was made for it.
    if longest < NO_LIMIT and (query.target != "maximal" or query.top_k is None):
        query = dataclasses.replace(query, max_length=max(longest, query.min_length))
    if query.target != "all":  # to leave an item out would change what is closed
        return query
    unusable = set(plan.labels[plan.flags & NOWHERE == NOWHERE].tolist()) - set(query.require)
    return dataclasses.replace(query, exclude=[*query.exclude, *unusable])


def _pruned(query: Query, plan: Plan, counts: CountArray) -> tuple[list[Query] | None, int]:
    """Queries that between them give, once each, the itemsets that the item filters leave; None if they leave most.

    Also a bound on the transactions that they search. Every such itemset holds the needed items, and one of those
    that a side may hold. So there is a query for each of the latter, without the ones before it.
    """
    if query.target == "generators" or (query.target == "maximal" and query.top_k is not None):
        return None, plan.transactions
    needed = np.flatnonzero(plan.flags & NEEDED)
    if len(needed) < plan.needed or (plan.flags[needed] == NEEDED | NOWHERE).any():
        return [], 0
    require = [*query.require, *plan.labels[needed].tolist()]
    part = int(counts[needed].min(initial=plan.transactions))
    sides = (np.flatnonzero(plan.flags & ban == 0) for ban in (NOT_LEFT, NOT_RIGHT))
    most = MOST_SEARCHES if query.target == "all" else 1  # as several need `exclude`
    totals = {tuple(side): sum(counts[side].tolist()) for side in sides if len(side) <= most and plan.filters_items}
    side = min(totals, key=totals.__getitem__, default=None)
    if side is not None and totals[side] < part:
        choices = plan.labels[list(side)].tolist()
        queries = [
            dataclasses.replace(query, require=[*require, label], exclude=[*query.exclude, *choices[:place]])
            for place, label in enumerate(choices)
            if not set(require) & set(choices[:place])
        ]
        return queries, totals[side]
    return ([dataclasses.replace(query, require=require)] if len(needed) else None), part


def _blocks(miner: Miner, items: Items) -> Stream[Block]:
    """The miner's blocks, in which i now stands for item `items[i]` of the store."""
    same = np.array_equal(miner.items, items)
    numbers = np.zeros(len(miner.store.catalog.counts) + 1, np.uint32)  # the last is for items that the store lacks
    numbers[items] = np.arange(len(items))
    numbers = numbers[miner.items]
    with contextlib.closing(miner.blocks()) as blocks:
        yield from (block if same else block.renumbered(numbers) for block in blocks)


def _gather(itemsets: SpooledItemsets, miner: Miner, items: Items, most: int) -> bool:
    """Add the miner's itemsets, unless that makes more than `most`."""
    before, count_after = itemsets.size, COUNT_AFTER
    with contextlib.closing(_blocks(miner, items)) as blocks:
        for block in blocks:
            itemsets.add(block)
            if itemsets.size > most:
                return False
            if itemsets.size > count_after:
                count_after = most
                if before + sum(miner.count(enough=most + 1).values()) > most:
                    return False
    return True


def _evident_itemsets(miner: Miner) -> int:
    """A lower bound on all the frequent itemsets, from a brief look for a long one, or 0.

    Very long transactions that repeat have so many frequent pairs that the search would be slow to find anything.
    """
    query, sizes = miner.query, [size for size, _ in miner.store.catalog.longest[: miner.min_count]]
    if (
        min(len(miner.items), min(sizes, default=0)) < VERY_LONG
        or query.target != "all"
        or query.max_length
        or miner.job.ranks.size > 1
    ):
        return 0
    closed = miner.asking(dataclasses.replace(query, target="closed", min_length=table.LENGTHS))
    return (1 << max(closed.count(enough=1, seconds=BRIEF_LOOK), default=0)) - 1


def _too_many(miner: Miner, why: str, certain: int = 0) -> LimitError:
    alone = miner.job.ranks.size == 1  # ranks must stop together, and their clocks differ
    number = certain or sum((miner.count(seconds=1) if alone else miner.count(enough=MOST_RECOUNTED)).values())
    bound = "at least " if certain or miner.stopped_early else ""
    return LimitError(
        f"the rules would come from {bound}{rough(number)} itemsets, {why}. "
        f"{explosion(miner.store.catalog.longest)}Raise the threshold, --memory or --device-memory; or pass "
        "--max-length, --max-antecedent with --max-consequent, --consequent, --max-transaction-size, or --target "
        "closed or maximal."
    )
