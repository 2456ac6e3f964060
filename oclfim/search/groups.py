"""Answer one query for each group. The groups of a bundle share one search; see store/groups/bundles.py."""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Iterator

import numpy as np

from oclfim.core.arrays import Vector, offsets_of, run_sums
from oclfim.core.families import Block, Tally, table_bytes
from oclfim.core.labels import Labels, find_labels, label_order
from oclfim.core.ragged import ItemLists, row_order
from oclfim.core.sizes import MIB
from oclfim.core.thresholds import Threshold
from oclfim.results.itemsets import Tables
from oclfim.results.summary import count_by_length
from oclfim.runtime.job import Job
from oclfim.runtime.threads import Stream
from oclfim.search.miner import Miner
from oclfim.search.query import Query
from oclfim.search.top_k import miner_for
from oclfim.store import Store
from oclfim.store.groups.bundles import Bundle, in_bundles
from oclfim.store.groups.store import GroupedStore

MOST_HELD = 128 * MIB  # of a bundle's families. Groups with more than that repay a search each
ASKED_BEFORE_SHARING = 3  # groups of a bundle, as a query may name items that only one group has
MOST_SHARED = 2  # further queries for each bundle


class GroupMiner(Miner):
    """One group's part of what its bundle's search has found."""

    def __init__(self, answer: "BundleAnswer", place: int) -> None:
        self.answer, self.place = answer, place
        self.job, self.query, self.store = answer.job, answer.query, answer.bundle.store_of_group(place)
        self.min_count = self._threshold = int(answer.min_counts[place])
        self.stopped_early = False
        self._rows = slice(*answer.row_offsets[place : place + 2].tolist())
        self._family_range = answer.family_offsets[place : place + 2].tolist()

    @functools.cached_property
    def families(self) -> Block:
        """With the bundle's rows as their items."""
        return self.answer.families.between(*self._family_range)

    @functools.cached_property
    def labels(self) -> Labels:
        return self.answer.known.labels[self.answer.row_labels[self._rows]]

    @property
    def items(self) -> Vector:
        return self.answer.row_cells[self._rows] - self.answer.bundle.offsets[self.place]

    def blocks(self, pooled: bool = True) -> Stream[Block]:
        own = self.families
        yield from self._pieces(dataclasses.replace(own, items=own.items - np.uint32(2 * self._rows.start)))

    def blocks_in_bundle(self) -> Stream[Block]:
        """The same blocks, numbered in `answer.known.labels`, so that a writer spells those once for many groups."""
        yield from self._pieces(self.answer.labelled_families.between(*self._family_range))

    def count(self, enough: float = math.inf, seconds: float = math.inf) -> dict[int, int]:
        return count_by_length(Tally.of_block(self.families), 1, None)

    def asking(self, query: Query) -> Miner:
        shared = None if query == self.query else self.answer.asking(query)
        return super().asking(query) if shared is None else GroupMiner(shared, self.place)

    def tables(self) -> Tables | None:
        """The itemsets in order, by length, as views of the bundle's. None if those are too many to list at once."""
        if self.answer.tables is None:
            return None
        found = {}
        for length, (table, counts, offsets) in self.answer.tables.items():
            if (own := slice(*offsets[self.place : self.place + 2])).stop > own.start:
                found[length] = table[own], counts[own]
        return found

    def _pieces(self, block: Block) -> Iterator[Block]:
        at_once = 1 + self.job.block_bytes // 4
        return block.pieces(at_once) if len(block.items) > at_once else iter([block] if len(block) else [])


class KnownLabels:
    """The labels that may be frequent in some group of a store, in the order of results."""

    def __init__(self, store: GroupedStore, min_count: int) -> None:
        items = np.flatnonzero(store.catalog.counts >= min_count)
        labels = store.catalog.labels(items)
        order = label_order(labels)
        self.labels = labels[order]
        self.places = np.zeros(len(store.catalog.counts), np.int64)  # of each of the store's items
        self.places[items[order]] = np.arange(len(order))
        self._named: dict[tuple[object, ...], Vector] = {}

    def named(self, wanted: tuple[object, ...]) -> Vector:
        """Which labels are among the wanted ones."""
        if wanted not in self._named:
            self._named[wanted] = np.isin(np.arange(len(self.labels)), find_labels(self.labels, wanted))
        return self._named[wanted]


