"""What a search is to find, in terms of a feed's rows."""

from dataclasses import dataclass

from oclfim.core.arrays import Vector


@dataclass(frozen=True, eq=False)
class Goal:
    min_count: int
    target: str
    shortest: int
    longest: int | None
    numbers: Vector | None  # what blocks call each row; None if only the number of itemsets of each length is wanted
    pooled: bool = True  # every rank yields every itemset; otherwise exactly one does

    @property
    def listing(self) -> bool:
        return self.numbers is not None
