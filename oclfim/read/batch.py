"""What every reader produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, run_sums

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
    facts: Mapping[str, Vector] = field(default_factory=dict)  # by name, a value per transaction, such as its key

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

    def with_data(self, codes: Vector) -> "Batch":
        return Batch(self.offsets, codes, self.limit, self.weights, self.facts)

    def between(self, first: int, end: int) -> "Batch":
        offsets = self.offsets[first : end + 1]
        return self._of_some(slice(first, end), offsets - offsets[0], self.codes[offsets[0] : offsets[-1]])

    def only(self, wanted: Vector) -> "Batch":
        """The same transactions, with only the wanted ones of `codes`."""
        return self._of_some(slice(None), offsets_of(wanted)[self.offsets], self.codes[wanted])

    def where(self, wanted: Vector) -> "Batch":
        sizes = self.sizes
        return self._of_some(wanted, offsets_of(sizes[wanted]), self.codes[np.repeat(wanted, sizes)])

    def _of_some(self, which: Vector | slice, offsets: Vector, codes: Vector) -> "Batch":
        weights = None if self.weights is None else self.weights[which]
        facts = {name: values[which] for name, values in self.facts.items()}
        return Batch(offsets.astype(np.uint32, copy=False), codes, self.limit, weights, facts)
