"""What a search yields: blocks of itemsets, or only their numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oclfim.core.arrays import CountArray, ItemTable, Offsets, Places, Vector, offsets_of, portions, run_sums
from oclfim.core.ragged import ItemLists, Ragged
from oclfim.core.records import record


@record
class Block(Ragged):
    """Families of itemsets. A family is its required items with any subset of its optional ones, all of one count.

    Family f is `items[offsets[f]:offsets[f + 1]]`. Each value is twice an item's number, plus 1 if it is optional.
    """

    counts: CountArray  # int64, like the offsets

    @classmethod
    def of_table(cls, table: ItemTable, counts: CountArray) -> "Block":
        """Plain itemsets of one length, a row each."""
        items = table.astype(np.uint32).reshape(-1)
        items <<= 1
        return cls(np.arange(len(counts) + 1) * table.shape[1], items, counts)

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        lists = ItemLists.joined(blocks)
        return cls(lists.offsets, lists.items, np.concatenate([np.empty(0, np.int64), *(own.counts for own in blocks)]))

    @property
    def nbytes(self) -> int:
        return self.items.nbytes + 16 * len(self)

    def _of_some(self, which: Vector | slice, offsets: Offsets, items: Vector, **per_list: Any) -> Self:
        return super()._of_some(which, offsets, items, counts=self.counts[which])

    def renumbered(self, numbers: Vector) -> "Block":
        """The same families, with `numbers[i]` for item i."""
        return Block(self.offsets, numbers[self.items >> 1].astype(np.uint32) << 1 | self.items & 1, self.counts)

    def with_items(self, required: Vector) -> "Block":
        """The same families, each with these items too, in rising order."""
        families = np.arange(len(self)) << 32
        keys = np.concatenate(
            (np.repeat(families, self.sizes) | self.items, (families[:, None] | 2 * required).ravel())
        )
        return Block(offsets_of(self.sizes + len(required)), np.sort(keys).astype(np.uint32), self.counts)

    def narrowed(self) -> "Block":
        """The same families with items of the smallest type, whose `tables` are several times quicker to make."""
        return Block(self.offsets, self.items.astype(np.min_scalar_type(self.items.max(initial=0))), self.counts)

    def in_expandable_pieces(self, items_at_once: int) -> Iterator["Block"]:
        """Runs of families whose itemsets have at most so many items in all."""
        sizes = self.sizes << run_sums(self.items & 1, self.offsets)
        return (self.between(*ends) for ends in portions(offsets_of(sizes), items_at_once))

    def tables(self) -> dict[int, tuple[ItemTable, CountArray]]:
        """Every itemset: for each length, a table with a row of item numbers per itemset, and the counts."""
        sizes, lists = self.sizes, ItemLists(self.offsets, self.items)
        waiting: list[tuple[ItemTable, CountArray]] = []
        result = {}
        for length in range(int(sizes.max(initial=0)), 0, -1):
            own = np.flatnonzero(sizes == length)
            parts = [*waiting, (lists.table(own, length), self.counts[own])]
            table, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
            waiting = []
            if len(counts):
                shorter, family = _without_each_optional(table)
                waiting, result[length] = [(shorter, counts.take(family))], (table >> 1, counts)
        return result


def _without_each_optional(families: ItemTable) -> tuple[ItemTable, Places]:
    """For each optional item, its family without it and with the items before it required; and which family that was.

        4 9? 12 20?   ->   4 12 20?   and   4 9 12

    The rows are handled end to end, as NumPy is slow along short ones.
    """
    length, kind = families.shape[1], families.dtype.type
    family, column = np.divmod(np.flatnonzero((families & 1).astype(bool)), length)
    ones_then_zeros = np.repeat(np.array([~kind(0), 0], kind), length)
    before = np.lib.stride_tricks.sliding_window_view(ones_then_zeros, length)[length - column].reshape(-1)[:-1]
    items = families.take(family, axis=0).reshape(-1)
    items[:-1] = (items[:-1] & ~kind(1) & before) | (items[1:] & ~before)
    return items.reshape(-1, length)[:, :-1], family


def table_bytes(by_length: Mapping[int, int]) -> int:
    """Of the tables and the counts of so many itemsets of each length."""
    return sum((4 * length + 8) * number for length, number in by_length.items())


def expanded(blocks: Iterable[Block], items_at_once: int) -> Iterator[tuple[ItemTable, CountArray]]:
    """Every itemset of the blocks' families: tables with a row per itemset, each with its counts."""
    for block in blocks:
        for piece in block.in_expandable_pieces(items_at_once):
            yield from piece.tables().values()


def in_tables(blocks: Iterable[Block], items_at_once: int) -> Iterator[tuple[ItemTable, CountArray]]:
    """Like `expanded`, with small tables of one length joined, for work that costs a pass for each table."""
    waiting: dict[int, list[tuple[ItemTable, CountArray]]] = {}
    items: dict[int, int] = {}

    def take(length: int) -> tuple[ItemTable, CountArray]:
        del items[length]
        tables, counts = zip(*waiting.pop(length), strict=True)
        return np.concatenate(tables), np.concatenate(counts)

    for table, counts in expanded(blocks, items_at_once):
        waiting.setdefault(table.shape[1], []).append((table, counts))
        items[table.shape[1]] = items.get(table.shape[1], 0) + table.size
        while sum(items.values()) >= items_at_once and items:
            yield take(max(items, key=items.__getitem__))
    yield from map(take, sorted(waiting))


@dataclass(frozen=True)
class Tally:
    """How many families there are of each shape: (required items, optional items)."""

    families: dict[tuple[int, int], int]
    shortest: int = 1  # their shorter itemsets are not wanted, or were reported before

    @classmethod
    def of_table(cls, table: Vector, shortest: int) -> "Tally":
        required, optional = np.nonzero(table)
        shapes = zip(required.tolist(), optional.tolist(), strict=True)
        return cls(dict(zip(shapes, table[required, optional].tolist(), strict=True)), shortest)

    @classmethod
    def of_block(cls, block: Block, shortest: int = 1) -> "Tally":
        optional = run_sums(block.items & 1, block.offsets)
        shapes, numbers = np.unique((block.sizes - optional) << 32 | optional, return_counts=True)
        return cls(
            {divmod(shape, 1 << 32): number for shape, number in zip(shapes.tolist(), numbers.tolist(), strict=True)},
            shortest,
        )
