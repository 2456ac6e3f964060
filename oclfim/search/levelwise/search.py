"""The level-wise search of SGMiner and APFMS: join each level's prefix classes, prune, and count."""

from collections.abc import Callable, Iterator

import numpy as np

from oclfim.core.subsets import SetIndex, item_keys
from oclfim.device import Data
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.goal import Goal
from oclfim.search.level import Level
from oclfim.search.levelwise import product, sparse
from oclfim.search.levelwise.join import Joins, SubsetFilter, joins
from oclfim.search.pairs.select import pick_frequent
from oclfim.search.spooled import SpooledLevel
from oclfim.search.tid import driver as tid
from oclfim.search.views import queue_beside
from oclfim.stream import Feed

CANDIDATE_BYTES = 256  # at the peak of counting by tiles, when each may have a tile of its own
MOST_CANDIDATES = 1 << 22  # in a partition; placing more in tiles would keep a signal waiting


def _on_bitmaps(feed: Feed, joins: Joins) -> Data:
    """Count by tiles of whole rows or, where that is cheaper, only on the lanes that are not empty."""
    kernel = cheapest(CostModel(feed).bitmaps(joins))[0]
    return sparse.supports(feed, joins) if kernel == "sparse" else product.supports(feed, joins)


COUNTERS: dict[str, Callable[[Feed, Joins], Data]] = {"levelwise": _on_bitmaps, "tid": tid.supports}


def next_level(feed: Feed, level: SpooledLevel, goal: Goal, method: str, whole: bool = True) -> SpooledLevel:
    """The frequent itemsets that are one item longer. Subset pruning needs the `whole` level."""
    job = feed.job
    longer = SpooledLevel(job, level.length + 1)
    subsets = SubsetFilter(level, item_keys(len(feed)), job.work_bytes // 8 if whole else 0)
    limit = max(1, min(MOST_CANDIDATES, job.work_bytes // (CANDIDATE_BYTES + 8 * level.length)))
    for part in level:
        for candidates in joins(part.sorted_pairs() if level.length == 2 else part, subsets, limit):
            longer.append(goal.allowed(_frequent(feed, candidates, COUNTERS[method](feed, candidates), goal.min_count)))
        feed.check_deadline()
    return longer


def _frequent(feed: Feed, candidates: Joins, counts: Data, min_count: int) -> Level:
    queue = queue_beside(feed, counts)
    chosen, values = pick_frequent(feed, queue, queue.put(counts), range(len(candidates)), min_count)
    rows = candidates.spelled(queue, chosen)
    return Level(rows, queue.get(values).astype(np.int64))


def generators_among(feed: Feed, level: SpooledLevel, shorter: SpooledLevel) -> SpooledLevel:
    """The itemsets all of whose subsets are `shorter` generators with a higher count."""
    result = SpooledLevel(feed.job, level.length)
    for part in level:
        feed.check_deadline()
        passed = np.zeros(len(part), np.int64)
        for subsets in shorter:
            for own, other in SetIndex(subsets.rows, len(feed)).subsets_of(part.rows):
                passed[own] += part.counts[own] < subsets.counts[other]
        result.append(part[passed == level.length])
    return result


def condensed(feed: Feed, level: SpooledLevel, longer: SpooledLevel, goal: Goal) -> Iterator[Level]:
    """The closed or maximal itemsets of a level, as the next level shows them."""
    for part in level:
        covered, index = np.zeros(len(part), bool), SetIndex(part.rows, len(feed))
        for supersets in longer:
            feed.check_deadline()
            for other, own in index.subsets_of(supersets.rows):
                covered[own if goal.target == "maximal" else own[part.counts[own] == supersets.counts[other]]] = True
        yield part[~covered]
