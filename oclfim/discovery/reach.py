"""How far a search goes when the user has not said.

Where there is little to find, no bound rises, and a search of every length would never end. So the default list has a
reach that follows from the counts of the items alone, and is the same on every machine.
"""

import math

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.records import record
from oclfim.discovery.conditions import Conditions

# Work is counted in 512-bit words.
WORK_PER_CANDIDATE = 1000  # besides its words
QUICK_WORK = 3e9  # about a second on two cores
USUAL_LENGTH, USUAL_WORK = 3, 2e11  # the length that is searched if it takes no more work than that
MOST_COUNTED = 1 << 24  # transactions; more may be only weights, and a larger input is allowed more time
PAIRS = 2


@record
class Reach:
    longest: float  # the most items in a description that is searched; it may be infinite
    coarse: Vector | None = None  # marks the conditions that descriptions of over two items are made of, if not all

    @property
    def in_full(self) -> float:
        """The length to which no description is passed over."""
        return self.longest if self.coarse is None else PAIRS


def work(candidates: float, transactions: int) -> float:
    return candidates * (min(transactions, MOST_COUNTED) / 512 + WORK_PER_CANDIDATE)


def quick_reach(conditions: Conditions, transactions: int) -> Reach:
    """Fine ranges multiply the work most, so they are the first to go."""
    works, coarse = _works(conditions, transactions), None
    if (works[USUAL_LENGTH - 1 : USUAL_LENGTH] > QUICK_WORK).any() and not (is_coarse := conditions.coarse()).all():
        works, coarse = _works(conditions.only(np.flatnonzero(is_coarse)), transactions), is_coarse
    lengths = np.arange(1, len(works) + 1)
    too_much = np.flatnonzero((lengths > PAIRS) & (works > np.where(lengths <= USUAL_LENGTH, USUAL_WORK, QUICK_WORK)))
    longest = int(too_much[0]) if len(too_much) else math.inf
    return Reach(longest, coarse if longest > PAIRS else None)


def _works(conditions: Conditions, transactions: int) -> Vector:
    """Of a search to each length from 1."""
    descriptions = conditions.descriptions()[1:]
    # Sparse baskets hold far fewer itemsets than their items could make.
    mean_size = float(conditions.counts.sum(dtype=np.float64)) / transactions
    with np.errstate(over="ignore"):
        held = min(transactions, MOST_COUNTED) * np.cumprod(mean_size / np.arange(1, len(descriptions) + 1))
        return work(1, transactions) * np.cumsum(np.minimum(descriptions, held))