class TooMany(Exception):
    """The groups of a bundle have more itemsets than can be held."""


class BundleAnswer:
    """The itemsets of a bundle's groups, by group. Their items are rows: frequent cells, by group and then label."""

    def __init__(self, job: Job, bundle: Bundle, known: KnownLabels, query: Query, min_counts: Vector) -> None:
        """`min_counts` has one for each group. A group whose is 0 is left out."""
        self.job, self.bundle, self.known, self.query, self.min_counts = job, bundle, known, query, min_counts
        self._asked: collections.Counter[Query] = collections.Counter()
        self._others: dict[Query, BundleAnswer | None] = {}
        least = min_counts[bundle.places]
        cells = np.flatnonzero((bundle.counts >= least) & (least > 0))
        cells = cells[~known.named(query.exclude)[known.places[bundle.items[cells]]]]
        self.row_cells = cells[np.argsort(bundle.places[cells] * len(known.labels) + known.places[bundle.items[cells]])]
        self.row_labels = known.places[bundle.items[self.row_cells]]
        self.row_places = bundle.places[self.row_cells]
        self.row_offsets = np.searchsorted(self.row_places, np.arange(len(min_counts) + 1))
        with job.monitor.phase("groups"):
            self._keep(self._by_group(self._search()))

    @functools.cached_property
    def labelled_families(self) -> Block:
        return self.families.renumbered(self.row_labels)

    @functools.cached_property
    def tables(self) -> dict[int, tuple[Vector, Vector, list[int]]] | None:
        """For each length: the sorted itemsets in each group's own numbers, their counts, and the groups' offsets."""
        by_length = count_by_length(Tally.of_block(self.families), 1, None)
        if table_bytes(by_length) > self.job.work_bytes // 8:
            return None
        tables = {}
        for length, (table, counts) in self.families.tables().items():
            order = row_order(table)
            table = table.take(order, axis=0)
            places = self.row_places[table[:, 0]]
            table -= self.row_offsets[places, None].astype(np.uint32)
            tables[length] = table, counts[order], np.searchsorted(places, np.arange(len(self.row_offsets))).tolist()
        return tables

    def asking(self, query: Query) -> "BundleAnswer | None":
        """The answer to another query at the same thresholds, once enough groups have asked it to repay that."""
        self._asked[query] += 1
        if self._asked[query] == ASKED_BEFORE_SHARING and len(self._others) < MOST_SHARED:
            self._others[query] = None
            is_plain = query.top_k is None or query.target != "maximal"
            with contextlib.suppress(TooMany):
                if is_plain and not {*query.require} & {*query.exclude}:
                    self._others[query] = self.for_query(query)
        return self._others.get(query)

    def for_query(self, query: Query) -> "BundleAnswer":
        """At the same thresholds. With the same `exclude`, it has the same rows."""
        return BundleAnswer(self.job, self.bundle, self.known, query, self.min_counts)

    def kth_counts(self, k: int) -> Vector:
        """The count of each group's k-th most frequent itemset, or 0 if it has fewer."""
        families, offsets = self.families, self.family_offsets
        order = np.lexsort((-families.counts, self._places_of(families)))
        so_far = offsets_of(1 << run_sums(families.items & 1, families.offsets)[order])
        reaching = np.searchsorted(so_far, so_far[offsets[:-1]] + min(k, int(so_far[-1]) + 1)) - 1
        return np.where(reaching < offsets[1:], np.append(families.counts[order], 0)[reaching], 0)

    def keep_from(self, least_counts: Vector) -> None:
        """Drop the itemsets that are below their group's count."""
        self._keep(self.families.where(self.families.counts >= least_counts[self._places_of(self.families)]))

    def _keep(self, families: Block) -> None:
        self.families = families
        self.family_offsets = np.searchsorted(self._places_of(families), np.arange(len(self.min_counts) + 1))

    def _places_of(self, families: Block) -> Vector:
        return self.row_places[families.items[families.offsets[:-1]] >> 1]

    def _search(self) -> list[Block]:
        bundle, query, places = self.bundle, self.query, self.row_places
        is_required = self.known.named(query.require)[self.row_labels]
        is_searched = (run_sums(is_required, self.row_offsets) == len(query.require))[places]
        if query.target == "generators":  # an item that is in all of its group's transactions is in no generator
            is_searched &= bundle.counts[self.row_cells] < bundle.transactions[places]
        if not len(rows := np.flatnonzero(is_searched)):
            return []
        plain = dataclasses.replace(query, require=(), exclude=(), top_k=None)
        miner = Miner(self.job, bundle.store_of_cells(self.row_cells[rows]), plain, self.min_counts[places[rows]])
        numbers, found, room = rows[miner.items], [], min(MOST_HELD, self.job.work_bytes // 8)
        with contextlib.closing(miner.blocks()) as blocks:
            for block in blocks:
                if (room := room - block.nbytes) < 0:
                    raise TooMany
                block = Block(block.offsets.copy(), block.items, block.counts.copy()).renumbered(numbers)
                found.append(_holding(block, is_required, len(query.require)) if query.require else block)
        return found

    def _by_group(self, blocks: list[Block]) -> Block:
        mixed = Block.joined(blocks)
        blocks.clear()
        order = np.argsort(self._places_of(mixed).astype(np.uint16), kind="stable")
        lists = ItemLists(mixed.offsets, mixed.items)[order]
        return Block(lists.offsets, lists.items, mixed.counts[order])


def group_miners(job: Job, store: GroupedStore, query: Query, threshold: Threshold) -> Iterator[tuple[str, Miner]]:
    """The name and the miner of each group that has transactions, in order."""

    def alone(own: Store) -> Miner:
        return miner_for(job, own, query, threshold.count_for(own.catalog.transactions))

    known = None
    for bundle in in_bundles(store, job):
        if not isinstance(bundle, Bundle):
            yield bundle[0], alone(bundle[1])
            continue
        if known is None:
            known = KnownLabels(bundle.whole, threshold.count_for(store.smallest_group))
        answer = _together(job, bundle, known, query, threshold)
        for place, number in enumerate(bundle.numbers.tolist()):
            miner = GroupMiner(answer, place) if answer else alone(bundle.store_of_group(place))
            yield bundle.whole.groups.names[number], miner
        del bundle, answer, miner  # before the next is made


def _together(job: Job, bundle: Bundle, known: KnownLabels, query: Query, threshold: Threshold) -> BundleAnswer | None:
    """None if each group needs a miner of its own, if only to say why it cannot answer."""
    sizes, which = np.unique(bundle.transactions, return_inverse=True)
    lowest = np.array(list(map(threshold.count_for, sizes.tolist())), object)[which]
    if not bundle.whole.catalog.floor <= lowest.min() <= lowest.max() < 1 << 63 or {*query.require} & {*query.exclude}:
        return None
    min_counts = lowest.astype(np.int64)
    try:
        if query.top_k is not None and query.target != "maximal":
            min_counts = _top_k_thresholds(job, bundle, known, query, min_counts, query.top_k)
        answer = BundleAnswer(job, bundle, known, query, min_counts)
    except TooMany:
        return None
    if query.top_k is not None and query.target == "maximal":  # a higher threshold would make others maximal
        answer.keep_from(answer.kth_counts(query.top_k))
    return answer


def _top_k_thresholds(job: Job, bundle: Bundle, known: KnownLabels, query: Query, lowest: Vector, k: int) -> Vector:
    """The count of each group's k-th itemset. The groups that have too few are searched again at half the count."""
    by_count = np.append(bundle.counts[np.lexsort((-bundle.counts, bundle.places))], 0)
    firsts, sizes = bundle.offsets[:-1], np.diff(bundle.offsets)
    kth_items = np.where(
        sizes >= min(k, len(by_count)), by_count.take(firsts + min(k, len(by_count)) - 1, mode="clip"), 0
    )
    found, tried = np.zeros_like(lowest), np.where(sizes > 0, by_count[firsts], 0) + 1
    while not found.all():
        tried = np.maximum(lowest, np.maximum(tried // 2, np.where(kth_items < tried, kth_items, 0)))
        kth_counts = BundleAnswer(job, bundle, known, query, np.where(found, 0, tried)).kth_counts(k)
        found = np.where(found, found, np.where((kth_counts == 0) & (tried == lowest), lowest, kth_counts))
    return found


def _holding(block: Block, is_required: Vector, required: int) -> Block:
    """The itemsets that have all their group's required rows."""
    hits = is_required[block.items >> 1]
    block = dataclasses.replace(block, items=block.items & ~hits.astype(np.uint32))
    return block.where(run_sums(hits, block.offsets) == required)
