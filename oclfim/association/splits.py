"""Rules as they are made: each is an itemset, and a mask of the items that are its consequent."""

import dataclasses

import numpy as np

from oclfim.association.measures import Evidence
from oclfim.core.arrays import CountArray, ItemTable, Marks, Places, Vector, offsets_of, ranges
from oclfim.core.ragged import ItemLists
from oclfim.core.records import record


def count_type(transactions: int) -> np.dtype:
    """The count_t of cl/common/team.h. WIDE is set when it has 8 bytes."""
    return np.dtype(np.uint64 if transactions >> 32 else np.uint32)


@record
class Splits:
    """A block of rules. Its arrays may be a device's buffers, and stay valid until the next block is asked for."""

    itemsets: ItemLists
    counts: CountArray  # of each itemset
    owners: Places  # uint32: each rule's itemset
    masks: Vector  # uint32 [rules, words]: bit i is set when item i of the itemset is in the consequent
    antecedent_counts: CountArray
    consequent_counts: CountArray

    @classmethod
    def of_table(
        cls, table: ItemTable, counts: CountArray, owners: Places, moved: Marks, *side_counts: Vector
    ) -> "Splits":
        """`moved` has a row of booleans for each rule."""
        return cls(ItemLists.of_table(table), counts, owners, pack_masks(moved), *side_counts)

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, which: Vector | slice) -> "Splits":
        per_rule = ("owners", "masks", "antecedent_counts", "consequent_counts")
        return dataclasses.replace(self, **{name: getattr(self, name)[which] for name in per_rule})

    @property
    def lengths(self) -> Vector:
        return (self.itemsets.offsets[1:][self.owners] - self.itemsets.offsets[self.owners]).astype(np.int64)

    def evidence(self, transactions: int, tests: int) -> Evidence:
        arrays = self.counts[self.owners], self.antecedent_counts, self.consequent_counts
        counts, antecedent, consequent = (array.astype(np.int64) for array in arrays)
        return Evidence(counts, antecedent, consequent, transactions, tests)

    def sides(self) -> tuple[ItemLists, ItemLists]:
        """The antecedents and the consequents."""
        lengths = self.lengths
        items = self.itemsets.items[ranges(self.itemsets.offsets[self.owners].astype(np.int64), lengths)]
        width = int(lengths.max(initial=0))
        moved = np.unpackbits(self.masks.view(np.uint8), axis=1, count=width, bitorder="little").view(bool)
        moved = moved[np.arange(width) < lengths[:, None]]
        sizes = np.bitwise_count(self.masks).sum(axis=1, dtype=np.int64)
        return ItemLists(offsets_of(lengths - sizes), items[~moved]), ItemLists(offsets_of(sizes), items[moved])


def pack_masks(moved: Marks) -> Vector:
    packed = np.packbits(moved, axis=1, bitorder="little")
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 4))).view(np.uint32)


def every_split(table: ItemTable) -> tuple[Vector, ItemLists, ItemLists]:
    """All the rules of a table of itemsets, with no counts: each one's row, its antecedent and its consequent.

    Those of a row lie together, with the smaller consequents first.
    """
    length = table.shape[1]
    masks = np.arange(1, (1 << length) - 1, dtype=np.uint32)
    masks = masks[np.argsort(np.bitwise_count(masks), kind="stable")]
    rows, no_counts = np.repeat(np.arange(len(table)), len(masks)), np.empty(0, np.int64)
    splits = Splits(
        ItemLists.of_table(table), no_counts, rows, np.tile(masks, len(table))[:, None], no_counts, no_counts
    )
    return rows, *splits.sides()
