"""Itemsets and rules on their way to a file. Those of small groups are joined, so that no group costs a launch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, run_sums
from oclfim.core.columns import Columns, row_count
from oclfim.core.families import Block
from oclfim.core.labels import Labels
from oclfim.results.stacking import shared_labels, stacked

DENSE = 16  # possible values for each one given, up to which they are told apart by a table and not by sorting


class Part(NamedTuple):
    """A run of the families of a `GroupedBlock`."""

    group: str | None
    transactions: int
    families: int


class GroupedBlock(NamedTuple):
    """A block, and the groups that its families are of."""

    block: Block
    parts: list[Part]

    @classmethod
    def of(cls, block: Block, group: str | None, transactions: int) -> "GroupedBlock":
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
        self.nbytes += block.nbytes
        self._blocks.append(block)
        self._parts.append(part)

    def joined(self) -> GroupedBlock:
        return GroupedBlock(Block.joined(self._blocks), self._parts)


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
        places, labels = shared_labels(own_labels)
        return stacked(groups, tables, places), labels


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
