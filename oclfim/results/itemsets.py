"""Collected itemsets."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from oclfim.arrays import Vector
from oclfim.labels import Labels
from oclfim.results.block import Block
from oclfim.results.summary import Summary

ROWS_AT_ONCE = 1 << 14  # turned into Python objects while iterating
ROWS_PER_BLOCK = 1 << 17

Tables = Mapping[int, tuple[Vector, Vector]]


class Itemsets:
    """Itemsets and their counts, held as arrays, shortest first and then in the order of their labels.

    `tables[k]` is a pair: a table with a row of k rising item numbers per itemset, and their counts.
    Item i is called `labels[i]`.
    """

    def __init__(self, tables: Tables, labels: Labels, summary: Summary) -> None:
        self.tables = dict(sorted(tables.items()))
        self.labels = labels
        self.summary = summary

    @property
    def transactions(self) -> int:
        return self.summary.transactions

    def __len__(self) -> int:
        return sum(len(counts) for _, counts in self.tables.values())

    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], int]]:
        """Each itemset as a tuple of labels, with its count."""
        labels = self.labels.astype(object)
        return itertools.chain.from_iterable(
            zip(
                zip(*labels[table[at : at + ROWS_AT_ONCE].T].tolist(), strict=True),
                counts[at : at + ROWS_AT_ONCE].tolist(),
                strict=True,
            )
            for table, counts in self.tables.values()
            for at in range(0, len(counts), ROWS_AT_ONCE)
        )

    def blocks(self) -> Iterator[Block]:
        for table, counts in self.tables.values():
            for at in range(0, len(counts), ROWS_PER_BLOCK):
                yield Block.of_table(table[at : at + ROWS_PER_BLOCK], counts[at : at + ROWS_PER_BLOCK])

    def __repr__(self) -> str:
        return f"<Itemsets: {self.summary}>"


def row_order(table: Vector) -> Vector:
    """The order that sorts a table's rows. As many columns as fit are packed into each key."""
    bits = max(1, int(table.max(initial=0)).bit_length())
    per_key = 63 // bits
    keys = [
        table[:, first : first + per_key] @ (1 << bits * np.arange(min(per_key, table.shape[1] - first))[::-1])
        for first in range(0, table.shape[1], per_key)
    ]
    return np.argsort(keys[0]) if len(keys) == 1 else np.lexsort(keys[::-1])
