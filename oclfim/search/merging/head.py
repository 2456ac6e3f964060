"""Merge the transactions that are alike in their commoner rows, for the projections that need no others.

    rows   | head: a log's fields, which repeat together | tail: rarer rows, such as users, that tell them apart |

A projection's members are commoner than its prefix. So those of the head's prefixes can be gathered from a store that
is merged by the head alone. A closed search keeps the tail's guards there in a weaker form. A maximal search needs
their counts, so it compares them too, and leaves out the commonest prefixes if their guards would spoil the merging.
"""

import bisect
import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Rows, ceil_div
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.deep import merge
from oclfim.search.deep.sizes import ProjectionSizes
from oclfim.search.merging import whole
from oclfim.search.merging.base import GIVING_UP, SAMPLE, Merging
from oclfim.search.spooled import SpooledLevel
from oclfim.stream import Feed

ENDS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1)  # where a head may end, as shares of the prefixes' entries
STARTS = (0.7, 0.5, 0.35, 0.2, 0.1, 0)  # and where that of a maximal search may then start
MOST_KEPT = 0.6  # of a sample's columns, by the smallest head. All the chunks together keep less
SURELY_FEW, GROWTH = 0.25, 1.3  # a larger head may keep this share, or so many times what the smallest does
LEAST_GAIN = 2  # times its own cost, that merging must stand to save
SAMPLE_GAIN = 30  # and times that of the first sample, which is all that data without repeats pays


class Head:
    """Some prefixes, and the rows of their projections. `guarded` says whether the guards are among those."""

    def __init__(self, feed: Feed, pairs: SpooledLevel, plan: ProjectionSizes, prefixes: Rows, guarded: bool) -> None:
        self._feed, self._pairs, self._plan, self.prefixes, self._guarded = feed, pairs, plan, prefixes, guarded

    def may_pay(self, model: CostModel) -> bool:
        plan, chunks, sizes = self._plan, self._feed.chunk_count, self._plan.sizes(self.prefixes)
        at_stake = cheapest(model.gather(self.prefixes, sizes, plan.guarded))[1] + model.search(self.prefixes, sizes)
        most_rows = np.flatnonzero(plan.members + plan.guards) if plan.guarded else np.arange(self.prefixes[-1] + 1)
        return at_stake > model.merge(most_rows) * max(LEAST_GAIN, SAMPLE_GAIN * ceil_div(chunks, SAMPLE) / chunks)

    def merged_feed(self) -> Feed | None:
        """Its rows are numbered like the feed's."""
        with contextlib.suppress(*GIVING_UP):
            if store := self.merging.merged(self._feed.check_deadline):
                merged = Feed(self._feed.job, store, np.arange(len(self._feed)))
                merged.deadline = self._feed.deadline
                return merged
        return None

    @functools.cached_property
    def merging(self) -> Merging[Any]:
        feed, is_own = self._feed, np.zeros(len(self._feed), bool)
        is_own[self.prefixes] = True
        is_used = is_own.copy()
        for part in self._pairs:
            rarer, commoner = part.rows.T
            is_used[commoner[is_own[rarer]]] = True
            if self._guarded:
                is_used[rarer[is_own[commoner] & self._plan.are_guards(part)]] = True
        compared = is_used if self._plan.goal.target == "maximal" else is_used[: self.prefixes[-1] + 1]
        return whole.merging_for(feed.job, feed.store, feed.items, np.flatnonzero(is_used), int(compared.sum()))


def repeating_head(
    feed: Feed, pairs: SpooledLevel, plan: ProjectionSizes, model: CostModel, prefixes: Rows
) -> Head | None:
    """The largest head that is worth merging, if there is one."""
    job, target, is_eager = feed.job, plan.goal.target, feed.job.tuning.merge == "head"
    is_large = feed.columns >= whole.LEAST_COLUMNS or is_eager
    if not (len(prefixes) and is_large and job.ranks.size == 1 and merge.is_allowed(job)):
        return None

    def places(among: Rows, shares: Sequence[float]) -> list[int]:
        entries = np.cumsum(feed.entries[among])
        return list(dict.fromkeys(np.searchsorted(entries, np.multiply(shares, entries[-1])).tolist()))

    def largest(growing: list[Rows], guarded: bool) -> Head | None:
        heads = [Head(feed, pairs, plan, own, guarded) for own in growing]
        heads = [head for head in heads if is_eager or head.may_pay(model)]
        if not heads or (kept := heads[0].merging.sample_keeps(MOST_KEPT)) == math.inf:
            return None
        most = max(SURELY_FEW, min(GROWTH * kept, MOST_KEPT))
        return heads[bisect.bisect(heads, most, lo=1, key=lambda head: head.merging.sample_keeps(most)) - 1]

    head = largest([prefixes[: last + 1] for last in places(prefixes, ENDS)], target == "closed")
    if head and target == "maximal":
        return largest([head.prefixes[first:] for first in places(head.prefixes, STARTS)], True)
    return head
