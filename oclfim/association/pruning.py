"""Raise the threshold of a search for the best rules, where their measure allows it.

A rule's support, and so its leverage, is at most that of its itemset. So once any K rules are known, an itemset whose
support is below the worst of their scores cannot give one of the best. The other measures set no such bound.
"""

import dataclasses

from oclfim.association import sourcing
from oclfim.association.choose import Chooser
from oclfim.association.measures import NEAR
from oclfim.association.options import RuleOptions
from oclfim.association.plan import Plan
from oclfim.search import Miner, miner_for

BOUNDED = ("support", "leverage")
LEAST_PRUNED = 1 << 20  # itemsets; fewer are split sooner than a threshold is found
FIRST_TRIAL, GROWTH = 1 << 12, 16  # itemsets in the first trial, and times as many in each later one
AMPLE_TRIAL = 1 << 16  # if one so large gives K rules, no larger one is made for a better bound
MOST_SECONDS, MOST_COUNTED = 10, 10**10  # to count the itemsets; beyond that the job is left to be refused


def pruned_chooser(miner: Miner, options: RuleOptions) -> Chooser | None:
    """None if nothing can be pruned. What is pruned is still counted, as each of its rules is a test."""
    job, store, query, catalog = miner.job, miner.store, miner.query, miner.store.catalog
    plan, best, by = Plan(options, miner.labels, catalog.transactions, query.min_length), options.best, options.by
    is_plain = query.target == "all" and query.top_k is None and not query.require and not plan.filters_items
    if not best or by not in BOUNDED or not is_plain or options.max_fdr is not None:
        return None
    whole = miner.asking(dataclasses.replace(sourcing.narrowed(query, plan), min_length=1))
    # Ranks must stop together, and their clocks differ.
    by_length = whole.count(seconds=MOST_SECONDS) if job.ranks.size == 1 else whole.count(enough=MOST_COUNTED)
    if whole.stopped_early:
        return None
    itemsets, min_count, tried = sum(by_length.values()), miner.min_count, max(FIRST_TRIAL, GROWTH * best)

    def chooser_at(count: int) -> Chooser:
        splitter = sourcing.from_search(Miner(job, store, query, count), options)
        return Chooser(splitter, catalog.longest, by_length)

    while itemsets >= max(LEAST_PRUNED, GROWTH * tried):
        commonest = dataclasses.replace(sourcing.narrowed(query, plan), top_k=tried, min_length=plan.shortest)
        trial_count = miner_for(job, store, commonest, miner.min_count).min_count
        if trial_count == miner.min_count:
            break
        if len(found := chooser_at(trial_count).collect()) >= best:
            min_count = max(min_count, int(found.evidence.scores(by).min() * catalog.transactions * (1 - 2 * NEAR)))
            if min_count >= trial_count // 2 or tried >= AMPLE_TRIAL:
                break
        tried *= GROWTH
    return chooser_at(min_count) if min_count > miner.min_count else None
