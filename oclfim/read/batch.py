"""What every reader produces."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, portions, ranges, run_sums
from oclfim.core.ragged import Ragged
from oclfim.core.records import record
from oclfim.device import Data, on_host

MAX_TRANSACTION = 1 << 24  # items in one transaction, repeats included
LONGEST_KEPT = 5  # transactions, whose sizes and numbers a store keeps for its errors
HELD_BEFORE = "held before"  # a fact: the transactions before this one that were merged away, and come later
BLANK, MISSING = -1, -2  # in place of a code: an empty cell, and one that --missing names


@record
class Batch(Ragged):
    """Some transactions, with uint32 offsets. Their items are codes, in any order and with repeats.

    A code stands for a label. Codes may leave gaps, but tables are sized by the largest one. Those that a device has
    parsed stay there, as `data`, unless something asks for `items`.
    """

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

    @staticmethod
    def joined(batches: "Sequence[Batch]") -> "Batch":
        """One or more, which have the same facts."""
        if len(batches) == 1:
            return batches[0]
        offsets = offsets_of(np.concatenate([own.sizes for own in batches])).astype(np.uint32)
        codes, weights = np.concatenate([own.codes for own in batches]), None
        if any(own.weights is not None for own in batches):
            each = [np.ones(len(own), np.int64) if own.weights is None else own.weights for own in batches]
            weights = np.concatenate(each)
        facts = {name: np.concatenate([own.facts[name] for own in batches]) for name in batches[0].facts}
        return Batch(offsets, codes, max(own.limit for own in batches), weights, facts)

    def taken(self, order: Vector, at_once: int) -> Iterator[Self]:
        """All the transactions in this order, in batches of about so many codes.

        Each read at a random place is a cache miss. So a start and a size are fetched as one number, and in a table
        whose rows are all of one size, neither is.
        """
        sizes = self.sizes
        is_table = len(self) and 0 < sizes.min() == sizes.max()
        if not is_table:
            spans = np.column_stack((self.offsets[:-1], sizes)).view(np.uint64).reshape(-1).take(order)
            starts, sizes = spans.view(np.uint32).reshape(-1, 2).T
        offsets = offsets_of(sizes)
        for first, end in portions(offsets, at_once):
            own = order[first:end]
            if is_table:
                codes = self.codes.reshape(len(self), -1).take(own, axis=0).reshape(-1)
            else:
                codes = self.codes.take(ranges(starts[first:end], sizes[first:end]))
            yield self._of_some(own, offsets[first : end + 1] - offsets[first], codes)

    @property
    def data(self) -> Data:
        return vars(self)["data"]

    @property  # type: ignore[misc]
    def items(self) -> Vector:
        vars(self)["data"] = codes = on_host(self.data)
        return codes

    @items.setter
    def items(self, codes: Data) -> None:
        vars(self)["data"] = codes

    @property
    def codes(self) -> Vector:
        return self.items

    def with_data(self, data: Data, **changes: Any) -> Self:
        """`dataclasses.replace`, with codes that may be on a device."""
        return dataclasses.replace(self, items=data, **changes)  # type: ignore[arg-type]

    def _of_some(self, which: Vector | slice, offsets: Vector, items: Vector, **per_list: Any) -> Self:
        weights = None if self.weights is None else self.weights[which]
        facts = {name: values[which] for name, values in self.facts.items()}
        return super()._of_some(which, offsets, items, weights=weights, facts=facts)
