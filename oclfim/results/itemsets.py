"""Collected itemsets, as plain tables. `oclfim.Itemsets` adds the methods that start a job."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from oclfim.core.arrays import CountArray, ItemTable, Places, Vector, offsets_of
from oclfim.core.columns import Columns
from oclfim.core.errors import InputError
from oclfim.core.families import Block
from oclfim.core.garbage import making
from oclfim.core.labels import Labels, as_objects, find_labels, label_order
from oclfim.core.options import one_of, whole_number
from oclfim.core.ragged import ItemLists, distinct_rows
from oclfim.results.frames import Tabular
from oclfim.results.origin import Origin
from oclfim.results.summary import Summary

ROWS_AT_ONCE = 1 << 14  # turned into Python objects while iterating
ROWS_PER_BLOCK = 1 << 17

Tables = Mapping[int, tuple[ItemTable, CountArray]]


class ItemsetTables(Tabular):
    """Itemsets and their counts, held as arrays, shortest first and then in the order of their labels.

    `tables[k]` is a pair: a table with a row of k rising item numbers per itemset, and their counts.
    The table's type may be as small as uint8. Item i is called `labels[i]`. `complete` says that every subset of each
    itemset is known to be here too.

    A slice or a sorting has an `order`, which lists its itemsets as places in the tables, end to end. If it was taken
    from complete itemsets, those are its `subsets`.
    """

    def __init__(
        self, tables: Tables, labels: Labels, summary: Summary, complete: bool = False, origin: Origin | None = None
    ) -> None:
        self.tables = dict(sorted(tables.items()))
        self.labels = labels
        self.summary = summary
        self.complete = complete
        self.origin = origin
        self.order: Vector | None = None
        self.subsets: ItemsetTables | None = None

    @classmethod
    def of(cls, other: "ItemsetTables") -> Self:
        same = cls(other.tables, other.labels, other.summary, other.complete, other.origin)
        same.order, same.subsets = other.order, other.subsets
        return same

    @classmethod
    def from_arrays(cls, lists: ItemLists, labels: Labels, counts: Any, transactions: int) -> Self:
        """Itemsets found elsewhere, in any order. The items of `lists` are places in `labels`."""
        transactions, counts = whole_number("transactions", transactions), np.asarray(counts)
        if counts.shape != (len(lists),) or (len(counts) and counts.dtype.kind not in "iu"):
            raise InputError("each itemset needs one count, a whole number. Supports must be multiplied out first.")
        if len(counts) and not 0 <= counts.min() <= counts.max() <= transactions:
            raise InputError(f"every count must lie between 0 and the number of transactions, {transactions:,}.")
        order, tables = label_order(labels), {}
        for which, table in lists.as_sets(np.argsort(order)).by_size():
            if not table.size:
                raise InputError(f"itemset {which[0] + 1:,} is empty, and the empty set is never an itemset. Drop it.")
            rows, places = distinct_rows(table)
            own = np.empty(len(rows), np.int64)
            own[places] = counts[which]
            if len(differing := which[own[places] != counts[which]]):
                raise InputError(f"itemset {differing[0] + 1:,} is listed again with another count. Keep one of them.")
            tables[table.shape[1]] = rows, own
        found = sum(len(own) for _, own in tables.values())
        summary = Summary("itemsets", transactions, len(labels), 0, int(counts.min(initial=transactions)), found)
        return cls(tables, labels[order], summary)

    @classmethod
    def from_lists(cls, itemsets: Iterable[Iterable[Any]], counts: Any, transactions: int) -> Self:
        """Itemsets found elsewhere, each a collection of labels, with their counts among so many transactions."""
        rows = list(map(tuple, itemsets))
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        items, labels = number_labels(itertools.chain.from_iterable(rows))
        return cls.from_arrays(ItemLists(offsets_of(sizes), items), labels, counts, transactions)

    @property
    def transactions(self) -> int:
        return self.summary.transactions

    @property
    def counts(self) -> Vector:
        counts = np.concatenate([np.empty(0, np.int64), *(counts for _, counts in self.tables.values())])
        return counts if self.order is None else counts[self.order]

    @property
    def lengths(self) -> Vector:
        lengths = np.repeat(np.array(list(self.tables), np.int64), [len(own) for _, own in self.tables.values()])
        return lengths if self.order is None else lengths[self.order]

    def __len__(self) -> int:
        return sum(len(counts) for _, counts in self.tables.values())

    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], int]]:
        """Each itemset as a tuple of labels, with its count."""
        labels = self.labels.astype(object)

        def listed(lists: ItemLists, counts: CountArray) -> list[tuple[tuple[Any, ...], int]]:
            with making(2 * len(counts)):
                return list(zip(lists.objects(labels).tolist(), counts.tolist(), strict=True))

        return itertools.chain.from_iterable(itertools.starmap(listed, self._in_parts(ROWS_AT_ONCE)))

    def __getitem__(self, which: Any) -> Self:
        """The itemsets that a slice, a mask or an array of indices selects, each once."""
        places = np.arange(len(self)) if self.order is None else self.order
        places = places[which if isinstance(which, slice | list) else np.atleast_1d(which)]
        kept, firsts = np.unique(places, return_index=True)
        some = type(self)(
            {length: (table[rows], counts[rows]) for length, table, counts, _, rows in self._located(kept)},
            self.labels,
            dataclasses.replace(self.summary, itemsets=len(kept)),
            self.complete and len(kept) == len(self),
            self.origin,
        )
        some.order, some.subsets = np.argsort(firsts), self if self.complete else self.subsets
        return some

    def sorted(self, by: str | None = None) -> Self:
        """The same itemsets, with the greatest `count`, `support` or `length` first; with none, in the usual order."""
        same = self.of(self)
        same.order = None
        if by is not None:
            one_of("by", by, ("count", "support", "length"))
            same.order = np.argsort(-(same.lengths if by == "length" else same.counts), kind="stable")
        return same

    def count_of(self, *labels: Any) -> int | None:
        """The count of the itemset of these labels, or None if it is not here."""
        items = np.unique(find_labels(self.labels, labels))
        if len(items) not in self.tables:
            return None
        table, counts = self.tables[len(items)]
        return next(iter(counts[(table == items).all(axis=1)].tolist()), None)

    def columns(self, rows: int | None = None) -> Columns:
        parts = list(itertools.islice(self._in_parts(max(1, rows or len(self))), rows))
        lists = ItemLists.joined([lists for lists, _ in parts])
        counts = np.concatenate([np.empty(0, np.int64), *(counts for _, counts in parts)])[:rows]
        return itemset_columns(lists if rows is None else lists[:rows], counts, self.transactions)

    def _parts(self) -> Iterable[Columns]:
        parts = (itemset_columns(*part, self.transactions) for part in self._in_parts(ROWS_PER_BLOCK))
        return parts if len(self) > ROWS_PER_BLOCK else [self.columns()]

    def blocks(self) -> Iterator[Block]:
        for lists, counts in self._in_parts(ROWS_PER_BLOCK):
            yield Block(lists.offsets, lists.items.astype(np.uint32, copy=False) << 1, counts)

    def _in_parts(self, rows: int) -> Iterator[tuple[ItemLists, Vector]]:
        if self.order is None:
            for table, counts in self.tables.values():
                for at in range(0, len(counts), rows):
                    yield ItemLists.of_table(table[at : at + rows]), counts[at : at + rows]
            return
        for at in range(0, len(self.order), rows):
            _, tables, all_counts, which, own = zip(*self._located(self.order[at : at + rows]), strict=True)
            order = np.argsort(np.concatenate(which))
            lists = ItemLists.joined([ItemLists.of_table(table[some]) for table, some in zip(tables, own, strict=True)])
            counts = np.concatenate([each[some] for each, some in zip(all_counts, own, strict=True)])
            yield lists[order], counts[order]

    def _located(self, places: Places) -> Iterator[tuple[int, Vector, Vector, Vector, Vector]]:
        """For each length among the itemsets at these places: its table, its counts, which they are, and their rows."""
        first = 0
        for length, (table, counts) in self.tables.items():
            if len(which := np.flatnonzero((first <= places) & (places < first + len(counts)))):
                yield length, table, counts, which, places[which] - first
            first += len(counts)

    def __repr__(self) -> str:
        return f"<Itemsets: {self.summary}>"


def itemset_columns(lists: ItemLists, counts: CountArray, transactions: int) -> Columns:
    return {"items": lists, "count": counts, "support": counts / transactions}


def number_labels(values: Iterable[Any]) -> tuple[Vector, Labels]:
    """A number for each value, and the distinct values that the numbers stand for."""
    values = list(values)
    numbers = dict(zip(dict.fromkeys(values), itertools.count()))
    return np.fromiter(map(numbers.__getitem__, values), np.uint32, len(values)), as_objects(numbers)
