"""Choose the transactions and the items that a query's search works on, and put the items in order."""

import functools

import numpy as np

from oclfim.core.arrays import CountArray, Items, Places
from oclfim.core.errors import UsageError
from oclfim.core.labels import find_labels, label_order
from oclfim.runtime.job import Job
from oclfim.search.kin import Kin
from oclfim.search.lookup import count_itemsets
from oclfim.search.merging.whole import merged_store
from oclfim.search.query import Query
from oclfim.search.twins import MOST_TWINS, check_twins, largest_set, twins_last
from oclfim.store import Catalog, Store
from oclfim.store.subset import holding
from oclfim.stream import Feed


class Selection:
    """The items that a query's itemsets may hold. Itemsets with the required items are those of the transactions
    that hold them, so only those transactions are searched, and without these items.

        items   | rows of the feed, by falling count | twins that a row stands for | required items |
    """

    def __init__(self, job: Job, store: Store, query: Query, threshold: int | CountArray, stable: bool) -> None:
        """With `stable`, rows of equal count come in the order of their labels."""
        self._job, self._query, self._threshold, self._catalog = job, query, threshold, store.catalog
        self.required, others, can_occur = _named(store.catalog, query, threshold)
        self.required_count = store.catalog.transactions  # of the required items together
        if query.require:
            self.required_count = int(count_itemsets(job, store, self.required[None])[0]) if can_occur else 0

        self._store, rows = store, others
        if query.require and self.required_count < threshold:
            rows = others[:0]
        elif query.require and len(others):
            self._store = holding(store, self.required, others, int(threshold), job)
            rows = np.flatnonzero(self._store.catalog.counts >= threshold)
        as_items = np.asarray if self._store is store else self._store.catalog.labels

        counts = self._store.catalog.counts
        if query.target == "generators":  # an item that is in every transaction lowers no count
            rows = rows[counts[rows] < self.required_count]
        if stable or not job.tuning.sort_items:
            rows = rows[label_order(store.catalog.labels(as_items(rows)))]
        if job.tuning.sort_items:
            rows = rows[np.argsort(-counts[rows], kind="stable")]
        rows, self.leaders = rows.astype(np.uint32), np.empty(0, np.intp)  # the row that stands for each twin
        if query.target != "all" and not store.catalog.kin:
            rows, self.leaders = twins_last(job, self._store, rows)
        self._rows = rows[: len(rows) - len(self.leaders)]
        self.items: Items = np.append(as_items(rows), self.required) if len(self.required) else as_items(rows)

    @functools.cached_property
    def feed(self) -> Feed:
        if self._merged:
            return Feed(self._job, self._merged, np.arange(len(self._rows)))
        return Feed(self._job, self._store, self._rows)

    @functools.cached_property
    def _merged(self) -> Store | None:
        """The rows with equal transactions merged, where that pays. A store's leases last as long as it does."""
        longest = self._query.max_length
        is_shallow = longest is not None and longest - len(self.required) <= 2
        return None if is_shallow else merged_store(self._job, self._store, self._rows)

    @functools.cached_property
    def twins_to_count(self) -> Places:
        """The rows of one set of twins that a count of all itemsets had better not search, or none."""
        if self._query.target != "all" or self._catalog.kin:
            return self.leaders[:0]
        twins = largest_set(self._job, self._store, self._rows)
        return twins if len(twins) <= MOST_TWINS else twins[:0]

    def feed_without(self, rows: Places) -> Feed:
        return Feed(self._job, self._store, np.delete(self._rows, rows))

    def check_size(self) -> None:
        """Refuse a search that could not even finish its pairs."""
        if self._query.target == "all" and self._query.max_length is None:
            check_twins(self._job, self._store, self._rows)

    def make_room(self) -> None:
        """After a search, let go of a feed whose tables the next stage would miss. Another search makes a new one."""
        if "feed" in vars(self) and any(self._job.ranks.all(self.feed.table_bytes > self._job.block_bytes)):
            del self.feed

    @property
    def min_counts(self) -> CountArray:
        """Of each row."""
        if isinstance(self._threshold, np.ndarray):
            return self._threshold[self.items[: len(self._rows)]]
        return np.broadcast_to(np.int64(self._threshold), len(self._rows))

    @functools.cached_property
    def kin(self) -> Kin | None:
        pairs_among, rows = self._catalog.kin, len(self._rows)
        return Kin.of_pairs(pairs_among(self.items[:rows]), rows) if pairs_among else None


def _named(catalog: Catalog, query: Query, threshold: int | CountArray) -> tuple[Items, Items, bool]:
    """The frequent items that are required, the others that may join them, and whether the required ones can occur."""
    frequent = np.flatnonzero(catalog.counts >= threshold)
    if not query.require and not query.exclude:
        return frequent[:0].copy(), frequent, True
    labels = catalog.labels(frequent)
    wanted, excluded = find_labels(labels, query.require), find_labels(labels, query.exclude)
    required, excluded = np.unique(wanted[wanted >= 0]), excluded[excluded >= 0]
    if np.isin(required, excluded).any():
        raise UsageError("the same item is given to --require and to --exclude. Leave one of them out.")
    kin = catalog.kin(frequent) if catalog.kin else np.empty((0, 2), np.intp)
    is_required = np.isin(kin, required)
    others = np.delete(frequent, np.concatenate((required, excluded, kin[is_required.any(axis=1)].reshape(-1))))
    return frequent[required], others, bool((wanted >= 0).all() and not is_required.all(axis=1).any())
