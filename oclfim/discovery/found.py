"""Subgroups with their totals, in the order of a ranking."""

from collections.abc import Sequence

import numpy as np

from oclfim.core.arrays import Vector
from oclfim.core.records import record
from oclfim.discovery.totals import COUNT, ItemsetTable, Totals


@record
class Found:
    itemsets: ItemsetTable
    lengths: Vector
    totals: Totals  # exact
    qualities: Vector
    signs: Vector  # towards which each has that quality

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def counts(self) -> Vector:
        return self.totals[:, COUNT]

    def __getitem__(self, which: Vector | slice | list[int]) -> "Found":
        return Found(*(array[which] for array in vars(self).values()))

    def merged(self, other: "Found", places: Vector) -> "Found":
        """Both, best first. Of equals, the shorter comes first, then the larger, then that with the earlier labels.

        `places` is `Conditions.places`.
        """
        itemsets = stacked([self.itemsets, other.itemsets], places[-1])
        rest = (np.concatenate(both) for both in list(zip(vars(self).values(), vars(other).values(), strict=True))[1:])
        both = Found(itemsets, *rest)
        labels = np.sort(places[itemsets], axis=1).T[::-1]
        return both[np.lexsort((*labels, -both.counts, both.lengths, -both.qualities))]


def stacked(tables: Sequence[ItemsetTable], none: int) -> ItemsetTable:
    """One table, in which short itemsets are filled up with `none`."""
    result = np.full((sum(map(len, tables)), max(table.shape[1] for table in tables)), none, np.uint32)
    first = 0
    for table in tables:
        result[first : first + len(table), : table.shape[1]] = table
        first += len(table)
    return result
