"""Items and their ancestors in a hierarchy. No itemset holds such a pair, as the ancestor would add nothing to it."""

import numpy as np

from oclfim.core.arrays import Marks, Rows, RowTable, ranges
from oclfim.core.records import record

NO_ANCESTOR = 0xFFFFFFFF  # NONE in the kernels


@record
class Kin:
    ancestors: RowTable  # uint32 [rows, most ancestors of one]: those of each row, and then NO_ANCESTOR

    @classmethod
    def of_pairs(cls, pairs: RowTable, rows: int) -> "Kin | None":
        """From a table with a row and one of its ancestors in each line. None if it is empty."""
        if not len(pairs):
            return None
        own, ancestors = pairs[np.argsort(pairs[:, 0], kind="stable")].T
        sizes = np.bincount(own, minlength=rows)
        table = np.full((rows, sizes.max()), NO_ANCESTOR, np.uint32)
        table[own, ranges(0, sizes)] = ancestors
        return cls(table)

    def between(self, some: Rows, others: Rows) -> Marks:
        """For each two rows, whether either is an ancestor of the other."""
        related = np.zeros(len(some), bool)
        for column in self.ancestors.T:
            related |= (column[some] == others) | (column[others] == some)
        return related
