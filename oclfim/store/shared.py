"""A store whose chunks are spread over the ranks of a job. Every rank has the same catalog, which covers them all."""

import dataclasses
from collections.abc import Callable

import numpy as np
import xxhash

from oclfim.core.arrays import Vector, ceil_div
from oclfim.core.errors import InputError, StoreError
from oclfim.core.labels import Labels, as_objects, label_texts
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadSettings
from oclfim.runtime.ranks import Ranks
from oclfim.store.census import check_weight
from oclfim.store.renumbered import RenumberedStore
from oclfim.store.store import Catalog, Store


def may_be_frequent(counts: Vector, labels: Callable[[Vector], Labels], floor: int, ranks: Ranks) -> tuple[Vector, int]:
    """The own items that may reach `floor` over all ranks, or have the top count; and how many items all ranks have.

    Such an item has at least an equal share of that count on some rank.
    """
    present = np.flatnonzero(counts)
    keys = _comparable(labels(present), ranks)
    if keys.dtype == object:  # equal hashes would only keep a rare item
        keys = np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, keys)), np.uint64, len(keys))
    least = ceil_div(min(floor, max(ranks.all(int(counts.max(initial=0))))), ranks.size)
    wanted = np.concatenate(ranks.all(keys[counts[present] >= least]))
    homes = keys % ranks.size
    distinct = len(np.unique(np.concatenate(ranks.swap([keys[homes == rank] for rank in range(ranks.size)]))))
    return present[np.isin(keys, wanted)], sum(ranks.all(distinct))


def joined(store: Store, own: Vector, ranks: Ranks) -> RenumberedStore:
    """Match these items of each rank's store by their labels. Its catalog's `distinct` and `floor` are of all ranks."""
    catalog = store.catalog
    check_weight(transactions := sum(ranks.all(catalog.transactions)))
    own_labels = _comparable(catalog.labels(own), ranks)
    labels = own_labels[:0]
    for rank in range(ranks.size):  # one at a time, as most labels come from every rank
        labels = np.union1d(labels, ranks.of(rank, own_labels))
    places = np.searchsorted(labels, own_labels)
    totals, items = np.zeros((2, len(labels)), np.int64), np.full(len(labels), len(store.own_entries))
    totals[:, places], items[places] = (catalog.counts[own], catalog.entries[own]), store.own_items(own)
    counts, entries = ranks.sum(totals.reshape(-1)).reshape(2, -1)

    layouts = set(ranks.all(catalog.layout if catalog.transactions else "")) - {""}
    if len(layouts) > 1 and layouts != {"fimi", "baskets"}:
        raise InputError(f"{catalog.name}: the parts read as {' and as '.join(sorted(layouts))}. Pass --layout.")
    whole = dataclasses.replace(
        catalog,
        layout=min(layouts),
        transactions=transactions,
        skipped=sum(ranks.all(catalog.skipped)),
        top_count=int(counts.max(initial=0)),
        longest=[(max(ranks.all(max(catalog.longest, default=[0])[0])), 0)],
        counts=counts,
        entries=entries,
        labels=labels.__getitem__,
    )
    return RenumberedStore(whole, store.chunks, items, np.append(store.own_entries, 0))


def from_own_stores(store: Store, knows_settings: bool, threshold: Threshold, ranks: Ranks) -> RenumberedStore:
    """Each rank has opened a store of its own."""
    catalog = store.catalog
    if catalog.floor > 1:
        raise StoreError(
            f"{catalog.name}: this store dropped its rare items, which other ranks may need counted. "
            "Build each rank's store with no threshold."
        )
    _check_read_alike(catalog, knows_settings, ranks)
    floor = threshold.count_for(sum(ranks.all(catalog.transactions)))
    own, distinct = may_be_frequent(catalog.counts, catalog.labels, floor, ranks)
    return joined(
        dataclasses.replace(store, catalog=dataclasses.replace(catalog, distinct=distinct, floor=floor)), own, ranks
    )


def from_one_store(store: Store, build: str, ranks: Ranks) -> RenumberedStore:
    """Every rank has opened the same store, and takes some of its chunks."""
    catalog = store.catalog
    if len(set(ranks.all(build))) > 1:
        raise StoreError(
            f"{catalog.name}: the ranks see different stores here. If each node has its own part, "
            "put {rank} in the path."
        )
    chunks, entries = store.chunks[ranks.own :: ranks.size], np.zeros_like(store.own_entries)
    for chunk in chunks:
        index = chunk.read_index()
        entries[index[:, 0]] += index[:, 1]
    return RenumberedStore(catalog, chunks, store.own_items(np.arange(len(catalog.counts))), entries)


def _check_read_alike(catalog: Catalog, knows_settings: bool, ranks: Ranks) -> None:
    """Items are matched by their labels, so a label must mean the same in every rank's store."""
    settings = catalog.settings
    if settings and settings.ignore_case:
        raise StoreError(
            f"{catalog.name}: built with --ignore-case, so its labels may be spelled unlike those of the other "
            "ranks' stores. Put the inputs' labels in one letter case, and build the stores without it."
        )
    everyones = ranks.all((catalog.name, settings if catalog.transactions else None, knows_settings))
    known = [(name, own) for name, own, _ in everyones if own is not None]
    if not all(knows for _, _, knows in everyones):  # version 1 tells no more than the edges
        known = [(name, ReadSettings(edges=own.edges)) for name, own in known]
    for name, own in known[1:]:
        if found := own.differences(known[0][1]):
            raise StoreError(
                f"{name} was read in another way than {known[0][0]}: {'; '.join(found)}. Build every rank's store "
                "with the same options, and give --bins its edges, as in --bins age=18,65."
            )


def _comparable(labels: Labels, ranks: Ranks) -> Labels:
    """Labels are numbers only if those of every rank are."""
    if any(ranks.all(labels.dtype == object and len(labels) > 0)):
        return as_objects(label_texts(labels))
    return labels.astype(np.int64)
