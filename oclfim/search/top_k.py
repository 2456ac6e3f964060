"""Find the threshold that gives the k most frequent itemsets."""

import dataclasses
import math

import numpy as np

from oclfim.core.arrays import run_sums
from oclfim.runtime.job import Job
from oclfim.search.miner import Miner
from oclfim.search.query import Query
from oclfim.store import Store

TOP_K_STEP = 0.7  # by which a threshold that gives too few itemsets is lowered, until a trend shows
TOP_K_STEPS = 0.3, 0.9  # the least and the most that a trend may make of it
TOP_K_SPARE = 1 << 18  # itemsets beyond K that are cheaper to list than to search for a closer threshold


def miner_for(job: Job, store: Store, query: Query, min_count: int) -> Miner:
    """A miner for the query, with its threshold raised as far as `top_k` allows."""
    if query.top_k is None:
        return Miner(job, store, query, min_count)
    if query.target == "maximal":  # a higher threshold would make other itemsets maximal
        least = _kth_count(Miner(job, store, query, min_count), query.top_k)
        return Miner(job, store, query, min_count, least_reported=least)
    return Miner(job, store, query, _top_k_threshold(job, store, query, min_count, query.top_k))


def _top_k_threshold(job: Job, store: Store, query: Query, lowest: int, k: int) -> int:
    """The count of the k-th itemset. Counting is far quicker than listing, so thresholds are tried by counting."""
    counts, floor = store.catalog.counts, max(lowest, store.catalog.floor)
    many = 2 * k + TOP_K_SPARE
    too_high, too_low = int(counts.max(initial=0)) + 1, None
    # The k-th item's count would do, and is a good first step down unless items occur together a great deal.
    guess = max(floor, int(np.sort(counts)[-min(k, len(counts))]) if len(counts) else 0, int(too_high * TOP_K_STEP))
    last = None  # the threshold before, and how many it gave
    while too_high > floor and (too_low is None or too_high - too_low > 1):
        miner = Miner(job, store, dataclasses.replace(query, top_k=None), guess)
        found = sum(miner.count(enough=many).values())
        if k <= found < many:
            return guess if guess + 1 == too_high else _kth_count(miner, k)
        too_high, too_low = (guess, too_low) if found < k else (too_high, guess)
        if too_low is None:
            guess, last = max(floor, int(guess * _step_down(last, guess, found, k))), (guess, found)
        else:
            guess = (too_high + too_low) // 2
    return lowest if too_low is None else too_low


def _step_down(last: tuple[int, int] | None, threshold: int, found: int, k: int) -> float:
    """The factor that would lower a threshold to give k itemsets, if their number grew as a power of it."""
    if last is None or not 0 < last[1] < found:
        return TOP_K_STEP
    least, most = TOP_K_STEPS
    power = math.log(found / last[1]) / math.log(last[0] / threshold)
    return min(most, max(least, (found / k) ** (1 / power)))


def _kth_count(miner: Miner, k: int) -> int:
    counts, numbers = np.empty(0, np.int64), np.empty(0, np.int64)
    for block in miner.blocks():
        counts, which = np.unique(np.concatenate((counts, block.counts)), return_inverse=True)
        numbers = np.bincount(which, np.concatenate((numbers, 1 << run_sums(block.items & 1, block.offsets))))
    reached = np.flatnonzero(np.cumsum(numbers[::-1]) >= k)
    return int(counts[::-1][reached[0]]) if len(reached) else miner.min_count
