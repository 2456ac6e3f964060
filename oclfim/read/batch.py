"""What every reader produces."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from oclfim.arrays import Vector, offsets_of, run_sums
from oclfim.labels import Labels

MAX_TRANSACTION = 1 << 24  # items in one transaction, repeats included
BLANK, MISSING = -1, -2  # in place of a code: an empty cell, and one that --missing names


@dataclass(frozen=True, eq=False)
class Batch:
    """Some transactions. Transaction t holds `codes[offsets[t]:offsets[t + 1]]`, in any order, with repeats.

    A code stands for a label. Codes may leave gaps, but tables are sized by the largest one.
    """

    offsets: Vector  # uint32, from 0
    codes: Vector  # uint32
    limit: int  # above every code
    weights: Vector | None = None  # int64 per transaction, 0 or more; None is 1 each

    @classmethod
    def of(cls, sizes: Vector, codes: Vector, weights: Vector | None = None) -> "Batch":
        limit = int(codes.max()) + 1 if len(codes) else 0
        return cls(offsets_of(sizes).astype(np.uint32), codes.astype(np.uint32, copy=False), limit, weights)

    @classmethod
    def of_cells(cls, sizes: Vector, codes: Vector) -> "Batch":
        """From signed codes, of which the negative ones are no items."""
        if codes.min(initial=0) >= 0:
            return cls.of(sizes, codes)
        is_item = codes >= 0
        return cls.of(run_sums(is_item, offsets_of(sizes)), codes[is_item])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Vector:
        return np.diff(self.offsets)

    def between(self, first: int, end: int) -> "Batch":
        offsets = self.offsets[first : end + 1]
        weights = None if self.weights is None else self.weights[first:end]
        return Batch(offsets - offsets[0], self.codes[offsets[0] : offsets[-1]], self.limit, weights)

    def only(self, wanted: Vector) -> "Batch":
        """The same transactions, with only the wanted ones of `codes`."""
        return Batch(offsets_of(wanted)[self.offsets].astype(np.uint32), self.codes[wanted], self.limit, self.weights)

    def where(self, wanted: Vector) -> "Batch":
        sizes = self.sizes
        weights = None if self.weights is None else self.weights[wanted]
        offsets = offsets_of(sizes[wanted]).astype(np.uint32)
        return Batch(offsets, self.codes[np.repeat(wanted, sizes)], self.limit, weights)


@dataclass
class Reading:
    """An input being read. `batches` can be walked once; the other fields are final when it ends."""

    name: str  # for messages: the file, or what kind of object it is
    layout: str  # "fimi", "baskets", "long", "onehot" or "categorical"
    labels: Callable[[Vector], Labels]  # the labels of these codes
    batches: Iterable[Batch] = field(default=())
    skipped: int = 0  # blank lines and rows that are not transactions
    least_count: Callable[[int], int] | None = None  # among so many transactions; a reader may drop rarer labels
    dropped: int = 0  # at least so many labels were, because there were too many for memory
