"""Itemsets and rules on their way to a file. Those of small groups are joined, so that no group costs a launch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, run_sums
from oclfim.core.columns import Coded, Column, Columns, row_count
from oclfim.core.families import Block
from oclfim.core.labels import Labels, as_objects
from oclfim.core.ragged import ItemLists
from oclfim.results.itemsets import number_labels

DENSE = 16  # possible values for each one given, up to which they are told apart by a table and not by sorting


class Part(NamedTuple):
    """A run of a batch's families."""

    group: str | None
    transactions: int
    families: int


class Batch(NamedTuple):
    block: Block
    parts: list[Part]

    @classmethod
    def of(cls, block: Block, group: str | None, transactions: int) -> "Batch":
        return cls(block, [Part(group, transactions, len(block))])

    @property
    def bounds(self) -> Vector:
        """Where each part's families begin."""
        return offsets_of([part.families for part in self.parts])

    def parts_between(self, first: int, end: int) -> list[Part]:
        """The parts that these families make up."""
        sizes = np.diff(self.bounds.clip(first, end))
        return [self.parts[k]._replace(families=int(sizes[k])) for k in np.flatnonzero(sizes)]

    def blocks(self) -> Iterator[tuple[Part, Block]]:
        return zip(self.parts, map(self.block.between, self.bounds[:-1], self.bounds[1:]), strict=True)

    def endings(self) -> tuple[Vector, Vector, Vector]:
        """The distinct pairs of a part and a count, as two arrays, and which pair each family has."""
        counts, which = ranked(self.block.counts)
        if len(self.parts) == 1:
            return np.zeros(len(counts), np.int64), counts, which
        pairs, which = ranked(np.repeat(np.arange(len(self.parts)) * len(counts), np.diff(self.bounds)) + which)
        return pairs // len(counts), counts[pairs % len(counts)], which


class Held:
    """Small blocks that wait for more."""

    def __init__(self) -> None:
        self.rows = self.nbytes = 0
        self._blocks: list[Block] = []
        self._parts: list[Part] = []

    def add(self, block: Block, part: Part) -> None:
        self.rows += int((1 << run_sums(block.items & 1, block.offsets)).sum())
        self.nbytes += nbytes_of(block)
        self._blocks.append(block)
        self._parts.append(part)

    def batch(self) -> Batch:
        lists = ItemLists.joined(self._blocks)
        counts = np.concatenate([block.counts for block in self._blocks])
        return Batch(Block(lists.offsets, lists.items, counts), self._parts)


class HeldTables:
    """Small tables that wait for more. Each has a group, and labels of its own."""

    def __init__(self) -> None:
        self.rows = self.labels = 0
        self._tables: list[tuple[Columns, Labels, str]] = []

    def add(self, columns: Columns, labels: Labels, group: str) -> None:
        self.rows, self.labels = self.rows + row_count(columns), self.labels + len(labels)
        self._tables.append((columns, labels, group))

    def joined(self) -> tuple[Columns, Labels]:
        """One table with a first column `group`, and the labels of them all."""
        tables, own_labels, groups = zip(*self._tables, strict=True)
        every = np.concatenate(own_labels)
        places, labels = number_labels(every.tolist())
        own_places = np.split(places, offsets_of(list(map(len, own_labels)))[1:-1])
        codes = np.repeat(np.arange(len(groups)), list(map(row_count, tables)))
        columns: dict[str, Column] = {"group": Coded(codes, as_objects(groups))}
        for name, first in tables[0].items():
            parts = [table[name] for table in tables]
            if isinstance(first, ItemLists):
                columns[name] = ItemLists.joined(
                    [ItemLists(part.offsets, own[part.items]) for part, own in zip(parts, own_places, strict=True)]
                )
            else:
                columns[name] = np.concatenate(parts)
        return columns, labels.astype(every.dtype)


def nbytes_of(block: Block) -> int:
    return block.items.nbytes + 16 * len(block)


def ranked(values: Vector) -> tuple[Vector, Vector]:
    """The distinct values in order, and the place of each value among them."""
    least = int(values.min())
    span = int(values.max()) - least + 1
    if span > DENSE * len(values):
        distinct, which = np.unique(values, return_inverse=True)
        return distinct, which.astype(np.uint32)
    values, present = values - least, np.zeros(span, bool)
    present[values] = True
    distinct, places = np.flatnonzero(present), np.empty(span, np.uint32)
    places[distinct] = np.arange(len(distinct))
    return distinct + least, places.take(values)
