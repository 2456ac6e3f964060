"""Rules with their sides spelled out, as arrays."""

from collections.abc import Iterable, Sequence

import numpy as np

from oclfim.association.measures import Evidence
from oclfim.association.splits import Splits, pack_masks
from oclfim.core.arrays import Vector, offsets_of, ranges, run_offsets
from oclfim.core.columns import Columns
from oclfim.core.ragged import ItemLists, row_order
from oclfim.core.records import record


@record
class RuleBlock:
    antecedents: ItemLists
    consequents: ItemLists
    evidence: Evidence

    @classmethod
    def empty(cls, transactions: int, tests: int) -> "RuleBlock":
        sides, counts = ItemLists.joined([]), np.empty(0, np.int64)
        return cls(sides, sides, Evidence(counts, counts, counts, transactions, tests))

    @classmethod
    def joined(cls, parts: Sequence["RuleBlock"]) -> "RuleBlock":
        first = parts[0].evidence
        counts, left, right = map(np.concatenate, zip(*(part.evidence.arrays for part in parts), strict=True))
        return cls(
            ItemLists.joined([part.antecedents for part in parts]),
            ItemLists.joined([part.consequents for part in parts]),
            Evidence(counts, left, right, first.transactions, first.tests, first.partial),
        )

    def __len__(self) -> int:
        return len(self.evidence)

    def __getitem__(self, which: Vector | slice) -> "RuleBlock":
        return RuleBlock(self.antecedents[which], self.consequents[which], self.evidence[which])

    @property
    def lengths(self) -> Vector:
        return self.antecedents.sizes + self.consequents.sizes

    @property
    def nbytes(self) -> int:
        return self.antecedents.items.nbytes + self.consequents.items.nbytes + 40 * len(self)

    def columns(self, measures: Iterable[str]) -> Columns:
        return {"antecedent": self.antecedents, "consequent": self.consequents, **self.evidence.columns(measures)}

    def sorted(self, by: str | None) -> "RuleBlock":
        return self[self.order(by)]

    def order(self, by: str | None) -> Vector:
        """Best first by a measure, if there is one; then shortest first, with the smaller consequent, and by label."""
        left, right = self.antecedents.sizes, self.consequents.sizes
        shapes = np.column_stack((left + right, right))
        order = row_order(shapes)
        for first, end in zip(bounds := run_offsets(shapes[order]), bounds[1:], strict=False):
            own = order[first:end]
            sides = self.antecedents.table(own, left[own[0]]), self.consequents.table(own, right[own[0]])
            order[first:end] = own[row_order(np.hstack(sides))]
        if by is not None:
            order = order[np.argsort(-self.evidence.scores(by)[order], kind="stable")]
        return order

    def as_splits(self) -> Splits:
        """Each rule gets an itemset of its own: its antecedent, and then its consequent."""
        left, lengths = self.antecedents.sizes, self.lengths
        offsets = offsets_of(lengths)
        items = np.empty(offsets[-1], np.uint32)
        items[ranges(offsets[:-1], left)] = self.antecedents.items
        items[ranges(offsets[:-1] + left, lengths - left)] = self.consequents.items
        places = np.arange(lengths.max(initial=1))
        masks = pack_masks((places >= left[:, None]) & (places < lengths[:, None]))
        counts, *side_counts = self.evidence.arrays
        return Splits(ItemLists(offsets, items), counts, np.arange(len(self), dtype=np.uint32), masks, *side_counts)
