"""The tests that a subgroup of the default list must pass by itself, and quick forms of them that prune the search."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.discovery.found import Found, stacked
from oclfim.discovery.question import Question
from oclfim.discovery.totals import COUNT, ItemsetTable, Totals

LEAST_RISE = 1.05  # of a gap over that of a shorter description, as in a large table the least rise is significant


class Sieve:
    """Methods called `may_...` take totals that can be bounds, and are false only where the exact test would fail."""

    def __init__(self, question: Question) -> None:
        self._question, self._outcome, self._signs = question, question.outcome, question.ranking.signs
        # The evidence that each item must give. Any condition could have been added to a true subgroup by chance.
        self.earned = 2 * math.log(max(1, len(question.conditions)) / question.ranking.alpha)
        self._known: dict[frozenset[int], Totals] = {}

    def is_significant(self, found: Found) -> Vector:
        """Whether each differs from the whole, allowing for every description of its length."""
        return self._outcome.p_values(found.totals, found.signs) <= self._question.critical(found.lengths)

    def beats_shorter(self, found: Found) -> Vector:
        """Whether each has a larger gap than every shorter description, and clearly so where one item is left out."""
        owners, tables, is_parent = [], [], []
        for length in sorted(set(found.lengths.tolist()) - {1}):
            own = np.flatnonzero(found.lengths == length)
            for size in range(1, length):
                columns = np.array(list(itertools.combinations(range(length), size)))
                tables.append(found.itemsets[own][:, columns].reshape(-1, size))
                owners.append(np.repeat(own, len(columns)))
                is_parent.append(np.full(len(owners[-1]), size == length - 1))
        passes = np.ones(len(found), bool)
        if tables:
            owner, shorter = np.concatenate(owners), self.totals_of(stacked(tables, self._question.conditions.none))
            totals, signs = found.totals[owner], found.signs[owner]
            is_larger = signs * self._outcome.gaps(totals) > LEAST_RISE * signs * self._outcome.gaps(shorter)
            is_clear = self._outcome.evidence(totals[:, None], shorter[:, None], signs) >= self.earned
            passes[owner[~is_larger | (np.concatenate(is_parent) & ~is_clear)]] = False
        return passes

    def may_be_significant(self, totals: Totals, sign: int, length: int) -> Vector:
        reaches = self._outcome.may_reach(totals, sign, float(self._question.critical(length)), refined=False)
        return reaches & (self._outcome.most_gaps(totals, sign) > 0)

    def may_beat(self, totals: Totals, parents: Totals) -> Vector:
        """Each parent is the subgroup with one item left out."""
        outcome, counts, sizes = self._outcome, totals[:, COUNT], parents[:, COUNT]
        needed = self.earned * (1 - 1e-9) * outcome.least_variances(parents) * (sizes - counts) / sizes
        passes = np.zeros(len(totals), bool)
        for sign in self._signs:
            gaps, parent_gaps = outcome.most_gaps(totals, sign), -outcome.most_gaps(parents, -sign)
            passes |= (gaps > np.maximum(LEAST_RISE * parent_gaps, 0)) & (counts * (gaps - parent_gaps) ** 2 >= needed)
        return passes & (counts < sizes)

    def may_lead_on(self, totals: Totals, parents: Sequence[Totals], length: int) -> Vector:
        """Whether some refinement of each subgroup could pass."""
        critical, passes = float(self._question.critical(length + 1)), np.zeros(len(totals), bool)
        for sign in self._signs:
            own = self._outcome.may_reach(totals, sign, critical, refined=True)
            for shorter in parents or [self._outcome.whole]:
                own &= self._outcome.may_improve(totals, shorter, sign)
            passes |= own
        return passes

    def totals_of(self, itemsets: ItemsetTable) -> Totals:
        """Subgroups share most of their shorter descriptions, and each is counted once."""
        none = self._question.conditions.none
        keys = [frozenset(itemset) - {none} for itemset in itemsets.tolist()]
        new = {key: row for row, key in enumerate(keys) if key not in self._known}
        self._known.update(zip(new, self._question.counter.sums(itemsets[list(new.values())]), strict=True))
        return np.array([self._known[key] for key in keys])
