"""Choose a way to merge, and whether to merge a whole store before its search."""

import dataclasses
import math
from typing import Any

import numpy as np

from oclfim.core.arrays import Items, Places, ceil_div
from oclfim.runtime.job import Job
from oclfim.runtime.ranks import ALONE
from oclfim.search.cost import CostModel, cheapest
from oclfim.search.deep import merge
from oclfim.search.merging.base import Merging
from oclfim.store import Store
from oclfim.stream import Feed

LEAST_COLUMNS = 1 << 17  # with fewer, a sample would be most of the store
LEAST_ROWS = 12  # with fewer, the whole search takes less time than merging
ENTRIES_PER_PART = 1  # of a signature. A store whose mean transaction has fewer is merged sooner as lists
LONGEST_LISTS = 64  # in the mean. Longer ones hardly ever repeat, and their sample would be slow
DENSE_KEEPS, SPARSE_KEEPS = 0.9, 0.8  # the most that may be left of a sample


def merging_for(job: Job, store: Store, items: Items, places: Places, compared: int) -> Merging[Any]:
    """The quicker way. See `Merging` for the arguments."""
    from oclfim.search.merging import by_bitmaps, by_lists  # a small job does not pay for these imports

    way = by_bitmaps.ByBitmaps if _suits_bitmaps(job, store, items[places]) else by_lists.ByLists
    return way(job, store, items, places, compared)


def merged_store(job: Job, store: Store, items: Items) -> Store | None:
    """A store whose item i is `items[i]`, with the same count for every itemset, or None if that would not pay."""
    if not all(job.ranks.all(merge.is_allowed(job))) or len(items) < 2:
        return None

    def merging() -> Merging[Any]:
        return merging_for(job, store, items, np.arange(len(items)), len(items))

    pays = job.tuning.merge == "always"
    if not pays and _columns(store) >= LEAST_COLUMNS and len(items) >= LEAST_ROWS:
        if _suits_bitmaps(job, store, items):
            pays = merging().sample_keeps(DENSE_KEEPS) < math.inf
        elif _pairs_are_dear(dataclasses.replace(job, ranks=ALONE), store, items):
            pays = merging().sample_keeps(SPARSE_KEEPS) < math.inf
    return merging().merged() if all(job.ranks.all(pays)) else None


def _suits_bitmaps(job: Job, store: Store, items: Items) -> bool:
    if job.tuning.merge_by:
        return job.tuning.merge_by == "bitmaps"
    return bool(_mean_size(store, items) >= ENTRIES_PER_PART * ceil_div(len(items) + 1, 64))


def _pairs_are_dear(job: Job, store: Store, items: Items) -> bool:
    """Lists are slow to merge. Unless level 2 repays that, it waits until level 2 has shown what is at stake."""
    if _mean_size(store, items) > LONGEST_LISTS:
        return False
    model = CostModel(Feed(job, store, items))
    return cheapest(model.pairs())[1] > model.merge(np.arange(len(items)))


def _columns(store: Store) -> int:
    return sum(chunk.transactions for chunk in store.chunks)


def _mean_size(store: Store, items: Items) -> float:
    """Of this rank's transactions; infinite if it has none."""
    return int(store.own_entries[store.own_items(items)].sum()) / columns if (columns := _columns(store)) else math.inf
