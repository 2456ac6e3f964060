"""The best subgroups so far, and the bar that they set."""

import math

import numpy as np

from oclfim.core.arrays import Vector, ceil_div
from oclfim.discovery.question import Question
from oclfim.discovery.sieve import Sieve
from oclfim.discovery.totals import COUNT, ItemsetTable, Totals

FIRST_MEASURED = 32  # together, at least
COPIES = 4  # of the subgroups, while they are sorted


class Best:
    """Keeps `size` subgroups. With a sieve, it takes only significant ones."""

    def __init__(self, question: Question, size: int, sieve: Sieve | None) -> None:
        self._question, self._size, self._sieve = question, size, sieve
        self.found, self._lease = question.nothing(), question.job.budget.lease()

    @property
    def bar(self) -> float:
        return self.found.qualities[-1] if len(self.found) == self._size else -math.inf

    def hopefuls(self, totals: Totals, length: int) -> tuple[Vector, Vector]:
        """The candidates that may reach the bar, and an upper bound on every candidate's quality."""
        question, outcome = self._question, self._question.outcome
        qualities = np.full(len(totals), -math.inf)
        for sign in question.ranking.signs:
            own = outcome.quality(question.ranking.by, totals[:, COUNT], outcome.most_gaps(totals, sign))
            if self._sieve:
                own[~self._sieve.may_be_significant(totals, sign, length)] = -math.inf
            np.maximum(qualities, own, out=qualities)
        is_large = totals[:, COUNT] >= question.min_count
        return np.flatnonzero(is_large & (qualities >= self.bar) & (qualities > -math.inf)), qualities

    def admit(self, itemsets: ItemsetTable, totals: Totals, hopefuls: Vector, qualities: Vector) -> None:
        """Measure the hopefuls exactly, from the highest bound down. Most are out before it is their turn."""
        question, at_once = self._question, max(FIRST_MEASURED, 2 * self._size)
        hopefuls = hopefuls[np.argsort(-qualities[hopefuls], kind="stable")]
        while len(hopefuls := hopefuls[qualities[hopefuls] >= self.bar]):
            some, hopefuls = hopefuls[:at_once], hopefuls[at_once:]
            exact = question.counter.sums(itemsets[some]) if question.counter.scale else totals[some]
            found = question.found(itemsets[some], exact)
            found = found[found.qualities >= self.bar]
            if self._sieve:
                found = found[self._sieve.is_significant(found)]
            nbytes = sum(array.nbytes for own in (self.found, found) for array in vars(own).values())
            self._lease.hold(COPIES * nbytes, "the best subgroups", "lower --best or --max-length")
            self.found = self.found.merged(found, question.places)[: self._size]
            at_once += ceil_div(at_once, 2)
