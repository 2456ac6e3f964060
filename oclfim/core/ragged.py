"""The one ragged array: lists of items that differ in length, held as two arrays.

offsets   0     2  2        5        three lists: [7, 9], [] and [1, 7, 8]
items     7  9     1  7  8
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from oclfim.core.arrays import (
    Items,
    ItemTable,
    Marks,
    Offsets,
    Places,
    Vector,
    offsets_of,
    portions,
    ranges,
    run_offsets,
)
from oclfim.core.garbage import making
from oclfim.core.labels import Labels
from oclfim.core.records import record

ROWS_IN_CACHE = 1 << 12
MOST_PASSES = 16  # of a radix sort


@record
class Ragged:
    """List i is `items[offsets[i]:offsets[i + 1]]`. A subclass that adds a value per list extends `_of_some`."""

    offsets: Offsets  # a selection keeps their type
    items: Vector  # uint32

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Vector:
        return np.diff(self.offsets)

    def between(self, first: int, end: int) -> Self:
        """These lists, without a copy of their items."""
        offsets = self.offsets[first : end + 1]
        return self._of_some(slice(first, end), offsets - offsets[0], self.items[offsets[0] : offsets[-1]])

    def where(self, wanted: Marks) -> Self:
        """The lists that a mask marks."""
        sizes = self.sizes
        return self._of_some(wanted, offsets_of(sizes[wanted]), self.items[np.repeat(wanted, sizes)])

    def only(self, wanted: Marks) -> Self:
        """Every list, with only those of `items` that a mask marks."""
        return self._of_some(slice(None), offsets_of(wanted)[self.offsets], self.items[wanted])

    def pieces(self, items_at_once: int) -> Iterator[Self]:
        """Runs of lists with at most so many items. A longer list is a piece of its own."""
        return (self.between(*ends) for ends in portions(self.offsets, items_at_once))

    def _of_some(self, which: Vector | slice, offsets: Offsets, items: Items, **per_list: Any) -> Self:
        """The lists `which`, whose new arrays are given."""
        offsets = offsets.astype(self.offsets.dtype, copy=False)
        return dataclasses.replace(self, offsets=offsets, items=items, **per_list)


class ItemLists(Ragged):
    """Lists whose items are places in a table of labels, with int64 offsets."""

    @classmethod
    def of_table(cls, table: ItemTable) -> "ItemLists":
        return cls(np.arange(len(table) + 1) * table.shape[1], table.reshape(-1))

    @classmethod
    def joined(cls, parts: Sequence[Ragged]) -> "ItemLists":
        sizes = np.concatenate([np.empty(0, np.int64), *(part.sizes for part in parts)])
        return cls(offsets_of(sizes), np.concatenate([np.empty(0, np.uint32), *(part.items for part in parts)]))

    def __getitem__(self, which: Vector | slice) -> "ItemLists":
        """The lists that a slice, a mask or an array of indices selects."""
        starts = self.offsets[:-1][which]
        sizes = self.offsets[1:][which] - starts
        return ItemLists(offsets_of(sizes), self.items[ranges(starts, sizes)])

    def table(self, which: Vector, size: int) -> Vector:
        """Some lists of one size, a row each."""
        return np.lib.stride_tricks.sliding_window_view(self.items, size)[self.offsets[which]]

    def by_size(self) -> Iterator[tuple[Vector, Vector]]:
        """For each size: which lists have it, and their table."""
        sizes = self.sizes
        for size in np.flatnonzero(np.bincount(sizes)).tolist():
            which = np.flatnonzero(sizes == size)
            yield which, self.items.reshape(len(self), size) if len(which) == len(self) else self.table(which, size)

    def map_tables(self, function: Callable[[Vector], Vector]) -> Vector:
        """A whole number for each list, from a function that gives one for each row of a table."""
        numbers = np.empty(len(self), np.int64)
        for which, table in self.by_size():
            numbers[which] = function(table)
        return numbers

    def as_sets(self, places: Places) -> "ItemLists":
        """Call item i `places[i]`, or drop it if that is -1. Then sort each list, and drop its repeats."""
        return sorted_sets(self.sizes, places[self.items])

    def objects(self, labels: Labels, kind: Any = tuple) -> Vector:
        """An array with a tuple of labels for each list, or a `kind` such as frozenset. The loops run in C."""
        labels, result = labels.astype(object, copy=False), np.empty(len(self), object)

        def made(table: ItemTable) -> Vector:
            rows = zip(*labels[table.T].tolist(), strict=True) if table.size else [()] * len(table)
            return np.fromiter(rows if kind is tuple else map(kind, rows), object, len(table))

        with making(len(self)):
            for which, table in self.by_size():
                if table.shape[1] == 1 and len(table) > len(labels):  # lists of one item can share their objects
                    result[which] = made(np.arange(len(labels))[:, None])[table[:, 0]]
                    continue
                for at in range(0, len(table), ROWS_IN_CACHE):
                    result[which[at : at + ROWS_IN_CACHE]] = made(table[at : at + ROWS_IN_CACHE])
        return result


def sorted_sets(sizes: Vector, items: Vector) -> ItemLists:
    """Lists of these sizes, each sorted, without repeats and without its negative items."""
    keys = np.sort((np.repeat(np.arange(len(sizes)) << 32, sizes) | items.astype(np.int64))[items >= 0])
    keys = keys[run_offsets(keys)[:-1]]  # np.unique would hash them, which takes many times as long
    return ItemLists(offsets_of(np.bincount(keys >> 32, minlength=len(sizes))), keys.astype(np.uint32))


def used_items(parts: Iterable[Ragged], items: int) -> Vector:
    """Which of so many items occur in the lists."""
    used = np.zeros(items, bool)
    for part in parts:
        used[part.items] = True
    return used


def row_order(table: Vector) -> Vector:
    """The stable order that sorts a table's rows, whose values are not negative.

    A radix sort from the last column. Each key packs as many columns as fit above the row's place, as NumPy sorts
    plain numbers several times faster than it finds their order.
    """
    bits, place_bits = max(1, int(table.max(initial=0)).bit_length()), len(table).bit_length()
    per_key = (63 - place_bits) // bits
    if table.shape[1] > MOST_PASSES * per_key:  # compare whole rows, as bytes with the most significant first
        return np.argsort(table.astype(">u8", order="C").view(f"S{8 * table.shape[1]}")[:, 0], kind="stable")
    order = places = np.arange(len(table))
    for end in range(table.shape[1], 0, -per_key):
        columns = table[:, max(0, end - per_key) : end]
        keys = np.einsum("ij,j->i", columns, 1 << place_bits + bits * np.arange(columns.shape[1])[::-1])
        keys = keys if order is places else keys[order]
        keys |= places
        keys.sort()
        keys &= (1 << place_bits) - 1
        order = keys if order is places else order[keys]
    return order


def distinct_rows(table: Vector) -> tuple[Vector, Vector]:
    """A table's distinct rows in order, and each row's place among them. `np.unique` is far slower on rows."""
    order = row_order(table)
    rows = table.take(order, axis=0)
    is_new, places = np.ones(len(rows), bool), np.empty(len(rows), np.int64)
    is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    places[order] = np.cumsum(is_new) - 1
    return rows[is_new], places
