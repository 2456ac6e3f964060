"""Saved itemsets: whole, or as a stream of blocks that stays within a job's budget."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, ceil_div, run_sums
from oclfim.core.errors import InputError
from oclfim.core.families import Block
from oclfim.core.labels import Labels, label_order
from oclfim.core.options import whole_number
from oclfim.core.ragged import ItemLists
from oclfim.core.subsets import item_keys
from oclfim.results.itemsets import ItemsetTables
from oclfim.results.origin import Origin
from oclfim.results.summary import Summary
from oclfim.runtime.job import Job
from oclfim.runtime.scratch import Spool
from oclfim.write.loading.tables import SavedTable, Total

SORTING_BYTES = 40  # for each item of the itemsets that are loaded whole, at the peak
BYTES_PER_HASH = 16  # while the parts are joined


def itemsets_in(table: SavedTable, transactions: int | None = None) -> ItemsetTables:
    """All the itemsets of a file, in order. `transactions` overrides what the file says."""
    total, lists, counts, items = Total(), [], [np.empty(0, np.int64)], 0
    with table.budget.lease() as lease:
        for piece in table.pieces():
            items += len(piece["items"].items) + len(piece["count"])
            lease.hold(SORTING_BYTES * items, f"{table.path}: these itemsets, loaded whole,", "save fewer")
            lists.append(piece["items"])
            counts.append(piece["count"])
            total.add(piece["count"], piece.get("support", np.zeros(1)))
        number, joined = _transactions(table, total, transactions), ItemLists.joined(lists)
        lists.clear()
        itemsets = _sorted(table, joined, table.labels, np.concatenate(counts), number)
    itemsets.summary, itemsets.complete, itemsets.origin = _about(table, itemsets.summary, itemsets.labels)
    return itemsets


class SavedItemsets:
    """The itemsets of a file, which is read once. They are kept on disk unless the budget can spare their room.

    `labels`, `summary`, `complete` and `origin` are those that `itemsets_in` would give. Without `need_counts`,
    a file need not say how many transactions there were.
    """

    def __init__(
        self, path: Any, job: Job, transactions: int | None = None, need_counts: bool = True, group: str | None = None
    ) -> None:
        self._job, self._spool = job, Spool(job.scratch, job.budget)
        self._table = table = SavedTable(path, "itemsets", group, job.budget)
        total, rows, least, most = Total(), 0, np.iinfo(np.int64).max, 0
        with job.monitor.phase("load"):
            for piece in table.pieces():
                lists, counts = piece["items"], piece["count"]
                if counts.dtype.kind not in "iu" or counts.min() < 0 or not lists.sizes.all():
                    raise InputError(f"{table.path}: each itemset needs an item, and a count that is a whole number.")
                self._spool.append(lists.offsets, lists.items, counts.astype(np.int64, copy=False))
                total.add(counts, piece.get("support", np.zeros(1)))
                rows, least, most = rows + len(counts), min(least, int(counts.min())), max(most, int(counts.max()))
            if not need_counts and transactions is None:
                transactions = table.note.transactions_of(table.group) or total.number or max(1, most)
            number, labels = _transactions(table, total, transactions), table.labels
            if most > number:
                raise InputError(f"{table.path}: a count is above the number of transactions, {number:,}.")
            order = label_order(labels)
            self.labels, self._places = labels[order], np.argsort(order).astype(np.uint32)
            if rows != table.note.rows and self._may_repeat(rows):
                rows = self._drop_repeats(number)
        summary = Summary("itemsets", number, len(labels), 0, min(least, number), rows)
        self.summary, self.complete, self.origin = _about(table, summary, labels)

    @property
    def transactions(self) -> int:
        return self.summary.transactions

    def __len__(self) -> int:
        return self.summary.itemsets

    def blocks(self) -> Iterator[Block]:
        """Each itemset once, with its items rising, and no optional one. This may be called again and again."""
        for lists, counts in self._pieces():
            yield Block(lists.offsets, lists.items << 1, counts)

    def _pieces(self) -> Iterator[tuple[ItemLists, Vector]]:
        for offsets, items, counts in self._spool.records():
            places = self._places[items]
            rises = np.append(places[1:] > places[:-1], True)
            rises[offsets[1:] - 1] = True
            yield ItemLists(offsets, places) if rises.all() else ItemLists(offsets, items).as_sets(self._places), counts

    def _may_repeat(self, rows: int) -> bool:
        """Whether two itemsets have one hash. Each pass takes the share of the hashes that fits a piece of work."""
        keys, passes = item_keys(len(self.labels)), ceil_div(BYTES_PER_HASH * rows, self._job.work_bytes)
        for share in range(passes):
            parts = []
            for lists, _ in self._pieces():
                hashes = run_sums(keys[lists.items].view(np.int64), lists.offsets)
                parts.append(hashes[hashes % passes == share])
            hashes = np.concatenate(parts)
            parts.clear()
            hashes.sort()
            if (hashes[1:] == hashes[:-1]).any():
                return True
        return False

    def _drop_repeats(self, transactions: int) -> int:
        """Only a file that was edited or joined has them, and it is sorted in memory. Returns how many are left."""
        what = f"{self._table.path}: sorting these itemsets, of which some are listed twice,"
        with self._job.budget.lease().hold(SORTING_BYTES * self._spool.nbytes // 4, what, "remove the repeats"):
            lists, counts = zip(*self._pieces(), strict=True)
            whole = _sorted(self._table, ItemLists.joined(lists), self.labels, np.concatenate(counts), transactions)
        self._spool.close()
        self._spool, self._places = Spool(self._job.scratch, self._job.budget), np.sort(self._places)
        for block in whole.blocks():
            self._spool.append(block.offsets, block.items >> 1, block.counts)
        return len(whole)


def _sorted(table: SavedTable, lists: ItemLists, labels: Labels, counts: Vector, transactions: int) -> ItemsetTables:
    try:
        return ItemsetTables.from_arrays(lists, labels, counts, transactions)
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None


def _transactions(table: SavedTable, total: Total, given: int | None) -> int:
    if given is not None:
        return whole_number("transactions", given)
    if number := table.note.transactions_of(table.group) or total.number:
        return number
    raise InputError(
        f"{table.path}: this {'' if table.rows else 'holds no itemsets, and '}does not say how many transactions "
        "there were. Save the itemsets as Parquet, or pass --transactions N."
    )


def _about(table: SavedTable, found: Summary, labels: Labels) -> tuple[Summary, bool, Origin | None]:
    """The note holds unless another program has dropped rows, or the caller has other transactions in mind."""
    note, settings = table.note, table.settings(labels)
    if note.summary and not note.groups and (note.rows, note.transactions) == (found.itemsets, found.transactions):
        return dataclasses.replace(note.summary, settings=settings), note.complete, note.origin
    return dataclasses.replace(found, settings=settings), False, None
