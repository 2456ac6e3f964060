"""Find the threshold that gives the k most frequent itemsets."""

import contextlib
import dataclasses
import itertools
import math

import numpy as np

from oclfim.core.arrays import CountArray, Sizes, run_sums
from oclfim.core.families import Block
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.runtime.threads import Stream
from oclfim.search.methods import Found
from oclfim.search.miner import Miner
from oclfim.search.position import Position
from oclfim.search.query import Query
from oclfim.search.twins import TooManyTwins
from oclfim.store import Store

FIRST_STEP = 0.7  # by which a threshold that gives too few itemsets is lowered, until a trend shows
STEPS = 0.15, 0.9  # the least and the most that a trend may make of it
AIM = 1.5  # times K: a search that finds slightly too few is wasted, and one far too low is slow
SPARE_TIMES, SPARE = 4, 1 << 18  # itemsets beyond K that are cheaper to list than to search for a closer threshold
MOST_OPTIONAL = 900  # items of a family that count towards its size, which must fit a float


def miner_for(job: Job, store: Store, query: Query, min_count: int) -> Miner:
    """A miner for the query, with its threshold raised as far as `top_k` allows."""
    if query.top_k is None:
        return Miner(job, store, query, min_count)
    if query.target == "maximal":  # a higher threshold would make other itemsets maximal
        trial = _Trial(Miner(job, store, query, min_count), query.top_k, math.inf)
        return _Replay(trial, query, min_count, trial.kth_count)
    threshold, whole = _top_k_threshold(job, store, query, min_count, query.top_k)
    return _Replay(whole, query, threshold, threshold) if whole else Miner(job, store, query, threshold)


def _top_k_threshold(job: Job, store: Store, query: Query, lowest: int, k: int) -> tuple[int, "_Trial | None"]:
    """The count of the k-th itemset, and a whole search at or below it if one was made."""
    counts, floor = store.catalog.counts, max(lowest, store.catalog.floor)
    too_high, too_low = int(counts.max(initial=0)) + 1, None
    # The k-th item's count would do, and is a good first step down unless items occur together a great deal.
    guess = max(floor, int(np.sort(counts)[-min(k, len(counts))]) if len(counts) else 0, int(too_high * FIRST_STEP))
    last = None  # the threshold before, and how many it gave
    while too_high > floor and (too_low is None or too_high - too_low > 1):
        trial = _Trial(Miner(job, store, dataclasses.replace(query, top_k=None), guess), k, SPARE_TIMES * k + SPARE)
        if trial.is_whole and (trial.found >= k or guess == lowest):
            return trial.kth_count, trial
        too_high, too_low = (guess, too_low) if trial.is_whole else (too_high, trial.kth_count)
        if too_low is None:
            guess, last = max(floor, int(guess * _step_down(last, guess, trial.found, k))), (guess, trial.found)
        else:
            guess = (too_high + too_low) // 2
        del trial
    return lowest if too_low is None else too_low, None


def _step_down(last: tuple[int, float] | None, threshold: int, found: float, k: int) -> float:
    """The factor that would lower a threshold to give enough itemsets, if their number grew as a power of it."""
    if last is None or not 0 < last[1] < found:
        return FIRST_STEP
    least, most = STEPS
    power = math.log(found / last[1]) / math.log(last[0] / threshold)
    return min(most, max(least, math.exp((math.log(found / AIM) - math.log(k)) / power)))


class _Trial:
    """A search that keeps what may be among the top k, and is given up once it has found `too_many` itemsets."""

    def __init__(self, miner: Miner, k: int, too_many: float) -> None:
        self.job, self.store, self.items = miner.job, miner.store, miner.items
        self.kth_count = miner.min_count  # among the itemsets found so far; the threshold while those are fewer
        self.blocks = Spool(miner.job.scratch, miner.job.budget)
        self.found, self.is_whole = 0.0, False
        self._counts: CountArray = np.empty(0, np.int64)  # rising
        self._numbers: Sizes = np.empty(0)  # the itemsets with each of those, as floats
        with contextlib.suppress(TooManyTwins), contextlib.closing(miner.blocks()) as blocks:
            for block in blocks:
                self._add(block, min(k, 2**MOST_OPTIONAL))
                if self.found >= too_many:
                    break
            else:
                self.is_whole = True
        if not self.is_whole:
            self.blocks.close()

    def _add(self, block: Block, k: int) -> None:
        sizes = np.exp2(np.minimum(run_sums(block.items & 1, block.offsets), MOST_OPTIONAL))
        self._counts, which = np.unique(np.concatenate((self._counts, block.counts)), return_inverse=True)
        self._numbers = np.bincount(which, np.concatenate((self._numbers, sizes)))
        self.found += float(sizes.sum())
        if len(reached := np.flatnonzero(np.cumsum(self._numbers[::-1]) >= float(k))):
            self.kth_count = int(self._counts[::-1][reached[0]])
        block = block.where(block.counts >= self.kth_count)
        self.blocks.append(block.offsets, block.items, block.counts)


class _Replay(Miner):
    """A miner whose itemsets a trial has already found."""

    def __init__(self, trial: _Trial, query: Query, min_count: int, least_reported: int) -> None:
        super().__init__(trial.job, trial.store, query, min_count, least_reported)
        self._trial = trial

    def _found(
        self, listing: bool, after: Position | None = None, pause_seconds: float = math.inf, pooled: bool = True
    ) -> Stream[Found]:
        if after is not None or pause_seconds < math.inf or not pooled:  # those need a search of their own
            yield from super()._found(listing, after, pause_seconds, pooled)
            return
        numbers = np.zeros(len(self.store.catalog.counts), np.uint32)
        numbers[self.items] = np.arange(len(self.items))
        numbers = numbers[self._trial.items]
        for block in itertools.starmap(Block, self._trial.blocks.records()):
            yield block.where(block.counts >= self._least_reported).renumbered(numbers)
