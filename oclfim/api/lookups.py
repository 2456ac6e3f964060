"""`oclfim.support`."""

import os
from typing import Any, overload

import numpy as np

from oclfim.api.mining import Target
from oclfim.api.sources import open_source, summarise
from oclfim.association.baskets import read_whole
from oclfim.association.recount import counter
from oclfim.core.arrays import Vector
from oclfim.core.errors import StoreError, UsageError
from oclfim.core.labels import Labels, find_labels
from oclfim.core.options import pick, refuse_unknown
from oclfim.core.thresholds import Threshold
from oclfim.read import ReadOptions
from oclfim.results import Itemsets, Summary
from oclfim.runtime.job import Job, Resources
from oclfim.store import Catalog
from oclfim.write.loading import read_saved, saved_format
from oclfim.write.output import Destination, write_itemsets

SUPPORT_OPTIONS = (Destination, ReadOptions, Resources)


@overload
def support(source: Any = None, itemsets: Any = None, *, output: Target, **options: Any) -> Summary: ...
@overload
def support(source: Any = None, itemsets: Any = None, **options: Any) -> Itemsets: ...
def support(source: Any = None, itemsets: Any = None, *, store: Any = None, **options: Any) -> Itemsets | Summary:
    """Count the given itemsets in `source`, or in the saved `store`, however rare they are there.

    `itemsets` is an `Itemsets`, a file of saved itemsets, or anything that `mine` reads, with an itemset in place of
    each transaction. Returns them with their new counts, shortest first and then by label. With `output`, it writes
    them there and returns the summary.

    >>> list(support([["tea", "jam"], ["tea"]], [["tea", "jam"], ["oat"]]))
    [(('oat',), 0), (('jam', 'tea'), 1)]
    """
    refuse_unknown(options, *SUPPORT_OPTIONS)
    if itemsets is None:
        raise UsageError("say which itemsets to count: pass --itemsets, with saved itemsets or a list of them.")
    output = pick(Destination, options)
    with (
        output.open(source, itemsets, options.get("weights")) as file,
        open_source(source, store, Threshold(), options) as (job, opened),
    ):
        wanted = _wanted(itemsets, job)
        items = find_items(opened.catalog, wanted.labels)
        absent = wanted.labels[np.intersect1d(np.flatnonzero(items < 0), _used(wanted))].tolist()
        if absent and opened.catalog.floor > 1:
            raise StoreError(
                f"{opened.catalog.name}: this store dropped the items with a count below {opened.catalog.floor:,}, and "
                f"{absent[0]!r} may be one of them. Count in the input itself, or in a store built with no threshold."
            )
        if absent:
            job.notes.append(f"no transaction holds {len(absent):,} of the items, such as {absent[0]!r}.")
        count_rows, tables = counter(job, opened, items), {}
        for length, (table, _) in wanted.tables.items():
            counts, occurs = np.zeros(len(table), np.int64), (items[table] >= 0).all(axis=1)
            if occurs.any():
                counts[occurs] = count_rows(table[occurs])
            tables[length] = table, counts
        result = Itemsets(tables, wanted.labels, summarise(job, opened, 0, len(wanted)))
        if file is None:
            return result
        write_itemsets(file, result.blocks(), result, output.format_for(opened.catalog.layout), job)
        return result.summary


def find_items(catalog: Catalog, labels: Labels) -> Vector:
    """The store's item for each label, or -1 if it has none."""
    return find_labels(catalog.labels(np.arange(len(catalog.counts))), labels.tolist())


def _used(itemsets: Itemsets) -> Vector:
    """A result's labels are those of all frequent items, and its itemsets may hold only some."""
    used = np.zeros(len(itemsets.labels), bool)
    for table, _ in itemsets.tables.values():
        used[table] = True
    return np.flatnonzero(used)


def _wanted(itemsets: Any, job: Job) -> Itemsets:
    if isinstance(itemsets, Itemsets):
        return itemsets
    if isinstance(itemsets, str | os.PathLike) and (format := saved_format(os.fspath(itemsets))):
        saved = read_saved(os.fspath(itemsets), format)
        lists, labels = saved.lists, saved.labels
    else:
        lists, labels = read_whole(itemsets, ReadOptions(), job)
    return Itemsets.from_arrays(lists, labels, np.zeros(len(lists), np.int64), 1)
