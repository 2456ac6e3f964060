"""Which of any number of rules a report keeps, in memory that does not grow with that number.

A rule is kept if it wins a place in some contest:

- among all the rules, for the best;
- in its cell of a grid over support and confidence, which keeps the outline and the outliers of the scatter;
- among the rules that have one of its items on the same side, once for the best and once for the simplest.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from oclfim.association.block import RuleBlock
from oclfim.association.choose import Chooser
from oclfim.association.measures import Evidence
from oclfim.core.arrays import Vector, ceil_div, run_offsets

SUPPORT_STEPS, CONFIDENCE_STEPS = 160, 50
PLACES_PER_ITEM = 10  # in each of its contests
PLACES_OF_ALL_ITEMS = 50_000  # where items are so many that they would pass this, each gets fewer, down to one
JUDGED_AT_ONCE = 1 << 14  # the fewest hopeful rules for which the kept ones are sorted again
COPIES = 6  # of the kept rules, at the peak of judging them


@dataclass(frozen=True)
class Selection:
    rules: RuleBlock  # best first
    total: int  # of all the rules, kept or not
    left_totals: Vector  # for each item, how many of all the rules have it in their antecedent
    right_totals: Vector


def cells_of(evidence: Evidence, min_count: int) -> Vector:
    """Supports are on a logarithmic scale, from the threshold to all the transactions."""
    least = max(1, min_count)
    span = math.log(max(2.0, (evidence.transactions + 1) / least))  # a threshold may be above every count
    columns = np.log(evidence.counts / least) * (SUPPORT_STEPS / span)
    rows = np.minimum(evidence.values("confidence") * CONFIDENCE_STEPS, CONFIDENCE_STEPS - 1)
    return np.minimum(columns, SUPPORT_STEPS - 1).astype(np.int64) * CONFIDENCE_STEPS + rows.astype(np.int64)


def outstanding(evidence: Evidence, by: str, best: int, min_count: int) -> Vector:
    """The places of the `best` rules and of each cell's best, best first. Of equals, the earlier wins."""
    order = np.argsort(-evidence.scores(by), kind="stable")
    firsts = np.unique(cells_of(evidence, min_count)[order], return_index=True)[1]
    return order[np.union1d(np.arange(min(best, len(order))), firsts)]


def select(chooser: Chooser, by: str, best: int, min_count: int, sharing: int = 1) -> Selection:
    """Go through the chooser's rules once. `best` is the number of places in the contest among all.

    `sharing` reports, each of a group, share one page and its places.
    """
    items = len(chooser.plan.labels)
    contests = _Contests(by, best, min_count, items, sharing)
    totals, total = np.zeros((2, items), np.int64), 0
    kept, hopeful, waiting = RuleBlock.empty(chooser.plan.transactions, chooser.tests), [], 0
    blocks: Iterable[RuleBlock] = [chooser.collect()] if chooser.plan.options.best else chooser.blocks()
    with chooser.job.budget.lease() as lease:
        for block in blocks:
            total += len(block)
            for own, side in zip(totals, (block.antecedents, block.consequents), strict=True):
                np.add.at(own, side.items, 1)
            hopeful.append(block[contests.hopeful(block)])
            waiting += len(hopeful[-1])
            nbytes = COPIES * (kept.nbytes + sum(part.nbytes for part in hopeful))
            if nbytes > lease.room:  # ask for enough to fill every place, or the next run might be refused too
                nbytes = max(nbytes, nbytes * contests.places * 3 // 2 // (len(kept) + waiting))
            lease.hold(nbytes, "the most rules that the report may keep", "lower --rows, or raise a threshold")
            if waiting >= max(len(kept) // 2, JUDGED_AT_ONCE):
                kept, hopeful, waiting = contests.winners(RuleBlock.joined([kept, *hopeful])), [], 0
        return Selection(contests.winners(RuleBlock.joined([kept, *hopeful])), total, *totals)


class _Contest:
    """Rules compete in heats for a few places each. A higher score wins, or first a shorter rule if `simplest`.

    Once a heat is full, its last winner sets the bar that a later rule must reach to stand a chance.
    """

    def __init__(self, heats: int, places: int, simplest: bool = False) -> None:
        self._places, self._simplest = places, simplest
        self._least_scores, self._most_lengths = np.full(heats, -np.inf), np.full(heats, np.iinfo(np.int32).max)

    def reaches(self, heats: Vector, scores: Vector, lengths: Vector) -> Vector:
        """Each entry is a rule in a heat. Which of them reach the bar?"""
        reached = scores >= self._least_scores[heats]
        if not self._simplest:
            return reached
        most = self._most_lengths[heats]
        return (lengths < most) | (reached & (lengths == most))

    def winners(self, heats: Vector, scores: Vector, lengths: Vector) -> Vector:
        """The entries that win, of some that come best first. This raises the bars."""
        order = np.lexsort((lengths, heats)) if self._simplest else np.argsort(heats, kind="stable")
        runs = run_offsets(heats[order])
        ranks = np.arange(len(order)) - np.repeat(runs[:-1], np.diff(runs))
        last = order[ranks == self._places - 1]
        self._least_scores[heats[last]], self._most_lengths[heats[last]] = scores[last], lengths[last]
        return order[ranks < self._places]


class _Contests:
    """All the contests of a report."""

    def __init__(self, by: str, best: int, min_count: int, items: int, sharing: int) -> None:
        self._by, self._min_count = by, min_count
        self._overall = _Contest(1, ceil_div(best, sharing))
        self._grid = _Contest(SUPPORT_STEPS * CONFIDENCE_STEPS, 1) if sharing == 1 else None  # too large to share
        places = min(PLACES_PER_ITEM, max(1, PLACES_OF_ALL_ITEMS // max(1, items * sharing)))
        self._left, self._right = ([_Contest(items, places), _Contest(items, places, True)] for _ in range(2))
        self.places = best + SUPPORT_STEPS * CONFIDENCE_STEPS + 4 * items * places  # no more rules are ever kept

    def hopeful(self, rules: RuleBlock) -> Vector:
        """A mask of the rules that reach some bar."""
        mask = np.zeros(len(rules), bool)
        for contest, owners, entries in self._entries(rules):
            mask[owners[contest.reaches(*entries)]] = True
        return mask

    def winners(self, rules: RuleBlock) -> RuleBlock:
        """Best first. Sorting settles ties by label, so the order in which rules arrive leaves no trace."""
        rules, mask = rules.sorted(self._by), np.zeros(len(rules), bool)
        for contest, owners, entries in self._entries(rules):
            mask[owners[contest.winners(*entries)]] = True
        return rules[mask]

    def _entries(self, rules: RuleBlock) -> Iterator[tuple[_Contest, Vector, tuple[Vector, Vector, Vector]]]:
        """For each contest: the rule of each entry, and the entries' heats, scores and lengths."""
        each, scores, lengths = np.arange(len(rules)), rules.evidence.scores(self._by), rules.lengths
        yield self._overall, each, (np.zeros_like(each), scores, lengths)
        if self._grid:
            yield self._grid, each, (cells_of(rules.evidence, self._min_count), scores, lengths)
        for contests, side in ((self._left, rules.antecedents), (self._right, rules.consequents)):
            owners = np.repeat(each, side.sizes)
            entries = side.items.astype(np.intp), scores[owners], lengths[owners]
            for contest in contests:
                yield contest, owners, entries
