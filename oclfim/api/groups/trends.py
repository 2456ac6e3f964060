"""`support` for each group: the same itemsets, counted in one group after another."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from oclfim.api.collect import sorted_tables
from oclfim.api.delivery import write_collected
from oclfim.api.given import given_itemsets
from oclfim.api.groups.answers import deliver_each
from oclfim.api.groups.grouped import Grouped, GroupsSummary
from oclfim.api.groups.opening import OpenGroups, groups_in, job_for_groups
from oclfim.api.itemsets import Itemsets
from oclfim.api.lookups import counter_for
from oclfim.api.sources import Source, summarise
from oclfim.association.recount import StoreCounter
from oclfim.core.arrays import Vector
from oclfim.core.families import in_tables, table_bytes
from oclfim.core.labels import find_labels
from oclfim.results import Summary
from oclfim.results.itemsets import Tables
from oclfim.runtime.job import Job
from oclfim.store import Store
from oclfim.store.groups.bundles import Bundle, in_bundles
from oclfim.write.output import Output
from oclfim.write.writer import Writer

BYTES_PER_LOOKUP = 64  # for each item of an itemset that is being counted


def support(source: Source, output: Output) -> Grouped[Any] | GroupsSummary:
    with output.open(source.paths) as file, job_for_groups(source) as job, job.budget.lease() as lease:
        wanted, parts = given_itemsets(source.options["itemsets"], job), []
        for table, counts in in_tables(wanted.blocks(), job.block_bytes // 4):
            nbytes = lease.nbytes + 2 * table_bytes({table.shape[1]: len(table)})
            lease.hold(nbytes, "the itemsets to count in each group", "name fewer")
            parts.append((table, counts))
        tables = sorted_tables(parts.pop() for _ in range(len(parts)))
        used = np.zeros(len(wanted.labels), bool)
        for table, _ in tables.values():
            used[table] = True
        with groups_in(source, job, wanted.settings) as groups:
            items = counter_for(job, groups.store, wanted.labels, used, wanted.settings).items
            found = (
                (name, _Counted(job, Itemsets(own, wanted.labels, _summary(job, store, own))))
                for name, store, own in _counted(groups, tables, np.where(used, items, -1))
            )
            return deliver_each(groups, found, output, file)


@dataclasses.dataclass(frozen=True)
class _Counted:
    """Itemsets with their counts in one group, as `Findings`."""

    job: Job
    itemsets: Itemsets

    def count(self) -> dict[int, int]:
        return {length: len(counts) for length, (_, counts) in self.itemsets.tables.items()}

    def collect(self) -> Itemsets:
        return self.itemsets

    def stream(self, writer: Writer | None, group: str | None) -> int:
        assert writer is not None, "itemsets are looked up on one rank"
        write_collected(writer, self.itemsets, group)
        return len(self.itemsets)

    def summary(self, found: int) -> Summary:
        return self.itemsets.summary


def _summary(job: Job, store: Store, tables: Tables) -> Summary:
    return summarise(job, store, 0, sum(len(counts) for _, counts in tables.values()))


def _counted(groups: OpenGroups, tables: Tables, items: Vector) -> Iterator[tuple[str, Store, Tables]]:
    """Each group's name, its store, and the tables with its counts. Their item i is the whole store's `items[i]`."""
    job, whole = groups.job, groups.store
    labels = whole.catalog.labels(items[items >= 0])
    for part in in_bundles(whole, job):
        if isinstance(part, Bundle):
            yield from _in_bundle(job, part, tables, _items_in(part.whole, labels, items))
        else:
            name, store = part
            yield name, store, _with_counts(job, store, tables, _items_in(store, labels, items)[None])[0]


def _items_in(store: Store, labels: Vector, items: Vector) -> Vector:
    """The same items in a part of the store, where they have other numbers. `labels` are of those that exist."""
    found = np.full(len(items), -1)
    found[items >= 0] = find_labels(store.catalog.labels(np.arange(len(store.catalog.counts))), labels.tolist())
    return found


def _in_bundle(job: Job, bundle: Bundle, tables: Tables, items: Vector) -> Iterator[tuple[str, Store, Tables]]:
    cells = np.flatnonzero(np.isin(bundle.items, items))
    store, item_count = bundle.store_of_cells(cells), len(bundle.whole.catalog.counts)
    keys = np.append(bundle.places[cells] * item_count + bundle.items[cells], np.iinfo(np.int64).max)  # rising
    size = len(items) + sum(table.size for table, _ in tables.values())
    at_once = max(1, job.work_bytes // (4 * BYTES_PER_LOOKUP * max(1, size)))
    for first in range(0, len(bundle.numbers), at_once):
        places = np.arange(first, min(first + at_once, len(bundle.numbers)))
        wanted = places[:, None] * item_count + items
        found = np.searchsorted(keys, wanted)
        counted = _with_counts(job, store, tables, np.where((keys[found] == wanted) & (items >= 0), found, -1))
        for place, own in zip(places.tolist(), counted, strict=True):
            yield bundle.whole.groups.names[bundle.numbers[place]], bundle.store_of_group(place), own


def _with_counts(job: Job, store: Store, tables: Tables, items: Vector) -> list[Tables]:
    """The tables counted once for each row of `items`, which says what the store calls their items, or -1."""
    count, per_length = StoreCounter(job, store, items.reshape(-1)), {}
    firsts = np.arange(len(items))[:, None, None] * items.shape[1]
    for length, (table, _) in tables.items():
        at_once = 1 + job.work_bytes // (BYTES_PER_LOOKUP * length * len(items))
        pieces = (firsts + table[at : at + at_once] for at in range(0, len(table), at_once))
        per_length[length] = np.hstack([count(own.reshape(-1, length)).reshape(len(items), -1) for own in pieces])
    return [
        {length: (table, per_length[length][row]) for length, (table, _) in tables.items()} for row in range(len(items))
    ]
