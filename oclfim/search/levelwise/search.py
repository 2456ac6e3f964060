"""The level-wise search of SGMiner and APFMS: join each level's prefix classes, prune, and count."""

from collections.abc import Callable, Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, ranges
from oclfim.core.subsets import SetIndex, item_keys
from oclfim.search.goal import Goal
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise import product
from oclfim.search.spooled import SpooledLevel, SubsetFilter, hashes
from oclfim.search.tid import driver as tid
from oclfim.stream import Feed

COUNTERS: dict[str, Callable[[Feed, Candidates], Vector]] = {"levelwise": product.supports, "tid": tid.supports}
CANDIDATE_BYTES = 256  # at the peak of counting, when each may have a tile of its own
JOINED_AT_ONCE = 1 << 18  # few enough to prune in a CPU's cache


def next_level(feed: Feed, level: SpooledLevel, goal: Goal, method: str, whole: bool = True) -> SpooledLevel:
    """The frequent itemsets that are one item longer. Subset pruning needs the `whole` level."""
    job = feed.job
    longer = SpooledLevel(job, level.length + 1)
    subsets = SubsetFilter(level, item_keys(len(feed)), job.work_bytes // 8) if whole else None
    limit = max(1, job.work_bytes // (CANDIDATE_BYTES + 8 * level.length))
    for part in level:
        for candidates in partitions(part.sorted_pairs() if level.length == 2 else part, subsets, limit):
            longer.append(goal.allowed(candidates.keep(COUNTERS[method](feed, candidates), goal.min_count)))
    return longer


def partitions(
    level: Level, subsets: SubsetFilter | None, limit: int, earlier: Vector | None = None
) -> Iterator[Candidates]:
    """Join each itemset with the earlier ones of its class, in partitions of about `limit` candidates.

    With `earlier`, itemset i is joined only with the first `earlier[i]` of its class.
    """
    sizes = np.diff(level.class_offsets)
    firsts = np.repeat(level.class_offsets[:-1], sizes)
    earlier = np.arange(len(level)) - firsts if earlier is None else earlier
    own_hashes = hashes(level, subsets.keys) if subsets else None
    lefts: list[Vector] = []
    rights: list[Vector] = []
    for first, end in portions(offsets_of(earlier), min(limit, JOINED_AT_ONCE)):
        left, right = (
            np.repeat(np.arange(first, end), earlier[first:end]),
            ranges(firsts[first:end], earlier[first:end]),
        )
        if subsets and own_hashes is not None:
            joined = own_hashes[left] + subsets.keys[level.rows[right, -1]]
            for column in level.rows.T[:-1]:  # the subsets without either last item are the two that were joined
                kept = np.flatnonzero(subsets.may_hold(joined - subsets.keys[column[left]]))
                left, right, joined = left[kept], right[kept], joined[kept]
        lefts.append(left)
        rights.append(right)
        waiting = sum(map(len, lefts))
        if waiting and (waiting >= limit // 2 or end == len(level)):
            left, right, lefts, rights = np.concatenate(lefts), np.concatenate(rights), [], []
            start = firsts[left[0]]  # a pass reads only the rows of the classes that it counts
            yield Candidates(level[start : left[-1] + 1], left - start, right - start)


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
