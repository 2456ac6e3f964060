"""Lists of items that differ in length, held as two arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oclfim.arrays import Vector, offsets_of, portions, ranges, run_sums
from oclfim.labels import Labels, as_objects
from oclfim.results.block import Block


@dataclass(frozen=True)
class ItemLists:
    """List i is `items[offsets[i]:offsets[i + 1]]`. Items are places in a table of labels."""

    offsets: Vector  # int64, from 0
    items: Vector  # uint32

    @classmethod
    def of_table(cls, table: Vector) -> "ItemLists":
        return cls(np.arange(len(table) + 1) * table.shape[1], table.reshape(-1))

    @classmethod
    def joined(cls, parts: Sequence["ItemLists"]) -> "ItemLists":
        sizes = np.concatenate([np.empty(0, np.int64), *(part.sizes for part in parts)])
        return cls(offsets_of(sizes), np.concatenate([np.empty(0, np.uint32), *(part.items for part in parts)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, which: Vector | slice) -> "ItemLists":
        """The lists that a slice, a mask or an array of indices selects."""
        starts = self.offsets[:-1][which]
        sizes = self.offsets[1:][which] - starts
        return ItemLists(offsets_of(sizes), self.items[ranges(starts, sizes)])

    @property
    def sizes(self) -> Vector:
        return np.diff(self.offsets)

    def table(self, which: Vector, size: int) -> Vector:
        """Some lists of one size, a row each."""
        return np.lib.stride_tricks.sliding_window_view(self.items, size)[self.offsets[which]]

    def by_size(self) -> Iterator[tuple[Vector, Vector]]:
        """For each size: which lists have it, and their table."""
        sizes = self.sizes
        for size in np.flatnonzero(np.bincount(sizes)).tolist():
            which = np.flatnonzero(sizes == size)
            yield which, self.table(which, size)

    def as_sets(self, places: Vector) -> "ItemLists":
        """Call item i `places[i]`, or drop it if that is -1. Then sort each list, and drop its repeats."""
        items = places[self.items].astype(np.int64)
        keys = np.unique((np.repeat(np.arange(len(self)) << 32, self.sizes) | items)[items >= 0])
        return ItemLists(offsets_of(np.bincount(keys >> 32, minlength=len(self))), keys.astype(np.uint32))

    def objects(self, labels: Labels, kind: Any = tuple) -> Vector:
        """An array with a tuple of labels for each list, or a `kind` such as frozenset. The loops run in C."""
        labels, result = labels.astype(object), np.empty(len(self), object)
        for which, table in self.by_size():
            places = None
            if table.shape[1] == 1 and len(table) > len(labels):  # lists of one item can share their objects
                table, places = np.arange(len(labels))[:, None], table[:, 0]
            rows = zip(*labels[table.T].tolist(), strict=True) if table.size else [()] * len(which)
            made = as_objects(rows if kind is tuple else map(kind, rows))
            result[which] = made if places is None else made[places]
        return result


def expanded(blocks: Iterable[Block], items_at_once: int) -> Iterator[tuple[Vector, Vector]]:
    """Every itemset of the blocks' families: tables with a row per itemset, each with its counts."""
    for block in blocks:
        for ends in portions(offsets_of(block.sizes << run_sums(block.items & 1, block.offsets)), items_at_once):
            yield from block.between(*ends).tables().values()


def row_order(table: Vector) -> Vector:
    """The order that sorts a table's rows. As many columns as fit are packed into each key."""
    bits = max(1, int(table.max(initial=0)).bit_length())
    per_key = 63 // bits
    keys = [
        table[:, first : first + per_key] @ (1 << bits * np.arange(min(per_key, table.shape[1] - first))[::-1])
        for first in range(0, table.shape[1], per_key)
    ]
    return np.argsort(keys[0]) if len(keys) == 1 else np.lexsort(keys[::-1])


def distinct_rows(table: Vector) -> tuple[Vector, Vector]:
    """A table's distinct rows in order, and each row's place among them. `np.unique` is far slower on rows."""
    order = row_order(table)
    rows = table.take(order, axis=0)
    is_new, places = np.ones(len(rows), bool), np.empty(len(rows), np.int64)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    places[order] = np.cumsum(is_new) - 1
    return rows[is_new], places
