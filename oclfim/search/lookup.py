"""Count given itemsets in a store."""

import numpy as np

from oclfim.core.arrays import CountArray, ItemTable, RowTable, Vector, run_offsets
from oclfim.core.ragged import row_order
from oclfim.device import on_host
from oclfim.runtime.job import Job
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.level import Candidates, Level
from oclfim.search.levelwise import sparse
from oclfim.search.levelwise.join import RUN, Joins
from oclfim.search.methods import PAIR_KERNELS
from oclfim.search.tid import driver as tid
from oclfim.search.views import used_rows
from oclfim.store import Store
from oclfim.stream import Feed

BYTES_PER_ITEMSET, BYTES_PER_ITEM = 96, 24  # while they are sorted and counted
MOST_ITEMS = 1 << 23  # at a time; sorting more would keep a signal waiting
LEAST_PAIRS, PAIRS_SHARE = 1000, 1 / 16  # of all that their rows can form, from which it is quicker to count those
ITEMSETS_PER_ENTRY = 0.01  # of their rows in a chunk, from which packing those rows is repaid


def count_itemsets(job: Job, store: Store, itemsets: ItemTable) -> CountArray:
    """The counts of any itemsets of one length."""
    items, table = used_rows(itemsets, len(store.catalog.counts))
    feed, length, counts = Feed(job, store, items), itemsets.shape[1], np.empty(len(itemsets), np.int64)
    at_once = 1 + min(job.work_bytes // (BYTES_PER_ITEMSET + BYTES_PER_ITEM * length), MOST_ITEMS // length)
    with job.monitor.phase("look up"):
        for first in range(0, len(table), at_once):
            some = table[first : first + at_once]
            way = _among_all_pairs if _are_most_pairs(feed, some) else _in_order
            counts[first : first + at_once] = way(feed, some)
    return counts


def _are_most_pairs(feed: Feed, table: RowTable) -> bool:
    return table.shape[1] == 2 and len(table) >= max(LEAST_PAIRS, PAIRS_SHARE * len(feed) ** 2 / 2)


def _among_all_pairs(feed: Feed, table: RowTable) -> CountArray:
    """Count every pair that occurs, as level 2 of a search does, and pick those that are asked for."""

    def keys_of(pairs: RowTable) -> Vector:
        return np.maximum(*pairs.T).astype(np.int64) << 32 | np.minimum(*pairs.T)

    keys, which = np.unique(keys_of(table), return_inverse=True)
    counts = np.where(keys >> 32 == keys & 0xFFFFFFFF, feed.counts[keys >> 32], 0)  # two labels may be one item
    for found in PAIR_KERNELS[cheapest(CostModel(feed).pairs())[0]](feed, np.ones(len(feed), np.int64)):
        places = np.searchsorted(keys, own := keys_of(found.rows)).clip(max=len(keys) - 1)
        is_wanted = keys[places] == own
        counts[places[is_wanted]] = found.counts[is_wanted]
    return counts[which]


def _in_order(feed: Feed, table: RowTable) -> CountArray:
    """Sort the itemsets, rarest rows first, so that neighbours share the work on their first rows."""
    by_rarity = np.argsort(feed.entries, kind="stable").astype(np.uint32)
    table = np.sort(np.argsort(by_rarity).astype(np.uint32).take(table), axis=1)
    order, counts = row_order(table), np.empty(len(table), np.int64)
    table = by_rarity.take(table.take(order, axis=0))
    counts[order] = (_one_by_one if _are_rare(feed, table) else _by_stems)(feed, table)
    return counts


def _are_rare(feed: Feed, table: RowTable) -> bool:
    """Whether the itemsets are many, and most have a row that leaves most lanes empty."""
    rarest = feed.entries[table[::RUN, 0]]
    are_many = len(table) * feed.chunk_count >= ITEMSETS_PER_ENTRY * feed.entries.sum()
    return bool(are_many and rarest.mean() < feed.columns / 64 and sparse.fits(feed, np.arange(len(feed))))


def _one_by_one(feed: Feed, table: RowTable) -> CountArray:
    """Each itemset as its join with itself. Its count is at most that of its rarest row, which the costs go by."""
    level, each = Level(table, np.broadcast_to(feed.columns, len(table))), np.arange(len(table), dtype=np.uint32)
    return on_host(sparse.supports(feed, Joins.of(Candidates(level, each, each))))


def _by_stems(feed: Feed, table: RowTable) -> CountArray:
    """Each itemset as a join of all but its last row with that row, which becomes an itemset by being repeated."""
    stems = table[:, :-1] if table.shape[1] > 1 else table
    offsets, (lasts, which) = run_offsets(stems), used_rows(table[:, -1], len(feed))
    rows = np.concatenate((stems[offsets[:-1]], np.repeat(lasts[:, None], stems.shape[1], axis=1)), dtype=np.int64)
    left = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    candidates = Candidates(Level(rows, np.zeros(len(rows), np.int64)), left, which + (len(offsets) - 1))
    return on_host(tid.supports(feed, Joins.of(candidates)))
