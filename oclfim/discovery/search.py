"""The best subgroups, by the level-wise search of search/levelwise/, with a bound in place of the min count.

A subgroup is refined only if its best conceivable refinement would be among the best found so far. That bound can
only fall as conditions are added, so it prunes as a count does; and the bar rises with every subgroup that is found.
"""

from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.errors import LimitError
from oclfim.core.subsets import SetIndex, item_keys
from oclfim.discovery.best import Best
from oclfim.discovery.found import Found
from oclfim.discovery.question import Question
from oclfim.discovery.reach import PAIRS, work
from oclfim.discovery.sieve import Sieve
from oclfim.discovery.totals import COUNT, ItemsetTable, Totals
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise.join import SubsetFilter, partitions
from oclfim.search.levelwise.product import CELLS
from oclfim.search.levelwise.search import CANDIDATE_BYTES
from oclfim.search.spooled import SpooledLevel

MOST_WORK = 1e12  # of one level, unless --max-length asks for it; see reach.py
MOST_AT_ONCE = 1 << 19  # candidates in a pass; the bar rises between passes


class Search:
    """Finds the best `size` subgroups, or with a sieve the best of those that pass it. A level's counts are totals."""

    def __init__(self, question: Question, size: int, sieve: Sieve | None = None) -> None:
        self._question, self._sieve, self._best = question, sieve, Best(question, size, sieve)
        self._job, self._outcome, self._ranking = question.job, question.outcome, question.ranking
        self._first_rivals = question.conditions.first_rivals()

    def run(self) -> Found:
        level = None
        while level is None or (level.size and level.length < self._question.reach.longest):
            length = 1 if level is None else level.length + 1
            with self._job.monitor.phase(f"level {length}"):
                counted = SpooledLevel(self._job, length)
                for candidates, itemsets in self._singles() if level is None else self._joins(level):
                    counted.append(self._count(candidates, itemsets, level))
                if level is not None:
                    level.close()
                level = SpooledLevel(self._job, length)
                for part in counted:  # the bar has risen since the first of them were counted
                    level.append(part[self._promising(part.counts)])
                counted.close()
        level.close()
        return self._best.found

    def _singles(self) -> Iterator[tuple[Candidates, ItemsetTable]]:
        """Each condition, as its join with no condition."""
        none = self._question.conditions.none
        rows = np.roll(np.arange(none + 1, dtype=np.uint32), 1)[:, None]
        level = Level(rows, np.broadcast_to(self._outcome.whole, (none + 1, len(self._outcome.whole))))
        if none:
            yield Candidates(level, np.arange(1, none + 1), np.zeros(none, np.intp)), rows[1:]

    def _joins(self, level: SpooledLevel) -> Iterator[tuple[Candidates, ItemsetTable]]:
        job, question = self._job, self._question
        joins = sum(int(self._partners(part).sum()) for part in level)
        is_endless = self._ranking.max_length is None and self._ranking.unfiltered
        if is_endless and work(joins, question.population.transactions) > MOST_WORK:
            raise LimitError(
                f"{question.population.name}: up to {joins:,} descriptions of {level.length + 1} items could still be "
                f"among the best. Pass --max-length {level.length} to stop before them, a greater one to wait for "
                "them, or a higher --min-support."
            )
        subsets = SubsetFilter(level, item_keys(len(question.conditions)), job.work_bytes // 8)
        each = CANDIDATE_BYTES + 16 * level.length + 8 * question.counter.terms * CELLS // 2
        for part in level:
            limit = max(1, min(MOST_AT_ONCE, job.work_bytes // each))
            for candidates in partitions(part, subsets, limit, self._partners(part)):
                rows = candidates.level.rows
                left, last = rows.take(candidates.left, axis=0), rows[:, -1].take(candidates.right)
                yield candidates, np.column_stack((left, last))

    def _partners(self, part: Level) -> Vector:
        """How many of the first itemsets of its class each one is joined with: all but the rivals of its last item."""
        offsets, last = part.class_offsets, part.rows[:, -1]
        firsts = np.repeat(offsets[:-1], np.diff(offsets))
        return np.searchsorted(firsts << 32 | last, firsts << 32 | self._first_rivals[last]) - firsts

    def _count(self, candidates: Candidates, itemsets: ItemsetTable, shorter: SpooledLevel | None) -> Level:
        """Count the candidates, let the good ones in among the best, and return those that are worth refining."""
        question, length = self._question, itemsets.shape[1]
        is_last = length == question.reach.longest
        terms = self._outcome.terms(self._ranking.signs, None if is_last else self._ranking.by)
        totals = question.counter.bounds(candidates, itemsets, terms, f"level {length}")
        hopefuls, qualities = self._best.hopefuls(totals, length)
        sides = [] if shorter is None else [candidates.left, candidates.right]
        if self._sieve:
            for side in sides:
                hopefuls = hopefuls[self._sieve.may_beat(totals[hopefuls], candidates.level.counts[side[hopefuls]])]
            if shorter is not None and length > PAIRS and len(hopefuls):
                hopefuls = hopefuls[self._beat_parents(self._sieve, itemsets[hopefuls], totals[hopefuls], shorter)]
        self._best.admit(itemsets, totals, hopefuls, qualities)

        if is_last:
            return Level(itemsets[:0], totals[:0])
        kept = np.flatnonzero((totals[:, COUNT] >= question.min_count) & self._promising(totals))
        if length == PAIRS and question.reach.coarse is not None:
            kept = kept[question.reach.coarse[itemsets[kept]].all(axis=1)]
        if self._sieve:
            parents = [candidates.level.counts[side[kept]] for side in sides]
            kept = kept[self._sieve.may_lead_on(totals[kept], parents, length)]
        return Level(itemsets[kept], totals[kept])

    def _beat_parents(self, sieve: Sieve, itemsets: ItemsetTable, totals: Totals, shorter: SpooledLevel) -> Vector:
        """The test against the two itemsets that were joined, for the other subsets that are one item shorter."""
        passes = np.ones(len(itemsets), bool)
        for part in shorter:
            for own, other in SetIndex(part.rows, len(self._question.conditions)).subsets_of(itemsets):
                passes[own] &= sieve.may_beat(totals[own], part.counts[other])
        return passes

    def _promising(self, totals: Totals) -> Vector:
        """A refinement that only equalled the bar would lose to it, as shorter descriptions come first."""
        ranking, min_count = self._ranking, self._question.min_count
        bounds = [self._outcome.most_quality(totals, sign, ranking.by, min_count) for sign in ranking.signs]
        return np.max(bounds, axis=0) > self._best.bar
