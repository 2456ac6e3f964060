"""Bundles: many small groups as one store, so that no group costs a chunk or a launch of its own.

A bundle has a cell for each item of each group, and a cell is an item of the bundle's store:

    transactions   north: {tea, jam} {tea}    south: {tea, oat}
    cells          0 north jam   1 north tea   2 south oat   3 south tea
    as a store     {1, 0} {1} {3, 2}

Transactions of two groups share no cell, so the itemsets of that store are those of each group, side by side.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, places_among, portions, ranges
from oclfim.core.ragged import distinct_rows
from oclfim.core.records import record
from oclfim.read import Batch, Reading
from oclfim.runtime.job import Job
from oclfim.store.chunk import Chunk
from oclfim.store.groups.segments import Runs, closing_gaps
from oclfim.store.groups.sorting import GROUP, build_by_group
from oclfim.store.groups.store import GroupedStore, GroupNumbers, room_to_cut
from oclfim.store.store import Store
from oclfim.store.subset import transactions

MOST_ENTRIES = 1 << 21  # of a bundle. Each pass goes through all its cells for each of its chunks
WORK_PER_ENTRY = 80  # bytes of a piece of work. Each entry may be a run of its own
LARGE_GROUP = 1 << 18  # entries, from which a group is mined alone: bitmaps then repay its launches
OUTSIDE = (1 << 16) - 1  # in place of a group's place in the bundle
MOST_CUTS = 4  # times that the average chunk may be cut, before sorting the transactions by group is quicker
CELLS_PER_RUN = 8  # up to which a table of every group and item is quicker than a sort


@record
class _Piece:
    """What one chunk holds of a bundle."""

    shift: int
    places: Vector  # per transaction: its group's place in the bundle, or OUTSIDE
    runs: Runs  # whose items are cells


class Bundle:
    """Cells are numbered by group, and then by item. `offsets` says where each group's begin."""

    def __init__(self, store: GroupedStore, numbers: GroupNumbers, job: Job) -> None:
        self.whole, self.numbers = store, numbers
        place_of = np.full(len(store.groups.names), OUTSIDE, np.uint16)
        place_of[numbers] = np.arange(len(numbers))
        pieces, item_count = [], len(store.entries)
        for grouped in store.chunks_with(place_of != OUTSIDE):
            with room_to_cut(grouped, job):
                places = grouped.per_transaction(place_of[grouped.segments["group"]])
                runs, owners = Runs.of(grouped.loaded()).split(places)
                runs = dataclasses.replace(runs, items=owners.astype(np.int64) * item_count + runs.items)
                is_inside = owners != OUTSIDE
                pieces.append(_Piece(grouped.chunk.shift, places, runs if is_inside.all() else runs[is_inside].alone()))
        keys, cells = _numbered([piece.runs.items for piece in pieces], len(numbers) * item_count)
        self._pieces = [
            dataclasses.replace(piece, runs=dataclasses.replace(piece.runs, items=own))
            for piece, own in zip(pieces, cells, strict=True)
        ]
        self.counts, self.entries = np.zeros((2, len(keys)), np.int64)
        for piece in self._pieces:
            np.add.at(self.entries, piece.runs.items, piece.runs.sizes)
            np.add.at(self.counts, piece.runs.items, piece.runs.sizes << piece.shift)
        self.offsets = np.searchsorted(keys, np.arange(len(numbers) + 1) * item_count)
        self.places = np.repeat(np.arange(len(numbers)), np.diff(self.offsets))  # of each cell's group
        self.items = store.catalog_items[keys - self.places * item_count]  # of each cell, in the whole catalog
        self.transactions = store.group_transactions[numbers]

    def store_of_cells(self, cells: Vector) -> Store:
        """The groups together, with these cells as its items. The label of an item is its own number."""
        item_of = np.full(len(self.counts), -1, np.int32)
        item_of[cells] = np.arange(len(cells))
        chunks = []
        for piece in self._pieces:
            items = item_of[piece.runs.items]
            if len(used := np.flatnonzero(items >= 0)):
                runs = dataclasses.replace(piece.runs[used], items=items[used])
                chunks.append(runs.as_chunk(len(piece.places), piece.shift))
        catalog = self.whole.catalog_of(self.numbers, self.items[cells], self.counts[cells], self.entries[cells])
        kin = None if catalog.kin is None else lambda own: self._kin(cells[own])
        return Store(dataclasses.replace(catalog, labels=np.asarray, floor=1, kin=kin), chunks)

    def store_of_group(self, place: int) -> Store:
        """One group. Its chunks are made only if they are read."""
        own = slice(*self.offsets[place : place + 2].tolist())
        totals = self.items[own], self.counts[own], self.entries[own]
        chunks = _Lazy(lambda: list(self._chunks_of_group(place)))
        return Store(self.whole.catalog_of(self.numbers[place : place + 1], *totals), chunks)

    def _kin(self, cells: Vector) -> Vector:
        """`Catalog.kin` for cells: a cell's ancestors are those of its item, in its own group."""
        assert self.whole.catalog.kin is not None
        items, which = np.unique(self.items[cells], return_inverse=True)
        pairs = self.whole.catalog.kin(items)
        pairs = pairs[np.argsort(pairs[:, 0])]
        sizes = np.bincount(pairs[:, 0], minlength=len(items))
        own = np.repeat(np.arange(len(cells)), sizes[which])
        wanted = self.places[cells[own]] * len(items) + pairs[ranges(offsets_of(sizes)[which], sizes[which]), 1]
        found = places_among(self.places[cells] * len(items) + which, wanted)
        return np.column_stack((own, found))[found >= 0]

    def _chunks_of_group(self, place: int) -> Iterator[Chunk]:
        first, end = self.offsets[place : place + 2].tolist()
        for piece in self._pieces:
            if (is_own := piece.places == place).any():
                runs = piece.runs[np.flatnonzero((piece.runs.items >= first) & (piece.runs.items < end))]
                runs = dataclasses.replace(runs, items=runs.items - first)
                yield runs.as_chunk(int(is_own.sum()), piece.shift, closing_gaps(is_own))


