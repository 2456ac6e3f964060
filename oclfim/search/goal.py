"""What a search is to find, in terms of a feed's rows."""

import functools

from oclfim.core.arrays import CountArray, Places
from oclfim.core.records import record
from oclfim.search.kin import Kin
from oclfim.search.level import Level


@record
class Goal:
    min_counts: CountArray  # per row. Rows that occur together have equal ones, so an itemset's prefix decides
    target: str
    shortest: int
    longest: int | None
    numbers: Places | None  # what blocks call each row; None if only the number of itemsets of each length is wanted
    pooled: bool = True  # every rank yields every itemset; otherwise exactly one does
    kin: Kin | None = None  # the pairs of rows that no itemset may hold

    @functools.cached_property
    def min_count(self) -> int:
        """The lowest of `min_counts`."""
        return int(self.min_counts.min())

    @functools.cached_property
    def has_one_min_count(self) -> bool:
        return self.min_count == int(self.min_counts.max())

    @property
    def listing(self) -> bool:
        return self.numbers is not None

    def allowed(self, level: Level) -> Level:
        """Of itemsets that reach the lowest min count, those that reach their own and whose last two rows are no kin.

        Every other pair of an itemset's rows is in one of the two itemsets that it was joined from.
        """
        if not self.has_one_min_count:
            level = level[level.counts >= self.min_counts[level.rows[:, 0]]]
        return level[~self.kin.between(level.rows[:, -2], level.rows[:, -1])] if self.kin else level
