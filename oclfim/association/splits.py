"""Rules as they are made: each is an itemset, and a mask of the items that are its consequent."""

import dataclasses
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oclfim.association.measures import Evidence
from oclfim.association.options import NO_LIMIT, RuleOptions
from oclfim.core.arrays import Vector, offsets_of, ranges, run_sums
from oclfim.core.labels import Labels, find_labels
from oclfim.core.ragged import ItemLists

NOT_LEFT, NOT_RIGHT = 1, 2


def count_type(transactions: int) -> np.dtype:
    """The count_t of cl/common/team.h. WIDE is set when it has 8 bytes."""
    return np.dtype(np.uint64 if transactions >> 32 else np.uint32)


@dataclass(frozen=True)
class Splits:
    """A block of rules. Its arrays may be a device's buffers, and stay valid until the next block is asked for."""

    itemsets: ItemLists
    counts: Vector  # of each itemset
    owners: Vector  # uint32: each rule's itemset
    masks: Vector  # uint32 [rules, words]: bit i is set when item i of the itemset is in the consequent
    antecedent_counts: Vector
    consequent_counts: Vector

    @classmethod
    def of_table(cls, table: Vector, counts: Vector, owners: Vector, moved: Vector, *side_counts: Vector) -> "Splits":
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


def pack_masks(moved: Vector) -> Vector:
    packed = np.packbits(moved, axis=1, bitorder="little")
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 4))).view(np.uint32)


class Plan:
    """The options, in terms of item numbers and whole numbers."""

    def __init__(self, options: RuleOptions, labels: Labels, transactions: int, shortest: int = 1) -> None:
        self.options, self.labels, self.transactions = options, labels, transactions
        self.shortest = max(min(shortest, NO_LIMIT), options.min_antecedent + options.min_consequent)
        self.confidence = least_fraction(options.min_confidence or Fraction(0), transactions)
        self.flags = np.zeros(len(labels), np.uint8)
        self.absent: list[object] = []  # labels that the options name, and that no itemset holds
        self.needed = self._name_side("antecedent", NOT_LEFT), self._name_side("consequent", NOT_RIGHT)

    def consequent_sizes(self, length: int) -> range:
        """Those that the rules of an itemset of this length may have."""
        options = self.options
        least = max(options.min_consequent, length - options.max_antecedent)
        most = min(options.max_consequent, length - options.min_antecedent) if length >= self.shortest else 0
        return range(least, most + 1)

    def tests(self, itemsets_by_length: dict[int, int]) -> int:
        """How many rules of the allowed sizes these itemsets give."""
        return sum(
            number * math.comb(length, size)
            for length, number in itemsets_by_length.items()
            for size in self.consequent_sizes(length)
        )

    def hold_needed(self, sides: tuple[ItemLists, ItemLists]) -> Vector:
        """Which rules hold, on each side, every item that they must."""
        left, right = (
            run_sums(np.isin(side.items, needed), side.offsets) == len(needed)
            for side, needed in zip(sides, self.needed, strict=True)
        )
        return left & right

    def _name_side(self, side: str, ban: int) -> Vector:
        only, has, lacks = (getattr(self.options, name) for name in (side, f"{side}_has", f"{side}_lacks"))
        if only is not None:
            self.flags[~np.isin(np.arange(len(self.labels)), self._items(only))] |= ban
        self.flags[np.isin(np.arange(len(self.labels)), self._items(lacks))] |= ban
        return np.unique(self._items(has))

    def _items(self, wanted: tuple[object, ...]) -> Vector:
        items = find_labels(self.labels, wanted)
        self.absent += [label for label, item in zip(wanted, items, strict=True) if item < 0]
        return items


def least_fraction(bound: Fraction | float, most: int) -> Fraction:
    """The least fraction that reaches a bound between 0 and 1, of those whose denominator is at most `most`.

    A quotient of counts reaches the one exactly when it reaches the other, and this one has small terms.
    """
    edge = Fraction(bound)
    if isinstance(bound, float) and bound:  # a quotient reaches a float when it rounds to it
        edge = (edge + Fraction(math.nextafter(bound, 0))) / 2
    nearest = edge.limit_denominator(most)
    if (float(nearest) if isinstance(bound, float) else nearest) >= bound:
        return nearest
    top, under = nearest.numerator, nearest.denominator  # its successor p/q has p * under - q * top = 1
    q = most - (most + pow(top, -1, under)) % under
    return Fraction((1 + q * top) // under, q)