class _Lazy(Sequence[Chunk]):
    def __init__(self, make: Callable[[], list[Chunk]]) -> None:
        self._make = make

    @functools.cached_property
    def _made(self) -> list[Chunk]:
        return self._make()

    def __len__(self) -> int:
        return len(self._made)

    def __getitem__(self, which: Any) -> Any:
        return self._made[which]


def in_bundles(store: GroupedStore, job: Job) -> Iterator[Bundle | tuple[str, Store]]:
    """The groups that have transactions, in order: bundles of small ones, and each large one by name."""
    plan, cut_entries = _plan(store, job)
    if cut_entries > MOST_CUTS * store.entries.sum() + MOST_ENTRIES:  # as when every nightly append held every shop
        store = _sorted_again(store, job)
        plan, _ = _plan(store, job)
    for own in plan:
        with job.monitor.phase("groups"):
            made = Bundle(store, own, job) if len(own) > 1 else (store.groups.names[own[0]], store.of_groups(own, job))
        yield made
        del made


def _plan(store: GroupedStore, job: Job) -> tuple[list[GroupNumbers], int]:
    """The groups of each bundle, and how many entries are gone through to make them all."""
    segments, numbers = store.groups.segments, np.flatnonzero(store.group_transactions)
    entries = np.array([store.grouped_chunk(number).entries for number in range(len(store.chunks))], np.int64)
    per_transaction = entries / [chunk.transactions for chunk in store.chunks]
    sizes = np.bincount(segments["group"], segments["transactions"] * (1 + per_transaction[segments["chunk"]]))[numbers]
    limit = min(MOST_ENTRIES, job.work_bytes // WORK_PER_ENTRY)
    sizes = np.where(sizes >= LARGE_GROUP, limit, np.maximum(sizes, 1 + limit // OUTSIDE)).astype(np.int64)
    plan = [numbers[first:end] for first, end in portions(offsets_of(sizes), limit)]
    bundle_of = np.zeros(len(store.groups.names), np.int64)
    bundle_of[numbers] = np.repeat(np.arange(len(plan)), list(map(len, plan)))
    meetings, _ = distinct_rows(np.column_stack((segments["chunk"], bundle_of[segments["group"]])))
    return plan, int(entries[meetings[:, 0]].sum())


def _sorted_again(store: GroupedStore, job: Job) -> GroupedStore:
    """The same store, with each group's transactions adjacent."""

    def batches() -> Iterator[Batch]:
        for number, batch in enumerate(transactions(store)):
            grouped = store.grouped_chunk(number)
            yield dataclasses.replace(batch, facts={GROUP: grouped.per_transaction(grouped.segments["group"])})

    whole, numbers = store.catalog, np.flatnonzero(store.group_transactions)
    reading = Reading(whole.name, whole.layout, np.asarray, batches(), categories={GROUP: list(store.groups.names)})
    made = build_by_group(reading, job)
    items = made.catalog.labels(np.arange(len(made.catalog.counts))).astype(np.int64)  # in the whole catalog
    catalog = store.catalog_of(numbers, items, made.catalog.counts, made.catalog.entries)
    groups = dataclasses.replace(made.groups, skipped=store.groups.skipped[numbers])
    return dataclasses.replace(made, catalog=catalog, groups=groups)


def _numbered(keys: Sequence[Vector], limit: int) -> tuple[Vector, list[Vector]]:
    """The distinct keys, which are below `limit`, and the place of each key among them."""
    if limit > CELLS_PER_RUN * sum(map(len, keys)):
        distinct, places = distinct_rows(np.concatenate(keys)[:, None])
        return distinct[:, 0], np.split(places, offsets_of(list(map(len, keys)))[1:-1])
    is_used = np.zeros(limit, bool)
    for own in keys:
        is_used[own] = True
    distinct, place_of = np.flatnonzero(is_used), np.empty(limit, np.int32)
    place_of[distinct] = np.arange(len(distinct))
    return distinct, [place_of.take(own) for own in keys]
